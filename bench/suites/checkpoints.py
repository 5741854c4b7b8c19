"""Writes layer 0 of gpt-oss-20b with random weights, as DIRECTORY and DIRECTORY.gguf.

It is for measuring load times, and needs numpy, safetensors and gguf.
"""

import argparse
import json
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

EXPERT_COUNT, SIZE, BLOCKS_PER_ROW = 32, 2880, 90


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    write_checkpoints(parser.parse_args().directory)


def write_checkpoints(directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    tensors = {
        "router.weight": random.normal(0, 0.02, (EXPERT_COUNT, SIZE)).astype(np.float32),
        "router.bias": np.zeros(EXPERT_COUNT, np.float32),
    }
    writer = gguf.GGUFWriter(f"{directory}.gguf", "gpt-oss")
    writer.add_expert_used_count(4)
    for suffix in ("weight", "bias"):
        writer.add_tensor(f"blk.0.ffn_gate_inp.{suffix}", tensors[f"router.{suffix}"])

    for stem, names in (("gate_up", ("gate", "up")), ("down", ("down",))):
        shape = (EXPERT_COUNT, len(names) * SIZE, BLOCKS_PER_ROW)
        blocks = random.integers(0, 256, (*shape, 16), np.uint8)
        scales = random.integers(119, 122, shape, np.uint8)
        bias = np.zeros(shape[:2], np.float32)
        for suffix, tensor in (("blocks", blocks), ("scales", scales), ("bias", bias)):
            tensors[f"experts.{stem}_proj_{suffix}"] = tensor
        data = np.concatenate([scales[:, :SIZE, :, None], blocks[:, :SIZE]], -1)
        for name in names:
            writer.add_tensor(
                f"blk.0.ffn_{name}_exps.weight",
                data.reshape(EXPERT_COUNT, SIZE, -1),
                raw_dtype=gguf.GGMLQuantizationType.MXFP4,
            )
            writer.add_tensor(f"blk.0.ffn_{name}_exps.bias", bias[:, :SIZE].copy())

    save_file(
        {f"model.layers.0.mlp.{k}": v for k, v in tensors.items()}, directory / "model.safetensors"
    )
    (directory / "config.json").write_text(json.dumps({"model_type": "gpt_oss"}))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
