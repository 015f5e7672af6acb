from collections.abc import Callable
from typing import Any, NewType, TypeAlias

import numpy.typing as npt

Handle = NewType("Handle", object)
_Array: TypeAlias = npt.NDArray[Any]
_Ids: TypeAlias = tuple[int, ...]
_Names: TypeAlias = tuple[str, ...]
_Described: TypeAlias = tuple[str, _Ids]  # an array's type and shape
Layout: TypeAlias = tuple[int, int]  # a qx_layout: its kind, and the number of samples

# Type, shape, scales, zero points and channel axis.
Tensor: TypeAlias = tuple[str, _Ids, tuple[float, ...], _Ids, int]

version: str

def backends() -> tuple[tuple[str, str], ...]: ...
def make_context(
    backend: str, threads: int, device: str | None, memory_limit: int, /
) -> tuple[Handle, tuple[str, str], int]: ...
def load_model(context: Handle, content: bytes, signature: str | None, /) -> Handle: ...
def describe_model(
    model: Handle, /
) -> tuple[
    tuple[tuple[str, Tensor, int], ...],  # tensors, with their names and free axes
    tuple[tuple[str, _Ids, _Ids], ...],  # nodes
    _Ids,  # inputs
    _Ids,  # outputs
    tuple[tuple[str, int, _Names, _Ids, _Names, _Ids], ...],  # signatures
    bool,  # it has state
    bool,  # it computes in float32
]: ...
def read_constant(model: Handle, tensor: int, /) -> bytearray | None: ...
def make_session(
    model: Handle, shapes: tuple[_Ids, ...], batch: int, reference: int, keep: bool, /
) -> Handle: ...
def make_session_for_arrays(
    model: Handle, arrays: tuple[_Described, ...], reference: int, /
) -> tuple[Handle, Layout]: ...
def convert(
    name: str,
    described: _Described,
    values: _Array,
    target: tuple[str, float, int, _Array | None, _Array | None, int],
    into: _Array | None,
    /,
) -> int: ...  # how many values were clipped
def run(session: Handle, inputs_then_outputs: tuple[_Array, ...], /) -> None: ...
def bind(session: Handle, inputs_then_outputs: tuple[_Array, ...], /) -> Callable[[], None]: ...
def starmap(
    make: Callable[..., _Array], arguments: tuple[tuple[Any, ...], ...], /
) -> tuple[_Array, ...]: ...
def array_shape(session: Handle, tensor: int, layout: Layout, /) -> _Ids: ...
def describe_variables(session: Handle, /) -> tuple[tuple[str, int, Tensor], ...]: ...
def read_tensor(session: Handle, tensor: int, into: _Array, /) -> None: ...
def read_variable(session: Handle, index: int, into: _Array, /) -> None: ...
def write_variable(session: Handle, index: int, values: _Array, /) -> None: ...
def reset(session: Handle, /) -> None: ...
def compute(
    context: Handle,
    kernel: str,
    fields: dict[str, object],
    inputs: tuple[_Array | None, ...],
    outputs: tuple[_Array, ...],
    /,
) -> None: ...
def multiplier(real: float, /) -> tuple[int, int]: ...
