"""Runs an arm64 program under the profiler, and prints what each of its marked regions did."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(
    os.environ.get("SENNIT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sennit")
)
QEMU = CACHE / "qemu-plugins/bin/qemu-execve-aarch64"
PLUGIN = ROOT / "build/lib/sme2-profiler.so"
GIGAHERTZ = 3.9

# This QEMU has SME only together with SVE, which so gets the length of NEON.
CPU = "max,sme_fa64=off,sve-default-vector-length=16,sme-default-vector-length=64"
# What Linux would say of an M4's performance core: its level 1, and a level 2 that four share.
SYSTEM_FILES = {
    "sys/devices/system/cpu/cpu0/cache/index0/size": "128K",
    "sys/devices/system/cpu/cpu0/cache/index2/size": "16384K",
    "sys/devices/system/cpu/cpu0/cache/index2/shared_cpu_map": "f",
}

Region = dict[str, Any]


def profile_command(command: list[str], skip: bool) -> tuple[list[Region], str]:
    """Returns the regions, and what the program printed."""
    with tempfile.TemporaryDirectory() as directory:
        for name, text in SYSTEM_FILES.items():
            Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, name).write_text(text + "\n")
        report = Path(directory, "regions")
        plugin = [str(PLUGIN), f"out={report}", f"skip={'on' if skip else 'off'}"]
        # A reserved address space makes addresses, and so the cache's misses, the same in each run.
        qemu = [str(QEMU), "-cpu", CPU, "-R", "64G", "-L", directory, "-plugin"]
        qemu.append(",".join(part.replace(",", ",,") for part in plugin))
        result = subprocess.run([*qemu, *command], stdout=subprocess.PIPE, text=True)
        if result.returncode:
            sys.exit(f"{' '.join(command)} ended with status {result.returncode}")
        return [json.loads(line) for line in report.read_text().splitlines()], result.stdout


def describe_region(region: Region) -> str:
    cycles = region["cycles"]
    lines = [
        ("modelled cycles", cycles),
        ("  if a Z instruction costs 1", region["cycles_if_z_costs_1"]),
        ("  with the unit at work", region["unit_cycles"]),
        ("    on outer products", region["product_cycles"]),
        ("  waiting for memory", region["memory_cycles"]),
        ("bytes past the level 2 cache", region["memory_bytes"]),
        ("core stores in streaming code", region["streaming_core_stores"]),
        *((f"{name} instructions", count) for name, count in region["instructions"].items()),
    ]
    by_cost = sorted(region["functions"].items(), key=lambda each: -each[1])
    lines += [(f"cycles in {name[-48:]}", cost) for name, cost in by_cost if cost > cycles / 1000]
    return "\n".join(f"{number:15,.0f}  {name}" for name, number in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="sme2-profile", description=__doc__)
    parser.add_argument(
        "--json", action="store_true", help="print a list with each region's counts"
    )
    parser.add_argument(
        "--skip", action="store_true", help="count products without doing them: quick, wrong sums"
    )
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    regions, printed = profile_command([options.program, *options.arguments], options.skip)
    sys.stderr.write(printed)
    if not regions:
        sys.exit(f"{options.program} marked no region: see bench/sme2_model/region.h")
    print(json.dumps(regions) if options.json else "\n\n".join(map(describe_region, regions)))


if __name__ == "__main__":
    main()
