# RUN: %{run_script} %S/../moe/Inputs
"""The GGUF block types and the affine types: compiled, decomposed and in NumPy."""

import sys
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from harness import load_result, run_model, run_tests
from safetensors.numpy import save_file

sys.path.append(sys.argv[1])
from quantized import BLOCK_TYPES, draw_blocks  # noqa: E402

RNG = np.random.default_rng(0)
EXPERT_COUNT, ROW_COUNT, K = 2, 5, 512
X = RNG.uniform(-1, 1, (3, K)).astype(np.float32)
COUNTS = np.int64([1, 2])
TYPE_NAMES = dict(uint8="i8", int32="i32", int64="i64", float16="f16", float32="f32")
TYPE_NAMES["bfloat16"] = "bf16"


@dataclass
class Weights:
    format: str
    components: dict  # By their keyword, which is empty for the elements.
    values: np.ndarray

    def select_expert(self, expert):
        components = {keyword: array[expert] for keyword, array in self.components.items()}
        return Weights(self.format, components, self.values[expert])


def draw_block_weights(name):
    tensors, values = draw_blocks(RNG, name, (EXPERT_COUNT * ROW_COUNT, K))
    shape = (EXPERT_COUNT, ROW_COUNT, -1)
    return Weights(f"<{name}>", {"": tensors["weight"].reshape(shape)}, values.reshape(shape))


