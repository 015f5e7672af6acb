"""Random ADD, SUB, MUL, LOGISTIC, TANH, QUANTIZE and DEQUANTIZE nodes."""

from __future__ import annotations

import numpy as np

from cases.draw import ACTIVATION_RANGES, BYTE_TYPES, Draw, limits
from cases.flatbuffer import NONE, Array, Quantization, Shape, Tensor
from cases.graph import constant

QUANTIZED_TYPES = (*BYTE_TYPES, "int16")
ARITHMETIC: dict[str, np.ufunc] = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}


def _real(op: str, a: Tensor, b: Tensor) -> Array:
    return np.asarray(ARITHMETIC[op](a.centred() * a.scale, b.centred() * b.scale))


def _activation(draw: Draw, real: Array) -> int:
    """One that leaves a good part of these results unclamped."""
    activation = draw.activation()
    least, most = ACTIVATION_RANGES[activation]
    return NONE if np.mean((least < real) & (real < most)) < 0.3 else activation


def binary(draw: Draw, op: str, a: Tensor, b: Tensor, **options: bool) -> Tensor:
    real = _real(op, a, b)
    activation = _activation(draw, real)
    output = draw.fit(real, a.dtype)
    return draw.graph.node(
        op, [a, b], a.dtype, output, fusedActivationFunction=activation, **options
    )


def add(draw: Draw, a: Tensor, b: Tensor) -> Tensor:
    return binary(draw, "ADD", a, b)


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


def _operands(
    draw: Draw, dtype: str, scales: tuple[float, float], *, broadcast: bool = True
) -> tuple[Tensor, Tensor]:
    """In either order. The one with the second scale may be a constant."""
    rank = draw.pick((0, 1, 2, 3, 4, 4, 4, 5, 5, 6, 6))
    shape = draw.shape(rank, draw.budget // np.dtype(dtype).itemsize)
    shapes = [
        _broadcastable(draw, shape) if broadcast and draw.chance(p) else shape for p in (0.35, 0.65)
    ]
    sources = (draw.graph.input, constant if draw.chance(0.3) else draw.graph.input)
    a, b = (
        source(draw.values(size, dtype), Quantization.of(scale, draw.zero_point(dtype)))
        for source, size, scale in zip(sources, shapes, scales, strict=True)
    )
    return draw.pick(((a, b), (b, a)))


def _any_operands(draw: Draw, dtype: str) -> tuple[Tensor, Tensor]:
    scale = draw.scale(0.004, 0.06) / (256 if dtype == "int16" else 1)
    ratio = draw.scale(*draw.pick(((0.3, 3), (0.3, 3), (1e-7, 0.1))))
    return _operands(draw, dtype, (scale, scale * ratio))


def add_case(draw: Draw) -> list[Tensor]:
    return [add(draw, *_any_operands(draw, draw.pick(BYTE_TYPES)))]


def sub_case(draw: Draw) -> list[Tensor]:
    return [binary(draw, "SUB", *_any_operands(draw, draw.pick(BYTE_TYPES)))]


def mul_case(draw: Draw) -> list[Tensor]:
    return [binary(draw, "MUL", *_any_operands(draw, draw.pick(QUANTIZED_TYPES)))]


def add_sub_int16_case(draw: Draw) -> list[Tensor]:
    """By the general formula: the option is off, or the scales are not powers of two."""
    option = not draw.powers_of_two and draw.chance(0.5)
    a, b = _any_operands(draw, "int16")
    return [binary(draw, draw.pick(("ADD", "SUB")), a, b, potScaleInt16=option)]


def add_sub_shifted_case(draw: Draw) -> list[Tensor]:
    """int16 scales at or near powers of two, where the option turns rescaling into a shift."""
    op, option = draw.pick(("ADD", "SUB")), draw.chance(0.75)
    exponent = draw.integer(-15, -9)
    finer = exponent - draw.pick((0, 1, 1, 2, 3, draw.integer(4, 15)))
    first, second, result = (
        2.0 ** (power + draw.pick((0, 0, 0, 0, 0, 0, 8e-4, -8e-4, 12e-4)))
        for power in (exponent, finer, exponent)
    )
    # The reference's shifting ADD aborts if it has to broadcast.
    a, b = _operands(draw, "int16", (first, second), broadcast=op == "SUB" or not option)
    options = {
        "potScaleInt16": option,
        "fusedActivationFunction": _activation(draw, _real(op, a, b)),
    }
    return [draw.graph.node(op, [a, b], "int16", Quantization.of(result), **options)]


def logistic_tanh_case(draw: Draw) -> list[Tensor]:
    op, dtype = draw.pick(("LOGISTIC", "TANH")), draw.pick(QUANTIZED_TYPES)
    low, _ = limits(dtype)
    if dtype == "int16":
        special = 2.0 ** (draw.integer(-13, -10) + draw.pick((0, 0, 8e-4, -8e-4, 12e-4)))
        scale = draw.pick((special, draw.scale(2e-5, 2e-3), draw.scale(1e-8, 1)))
        values = draw.values(draw.shape(draw.integer(0, 5), draw.budget // 2), dtype)
        output = Quantization.of(2**-15)
    else:
        scale = draw.scale(*draw.pick(((0.005, 0.1), (1e-4, 2))))
        values = np.asarray(low + draw.rng.permutation(256), dtype)
        if draw.chance(0.3):
            values = draw.values(draw.shape(draw.integer(0, 5)), dtype)
        output = Quantization.of(2**-7, low + 128) if op == "TANH" else Quantization.of(2**-8, low)
    x = draw.graph.input(values, Quantization.of(scale, draw.zero_point(dtype)))
    return [draw.graph.node(op, [x], dtype, output)]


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
