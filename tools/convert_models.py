#!/usr/bin/env python3
"""Quantize networks with TensorFlow's converter, and store them with the reference's answers.

    tools/convert_models.py DIR [NAME...]
    tools/conformance.py --models DIR

Weights and inputs are seeded random numbers. Needs TensorFlow 2.19.1.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from cases.metadata import with_accepted_metadata
from cases.worker import Array
from converted import audio, detectors, networks, yolo
from converted.answers import (
    invoke,
    layer_checksums,
    make_interpreter,
    require_pinned_version,
    save_arrays,
)
from tensorflow.lite.python import schema_py_generated as schema

# Each model's network, and how it is quantized.
MODELS: dict[str, tuple[Callable[[], Any], str]] = {
    "transformer_int8": (networks.transformer, "int8"),
    "transformer_16x8": (functools.partial(networks.transformer, for_int16=True), "int16"),
    "transformer_any_batch": (functools.partial(networks.transformer, None), "int8"),
    "transformer_hybrid": (networks.transformer, "hybrid"),
    "mobilenet_v3": (networks.mobilenet_v3, "int8"),
    "efficientnet_lite": (networks.efficientnet_lite, "int8"),
    "unet": (networks.unet, "int8"),
    "unet_16x8": (functools.partial(networks.unet, for_int16=True), "int16"),
    "squeezenet": (networks.squeezenet, "int8"),
    "int4_weights": (networks.four_bit_network, "int4"),
    "ssdlite": (detectors.ssdlite, "int8"),
    "efficientdet_lite": (detectors.efficientdet_lite, "int8"),
    "blazeface": (detectors.blazeface, "int8"),
    "yolov5n": (yolo.yolov5n, "int8"),
    "yolov8n": (yolo.yolov8n, "int8"),
    "yamnet": (audio.yamnet, "int8"),
    "tc_resnet": (audio.tc_resnet, "int8"),
    "wav2letter": (audio.wav2letter, "int8"),
    "quartznet": (audio.quartznet, "int8"),
}
SAMPLES = 4


def draw_samples(network: Any) -> Array:
    rng, (x,) = np.random.default_rng(1), network.inputs
    shape = (SAMPLES, *x.shape[1:])
    if x.dtype == "int32":
        return rng.integers(0, networks.VOCABULARY, shape, np.int32)
    # Patches under the noise give each image features of its own.
    patches = rng.uniform(-1, 1, (SAMPLES, 4, 4, *shape[3:]))
    rows, columns = (np.arange(size) * 4 // size for size in shape[1:3])
    patches = patches[:, rows][:, :, columns]
    return np.asarray(patches + rng.normal(0, 0.3, shape), np.float32)


def stand_in_for_training(network: Any, samples: Array) -> None:
    """Gives the biases values, and the normalizations statistics that keep the signal alive."""
    rng = np.random.default_rng(2)
    for weight in network.weights:
        if weight.name in ("bias", "beta"):
            weight.assign(rng.normal(0, 0.1, weight.shape))
    norms = [x for x in network.layers if isinstance(x, tf.keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        network(samples, training=True)


def convert(network: Any, samples: Array, scheme: str) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    sets = tf.lite.OpsSet
    if scheme in ("int8", "int16"):
        converter.representative_dataset = lambda: ([sample[np.newaxis]] for sample in samples)
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [
            sets.TFLITE_BUILTINS_INT8 if scheme == "int8" else wide
        ]
    converter._experimental_low_bit_qat = scheme == "int4"
    if scheme != "hybrid":
        converter.inference_output_type = tf.int16 if scheme == "int16" else tf.int8
        if samples.dtype == np.float32:
            converter.inference_input_type = converter.inference_output_type
    with contextlib.redirect_stdout(io.StringIO()):
        return bytes(converter.convert())


def write_cases(folder: Path, model: bytes, samples: Array) -> None:
    interpreter = make_interpreter(model)
    (detail,) = interpreter.get_input_details()
    scale, zero_point = detail["quantization"]
    if scale:
        limits = np.iinfo(detail["dtype"])
        samples = np.clip(np.rint(samples / scale) + zero_point, limits.min, limits.max)
    inputs = samples.astype(detail["dtype"])[:2, np.newaxis]
    outputs = [invoke(interpreter, x) for x in inputs]
    if any(map(np.array_equal, *outputs)):
        raise SystemExit(f"{folder.name} gives the same output for two inputs")
    for case, (x, y) in enumerate(zip(inputs, outputs, strict=True)):
        named = {f"output_{i}": output for i, output in enumerate(y)}
        save_arrays(folder / f"case{case}", input_0=x, **named)
        (folder / f"case{case}" / "tensors.tsv").write_text(layer_checksums(model, x))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(MODELS)}")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"no such model: {', '.join(unknown)}")
    require_pinned_version()
    tf.config.threading.set_intra_op_parallelism_threads(1)  # for the same sums in every run

    for name in args.names or MODELS:
        tf.keras.utils.set_random_seed(1)
        make, scheme = MODELS[name]
        network = make()
        samples = draw_samples(network)
        stand_in_for_training(network, samples)
        model = convert(network, samples, scheme)
        (args.folder / name).mkdir(parents=True, exist_ok=True)
        (args.folder / name / "model.tflite").write_bytes(model)
        write_cases(args.folder / name, with_accepted_metadata(schema, model), samples)
        print(f"{name}: {len(model)} bytes", flush=True)

    rows = ["name\tactivation_type"]
    for name, (_, scheme) in MODELS.items():
        if (args.folder / name / "case1").exists():
            rows.append(f"{name}\t{'int8' if scheme == 'int4' else scheme}")
    (args.folder / "manifest.tsv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
