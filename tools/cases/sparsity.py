"""Stores a dense array in one of the schema's sparse layouts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cases.worker import Array


@dataclass(frozen=True)
class Layout:
    order: tuple[int, ...]  # each level's axis; those of the blocks are numbered after the array's
    blocks: dict[int, int]  # the size of a block along some axes
    compressed: frozenset[int]  # levels
    index_type: str  # where the indices fit it


def _by_levels(values: Array, layout: Layout) -> Array:
    """The array with an axis for each level."""
    steps = [layout.blocks.get(axis, 1) for axis in range(values.ndim)]
    pairs = [(size // step, step) for size, step in zip(values.shape, steps, strict=True)]
    axes = [*range(0, 2 * values.ndim, 2), *(2 * axis + 1 for axis in layout.blocks)]
    unused = [axis for axis in range(2 * values.ndim) if axis not in axes]
    split = values.reshape([size for pair in pairs for size in pair])
    ordered = split.transpose([*(axes[axis] for axis in layout.order), *unused])
    return ordered.reshape(ordered.shape[: len(axes)])


def _index_vector(values: Array, dtype: str) -> tuple[int, Any]:
    dtype = dtype if values.max(initial=0) <= np.iinfo(dtype).max else "int32"
    name = f"{dtype.capitalize()}Vector"
    vector = getattr(schema, f"{name}T")()
    vector.values = values.astype(dtype)
    return getattr(schema.SparseIndexVector, name), vector


def compress(values: Array, layout: Layout) -> tuple[Array, Any]:
    """The values that are stored, and their SparsityParameters."""
    parameters = schema.SparsityParametersT()
    parameters.traversalOrder, parameters.blockMap = list(layout.order), list(layout.blocks)
    parameters.dimMetadata = []
    nodes = _by_levels(values, layout)[np.newaxis]
    for level in range(len(layout.order)):
        metadata = schema.DimensionMetadataT()
        parameters.dimMetadata.append(metadata)
        kept = np.ones(nodes.shape[:2], bool)
        if level in layout.compressed:
            kept = np.asarray((nodes != 0).any(axis=tuple(range(2, nodes.ndim))))
            bounds, places = np.append(0, kept.sum(axis=1).cumsum()), kept.nonzero()[1]
            metadata.format = schema.DimensionType.SPARSE_CSR
            metadata.arraySegmentsType, metadata.arraySegments = _index_vector(
                bounds, layout.index_type
            )
            metadata.arrayIndicesType, metadata.arrayIndices = _index_vector(
                places, layout.index_type
            )
        else:
            metadata.denseSize = nodes.shape[1]
        nodes = nodes[kept]
    return nodes, parameters
