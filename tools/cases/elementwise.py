"""Random ADD, QUANTIZE and DEQUANTIZE nodes."""

from __future__ import annotations

import numpy as np

from cases.draw import ACTIVATION_RANGES, BYTE_TYPES, Draw, limits
from cases.flatbuffer import NONE, Quantization, Shape, Tensor
from cases.graph import constant

QUANTIZED_TYPES = (*BYTE_TYPES, "int16")


def add(draw: Draw, a: Tensor, b: Tensor) -> Tensor:
    activation = draw.activation()
    real = a.centred() * a.scale + b.centred() * b.scale
    least, most = ACTIVATION_RANGES[activation]
    if np.mean((least < real) & (real < most)) < 0.3:
        activation = NONE
    output = draw.fit(real, a.dtype)
    return draw.graph.node("ADD", [a, b], a.dtype, output, fusedActivationFunction=activation)


def quantize(draw: Draw, x: Tensor, dtype: str) -> Tensor:
    """From one integer type to another."""
    if dtype == "int32":
        output = Quantization.of(x.scale / draw.scale(0.01, 20000))
    elif {x.dtype, dtype} == set(BYTE_TYPES) and draw.chance(0.4):
        output = Quantization.of(x.scale, x.zero_point + (128 if dtype == "uint8" else -128))
    else:
        output = draw.fit(x.centred() * x.scale, dtype)
    return draw.graph.node("QUANTIZE", [x], dtype, output)


def dequantize(draw: Draw, x: Tensor) -> Tensor:
    return draw.graph.node("DEQUANTIZE", [x], "float32", None)


def _broadcastable(draw: Draw, shape: Shape) -> Shape:
    """The shape with some sizes turned to 1, and perhaps without its first axes."""
    sizes = tuple(1 if draw.chance(0.35) else size for size in shape)
    return sizes[draw.pick((0, 0, draw.integer(0, len(shape)))) :]


def add_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(BYTE_TYPES)
    shape = draw.shape(draw.pick((0, 1, 2, 3, 4, 4, 4, 5, 5, 6, 6)))
    shapes = [_broadcastable(draw, shape) if draw.chance(p) else shape for p in (0.35, 0.65)]
    scale = draw.scale(0.004, 0.06)
    ratio = draw.scale(*draw.pick(((0.3, 3), (0.3, 3), (1e-7, 0.1))))
    a, b = (
        source(draw.values(size, dtype), Quantization.of(own_scale, draw.zero_point(dtype)))
        for source, size, own_scale in (
            (draw.graph.input, shapes[0], scale),
            (constant if draw.chance(0.3) else draw.graph.input, shapes[1], scale * ratio),
        )
    )
    return [add(draw, *draw.pick(((a, b), (b, a))))]


def _any_quantization(draw: Draw, shape: Shape, dtype: str) -> Quantization:
    """Per tensor, or per channel along any axis."""
    axis = draw.integer(0, len(shape) - 1) if shape and draw.chance(0.5) else None
    count = 1 if axis is None else shape[axis]
    scales = [draw.scale() for _ in range(count)]
    return Quantization.of(scales, [draw.zero_point(dtype) for _ in scales], axis or 0)


def quantize_float_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(QUANTIZED_TYPES)
    shape = draw.shape(draw.integer(0, 5), draw.budget // 4)
    output = _any_quantization(draw, shape, dtype)
    along = [-1 if axis == output.axis else 1 for axis in range(len(shape))]
    low, high = limits(dtype)
    # Half steps are ties, or fall to either side of one once the product is rounded.
    steps = draw.rng.uniform(low - 10, high + 10, shape)
    steps = np.where(draw.rng.random(shape) < 0.5, np.rint(2 * steps) / 2, steps)
    real = (steps - np.reshape(output.zero_points, along)) * np.reshape(output.scales, along)
    x = draw.graph.input(np.asarray(real, np.float32))
    return [draw.graph.node("QUANTIZE", [x], dtype, output)]


def quantize_integer_case(draw: Draw) -> list[Tensor]:
    shape = draw.shape(draw.integer(0, 5), draw.budget // 2)
    x = draw.input(shape, draw.pick(QUANTIZED_TYPES), narrow=draw.chance(0.15))
    return [quantize(draw, x, draw.pick((*BYTE_TYPES, *QUANTIZED_TYPES, "int32")))]


def dequantize_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(QUANTIZED_TYPES)
    shape = draw.shape(draw.integer(0, 5), draw.budget // 4)
    x = draw.graph.input(draw.values(shape, dtype), _any_quantization(draw, shape, dtype))
    return [dequantize(draw, x)]
