"""Networks over spectrograms. Sequences are images of one row or one column, as they ship."""

from __future__ import annotations

from typing import Any

from .blocks import keras, layers, normalized, separable

LETTERS = 29


def yamnet() -> Any:
    """MobileNet v1 over 96 frames of 64 bands, with a score for each of 521 sounds."""
    patch = keras.Input((96, 64, 1), batch_size=1)
    x = separable(normalized(layers.Conv2D(32, 3, 2, "same"), patch, "relu"), 64, 1, "relu")
    for width, repeats in ((128, 2), (256, 2), (512, 6), (1024, 2)):
        for repeat in range(repeats):
            x = separable(x, width, 1 if repeat else 2, "relu")
    x = layers.GlobalAveragePooling2D()(x)
    return keras.Model(patch, layers.Dense(521, activation="sigmoid")(x))


def tc_resnet() -> Any:
    """TC-ResNet14-1.5, which spots 12 keywords in 98 frames of 40 coefficients."""

    def conv(x: Any, width: int, size: int, stride: int, activation: str | None = "relu") -> Any:
        return normalized(layers.Conv2D(width, (size, 1), stride, "same"), x, activation)

    frames = keras.Input((98, 1, 40), batch_size=1)
    x = layers.Conv2D(24, (3, 1), padding="same")(frames)
    for width in (36, 48, 72):
        for stride in (2, 1):
            y = conv(conv(x, width, 9, stride), width, 9, 1, None)
            x = layers.ReLU()(y + (conv(x, width, 1, stride) if stride > 1 else x))
    x = layers.Flatten()(layers.AveragePooling2D(x.shape[1:3])(x))
    return keras.Model(frames, layers.Dense(12, activation="softmax")(x))


def wav2letter() -> Any:
    """Its kernel lengths over 296 frames of 39 features, with fewer and narrower layers."""
    x = frames = keras.Input((1, 296, 39), batch_size=1)
    for width, size, stride in ((100, 48, 2), *[(100, 7, 1)] * 5, (750, 32, 1), (750, 1, 1)):
        layer = layers.Conv2D(width, (1, size), (1, stride), "same")
        x = normalized(layer, x, "leaky_relu")
    return keras.Model(frames, layers.Conv2D(LETTERS, 1)(x))


def quartznet() -> Any:
    """QuartzNet 5x5 over 256 frames of 64 bands: depthwise kernels of 33 to 87 frames."""

    def conv(x: Any, width: int, size: int, stride: int = 1, dilation: int = 1) -> Any:
        x = layers.DepthwiseConv2D((1, size), stride, "same", dilation_rate=(1, dilation))(x)
        return normalized(layers.Conv2D(width, 1), x, None)

    frames = keras.Input((1, 256, 64), batch_size=1)
    x = layers.ReLU()(conv(frames, 256, 33, stride=2))
    for width, size in ((256, 33), (256, 39), (512, 51), (512, 63), (512, 75)):
        y = x
        for _ in range(4):
            y = layers.ReLU()(conv(y, width, size))
        x = layers.ReLU()(conv(y, width, size) + normalized(layers.Conv2D(width, 1), x, None))
    x = normalized(layers.Conv2D(1024, 1), layers.ReLU()(conv(x, 512, 87, dilation=2)), "relu")
    return keras.Model(frames, layers.Conv2D(LETTERS, 1)(x))
