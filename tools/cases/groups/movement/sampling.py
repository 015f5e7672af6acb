"""Random nodes that gather or resize."""

from __future__ import annotations

import numpy as np

from cases.draw import ALL_TYPES, Draw
from cases.flatbuffer import Array, Node, Quantization, Tensor
from cases.graph import blank, constant, indices, int4_constant
from cases.groups.movement.basic import any_input, either_end, index_type, like

SHARES = {"gather": 2, "bilinear": 5, "nearest": 2}


def _positions(draw: Draw, values: Array, dtype: str) -> Tensor:
    return draw.source(0.3)(np.asarray(values, dtype))


def gather_case(draw: Draw) -> list[Tensor]:
    rank = draw.integer(1, 5)
    x, axis = any_input(draw, rank, growth=2), draw.integer(0, rank - 1)
    shared = draw.pick((0, draw.integer(0, axis)))
    shape = (*x.shape[:shared], *draw.shape(draw.integer(0, 2), 2 * x.shape[axis]))
    dtype = draw.pick(("int32", "int32", "int64", "int16"))
    chosen = _positions(draw, draw.rng.integers(0, min(x.shape[axis], 2**15), shape), dtype)
    batch = either_end(draw, shared, len(shape)) if shared < len(shape) else shared
    return [
        draw.graph.move("GATHER", x, chosen, axis=either_end(draw, axis, rank), batchDims=batch)
    ]


def gather_nd_case(draw: Draw) -> list[Tensor]:
    rank = draw.integer(1, 5)
    x, depth = any_input(draw, rank, growth=2), draw.integer(1, rank)
    limits = np.minimum(x.shape[:depth], 2**15)
    values = draw.rng.integers(0, limits, (*draw.shape(draw.integer(0, 3), 6), depth))
    dtype = draw.pick(("int32", "int32", "int64", "int16"))
    return [draw.graph.move("GATHER_ND", x, _positions(draw, values, dtype))]


def embedding_case(draw: Draw) -> list[Tensor]:
    """The table is copied, or it has a scale for all or for each row and gives float32."""
    shape = draw.shape(draw.integer(2, 4), draw.budget // 4)
    chosen = _positions(draw, draw.rng.integers(0, shape[0], draw.size(4)), "int32")
    dtype = draw.pick(("float32", "int8", "int8", "int8", "uint8", "int4"))
    scales = Quantization.of([draw.scale() for _ in range(draw.pick((1, shape[0])))])
    if dtype == "int4":
        table = int4_constant(draw.rng.integers(-8, 8, shape), scales)
        if table.values[0].size % 2:
            draw.graph.exclude("litert", "int4 rows of odd length")
    elif dtype == "float32" or draw.chance(0.3):
        table = like(draw, blank(dtype, draw.quantization(dtype)), shape)
        return [draw.graph.node("EMBEDDING_LOOKUP", [chosen, table], dtype, table.quantization)]
    else:
        table = constant(draw.values(shape, dtype), scales)
    return [draw.graph.node("EMBEDDING_LOOKUP", [chosen, table], "float32", None)]


def gather_int4_case(draw: Draw) -> list[Tensor]:
    """No reference hands over an int4 tensor, so the result is read by EMBEDDING_LOOKUP."""
    rows, columns, count = draw.integer(2, 9), 2 * draw.size(20), draw.integer(2, 4)
    table = int4_constant(draw.rng.integers(-8, 8, (rows, columns)), Quantization.of(draw.scale()))
    chosen = _positions(draw, draw.rng.integers(0, rows, count), "int32")
    gathered = Tensor(np.zeros((count, columns), np.int8), table.quantization, stored_as="int4")
    draw.graph.nodes.append(Node("GATHER", [table, chosen], [gathered], {"axis": 0}))
    return [draw.graph.node("EMBEDDING_LOOKUP", [indices(range(count)), gathered], "float32", None)]


def one_hot_case(draw: Draw) -> list[Tensor]:
    depth, rank, dtype = draw.size(12), draw.integer(0, 3), draw.pick(ALL_TYPES)
    values = draw.rng.integers(-1, depth + 1, draw.shape(rank, 12))
    on = like(draw, blank(dtype, draw.quantization(dtype)), ())
    inputs = [_positions(draw, values, index_type(draw)), indices(depth), on, like(draw, on, ())]
    return [draw.graph.node("ONE_HOT", inputs, dtype, on.quantization, axis=draw.integer(-1, rank))]


def _strays(size: int, new: int, *, corners: bool, centres: bool) -> bool:
    """Whether the rounded step of section 6.6 takes the last position past the input."""
    inset = corners and new > 1
    step = (1024 * (size - inset) + (new - inset) // 2) // (new - inset)
    return (new - 1) * step + (step // 2 - 512) * centres >= 1024 * size


def _resize(draw: Draw, op: str, x: Tensor) -> Tensor:
    modes = [(False, False), (True, False), (False, True), (True, True)]
    corners, centres = draw.pick(modes[: 3 if op == "RESIZE_BILINEAR" else 4])
    factor, sizes = draw.pick((None, None, 2, 2, 4)), list[int]()
    for size in x.shape[1:3]:
        new = (size - corners) * factor + corners if factor else draw.integer(1, 3 * size + 2)
        if x.values.size < 40 and not sizes and draw.chance(0.3):
            new = draw.pick((32, 64)) * (size - corners) + corners
        while _strays(size, new, corners=corners, centres=centres):
            new -= 1
        sizes.append(new)
    return draw.graph.move(op, x, indices(sizes), alignCorners=corners, halfPixelCenters=centres)


def _resize_case(draw: Draw, op: str) -> list[Tensor]:
    dtype = draw.pick(("int8", "int8", "uint8", "uint8", "int16", "float32"))
    shape = draw.shape(3, draw.room(dtype) // 4)
    return [_resize(draw, op, draw.input((draw.pick((1, 1, 1, 2)), *shape), dtype))]


def bilinear_case(draw: Draw) -> list[Tensor]:
    return _resize_case(draw, "RESIZE_BILINEAR")


def nearest_case(draw: Draw) -> list[Tensor]:
    return _resize_case(draw, "RESIZE_NEAREST_NEIGHBOR")


def _resize_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if len(x.shape) != 4 or 4 * x.values.size > draw.budget:
        return None
    return _resize(draw, draw.pick(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")), x)


LAYERS = [_resize_layer]
