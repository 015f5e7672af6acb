"""Random nodes that join, split, pad, repeat or shuffle tensors, on every type."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cases.draw import ALL_TYPES, Draw
from cases.flatbuffer import Node, Quantization, Shape, Tensor
from cases.graph import blank, constant, indices
from cases.groups.movement.basic import any_input, either_end, index_type, like

SHARES = {"concatenation": 2}


def _with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def pack_case(draw: Draw) -> list[Tensor]:
    count, rank = draw.integer(1, 5), draw.integer(0, 4)
    first = any_input(draw, rank, growth=count)
    others = [like(draw, first, first.shape) for _ in range(count - 1)]
    if others and draw.chance(0.2):
        others.append(first)
    axis = draw.integer(-rank - 1, rank)
    return [draw.graph.move("PACK", first, *others, valuesCount=len(others) + 1, axis=axis)]


def concatenation_case(draw: Draw) -> list[Tensor]:
    count, rank = draw.integer(1, 5), draw.pick((1, 2, 2, 3, 3, 4, 4, 4, 5, 6))
    first = any_input(draw, rank, growth=count)
    axis = draw.integer(0, rank - 1)
    others = []
    for _ in range(count - 1):
        size = draw.integer(draw.chance(0.8), first.shape[axis] + 1)
        others.append(like(draw, first, _with_size(first.shape, axis, size)))
        if first.dtype == "int16" and draw.chance(0.2):
            others[-1].quantization = draw.quantization("int16")
    return [draw.graph.move("CONCATENATION", first, *others, axis=either_end(draw, axis, rank))]


def scalar_concatenation_case(draw: Draw) -> list[Tensor]:
    draw.graph.exclude("tflm", "scalars join into a vector")
    scalars = [constant(draw.values((), "int32")) for _ in range(draw.integer(1, 4))]
    return [draw.graph.move("CONCATENATION", *scalars, axis=0)]


def rescaling_concatenation_case(draw: Draw) -> list[Tensor]:
    """Ratios of scales such as 0.3 put many results next to a tie, where fusing decides."""
    scale, shape = draw.scale(), draw.shape(2, draw.budget // 2)
    ratios = [draw.pick((draw.integer(1, 15) / 10, draw.log_uniform(0.1, 4))) for _ in "ab"]
    inputs = [
        draw.graph.input(
            draw.values(shape, "uint8"), Quantization.of(scale * ratio, draw.zero_point("uint8"))
        )
        for ratio in ratios
    ]
    own = Quantization.of(scale, draw.zero_point("uint8"))
    output = draw.pick((own, own, inputs[0].quantization))
    return [draw.graph.node("CONCATENATION", inputs, "uint8", output, axis=draw.integer(0, 1))]


def _pieces(x: Tensor, count: int) -> list[Tensor]:
    return [blank(x.dtype, x.quantization) for _ in range(count)]


def _input_with(draw: Draw, size: int) -> tuple[Tensor, int]:
    """An input, and an axis along which it has that size."""
    rank, dtype = draw.integer(1, 5), draw.pick(ALL_TYPES)
    shape = draw.shape(rank - 1, max(1, draw.room(dtype) // size))
    axis = draw.integer(0, rank - 1)
    return draw.input((*shape[:axis], size, *shape[axis:]), dtype), either_end(draw, axis, rank)


def split_case(draw: Draw) -> Sequence[Tensor]:
    count = draw.integer(1, 5)
    x, axis = _input_with(draw, count * draw.size(20))
    node = Node("SPLIT", [indices(axis), x], _pieces(x, count), {"numSplits": count})
    return draw.graph.add(node)


def split_v_case(draw: Draw) -> Sequence[Tensor]:
    sizes = [draw.size(20) for _ in range(draw.integer(1, 5))]
    x, axis = _input_with(draw, sum(sizes))
    if draw.chance(0.1):
        sizes.insert(draw.integer(0, len(sizes)), 0)
    if draw.chance(0.4):
        sizes[draw.integer(0, len(sizes) - 1)] = -1
    inputs = [x, indices(sizes, index_type(draw)), indices(axis)]
    return draw.graph.add(
        Node("SPLIT_V", inputs, _pieces(x, len(sizes)), {"numSplits": len(sizes)})
    )


def unpack_case(draw: Draw) -> Sequence[Tensor]:
    count = draw.integer(1, 5)
    x, axis = _input_with(draw, count)
    return draw.graph.add(Node("UNPACK", [x], _pieces(x, count), {"num": count, "axis": axis}))


def _padded(draw: Draw) -> tuple[Tensor, Tensor]:
    rank = draw.integer(1, 5)
    widths = draw.rng.choice([0, 0, 0, 1, 1, 2, 3][: 9 - rank], (rank, 2))
    return any_input(draw, rank, growth=3 * rank), indices(widths, index_type(draw))


def pad_case(draw: Draw) -> list[Tensor]:
    return [draw.graph.move("PAD", *_padded(draw))]


def padv2_case(draw: Draw) -> list[Tensor]:
    x, widths = _padded(draw)
    return [draw.graph.move("PADV2", x, widths, like(draw, x, draw.pick(((), (1,)))))]


def mirror_pad_case(draw: Draw) -> list[Tensor]:
    rank, symmetric = draw.integer(1, 5), draw.integer(0, 1)
    x = any_input(draw, rank, growth=3 * rank)
    widths = [[draw.size(size + symmetric) - 1 for _ in "ab"] for size in x.shape]
    return [draw.graph.move("MIRROR_PAD", x, indices(widths, index_type(draw)), mode=symmetric)]


def tile_case(draw: Draw) -> list[Tensor]:
    times = [draw.pick((1, 1, 2, draw.size(6))) for _ in range(draw.integer(1, 5))]
    x = any_input(draw, len(times), growth=min(math.prod(times), 40))
    times[0] *= draw.chance(0.97)
    return [draw.graph.move("TILE", x, indices(times, index_type(draw)))]


def broadcast_to_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(ALL_TYPES)
    shape = draw.shape(draw.integer(1, 8), draw.room(dtype))
    own = tuple(draw.pick((1, size)) for size in shape[draw.size(len(shape) + 1) - 1 :])
    target = indices(shape, index_type(draw))
    return [draw.graph.move("BROADCAST_TO", draw.input(own, dtype), target)]


def fill_case(draw: Draw) -> list[Tensor]:
    dtype = draw.pick(ALL_TYPES)
    value = like(draw, blank(dtype, draw.quantization(dtype)), ())
    shape = indices(draw.shape(draw.integer(1, 6), 60), index_type(draw))
    return [draw.graph.node("FILL", [shape, value], dtype, value.quantization)]


def _image(draw: Draw, factors: Sequence[int]) -> Tensor:
    """An input whose sizes are multiples of these."""
    dtype = draw.pick(ALL_TYPES)
    room = draw.room(dtype) // math.prod(factors)
    sizes = zip(draw.shape(len(factors), max(room, 2)), factors, strict=True)
    return draw.input(tuple(size * factor for size, factor in sizes), dtype)


def depth_to_space_case(draw: Draw) -> list[Tensor]:
    block = draw.pick((1, 2, 2, 3, 4))
    return [draw.graph.move("DEPTH_TO_SPACE", _image(draw, (1, 1, 1, block**2)), blockSize=block)]


def space_to_depth_case(draw: Draw) -> list[Tensor]:
    block = draw.pick((1, 2, 2, 3, 4))
    return [draw.graph.move("SPACE_TO_DEPTH", _image(draw, (1, block, block, 1)), blockSize=block)]


def _block(draw: Draw) -> list[int]:
    return [draw.integer(1, 3) for _ in range(draw.pick((1, 2, 2)))]


def space_to_batch_case(draw: Draw) -> list[Tensor]:
    block = _block(draw)
    x = any_input(draw, len(block) + 2, growth=4)
    widths = []
    for size, step in zip(x.shape[1:], block, strict=False):
        total = -size % step + step * draw.chance(0.3)
        before = draw.integer(0, total)
        widths.append((before, total - before))
    if np.any(widths) and x.quantization and x.zero_point:
        draw.graph.exclude("tflm", "SPACE_TO_BATCH_ND pads with the zero point")
    return [draw.graph.move("SPACE_TO_BATCH_ND", x, indices(block), indices(widths))]


def batch_to_space_case(draw: Draw) -> list[Tensor]:
    block = _block(draw)
    x = _image(draw, (math.prod(block), *[1] * len(block), 1))
    crops = []
    for size, step in zip(x.shape[1:], block, strict=False):
        total = draw.size(size * step) - 1
        before = draw.integer(0, total)
        crops.append((before, total - before))
    return [draw.graph.move("BATCH_TO_SPACE_ND", x, indices(block), indices(crops))]


def _doubling_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if not x.shape or x.values.size > draw.budget:
        return None
    return draw.graph.move("CONCATENATION", x, x, axis=draw.integer(0, len(x.shape) - 1))


def _splitting_layer(draw: Draw, x: Tensor) -> Tensor | None:
    axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    if not axes:
        return None
    axis = draw.pick(axes)
    inputs = [x, indices([draw.integer(1, x.shape[axis] - 1), -1]), indices(axis)]
    return draw.pick(draw.graph.add(Node("SPLIT_V", inputs, _pieces(x, 2), {"numSplits": 2})))


def _shuffling_layer(draw: Draw, x: Tensor) -> Tensor | None:
    if len(x.shape) != 4 or x.shape[3] % 4 or x.dtype == "int16":
        return None
    return draw.graph.move("DEPTH_TO_SPACE", x, blockSize=2)


LAYERS = [_doubling_layer, _splitting_layer, _shuffling_layer]
