"""Random shapes, values and quantizations that favour the places where kernels go wrong."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import numpy.typing as npt

from cases.flatbuffer import NONE, RELU, RELU6, RELU_N1_TO_1, Array, Quantization, Shape, Tensor
from cases.graph import Graph, constant
from cases.reference import Reference

T = TypeVar("T")

BYTE_TYPES = ("int8", "uint8")
QUANTIZED_TYPES = (*BYTE_TYPES, "int16")
ALL_TYPES = (*BYTE_TYPES, *BYTE_TYPES, "int16", "int32", "int64", "float32", "bool")
VECTOR_WIDTHS = (4, 8, 16, 24, 32, 48, 64)
ACTIVATION_RANGES = {
    NONE: (-math.inf, math.inf),
    RELU: (0.0, math.inf),
    RELU_N1_TO_1: (-1.0, 1.0),
    RELU6: (0.0, 6.0),
}


def limits(dtype: str) -> tuple[int, int]:
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)


def saturate(values: npt.ArrayLike, dtype: str) -> Array:
    return np.asarray(np.clip(np.rint(values), *limits(dtype)), dtype)


class Draw:
    """The random choices of one case, and the graph that they go into."""

    def __init__(self, reference: Reference, seed: Sequence[int], elements: int) -> None:
        self.graph = Graph(reference)
        self.rng = np.random.default_rng(seed)
        self.budget = int(self.log_uniform(min(400, elements), elements))  # elements in a tensor
        # With scales that are powers of two, so are the multipliers, and many results are ties.
        self.powers_of_two = self.chance(0.2)

    def room(self, dtype: str) -> int:
        """The elements of that type that take as many bytes as the budget has elements."""
        return self.budget // np.dtype(dtype).itemsize

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.integer(0, len(choices) - 1)]

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def size(self, most: int) -> int:
        """From 1 to `most`, small sizes being the likelier."""
        return int(self.log_uniform(1, max(most, 1) + 1))

    def channels(self, most: int) -> int:
        """From 1 to `most`, often at or next to a multiple of a vector width."""
        most = max(most, 1)
        near = self.pick(VECTOR_WIDTHS) * self.pick((1, 1, 1, 2, 3)) + self.pick((-1, 0, 0, 1))
        if near <= most and self.chance(0.6):
            return near
        return self.integer(1, min(most, self.pick((4, 70, 70, 300))))

    def shape(self, rank: int, elements: int | None = None) -> Shape:
        """A shape of at most that many elements, which default to the budget."""
        room = elements or self.budget
        sizes: list[int] = []
        for left in range(rank, 0, -1):
            fair = min(room, math.ceil(1.5 * room ** (1 / left)))
            wide = not sizes and self.chance(0.5)
            sizes.append(self.channels(room >> (left - 1)) if wide else self.integer(1, fair))
            room //= sizes[-1]
        return tuple(reversed(sizes))

    def snap(self, scales: npt.ArrayLike) -> Array:
        """The scales, or the nearest powers of two if this case uses those."""
        return np.asarray(np.exp2(np.rint(np.log2(scales))) if self.powers_of_two else scales)

    def scale(self, low: float = 0.002, high: float = 0.5) -> float:
        return float(self.snap(self.log_uniform(low, high)))

    def zero_point(self, dtype: str) -> int:
        if dtype not in BYTE_TYPES:
            return 0
        low, _ = limits(dtype)
        return low + self.pick((0, 0, 255, 128, self.integer(0, 255), self.integer(96, 160)))

    def quantization(self, dtype: str) -> Quantization | None:
        quantized = dtype in QUANTIZED_TYPES
        return Quantization.of(self.scale(), self.zero_point(dtype)) if quantized else None

    def activation(self) -> int:
        return self.pick((NONE, NONE, NONE, RELU, RELU_N1_TO_1, RELU6))

    def values(self, shape: Shape, dtype: str) -> Array:
        """Uniform over the type, or only its extremes."""
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype == "float32":
            return np.asarray(self.rng.normal(0, 10, shape), np.float32)
        low, high = limits(dtype)
        if self.chance(0.15):
            return np.asarray(self.rng.choice([low, high], shape), dtype)
        return np.asarray(self.rng.integers(low, high, shape, endpoint=True), dtype)

    def values_near(self, centre: int, shape: Shape, dtype: str) -> Array:
        """So close to `centre` that sums stay small, and their multipliers can exceed 1."""
        return saturate(centre + self.rng.normal(0, self.log_uniform(0.5, 4), shape), dtype)

    def source(self, constant_chance: float) -> Callable[..., Tensor]:
        """Makes a tensor of values and a quantization: a constant, or else an input."""
        return constant if self.chance(constant_chance) else self.graph.input

    def input(self, shape: Shape, dtype: str, *, narrow: bool = False) -> Tensor:
        quantization = self.quantization(dtype)
        first, *later = (
            self.values_near(quantization.zero_points[0], shape, dtype)
            if narrow and quantization
            else self.values(shape, dtype)
            for _ in range(self.graph.steps)
        )
        return self.graph.input(first, quantization, later)

    def fit(self, real: Array, dtype: str) -> Quantization:
        """A quantization that roughly spans these real values, and may clip a few."""
        low, high = limits(dtype)
        least, most = float(real.min(initial=0)), float(real.max(initial=0))
        span = (most - least if dtype in BYTE_TYPES else 2 * max(most, -least)) or 1.0
        scale = float(self.snap(span / (high - low) * self.log_uniform(0.8, 2.5)))
        if dtype not in BYTE_TYPES:
            return Quantization.of(scale)
        centre = (low + high - (least + most) / scale) / 2
        return Quantization.of(scale, saturate(centre + self.integer(-20, 20), dtype))
