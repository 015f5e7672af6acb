"""Random models of several nodes, for constant folding, fusion and the arena planner."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cases.draw import BYTE_TYPES, QUANTIZED_TYPES, Draw
from cases.families import GROUPS, modules_of
from cases.flatbuffer import SAME, VALID, Quantization, Tensor
from cases.graph import constant, indices
from cases.groups.elementwise.arithmetic import add, binary, dequantize, quantize
from cases.groups.linear.convolutions import conv, depthwise, fully_connected
from cases.groups.linear.weights import product_input
from cases.groups.movement.basic import flatten_by_shape, regrouped, reshape
from cases.groups.reductions import POOLS, mean, pool, softmax
from cases.windows import Window, image_shape, random_window

SHARES = {"padded_window": 3, "residual": 2, "float_network": 3, "mixed": 12}
STORED = {"count": 110, "elements": 600}

Layer = Callable[[Draw, Tensor], Tensor | None]


def _image(draw: Draw, channels: int) -> Tensor:
    side = max(math.isqrt(draw.budget // channels), 3)
    height, width = (draw.integer(side // 2 + 1, side) for _ in range(2))
    return draw.input((draw.pick((1, 1, 1, 2)), height, width, channels), draw.pick(BYTE_TYPES))


def _width(draw: Draw) -> int:
    """Channels for a layer whose square weight matrix stays near the budget."""
    return draw.channels(math.isqrt(draw.budget // 2))


def _with_some_of(draw: Draw, output: Tensor, earlier: list[Tensor]) -> list[Tensor]:
    """Sometimes also an earlier tensor, which then can be neither fused away nor overwritten."""
    if draw.chance(0.7):
        return [output]
    other = draw.pick(earlier)
    return draw.pick(([output, other], [other, output]))


def padded_window_case(draw: Draw) -> list[Tensor]:
    """PAD before a window. Padding of the batch or the channels cannot be fused."""
    window = replace(random_window(draw), padding=draw.pick((VALID, VALID, SAME)))
    room = draw.budget // 2 // math.prod(window.size)
    depth = draw.channels(min(room, draw.budget // 40))
    shape = image_shape(draw, window, depth, draw.budget // 4 // depth)
    x = draw.input(shape, draw.pick(BYTE_TYPES))
    most = (draw.chance(0.1), 3, 3, 2 * draw.chance(0.15))
    paddings = [[draw.integer(0, limit), draw.integer(0, limit)] for limit in most]
    padded = draw.graph.move("PAD", x, indices(paddings))
    kind = draw.pick(("conv", "conv", "depthwise", "depthwise", "pool"))
    if kind == "conv":
        y = conv(draw, padded, draw.channels(min(room // depth, draw.budget // 80)), window)
    elif kind == "depthwise":
        y = depthwise(draw, padded, window, draw.pick((1, 1, 1, 2)))
    else:
        y = pool(draw, draw.pick(POOLS), padded, window)
    return _with_some_of(draw, y, [padded])


def _residual_block(draw: Draw, x: Tensor) -> list[Tensor]:
    """The tensors of a ResNet block or of an inverted residual block, the sum last."""
    channels = x.shape[3]
    if 9 * channels**2 <= draw.budget and draw.chance(0.5):
        layers = [conv(draw, x, channels, Window((3, 3)))]
        layers.append(conv(draw, layers[-1], channels, Window((3, 3))))
    else:
        size = draw.pick((3, 3, 5))
        layers = [conv(draw, x, _width(draw), Window())]
        layers.append(depthwise(draw, layers[-1], Window((size, size))))
        layers.append(conv(draw, layers[-1], channels, Window()))
    return [*layers, add(draw, *draw.pick(((x, layers[-1]), (layers[-1], x))))]


def residual_case(draw: Draw) -> list[Tensor]:
    layers = _residual_block(draw, _image(draw, _width(draw)))
    if draw.chance(0.3):
        layers += _residual_block(draw, layers[-1])
    return _with_some_of(draw, layers[-1], layers[:-1])


def float_network_case(draw: Draw) -> list[Tensor]:
    """Float32 and hybrid layers in a chain, where each one would magnify a last bit's error."""
    side, channels = draw.integer(2, 5), draw.size(5)
    x = product_input(draw, (draw.pick((1, 1, 2)), side, side, channels), "float32")
    for _ in range(draw.integer(1, 3)):
        if draw.chance(0.5):
            border = [[draw.integer(0, most), draw.integer(0, most)] for most in (0, 2, 2, 0)]
            x = draw.graph.move("PAD", x, indices(border))
        x = _window_layer(draw, x) or x
        if not np.all(np.abs(x.values) < 1e30):  # no hybrid's range may overflow
            return [x]
        if draw.chance(0.3):
            x = draw.graph.move("MUL", x, draw.graph.move("LOGISTIC", x))
    return [x] if draw.chance(0.5) else [_dense_layer(draw, x) or x]


def wide_case(draw: Draw) -> list[Tensor]:
    """Thin ends around a wide middle: work enough for several threads, and little to store."""
    x = conv(draw, _image(draw, 1), draw.pick((15, 16, 17, 24, 33)), Window((3, 3)))
    stride = draw.pick((1, 1, 2))
    x = add(draw, x, pool(draw, draw.pick(POOLS), x, Window((3, 3))))
    x = depthwise(draw, x, Window((3, 3), (stride, stride)))
    return [conv(draw, x, stride, Window())]


