"""The timing loop of every Python suite. It interleaves the backends, as timing.c does."""

import statistics
import time
import timeit
from collections.abc import Callable, Mapping

# Makes one call of a backend, and returns its time in seconds.
TimedCall = Callable[[], float]


def time_call(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_short_call(function: Callable[[], object], call_count: int) -> float:
    """The time of one call in the fastest of several batches, for calls of microseconds."""
    return min(timeit.repeat(function, number=call_count, repeat=7)) / call_count


def run_benchmark(
    backends: Mapping[str, TimedCall],
    round_count: int,
    round_seconds: float = 0,
    warm_up: Callable[[str], object] | None = None,
) -> dict[str, float]:
    """Returns each backend's median time.

    In each round, a backend gets `warm_up(name)`, then one call, then more until they total
    `round_seconds`. The order rotates, so that no backend always runs first.
    """
    names = list(backends)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for round_index in range(round_count):
        first = round_index % len(names)
        for name in names[first:] + names[:first]:
            if warm_up:
                warm_up(name)
            round_samples = [backends[name]()]
            while sum(round_samples) < round_seconds:
                round_samples.append(backends[name]())
            samples[name] += round_samples
    return {name: statistics.median(times) for name, times in samples.items() if times}
