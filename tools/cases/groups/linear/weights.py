"""Draws the input, weights, bias and scales of any product, so that its results are lively."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.draw import ACTIVATION_RANGES, BYTE_TYPES, Draw, limits, saturate
from cases.flatbuffer import (
    RELU6,
    RELU_N1_TO_1,
    TYPE_CODES,
    Array,
    Node,
    Quantization,
    Shape,
    Tensor,
)
from cases.graph import bias_quantization, blank, constant, int4_constant

BELOW_HALF = np.nextafter(np.float32(0.5), np.float32(0))


def _output_range(draw: Draw, dtype: str, activation: int) -> tuple[Quantization, float, float]:
    """A quantization, and the range that the activation leaves, in steps from the zero point."""
    usual = {RELU6: (0.015, 0.1), RELU_N1_TO_1: (0.005, 0.03)}
    scale = draw.scale(*usual.get(activation, (0.002, 0.5)))
    if dtype == "int16":
        scale /= 256
    least, most = ACTIVATION_RANGES[activation]
    low, high = limits(dtype)
    zero = draw.zero_point(dtype)
    if least == 0 and zero > high - 32:
        zero = low
    bounds = max(low - zero, least / scale), min(high - zero, most / scale)
    return Quantization.of(scale, zero), *bounds


def _make_extreme(draw: Draw, multipliers: Array, bias: Array, bits: int) -> None:
    """Gives some channels a multiplier or a bias at the ends of what sums of `bits` bits allow."""
    for channel in range(len(multipliers)):
        if len(multipliers) > 1 and draw.chance(0.7):
            continue
        kind = draw.pick(("wrapping bias", "wrapping bias", "vanishing", "large"))
        if kind == "large":
            most = draw.pick((4, 300, 2**20)) if bits == 32 else 64
            multipliers[channel] = draw.log_uniform(1, most)
            continue
        exponents = (-36, -30) if kind == "vanishing" or bits == 64 else (-27, -24)
        multipliers[channel] = 2 ** draw.rng.uniform(*exponents)
        own = bias if len(multipliers) == 1 else bias[channel : channel + 1]
        margins = 2 ** draw.rng.uniform(0, 18, own.shape) - 1
        own[:] = draw.rng.choice([-1, 1], own.shape) * (2.0 ** (31 if bits == 32 else 45) - margins)


@dataclass(frozen=True)
class Product:
    """A node that lacks its weights, its bias and its output."""

    op: str
    x: Tensor
    shape: Shape  # of the weights
    sums_for: Callable[[Array], Array]  # about the sums, as [positions, channels]
    options: dict[str, Any]
    axis: int = 0  # of the weights' output channels
    output_shape: Tensor | None = None  # the first input of a transposed convolution

    def add(
        self,
        draw: Draw,
        weights: Tensor,
        bias: Tensor | None,
        output: tuple[str, Quantization | None],
        **options: Any,
    ) -> Tensor:
        inputs: list[Tensor | None] = [self.x, weights]
        if self.output_shape:
            inputs = [self.output_shape, weights, self.x]
        if bias or (self.op != "BATCH_MATMUL" and not self.output_shape and draw.chance(0.5)):
            inputs.append(bias)
        shape = tuple(self.output_shape.values.tolist()) if self.output_shape else (1,)
        node = Node(self.op, inputs, [blank(*output, shape)], self.options | options)
        return draw.graph.add(node)[0]


def _mostly_constant(draw: Draw, chance: float = 0.08) -> Callable[..., Tensor]:
    return draw.graph.input if draw.chance(chance) else constant


def _weight_type(draw: Draw, product: Product) -> str:
    if product.x.dtype == "uint8":
        return "uint8"
    if product.op == "FULLY_CONNECTED" and product.x.dtype == "int16" and draw.chance(0.12):
        return "int16"
    unpacks = product.op in ("CONV_2D", "FULLY_CONNECTED") or (
        product.op == "DEPTHWISE_CONV_2D" and product.x.dtype == "int8"
    )
    return "int4" if unpacks and draw.chance(0.12) else "int8"


def _weight_values(draw: Draw, product: Product, dtype: str, zero: int = 0) -> Array:
    if dtype == "int4":
        return np.asarray(draw.rng.integers(-8, 8, product.shape), np.int8)
    narrow = product.x.quantization and np.abs(product.x.centred()).max() < 16
    if narrow:
        return draw.values_near(zero, product.shape, dtype)
    return draw.values(product.shape, dtype)


def _weights(draw: Draw, values: Array, dtype: str, quantization: Quantization) -> Tensor:
    return (int4_constant if dtype == "int4" else _mostly_constant(draw))(values, quantization)


def integer_product(draw: Draw, product: Product, output_type: str = "") -> Tensor:
    """Adds the node, with scales and a bias that suit its sums."""
    op, x, channels = product.op, product.x, product.shape[product.axis]
    output_type = output_type or x.dtype
    dtype = _weight_type(draw, product)
    per_channel = x.dtype != "uint8" and draw.chance(0.65)
    # Of the signed products only FULLY_CONNECTED with one scale heeds a weight zero point.
    offset = dtype == "uint8" or (
        op == "FULLY_CONNECTED" and dtype == "int8" and not per_channel and draw.chance(0.3)
    )
    zero = draw.zero_point(dtype) if offset else 0
    values = _weight_values(draw, product, dtype, zero)
    sums = product.sums_for(values.astype(np.float64) - zero)

    options: dict[str, Any] = {"fusedActivationFunction": draw.activation()}
    bias_type = "int64" if x.dtype == "int16" else "int32"
    has_bias = draw.chance(0.85) or output_type != x.dtype
    if x.dtype == "int16" and op != "DEPTHWISE_CONV_2D" and draw.chance(0.5):
        bias_type = draw.pick(("int32", "int32", "int64"))
        has_bias |= op == "CONV_2D"
        if op != "TRANSPOSE_CONV" and has_bias and bias_type == "int32" and draw.chance(0.3):
            draw.graph.exclude("tflite", "an int32 bias selects 32 bits")
        else:
            options["quantizedBiasType"] = TYPE_CODES[bias_type]
        if op == "TRANSPOSE_CONV" and has_bias and bias_type == "int32":
            draw.graph.exclude("tflm", "an int32 bias selects 32 bits")
    elif x.dtype == "int16" and op == "TRANSPOSE_CONV" and has_bias and draw.chance(0.15):
        bias_type = "int16"

    output, low, high = _output_range(draw, output_type, options["fusedActivationFunction"])
    centre = (sums.mean(axis=0) if len(sums) >= 8 else sums.mean()) if has_bias else 0.0
    spread = max(math.sqrt(np.mean((sums - centre) ** 2)), 1.0)
    gains = 2 ** draw.rng.uniform(-3.5, -2, channels if per_channel else 1)
    multipliers = np.minimum(gains * (high - low) / spread, 64)
    bias = (low + high) / 2 / multipliers - centre + draw.rng.normal(0, spread / 3, channels)
    if draw.chance(0.3 if per_channel else 0.08):
        _make_extreme(draw, multipliers, bias, 32 if bias_type == "int32" else 64)
    near_ties = has_bias and draw.chance(0.15)
    if near_ties:
        multipliers = gains * (high - low) / 2**28

    scales = np.float32(draw.snap(multipliers * output.scales[0] / x.scale)).astype(np.float64)
    if near_ties:  # where the last bits of a multiplier show
        ties = np.floor(draw.rng.uniform(low, high, channels)) + 0.5
        bias = (
            ties * output.scales[0] / x.scale / scales - sums[0] + draw.rng.normal(0, 3, channels)
        )
    bias = saturate(bias, bias_type)
    if op == "FULLY_CONNECTED":
        if draw.powers_of_two and draw.chance(0.7):
            # Binary64 holds such a ratio only nearly, so products fall within a rounding of ties.
            odd = draw.pick((1.5, 1.25, 0.875, 1.375, 49 / 64))
            output = Quantization.of(output.scales[0] * odd, output.zero_points)
        largest = np.abs(sums + bias * has_bias) * scales * x.scale / output.scales[0]
        if largest.max() > 2**30:
            draw.graph.exclude("litert", "a result beyond 32 bits saturates")

    quantization = Quantization.of(scales, zero, product.axis if per_channel else 0)
    weights = _weights(draw, values, dtype, quantization)
    biases = _mostly_constant(draw)(bias, bias_quantization(x, weights)) if has_bias else None
    return product.add(draw, weights, biases, (output_type, output), **options)


def float_product(draw: Draw, product: Product, *, hybrid: bool) -> Tensor:
    """Adds the node for a float32 input, with sums of a few units."""
    op, channels = product.op, product.shape[product.axis]
    options: dict[str, Any] = {}
    dtype = _weight_type(draw, product) if hybrid else "float32"
    values = _weight_values(draw, product, dtype)
    sums = product.sums_for(values.astype(np.float64))
    size = math.sqrt(np.mean(sums**2)) or 1.0
    if size > 30 and draw.chance(0.08):
        size /= 1e38  # some results overflow
    if hybrid:
        values = np.maximum(values, -127)  # the references' vector code negates them in 8 bits
        # With groups the references read a scale for each channel, whether or not there is one.
        grouped = op == "CONV_2D" and product.shape[3] < product.x.shape[3]
        per_channel = op == "DEPTHWISE_CONV_2D" or grouped or draw.chance(0.5)
        scales = draw.rng.uniform(1, 4, channels if per_channel else 1) / size
        weights = _weights(
            draw, values, dtype, Quantization.of(scales, 0, product.axis if per_channel else 0)
        )
        if op in ("FULLY_CONNECTED", "BATCH_MATMUL"):
            options["asymmetricQuantizeInputs"] = draw.chance(0.5)
    else:
        weights = _mostly_constant(draw, 0.2)(np.asarray(values * 2 / size, np.float32))

    bias = None
    if op != "BATCH_MATMUL":
        options["fusedActivationFunction"] = draw.activation()
        if draw.chance(0.85):
            bias = _mostly_constant(draw)(np.asarray(draw.rng.normal(0, 1, channels), np.float32))
    return product.add(draw, weights, bias, ("float32", None), **options)


def add_product(draw: Draw, product: Product) -> Tensor:
    if product.x.dtype == "float32":
        return float_product(draw, product, hybrid=draw.chance(0.55))
    return integer_product(draw, product)


def _ties(draw: Draw, shape: Shape) -> Array:
    """Values at which quantizing a hybrid's input, or finding its zero point, is a tie."""
    if draw.chance(0.5):  # -1 and 1 put the zero point at -0.5, give or take a rounding
        return np.asarray(draw.rng.normal(0, 2, shape).clip(-1, 1) * draw.log_uniform(0.1, 10))
    low, high = draw.pick(((-127, 127), (0, 255), (-20.5, 234.5), (-200.5, 54.5)))
    values = [low, high, BELOW_HALF, -BELOW_HALF * (low < 0), 0.5, 1.5, 2.5]
    return np.asarray(draw.rng.choice(values, shape) / 64)


def product_input(draw: Draw, shape: Shape, dtype: str = "") -> Tensor:
    dtype = dtype or draw.pick(("int8", *BYTE_TYPES, "int16", "int16", "float32", "float32"))
    if dtype != "float32":
        return draw.input(shape, dtype, narrow=draw.chance(0.6 if draw.powers_of_two else 0.15))
    # Samples differ in size, and some have one sign or are all 0, as a hybrid's ranges then show.
    sizes = draw.rng.uniform(0.2, 3, (shape[0],) + (1,) * (len(shape) - 1))
    values = draw.rng.normal(draw.pick((0, 0, 1, 4, -4)), 1, shape) * sizes
    if draw.chance(0.25):
        values = _ties(draw, shape)
    if draw.chance(0.1):
        values[0] = 0
    return draw.graph.input(np.asarray(values, np.float32))