def classifier_case(draw: Draw) -> list[Tensor]:
    """A whole small network, with the conversions that a converter puts at its ends."""
    x = _image(draw, 3)
    outer = x.dtype
    if draw.chance(0.4):
        x = quantize(draw, x, draw.pick(BYTE_TYPES))
    features = conv(draw, x, draw.channels(draw.budget // 60), Window((3, 3), (2, 2)))
    if draw.chance(0.5):
        x = mean(draw, features, [1, 2])
    else:
        window = Window((features.shape[1], features.shape[2]), padding=VALID)
        x = flatten_by_shape(draw, pool(draw, draw.pick(POOLS), features, window))
    logits = fully_connected(draw, x, draw.integer(2, 12), features.shape[3])
    y = softmax(draw, logits)
    if y.dtype != "int16" and draw.chance(0.3):
        y = dequantize(draw, y)
    elif y.dtype != "int16" and y.dtype != outer:
        y = quantize(draw, y, outer)
    return _with_some_of(draw, y, [features, logits])


def aliased_case(draw: Draw) -> list[Tensor]:
    """Outputs that are reshapes of an input, of a constant or of each other."""
    x = draw.input(draw.shape(draw.integer(1, 4), draw.budget // 4), draw.pick(BYTE_TYPES))
    fixed = constant(draw.values(x.shape, x.dtype), x.quantization)
    doubled = add(draw, x, x)
    shape = regrouped(draw, x.values.size)
    views = [reshape(draw, source, shape) for source in (x, doubled, fixed)]
    tensors = [x, doubled, *views, add(draw, views[0], draw.pick(views[1:]))]
    tensors.append(reshape(draw, draw.pick(views), x.shape))
    return [tensors[i] for i in draw.rng.permutation(len(tensors))[: draw.integer(1, 4)]]


def computed_weights_case(draw: Draw) -> list[Tensor]:
    """Weights that a TRANSPOSE gives, once from a constant or in every run from an input."""
    depth, channels, dtype = _width(draw), _width(draw), draw.pick(BYTE_TYPES)
    x = draw.input((1, draw.integer(1, 3), draw.integer(1, 9), depth), dtype)
    source = draw.pick((constant, draw.graph.input))
    zero = draw.zero_point(dtype) if dtype == "uint8" else 0
    stored = source(draw.values((depth, channels), dtype), Quantization.of(draw.scale(), zero))
    weights = draw.graph.move("TRANSPOSE", stored, indices([1, 0]))
    output = draw.fit(x.centred() @ stored.centred() * x.scale * stored.scale, dtype)
    if draw.chance(0.5):
        return [draw.graph.node("FULLY_CONNECTED", [x, weights], dtype, output, keepNumDims=True)]
    weights = reshape(draw, weights, (channels, 1, 1, depth))
    return [draw.graph.node("CONV_2D", [x, weights], dtype, output, **Window().options())]


def _join(draw: Draw, x: Tensor, tensors: list[Tensor]) -> Tensor:
    """With an earlier tensor, which must have stayed alive since then."""
    other = draw.pick([t for t in tensors if (t.dtype, t.shape) == (x.dtype, x.shape)])
    # A difference of nearly nothing would need an output ratio above 1, which a Rule settles.
    difference = np.abs(x.centred() * x.scale - other.centred() * other.scale).max()
    op = "SUB" if difference > 16 * max(x.scale, other.scale) and draw.chance(0.5) else "ADD"
    return binary(draw, op, *draw.pick(((x, other), (other, x))), potScaleInt16=False)


def _window_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if len(x.shape) != 4:
        return None
    window = replace(random_window(draw), padding=SAME)
    room = max(draw.budget // math.prod(window.size) // x.shape[3], 1)
    kind = draw.pick(("conv", "conv", "depthwise", "pool"))
    if kind == "conv":
        return conv(draw, x, draw.channels(min(room, 2 * x.shape[3] + 4)), window)
    if kind == "depthwise":
        return depthwise(draw, x, window)
    return pool(draw, draw.pick(POOLS), x, window)


def _dense_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if not x.shape:
        return None
    channels = draw.channels(min(draw.budget // x.shape[-1], 2 * x.shape[-1] + 4))
    return fully_connected(draw, x, channels, x.shape[-1], keep_dims=draw.chance(0.7))


LAYERS = [_window_layer, _window_layer, _dense_layer]


def _usable(draw: Draw, x: Tensor) -> bool:
    """Whether layers can take it. The references want no zero point in int16."""
    if not x.quantization or x.dtype not in QUANTIZED_TYPES:
        return False
    return 0 < x.values.size <= 2 * draw.budget and not (x.dtype == "int16" and x.zero_point)


def mixed_case(draw: Draw) -> list[Tensor]:
    """Layers of every group, in a chain with branches. Every branch's end is an output."""
    groups = [[f for m in modules_of(group) for f in getattr(m, "LAYERS", ())] for group in GROUPS]
    layers: list[list[Layer]] = [group for group in groups if group]
    draw.graph.steps = draw.pick((1, 1, 1, 1, 3))
    shape = draw.shape(draw.pick((2, 3, 4, 4, 4)), draw.budget // 2)
    tensors = [draw.input(shape, draw.pick(("int8", "int8", "int8", "uint8", "int16")))]
    length = draw.integer(3, 8)
    while len(tensors) <= length:
        usable = [tensor for tensor in tensors if _usable(draw, tensor)]
        x = usable[-1] if draw.chance(0.85) else draw.pick(usable)
        y = _join(draw, x, usable) if draw.chance(0.08) else draw.pick(draw.pick(layers))(draw, x)
        if y:
            tensors.append(y)
    read = {tensor for node in draw.graph.nodes for tensor in node.inputs}
    ends = [tensor for tensor in dict.fromkeys(tensors[1:]) if tensor not in read]
    return ends or [tensors[-1]]
