"""Runs one of the Python benchmark suites. A link to this file runs the suite of its own name."""

import importlib
import sys
from pathlib import Path

SUITES = {
    "sweep": "every op, format and interface against the roofline, or against another build",
    "whole_models": "exported models beside IREE, PyTorch and ONNX Runtime",
    "transformers_layer": "an MoE block in transformers, with each of its backends",
    "python_overhead": "the cost of a call of the Python package",
    "compile_time": "`sennit compile` against the number of layers",
    "fold_rate": "how often real weights can be rescaled to a shared exponent",
    "checkpoints": "writes an MoE layer with random weights, to measure loading",
    "plot": "plots the JSON of sennit-compare",
}


def main() -> int:
    name = Path(sys.argv[0]).stem
    if name not in SUITES and len(sys.argv) > 1:
        name = sys.argv.pop(1)
        sys.argv[0] += f" {name}"
    if name in SUITES:
        return importlib.import_module(f"suites.{name}").main() or 0
    is_help = name in ("-h", "--help")
    lines = [f"  {suite:20}{summary}" for suite, summary in SUITES.items()]
    stream = sys.stdout if is_help else sys.stderr
    print("usage: run.py SUITE [OPTION]...", *lines, sep="\n", file=stream)
    return 0 if is_help else 2


if __name__ == "__main__":
    sys.exit(main())
