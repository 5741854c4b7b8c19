"""Compares imported layers with `transformers`, on checkpoints that other packages write.

pip install torch transformers gguf compressed-tensors torchao
python test/peers/moe_layers.py [--model DIRECTORY]

Each layer runs natively and under --emulate sme2, and must pass `sennit run --expect`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import gguf
import numpy as np
import torch
import transformers
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from safetensors.torch import load_file, save_file
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor, per_tensor_amax_to_scale
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

LAYER, HIDDEN_SIZE, INTERMEDIATE_SIZE = 1, 256, 128
COMMON = dict(
    hidden_size=HIDDEN_SIZE, intermediate_size=INTERMEDIATE_SIZE, num_hidden_layers=2, vocab_size=8
)
COMMON |= dict(num_attention_heads=2, num_key_value_heads=2, num_experts_per_tok=3)
COMMON |= dict(pad_token_id=0, bos_token_id=1, eos_token_id=2)
MODELS = {
    "gpt_oss": dict(num_local_experts=8),
    "qwen3_moe": dict(num_experts=8, moe_intermediate_size=INTERMEDIATE_SIZE, norm_topk_prob=True),
    "mixtral": dict(num_local_experts=8),
    "olmoe": dict(num_experts=8),
    "granitemoe": dict(num_local_experts=8),
    "deepseek_v3": dict(n_routed_experts=16, n_group=4, topk_group=2, n_shared_experts=2)
    | dict(
        moe_intermediate_size=INTERMEDIATE_SIZE,
        first_k_dense_replace=1,
        q_lora_rank=8,
        kv_lora_rank=8,
    ),
}
ARCH, TYPE = gguf.MODEL_ARCH, gguf.GGMLQuantizationType
GGUF_FILES = {
    "gpt_oss": (ARCH.GPT_OSS, TYPE.MXFP4),
    "qwen3_moe": (ARCH.QWEN3MOE, TYPE.Q4_0),
    "mixtral": (ARCH.LLAMA, TYPE.Q8_0),
    "olmoe": (ARCH.OLMOE, TYPE.F16),
    "granitemoe": (ARCH.GRANITE_MOE, TYPE.BF16),
    "deepseek_v3": (ARCH.DEEPSEEK2, TYPE.Q8_0),
}


def get_moe_block(model, index=LAYER):
    layer = model.model.layers[index]
    return layer.mlp if hasattr(layer, "mlp") else layer.block_sparse_moe


def make_model(name):
    """Its values are exact in bf16 and f16, and its biases are not zero."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **COMMON, **MODELS[name])
    model = transformers.AutoModelForCausalLM.from_config(config, experts_implementation="eager")
    for tensor in get_moe_block(model).state_dict().values():
        tensor.copy_((torch.randn_like(tensor) * 0.1).half().bfloat16())
    return model.eval()


class Checker:
    def __init__(self, sennit, directory, emulate):
        self.sennit, self.directory, self.emulate, self.failure_count = (
            sennit,
            directory,
            emulate,
            0,
        )

    def check_layer(self, title, checkpoint, block, x=None, layer=LAYER):
        x = torch.randn(1, 19, HIDDEN_SIZE) * 3 if x is None else x
        y = block(x)
        np.save(self.directory / "x.npy", x[0].numpy())
        np.save(self.directory / "y.npy", (y[0] if isinstance(y, tuple) else y)[0].numpy())
        run = ["run", "layer.mlir", "--params", checkpoint, "--input", "x.npy", "--expect", "y.npy"]
        steps = {"import": ["import", checkpoint, "--layer", str(layer), "-o", "layer.mlir"]}
        steps |= {"native": run} | ({"sme2": [*run, "--emulate", "sme2"]} if self.emulate else {})
        for step, arguments in steps.items():
            process = subprocess.run(
                [self.sennit, *arguments], cwd=self.directory, capture_output=True, text=True
            )
            if process.returncode or step != "import":
                print(f"{title:36} {step:6} {process.stderr.strip()}", flush=True)
            if process.returncode:
                self.failure_count += 1
                break


