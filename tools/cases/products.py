"""Random CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED nodes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.draw import ACTIVATION_RANGES, BYTE_TYPES, Draw, limits, saturate
from cases.flatbuffer import RELU6, RELU_N1_TO_1, SAME, VALID, Array, Quantization, Shape, Tensor
from cases.graph import bias_quantization, constant

Pair = tuple[int, int]


@dataclass(frozen=True)
class Window:
    """Each pair is (height, width)."""

    size: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: int = SAME

    def extent(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def options(self) -> dict[str, Any]:
        return {
            "padding": self.padding,
            "strideH": self.stride[0],
            "strideW": self.stride[1],
            "dilationHFactor": self.dilation[0],
            "dilationWFactor": self.dilation[1],
        }


def random_window(draw: Draw) -> Window:
    """Half are the windows of real networks, which have kernels of their own."""
    padding = draw.pick((SAME, SAME, VALID))
    if draw.chance(0.5):
        size, stride = draw.pick((1, 3, 3, 3, 5)), draw.pick((1, 1, 2))
        return Window((size, size), (stride, stride), padding=padding)
    dilation = (draw.integer(1, 3), draw.integer(1, 4)) if draw.chance(0.4) else (1, 1)
    return Window((draw.size(7), draw.size(9)), (draw.size(4), draw.size(4)), dilation, padding)


def image_shape(draw: Draw, window: Window, channels: int, pixels: int) -> Shape:
    """About that many pixels. With SAME padding the image may be smaller than the window."""
    batch = draw.pick((1, 1, 1, 2, 3))
    height, width = draw.shape(2, max(pixels // batch, 4))
    if window.padding == VALID:
        height, width = max(height, window.extent(0)), max(width, window.extent(1))
    return batch, height, width, channels


def _convolve(x: Array, weights: Array, window: Window) -> Array:
    """The sums of a grouped convolution, as [positions, channels]. They only guide the scales."""
    if window.padding == SAME:
        pads = []
        for axis, size in enumerate(x.shape[1:3]):
            total = max(window.extent(axis) - 1 - (size - 1) % window.stride[axis], 0)
            pads.append((total // 2, total - total // 2))
        x = np.pad(x, [(0, 0), *pads, (0, 0)])
    view = np.lib.stride_tricks.sliding_window_view
    patches = view(x, (window.extent(0), window.extent(1)), axis=(1, 2))
    patches = patches[:, :: window.stride[0], :: window.stride[1]]
    patches = patches[..., :: window.dilation[0], :: window.dilation[1]]
    groups = x.shape[3] // weights.shape[3]
    patches = patches.reshape(-1, groups, weights.shape[3], *window.size)
    grouped = weights.reshape(groups, -1, *weights.shape[1:])
    return np.asarray(np.einsum("pgchw,gohwc->pgo", patches, grouped)).reshape(-1, len(weights))


def _output_range(draw: Draw, dtype: str, activation: int) -> tuple[Quantization, float, float]:
    """A quantization, and the range that the activation leaves, in steps from the zero point."""
    usual = {RELU6: (0.015, 0.1), RELU_N1_TO_1: (0.005, 0.03)}
    scale = draw.scale(*usual.get(activation, (0.002, 0.5)))
    least, most = ACTIVATION_RANGES[activation]
    low, high = limits(dtype)
    zero = draw.zero_point(dtype)
    if least == 0 and zero > high - 32:
        zero = low
    bounds = max(low - zero, least / scale), min(high - zero, most / scale)
    return Quantization.of(scale, zero), *bounds


def _make_extreme(draw: Draw, multipliers: Array, bias: Array) -> None:
    """Gives some channels a multiplier or a bias at the ends of what the arithmetic allows."""
    for channel in range(len(multipliers)):
        if len(multipliers) > 1 and draw.chance(0.7):
            continue
        kind = draw.pick(("wrapping bias", "wrapping bias", "vanishing", "large"))
        if kind == "large":
            multipliers[channel] = draw.log_uniform(1, draw.pick((4, 300, 2**20)))
            continue
        exponents = (-36, -30) if kind == "vanishing" else (-27, -24)
        multipliers[channel] = 2 ** draw.rng.uniform(*exponents)
        own = bias if len(multipliers) == 1 else bias[channel : channel + 1]
        margins = 2 ** draw.rng.uniform(0, 18, own.shape) - 1
        own[:] = draw.rng.choice([-1, 1], own.shape) * (2.0**31 - margins)


def _product(
    draw: Draw,
    op: str,
    x: Tensor,
    shape: Shape,
    sums_for: Callable[[Array], Array],
    options: dict[str, Any],
) -> Tensor:
    """Adds a product whose weights have this shape, with scales and a bias that suit its sums."""
    axis = 3 if op == "DEPTHWISE_CONV_2D" else 0
    per_channel = x.dtype == "int8" and draw.chance(0.65)
    # Of the int8 products only FULLY_CONNECTED with one scale heeds a weight zero point.
    offset = x.dtype == "uint8" or (
        op == "FULLY_CONNECTED" and not per_channel and draw.chance(0.3)
    )
    zero = draw.zero_point(x.dtype) if offset else 0
    narrow = np.abs(x.centred()).max() < 16
    values = draw.values_near(zero, shape, x.dtype) if narrow else draw.values(shape, x.dtype)
    sums = sums_for(values.astype(np.float64) - zero)

    activation = draw.activation()
    output, low, high = _output_range(draw, x.dtype, activation)
    has_bias = draw.chance(0.85)
    centre = (sums.mean(axis=0) if len(sums) >= 8 else sums.mean()) if has_bias else 0.0
    spread = max(math.sqrt(np.mean((sums - centre) ** 2)), 1.0)
    gains = 2 ** draw.rng.uniform(-3.5, -2, shape[axis] if per_channel else 1)
    multipliers = gains * (high - low) / spread
    bias = (low + high) / 2 / multipliers - centre + draw.rng.normal(0, spread / 3, shape[axis])
    if draw.chance(0.3 if per_channel else 0.08):
        _make_extreme(draw, multipliers, bias)

    scales = draw.snap(multipliers * output.scales[0] / x.scale)
    source = draw.graph.input if draw.chance(0.08) else constant
    weights = source(values, Quantization.of(scales, zero, axis if per_channel else 0))
    inputs: list[Tensor | None] = [x, weights]
    if has_bias:
        source = draw.pick((source, constant))
        inputs.append(source(saturate(bias, "int32"), bias_quantization(x, weights)))
    elif draw.chance(0.5):
        inputs.append(None)
    return draw.graph.node(
        op, inputs, x.dtype, output, fusedActivationFunction=activation, **options
    )


def conv(draw: Draw, x: Tensor, channels: int, window: Window, groups: int = 1) -> Tensor:
    def sums_for(weights: Array) -> Array:
        return _convolve(x.centred(), weights, window)

    shape = (channels, *window.size, x.shape[3] // groups)
    return _product(draw, "CONV_2D", x, shape, sums_for, window.options())


def depthwise(draw: Draw, x: Tensor, window: Window, multiplier: int = 1) -> Tensor:
    def sums_for(weights: Array) -> Array:
        return _convolve(x.centred(), weights.transpose(3, 1, 2, 0), window)

    shape = (1, *window.size, x.shape[3] * multiplier)
    options = {**window.options(), "depthMultiplier": multiplier}
    return _product(draw, "DEPTHWISE_CONV_2D", x, shape, sums_for, options)


def fully_connected(
    draw: Draw, x: Tensor, channels: int, depth: int, *, keep_dims: bool = False
) -> Tensor:
    def sums_for(weights: Array) -> Array:
        return np.asarray(x.centred().reshape(-1, depth) @ weights.T)

    options = {"keepNumDims": keep_dims}
    return _product(draw, "FULLY_CONNECTED", x, (channels, depth), sums_for, options)


def _input(draw: Draw, shape: Shape) -> Tensor:
    narrow = draw.chance(0.6 if draw.powers_of_two else 0.15)
    return draw.input(shape, draw.pick(("int8", *BYTE_TYPES)), narrow=narrow)


def conv_case(draw: Draw) -> list[Tensor]:
    window = Window() if draw.chance(0.15) else random_window(draw)
    groups = draw.pick((1, 1, 1, 1, 1, 2, 3, draw.integer(2, 8)))
    room = draw.budget // math.prod(window.size) // groups
    depth = draw.pick((1, 3)) if draw.chance(0.2) else draw.channels(room // 2)
    channels = groups * draw.channels(min(room // depth, draw.budget // 8))
    pixels = draw.budget // max(channels, depth * groups)
    x = _input(draw, image_shape(draw, window, depth * groups, pixels))
    return [conv(draw, x, channels, window, groups)]


def depthwise_case(draw: Draw) -> list[Tensor]:
    window = random_window(draw)
    multiplier = draw.pick((1, 1, 1, 1, 2, 3, 8, draw.integer(2, 17)))
    depth = draw.channels(draw.budget // max(math.prod(window.size), 8) // multiplier)
    x = _input(draw, image_shape(draw, window, depth, draw.budget // (depth * multiplier)))
    return [depthwise(draw, x, window, multiplier)]


def fully_connected_case(draw: Draw) -> list[Tensor]:
    depth = draw.size(draw.budget) if draw.chance(0.15) else draw.channels(draw.budget // 4)
    channels = draw.channels(min(draw.budget // depth, draw.budget // 8))
    rows = draw.shape(draw.integer(0, 3), max(draw.budget // max(depth, channels), 1))
    keep_dims = draw.chance(0.4)
    # Without keep_dims only the number of elements matters, not where the rows end.
    shape = (*rows, depth) if keep_dims or draw.chance(0.7) else (depth, *rows)
    return [fully_connected(draw, _input(draw, shape), channels, depth, keep_dims=keep_dims)]
