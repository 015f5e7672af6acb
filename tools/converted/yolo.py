"""The nano sizes of YOLOv5 and YOLOv8 at 320 x 320, up to the decoding of their boxes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .blocks import anchor_rows, enlarged, keras, layers, normalized

CLASSES = 80

# Input, width, bottlenecks, and whether those have shortcuts.
Block = Callable[[Any, int, int, bool], Any]


def _conv(x: Any, width: int, size: int = 1, stride: int = 1) -> Any:
    """With PyTorch's even border, which under a stride is a PAD."""
    if stride == 1:
        return normalized(layers.Conv2D(width, size, 1, "same"), x, "silu")
    x = layers.ZeroPadding2D((size - 1) // 2)(x)
    return normalized(layers.Conv2D(width, size, stride), x, "silu")


def _joined(*parts: Any) -> Any:
    return layers.Concatenate()(list(parts))


def _c3(x: Any, width: int, repeats: int, shortcut: bool) -> Any:
    half = width // 2
    y = _conv(x, half)
    for _ in range(repeats):
        z = _conv(_conv(y, half), half, 3)
        y = y + z if shortcut else z
    return _conv(_joined(y, _conv(x, half)), width)


def _c2f(x: Any, width: int, repeats: int, shortcut: bool) -> Any:
    half = width // 2
    x = _conv(x, width)
    parts = [x[..., :half], x[..., half:]]
    for _ in range(repeats):
        y = _conv(_conv(parts[-1], half, 3), half, 3)
        parts.append(parts[-1] + y if shortcut else y)
    return _conv(_joined(*parts), width)


def _trunk(x: Any, block: Block, repeats: tuple[int, ...]) -> list[Any]:
    """The maps at strides 8, 16 and 32, the last after a pyramid of pools."""
    maps = []
    for width, count in zip((32, 64, 128, 256), repeats, strict=True):
        x = block(_conv(x, width, 3, 2), width, count, True)
        maps.append(x)
    pools = [_conv(x, 128)]
    for _ in range(3):
        pools.append(layers.MaxPooling2D(5, 1, "same")(pools[-1]))
    return [maps[1], maps[2], _conv(_joined(*pools), 256)]


def _neck(maps: list[Any], block: Block, *, narrow: bool) -> list[Any]:
    """Mixes the maps from coarse to fine and back. YOLOv5 narrows each before enlarging it."""
    x, coarser = maps[-1], []
    for finer in reversed(maps[:-1]):
        width = finer.shape[-1]
        coarser.append(_conv(x, width) if narrow else x)
        x = block(_joined(enlarged(coarser[-1], finer), finer), width, 1, False)
    outputs = [x]
    for y in reversed(coarser):
        width = x.shape[-1]
        x = block(_joined(_conv(x, width, 3, 2), y), 2 * width, 1, False)
        outputs.append(x)
    return outputs


def yolov5n() -> Any:
    image = keras.Input((320, 320, 3), batch_size=1)
    maps = _neck(_trunk(_conv(image, 16, 6, 2), _c3, (1, 2, 3, 1)), _c3, narrow=True)
    anchors, values = 3, CLASSES + 5
    predictions = [layers.Conv2D(anchors * values, 1, activation="sigmoid")(x) for x in maps]
    return keras.Model(image, anchor_rows(predictions, values))


def yolov8n() -> Any:
    """Each side of a box is the mean of a distribution over 16 distances."""
    image = keras.Input((320, 320, 3), batch_size=1)
    maps = _neck(_trunk(_conv(image, 16, 3, 2), _c2f, (1, 2, 2, 1)), _c2f, narrow=False)

    def head(width: int) -> Any:
        predictions = [layers.Conv2D(width, 1)(_conv(_conv(x, width, 3), width, 3)) for x in maps]
        return anchor_rows(predictions, width)

    distributions = layers.Softmax()(layers.Reshape((-1, 4, 16))(head(4 * 16)))
    sides = layers.Conv2D(1, 1, use_bias=False)(distributions)
    return keras.Model(image, [sides, keras.ops.sigmoid(head(CLASSES))])
