"""Compiled models."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest
import sennit
from numpy.testing import assert_allclose

LAYER = """
func.func @layer(%x: tensor<?x64xf32>, %bias: tensor<?x8xf32>, %n: i32) -> (tensor<?x8xf32>, i32) {
  %w = sennit.parameter "w" : tensor<8x64xf32>
  %y = sennit.matmul_mx lhs<f32>(%x : tensor<?x64xf32>) rhs<f32>(%w : tensor<8x64xf32>)
         layout(nk) outs(%bias : tensor<?x8xf32>) -> tensor<?x8xf32>
  %twice = arith.addi %n, %n : i32
  return %y, %twice : tensor<?x8xf32>, i32
}
"""


def test_compile_accepts_text_and_array_parameters(library, draw_normal):
    w, x, bias = draw_normal(64, 8).T, draw_normal(64, 5).T, draw_normal(5, 8)
    model = sennit.compile(text=LAYER, params={"w": library.from_numpy(w)})
    gc.collect()
    y, twice = model(library.from_numpy(x), library.from_numpy(bias), 21)
    assert_allclose(library.to_numpy(y), x @ w.T + bias, atol=1e-4)
    assert twice == 42 and twice.shape == ()
    for error_type, pattern, arguments in [
        (TypeError, "takes 3 arguments, not 1", [x]),
        (TypeError, "takes 3 arguments, not 4", [x, bias, 1, 1]),
        (TypeError, "must be an integer", [x, bias, 1.5]),
        (ValueError, "argument 0 must be f32, not f64", [x.astype("f8"), bias, 1]),
        (ValueError, "<text>:4:", [x, bias[:2], 1]),
    ]:
        with pytest.raises(error_type, match=pattern):
            model(*arguments)


def test_model_does_not_alias_parameter_arrays():
    text = """func.func @get() -> tensor<4xf32> {
      %w = sennit.parameter "w" : tensor<4xf32>
      return %w : tensor<4xf32>
    }"""
    w = np.ones(4, np.float32)
    model = sennit.compile(text=text, params={"w": w})
    w[:] = 2
    assert model().tolist() == [1] * 4


def test_imported_layer_matches_reference(checkpoints, tmp_path):
    directory, path = checkpoints / "gpt_oss-mxfp4", tmp_path / "a láyer.mlir"
    subprocess.run(["sennit", "import", directory, "--layer", "1", "-o", path], check=True)
    model = sennit.compile(path, params=directory)
    assert_allclose(model(np.load(directory / "x.npy")), np.load(directory / "y.npy"), atol=1e-3)


def test_invalid_schedule_raises(tmp_path):
    schedule = tmp_path / "empty.mlir"
    schedule.write_text("module {}")
    with pytest.raises(ValueError, match="the schedule has no transform.named_sequence"):
        sennit.compile(text=LAYER, schedule=schedule)


def test_invalid_arguments_raise(draw_normal):
    for error_type, pattern, options in [
        (OSError, "missing.mlir", {"path": "missing.mlir"}),
        (ValueError, "<text>:1:.*error", {"text": "func.func"}),
        (ValueError, "no function @other", {"text": LAYER, "entry": "other"}),
        (ValueError, "params has no 'w'", {"text": LAYER}),
        (
            ValueError,
            "must be 8x64xf32, not 8x8xf32",
            {"text": LAYER, "params": {"w": draw_normal(8, 8)}},
        ),
    ]:
        with pytest.raises(error_type, match=pattern):
            sennit.compile(**options)


def test_missing_compiler_raises():
    command = [sys.executable, "-c", "import sennit; sennit.compile(text='')"]
    environment = os.environ | {"SENNIT_COMPILER_LIBRARY": "/missing/compiler.so"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "RuntimeError: compiling needs the compiler" in result.stderr
