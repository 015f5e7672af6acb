"""Random nodes of StableHLO's operators on windows, and of DILATE."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cases.draw import Draw
from cases.flatbuffer import Node, Shape, Subgraph, Tensor
from cases.graph import blank, indices

SHARES = {"window_gather": 2, "window_scatter": 2, "window_reduce": 2}
TYPES = ("float32", "float32", "int8", "uint8", "int16", "int32", "int64")

# The operators of a combining subgraph: StableHLO's own, and those that converters now write.
COMBINERS = {
    "STABLEHLO_ADD": "ADD",
    "STABLEHLO_MULTIPLY": "MUL",
    "STABLEHLO_MINIMUM": "MINIMUM",
    "STABLEHLO_MAXIMUM": "MAXIMUM",
}


def _operand(draw: Draw, dtype: str, growth: int) -> Tensor:
    rank = draw.integer(1, 4)
    shape = draw.shape(rank, max(draw.room(dtype) // growth, 2**rank))
    return draw.graph.input(draw.values(shape, dtype))


def _scalar(draw: Draw, x: Tensor) -> Tensor:
    return draw.source(0.5)(draw.values((), x.dtype))


def _combiner(op: str, dtype: str) -> Subgraph:
    """With no operator, the second value replaces the first."""
    old, new, result = (blank(dtype, None, ()) for _ in range(3))
    return Subgraph(
        [Node(op, [old, new], [result])] if op else [], [old, new], [result if op else new]
    )


@dataclass(frozen=True)
class _Windows:
    sizes: list[int]  # by axis of the operand
    dropped: list[int]
    started: list[int]
    window_axes: list[int]
    shape: Shape  # of the list of windows
    starts: Tensor
    vector_axis: int


def _windows(draw: Draw, x: Tensor, reach: int) -> _Windows:
    """Starts lie up to `reach` beyond either end."""
    rank = len(x.shape)
    dropped = [axis for axis in range(rank) if draw.chance(0.4)]
    sizes = [1 if axis in dropped else draw.integer(1, size) for axis, size in enumerate(x.shape)]
    started = draw.rng.permutation(rank)[: draw.integer(1, rank)].tolist()
    listed = draw.shape(draw.integer(1, 2), 6)
    ends = np.array([x.shape[axis] for axis in started])
    starts = draw.rng.integers(-reach, ends + reach, (*listed, len(started)))
    vector_axis = draw.pick((len(listed), draw.integer(0, len(listed))))
    starts = np.moveaxis(starts, -1, vector_axis).astype(draw.pick(("int32", "int64")))
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    window_axes = sorted(draw.rng.permutation(len(kept) + len(listed))[: len(kept)].tolist())
    along, through = iter(kept), iter(listed)
    shape = tuple(
        next(along if axis in window_axes else through) for axis in range(len(kept) + len(listed))
    )
    return _Windows(
        sizes, dropped, started, window_axes, shape, draw.source(0.3)(starts), vector_axis
    )


def window_gather_case(draw: Draw) -> list[Tensor]:
    x = _operand(draw, draw.pick(TYPES), 4)
    windows = _windows(draw, x, reach=1)
    if windows.starts.values.min() < 0:
        draw.graph.exclude("tflite", "a negative start is outside the operand")
    options = {
        "offsetDims": windows.window_axes,
        "collapsedSliceDims": windows.dropped,
        "startIndexMap": windows.started,
        "indexVectorDim": windows.vector_axis,
        "sliceSizes": windows.sizes,
    }
    y = blank(x.dtype, None, windows.shape)
    return list(draw.graph.add(Node("STABLEHLO_GATHER", [x, windows.starts], [y], options)))


def window_scatter_case(draw: Draw) -> list[Tensor]:
    """The references take only StableHLO's own operators in the subgraph."""
    x = _operand(draw, draw.pick((*TYPES, "bool")), 4)
    windows = _windows(draw, x, reach=1)
    if windows.starts.values.min() < 0:
        draw.graph.exclude("tflite", "a negative start is outside the operand")
    options = {
        "updateWindowDims": windows.window_axes,
        "insertedWindowDims": windows.dropped,
        "scatterDimsToOperandDims": windows.started,
        "indexVectorDim": windows.vector_axis,
    }
    inputs = [x, windows.starts, draw.graph.input(draw.values(windows.shape, x.dtype))]
    op, key = (
        "" if x.dtype == "bool" else draw.pick(("", "", *COMBINERS)),
        "updateComputationSubgraphIndex",
    )
    usual = Node(
        "STABLEHLO_SCATTER",
        inputs,
        [blank(x.dtype, None, x.shape)],
        options,
        calls={key: _combiner(op, x.dtype)},
    )
    node = replace(usual, calls={key: _combiner(draw.pick((op, COMBINERS.get(op, ""))), x.dtype)})
    return list(draw.graph.add(node, stand_in=[usual]))


def _margins(draw: Draw, x: Tensor) -> list[tuple[int, int]]:
    """Before and after each axis. Negative ones leave at least one element."""
    return [
        (draw.integer(-(size // 3), 2), draw.integer(-(size // 3), 2))
        if draw.chance(0.5)
        else (0, 0)
        for size in x.shape
    ]


def window_reduce_case(draw: Draw) -> list[Tensor]:
    x = _operand(draw, draw.pick((*TYPES, "bool")), 8)
    op = draw.pick(
        ("LOGICAL_AND", "LOGICAL_OR") if x.dtype == "bool" else (*COMBINERS, *COMBINERS.values())
    )
    options = {
        "windowDimensions": [draw.integer(1, min(3, max(size // 3, 1))) for size in x.shape],
        "windowStrides": [draw.pick((1, 1, 2, 3)) for _ in x.shape],
        "baseDilations": [draw.pick((1, 1, 1, 2)) for _ in x.shape],
        "windowDilations": [draw.pick((1, 1, 2)) for _ in x.shape],
        "padding": [margin for pair in _margins(draw, x) for margin in pair],
    }
    calls = {"bodySubgraphIndex": _combiner(op, x.dtype)}
    node = Node(
        "STABLEHLO_REDUCE_WINDOW", [x, _scalar(draw, x)], [blank(x.dtype)], options, calls=calls
    )
    return list(draw.graph.add(node))


def spread_case(draw: Draw) -> list[Tensor]:
    x = _operand(draw, draw.pick(TYPES), 8)
    steps = [draw.pick((1, 1, 2, 3)) for _ in x.shape]
    if draw.chance(0.3):
        return [draw.graph.move("DILATE", x, indices(steps), _scalar(draw, x))]
    low, high = zip(*_margins(draw, x), strict=True)
    options = {
        "edgePaddingLow": low,
        "edgePaddingHigh": high,
        "interiorPadding": [step - 1 for step in steps],
    }
    return [draw.graph.move("STABLEHLO_PAD", x, _scalar(draw, x), **options)]
