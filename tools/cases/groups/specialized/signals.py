"""Random Fourier transforms, functions of complex numbers, and other functions of floats."""

from __future__ import annotations

import numpy as np

from cases.draw import Draw
from cases.flatbuffer import NONE, Array, Shape, Tensor
from cases.graph import indices

SHARES = {"fourier": 2, "complex": 3}
SPECIAL_FLOATS = (0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, 1e-42, 3e38)


def _floats(draw: Draw, shape: Shape) -> Array:
    """Of one size, of very many sizes, or with zeros and infinities."""
    values, kind = draw.rng.normal(0, 10, shape), draw.integer(0, 2)
    if kind == 1:
        values *= np.exp2(draw.rng.integers(-150, 120, shape))
    elif kind == 2:
        special = draw.rng.choice(SPECIAL_FLOATS, shape)
        values = np.where(draw.rng.random(shape) < 0.5, special, values)
    return np.asarray(values, np.float32)


def fourier_case(draw: Draw) -> list[Tensor]:
    room = draw.room("float32")
    height = draw.pick((1, 1, 2, 4, 8))
    width = 2 ** draw.integer(1, max(1, (room // height).bit_length() - 1))
    outer = draw.shape(draw.integer(0, 2), max(1, min(6, room // (height * width))))
    image = [draw.pick((size, size, draw.integer(1, size + 3))) for size in (height, width)]
    size = draw.pick((1.0, 1.0, 1e-30, 1e25))
    x = draw.graph.input(np.asarray(draw.rng.normal(0, size, (*outer, *image)), np.float32))
    draw.graph.inexact(1e-7)
    spectrum = draw.graph.node("RFFT2D", [x, indices((height, width))], "complex64", None)
    parts = [draw.graph.node(op, [spectrum], "float32", None) for op in ("REAL", "IMAG")]
    return [*parts, draw.graph.node("COMPLEX_ABS", [spectrum], "float32", None)]


def _complex(draw: Draw, shape: Shape, *, finite: bool) -> Tensor:
    pairs = draw.values((*shape, 2), "float32") if finite else _floats(draw, (*shape, 2))
    return draw.graph.input(pairs.view(np.complex64).reshape(shape))


def complex_case(draw: Draw) -> list[Tensor]:
    graph, shape = draw.graph, draw.shape(draw.integer(1, 3), draw.room("complex64"))
    op = draw.pick(("REAL", "IMAG", "COMPLEX_ABS", "COMPLEX_ABS", "CAST", "MUL", "to complex"))
    if op == "to complex":
        x = draw.graph.input(draw.values(shape, draw.pick(("float32", "int32"))))
        return [graph.node("CAST", [x], "complex64", None)]
    if op == "MUL":
        shapes = shape, tuple(draw.pick((size, size, 1)) for size in shape)
        a, b = (_complex(draw, each, finite=True) for each in shapes)
        return [graph.move(op, a, b, fusedActivationFunction=NONE)]
    return [graph.node(op, [_complex(draw, shape, finite=False)], "float32", None)]


def atan2_case(draw: Draw) -> list[Tensor]:
    shape = draw.shape(draw.integer(1, 3), draw.room("float32"))
    if draw.chance(0.2):
        y, x = (draw.values(shape, "float32").astype(np.float16) for _ in range(2))
    else:
        y, x = _floats(draw, shape), _floats(draw, shape)
    draw.graph.inexact(3e-7, units=1)
    return [draw.graph.move("ATAN2", draw.graph.input(y), draw.graph.input(x))]


def local_response_case(draw: Draw) -> list[Tensor]:
    x = draw.input(draw.shape(4, draw.room("float32")), "float32")
    options = {
        "radius": draw.integer(0, 6),
        "bias": draw.log_uniform(0.5, 2),
        "alpha": draw.log_uniform(1e-5, 1),
        "beta": draw.pick((0.5, 0.75, 1.0)),
    }
    draw.graph.inexact()
    return [draw.graph.move("LOCAL_RESPONSE_NORMALIZATION", x, **options)]


def fake_quant_case(draw: Draw) -> list[Tensor]:
    x = draw.input(draw.shape(draw.integer(1, 4), draw.room("float32")), "float32")
    low = draw.pick((0.0, -8.0, draw.rng.uniform(-20, 5)))
    high, bits = low + draw.log_uniform(1, 40), draw.pick((8, 8, draw.integer(2, 16)))
    return [draw.graph.move("FAKE_QUANT", x, min=low, max=high, numBits=bits)]
