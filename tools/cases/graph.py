"""Builds a model node by node, with the reference computing each tensor as it is added.

So a case maker can fit the next node's shapes and scales to real values, and never has to work
out a result itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from cases.flatbuffer import Array, Node, Quantization, Tensor, encode
from cases.pack import Case
from cases.reference import Reference

# From and to: what the reference's QUANTIZE refuses.
UNPAIRED_TYPES = {
    ("int8", "int16"),
    ("int8", "int32"),
    ("uint8", "int16"),
    ("uint8", "int32"),
    ("int16", "uint8"),
}


def constant(values: Array, quantization: Quantization | None = None) -> Tensor:
    return Tensor(values, quantization, constant=True)


def indices(values: npt.ArrayLike, dtype: str = "int32") -> Tensor:
    """A constant list of axes, sizes or positions."""
    return constant(np.array(values, dtype))


def bias_quantization(x: Tensor, weights: Tensor) -> Quantization:
    assert weights.quantization
    return Quantization.of(x.scale * np.array(weights.quantization.scales))


def _with_zero_bias(node: Node) -> Node:
    """The reference refuses most convolutions without a bias, so it gets one of zeros."""
    if node.op not in ("CONV_2D", "DEPTHWISE_CONV_2D") or any(node.inputs[2:]):
        return node
    x, weights = node.inputs[:2]
    assert x
    assert weights
    zeros = np.zeros(weights.shape[0 if node.op == "CONV_2D" else 3], np.int32)
    return replace(node, inputs=[x, weights, constant(zeros, bias_quantization(x, weights))])


def _requantized_by_twin(reference: Reference, x: Tensor, y: Tensor) -> Array:
    """QUANTIZE between types that the reference does not pair, from a pair that it does.

    The result depends only on the input less its zero point, which int16 can hold, and uint8 is
    int8 with values and zero point moved by 128.
    """
    shift, dtype = (128, "int8") if y.dtype == "uint8" else (0, y.dtype)
    wide = Tensor(np.asarray(x.centred(), np.int16), Quantization.of(x.scale))
    signed = Tensor(np.zeros(x.shape, dtype), Quantization.of(y.scale, y.zero_point - shift))
    twin = encode([Node("QUANTIZE", [wide], signed)], [wide], [signed])
    return np.asarray(reference.run(twin, [wide.values])[0].astype(np.int64) + shift, y.dtype)


class Graph:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._inputs: list[Tensor] = []
        self._nodes: list[Node] = []

    def input(self, values: Array, quantization: Quantization | None = None) -> Tensor:
        self._inputs.append(Tensor(values, quantization))
        return self._inputs[-1]

    def node(
        self,
        op: str,
        inputs: Sequence[Tensor | None],
        dtype: str,
        quantization: Quantization | None,
        **options: Any,
    ) -> Tensor:
        """Adds a node and gives its output. Raises RefusedError if the reference cannot run it."""
        # Only per-channel quantization needs a shape before the reference has worked it out.
        per_channel = quantization and (len(quantization.scales) > 1 or quantization.axis)
        shape = inputs[0].shape if per_channel and inputs[0] else (1,)
        output = Tensor(np.zeros(shape, dtype), quantization)
        self._nodes.append(Node(op, inputs, output, options))
        (output.values,) = self._answers([output])
        return output

    def move(self, op: str, x: Tensor, *others: Tensor, **options: Any) -> Tensor:
        """Adds a node whose output has the type and quantization of its first input."""
        return self.node(op, [x, *others], x.dtype, x.quantization, **options)

    def case(self, name: str, outputs: Sequence[Tensor]) -> Case:
        model = encode(self._nodes, self._inputs, outputs)
        return Case(name, model, [x.values for x in self._inputs], self._answers(outputs))

    def _answers(self, outputs: Sequence[Tensor]) -> list[Array]:
        if [node.op for node in self._nodes] == ["QUANTIZE"]:
            x, y = self._inputs[0], outputs[0]
            if (x.dtype, y.dtype) in UNPAIRED_TYPES:
                return [_requantized_by_twin(self._reference, x, y)]
        twin = encode([_with_zero_bias(node) for node in self._nodes], self._inputs, outputs)
        return self._reference.run(twin, [x.values for x in self._inputs])
