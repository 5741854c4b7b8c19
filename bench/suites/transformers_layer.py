"""Times Qwen3-30B-A3B's MoE block in transformers, with each CPU backend and with Sennit's.

usage: PYTHONPATH=build/python python bench/run.py transformers_layer [--tokens N...] [--rounds N]

The weights are random MXFP4 values, which transformers holds expanded, as it does on a CPU. Every
call has new tokens, and the block rotates through its 128 experts, so the weights are cold.
"""

import argparse
import functools
from typing import Any

import sennit
import sennit.transformers
import torch
from harness.timing import run_benchmark, time_call
from transformers import Qwen3MoeConfig
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeSparseMoeBlock

HIDDEN_SIZE, INTERMEDIATE_SIZE, EXPERT_COUNT, TOP_K = 2048, 768, 128, 8
ROUND_SECONDS = 0.05
ACTIVATIONS: tuple[Any, ...] = ("bf16", "int8", "f32")


def make_random_weights(n: int, k: int) -> tuple[Any, Any]:
    """Quantized weights and their values. The experts are copies, which shortens the setup."""
    one = sennit.quantize(torch.randn(1, n, k) * 0.02, "mxfp4")
    parts: tuple[Any, Any] = (one.elements, one.scales)
    elements, scales = (part.expand(EXPERT_COUNT, -1, -1) for part in parts)
    return sennit.Quantized(elements, scales, "mxfp4"), sennit.dequantize(one)


def make_block(implementation: str, router: Any, experts: Any) -> Any:
    config = Qwen3MoeConfig(
        hidden_size=HIDDEN_SIZE,
        moe_intermediate_size=INTERMEDIATE_SIZE,
        num_experts=EXPERT_COUNT,
        num_experts_per_tok=TOP_K,
        norm_topk_prob=True,
    )
    config._experts_implementation = implementation
    with torch.device("meta"):
        block = Qwen3MoeSparseMoeBlock(config)
    block.gate.weight = torch.nn.Parameter(router)
    if isinstance(experts, sennit.MoE):
        block.experts = sennit.transformers.Experts(experts)
    else:
        block.experts.gate_up_proj, block.experts.down_proj = map(torch.nn.Parameter, experts)
    return block


def make_blocks() -> dict[str, Any]:
    router = (torch.randn(EXPERT_COUNT, HIDDEN_SIZE) * 0.02).bfloat16()
    gate, up, down = (
        make_random_weights(INTERMEDIATE_SIZE, HIDDEN_SIZE),
        make_random_weights(INTERMEDIATE_SIZE, HIDDEN_SIZE),
        make_random_weights(HIDDEN_SIZE, INTERMEDIATE_SIZE),
    )
    values = torch.cat([gate[1], up[1]], 1), down[1]
    blocks = {}
    for name, dtype in {"bf16": torch.bfloat16, "f32": torch.float32}.items():
        expanded = [part.to(dtype).repeat(EXPERT_COUNT, 1, 1) for part in values]
        for implementation in ("eager", "grouped_mm", "batched_mm"):
            blocks[f"{implementation} {name}"] = make_block(
                implementation, router.to(dtype), expanded
            )
    for activations in ACTIVATIONS:
        layer = sennit.MoE.from_weights(
            gate[0], up[0], down[0], top_k=TOP_K, activations=activations
        )
        own_router = router.float() if activations == "f32" else router
        blocks[f"sennit {activations}"] = make_block("eager", own_router, layer)
    return blocks


def time_block(block: Any, tokens: int) -> float:
    x = torch.randn(1, tokens, HIDDEN_SIZE).to(block.gate.weight.dtype)
    return time_call(lambda: block(x))


def measure_error(block: Any, reference: Any, tokens: int) -> float:
    x = torch.randn(tokens, HIDDEN_SIZE).bfloat16()
    _, weights, ids = reference.gate(x.float())
    expected = reference.experts(x.float(), ids, weights)
    y = block.experts(x.to(block.gate.weight.dtype), ids, weights)
    return float((y - expected).norm() / expected.norm())


def compare_blocks(blocks: dict[str, Any], tokens: int, rounds: int) -> None:
    # batched_mm copies an expert for each token and slot: 39 GB for 512 tokens in bf16.
    calls = {
        name: functools.partial(time_block, block, tokens)
        for name, block in blocks.items()
        if tokens == 1 or "batched" not in name
    }
    medians = run_benchmark(calls, rounds, ROUND_SECONDS)
    best = min(median for name, median in medians.items() if "sennit" not in name)
    print(f"\n{tokens} tokens, {torch.get_num_threads()} threads")
    for name, median in medians.items():
        error = measure_error(blocks[name], blocks["eager f32"], min(tokens, 4))
        print(f"  {name:16} {median * 1e3:9.3f} ms {best / median:6.2f}x   error {error:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 16, 512])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    with torch.no_grad():
        blocks = make_blocks()
        for tokens in arguments.tokens:
            compare_blocks(blocks, tokens, arguments.rounds)
