"""Runs Netlib's level 3 testers on GEMM, with libsennit_blas preloaded over the reference BLAS."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("library", help="libsennit_blas")
parser.add_argument(
    "testers", type=Path, help="the directory of libblas-test's programs and inputs"
)
parser.add_argument("--sizes", default="0 1 2 3 9 17 31 33 65", help="start most 9, of up to 65")
parser.add_argument("--factors", type=int, default=3, help="how many alphas and betas, up to 3")
parser.add_argument("--blocking", default="", help="the value of SENNIT_BLAS_BLOCKING")
parser.add_argument("--isa", default="")
parser.add_argument("--types", default="sdcz")
parser.add_argument("--emulator", nargs=argparse.REMAINDER, default=[], help="QEMU's command line")
options = parser.parse_args()


def make_input(original_input):
    """The tester's input with --sizes, its last alphas and betas, and GEMM as the only routine."""
    lines = original_input.read_text().splitlines()
    start = next(i for i, line in enumerate(lines) if "NUMBER OF VALUES OF N" in line)
    factors = [lines[start + i].split("VALUES")[0].split()[-options.factors :] for i in (3, 5)]
    for i, values in enumerate([options.sizes.split(), *factors]):
        lines[start + 2 * i : start + 2 * i + 2] = [str(len(values)), " ".join(values)]
    return "\n".join(lines[: start + 7]) + "\n"


def run_tester(program, original_input, symbol, verdict_count):
    variables = {
        "LD_PRELOAD": options.library,
        "LD_DEBUG": "bindings",
        "SENNIT_ISA": options.isa,
        "SENNIT_BLAS_BLOCKING": options.blocking,
    }
    command = [str(options.testers / program)]
    if options.emulator:
        settings = [f"{name}={value}" for name, value in variables.items() if name[:3] == "LD_"]
        command = [*options.emulator, "-E", ",".join(settings), *command]
        variables = {name: value for name, value in variables.items() if name[:3] != "LD_"}
    with tempfile.TemporaryDirectory() as directory:
        process = subprocess.run(
            command,
            input=make_input(options.testers / original_input),
            env=os.environ | variables,
            cwd=directory,
            capture_output=True,
            text=True,
        )
        report = process.stdout + "".join(
            path.read_text() for path in Path(directory).glob("*.out")
        )
    if "this CPU has no instruction set" in process.stderr:
        print(f"skipped: this CPU lacks {options.isa}")
        sys.exit(77)
    binding = re.search(rf"{program} \[0\] to (.*) \[0\]: normal symbol `{symbol}'", process.stderr)
    passed = [line.strip() for line in report.splitlines() if "PASSED" in line]
    if process.returncode or len(passed) != verdict_count or "***" in report or not binding:
        errors = [line for line in process.stderr.splitlines() if not re.match(r"\s*\d+:", line)]
        sys.exit("\n".join([f"{program} failed with status {process.returncode}", report, *errors]))
    if binding[1] != options.library:
        sys.exit(f"{program} took {symbol} from {binding[1]}")
    print(*passed, sep="\n")


for letter in options.types:
    # The verdicts are on the error exits, and on the results in each layout.
    run_tester(f"xblat3{letter}", f"{letter}blat3.in", f"{letter}gemm_", 2)
    run_tester(f"x{letter}cblat3", f"{letter}in3", f"cblas_{letter}gemm", 3)
