"""Classifiers, a segmenter and a transformer, written as their users write them."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .blocks import EFFICIENTNET_LITE0, inverted_residuals, keras, layers, normalized

CLASSES = 100
TOKENS, VOCABULARY = 32, 500


def transformer(batch: int | None = 1, *, for_int16: bool = False) -> Any:
    """Two encoder blocks over tokens. A free batch leaves arithmetic on shapes in the model.

    For 16x8 the converter takes no integer input, and the reference has neither GELU nor the
    SQUARED_DIFFERENCE of Keras's normalization. So that variant does without them.
    """

    def layer_norm(x: Any) -> Any:
        if not for_int16:
            return layers.LayerNormalization()(x)
        centred = x - keras.ops.mean(x, -1, keepdims=True)
        return centred * keras.ops.rsqrt(
            keras.ops.mean(centred * centred, -1, keepdims=True) + 1e-3
        )

    width, heads = 64, 4
    if not for_int16:
        source = keras.Input((TOKENS,), batch_size=batch, dtype="int32")
        x = layers.Embedding(VOCABULARY, width, keras.initializers.RandomNormal(0, 1))(source)
    else:
        x = source = keras.Input((TOKENS, width), batch_size=batch)
    x = x + np.sin(np.outer(np.arange(TOKENS), np.geomspace(1, 1e-3, width)), dtype="f")
    for _ in range(2):
        x = layer_norm(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
        hidden = layers.Dense(4 * width, activation="relu" if for_int16 else "gelu")(x)
        x = layer_norm(x + layers.Dense(width)(hidden))
    pooled = layers.Dense(width, activation="tanh")(layers.GlobalAveragePooling1D()(x))
    return keras.Model(source, layers.Dense(CLASSES)(pooled))


def mobilenet_v3() -> Any:
    return keras.applications.MobileNetV3Small(
        (224, 224, 3), weights=None, classes=CLASSES, include_preprocessing=False
    )


def efficientnet_lite() -> Any:
    """Lite0: EfficientNet-B0 with RELU6, and without squeeze-and-excitation."""
    image = keras.Input((224, 224, 3))
    stages, _ = inverted_residuals(image, EFFICIENTNET_LITE0)
    x = layers.GlobalAveragePooling2D()(normalized(layers.Conv2D(1280, 1), stages[-1]))
    return keras.Model(image, layers.Dense(CLASSES, activation="softmax")(x))


def unet(*, for_int16: bool = False) -> Any:
    """Grows in four ways. UpSampling2D becomes TILE, which the reference lacks for int16."""

    def block(x: Any, width: int) -> Any:
        x = normalized(layers.Conv2D(width, 3, padding="same"), x)
        return layers.LeakyReLU(0.1)(layers.Conv2D(width, 3, padding="same")(x))

    x = image = keras.Input((96, 96, 3))
    skips = []
    for width in (8, 16, 32, 48):
        skips.append(block(x, width))
        x = layers.MaxPooling2D()(skips[-1])
    x = block(x, 64)
    for grow in (
        layers.Conv2DTranspose(48, 2, 2),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.Resizing(48, 48, "nearest") if for_int16 else layers.UpSampling2D(),
        layers.Conv2DTranspose(8, 3, 2, "same", activation="relu"),
    ):
        skip = skips.pop()
        x = block(layers.Concatenate()([grow(x), skip]), skip.shape[-1])
    return keras.Model(image, layers.Conv2D(2, 1, activation="sigmoid")(x))


def squeezenet() -> Any:
    """Version 1.1."""

    def conv(x: Any, width: int, size: int, stride: int = 1) -> Any:
        layer = layers.Conv2D(width, size, stride, "same", kernel_initializer="he_normal")
        return layers.ReLU()(layer(x))

    image = keras.Input((224, 224, 3))
    x = conv(image, 64, 3, 2)
    for widths in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = layers.MaxPooling2D(3, 2)(x)
        for width in widths:
            x = conv(x, width, 1)
            x = layers.Concatenate()([conv(x, 4 * width, 1), conv(x, 4 * width, 3)])
    return keras.Model(image, layers.GlobalAveragePooling2D()(conv(x, CLASSES, 1)))


def four_bit_network() -> Any:
    """As training with 4-bit weights leaves it, with the rounding in the graph."""

    def weights(*shape: int, fan_in: int) -> Any:
        values = keras.random.normal(shape, stddev=(2 / fan_in) ** 0.5).numpy()
        most = np.abs(values).reshape(-1, shape[-1]).max(axis=0)
        if len(shape) == 2 or shape[-1] == 1:
            rounding, most = tf.quantization.fake_quant_with_min_max_vars, most.max()
        else:
            rounding = tf.quantization.fake_quant_with_min_max_vars_per_channel
        return lambda: rounding(values, -most, most, num_bits=4, narrow_range=True)

    def activations(x: Any, least: float = 0) -> Any:
        return tf.quantization.fake_quant_with_min_max_args(x, least, 6)

    first, second = weights(3, 3, 3, 15, fan_in=27), weights(1, 1, 15, 32, fan_in=15)
    depthwise, dense = weights(3, 3, 15, 1, fan_in=9), weights(8 * 8 * 32, CLASSES, fan_in=2048)

    def network(x: Any) -> Any:
        x = activations(tf.nn.relu6(tf.nn.conv2d(activations(x, -6), first(), 2, "SAME") + 0.1))
        x = activations(tf.nn.relu6(tf.nn.depthwise_conv2d(x, depthwise(), [1, 2, 2, 1], "SAME")))
        x = activations(tf.nn.relu6(tf.nn.conv2d(x, second(), 1, "SAME")))
        return activations(tf.matmul(tf.reshape(x, (1, -1)), dense()), -6)

    image = keras.Input((32, 32, 3), batch_size=1)
    return keras.Model(image, layers.Lambda(network, output_shape=(CLASSES,))(image))
