#!/usr/bin/env python3
"""Times the models of tools/make_transformer_models.py beside LiteRT's default runtime.

Needs the qexact package and bench/requirements.txt. Both run through `Interpreter.invoke()`, in
alternating turns. "Off by" is the distance from LiteRT's float32 model's output, over its length.
language_model.py times the language model.
"""

from __future__ import annotations

import argparse
import importlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from memory_probe import MODULES, process_mib
from tables import format_mean, print_header, print_row
from timing import interleave

NETWORKS = ("minilm", "whisper_encoder", "distilgpt2", "resnet18")
INTEGER_RECIPES = ("dynamic_int8", "dynamic_int4", "blockwise_int4")
FLOAT_RECIPES = ("weightonly_int8", "weightonly_int4", "float32")


def ready(runtime: str, folder: Path, threads: int, backend: str) -> Any:
    """An interpreter that has run once on the model's inputs."""
    options = {"backend": backend} if runtime == "qexact" else {}
    interpreter = importlib.import_module(MODULES[runtime]).Interpreter(
        model_path=str(folder / "model.tflite"), num_threads=threads, **options
    )
    interpreter.allocate_tensors()
    for i, given in enumerate(interpreter.get_input_details()):
        interpreter.set_tensor(given["index"], np.load(folder / "case0" / f"input_{i}.npy"))
    interpreter.invoke()
    return interpreter


def output_of(interpreter: Any) -> Any:
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def peak_mib(runtime: str, folder: Path) -> float:
    """Of a fresh process that loads the model and runs it."""
    command = [sys.executable, __file__, str(folder), "--probe", runtime]
    return float(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))


def race(folder: Path, args: argparse.Namespace, exact: Any) -> float:
    rivals = [ready(runtime, folder, args.threads, args.backend) for runtime in MODULES]
    timings = interleave([each.invoke for each in rivals], args.rounds)
    speedup = timings[0].speedup_over(timings[-1])[1]
    cells = [f"{1000 * each.median:.1f}" for each in timings] + [f"{speedup:.2f}"]
    if exact is not None:
        cells += [f"{peak_mib(runtime, folder):.0f}" for runtime in MODULES]
        distances = (np.linalg.norm(output_of(each) - exact) for each in rivals)
        cells += [f"{each / np.linalg.norm(exact):.2%}" for each in distances]
    print_row(folder.name, *cells)
    return speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models were made")
    parser.add_argument("--networks", nargs="+", default=NETWORKS)
    parser.add_argument("--recipes", nargs="+", default=INTEGER_RECIPES + FLOAT_RECIPES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--details", action="store_true", help="also peak memory and accuracy")
    parser.add_argument("--probe", choices=MODULES, help=argparse.SUPPRESS)
    args = parser.parse_args()

    if args.probe:
        ready(args.probe, args.folder, 1, "auto")
        print(process_mib("VmHWM"))
        return

    columns = ["Model", "Qexact, ms", "LiteRT, ms", "Speed-up"]
    if args.details:
        columns += ["Qexact, MiB", "LiteRT, MiB", "Qexact off by", "LiteRT off by"]
    print_header("Transformers and ResNet-18", args.threads, *columns)
    speedups = []
    for network in args.networks:
        exact = None
        if args.details:
            exact = output_of(ready("litert", args.folder / f"{network}_float32", 2, ""))
        for recipe in args.recipes:
            speedup = race(args.folder / f"{network}_{recipe}", args, exact)
            speedups += [speedup] if recipe in INTEGER_RECIPES else []
    mean = format_mean(speedups, len(speedups), "{:.2f}".format)
    print(f"\nGeometric mean for dynamic and blockwise weights: {mean}")


if __name__ == "__main__":
    main()
