"""The experts backend against transformers' own implementation, on tiny random models."""

import copy
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import sennit
import sennit.transformers as backend
import torch
from test_weight_formats import write_gguf_layer
from transformers import AutoConfig, AutoModelForCausalLM, Mxfp4Config

SIZES = dict(vocab_size=99, hidden_size=64, num_hidden_layers=2, intermediate_size=32)
SIZES |= dict(num_attention_heads=4, num_key_value_heads=4, num_experts_per_tok=2)
SIZES |= dict(initializer_range=0.2, pad_token_id=0, bos_token_id=None, eos_token_id=None)
ARCHITECTURES = {
    "qwen3_moe": dict(num_experts=8, moe_intermediate_size=32),
    "qwen2_moe": dict(num_experts=8, moe_intermediate_size=32, shared_expert_intermediate_size=32),
    "mixtral": dict(num_local_experts=8),
    "olmoe": dict(num_experts=8),
    "granitemoe": dict(num_local_experts=8),
    "gpt_oss": dict(num_local_experts=8, head_dim=16, swiglu_limit=2.0),
    "deepseek_v3": dict(
        n_routed_experts=8,
        moe_intermediate_size=32,
        first_k_dense_replace=1,
        n_group=2,
        topk_group=1,
        q_lora_rank=16,
        kv_lora_rank=16,
    ),
}
PROMPT = torch.tensor([[5, 17, 3, 42, 8], [9, 1, 77, 2, 60]])
load_model = AutoModelForCausalLM.from_pretrained


def create_model(architecture="mixtral", seed=0, **overrides):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, **SIZES | ARCHITECTURES[architecture] | overrides)
    model = AutoModelForCausalLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("proj_bias"):
            parameter.data.normal_()
    return model


def compute_logits(model):
    with torch.no_grad():
        return model(PROMPT, use_cache=False).logits


def assert_logits(model, expected):
    torch.testing.assert_close(compute_logits(model), expected, atol=2e-4, rtol=0)


def assert_use_preserves_logits(model, **options):
    expected = compute_logits(model)
    assert has_packed_experts(backend.use(model, **options))
    assert_logits(model, expected)


def has_packed_experts(model):
    return any(isinstance(module, backend.Experts) for module in model.modules()) and not any(
        ".experts." in name for name, _ in model.named_parameters()
    )


def get_experts(model, layer_index=0):
    return model.model.layers[layer_index].mlp.experts


def save_quantized(model, directory, quantize_tensor, quantization_config, variant=None):
    model.save_pretrained(directory, variant=variant)
    path = directory / (f"model.{variant}.safetensors" if variant else "model.safetensors")
    tensors = {}
    for name, tensor in safetensors.torch.load_file(path).items():
        tensors |= quantize_tensor(name, tensor.clone())
    safetensors.torch.save_file(tensors, path, {"format": "pt"})
    config = json.loads((directory / "config.json").read_text())
    config["quantization_config"] = quantization_config
    (directory / "config.json").write_text(json.dumps(config))


def save_mxfp4(directory, seed=0, variant=None):
    def quantize_tensor(name, tensor):
        if not name.endswith(("gate_up_proj", "down_proj")):
            return {name: tensor}
        quantized = sennit.quantize(tensor.mT, "mxfp4")
        blocks, scales = quantized.elements.unflatten(-1, (-1, 16)), quantized.scales
        return {f"{name}_blocks": blocks, f"{name}_scales": scales.view(torch.uint8)}

    model = create_model("gpt_oss", seed)
    save_quantized(model, directory, quantize_tensor, {"quant_method": "mxfp4"}, variant)


def load_mxfp4(directory, **arguments):
    return load_model(
        directory, quantization_config=Mxfp4Config(dequantize=True), **arguments
    ).float()


def save_fp8(directory, seed=0, **overrides):
    def quantize_tensor(name, tensor):
        if not name.endswith("_proj.weight"):
            return {name: tensor}
        scale = tensor.abs().max() / 448
        elements = (tensor / scale).to(torch.float8_e4m3fn)
        return {name: elements, f"{name}_scale_inv": scale.reshape(1, 1)}

    sizes = dict(hidden_size=128, moe_intermediate_size=128, num_experts=4) | overrides
    config = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    save_quantized(create_model("qwen3_moe", seed, **sizes), directory, quantize_tensor, config)


