"""Times the OpenCL back end against PyTorch on one NVIDIA GPU, and prints Markdown.

Inputs are random. Both kernel sets must give the CPU back end's bytes for all that is timed. A time
is by the host's clock, from the first launch until the device is idle, with the data already on the
device; "with copies" is the ordinary call on host arrays.
"""

from __future__ import annotations

import argparse
import functools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import operators
from binding import DEFAULT_LIBRARY, Array, Context, Session, load_library
from operators import Operator, Quantized, Stage
from tables import print_row
from timing import Call, interleave

from gpu import resnet, torch_peers
from gpu.device import Resident

QX_CONTEXT_PORTABLE_KERNELS = 1
QX_SESSION_WHOLE_BATCH = 2
MOBILENET = Path(__file__).resolve().parents[3] / "shared/models/mobilenet_v2_100_224_int8"
QUEUED = 20  # runs of an operator between waits, so that the wait does not count

# Makes the work on a context; the flag says that its data will stay on the device.
Maker = Callable[[Context, bool], Session | Operator]


@dataclass(frozen=True)
class Bench:
    cpu: Context
    device: Context
    portable: Context
    rounds: int

    def row(
        self, name: str, make: Maker, peer: Call, queued: int, style: Callable[[float], str]
    ) -> None:
        """Checks and times one piece of work. The peer does its own `queued` times in a call."""
        with ExitStack() as stack:
            on_cpu = stack.enter_context(closing(make(self.cpu, False)))
            on_cpu.run()
            calls: list[Call] = [peer]
            for context in (self.device, self.portable):
                work = stack.enter_context(closing(make(context, True)))
                resident = stack.enter_context(closing(Resident(context, work)))
                resident.run()
                _require_same(name, resident.download(), _outputs(on_cpu))
                calls.append(functools.partial(resident.run, queued))
            copying = stack.enter_context(closing(make(self.device, False)))
            copying.run()
            _require_same(name, _outputs(copying), _outputs(on_cpu))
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


def _outputs(work: Session | Operator) -> Sequence[Array]:
    return work.outputs if isinstance(work, Session) else (work.output,)


def _require_same(name: str, outputs: Sequence[Array], expected: Sequence[Array]) -> None:
    for output, answer in zip(outputs, expected, strict=True):
        if answer.min() == answer.max():
            raise SystemExit(f"{name}: the output is flat, so comparing it shows nothing")
        if not np.array_equal(output, answer):
            raise SystemExit(f"{name}: the device's output is not the CPU's")


def _random(shape: Sequence[int], dtype: np.dtype[np.integer], seed: int) -> Array:
    data = np.random.default_rng(seed).bytes(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _stage(ratio: float) -> Stage:
    fraction, shift = math.frexp(ratio)
    return Stage(int(fraction * 2**31), shift, offset=3)


def time_gemm(bench: Bench, size: int, constant_b: bool) -> None:
    a, b = (_random((size, size), np.dtype(np.int8), seed) for seed in (0, 1))
    bias = _random((size,), np.dtype(np.int16), 2).astype(np.int32)
    stage = _stage(40 / (a.std() * b.std() * math.sqrt(size)))

    def make(context: Context, _resident: bool) -> Operator:
        left, output = Quantized(a, zero_point=-3), np.empty_like(a)
        return operators.gemm(context, left, Quantized(b), bias, stage, output, constant_b)

    name = f"GEMM {size}³, B {'constant' if constant_b else 'packed in each run'}"
    peer = torch_peers.gemm(a, b, QUEUED)
    bench.row(name, make, peer, QUEUED, lambda seconds: f"{2e-12 * size**3 / seconds:.0f} TOPS")


def time_bandwidth(bench: Bench) -> None:
    shape = (32768, 4096)  # far larger than any cache
    sums = _random(shape, np.dtype(np.int32), 0) >> 12
    bias = _random(shape[1:], np.dtype(np.int16), 1).astype(np.int32)
    a = Quantized(_random(shape, np.dtype(np.int8), 2), 0.031, -3)
    b = Quantized(_random(shape, np.dtype(np.int8), 3), 0.024, 7)

    def stage(context: Context, _resident: bool) -> Operator:
        return operators.output_stage(context, sums, bias, _stage(2e-4), np.empty(shape, np.int8))

    def add(context: Context, _resident: bool) -> Operator:
        return operators.add(context, (a, b), Quantized(np.empty(shape, np.int8), 0.052, 2))

    def row(name: str, make: Maker, traffic: int) -> None:
        peer = torch_peers.copy(traffic, QUEUED)
        bench.row(name, make, peer, QUEUED, lambda seconds: f"{traffic / seconds / 1e9:,.0f} GB/s")

    row("Output stage, int32 to int8", stage, 5 * sums.size)
    row("Add, int8", add, 3 * sums.size)


def time_model(bench: Bench, name: str, path: Path | None, batch: int) -> None:
    """Times the model in a file, or without one ResNet-50. The name is torchvision's."""

    def make(context: Context, resident: bool) -> Session:
        source = path or resnet.make_graph(context)
        flags = QX_SESSION_WHOLE_BATCH if resident else 0
        session = Session(context, source, [(1, 224, 224, 3)], batch, flags)
        if not isinstance(source, Path):
            context.library.qx_graph_destroy(source)
        (images,) = session.inputs
        images[...] = _random(images.shape, images.dtype, 0)
        return session

    def style(seconds: float) -> str:
        return f"{batch / seconds:,.0f} images/s" if batch > 1 else f"{seconds * 1e3:.3f} ms"

    bench.row(f"{name}, batch {batch}", make, torch_peers.model(name, batch), 1, style)


def main() -> None:
    parts = ("gemm", "bandwidth", "mobilenet", "resnet")
    parser = argparse.ArgumentParser(prog="python -m gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--library", type=Path, default=DEFAULT_LIBRARY)
    parser.add_argument("--mobilenet", type=Path, default=MOBILENET / "model.tflite")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    library = load_library(options.library)
    portable = Context(library, "opencl", flags=QX_CONTEXT_PORTABLE_KERNELS)
    bench = Bench(Context(library), Context(library, "opencl"), portable, options.rounds)
    print(f"{bench.device.device}; the peer is {torch_peers.describe()}.\n")
    print_row("Work", "Qexact", "Peer", "Speed-up (quartiles)", "With copies", "Portable kernels")
    print(f"|---{'|--:' * 5}|")
    if "gemm" in options.only:
        for size in (1024, 2048, 4096, 8192):
            time_gemm(bench, size, constant_b=True)
        time_gemm(bench, 4096, constant_b=False)
    if "bandwidth" in options.only:
        time_bandwidth(bench)
    for batch in (256, 1):
        if "mobilenet" in options.only:
            time_model(bench, "mobilenet_v2", options.mobilenet, batch)
        if "resnet" in options.only:
            time_model(bench, "resnet50", None, batch)


if __name__ == "__main__":
    main()
