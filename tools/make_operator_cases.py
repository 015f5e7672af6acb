#!/usr/bin/env python3
"""Make small random models with the three references' answers, for tests/ops/test_operators.c.

    make_operator_cases.py conv pool --count 500 --check   fresh cases of families or groups
    make_operator_cases.py linear --store                  remake tests/data/cases/linear.bin
    make_operator_cases.py --unpack conv/1.2800.17         show a case, and write it as files

docs/testing.md says how to install the references.
"""

from __future__ import annotations

import argparse
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
from cases.families import (
    GROUPS,
    Family,
    find_families,
    random_cases,
    select_families,
    stored_cases,
)
from cases.flatbuffer import Tensor
from cases.pack import write_pack
from cases.reference import REFERENCES, Reference, RefusedError
from cases.report import Report

STORED_PACKS = Path(__file__).resolve().parent.parent / "tests" / "data" / "cases"


def describe(tensor: Tensor | None) -> str:
    if not tensor:
        return "absent"
    words = [f"{tensor.dtype}{list(tensor.shape)}", *["constant"] * tensor.constant]
    if quantization := tensor.quantization:
        words.append(f"scales {quantization.scales[:4]} zeros {quantization.zero_points[:4]}")
    return " ".join([*words, str(tensor.values.ravel()[:10].tolist())])


def unpack(families: dict[str, Family], name: str, folder: Path) -> None:
    """Makes the case again. Several steps are stacked on a first axis, as --stream takes them."""
    try:
        family, numbers = name.split("/")
        seed, elements, number = map(int, numbers.split("."))
        draw = families[family].draw(Reference(), seed, elements, number)
    except (KeyError, ValueError):
        raise SystemExit(f"{name} is not FAMILY/SEED.ELEMENTS.NUMBER") from None
    try:
        case = draw.graph.case(name, families[family].make(draw))
    except RefusedError as error:
        raise SystemExit(f"no reference runs {name}: {error}") from None
    for node in draw.graph.nodes:
        print(node.op, node.options)
        for kind, tensors in (("in ", node.inputs), ("out", node.outputs)):
            for tensor in tensors:
                print(f"  {kind} {describe(tensor)}")
    for reference, cause in case.absent.items():
        print(f"{reference} has no answer: {cause}")

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(case.model)
    for stem, steps in {"input": case.inputs, **case.answers}.items():
        for i, column in enumerate(zip(*steps, strict=True)):
            np.save(folder / f"{stem}_{i}.npy", np.stack(column) if len(steps) > 1 else column[0])
    print(f"wrote {folder}")


def parse_arguments(families: dict[str, Family]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(
            f"{group}: {' '.join(f.name for f in families.values() if f.group == group)}"
            for group in GROUPS
        ),
    )
    add = parser.add_argument
    add("names", nargs="*", help="families or groups; default: all")
    add("--seed", type=int, default=2, help="default: %(default)s; the stored packs have 1")
    add("--count", type=int, default=500, help="cases to make (%(default)s)")
    add("--elements", type=int, default=2800, help="rough limit on a tensor's size (%(default)s)")
    add("--build", type=Path, default=Path("build"), help="gets cases.bin, or unpacked/")
    add("--store", action="store_true", help="remake the groups' stored packs")
    add("--check", action="store_true", help="replay the cases with BUILD/tests/test_operators")
    add("--backend", help="check only this one")
    add("--reference", choices=REFERENCES, help="check only against this one")
    add("--brief", action="store_true", help="total the refusals and differences, without a list")
    add("--unpack", metavar="CASE")
    args = parser.parse_args()
    if args.seed < 0 or args.count < 1 or args.elements < 400:
        parser.error("--seed is at least 0, --count 1, and --elements 400")
    if unknown := set(args.names) - {*GROUPS, *(() if args.store else families)}:
        parser.error(f"not a group{'' if args.store else ' or family'}: {', '.join(unknown)}")
    return args


def main() -> int:
    families = find_families()
    args = parse_arguments(families)
    if args.unpack:
        unpack(families, args.unpack, args.build / "unpacked" / args.unpack)
        return 0

    reference, report, packs = Reference(), Report(), {}
    if args.store:
        for group in args.names or GROUPS:
            packs[STORED_PACKS / f"{group}.bin"] = stored_cases(reference, group, report)
    else:
        chosen = select_families(args.names)
        fresh = random_cases(reference, chosen, args.seed, args.elements, report)
        packs[args.build / "cases.bin"] = list(itertools.islice(fresh, args.count))
    for case in itertools.chain(*packs.values()):
        report.add(case)
    report.print(details=not args.brief)

    failed = False
    options = [f"--{key}={vars(args)[key]}" for key in ("backend", "reference") if vars(args)[key]]
    for path, cases in packs.items():
        if not cases:
            print(f"{path}: no cases, so not written")
            failed = True
            continue
        write_pack(path, cases)
        print(f"{path}: {len(cases)} cases, {path.stat().st_size} bytes", flush=True)
        if args.check:
            failed |= subprocess.call([args.build / "tests/test_operators", path, *options]) != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
