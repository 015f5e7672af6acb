"""What this CPU offers, and buffers that suit it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

CACHE_LINE = 64

# Back ends from the lowest level up, with the flag in /proc/cpuinfo of each one's instructions.
LEVELS = (
    {"avx2": "avx2", "avxvnni": "avx_vnni", "avx512": "avx512_vnni", "amx": "amx_int8"},
    {"neon": "asimd", "dotprod": "asimddp", "i8mm": "i8mm"},
)


class Where(TypedDict):
    """The options that say where a qexact kernel runs."""

    backend: str
    threads: int


def cpu_flags() -> set[str]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    lists = [line.partition(":")[2] for line in lines if line.startswith(("flags", "Features"))]
    return set(lists[0].split()) if lists else set()


def unused_instructions(backend: str) -> list[str]:
    """What this CPU offers above the level of our back end."""
    flags = cpu_flags()
    unused = []
    for levels in LEVELS:
        above = list(levels).index(backend) + 1 if backend in levels else 0
        unused += [flag for flag in list(levels.values())[above:] if flag in flags]
    return unused


def aligned(values: Array) -> Array:
    """A dense copy that starts on a cache line, so that no rival gains from where it lands."""
    memory = np.empty(values.nbytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy
