"""Checks and times int8 add and softmax against LiteRT, which offers them to XNNPACK."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from litert_model import LiteRtModel, encode
from machine import Where, aligned
from qexact import Prepared, kernels
from qexact.kernels import Quantized
from tables import format_mean, print_header, print_row
from timing import interleave

NOTES = """\
- Add and softmax are int8, and run in LiteRT with its default settings. "Kernel" says whether \
XNNPACK took the model or LiteRT's own optimized code ran
- Softmax also runs as DEQUANTIZE, SOFTMAX and QUANTIZE, which XNNPACK can take in float32
- Their times are net of the cost of a call from Python, which is each rival's time for one element
- Wrong bytes are counted against LiteRT's reference kernels"""

Shape = tuple[int, ...]
Quantization = tuple[float, int]  # scale and zero point


@dataclass(frozen=True)
class Layer:
    kernel: Callable[..., object]
    inputs: Sequence[Quantization]
    output: Quantization
    takes_output: bool  # the kernel is told the output's quantization
    models: Mapping[str, Sequence[str]]  # chains of operators; the first defines the answer
    shapes: Mapping[str, Shape]


LAYERS = {
    "add": Layer(
        kernels.add,
        inputs=[(0.0213, -3), (0.0347, 11)],
        output=(0.0461, 5),
        takes_output=True,
        models={"int8": ["ADD"]},
        shapes={
            "14x14x96": (1, 14, 14, 96),
            "56x56x24": (1, 56, 56, 24),
            "112x112x64": (1, 112, 112, 64),
            "4096x4096": (4096, 4096),
        },
    ),
    "softmax": Layer(
        kernels.softmax,
        inputs=[(0.0713, -9)],
        output=(1 / 256, -128),
        takes_output=False,
        models={"int8": ["SOFTMAX"], "float32": ["DEQUANTIZE", "SOFTMAX", "QUANTIZE"]},
        shapes={
            "1x1000": (1, 1000),
            "4096x10": (4096, 10),
            "1536x128": (1536, 128),
            "16x4000": (16, 4000),
            "8192x512": (8192, 512),
        },
    ),
}


def _rivals(
    where: Where, layer: Layer, shape: Shape
) -> tuple[Prepared, list[LiteRtModel], LiteRtModel]:
    """Our operator, each of the layer's models and the reference, all on the same seeded data."""
    rng = np.random.default_rng(0)
    inputs = [Quantized(aligned(rng.integers(-128, 128, shape, np.int8)), *q) for q in layer.inputs]
    output = Quantized(aligned(np.zeros(shape, np.int8)), *layer.output)
    files = [encode(ops, inputs, output) for ops in layer.models.values()]
    models = [LiteRtModel(file, inputs, where["threads"]) for file in files]
    arguments = (*inputs, *layer.output) if layer.takes_output else inputs
    ours = kernels.prepare(layer.kernel, *arguments, out=output.values, **where)
    return ours, models, LiteRtModel(files[0], inputs, reference=True)


def _call_costs(where: Where, layer: Layer, rounds: int) -> list[float]:
    ours, models, _ = _rivals(where, layer, (1, 1))
    timings = interleave([ours.run, *(model.call for model in models)], rounds)
    return [timing.median for timing in timings]


def compare_layer(where: Where, name: str, sizes: Sequence[str], rounds: int) -> bool:
    """Prints a table, and says whether our bytes were right."""
    layer = LAYERS[name]
    costs = _call_costs(where, layer, rounds)
    print_header(
        name.title(),
        where["threads"],
        *("Shape", "Peer's model", "Kernel", "Qexact, µs", "Peer, µs", "Speed-up", "Quartiles"),
        *("Qexact's wrong bytes", "Peer's wrong bytes"),
    )
    speedups: dict[str, list[float]] = {form: [] for form in layer.models}
    passed = True
    for size in sizes:
        ours, models, reference = _rivals(where, layer, layer.shapes[size])
        answer = reference.run()
        our_wrong_bytes = np.count_nonzero(ours.outputs[0] != answer)
        timings = interleave([ours.run, *(model.call for model in models)], rounds)
        passed &= not our_wrong_bytes
        our_time, *times = (timing.less(cost) for timing, cost in zip(timings, costs, strict=True))
        for form, model, time in zip(layer.models, models, times, strict=True):
            low, median, high = our_time.speedup_over(time)
            if our_time.crowded or time.crowded:
                speedup = ("crowded", "")
            else:
                speedup = (f"{median:.2f}", f"{low:.2f} to {high:.2f}")
                speedups[form].append(median)
            print_row(
                *(size, form, model.kernel()),
                *(f"{our_time.median * 1e6:.2f}", f"{time.median * 1e6:.2f}"),
                *speedup,
                str(our_wrong_bytes),
                f"{np.count_nonzero(model.run() != answer)} of {answer.size}",
            )
    for form, values in speedups.items():
        mean = format_mean(values, len(sizes), "{:.2f}".format)
        print_row("**Geometric mean**", form, "", "", "", mean, "", "", "")
    each = zip(("Qexact", *(f"{form} model" for form in layer.models)), costs, strict=True)
    print(f"\nA call costs {', '.join(f'{cost * 1e6:.2f} µs ({who})' for who, cost in each)}.")
    return passed
