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

from cases.flatbuffer import Array, Node, Quantization, Shape, Subgraph, Tensor, encode
from cases.pack import Case, Steps
from cases.reference import REFERENCES, Reference, RefusedError

# From and to: what the reference's QUANTIZE refuses.
UNPAIRED_TYPES = {
    ("int8", "int16"),
    ("int8", "int32"),
    ("uint8", "int16"),
    ("uint8", "int32"),
    ("int16", "uint8"),
}

# Their multiplier is the product of two inputs' scales over the output's.
PRODUCT_OPS = {
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "FULLY_CONNECTED",
    "BATCH_MATMUL",
    "MUL",
}


def constant(values: Array, quantization: Quantization | None = None) -> Tensor:
    return Tensor(values, quantization, constant=True)


def int4_constant(values: Array, quantization: Quantization | None = None) -> Tensor:
    """The values are from -8 to 7."""
    return Tensor(np.asarray(values, np.int8), quantization, constant=True, stored_as="int4")


def blank(dtype: str, quantization: Quantization | None = None, shape: Shape = (1,)) -> Tensor:
    """An output or an intermediate. The reference will work out an output's shape."""
    return Tensor(np.zeros(shape, dtype), quantization)


def variable(shape: Shape, dtype: str, quantization: Quantization | None = None) -> Tensor:
    return Tensor(np.zeros(shape, dtype), quantization, variable=True)


def resource() -> Tensor:
    """The output of VAR_HANDLE."""
    return Tensor(np.zeros((), np.int32), stored_as="resource")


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
    dtype = {"float32": "float32", "int16": "int64"}.get(x.dtype, "int32")
    zeros = np.zeros(weights.shape[0 if node.op == "CONV_2D" else 3], dtype)
    quantization = None if dtype == "float32" else bias_quantization(x, weights)
    return replace(node, inputs=[x, weights, constant(zeros, quantization)])


def _requantized_by_twin(reference: Reference, name: str, x: Tensor, y: Tensor) -> Array:
    """QUANTIZE between types that the reference does not pair, from a pair that it does.

    The result depends only on the input less its zero point, which int16 can hold, and uint8 is
    int8 with values and zero point moved by 128.
    """
    shift, dtype = (128, "int8") if y.dtype == "uint8" else (0, y.dtype)
    wide = Tensor(np.asarray(x.centred(), np.int16), Quantization.of(x.scale))
    signed = Tensor(np.zeros(x.shape, dtype), Quantization.of(y.scale, y.zero_point - shift))
    twin = encode([Node("QUANTIZE", [wide], [signed])], [wide], [signed])
    (answer,) = reference.run(twin, [wide.values], name)
    return np.asarray(answer.astype(np.int64) + shift, y.dtype)


def _with_one_nan(values: Array) -> Array:
    """A NaN's sign and payload depend on the machine, so Qexact stores every NaN as NumPy's."""
    if values.dtype != np.float32:
        return values
    return np.asarray(np.where(np.isnan(values), np.float32(np.nan), values))


def _has_huge_multiplier(node: Node) -> bool:
    """Whether a ratio of its scales reaches 2^30, where Qexact saturates and references wrap."""
    inputs, outputs = (
        [max(t.quantization.scales) for t in tensors if t and t.quantization]
        for tensors in (node.inputs, node.outputs)
    )
    if node.op in PRODUCT_OPS and len(inputs) > 1:
        inputs = [inputs[0] * inputs[1]]
    return any(0 < out * 2**30 <= scale for out in outputs for scale in inputs)


