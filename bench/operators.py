"""Qexact's stand-alone operators, through ctypes."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_bool, c_float, c_int, c_int32, c_size_t, c_void_p, sizeof
from dataclasses import dataclass

from binding import Array, Context, Shape, Tensor, addresses

TYPES = {"int8": 1, "uint8": 2, "int32": 4}


@dataclass(frozen=True)
class Quantized:
    values: Array
    scale: float = 0
    zero_point: int = 0


@dataclass(frozen=True)
class Stage:
    """The fixed-point output stage: sum * mantissa * 2^(shift - 31) + offset."""

    mantissa: int
    shift: int
    offset: int


class _OutputStage(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("kind", c_int),
        ("mantissa", c_int32),
        ("shift", c_int32),
        ("channel_multipliers", c_void_p),
        ("scale", c_float),
        ("channel_scales", c_void_p),
        ("offset", c_int32),
        ("clamp", c_bool),
        ("min", c_int32),
        ("max", c_int32),
    )


class _GemmDesc(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("a", Tensor),
        ("b", Tensor),
        ("b_data", c_void_p),
        ("transpose_a", c_bool),
        ("transpose_b", c_bool),
        ("bias", Tensor),
        ("bias_data", c_void_p),
        ("stage", POINTER(_OutputStage)),
        ("output", Tensor),
    )


class _StageDesc(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("input", Tensor),
        ("bias", Tensor),
        ("bias_data", c_void_p),
        ("stage", POINTER(_OutputStage)),
        ("output", Tensor),
    )


class _BinaryDesc(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("a", Tensor),
        ("b", Tensor),
        ("output", Tensor),
        ("formula", c_int),
        ("activation", c_int),
    )


class _SoftmaxDesc(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("input", Tensor),
        ("output", Tensor),
        ("beta", c_float),
        ("axis_from_last", c_size_t),
    )


def _describe(x: Quantized) -> Tensor:
    shape = Shape(x.values.ndim, x.values.shape)
    return Tensor(TYPES[x.values.dtype.name], shape, x.scale, x.zero_point)


def _describe_stage(stage: Stage) -> _OutputStage:
    return _OutputStage(
        sizeof(_OutputStage), mantissa=stage.mantissa, shift=stage.shift, offset=stage.offset
    )


class Operator:
    """An operator bound to dense arrays. Close it when done."""

    def __init__(
        self,
        context: Context,
        name: str,
        desc: ctypes.Structure,
        inputs: Sequence[Array],
        output: Array,
    ) -> None:
        self._context = context
        self.handle = c_void_p()
        self.inputs = inputs
        self.output = output
        # Handles and addresses are all ctypes objects, so these calls need no signatures.
        configure = getattr(context.library, f"qx_{name}_configure")
        context.check(configure(context.handle, byref(desc), byref(self.handle)))
        # qx_op_run() with its arguments bound, for timing. It gives the status.
        self.call: Callable[[], int] = functools.partial(
            context.library.qx_op_run, self.handle, addresses(inputs), addresses([output])
        )

    def run(self) -> Array:
        self._context.check(self.call())
        return self.output

    def close(self) -> None:
        self._context.library.qx_op_destroy(self.handle)
        self.handle.value = None


def gemm(
    context: Context,
    a: Quantized,
    b: Quantized,
    bias: Array,
    stage: Stage | None,
    output: Array,
    constant_b: bool,
) -> Operator:
    """The product of a [M, K] and b [N, K]."""
    desc = _GemmDesc(
        sizeof(_GemmDesc),
        a=_describe(a),
        b=_describe(b),
        b_data=b.values.ctypes.data if constant_b else None,
        transpose_b=True,
        bias=_describe(Quantized(bias)),
        bias_data=bias.ctypes.data,
        output=_describe(Quantized(output)),
    )
    if stage:
        desc.stage = ctypes.pointer(_describe_stage(stage))
    return Operator(context, "gemm", desc, [a.values, b.values], output)


def output_stage(
    context: Context, sums: Array, bias: Array, stage: Stage, output: Array
) -> Operator:
    desc = _StageDesc(
        sizeof(_StageDesc),
        _describe(Quantized(sums)),
        _describe(Quantized(bias)),
        bias.ctypes.data,
        ctypes.pointer(_describe_stage(stage)),
        _describe(Quantized(output)),
    )
    return Operator(context, "stage", desc, [sums], output)


def add(context: Context, inputs: Sequence[Quantized], output: Quantized) -> Operator:
    a, b = inputs
    desc = _BinaryDesc(sizeof(_BinaryDesc), _describe(a), _describe(b), _describe(output))
    return Operator(context, "add", desc, [a.values, b.values], output.values)


def softmax(context: Context, inputs: Sequence[Quantized], output: Quantized) -> Operator:
    (x,) = inputs
    desc = _SoftmaxDesc(sizeof(_SoftmaxDesc), _describe(x), _describe(output))
    return Operator(context, "softmax", desc, [x.values], output.values)
