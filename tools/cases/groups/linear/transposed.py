"""Random TRANSPOSE_CONV, CONV_3D and CONV_3D_TRANSPOSE nodes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.draw import Draw
from cases.flatbuffer import SAME, VALID, Array, Shape, Tensor
from cases.graph import indices
from cases.groups.linear.weights import Product, add_product, float_product, product_input

SHARES = {"transpose_conv": 4}


def _output_size(draw: Draw, size: int, span: int, stride: int, padding: int) -> int:
    """One of the sizes that a convolution would take to `size`."""
    spare = draw.pick((0, draw.integer(0, stride - 1)))
    return size * stride - spare if padding == SAME else (size - 1) * stride + span + spare


def transpose_conv(draw: Draw, x: Tensor, channels: int, size: Shape, stride: Shape) -> Tensor:
    batch, height, width, depth = x.shape

    def sums_for(weights: Array) -> Array:
        rows, cols = (height - 1) * stride[0] + 1, (width - 1) * stride[1] + 1
        sums = np.zeros((batch, rows + size[0], cols + size[1], channels))
        for i, j in np.ndindex(*size):
            terms = x.centred() @ weights[:, i, j].T
            sums[:, i : i + rows : stride[0], j : j + cols : stride[1]] += terms
        return sums[:, :-1, :-1].reshape(-1, channels)

    padding = draw.pick((SAME, VALID))
    sizes = [_output_size(draw, x.shape[i + 1], size[i], stride[i], padding) for i in range(2)]
    if draw.chance(0.15):  # the reference takes any size
        sizes = [max(1, each + draw.integer(-6, 6)) for each in sizes]
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
    shape, output = (channels, *size, depth), indices([batch, *sizes, channels])
    return add_product(draw, Product("TRANSPOSE_CONV", x, shape, sums_for, options, 0, output))


def transpose_conv_case(draw: Draw) -> list[Tensor]:
    size, stride = (draw.size(7), draw.size(9)), (draw.size(4), draw.size(5))
    if draw.chance(0.4):
        size, stride = (draw.pick((2, 3, 4)),) * 2, (2, 2)
    room = draw.budget // math.prod(size)
    depth = draw.channels(room // 2)
    channels = draw.channels(min(room // depth, draw.budget // 4 // math.prod(stride)))
    batch = draw.pick((1, 1, 2))
    pixels = draw.budget // max(depth, channels * math.prod(stride)) // batch
    x = product_input(draw, (batch, *draw.shape(2, max(pixels, 2)), depth))
    return [transpose_conv(draw, x, channels, size, stride)]


def _volume(draw: Draw, *, transposed: bool) -> list[Tensor]:
    size, stride = [draw.size(3) for _ in range(3)], [draw.size(2) for _ in range(3)]
    dilation = [draw.pick((1, 1, 2)) for _ in range(3)]
    spans = [(taps - 1) * step + 1 for taps, step in zip(size, dilation, strict=True)]
    padding = draw.pick((SAME, VALID))
    options: dict[str, Any] = {"padding": padding}
    for i, name in enumerate("DHW"):
        options |= {f"stride{name}": stride[i], f"dilation{name}Factor": dilation[i]}
    depth, channels = draw.size(4), draw.channels(min(20, draw.budget // 60))
    batch, sizes = draw.pick((1, 1, 2)), draw.shape(3, max(draw.budget // 16 // channels, 2))
    if padding == VALID and not transposed:
        sizes = tuple(each + span - 1 for each, span in zip(sizes, spans, strict=True))
    x = product_input(draw, (batch, *sizes, depth), "float32")

    def sums_for(weights: Array) -> Array:
        terms = np.mean(x.centred() ** 2) * np.sum(weights**2) / channels
        return np.full((math.prod(sizes), channels), math.sqrt(terms))

    product = Product("CONV_3D", x, (*size, depth, channels), sums_for, options, 4)
    if transposed:
        grown = [_output_size(draw, sizes[i], spans[i], stride[i], padding) for i in range(3)]
        shape, output = (*size, channels, depth), indices([batch, *grown, channels])
        product = Product("CONV_3D_TRANSPOSE", x, shape, sums_for, options, 3, output)
    return [float_product(draw, product, hybrid=False)]


def conv_3d_case(draw: Draw) -> list[Tensor]:
    return _volume(draw, transposed=False)


def conv_3d_transpose_case(draw: Draw) -> list[Tensor]:
    return _volume(draw, transposed=True)


def _upsampling_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if len(x.shape) != 4 or x.values.size > draw.budget:
        return None
    size = (draw.pick((2, 3, 4)),) * 2
    return transpose_conv(draw, x, draw.channels(max(x.shape[3] // 2, 2)), size, (2, 2))


LAYERS = [_upsampling_layer]
