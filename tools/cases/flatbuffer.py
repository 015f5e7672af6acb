"""Plain descriptions of tensors and nodes, and their encoding as a .tflite file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt
from tensorflow.lite.python import schema_py_generated as schema

Array = npt.NDArray[Any]
Shape = tuple[int, ...]

# The schema's numbers for paddings, activations and the types that SHAPE can give.
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)
INDEX_TYPES = {"int32": 2, "int64": 4}

OPTION_TABLES = {
    "ADD": "AddOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "MUL": "MulOptions",
    "PACK": "PackOptions",
    "RESHAPE": "ReshapeOptions",
    "SHAPE": "ShapeOptions",
    "SOFTMAX": "SoftmaxOptions",
    "STRIDED_SLICE": "StridedSliceOptions",
    "SUB": "SubOptions",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTMOptions",
}


@dataclass(frozen=True)
class Quantization:
    """One scale and zero point, or one of each for every index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @staticmethod
    def of(scales: npt.ArrayLike, zero_points: npt.ArrayLike = 0, axis: int = 0) -> Quantization:
        """Takes scalars or lists, and rounds the scales to the binary32 that a file holds."""
        rounded = np.atleast_1d(np.asarray(scales, np.float32))
        zeros = np.broadcast_to(zero_points, rounded.shape)
        return Quantization(tuple(rounded.tolist()), tuple(zeros.tolist()), axis)


@dataclass(eq=False)
class Tensor:
    values: Array
    quantization: Quantization | None = None
    constant: bool = False
    variable: bool = False  # a state, which starts at its zero point

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape)

    @property
    def dtype(self) -> str:
        return str(self.values.dtype.name)

    @property
    def scale(self) -> float:
        assert self.quantization
        return self.quantization.scales[0]

    @property
    def zero_point(self) -> int:
        assert self.quantization
        return self.quantization.zero_points[0]

    def centred(self) -> Array:
        """The stored values less the zero point."""
        return self.values.astype(np.float64) - self.zero_point


@dataclass
class Node:
    op: str
    inputs: Sequence[Tensor | None]  # None is an absent optional input
    output: Tensor
    options: dict[str, Any] = field(default_factory=dict)  # by the names of the schema's fields
    intermediates: Sequence[Tensor] = ()


def _encode_tensor(tensor: Tensor, buffers: list[Any]) -> Any:
    encoded = schema.TensorT()
    encoded.shape = list(tensor.shape)
    encoded.type = getattr(schema.TensorType, tensor.dtype.upper())
    encoded.isVariable = tensor.variable
    if tensor.quantization:
        encoded.quantization = schema.QuantizationParametersT()
        encoded.quantization.scale = np.array(tensor.quantization.scales, np.float32)
        encoded.quantization.zeroPoint = np.array(tensor.quantization.zero_points, np.int64)
        encoded.quantization.quantizedDimension = tensor.quantization.axis
    if tensor.constant:
        encoded.buffer = len(buffers)
        buffers.append(schema.BufferT())
        buffers[-1].data = np.frombuffer(tensor.values.tobytes(), np.uint8)
    return encoded


def _encode_node(node: Node, ops: list[str], tensors: list[Tensor]) -> Any:
    encoded = schema.OperatorT()
    encoded.opcodeIndex = ops.index(node.op)
    encoded.inputs = [tensors.index(tensor) if tensor else -1 for tensor in node.inputs]
    encoded.outputs = [tensors.index(node.output)]
    encoded.intermediates = [tensors.index(tensor) for tensor in node.intermediates] or None
    if node.options:
        table = OPTION_TABLES[node.op]
        encoded.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        encoded.builtinOptions = getattr(schema, f"{table}T")()
        for name, value in node.options.items():
            assert hasattr(encoded.builtinOptions, name), f"{table} has no {name}"
            setattr(encoded.builtinOptions, name, value)
    return encoded


def _encode_op(op: str) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, op)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    return code


def encode(nodes: Sequence[Node], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
    used = [t for node in nodes for t in (*node.inputs, node.output, *node.intermediates) if t]
    tensors = list(dict.fromkeys([*inputs, *used]))
    ops = list(dict.fromkeys(node.op for node in nodes))

    model = schema.ModelT()
    model.version = 3
    model.operatorCodes = [_encode_op(op) for op in ops]
    model.buffers = [schema.BufferT()]  # buffer 0 stands for "no data"
    graph = schema.SubGraphT()
    graph.tensors = [_encode_tensor(tensor, model.buffers) for tensor in tensors]
    graph.operators = [_encode_node(node, ops, tensors) for node in nodes]
    graph.inputs = [tensors.index(tensor) for tensor in inputs]
    graph.outputs = [tensors.index(tensor) for tensor in outputs]
    model.subgraphs = [graph]

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
