"""write_packed_matmul.py TYPE INTRINSIC PACK TILE: writes a model, a schedule and data."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

element, intrinsic, pack, tile = sys.argv[1:]
acc = "i32" if element == "i8" else "f32"
loop_count = len(tile.split(","))
Path("model.mlir").write_text(f"""
func.func @f(%x: tensor<37x10x{element}>, %w: tensor<10x45x{element}>, %init: tensor<37x45x{acc}>)
    -> tensor<37x45x{acc}> {{
  %y = linalg.matmul ins(%x, %w : tensor<37x10x{element}>, tensor<10x45x{element}>)
                     outs(%init : tensor<37x45x{acc}>) -> tensor<37x45x{acc}>
  return %y : tensor<37x45x{acc}>
}}""")
Path("schedule.mlir").write_text(f"""
!op = !transform.any_op
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%model: !op {{transform.readonly}}) {{
    %matmul = transform.structured.match ops{{["linalg.matmul"]}} in %model : (!op) -> !op
    %split = transform.structured.pack %matmul packed_sizes = [{pack}] : (!op) -> !op
    %w = transform.get_producer_of_operand %split[1] : (!op) -> !op
    %ordered, %packs:2 = transform.structured.pack_transpose %w with_compute_op(%split)
        outer_perm = [1, 0] : (!op, !op) -> (!op, !op, !op)
    %tile, %loops:{loop_count} = transform.structured.tile_using_for %ordered tile_sizes [{tile}]
        : (!op) -> (!op{", !op" * loop_count})
    transform.sennit.tensorize %tile with "{intrinsic}" : (!op) -> !op
    transform.yield
  }}
}}""")

rng = np.random.default_rng(1)
x, w, init = (rng.integers(-100, 100, shape) for shape in [(37, 10), (10, 45), (37, 45)])
types = {"i8": np.int8, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "i32": np.int32}
np.save("x.npy", x.astype(types[element]))
np.save("w.npy", w.astype(types[element]))
np.save("init.npy", init.astype(types[acc]))
np.save("expected.npy", (init + x @ w).astype(types[acc]))
