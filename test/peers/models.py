"""Exports pretrained models with torch-mlir, and compares `sennit run` with PyTorch.

pip install torch torch-mlir torchao transformers timm pytest
pytest test/peers/models.py
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "examples"))
import export_model  # noqa: E402


def run(folder, model, example, *options):
    """Whether the exported model gives what `model` does, to a relative L2 error of 1e-5."""
    np.save(folder / "input.npy", example.numpy())
    np.save(folder / "expected.npy", model(example).numpy())
    command = [ROOT / "build/bin/sennit", "run", folder / "model.mlir", *options]
    command += ["--input", folder / "input.npy", "--expect", folder / "expected.npy"]
    return subprocess.run(command).returncode == 0


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt2")
    export_model.export(*export_model.load("gpt2", 1, 128), folder)
    yield folder
    (folder / "model.mlir").unlink()


@pytest.fixture(scope="module")
def minilm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minilm")
    export_model.export(*export_model.load("minilm", 1, 128), folder, max_tokens=512)
    return folder


def test_gpt2(gpt2):
    assert run(gpt2, *export_model.load("gpt2", 1, 128))


@pytest.mark.parametrize("weights", ["mxfp8", "mxfp4"])
def test_gpt2_with_quantized_weights(gpt2, weights):
    model, example = export_model.load("gpt2", 1, 128)
    assert run(gpt2, export_model.round_weights(model, weights), example, "--weights", weights)


@pytest.mark.parametrize("tokens", [1, 37, 128, 512])
def test_minilm_with_any_number_of_tokens(minilm, tokens):
    assert run(minilm, *export_model.load("minilm", 1, tokens))


def test_minilm_refuses_a_token_that_it_does_not_have(minilm, capfd):
    assert not run(minilm, torch.nn.Identity(), torch.tensor([[101, 40000]]))
    assert "index must be smaller than dim size" in capfd.readouterr().err


def test_minilm_on_sme2(minilm):
    assert run(minilm, *export_model.load("minilm", 1, 16), "--emulate", "sme2")


@pytest.mark.parametrize("batch", [1, 3])
def test_resnet18(tmp_path, batch):
    model, example = export_model.load("resnet18", batch, 0)
    export_model.export(model, example, tmp_path)
    assert run(tmp_path, model, example)
