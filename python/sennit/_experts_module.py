"""Reads a `transformers` experts module: its weights, activation and top-k."""

import math
from typing import Any

import torch

from ._moe import Gating

_FLOAT_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_PROBE_VALUES = [-1000, -30, -8, -3, -1.5, -0.5, -0.1, 0, 0.2, 1, 2, 4, 9, 40, 1000]


def _get_first_attribute(owner: object, names: str, default: Any = None) -> Any:
    values = (getattr(owner, name, None) for name in names.split())
    return next((value for value in values if value is not None), default)


def _split_gate_and_up(module: Any, fused: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Splits dimension 1 into two views."""
    shape, pair_dimension = ((2, -1), 1) if module.is_concatenated else ((-1, 2), 2)
    gate, up = fused.unflatten(1, shape).unbind(pair_dimension)
    return gate, up


def find_experts_modules(model: Any) -> dict[str, Any]:
    """The modules that implement transformers' experts interface, by name."""
    modules = {name: each for name, each in model.named_modules() if hasattr(each, "_apply_gate")}
    if not modules:
        raise ValueError(f"{type(model).__name__} has no experts modules left to run on Sennit")
    return modules


def get_weight(module: Any, name: str) -> torch.Tensor:
    """A view of the tensor `name` as [experts, N, K]."""
    weight = getattr(module, name)
    return weight.mT if module.is_transposed else weight


def get_projections(module: Any) -> dict[str, torch.Tensor]:
    """Views of gate, up and down as [experts, N, K]."""
    gate, up = _split_gate_and_up(module, get_weight(module, "gate_up_proj"))
    return {"gate": gate, "up": up, "down": get_weight(module, "down_proj")}


def get_biases(module: Any) -> Any:
    if not module.has_bias:
        return None, None, None
    return *_split_gate_and_up(module, module.gate_up_proj_bias), module.down_proj_bias


def get_top_k(name: str, module: Any) -> int:
    keys = "num_experts_per_tok top_k moe_k moe_topk"
    top_k = _get_first_attribute(module.config, keys)
    if not isinstance(top_k, int):
        raise ValueError(f"cannot determine top-k of {name}: its config has no integer in {keys}")
    return top_k


def detect_gating(module: Any) -> Gating:
    """Evaluates the module's activation on a grid, so that no other is mistaken for SwiGLU."""
    name = type(module).__name__
    if not module.has_gate or module.has_post_expert_norm or module._is_expert_parallel:
        raise ValueError(
            f"{name} is ungated, has a norm after each expert, or is expert-parallel, "
            "which Sennit's packed experts do not support"
        )
    slope = _get_first_attribute(module, "alpha swiglu_alpha", 1)
    limit = _get_first_attribute(module, "limit swiglu_limit", math.inf)
    fused = torch.empty(1, 2 * len(_PROBE_VALUES) ** 2, dtype=torch.float32, device="cpu")
    gate, up = _split_gate_and_up(module, fused)
    values = fused.new_tensor(_PROBE_VALUES)
    gate[0], up[0] = torch.cartesian_prod(values, values).T
    capped = gate.clamp(max=limit)
    for offset in (0, 1):
        expected = capped * torch.sigmoid(slope * capped) * (up.clamp(-limit, limit) + offset)
        if torch.allclose(module._apply_gate(fused.clone()), expected, atol=1e-6):
            return Gating(slope, limit, offset)
    raise ValueError(f"Sennit has SwiGLU and its clamped forms, but not the activation of {name}")


def check_replaceable(model: Any, name: str) -> None:
    """Raises ValueError unless the module's two weight tensors and biases define its result."""
    module = model.get_submodule(name)
    if name.endswith(".base_layer"):
        raise ValueError(f"{name} has a PEFT adapter: call merge_and_unload() first")
    if module._forward_hooks or module._forward_pre_hooks:
        raise ValueError(f"{name} has forward hooks, which packed experts would not run")
    for weight in (module.gate_up_proj, module.down_proj):
        if weight.dtype not in _FLOAT_DTYPES:
            raise ValueError(f"{name} has weights of {weight.dtype}, not of f32, bf16 or f16")
