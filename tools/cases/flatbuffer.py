"""Plain descriptions of tensors and nodes, and their encoding as a .tflite file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from cases.metadata import serialize
from cases.sparsity import Layout, compress
from cases.worker import Array as Array

Shape = tuple[int, ...]

# The schema's numbers for paddings, activations and the types that options name.
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
TYPE_CODES = {"int32": 2, "int64": 4}

PACKED_BITS = {"int2": 2, "int4": 4}

# An operator's table of options has its name, except for these.
OPTION_TABLES = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"), "Reducer"),
    **dict.fromkeys(("REDUCE_ANY", "REDUCE_ALL"), "Reducer"),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), "MaximumMinimum"),
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
_TABLE_NAMES = {name.lower(): name for name in vars(schema.BuiltinOptions)}

# The references have no version 1 of these.
FIRST_VERSIONS = {"BROADCAST_TO": 2}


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


@dataclass(frozen=True)
class Blocks:
    """Blockwise quantization along the last axis."""

    size: int
    scales: Tensor


@dataclass(eq=False)
class Tensor:
    values: Array
    quantization: Quantization | None = None
    constant: bool = False
    variable: bool = False  # a state, which starts at its zero point
    stored_as: str = ""  # a type that NumPy lacks: "int2" or "int4", held as int8; or "resource"
    later: Sequence[Array] = ()  # an input's values in the steps after the first
    declared: Shape | None = None  # an input's shape in the file; sizes that differ are free
    sparsity: Layout | None = None
    blocks: Blocks | None = None

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape)

    @property
    def dtype(self) -> str:
        return self.stored_as or str(self.values.dtype.name)

    @property
    def scale(self) -> float:
        assert self.quantization
        return self.quantization.scales[0]

    @property
    def zero_point(self) -> int:
        assert self.quantization
        return self.quantization.zero_points[0]

    def centred(self) -> Array:
        """The stored values less the zero point, if there is one."""
        return self.values.astype(np.float64) - (self.zero_point if self.quantization else 0)


@dataclass
class Node:
    op: str  # a name that is not a builtin's is a custom operator, with FlexBuffer options
    inputs: Sequence[Tensor | None]  # None is an absent optional input
    outputs: Sequence[Tensor]
    options: dict[str, Any] = field(default_factory=dict)  # by the names of the schema's fields
    intermediates: Sequence[Tensor] = ()
    version: int = 0  # 0 for the first
    calls: dict[str, Subgraph] = field(default_factory=dict)  # by the option that holds its number

    def signature(self) -> str:
        """The operator and its types, without repeats."""
        inputs, outputs = (
            ",".join(dict.fromkeys(tensor.dtype for tensor in tensors if tensor))
            for tensors in (self.inputs, self.outputs)
        )
        return f"{self.op} {inputs} -> {outputs}"


@dataclass(eq=False)
class Subgraph:
    nodes: Sequence[Node]
    inputs: Sequence[Tensor] = ()
    outputs: Sequence[Tensor] = ()


def _stored_bytes(values: Array, dtype: str) -> Array:
    data = np.frombuffer(values.tobytes(), np.uint8)
    if dtype not in PACKED_BITS:
        return data
    bits = np.unpackbits(data[:, np.newaxis], axis=1, count=PACKED_BITS[dtype], bitorder="little")
    return np.packbits(bits, bitorder="little")


def _encode_blocks(blocks: Blocks, tensors: list[Tensor]) -> Any:
    encoded = schema.QuantizationParametersT()
    encoded.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    encoded.details = schema.BlockwiseQuantizationT()
    encoded.details.scales, encoded.details.zeroPoints = tensors.index(blocks.scales), -1
    encoded.details.blockSize = blocks.size
    return encoded


def _encode_tensor(tensor: Tensor, tensors: list[Tensor], buffers: list[Any]) -> Any:
    encoded = schema.TensorT()
    encoded.shape = list(tensor.shape)
    if tensor.declared is not None:
        encoded.shape = list(tensor.declared)
        sizes = zip(tensor.declared, tensor.shape, strict=True)
        encoded.shapeSignature = [size if size == actual else -1 for size, actual in sizes]
    encoded.type = getattr(schema.TensorType, tensor.dtype.upper())
    encoded.isVariable = tensor.variable
    if tensor.quantization:
        encoded.quantization = schema.QuantizationParametersT()
        encoded.quantization.scale = np.array(tensor.quantization.scales, np.float32)
        encoded.quantization.zeroPoint = np.array(tensor.quantization.zero_points, np.int64)
        encoded.quantization.quantizedDimension = tensor.quantization.axis
    if tensor.blocks:
        encoded.quantization = _encode_blocks(tensor.blocks, tensors)
    values = tensor.values
    if tensor.sparsity:
        values, encoded.sparsity = compress(values, tensor.sparsity)
    if tensor.constant:
        encoded.buffer = len(buffers)
        buffers.append(schema.BufferT())
        buffers[-1].data = _stored_bytes(values, tensor.dtype)
    return encoded


def _is_builtin(op: str) -> bool:
    return hasattr(schema.BuiltinOperator, op)


def _code(node: Node) -> tuple[str, int]:
    return node.op, node.version or FIRST_VERSIONS.get(node.op, 1)


def _encode_node(
    node: Node, codes: list[tuple[str, int]], tensors: list[Tensor], graphs: list[Subgraph]
) -> Any:
    options = node.options | {name: graphs.index(called) for name, called in node.calls.items()}
    encoded = schema.OperatorT()
    encoded.opcodeIndex = codes.index(_code(node))
    encoded.inputs = [tensors.index(tensor) if tensor else -1 for tensor in node.inputs]
    encoded.outputs = [tensors.index(tensor) for tensor in node.outputs]
    encoded.intermediates = [tensors.index(tensor) for tensor in node.intermediates] or None
    if options and not _is_builtin(node.op):
        encoded.customOptions = list(flexbuffers.Dumps(options))
    elif options and node.op.startswith("STABLEHLO_"):
        wanted = f"{node.op.replace('_', '')}OPTIONS"
        (table,) = (name for name in vars(schema.BuiltinOptions2) if name.upper() == wanted)
        encoded.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
        encoded.builtinOptions2 = getattr(schema, f"{table}T")()
        vars(encoded.builtinOptions2).update(options)
    elif options:
        stem = OPTION_TABLES.get(node.op, node.op).replace("_", "").lower()
        table = _TABLE_NAMES[f"{stem}options"]
        encoded.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        encoded.builtinOptions = getattr(schema, f"{table}T")()
        for name, value in options.items():
            assert hasattr(encoded.builtinOptions, name), f"{table} has no {name}"
            setattr(encoded.builtinOptions, name, value)
    return encoded


def _encode_code(op: str, version: int) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.customCode = None if _is_builtin(op) else op
    code.version = version
    return code


def _encode_graph(
    subgraph: Subgraph, codes: list[tuple[str, int]], buffers: list[Any], graphs: list[Subgraph]
) -> Any:
    nodes, inputs, outputs = subgraph.nodes, subgraph.inputs, subgraph.outputs
    used = [t for node in nodes for t in (*node.inputs, *node.outputs, *node.intermediates) if t]
    scales = [tensor.blocks.scales for tensor in used if tensor.blocks]
    tensors = list(dict.fromkeys([*inputs, *used, *outputs, *scales]))
    graph = schema.SubGraphT()
    graph.tensors = [_encode_tensor(tensor, tensors, buffers) for tensor in tensors]
    graph.operators = [_encode_node(node, codes, tensors, graphs) for node in nodes]
    graph.inputs = [tensors.index(tensor) for tensor in inputs]
    graph.outputs = [tensors.index(tensor) for tensor in outputs]
    return graph


def encode(
    nodes: Sequence[Node],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
) -> bytes:
    """A whole file, with every subgraph that the nodes lead to."""
    graphs = [Subgraph(nodes, inputs, outputs)]
    for graph in graphs:  # which grows meanwhile
        called = dict.fromkeys(each for node in graph.nodes for each in node.calls.values())
        graphs += [each for each in called if each not in graphs]
    codes = list(dict.fromkeys(_code(node) for graph in graphs for node in graph.nodes))
    model = schema.ModelT()
    model.version = 3
    model.operatorCodes = [_encode_code(*code) for code in codes]
    model.buffers = [schema.BufferT()]  # buffer 0 stands for "no data"
    model.subgraphs = [_encode_graph(graph, codes, model.buffers, graphs) for graph in graphs]
    return serialize(model)
