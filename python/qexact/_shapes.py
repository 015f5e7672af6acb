"""Reading the shapes of a call's arrays as one sample or as a batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qexact._errors import InvalidError
from qexact._graph import Shape, TensorInfo


class Reading(NamedTuple):
    shapes: tuple[Shape, ...]  # of one sample
    batch: int | None  # None for a lone sample
    for_leading_1: bool = False  # the samples stand in place of a leading 1

    def output_shape(self, sample: Shape) -> Shape:
        if self.batch is None:
            return sample
        return (self.batch, *(sample[1:] if self.for_leading_1 and sample[:1] == (1,) else sample))


def fits(tensor: TensorInfo, shape: Shape) -> bool:
    """Whether a shape differs from the tensor's on free axes only."""
    return len(shape) == len(tensor.shape) and all(
        size == declared or axis in tensor.free_axes
        for axis, (size, declared) in enumerate(zip(shape, tensor.shape, strict=True))
    )


def _readings(tensor: TensorInfo, shape: Shape) -> Iterator[Reading]:
    if fits(tensor, shape):
        yield Reading((shape,), None)
    if shape and shape[0] and fits(tensor, shape[1:]):
        yield Reading((shape[1:],), shape[0])
    if shape and shape[0] and fits(tensor, (1, *shape[1:])):
        yield Reading(((1, *shape[1:]),), shape[0], for_leading_1=True)


def readings(tensors: Sequence[TensorInfo], shapes: Sequence[Shape]) -> list[Reading]:
    """The ways in which all the shapes can be read, best first."""
    found: dict[tuple[int | None, bool], list[Shape]] = {(None, False): []} if not tensors else {}
    for number, (tensor, shape) in enumerate(zip(tensors, shapes, strict=True)):
        ways = list(_readings(tensor, shape))
        if not ways:
            sizes = [
                "any" if axis in tensor.free_axes else str(size)
                for axis, size in enumerate(tensor.shape)
            ]
            raise InvalidError(
                f'input {number} ("{tensor.name}") has shape {list(shape)}, '
                f"expected [{', '.join(sizes)}] or a batch of those"
            )
        for way in ways:
            found.setdefault((way.batch, way.for_leading_1), []).extend(way.shapes)
    whole = [Reading(tuple(each), *key) for key, each in found.items() if len(each) == len(shapes)]
    if not whole:
        listed = ", ".join(str(list(shape)) for shape in shapes)
        raise InvalidError(
            f"the inputs, of shapes {listed}, are not the same kind and size of batch"
        )
    return [way for way in whole if way.batch != 1 or not way.for_leading_1]
