"""Where the tests of packages find things."""

import multiprocessing
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QEXACT_BUILD", ROOT / "build"))
MODELS = Path(os.environ.get("QEXACT_SHARED", ROOT.parent / "shared")) / "models"
DIGITS = ROOT / "examples/digits"
FAULTS = ROOT / "tests/data/faults"
COUNTER = ROOT / "tests/data/python/counter.tflite"  # see tools/make_test_models.py


def run(*command, **options):
    """Gives the command's output, or fails with it."""
    result = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        **options,
    )
    if result.returncode:
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stdout[-4000:]}")
    return result.stdout


def in_child(work):
    """What work() gives in a forked process, which must then end cleanly."""
    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe()
    child = forking.Process(target=lambda: theirs.send(work()))
    child.start()
    answer = ours.recv() if ours.poll(60) else "no answer"
    child.join(60)
    child.kill()
    return answer if child.exitcode == 0 else f"exit code {child.exitcode}"
