"""Compares Sennit with KleidiAI and OpenBLAS in modelled cycles of one Apple M4 core and unit."""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from cases import CASES, Case
from compiled_case import compile_model
from profiling import Region, describe_region, profile_command
from published import DRIVER, print_errors

# The most that rounding Gaussian operands to each format can explain.
TOLERANCES = {"f32": 1e-5, "bf16": 1e-2, "int8": 0, "mxfp8": 0.06, "mxfp4": 0.2}


@cache
def run_driver(backend: str, mode: str, *shape: int) -> tuple[list[Region], str]:
    return profile_command([str(DRIVER), mode, backend, *map(str, shape)], skip=mode != "check")


def run_case(backend: str, case: Case, mode: str) -> tuple[list[Region], str]:
    shape = (case.columns, case.depth, *case.rows)
    if backend != "sennit":
        return run_driver(backend, mode, *shape)
    with tempfile.TemporaryDirectory() as directory:
        return run_driver(str(compile_model(case, Path(directory))), mode, *shape)


def measure_case(backend: str, case: Case) -> Region:
    """The profiled run skips its products, so the answer is checked on a smaller shape."""
    small = replace(case, rows=tuple(min(n, 19) for n in case.rows[:2]), columns=128, depth=128)
    error = float(run_case(backend, small, "check")[1])
    if not error <= TOLERANCES[case.weights]:
        sys.exit(f"{backend} has a relative error of {error} on {small}")
    return run_case(backend, case, case.cache)[0][-1]


def summarize_case(case: Case, regions: dict[str, Region]) -> dict[str, Any]:
    sennit = regions["sennit"]
    summary = {
        "modelled": True,
        "shape": {"rows": case.rows, "columns": case.columns, "depth": case.depth},
        "sennit_cycles": round(sennit["cycles"]),
        "sennit_cycles_if_z_costs_1": round(sennit["cycles_if_z_costs_1"]),
        "backends": regions,
    }
    if baselines := [name for name in case.baselines if name in regions]:
        summary["baseline"] = min(baselines, key=lambda name: regions[name]["cycles"])
        for key in ("cycles", "cycles_if_z_costs_1"):
            summary[f"baseline_{key}"] = round(min(regions[name][key] for name in baselines))
    return summary


def get_costs(region: Region) -> tuple[float, float, float]:
    """The last is what is left if other cores do all the work outside streaming mode meanwhile."""
    unit_alone = region["unit_cycles"] + region["unit_memory_cycles"]
    return region["cycles"], region["cycles_if_z_costs_1"], unit_alone


def print_rows(name: str, regions: dict[str, Region], detailed: bool) -> None:
    for backend, region in regions.items():
        cells = [name if backend == "sennit" else "", backend]
        for cost, sennit in zip(get_costs(region), get_costs(regions["sennit"]), strict=True):
            ratio = f" ({cost / sennit:.2f}x)" if sennit and backend != "sennit" else ""
            cells.append(f"{cost / 1000:,.1f}{ratio}" if cost else "")
        for key in ("unit_cycles", "cycles"):
            products = region["product_cycles"]
            cells.append(f"{products / region[key]:.0%}" if products else "")
        print(f"| {' | '.join(cells)} |", flush=True)
        if detailed:
            print(describe_region(region))


def main() -> None:
    parser = argparse.ArgumentParser(prog="sme2-compare", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--json", action="store_true", help="print one object, keyed by case")
    parser.add_argument("--details", action="store_true", help="print each backend's profile")
    parser.add_argument("--no-peers", action="store_true", help="profile Sennit alone")
    parser.add_argument("--check-model", action="store_true", help="show the model's own error")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    os.environ["OPENBLAS_CORETYPE"] = "ARMV9SME"
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    if options.check_model:
        print_errors(pool)
        return

    jobs = {}
    for name in options.cases or CASES:
        case = CASES[name]
        backends = ("sennit", *(() if options.no_peers else case.baselines + case.others))
        jobs[name] = {each: pool.submit(measure_case, each, case) for each in backends}
    if not options.json:
        print("Thousands of modelled cycles, and the share of them that outer products fill.\n")
        print("| case | backend | Z costs 4 | Z costs 1 | unit alone | of the unit's | of all |")
        print("|---" * 7 + "|")
    summaries = {}
    try:
        for name, futures in jobs.items():
            regions = {each: future.result() for each, future in futures.items()}
            summaries[name] = summarize_case(CASES[name], regions)
            if not options.json:
                print_rows(name, regions, options.details)
    finally:
        pool.shutdown(cancel_futures=True)
    if options.json:
        print(json.dumps(summaries, indent=1))


if __name__ == "__main__":
    main()
