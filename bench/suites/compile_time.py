"""Times `sennit compile` on narrow GPT-2s of several depths, to show how it grows with the layers.

python bench/run.py compile_time out 12 24 48
"""

import argparse
import os
import subprocess
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

from suites.whole_models import SENNIT

# isort: split
# whole_models has added examples/ to sys.path.
import export_model


def export_gpt2(layers: int, directory: Path) -> None:
    config = GPT2Config(
        vocab_size=512, n_embd=96, n_layer=layers, use_cache=False, attn_implementation="eager"
    )
    model = export_model.FirstOutput(GPT2LMHeadModel(config)).eval().requires_grad_(False)
    export_model.export(model, torch.zeros(1, 128, dtype=torch.int64), directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("layers", nargs="+", type=int)
    options = parser.parse_args()
    for layers in options.layers:
        directory = options.directory / f"narrow-{layers}"
        if not (directory / "model.mlir").exists():
            export_gpt2(layers, directory)
        before = os.times().children_user
        subprocess.run(
            [SENNIT, "compile", directory / "model.mlir", "-o", directory / "m.o"], check=True
        )
        seconds = os.times().children_user - before
        print(f"{layers:4} layers {seconds:6.2f} s of CPU, {seconds / layers:.3f} s a layer")
