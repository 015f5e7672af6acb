"""Runs a model on TensorFlow Lite's reference kernels, and writes a case for conformance.py."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from cases.worker import PINNED_VERSIONS, Array


def require_pinned_version() -> None:
    if tf.__version__ != PINNED_VERSIONS["tflite"]:
        raise SystemExit(f"needs TensorFlow {PINNED_VERSIONS['tflite']}, not {tf.__version__}")


def make_interpreter(model: bytes, *, keep_tensors: bool = False) -> Any:
    interpreter = tf.lite.Interpreter(
        model_content=model,
        num_threads=1,
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=keep_tensors,
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter: Any, x: Array) -> list[Array]:
    """The outputs of a model with one input."""
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def layer_checksums(model: bytes, x: Array) -> str:
    """The table of `qexact run --checksums`: the CRC-32 of each operator's output."""
    interpreter = make_interpreter(model, keep_tensors=True)
    invoke(interpreter, x)
    rows = ["op_index\top\ttensor\tcrc32"]
    for node in interpreter._get_ops_details():
        for tensor in node["outputs"]:
            checksum = zlib.crc32(interpreter.get_tensor(tensor).tobytes())
            rows.append(f"{node['index']}\t{node['op_name']}\t{tensor}\t{checksum:08x}")
    return "\n".join(rows) + "\n"


def save_arrays(folder: Path, **arrays: Array) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
