"""Checks and times the matrix product against gemmlowp, oneDNN and the multiply limit."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
import operators
from binding import Array, Context
from limit import Limit, find_limit
from machine import aligned
from peers import Peer, PeerProduct, Peers
from problems import SHAPES, Problem, make_problem
from tables import format_mean, print_header, print_row
from timing import Call, Timing, fastest_first, interleave

NOTES = """\
- GEMM is uint8 a times int8 b plus a bias, through a fixed-point stage to uint8. Figures are \
GOPS, at two operations for each multiplication; a ratio above 1 means that Qexact is faster
- Qexact packs a constant b beforehand; "changing b" packs it at every call, as gemmlowp must
- gemmlowp gets the same b as uint8. Each row takes the fastest build and operand order that \
gives right answers; with a on the left it is allowed to write the output transposed
- oneDNN's matmul gets b reordered beforehand, in the layout that it asks for, and the zero \
points folded into its bias. It scales in floating point, and may be off by one
- int32 sums and 8-bit outputs are checked against NumPy on full-range data. "Saturates" marks \
a peer that is wrong there but right when b has 7 bits
- The limit is the back end's multiplication alone, timed in the same rounds, for avx2 and amx. On \
this data it bounds exact code, and not code that saturates"""

OURS, CHANGING, GEMMLOWP, ONEDNN, LIMIT = "Qexact", "Changing b", "gemmlowp", "oneDNN", "Limit"

# Each ratio is the speed of the first over that of the second.
RATIOS = {
    "Over gemmlowp": (OURS, GEMMLOWP),
    "Changing b over gemmlowp": (CHANGING, GEMMLOWP),
    "Over oneDNN": (OURS, ONEDNN),
    "Share of limit": (OURS, LIMIT),
}


@dataclass(frozen=True)
class Entrant:
    call: Call
    operations: int
    fault: str = ""  # empty if its answers are right
    label: str = ""


def _fault(problem: Problem, sums: Array, output: Array, tolerance: int = 0) -> str:
    wrong_sums = np.count_nonzero(sums != problem.sums)
    wrong_bytes = np.count_nonzero(np.abs(output.astype(np.int16) - problem.output) > tolerance)
    if not wrong_sums and not wrong_bytes:
        return ""
    return f"{wrong_sums / sums.size:.1%} of sums, {wrong_bytes / output.size:.1%} of bytes"


def _peer_fault(peer: Peer, problem: Problem, threads: int) -> str:
    with (
        closing(PeerProduct(peer, problem, threads, staged=False)) as plain,
        closing(PeerProduct(peer, problem, threads)) as staged,
    ):
        return _fault(problem, plain.run(), staged.run(), peer.tolerance)


def _enter_ours(stack: ExitStack, context: Context, problem: Problem, constant_b: bool) -> Entrant:
    def configure(stage: operators.Stage | None, like: Array) -> operators.Operator:
        output = aligned(np.zeros_like(like))
        op = operators.gemm(context, problem.a, problem.b, problem.bias, stage, output, constant_b)
        return stack.enter_context(closing(op))

    plain, staged = configure(None, problem.sums), configure(problem.stage, problem.output)
    fault = _fault(problem, plain.run(), staged.run())
    return Entrant(staged.call, problem.operations, fault and f"**wrong: {fault}**")


def _enter_peer(stack: ExitStack, ways: Sequence[Peer], problem: Problem, threads: int) -> Entrant:
    """The fastest way that gives right answers, or if there is none, the fastest."""
    products = [stack.enter_context(closing(PeerProduct(way, problem, threads))) for way in ways]
    ranking = fastest_first([product.call for product in products]) if len(ways) > 1 else [0]
    faults = []
    for i in ranking:
        faults.append(_peer_fault(ways[i], problem, threads))
        if not faults[-1]:
            skipped = f" ({len(faults) - 1} faster but wrong)" if len(faults) > 1 else ""
            return Entrant(products[i].call, problem.operations, label=products[i].label + skipped)

    # vpmaddubsw adds pairs of products in 16 bits, which is enough only if b has 7.
    rows, cols = problem.sums.shape
    narrow = make_problem(rows, cols, problem.a.values.shape[1], b_bits=7)
    cause = "wrong" if _peer_fault(ways[ranking[0]], narrow, threads) else "saturates"
    fastest = products[ranking[0]]
    return Entrant(fastest.call, problem.operations, f"{cause}: {faults[0]}", fastest.label)


