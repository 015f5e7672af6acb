#!/usr/bin/env python3
"""Write the two models of tests/data whose signatures share a variable. Needs TensorFlow 2.19.1."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf
from converted.answers import require_pinned_version

DATA = Path(__file__).resolve().parents[1] / "tests" / "data"


def convert(module: Any, signatures: dict[str, Any], *, constants_follow: bool = False) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
        converter._experimental_use_buffer_offset = constants_follow
        return bytes(converter.convert())


def make_signatures() -> bytes:
    """The variable starts as [1, 2]. "add" adds its input to it and gives the sum. "join" gives it
    with its two inputs after it, and the last value. The constants follow the FlatBuffer.
    """
    module = tf.Module()
    module.total = tf.Variable([1, 2], name="total")

    def add(step: Any) -> dict[str, Any]:
        total = module.total + step
        module.total.assign(total)
        return {"sum": total}

    def join(middle: Any, end: Any) -> dict[str, Any]:
        return {"all": tf.concat([module.total, middle, end], 0), "last": end[-1:]}

    pair, any_length = tf.TensorSpec([2], tf.int32), tf.TensorSpec([None], tf.int32)
    signatures = {
        "add": tf.function(add).get_concrete_function(pair),
        "join": tf.function(join).get_concrete_function(any_length, pair),
    }
    return convert(module, signatures, constants_follow=True)


def make_counter() -> bytes:
    """The total is int32 [1, 2] and starts as [[10, 20]]. "add" adds x to it, and gives the new
    total and 2 * x. "scale" gives x times the total, for any number of rows.
    """
    module = tf.Module()
    module.total = tf.Variable([[10, 20]], name="total")

    def add(x: Any) -> dict[str, Any]:
        return {"total": module.total.assign_add(x), "doubled": x * 2}

    def scale(x: Any) -> dict[str, Any]:
        return {"product": x * module.total}

    signatures = {
        f.__name__: tf.function(f).get_concrete_function(tf.TensorSpec([rows, 2], tf.int32, "x"))
        for f, rows in ((add, 1), (scale, None))
    }
    return convert(module, signatures)


def main() -> None:
    require_pinned_version()
    (DATA / "signatures.tflite").write_bytes(make_signatures())
    (DATA / "python" / "counter.tflite").write_bytes(make_counter())


if __name__ == "__main__":
    main()
