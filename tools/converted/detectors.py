"""Single-shot detectors, up to their boxes and scores. The converter cannot make the last step,
TFLite_Detection_PostProcess, from Keras layers.
"""

from __future__ import annotations

from typing import Any

from .blocks import (
    EFFICIENTNET_LITE0,
    MOBILENET_V2,
    anchor_rows,
    enlarged,
    inverted_residuals,
    keras,
    layers,
    normalized,
    separable,
)

COCO_CLASSES = 90


def ssdlite() -> Any:
    """On MobileNet v2, with 1,917 anchors."""
    image = keras.Input((300, 300, 3), batch_size=1)
    stages, expansions = inverted_residuals(image, MOBILENET_V2)
    maps = [expansions[5], normalized(layers.Conv2D(1280, 1), stages[-1])]
    for width in (512, 256, 256, 128):
        maps.append(separable(normalized(layers.Conv2D(width // 2, 1), maps[-1]), width, 2))

    def head(values: int) -> Any:
        predictions = [
            layers.Conv2D(anchors * values, 1)(normalized(layers.DepthwiseConv2D(3, 1, "same"), x))
            for x, anchors in zip(maps, (3, 6, 6, 6, 6, 6), strict=True)
        ]
        return anchor_rows(predictions, values)

    return keras.Model(image, [head(4), keras.ops.sigmoid(head(COCO_CLASSES + 1))])


def efficientdet_lite() -> Any:
    """Lite0: three BiFPN cells over five levels, heads that the levels share, 19,206 anchors."""
    width, anchors = 64, 9

    def narrowed(x: Any) -> Any:
        return x if x.shape[-1] == width else normalized(layers.Conv2D(width, 1), x, None)

    def halved(x: Any) -> Any:
        return layers.MaxPooling2D(3, 2, "same")(narrowed(x))

    def fused(*inputs: Any) -> Any:
        x = layers.ReLU(6)(layers.Add()([narrowed(x) for x in inputs]))
        return normalized(layers.SeparableConv2D(width, 3, 1, "same"), x, None)

    def cell(levels: list[Any]) -> list[Any]:
        down = [levels[-1]]
        for x in reversed(levels[:-1]):
            down.insert(0, fused(x, enlarged(down[0], x)))
        up = [down[0]]
        for x, y in zip(levels[1:-1], down[1:-1], strict=True):
            up.append(fused(x, y, halved(up[-1])))
        return [*up, fused(levels[-1], halved(up[-1]))]

    def head(levels: list[Any], values: int) -> Any:
        for _ in range(3):
            shared = layers.SeparableConv2D(width, 3, 1, "same")
            levels = [normalized(shared, x) for x in levels]
        last = layers.SeparableConv2D(anchors * values, 3, 1, "same")
        return anchor_rows([last(x) for x in levels], values)

    image = keras.Input((320, 320, 3), batch_size=1)
    stages, _ = inverted_residuals(image, EFFICIENTNET_LITE0)
    levels = [stages[2], stages[4], stages[6]]
    for _ in range(2):
        levels.append(halved(levels[-1]))
    for _ in range(3):
        levels = cell(levels)
    return keras.Model(image, [head(levels, 4), keras.ops.sigmoid(head(levels, COCO_CLASSES))])


def blazeface() -> Any:
    """For a front camera, with 896 anchors."""

    def block(x: Any, widths: tuple[int, ...], stride: int) -> Any:
        y = x
        for i, width in enumerate(widths):
            y = layers.DepthwiseConv2D(5, 1 if i else stride, "same")(y)
            y = normalized(layers.Conv2D(width, 1), y, "relu" if i + 1 < len(widths) else None)
        if stride > 1:
            x = layers.MaxPooling2D()(x)
            x = keras.ops.pad(x, ((0, 0), (0, 0), (0, 0), (0, widths[-1] - x.shape[-1])))
        return layers.ReLU()(x + y)

    image = keras.Input((128, 128, 3), batch_size=1)
    x = normalized(layers.Conv2D(24, 5, 2, "same"), image, "relu")
    stages = []
    for widths, strides in (
        ((24,), (1, 1)),
        ((48,), (2, 1, 1)),
        ((24, 96), (2, 1, 1)),
        ((24, 96), (2, 1, 1)),
    ):
        for stride in strides:
            x = block(x, widths, stride)
        stages.append(x)

    def head(values: int) -> Any:
        maps = [layers.Conv2D(2 * values, 1)(stages[-2]), layers.Conv2D(6 * values, 1)(stages[-1])]
        return anchor_rows(maps, values)

    return keras.Model(image, [head(16), head(1)])
