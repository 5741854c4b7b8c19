"""Loads GGUF's block types, GPTQ, AWQ and compressed-tensors' integers with the MoE layer in C."""

import json
import subprocess

import numpy as np
import pytest
from test_readers import Checkpoint, layers

quantized = layers.quantized
BLOCK_SIZES = dict(expert_count=4, hidden_size=256, intermediate_size=256, group_count=2)
# Partial groups, several tasks, and rows that do not fill the last tile of the AWQ conversion.
INTEGER_SIZES = dict(expert_count=4, hidden_size=168, intermediate_size=72, group_count=2)


def make_integer_checkpoint(directory, layout, architecture="qwen3_moe"):
    return Checkpoint(directory, f"{architecture}:{layout}", **INTEGER_SIZES)


@pytest.mark.parametrize("name", quantized.BLOCK_TYPES)
def test_gguf_type_matches_numpy(tmp_path, name):
    Checkpoint(tmp_path, f"qwen3_moe:gguf-{name}", **BLOCK_SIZES).assert_correct()


@pytest.mark.parametrize(
    "case", ["deepseek_v3:gguf-q4_k+q5_0+q6_k", "gpt_oss:gguf-q8_0+iq4_xs+f16"]
)
def test_each_gguf_tensor_has_its_own_type(tmp_path, case):
    checkpoint = Checkpoint(tmp_path, case, **BLOCK_SIZES)
    random, layer = np.random.default_rng(1), checkpoint.layer
    router, layer.router = quantized.draw_blocks(random, "q5_k", layer.router.shape)
    checkpoint.tensors["blk.1.ffn_gate_inp.weight"] = (router["weight"], "q5_k")
    shared, values = quantized.draw_blocks(random, "q3_k", (256, 256))
    if layer.has_shared_expert:
        checkpoint.tensors["blk.1.ffn_up_shexp.weight"] = (shared["weight"], "q3_k")
        layer.values["up"] = (*layer.values["up"][:-1], values)
    checkpoint.assert_correct()


def test_gguf_global_scales_multiply_the_weights(tmp_path):
    checkpoint = Checkpoint(tmp_path, "deepseek_v3:gguf-nvfp4", **BLOCK_SIZES)
    for seed, name in enumerate(layers.PROJECTIONS):
        scales = np.random.default_rng(seed).uniform(0.2, 2, 5).astype(np.float32)
        checkpoint.add_tensor(f"ffn_{name}_exps.scale", scales[:-1])
        checkpoint.add_tensor(f"ffn_{name}_shexp.scale", scales[-1:])
        checkpoint.layer.values[name] *= scales[:, None, None]
    checkpoint.assert_correct()


@pytest.mark.parametrize("name", quantized.BLOCK_TYPES)
def test_block_with_nan_scale_is_refused_by_name(tmp_path, name):
    checkpoint = Checkpoint(tmp_path, f"qwen3_moe:gguf-{name}", **BLOCK_SIZES)
    blocks, _ = checkpoint.tensors["blk.1.ffn_up_exps.weight"]
    offset = max(quantized.BLOCK_TYPES[name][3], default=0)
    blocks.reshape(-1, blocks.shape[-1])[700, offset : offset + 2] = 0xFF
    problem = f"has a scale that is not finite in {name.upper()} block 700"
    checkpoint.assert_refused(f"'blk.1.ffn_up_exps.weight' {problem}")


@pytest.mark.parametrize("name", ["iq1_s", "iq2_xxs", "iq3_s", "tq2_0"])
def test_codebook_type_is_refused_by_name(tmp_path, name):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:gguf-q4_0")
    blocks, _ = checkpoint.tensors["blk.1.ffn_up_exps.weight"]
    checkpoint.tensors["blk.1.ffn_up_exps.weight"] = (blocks, name)
    checkpoint.assert_refused(f"ffn_up_exps.weight' has the unsupported type {name.upper()}")


