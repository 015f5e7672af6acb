"""Fixed cases for faults that users have met in other quantized libraries.

Each also states its answer, worked out from docs/arithmetic.md, and `tflite` must agree.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import numpy.typing as npt

from cases.flatbuffer import SAME, VALID, Array, Quantization, Tensor
from cases.graph import Graph, bias_quantization, constant, indices
from cases.groups.linear.weights import BELOW_HALF
from cases.groups.reductions import softmax_output
from cases.pack import Case
from cases.reference import Reference
from cases.windows import Window

UNIT = Quantization.of(1)
PRODUCTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def _checked(graph: Graph, name: str, output: Tensor, stated: npt.ArrayLike) -> Case:
    case = graph.case(f"fault/{name}", [output])
    answer = case.answers["tflite"][0][0].ravel()
    if not np.all(answer == np.ravel(stated)):
        raise SystemExit(f"{name}: tflite gives {answer}, not {stated!r}")
    return case


def _product(
    graph: Graph,
    op: str,
    x: Tensor,
    weights: Tensor,
    bias: npt.ArrayLike = 0,
    output: Quantization = UNIT,
    window: Window | None = None,
) -> Tensor:
    channels = weights.shape[3 if op == "DEPTHWISE_CONV_2D" else 0]
    biases = constant(np.full(channels, bias, np.int32), bias_quantization(x, weights))
    options = {} if op == "FULLY_CONNECTED" else (window or Window(padding=VALID)).options()
    if op == "DEPTHWISE_CONV_2D":
        options["depthMultiplier"] = channels // x.shape[3]
    return graph.node(op, [x, weights, biases], x.dtype, output, **options)


def _dots(
    graph: Graph,
    op: str,
    rows: Array,
    weights: Array,
    *,
    multipliers: float | Sequence[float] = 1,
    bias: int = 0,
    zero_points: tuple[int, int, int] = (0, 0, 0),
) -> Tensor:
    """Each row times each row of weights, by any product. Zero points: input, weights, output."""
    channels, depth = weights.shape
    axis = 0
    if op == "DEPTHWISE_CONV_2D":
        rows = np.repeat(rows.reshape(-1, 1, depth, 1), channels, axis=3)
        weights, axis = weights.T.reshape(1, 1, depth, channels), 3
    elif op == "CONV_2D":
        rows, weights = rows.reshape(1, 1, -1, depth), weights.reshape(channels, 1, 1, depth)
    x = graph.input(rows, Quantization.of(1, zero_points[0]))
    kernel = constant(weights, Quantization.of(multipliers, zero_points[1], axis))
    return _product(graph, op, x, kernel, bias, Quantization.of(1, zero_points[2]))


def _int8(values: npt.ArrayLike) -> Array:
    return np.array(values, np.int8)


def _rounding(reference: Reference, op: str) -> Iterator[Case]:
    """Rounding twice takes 1/4 to 1 and 5/4 to 2; rounding once would give 0 and 1."""
    graph = Graph(reference)
    y = _dots(graph, op, _int8([[1], [5], [-2], [-6]]), _int8([[1]]), multipliers=0.25)
    yield _checked(graph, f"rounding/{op}", y, [1, 2, -1, -2])

    graph = Graph(reference)
    x = graph.input(_int8([1]).reshape(1, 1, 1, 1), Quantization.of(0.5416631102561951))
    shape = (1, 1) if op == "FULLY_CONNECTED" else x.shape
    weights = constant(_int8([1]).reshape(shape), Quantization.of(0.003441296052187681))
    y = _product(graph, op, x, weights, 5522, Quantization.of(0.1264280378818512))
    yield _checked(graph, f"sum_5523/{op}", y, 81)


def _wide_sums(reference: Reference, op: str) -> Iterator[Case]:
    """Pairs of products that overflow 16 bits. The bias leaves 7 only if the sum is exact."""
    for name, value, weight, depth, total in (
        ("127_by_127", 127, 127, 64, 1032256),
        ("minus_128", -128, -128, 2, 32768),
        ("minus_128", -128, -128, 16, 262144),
    ):
        graph = Graph(reference)
        y = _dots(graph, op, _int8([[value] * depth]), _int8([[weight] * depth]), bias=7 - total)
        yield _checked(graph, f"{name}/depth_{depth}/{op}", y, 7)

    graph = Graph(reference)
    full = np.full((1, 2), 255, np.uint8)
    y = _dots(graph, op, full, full, bias=7 - 64770, zero_points=(0, 128, 0))
    yield _checked(graph, f"255_by_127/{op}", y, 7)


def _output_stage(reference: Reference, op: str) -> Iterator[Case]:
    rows = _int8([[-1], [0], [1], [100]])
    answers = {
        1.0: [-1, 0, 1, 100],
        1.11: [-1, 0, 1, 111],
        256.0: [-128, 0, 127, 127],
        300.0: [-128, 0, 127, 127],
    }
    for multiplier, stated in answers.items():
        graph = Graph(reference)
        y = _dots(graph, op, rows, _int8([[1]]), multipliers=multiplier)
        yield _checked(graph, f"multiplier/{multiplier:g}/{op}", y, stated)

    graph = Graph(reference)
    y = _dots(graph, op, rows, _int8([[1]] * len(answers)), multipliers=list(answers))
    yield _checked(graph, f"multiplier/mixed/{op}", y, np.transpose(list(answers.values())))

    graph = Graph(reference)
    y = _dots(graph, op, _int8([[100, 100]]), _int8([[3, 3]]))
    yield _checked(graph, f"fused_stage/{op}", y, 127)

    graph = Graph(reference)
    a, b = np.array([[130]], np.uint8), np.array([[125]], np.uint8)
    y = _dots(graph, op, a, b, zero_points=(128, 128, 128))
    yield _checked(graph, f"sign_of_offsets/{op}", y, 128 - 6)


def _dilation(reference: Reference) -> Iterator[Case]:
    """Padding stands for real zero, which here is not the stored value 0."""
    for op in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        graph = Graph(reference)
        x = graph.input(np.full((1, 1, 8, 1), -127, np.int8), Quantization.of(1, -128))
        weights = constant(np.ones((1, 1, 3, 1), np.int8), UNIT)
        y = _product(graph, op, x, weights, window=Window(dilation=(1, 2), padding=SAME))
        yield _checked(graph, f"dilation/{op}", y, [2, 2, 3, 3, 3, 3, 2, 2])


def _tails(reference: Reference) -> Iterator[Case]:
    """The last elements, which fill no vector, round like the rest and end with their buffer."""
    for channels in range(1, 68):
        for op in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            graph = Graph(reference)
            y = _dots(graph, op, _int8([[5]]), _int8([[1]] * channels), multipliers=0.25)
            yield _checked(graph, f"tail/{channels}/{op}", y, 2)
    for length in range(1, 66):
        graph = Graph(reference)
        ramp = np.arange(length, dtype=np.int8)
        y = graph.move("ADD", graph.input(ramp, UNIT), graph.input(ramp - 64, UNIT))
        yield _checked(graph, f"tail/{length}/ADD", y, 2 * np.arange(length) - 64)


def _reductions(reference: Reference) -> Iterator[Case]:
    graph = Graph(reference)
    x = graph.input(_int8([[1, -1], [2, -2]]).reshape(1, 1, 2, 2), UNIT)
    window = {"filterHeight": 1, "filterWidth": 2, "strideH": 1, "strideW": 1, "padding": VALID}
    yield _checked(graph, "average_pool", graph.move("AVERAGE_POOL_2D", x, **window), [2, -2])

    # 256 / 511 is just over a half. With one more input the reference aborts.
    for dtype, stated in (("int8", -127), ("uint8", 1)):
        graph = Graph(reference)
        x = graph.input(np.full((1, 511), 9, dtype), UNIT)
        y = graph.node("SOFTMAX", [x], dtype, softmax_output(dtype), beta=1.0)
        yield _checked(graph, f"flat_softmax/{dtype}", y, stated)


def _normalization(reference: Reference) -> Case:
    """The start of an RMS norm. Rows of 1, 2, 4 and 8 have mean squares of 1, 4, 16 and 64."""
    graph = Graph(reference)
    x = graph.input(_int8(np.outer([1, 2, 4, 8], [1, -1] * 4)), UNIT)
    offset = Quantization.of(0.5, -128)
    squares = graph.node("MUL", [x, x], "int8", offset)
    mean = graph.node("MEAN", [squares, indices([1])], "int8", offset, keepDims=True)
    y = graph.node("RSQRT", [mean], "int8", Quantization.of(1 / 128, -128))
    return _checked(graph, "mul_mean_rsqrt", y, [0, -64, -96, -112])


def _wide_average(reference: Reference) -> Iterator[Case]:
    """The window adds up to more than 2^23, and its size is more than 2^8."""
    for value in (32767, -32768):
        graph = Graph(reference)
        x = graph.input(np.full((1, 17, 17, 3), value, np.int16), UNIT)
        window = {"filterHeight": 17, "filterWidth": 17, "strideH": 1, "strideW": 1}
        y = graph.move("AVERAGE_POOL_2D", x, padding=VALID, **window)
        yield _checked(graph, f"average_pool/int16/{value}", y, value)


def _dilation_by_batches(reference: Reference) -> Case:
    """Older converters write a dilated convolution so. The padding stands for real zero."""
    graph = Graph(reference)
    graph.exclude("tflm", "SPACE_TO_BATCH_ND pads with the zero point")
    ramp = np.arange(1, 37).reshape(6, 6)
    offset, block = Quantization.of(1, -128), indices([2, 2])
    x = graph.input(_int8(ramp - 128).reshape(1, 6, 6, 1), offset)
    batches = graph.move("SPACE_TO_BATCH_ND", x, block, indices([[2, 2], [2, 2]]))
    weights = constant(np.ones((1, 3, 3, 1), np.int8), UNIT)
    y = _product(graph, "CONV_2D", batches, weights, output=offset)
    y = graph.move("BATCH_TO_SPACE_ND", y, block, indices([[0, 0], [0, 0]]))
    padded = np.pad(ramp, 2)
    stated = sum(padded[i : i + 6, j : j + 6] for i in (0, 2, 4) for j in (0, 2, 4))
    return _checked(graph, "dilation/by_batches", y, stated - 128)


def _hybrid_tail(reference: Reference) -> Iterator[Case]:
    """The float just below 1/2 is quantized to 1, except in the last n mod 8 elements of a run.

    Elements that a PAD adds count towards n.
    """
    values = np.full((1, 3, 3, 1), BELOW_HALF, np.float32)
    values[0, 0, 0] = 127
    for rows, stated in ((0, [127, *[1] * 7, 0]), (3, [127, *[1] * 8, *[0] * 9])):
        graph = Graph(reference)
        x = graph.move("PAD", graph.input(values), indices([[0, 0], [0, rows], [0, 0], [0, 0]]))
        inputs = [x, constant(np.ones((1, 1, 1, 1), np.int8), UNIT)]
        y = graph.node("CONV_2D", inputs, "float32", None, **Window(padding=VALID).options())
        yield _checked(graph, f"hybrid_tail/{rows}", y, stated)


def fixed_cases(reference: Reference) -> Iterator[Case]:
    for op in PRODUCTS:
        yield from _rounding(reference, op)
        yield from _wide_sums(reference, op)
        yield from _output_stage(reference, op)
    yield from _dilation(reference)
    yield from _tails(reference)
    yield from _reductions(reference)
    yield from _wide_average(reference)
    yield from _hybrid_tail(reference)
    yield _normalization(reference)
    yield _dilation_by_batches(reference)
