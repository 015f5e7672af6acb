"""Checks and times the GEMM against gemmlowp, oneDNN and the multiply limit."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
from limit import Limit, find_limit
from machine import Array, Where, aligned
from peers import Peer, PeerGemm, Peers
from problems import A_ZERO_POINT, SHAPES, Problem, make_problem
from qexact import Prepared, kernels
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
- int32 accumulators and 8-bit outputs are checked against NumPy on full-range data. "Saturates" \
marks a peer that is wrong there but right when b has 7 bits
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


def _fault(problem: Problem, accumulators: Array, output: Array, tolerance: int = 0) -> str:
    wrong_accumulators = np.count_nonzero(accumulators != problem.accumulators)
    wrong_bytes = np.count_nonzero(np.abs(output.astype(np.int16) - problem.output) > tolerance)
    if not wrong_accumulators and not wrong_bytes:
        return ""
    size = output.size
    return f"{wrong_accumulators / size:.1%} of accumulators, {wrong_bytes / size:.1%} of bytes"


def _peer_fault(peer: Peer, problem: Problem, threads: int) -> str:
    with (
        closing(PeerGemm(peer, problem, threads, staged=False)) as plain,
        closing(PeerGemm(peer, problem, threads)) as staged,
    ):
        return _fault(problem, plain.run(), staged.run(), peer.tolerance)


def _enter_ours(where: Where, problem: Problem, constant_b: bool) -> Entrant:
    def prepare(stage: kernels.Stage | None, like: Array) -> Prepared:
        return kernels.prepare(
            kernels.gemm,
            problem.a,
            problem.b.T,
            a_zero_point=A_ZERO_POINT,
            bias=problem.bias,
            stage=stage,
            constant=("b", "bias") if constant_b else ("bias",),
            out=aligned(np.zeros_like(like)),
            **where,
        )

    plain, staged = prepare(None, problem.accumulators), prepare(problem.stage, problem.output)
    fault = _fault(problem, plain.outputs[0], staged.outputs[0])
    return Entrant(staged.run, problem.operations, fault and f"**wrong: {fault}**")


def _enter_peer(stack: ExitStack, ways: Sequence[Peer], problem: Problem, threads: int) -> Entrant:
    """The fastest way that gives right answers, or if there is none, the fastest."""
    gemms = [stack.enter_context(closing(PeerGemm(way, problem, threads))) for way in ways]
    ranking = fastest_first([gemm.call for gemm in gemms]) if len(ways) > 1 else [0]
    faults = []
    for i in ranking:
        faults.append(_peer_fault(ways[i], problem, threads))
        if not faults[-1]:
            skipped = f" ({len(faults) - 1} faster but wrong)" if len(faults) > 1 else ""
            return Entrant(gemms[i].call, problem.operations, label=gemms[i].label + skipped)

    # vpmaddubsw adds pairs of products in 16 bits, which is enough only if b has 7.
    rows, cols = problem.accumulators.shape
    narrow = make_problem(rows, cols, problem.a.shape[1], b_bits=7)
    cause = "wrong" if _peer_fault(ways[ranking[0]], narrow, threads) else "saturates"
    fastest = gemms[ranking[0]]
    return Entrant(fastest.call, problem.operations, f"{cause}: {faults[0]}", fastest.label)


def _measure(
    where: Where, peers: Peers, limit: Limit | None, problem: Problem, rounds: int
) -> tuple[dict[str, Entrant], dict[str, Timing]]:
    with ExitStack() as stack:
        entrants = {
            OURS: _enter_ours(where, problem, constant_b=True),
            CHANGING: _enter_ours(where, problem, constant_b=False),
        }
        if limit:  # next to ours in every round, whichever way the order runs
            entrants = {LIMIT: Entrant(limit.call, limit.operations), **entrants}
        for name, ways in ((GEMMLOWP, peers.gemmlowp), (ONEDNN, peers.onednn)):
            if ways:
                entrants[name] = _enter_peer(stack, ways, problem, where["threads"])
        timings = interleave([entrant.call for entrant in entrants.values()], rounds)
    return entrants, dict(zip(entrants, timings, strict=True))


def _format_ratio(column: str, ratio: float) -> str:
    return f"{ratio:.0%}" if LIMIT in RATIOS[column] else f"{ratio:.2f}"


def compare_gemm(where: Where, peers: Peers, names: Sequence[str], rounds: int) -> bool:
    """Prints a table of speeds and one of answers, and says whether ours were right."""
    limit = find_limit(peers.folder, where["backend"], where["threads"])
    rivals = (OURS, CHANGING, GEMMLOWP, ONEDNN, LIMIT)
    print_header("GEMM", where["threads"], "Shape", "M, N, K", *rivals, *RATIOS)
    ratios: dict[str, list[float]] = {column: [] for column in RATIOS}
    entries = {}
    for name in names:
        problem = make_problem(*SHAPES[name])
        entrants, timings = _measure(where, peers, limit, problem, rounds)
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
    print_header("GEMM answers and kernels", where["threads"], "Shape", *checked)
    for name, entrants in entries.items():
        print_row(name, *(_verdict(entrants.get(rival)) for rival in checked))
    return not any(entry[rival].fault for entry in entries.values() for rival in (OURS, CHANGING))


def _verdict(entrant: Entrant | None) -> str:
    if not entrant:
        return "not built"
    return (entrant.fault or "right") + (f"; {entrant.label}" if entrant.label else "")