@pytest.mark.parametrize(
    "case",
    [
        "qwen3_moe:gptq-4-32",
        "qwen3_moe:gptq-8-0",
        "mixtral:gptq-4-16-asym",
        "deepseek_v3:gptq-4-32-reorder",
        "qwen3_moe:gptq-8-64-asym-reorder",
        "qwen3_moe:gptq_v2-4-128-asym",
        "qwen3_moe:gptq_v2-8-32",
        "deepseek_v3:awq-4-32-asym",
        "qwen3_moe:awq-4-0-asym-bf16",
        "qwen3_moe:pack-4-64-bf16",
        "qwen3_moe:pack-4-32-bf16",
        "qwen3_moe:pack-8-0",
        "qwen3_moe:pack-4-32-asym",
        "granitemoe:pack-4-32-asym-bf16",
        "qwen3_moe:pack-8-32-asym-reorder",
        "qwen3_moe:pack-4-48-reorder",
        "qwen3_moe:int-8-0",
        "qwen3_moe:int-8-0-asym",
        "qwen3_moe:int-4-32-asym-reorder",
    ],
)
def test_integer_layout_matches_numpy(tmp_path, case):
    Checkpoint(tmp_path, case, **INTEGER_SIZES).assert_correct()


@pytest.mark.parametrize("name", ["gate", "up"])
def test_only_some_experts_and_projections_are_reordered(tmp_path, name):
    checkpoint = make_integer_checkpoint(tmp_path, "gptq-4-32-asym")
    random, values = np.random.default_rng(1), list(checkpoint.layer.values[name])
    tensors, values[2] = quantized.draw_integers(random, "gptq-4-32-asym-reorder", (72, 168))
    for suffix, tensor in tensors.items():
        checkpoint.add_tensor(f"experts.2.{name}_proj.{suffix}", tensor)
    checkpoint.layer.values[name] = values
    checkpoint.assert_correct()


def round_to_nvfp4(matrix):
    blocks = matrix.astype(np.float32).reshape(-1, 16)
    factor = np.abs(blocks).max() / np.float32(6 * 448)
    scales = (np.abs(blocks).max(1, keepdims=True) / np.float32(6) / factor).astype(layers.E4M3)
    divisors = scales.astype(np.float32) * factor
    elements = (blocks / divisors).astype(layers.ml_dtypes.float4_e2m1fn)
    return (elements.astype(np.float64) * divisors).reshape(matrix.shape)


