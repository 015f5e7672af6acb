#!/usr/bin/env python3
"""Convert Keras's recurrent layers, with dynamic-range quantization, for bench/models.py.

    bench/make_recurrent_models.py DIR
    bench/models.py DIR/*.tflite

Each has 128 units, and 100 steps of 128 features. The converter writes it as a WHILE. A model whose
name ends in _last gives only its last step, and the others give them all. Needs TensorFlow.
"""

from __future__ import annotations

import argparse
import contextlib
import io
from pathlib import Path
from typing import Any

import tensorflow as tf

STEPS, FEATURES, UNITS = 100, 128, 128


def make_layers(*, sequences: bool) -> dict[str, Any]:
    layers = tf.keras.layers
    return {
        "lstm": layers.LSTM(UNITS, return_sequences=sequences),
        "gru": layers.GRU(UNITS, return_sequences=sequences),
        "bidirectional_lstm": layers.Bidirectional(layers.LSTM(UNITS, return_sequences=sequences)),
    }


def convert(layer: Any) -> bytes:
    x = tf.keras.Input((STEPS, FEATURES), batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(x, layer(x)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    with contextlib.redirect_stdout(io.StringIO()):
        return bytes(converter.convert())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    tf.keras.utils.set_random_seed(1)
    for sequences, suffix in ((True, ""), (False, "_last")):
        for name, layer in make_layers(sequences=sequences).items():
            (folder / f"keras_{name}{suffix}.tflite").write_bytes(convert(layer))


if __name__ == "__main__":
    main()
