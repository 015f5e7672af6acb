"""Runs int8 operators in LiteRT, as tiny models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from binding import Array
from operators import Quantized

OPTION_TABLES = {"ADD": "AddOptions", "SOFTMAX": "SoftmaxOptions"}


def _encode_tensor(x: Quantized) -> Any:
    tensor = schema.TensorT()
    tensor.shape = list(x.values.shape)
    tensor.type = getattr(schema.TensorType, x.values.dtype.name.upper())
    if x.scale:
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale = [x.scale]
        tensor.quantization.zeroPoint = [x.zero_point]
    return tensor


def _encode_op(op: str) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, op)
    code.version = 2  # the first with int8, for each of these operators
    return code


def _encode_node(op: str, index: int, inputs: list[int]) -> Any:
    node = schema.OperatorT()
    node.opcodeIndex, node.inputs, node.outputs = index, inputs, [inputs[-1] + 1]
    if table := OPTION_TABLES.get(op):
        node.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        node.builtinOptions = getattr(schema, f"{table}T")()
    if op == "SOFTMAX":
        node.builtinOptions.beta = 1.0
    return node


def encode(ops: Sequence[str], inputs: Sequence[Quantized], output: Quantized) -> bytes:
    """The .tflite file of a chain of operators, with float32 tensors between them."""
    between = [Quantized(output.values.astype(np.float32))] * (len(ops) - 1)
    graph = schema.SubGraphT()
    graph.tensors = [_encode_tensor(x) for x in (*inputs, *between, output)]
    graph.operators = []
    graph.inputs = latest = list(range(len(inputs)))
    for index, op in enumerate(ops):
        graph.operators.append(_encode_node(op, index, latest))
        latest = graph.operators[-1].outputs
    graph.outputs = latest

    model = schema.ModelT()
    model.version = 3
    model.operatorCodes = [_encode_op(op) for op in ops]
    model.subgraphs, model.buffers = [graph], [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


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
