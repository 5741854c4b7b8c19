"""How often the integer kernels can rescale a checkpoint's MXFP4 weights to a shared exponent.

python bench/run.py fold_rate model.safetensors [--transposed]
"""

import argparse

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

BLOCK_SIZE, BLOCKS_PER_SUPER_BLOCK, MAX_SHIFT = 32, 8, 3
PANEL_WIDTHS = {"one column": 1, "NEON (8 columns)": 8, "AVX-512 (64 columns)": 64}


def find_rescalable_super_blocks(weights: NDArray[np.float32]) -> NDArray[np.bool_]:
    """For each super-block of each column, whether its scales span at most three binades."""
    amax = np.abs(weights.reshape(len(weights), -1, BLOCKS_PER_SUPER_BLOCK, BLOCK_SIZE)).max(
        axis=-1
    )
    exponents = np.ma.masked_where(amax == 0, np.frexp(amax)[1])
    return np.asarray(exponents.ptp(axis=-1).filled(0) <= MAX_SHIFT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--transposed", action="store_true", help="weights are [K,N], as GPT-2's")
    options = parser.parse_args()
    matrices = [each for each in load_file(options.checkpoint).values() if each.ndim == 2]
    matrices = [each.T if options.transposed else each for each in matrices]
    masks = [
        find_rescalable_super_blocks(each)
        for each in matrices
        if each.shape[1] % (BLOCK_SIZE * BLOCKS_PER_SUPER_BLOCK) == 0
        and len(each) % max(PANEL_WIDTHS.values()) == 0
    ]
    print(f"{len(masks)} matrices")
    for name, width in PANEL_WIDTHS.items():
        panels = [each.reshape(-1, width, each.shape[1]).all(axis=1).ravel() for each in masks]
        print(f"{name}: {np.concatenate(panels).mean():.2%} of super-blocks can be rescaled")