@pytest.fixture
def packed_elements(monkeypatch):
    """Collects the element type of each weight tensor that is packed, or None if unquantized."""
    elements, from_weights = [], sennit.MoE.from_weights

    def record_call(gate, up, down, **options):
        for weights in (gate, up, down):
            format = getattr(weights, "format", None)
            elements.append(format and sennit.FORMATS.get(format, format).element)
        return from_weights(gate, up, down, **options)

    monkeypatch.setattr(sennit.MoE, "from_weights", record_call)
    return elements


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_entry_point_matches_transformers(architecture, tmp_path):
    model = create_model(architecture)
    model.save_pretrained(tmp_path)
    expected = compute_logits(model)
    tokens = model.generate(PROMPT, max_new_tokens=4, do_sample=False)
    model.set_experts_implementation("sennit")
    assert_logits(model, expected)
    assert not torch.equal(compute_logits(model), expected), "Sennit was not called"
    for converted in (backend.use(model), backend.from_pretrained(tmp_path, dtype="auto")):
        assert has_packed_experts(converted)
        assert_logits(converted, expected)
        assert torch.equal(converted.generate(PROMPT, max_new_tokens=4, do_sample=False), tokens)


@pytest.mark.parametrize("max_shard_size", ["1GB", "100KB"])
@pytest.mark.parametrize("arguments", [{}, {"variant": "tuned"}, {"subfolder": "tuned"}])
def test_from_pretrained_reads_requested_files(
    tmp_path, packed_elements, arguments, max_shard_size
):
    create_model(seed=0).save_pretrained(tmp_path, max_shard_size="100KB")
    create_model(seed=1).save_pretrained(tmp_path, variant="tuned", max_shard_size=max_shard_size)
    create_model(seed=2).save_pretrained(tmp_path / "tuned", max_shard_size=max_shard_size)
    expected = compute_logits(load_model(tmp_path, **arguments))
    assert_logits(backend.from_pretrained(tmp_path, **arguments), expected)
    assert not packed_elements, "transformers loaded the experts"


@pytest.mark.parametrize(
    "overrides",
    [{"num_experts_per_tok": 3}, {"swiglu_limit": 0.5}, {"attn_implementation": "eager"}],
)
def test_from_pretrained_applies_overrides(tmp_path, overrides):
    save_mxfp4(tmp_path)
    expected = compute_logits(load_mxfp4(tmp_path, **overrides))
    assert_logits(backend.from_pretrained(tmp_path, dtype=torch.float32, **overrides), expected)
    config = AutoConfig.from_pretrained(tmp_path, **overrides)
    assert_logits(backend.from_pretrained(tmp_path, config=config), expected)
    assert config.quantization_config


def test_from_pretrained_rejects_overrides_that_do_not_fit(tmp_path):
    save_mxfp4(tmp_path / "mxfp4")
    with pytest.raises(ValueError, match=r"are \[8, 32, 64\] in .*, not \[8, 64, 64\]"):
        backend.from_pretrained(tmp_path / "mxfp4", intermediate_size=64)
    create_model().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="not the activation"):
        backend.from_pretrained(tmp_path, hidden_act="gelu")


@pytest.mark.parametrize("arguments", [{}, {"variant": "tuned"}, {"subfolder": "tuned"}])
def test_use_keeps_mxfp4_of_requested_files(tmp_path, packed_elements, arguments):
    save_mxfp4(tmp_path, seed=0, variant="tuned")
    save_mxfp4(tmp_path, seed=1)
    save_mxfp4(tmp_path / "tuned", seed=2)
    assert_use_preserves_logits(load_mxfp4(tmp_path, **arguments))
    assert packed_elements == ["e2m1_pairs"] * 6


@pytest.mark.parametrize(
    "save, load, element", [(save_fp8, load_model, "e4m3"), (save_mxfp4, load_mxfp4, "e2m1_pairs")]
)
def test_use_detects_one_changed_weight(tmp_path, packed_elements, save, load, element):
    save(tmp_path)
    model = load(tmp_path)
    get_experts(model, 1).down_proj.data[-1, -1, -1] += 1e-3
    with pytest.warns(UserWarning, match="down weights of layer 1 .* differ from the model's"):
        assert_use_preserves_logits(model)
    assert packed_elements == [element] * 5 + [None]


@pytest.mark.parametrize("change", ["dropped_layer", "subfolder", "moved_files"])
def test_use_ignores_checkpoint_of_other_weights(tmp_path, change):
    save_fp8(tmp_path / "model", seed=0)
    save_fp8(tmp_path / "model" / "tuned", seed=1)
    model = load_model(tmp_path / "model", subfolder="tuned" if change == "subfolder" else "")
    if change == "dropped_layer":
        model.model.layers = model.model.layers[1:]
        model.config.num_hidden_layers = 1
    if change == "moved_files":
        (tmp_path / "model").rename(tmp_path / "moved")
    with pytest.warns(UserWarning, match="own expert tensors"):
        assert_use_preserves_logits(model)


