"""Layers and trunks that several networks share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

keras = tf.keras
layers = keras.layers

# A stage of inverted residuals: expansion, kernel size, first stride, width, repeats.
Stage = tuple[int, int, int, int, int]

EFFICIENTNET_LITE0: list[Stage] = [
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
]
MOBILENET_V2: list[Stage] = [
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 3, 2, 32, 3),
    (6, 3, 2, 64, 4),
    (6, 3, 1, 96, 3),
    (6, 3, 2, 160, 3),
    (6, 3, 1, 320, 1),
]


def normalized(layer: Any, x: Any, activation: str | None = "relu6") -> Any:
    """The layer, a batch normalization that the converter folds into it, and the activation."""
    x = layers.BatchNormalization()(layer(x))
    return layers.Activation(activation)(x) if activation else x


def separable(x: Any, width: int, stride: int = 1, activation: str = "relu6") -> Any:
    """MobileNet v1's block."""
    x = normalized(layers.DepthwiseConv2D(3, stride, "same"), x, activation)
    return normalized(layers.Conv2D(width, 1), x, activation)


def inverted_residuals(image: Any, stages: Sequence[Stage]) -> tuple[list[Any], list[Any]]:
    """The trunk of MobileNet v2 or EfficientNet-Lite: each stage's output and first expansion."""
    x = normalized(layers.Conv2D(32, 3, 2, "same"), image)
    outputs, expansions = [], []
    for expansion, size, stride, width, repeats in stages:
        for repeat in range(repeats):
            y = normalized(layers.Conv2D(expansion * x.shape[-1], 1), x) if expansion > 1 else x
            if not repeat:
                expansions.append(y)
            y = normalized(layers.DepthwiseConv2D(size, 1 if repeat else stride, "same"), y)
            y = normalized(layers.Conv2D(width, 1), y, None)
            x = x + y if repeat else y
        outputs.append(x)
    return outputs, expansions


def enlarged(x: Any, like: Any) -> Any:
    """By RESIZE_NEAREST_NEIGHBOR, as detectors are exported. UpSampling2D would become TILE."""
    return layers.Resizing(*like.shape[1:3], "nearest")(x)


def anchor_rows(maps: Sequence[Any], values: int) -> Any:
    """Joins a detector's maps of predictions into one row of `values` for each anchor."""
    return layers.Concatenate(axis=1)([layers.Reshape((-1, values))(x) for x in maps])
