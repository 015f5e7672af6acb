"""The file that holds a set of cases, which tests/test_operators.c replays.

Numbers are little-endian and nothing is aligned or padded.

    pack   = "QXCASES1", list of case
    case   = blob name, blob .tflite model, list of tensor (inputs), list of tensor (outputs)
    tensor = blob NumPy's name for the type, list of u32 (the shape), blob data
    list   = u32 count, then the items
    blob   = list of byte
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]

MAGIC = b"QXCASES1"


@dataclass(frozen=True)
class Case:
    name: str
    model: bytes
    inputs: Sequence[Array]
    outputs: Sequence[Array]


def _u32(value: int) -> bytes:
    return struct.pack("<I", value)


def _blob(data: bytes) -> bytes:
    return _u32(len(data)) + data


def _list(items: Sequence[bytes]) -> bytes:
    return _u32(len(items)) + b"".join(items)


def _tensor(array: Array) -> bytes:
    shape = _list([_u32(size) for size in array.shape])
    return _blob(array.dtype.name.encode()) + shape + _blob(array.tobytes())


def _case(case: Case) -> bytes:
    inputs = _list([_tensor(array) for array in case.inputs])
    outputs = _list([_tensor(array) for array in case.outputs])
    return _blob(case.name.encode()) + _blob(case.model) + inputs + outputs


def write_pack(path: Path, cases: Sequence[Case]) -> None:
    path.write_bytes(MAGIC + _list([_case(case) for case in cases]))
