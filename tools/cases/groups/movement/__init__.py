"""Operators that move data."""

from __future__ import annotations

from collections.abc import Iterator

from cases.families import first_of_each_kind
from cases.pack import Case
from cases.reference import Reference

STORED = {"elements": 400}


def _kind(case: Case) -> tuple[str, str, str, bool]:
    """Its first operator, the types of its data and output, and whether its references disagree."""
    op, inputs, _, output = case.signatures[0].split()
    types = inputs.split(",")
    data = output if output in types and op not in ("SHAPE", "RANK") else types[-1]
    answers = {b"".join(x.tobytes() for x in steps[0]) for steps in case.answers.values()}
    return op, data, output, len(answers) > 1


def fixed_cases(reference: Reference) -> Iterator[Case]:
    return first_of_each_kind(reference, "movement", _kind, seed=0, elements=400, searched=5000)
