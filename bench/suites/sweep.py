"""Times each op, format and interface from cold caches, and ranks them by roofline share.

With --baseline, it compares their times with those on another build instead.

usage: PYTHONPATH=build/python python bench/run.py sweep [PATTERN] [--seed N] [--baseline BUILD]
"""

import argparse
import ctypes
import functools
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import sennit
from backends import c_api
from harness.build_comparison import compare_builds, serve_requests
from harness.timing import TimedCall, run_benchmark, time_call, time_short_call

from suites.sweep_cases import Case, list_cases
from suites.sweep_workloads import Workload, make_compiled_matmul

MIN_RANKED_SECONDS = 100e-6
TARGET_SHARE = 0.6
COMPUTE_TYPES = ("f64", "f32", "bf16", "i8")
# The idle threads of LLVM's OpenMP spin for 0.2 s.
IDLE_SPIN_SECONDS = 0.25


class Machine:
    """Flushes the caches, and records the best rates seen so far."""

    def __init__(self) -> None:
        self._memory = np.ones(512 << 20, np.uint8)
        self._tiny = np.ones((1, 32), np.float32)
        self._tiny_weights = sennit.pack(self._tiny)
        self._runtime = c_api.PACKAGE_RUNTIME
        self.bandwidth = 0.0
        self.peaks = dict.fromkeys(COMPUTE_TYPES, 0.0)

    def select_interface(self, interface: str) -> None:
        """Flushes on the threads of the timed call, so that no others spin beside it."""
        runtime = c_api.PACKAGE_RUNTIME if interface in ("python", "mlir") else c_api.RUNTIME
        if runtime is not self._runtime:
            self._runtime = runtime
            time.sleep(IDLE_SPIN_SECONDS)

    def _measure_rate(self, quantity: str, argument: object) -> float:
        rate = ctypes.c_double()
        self._runtime.call_function(f"measure_{quantity}", argument, ctypes.byref(rate))
        return rate.value

    def measure_peaks(self) -> None:
        for name in COMPUTE_TYPES:
            rate = self._measure_rate("peak", c_api.find_type_code(name))
            self.peaks[name] = max(self.peaks[name], rate)

    def time_cold_call(self, workload: Workload) -> float:
        memory = c_api.Buffer(c_api.get_pointer(self._memory), self._memory.nbytes)
        self.bandwidth = max(self.bandwidth, self._measure_rate("bandwidth", memory))
        # This reloads the interpreter's code into the caches, since that is not what is timed.
        sennit.matmul_mx(self._tiny, self._tiny_weights)
        return time_call(workload.call)

    def compute_min_seconds(self, workload: Workload) -> float:
        peak = self.peaks[workload.compute_type] or self.peaks["f32"]
        traffic = workload.read_bytes + workload.written_bytes
        return max(workload.operation_count / peak, traffic / self.bandwidth)


def prepare_case(machine: Machine, case: Case) -> tuple[Workload, TimedCall]:
    workload = case.make_workload()
    workload.call()
    machine.select_interface(case.name.split()[0])
    return workload, functools.partial(machine.time_cold_call, workload)


def time_small_calls() -> None:
    """Whole warm calls of a library, minus the time that ctypes takes to pass their arguments."""
    for m, n, k in [(1, 16, 32), (4, 64, 64), (16, 64, 256)]:
        multiply: Any = make_compiled_matmul("library", "mxfp4", m, n, k, "packed").call
        no_op = functools.partial(ctypes.CDLL(None).labs, *multiply.args)
        seconds = time_short_call(multiply, 5000) - time_short_call(no_op, 5000)
        print(f"{seconds * 1e6:5.2f} µs  bf16:mxfp4 {m} {n} {k}")


def rank_cases(cases: list[Case], round_count: int) -> None:
    machine = Machine()
    machine.measure_peaks()
    results = []
    for case in cases:
        workload, timed_call = prepare_case(machine, case)
        seconds = run_benchmark({case.name: timed_call}, round_count)[case.name]
        # Dropping the call frees its operands.
        results.append((case.name, seconds, workload._replace(call=int)))
    machine.measure_peaks()

    rows = sorted(
        (machine.compute_min_seconds(workload) / seconds, seconds, name)
        for name, seconds, workload in results
    )
    for share, seconds, name in rows:
        label = f"{share:4.0%}" if seconds >= MIN_RANKED_SECONDS else "   -"
        print(f"{label} {seconds * 1e6:9.0f} µs  {name}")
    if shares := [share for share, seconds, _ in rows if seconds >= MIN_RANKED_SECONDS]:
        count, median = sum(share >= TARGET_SHARE for share in shares), statistics.median(shares)
        print(f"{count} of {len(shares)} reach {TARGET_SHARE:.0%}, and the median is {median:.0%}")
    peaks = ", ".join(f"{name} {peak / 1e9:.0f}" for name, peak in machine.peaks.items())
    print(f"DRAM {machine.bandwidth / 1e9:.0f} GB/s; GOP/s: {peaks}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--seed", type=int, default=1, help="varies the shapes")
    parser.add_argument("--rounds", type=int, default=5, help="timed calls for each case and build")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--baseline", type=Path, metavar="BUILD", help="compare with this directory")
    mode.add_argument("--list", action="store_true", help="only print the names that match")
    mode.add_argument("--small", action="store_true", help="time tiny compiled matmuls instead")
    mode.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    cases = list(list_cases(options.seed))
    names = {i: case.name for i, case in enumerate(cases) if re.search(options.pattern, case.name)}
    if not names:
        parser.error(f"no case matches {options.pattern!r}")
    if options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}, but must be at least 1")

    if options.baseline:
        if not (options.baseline / "python/sennit").is_dir():
            parser.error(f"--baseline {options.baseline} has no python/sennit")
        script = Path(__file__).parents[1] / "run.py"
        command = [sys.executable, "-B", str(script), "sweep", "--worker", f"--seed={options.seed}"]
        builds = c_api.BUILD_DIRECTORY, options.baseline.absolute()
        return compare_builds(command, builds, names, options.rounds)
    if options.worker:
        machine = Machine()
        serve_requests(lambda index: prepare_case(machine, cases[index])[1])
    elif options.list:
        print(*names.values(), sep="\n")
    elif options.small:
        time_small_calls()
    else:
        rank_cases([cases[index] for index in names], options.rounds)
    return 0
