"""The GEMMs to time, with their answers worked out in NumPy."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from machine import Array, aligned
from qexact.kernels import Stage

# Rows, columns and depth. MobileNet's are 1x1 convolutions of v1 and v2 at 224x224, and BERT's are
# the base model's at 128 tokens.
SHAPES = {
    **{f"square {n}": (n, n, n) for n in (64, 128, 256, 512, 1024, 2048, 4096)},
    "mobilenet v2 first expansion": (12544, 96, 16),
    "mobilenet v2 early projection": (3136, 24, 144),
    "mobilenet v2 late projection": (196, 96, 576),
    "mobilenet v2 head": (49, 1280, 320),
    "mobilenet v1 middle": (196, 512, 512),
    "bert query": (128, 768, 768),
    "bert scores": (128, 128, 64),
    "bert up": (128, 3072, 768),
    "bert down": (128, 768, 3072),
    "one row classifier": (1, 1000, 1280),
    "one row bert up": (1, 3072, 768),
}

A_ZERO_POINT = 125
OUTPUT_OFFSET = 128
OUTPUT_DEVIATION = 40  # uses the output's range, and seldom saturates


@dataclass(frozen=True)
class Problem:
    a: Array  # uint8 [rows, depth], with zero point A_ZERO_POINT
    b: Array  # int8 [cols, depth], with zero point 0
    bias: Array
    multiplier: tuple[int, int]  # a mantissa and a left shift
    accumulators: Array  # int32 [rows, cols], with the bias
    output: Array  # uint8

    @property
    def stage(self) -> Stage:
        return Stage(self.multiplier, OUTPUT_OFFSET, np.uint8)

    @property
    def operations(self) -> int:
        return int(2 * self.accumulators.size * self.a.shape[1])


def _requantize(accumulators: Array, mantissa: int, shift: int) -> Array:
    """Section 2.2 of docs/arithmetic.md, for a shift to the right."""
    high = (accumulators.astype(np.int64) * mantissa + (1 << 30)) >> 31
    scaled = np.sign(high) * ((np.abs(high) + (1 << (-shift - 1))) >> -shift)
    return np.asarray(np.clip(scaled + OUTPUT_OFFSET, 0, 255), np.uint8)


def make_problem(rows: int, cols: int, depth: int, b_bits: int = 8) -> Problem:
    """Seeded data, uniform over the whole range of each type."""
    rng = np.random.default_rng(0)
    a = rng.integers(0, 256, (rows, depth), np.uint8)
    b = rng.integers(-(1 << b_bits) // 2, (1 << b_bits) // 2, (cols, depth), np.int8)
    bias = rng.integers(-10000, 10000, cols, np.int32)

    # Every partial sum is an integer far below 2^53, so binary64 is exact.
    exact = (a.astype(np.float64) - A_ZERO_POINT) @ b.astype(np.float64).T + bias
    accumulators = exact.astype(np.int32)
    fraction, shift = math.frexp(OUTPUT_DEVIATION / float(accumulators.std()))
    multiplier = int(fraction * 2**31), shift
    output = _requantize(accumulators, *multiplier)
    return Problem(aligned(a), aligned(b), aligned(bias), multiplier, accumulators, output)
