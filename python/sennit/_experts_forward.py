"""The experts implementation "sennit".

It reads the module's tensors in every call, because no cache can detect a write through `.data`.
"""

from typing import Any

import torch

from ._experts_module import get_weight
from ._matmul import group_matmul


def run_experts(
    module: Any, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
) -> torch.Tensor:
    if module._is_expert_parallel:
        raise ValueError(
            f"{type(module).__name__} is expert-parallel, which Sennit does not support"
        )
    token_count, top_k = top_k_index.shape
    dtype = hidden_states.dtype
    expert_ids, order = top_k_index.flatten().sort(stable=True)
    counts = torch.bincount(expert_ids, minlength=len(module.down_proj))

    def apply_projection(name: str, x: torch.Tensor, gather: torch.Tensor | None) -> torch.Tensor:
        y = group_matmul(x, get_weight(module, name), counts, gather=gather)
        return y.add_(getattr(module, f"{name}_bias")[expert_ids]) if module.has_bias else y

    tokens = order // top_k
    if module.has_gate:
        rows = module._apply_gate(apply_projection("gate_up_proj", hidden_states, tokens))
    else:
        rows = module.act_fn(apply_projection("up_proj", hidden_states, tokens))
    rows = apply_projection("down_proj", rows.to(dtype), None)
    if module.has_post_expert_norm:
        rows = module._apply_post_expert_norm(rows.to(dtype), expert_ids)
    weighted = rows * top_k_weights.flatten()[order, None]
    result = weighted.new_zeros(token_count, weighted.shape[1])
    return result.index_add_(0, tokens, weighted).to(dtype)
