"""Runs models and kernels on data that stays on an OpenCL device."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np
from machine import Array
from qexact import DeviceError, Prepared

CL_QUEUE_CONTEXT = 0x1090
CL_MEM_COPY_HOST_PTR = 1 << 5


def _check(status: int) -> None:
    if status:
        raise DeviceError(f"OpenCL error {status}")


class Resident:
    """Prepared work, with copies of its arrays on the device. Close it when done."""

    def __init__(self, work: Prepared) -> None:
        self._work = work
        self._opencl = ctypes.CDLL("libOpenCL.so.1")
        self._opencl.clCreateBuffer.restype = c_void_p
        self._queue = c_void_p(work.queue)
        self._inputs = [None if each is None else self._upload(each) for each in work.inputs]
        self._outputs = [self._upload(np.zeros_like(each)) for each in work.outputs]

    def _upload(self, array: Array) -> int:
        """The array may be transposed, but has no gaps."""
        owner, size, status = c_void_p(), c_size_t(ctypes.sizeof(c_void_p)), c_int()
        describe = self._opencl.clGetCommandQueueInfo
        _check(describe(self._queue, CL_QUEUE_CONTEXT, size, byref(owner), None))
        memory = self._opencl.clCreateBuffer(
            owner,
            c_uint64(CL_MEM_COPY_HOST_PTR),
            c_size_t(array.nbytes),
            c_void_p(array.ctypes.data),
            byref(status),
        )
        _check(status.value)
        return int(memory)

    def run(self, times: int = 1) -> None:
        """Queues that many runs, and waits for the last."""
        for _ in range(times):
            self._work.enqueue(self._inputs, self._outputs)
        _check(self._opencl.clFinish(self._queue))

    def download(self) -> Sequence[Array]:
        arrays = [np.empty_like(array) for array in self._work.outputs]
        read = self._opencl.clEnqueueReadBuffer
        for memory, array in zip(self._outputs, arrays, strict=True):
            span = c_size_t(0), c_size_t(array.nbytes), c_void_p(array.ctypes.data)
            _check(read(self._queue, c_void_p(memory), True, *span, 0, None, None))
        return arrays

    def close(self) -> None:
        for memory in filter(None, (*self._inputs, *self._outputs)):
            _check(self._opencl.clReleaseMemObject(c_void_p(memory)))
