"""Random NON_MAX_SUPPRESSION_V4 and V5 nodes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cases.draw import Draw
from cases.flatbuffer import Node, Tensor
from cases.graph import blank, indices

SHARES = {"suppression": 4}


def boxes_and_scores(draw: Draw) -> tuple[Tensor, Tensor]:
    """A coarse grid gives flipped and empty boxes, and few levels give equal scores."""
    count = draw.integer(1, draw.room("float32") // 5)
    grid, levels = draw.pick((4, 1e6)), draw.pick((3, 10, 1e6))
    boxes = np.rint(draw.rng.uniform(0, 1, (count, 4)) * grid) / grid
    scores = np.rint(draw.rng.uniform(-0.1, 1, count) * levels) / levels
    return draw.graph.input(boxes.astype(np.float32)), draw.graph.input(scores.astype(np.float32))


def suppress(draw: Draw, boxes: Tensor, scores: Tensor) -> Sequence[Tensor]:
    """The indices, for V5 the scores, and the count."""
    settings = [
        draw.pick((0.5, 1.0, 1 / 3, draw.rng.uniform(0, 0.8))),
        draw.pick((-np.inf, 0.0, 0.5, draw.rng.uniform(0, 1))),
    ]
    op, types = "NON_MAX_SUPPRESSION_V4", ["int32", "int32"]
    if draw.chance(0.5):
        op, types = "NON_MAX_SUPPRESSION_V5", ["int32", "float32", "int32"]
        settings.append(draw.pick((0.0, 0.5, draw.log_uniform(0.01, 2))))
    scalars = [draw.source(0.7)(np.array(each, np.float32)) for each in settings]
    inputs = [boxes, scores, indices(draw.size(40)), *scalars]
    return draw.graph.add(Node(op, inputs, [blank(dtype) for dtype in types]))


def suppression_case(draw: Draw) -> Sequence[Tensor]:
    return suppress(draw, *boxes_and_scores(draw))
