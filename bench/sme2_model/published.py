"""Checks the cost model against timings of KleidiAI's f32 kernel on an Apple M4 Pro.

The timings are those in results/ext/kleidiai_{small_,}row.txt of github.com/tesch1/MTGEMM-A. Each
call packs both operands, and follows another like it.
"""

from concurrent.futures import Executor
from statistics import mean

from profiling import GIGAHERTZ, ROOT, profile_command

DRIVER = ROOT / "build/arm64/bin/sme2-driver"
KERNEL = "f32p2vlx1_f32p2vlx1biasf32_sme2_mopa/both"

# (M, N, K): GFLOP/s
PUBLISHED = {
    (32, 32, 32): 377,
    (64, 64, 64): 760,
    (128, 128, 128): 1137,
    (256, 256, 256): 1453,
    (384, 384, 384): 1606,
    (512, 512, 512): 1660,
    (1024, 1024, 1024): 1741,
    (2048, 2048, 2048): 1415,
    (64, 2112, 7168): 637,
    (64, 7168, 2048): 621,
    (128, 2112, 7168): 785,
    (128, 32768, 512): 653,
    (4096, 256, 4096): 1241,
}


def model_gflops(shape: tuple[int, int, int]) -> float:
    m, n, k = shape
    regions, _ = profile_command([str(DRIVER), "warm", KERNEL, str(n), str(k), str(m)], skip=True)
    return 2 * m * n * k * GIGAHERTZ / float(regions[-1]["cycles"])


def print_errors(pool: Executor) -> None:
    print("| M × N × K | published GFLOP/s | modelled | error |\n|---|---|---|---|")
    errors = []
    speeds = pool.map(model_gflops, PUBLISHED)
    for (shape, published), speed in zip(PUBLISHED.items(), speeds, strict=True):
        errors.append(speed / published - 1)
        name = " × ".join(map(str, shape))
        print(f"| {name} | {published} | {speed:.0f} | {errors[-1]:+.0%} |", flush=True)
    print(f"\nThe mean size of the error is {mean(map(abs, errors)):.0%}.")
