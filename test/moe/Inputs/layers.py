"""Writes tiny checkpoints of each architecture and layout, and the f64 reference output of each.

usage: layers.py ARCHITECTURE:LAYOUT...

Each becomes the directory ARCHITECTURE-LAYOUT, with MoE layers 1, 2 and 4, and with x.npy and
layer 1's y.npy. Weights are matrices as codes and scales, so no quantizer is involved.
"""

import json
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import quantized

BF16, E4M3 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
E2M1 = quantized.E2M1
DTYPES = {"float32": "F32", "float16": "F16", "bfloat16": "BF16", "uint8": "U8", "int8": "I8"}
DTYPES |= {"float8_e4m3fn": "F8_E4M3", "int32": "I32"}
GGUF_TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q8_0": 8, "bf16": 30, "mxfp4": 39}
GGUF_TYPES |= {"iq2_xxs": 16, "iq1_s": 19, "iq3_s": 21, "tq2_0": 35}
GGUF_TYPES |= {name: row[0] for name, row in quantized.BLOCK_TYPES.items()}
GGUF_NAMES = {"gpt_oss": "gpt-oss", "qwen3_moe": "qwen3moe", "mixtral": "llama"}
GGUF_NAMES["deepseek_v3"] = "deepseek2"
PROJECTIONS = ("gate", "up", "down")
TOKEN_COUNT = 23
MOE_LAYERS = (1, 2, 4)


@dataclass
class Sizes:
    expert_count: int = 12
    top_k: int = 3
    hidden_size: int = 160
    intermediate_size: int = 96
    group_count: int = 4
    top_group_count: int = 2


def pack_nibbles(codes):
    return (codes[..., 0::2] | codes[..., 1::2] << 4).astype(np.uint8)


def expand_scales(scales, block_rows, block_k, shape):
    expanded = scales.astype(np.float64).repeat(block_rows, 0).repeat(block_k, 1)
    return expanded[: shape[0], : shape[1]]


