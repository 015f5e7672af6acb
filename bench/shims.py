"""Compiles the C, C++ and CUDA files of this folder for this CPU, and loads them."""

from __future__ import annotations

import ctypes
import hashlib
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from machine import cpu_flags

HERE = Path(__file__).resolve().parent
DEFAULT_FOLDER = HERE.parent / "build" / "peers"

# Hidden symbols keep two builds of one template library from sharing their functions.
COMMON_FLAGS = ("-O3", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread")

# By a source's suffix: the variable that names its compiler, the default, and its flags.
COMPILERS = {
    ".c": ("CC", "cc", COMMON_FLAGS),
    ".cc": ("CXX", "c++", COMMON_FLAGS),
    ".cu": ("NVCC", "nvcc", ("-O2", "-shared", "-Xcompiler", "-fPIC")),
}


def load_shim(folder: Path, name: str, flags: Sequence[str]) -> ctypes.CDLL | None:
    """Builds the shim unless `folder` has it. If that fails, says why and gives None."""
    source = HERE / name
    variable, default, common = COMPILERS[source.suffix]
    command = [*shlex.split(os.environ.get(variable, default)), *common, str(source), *flags]
    recipe = (command, source.read_text(), (HERE / "peer.h").read_text(), sorted(cpu_flags()))
    library = folder / f"{source.stem}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}.so"
    try:
        if not library.exists():
            print(f"Compiling {name} {' '.join(flags)}", file=sys.stderr)
            folder.mkdir(parents=True, exist_ok=True)
            unfinished = library.with_suffix(f".{os.getpid()}")
            subprocess.run([*command, "-o", str(unfinished)], check=True)
            unfinished.replace(library)
        return ctypes.CDLL(str(library.resolve()))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"Leaving out {name}: {error}", file=sys.stderr)
        return None
