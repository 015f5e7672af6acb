#!/usr/bin/env python3
"""Write sequences of the 8x8->16 LSTM cell with the reference's answers.

The defaults give tests/data/lstm_cases.tsv, for tests/standalone/test_lstm_vectors.c: each of the
16 configurations, with and without clips, at three sizes. The format is that of tests/data/vectors.
A row has these columns, and "-" for what its configuration lacks:

    steps, batch, inputs, cells, outputs, cifg     the sizes, and 1 if the input gate is coupled
    x_scale, x_zero, h_scale, h_zero, c_scale      of the input, output state and cell state
    hidden_scale, hidden_zero, cell_clip, projection_clip, projection_scale
    input_scales, recurrent_scales, peephole_scales, norm_scales, gate_scales
    weights, bias, peephole, norm, projection_bias
    x, h, c                                        every input and output, and the last cell state

Lists of gates are in the order input, forget, update, output, less the gates that have no such
item. To keep the file small, `weights` is a short list that repeats: it fills each gate's input
matrix and then its recurrent one, and at last the projection.

Needs TensorFlow 2.19.1, whose BUILTIN_REF resolver gives every answer.
"""

from __future__ import annotations

import argparse
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
from cases.draw import Draw
from cases.flatbuffer import TANH, Node, Quantization, Shape, Tensor, encode
from cases.graph import constant
from cases.reference import Reference

PERIOD = 127  # of the weights; a prime above every size, so that no two rows of a matrix agree
SIZES = ((2, 3, 5, 7, 8), (15, 16, 17, 19, 23), (32, 33, 35, 41))


@dataclass(frozen=True)
class Configuration:
    cifg: bool
    peephole: bool
    projection: bool
    norm: bool
    clips: bool


@dataclass
class Gate:
    input: Tensor | None = None
    recurrent: Tensor | None = None
    bias: Tensor | None = None
    peephole: Tensor | None = None
    norm: Tensor | None = None
    scale: float = 2**-12


class Cell:
    """Random constants, scaled so that the gates are neither saturated nor flat."""

    def __init__(self, draw: Draw, kind: Configuration, sizes: tuple[int, ...]) -> None:
        self.draw, self.kind = draw, kind
        self.steps, self.batch = draw.integer(3, 4), draw.pick((1, 2, 2, 3))
        self.inputs = draw.pick(draw.pick(((1,), *SIZES, sizes)))
        self.cells = self.outputs = draw.pick(sizes)
        if kind.projection:
            # The reference reads past the peephole weights if there are more outputs than cells.
            most = self.cells if kind.peephole else self.cells + 9
            self.outputs = draw.pick((self.cells, draw.integer(1, most), draw.integer(1, most)))
        self.weights = draw.rng.integers(-128, 127, PERIOD, np.int8, endpoint=True)
        self._weights = itertools.cycle(self.weights)

        values = draw.values((self.steps, self.batch, self.inputs), "int8")
        self.x = Tensor(values, Quantization.of(draw.scale(0.005, 0.05), draw.zero_point("int8")))
        zero = draw.pick((-128, 0, draw.integer(-40, 40), draw.integer(-128, 127)))
        self.hidden = Quantization.of(draw.scale(0.003, 0.01), zero)
        projected = Quantization.of(draw.scale(0.005, 0.02), draw.integer(-40, 40))
        self.h = self._state(self.outputs, "int8", projected if kind.projection else self.hidden)
        self.c = self._state(self.cells, "int16", Quantization.of(2.0 ** draw.integer(-15, -9)))

        self.gates = [
            Gate() if kind.cifg and name == "input" else self._gate(name)
            for name in ("input", "forget", "update", "output")
        ]
        self.projection = self.projection_bias = None
        if kind.projection:
            self.projection = self._matrix(self.outputs, self.cells, 0.7)
            if draw.chance(0.7):
                self.projection_bias = self._vector(self.outputs, "int32", 5000, 1)
        self.cell_clip = draw.log_uniform(0.3, 1.5) if kind.clips else 0
        self.projection_clip = draw.log_uniform(0.2, 1.5) if kind.clips and kind.projection else 0

    def _state(self, width: int, dtype: str, quantization: Quantization) -> Tensor:
        return Tensor(np.zeros((self.batch, width), dtype), quantization, variable=True)

    def _matrix(self, rows: int, columns: int, gain: float) -> Tensor:
        values = np.fromiter(self._weights, np.int8, rows * columns).reshape(rows, columns)
        scale = gain / (74 * math.sqrt(columns))
        return constant(values, Quantization.of(self.draw.scale(scale / 2, scale * 3)))

    def _vector(self, length: int, dtype: str, most: int, scale: float) -> Tensor:
        values = np.asarray(self.draw.rng.integers(-most, most, length), dtype)
        return constant(values, Quantization.of(scale))

    def _gate(self, name: str) -> Gate:
        draw = self.draw
        gate = Gate(
            input=self._matrix(self.cells, self.inputs, 1 / (100 * self.x.scale)),
            recurrent=self._matrix(self.cells, self.outputs, 2),
            bias=self._vector(self.cells, "int32", 9_000_000 if self.kind.norm else 9000, 1),
        )
        if self.kind.peephole and name != "update":
            gate.peephole = self._vector(self.cells, "int16", 32768, draw.scale(1e-5, 1e-4))
        if self.kind.norm:
            gate.norm = self._vector(self.cells, "int16", 32768, draw.scale(2e-5, 2e-4))
            gate.scale = draw.scale(1e-4, 4e-3)
        return gate

    def _part(self, name: str) -> list[Tensor | None]:
        return [getattr(gate, name) for gate in self.gates]

    def _model(self) -> bytes:
        """In the time-major form, each step is one step of the cell on the whole batch."""
        peepholes = self._part("peephole")
        del peepholes[2]
        inputs = [self.x, *self._part("input"), *self._part("recurrent"), *peepholes]
        inputs += [*self._part("bias"), self.projection, self.projection_bias, self.h, self.c]
        inputs += self._part("norm")
        shape: Shape = (self.steps, self.batch, self.outputs)
        output = Tensor(np.zeros(shape, np.int8), self.h.quantization)
        between = [Tensor(np.zeros(0, np.int16), Quantization.of(g.scale)) for g in self.gates]
        between.append(Tensor(np.zeros(0, np.int8), self.hidden))
        options = {
            "fusedActivationFunction": TANH,
            "cellClip": self.cell_clip,
            "projClip": self.projection_clip,
            "timeMajor": True,
        }
        node = Node("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [output], options, between)
        return encode([node], [self.x], [output, self.c])

    def row(self, reference: Reference) -> dict[str, str]:
        h, c = reference.run(self._model(), [self.x.values])
        sizes = ("steps", "batch", "inputs", "cells", "outputs")
        return {
            **{name: str(getattr(self, name)) for name in sizes},
            "cifg": str(int(self.kind.cifg)),
            "x_scale": _scales([self.x]),
            "x_zero": str(self.x.zero_point),
            "h_scale": _scales([self.h]),
            "h_zero": str(self.h.zero_point),
            "c_scale": _scales([self.c]),
            "hidden_scale": _reals(self.hidden.scales),
            "hidden_zero": _integers(self.hidden.zero_points),
            "cell_clip": _reals([self.cell_clip]),
            "projection_clip": _reals([self.projection_clip]),
            "projection_scale": _scales([self.projection]),
            **{
                f"{name}_scales": _scales(self._part(name))
                for name in ("input", "recurrent", "peephole", "norm")
            },
            "gate_scales": _reals(gate.scale for gate in self.gates if gate.norm),
            "weights": _integers(self.weights),
            **{name: _values(self._part(name)) for name in ("bias", "peephole", "norm")},
            "projection_bias": _values([self.projection_bias]),
            "x": _values([self.x]),
            "h": _integers(h),
            "c": _integers(c),
        }


def _integers(values: npt.ArrayLike) -> str:
    return ",".join(str(value) for value in np.ravel(values)) or "-"


def _reals(values: Iterable[float]) -> str:
    parts = (float(np.float32(value)).hex().split("p") for value in values)
    return ",".join(f"{digits.rstrip('0').rstrip('.')}p{power}" for digits, power in parts) or "-"


def _values(tensors: Iterable[Tensor | None]) -> str:
    return _integers([tensor.values for tensor in tensors if tensor])


def _scales(tensors: Iterable[Tensor | None]) -> str:
    return _reals(tensor.scale for tensor in tensors if tensor)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--output", type=Path, required=True, help="the file to write")
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("--seed cannot be negative")

    reference = Reference()
    kinds = [Configuration(*flags) for flags in itertools.product((False, True), repeat=5)]
    rows = [
        Cell(Draw(reference, (args.seed, number), 400), kind, sizes).row(reference)
        for number, (kind, sizes) in enumerate(itertools.product(kinds, SIZES))
    ]
    lines = ["\t".join(rows[0]), *("\t".join(row.values()) for row in rows)]
    args.output.write_text("\n".join(lines) + "\n")
    print(f"{args.output}: {len(rows)} cases, {args.output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
