"""Random elementwise nodes of float32, bool and integers that are not quantized."""

from __future__ import annotations

import numpy as np

from cases.draw import ALL_TYPES, Draw, limits
from cases.flatbuffer import RELU_N1_TO_1, Array, Node, Quantization, Shape, Tensor
from cases.graph import blank, constant
from cases.groups.elementwise.arithmetic import COMPARISONS, apply, broadcastable, shape_pair

SHARES = {"float_unary": 5, "float_binary": 3, "integer": 5, "cast": 4}

ACTIVATED = ("ADD", "SUB", "MUL", "DIV")
EXACT_UNARY = ("ABS", "NEG", "SIGN", "SQUARE", "FLOOR", "CEIL", "ROUND", "SQRT", "RSQRT")
RECTIFIERS = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LEAKY_RELU", "ZEROS_LIKE")
EXACT_CURVES = ("HARD_SWISH", "LOGISTIC", "EXP")
INEXACT_CURVES = ("TANH", "GELU", "ELU", "LOG", "SIN", "COS")
FLOAT_BINARY = (
    "MINIMUM",
    "MAXIMUM",
    "SQUARED_DIFFERENCE",
    "PRELU",
    "FLOOR_DIV",
    "FLOOR_MOD",
    "POW",
)
WIDE = ("int32", "int64")
INTEGER_TYPES = {
    "ADD": (*WIDE, "int16"),
    "SUB": WIDE,
    "MUL": (*WIDE, "int16", "uint32"),
    "DIV": ("int32",),
    "FLOOR_DIV": ("int8", "int16", "int32"),
    "FLOOR_MOD": ("int8", "int16", *WIDE),
    "POW": ("int32",),
    "MINIMUM": WIDE,
    "MAXIMUM": WIDE,
    "SQUARED_DIFFERENCE": ("int32",),
    "LOGICAL_AND": ("bool",),
    "LOGICAL_OR": ("bool",),
    **dict.fromkeys(COMPARISONS[:2], (*WIDE, "bool")),
    **dict.fromkeys(COMPARISONS[2:], WIDE),
}
INTEGER_UNARY_TYPES = {
    "ABS": ("int16", "int32"),
    "NEG": WIDE,
    "SIGN": ("int32",),
    "ZEROS_LIKE": (*WIDE, "int8"),
    "LOGICAL_NOT": ("bool",),
}
CAST_TYPES = ("int8", "uint8", "int16", "uint16", *WIDE, "uint32", "float16", "float32", "bool")


def _floats(draw: Draw, shape: Shape, most: float = 30) -> Array:
    """Sometimes in quarters, so that there are ties, zeros and equal values."""
    values = draw.rng.normal(0, draw.log_uniform(0.01, most), shape)
    return np.asarray(np.rint(values * 4) / 4 + 0.0 if draw.chance(0.3) else values, np.float32)


def _integers(draw: Draw, shape: Shape, dtype: str) -> Array:
    """Of any number of bits."""
    values = draw.values(shape, dtype)
    if dtype == "bool":
        return values
    return np.asarray(values >> draw.pick((0, draw.integer(0, 8 * values.itemsize - 2))), dtype)


def _pair(draw: Draw, a: Array, b: Array) -> list[Tensor]:
    kinds = (draw.graph.input, constant)
    first, second = draw.pick(((0, 0), (0, 0), (0, 1), (1, 0)))
    return [kinds[first](np.asarray(a)), kinds[second](np.asarray(b))]


def _binary(draw: Draw, op: str, a: Array, b: Array) -> Tensor:
    options = {"fusedActivationFunction": draw.activation()} if op in ACTIVATED else {}
    dtype = "bool" if op in COMPARISONS else a.dtype.name
    return apply(draw, op, _pair(draw, a, b), dtype, None, **options)


def float_unary_case(draw: Draw) -> list[Tensor]:
    op = draw.pick((*EXACT_UNARY, *RECTIFIERS, *EXACT_CURVES, *INEXACT_CURVES))
    most = {"EXP": 60, "SIN": 1e30, "COS": 1e6, "LOG": 1e20}.get(op, 30)
    values = _floats(draw, draw.shape(draw.integer(0, 4), draw.budget // 4), most)
    if op in ("SQRT", "RSQRT", "LOG"):
        values = np.asarray(np.abs(values))
    options: dict[str, float] = {}
    if op == "LEAKY_RELU":
        options["alpha"] = draw.log_uniform(0.01, 3)
    if op == "GELU":
        options["approximate"] = draw.chance(0.5)
    if op in INEXACT_CURVES:
        draw.graph.inexact(2e-6)
        values = np.append(values, np.float32(2))  # the tolerance is relative to the largest result
    return [apply(draw, op, [draw.graph.input(values)], "float32", None, **options)]


def float_binary_case(draw: Draw) -> list[Tensor]:
    op = draw.pick((*ACTIVATED, *ACTIVATED, *FLOAT_BINARY, *COMPARISONS))
    shapes = shape_pair(draw, "float32", most_rank=5 if op in ACTIVATED else 4)
    if op == "PRELU":
        shapes[0] = np.broadcast_shapes(*shapes)
    a, b = _floats(draw, shapes[0]), _floats(draw, shapes[1], 2 if op == "POW" else 30)
    if op in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
        b = np.where(b == 0, np.float32(0.1), b)
    if op == "POW":
        a, b = (a, np.rint(b)) if draw.chance(0.5) else (np.abs(a), b)
        draw.graph.inexact()
    return [_binary(draw, op, a, b)]


def float_special_case(draw: Draw) -> list[Tensor]:
    """Zeros, infinities, NaNs and denormals, each with each."""
    specials = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 1, -1, 0.5, 2, -3], np.float32)
    binaries = (*ACTIVATED, *FLOAT_BINARY, *COMPARISONS)
    op = draw.pick((*EXACT_UNARY, *RECTIFIERS[:4], *EXACT_CURVES, *INEXACT_CURVES, *binaries))
    if op in (*INEXACT_CURVES, "POW"):
        draw.graph.inexact()
    if op in ("RELU6", "SIGN"):  # a Rule
        specials = specials[~np.isnan(specials)]
    if op not in binaries:
        return [apply(draw, op, [draw.graph.input(specials)], "float32")]
    second = specials[2:] if op == "FLOOR_DIV" else specials
    return [_binary(draw, op, *np.meshgrid(specials, second))]


