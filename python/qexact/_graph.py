"""Descriptions of a model's parts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from qexact import _core, kernels
from qexact._errors import InvalidError

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


def dtype_of(name: str) -> np.dtype[Any]:
    """NumPy has no int4, and resource handles have no bytes."""
    return np.dtype({"int4": "int8", "opaque": "object"}.get(name, name))


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as the file declares it. A stored value q means scale * (q - zero_point)."""

    index: int
    name: str
    dtype: np.dtype[Any]
    shape: Shape
    free_axes: tuple[int, ...]  # whose sizes the caller may choose
    scales: tuple[float, ...]  # none, one, or one for each index along channel_axis
    zero_points: tuple[int, ...]
    channel_axis: int

    @property
    def scale(self) -> float:
        """0 unless there is exactly one."""
        return self.scales[0] if len(self.scales) == 1 else 0.0

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if len(self.scales) == 1 else 0

    def quantize(self, real: npt.ArrayLike) -> Array:
        """The stored values for real ones, rounded as QUANTIZE does."""
        scale, zero_point, axis = self._quantization()
        return kernels.quantize(real, scale, zero_point, self.dtype, axis=axis, threads=1).values

    def dequantize(self, values: npt.ArrayLike) -> Array:
        """The real values of stored ones, in float32."""
        stored = np.asarray(values, self.dtype)
        return kernels.dequantize(kernels.Quantized(stored, *self._quantization()), threads=1)

    def _quantization(self) -> tuple[npt.ArrayLike, npt.ArrayLike, int]:
        if not self.scales:
            raise InvalidError(f'tensor "{self.name}" is not quantized')
        if len(self.scales) == 1:
            return self.scale, self.zero_point, 0
        return self.scales, self.zero_points, self.channel_axis - len(self.shape)


@dataclass(frozen=True)
class Layer:
    index: int
    op: str
    inputs: tuple[TensorInfo | None, ...]  # None for one that is left out
    outputs: tuple[TensorInfo, ...]


@dataclass(frozen=True)
class Signature:
    """The names of a signature's inputs and outputs, with their indices in its subgraph."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def _tensor_info(index: int, name: str, tensor: _core.Tensor, free: int) -> TensorInfo:
    dtype, shape = tensor[:2]
    free_axes = tuple(axis for axis in range(len(shape)) if free >> axis & 1)
    return TensorInfo(index, name, dtype_of(dtype), shape, free_axes, *tensor[2:])


class Graph:
    """All of a loaded model's descriptions."""

    def __init__(self, model: _core.Handle) -> None:
        tensors, nodes, inputs, outputs, signatures, self.has_state, self.computes_in_float = (
            _core.describe_model(model)
        )
        self.tensors = tuple(_tensor_info(index, *each) for index, each in enumerate(tensors))
        self.int4_tensors = {i for i, (_, tensor, _) in enumerate(tensors) if tensor[0] == "int4"}
        self.layers = tuple(
            Layer(
                index,
                op,
                tuple(self.tensors[i] if i >= 0 else None for i in reads),
                tuple(self.tensors[i] for i in writes),
            )
            for index, (op, reads, writes) in enumerate(nodes)
        )
        self.inputs = tuple(self.tensors[i] for i in inputs)
        self.outputs = tuple(self.tensors[i] for i in outputs)
        self.signatures = {
            name: Signature(
                subgraph,
                dict(zip(in_names, in_ids, strict=True)),
                dict(zip(out_names, out_ids, strict=True)),
            )
            for name, subgraph, in_names, in_ids, out_names, out_ids in signatures
        }
