"""The reference: TensorFlow Lite 2.19.1 with its BUILTIN_REF resolver."""

from __future__ import annotations

import multiprocessing
import os
import re
import tempfile
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy.typing as npt
import tensorflow as tf

Array = npt.NDArray[Any]

PINNED_VERSION = "2.19.1"


class RefusedError(Exception):
    """The reference reported an error for a model, or died on it."""


def require_pinned_version() -> None:
    if tf.__version__ != PINNED_VERSION:
        raise SystemExit(f"the reference is TensorFlow {PINNED_VERSION}, not {tf.__version__}")


def make_interpreter(model: bytes, *, keep_tensors: bool = False) -> Any:
    interpreter = tf.lite.Interpreter(
        model_content=model,
        num_threads=1,
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=keep_tensors,
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter: Any, inputs: Sequence[Array]) -> list[Array]:
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def _serve(connection: Connection) -> None:
    """Answers each (model, inputs) with the outputs, or with the text of the error."""
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)  # the interpreter logs for every model
    while True:
        model, inputs = connection.recv()
        try:
            connection.send(invoke(make_interpreter(model), inputs))
        except (RuntimeError, ValueError) as error:
            connection.send(str(error))


class Reference:
    """Runs models in a worker process, because some make the reference abort."""

    def __init__(self) -> None:
        require_pinned_version()
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("fork")
        self._connection, theirs = context.Pipe()
        self._worker = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._worker.start()
        theirs.close()

    def run(self, model: bytes, inputs: Sequence[Array]) -> list[Array]:
        """The model's outputs. Raises RefusedError, with words that similar failures share."""
        self._connection.send((model, inputs))
        try:
            answer: list[Array] | str = self._connection.recv()
        except EOFError:
            self._worker.join()
            status = self._worker.exitcode
            self._start()
            raise RefusedError(f"died with status {status}") from None
        if isinstance(answer, str):
            cause = re.sub(r"\S+\.(cc|h):\d+ ", "", answer.split("Node number")[0])
            raise RefusedError(re.sub(r"\b\d+\b", "N", " ".join(cause.split())))
        return answer
