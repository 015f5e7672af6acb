"""Runs models on one reference. reference.py starts this under the Python that has it installed.

Requests and answers are pickles of plain values, on standard input and output, so the two sides
may have different releases of Python and NumPy. Models run in a child process, which is replaced
when the reference aborts or hangs, and now and then in case it has overrun a buffer.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Plain = tuple[str, tuple[int, ...], bytes]

# In the order of qx_reference.
PINNED_VERSIONS = {"tflite": "2.19.1", "litert": "2.4.1", "tflm": "0.dev20261023182759"}
REQUESTS_PER_CHILD = 50
FINISHED, TIRED = 100, 101  # a child's exit statuses
DEFAULT_KERNELS, BUILTIN_REF = 1, 2
MICRO_ARENA_BYTES = 1 << 28  # only the pages that a model touches cost anything


def to_plain(array: Array) -> Plain:
    return array.dtype.name, array.shape, array.tobytes()


def from_plain(plain: Plain) -> Array:
    dtype, shape, data = plain
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _load(name: str) -> tuple[Any, str]:
    """The extension module that holds the interpreter, and its package's version.

    Importing all of TensorFlow would take seconds, and start threads that do not survive a fork.
    """
    package, folder, module = {
        "tflite": (
            "tensorflow",
            "lite/python/interpreter_wrapper",
            "_pywrap_tensorflow_interpreter_wrapper",
        ),
        "litert": ("ai_edge_litert", ".", "_pywrap_litert_interpreter_wrapper"),
        "tflm": ("tflite_micro", "python/tflite_micro", "_runtime"),
    }[name]
    spec = importlib.util.find_spec(package)
    if not spec or not spec.submodule_search_locations:
        raise SystemExit(f"{sys.executable} has no {package}")
    root = Path(spec.submodule_search_locations[0])
    sys.path.insert(0, str(root / folder))
    # TensorFlow is also distributed as tensorflow_cpu.
    installed = importlib.metadata.distributions(path=[str(root.parent)])
    names = (package, f"{package}_cpu")
    version = next(d.version for d in installed if d.name.replace("-", "_") in names)
    return importlib.import_module(module), version


class Lite:
    """TensorFlow Lite or LiteRT."""

    def __init__(
        self, module: Any, model: bytes, inputs: Sequence[Array], keep: bool, kernels: int
    ) -> None:
        self._it = module.CreateWrapperFromBuffer(model, kernels, [], keep, False)
        for index, value in zip(self._it.InputIndices(), inputs, strict=True):
            if tuple(self._it.TensorSize(index, 0)) != value.shape:
                self._it.ResizeInputTensor(index, np.array(value.shape, np.int32), False, 0)
        self._it.AllocateTensors()

    def invoke(self, inputs: Sequence[Array]) -> list[Array]:
        for index, value in zip(self._it.InputIndices(), inputs, strict=True):
            self._it.SetTensor(index, value)
        self._it.Invoke()
        return [self.tensor(index) for index in self._it.OutputIndices()]

    def tensor(self, index: int) -> Array:
        return np.asarray(self._it.GetTensor(index))


class Micro:
    """TFLite Micro, which takes every shape from the file."""

    def __init__(self, module: Any, model: bytes, outputs: int, keep: bool) -> None:
        config = module.PythonInterpreterConfig
        mode = config.kPreserveAllTensors if keep else config.kAllocationRecording
        self._it = module.InterpreterWrapper(model, [], MICRO_ARENA_BYTES, 100, mode, 0)
        self._outputs = outputs

    def invoke(self, inputs: Sequence[Array]) -> list[Array]:
        for index, value in enumerate(inputs):
            self._it.SetInputTensor(value, index)
        self._it.Invoke()
        return [np.array(self._it.GetOutputTensor(index)) for index in range(self._outputs)]

    def tensor(self, index: int) -> Array:
        return np.array(self._it.GetTensor(index, 0)["tensor_data"])


def _answer(name: str, module: Any, request: dict[str, Any]) -> list[list[Plain]]:
    """For each step the outputs, then the other tensors that were asked for."""
    model, keep = request["model"], bool(request["tensors"])
    steps = [[from_plain(plain) for plain in step] for step in request["steps"]]
    kernels = DEFAULT_KERNELS if request["xnnpack"] else BUILTIN_REF
    interpreter = (
        Micro(module, model, request["outputs"], keep)
        if name == "tflm"
        else Lite(module, model, steps[0], keep, kernels)
    )
    answers = []
    for step in steps:
        arrays = interpreter.invoke(step) + [interpreter.tensor(i) for i in request["tensors"]]
        answers.append([to_plain(array) for array in arrays])
    return answers


def _send(answers: BinaryIO, answer: object) -> None:
    answers.write(pickle.dumps(answer, protocol=4))
    answers.flush()


def _serve(name: str, module: Any, answers: BinaryIO) -> int:
    """Sends the answers, or the text of a refusal, for some requests. Gives the exit status."""
    with tempfile.TemporaryFile(buffering=0) as log:
        os.dup2(log.fileno(), 2)
        for _ in range(REQUESTS_PER_CHILD):
            try:
                request = pickle.load(sys.stdin.buffer)
            except EOFError:
                return FINISHED
            log.seek(0)
            log.truncate()
            signal.alarm(request["seconds"])
            try:
                answer: object = _answer(name, module, request)
            except Exception as error:
                log.seek(0)  # TFLite Micro gives its reasons only there
                answer = (name == "tflm" and log.read().decode(errors="replace")) or str(error)
            signal.alarm(0)
            _send(answers, answer)
    return TIRED


def main() -> None:
    name = sys.argv[1]
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a reference prints must not reach the pipe
    module, version = _load(name)
    _send(answers, version)
    status = TIRED
    while status != FINISHED:
        child = os.fork()
        if not child:
            os._exit(_serve(name, module, answers))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in (FINISHED, TIRED):
            cause = signal.Signals(-status).name if status < 0 else f"status {status}"
            _send(answers, "hung" if cause == "SIGALRM" else f"died with {cause}")


if __name__ == "__main__":
    main()
