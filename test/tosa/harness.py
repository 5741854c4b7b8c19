"""Compiles a table of one-op cases as one model, runs it, and compares each result."""

import subprocess
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

F16, F32, F64 = np.float16, np.float32, np.float64
BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
E8M0 = ml_dtypes.float8_e8m0fnu
I8, I16, I32, I64, U8, U16 = np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16
NAN, INF = np.nan, np.inf
NARROW_FLOAT_NAMES = {BF16: "bf16", E4M3: "f8E4M3FN", E5M2: "f8E5M2", E8M0: "f8E8M0FNU"}

# How the arrays reach the ops: as static arguments, as constants, as arguments with dynamic sizes,
# and as static arguments under --reference.
for_each_mode = pytest.mark.parametrize("mode", ["static", "constant", "dynamic", "reference"])


@dataclass
class Constant:
    """An operand that is a constant in every mode."""

    array: np.ndarray


@dataclass
class Static:
    """An operand that keeps its static shape in the dynamic mode, as a zero point must."""

    array: np.ndarray


@dataclass
class Shape:
    """A tosa.const_shape operand."""

    sizes: list


@dataclass
class Case:
    """`op` is an op's name, or IR in which `$name` is a value and `$type0`... are types.

    Such IR reads the operands `$0`... and defines `$result`, whose type is `$result_type`.
    `expected` is an array, or a tuple with one for each result. Floats must be equal, zeros
    in sign too, unless the case has a tolerance.
    """

    op: str
    operands: list
    expected: np.ndarray | tuple
    attributes: str = ""
    rtol: float = 0
    atol: float = 0


def make_scalar(value, dtype):
    return Static(np.array([value]).astype(dtype))


def draw_integers(shape, dtype, low=-4, high=5):
    """The values depend on the shape alone. Sums of their products are exact in f32."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def draw_full_range(shape, dtype):
    return draw_integers(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max + 1)


def format_array_attribute(name, values, element="i64"):
    return f"{name} = array<{element}: {', '.join(map(str, values))}>"


def format_type(array, is_dynamic=False):
    dtype = array.dtype
    prefix = {"f": "f", "i": "i", "u": "ui"}.get(dtype.kind)
    element = "i1" if dtype.kind == "b" else f"{prefix}{8 * dtype.itemsize}"
    sizes = "".join("?x" if is_dynamic else f"{size}x" for size in array.shape)
    return f"tensor<{sizes}{NARROW_FLOAT_NAMES.get(dtype.type, element)}>"


def format_constant(array):
    if array.size == 0:
        elements = ""
    elif array.dtype.kind == "b":
        elements = str(array.tolist()).lower()
    else:
        elements = f'"0x{array.tobytes().hex()}"'
    tensor = format_type(array)
    return f'"tosa.const"() {{values = dense<{elements}> : {tensor}}} : () -> {tensor}'


def run_sennit(directory, source, inputs, result_count, options=()):
    (directory / "model.mlir").write_text(source)
    command = ["sennit", "run", "model.mlir", *options]
    for index, array in enumerate(inputs):
        np.save(directory / f"input{index}.npy", array)
        command += ["--input", f"input{index}.npy"]
    for index in range(result_count):
        command += ["--output", f"result{index}.npy"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300)


class Model:
    """A function with the ops of several cases."""

    def __init__(self, cases, mode):
        self.mode = mode
        self.lines, self.arguments, self.inputs = [], [], []
        self.results, self.result_types, self.expectations = [], [], []
        for index, case in enumerate(cases):
            self.add_case(f"%case{index}_", case)

    def add_operand(self, name, operand):
        """Defines the value `name`, and returns its type."""
        if isinstance(operand, Shape):
            rank = len(operand.sizes)
            values = f"dense<{list(operand.sizes) or ''}> : tensor<{rank}xindex>"
            shape = f"!tosa.shape<{rank}>"
            self.lines.append(f"{name} = tosa.const_shape {{values = {values}}} : () -> {shape}")
            return shape
        array = getattr(operand, "array", operand)
        if isinstance(operand, Constant) or self.mode == "constant":
            self.lines.append(f"{name} = {format_constant(array)}")
            return format_type(array)
        tensor = format_type(array, self.mode == "dynamic" and not isinstance(operand, Static))
        self.arguments.append(f"{name}: {tensor}")
        self.inputs.append(array)
        return tensor

    def add_case(self, prefix, case):
        names = [f"{prefix}{index}" for index in range(len(case.operands))]
        types = list(map(self.add_operand, names, case.operands))
        arrays = case.expected if isinstance(case.expected, tuple) else (case.expected,)
        result_types = [format_type(array, self.mode == "dynamic") for array in arrays]
        text = case.op
        if "$" not in text:
            text = f'$result:{len(arrays)} = "{case.op}"({", ".join(names)}) {{{case.attributes}}}'
            text += f" : ({', '.join(types)}) -> ($result_type)"
        text = text.replace("$result_type", ", ".join(result_types))
        for index, operand_type in enumerate(types):
            text = text.replace(f"$type{index}", operand_type)
        self.lines.append(text.replace("$", prefix))
        self.results += [f"{prefix}result#{index}" for index in range(len(arrays))]
        self.result_types += result_types
        self.expectations += [(case, array, self.lines[-1]) for array in arrays]

    def run(self, directory):
        types = ", ".join(self.result_types)
        header = f"func.func @main({', '.join(self.arguments)}) -> ({types}) {{"
        source = "\n".join([header, *self.lines, f"return {', '.join(self.results)} : {types}\n}}"])
        options = ["--reference"] if self.mode == "reference" else []
        return run_sennit(directory, source, self.inputs, len(self.results), options)


def compare_result(case, actual, expected):
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual.view(expected.dtype), expected, strict=True)
        return
    actual, expected = actual.view(expected.dtype).astype(F64), expected.astype(F64)
    assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
    np.testing.assert_allclose(actual, expected, case.rtol, case.atol, equal_nan=True)
    if case.atol == 0:
        is_zero = expected == 0
        np.testing.assert_array_equal(np.signbit(actual[is_zero]), np.signbit(expected[is_zero]))


def check_cases(directory, cases, mode):
    """`cases` may be a generator, whose overflows and invalid operations are intended."""
    with np.errstate(all="ignore"):
        model = Model(cases, mode)
    process = model.run(directory)
    assert process.returncode == 0, process.stderr
    failures = []
    for index, (case, expected, text) in enumerate(model.expectations):
        try:
            compare_result(case, np.load(directory / f"result{index}.npy"), expected)
        except AssertionError as error:
            failures.append(f"{text}{error}")
    assert not failures, "\n\n".join(failures)


def check_error(directory, case, message, mode="static"):
    process = Model([case], mode).run(directory)
    assert process.returncode == 1 and message in process.stderr, process.stderr
