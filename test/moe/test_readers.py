"""Loads modified checkpoints with the MoE layer in C, and compares its output with NumPy's."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parent / "Inputs"))
import layers  # noqa: E402

INDEX = "model.safetensors.index.json"
ONES = np.ones(1, np.float32)
FP8 = dict(num_bits=8, type="float", symmetric=True, dynamic=False)
MODELOPT_NVFP4 = dict(quant_algo="NVFP4", group_size=16)


class Checkpoint:
    """MoE layer 1 of a model. A test modifies `tensors`, `keys` and the reference `layer`."""

    def __init__(self, directory, case, **sizes):
        sizes = dict(expert_count=8, top_k=2, hidden_size=64, intermediate_size=32) | sizes
        self.layer = layers.Layer(*case.split(":"), seed=0, sizes=layers.Sizes(**sizes))
        self.path = self.directory = directory
        self.is_gguf = "gguf" in case
        if self.is_gguf:
            self.prefix, tensors = "blk.1.", self.layer.get_gguf_tensors()
            self.keys, self.global_keys = {}, {}
        else:
            block, tensors = self.layer.get_safetensors()
            self.prefix, self.keys = f"model.layers.1.{block}.", layers.make_config(self.layer)
        self.tensors = {self.prefix + name: tensor for name, tensor in tensors.items()}

    def add_tensor(self, name, tensor=ONES):
        """A `name` with '*' stands for one tensor of each expert."""
        for expert in range(len(self.layer.router)):
            stored = (tensor, "f32") if self.is_gguf else tensor
            self.tensors[self.prefix + name.replace("*", str(expert))] = stored

    def remove_tensors(self, text):
        self.tensors = {name: tensor for name, tensor in self.tensors.items() if text not in name}

    def quantize_fp8(self, block_size, fusion=None, suffix="weight_scale"):
        """Redraws the experts as block FP8. `fusion` says how one tensor holds gate and up."""
        self.remove_tensors(".experts.")
        random, sizes = np.random.default_rng(1), self.layer.sizes

        def draw_matrix(*shape):
            weight = random.normal(0, 40, shape).astype(layers.E4M3)
            grid = [-(-size // block) for size, block in zip(shape, block_size, strict=True)]
            scales = random.uniform(1e-3, 4e-3, grid).astype(np.float32)
            values = weight.astype(np.float64) * layers.expand_scales(scales, *block_size, shape)
            return weight, scales, values

        values = []
        for expert in range(sizes.expert_count):
            gate, up = (draw_matrix(sizes.intermediate_size, sizes.hidden_size) for _ in range(2))
            down = draw_matrix(sizes.hidden_size, sizes.intermediate_size)
            modules = dict(gate_proj=gate, up_proj=up)
            halves = gate[2], up[2]
            if fusion == "quantized_separately":
                pairs = zip(gate, up, strict=True)
                modules = dict(gate_up_proj=[np.concatenate(pair) for pair in pairs])
            elif fusion:
                fused = draw_matrix(2 * sizes.intermediate_size, sizes.hidden_size)
                modules = dict(gate_up_proj=fused)
                interleaved = fused[2][0::2], fused[2][1::2]
                halves = interleaved if fusion == "interleaved" else np.split(fused[2], 2)
            for module, (weight, scales, _) in (modules | dict(down_proj=down)).items():
                self.add_tensor(f"experts.{expert}.{module}.weight", weight)
                self.add_tensor(f"experts.{expert}.{module}.{suffix}", scales)
            values.append((*halves, down[2]))
        self.layer.values = dict(zip(layers.PROJECTIONS, zip(*values, strict=True), strict=True))

    def add_per_expert_parts(self, **suffixes):
        """Stores fused parts of the reference layer, under new suffixes, as Quark does."""
        for source, suffix in suffixes.items():
            stacks = self.layer.fuse_gate_up(source)
            for module, stack in zip(("gate_up_proj", "down_proj"), stacks, strict=True):
                for expert, tensor in enumerate(stack):
                    self.add_tensor(f"experts.{expert}.{module}.{suffix}", tensor)

    def write_files(self, name="model.safetensors"):
        if self.is_gguf:
            keys = layers.make_gguf_keys(self.layer, **self.keys) | self.global_keys
            layers.write_gguf(self.directory / "model.gguf", keys, self.tensors)
        else:
            (self.directory / "config.json").write_text(json.dumps(self.keys))
            layers.write_safetensors(self.directory / name, self.tensors)

    def write_index(self, shard_name, name=INDEX):
        weight_map = dict.fromkeys(self.tensors, shard_name)
        (self.directory / name).write_text(json.dumps(dict(weight_map=weight_map)))

    def write_other_weights(self, name):
        tensors = {key: np.zeros_like(tensor) for key, tensor in self.tensors.items()}
        layers.write_safetensors(self.directory / name, tensors)

    def run_layer(self):
        if not (self.directory / "config.json").exists():
            self.write_files()
        shape = (16, self.layer.sizes.hidden_size)
        x = np.random.default_rng(0).normal(0, 3, shape).astype(np.float32)
        np.save(self.directory / "x.npy", x)
        command = ["example-moe-layer", self.path, "1", self.directory / "x.npy"]
        return x.astype(np.float64), subprocess.run(command, capture_output=True)

    def assert_correct(self):
        x, process = self.run_layer()
        assert process.returncode == 0, process.stderr
        expected = np.array([self.layer(token) for token in x])
        error = np.load(io.BytesIO(process.stdout)) - expected
        assert np.linalg.norm(error) < 1e-5 * np.linalg.norm(expected)

    def assert_refused(self, text):
        _, process = self.run_layer()
        assert process.returncode == 1
        assert text in process.stderr.decode().replace(str(self.directory), "")


def make_groups(*groups):
    """Each group is its targets and its weight arguments."""
    groups = {
        f"group_{index}": dict(targets=targets, weights=FP8 | weights)
        for index, (targets, weights) in enumerate(groups)
    }
    return dict(quant_method="compressed-tensors", format="float-quantized", config_groups=groups)


def make_block_scheme(size):
    return dict(strategy="block", block_structure=[size, size])


def make_quark_config(**weight):
    weight = dict(dtype="fp4", qscheme="per_group", group_size=32, ch_axis=-1) | weight
    return dict(quant_method="quark", global_quant_config=dict(weight=weight))


# Tensors.


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("qwen3_moe:f32", "experts.*.down_proj.input_rotation"),
        ("qwen3_moe:f32", "experts.5.up_proj.bias"),
        ("qwen3_moe:f32", "experts.8.up_proj.weight"),
        ("qwen3_moe:f32", "experts.03.up_proj.weight"),
        ("qwen3_moe:f32", "experts.gate_up_proj"),
        ("qwen3_moe:f32", "gate.e_score_correction_bias"),
        ("qwen3_moe:f32", "gate.lora_A.weight"),
        ("qwen3_moe:f32", "shared_experts.up_proj.weight"),
        ("qwen3_moe:f32", "shared_expert_gate.weight"),
        ("qwen3_moe:f32", "experts.*.gate_proj.weight_scale"),
        ("qwen3_moe:fp8-rows", "experts.*.gate_proj.weight_zero_point"),
        ("qwen3_moe:fp8-rows", "experts.7.gate_proj.weight_offset"),
        ("qwen3_moe:fp8-rows", "experts.*.gate_proj.weight_scale_inv"),
        ("qwen3_moe:mxfp4", "experts.*.gate_proj.weight_scale_2"),
        ("mixtral:modelopt", "experts.*.w1.pre_quant_scale"),
        ("gpt_oss:mxfp4", "experts.down_proj_zeros"),
        ("qwen3_moe:gguf-mxfp4", "ffn_down_exps.scale"),
        ("qwen3_moe:gguf-f32", "exp_probs_b.bias"),
        ("olmoe:gguf-f32", "ffn_up_shexp.weight"),
        ("deepseek_v3:gguf-f32", "ffn_gate_inp_shexp.weight"),
        ("deepseek_v3:gguf-f32", "ffn_norm_exps.weight"),
    ],
)
def test_unknown_tensor_is_refused_by_name(tmp_path, case, name):
    checkpoint = Checkpoint(tmp_path, case)
    checkpoint.add_tensor(name)
    checkpoint.assert_refused(checkpoint.prefix + name.replace("*", "0"))


def test_module_beside_the_moe_block_is_refused(tmp_path):
    checkpoint = Checkpoint(tmp_path, "granitemoe:f32")
    checkpoint.tensors["model.layers.1.shared_mlp.input_linear.weight"] = ONES
    checkpoint.assert_refused("shared_mlp.input_linear.weight")


def test_tensor_that_the_index_omits_is_refused(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32")
    checkpoint.write_index("shard.safetensors")
    checkpoint.add_tensor("gate.bias")
    checkpoint.write_files("shard.safetensors")
    checkpoint.assert_refused("mlp.gate.bias' is missing from the index")


@pytest.mark.parametrize("module", ["mlp.gate", "self_attn.q_proj"])
def test_adapter_is_refused_only_if_it_changes_the_layer(tmp_path, module):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32")
    checkpoint.write_index("shard.safetensors")
    checkpoint.write_files("shard.safetensors")
    tensors = {f"base_model.model.model.layers.1.{module}.lora_A.weight": ONES}
    layers.write_safetensors(tmp_path / "adapter_model.safetensors", tensors)
    if module == "mlp.gate":
        checkpoint.assert_refused("lora_A.weight' belongs to an adapter")
        checkpoint.path = tmp_path / INDEX
    checkpoint.assert_correct()


def test_harmless_safetensors_are_accepted(tmp_path):
    checkpoint = Checkpoint(tmp_path, "deepseek_v3:fp8")
    for suffix in ("input_scale", "input_global_scale", "input_zero_point", "activation_scale"):
        checkpoint.add_tensor(f"experts.*.up_proj.{suffix}")
        checkpoint.add_tensor(f"shared_experts.down_proj.{suffix}")
    checkpoint.add_tensor("experts.*.down_proj.weight_zero_point", np.zeros(3, np.int8))
    for name in ("1.self_attn.q_proj", "1.input_layernorm", "1.eh_proj", "10.mlp.unknown"):
        checkpoint.tensors[f"model.layers.{name}.weight"] = ONES
    checkpoint.assert_correct()


def test_harmless_gguf_tensors_and_files_are_accepted(tmp_path):
    checkpoint = Checkpoint(tmp_path, "gpt_oss:gguf-mxfp4")
    for name in ("attn_sinks.weight", "post_attention_norm.weight", "ffn_up_exps.input_scale"):
        checkpoint.add_tensor(name)
    statistics = {"blk.1.ffn_up_exps.weight.in_sum2": (ONES, "f32")}
    layers.write_gguf(tmp_path / "imatrix.gguf", {"general.type": "imatrix"}, statistics)
    for name in ("clip.gguf", "projector.gguf"):
        layers.write_gguf(tmp_path / name, {"general.architecture": "clip"}, {})
    checkpoint.assert_correct()


def test_empty_shared_expert_is_accepted(tmp_path):
    checkpoint = Checkpoint(tmp_path, "deepseek_v3:f32")
    checkpoint.keys["n_shared_experts"] = checkpoint.layer.has_shared_expert = 0
    checkpoint.assert_refused("shared_experts.down_proj.weight")
    for name in layers.PROJECTIONS:
        checkpoint.add_tensor(f"shared_experts.{name}_proj.weight", np.ones((0, 64), np.float32))
    checkpoint.write_files()
    checkpoint.assert_correct()


# Keys.


@pytest.mark.parametrize(
    ("case", "key", "value"),
    [
        ("mixtral:f32", "scoring_func", "sigmoid"),
        ("mixtral:f32", "norm_topk_prob", False),
        ("mixtral:f32", "use_routing_bias", True),
        ("qwen3_moe:f32", "routed_scaling_factor", 2.5),
        ("qwen3_moe:f32", "n_group", 2),
        ("qwen3_moe:f32", "n_shared_experts", 1),
        ("qwen3_moe:f32", "swiglu_limit", 7.0),
        ("qwen3_moe:f32", "num_experts", 4),
        ("qwen3_moe:f32", "moe_router_logit_softcapping", 30.0),
        ("qwen3_moe:f32", "moe_renormalize", False),
        ("granitemoe:f32", "activation_function", "gelu"),
        ("gpt_oss:bf16", "swiglu_alpha", np.nan),
        ("deepseek_v3:f32", "scoring_func", "softmax"),
        ("deepseek_v3:f32", "topk_method", "group_limited_greedy"),
        ("deepseek_v3:f32", "routed_scaling_factor", np.inf),
        ("deepseek_v3:gguf-f32", "expert_gating_func", 4),
        ("deepseek_v3:gguf-f32", "expert_weights_scale", np.nan),
        ("deepseek_v3:gguf-f32", "swiglu_clamp_exp", [0.0, 7.0]),
        ("deepseek_v3:gguf-f32", "expert_used_count", [2]),
        ("gpt_oss:gguf-f32", "expert_group_count", 2),
        ("olmoe:gguf-f32", "expert_count", 4),
        ("olmoe:gguf-f32", "expert_temperature", 2.0),
    ],
)
def test_unsupported_key_is_refused_by_name(tmp_path, case, key, value):
    checkpoint = Checkpoint(tmp_path, case)
    checkpoint.keys[key] = value
    checkpoint.assert_refused(key)


def test_gguf_weight_rotation_is_refused(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:gguf-f32")
    checkpoint.global_keys["prism.hadamard.version"] = 1
    checkpoint.assert_refused("prism.hadamard.version")


@pytest.mark.parametrize(
    ("case", "keys", "recipe"),
    [
        ("qwen3_moe:f32", dict(scoring_func="softmax", routed_scaling_factor=1.0, n_group=1), {}),
        ("qwen3_moe:f32", dict(router_aux_loss_coef=0.1, output_router_logits=True, top_k=50), {}),
        ("qwen3_moe:f32", dict(swiglu_limit=None, moe_latent_size=0, num_experts=8), {}),
        ("qwen3_moe:f32", dict(limits=[np.inf, -np.inf, np.nan], note='\\"NaN\\', big=10**30), {}),
        ("qwen3_moe:f32", dict(base_num_experts=128, num_experts=8), {}),
        ("qwen3_moe:modelopt", dict(quantization_config=dict(quantization=MODELOPT_NVFP4)), {}),
        ("qwen3_moe:f32", dict(norm_topk_prob=0), dict(normalizes=False)),
        ("qwen3_moe:f32", dict(quantization_config=dict(quant_method="bitsandbytes")), {}),
        ("deepseek_v3:f32", dict(scoring_func="sigmoid", topk_method="noaux_tc"), {}),
        ("deepseek_v3:f32", dict(n_group=None, topk_group=None), dict(has_groups=False)),
        ("gpt_oss:bf16", dict(experts_per_token=4, swiglu_limit=2), dict(gating_limit=2)),
        ("gpt_oss:bf16", dict(swiglu_limit=np.inf), dict(gating_limit=np.inf)),
        ("gpt_oss:bf16", dict(swiglu_limit={"__float__": "Infinity"}), dict(gating_limit=np.inf)),
        # llama.cpp reads these three keys only for deepseek2, and the groups for all.
        ("qwen3_moe:gguf-f32", dict(expert_weights_norm=False, expert_weights_scale=2.0), {}),
        ("olmoe:gguf-f32", dict(expert_weights_norm=True, expert_gating_func=2), {}),
        (
            "olmoe:gguf-f32",
            dict(expert_group_count=4, expert_group_used_count=2),
            dict(has_groups=True),
        ),
        ("olmoe:gguf-f32", dict(expert_used_count=[0, 2, 1], swiglu_clamp_exp=[0.0, 0.0]), {}),
        ("deepseek_v3:gguf-f32", dict(expert_weights_scale=0.0), dict(routing_scale=1)),
        ("deepseek_v3:gguf-f32", dict(expert_weights_norm=None), dict(normalizes=False)),
        ("deepseek_v3:gguf-f32", dict(expert_group_count=None), dict(has_groups=False)),
        ("deepseek_v3:gguf-f32", dict(expert_gating_func=None), dict(uses_sigmoid=False)),
        (
            "deepseek_v3:gguf-f32",
            dict(expert_gating_func=None, block_count=47, vocab_size=154880),
            {},
        ),
    ],
)
def test_key_has_the_effect_of_its_reference_implementation(tmp_path, case, keys, recipe):
    checkpoint = Checkpoint(tmp_path, case)
    checkpoint.keys |= keys
    vars(checkpoint.layer).update(recipe)
    checkpoint.assert_correct()


def test_gguf_selection_bias_is_optional(tmp_path):
    checkpoint = Checkpoint(tmp_path, "deepseek_v3:gguf-f32")
    checkpoint.remove_tensors("exp_probs_b")
    checkpoint.layer.has_selection_bias = False
    checkpoint.assert_correct()


def test_last_duplicate_key_applies(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32")
    checkpoint.write_files()
    (tmp_path / "config.json").write_text(
        '{"norm_topk_prob": false, ' + json.dumps(checkpoint.keys)[1:]
    )
    checkpoint.assert_correct()


# Quantization.


@pytest.mark.parametrize(
    ("layout", "config", "cause"),
    [
        ("f32", dict(quant_method="higgs"), "quant_method 'higgs'"),
        ("f32", dict(quant_method="fp8", smoothing="online"), "smoothing"),
        ("f32", make_groups() | dict(transform_config=dict(u=1)), "transform_config"),
        ("f32", make_quark_config() | dict(algo_config=[dict(r4=True)]), "algo_config"),
        ("fp8-rows", dict(quant_method="quanto"), "quant_method"),
        ("fp8-rows", dict(quant_method="fp8", fmt="e4m3fnuz"), "fmt"),
        ("fp8-rows", make_groups((["Linear"], dict(symmetric=False))), "symmetric"),
        ("fp8-rows", make_groups((["Linear"], dict(actorder="group"))), "actorder"),
        ("fp8-rows", make_groups((["Linear"], dict(sub_block_structure=[2]))), "sub_block"),
        ("fp8-rows", make_groups((["Linear"], make_block_scheme(16))), "no block size in"),
        ("fp8-rows", make_quark_config(dtype="fp8_e4m3", qscheme="per_channel"), "ch_axis"),
        ("mxfp4", make_groups((["Linear"], dict(type="int", num_bits=4))), "type and num_bits"),
        ("mxfp4", make_quark_config(dtype="uint4"), "dtype"),
        ("modelopt", dict(quant_method="modelopt", quant_algo="INT4_AWQ"), "quant_algo"),
    ],
)
def test_unsupported_quantization_is_refused_by_name(tmp_path, layout, config, cause):
    checkpoint = Checkpoint(tmp_path, f"qwen3_moe:{layout}")
    checkpoint.keys["quantization_config"] = config
    checkpoint.assert_refused(cause)


def test_modelopt_config_file_is_read(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:modelopt")
    path = tmp_path / "hf_quant_config.json"
    path.write_text(json.dumps(dict(quantization=MODELOPT_NVFP4)))
    checkpoint.assert_correct()
    path.write_text(json.dumps(dict(quantization=dict(quant_algo="W4A8_AWQ"))))
    checkpoint.assert_refused(
        "hf_quant_config.json: the value of the quantization option quant_algo"
    )


def test_bytes_with_float_scales_need_a_declared_type(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:mxfp4")
    for name, tensor in checkpoint.tensors.items():
        if name.endswith("weight_scale"):
            checkpoint.tensors[name] = (2.0 ** (tensor - 127.0)).astype(np.float32)
    checkpoint.assert_refused("weight_packed' is U8 with F32 scales")
    checkpoint.keys["quantization_config"] = make_quark_config()
    checkpoint.write_files()
    checkpoint.assert_correct()


def test_int8_holds_fp4_under_the_fp8_method(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:mxfp4")
    for name, tensor in checkpoint.tensors.items():
        if name.endswith("weight_packed"):
            checkpoint.tensors[name] = tensor.view(np.int8)
    checkpoint.keys["quantization_config"] = dict(quant_method="fp8", weight_block_size=[128, 128])
    checkpoint.assert_correct()


@pytest.mark.parametrize(
    ("other_targets", "expert_targets"),
    [
        ([r"re:.*self_attn\..*"], [r"re:.*mlp\.experts\..*"]),
        (["Linear"], [r"re:model\.layers\.\d+\.mlp\.experts\.[0-9]+\.(?:gate|up|down)_proj$"]),
        (["re:experts"], ["Linear"]),
        (
            ["re:.*"],
            [f"model.layers.1.mlp.experts.0.{name}_proj" for name in layers.PROJECTIONS],
        ),
    ],
)
def test_targets_select_the_config_group(tmp_path, other_targets, expert_targets):
    # Blocks of 96 and of 128 give scales of the same shape.
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32", hidden_size=192, intermediate_size=160)
    checkpoint.quantize_fp8((128, 128))
    groups = [(other_targets, make_block_scheme(96)), (expert_targets, make_block_scheme(128))]
    for ordered in (groups, groups[::-1]):
        checkpoint.keys["quantization_config"] = make_groups(*ordered)
        checkpoint.write_files()
        checkpoint.assert_correct()


def test_untranslatable_target_is_refused_only_if_it_matters(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32", hidden_size=192, intermediate_size=160)
    checkpoint.quantize_fp8((128, 128))
    experts = (["Linear"], make_block_scheme(128))
    targets = ["re:(?!.*experts)"]
    checkpoint.keys["quantization_config"] = make_groups((targets, make_block_scheme(96)), experts)
    checkpoint.assert_refused("several config_groups")
    checkpoint.keys["quantization_config"] = make_groups((targets, make_block_scheme(32)), experts)
    checkpoint.write_files()
    checkpoint.assert_correct()


@pytest.mark.parametrize(
    ("fusion", "intermediate_size", "block_rows"),
    [
        *(("concatenated", size, 128) for size in (33, 96, 320)),
        ("concatenated", 100, 48),
        *(("quantized_separately", size, 128) for size in (32, 160)),
        *(("interleaved", 80, rows) for rows in (1, 3, 128)),
    ],
)
def test_blocks_may_span_fused_gate_and_up(tmp_path, fusion, intermediate_size, block_rows):
    case = "gpt_oss:bf16" if fusion == "interleaved" else "qwen3_moe:f32"
    checkpoint = Checkpoint(tmp_path, case, hidden_size=160, intermediate_size=intermediate_size)
    checkpoint.quantize_fp8((block_rows, 128), fusion, "weight_scale_inv")
    if fusion == "interleaved":
        checkpoint.add_per_expert_parts(bias="bias")
    config = dict(quant_method="fp8", weight_block_size=[block_rows, 128])
    checkpoint.keys["quantization_config"] = config
    checkpoint.assert_correct()


def test_quark_gpt_oss_is_accepted(tmp_path):
    checkpoint = Checkpoint(tmp_path, "gpt_oss:mxfp4")
    checkpoint.remove_tensors(".experts.")
    checkpoint.add_per_expert_parts(
        weight_packed="weight", weight_scale="weight_scale", bias="bias"
    )
    checkpoint.add_tensor("experts.*.gate_up_proj.input_scale")
    attention = {"*self_attn*": dict(weight=dict(dtype="uint4"))}
    checkpoint.keys["quantization_config"] = make_quark_config() | dict(
        layer_quant_config=attention
    )
    checkpoint.assert_correct()


# The choice of files in a directory.


@pytest.mark.parametrize(
    "name", ["model-00001-of-00001.safetensors", "model.fp16.safetensors", "backup.safetensors"]
)
def test_whole_file_takes_precedence(tmp_path, name):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32")
    checkpoint.write_other_weights(name)
    (tmp_path / "consolidated.safetensors").write_text("version https://git-lfs")
    checkpoint.assert_correct()
    checkpoint.write_index(name)
    checkpoint.assert_correct()


def test_layer_may_continue_beside_the_whole_file(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32")
    router = {name: checkpoint.tensors.pop(name) for name in [checkpoint.prefix + "gate.weight"]}
    layers.write_safetensors(tmp_path / "router.safetensors", router)
    checkpoint.assert_correct()


def test_standard_index_takes_precedence(tmp_path):
    checkpoint = Checkpoint(tmp_path, "mixtral:f32")
    checkpoint.write_files("shard.safetensors")
    checkpoint.write_index("shard.safetensors")
    checkpoint.write_other_weights("consolidated.safetensors")
    checkpoint.write_index("consolidated.safetensors", "consolidated.safetensors.index.json")
    checkpoint.assert_correct()


def test_config_may_name_the_weights(tmp_path):
    checkpoint = Checkpoint(tmp_path, "qwen3_moe:f32")
    checkpoint.write_other_weights("model.safetensors")
    checkpoint.keys["transformers_weights"] = "tuned.safetensors"
    checkpoint.write_files("tuned.safetensors")
    checkpoint.assert_correct()
    checkpoint.keys["transformers_weights"] = "../tuned.safetensors"
    checkpoint.write_files("tuned.safetensors")
    checkpoint.assert_refused("transformers_weights is '../tuned.safetensors'")


def test_two_gguf_models_are_refused(tmp_path):
    checkpoint = Checkpoint(tmp_path, "olmoe:gguf-f32")
    layers.write_gguf(tmp_path / "other.gguf", {"general.architecture": "qwen3moe"}, {})
    checkpoint.assert_refused("are both models")