def _measure(
    context: Context, peers: Peers, limit: Limit | None, problem: Problem, rounds: int
) -> tuple[dict[str, Entrant], dict[str, Timing]]:
    with ExitStack() as stack:
        entrants = {
            OURS: _enter_ours(stack, context, problem, constant_b=True),
            CHANGING: _enter_ours(stack, context, problem, constant_b=False),
        }
        if limit:  # next to ours in every round, whichever way the order runs
            entrants = {LIMIT: Entrant(limit.call, limit.operations), **entrants}
        for name, ways in ((GEMMLOWP, peers.gemmlowp), (ONEDNN, peers.onednn)):
            if ways:
                entrants[name] = _enter_peer(stack, ways, problem, context.threads)
        timings = interleave([entrant.call for entrant in entrants.values()], rounds)
    return entrants, dict(zip(entrants, timings, strict=True))


def _format_ratio(column: str, ratio: float) -> str:
    return f"{ratio:.0%}" if LIMIT in RATIOS[column] else f"{ratio:.2f}"


def compare_gemm(context: Context, peers: Peers, names: Sequence[str], rounds: int) -> bool:
    """Prints a table of speeds and one of answers, and says whether ours were right."""
    limit = find_limit(peers.folder, context.backend, context.threads)
    rivals = (OURS, CHANGING, GEMMLOWP, ONEDNN, LIMIT)
    print_header("GEMM", context.threads, "Product", "M, N, K", *rivals, *RATIOS)
    ratios: dict[str, list[float]] = {column: [] for column in RATIOS}
    entries = {}
    for name in names:
        problem = make_problem(*SHAPES[name])
        entrants, timings = _measure(context, peers, limit, problem, rounds)
        entries[name] = entrants
        cells = dict.fromkeys((*rivals, *RATIOS), "")
        for rival, entrant in entrants.items():
            gops = entrant.operations / timings[rival].median / 1e9
            cells[rival] = f"{gops:.1f}{' †' if entrant.fault else ''}"
        for column, (ours, theirs) in RATIOS.items():
            if theirs not in entrants:
                continue
            if timings[ours].crowded or timings[theirs].crowded:
                cells[column] = "crowded"
            else:
                work = entrants[ours].operations / entrants[theirs].operations
                ratios[column].append(work * timings[ours].speedup_over(timings[theirs])[1])
                cells[column] = _format_ratio(column, ratios[column][-1])
        print_row(name, ", ".join(map(str, SHAPES[name])), *cells.values())
    means = [
        format_mean(values, len(names), functools.partial(_format_ratio, column))
        for column, values in ratios.items()
    ]
    print_row("**Geometric mean**", *[""] * (1 + len(rivals)), *means)
    print(f"\n† marks wrong answers.{f' The limit is {limit.label}.' if limit else ''}")

    checked = (OURS, CHANGING, GEMMLOWP, ONEDNN)
    print_header("GEMM answers and kernels", context.threads, "Product", *checked)
    for name, entrants in entries.items():
        print_row(name, *(_verdict(entrants.get(rival)) for rival in checked))
    return not any(entry[rival].fault for entry in entries.values() for rival in (OURS, CHANGING))


def _verdict(entrant: Entrant | None) -> str:
    if not entrant:
        return "not built"
    return (entrant.fault or "right") + (f"; {entrant.label}" if entrant.label else "")
