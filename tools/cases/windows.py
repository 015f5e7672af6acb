"""The windows of convolutions and pools, and images that suit them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cases.draw import Draw
from cases.flatbuffer import (
    SAME,
    VALID,
    Shape,
)

Pair = tuple[int, int]


@dataclass(frozen=True)
class Window:
    """Each pair is (height, width)."""

    size: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: int = SAME

    def extent(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def options(self) -> dict[str, Any]:
        return {
            "padding": self.padding,
            "strideH": self.stride[0],
            "strideW": self.stride[1],
            "dilationHFactor": self.dilation[0],
            "dilationWFactor": self.dilation[1],
        }


def random_window(draw: Draw) -> Window:
    """Half are the windows of real networks, which have kernels of their own."""
    padding = draw.pick((SAME, SAME, VALID))
    if draw.chance(0.5):
        size, stride = draw.pick((1, 3, 3, 3, 5)), draw.pick((1, 1, 2))
        return Window((size, size), (stride, stride), padding=padding)
    dilation = (draw.integer(1, 3), draw.integer(1, 4)) if draw.chance(0.4) else (1, 1)
    return Window((draw.size(7), draw.size(9)), (draw.size(4), draw.size(4)), dilation, padding)


def image_shape(draw: Draw, window: Window, channels: int, pixels: int) -> Shape:
    """About that many pixels. With SAME padding the image may be smaller than the window."""
    batch = draw.pick((1, 1, 1, 2, 3))
    height, width = draw.shape(2, max(pixels // batch, 4))
    if window.padding == VALID:
        height, width = max(height, window.extent(0)), max(width, window.extent(1))
    return batch, height, width, channels
