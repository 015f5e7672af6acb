"""Random pool, MEAN and SOFTMAX nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cases.draw import BYTE_TYPES, Draw, limits
from cases.flatbuffer import NONE, VALID, Quantization, Tensor
from cases.graph import indices
from cases.products import Window, image_shape, random_window

POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")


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
    dtype = draw.pick(BYTE_TYPES)
    window = replace(random_window(draw), dilation=(1, 1))
    channels = draw.channels(draw.budget // 12)
    shape = image_shape(draw, window, channels, draw.budget // channels)
    if draw.chance(0.2):
        window = Window((shape[1], shape[2]), window.stride, padding=VALID)
    # At these scales the bounds of every activation lie inside the type's range.
    quantization = Quantization.of(draw.scale(0.01, 0.06), limits(dtype)[0] + draw.integer(0, 160))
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
