"""Weight-only layers and attention: one step each in Qexact, and several in a reference."""

from __future__ import annotations

import numpy as np

from cases.draw import Draw
from cases.flatbuffer import SAME, VALID, Array, Quantization, Shape, Tensor
from cases.graph import constant, indices

SHARES = {"weight_only": 4, "attention": 4}
STORED = {"bytes": 250_000, "count": 110, "elements": 500}

CLOSED = (-np.inf, float(np.finfo(np.float32).min), -1e9, -1e4)  # what exporters put in a mask


def _normal(draw: Draw, shape: Shape) -> Array:
    return draw.rng.normal(0, 1, shape).astype(np.float32)


def _floats(draw: Draw, op: str, *inputs: Tensor | None, **options: object) -> Tensor:
    return draw.graph.node(op, inputs, "float32", None, **options)


def _dequantized(draw: Draw, shape: Shape, axis: int) -> Tensor:
    """Now and then its scales run along an axis that is not the channels'."""
    dtype = draw.pick(("int8", "int8", "uint8", "int4"))
    low, high = {"int8": (-128, 127), "uint8": (0, 255), "int4": (-8, 7)}[dtype]
    axis = draw.integer(0, len(shape) - 1) if draw.chance(0.1) else axis
    count = shape[axis] if draw.chance(0.7) else 1
    zeros = draw.rng.integers(low, high + 1, count) * draw.chance(0.5)
    scales = draw.rng.uniform(0.001, 0.1, count).astype(np.float32)
    quantization = Quantization(tuple(scales.tolist()), tuple(zeros.tolist()), axis * (count > 1))
    values = draw.rng.integers(low, high + 1, shape).astype("uint8" if low == 0 else "int8")
    weights = Tensor(values, quantization, constant=True, stored_as=dtype)
    if count > 1 or dtype == "int4":
        draw.graph.exclude("tflm", "it dequantizes only bytes that have one scale")
    if dtype == "int4":
        draw.graph.exclude("tflite", "it reads one scale, and ignores any zero point, of int4")
    return _floats(draw, "DEQUANTIZE", weights)


def weight_only_case(draw: Draw) -> list[Tensor]:
    channels = draw.channels(40)
    depth, rows = draw.channels(max(draw.budget // channels, 1)), draw.size(9)
    bias = constant(_normal(draw, (channels,)))
    form = draw.pick(("dense", "dense", "conv", "matmul", "lookup", "gather"))
    if form in ("lookup", "gather"):
        table = _dequantized(draw, (channels, depth), 0)
        chosen = draw.graph.input(indices(draw.rng.integers(0, channels, rows)).values)
        if form == "lookup":
            return [_floats(draw, "EMBEDDING_LOOKUP", chosen, table)]
        return [_floats(draw, "GATHER", table, chosen)]
    if form == "conv":
        taps, depth = (draw.integer(1, 3), draw.integer(1, 3)), max(depth // 4, 1)
        x = draw.graph.input(_normal(draw, (draw.size(2), 2 + draw.size(4), 2 + rows, depth)))
        steps = {"strideH": draw.integer(1, 2), "strideW": draw.integer(1, 2)}
        weights = _dequantized(draw, (channels, *taps, depth), 0)
        return [
            _floats(draw, "CONV_2D", x, weights, bias, padding=draw.pick((SAME, VALID)), **steps)
        ]
    x = draw.graph.input(_normal(draw, (rows, depth)))
    if form == "matmul":
        return [_floats(draw, "BATCH_MATMUL", x, _dequantized(draw, (depth, channels), 1))]
    weights = _dequantized(draw, (channels, depth), 0)
    return [_floats(draw, "FULLY_CONNECTED", x, weights, bias if draw.chance(0.7) else None)]


def _multiply(draw: Draw, x: Tensor, shape: Shape, is_keys: bool) -> Tensor:
    """By keys or values of shape [..., tokens, depth], whose last token may hold anything."""
    values = _normal(draw, shape)
    if draw.chance(0.15):
        values[..., -1, 0] = draw.pick((np.inf, np.nan, 3e38, 1e12))
    adjoint = draw.chance(0.5)
    stored = values if adjoint == is_keys else np.ascontiguousarray(values.swapaxes(-1, -2))
    return _floats(draw, "BATCH_MATMUL", x, draw.graph.input(stored), adjY=adjoint)


def _mask(draw: Draw, heads: int, queries: int, keys: int) -> Tensor:
    """Causal, or of padding. Now and then a query has no key at all."""
    shape = (1, draw.pick((1, heads)), draw.pick((1, queries, queries)), keys)
    last = draw.integer(-1, keys - 1) + np.arange(shape[2])[:, None]
    mask = np.where(np.arange(keys) <= last, _normal(draw, shape), draw.pick(CLOSED))
    return draw.pick((constant, draw.graph.input))(mask.astype(np.float32))


def attention_case(draw: Draw) -> list[Tensor]:
    heads, queries = draw.size(3), draw.channels(20)
    keys, depth = draw.channels(max(draw.budget // 8, 2)), draw.size(9)
    groups = draw.pick((heads, heads, 1))
    x = draw.graph.input(_normal(draw, (1, heads, queries, depth)))
    x = _multiply(draw, x, (1, groups, keys, depth), is_keys=True)
    if draw.chance(0.4):
        x = _floats(draw, draw.pick(("MUL", "DIV")), x, constant(np.array(0.35, np.float32)))
    if draw.chance(0.8):
        operands = [x, _mask(draw, heads, queries, keys)]
        x = _floats(draw, "ADD", *operands[:: draw.pick((1, -1))])
    weights = _floats(draw, "SOFTMAX", x, beta=draw.pick((1.0, 1.0, 0.5, 1e-9)))
    y = _multiply(draw, weights, (1, groups, keys, draw.size(9)), is_keys=False)
    return [y, weights] if draw.chance(0.1) else [y]