class Graph:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._inputs: list[Tensor] = []
        self._excluded: dict[str, str] = {}
        self._tolerance, self._units = 0.0, 0
        self._is_called = False
        self._xnnpack = False
        self._stand_ins: dict[int, Sequence[Node]] = {}  # by the place of a node
        self.nodes: list[Node] = []
        self.steps = 1  # runs that share state; set it before making the inputs

    def input(
        self,
        values: Array,
        quantization: Quantization | None = None,
        later: Sequence[Array] = (),
    ) -> Tensor:
        """Without `later` values, it is the same in every step. A subgraph gets a constant."""
        if self._is_called:
            return constant(values, quantization)
        self._inputs.append(Tensor(values, quantization, later=later))
        return self._inputs[-1]

    def exclude(self, reference: str, rule: str) -> None:
        """Leaves a reference out of this case, because a documented Rule departs from it."""
        assert reference in REFERENCES
        self._excluded[reference] = f"Rule: {rule}"

    def use_xnnpack(self) -> None:
        """Asks only LiteRT, with its default runtime, for what no reference kernel computes."""
        self._xnnpack = True
        self._excluded |= {name: "has no such kernel" for name in REFERENCES if name != "litert"}

    def inexact(self, tolerance: float = 1e-5, units: int = 0) -> None:
        """Marks the case as having one of the inexact float32 operators of docs/operators.md.

        Only the back ends must then agree exactly. Against the reference, a float32 output may be
        off by `tolerance` times its largest finite magnitude, and an integer output by `units`.
        """
        self._tolerance, self._units = max(self._tolerance, tolerance), max(self._units, units)

    def inner(self, arguments: Sequence[Tensor]) -> tuple[Graph, list[Tensor]]:
        """Starts a subgraph, and gives its inputs. It is built as a model of its own."""
        graph = Graph(self._reference)
        graph._excluded = self._excluded
        inputs = [graph.input(x.values, x.quantization) for x in arguments]
        graph._is_called = True
        return graph, inputs

    def subgraph(self, inner: Graph, outputs: Sequence[Tensor]) -> Subgraph:
        """Ends a subgraph, for a node's `calls`."""
        self.inexact(inner._tolerance, inner._units)
        return Subgraph(inner.nodes, inner._inputs, outputs)

    def add(self, node: Node, stand_in: Sequence[Node] = ()) -> Sequence[Tensor]:
        """Adds a node, and fills its outputs with the shapes and values of the first step.

        They come from the first reference that can run it. Raises RefusedError if none can.
        With `stand_in`, the references are given those nodes, which must mean the same.
        """
        if _has_huge_multiplier(node):
            raise RefusedError(f"{node.signature()}: Rule: a multiplier of 2^30 or more saturates")
        self._stand_ins[len(self.nodes)] = stand_in
        self.nodes.append(node)
        outputs = [tensor for tensor in node.outputs if tensor.dtype != "resource"]
        if not outputs:
            return node.outputs
        # TFLite Micro believes the shapes in the file, so it cannot work any out.
        names = REFERENCES if all(tensor.shape != (1,) for tensor in outputs) else REFERENCES[:2]
        model, refusals = self._encode(self.nodes, outputs), []
        for name in (name for name in names if name not in self._excluded):
            try:
                (values,) = self._answers(name, model, outputs, self._steps()[:1])
            except RefusedError as error:
                refusals.append(str(error))
                continue
            for tensor, array in zip(outputs, values, strict=True):
                tensor.values = array
            return node.outputs
        self.nodes.pop()
        raise RefusedError(f"{node.signature()}: {refusals[0] if refusals else 'all excluded'}")

    def node(
        self,
        op: str,
        inputs: Sequence[Tensor | None],
        dtype: str,
        quantization: Quantization | None,
        **options: Any,
    ) -> Tensor:
        """Adds a node with one output, and gives that."""
        # Only per-channel quantization needs a shape before the reference has worked it out.
        per_channel = quantization and (len(quantization.scales) > 1 or quantization.axis)
        shape = inputs[0].shape if per_channel and inputs[0] else (1,)
        return self.add(Node(op, inputs, [blank(dtype, quantization, shape)], options))[0]

    def move(self, op: str, x: Tensor, *others: Tensor, **options: Any) -> Tensor:
        """Adds a node whose output has the type and quantization of its first input."""
        return self.node(op, [x, *others], x.dtype, x.quantization, **options)

    def case(self, name: str, outputs: Sequence[Tensor]) -> Case:
        """Asks every reference. Raises RefusedError if none answers."""
        model, steps = self._encode(self.nodes, outputs), self._steps()
        answers, absent = {}, dict(self._excluded)
        if any(x.declared not in (None, x.shape) for x in self._inputs):
            absent.setdefault("tflm", "cannot resize an input")
        for reference in [reference for reference in REFERENCES if reference not in absent]:
            try:
                given = self._answers(reference, model, outputs, steps)
                answers[reference] = [[_with_one_nan(array) for array in step] for step in given]
            except RefusedError as error:
                absent[reference] = str(error)
        if not answers:
            raise RefusedError(absent["tflite"])
        signatures = [node.signature() for node in self.nodes]
        return Case(name, model, steps, answers, absent, signatures, self._tolerance, self._units)

    def _steps(self) -> Steps:
        return [
            [x.later[step - 1] if step and len(x.later) else x.values for x in self._inputs]
            for step in range(self.steps)
        ]

    def _encode(self, nodes: Sequence[Node], outputs: Sequence[Tensor]) -> bytes:
        return encode(nodes, self._inputs, outputs)

    def _answers(self, name: str, model: bytes, outputs: Sequence[Tensor], steps: Steps) -> Steps:
        """What the reference gives for the model or, if it refuses that, for an equal one."""
        if any(self._stand_ins.values()):
            groups = [self._stand_ins.get(i) or [node] for i, node in enumerate(self.nodes)]
            model = self._encode([node for group in groups for node in group], outputs)
        try:
            return self._reference.stream(model, steps, name, xnnpack=self._xnnpack)
        except RefusedError:
            if [node.op for node in self.nodes] == ["QUANTIZE"] and self._inputs:
                x, y = self._inputs[0], outputs[0]
                if (x.dtype, y.dtype) in UNPAIRED_TYPES and self.steps == 1:
                    return [[_requantized_by_twin(self._reference, name, x, y)]]
            twins = [_with_zero_bias(node) for node in self.nodes]
            if all(twin is node for twin, node in zip(twins, self.nodes, strict=True)):
                raise
            return self._reference.stream(self._encode(twins, outputs), steps, name)
