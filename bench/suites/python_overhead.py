"""Times whole Python calls on operands so small that the binding dominates.

usage: PYTHONPATH=build/python python bench/run.py python_overhead

The times include the C call, so they bound what Python adds. Compiling needs `sennit` on PATH.
"""

import argparse
import importlib.util
from typing import Any

import numpy as np
import sennit
from harness.timing import time_short_call

MODEL = """
func.func @negate(%x: tensor<?x32xf32>) -> tensor<?x32xf32> {
  %y = arith.negf %x : tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}
"""


def time_calls(library: Any) -> None:
    def make_ones(*shape: int, dtype: str = "float32") -> Any:
        return library.asarray(np.ones(shape, dtype))

    x, experts, counts = make_ones(1, 32), make_ones(1, 32, 32), make_ones(1, dtype="int32")
    ids, weights = counts[None] - 1, make_ones(1, 1)
    quantized = sennit.quantize(make_ones(1, 32), "mxfp4")
    packed, groups = sennit.pack(quantized), sennit.pack(make_ones(1, 1, 32))
    layer = sennit.MoE.from_weights(experts, experts, experts, top_k=1)
    model = sennit.compile(text=MODEL)
    calls = {
        "matmul_mx, packed": lambda: sennit.matmul_mx(x, packed),
        "matmul_mx, unpacked": lambda: sennit.matmul_mx(x, quantized),
        "group_matmul": lambda: sennit.group_matmul(x, groups, counts),
        "quantize": lambda: sennit.quantize(x, "mxfp4"),
        "MoE": lambda: layer(x, ids, weights),
        "Model": lambda: model(x),
    }
    for name, call in calls.items():
        seconds = time_short_call(call, 1000)
        print(f"{library.__name__:6} {name:20} {seconds * 1e6:5.1f} µs")


def main() -> None:
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    sennit.set_threads(1)
    time_calls(np)
    if importlib.util.find_spec("torch"):
        time_calls(importlib.import_module("torch"))
