#!/usr/bin/env python3
"""Count where another build of TensorFlow Lite 2.19.1 disagrees with the pinned one.

    python3.11 -m venv other && other/bin/pip install --no-deps tensorflow==2.19.1 numpy
    tools/references.sh run tools/compare_builds.py other/bin/python

Both run the same random models, from tools/cases. Compilers fuse float32 operations as they like.
"""

from __future__ import annotations

import argparse
import itertools
from collections import Counter, defaultdict

import numpy as np
from cases.families import random_cases, select_families
from cases.flatbuffer import Array
from cases.reference import Reference, RefusedError
from cases.report import Report, subject_of


def differing_elements(a: Array, b: Array) -> int:
    if a.shape != b.shape:
        return int(a.size)
    bits = f"u{a.itemsize}"
    return int(np.count_nonzero(a.view(bits) != b.view(bits)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python", help="a Python that has the other build")
    parser.add_argument("names", nargs="*", help="families or groups; default: all")
    parser.add_argument("--count", type=int, default=5000, help="default: %(default)s")
    args = parser.parse_args()

    families = select_families(args.names)
    pinned, other = Reference(), Reference(pythons={"tflite": args.python})
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in itertools.islice(random_cases(pinned, families, 2, 2800, Report()), args.count):
        try:  # again, since the stored answer may be that of an equal model
            ours = pinned.stream(case.model, case.inputs)
        except RefusedError:
            continue
        if "tflite" not in case.answers:
            continue
        count = counts[subject_of(case) + (", inexact" if case.tolerance else "")]
        count["cases"] += 1
        try:
            theirs = other.stream(case.model, case.inputs)
        except RefusedError:
            count["refused"] += 1
            continue
        pairs = list(zip(itertools.chain(*ours), itertools.chain(*theirs), strict=True))
        wrong = sum(differing_elements(a, b) for a, b in pairs)
        count.update(differ=int(wrong > 0), wrong=wrong, elements=sum(a.size for a, _ in pairs))

    rows = {k: count for k, count in sorted(counts.items()) if count["differ"] or count["refused"]}
    rows["all others"] = sum((count for k, count in counts.items() if k not in rows), Counter())
    for subject, n in rows.items():
        print(
            f"{subject}: {n['differ']} of {n['cases']} cases and {n['wrong']} of {n['elements']} "
            f"elements differ; {n['refused']} cases refused"
        )


if __name__ == "__main__":
    main()
