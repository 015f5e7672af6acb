"""The part of the C API that benchmarks need, through ctypes."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char, c_char_p, c_float, c_int, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

DEFAULT_LIBRARY = Path(__file__).resolve().parents[1] / "build" / "libqexact.so"
MAX_RANK = 8


class QexactError(Exception):
    """A call failed; the text is the library's."""


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_size_t), ("dims", c_size_t * MAX_RANK))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("shape", Shape),
        ("scale", c_float),
        ("zero_point", c_int32),
        ("channel_scales", c_void_p),
        ("channel_zero_points", c_void_p),
        ("channel_axis", c_size_t),
        ("strides", c_size_t * MAX_RANK),
    )


class _ContextOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("backend", c_char_p),
        ("threads", c_size_t),
        ("allocate", c_void_p),
        ("release", c_void_p),
        ("allocator_user", c_void_p),
        ("device", c_char_p),
        ("cache_dir", c_char_p),
        ("flags", ctypes.c_uint64),
    )


class _SessionOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("input_shapes", POINTER(Shape)),
        ("batch", c_size_t),
        ("arena", c_void_p),
        ("arena_bytes", c_size_t),
        ("flags", ctypes.c_uint64),
    )


class _BackendInfo(ctypes.Structure):
    _fields_ = (("name", c_char * 32), ("device", c_char * 224))


class _Message(ctypes.Structure):
    _fields_ = (("text", c_char * 512),)


_NEW_HANDLE = POINTER(c_void_p)

# The result's type, then the arguments'.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "qx_version": (c_char_p,),
    "qx_type_name": (c_char_p, c_int),
    "qx_context_create": (c_int, POINTER(_ContextOptions), _NEW_HANDLE, POINTER(_Message)),
    "qx_context_destroy": (None, c_void_p),
    "qx_context_backend": (POINTER(_BackendInfo), c_void_p),
    "qx_context_threads": (c_size_t, c_void_p),
    "qx_context_error": (c_char_p, c_void_p),
    "qx_model_load_file": (c_int, c_void_p, c_char_p, _NEW_HANDLE),
    "qx_model_destroy": (None, c_void_p),
    "qx_model_graph": (c_void_p, c_void_p),
    "qx_graph_input_count": (c_size_t, c_void_p),
    "qx_graph_output_count": (c_size_t, c_void_p),
    "qx_graph_node_count": (c_size_t, c_void_p),
    "qx_session_create": (c_int, c_void_p, POINTER(_SessionOptions), _NEW_HANDLE),
    "qx_session_destroy": (None, c_void_p),
    "qx_session_run": (c_int, c_void_p, POINTER(c_void_p), POINTER(c_void_p)),
    "qx_session_node_macs": (ctypes.c_uint64, c_void_p, c_size_t),
    "qx_session_input": (POINTER(Tensor), c_void_p, c_size_t),
    "qx_session_output": (POINTER(Tensor), c_void_p, c_size_t),
}


def load_library(path: Path = DEFAULT_LIBRARY) -> ctypes.CDLL:
    """Raises OSError if the library cannot be loaded."""
    library = ctypes.CDLL(str(path.resolve()))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


class Context:
    """A back end and its threads. Close it when done; sessions made from it stay usable."""

    def __init__(
        self, library: ctypes.CDLL, backend: str = "auto", threads: int = 0, flags: int = 0
    ) -> None:
        self.library = library
        self.handle = c_void_p()
        options = _ContextOptions(ctypes.sizeof(_ContextOptions), backend.encode(), threads)
        options.flags = flags
        why = _Message()
        if library.qx_context_create(byref(options), byref(self.handle), byref(why)):
            raise QexactError(why.text.decode())
        info = library.qx_context_backend(self.handle).contents
        self.backend: str = info.name.decode()
        self.device: str = info.device.decode()
        self.threads: int = library.qx_context_threads(self.handle)

    def check(self, status: int) -> None:
        if status:
            raise QexactError(self.library.qx_context_error(self.handle).decode(errors="replace"))

    def close(self) -> None:
        self.library.qx_context_destroy(self.handle)
        self.handle = c_void_p()


def addresses(arrays: Sequence[Array]) -> ctypes.Array[c_void_p]:
    return (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Session:
    """A model that runs from the arrays in `inputs` into those in `outputs`; fill them in place.

    The source is a .tflite file or a qx_graph. With a `batch`, the arrays have an axis of samples.
    Close it when done, before its context.
    """

    def __init__(
        self,
        context: Context,
        source: Path | c_void_p,
        input_shapes: Sequence[Sequence[int]] = (),
        batch: int = 0,
        flags: int = 0,
    ) -> None:
        self._context = context
        self.handle = c_void_p()
        library, model = context.library, c_void_p()
        if isinstance(source, Path):
            status = library.qx_model_load_file(context.handle, os.fsencode(source), byref(model))
        else:
            status = library.qx_model_create(source, byref(model))
        context.check(status)
        try:
            graph = library.qx_model_graph(model)
            input_count = library.qx_graph_input_count(graph)
            output_count = library.qx_graph_output_count(graph)
            options = _SessionOptions(ctypes.sizeof(_SessionOptions), batch=batch, flags=flags)
            if input_shapes:
                if len(input_shapes) != input_count:
                    raise QexactError(f"{len(input_shapes)} shapes for {input_count} inputs")
                shapes = [Shape(len(shape), tuple(shape)) for shape in input_shapes]
                options.input_shapes = (Shape * input_count)(*shapes)
            context.check(library.qx_session_create(model, byref(options), byref(self.handle)))
            nodes = range(library.qx_graph_node_count(graph))
            self.macs: int = sum(library.qx_session_node_macs(self.handle, i) for i in nodes)
        finally:
            library.qx_model_destroy(model)

        self._samples = [batch] if batch else []
        self.inputs = self._arrays(library.qx_session_input, input_count)
        self.outputs = self._arrays(library.qx_session_output, output_count)
        self._addresses = addresses(self.inputs), addresses(self.outputs)

    def _arrays(self, describe: Callable[[c_void_p, int], Any], count: int) -> tuple[Array, ...]:
        tensors = [describe(self.handle, i).contents for i in range(count)]
        type_name = self._context.library.qx_type_name
        return tuple(
            np.zeros(
                self._samples + tensor.shape.dims[: tensor.shape.rank],
                type_name(tensor.type).decode(),
            )
            for tensor in tensors
        )

    def run(self) -> None:
        self._context.check(self._context.library.qx_session_run(self.handle, *self._addresses))

    def close(self) -> None:
        self._context.library.qx_session_destroy(self.handle)
        self.handle.value = None
