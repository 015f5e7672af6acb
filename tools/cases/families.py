"""Finds the case makers, and makes cases of them.

A group is groups/GROUP.py, or the modules of groups/GROUP/. Any of them may define

    NAME_case(draw)         the family NAME: adds nodes to draw.graph, and gives the outputs
    SHARES                  {NAME: its turns in each round}, where that is not 1
    LAYERS                  functions (draw, x) that add a node on x, or give None, for networks.py
    fixed_cases(reference)  cases that go first in the group's stored pack
    STORED                  {"bytes", "count" or "elements": a limit on that pack}
"""

from __future__ import annotations

import importlib
import itertools
import pkgutil
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType

from cases.draw import Draw
from cases.flatbuffer import Tensor
from cases.pack import Case, encode_case
from cases.reference import Reference, RefusedError
from cases.report import Report

GROUPS = (
    "linear",
    "elementwise",
    "movement",
    "reductions",
    "state",
    "control",
    "specialized",
    "weight_formats",
    "transformers",
    "networks",
    "known_faults",
)
STORED = {"bytes": 400_000, "count": 400, "elements": 800}
PATIENCE = 30  # refusals in a row, after which a family is given up


@dataclass(frozen=True)
class Family:
    name: str
    group: str
    make: Callable[[Draw], Sequence[Tensor]]
    share: int

    def draw(self, reference: Reference, seed: int, elements: int, number: int) -> Draw:
        return Draw(reference, (seed, zlib.crc32(self.name.encode()), number), elements)


def modules_of(group: str) -> list[ModuleType]:
    """The group's own module and, if that is a package, those in it."""
    top = importlib.import_module(f"cases.groups.{group}")
    inner = sorted(each.name for each in pkgutil.iter_modules(getattr(top, "__path__", [])))
    return [top, *(importlib.import_module(f"{top.__name__}.{name}") for name in inner)]


def find_families() -> dict[str, Family]:
    families: dict[str, Family] = {}
    for group in GROUPS:
        for module in modules_of(group):
            shares = getattr(module, "SHARES", {})
            for key, make in vars(module).items():
                name = key.removesuffix("_case")
                if name == key or key[0] == "_" or make.__module__ != module.__name__:
                    continue
                if name in families:
                    raise SystemExit(f"{families[name].group} and {group} both define {key}")
                families[name] = Family(name, group, make, shares.get(name, 1))
    return families


def select_families(names: Sequence[str]) -> list[Family]:
    """Those that are named, or whose groups are; without names, all."""
    families = find_families().values()
    return [each for each in families if not names or each.name in names or each.group in names]


def random_cases(
    reference: Reference, families: Sequence[Family], seed: int, elements: int, report: Report
) -> Iterator[Case]:
    """Cases of the families in turn. Each one's name is enough to make it again."""
    rounds = max((family.share for family in families), default=0)
    turns = [family for turn in range(rounds) for family in families if turn < family.share]
    numbers = {family: itertools.count() for family in families}
    refused = dict.fromkeys(families, 0)
    while turns := [family for family in turns if refused[family] < PATIENCE]:
        for family in turns:
            number = next(numbers[family])
            draw = family.draw(reference, seed, elements, number)
            name = f"{family.name}/{seed}.{elements}.{number}"
            try:
                case = draw.graph.case(name, family.make(draw))
            except RefusedError as error:
                refused[family] += 1
                report.drop(name, str(error))
                continue
            except Exception:
                print(f"in case {name}")
                raise
            refused[family] = 0
            yield case


def first_of_each_kind(
    reference: Reference,
    group: str,
    kind_of: Callable[[Case], Hashable],
    *,
    seed: int,
    elements: int,
    searched: int,
) -> Iterator[Case]:
    """Searches random cases for those that a short run would leave out. None is not a kind."""
    seen: set[Hashable] = {None}
    cases = random_cases(reference, select_families([group]), seed, elements, Report())
    for case in itertools.islice(cases, searched):
        if (kind := kind_of(case)) not in seen:
            seen.add(kind)
            yield case


def stored_cases(reference: Reference, group: str, report: Report) -> list[Case]:
    """The group's fixed cases, then as many random ones as its limits allow."""
    limits, cases = dict(STORED), list[Case]()
    for module in modules_of(group):
        limits |= getattr(module, "STORED", {})
        cases += getattr(module, "fixed_cases", lambda _: ())(reference)
    size = sum(len(encode_case(case)) for case in cases)
    fresh = random_cases(reference, select_families([group]), 1, limits["elements"], report)
    for case in itertools.islice(fresh, limits["count"]):
        size += len(encode_case(case))
        if size > limits["bytes"]:
            break
        cases.append(case)
    return cases
