"""Random operators that write by index, or work along sequences and diagonals."""

from __future__ import annotations

import numpy as np

from cases.draw import Draw
from cases.flatbuffer import Array, Node, Shape, Tensor
from cases.graph import indices

SHARES = {"update_slice": 3, "scatter_nd": 2, "segments": 2, "cumsum": 2}
INDEX_TYPES = ("int32", "int32", "int64")
PLAIN_TYPES = ("int8", "uint8", "int32", "int64", "float32")


def _data(draw: Draw, shape: Shape, dtype: str, like: Tensor | None = None) -> Tensor:
    """An input, with the quantization of another if that is given."""
    values: Array = (
        draw.values(shape, "float32").astype(dtype)
        if dtype == "float16"
        else draw.values(shape, dtype)
    )
    return draw.graph.input(values, like.quantization if like else draw.quantization(dtype))


def update_slice_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick((*PLAIN_TYPES, "int16", "bool", "float16"))
    shape = draw.shape(draw.integer(1, 5), draw.room(dtype))
    sizes = tuple(draw.pick((size, draw.integer(1, size))) for size in shape)
    start = np.array([draw.integer(-1, size) for size in shape], draw.pick(INDEX_TYPES))
    x = _data(draw, shape, dtype)
    update = _data(draw, sizes, dtype, x)
    return [draw.graph.move("DYNAMIC_UPDATE_SLICE", x, update, draw.source(0.3)(start))]


def scatter_nd_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick((*PLAIN_TYPES, "bool"))
    shape = draw.shape(draw.integer(1, 4), draw.room(dtype) // 2)
    depth, listed = draw.integer(1, len(shape)), draw.shape(draw.integer(1, 2), 6)
    places = draw.rng.integers(0, shape[:depth], (*listed, depth), np.int32)
    updates = _data(draw, (*listed, *shape[depth:]), dtype)
    inputs = [draw.source(0.4)(places), updates, indices(shape)]
    return [draw.graph.node("SCATTER_ND", inputs, dtype, updates.quantization)]


def sparse_to_dense_case(draw: Draw) -> list[Tensor]:
    dtype, index_type = draw.pick(PLAIN_TYPES), draw.pick(INDEX_TYPES)
    shape, count = draw.shape(draw.integer(1, 4), draw.room(dtype)), draw.size(12)
    places = np.asarray(draw.rng.integers(0, shape, (count, len(shape))), index_type)
    if len(shape) == 1 and draw.chance(0.5):
        places = places[:, 0]
    values = _data(draw, draw.pick(((), (count,))), dtype)
    default = _data(draw, (), dtype, values)
    inputs = [draw.source(0.4)(places), indices(shape, index_type), values, default]
    quantization = values.quantization
    return [draw.graph.node("SPARSE_TO_DENSE", inputs, dtype, quantization, validateIndices=False)]


def segments_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(("int32", "float32"))
    x = _data(draw, draw.shape(draw.integer(1, 3), draw.room(dtype)), dtype)
    kind = draw.pick(("", "SUM", "PROD", "MIN", "MAX"))
    if not kind:
        steps = [0, *draw.rng.integers(0, 2, x.shape[0] - 1)]
        return [draw.graph.move("SEGMENT_SUM", x, indices(np.cumsum(steps)))]
    count = draw.size(6)
    ids = draw.rng.integers(-1, count, x.shape[: draw.integer(1, len(x.shape))], np.int32)
    return [draw.graph.move(f"UNSORTED_SEGMENT_{kind}", x, draw.source(0.4)(ids), indices(count))]


def diagonal_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick((*PLAIN_TYPES, "int16"))
    *outer, rows, cols = draw.shape(draw.integer(2, 4), draw.room(dtype))
    diagonal = _data(draw, (*outer, min(rows, cols)), dtype)
    if draw.chance(0.5):
        return [draw.graph.move("MATRIX_DIAG", diagonal)]
    x = _data(draw, (*outer, rows, cols), dtype, diagonal)
    return [draw.graph.move("MATRIX_SET_DIAG", x, diagonal)]


def reverse_sequence_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(("uint8", "int16", "int32", "int64", "float32"))
    x = _data(draw, draw.shape(draw.integer(2, 5), draw.room(dtype)), dtype)
    sequence, batch = draw.rng.permutation(len(x.shape))[:2].tolist()
    lengths = draw.rng.integers(0, x.shape[sequence], x.shape[batch], endpoint=True)
    given = draw.source(0.4)(np.asarray(lengths, draw.pick(INDEX_TYPES)))
    return [draw.graph.move("REVERSE_SEQUENCE", x, given, seqDim=sequence, batchDim=batch)]


def cumsum_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(("int8", "int32", "int64", "float32", "float32"))
    x = draw.input(draw.shape(draw.integer(1, 4), draw.room(dtype)), dtype, narrow=True)
    axis = draw.integer(-len(x.shape), len(x.shape) - 1)
    options = {"exclusive": draw.chance(0.4), "reverse": draw.chance(0.4)}
    quantization = None
    if dtype == "int8":
        quantization = draw.fit(np.cumsum(x.centred(), axis) * x.scale, dtype)
    y = Tensor(np.zeros(x.shape, dtype), quantization)  # TFLite Micro needs its shape
    return list(draw.graph.add(Node("CUMSUM", [x, indices(axis)], [y], options)))


def bits_case(draw: Draw) -> list[Tensor]:
    op = draw.pick(("BITWISE_XOR", "RIGHT_SHIFT"))
    dtype = draw.pick(("int8", "uint8", "int16", "uint16", "int32", "uint32"))
    shape = draw.shape(draw.integer(1, 4), draw.room(dtype))
    other = tuple(draw.pick((size, size, 1)) for size in shape)
    b = draw.values(other, dtype) if op == "BITWISE_XOR" else draw.rng.integers(-2, 35, other)
    inputs = [draw.graph.input(draw.values(shape, dtype)), draw.source(0.3)(b.astype(dtype))]
    return [draw.graph.node(op, inputs, dtype, None)]


def bitcast_case(draw: Draw) -> list[Tensor]:
    """Nothing becomes float32, since a NaN's bits would not be stored as they are."""
    dtype = draw.pick(("uint8", "int16", "int32", "int64", "float32"))
    to = draw.pick(("int8", "int32", "int64"))
    ratio = np.dtype(to).itemsize // np.dtype(dtype).itemsize
    shape = (*draw.shape(draw.integer(1, 3), draw.room("int64")), *[ratio] * (ratio > 1))
    return [draw.graph.node("BITCAST", [draw.graph.input(draw.values(shape, dtype))], to, None)]
