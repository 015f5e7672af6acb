"""Operators that write by index, suppress boxes or transform signals, and sizes from data."""

from __future__ import annotations

from collections.abc import Iterator

from cases.families import first_of_each_kind
from cases.pack import Case
from cases.reference import Reference

STORED = {"elements": 400, "bytes": 300_000}


def _kind(case: Case) -> tuple[str, ...]:
    """Its family, and the operator and types of its first node."""
    return case.name.split("/")[0], case.signatures[0]


def fixed_cases(reference: Reference) -> Iterator[Case]:
    return first_of_each_kind(reference, "specialized", _kind, seed=0, elements=400, searched=3000)
