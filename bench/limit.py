"""The CPU's multiply limit: how fast a level's instructions multiply with nothing else to do."""

from __future__ import annotations

import ctypes
import functools
from dataclasses import dataclass
from pathlib import Path

from shims import load_shim
from timing import Call, Timing, interleave

AVX2_GROUPS = (1, 2, 3, 6)
TRYOUT_ROUNDS = 10


@dataclass(frozen=True)
class Limit:
    call: Call
    operations: int
    label: str

    def share(self, own: Timing, operations: int, timing: Timing) -> float:
        """The part of the limit that other work reaches, if both were timed in the same rounds."""
        return operations / self.operations * timing.speedup_over(own)[1]


def find_limit(folder: Path, backend: str, threads: int) -> Limit | None:
    """For a back end that has been started in this process; None unless it is avx2 or amx."""
    if backend not in ("avx2", "amx"):
        return None
    shim = load_shim(folder, f"limit_{backend}.c", ("-fopenmp",))
    if not shim:
        return None
    multiply = shim.multiply_limit
    multiply.restype = ctypes.c_int64
    if backend == "amx":
        call = functools.partial(multiply, threads)
        return Limit(call, call(), "tdpbusd on tiles")

    # The orders differ by a few percent, which only paired turns can tell apart.
    calls = [functools.partial(multiply, group, threads) for group in AVX2_GROUPS]
    timings = interleave(calls, TRYOUT_ROUNDS)
    speeds = [timing.speedup_over(timings[0])[1] for timing in timings]
    best = speeds.index(max(speeds))
    label = f"vpmaddwd and vpaddd in registers, in groups of {AVX2_GROUPS[best]}"
    return Limit(calls[best], calls[best](), label)
