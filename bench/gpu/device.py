"""Runs sessions and operators on data that stays on an OpenCL device."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np
from binding import Array, Context, QexactError, Session
from operators import Operator

CL_QUEUE_CONTEXT = 0x1090
CL_MEM_COPY_HOST_PTR = 1 << 5


class _Buffer(ctypes.Structure):
    _fields_ = (("memory", c_void_p), ("offset", c_size_t))


def _check(status: int) -> None:
    if status:
        raise QexactError(f"OpenCL error {status}")


class Resident:
    """A session or an operator, with copies of its arrays on the device. Close it when done."""

    def __init__(self, context: Context, work: Session | Operator) -> None:
        library = context.library
        self._context = context
        self._opencl = ctypes.CDLL("libOpenCL.so.1")
        self._opencl.clCreateBuffer.restype = library.qx_opencl_context_queue.restype = c_void_p
        self._queue = c_void_p(library.qx_opencl_context_queue(context.handle))
        self._work = work.handle
        if isinstance(work, Session):
            self._enqueue, self._host_outputs = library.qx_opencl_enqueue_session, work.outputs
        else:
            self._enqueue, self._host_outputs = library.qx_opencl_enqueue_op, (work.output,)
        self._inputs = self._upload(work.inputs)
        self._outputs = self._upload([np.zeros_like(array) for array in self._host_outputs])

    def _upload(self, arrays: Sequence[Array]) -> ctypes.Array[_Buffer]:
        owner, size, status = c_void_p(), c_size_t(ctypes.sizeof(c_void_p)), c_int()
        describe = self._opencl.clGetCommandQueueInfo
        _check(describe(self._queue, CL_QUEUE_CONTEXT, size, byref(owner), None))
        buffers = (_Buffer * len(arrays))()
        for buffer, array in zip(buffers, arrays, strict=True):
            buffer.memory = self._opencl.clCreateBuffer(
                owner,
                c_uint64(CL_MEM_COPY_HOST_PTR),
                c_size_t(array.nbytes),
                c_void_p(array.ctypes.data),
                byref(status),
            )
            _check(status.value)
        return buffers

    def run(self, times: int = 1) -> None:
        """Queues that many runs, and waits for the last."""
        for _ in range(times):
            self._context.check(self._enqueue(self._work, self._inputs, self._outputs))
        _check(self._opencl.clFinish(self._queue))

    def download(self) -> list[Array]:
        arrays = [np.empty_like(array) for array in self._host_outputs]
        read = self._opencl.clEnqueueReadBuffer
        for buffer, array in zip(self._outputs, arrays, strict=True):
            span = c_size_t(0), c_size_t(array.nbytes), c_void_p(array.ctypes.data)
            _check(read(self._queue, c_void_p(buffer.memory), True, *span, 0, None, None))
        return arrays

    def close(self) -> None:
        for buffer in (*self._inputs, *self._outputs):
            _check(self._opencl.clReleaseMemObject(c_void_p(buffer.memory)))
