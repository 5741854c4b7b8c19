"""Runs MLIR text with `sennit run` on NumPy arrays."""

import io
import re
import subprocess
from pathlib import Path

import numpy as np


def expand_types(text, element="f32"):
    """Expands the shorthand <2x?> to tensor<2x?xELEMENT>, and $T to ELEMENT."""
    pattern = r"(?<!\w)<([0-9?x]*)>"
    text = re.sub(pattern, lambda m: f"tensor<{m[1]}x$T>" if m[1] else "tensor<$T>", text)
    return text.replace("$T", element)


def run_model(source, inputs, result_count, options=()):
    Path("model.mlir").write_text(source)
    command = ["sennit", "run", "model.mlir", *options]
    for index, array in enumerate(inputs):
        np.save(f"input{index}.npy", array)
        command += ["--input", f"input{index}.npy"]
    for index in range(result_count):
        command += ["--output", f"result{index}.npy"]
    return subprocess.run(command, capture_output=True, text=True)


def load_result(index, dtype):
    # NumPy writes ml_dtypes' E5M2 with the descriptor <f1, which it cannot read back.
    data = Path(f"result{index}.npy").read_bytes().replace(b"'<f1'", b"'|u1'", 1)
    return np.load(io.BytesIO(data)).view(dtype)


def check_model(source, inputs, expected, options=()):
    """Requires each result to have the shape and the exact values of its `expected` array."""
    process = run_model(source, inputs, len(expected), options)
    assert process.returncode == 0, f"{source}\n{process.stderr}"
    for index, array in enumerate(expected):
        actual = load_result(index, array.dtype)
        message = f"result {index} with options {options} of\n{source}"
        np.testing.assert_array_equal(np.float64(actual), np.float64(array), message, strict=True)


def check_error(source, inputs, message):
    process = run_model(source, inputs, 0)
    assert process.returncode == 1 and message in process.stderr, process.stderr


def run_tests(namespace):
    for name, function in namespace.items():
        if name.startswith("test_"):
            print(name, flush=True)
            function()
