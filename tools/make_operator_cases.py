#!/usr/bin/env python3
"""Write a pack of small models with the reference's answers, for tests/test_operators.c.

The pack holds the fixed cases of cases/known_faults.py, then seeded random ones. The defaults
give tests/data/operator_cases.bin. For a longer search, take another seed and larger tensors:

    tools/make_operator_cases.py --seed 2 --count 6000 --elements 100000 --output long.bin
    build/tests/test_operators long.bin

Needs TensorFlow 2.19.1, whose BUILTIN_REF resolver gives every answer.
"""

from __future__ import annotations

import argparse
import itertools
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
from cases import elementwise, movement, networks, products, reductions
from cases.draw import Draw
from cases.flatbuffer import Tensor
from cases.known_faults import known_faults
from cases.pack import Case, write_pack
from cases.reference import Reference, RefusedError

# Each maker adds nodes to a graph and gives its outputs. The number is its share of the cases.
MAKERS: dict[Callable[[Draw], list[Tensor]], int] = {
    products.conv_case: 11,
    products.depthwise_case: 8,
    products.fully_connected_case: 5,
    elementwise.add_case: 5,
    elementwise.sub_case: 2,
    elementwise.mul_case: 3,
    elementwise.add_sub_int16_case: 2,
    elementwise.add_sub_shifted_case: 2,
    elementwise.logistic_tanh_case: 4,
    elementwise.quantize_float_case: 2,
    elementwise.quantize_integer_case: 4,
    elementwise.dequantize_case: 2,
    reductions.pool_case: 4,
    reductions.mean_case: 4,
    reductions.softmax_case: 3,
    reductions.softmax_int16_case: 2,
    movement.pad_case: 2,
    movement.transpose_case: 2,
    movement.reshape_case: 1,
    movement.strided_slice_case: 4,
    movement.offset_slice_case: 1,
    movement.pack_case: 2,
    movement.shape_case: 1,
    movement.shape_chain_case: 1,
    networks.padded_window_case: 3,
    networks.residual_case: 2,
    networks.wide_case: 1,
    networks.classifier_case: 1,
    networks.aliased_case: 1,
    networks.computed_weights_case: 1,
}
FAMILIES = {maker.__name__.removesuffix("_case"): maker for maker in MAKERS}


def random_cases(
    reference: Reference, families: Collection[str], seed: int, count: int, elements: int
) -> list[Case]:
    """Makes `count` cases, and prints why the reference refused any others."""
    turns = [family for family in families for _ in range(MAKERS[FAMILIES[family]])]
    cases: list[Case] = []
    refusals: Counter[str] = Counter()
    for number, family in enumerate(itertools.cycle(turns)):
        if len(cases) == count:
            break
        draw = Draw(reference, (seed, number), elements)
        try:
            cases.append(draw.graph.case(f"{family}/{number}", FAMILIES[family](draw)))
        except RefusedError as error:
            refusals[f"{family}: {error}"] += 1
    for cause, times in sorted(refusals.items()):
        print(f"dropped {times:4}  {cause}")
    return cases


def save_folder(folder: Path, case: Case) -> None:
    (folder / "case0").mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(case.model)
    for kind, arrays in (("input", case.inputs), ("output", case.outputs)):
        for i, array in enumerate(arrays):
            np.save(folder / "case0" / f"{kind}_{i}.npy", array)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--count", type=int, default=700, help="random cases (%(default)s)")
    parser.add_argument(
        "--elements", type=int, default=2800, help="rough limit on a tensor's size (%(default)s)"
    )
    parser.add_argument(
        "--only", nargs="+", choices=FAMILIES, metavar="FAMILY", help="from: %(choices)s"
    )
    parser.add_argument("--output", type=Path, required=True, help="the pack to write")
    parser.add_argument(
        "--unpack", type=Path, metavar="DIR", help="also write each case as DIR/<name>/model.tflite"
    )
    args = parser.parse_args()
    if args.seed < 0 or args.count < 0 or args.elements < 400:
        parser.error("--seed and --count cannot be negative, and --elements is at least 400")

    reference = Reference()
    cases = [] if args.only else [*known_faults(reference)]
    cases += random_cases(reference, args.only or FAMILIES, args.seed, args.count, args.elements)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    write_pack(args.output, cases)
    if args.unpack:
        for case in cases:
            save_folder(args.unpack / case.name, case)
    print(f"{args.output}: {len(cases)} cases, {args.output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
