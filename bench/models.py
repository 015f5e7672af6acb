#!/usr/bin/env python3
"""Time Qexact against XNNPACK on .tflite models, and print a Markdown table.

    pip install -r bench/requirements.txt
    export PYTHONPATH=build/python    # or: pip install .
    bench/models.py examples/digits other.tflite
    bench/models.py --models DIR --threads 1 2
    bench/models.py --models DIR --all --limit

XNNPACK is ai-edge-litert's Interpreter with its default settings, which leaves to LiteRT's own
kernels what XNNPACK lacks. Both run in this process on the same input, in alternating turns (see
timing.py), and only each one's Interpreter.invoke() is timed. State carries on from call to call.
The input is case0/input_N.npy beside the model if it is there, and otherwise seeded random.
Exits with 1 if a model cannot run, or if Qexact's output is not case0/output_N.npy.
"""

from __future__ import annotations

import argparse
import csv
import importlib.metadata
import itertools
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import qexact
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from limit import Limit, find_limit
from machine import Array, unused_instructions
from shims import DEFAULT_FOLDER
from tables import print_header, print_row
from timing import Timing, interleave

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
from cases.metadata import with_accepted_metadata

HEADLINE_MODELS = (
    "mobilenet_v2_100_224_int8",
    "mobilenet_v2_100_224_uint8",
    "mobilenet_v1_100_224_uint8_trunk",
    "mlperf_vww",
    "mlperf_ic_resnet8",
    "mlperf_kws_dscnn",
)


@dataclass(frozen=True)
class Result:
    name: str
    ours: Timing
    peer: Timing
    output_bytes: int
    our_wrong_bytes: int | None  # None without stored answers
    peer_wrong_bytes: int  # against the stored answers, or else against Qexact
    share_of_limit: float | None


def model_name(path: Path) -> str:
    return path.resolve().parent.name if path.name == "model.tflite" else path.stem