def test_use_keeps_block_types_of_gguf_file(tmp_path, packed_elements):
    sizes = dict(hidden_size=512, moe_intermediate_size=256, num_experts=3, num_hidden_layers=1)
    model, path = create_model("qwen3_moe", **sizes), tmp_path / "model.gguf"
    gate, up, down = map(torch.from_numpy, write_gguf_layer(path, np.ones((3, 512), np.float32)))
    experts = get_experts(model)
    experts.gate_up_proj.data, experts.down_proj.data = torch.cat([gate, up], 1), down
    assert_use_preserves_logits(model, checkpoint=path)
    assert packed_elements == ["q4_k", "iq4_xs", "q6_k"]
    with pytest.raises(ValueError, match="gguf_file is not supported"):
        backend.from_pretrained(tmp_path, gguf_file=path.name)


@pytest.mark.parametrize("layout", ["gptq-4-16-asym-reorder", "awq-4-32-asym", "pack-8-32-asym"])
def test_use_keeps_affine_weights(tmp_path, packed_elements, layout):
    generator = runpy.run_path(Path(__file__).parents[1] / "moe" / "Inputs" / "quantized.py")
    random, values = np.random.default_rng(0), {}

    def quantize_tensor(name, tensor):
        values[name] = tensor
        if ".experts." not in name:
            return {name: tensor}
        parts, dequantized = generator["draw_integers"](random, layout, tensor.shape)
        values[name] = torch.from_numpy(dequantized).float()
        prefix = name.removesuffix("weight")
        return {prefix + key: torch.from_numpy(part.copy()) for key, part in parts.items()}

    model, config = create_model("qwen3_moe"), generator["make_quantization_config"](layout)
    save_quantized(model, tmp_path / "quantized", quantize_tensor, config)
    model.config.save_pretrained(tmp_path)
    safetensors.torch.save_file(values, tmp_path / "model.safetensors", {"format": "pt"})
    assert_use_preserves_logits(load_model(tmp_path), checkpoint=tmp_path / "quantized")
    assert packed_elements == [f"u{layout.split('-')[1]}_affine"] * 6
    with pytest.raises(ValueError, match=f"quantized with {config['quant_method']}"):
        backend.from_pretrained(tmp_path / "quantized")


def test_named_checkpoint_must_match_model(tmp_path, packed_elements):
    save_fp8(tmp_path / "model")
    save_fp8(tmp_path / "other_values", seed=1)
    save_fp8(tmp_path / "other_shape", num_experts=8)
    model = load_model(tmp_path / "model")
    for name in ("other_values", "other_shape"):
        with pytest.raises(ValueError, match=f"{name}.* differ from the model's"):
            backend.use(model, checkpoint=tmp_path / name)
    assert_use_preserves_logits(model, checkpoint=tmp_path / "model")
    assert packed_elements == ["e4m3"] * 6


@pytest.mark.parametrize(
    "pattern, change",
    [
        ("not the activation", lambda experts: setattr(experts, "act_fn", torch.nn.GELU())),
        ("float8", lambda experts: experts.to(torch.float8_e4m3fn)),
        ("hooks", lambda experts: experts.register_forward_hook(lambda *_: None)),
        ("device 'meta'", lambda experts: experts.to("meta")),
    ],
)
def test_failed_use_changes_nothing(pattern, change):
    model = create_model()
    change(get_experts(model, 1))
    modules = list(model.modules())
    with pytest.raises(ValueError, match=pattern):
        backend.use(model)
    assert list(model.modules()) == modules


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_implementation_reads_live_tensors(mode):
    with mode():
        model, reference = create_model(hidden_act="gelu"), create_model(seed=1, hidden_act="gelu")
        model.set_experts_implementation("sennit")
        compute_logits(model)
        model.load_state_dict(reference.state_dict())
        assert_logits(model, compute_logits(reference))
        for each in (model, reference):
            get_experts(each).down_proj.data.mul_(-3)
        assert_logits(model, compute_logits(reference))


@pytest.mark.parametrize("entry_point", ["use", "implementation"])
@pytest.mark.parametrize("trainable", ["embed_tokens", "mlp.gate", "experts", "lm_head"])
def test_backward_raises_unless_it_avoids_the_experts(entry_point, trainable):
    model = create_model()
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(trainable in name or "lm_head" in name)
    if entry_point == "use":
        backend.use(model)
    else:
        model.set_experts_implementation("sennit")
    loss = model(PROMPT, labels=PROMPT).loss
    if trainable == "lm_head":
        loss.backward()
        assert model.lm_head.weight.grad.any()
    else:
        with pytest.raises(RuntimeError, match="no gradient"):
            loss.backward()


def test_packed_model_can_be_copied_but_not_saved_or_overwritten(tmp_path):
    model = backend.use(create_model())
    assert_logits(copy.deepcopy(model), compute_logits(model))
    with pytest.raises(ValueError, match="no experts modules"):
        backend.use(model)
    with pytest.raises(RuntimeError, match="cannot be saved"):
        model.save_pretrained(tmp_path)
    with pytest.raises(RuntimeError, match="cannot load model.layers.0.mlp.experts"):
        model.load_state_dict(create_model(seed=1).state_dict(), strict=False)
