"""Unusual tensors, and sharing a process with PyTorch."""

import subprocess
import sys

import pytest
import sennit
import torch

# The process loads no OpenMP runtime, so it cannot conflict with one that PyTorch loads later.
CHECK_NO_OPENMP = """
import ctypes, numpy, sennit
sennit.set_threads(2)
x = numpy.ones((256, 256), "f4")
assert sennit.matmul_mx(x, x)[0, 0] == 256
assert not hasattr(ctypes.CDLL(sennit._native.__file__), "omp_get_max_threads")
"""


def test_unusual_tensors_are_read_or_rejected():
    x = torch.ones(2, 2)
    with pytest.raises(ValueError, match="device 'meta'"):
        sennit.matmul_mx(x.to("meta"), x)
    with pytest.raises(TypeError, match="sparse"):
        sennit.matmul_mx(x, x.to_sparse())
    with pytest.raises(ValueError, match="broadcast"):
        sennit.matmul_mx(x, x, out=torch.ones(2).expand(2, 2))
    assert sennit.matmul_mx(torch.complex(x, x).conj().imag, x).tolist() == [[-2, -2]] * 2


def test_thread_count_follows_pytorch():
    sennit.matmul_mx(torch.ones(1, 1), torch.ones(1, 1))
    original_count = torch.get_num_threads()
    torch.set_num_threads(1)
    assert sennit.get_threads() == 1
    torch.set_num_threads(original_count)


def test_package_links_no_openmp_runtime():
    subprocess.run([sys.executable, "-c", CHECK_NO_OPENMP], check=True)


def test_forked_worker_runs_after_set_threads():
    x, weights = torch.ones(256, 1024), sennit.pack(torch.ones(1024, 1024))
    sennit.set_threads(2)
    try:
        sennit.matmul_mx(x, weights)
        loader = torch.utils.data.DataLoader(
            [0],
            num_workers=1,
            timeout=60,
            multiprocessing_context="fork",
            collate_fn=lambda _: sennit.matmul_mx(x, weights)[0, 0].item(),
        )
        assert list(loader) == [1024]
    finally:
        sennit.set_threads(0)