def draw_affine_weights(bits, scale_type, group_size, *keywords):
    q = RNG.integers(0, 1 << bits, (EXPERT_COUNT, ROW_COUNT, K), np.uint8)
    grid = (EXPERT_COUNT, ROW_COUNT, -(-K // group_size))
    scales = RNG.uniform(-0.1, 0.1, grid).astype(scale_type)
    components = {"": q[..., ::2] | q[..., 1::2] << 4 if bits == 4 else q, "scales": scales}
    zero_points = np.full(grid, 1 << bits - 1)
    groups = np.tile(np.arange(K, dtype=np.int32) // group_size, (EXPERT_COUNT, 1))
    if "zero_points" in keywords:
        zero_points = components["zero_points"] = RNG.integers(0, 1 << bits, grid, np.uint8)
    if "group_indices" in keywords:
        groups = components["group_indices"] = RNG.permuted(groups, axis=1)

    def expand(array):
        return np.take_along_axis(np.float64(array), groups[:, None], 2)

    format = f"<u{bits}_affine, {TYPE_NAMES[scales.dtype.name]}, 1x{group_size}>"
    return Weights(format, components, expand(scales) * (q - expand(zero_points)))


def format_type(array, is_dynamic=False):
    sizes = "".join("?x" if is_dynamic else f"{size}x" for size in array.shape)
    return f"tensor<{sizes}{TYPE_NAMES[array.dtype.name]}>"


class Model:
    """A function whose weights are "static" or "dynamic" arguments, or "parameters"."""

    def __init__(self, mode):
        self.mode = mode
        self.arguments, self.inputs, self.parameters = [], [], {}
        self.lines, self.result_types, self.expected = [], [], []

    def add_tensor(self, array, mode="static"):
        name = f"t{len(self.inputs) + len(self.parameters)}"
        value = f"%{name} : {format_type(array, mode == 'dynamic')}"
        if mode == "parameters":
            self.parameters[name] = np.ascontiguousarray(array)
            self.lines.append(value.replace(" :", f' = sennit.parameter "{name}" :'))
        else:
            self.arguments.append(value)
            self.inputs.append(array)
        return value

    def add_operand(self, weights, layout="nk"):
        components = dict(weights.components)
        if layout == "kn":
            components[""] = components[""].swapaxes(-1, -2).copy()
        values = [f"{key} {self.add_tensor(x, self.mode)}" for key, x in components.items()]
        return f"{weights.format}({' '.join(values)})"

    def add_result(self, op, result_type, expected, tolerance):
        self.lines.append(f"%r{len(self.expected)} = {op} -> {result_type}")
        self.result_types.append(result_type)
        self.expected.append((op, expected, tolerance))

    def add_dequantize(self, weights):
        expected = np.float32(weights.values)
        op = f"sennit.dequantize from{self.add_operand(weights)}"
        self.add_result(op, format_type(expected, self.mode == "dynamic"), expected, 0)

    def add_matmul(self, weights, layout="nk"):
        is_grouped = weights.values.ndim == 3
        op = f"sennit.{'group_matmul' if is_grouped else 'matmul_mx'}"
        op += f" lhs<f32>({self.add_tensor(X)}) rhs{self.add_operand(weights, layout)}"
        op += f" layout({layout})" + (f" counts({self.add_tensor(COUNTS)})" if is_grouped else "")
        values = weights.values.repeat(COUNTS, 0) if is_grouped else weights.values
        products = X[:, None] * values
        init = np.ones(products.shape[:2], np.float32)
        op += f" outs({self.add_tensor(init)})"
        tolerance = 2.0**-20 * (1 + np.abs(products).sum(-1))
        self.add_result(op, format_type(init), 1 + products.sum(-1), tolerance)

    def run(self, options):
        types = ", ".join(self.result_types)
        results = ", ".join(f"%r{index}" for index in range(len(self.expected)))
        header = f"func.func @main({', '.join(self.arguments)}) -> ({types}) {{"
        source = "\n".join([header, *self.lines, f"return {results} : {types}", "}"])
        if self.parameters:
            save_file(self.parameters, "weights.safetensors")
            options = [*options, "--params", "weights.safetensors"]
        return run_model(source, self.inputs, len(self.expected), options)

    def check_results(self):
        for options in (["--reference"], []):
            process = self.run(options)
            assert process.returncode == 0, process.stderr
            for index, (op, expected, tolerance) in enumerate(self.expected):
                actual = load_result(index, np.float32)
                assert actual.shape == expected.shape, (op, options)
                assert np.all(np.abs(actual - expected) <= tolerance), (op, options)

    def check_error(self, message):
        for options in (["--reference"], []):
            process = self.run(options)
            assert process.returncode == 1 and message in process.stderr, (options, process.stderr)


BLOCK_WEIGHTS = {name: draw_block_weights(name) for name in BLOCK_TYPES if name != "nvfp4"}
GPTQ = draw_affine_weights(4, np.float16, 128, "zero_points", "group_indices")
AFFINE_WEIGHTS = [
    GPTQ,
    draw_affine_weights(4, ml_dtypes.bfloat16, 32),
    draw_affine_weights(8, np.float32, 96, "group_indices"),
    draw_affine_weights(8, np.float16, 1000, "zero_points"),
]


def test_dequantize_is_exact_for_each_type():
    model = Model("static")
    for weights in [*BLOCK_WEIGHTS.values(), *AFFINE_WEIGHTS]:
        model.add_dequantize(weights)
    model.check_results()


def test_group_matmul_of_parameters_for_each_type():
    model = Model("parameters")
    for weights in [*BLOCK_WEIGHTS.values(), *AFFINE_WEIGHTS]:
        model.add_matmul(weights)
    model.check_results()


def test_dynamic_arguments_in_both_layouts():
    model = Model("dynamic")
    for weights in (BLOCK_WEIGHTS["q4_k"], GPTQ):
        model.add_dequantize(weights.select_expert(1))
        model.add_matmul(weights)
        model.add_matmul(weights.select_expert(1), "kn")
    model.check_results()


def test_partial_block_is_an_error():
    weights = BLOCK_WEIGHTS["q4_k"].select_expert(0)
    weights.components[""] = weights.components[""][:, :-9]
    model = Model("dynamic")
    model.add_dequantize(weights)
    model.check_error("expected source rows of whole q4_k blocks of 144 bytes, got 279 bytes")


def test_invalid_group_indices_are_errors():
    for mode, group, message in [
        ("static", -1, "group index 7 is -1, but there are 4 groups"),
        ("parameters", 1 << 30, f"group index 7 is {1 << 30}, but there are 4 groups"),
        ("static", 1, "the group indices put more than 128 values in group 1"),
    ]:
        weights = GPTQ.select_expert(0)
        weights.components["group_indices"] = np.arange(K, dtype=np.int32) // 128
        weights.components["group_indices"][7] = group
        model = Model(mode)
        model.add_matmul(weights)
        model.check_error(message)


run_tests(globals())