@pytest.mark.parametrize("case", ["granitemoe:bf16", "deepseek_v3:gptq-4-16-asym-reorder"])
def test_nvfp4_quantization_matches_numpy(tmp_path, case):
    checkpoint = Checkpoint(tmp_path, case)
    x, _ = checkpoint.run_layer()
    for command in (
        "sennit import . --layer 1 --weights nvfp4 -o layer.mlir",
        "sennit run layer.mlir --params . --input x.npy --output y.npy",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    layer = checkpoint.layer
    layer.values = {name: list(map(round_to_nvfp4, stack)) for name, stack in layer.values.items()}
    expected = np.array([layer(token) for token in x])
    assert np.linalg.norm(np.load(tmp_path / "y.npy") - expected) < 1e-5 * np.linalg.norm(expected)


def test_one_zero_point_applies_to_a_whole_tensor(tmp_path):
    checkpoint = make_integer_checkpoint(tmp_path, "int-8-0-asym")
    checkpoint.keys["quantization_config"]["config_groups"]["group_0"]["weights"].update(
        strategy="tensor"
    )
    for name in layers.PROJECTIONS:
        checkpoint.add_tensor(f"experts.*.{name}_proj.weight_scale", np.float32([2**-10]))
        checkpoint.add_tensor(f"experts.*.{name}_proj.weight_zero_point", np.int8([-9]))
        parts = checkpoint.layer.tensors[name]
        checkpoint.layer.values[name] = [(part["weight"] + 9.0) / 2**10 for part in parts]
    checkpoint.assert_correct()


@pytest.mark.parametrize(
    ("layout", "name", "keys"),
    [
        ("gptq-4-32-asym", "quantize_config.json", dict(bits=4, group_size=32, sym=False)),
        ("awq-4-32-asym", "quant_config.json", dict(w_bit=4, q_group_size=32, version="GEMM")),
    ],
)
def test_config_may_be_in_the_file_of_the_quantizer(tmp_path, layout, name, keys):
    checkpoint = make_integer_checkpoint(tmp_path, layout)
    del checkpoint.keys["quantization_config"]
    (tmp_path / name).write_text(json.dumps(keys))
    checkpoint.assert_correct()


def test_gptq_format_may_be_only_in_quantize_config(tmp_path):
    checkpoint = make_integer_checkpoint(tmp_path, "gptq_v2-4-32-asym")
    (tmp_path / "quantize_config.json").write_text('{"checkpoint_format": "gptq_v2"}')
    checkpoint.keys["quantization_config"]["checkpoint_format"] = "gptq"
    checkpoint.assert_refused("disagree on checkpoint_format")
    del checkpoint.keys["quantization_config"]["checkpoint_format"]
    checkpoint.write_files()
    checkpoint.assert_correct()


def test_gptq_overrides_and_zero_biases_are_applied(tmp_path):
    checkpoint = make_integer_checkpoint(tmp_path, "gptq-8-32", "deepseek_v3")
    rules = {"-:.*attn.*": {}, r"+:.*experts\..*": dict(bits=8, group_size=32)}
    checkpoint.keys["quantization_config"].update(bits=4, group_size=128, dynamic=rules)
    for module in ("experts.*", "shared_experts"):
        checkpoint.add_tensor(f"{module}.up_proj.bias", np.zeros(72, np.float16))
    checkpoint.assert_correct()


@pytest.mark.parametrize(
    ("layout", "keys", "text"),
    [
        ("gptq-4-32", dict(bits=3), "option bits"),
        ("gptq-4-32", dict(bits=8), "experts.0.gate_proj.scales"),
        ("gptq-4-32", dict(group_size=64), "no block size in quantization_config"),
        ("gptq-4-32", dict(checkpoint_format="marlin"), "option checkpoint_format"),
        ("gptq-4-32", dict(is_marlin_format=True), "option is_marlin_format"),
        ("gptq-4-32", dict(pack_dtype="int16"), "option pack_dtype"),
        ("gptq-4-32", dict(rotation="hadamard"), "option rotation"),
        ("gptq-4-32", dict(quant_method="hqq"), "option quant_method"),
        ("gptq_v2-4-32", dict(checkpoint_format="gptq"), "zero points of gptq_v2"),
        ("gptq-4-24-asym", {}, "gate_proj.qweight': the group size is 24"),
        ("awq-4-32-asym", dict(version="gemv"), "option version"),
        ("awq-4-32-asym", dict(bits=8), "option bits"),
        ("pack-2-32", {}, "option num_bits"),
        ("pack-4-32", dict(format="marlin-24"), "weight_packed' is I32"),
    ],
)
def test_unsupported_integer_variant_is_refused_by_name(tmp_path, layout, keys, text):
    checkpoint = make_integer_checkpoint(tmp_path, layout)
    checkpoint.keys["quantization_config"].update(keys)
    checkpoint.assert_refused(text)


@pytest.mark.parametrize(
    ("layout", "suffix", "tensor"),
    [
        ("gptq-4-32", "g_idx", np.full(168, 6, np.int32)),
        ("gptq-4-32", "g_idx", np.full(168, -1, np.int32)),
        ("gptq-4-32", "g_idx", np.zeros(168, np.int32)),
        ("gptq-4-32", "g_idx", np.zeros(160, np.int32)),
        ("gptq-4-32", "g_idx", np.zeros(168, np.int8)),
        ("gptq-4-32-reorder", "g_idx", None),
        ("gptq-4-32", "qzeros", None),
        ("gptq-4-32", "qzeros", np.zeros((6, 8), np.int32)),
        ("gptq-4-32", "qzeros", np.zeros((6, 72), np.float16)),
        ("gptq-4-32", "qweight", np.zeros((21, 72), np.int8)),
        ("gptq-4-32", "scales", np.zeros((72, 6), np.float16)),
        ("awq-4-32-asym", "qweight", np.zeros((169, 9), np.int32)),
        ("pack-4-32-asym", "weight_zero_point", None),
        ("pack-4-32", "weight_zero_point", np.ones((72, 6), np.int8)),
        ("pack-4-32-reorder", "weight_g_idx", None),
    ],
)
def test_malformed_integer_tensor_is_refused_by_name(tmp_path, layout, suffix, tensor):
    checkpoint = make_integer_checkpoint(tmp_path, layout)
    name = f"experts.3.up_proj.{suffix}"
    if tensor is None:
        checkpoint.remove_tensors(name)
    else:
        checkpoint.add_tensor(name, tensor)
    checkpoint.assert_refused(f"{name}'")
