"""ResNet-50 v1.5 in int8, built through the graph API with seeded random weights.

It classifies nothing, but its activations are as lively as a trained network's. A random image is
followed through it in floating point. Each channel is scaled and centred on that image, as a folded
batch normalization would do, and each tensor's quantization covers the values that it took.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_size_t, c_uint32, c_void_p, sizeof
from dataclasses import dataclass

import numpy as np
from binding import Array, Context, Shape, Tensor
from numpy.lib.stride_tricks import sliding_window_view
from operators import TYPES

STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))  # the bottleneck's channels, and the blocks
CLASSES = 1000
SAME, RELU = 1, 1


class _TensorDef(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("tensor", Tensor),
        ("free_axes", c_uint32),
        ("data", c_void_p),
        ("data_bytes", c_size_t),
    )


class _Option(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_double))


class _NodeDef(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("op", c_char_p),
        ("inputs", POINTER(c_int32)),
        ("input_count", c_size_t),
        ("outputs", POINTER(c_int32)),
        ("output_count", c_size_t),
        ("options", POINTER(_Option)),
        ("option_count", c_size_t),
    )


@dataclass(frozen=True)
class _Activation:
    id: int
    values: Array  # real, [height, width, channels]
    scale: float
    zero_point: int


def _windows(values: Array, taps: int, stride: int) -> Array:
    """[y, x, tap y, tap x, channel], with SAME padding of zeros."""
    size = len(values)
    padding = max(0, (size - 1) // stride * stride + taps - size)
    border = (padding // 2, padding - padding // 2)
    padded = np.pad(values, (border, border, (0, 0)))
    windows = sliding_window_view(padded, (taps, taps), (0, 1))
    return np.moveaxis(windows[::stride, ::stride], 2, -1)


class _Builder:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.rng = np.random.default_rng(0)
        self.graph = c_void_p()
        context.check(context.library.qx_graph_create(context.handle, byref(self.graph)))

    def _tensor(self, definition: _TensorDef) -> int:
        number = c_int32()
        add = self.context.library.qx_graph_add_tensor
        self.context.check(add(self.graph, byref(definition), byref(number)))
        return number.value

    def _constant(self, values: Array, channel_scales: Array | None = None) -> int:
        tensor = Tensor(TYPES[values.dtype.name], Shape(values.ndim, values.shape))
        if channel_scales is not None:
            tensor.channel_scales = channel_scales.ctypes.data
        data = {"data": values.ctypes.data, "data_bytes": values.nbytes}
        return self._tensor(_TensorDef(sizeof(_TensorDef), tensor=tensor, **data))

    def activation(self, values: Array, like: _Activation | None = None) -> _Activation:
        low, high = min(0.0, float(values.min())), max(0.0, float(values.max()))
        scale = like.scale if like else (high - low) / 255
        zero_point = like.zero_point if like else round(-128 - low / scale)
        tensor = Tensor(TYPES["int8"], Shape(4, (1, *values.shape)), scale, zero_point)
        number = self._tensor(_TensorDef(sizeof(_TensorDef), tensor=tensor))
        return _Activation(number, values, scale, zero_point)

    def _node(self, op: str, inputs: Sequence[int], y: _Activation, **options: int) -> _Activation:
        settings = [_Option(name.encode(), value) for name, value in options.items()]
        node = _NodeDef(sizeof(_NodeDef), op.encode())
        node.inputs, node.input_count = (c_int32 * len(inputs))(*inputs), len(inputs)
        node.outputs, node.output_count = (c_int32 * 1)(y.id), 1
        node.options, node.option_count = (_Option * len(settings))(*settings), len(settings)
        self.context.check(self.context.library.qx_graph_add_node(self.graph, byref(node)))
        return y

    def conv(
        self, x: _Activation, channels: int, taps: int = 1, stride: int = 1, relu: bool = True
    ) -> _Activation:
        draws = self.rng.normal(0, 40, (channels, taps, taps, x.values.shape[2]))
        weights = np.clip(np.rint(draws), -127, 127).astype(np.int8)
        windows = _windows(x.values, taps, stride)
        sums = np.tensordot(windows, weights.astype(np.float32), ((2, 3, 4), (1, 2, 3)))
        axes = (0, 1) if len(sums) > 1 else (0, 1, 2)  # one pixel has no spread of its own
        scales = (self.rng.uniform(0.5, 1.5, channels) / sums.std(axes)).astype(np.float32)
        bias = self.rng.normal(0, 0.2, channels) / scales - sums.mean(axes)
        values = ((sums + bias) * scales).astype(np.float32)
        stored_bias = np.rint(bias / x.scale).astype(np.int32)
        inputs = (x.id, self._constant(weights, scales), self._constant(stored_bias))
        y = self.activation(np.maximum(values, 0) if relu else values)
        window = {"padding": SAME, "stride_h": stride, "stride_w": stride}
        return self._node("CONV_2D", inputs, y, activation=RELU if relu else 0, **window)

    def max_pool(self, x: _Activation) -> _Activation:
        y = self.activation(_windows(x.values, 3, 2).max((2, 3)), like=x)
        window = {"padding": SAME, "stride_h": 2, "stride_w": 2, "filter_h": 3, "filter_w": 3}
        return self._node("MAX_POOL_2D", (x.id,), y, **window)

    def mean(self, x: _Activation) -> _Activation:
        y = self.activation(x.values.mean((0, 1), keepdims=True))
        axes = self._constant(np.array([1, 2], np.int32))
        return self._node("MEAN", (x.id, axes), y, keep_dims=1)

    def bottleneck(self, x: _Activation, channels: int, stride: int) -> _Activation:
        shortcut = x
        if x.values.shape[2] != 4 * channels:
            shortcut = self.conv(x, 4 * channels, 1, stride, relu=False)
        narrow = self.conv(self.conv(x, channels), channels, 3, stride)
        wide = self.conv(narrow, 4 * channels, relu=False)
        y = self.activation(np.maximum(shortcut.values + wide.values, 0))
        return self._node("ADD", (shortcut.id, wide.id), y, activation=RELU)


def make_graph(context: Context) -> c_void_p:
    """A qx_graph from one 224 x 224 image to its logits. The caller destroys it."""
    net = _Builder(context)
    image = net.activation(net.rng.uniform(-1, 1, (224, 224, 3)).astype(np.float32))
    x = net.max_pool(net.conv(image, 64, 7, 2))
    for stage, (channels, blocks) in enumerate(STAGES):
        for block in range(blocks):
            x = net.bottleneck(x, channels, 2 if stage and not block else 1)
    logits = net.conv(net.mean(x), CLASSES, relu=False)
    context.check(context.library.qx_graph_add_input(net.graph, image.id))
    context.check(context.library.qx_graph_add_output(net.graph, logits.id))
    return net.graph