def integer_models(folder: Path) -> list[str]:
    with (folder / "manifest.tsv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    return [row["name"] for row in rows if row["activation_type"] in ("int8", "uint8", "int16")]


def stored_arrays(model: Path, kind: str) -> list[Array]:
    """case0's inputs or outputs, which belong to the model.tflite beside that folder."""
    if model.name != "model.tflite":
        return []
    paths = (model.parent / "case0" / f"{kind}_{i}.npy" for i in itertools.count())
    return [np.load(path) for path in itertools.takewhile(Path.exists, paths)]


def random_inputs(interpreter: qexact.Interpreter) -> list[Array]:
    rng = np.random.default_rng(0)
    values = []
    for detail in interpreter.get_input_details():
        dtype = detail["dtype"]
        integer = np.issubdtype(dtype, np.integer)
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if integer else (-1, 1)
        values.append(np.asarray(rng.uniform(low, high, detail["shape"]), dtype))
    return values


def wrong_bytes(got: Sequence[Array], want: Sequence[Array]) -> int:
    total = 0
    for ours, theirs in zip(got, want, strict=True):
        a, b = (np.frombuffer(array.tobytes(), np.uint8) for array in (ours, theirs))
        total += int(np.count_nonzero(a != b)) if a.size == b.size else b.size
    return total


def make_peer(model: Path, threads: int) -> Any:
    try:
        return Interpreter(model_path=str(model), num_threads=threads)
    except ValueError:
        content = with_accepted_metadata(schema, model.read_bytes())
        return Interpreter(model_content=content, num_threads=threads)


def first_outputs(interpreter: Any, inputs: Sequence[Array]) -> list[Array]:
    """Gives either side's interpreter its inputs, and runs it once."""
    details = interpreter.get_input_details()
    for detail, value in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != value.shape:
            interpreter.resize_tensor_input(detail["index"], value.shape)
    interpreter.allocate_tensors()
    for detail, value in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def count_operations(model: Path, inputs: Sequence[Array]) -> int:
    """Two for each multiplication that defines the model, however few a kernel makes."""
    return 2 * sum(layer.macs for layer in qexact.Model(model, threads=1).profile(*inputs))


def measure(model: Path, args: argparse.Namespace, threads: int, limit: Limit | None) -> Result:
    ours = qexact.Interpreter(model, num_threads=threads, backend=args.backend)
    peer = make_peer(model, threads)
    inputs = stored_arrays(model, "input") or random_inputs(ours)
    answers = stored_arrays(model, "output")
    outputs, peer_outputs = first_outputs(ours, inputs), first_outputs(peer, inputs)
    calls = [ours.invoke, peer.invoke, *([limit.call] if limit else [])]
    our_timing, peer_timing, *rest = interleave(calls, args.rounds)
    share = None
    if limit:
        share = limit.share(rest[0], count_operations(model, inputs), our_timing)
    return Result(
        model_name(model),
        our_timing,
        peer_timing,
        output_bytes=sum(output.nbytes for output in outputs),
        our_wrong_bytes=wrong_bytes(outputs, answers) if answers else None,
        peer_wrong_bytes=wrong_bytes(peer_outputs, answers or outputs),
        share_of_limit=share,
    )


def print_heading(model: qexact.Model, rounds: int) -> None:
    print(f"- Device: {model.device}")
    print(f"- Qexact {qexact.__version__}, back end `{model.backend}`")
    print(f"- XNNPACK in ai-edge-litert {importlib.metadata.version('ai-edge-litert')}")
    if unused := unused_instructions(model.backend):
        print(f"- XNNPACK may use {', '.join(unused)}, which this back end does not")
    print(f"- Speed-up is XNNPACK's time over Qexact's: the median of {rounds} alternating rounds")
    print("- Wrong bytes are counted against the reference's stored answers; * against Qexact")


def print_result(result: Result) -> None:
    low, median, high = result.ours.speedup_over(result.peer)
    checked = result.our_wrong_bytes is not None
    print_row(
        result.name,
        f"{result.ours.median * 1e3:#.4g}",
        f"{result.peer.median * 1e3:#.4g}",
        f"{median:.2f}",
        f"{low:.2f} to {high:.2f}",
        str(result.our_wrong_bytes) if checked else "not checked",
        f"{result.peer_wrong_bytes} of {result.output_bytes}{'' if checked else ' *'}",
        "" if result.share_of_limit is None else f"{result.share_of_limit:.0%}",
    )


def print_table(args: argparse.Namespace, backend: str, threads: int) -> bool:
    """Times every model, and says whether all ran and gave the right bytes."""
    limit = find_limit(DEFAULT_FOLDER, backend, threads) if args.limit else None
    print_header(
        "Models",
        threads,
        *("Model", "Qexact, ms", "XNNPACK, ms", "Speed-up", "Quartiles"),
        *("Qexact's wrong bytes", "XNNPACK's wrong bytes", "Share of limit"),
    )
    results = []
    for model in args.paths:
        try:
            results.append(measure(model, args, threads, limit))
        except (RuntimeError, TypeError, ValueError) as error:
            print_row(model_name(model), "failed")
            print(f"{model}: {error}", file=sys.stderr)
        else:
            print_result(results[-1])
    if results:
        mean = statistics.geometric_mean(r.ours.speedup_over(r.peer)[1] for r in results)
        print_row("**Geometric mean**", "", "", f"**{mean:.2f}**")
        least = min(results, key=lambda r: r.ours.speedup_over(r.peer)[1])
        print(f"\nThe least speed-up is {least.name}'s.")
    if limit:
        print(f"\nThe limit is {limit.label}, timed in the same rounds.")
    if results and threads > 1:
        ours = max(result.ours.spin_seconds for result in results)
        peer = max(result.peer.spin_seconds for result in results)
        print(
            f"\nWorkers spin after a call for at most {ours * 1e3:.1f} ms (Qexact) and "
            f"{peer * 1e3:.1f} ms (XNNPACK). The pause between turns outlasts both."
        )
    return len(results) == len(args.paths) and not any(result.our_wrong_bytes for result in results)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "paths", nargs="*", metavar="MODEL", help="a .tflite file, or a folder with model.tflite"
    )
    parser.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="where each MODEL is; with none given, the six headline models there",
    )
    parser.add_argument("--all", action="store_true", help="each integer model in DIR's manifest")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument("--backend", default="auto", help="Qexact's back end (%(default)s)")
    parser.add_argument("--rounds", type=int, default=40, help="for each model (%(default)s)")
    parser.add_argument(
        "--limit",
        action="store_true",
        help="also give each model's share of the multiply limit, on avx2 and amx. It needs a C "
        "compiler.",
    )
    args = parser.parse_args()
    if not args.paths and not args.models:
        parser.error("name some models, or give --models")
    if args.rounds < 2 or min(args.threads) < 1:
        parser.error("--rounds is at least 2, and --threads at least 1")
    if args.all:
        if args.paths or not (args.models / "manifest.tsv").is_file():
            parser.error("--all takes no MODEL, and needs a manifest.tsv in the --models folder")
        args.paths = integer_models(args.models)
    paths = [(args.models or Path()) / name for name in args.paths or HEADLINE_MODELS]
    args.paths = [path / "model.tflite" if path.is_dir() else path for path in paths]
    if missing := [str(path) for path in args.paths if not path.is_file()]:
        parser.error(f"no such model: {', '.join(missing)}")
    return args


def main() -> int:
    args = parse_arguments()
    passed = True
    try:
        first = qexact.Model(args.paths[0], backend=args.backend, threads=1)
        print_heading(first, args.rounds)
        for threads in args.threads:
            passed &= print_table(args, first.backend, threads)
    except (OSError, qexact.Error) as error:
        print(error, file=sys.stderr)
        return 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
