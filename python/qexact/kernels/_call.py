"""Handing arrays to a stand-alone operator."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np
import numpy.typing as npt

from qexact import _context, _core
from qexact._arrays import Array, Target, floats, integers, type_name
from qexact._errors import InvalidError
from qexact._prepared import Prepared

INT32_RANGE = range(-(2**31), 2**31)


class Quantized(NamedTuple):
    """A stored value q means scale * (q - zero_point). Either may be a list along `axis`."""

    values: Array
    scale: npt.ArrayLike
    zero_point: npt.ArrayLike = 0
    axis: int = 0


@dataclass
class _Preparation:
    """What prepare() asks of compute(), and what it gets back."""

    constant: Collection[str]
    out: Array | None
    prepared: Prepared | None = None


class Where(TypedDict, total=False):
    """Where a kernel runs, as for qexact.Model."""

    backend: str
    threads: int | None
    device: str | None
    portable_kernels: bool
    tune: bool
    opencl_library: str | None
    _preparation: _Preparation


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


def integer(value: object, name: str) -> int:
    """A number for a field of 32 bits. A float is refused, not cut."""
    if not isinstance(value, int | np.integer) or int(value) not in INT32_RANGE:
        raise InvalidError(f"{name} is {value!r}, expected an integer of 32 bits")
    return int(value)


def target_of(tensor: Quantized, name: str) -> Target:
    """A tensor's type and quantization, checked."""
    values, scale, zero_point, axis = tensor
    kind, zero_name = type_name(values.dtype), f"the zero point of {name}"
    if isinstance(scale, float) and isinstance(zero_point, int):
        return Target(kind, scale, integer(zero_point, zero_name))
    scales = floats(scale, f"the scale of {name}")
    zero_points = integers(zero_point, np.int32, zero_name)
    if scales.ndim == zero_points.ndim == 0:
        return Target(kind, float(scales), int(zero_points))
    later_axes = axis_from_last(values, axis)
    length = values.shape[axis]
    if any(each.shape not in ((), (length,)) for each in (scales, zero_points)):
        raise InvalidError(f"{name} needs one scale and zero point, or {length} for axis {axis}")
    return Target(
        kind,
        channel_scales=np.full(length, scales, np.float32),
        channel_zero_points=np.full(length, zero_points, np.int32),
        later_axes=later_axes,
    )


def describe(tensor: Quantized, name: str) -> tuple[object, ...]:
    *target, later_axes = target_of(tensor, name)
    return tensor.values, *target, max(tensor.values.ndim - 1 - later_axes, 0)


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
        fields[name] = describe(tensor, name)
    if isinstance(outputs, Quantized):
        fields["output"] = describe(outputs, "output")
        outputs = [outputs.values]
    hardware: dict[str, Any] = dict(where)
    preparation: _Preparation | None = hardware.pop("_preparation", None)
    if preparation:
        _make_constant(kernel, preparation.constant, dict(zip(inputs, arrays, strict=True)), fields)
        outputs = outputs if preparation.out is None else [_like(preparation.out, outputs)]
    context = _context.context(_context.Hardware(**hardware))
    op = _core.configure(context.handle, kernel, fields, len(arrays), len(outputs))
    _core.run(op, (*arrays, *outputs))
    if preparation:
        preparation.prepared = Prepared(op, tuple(arrays), tuple(outputs))


def _make_constant(
    kernel: str, names: Collection[str], arrays: dict[str, Array | None], fields: dict[str, object]
) -> None:
    possible = arrays.keys() & {"weights", "bias", *(["b"] if kernel == "gemm" else [])}
    for name in names:
        if name not in possible:
            raise InvalidError(f"{name!r} cannot be constant; here only {sorted(possible)} can")
        fields.setdefault(f"{name}_data", arrays[name])


def _like(out: Array, outputs: Sequence[Array]) -> Array:
    wanted = [(each.dtype, each.shape) for each in outputs]
    if [(out.dtype, out.shape)] != wanted or not out.flags.c_contiguous:
        listed = " and ".join(f"{dtype}{list(shape)}" for dtype, shape in wanted)
        raise InvalidError(f"out must be one contiguous array, and the kernel gives {listed}")
    return out


def prepare(
    kernel: Callable[..., object],
    *arguments: Any,
    constant: Collection[str] = (),
    out: Array | None = None,
    **options: Any,
) -> Prepared:
    """Calls a function of this module, and keeps its operator for running again on the same arrays.

    `constant` names arguments to copy and pack once: "weights", "bias", or gemm()'s "b". `out` is
    an array to write into.
    """
    preparation = _Preparation(constant, out)
    kernel(*arguments, **options, _preparation=preparation)
    if not preparation.prepared:
        raise InvalidError(f"{kernel!r} is not a function of qexact.kernels")
    return preparation.prepared


def choice(value: str | None, choices: Sequence[str | None], name: str) -> int:
    if value not in choices:
        raise InvalidError(f"{name} is {value!r}, expected one of {tuple(choices)}")
    return choices.index(value)
