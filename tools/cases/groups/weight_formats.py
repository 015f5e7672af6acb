"""Weights that are sparse, int2, or quantized in blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cases.draw import Draw, saturate
from cases.families import first_of_each_kind
from cases.flatbuffer import (
    NONE,
    PACKED_BITS,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    Array,
    Blocks,
    Node,
    Quantization,
    Shape,
    Tensor,
)
from cases.graph import bias_quantization, blank, constant, indices
from cases.groups.linear.weights import product_input
from cases.pack import Case
from cases.reference import Reference
from cases.sparsity import Layout

SHARES = {"densify": 2, "sparse_dense": 3, "int2_dense": 2, "blockwise_dense": 3}
STORED = {"bytes": 200_000, "count": 130, "elements": 600}

ACTIVATION_OPS = {RELU: "RELU", RELU_N1_TO_1: "RELU_N1_TO_1", RELU6: "RELU6"}


def _kind(case: Case) -> str:
    return case.signatures[0]


def fixed_cases(reference: Reference) -> Iterator[Case]:
    """A case of each operator in each of its types."""
    return first_of_each_kind(
        reference, "weight_formats", _kind, seed=0, elements=400, searched=200
    )


def _thinned(draw: Draw, values: Array, block: Shape) -> Array:
    """Clears some blocks, and now and then nearly all."""
    counts = [size // step for size, step in zip(values.shape, block, strict=True)]
    kept = draw.rng.random(counts) < draw.pick((0.05, 0.3, 0.3, 0.7, 1))
    kept.flat[draw.integer(0, kept.size - 1)] = True
    return np.asarray(np.where(np.kron(kept, np.ones(block, bool)), values, 0), values.dtype)


def _index_type(draw: Draw) -> str:
    return draw.pick(("int32", "uint16", "uint8"))


def densify_case(draw: Draw) -> list[Tensor]:
    rank, dtype = draw.integer(1, 4), draw.pick(("int8", "float32", "float16"))
    blocked = [axis for axis in range(rank) if draw.chance(0.3)][:2]
    block = tuple(draw.integer(1, 4) if axis in blocked else 1 for axis in range(rank))
    counts = draw.shape(rank, max(draw.room(dtype) // math.prod(block), 2**rank))
    shape = tuple(count * step for count, step in zip(counts, block, strict=True))
    values = draw.values(shape, "int8" if dtype == "int8" else "float32").astype(dtype)
    order = [*draw.rng.permutation(rank), *(rank + draw.rng.permutation(len(blocked)))]
    layout = Layout(
        order=tuple(map(int, order)),
        blocks={axis: block[axis] for axis in blocked},
        compressed=frozenset(level for level in range(rank) if draw.chance(0.6)),
        index_type=_index_type(draw),
    )
    sparse = constant(_thinned(draw, values, block), draw.quantization(dtype))
    sparse.sparsity = layout
    if dtype != "float16":
        return [draw.graph.move("DENSIFY", sparse)]
    dense = blank(dtype, None, shape)
    draw.graph.nodes.append(Node("DENSIFY", [sparse], [dense]))
    return [draw.graph.node("DEQUANTIZE", [dense], "float32", None)]


def _scales(draw: Draw, channels: int, size: float, *, per_channel: bool) -> Quantization:
    return Quantization.of(draw.rng.uniform(1, 4, channels if per_channel else 1) / size)


def _float_bias(draw: Draw, channels: int) -> Tensor | None:
    bias = np.asarray(draw.rng.normal(0, 1, channels), np.float32)
    return constant(bias) if draw.chance(0.8) else None


def _dense_layer(draw: Draw, x: Tensor, weights: Tensor) -> Tensor:
    """Gives integer weights their scales, and adds the node."""
    channels = weights.shape[0]
    accumulators = x.centred() @ weights.values.astype(np.float64).T
    size = math.sqrt(np.mean(accumulators**2)) or 1.0
    options = {"fusedActivationFunction": draw.activation()}
    if x.dtype == "float32":
        if weights.dtype != "float32":
            weights.quantization = _scales(draw, channels, size, per_channel=draw.chance(0.5))
            options["asymmetricQuantizeInputs"] = draw.chance(0.6)
        inputs = [x, weights, _float_bias(draw, channels)]
        return draw.graph.node("FULLY_CONNECTED", inputs, "float32", None, **options)
    weights.quantization = _scales(draw, channels, size * x.scale, per_channel=draw.chance(0.5))
    values = saturate(
        draw.rng.normal(0, size / 3, channels), f"int{32 if x.dtype == 'int8' else 64}"
    )
    bias = constant(values, bias_quantization(x, weights))
    output = draw.fit(np.array([-8.0, 8.0]), x.dtype)
    return draw.graph.node("FULLY_CONNECTED", [x, weights, bias], x.dtype, output, **options)


def sparse_dense_case(draw: Draw) -> list[Tensor]:
    """The references take 8-bit weights only in blocks of 1 by 16."""
    dtype, data = draw.pick((("int8", "int8"), ("int8", "float32"), ("float32", "float32")))
    width = 16 if dtype == "int8" else draw.pick((1, 4))
    depth = width * draw.size(max(draw.room(dtype) // 4 // width, 1))
    channels = draw.channels(draw.room(dtype) // depth)
    x = product_input(draw, (draw.size(5), depth), data)
    values = draw.values((channels, depth), dtype)
    weights = constant(_thinned(draw, np.maximum(values, -127), (1, width)))
    weights.sparsity = Layout(
        order=(0, 1, 2) if width > 1 else (0, 1),
        blocks={1: width} if width > 1 else {},
        compressed=frozenset({1}),
        index_type=_index_type(draw),
    )
    draw.graph.exclude("tflm", "it reads sparse weights as dense ones")
    return [_dense_layer(draw, x, weights)]


def _packed(draw: Draw, shape: Shape, dtype: str) -> Tensor:
    half = 1 << (PACKED_BITS[dtype] - 1)
    values = np.asarray(draw.rng.integers(-half, half, shape), np.int8)
    return Tensor(values, constant=True, stored_as=dtype)


def int2_dense_case(draw: Draw) -> list[Tensor]:
    depth = draw.channels(draw.budget // 4)
    x = product_input(draw, (draw.size(5), depth), draw.pick(("int8", "int16", "float32")))
    weights = _packed(draw, (draw.channels(draw.budget // depth), depth), "int2")
    return [_dense_layer(draw, x, weights)]


def _chosen_rows(draw: Draw, table: Tensor) -> Tensor:
    rows = draw.rng.integers(0, table.shape[0], draw.size(4))
    return draw.source(0.2)(np.asarray(rows, np.int32))


def int2_table_case(draw: Draw) -> list[Tensor]:
    table = _packed(draw, (draw.integer(1, 9), 4 * draw.size(12)), "int2")
    table.quantization = _scales(draw, table.shape[0], 10, per_channel=draw.chance(0.5))
    if draw.chance(0.5):
        return [draw.graph.node("DEQUANTIZE", [table], "float32", None)]
    inputs = [_chosen_rows(draw, table), table]
    return [draw.graph.node("EMBEDDING_LOOKUP", inputs, "float32", None)]


def _blockwise(
    draw: Draw, rows: int, size: int, blocks: int, for_xnnpack: bool = False
) -> tuple[Tensor, Tensor]:
    """Some weights, and the same in the one form that LiteRT takes: int4 with float16 scales."""
    dtype = draw.pick(("int4", "int4", "int2", "int8"))
    values = _packed(draw, (rows, blocks * size), "int2" if dtype == "int2" else "int4").values
    scales = draw.rng.normal(0, draw.pick((0.02, 0.02, 1e-5)), (rows, blocks)).astype(np.float16)
    if for_xnnpack:  # it takes positive scales, and keeps 8 bits of each
        scales = (draw.rng.integers(1, 256, scales.shape) * 2.0 ** -draw.integer(6, 14)).astype(
            "f2"
        )
    own_scales = constant(scales.astype(draw.pick(("float16", "float16", "float32"))))
    weights = Tensor(values, constant=True, stored_as=dtype, blocks=Blocks(size, own_scales))
    return weights, replace(weights, stored_as="int4", blocks=Blocks(size, constant(scales)))


def blockwise_table_case(draw: Draw) -> list[Tensor]:
    rows = draw.integer(1, 6)
    table, usual = _blockwise(draw, rows, draw.pick((2, 6, 16, 32)), draw.integer(1, 3))
    y = blank("float32")
    for reference in ("tflite", "tflm"):
        draw.graph.exclude(reference, "it does not read the scales of blocks")
    if draw.chance(0.4):
        node, chosen = Node("DEQUANTIZE", [table], [y]), indices(range(rows))
    else:
        chosen = _chosen_rows(draw, table)
        node = Node("EMBEDDING_LOOKUP", [chosen, table], [y])
    return list(draw.graph.add(node, stand_in=[Node("EMBEDDING_LOOKUP", [chosen, usual], [y])]))


def blockwise_dense_case(draw: Draw) -> list[Tensor]:
    """XNNPACK takes only multiples of 32 in a block. tests/primitives/test_matmul.c has others."""
    size = draw.pick((32, 32, 32, 64, 96, 128))
    blocks = draw.size(max(draw.budget // 8 // size, 1))
    channels = 3 + draw.channels(2 * draw.budget // (size * blocks))
    weights, usual = _blockwise(draw, channels, size, blocks, for_xnnpack=True)
    x = product_input(draw, (*draw.shape(draw.integer(1, 2), 10), size * blocks), "float32")
    bias, activation, y = _float_bias(draw, channels), draw.activation(), blank("float32")
    options = {"keepNumDims": draw.chance(0.5), "asymmetricQuantizeInputs": draw.chance(0.5)}
    linear = y if activation == NONE else blank("float32")
    stand_in = [Node("FULLY_CONNECTED", [x, usual, bias], [linear], options)]
    if activation != NONE:
        stand_in.append(Node(ACTIVATION_OPS[activation], [linear], [y]))
    node = Node(
        "FULLY_CONNECTED",
        [x, weights, bias],
        [y],
        options | {"fusedActivationFunction": activation},
    )
    draw.graph.use_xnnpack()
    draw.graph.inexact()  # it adds the blocks in another order
    return list(draw.graph.add(node, stand_in=stand_in))