def integer_case(draw: Draw) -> list[Tensor]:
    op = draw.pick(list(INTEGER_TYPES))
    dtype = draw.pick(INTEGER_TYPES[op])
    shapes = shape_pair(draw, dtype, most_rank=5 if op in ACTIVATED else 4)
    a, b = (_integers(draw, shape, dtype) for shape in shapes)
    if op in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):  # the least value divided by -1 traps
        b = np.asarray(
            np.where((b == 0) | ((b == -1) & (a.min() == limits(dtype)[0])), 3, b), dtype
        )
    if op == "POW":
        a, b = np.asarray(a % 15 - 7, dtype), np.asarray(b % 12, dtype)
    if op in COMPARISONS and dtype != "bool" and draw.chance(0.5):
        a, b = np.asarray(a % 3 - 1, dtype), np.asarray(b % 3 - 1, dtype)
    if (op, dtype) == ("MUL", "int16"):
        draw.graph.exclude("tflm", "MUL of int16 without scales")
    return [_binary(draw, op, a, b)]


def unsigned_clamp_case(draw: Draw) -> list[Tensor]:
    """An activation whose lower end the type cannot hold. Only products of 0 show its effect."""
    a, b = (np.asarray(draw.rng.integers(0, 3, 12), np.uint32) for _ in range(2))
    inputs = _pair(draw, a, b)
    return [apply(draw, "MUL", inputs, "uint32", None, fusedActivationFunction=RELU_N1_TO_1)]


def integer_unary_case(draw: Draw) -> list[Tensor]:
    op = draw.pick(list(INTEGER_UNARY_TYPES))
    dtype = draw.pick(INTEGER_UNARY_TYPES[op])
    values = _integers(draw, draw.shape(draw.integer(0, 4), draw.budget // 8), dtype)
    if (op, dtype) == ("ABS", "int32") and limits(dtype)[0] in values:
        draw.graph.exclude("tflite", "ABS of the least int32")
    return [apply(draw, op, [draw.graph.input(values)], dtype)]


def add_n_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(("float32", "int32"))
    shape = draw.shape(draw.integer(0, 4), draw.budget // 16)
    terms = [draw.graph.input(draw.values(shape, dtype)) for _ in range(draw.integer(2, 5))]
    return [apply(draw, "ADD_N", terms, dtype)]


def select_case(draw: Draw) -> list[Tensor]:
    op, dtype = draw.pick(("SELECT", "SELECT_V2")), draw.pick((*ALL_TYPES, "uint32"))
    shape = draw.shape(draw.integer(0, 5), draw.room(dtype) // 2)
    shapes = [draw.pick((shape, shape[:1], ())), shape, shape]
    if op == "SELECT_V2":
        shapes = [broadcastable(draw, shape) if draw.chance(0.4) else shape for _ in range(3)]
    quantization = draw.quantization(dtype)
    inputs = [draw.graph.input(draw.values(shapes[0], "bool"))]
    inputs += [draw.graph.input(draw.values(size, dtype), quantization) for size in shapes[1:]]
    output = blank(dtype, quantization, shape if op == "SELECT" else np.broadcast_shapes(*shapes))
    return list(draw.graph.add(Node(op, inputs, [output])))


def _halves(draw: Draw, shape: Shape) -> Array:
    """Any but a NaN."""
    values = np.asarray(draw.values(shape, "uint16").view(np.float16))
    return np.asarray(np.where(np.isnan(values), np.float16(np.inf), values))


def cast_case(draw: Draw) -> list[Tensor]:
    source, target = draw.pick((*CAST_TYPES, "float32", "float32")), draw.pick(CAST_TYPES)
    shape = draw.shape(draw.integer(0, 4), draw.budget // 8)
    if not source.startswith("float"):
        values = _integers(draw, shape, source)
    elif target in ("bool", "float16", "float32"):
        values = _halves(draw, shape)
        if source == "float32":  # some are ties between two halves
            values = values.astype(source) * (1 + draw.rng.integers(0, 4, shape) * 2.0**-12)
    else:
        saturates = source == "float32" and target in ("uint8", "int16", "int32")
        low, high = np.clip(
            limits(target), *((-6e4, 6e4) if source == "float16" else (-1e18, 1e18))
        )
        values = np.asarray(draw.rng.uniform(low, high, shape) * (1.2 if saturates else 0.99))
    return [apply(draw, "CAST", [draw.graph.input(np.asarray(values, source))], target)]


def half_case(draw: Draw) -> list[Tensor]:
    """Float16 weights, and float16 inputs."""
    shape = draw.shape(draw.integer(1, 4), draw.budget // 8)
    if draw.chance(0.3):
        x, dtype = draw.graph.input(_floats(draw, shape).astype(np.float16)), "int8"
        return [apply(draw, "QUANTIZE", [x], dtype, Quantization.of(draw.scale()))]
    weights = apply(draw, "DEQUANTIZE", [constant(_halves(draw, shape))], "float32")
    return [apply(draw, "MAXIMUM", [draw.graph.input(_floats(draw, shape)), weights], "float32")]