def check_saved(checker, name):
    for title, dtype, options in (
        ("f32", torch.float32, dict()),
        ("bf16, sharded", torch.bfloat16, dict(max_shard_size="100KB")),
        ("f16, fused", torch.float16, dict(save_original_format=False)),
    ):
        model, path = make_model(name), checker.directory / f"{name} {title}"
        model.to(dtype).save_pretrained(path, **options)
        checker.check_layer(path.name, path, get_moe_block(model.float()))


def check_gguf(checker, name):
    """The model takes the values that the gguf package reads back from its own blocks."""
    model, path = make_model(name), checker.directory / f"{name}.gguf"
    block, (architecture, ggml_type) = get_moe_block(model), GGUF_FILES[name]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_block_count(2)
    writer.add_expert_used_count(model.config.num_experts_per_tok)
    writer.add_token_list(["a", "b"])

    def add_tensor(role, suffix, tensor, stored=TYPE.F32):
        data = gguf.quantize(tensor.contiguous().numpy(), stored)
        stem = gguf.TENSOR_NAMES[gguf.MODEL_TENSOR[role]].format(bid=LAYER)
        writer.add_tensor(f"{stem}.{suffix}", data, raw_dtype=stored)
        tensor.copy_(torch.from_numpy(gguf.dequantize(data, stored)))

    router, experts = block.router if hasattr(block, "router") else block.gate, block.experts
    add_tensor("FFN_GATE_INP", "weight", router.weight)
    matrices = [*experts.gate_up_proj.chunk(2, 1), experts.down_proj]
    if name == "gpt_oss":
        matrices = [experts.gate_up_proj[..., i::2].mT for i in (0, 1)] + [experts.down_proj.mT]
        add_tensor("FFN_GATE_INP", "bias", router.bias)
        add_tensor("FFN_GATE_EXP", "bias", experts.gate_up_proj_bias[:, 0::2])
        add_tensor("FFN_UP_EXP", "bias", experts.gate_up_proj_bias[:, 1::2])
        add_tensor("FFN_DOWN_EXP", "bias", experts.down_proj_bias)
    for role, matrix in zip(("gate", "up", "down"), matrices, strict=True):
        add_tensor(f"FFN_{role.upper()}_EXP", "weight", matrix, ggml_type)
        if name == "deepseek_v3":
            shared = getattr(block.shared_experts, f"{role}_proj")
            add_tensor(f"FFN_{role.upper()}_SHEXP", "weight", shared.weight, ggml_type)
    if name == "deepseek_v3":
        add_tensor("FFN_EXP_PROBS_B", "bias", router.e_score_correction_bias)
        writer.add_expert_gating_func(gguf.ExpertGatingFuncType.SIGMOID)
        writer.add_expert_weights_scale(router.routed_scaling_factor)
        writer.add_expert_weights_norm(router.norm_topk_prob)
        writer.add_expert_group_count(router.num_group)
        writer.add_expert_group_used_count(router.topk_group)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    checker.check_layer(f"{name} GGUF {ggml_type.name}", path, block)


def check_quantized(checker, name, title, convert, quantization=None):
    """`convert` returns a weight's stored tensors by suffix, and their dequantized values."""
    path = checker.directory / f"{name} {title}"
    make_model(name).save_pretrained(path)
    file = path / "model.safetensors"
    dequantized, stored = load_file(file), {}
    for key, tensor in dequantized.items():
        if "experts." in key and not key.endswith("bias"):
            parts, dequantized[key] = convert(tensor)
            stored |= {key.removesuffix("weight") + suffix: parts[suffix] for suffix in parts}
        else:
            stored[key] = tensor
    save_file({key: tensor.float().contiguous() for key, tensor in dequantized.items()}, file)
    model = transformers.AutoModelForCausalLM.from_pretrained(path, experts_implementation="eager")
    file.unlink()
    save_file(stored, file)
    config = json.loads((path / "config.json").read_text())
    (path / "config.json").write_text(json.dumps(config | {"quantization_config": quantization}))
    checker.check_layer(path.name, path, get_moe_block(model))


