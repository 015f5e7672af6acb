"""Random CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED nodes."""

from __future__ import annotations

import math

import numpy as np

from cases.draw import Draw
from cases.flatbuffer import (
    SAME,
    Array,
    Tensor,
)
from cases.groups.linear.weights import Product, add_product, integer_product, product_input
from cases.windows import Window, image_shape, random_window

SHARES = {"conv": 5, "depthwise": 4, "fully_connected": 4}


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


def conv(draw: Draw, x: Tensor, channels: int, window: Window, groups: int = 1) -> Tensor:
    def sums_for(weights: Array) -> Array:
        return _convolve(x.centred(), weights, window)

    shape = (channels, *window.size, x.shape[3] // groups)
    return add_product(draw, Product("CONV_2D", x, shape, sums_for, window.options()))


def depthwise(draw: Draw, x: Tensor, window: Window, multiplier: int = 1) -> Tensor:
    def sums_for(weights: Array) -> Array:
        return _convolve(x.centred(), weights.transpose(3, 1, 2, 0), window)

    shape = (1, *window.size, x.shape[3] * multiplier)
    options = {**window.options(), "depthMultiplier": multiplier}
    return add_product(draw, Product("DEPTHWISE_CONV_2D", x, shape, sums_for, options, 3))


def fully_connected(
    draw: Draw,
    x: Tensor,
    channels: int,
    depth: int,
    *,
    keep_dims: bool = False,
    widen: bool = False,
) -> Tensor:
    def sums_for(weights: Array) -> Array:
        return np.asarray(x.centred().reshape(-1, depth) @ weights.T)

    product = Product("FULLY_CONNECTED", x, (channels, depth), sums_for, {"keepNumDims": keep_dims})
    return integer_product(draw, product, "int16") if widen else add_product(draw, product)


def conv_case(draw: Draw) -> list[Tensor]:
    window = Window() if draw.chance(0.15) else random_window(draw)
    groups = draw.pick((1, 1, 1, 1, 1, 2, 3, draw.integer(2, 8)))
    room = draw.budget // math.prod(window.size) // groups
    depth = draw.pick((1, 3)) if draw.chance(0.2) else draw.channels(room // 2)
    channels = groups * draw.channels(min(room // depth, draw.budget // 8))
    pixels = draw.budget // max(channels, depth * groups)
    x = product_input(draw, image_shape(draw, window, depth * groups, pixels))
    return [conv(draw, x, channels, window, groups)]


def depthwise_case(draw: Draw) -> list[Tensor]:
    window = random_window(draw)
    multiplier = draw.pick((1, 1, 1, 1, 2, 3, 8, draw.integer(2, 17)))
    depth = draw.channels(draw.budget // max(math.prod(window.size), 8) // multiplier)
    x = product_input(draw, image_shape(draw, window, depth, draw.budget // (depth * multiplier)))
    return [depthwise(draw, x, window, multiplier)]


def fully_connected_case(draw: Draw) -> list[Tensor]:
    depth = draw.size(draw.budget) if draw.chance(0.15) else draw.channels(draw.budget // 4)
    channels = draw.channels(min(draw.budget // depth, draw.budget // 8))
    rows = draw.shape(draw.integer(0, 3), max(draw.budget // max(depth, channels), 1))
    keep_dims = draw.chance(0.4)
    # Without keep_dims only the number of elements matters, not where the rows end.
    shape = (*rows, depth) if keep_dims or draw.chance(0.7) else (depth, *rows)
    x = product_input(draw, shape)
    widen = x.dtype == "uint8" and draw.chance(0.25)
    return [fully_connected(draw, x, channels, depth, keep_dims=keep_dims, widen=widen)]
