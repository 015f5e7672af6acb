"""Compiles the C and C++ files of this folder for this CPU, and loads them."""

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

# Hidden symbols keep two builds of one template library from sharing their functions.
COMMON_FLAGS = ("-O3", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread")


def load_shim(folder: Path, name: str, flags: Sequence[str]) -> ctypes.CDLL | None:
    """Builds the shim unless `folder` has it. If that fails, says why and gives None."""
    source = HERE / name
    variable, default = ("CC", "cc") if source.suffix == ".c" else ("CXX", "c++")
    command = [*shlex.split(os.environ.get(variable, default)), *COMMON_FLAGS, str(source), *flags]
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
