#!/usr/bin/env python3
"""Fail if the last run of ctest in a build skipped a test that could have run, or ran none.

CI installs every tool, driver and model that a test needs, so only what no installation can change
excuses a skip there. EXCUSES lists that. Needs only the standard library.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# test_levels fails if the library cannot run a level that the processor has.
CPU_LEVEL = "(avx2|avxvnni|avx512|amx|neon|dotprod|i8mm)"
EXCUSES = (
    rf"this machine cannot run the {CPU_LEVEL} back end",
    rf"{CPU_LEVEL}, which this machine cannot run",
    rf"skipped {CPU_LEVEL}: this machine cannot run it",
    r"this machine has no AMX",
    r"this machine has no NVIDIA",
    r"this user may write anywhere",  # root
    r"there are no models in \S*/recent;",  # that set has no public address
)

SKIP = re.compile(r"^\s*(skipped\b|not run on\b)|\.\.\. skipped ")
UNITTEST_SKIPS = re.compile(r"^OK \(.*skipped=(\d+)", re.MULTILINE)
NOTHING_RAN = re.compile(r"^(0 passed, 0 failed|Ran 0 tests)", re.MULTILINE)
TEST = re.compile(r"^\d+/\d+ Testing: (.*)$", re.MULTILINE)


def faults_of(output: str, *, skipped: bool) -> Iterator[str]:
    """`output` is what the log holds for one test."""
    skips = [line.strip() for line in output.splitlines() if SKIP.search(line)]
    yield from (line for line in skips if not any(re.search(each, line) for each in EXCUSES))
    if sum(map(int, UNITTEST_SKIPS.findall(output))) > len(skips):
        yield "skipped some of its tests; run it with -v to see why"
    elif skipped and not skips:
        yield "was skipped, and gave no reason"
    if NOTHING_RAN.search(output):
        yield "ran no tests"


def faults(logs: Path) -> list[str]:
    _, *parts = TEST.split((logs / "LastTest.log").read_text(errors="replace"))
    if not parts:
        return ["no test ran"]
    not_run = logs / "LastTestsDisabled.log"  # lines of NUMBER:NAME
    skipped = re.findall(r":(.*)", not_run.read_text()) if not_run.exists() else []
    return [
        f"{name}: {fault}"
        for name, output in zip(parts[::2], parts[1::2], strict=True)
        for fault in faults_of(output, skipped=name in skipped)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder in which `make test` ran")
    logs = parser.parse_args().build / "Testing" / "Temporary"
    if not (logs / "LastTest.log").is_file():
        parser.error(f"there is no log in {logs}: run the tests first")
    found = faults(logs)
    for fault in found:
        print(f"FAIL {fault}")
    if not found:
        print("Every test that this machine can run has run.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
