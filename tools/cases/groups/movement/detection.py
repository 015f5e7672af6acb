"""Random TFLite_Detection_PostProcess nodes."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.draw import Draw, saturate
from cases.flatbuffer import Array, Node, Quantization, Tensor
from cases.graph import blank, indices

SHARES = {"detection": 8}
SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")


def _stored(real: Array, dtype: str, scale: float, zero: int) -> tuple[Array, Quantization | None]:
    if dtype == "float32":
        return np.asarray(real, np.float32), None
    return saturate(real / scale + zero, dtype), Quantization.of(scale, zero)


def _geometry(draw: Draw, boxes: int, dtype: str) -> tuple[Tensor, Tensor]:
    """Encodings and anchors, of one of four kinds."""
    rng = draw.rng
    encodings = rng.normal(0, draw.log_uniform(0.3, 5), (1, boxes, draw.pick((4, 4, 6))))
    anchors = np.hstack([rng.uniform(0, 1, (boxes, 2)), rng.uniform(0, 0.9, (boxes, 2))])
    kind = draw.pick(("plain", "plain", "grid", "ties", "extreme"))
    if kind == "grid":  # overlaps that equal the threshold, and boxes with no area
        encodings, anchors = 0 * encodings, np.rint(4 * anchors) / 4
    elif kind == "ties":  # centres halfway between two floats, but for the rounding of a tenth
        anchors[:, 2:] = 5 * rng.integers(1, 16, (boxes, 2)) / 64
        anchors[:, :2] = encodings[0, :, :2] / 10 * anchors[:, 2:] * rng.uniform(-1, 0, (boxes, 2))
        encodings[..., 2:] -= 25
    elif kind == "extreme" and dtype == "float32":
        encodings *= np.exp2(rng.integers(-30, 9, encodings.shape))
        anchors *= np.exp2(rng.integers(-140, 20, anchors.shape))
    zero = draw.integer(100, 200)
    make = draw.source(0.7)
    return (
        draw.graph.input(*_stored(encodings, dtype, draw.scale(0.02, 0.1), zero)),
        make(*_stored(anchors, dtype, draw.scale(0.004, 0.01), 0)),
    )


def _options(draw: Draw, classes: int) -> dict[str, Any]:
    scales = [10.0, 10.0, 5.0, 5.0] if draw.chance(0.7) else draw.rng.uniform(1, 12, 4).tolist()
    options: dict[str, Any] = {
        "max_detections": draw.size(24),
        "max_classes_per_detection": draw.pick((1, 1, draw.integer(1, min(classes + 1, 7)))),
        "nms_score_threshold": draw.pick((1e-8, -1.0, 0.0, 0.5, draw.rng.uniform(0, 1))),
        "nms_iou_threshold": draw.pick((0.6, 0.5, 1 / 3, 1.0, draw.rng.uniform(0.01, 0.6))),
        "num_classes": classes,
        **dict(zip(SCALES, scales, strict=True)),
    }
    if draw.chance(0.7):
        options["use_regular_nms"] = draw.chance(0.6)
    if draw.chance(0.6):
        options["detections_per_class"] = draw.size(8)
    return options


def detection_case(draw: Draw) -> list[Tensor]:
    graph, dtype = draw.graph, draw.pick(("uint8", "float32"))
    boxes = draw.integer(1, min(draw.budget // (8 if dtype == "uint8" else 16), 3000))
    classes = draw.size(min(2 * draw.budget // boxes // np.dtype(dtype).itemsize, 100))
    encodings, anchors = _geometry(draw, boxes, dtype)
    levels = draw.pick((3, 10, 1e6))  # few make many ties
    real = np.rint(draw.rng.uniform(-0.1, 1, (1, boxes, classes + draw.integer(0, 1))) * levels)
    score_type = draw.pick((dtype, dtype, dtype, "uint8"))
    scores = graph.input(*_stored(real / levels, score_type, 1 / 256, draw.pick((0, 20))))
    options = _options(draw, classes)
    most, asked = options["max_detections"], options["max_classes_per_detection"]
    shapes = ((1, most * asked, 4), (1, most * asked), (1, most * asked), (1,))
    outputs = [blank("float32", None, shape) for shape in shapes]
    graph.add(Node("TFLite_Detection_PostProcess", [encodings, scores, anchors], outputs, options))

    # The references leave the entries that they have no use for as they found them.
    *lists, count = outputs
    found, labels = int(count.values[0]), min(asked, classes)
    if options.get("use_regular_nms"):
        written = list(range(most))
    else:
        written = [box * asked + label for box in range(found) for label in range(labels)]
        if asked > 1:
            graph.exclude("tflm", "several classes for a detection")
    if len(written) == most * asked:
        return outputs
    return [*(graph.move("GATHER", x, indices(written), axis=1) for x in lists if written), count]
