"""Plots Sennit's share of the roofline against M, from the JSON of sennit-compare."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files from sennit-compare --json")
    parser.add_argument("--output", type=Path, required=True, help="an .svg or .png file")
    arguments = parser.parse_args()

    panels: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for path in arguments.results:
        for case in json.loads(path.read_text()):
            title = f"N = {case['n']}, K = {case['k']}, {case['isa']}, threads: {case['threads']}"
            panels[title][case["formats"].replace(":", " × ")][case["m"]] = 100 * case["roofline"]

    figure = Figure(figsize=(1 + 4.5 * len(panels), 3.8), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, lines) in zip(row, panels.items(), strict=True):
        for formats, shares in lines.items():
            axes.plot(*zip(*sorted(shares.items()), strict=True), marker=".", label=formats)
        rows = sorted({m for shares in lines.values() for m in shares})
        axes.set(title=title, xscale="log", xlabel="rows (M)")
        axes.set_xticks(rows, map(str, rows))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    row[0].set(ylabel="% of the roofline", ylim=(0, max(105, row[0].get_ylim()[1])))
    row[0].legend(title="weights × activations", loc="lower right")
    figure.savefig(arguments.output)
