"""The three references, each in a worker process under the Python that has it installed.

That Python is $QEXACT_TFLITE_PYTHON, $QEXACT_LITERT_PYTHON or $QEXACT_TFLM_PYTHON, or else the one
that tools/references.sh installs.
"""

from __future__ import annotations

import atexit
import os
import pickle
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from cases import worker
from cases.worker import PINNED_VERSIONS, Array, from_plain, to_plain

REFERENCES = tuple(PINNED_VERSIONS)
INSTALLED = Path(__file__).resolve().parents[2] / ".venv-references"


class RefusedError(Exception):
    """A reference reported an error for a model, or died or hung on it."""


def _python(name: str) -> str:
    default = INSTALLED / ("tensorflow" if name == "tflite" else "litert") / "bin" / "python"
    return os.environ.get(f"QEXACT_{name.upper()}_PYTHON", str(default))


def _cause(message: str) -> str:
    """A reference's message, in words that similar failures share."""
    cause = (
        re.sub(r"\S+\.(cc|h)(:\d+)? ", "", re.split(r"Node number|Node \w+ \(", message)[0])
        or message
    )
    return re.sub(r"-?\b\d+(\.\d+)?(e-?\d+)?f?\b", "N", " ".join(cause.split()))[:200]


class Worker:
    def __init__(self, name: str, python: str) -> None:
        try:
            self._process = subprocess.Popen(
                [python, "-I", worker.__file__, name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "1"},
            )
            version = self._receive()
        except (OSError, EOFError) as error:
            raise SystemExit(
                f"cannot start {name} with {python}: {error}\n"
                f"Run tools/references.sh, or set QEXACT_{name.upper()}_PYTHON."
            ) from None
        atexit.register(self._process.communicate)
        if version != PINNED_VERSIONS[name]:
            raise SystemExit(f"{name} is pinned at {PINNED_VERSIONS[name]}; {python} has {version}")

    def _receive(self) -> Any:
        assert self._process.stdout
        return pickle.load(self._process.stdout)

    def ask(self, **request: Any) -> Any:
        assert self._process.stdin
        for _ in range(2):  # a death may be the fault of an earlier model
            pickle.dump(request, self._process.stdin, protocol=4)
            self._process.stdin.flush()
            answer = self._receive()
            if not (isinstance(answer, str) and answer.startswith("died")):
                break
        return answer


class Reference:
    """Runs models on any reference. Each worker starts when it is first needed."""

    def __init__(self, seconds: int = 10) -> None:
        self._seconds = seconds  # after which a run counts as hung
        self._workers: dict[str, Worker] = {}

    def stream(
        self,
        model: bytes,
        steps: Sequence[Sequence[Array]],
        name: str = "tflite",
        tensors: Sequence[int] = (),
        *,
        xnnpack: bool = False,
    ) -> list[list[Array]]:
        """For steps that share state, each one's outputs and then its `tensors`, given by index.

        `xnnpack` chooses the default runtime, not the reference kernels. Raises RefusedError.
        """
        if name not in self._workers:
            self._workers[name] = Worker(name, _python(name))
        answer = self._workers[name].ask(
            model=model,
            steps=[[to_plain(array) for array in step] for step in steps],
            outputs=schema.Model.GetRootAs(model).Subgraphs(0).OutputsLength(),
            tensors=list(tensors),
            xnnpack=xnnpack,
            seconds=self._seconds,
        )
        if isinstance(answer, str):
            raise RefusedError(_cause(answer))
        return [[from_plain(plain) for plain in step] for step in answer]

    def run(self, model: bytes, inputs: Sequence[Array], name: str = "tflite") -> list[Array]:
        """The outputs of one step. Raises RefusedError."""
        return self.stream(model, [inputs], name)[0]
