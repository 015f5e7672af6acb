"""Handing arrays to a stand-alone operator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
import numpy.typing as npt

from qexact import _context, _core
from qexact._errors import InvalidError

Array: TypeAlias = npt.NDArray[Any]


class Quantized(NamedTuple):
    """A stored value q means scale * (q - zero_point). Either may be a list along `axis`."""

    values: Array
    scale: npt.ArrayLike
    zero_point: npt.ArrayLike = 0
    axis: int = 0


class Where(TypedDict, total=False):
    """Where a kernel runs, as for qexact.Model."""

    backend: str
    threads: int | None
    device: str | None


def usable(values: npt.ArrayLike) -> Array:
    """The array itself, unless its strides or byte order are such that it must be copied."""
    array = np.asarray(values)
    if array.dtype.isnative and all(n > 0 and n % array.itemsize == 0 for n in array.strides):
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def constant(
    values: npt.ArrayLike | None, dtype: npt.DTypeLike, shape: Sequence[int], name: str
) -> Array | None:
    """A dense array for a field that is a bare pointer, whose size the library cannot check."""
    if values is None:
        return None
    array = np.asarray(values, order="C")
    if array.dtype != dtype or array.shape != tuple(shape):
        raise InvalidError(
            f"{name} is {array.dtype}{list(array.shape)}, expected {np.dtype(dtype)}{list(shape)}"
        )
    return array


def axis_from_last(array: Array, axis: int) -> int:
    if not -array.ndim <= axis < array.ndim:
        raise InvalidError(f"axis {axis} is outside shape {list(array.shape)}")
    return array.ndim - 1 - axis % array.ndim


def _describe(tensor: Quantized, name: str) -> tuple[object, ...]:
    values, scale, zero_point, axis = tensor
    if np.ndim(scale) == np.ndim(zero_point) == 0:
        return values, values.dtype.name, scale, zero_point, None, None, 0
    axis = values.ndim - 1 - axis_from_last(values, axis)
    length = values.shape[axis]
    if any(np.shape(each) not in ((), (length,)) for each in (scale, zero_point)):
        raise InvalidError(f"{name} needs one scale and zero point, or {length} for axis {axis}")
    lists = np.full(length, scale, np.float32), np.full(length, zero_point, np.int32)
    return values, values.dtype.name, 0.0, 0, *lists, axis


def compute(
    kernel: str,
    inputs: dict[str, Quantized | npt.ArrayLike | None],
    outputs: Quantized | Sequence[Array],
    fields: dict[str, object],
    where: Where,
) -> None:
    """`inputs` are the description's tensors, in the order of its buffers."""
    if unknown := where.keys() - Where.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    arrays: list[Array | None] = []
    for name, given in inputs.items():
        if given is None:
            arrays.append(None)
            continue
        tensor = given if isinstance(given, Quantized) else Quantized(np.asarray(given), 0.0)
        tensor = tensor._replace(values=usable(tensor.values))
        arrays.append(tensor.values)
        fields[name] = _describe(tensor, name)
    if isinstance(outputs, Quantized):
        fields["output"] = _describe(outputs, "output")
        outputs = [outputs.values]
    context = _context.context(
        where.get("backend", "auto"), where.get("threads"), where.get("device")
    )
    _core.compute(context.handle, kernel, fields, tuple(arrays), tuple(outputs))


def choice(value: str | None, choices: Sequence[str | None], name: str) -> int:
    if value not in choices:
        raise InvalidError(f"{name} is {value!r}, expected one of {tuple(choices)}")
    return choices.index(value)
