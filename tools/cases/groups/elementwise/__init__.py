"""Elementwise operators."""

from __future__ import annotations

from collections.abc import Iterator

from cases.families import first_of_each_kind
from cases.pack import Case
from cases.reference import Reference

STORED = {"count": 900, "elements": 300}


def _kind(case: Case) -> str | None:
    return case.signatures[0] if len(case.signatures) == 1 else None


def fixed_cases(reference: Reference) -> Iterator[Case]:
    """A small case of each operator in each of its types."""
    return first_of_each_kind(reference, "elementwise", _kind, seed=1, elements=40, searched=12000)
