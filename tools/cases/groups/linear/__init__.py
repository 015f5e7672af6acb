"""Convolutions and matrix multiplications."""

from __future__ import annotations

from collections.abc import Iterator

from cases.families import first_of_each_kind
from cases.pack import Case
from cases.reference import Reference

STORED = {"bytes": 500_000, "count": 260, "elements": 450}


def _kind(case: Case) -> str | None:
    return case.signatures[0] if len(case.signatures) == 1 else None


def fixed_cases(reference: Reference) -> Iterator[Case]:
    """A case of each operator in each of its types."""
    return first_of_each_kind(reference, "linear", _kind, seed=0, elements=400, searched=1000)
