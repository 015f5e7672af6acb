"""One measurement of memory.py, in a process of its own that imports only NumPy and one runtime.

    memory_probe.py load|lengths qexact|litert MODEL BACKEND THREADS

It prints one JSON object.
"""

from __future__ import annotations

import importlib
import json
import os
import statistics
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

MODULES = {"qexact": "qexact", "litert": "ai_edge_litert.interpreter"}
LENGTHS = (2, 3, 4, 5, 7, 8, 12, 16, 24, 33, 48, 64, 100, 128)  # after a first run at 1


def process_mib(field: str) -> float:
    """VmHWM is the peak of resident memory, and unlike ru_maxrss does not start at the parent's."""
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1]) / 1024
    raise LookupError(field)


def run(interpreter: Any) -> int:
    """The CRC-32 of the output for an input of ones."""
    (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.set_tensor(given["index"], np.ones(given["shape"], given["dtype"]))
    interpreter.invoke()
    return zlib.crc32(interpreter.get_tensor(result["index"]).tobytes())


def load(create: Callable[[], Any], model: Path, truncates: bool) -> dict[str, float]:
    start = time.perf_counter()
    interpreter = create()
    interpreter.allocate_tensors()
    first = run(interpreter)
    figures = {"ms": 1000 * (time.perf_counter() - start), "peak": process_mib("VmHWM")}
    if truncates:
        os.truncate(model, 0)
        if run(interpreter) != first:
            sys.exit("the result changed when the file was truncated")
    return figures


def lengths(create: Callable[[], Any]) -> dict[str, float]:
    interpreter = create()
    interpreter.allocate_tensors()
    run(interpreter)
    (given,) = interpreter.get_input_details()
    before, times = process_mib("VmHWM"), []
    for length in LENGTHS:
        start = time.perf_counter()
        interpreter.resize_tensor_input(given["index"], [length, given["shape"][1]])
        interpreter.allocate_tensors()
        times.append(1000 * (time.perf_counter() - start))
        run(interpreter)
    return {
        "ms": statistics.median(times),
        "worst_ms": max(times),
        "growth": process_mib("VmHWM") - before,
    }


def main() -> None:
    job, runtime, model, backend, threads = sys.argv[1:]
    module = importlib.import_module(MODULES[runtime])
    ours = runtime == "qexact"
    options = {"backend": backend} if ours else {}

    def create() -> Any:
        return module.Interpreter(model_path=model, num_threads=int(threads), **options)

    print(json.dumps(load(create, Path(model), ours) if job == "load" else lengths(create)))


if __name__ == "__main__":
    main()
