"""Each test runs on NumPy arrays and on PyTorch tensors."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

# Models come from local directories only. huggingface_hub reads this when it is imported.
os.environ["HF_HUB_OFFLINE"] = "1"

INTEGER_DTYPES = {1: "int8", 2: "int16", 4: "int32", 8: "int64"}


class NumPy:
    array_type = np.ndarray
    from_numpy = to_numpy = staticmethod(lambda array: array)


class PyTorch:
    array_type = torch.Tensor

    def from_numpy(self, array):
        """Shares the array's memory and strides."""
        codes = torch.from_numpy(array.view(INTEGER_DTYPES[array.itemsize]))
        return codes.view(getattr(torch, array.dtype.name, torch.uint8))

    def to_numpy(self, tensor):
        assert isinstance(tensor, self.array_type)
        name = str(tensor.dtype).removeprefix("torch.")
        codes = tensor.view(getattr(torch, INTEGER_DTYPES[tensor.itemsize])).numpy()
        return codes.view(getattr(ml_dtypes, name, name))


@pytest.fixture(params=[NumPy, PyTorch])
def library(request):
    return request.param()


@pytest.fixture
def draw_normal():
    random = np.random.default_rng(0)
    return lambda *shape: random.normal(size=shape).astype(np.float32)


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    directory = tmp_path_factory.mktemp("check póints")
    script = Path(__file__).parents[1] / "moe" / "Inputs" / "layers.py"
    cases = ["gpt_oss:mxfp4", "deepseek_v3:gguf-q4_0"]
    subprocess.run([sys.executable, script, *cases], cwd=directory, check=True)
    return directory
