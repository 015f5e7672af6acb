"""Runs int8 operators in LiteRT, as tiny models."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from machine import Array
from qexact.kernels import Quantized

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
from cases import flatbuffer
from cases.flatbuffer import NONE, Node, Quantization, Tensor

OPTIONS: dict[str, dict[str, float]] = {
    "ADD": {"fusedActivationFunction": NONE},
    "SOFTMAX": {"beta": 1.0},
}
INT8_VERSION = 2  # the first with int8, for each of these operators


def _tensor(x: Quantized) -> Tensor:
    return Tensor(x.values, Quantization.of(x.scale, x.zero_point))


def encode(ops: Sequence[str], inputs: Sequence[Quantized], output: Quantized) -> bytes:
    """The .tflite file of a chain of operators, with float32 tensors between them."""
    between = ([Tensor(output.values.astype(np.float32))] for _ in ops[1:])
    links = [[_tensor(x) for x in inputs], *between, [_tensor(output)]]
    nodes = [
        Node(op, links[i], links[i + 1], OPTIONS.get(op, {}), version=INT8_VERSION)
        for i, op in enumerate(ops)
    ]
    return flatbuffer.encode(nodes, links[0], links[-1])


class LiteRtModel:
    """Runs with LiteRT's default settings, which offer nodes to XNNPACK, or as its reference."""

    def __init__(
        self, model: bytes, inputs: Sequence[Quantized], threads: int = 1, reference: bool = False
    ) -> None:
        resolver = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
        self._interpreter = Interpreter(
            model_content=model, num_threads=threads, experimental_op_resolver_type=resolver
        )
        self._interpreter.allocate_tensors()
        for index, x in enumerate(inputs):
            self._interpreter.set_tensor(index, x.values)
        self._output = self._interpreter.get_output_details()[0]["index"]
        self.call: Callable[[], object] = self._interpreter.invoke

    def kernel(self) -> str:
        """Whose code runs. A delegate adds a node for each part that it takes."""
        nodes = self._interpreter._get_ops_details()  # no public call lists them
        parts = [node for node in nodes if node["op_name"] == "DELEGATE"]
        if not parts:
            return "LiteRT's own"
        whole = len(parts) == 1 and 0 in parts[0]["inputs"] and self._output in parts[0]["outputs"]
        return "XNNPACK" if whole else "partly XNNPACK"

    def run(self) -> Array:
        self.call()
        return np.asarray(self._interpreter.get_tensor(self._output))
