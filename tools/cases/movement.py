"""Random PAD, TRANSPOSE, RESHAPE, STRIDED_SLICE, PACK and SHAPE nodes, on every type."""

from __future__ import annotations

import math

import numpy as np

from cases.draw import ALL_TYPES, Draw
from cases.flatbuffer import INDEX_TYPES, Shape, Tensor
from cases.graph import constant, indices

MASKS = ("beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask")


def _input(draw: Draw, rank: int, growth: int = 1) -> Tensor:
    """Of any type, and small enough to stay in the budget when it grows that many times."""
    dtype = draw.pick(ALL_TYPES)
    return draw.input(draw.shape(rank, draw.budget // growth // np.dtype(dtype).itemsize), dtype)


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


def pad_case(draw: Draw) -> list[Tensor]:
    rank = draw.integer(1, 5)
    x = _input(draw, rank, growth=2 * rank)
    paddings = draw.rng.choice([0, 0, 0, 1, 1, 2, 3], (rank, 2))
    return [draw.graph.move("PAD", x, indices(paddings, draw.pick(("int32", "int32", "int64"))))]


def transpose_case(draw: Draw) -> list[Tensor]:
    rank = draw.pick((1, 2, 2, 3, 3, 4, 4, 4, 5, 6))
    order = [axis - rank * draw.chance(0.15) for axis in draw.rng.permutation(rank)]
    return [draw.graph.move("TRANSPOSE", _input(draw, rank), indices(order))]


def reshape_case(draw: Draw) -> list[Tensor]:
    x = _input(draw, draw.integer(0, 5), growth=4)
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
    x = _input(draw, rank)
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
    x = _input(draw, draw.integer(1, 5))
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


def pack_case(draw: Draw) -> list[Tensor]:
    count, rank = draw.integer(1, 5), draw.integer(0, 4)
    first = _input(draw, rank, growth=count)
    sources = [constant if draw.chance(0.25) else draw.graph.input for _ in range(count - 1)]
    others = [make(draw.values(first.shape, first.dtype), first.quantization) for make in sources]
    if others and draw.chance(0.2):
        others.append(first)
    axis = draw.integer(-rank - 1, rank)
    return [draw.graph.move("PACK", first, *others, valuesCount=len(others) + 1, axis=axis)]


def _shape_of(draw: Draw, x: Tensor, dtype: str) -> Tensor:
    return draw.graph.node("SHAPE", [x], dtype, None, outType=INDEX_TYPES[dtype])


def shape_case(draw: Draw) -> list[Tensor]:
    x = _input(draw, draw.integer(1, 6), growth=4)
    return [_shape_of(draw, x, draw.pick(list(INDEX_TYPES)))]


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
    return [flatten_by_shape(draw, _input(draw, draw.integer(2, 5), growth=4))]
