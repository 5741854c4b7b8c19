"""Checks every MoE layer of Granite in Q4_K_M against the gguf package's dequantized weights.

usage: PYTHONPATH=build/python python test/peers/granite_gguf.py FILE.gguf [--create LIBGGML_BASE]

--create first writes FILE.gguf, with only the routers and the experts, which ggml quantizes.
"""

import argparse
import ctypes
import sys
from pathlib import Path

import gguf
import numpy as np
import sennit
import transformers
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "ibm-granite/granite-3.1-1b-a400m-instruct"
Q4_K, Q6_K = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K
TOLERANCES = {"f32": 1e-5, "int8": 3e-2, "int8_256": 5e-2}


def quantize_with_ggml(ggml, values, type_):
    values = np.ascontiguousarray(values)
    data = np.empty(gguf.quant_shape_to_byte_shape(values.shape, type_), np.uint8)
    k = values.shape[-1]
    sizes = map(ctypes.c_int64, (0, values.size // k, k))
    ggml.ggml_quantize_chunk(int(type_), values.ctypes, data.ctypes, *sizes, None)
    return data


def get_down_type(index, layer_count):
    """Q4_K_M has Q6_K in the first and last eighth of the layers, and in every third between."""
    first, last = layer_count // 8, 7 * layer_count // 8
    return Q4_K if first <= index < last and (index - first) % 3 != 2 else Q6_K


def create_checkpoint(path, ggml):
    config = transformers.AutoConfig.from_pretrained(MODEL)
    source = safe_open(hf_hub_download(MODEL, "model.safetensors"), "pt")
    writer = gguf.GGUFWriter(path, "granitemoe")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_expert_count(config.num_local_experts)
    writer.add_expert_used_count(config.num_experts_per_tok)
    for index in range(config.num_hidden_layers):
        prefix = f"model.layers.{index}.block_sparse_moe"
        router, fused, down = (
            source.get_tensor(f"{prefix}.{name}.weight").float().numpy()
            for name in ("router.layer", "input_linear", "output_linear")
        )
        writer.add_tensor(f"blk.{index}.ffn_gate_inp.weight", router)
        gate, up = np.split(fused, 2, axis=1)
        down_type = get_down_type(index, config.num_hidden_layers)
        for name, values, type_ in (
            ("gate", gate, Q4_K),
            ("up", up, Q4_K),
            ("down", down, down_type),
        ):
            data = quantize_with_ggml(ggml, values, type_)
            writer.add_tensor(f"blk.{index}.ffn_{name}_exps.weight", data, raw_dtype=type_)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def compute_reference(tensors, index, x, top_k):
    router, gate, up, down = (
        gguf.dequantize(tensor.data, tensor.tensor_type)
        for name in ("gate_inp", "gate_exps", "up_exps", "down_exps")
        for tensor in [tensors[f"blk.{index}.ffn_{name}.weight"]]
    )
    x = x.astype(np.float64)
    scores = np.exp(x @ router.T)
    scores[scores < np.sort(scores)[:, -top_k, None]] = 0
    scores /= scores.sum(1, keepdims=True)
    y = np.zeros_like(x)
    for expert, weights in enumerate(scores.T):
        g = x @ gate[expert].T
        y += weights[:, None] * ((g / (1 + np.exp(-g)) * (x @ up[expert].T)) @ down[expert].T)
    return y


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--create", metavar="LIBGGML_BASE", type=ctypes.CDLL)
    arguments = parser.parse_args()
    if arguments.create:
        create_checkpoint(arguments.checkpoint, arguments.create)
    reader = gguf.GGUFReader(arguments.checkpoint)
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    random, has_failed = np.random.default_rng(0), False
    for index in range(reader.fields["granitemoe.block_count"].contents()):
        layers = {
            mode: sennit.MoE.from_checkpoint(arguments.checkpoint, index, activations=mode)
            for mode in TOLERANCES
        }
        x = random.normal(size=(16, layers["f32"].hidden)).astype(np.float32)
        expected = compute_reference(tensors, index, x, layers["f32"].top_k)
        print(index, tensors[f"blk.{index}.ffn_down_exps.weight"].tensor_type.name, end="")
        for mode, layer in layers.items():
            error = np.linalg.norm(layer(x) - expected) / np.linalg.norm(expected)
            has_failed |= not error < TOLERANCES[mode]
            print(f"  {mode} {error:.1e}", end="")
        print(flush=True)
    sys.exit("a relative error exceeds its tolerance" if has_failed else 0)


if __name__ == "__main__":
    main()
