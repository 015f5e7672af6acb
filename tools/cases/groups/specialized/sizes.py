"""Sizes that depend on data: shapes that inputs give, and lists whose length a run decides."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cases.draw import Draw
from cases.families import find_families
from cases.flatbuffer import Node, Tensor
from cases.graph import blank, constant, indices
from cases.groups.specialized.suppression import boxes_and_scores, suppress

SHARES = {"shape_input": 4, "where": 3}

# Families whose last node has sizes in constants, and which inputs those are.
SIZED_FAMILIES = {
    "reshape": (1,),
    "transpose": (1,),
    "slice": (1, 2),
    "strided_slice": (1, 2, 3),
    "tile": (1,),
    "pad": (1,),
    "topk": (1,),
    "transpose_conv": (0,),
    "scatter_nd": (2,),
}


def shape_input_case(draw: Draw) -> Sequence[Tensor]:
    """Another family's case, with some of those constants made inputs of the model."""
    name = draw.pick(tuple(SIZED_FAMILIES))
    outputs = find_families()[name].make(draw)
    node = draw.graph.nodes[-1]
    node.inputs = [
        draw.graph.input(x.values) if x and x.constant and i in SIZED_FAMILIES[name] else x
        for i, x in enumerate(node.inputs)
    ]
    return outputs


def _sparse_input(draw: Draw, rank: int, dtype: str) -> Tensor:
    shape = draw.shape(rank, max(draw.room("int64") // rank, 2**rank))
    kept = draw.rng.random(shape) < draw.pick((0, 0.1, 0.5, 0.5, 1))
    return draw.graph.input(np.where(kept, draw.values(shape, dtype), 0).astype(dtype))


def where_case(draw: Draw) -> list[Tensor]:
    """Alone, or followed as in a boolean mask."""
    dtype = draw.pick(("bool", "bool", "int8", "uint8", "int32", "uint32", "int64", "float32"))
    mask = _sparse_input(draw, draw.integer(1, 3), dtype)
    places = draw.graph.node("WHERE", [mask], "int64", None)
    if draw.chance(0.3):
        return [places]
    x = draw.input((*mask.shape, draw.integer(1, 4)), draw.pick(("int8", "float32")))
    if len(mask.shape) > 1:
        chosen = draw.graph.move("GATHER_ND", x, places)
    else:
        chosen = draw.graph.move(
            "GATHER", x, draw.graph.move("RESHAPE", places, indices([-1])), axis=0
        )
    if x.dtype == "float32":
        one = constant(np.ones(x.shape[-1], np.float32))
        chosen = draw.graph.move("ADD", chosen, one, fusedActivationFunction=0)
    return [chosen, draw.graph.node("SHAPE", [chosen], "int32", None, outType=2)]


def unique_case(draw: Draw) -> Sequence[Tensor]:
    dtype = draw.pick(("int8", "uint8", "int16", "int32", "int64", "float32"))
    pool = draw.values((draw.size(40),), dtype)
    x = draw.graph.input(draw.rng.choice(pool, draw.size(draw.room("int64"))))
    index_type, code = draw.pick((("int32", 2), ("int64", 4)))
    return draw.graph.add(
        Node("UNIQUE", [x], [blank(dtype), blank(index_type)], {"idxOutType": code})
    )


def chosen_boxes_case(draw: Draw) -> list[Tensor]:
    """What TensorFlow's converter makes of non_max_suppression(): a slice by the count."""
    boxes, scores = boxes_and_scores(draw)
    chosen, *_, count = suppress(draw, boxes, scores)
    size = draw.graph.move("RESHAPE", count, indices([1]))
    valid = blank("int32", None, ())  # the references believe any shape that a SLICE declares
    if draw.chance(0.5):
        draw.graph.add(Node("SLICE", [chosen, indices([0]), size], [valid]))
    else:
        draw.graph.add(Node("STRIDED_SLICE", [chosen, indices([0]), size, indices([1])], [valid]))
    return [valid, draw.graph.move("GATHER", boxes, valid, axis=0)]


def bucketize_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(("float32", "int32", "int64"))
    values = draw.rng.normal(0, 10, draw.shape(draw.integer(1, 3), draw.room(dtype))).round(1)
    boundaries = np.sort(draw.rng.normal(0, 10, draw.size(30)).round())
    x = draw.graph.input(values.astype(dtype))
    return [draw.graph.node("BUCKETIZE", [x], "int32", None, boundaries=boundaries.tolist())]
