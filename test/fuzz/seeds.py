"""Writes the fuzzers' seed inputs into DIRECTORY/npy, DIRECTORY/safetensors and DIRECTORY/gguf."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "moe" / "Inputs"))
import layers  # noqa: E402

SIZES = layers.Sizes(
    expert_count=4, top_k=2, hidden_size=32, intermediate_size=32, group_count=2, top_group_count=1
)
SAFETENSORS = "gpt_oss:mxfp4 gpt_oss:bf16 deepseek_v3:fp8 qwen3_moe:nvfp4 granitemoe:fp8-rows"
SAFETENSORS += " olmoe:gptq-4-16-asym-reorder mixtral:awq-4-16-asym granitemoe:pack-4-16-asym"
GGUF = "gpt_oss:gguf-mxfp4 mixtral:gguf-q8_0 olmoe:gguf-q4_0 olmoe:gguf-q4_1+q5_0+iq4_nl"


def encode_checkpoint(case, directory):
    layer = layers.Layer(*case.split(":"), seed=0, sizes=SIZES)
    if "gguf" in case:
        layers.write_gguf_directory(directory, {1: layer})
        return b"\0\0" + (directory / "model.gguf").read_bytes()
    layers.write_safetensors_directory(directory, {1: layer}, shard_count=1)
    index = json.loads((directory / "model.safetensors.index.json").read_text())
    index = json.dumps(index).replace("model-0", "model") if "gpt_oss" in case else ""
    texts = (directory / "config.json").read_text() + "\0" + index + "\0"
    return texts.encode() + (directory / "model-0.safetensors").read_bytes()


root = Path(sys.argv[1])
for kind, cases in (("safetensors", SAFETENSORS), ("gguf", GGUF)):
    (root / kind).mkdir(parents=True, exist_ok=True)
    for case in cases.split():
        with tempfile.TemporaryDirectory() as directory:
            (root / kind / case.replace(":", "-")).write_bytes(
                encode_checkpoint(case, Path(directory))
            )

(root / "npy").mkdir(exist_ok=True)
for index, dtype in enumerate(("<f4", ">f8", "|u1", "<f2", layers.BF16, layers.E4M3)):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype)
    with open(root / "npy" / f"seed-{index}", "wb") as file:
        np.lib.format.write_array(file, array.T if index % 2 else array, (1 + index % 3, 0))
