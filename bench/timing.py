"""Times rivals in one process, in many short alternating turns.

A shared machine's speed drifts by far more than the differences of interest. Neighbouring turns
see nearly the same machine, so a ratio is taken within each round, and then its median.
"""

from __future__ import annotations

import contextlib
import gc
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

Call = Callable[[], object]

WARM_UP_SECONDS = 0.01
TURN_SECONDS = 0.02
LEAST_CALLS = 3  # timed in a turn, unless fewer already take LONG_TURN_SECONDS
LONG_TURN_SECONDS = 0.1
LEAST_PAUSE_SECONDS = 0.005
SPIN_STEP_SECONDS = 0.012  # over a scheduler tick, which is when a running thread's time counts
SPIN_STEPS = 9
CROWDED_SHARE = 0.1  # of a turn, spent waiting for a core
TRYOUT_PASSES = 3
TRYOUT_SECONDS = 1.0  # after which no further pass starts


@dataclass(frozen=True)
class Timing:
    rounds: tuple[float, ...]  # seconds for one call: the median of each turn
    spin_seconds: float  # CPU time that its worker threads use after a call returns
    crowded: bool  # its threads waited for a core in half of its turns or more

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    def less(self, seconds: float) -> Timing:
        """Without a fixed cost of each call."""
        return replace(self, rounds=tuple(each - seconds for each in self.rounds))

    def speedup_over(self, rival: Timing) -> tuple[float, float, float]:
        """The lower quartile, median and upper quartile of the rival's time over this one's."""
        ratios = [theirs / ours for ours, theirs in zip(self.rounds, rival.rounds, strict=True)]
        low, median, high = statistics.quantiles(ratios, n=4, method="inclusive")
        return low, median, high


def _time_calls(call: Call, seconds: float, least_calls: int) -> list[float]:
    times: list[float] = []
    now = began = time.perf_counter()
    while now - began < (LONG_TURN_SECONDS if len(times) < least_calls else seconds):
        start = time.perf_counter()
        call()
        now = time.perf_counter()
        times.append(now - start)
    return times


def _other_threads_seconds() -> float:
    return time.process_time() - time.thread_time()


def _waiting_seconds() -> float:
    """How long this process's threads have been ready to run with no core; 0 if Linux won't say."""
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9


def measure_spin(call: Call) -> float:
    """The CPU time that other threads use after a call: the most of three tries.

    It errs high, because the kernel may be late to count what a running thread did in the call.
    """
    spins = [0.0]
    for _ in range(3):
        _time_calls(call, WARM_UP_SECONDS, 1)
        before = after = _other_threads_seconds()
        for _ in range(SPIN_STEPS):
            time.sleep(SPIN_STEP_SECONDS)
            previous, after = after, _other_threads_seconds()
            if after - previous < SPIN_STEP_SECONDS / 100:
                break
        spins.append(after - before)
    return max(spins)


def fastest_first(calls: Sequence[Call]) -> list[int]:
    """Ranks ways of doing one job by their best times in a brief tryout, and gives their indices.

    Time the winner afresh: the tryout's own figure is biased by having won.
    """
    best = [math.inf] * len(calls)
    deadline = time.perf_counter() + TRYOUT_SECONDS
    for _ in range(TRYOUT_PASSES):
        for i, call in enumerate(calls):
            best[i] = min(best[i], *_time_calls(call, WARM_UP_SECONDS, 2))
        if time.perf_counter() > deadline:
            break
    return sorted(range(len(calls)), key=best.__getitem__)


def interleave(calls: Sequence[Call], rounds: int) -> list[Timing]:
    """Gives each call one turn in each of at least two rounds.

    A turn starts with a pause, twice as long as any rival's workers spin, so that they have left
    the cores. Untimed calls then wake this rival's own threads and refill the caches.
    """
    spins = [measure_spin(call) for call in calls]
    pause = max(LEAST_PAUSE_SECONDS, 2 * max(spins))
    medians: list[list[float]] = [[] for _ in calls]
    crowded_turns = [0] * len(calls)
    order = list(range(len(calls)))
    gc.disable()
    try:
        for _ in range(rounds):
            for i in order:
                time.sleep(pause)
                _time_calls(calls[i], WARM_UP_SECONDS, 2)
                waited = _waiting_seconds()
                times = _time_calls(calls[i], TURN_SECONDS, LEAST_CALLS)
                crowded_turns[i] += _waiting_seconds() - waited > CROWDED_SHARE * sum(times)
                medians[i].append(statistics.median(times))
            order.reverse()  # so that a steady drift favours no one
    finally:
        gc.enable()
    return [
        Timing(tuple(times), spin, 2 * crowded >= rounds)
        for times, spin, crowded in zip(medians, spins, crowded_turns, strict=True)
    ]
