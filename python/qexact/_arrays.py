"""Checking and converting a caller's values. The rules for floats are the library's."""

from __future__ import annotations

import functools
import inspect
import warnings
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from qexact import _core
from qexact._errors import ClippingWarning, InvalidError

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


class Target(NamedTuple):
    """The type and quantization that floats are converted to."""

    type_name: str
    scale: float = 0.0
    zero_point: int = 0
    channel_scales: Array | None = None  # float32
    channel_zero_points: Array | None = None  # int32, and as many
    later_axes: int = 0  # how many follow that of the channels


@functools.cache
def type_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to work out dtype.name."""
    return dtype.name


def describe(array: Array) -> tuple[str, Shape]:
    return type_name(array.dtype), array.shape


def integers(values: npt.ArrayLike, dtype: Any, name: str) -> Array:
    """The values as `dtype`. They must be integers, and within its range."""
    given, limits = np.asarray(values), np.iinfo(dtype)
    if given.size and given.dtype.kind not in "iu":
        raise InvalidError(f"{name} must be of integers, not {given.dtype}")
    if given.size and not limits.min <= int(given.min()) <= int(given.max()) <= limits.max:
        outside = given.min() if int(given.min()) < limits.min else given.max()
        raise InvalidError(f"{name} has the value {outside}, which is outside {limits.dtype}")
    return np.asarray(given, dtype, order="C")


def floats(values: npt.ArrayLike, name: str) -> Array:
    """The values as dense floats in the machine's byte order. Integers become float32."""
    given = np.asarray(values)
    if given.dtype.kind not in "fiu":
        raise InvalidError(f"{name} must be of floats or integers, not {given.dtype}")
    dtype = given.dtype.newbyteorder("=") if given.dtype.kind == "f" else np.float32
    return np.asarray(given, dtype, order="C")


def convert(values: Array, target: Target, into: Array | None, name: str) -> None:
    """Converts what floats() gave, or only checks it. Refuses a NaN, and warns of clipping."""
    clipped = _core.convert(name, describe(values), values, target, into)
    if clipped:
        counted = "1 value" if clipped == 1 else f"{clipped} values"
        message = f"{name}: clipped {counted} to the tensor's range"
        warnings.warn(message, ClippingWarning, stacklevel=_frames_inside_package())


def _frames_inside_package() -> int:
    """The stack level at which a warning points to the caller's own line."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "qexact":
        level, frame = level + 1, frame.f_back
    return level
