#!/usr/bin/env python3
"""Measures the memory and the loading time of large models, beside LiteRT with XNNPACK.

Needs Linux, the qexact package and bench/requirements.txt. The models are seeded chains of layers,
and are kept in --folder. Each figure is the least of --repeats fresh processes: see
memory_probe.py. Qexact's file is truncated after loading, and must give the same result again.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tables import print_header, print_row

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
from cases import flatbuffer
from cases.flatbuffer import SAME, Node, Quantization, Tensor

MIB = 1 << 20
PROBE = Path(__file__).with_name("memory_probe.py")
LENGTHS_MIB = 64
IMAGE_SIDE = 14
CONV_OPTIONS = {"padding": SAME, "strideW": 1, "strideH": 1}


@dataclass(frozen=True)
class Chain:
    """Layers that each have `width` channels in and out."""

    name: str
    width: int
    bits: int = 8
    dynamic: bool = False  # float32 between the layers, which quantize it in each run
    conv: bool = False

    def weight_shape(self) -> tuple[int, ...]:
        return (self.width, 3, 3, self.width) if self.conv else (self.width, self.width)


CHAINS = (
    Chain("dense int8", 2048),
    Chain("dense int4", 2048, bits=4),
    Chain("3x3 int8", 512, conv=True),
    Chain("dense int8, dynamic range", 2048, dynamic=True),
    Chain("dense int4, dynamic range", 2048, bits=4, dynamic=True),
    Chain("3x3 int8, dynamic range", 512, dynamic=True, conv=True),
)


def activation(chain: Chain) -> Tensor:
    shape = (1, IMAGE_SIDE, IMAGE_SIDE, chain.width) if chain.conv else (1, chain.width)
    if chain.dynamic:
        return Tensor(np.zeros(shape, np.float32))
    return Tensor(np.zeros(shape, np.int8), Quantization.of(1 / 32, -3))


def layer(chain: Chain, source: Tensor, random: np.random.Generator) -> Node:
    """Its scales keep the values about as large as they came."""
    shape, most = chain.weight_shape(), (1 << chain.bits - 1) - 1
    values = random.integers(-most, most + 1, shape, np.int8)
    scales = random.uniform(1.5, 2, chain.width) / most / np.sqrt(values[0].size)
    weights = Tensor(
        values, Quantization.of(scales), constant=True, stored_as="int4" if chain.bits == 4 else ""
    )
    biases = random.integers(-100, 100, chain.width, np.int32)
    if chain.dynamic:
        bias = Tensor(biases.astype(np.float32) / 1000, constant=True)
    else:
        bias = Tensor(biases, Quantization.of(scales * source.scale), constant=True)
    if chain.conv:
        op, options = "CONV_2D", dict(CONV_OPTIONS)
    else:
        op, options = "FULLY_CONNECTED", {"asymmetricQuantizeInputs": chain.dynamic}
    return Node(op, [source, weights, bias], [activation(chain)], options)


def model_file(chain: Chain, mib: int, folder: Path) -> Path:
    path = folder / f"{chain.name.replace(',', '').replace(' ', '_')}_{mib}.tflite"
    if path.exists():
        return path
    random = np.random.default_rng(0)
    layer_bytes = int(np.prod(chain.weight_shape())) * chain.bits // 8
    first = last = activation(chain)
    nodes = []
    for _ in range(round(mib * MIB / layer_bytes)):
        nodes.append(layer(chain, last, random))
        last = nodes[-1].outputs[0]
    draft = path.with_suffix(".draft")
    draft.write_bytes(flatbuffer.encode(nodes, [first], [last]))
    return draft.rename(path)


def probe(job: str, runtime: str, model: Path, args: argparse.Namespace) -> dict[str, float]:
    """The least of each figure. Every process gets a new copy of the file, in the page cache."""
    results = []
    copy = model.with_suffix(".copy")
    for _ in range(args.repeats):
        shutil.copyfile(model, copy)
        command = [sys.executable, str(PROBE), job, runtime, str(copy), args.backend]
        done = subprocess.run(
            [*command, str(args.threads)], capture_output=True, text=True, check=False
        )
        copy.unlink()
        if done.returncode:
            sys.exit(f"{runtime} on {model.name}: status {done.returncode}: {done.stderr}")
        results.append(json.loads(done.stdout))
    return {key: min(result[key] for result in results) for key in results[0]}


def compare_loading(chains: list[Chain], args: argparse.Namespace) -> None:
    title = f"Loading {args.mib} MiB of weights, to the first result"
    columns = ("Qexact, MiB", "LiteRT, MiB", "Qexact, ms", "LiteRT, ms", "Time, ours over theirs")
    print_header(title, args.threads, "Layers", *columns)
    for chain in chains:
        model = model_file(chain, args.mib, args.folder)
        ours, theirs = (probe("load", runtime, model, args) for runtime in ("qexact", "litert"))
        figures = (ours["peak"], theirs["peak"], ours["ms"], theirs["ms"])
        ratio = ours["ms"] / theirs["ms"]
        print_row(chain.name, *(f"{figure:,.0f}" for figure in figures), f"{ratio:.2f}")


def measure_lengths(chains: list[Chain], args: argparse.Namespace) -> None:
    title = f"A new sequence length, with {LENGTHS_MIB} MiB of weights"
    print_header(title, args.threads, "Layers", "Median, ms", "Worst, ms", "Peak's growth, MiB")
    for chain in (each for each in chains if not each.conv):
        ours = probe("lengths", "qexact", model_file(chain, LENGTHS_MIB, args.folder), args)
        print_row(chain.name, *(f"{ours[key]:.1f}" for key in ("ms", "worst_ms", "growth")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto", help="Qexact's; LiteRT chooses its own")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--mib", type=int, default=320, help="of weights in each model")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="part of the names of the models to measure")
    parser.add_argument("--folder", type=Path, default=Path("build/memory"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    chains = [chain for chain in CHAINS if args.only in chain.name]
    compare_loading(chains, args)
    measure_lengths(chains, args)


if __name__ == "__main__":
    main()
