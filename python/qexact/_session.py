"""A loaded model and its sessions, for Model and Interpreter to build on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from qexact import _context, _core
from qexact._arrays import Array, Shape, describe
from qexact._errors import InvalidError
from qexact._graph import Graph, dtype_of

Reference: TypeAlias = Literal["tflite", "litert", "tflm"]
REFERENCES = get_args(Reference)  # in the order of qx_reference
Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
ONE_SAMPLE: _core.Layout = (0, 1)  # QX_LAYOUT_SINGLE


class Options(NamedTuple):
    backend: str
    threads: int | None
    device: str | None
    reference: Reference
    signature: str | None
    memory_limit: int | None = None


def read_source(source: Source) -> bytes:
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes()
    try:
        return source if type(source) is bytes else bytes(memoryview(source))
    except TypeError:
        raise TypeError(
            f"expected a path or a model's bytes, got {type(source).__name__}"
        ) from None


class Loaded:
    """A model's file and handle. After a fork, it loads the file again when it is first needed."""

    def __init__(self, content: bytes, options: Options) -> None:
        if options.reference not in REFERENCES:
            raise InvalidError(f"reference is {options.reference!r}, expected one of {REFERENCES}")
        self.content, self.options = content, options
        self._handle: _core.Handle | None = None
        self._own_context: _context.Context | None = None
        self.graph = Graph(self.handle())
        _context.forkables.add(self)

    def context(self) -> _context.Context:
        """A limit is for one model, which therefore cannot share its context."""
        backend, threads, device, _, _, memory_limit = self.options
        if memory_limit is None:
            return _context.context(backend, threads, device)
        if self._own_context is None:
            self._own_context = _context.make_context(backend, threads, device, memory_limit)
        return self._own_context

    def handle(self) -> _core.Handle:
        if self._handle is None:
            context = self.context().handle
            self._handle = _core.load_model(context, self.content, self.options.signature)
        return self._handle

    def constant(self, index: int) -> Array | None:
        data, tensor = _core.read_constant(self.handle(), index), self.graph.tensors[index]
        if data is None:
            return None
        values = np.frombuffer(data, tensor.dtype)
        if index in self.graph.int4_tensors:  # two to a byte, low half first
            values = np.stack([values << 4 >> 4, values >> 4], 1).ravel()[: np.prod(tensor.shape)]
        return values.reshape(tensor.shape)

    def _after_fork(self) -> None:
        self._handle = self._own_context = None


class Variable(NamedTuple):
    name: str
    tensor: int  # its index; -1 for a resource variable
    dtype: np.dtype[Any]
    shape: Shape


class Session:
    """One thread at a time may use it. A fork keeps its state, which is in the host's memory."""

    def __init__(
        self,
        model: Loaded,
        shapes: tuple[Shape, ...],
        batch: int,
        keep: bool,
        made: _core.Handle | None = None,
    ) -> None:
        self.model, self.shapes, self.batch, self.keep = model, shapes, batch, keep
        self._handle = made or self._make()
        self._inherited = False
        self.variables = tuple(
            Variable(name, index, dtype_of(tensor[0]), tensor[1])
            for name, index, tensor in _core.describe_variables(self._handle)
        )
        _context.forkables.add(self)

    @staticmethod
    def for_arrays(model: Loaded, arrays: tuple[Array, ...]) -> tuple[Session, _core.Layout]:
        """A session that takes these inputs, and where their samples are."""
        reference = REFERENCES.index(model.options.reference)
        described = tuple(map(describe, arrays))
        made, layout = _core.make_session_for_arrays(model.handle(), described, reference)
        shapes = tuple(_core.array_shape(made, x.index, ONE_SAMPLE) for x in model.graph.inputs)
        return Session(model, shapes, layout[1], keep=False, made=made), layout

    def handle(self) -> _core.Handle:
        if self._inherited:
            made = self._make()
            self._inherited = False
            state = self.state()  # from the parent's handle
            self._handle = made
            self.restore(state)
        return self._handle

    def shape_of(self, index: int, layout: _core.Layout = ONE_SAMPLE) -> Shape:
        return _core.array_shape(self.handle(), index, layout)

    def read(self, index: int) -> Array:
        """A tensor of the latest run, for a session that keeps them."""
        values = np.empty(self.shape_of(index), self.model.graph.tensors[index].dtype)
        _core.read_tensor(self.handle(), index, values)
        return values

    def state(self) -> list[Array]:
        """Each variable, with a leading axis for the samples."""
        state = [np.empty((self.batch, *each.shape), each.dtype) for each in self.variables]
        for index, values in enumerate(state):
            _core.read_variable(self.handle(), index, values)
        return state

    def restore(self, state: list[Array]) -> None:
        for index, values in enumerate(state):
            _core.write_variable(self.handle(), index, np.ascontiguousarray(values))

    def _make(self) -> _core.Handle:
        reference = REFERENCES.index(self.model.options.reference)
        return _core.make_session(
            self.model.handle(), self.shapes, self.batch, reference, self.keep
        )

    def _after_fork(self) -> None:
        self._inherited = True
