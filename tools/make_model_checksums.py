#!/usr/bin/env python3
"""Write checksums of what LiteRT and TFLite Micro give for a folder of models.

    tools/make_model_checksums.py --output tests/data/model_checksums.tsv
    tools/conformance.py --reference tflm

The table has a row for each integer model, case and reference: the CRC-32 of each output, and of
each layer that differs from the case's tensors.tsv; or else the reason why the reference refused.
Other models have such rows for `tflite` alone, because the folder's float32 layers may come from
another build of it. docs/testing.md says how to install the references.
"""

from __future__ import annotations

import argparse
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from cases.metadata import with_accepted_metadata
from cases.reference import REFERENCES, Reference, RefusedError
from cases.worker import Array
from conformance import DEFAULT_MODELS, INTEGER_TYPES, find_cases, input_paths, read_table


def checksum(arrays: Iterable[Array]) -> str:
    return f"{zlib.crc32(b''.join(array.tobytes() for array in arrays)):08x}"


def checksums(reference: Reference, name: str, model: bytes, case: Path) -> tuple[str, str]:
    """The columns `outputs` and `layers`. Raises RefusedError."""
    inputs = [np.load(path) for path in input_paths(case)]
    steps = list(zip(*inputs, strict=True)) if case.name == "stream" else [tuple(inputs)]
    steps = [tuple(np.asarray(array) for array in step) for step in steps]
    answers = reference.stream(model, steps, name)
    outputs = " ".join(checksum(column) for column in zip(*answers, strict=True))
    if not (case / "tensors.tsv").exists():
        return outputs, ""

    rows = [row for row in read_table(case / "tensors.tsv") if row["crc32"] != "-"]
    (kept,) = reference.stream(model, steps, name, [int(row["tensor"]) for row in rows])
    layers = zip(rows, (checksum([array]) for array in kept[len(answers[0]) :]), strict=True)
    return outputs, " ".join(f"{row['tensor']}:{crc}" for row, crc in layers if crc != row["crc32"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", type=Path, default=DEFAULT_MODELS)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()

    reference = Reference(seconds=300)
    lines = ["model\tcase\treference\toutputs\tlayers\trefusal"]
    for entry in read_table(args.models / "manifest.tsv"):
        folder = args.models / entry["name"]
        original = (folder / "model.tflite").read_bytes()
        for name in REFERENCES[1:] if entry["activation_type"] in INTEGER_TYPES else ["tflite"]:
            model = original if name == "tflm" else with_accepted_metadata(schema, original)
            for case in find_cases(folder):
                try:
                    cells = (*checksums(reference, name, model, case), "-")
                except RefusedError as error:
                    cells = ("", "", str(error))
                    print(f"{name} refuses {folder.name}/{case.name}: {error}", flush=True)
                lines.append("\t".join((folder.name, case.name, name, *cells)))
    args.output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
