"""Prints the table of docs/accuracy.md: Granite's perplexity and agreement in each lossy mode.

usage: PYTHONPATH=build/python python test/peers/accuracy.py [--gguf FILE] [WEIGHTS:ACTIVATIONS...]
"""

import argparse
import platform
from pydoc_data.topics import topics

import sennit
import sennit.transformers as backend
import torch
import transformers

MODEL = "ibm-granite/granite-3.1-1b-a400m-instruct"
TOKEN_COUNT = 512
MODES = [
    *(f"{weights}:f32" for weights in ("int8", "mxint8", "mxfp8", "mxfp6", "nvfp4", "mxfp4")),
    *(f"stored:{activations}" for activations in ("bf16", "int8", "int8_256")),
    "int8:int8",
    "mxfp4:int8",
]
GGUF_MODES = ["gguf:f32", "gguf:int8_256"]


def load_tokens():
    """The start of "Objects, values and types" in the Python Language Reference (PSF license)."""
    text = " ".join(topics["objects"].split("\n\n", 1)[1].split())
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    return tokenizer(text, return_tensors="pt").input_ids[0, : TOKEN_COUNT + 1]


def load_model(weights, activations, gguf_path):
    options = {"activations": activations, "dtype": torch.float32}
    if weights not in ("stored", "gguf"):
        options["weights"] = weights
    model = backend.from_pretrained(MODEL, **options)
    if weights == "gguf":
        modules = [module for module in model.modules() if isinstance(module, backend.Experts)]
        for index, module in enumerate(modules):
            module.layer = sennit.MoE.from_checkpoint(gguf_path, index, activations=activations)
    return model


@torch.inference_mode()
def compute_log_probabilities(model, tokens):
    return model(tokens[None, :-1], use_cache=False).logits[0].log_softmax(-1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modes", nargs="*", metavar="WEIGHTS:ACTIVATIONS")
    parser.add_argument("--gguf", metavar="FILE", help="the experts of the weights 'gguf'")
    arguments = parser.parse_args()
    modes = arguments.modes or MODES + (GGUF_MODES if arguments.gguf else [])
    transformers.logging.disable_progress_bar()
    tokens = load_tokens()
    print(f"{len(tokens) - 1} tokens, Python {platform.python_version()}, {sennit.get_isa()}\n")
    print("| weights | activations | perplexity | top-1 agreement | KL divergence |")
    print("|---|---|---|---|---|")
    exact = None
    for mode in ["stored:f32", *modes]:
        weights, activations = mode.split(":")
        actual = compute_log_probabilities(load_model(weights, activations, arguments.gguf), tokens)
        exact = actual if exact is None else exact
        perplexity = torch.nn.functional.nll_loss(actual, tokens[1:]).exp()
        agreement = (actual.argmax(-1) == exact.argmax(-1)).float().mean()
        divergence = (exact.exp() * (exact - actual)).sum(-1).mean()
        figures = f"{perplexity:.2f} | {agreement:.1%} | {divergence:.4f}"
        print(f"| {weights} | {activations} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
