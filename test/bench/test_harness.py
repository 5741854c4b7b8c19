"""The benchmark harness on tiny problems. No test depends on a measured time."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["SENNIT_BUILD"])
sys.path.insert(0, str(ROOT / "bench"))
from harness import build_comparison, timing  # noqa: E402


def run_command(*command):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_backends_are_interleaved_in_rotating_order():
    order = []
    backends = {"a": iter([1, 9, 2, 1]).__next__, "b": iter([1, 1, 1, 1]).__next__}
    medians = timing.run_benchmark(backends, 2, round_seconds=2, warm_up=order.append)
    assert order == ["a", "b", "b", "a"]
    assert medians == {"a": 2, "b": 1}


def test_only_a_repeatable_slowdown_is_reported(capsys):
    times = [itertools.chain([2], itertools.repeat(1)), itertools.repeat(2), itertools.repeat(2)]
    baselines = [1, 1, 1000]
    names = dict(enumerate(["noisy", "regressed", "improved"]))
    status = build_comparison.report_regressions(names, lambda i: (next(times[i]), baselines[i]))
    lines = capsys.readouterr().out.splitlines()
    assert status == 1
    assert lines[-3:] == [
        "SLOWER 2.000 (2.000 to 2.000)  regressed",
        "geometric mean of current / baseline time: 0.200 over 3 cases",
        "1 over 5% slower, 0 failed",
    ]
    assert lines[-4] == "repeating 2 cases 5 times"


WORKER_SOURCE = """
import os, sys
sys.path.insert(0, sys.argv[1])
from harness.build_comparison import serve_requests
seconds = float(os.environ["PYTHONPATH"].split("/")[-2])
serve_requests(lambda index: lambda: seconds / index)
"""


@pytest.mark.parametrize(("names", "status"), [({1: "valid"}, 0), ({0: "raises", 1: "valid"}, 1)])
def test_each_worker_runs_its_own_build(capsys, names, status):
    command = [sys.executable, "-Bc", WORKER_SOURCE, str(ROOT / "bench")]
    assert build_comparison.compare_builds(command, (Path("/1"), Path("/4")), names, 2) == status
    output = capsys.readouterr().out
    assert "baseline time: 0.250 over 1 cases" in output
    assert ("FAILED raises: /1: ZeroDivisionError" in output) == bool(status)


@pytest.mark.skipif(not (BUILD / "python").exists(), reason="requires the Python package")
def test_sweep_compares_selected_cases_with_a_baseline():
    arguments = "matmul f32:f32 3 5 8", "--baseline", BUILD, "--rounds", "1"
    process = run_command(sys.executable, "-B", ROOT / "bench/sweep.py", *arguments)
    assert "over 1 cases" in process.stdout and ", 0 failed" in process.stdout, process


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "sennit-compare-blas --types zi --shapes 3x5x7+ --transposes nt --seconds 0",
            "== i on 2",
        ),
        (
            "sennit-compare quantized --formats q4_k,q6_k,q8_0,mxfp4 --shapes 24x256"
            " --rows 3 --activations matched,f32 --packing --rounds 1 --cold 1 --peers none",
            "mxfp4, N = 24, K = 256",
        ),
        (
            "sennit-compare cliffs --formats q4_k,mxfp4 --shape 32x256 --rows 2 --rounds 1",
            "the largest ratio is",
        ),
        ("sennit-compare linalg --shape 3x16x8", "3 x 16 x 8 on 2 threads"),
        (
            "sennit-compare moe --models 64x32x8x2 --tokens 3 --modes c-f32 --rounds 1"
            " --peers none",
            "c-f32",
        ),
    ],
)
def test_suite_passes_its_result_checks(command, expected):
    program, *arguments = command.split()
    process = run_command(BUILD / "bin" / program, *arguments)
    assert process.returncode == 0 and expected in process.stdout, process
