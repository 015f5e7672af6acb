"""int16 products so deep that their sums pass 32 bits, byte by byte too.

The operands are tiled from short patterns, which keeps the models small.
"""

from __future__ import annotations

import numpy as np

from cases.draw import Draw, limits, saturate
from cases.flatbuffer import SAME, Quantization, Shape, Tensor
from cases.graph import bias_quantization, constant, indices


def _tiled(draw: Draw, shape: Shape, dtype: str, quantization: Quantization) -> Tensor:
    """The last axis repeats every 8 elements. All are near one end of the type."""
    low, high = limits(dtype)
    end = draw.pick((low, high))
    values = saturate(end - np.sign(end) * draw.rng.exponential(6, (*shape[:-1], 1, 8)), dtype)
    source = draw.graph.input if dtype == "int16" or draw.chance(0.3) else constant
    wide = indices([*shape[:-1], shape[-1] // 8, 8])
    tiled = draw.graph.move("BROADCAST_TO", source(values, quantization), wide)
    return draw.graph.move("RESHAPE", tiled, indices(shape))


def deep_product_case(draw: Draw) -> list[Tensor]:
    op = draw.pick(("FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D", "CONV_2D"))
    taps = draw.pick(((3, 3), (1, 5), (2, 2), (6, 1))) if op == "CONV_2D" else (1, 1)
    depth = 8 * draw.integer(9000, 17000) // (taps[0] * taps[1]) // 8 * 8
    dtype = "int16" if op == "BATCH_MATMUL" else "int8"
    image, kernel = ((1, *taps), (2, *taps)) if op == "CONV_2D" else ((2,), (3,))
    x = _tiled(draw, (*image, depth), "int16", Quantization.of(draw.scale()))
    weights = _tiled(draw, (*kernel, depth), dtype, Quantization.of(draw.scale()))
    largest = 32768.0 * limits(dtype)[1] * depth * taps[0] * taps[1]
    output = Quantization.of(x.scale * weights.scale * largest / 30000)
    if op == "BATCH_MATMUL":
        return [draw.graph.node(op, [x, weights], "int16", output, adjY=True)]
    bias = constant(draw.rng.integers(-(2**30), 2**30, kernel[0]), bias_quantization(x, weights))
    window = {"padding": SAME, "strideH": 1, "strideW": 1} if op == "CONV_2D" else {}
    options = {**window, "fusedActivationFunction": 0}
    return [draw.graph.node(op, [x, weights, bias], "int16", output, **options)]
