"""A session of the library, for Model and Interpreter to build on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from qexact import _core
from qexact._arrays import Array, Shape
from qexact._graph import Graph, dtype_of

ONE_SAMPLE: _core.Layout = (0, 1)  # QX_LAYOUT_SINGLE
KEEP_TENSORS, WHOLE_BATCH = 1, 2  # QX_SESSION_*
RESOURCE = -1  # in place of a tensor's index and of its subgraph's, since all subgraphs share it

# What identifies a variable within a file: its name, its tensor and its subgraph. Pickles hold it.
VariableKey: TypeAlias = tuple[str, int, int]

# By input: its bytes if they decide a shape, and otherwise None. Empty if no input's do.
Values: TypeAlias = tuple[bytes | None, ...]


class Variable(NamedTuple):
    key: VariableKey
    tensor: int  # its index, or RESOURCE
    dtype: np.dtype[Any]
    shape: Shape


def variable_key(name: str, tensor: int, subgraph: int) -> VariableKey:
    return name, tensor, RESOURCE if tensor == RESOURCE else subgraph


class Session:
    """One thread at a time may use it. After a fork, the child may only read its variables."""

    def __init__(self, handle: _core.Handle, graph: Graph, subgraph: int, batch: int) -> None:
        self.handle, self.graph, self.batch = handle, graph, batch
        self.variables = tuple(
            Variable(variable_key(name, index, subgraph), index, dtype_of(tensor[0]), tensor[1])
            for name, index, tensor in _core.describe_variables(handle)
        )
        self.store: object = None  # the same for all the sessions that share variables; see State

    def shape_of(self, index: int, layout: _core.Layout = ONE_SAMPLE) -> Shape:
        return _core.array_shape(self.handle, index, layout)

    def is_bounded(self, index: int) -> bool:
        return _core.is_bounded(self.handle, index)

    def cut(self, index: int, values: Array) -> list[Array]:
        """Views of each sample of a tensor in the latest run, with its true length."""
        samples = values.reshape(self.batch, -1)
        shapes = (_core.result_shape(self.handle, index, i) for i in range(self.batch))
        return [samples[i, : math.prod(shape)].reshape(shape) for i, shape in enumerate(shapes)]

    def read(self, index: int) -> Array:
        """A tensor of the latest run, for a session that keeps them."""
        values = np.empty(self.shape_of(index), self.graph.tensors[index].dtype)
        _core.read_tensor(self.handle, index, values)
        return self.cut(index, values)[-1] if self.is_bounded(index) else values

    def read_variable(self, number: int) -> Array:
        """With a leading axis for the samples."""
        variable = self.variables[number]
        values = np.empty((self.batch, *variable.shape), variable.dtype)
        _core.read_variable(self.handle, number, values)
        return values

    def write_variable(self, number: int, values: Array) -> None:
        _core.write_variable(self.handle, number, np.asarray(values, order="C"))

    def read_variables(self) -> list[Array]:
        return [self.read_variable(number) for number in range(len(self.variables))]

    def write_variables(self, values: Sequence[Array]) -> None:
        for number, each in enumerate(values):
            self.write_variable(number, each)
