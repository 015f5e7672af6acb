"""Times rivals in one process, in many short alternating turns.

A shared machine's speed drifts by far more than the differences of interest. Neighbouring turns
see nearly the same machine, so a ratio is taken within each round, and then its median.
"""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Call = Callable[[], object]

WARM_UP_SECONDS = 0.01
TURN_SECONDS = 0.02
LEAST_CALLS = 3  # timed in a turn, however slow they are
LEAST_PAUSE_SECONDS = 0.005
SPIN_WATCH_SECONDS = 0.1


@dataclass(frozen=True)
class Timing:
    rounds: tuple[float, ...]  # seconds for one call: the median of each turn
    spin_seconds: float  # CPU time that its worker threads use after a call returns

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    def speedup_over(self, rival: Timing) -> tuple[float, float, float]:
        """The lower quartile, median and upper quartile of the rival's time over this one's."""
        ratios = [theirs / ours for ours, theirs in zip(self.rounds, rival.rounds, strict=True)]
        low, median, high = statistics.quantiles(ratios, n=4, method="inclusive")
        return low, median, high


def _time_calls(call: Call, seconds: float, least_calls: int) -> list[float]:
    times: list[float] = []
    now = time.perf_counter()
    deadline = now + seconds
    while now < deadline or len(times) < least_calls:
        start = time.perf_counter()
        call()
        now = time.perf_counter()
        times.append(now - start)
    return times


def _other_threads_seconds() -> float:
    return time.process_time() - time.thread_time()


def measure_spin(call: Call) -> float:
    """The CPU time that other threads use after a call: the most of three tries.

    It errs high, because the kernel may be late to count what a running thread did in the call.
    """
    spins = [0.0]
    for _ in range(3):
        _time_calls(call, WARM_UP_SECONDS, 1)
        before = _other_threads_seconds()
        time.sleep(SPIN_WATCH_SECONDS)
        spins.append(_other_threads_seconds() - before)
    return max(spins)


def interleave(calls: Sequence[Call], rounds: int) -> list[Timing]:
    """Gives each call one turn in each of at least two rounds.

    A turn starts with a pause, twice as long as any rival's workers spin, so that they have left
    the cores. Untimed calls then wake this rival's own threads and refill the caches.
    """
    spins = [measure_spin(call) for call in calls]
    pause = max(LEAST_PAUSE_SECONDS, 2 * max(spins))
    medians: list[list[float]] = [[] for _ in calls]
    order = list(range(len(calls)))
    gc.disable()
    try:
        for _ in range(rounds):
            for i in order:
                time.sleep(pause)
                _time_calls(calls[i], WARM_UP_SECONDS, 2)
                times = _time_calls(calls[i], TURN_SECONDS, LEAST_CALLS)
                medians[i].append(statistics.median(times))
            order.reverse()  # so that a steady drift favours no one
    finally:
        gc.enable()
    return [Timing(tuple(times), spin) for times, spin in zip(medians, spins, strict=True)]
