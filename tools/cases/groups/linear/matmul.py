"""Random BATCH_MATMUL nodes, and FULLY_CONNECTED ones with shuffled weights."""

from __future__ import annotations

import math

import numpy as np

from cases.draw import Draw, limits, saturate
from cases.flatbuffer import Array, Node, Quantization, Shape, Tensor
from cases.graph import bias_quantization, blank, constant
from cases.groups.linear.weights import Product, float_product, product_input

SHARES = {"batch_matmul": 3}


def _flipped(values: Array, *, flip: bool) -> Array:
    return np.swapaxes(values, -1, -2) if flip else values


def _exclude_merged_rows(draw: Draw, a: Tensor, other: Shape, *, adj_x: bool) -> None:
    if adj_x and a.shape[-3:-2] > (1,) and other[-3:-2] == (1,):
        draw.graph.exclude("tflite", "adj_x holds where the second operand is broadcast")


def batch_matmul(draw: Draw, a: Tensor, batch: Shape, channels: int, *, adj_x: bool) -> Tensor:
    """`batch` is that of the second operand."""
    adj_y, depth = draw.chance(0.5), a.shape[-2 if adj_x else -1]
    shape = (*batch, channels, depth) if adj_y else (*batch, depth, channels)
    options = {"adjX": adj_x, "adjY": adj_y}

    _exclude_merged_rows(draw, a, shape, adj_x=adj_x)

    def sums_for(b: Array) -> Array:
        sums = _flipped(a.centred(), flip=adj_x) @ _flipped(b, flip=adj_y)
        return np.asarray(sums).reshape(-1, channels)

    if a.dtype == "float32":
        product = Product("BATCH_MATMUL", a, shape, sums_for, options, len(shape) - 1 - adj_y)
        # With more batch axes the references give a hybrid's rows the scales of other rows.
        axes = sum(size > 1 for size in np.broadcast_shapes(a.shape[:-2], batch))
        # They sum the weights for only the first place along the first of three batch axes.
        unsummed = len(batch) == 3 and batch[0] > 1
        return float_product(draw, product, hybrid=axes <= 1 and draw.chance(0.6) and not unsummed)

    dtype = "int8" if draw.chance(0.1) else a.dtype
    if dtype != a.dtype:
        b = constant(draw.values(shape, dtype), Quantization.of(draw.scale()))
    elif draw.chance(0.7):
        b = product_input(draw, shape, dtype)
    else:
        b = constant(draw.values(shape, dtype), draw.quantization(dtype))
    sums = sums_for(b.centred())
    # M64 needs a multiplier below 2^7.
    least = limits(a.dtype)[1] / 16
    output = draw.fit(np.append(sums, least) * a.scale * b.scale, a.dtype)
    return draw.graph.node("BATCH_MATMUL", [a, b], a.dtype, output, **options)


def batch_matmul_case(draw: Draw) -> list[Tensor]:
    batch = draw.shape(draw.integer(0, 3), 8)
    room = draw.budget // math.prod(batch)
    depth = draw.channels(room // 2)
    rows, channels = draw.size(room // depth), draw.channels(room // depth)
    rows = min(rows, max(room // channels, 1))

    def broadcast() -> Shape:
        kept = batch[draw.pick((0, 0, draw.integer(0, len(batch)))) :]
        return tuple(1 if draw.chance(0.2) else size for size in kept)

    adj_x = draw.chance(0.3)
    shape = (*broadcast(), depth, rows) if adj_x else (*broadcast(), rows, depth)
    a = product_input(draw, shape, draw.pick(("int8", "int8", "int16", "float32")))
    if a.dtype == "int8" and draw.chance(0.15):
        other = (*broadcast(), depth, channels)
        b = product_input(draw, other, "int8")
        _exclude_merged_rows(draw, a, other, adj_x=adj_x)
        output = draw.pick((None, Quantization.of(a.scale * b.scale)))
        return [draw.graph.node("BATCH_MATMUL", [a, b], "int32", output, adjX=adj_x)]
    return [batch_matmul(draw, a, broadcast(), channels, adj_x=adj_x)]


def deep_hybrid_case(draw: Draw) -> list[Tensor]:
    """Accumulators beyond 2^24, where it shows whether a zero point is taken off in float32."""
    # The references add a row of weights in eight int16 parts, none of which may overflow.
    depth, channels = draw.integer(1500, 2000), draw.integer(1, 2)
    x = draw.graph.input(np.asarray(draw.rng.normal(draw.pick((3, -3)), 1, (1, depth)), np.float32))
    values = np.asarray(draw.rng.integers(110, 128, (channels, depth)), np.int8)
    inputs = [x, constant(values, Quantization.of(draw.scale()))]
    op, options = draw.pick((("FULLY_CONNECTED", {}), ("BATCH_MATMUL", {"adjY": True})))
    return [draw.graph.node(op, inputs, "float32", None, asymmetricQuantizeInputs=True, **options)]


def shuffled_case(draw: Draw) -> list[Tensor]:
    rows, depth, channels = draw.pick((1, 4)), 16 * draw.size(3), 4 * draw.size(4)
    x = draw.graph.input(draw.values((rows, depth), "uint8"), Quantization.of(draw.scale(), 128))
    weights = constant(draw.values((channels, depth), "uint8"), Quantization.of(draw.scale(), 128))
    bias = saturate(draw.rng.normal(0, 20000, channels), "int32")
    inputs = [x, weights, constant(bias, bias_quantization(x, weights))]
    scale = x.scale * weights.scale * draw.scale(2, 20)
    outputs = [blank("int16", Quantization.of(scale)), blank("uint8", x.quantization, x.shape)]
    return list(draw.graph.add(Node("FULLY_CONNECTED", inputs, outputs, {"weightsFormat": 1})))


def _matmul_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if x.dtype == "uint8" or not 2 <= len(x.shape) <= 5:
        return None
    return batch_matmul(draw, x, (), draw.channels(2 * x.shape[-1]), adj_x=False)


LAYERS = [_matmul_layer]
