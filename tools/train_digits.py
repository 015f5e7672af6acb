#!/usr/bin/env python3
"""Train the bundled digit classifier, and store it with the reference's answers.

Needs TensorFlow 2.19.1 and scikit-learn; examples/digits/README.md has the commands.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from cases.worker import Array
from converted.answers import (
    invoke,
    layer_checksums,
    make_interpreter,
    require_pinned_version,
    save_arrays,
)
from sklearn.datasets import load_digits

SEED = 1
HELD_OUT = 360  # the last fifth of the data set
EPOCHS = 60
BATCH = 32
SAMPLE_DIGIT = 3  # case0 is the first held-out image with this label
IMAGE_SHAPE = (8, 8, 1)


def convolution(x: Any, layer: Any, *, relu: bool = True) -> Any:
    """The layer, batch normalization and ReLU6, which the converter fuses into one operator."""
    x = tf.keras.layers.BatchNormalization(momentum=0.9)(layer(x))
    return tf.keras.layers.ReLU(6.0)(x) if relu else x


def make_network() -> Any:
    """A stem, one inverted residual block, and a pooled head."""
    layers = tf.keras.layers
    image = layers.Input(IMAGE_SHAPE, name="image")
    stem = convolution(image, layers.Conv2D(24, 3, padding="same", use_bias=False))
    x = convolution(stem, layers.Conv2D(72, 1, use_bias=False))
    x = convolution(x, layers.DepthwiseConv2D(3, padding="same", use_bias=False))
    x = convolution(x, layers.Conv2D(24, 1, use_bias=False), relu=False)
    x = layers.MaxPooling2D(2)(layers.Add()([stem, x]))
    x = convolution(x, layers.Conv2D(64, 3, padding="same", use_bias=False))
    x = layers.Dense(10)(layers.GlobalAveragePooling2D()(x))
    return tf.keras.Model(image, layers.Softmax()(x), name="digits")


def train(images: Array, labels: Array) -> Any:
    network = make_network()
    steps = EPOCHS * -(-len(images) // BATCH)
    network.compile(
        optimizer=tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(5e-3, steps)),
        loss=tf.keras.losses.CategoricalCrossentropy(label_smoothing=0.02),
    )
    network.fit(images, np.eye(10)[labels], batch_size=BATCH, epochs=EPOCHS, verbose=0)
    return network


def quantize(network: Any, images: Array) -> bytes:
    """An int8 model for one image, with its ranges calibrated on `images`."""

    def samples() -> Iterator[list[Array]]:
        return ([image[np.newaxis]] for image in images)

    image = tf.keras.layers.Input(IMAGE_SHAPE, batch_size=1, name="image")
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(image, network(image)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = tf.int8
    converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def write_example(folder: Path, model: bytes, images: Array, labels: Array) -> None:
    interpreter = make_interpreter(model)
    scale, zero_point = interpreter.get_input_details()[0]["quantization"]
    stored = np.clip(np.rint(images / scale) + zero_point, -128, 127)
    inputs = stored.astype(np.int8)[:, np.newaxis]
    outputs = np.stack([invoke(interpreter, image)[0] for image in inputs])
    sample = int(np.argmax(labels == SAMPLE_DIGIT))

    save_arrays(folder / "heldout", input_0=inputs, output_0=outputs, labels=labels)
    save_arrays(folder / "case0", input_0=inputs[sample], output_0=outputs[sample])
    (folder / "case0" / "tensors.tsv").write_text(layer_checksums(model, inputs[sample]))
    (folder / "model.tflite").write_bytes(model)

    correct = int(np.sum(outputs[:, 0].argmax(axis=1) == labels))
    print(f"model.tflite: {len(model)} bytes; {correct} of {len(labels)} held-out digits right")
    print(f"case0: held-out image {sample}, a {SAMPLE_DIGIT}; scores {outputs[sample, 0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the bundled digit classifier.")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path(__file__).resolve().parents[1] / "examples" / "digits",
        help="folder to write (default: examples/digits)",
    )
    args = parser.parse_args()
    require_pinned_version()

    # With one thread the order of float sums, and so the model, is the same in every run.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.experimental.enable_op_determinism()
    tf.keras.utils.set_random_seed(SEED)

    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)[..., np.newaxis]
    labels = digits.target.astype(np.uint8)
    network = train(images[:-HELD_OUT], labels[:-HELD_OUT])
    model = quantize(network, images[:-HELD_OUT])
    write_example(args.output, model, images[-HELD_OUT:], labels[-HELD_OUT:])


if __name__ == "__main__":
    main()
