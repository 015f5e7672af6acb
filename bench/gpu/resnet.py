"""ResNet-50 v1.5 in int8, as a .tflite file with seeded random weights.

It classifies nothing, but its activations are as lively as a trained network's. A random image is
followed through it in floating point. Each channel is scaled and centred on that image, as a folded
batch normalization would do, and each tensor's quantization covers the values that it took.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from machine import Array
from numpy.lib.stride_tricks import sliding_window_view

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
from cases import flatbuffer
from cases.flatbuffer import NONE, RELU, SAME, Node, Quantization, Tensor

STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))  # the bottleneck's channels, and the blocks
CLASSES = 1000


@dataclass(frozen=True)
class _Activation:
    tensor: Tensor
    values: Array  # floats, [height, width, channels]


def _windows(values: Array, taps: int, stride: int) -> Array:
    """[y, x, tap y, tap x, channel], with SAME padding of zeros."""
    size = len(values)
    padding = max(0, (size - 1) // stride * stride + taps - size)
    border = (padding // 2, padding - padding // 2)
    padded = np.pad(values, (border, border, (0, 0)))
    windows = sliding_window_view(padded, (taps, taps), (0, 1))
    return np.moveaxis(windows[::stride, ::stride], 2, -1)


def _activation(values: Array, like: _Activation | None = None) -> _Activation:
    low, high = min(0.0, float(values.min())), max(0.0, float(values.max()))
    scale = (high - low) / 255
    own = Quantization.of(scale, round(-128 - low / scale))
    blank = np.empty((1, *values.shape), np.int8)
    return _Activation(Tensor(blank, like.tensor.quantization if like else own), values)


class _Builder:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.nodes: list[Node] = []

    def _node(self, op: str, inputs: list[Tensor], y: _Activation, **options: int) -> _Activation:
        self.nodes.append(Node(op, inputs, [y.tensor], options))
        return y

    def conv(
        self, x: _Activation, channels: int, taps: int = 1, stride: int = 1, relu: bool = True
    ) -> _Activation:
        draws = self.rng.normal(0, 40, (channels, taps, taps, x.values.shape[2]))
        weights = np.clip(np.rint(draws), -127, 127).astype(np.int8)
        windows = _windows(x.values, taps, stride)
        accumulators = np.tensordot(windows, weights.astype(np.float32), ((2, 3, 4), (1, 2, 3)))
        axes = (0, 1) if len(accumulators) > 1 else (0, 1, 2)  # one pixel has no spread of its own
        scales = (self.rng.uniform(0.5, 1.5, channels) / accumulators.std(axes)).astype(np.float32)
        bias = self.rng.normal(0, 0.2, channels) / scales - accumulators.mean(axes)
        values = ((accumulators + bias) * scales).astype(np.float32)
        stored_bias = np.rint(bias / x.tensor.scale).astype(np.int32)
        inputs = [
            x.tensor,
            Tensor(weights, Quantization.of(scales), constant=True),
            Tensor(stored_bias, Quantization.of(scales * x.tensor.scale), constant=True),
        ]
        y = _activation(np.maximum(values, 0) if relu else values)
        window = {"padding": SAME, "strideH": stride, "strideW": stride}
        return self._node(
            "CONV_2D", inputs, y, fusedActivationFunction=RELU if relu else NONE, **window
        )

    def max_pool(self, x: _Activation) -> _Activation:
        y = _activation(_windows(x.values, 3, 2).max((2, 3)), like=x)
        window = {"padding": SAME, "strideH": 2, "strideW": 2, "filterHeight": 3, "filterWidth": 3}
        return self._node("MAX_POOL_2D", [x.tensor], y, **window)

    def mean(self, x: _Activation) -> _Activation:
        y = _activation(x.values.mean((0, 1), keepdims=True))
        axes = Tensor(np.array([1, 2], np.int32), constant=True)
        return self._node("MEAN", [x.tensor, axes], y, keepDims=1)

    def bottleneck(self, x: _Activation, channels: int, stride: int) -> _Activation:
        shortcut = x
        if x.values.shape[2] != 4 * channels:
            shortcut = self.conv(x, 4 * channels, 1, stride, relu=False)
        narrow = self.conv(self.conv(x, channels), channels, 3, stride)
        wide = self.conv(narrow, 4 * channels, relu=False)
        y = _activation(np.maximum(shortcut.values + wide.values, 0))
        return self._node("ADD", [shortcut.tensor, wide.tensor], y, fusedActivationFunction=RELU)


def make_file() -> bytes:
    """A model from one 224 x 224 image to its logits."""
    net = _Builder()
    image = _activation(net.rng.uniform(-1, 1, (224, 224, 3)).astype(np.float32))
    x = net.max_pool(net.conv(image, 64, 7, 2))
    for stage, (channels, blocks) in enumerate(STAGES):
        for block in range(blocks):
            x = net.bottleneck(x, channels, 2 if stage and not block else 1)
    logits = net.conv(net.mean(x), CLASSES, relu=False)
    return flatbuffer.encode(net.nodes, [image.tensor], [logits.tensor])
