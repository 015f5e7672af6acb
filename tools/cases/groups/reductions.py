"""Random pools, reductions, searches for extremes, and functions of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cases.draw import BYTE_TYPES, QUANTIZED_TYPES, Draw, limits
from cases.flatbuffer import NONE, TYPE_CODES, VALID, Node, Quantization, Shape, Tensor
from cases.graph import blank, indices
from cases.windows import Window, image_shape, random_window

POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")
INDEX_TYPES = tuple(TYPE_CODES)
NUMBERS = (*QUANTIZED_TYPES, *INDEX_TYPES, "float32")
REDUCTIONS = (
    *((op, NUMBERS) for op in ("MEAN", "SUM", "SUM", "REDUCE_MAX", "REDUCE_MIN") * 2),
    ("REDUCE_PROD", (*INDEX_TYPES, "float32")),
    ("REDUCE_ANY", ("bool",)),
    ("REDUCE_ALL", ("bool",)),
)
STORED = {"count": 700, "elements": 400}
SHARES = {"reduce": 5, "pool": 3, "arg": 2, "rows": 2}


def pool(draw: Draw, op: str, x: Tensor, window: Window, activation: int = NONE) -> Tensor:
    return draw.graph.move(
        op,
        x,
        padding=window.padding,
        strideH=window.stride[0],
        strideW=window.stride[1],
        filterHeight=window.size[0],
        filterWidth=window.size[1],
        fusedActivationFunction=activation,
    )


def mean(draw: Draw, x: Tensor, axes: Sequence[int] | int) -> Tensor:
    listed = [axes] if isinstance(axes, int) else axes
    real = x.centred().mean(axis=tuple({axis % len(x.shape) for axis in listed})) * x.scale
    output = x.quantization if draw.chance(0.3) else draw.fit(real, x.dtype)
    return draw.graph.node("MEAN", [x, indices(axes)], x.dtype, output, keepDims=draw.chance(0.5))


def softmax_output(dtype: str) -> Quantization:
    low, high = limits(dtype)
    return Quantization.of(1 / (high - low + 1), low)


def softmax(draw: Draw, x: Tensor) -> Tensor:
    dtype = "int16" if draw.chance(0.3) else x.dtype
    beta = draw.pick((1.0, 1.0, 0.5, draw.log_uniform(0.01, 10), draw.log_uniform(1e-4, 1e3)))
    return draw.graph.node("SOFTMAX", [x], dtype, softmax_output(dtype), beta=beta)


def pool_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick((*BYTE_TYPES, *QUANTIZED_TYPES, "float32"))
    room = draw.room(dtype)
    window = replace(random_window(draw), dilation=(1, 1))
    channels = draw.channels(room // 12)
    shape = image_shape(draw, window, channels, room // channels)
    if draw.chance(0.2):
        window = Window((shape[1], shape[2]), window.stride, padding=VALID)
    if dtype == "float32":
        op = draw.pick((*POOLS, "L2_POOL_2D"))
        values = draw.values(shape, dtype)
        if draw.chance(0.15):  # some sums overflow
            values = np.clip(values, -10, 10) * np.float32(3e37)
        return [pool(draw, op, draw.graph.input(values), window, draw.activation())]
    # At these scales the bounds of every activation lie inside the type's range.
    if dtype == "int16":
        quantization = Quantization.of(draw.scale(2e-4, 2e-3))
    else:
        zero_point = limits(dtype)[0] + draw.integer(0, 160)
        quantization = Quantization.of(draw.scale(0.01, 0.06), zero_point)
    x = draw.graph.input(draw.values(shape, dtype), quantization)
    return [pool(draw, draw.pick(("AVERAGE_POOL_2D", *POOLS)), x, window, draw.activation())]


def mean_case(draw: Draw) -> list[Tensor]:
    spatial = draw.chance(0.3)
    rank = 4 if spatial else draw.integer(1, 6)
    x = draw.input(draw.shape(rank), draw.pick(BYTE_TYPES), narrow=draw.chance(0.15))
    if spatial:
        return [mean(draw, x, draw.pick(([1, 2], [2, 1], [-3, -2])))]
    axes = [draw.integer(-rank, rank - 1) for _ in range(draw.pick((0, 1, 1, 2, 2, 3, 4, 6)))]
    return [mean(draw, x, axes[0] if len(axes) == 1 and draw.chance(0.5) else axes)]


def softmax_case(draw: Draw) -> list[Tensor]:
    length = draw.size(min(draw.budget, 4095)) if draw.chance(0.3) else draw.channels(200)
    rows = draw.shape(draw.integer(0, 4), max(draw.budget // 2 // length, 1))
    x = draw.input((*rows, length), draw.pick(BYTE_TYPES), narrow=draw.chance(0.3))
    return [softmax(draw, x)]


def softmax_int16_case(draw: Draw) -> list[Tensor]:
    length = draw.size(min(draw.budget // 2, 65536)) if draw.chance(0.3) else draw.channels(200)
    # The reference takes at most four axes.
    rows = draw.shape(draw.integer(0, 3), max(draw.budget // 4 // length, 1))
    narrow = draw.chance(0.3)
    shape = (*rows, length)
    values = draw.values_near(0, shape, "int16") if narrow else draw.values(shape, "int16")
    scale = draw.scale(1e-3, 0.5) if narrow else draw.scale(1e-5, 3e-3)
    x = draw.graph.input(values, Quantization.of(scale))
    beta = draw.pick((1.0, 1.0, 0.5, draw.log_uniform(0.01, 10)))
    return [draw.graph.node("SOFTMAX", [x], "int16", Quantization.of(2**-15), beta=beta)]


def _operand(draw: Draw, shape: Shape, dtype: str) -> Tensor:
    """An input that often has many equal values."""
    if dtype == "bool":
        return draw.graph.input(np.asarray(draw.rng.random(shape) < draw.pick((0.01, 0.5, 0.99))))
    if dtype in QUANTIZED_TYPES:
        return draw.input(shape, dtype, narrow=draw.chance(0.3))
    values = draw.values_near(0, shape, "int32") if draw.chance(0.4) else draw.values(shape, dtype)
    return draw.graph.input(values.astype(dtype))


def reduce_case(draw: Draw) -> list[Tensor]:
    op, types = draw.pick(REDUCTIONS)
    dtype, rank = draw.pick(types), draw.integer(0, 6)
    shape = list(draw.shape(rank, 60 if op == "REDUCE_PROD" else draw.room(dtype)))
    if rank and draw.chance(0.03):
        shape[draw.integer(0, rank - 1)] = 0
        draw.graph.exclude("tflm", "no empty tensors")
    axes = [draw.integer(-rank, rank - 1) for _ in range(draw.pick((0, 1, 1, 2, 3)) * bool(rank))]
    if (op, dtype) == ("REDUCE_PROD", "float32"):
        x = draw.graph.input(np.asarray(draw.rng.normal(1, 0.5, shape), np.float32))
    elif op == "MEAN" and dtype == "int64":
        x = draw.graph.input(draw.values(tuple(shape), "int64") >> 16)
    else:
        x = _operand(draw, tuple(shape), dtype)

    output = x.quantization
    if op in ("MEAN", "SUM") and dtype in QUANTIZED_TYPES and x.values.size and draw.chance(0.7):
        fold = np.mean if op == "MEAN" else np.sum
        real = fold(x.centred(), axis=tuple({axis % rank for axis in axes})) * x.scale
        output = draw.fit(np.asarray(real), dtype)
    if (op, dtype) == ("SUM", "int8"):
        draw.graph.exclude("tflite", "int8 SUM is signed")
    return [draw.graph.node(op, [x, indices(axes)], dtype, output, keepDims=draw.chance(0.5))]


def arg_case(draw: Draw) -> list[Tensor]:
    dtype, rank = draw.pick((*BYTE_TYPES, "int32", "float32", "bool")), draw.integer(1, 5)
    x = _operand(draw, draw.shape(rank, draw.room(dtype)), dtype)
    axis = indices([draw.pick((-1, draw.integer(-rank, rank - 1)))], draw.pick(INDEX_TYPES))
    output = draw.pick(INDEX_TYPES)
    op = draw.pick(("ARG_MAX", "ARG_MIN"))
    return [draw.graph.node(op, [x, axis], output, None, outputType=TYPE_CODES[output])]


def topk_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(NUMBERS)
    x = _operand(draw, draw.shape(draw.integer(1, 4), draw.room(dtype)), dtype)
    length = x.shape[-1]
    k = draw.pick((1, length, draw.integer(0, length), draw.size(length)))
    if k == 0:
        draw.graph.exclude("tflite", "k may be 0")
    outputs = [blank(dtype, x.quantization), blank(draw.pick(("int32", "int32", "int16")), None)]
    draw.graph.add(Node("TOPK_V2", [x, indices(k, draw.pick(("int32", "int16")))], outputs, {}))
    return outputs


def log_softmax(draw: Draw, x: Tensor) -> Tensor:
    if x.dtype == "float32":
        draw.graph.inexact()
    output = Quantization.of(1 / 16, limits(x.dtype)[1]) if x.quantization else None
    return draw.graph.node("LOG_SOFTMAX", [x], x.dtype, output)


def l2_norm(draw: Draw, x: Tensor) -> Tensor:
    output = Quantization.of(1 / 128, limits(x.dtype)[0] + 128) if x.quantization else None
    return draw.graph.node("L2_NORMALIZATION", [x], x.dtype, output, fusedActivationFunction=NONE)


def rows_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick((*BYTE_TYPES, "float32"))
    room = draw.room(dtype)
    length = draw.size(min(room, 4095)) if draw.chance(0.3) else draw.channels(min(room, 200))
    x = _operand(draw, (*draw.shape(draw.integer(0, 3), max(room // length, 1)), length), dtype)
    if dtype == "float32" and draw.chance(0.3):
        beta = draw.pick((1.0, draw.log_uniform(0.01, 10)))
        return [draw.graph.node("SOFTMAX", [x], dtype, None, beta=beta)]
    return [draw.pick((log_softmax, l2_norm))(draw, x)]


def _rows_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if x.dtype not in BYTE_TYPES or not 1 <= len(x.shape) <= 4 or x.shape[-1] > 4095:
        return None
    return draw.pick((log_softmax, l2_norm, softmax))(draw, x)


def _reduce_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if not 2 <= len(x.shape) <= 4:
        return None
    axis = draw.integer(0, len(x.shape) - 1)
    if draw.chance(0.5):
        return mean(draw, x, [axis])
    op = draw.pick(("REDUCE_MAX", "REDUCE_MIN"))
    return draw.graph.move(op, x, indices([axis]), keepDims=draw.chance(0.5))


LAYERS = [_rows_layer, _reduce_layer]
