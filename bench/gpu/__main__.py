"""Times the OpenCL back end against cuBLASLt and PyTorch on one NVIDIA GPU, and prints Markdown.

Inputs are random. Both kernel sets must give the CPU back end's bytes for all that is timed. A time
is by the host's clock, from the first launch until the device is idle, with the data already on the
device; "with copies" is the ordinary call on host arrays.
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import qexact
from machine import Array
from qexact import Prepared, kernels
from qexact.kernels import Quantized, Stage
from shims import DEFAULT_FOLDER
from tables import print_row
from timing import Call, interleave

from gpu import cublaslt
from gpu.device import Resident

MOBILENET = Path(__file__).resolve().parents[3] / "shared/models/mobilenet_v2_100_224_int8"
QUEUED = 20  # runs of an operator between waits, so that the wait does not count
OUTPUT_DEVIATION = 40  # uses the output's range, and seldom saturates

# Options of qexact.Model and of the kernels.
Where = dict[str, Any]
CPU: Where = {"backend": "auto"}
DEVICE: Where = {"backend": "opencl"}
PORTABLE: Where = {"backend": "opencl", "portable_kernels": True}

# Prepares the work; the flag says that its data will stay on the device.
Maker = Callable[[Where, bool], Prepared]


@dataclass(frozen=True)
class Bench:
    rounds: int

    def row(
        self, name: str, make: Maker, peer: Call, queued: int, style: Callable[[float], str]
    ) -> None:
        """Checks and times one piece of work. The peer does its own `queued` times in a call."""
        on_cpu = make(CPU, False)
        on_cpu.run()
        with ExitStack() as stack:
            calls: list[Call] = [peer]
            for where in (DEVICE, PORTABLE):
                resident = stack.enter_context(closing(Resident(make(where, True))))
                resident.run()
                _require_same(name, resident.download(), on_cpu.outputs)
                calls.append(functools.partial(resident.run, queued))
            copying = make(DEVICE, False)
            copying.run()
            _require_same(name, copying.outputs, on_cpu.outputs)
            theirs, ours, portable, with_copies = interleave([*calls, copying.run], self.rounds)
        low, ratio, high = ours.speedup_over(theirs)
        print_row(
            name,
            style(ours.median / queued),
            style(theirs.median / queued),
            f"**{ratio:.2f}** ({low:.2f} to {high:.2f})",
            style(with_copies.median),
            style(portable.median / queued),
        )


def _require_same(name: str, outputs: Sequence[Array], expected: Sequence[Array]) -> None:
    for output, answer in zip(outputs, expected, strict=True):
        if answer.min() == answer.max():
            raise SystemExit(f"{name}: the output is flat, so comparing it shows nothing")
        if not np.array_equal(output, answer):
            raise SystemExit(f"{name}: the device's output is not the CPU's")


def _random(shape: Sequence[int], dtype: np.dtype[np.integer], seed: int) -> Array:
    data = np.random.default_rng(seed).bytes(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _stage(scale: float) -> Stage:
    return Stage(kernels.multiplier(scale), offset=3)


def time_gemm(bench: Bench, shim: ctypes.CDLL, size: int, constant_b: bool) -> None:
    a, b = (_random((size, size), np.dtype(np.int8), seed) for seed in (0, 1))
    bias = _random((size,), np.dtype(np.int16), 2).astype(np.int32)
    scale = float(OUTPUT_DEVIATION / (a.std() * b.std() * math.sqrt(size)))
    constant = ("b", "bias") if constant_b else ("bias",)

    def make(where: Where, _resident: bool) -> Prepared:
        options = {"a_zero_point": -3, "bias": bias, "stage": _stage(scale), **where}
        return kernels.prepare(kernels.gemm, a, b.T, constant=constant, **options)

    name = f"GEMM {size}³, B {'constant' if constant_b else 'packed in each run'}"
    with closing(cublaslt.Gemm(shim, a, b, scale, QUEUED)) as peer:
        bench.row(name, make, peer.run, QUEUED, lambda time: f"{2e-12 * size**3 / time:.0f} TOPS")


def time_bandwidth(bench: Bench) -> None:
    from gpu import torch_peers

    shape = (32768, 4096)  # far larger than any cache
    accumulators = _random(shape, np.dtype(np.int32), 0) >> 12
    bias = _random(shape[1:], np.dtype(np.int16), 1).astype(np.int32)
    a = Quantized(_random(shape, np.dtype(np.int8), 2), 0.031, -3)
    b = Quantized(_random(shape, np.dtype(np.int8), 3), 0.024, 7)

    def stage(where: Where, _resident: bool) -> Prepared:
        return kernels.prepare(
            kernels.output_stage, accumulators, _stage(2e-4), bias=bias, constant=["bias"], **where
        )

    def add(where: Where, _resident: bool) -> Prepared:
        return kernels.prepare(kernels.add, a, b, 0.052, 2, **where)

    def row(name: str, make: Maker, traffic: int) -> None:
        peer = torch_peers.copy(traffic, QUEUED)
        bench.row(name, make, peer, QUEUED, lambda seconds: f"{traffic / seconds / 1e9:,.0f} GB/s")

    row("Output stage, int32 to int8", stage, 5 * accumulators.size)
    row("Add, int8", add, 3 * accumulators.size)


def time_model(bench: Bench, name: str, file: bytes, batch: int) -> None:
    """The name is torchvision's."""
    from gpu import torch_peers

    def make(where: Where, resident: bool) -> Prepared:
        model = qexact.Model(file, **where)
        images = _random((batch, 1, 224, 224, 3), model.inputs[0].dtype, 0)
        return model.prepare(images, whole_batch=resident)

    def style(seconds: float) -> str:
        return f"{batch / seconds:,.0f} images/s" if batch > 1 else f"{seconds * 1e3:.3f} ms"

    bench.row(f"{name}, batch {batch}", make, torch_peers.model(name, batch), 1, style)


def main() -> None:
    parts = ("gemm", "bandwidth", "mobilenet", "resnet")
    parser = argparse.ArgumentParser(prog="python -m gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--mobilenet", type=Path, default=MOBILENET / "model.tflite")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    # Each part imports only what it needs: nvcc for the GEMM, and PyTorch for the others.
    bench, peers, files = Bench(options.rounds), [], {}
    if set(options.only) != {"gemm"}:
        from gpu import torch_peers

        peers.append(torch_peers.describe())
    if "gemm" in options.only:  # after PyTorch, which needs its own copy of cuBLASLt
        shim = cublaslt.load(DEFAULT_FOLDER)
        peers.append(f"the fastest algorithm of {cublaslt.describe(shim)}, to int8")
    if "mobilenet" in options.only:
        files["mobilenet_v2"] = options.mobilenet.read_bytes()
    if "resnet" in options.only:
        from gpu import resnet

        files["resnet50"] = resnet.make_file()

    print(f"{qexact.backends().get('opencl', 'No device')}, against {'; and '.join(peers)}.\n")
    print_row("Work", "Qexact", "Peer", "Speed-up (quartiles)", "With copies", "Portable kernels")
    print(f"|---{'|--:' * 5}|")
    if "gemm" in options.only:
        for size in (1024, 2048, 4096, 8192):
            time_gemm(bench, shim, size, constant_b=True)
        time_gemm(bench, shim, 4096, constant_b=False)
    if "bandwidth" in options.only:
        time_bandwidth(bench)
    for batch in (256, 1):
        for name, file in files.items():
            time_model(bench, name, file, batch)


if __name__ == "__main__":
    main()
