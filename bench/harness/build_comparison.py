"""Times the same cases on two builds of Sennit, interleaved, with a worker process for each."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harness.timing import TimedCall, run_benchmark

MAX_TIME_RATIO = 1.05
REPEAT_COUNT = 5


class CaseError(Exception):
    """A case raised an exception in a worker."""


def serve_requests(prepare_case: Callable[[int], TimedCall]) -> None:
    """A worker's loop. A request is the index of a case to prepare, or null to time one call."""
    timed_call: TimedCall | None = None
    for request in map(json.loads, sys.stdin):
        reply: float | str = 0.0
        try:
            if request is not None:
                timed_call = None  # Frees the previous operands first.
                timed_call = prepare_case(request)
            elif timed_call:
                reply = timed_call()
        except Exception as error:
            reply = repr(error)
        print(json.dumps(reply), flush=True)


class Worker:
    """A process that runs `command` on one build.

    It is stopped between requests, because its idle threads would spin on the other's CPUs.
    """

    def __init__(self, command: list[str], build_directory: Path) -> None:
        self.build_directory = build_directory
        variables = {
            "PYTHONPATH": str(build_directory / "python"),
            "PATH": os.pathsep.join([str(build_directory / "bin"), os.environ["PATH"]]),
        }
        pipe, environment = subprocess.PIPE, os.environ | variables
        self.process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe)

    def send_request(self, case_index: int | None = None) -> float:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{json.dumps(case_index)}\n".encode())
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"the worker of {self.build_directory} exited with {self.process.wait()}")
        self.process.send_signal(signal.SIGSTOP)
        reply = json.loads(line)
        if isinstance(reply, str):
            raise CaseError(f"{self.build_directory}: {reply}")
        return float(reply)


@contextlib.contextmanager
def start_worker(command: list[str], build_directory: Path) -> Iterator[Worker]:
    worker = Worker(command, build_directory)
    with worker.process:
        try:
            yield worker
        finally:
            worker.process.kill()


# Prepares the case of this index anew, and returns its times on the current build and the baseline.
MeasureCase = Callable[[int], tuple[float, float]]


def report_regressions(names: Mapping[int, str], measure_case: MeasureCase) -> int:
    """Prints every case, then the summary. Returns 1 if a case failed or is slower, and else 0."""
    ratios, failed_count = {}, 0
    print(f"{'ratio':>6} {'current':>12} {'baseline':>12}")
    for index, name in names.items():
        try:
            current, baseline = measure_case(index)
        except CaseError as error:
            print(f"FAILED {name}: {error}", flush=True)
            failed_count += 1
            continue
        ratios[index] = ratio = current / baseline
        print(f"{ratio:6.3f} {current * 1e6:9.0f} µs {baseline * 1e6:9.0f} µs  {name}", flush=True)

    # These were selected for a high first ratio, which would bias a verdict that included it.
    repeats: dict[int, list[float]] = {i: [] for i in ratios if ratios[i] > MAX_TIME_RATIO}
    print(f"\nrepeating {len(repeats)} cases {REPEAT_COUNT} times", flush=True)
    for _ in range(REPEAT_COUNT):
        for index, repeated_ratios in repeats.items():
            current, baseline = measure_case(index)
            repeated_ratios.append(current / baseline)
    slower = {i: r for i, r in repeats.items() if statistics.median(r) > MAX_TIME_RATIO}
    for index in sorted(slower, key=lambda i: -statistics.median(slower[i])):
        spread = f"{min(slower[index]):.3f} to {max(slower[index]):.3f}"
        print(f"SLOWER {statistics.median(slower[index]):.3f} ({spread})  {names[index]}")
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        print(f"geometric mean of current / baseline time: {mean:.3f} over {len(ratios)} cases")
    print(f"{len(slower)} over {MAX_TIME_RATIO - 1:.0%} slower, {failed_count} failed")
    return int(bool(slower or failed_count))


def compare_builds(
    command: list[str], builds: tuple[Path, Path], names: Mapping[int, str], round_count: int
) -> int:
    """`command` calls serve_requests. `builds` are the current build and the baseline."""
    with start_worker(command, builds[0]) as current, start_worker(command, builds[1]) as baseline:

        def measure_case(index: int) -> tuple[float, float]:
            current.send_request(index)
            baseline.send_request(index)
            calls = {"current": current.send_request, "baseline": baseline.send_request}
            seconds = run_benchmark(calls, round_count)
            return seconds["current"], seconds["baseline"]

        return report_regressions(names, measure_case)
