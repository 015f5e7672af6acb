"""Work that is set up once, and then run many times on the same arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from qexact import _context, _core
from qexact._arrays import Array, Shape
from qexact._errors import Error, InvalidError
from qexact._graph import TensorInfo


def _refuse_after_fork() -> None:
    raise Error("this was prepared before the process was forked; prepare it again")


class Prepared:
    """A model or a kernel, bound to its arrays. One thread at a time may use it.

    Change `inputs` in place, call run(), and read `outputs`. An optional input of a kernel that was
    left out is None.
    """

    def __init__(
        self,
        handle: _core.Handle,
        inputs: tuple[Array | None, ...],
        outputs: tuple[Array, ...],
        tensors: Sequence[TensorInfo] = (),
    ) -> None:
        """`tensors` describe a model's outputs."""
        self._tensors = tensors
        self.inputs, self.outputs = inputs, outputs
        self._handle = handle

        # Not a method, whose call would cost more than the smallest kernels do.
        self.run: Callable[[], None] = _core.bind(handle, inputs + outputs)
        _context.forkables.add(self)

    def result_shape(self, output: int, sample: int = 0) -> Shape:
        """The shape of a sample of a model's output in the latest run.

        Where a run decides a length, the elements of that shape come first and zeros follow.
        """
        return _core.result_shape(self._handle, self._tensors[output].index, sample)

    @property
    def queue(self) -> int:
        """The address of the cl_command_queue that the opencl back end launches on."""
        return _core.opencl_queue(self._handle)

    def enqueue(self, inputs: Sequence[int | None], outputs: Sequence[int]) -> None:
        """Puts a run in that queue, without waiting, on buffers that are already on the device.

        Each is the address of a cl_mem, laid out as the array in its place.
        """
        if self.run is _refuse_after_fork:
            _refuse_after_fork()
        if (len(inputs), len(outputs)) != (len(self.inputs), len(self.outputs)):
            raise InvalidError(
                f"expected {len(self.inputs)} inputs and {len(self.outputs)} outputs, "
                f"got {len(inputs)} and {len(outputs)}"
            )
        _core.enqueue(self._handle, (*inputs, *outputs))

    def _after_fork(self) -> None:
        self.run = _refuse_after_fork
