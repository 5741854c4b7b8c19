"""Times each op, format and interface from cold caches, and ranks them by roofline share.

usage: PATH=build/bin:$PATH PYTHONPATH=build/python python bench/sweep.py [PATTERN] [--seed N]
"""

import argparse
import ctypes
import functools
import re
import statistics
import time
import timeit
from typing import Any

import numpy as np
import sennit
from c_api import Buffer, call, pointer, type_code
from sweep_cases import all_cases
from sweep_jobs import Job, compiled_matmul

LEAST_RANKED_SECONDS = 100e-6
TARGET = 0.6
ARITHMETICS = ("f64", "f32", "bf16", "i8")


class Machine:
    """The best rates seen so far."""

    def __init__(self) -> None:
        self._memory = np.ones(512 << 20, np.uint8)
        self._tiny = np.ones((1, 32), np.float32)
        self._tiny_weights = sennit.pack(self._tiny)
        self.bandwidth = 0.0
        self.peaks = dict.fromkeys(ARITHMETICS, 0.0)

    def _measure(self, what: str, argument: object) -> float:
        rate = ctypes.c_double()
        call(f"measure_{what}", argument, ctypes.byref(rate))
        return rate.value

    def measure_peaks(self) -> None:
        for name in ARITHMETICS:
            self.peaks[name] = max(self.peaks[name], self._measure("peak", type_code(name)))

    def flush_caches(self) -> None:
        memory = Buffer(pointer(self._memory), self._memory.nbytes)
        self.bandwidth = max(self.bandwidth, self._measure("bandwidth", memory))
        # This brings the interpreter back, which is not what is being timed.
        sennit.matmul_mx(self._tiny, self._tiny_weights)

    def least_seconds(self, job: Job) -> float:
        peak = self.peaks[job.arithmetic] or self.peaks["f32"]
        return max(job.operations / peak, (job.read + job.written) / self.bandwidth)


def time_job(machine: Machine, job: Job, rounds: int) -> float:
    job.call()
    times = []
    for _ in range(rounds):
        machine.flush_caches()
        start = time.perf_counter()
        job.call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_small_calls() -> None:
    """Whole warm calls of a library, less what ctypes takes to pass the same arguments."""
    for m, n, k in [(1, 16, 32), (4, 64, 64), (16, 64, 256)]:
        multiply: Any = compiled_matmul("library", "mxfp4", m, n, k, "packed").call
        idle = functools.partial(ctypes.CDLL(None).labs, *multiply.args)
        whole, least = (
            min(timeit.repeat(each, number=5000, repeat=7)) for each in (multiply, idle)
        )
        print(f"{(whole - least) / 5000 * 1e6:5.2f} µs  bf16:mxfp4 {m} {n} {k}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--seed", type=int, default=1, help="varies the shapes")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--small", action="store_true", help="time tiny compiled matmuls instead")
    options = parser.parse_args()
    if options.small:
        time_small_calls()
        return

    machine = Machine()
    machine.measure_peaks()
    timed = []
    for name, prepare in all_cases(options.seed):
        if re.search(options.pattern, name):
            job = prepare()
            timed.append((name, time_job(machine, job, options.rounds), job._replace(call=int)))
    machine.measure_peaks()

    rows = sorted((machine.least_seconds(job) / taken, taken, name) for name, taken, job in timed)
    for share, taken, name in rows:
        label = f"{share:4.0%}" if taken >= LEAST_RANKED_SECONDS else "   -"
        print(f"{label} {taken * 1e6:9.0f} µs  {name}")
    shares = [share for share, taken, _ in rows if taken >= LEAST_RANKED_SECONDS]
    if shares:
        met, median = sum(share >= TARGET for share in shares), statistics.median(shares)
        print(f"{met} of {len(shares)} reach {TARGET:.0%}, and the median is {median:.0%}")
    peaks = ", ".join(f"{name} {peak / 1e9:.0f}" for name, peak in machine.peaks.items())
    print(f"DRAM {machine.bandwidth / 1e9:.0f} GB/s; GOP/s: {peaks}")


if __name__ == "__main__":
    main()
