#!/usr/bin/env python3
"""Time the stand-alone operators against other libraries, and print Markdown tables.

    apt install g++ libgemmlowp-dev libdnnl-dev
    pip install -r bench/requirements.txt
    export PYTHONPATH=build/python    # or: pip install .
    bench/kernels.py
    bench/kernels.py --threads 1 --only "square 1024" softmax

GEMM runs against gemmlowp, oneDNN and the CPU's multiply limit; add and softmax against XNNPACK.
All run in this process on the same data, in alternating turns (see timing.py). The shims are
compiled with $CC and $CXX on the first run, and a peer that does not build is left out.
Exits with 1 if Qexact fails or gives a wrong answer.
"""

from __future__ import annotations

import os

# NumPy's workers would spin on the cores after working out the answers.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import importlib.metadata
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import compare_gemm
import compare_layers
import qexact
from machine import Where, unused_instructions
from peers import PeerError, Peers
from problems import SHAPES
from shims import DEFAULT_FOLDER

ANY_MODEL = Path(__file__).resolve().parents[1] / "examples/digits/model.tflite"
Cases = dict[str, list[str]]  # for each operator


def select(only: Sequence[str]) -> Cases:
    """The cases whose full name, such as "gemm bert up", contains one of these."""
    known: dict[str, Iterable[str]] = {"gemm": SHAPES}
    known |= {op: layer.shapes for op, layer in compare_layers.LAYERS.items()}
    cases: Cases = {}
    for op, names in known.items():
        for name in names:
            if any(part.lower() in f"{op} {name}" for part in only):
                cases.setdefault(op, []).append(name)
    return cases


def print_heading(model: qexact.Model, cases: Cases, rounds: int) -> None:
    print(f"- Device: {model.device}")
    print(f"- Qexact {qexact.__version__}, back end `{model.backend}`")
    if unused := unused_instructions(model.backend):
        print(f"- Peers may use {', '.join(unused)}, which this back end does not")
    print(f"- Each ratio is the median of {rounds} alternating rounds")
    print('- "Crowded" replaces a ratio if threads had to wait for a core, which stalls the peers')
    if "gemm" in cases:
        print(compare_gemm.NOTES)
    if cases.keys() - {"gemm"}:
        print(f"- LiteRT is ai-edge-litert {importlib.metadata.version('ai-edge-litert')}")
        print(compare_layers.NOTES)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="cases whose name has any TEXT"
    )
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument("--backend", default="auto", help="Qexact's back end (%(default)s)")
    parser.add_argument("--rounds", type=int, default=7, help="for each case (%(default)s)")
    parser.add_argument(
        "--build",
        type=Path,
        default=DEFAULT_FOLDER,
        metavar="DIR",
        help="for the shims; default: build/peers",
    )
    args = parser.parse_args()
    if args.rounds < 2 or min(args.threads) < 1:
        parser.error("--rounds is at least 2, and --threads at least 1")
    if unknown := [part for part in args.only if not select([part])]:
        parser.error(f"no case has {unknown[0]!r} in its name; see --list")
    return args


def main() -> int:
    args = parse_arguments()
    cases = select(args.only)
    if args.list:
        print("\n".join(f"{op} {name}" for op, names in cases.items() for name in names))
        return 0
    passed = True
    try:
        model = qexact.Model(ANY_MODEL, backend=args.backend, threads=1)  # resolves "auto"
        peers = Peers(args.build) if "gemm" in cases else None
        print_heading(model, cases, args.rounds)
        for threads in args.threads:
            where = Where(backend=model.backend, threads=threads)
            for op, names in cases.items():
                if op == "gemm" and peers:
                    passed &= compare_gemm.compare_gemm(where, peers, names, args.rounds)
                else:
                    passed &= compare_layers.compare_layer(where, op, names, args.rounds)
    except (OSError, PeerError, qexact.Error) as error:
        print(error, file=sys.stderr)
        return 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
