"""Writes a model's cases for conformance.py, with the answers of the `tflite` reference.

    case0/    a realistic input, with the CRC-32 of every layer in tensors.tsv
    case1/    uniform noise
    stream/   for a model with state, 32 steps, stacked on a new first axis

Each has input_N.npy and output_N.npy, numbered as the model's inputs and outputs are.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from cases.flatbuffer import Array
from cases.metadata import operator_name, with_accepted_metadata
from cases.pack import Steps
from cases.reference import Reference

from public.inputs import input_spec, make_inputs

ATTEMPTS = 16  # seeds that are tried in search of outputs that are not flat
STREAM_STEPS = 32


def _is_flat(output: Array) -> bool:
    """Whether all its elements are equal or, if it has one, that is 0 or saturated."""
    if output.size > 1:
        return bool(np.all(output == output.flat[0]))
    if np.issubdtype(output.dtype, np.integer):
        return output.item() in (np.iinfo(output.dtype).min, np.iinfo(output.dtype).max)
    return bool(output.item() == 0.0)


def _stacked(steps: Steps) -> list[Array]:
    return [np.stack(column) for column in zip(*steps, strict=True)]


def _write_liveliest(
    reference: Reference, content: bytes, attempts: Iterable[Steps], folder: Path
) -> Steps:
    """Writes the first attempt that has the fewest flat outputs, and gives its inputs."""
    tried = []
    for steps in attempts:
        outputs = _stacked(reference.stream(content, steps))
        tried.append((sum(map(_is_flat, outputs)), steps, outputs))
        if tried[-1][0] == 0:
            break
    _, steps, outputs = min(tried, key=lambda attempt: attempt[0])
    folder.mkdir(exist_ok=True)
    for kind, arrays in (("input", _stacked(steps)), ("output", outputs)):
        for i, array in enumerate(arrays):
            np.save(folder / f"{kind}_{i}.npy", array if len(steps) > 1 else array[0])
    return steps


def _layer_table(reference: Reference, content: bytes, model: Any, inputs: Sequence[Array]) -> str:
    """The table of `qexact run --checksums`, with `-` where an operator gives no data."""
    graph = model.subgraphs[0]
    outputs = [[] if op.outputs is None else list(map(int, op.outputs)) for op in graph.operators]
    kept = [
        index
        for indices in outputs
        for index in indices
        if graph.tensors[index].type != schema.TensorType.RESOURCE
    ]
    (arrays,) = reference.stream(content, [inputs], tensors=kept)
    values = zip(kept, arrays[len(graph.outputs) :], strict=True)
    checksums = {index: f"{zlib.crc32(array.tobytes()):08x}" for index, array in values}
    rows = ["op_index\top\ttensor\tcrc32"]
    for position, (operator, indices) in enumerate(zip(graph.operators, outputs, strict=True)):
        cells = [f"{index}\t{checksums.get(index, '-')}" for index in indices] or ["-\t-"]
        rows += [f"{position}\t{operator_name(schema, model, operator)}\t{cell}" for cell in cells]
    return "\n".join(rows) + "\n"


def write_cases(reference: Reference, folder: Path, recipe: str) -> None:
    """`folder` holds model.tflite. Raises RefusedError."""
    content = with_accepted_metadata(schema, (folder / "model.tflite").read_bytes())
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    specs = [input_spec(model, int(index)) for index in graph.inputs]

    seeds = range(ATTEMPTS if recipe == "signal" else 1)
    realistic = ([make_inputs(specs, recipe, (0, n))] for n in seeds)
    (inputs,) = _write_liveliest(reference, content, realistic, folder / "case0")
    (folder / "case0" / "tensors.tsv").write_text(_layer_table(reference, content, model, inputs))

    uniform = ([make_inputs(specs, "uniform", (1, n))] for n in range(ATTEMPTS))
    _write_liveliest(reference, content, uniform, folder / "case1")

    if any(t.isVariable or t.type == schema.TensorType.RESOURCE for t in graph.tensors):
        streams = (
            [make_inputs(specs, "signal", (2, n, step)) for step in range(STREAM_STEPS)]
            for n in range(ATTEMPTS)
        )
        _write_liveliest(reference, content, streams, folder / "stream")
