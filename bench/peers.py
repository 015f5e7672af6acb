"""gemmlowp and oneDNN, through their shims."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int32, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from machine import Array, aligned, cpu_flags
from problems import A_ZERO_POINT, OUTPUT_OFFSET, Problem
from shims import load_shim

# A build's name, the flag in /proc/cpuinfo that it needs, and its compiler flags.
GEMMLOWP_BUILDS = (
    ("SSE4", "sse4_1", ("-msse4.1",)),
    ("SSE4 native", "sse4_1", ("-march=native",)),
    ("AVX2 native", "avx2", ("-march=native", "-DGEMMLOWP_ENABLE_AVX2")),
    ("Neon native", "asimd", ("-march=native",)),
    ("dotprod native", "asimddp", ("-march=native", "-DGEMMLOWP_DOTPROD_KERNEL")),
)


class PeerError(Exception):
    """A peer refused a GEMM."""


class _PeerProblem(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in ("rows", "cols", "depth", "threads")),
        *((name, c_int32) for name in ("a_zero_point", "b_zero_point")),
        *((name, c_int32) for name in ("mantissa", "shift", "offset", "transpose_output")),
        *((name, c_void_p) for name in ("a", "b", "bias", "output")),
    )


@dataclass(frozen=True)
class Peer:
    """One build of a library, and one way to call it."""

    shim: ctypes.CDLL
    label: str = ""  # if empty, its kernel's own name serves
    unsigned_b: bool = False
    transpose_output: bool = False
    tolerance: int = 0  # units by which its output stage may differ from ours


class PeerGemm:
    """A peer's GEMM with a constant b, bound to its arrays. Close it when done."""

    def __init__(self, peer: Peer, problem: Problem, threads: int, staged: bool = True) -> None:
        self._shim = shim = peer.shim
        shim.peer_create.restype, shim.peer_kernel.restype = c_void_p, c_char_p
        self._problem = problem

        # With its top bit flipped and zero point 128, b is the same matrix in uint8.
        b = problem.b
        self._b = aligned(b.view(np.uint8) ^ 0x80) if peer.unsigned_b else b
        blank = np.zeros_like(problem.output if staged else problem.accumulators)
        self._output = aligned(blank.T).T if peer.transpose_output else aligned(blank)
        mantissa, shift = problem.multiplier if staged else (0, 0)
        described = _PeerProblem(
            *blank.shape,
            depth=b.shape[1],
            threads=threads,
            a_zero_point=A_ZERO_POINT,
            b_zero_point=128 if peer.unsigned_b else 0,
            mantissa=mantissa,
            shift=shift,
            offset=OUTPUT_OFFSET if staged else 0,
            transpose_output=peer.transpose_output,
            a=problem.a.ctypes.data,
            b=self._b.ctypes.data,
            bias=problem.bias.ctypes.data,
            output=self._output.ctypes.data,
        )
        self._handle = c_void_p(shim.peer_create(byref(described)))
        if not self._handle:
            raise PeerError(f"{Path(shim._name).name} refuses a GEMM to {blank.shape}")
        self.label: str = peer.label or shim.peer_kernel(self._handle).decode()
        self.call: Callable[[], object] = functools.partial(shim.peer_run, self._handle)

    def run(self) -> Array:
        self.call()
        return self._output

    def close(self) -> None:
        self._shim.peer_destroy(self._handle)
        self._handle.value = None


class Peers:
    """All that builds on this machine. A list is empty if its library is missing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        flags = cpu_flags()
        self.gemmlowp: list[Peer] = []
        for name, needs, options in GEMMLOWP_BUILDS:
            if needs in flags and (shim := load_shim(folder, "peer_gemmlowp.cc", options)):
                self.gemmlowp += [
                    Peer(shim, f"{name}, b left", unsigned_b=True),
                    Peer(shim, f"{name}, a left", unsigned_b=True, transpose_output=True),
                ]
        shim = load_shim(folder, "peer_onednn.cc", ("-fopenmp", "-ldnnl"))
        self.onednn = [Peer(shim, tolerance=1)] if shim else []