def draw_fp8(random, layout, shape):
    weight = random.normal(0, 40, shape).astype(E4M3)
    if layout == "mxfp8":
        scales = random.integers(116, 120, (shape[0], shape[1] // 32), np.uint8)
        return (
            weight,
            {"weight_scale": scales},
            expand_scales(2.0 ** (scales - 127.0), 1, 32, shape),
        )
    block_rows, block_k, dtype, suffix = {
        "fp8": (128, 128, np.float32, "weight_scale_inv"),
        "fp8-bf16": (128, 128, BF16, "weight_scale_inv"),
        "fp8-rows": (1, shape[1], BF16, "weight_scale"),
    }[layout]
    grid = (-(-shape[0] // block_rows), -(-shape[1] // block_k))
    scales = random.uniform(1e-3, 4e-3, grid).astype(dtype)
    return weight, {suffix: scales}, expand_scales(scales, block_rows, block_k, shape)


def draw_blocks(random, layout, shape):
    """GGUF's blocks of 32: a scale, then bytes, of which byte j holds elements j and j + 16."""
    blocks = (shape[0], shape[1] // 32)
    if layout == "mxfp4":
        stored = random.integers(120, 124, (*blocks, 1), np.uint8)
        scales = 2.0 ** (stored - 127.0)
    else:
        size = 2e-3 if layout == "q8_0" else 3e-2
        stored = scales = random.uniform(-size, size, (*blocks, 1)).astype(np.float16)
    if layout == "q8_0":
        values = data = random.integers(-128, 128, (*blocks, 32), np.int8)
    else:
        codes = random.integers(0, 16, (*blocks, 32), np.uint8)
        values = E2M1[codes] if layout == "mxfp4" else codes - 8.0
        data = codes[..., :16] | codes[..., 16:] << 4
    weight = np.concatenate([stored.view(np.uint8), data.view(np.uint8)], -1)
    return {"weight": weight}, (values * scales.astype(np.float64)).reshape(shape)


def draw_matrix(random, layout, shape):
    """Returns one matrix's tensors by suffix, and their dequantized values."""
    dtypes = {"f32": np.float32, "f16": np.float16, "bf16": BF16, "fused": BF16}
    type_name = layout.removeprefix("gguf-")
    if type_name in dtypes:
        weight = random.normal(0, 0.1, shape).astype(dtypes[type_name])
        return {"weight": weight}, weight.astype(np.float64)
    if quantized.is_integer_layout(layout):
        return quantized.draw_integers(random, layout, shape)
    if type_name != layout and type_name in quantized.BLOCK_TYPES:
        return quantized.draw_blocks(random, type_name, shape)
    if type_name != layout:
        return draw_blocks(random, type_name, shape)
    if "fp8" in layout:
        weight, tensors, scales = draw_fp8(random, layout, shape)
        return {"weight": weight} | tensors, weight.astype(np.float64) * scales
    codes = random.integers(0, 16, shape, np.uint8)
    if layout == "mxfp4":
        scales = random.integers(120, 124, (shape[0], shape[1] // 32), np.uint8)
        values = E2M1[codes] * expand_scales(2.0 ** (scales - 127.0), 1, 32, shape)
        return {"weight_packed": pack_nibbles(codes), "weight_scale": scales}, values
    scales = random.uniform(100, 448, (shape[0], shape[1] // 16)).astype(E4M3)
    values = E2M1[codes] * expand_scales(scales, 1, 16, shape)
    if layout == "nvfp4":
        divisor = random.uniform(5e3, 1e4, 1).astype(np.float32)
        tensors = {"weight_packed": pack_nibbles(codes), "weight_global_scale": divisor}
        return tensors | {"weight_scale": scales}, values / divisor
    assert layout == "modelopt"
    factor = np.array(random.uniform(1e-4, 2e-4), np.float32)
    tensors = {"weight": pack_nibbles(codes), "weight_scale": scales, "weight_scale_2": factor}
    return tensors, values * factor


def get_projection_layout(layout, name):
    """A GGUF layout may have a type for each projection, as in gguf-q4_k+q4_k+q6_k."""
    types = layout.removeprefix("gguf-").split("+")
    return f"gguf-{types[PROJECTIONS.index(name)]}" if len(types) > 1 else layout


def compute_sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Layer:
    def __init__(self, architecture, layout, seed, sizes=None):
        random = np.random.default_rng(seed)
        self.architecture, self.layout, self.sizes = architecture, layout, sizes or Sizes()
        expert_count, hidden_size = self.sizes.expert_count, self.sizes.hidden_size
        self.is_gpt_oss, self.is_deepseek = architecture == "gpt_oss", architecture == "deepseek_v3"
        # The recipe of the reference output.
        self.uses_sigmoid = self.has_selection_bias = self.is_deepseek
        self.has_groups = self.has_shared_expert = self.is_deepseek
        self.normalizes = architecture != "olmoe"
        self.routing_scale = 2.5 if self.is_deepseek else 1
        self.gating_limit = 7
        self.router = random.normal(0, 0.05, (expert_count, hidden_size)).astype(np.float32)
        self.router_bias = random.normal(0, 0.3, expert_count).astype(np.float32)
        self.tensors, self.values, self.biases = {}, {}, {}
        for name in PROJECTIONS:
            shape = (self.sizes.intermediate_size, hidden_size)[:: -1 if name == "down" else 1]
            # The last one is the shared expert.
            stored_layout = get_projection_layout(layout, name)
            matrices = [draw_matrix(random, stored_layout, shape) for _ in range(expert_count + 1)]
            self.tensors[name], self.values[name] = zip(*matrices, strict=True)
            bias = random.normal(0, 1, (expert_count + 1, shape[0])) * self.is_gpt_oss
            self.biases[name] = bias.astype(BF16)

    def route_token(self, x):
        logits = self.router @ x + self.router_bias * self.is_gpt_oss
        scores = (
            compute_sigmoid(logits) if self.uses_sigmoid else np.exp(logits) / np.exp(logits).sum()
        )
        keys = scores + self.router_bias * self.has_selection_bias
        if self.has_groups:
            groups = keys.reshape(self.sizes.group_count, -1)
            ranking = np.argsort(np.sort(groups)[:, -2:].sum(1))
            groups[ranking[: -self.sizes.top_group_count]] = -np.inf
        ids = np.argsort(-keys)[: self.sizes.top_k]
        weights = scores[ids] / (scores[ids].sum() if self.normalizes else 1)
        return ids, weights * self.routing_scale

    def apply_expert(self, index, x):
        def project(name, x):
            return self.values[name][index] @ x + self.biases[name][index].astype(np.float64)

        gate, up = project("gate", x), project("up", x)
        if self.is_gpt_oss:
            limit = self.gating_limit
            gate, up = np.minimum(gate, limit), np.clip(up, -limit, limit)
            return project("down", gate * compute_sigmoid(1.702 * gate) * (up + 1))
        return project("down", gate * compute_sigmoid(gate) * up)

    def __call__(self, x):
        routed = sum(w * self.apply_expert(e, x) for e, w in zip(*self.route_token(x), strict=True))
        return routed + (self.apply_expert(-1, x) if self.has_shared_expert else 0)

    def stack_experts(self, name, suffix):
        if suffix == "bias":
            return self.biases[name][:-1]
        return np.stack([tensors[suffix] for tensors in self.tensors[name][:-1]])

    def fuse_gate_up(self, suffix):
        """Returns gate_up and down, each with all experts."""
        halves = np.stack(
            [self.stack_experts("gate", suffix), self.stack_experts("up", suffix)],
            1 + self.is_gpt_oss,
        )
        return halves.reshape(len(halves), -1, *halves.shape[3:]), self.stack_experts(
            "down", suffix
        )

    def get_gpt_oss_tensors(self):
        tensors = {"router.weight": self.router, "router.bias": self.router_bias}
        for index, stem in enumerate(("experts.gate_up_proj", "experts.down_proj")):
            tensors[stem + "_bias"] = self.fuse_gate_up("bias")[index]
            if self.layout == "mxfp4":
                scales = tensors[stem + "_scales"] = self.fuse_gate_up("weight_scale")[index]
                tensors[stem + "_blocks"] = self.fuse_gate_up("weight_packed")[index].reshape(
                    *scales.shape, 16
                )
            else:
                tensors[stem] = self.fuse_gate_up("weight")[index].swapaxes(1, 2)
        return tensors

    def get_safetensors(self):
        """Returns the name of the MoE block, and its tensors by the rest of their names."""
        if self.is_gpt_oss:
            return "mlp", self.get_gpt_oss_tensors()
        if self.architecture == "granitemoe":
            stems = ("input_linear", "output_linear")
            tensors = {
                f"{stem}.{suffix}": tensor
                for suffix in self.tensors["gate"][0]
                for stem, tensor in zip(stems, self.fuse_gate_up(suffix), strict=True)
            }
            return "block_sparse_moe", tensors | {"router.layer.weight": self.router}
        tensors = {"gate.weight": self.router}
        if self.layout == "fused":
            tensors["experts.gate_up_proj"], tensors["experts.down_proj"] = self.fuse_gate_up(
                "weight"
            )
            return "mlp", tensors
        is_mixtral = self.architecture == "mixtral"
        modules = [f"experts.{e}" for e in range(len(self.router))] + [
            "shared_experts"
        ] * self.is_deepseek
        for name, mixtral_name in zip(PROJECTIONS, ("w1", "w3", "w2"), strict=True):
            for module, parts in zip(modules, self.tensors[name], strict=False):
                stem = f"{module}.{mixtral_name if is_mixtral else name + '_proj'}"
                tensors |= {f"{stem}.{suffix}": tensor for suffix, tensor in parts.items()}
        if self.is_deepseek:
            tensors["gate.e_score_correction_bias"] = self.router_bias
        return "block_sparse_moe" if is_mixtral else "mlp", tensors

    def get_gguf_tensors(self):
        """Returns each tensor with the name of its type."""
        tensors = {"ffn_gate_inp.weight": (self.router, "f32")}
        for name in PROJECTIONS:
            type_name = get_projection_layout(self.layout, name).removeprefix("gguf-")
            stack = self.stack_experts(name, "weight")
            # Mixtral's published files have a tensor for each expert.
            if self.architecture == "mixtral":
                tensors |= {
                    f"ffn_{name}.{e}.weight": (stack[e], type_name) for e in range(len(self.router))
                }
            else:
                tensors[f"ffn_{name}_exps.weight"] = (stack, type_name)
            if self.is_gpt_oss:
                tensors[f"ffn_{name}_exps.bias"] = (
                    self.stack_experts(name, "bias").astype("f4"),
                    "f32",
                )
            if self.is_deepseek:
                tensors[f"ffn_{name}_shexp.weight"] = (self.tensors[name][-1]["weight"], type_name)
        if self.is_gpt_oss or self.is_deepseek:
            stem = "ffn_gate_inp" if self.is_gpt_oss else "exp_probs_b"
            tensors[stem + ".bias"] = (self.router_bias, "f32")
        return tensors


def write_safetensors(path, tensors):
    """The header has an odd length, so that the data is not aligned."""
    header, offset = {}, 0
    for name, tensor in tensors.items():
        offsets = [offset, offset := offset + tensor.nbytes]
        header[name] = dict(
            dtype=DTYPES[tensor.dtype.name], shape=tensor.shape, data_offsets=offsets
        )
    text = json.dumps(header).encode()
    text += b" " * (1 - len(text) % 2)
    data = b"".join(tensor.tobytes() for tensor in tensors.values())
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_safetensors_directory(directory, layers, shard_count=3):
    """Distributes each layer's tensors over the shard_count."""
    tensors = {}
    for index, layer in layers.items():
        block, block_tensors = layer.get_safetensors()
        tensors |= {
            f"model.layers.{index}.{block}.{name}": block_tensors[name] for name in block_tensors
        }
    weight_map = {name: f"model-{i % shard_count}.safetensors" for i, name in enumerate(tensors)}
    for shard_name in set(weight_map.values()):
        write_safetensors(
            directory / shard_name, {n: tensors[n] for n in tensors if weight_map[n] == shard_name}
        )
    (directory / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": weight_map}, indent=1)
    )
    (directory / "config.json").write_text(json.dumps(make_config(layer), indent=1))


def make_config(layer):
    sizes = layer.sizes
    config = dict(
        model_type=layer.architecture, num_hidden_layers=5, num_experts_per_tok=sizes.top_k
    )
    config |= dict(hidden_act="silu", norm_topk_prob=layer.architecture != "olmoe")
    if layer.is_deepseek:
        config |= dict(n_group=sizes.group_count, topk_group=sizes.top_group_count)
        config |= dict(routed_scaling_factor=2.5)
    if layer.layout in ("fp8", "fp8-bf16"):
        config["quantization_config"] = dict(quant_method="fp8", weight_block_size=[128, 128])
    if quantized.is_integer_layout(layer.layout):
        config["quantization_config"] = quantized.make_quantization_config(layer.layout)
    return config


def encode_gguf_string(text):
    return struct.pack("<Q", len(text)) + text.encode()


def encode_gguf_value(value):
    if isinstance(value, str):
        return struct.pack("<I", 8) + encode_gguf_string(value)
    if isinstance(value, list):
        # The elements share one type tag.
        elements = [encode_gguf_value(element) for element in value]
        header = struct.pack("<I4sQ", 9, elements[0][:4], len(value))
        return header + b"".join(element[4:] for element in elements)
    type_id, code = {bool: (7, "?"), int: (4, "I"), float: (6, "f")}[type(value)]
    return struct.pack("<I" + code, type_id, value)


def write_gguf(path, keys, tensors):
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    header += b"".join(
        encode_gguf_string(key) + encode_gguf_value(value) for key, value in keys.items()
    )
    data = b""
    for name, (tensor, type_name) in tensors.items():
        shape = tensor.shape
        if tensor.dtype == np.uint8:
            value_count = quantized.BLOCK_TYPES.get(type_name, (0, 32))[1]
            shape = (*shape[:-2], shape[-2] * value_count)
        fields = (len(shape), *shape[::-1], GGUF_TYPES[type_name], len(data))
        header += encode_gguf_string(name) + struct.pack(f"<I{len(shape)}QIQ", *fields)
        data += tensor.tobytes() + bytes(-tensor.nbytes % 32)
    Path(path).write_bytes(header + bytes(-len(header) % 32) + data)


def make_gguf_keys(layer, **overrides):
    """An override of None removes its key."""
    sizes = layer.sizes
    settings = dict(block_count=5, expert_used_count=sizes.top_k)
    if layer.is_deepseek:
        settings |= dict(expert_gating_func=2, expert_weights_scale=2.5, expert_weights_norm=True)
        settings |= dict(expert_group_count=sizes.group_count)
        settings |= dict(expert_group_used_count=sizes.top_group_count)
    name = GGUF_NAMES.get(layer.architecture, layer.architecture)
    keys = {"general.architecture": name, "tokenizer.ggml.tokens": ["a", "bc"]}
    settings |= overrides
    return keys | {f"{name}.{key}": value for key, value in settings.items() if value is not None}


def write_gguf_directory(directory, layers):
    """DeepSeek is split in two, as its real files are."""
    tensors = {}
    for index, layer in layers.items():
        tensors |= {
            f"blk.{index}.{name}": tensor for name, tensor in layer.get_gguf_tensors().items()
        }
    keys = make_gguf_keys(layer)
    if not layer.is_deepseek:
        return write_gguf(directory / "model.gguf", keys, tensors)
    for part in range(2):
        part_keys = {"split.count": 2} | (keys if part == 0 else {})
        part_tensors = dict(list(tensors.items())[part::2])
        write_gguf(directory / f"model-0000{part + 1}-of-00002.gguf", part_keys, part_tensors)


def main():
    for case in sys.argv[1:]:
        architecture, layout = case.split(":")
        directory = Path(f"{architecture}-{layout}")
        directory.mkdir()
        has_large_blocks = "_k" in layout or "iq4_xs" in layout
        sizes = Sizes(8, 3, 256, 256) if has_large_blocks else Sizes()
        layers = {index: Layer(architecture, layout, index, sizes) for index in MOE_LAYERS}
        (write_gguf_directory if "gguf" in layout else write_safetensors_directory)(
            directory, layers
        )
        # The deviation is large enough for gpt-oss to clamp.
        x = (
            np.random.default_rng(0)
            .normal(0, 3, (TOKEN_COUNT, sizes.hidden_size))
            .astype(np.float32)
        )
        np.save(directory / "x.npy", x)
        y = [layers[1](token) for token in x.astype(np.float64)]
        np.save(directory / "y.npy", np.array(y, np.float32))
        ids, weights = zip(*map(layers[1].route_token, x.astype(np.float64)), strict=True)
        np.save(directory / "ids.npy", np.array(ids, np.int32))
        np.save(directory / "weights.npy", np.array(weights, np.float32))


if __name__ == "__main__":
    main()
