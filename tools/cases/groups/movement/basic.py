"""Random nodes that reshape, slice, transpose or describe a tensor, on every type."""

from __future__ import annotations

import math

import numpy as np

from cases.draw import ALL_TYPES, Draw
from cases.flatbuffer import TYPE_CODES, Node, Shape, Tensor
from cases.graph import blank, constant, indices

MASKS = ("beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask")
SHARES = {"strided_slice": 2, "slice": 2}


def any_input(draw: Draw, rank: int, growth: int = 1) -> Tensor:
    """Of any type, and small enough to stay in the budget when it grows that many times."""
    dtype = draw.pick(ALL_TYPES)
    return draw.input(draw.shape(rank, draw.room(dtype) // growth), dtype)


def like(draw: Draw, x: Tensor, shape: Shape) -> Tensor:
    """An input or a constant with the type and quantization of another tensor."""
    make = draw.source(0.3)
    return make(draw.values(shape, x.dtype), x.quantization)


def index_type(draw: Draw) -> str:
    return draw.pick(("int32", "int32", "int64"))


def either_end(draw: Draw, axis: int, rank: int) -> int:
    return axis - rank * draw.chance(0.3)


def regrouped(draw: Draw, elements: int) -> Shape:
    """A random shape with exactly that many elements."""
    sizes = []
    for _ in range(draw.integer(0, 4)):
        sizes.append(draw.pick([size for size in range(1, 71) if elements % size == 0]))
        elements //= sizes[-1]
    return (*sizes, elements)


def reshape(draw: Draw, x: Tensor, shape: Shape) -> Tensor:
    """The shape goes in an input or in the option, and one of its sizes may be left as -1."""
    sizes = list(shape)
    if draw.chance(0.4):
        sizes[draw.integer(0, len(sizes) - 1)] = -1
    if draw.chance(0.3):
        return draw.graph.move("RESHAPE", x, newShape=sizes)
    return draw.graph.move("RESHAPE", x, indices(sizes))


def transpose_case(draw: Draw) -> list[Tensor]:
    rank = draw.pick((1, 2, 2, 3, 3, 4, 4, 4, 5, 6))
    order = [axis - rank * draw.chance(0.15) for axis in draw.rng.permutation(rank)]
    return [draw.graph.move("TRANSPOSE", any_input(draw, rank), indices(order))]


def reshape_case(draw: Draw) -> list[Tensor]:
    x = any_input(draw, draw.integer(0, 5), growth=4)
    if x.values.size == 1 and draw.chance(0.5):
        return [draw.graph.move("RESHAPE", x, indices([]))]
    return [reshape(draw, x, regrouped(draw, x.values.size))]


def _range(draw: Draw, size: int) -> tuple[int, int, int]:
    """Begin, end and stride along one axis. The range is seldom empty."""
    stride = draw.pick((1, 1, 1, 2, 3, -1, -1, -2, -3))
    first, last = draw.integer(0, size // 3), draw.integer(size // 2, size - 1)
    begin, end = (first, last + 1) if stride > 0 else (last, first - 1)
    if draw.chance(0.02):
        return begin, begin, stride
    # An end outside the axis is clamped; -1 would mean its last element.
    if end == size:
        end += draw.pick((0, 5))
    elif end < 0 or draw.chance(0.3):
        end -= size
    return begin - size * draw.chance(0.3), end, stride


def strided_slice_case(draw: Draw) -> list[Tensor]:
    rank = draw.integer(1, 5)
    x = any_input(draw, rank)
    masks = dict.fromkeys(MASKS, 0)
    entries: list[tuple[int, int, int]] = []
    axis = new_axes = 0
    while axis < rank:
        bit = 1 << len(entries)
        size = x.shape[axis]
        if rank + new_axes < 5 and draw.chance(0.12):
            masks["newAxisMask"] |= bit
            entries.append((0, 0, 1))
            new_axes += 1
            continue
        if not masks["ellipsisMask"] and draw.chance(0.12):
            masks["ellipsisMask"] = bit
            entries.append((0, 0, 1))
            axis += draw.integer(1, rank - axis)
            continue
        if draw.chance(0.15):
            masks["shrinkAxisMask"] |= bit
            position = draw.integer(-size, size - 1)
            entries.append((position, position + 1, 1))
        else:
            masks["beginMask"] |= bit * draw.chance(0.25)
            masks["endMask"] |= bit * draw.chance(0.25)
            entries.append(_range(draw, size))
        axis += 1
        if not masks["ellipsisMask"] and draw.chance(0.08):
            break  # the remaining axes are taken whole
    lists = [indices(column) for column in zip(*entries, strict=True)]
    return [draw.graph.move("STRIDED_SLICE", x, *lists, **masks)]


def offset_slice_case(draw: Draw) -> list[Tensor]:
    """With `offset`, each end is counted from its begin.

    The reference then sizes its output from the ends alone. It copies another number of elements,
    and gives garbage or faults, if a mask or a clamp moves an end, so there is none of that here.
    """
    x = any_input(draw, draw.integer(1, 5))
    entries, shrunk = [], 0
    for axis, size in enumerate(x.shape):
        begin = draw.integer(0, size - 1)
        if draw.chance(0.15):
            shrunk |= 1 << axis
            entries.append((begin, 1, 1))
        elif begin > size // 2:
            entries.append((begin, -draw.integer(1, begin), -draw.size(3)))
        else:
            entries.append((begin, draw.integer(1, size - begin), draw.size(3)))
    lists = [indices(column) for column in zip(*entries, strict=True)]
    return [draw.graph.move("STRIDED_SLICE", x, *lists, offset=True, shrinkAxisMask=shrunk)]


def slice_case(draw: Draw) -> list[Tensor]:
    x = any_input(draw, draw.integer(1, 5))
    begin = [draw.pick((0, draw.integer(0, size - 1))) for size in x.shape]
    rooms = [size - first for size, first in zip(x.shape, begin, strict=True)]
    late, dtype = draw.chance(0.4), index_type(draw)
    sizes = [draw.pick((room, room if late else -1, draw.integer(0, room))) for room in rooms]
    start = (draw.graph.input if late else constant)(np.array(begin, dtype))
    shape = tuple(room if size < 0 else size for size, room in zip(sizes, rooms, strict=True))
    output = blank(x.dtype, x.quantization, shape)  # the references believe it
    return [*draw.graph.add(Node("SLICE", [x, start, indices(sizes, dtype)], [output]))]


def squeeze_case(draw: Draw) -> list[Tensor]:
    shape = tuple(draw.pick((1, size)) for size in draw.shape(draw.integer(1, 6), 40))
    x = draw.input(shape, draw.pick(ALL_TYPES))
    ones = [axis for axis, size in enumerate(shape) if size == 1 and draw.chance(0.5)]
    axes = [either_end(draw, axis, len(shape)) for axis in ones]
    return [draw.graph.move("SQUEEZE", x, squeezeDims=axes)]


def expand_dims_case(draw: Draw) -> list[Tensor]:
    rank = draw.integer(0, 5)
    axis = draw.integer(-rank - 1, rank)
    position = indices(np.full(draw.pick(((), (1,))), axis), index_type(draw))
    return [draw.graph.move("EXPAND_DIMS", any_input(draw, rank, growth=8), position)]


def reverse_case(draw: Draw) -> list[Tensor]:
    """The references reverse only axes that are next to one another."""
    rank = draw.integer(1, 6)
    first = draw.integer(0, rank - 1)
    axes = range(first, draw.pick((first, draw.integer(first, rank - 1))) + 1)
    named = indices([either_end(draw, axis, rank) for axis in axes])
    return [draw.graph.move("REVERSE_V2", any_input(draw, rank), named)]


def rank_case(draw: Draw) -> list[Tensor]:
    return [draw.graph.node("RANK", [any_input(draw, draw.integer(0, 6), 8)], "int32", None)]


def broadcast_args_case(draw: Draw) -> list[Tensor]:
    shape, dtype = draw.shape(draw.integer(1, 6)), index_type(draw)
    lists = [[draw.pick((1, size)) for size in shape[draw.size(len(shape)) - 1 :]] for _ in "ab"]
    return [draw.graph.move("BROADCAST_ARGS", *(indices(sizes, dtype) for sizes in lists))]


def range_case(draw: Draw) -> list[Tensor]:
    start, delta = draw.rng.uniform(-100, 100), draw.pick((-1, 1)) * draw.log_uniform(1, 30)
    limit = start + delta * draw.pick((draw.integer(0, 30), draw.rng.uniform(0, 30)))
    dtype = draw.pick(("int32", "int64", "float32"))
    return [draw.graph.move("RANGE", *(indices(value, dtype) for value in (start, limit, delta)))]


def _shape_of(draw: Draw, x: Tensor, dtype: str) -> Tensor:
    return draw.graph.node("SHAPE", [x], dtype, None, outType=TYPE_CODES[dtype])


def shape_case(draw: Draw) -> list[Tensor]:
    x = any_input(draw, draw.integer(1, 6), growth=4)
    return [_shape_of(draw, x, draw.pick(list(TYPE_CODES)))]


def flatten_by_shape(draw: Draw, x: Tensor) -> Tensor:
    """SHAPE, STRIDED_SLICE, PACK and RESHAPE: how a converter keeps the first sizes free."""
    graph = draw.graph
    shape = _shape_of(draw, x, "int32")
    kept = draw.integer(1, min(2, len(x.shape) - 1))
    sizes = [
        graph.move("STRIDED_SLICE", shape, *map(indices, ([i], [i + 1], [1])), shrinkAxisMask=1)
        for i in range(kept)
    ]
    rest = indices(draw.pick((-1, math.prod(x.shape[kept:]))))
    return graph.move("RESHAPE", x, graph.move("PACK", *sizes, rest, valuesCount=kept + 1))


def shape_chain_case(draw: Draw) -> list[Tensor]:
    return [flatten_by_shape(draw, any_input(draw, draw.integer(2, 5), growth=4))]
