"""Exports a pretrained PyTorch model as linalg on tensors, with an input and PyTorch's result.

    python examples/export_model.py gpt2 out/gpt2
    sennit run out/gpt2/model.mlir --input out/gpt2/input.npy --expect out/gpt2/expected.npy

It needs torch, torch-mlir, transformers and timm, and downloads the model from Hugging Face.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch_mlir import fx

Example = tuple[torch.nn.Module, torch.Tensor]


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """A transformer as a function from token ids to one tensor."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        # Without a mask, GPT-2 looks for packed sequences with what becomes a tm_tensor.scan.
        return self.model(ids, attention_mask=torch.ones_like(ids))[0]


def load_gpt2(batch: int, tokens: int) -> Example:
    from transformers import AutoModelForCausalLM

    # Eager attention is plain matmuls. The default would be exported as tm_tensor.attention.
    model = AutoModelForCausalLM.from_pretrained(
        "openai-community/gpt2", attn_implementation="eager", use_cache=False
    )
    return FirstOutput(model), torch.randint(model.config.vocab_size, (batch, tokens))


def load_minilm(batch: int, tokens: int) -> Example:
    from transformers import AutoModel

    model = AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", attn_implementation="eager"
    )
    return FirstOutput(model), torch.randint(model.config.vocab_size, (batch, tokens))


def load_resnet18(batch: int, _tokens: int) -> Example:
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True), torch.randn(batch, 3, 224, 224)


MODELS: dict[str, Callable[[int, int], Example]] = {
    "gpt2": load_gpt2,
    "minilm": load_minilm,
    "resnet18": load_resnet18,
}


def load(name: str, batch: int, tokens: int) -> Example:
    """The model, ready for inference, and a seeded input."""
    torch.manual_seed(0)
    model, example = MODELS[name](batch, tokens)
    return model.eval().requires_grad_(False), example


def round_weights(model: torch.nn.Module, format_name: str) -> torch.nn.Module:
    """Gives each linear layer the values that `--weights mxfp8` or `mxfp4` does, by torchao."""
    from torchao.prototype.mx_formats.mx_tensor import MXTensor
    from transformers.pytorch_utils import Conv1D

    element = {"mxfp8": torch.float8_e4m3fn, "mxfp4": torch.float4_e2m1fn_x2}[format_name]

    def round_rows(rows: torch.Tensor) -> torch.Tensor:
        return MXTensor.to_mx(rows.contiguous(), element, 32).dequantize(torch.float32)

    for layer in model.modules():
        # A new parameter, since an embedding that shares the old one stays exact.
        if isinstance(layer, torch.nn.Linear):
            layer.weight = torch.nn.Parameter(round_rows(layer.weight), requires_grad=False)
        elif isinstance(layer, Conv1D):
            layer.weight = torch.nn.Parameter(round_rows(layer.weight.T).T, requires_grad=False)
    return model


def export(
    model: torch.nn.Module, example: torch.Tensor, directory: Path, max_tokens: int | None = None
) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    np.save(directory / "input.npy", example.numpy())
    np.save(directory / "expected.npy", model(example).numpy())
    # torch-mlir finds only the buffers that are part of the state dict.
    for layer in model.modules():
        for name, buffer in list(layer.named_buffers(recurse=False)):
            layer.register_buffer(name, buffer, persistent=True)
    shapes = [{1: torch.export.Dim("tokens", max=max_tokens)}] if max_tokens else None
    module = fx.export_and_import(
        model, example, output_type="linalg-on-tensors", dynamic_shapes=shapes
    )
    # As text, since MLIR 22 cannot read the bytecode of torch-mlir's newer MLIR.
    with (directory / "model.mlir").open("w") as file:
        module.operation.print(file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--most-tokens", type=int, help="take any number of tokens up to this")
    options = parser.parse_args()
    model, example = load(options.model, options.batch, options.tokens)
    export(model, example, options.directory, options.most_tokens)


if __name__ == "__main__":
    main()