def quantize_gpt_oss(weight):
    shape = (weight.shape[0], weight.shape[2], weight.shape[1] // 32)
    blocks = torch.randint(0, 256, (*shape, 16), dtype=torch.uint8)
    scales = torch.randint(119, 124, shape, dtype=torch.uint8)
    values = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    return {"_blocks": blocks, "_scales": scales}, values


def make_compressed_quantizer(preset, compressor_name):
    """The package decompresses through bf16, which is exact for all but NVFP4's divisor."""
    scheme = preset_name_to_scheme(preset, ["Linear"])
    compressor = BaseCompressor.get_value_from_registry(compressor_name)

    def convert(weight):
        groups = weight.unflatten(-1, (-1, scheme.weights.group_size))
        divisor = generate_gparam(weight.min(), weight.max()) if "NV" in preset else None
        scales, _ = calculate_qparams(groups.amin(-1), groups.amax(-1), scheme.weights, divisor)
        state = {"weight": weight, "weight_scale": scales}
        if divisor is None:
            parts = compressor.compress(state, scheme)
            return parts, compressor.decompress(dict(parts), scheme)["weight"]
        parts = compressor.compress(state | {"weight_global_scale": divisor}, scheme)
        undivided = compressor.decompress(parts | {"weight_global_scale": torch.ones(1)}, scheme)
        return parts, undivided["weight"].float() / divisor

    return convert


def quantize_block_fp8(weight):
    quantizer = SimpleNamespace(quantization_config=transformers.FineGrainedFP8Config())
    elements, scales = Fp8Quantize(quantizer).convert({"w.weight": weight}).values()
    values = Fp8Dequantize(quantizer)._dequantize_one(elements, scales, torch.float32)
    return {"weight": elements, "weight_scale_inv": scales}, values


def quantize_modelopt(weight):
    """torchao's NVFP4, whose global_scale multiplies as ModelOpt's does, under ModelOpt's names."""
    global_scale = per_tensor_amax_to_scale(weight.abs().max())
    packed = NVFP4Tensor.to_nvfp4(weight, per_tensor_scale=global_scale)
    parts = {"weight": packed.qdata, "weight_scale": packed.scale, "weight_scale_2": global_scale}
    return parts, packed.dequantize(torch.float32)


def check_published(checker, path):
    """Checks the first, middle and last layer on the hidden states of a sentence."""
    model = transformers.AutoModelForCausalLM.from_pretrained(
        path, dtype=torch.float32, experts_implementation="eager"
    )
    count, inputs = model.config.num_hidden_layers, {}
    for index in (0, count // 2, count - 1):
        get_moe_block(model, index).register_forward_pre_hook(
            lambda _, arguments, index=index: inputs.update({index: arguments[0].clone()})
        )
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    model(**tokenizer("Each token visits only a few of the experts.", return_tensors="pt"))
    for index, x in list(inputs.items()):
        checker.check_layer(
            f"{model.config.model_type} layer {index}", path, get_moe_block(model, index), x, index
        )


def check_generated(checker):
    for name in MODELS:
        check_saved(checker, name)
        check_gguf(checker, name)
    check_quantized(checker, "gpt_oss", "MXFP4", quantize_gpt_oss)
    for name in ("deepseek_v3", "qwen3_moe"):
        fp8 = {"quant_method": "fp8", "weight_block_size": [128, 128]}
        check_quantized(checker, name, "block FP8", quantize_block_fp8, fp8)
    check_quantized(checker, "mixtral", "ModelOpt NVFP4", quantize_modelopt)
    for preset, compressor in (
        ("MXFP4", "mxfp4-pack-quantized"),
        ("MXFP8", "mxfp8-quantized"),
        ("NVFP4", "nvfp4-pack-quantized"),
    ):
        check_quantized(checker, "qwen3_moe", preset, make_compressed_quantizer(preset, compressor))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sennit", type=Path, default=Path(__file__).parents[2] / "build/bin/sennit"
    )
    parser.add_argument(
        "--model", type=Path, help="a published model's directory, to check instead"
    )
    parser.add_argument("--native-only", action="store_true")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as directory, torch.no_grad():
        checker = Checker(options.sennit.resolve(), Path(directory), not options.native_only)
        if options.model:
            check_published(checker, options.model.absolute())
        else:
            check_generated(checker)
    sys.exit(f"{checker.failure_count} failed" if checker.failure_count else 0)


if __name__ == "__main__":
    main()
