"""The GEMM's peer: cuBLASLt's fastest algorithm, from int8 to int8."""

from __future__ import annotations

import ctypes
from ctypes import c_float, c_void_p
from pathlib import Path

import numpy as np
from machine import Array
from shims import load_shim

CHECKED_ROWS = 16


def load(folder: Path) -> ctypes.CDLL:
    shim = load_shim(folder, "peer_cublaslt.cu", ("-lcublasLt",))
    if not shim:
        raise SystemExit("The GEMM's peer needs nvcc and cuBLASLt")
    shim.peer_create.restype = c_void_p
    return shim


def describe(shim: ctypes.CDLL) -> str:
    version = shim.peer_version()
    return f"cuBLASLt {version // 10000}.{version // 100 % 100}.{version % 100}"


class Gemm:
    """Scales the GEMM of square a [M, K] and b [N, K], `times` in a run. Close it when done."""

    def __init__(self, shim: ctypes.CDLL, a: Array, b: Array, scale: float, times: int) -> None:
        self._shim = shim
        addresses = c_void_p(a.ctypes.data), c_void_p(b.ctypes.data)
        self._handle = c_void_p(shim.peer_create(len(a), *addresses, c_float(scale), times))
        if not self._handle:
            raise SystemExit(f"cuBLASLt has no algorithm that runs at {len(a)}³ on this machine")
        self.run()
        output = np.empty_like(a)
        failed = shim.peer_read(self._handle, c_void_p(output.ctypes.data))
        rows = np.linspace(0, len(a) - 1, CHECKED_ROWS).astype(int)
        exact = a[rows].astype(np.float64) @ b.T.astype(np.float64) * scale
        if failed or np.abs(output[rows] - exact.clip(-128, 127)).max() > 1:
            raise SystemExit(f"cuBLASLt's output at {len(a)}³ is wrong")

    def run(self) -> None:
        if self._shim.peer_run(self._handle):
            raise SystemExit("cuBLASLt failed")

    def close(self) -> None:
        self._shim.peer_destroy(self._handle)
