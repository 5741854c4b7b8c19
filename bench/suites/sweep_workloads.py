"""The calls that the sweep times: each op and interface, on operands made from a seed."""

import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import sennit
from backends.c_api import BUILD_DIRECTORY, bind_bf16_by_mx_matmul, get_pointer

DTYPES: dict[str, Any] = {
    "f64": np.float64,
    "f32": np.float32,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "i32": np.int32,
    "i8": np.int8,
}
MLIR_TYPES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
MLIR_FORMATS = {"mxfp4": "<e2m1_pairs, e8m0, 1x32>", "mxfp8": "<e4m3, e8m0, 1x32>"}
# Activations and weights, with the narrowest compute type in which both are exact.
MAIN_PAIRS = {
    ("f32", "f32"): "f32",
    ("bf16", "bf16"): "bf16",
    ("f16", "f16"): "f32",
    ("f32", "mxfp4"): "f32",
    ("bf16", "mxfp4"): "bf16",
    ("bf16", "mxfp8"): "bf16",
    ("int8", "mxfp4"): "i8",
    ("mxfp4", "mxfp4"): "i8",
    ("mxfp8", "mxfp8"): "bf16",
    ("mxfp6", "mxfp6"): "i8",
    ("mxint8", "mxint8"): "i8",
    ("i8", "i8"): "i8",
}
OTHER_PAIRS = {
    ("f64", "f64"): "f64",
    ("f32", "bf16"): "f32",
    ("f16", "mxfp4"): "f32",
    ("bf16", "nvfp4"): "f32",
    ("bf16", "fp8-128x128"): "f32",
    ("bf16", "mxfp8_e5m2"): "bf16",
    ("bf16", "mxint8"): "bf16",
    ("int8", "int4"): "i8",
    ("int8", "i8-rows"): "i8",
    ("int8", "mxfp8"): "f32",
}
PAIRS = MAIN_PAIRS | OTHER_PAIRS
# Formats that Sennit cannot quantize to: the format whose elements are reused, and the scale type.
PREQUANTIZED_FORMATS: dict[str, tuple[sennit.Format, str, Any]] = {
    "nvfp4": (sennit.Format("e2m1_pairs", "e4m3", 1, 16), "mxfp4", ml_dtypes.float8_e4m3fn),
    "fp8-128x128": (sennit.Format("e4m3", "f32", 128, 128), "mxfp8", np.float32),
    "int4": (sennit.Format("int4_pairs", "f16"), "mxfp4", np.float16),
    "i8-rows": (sennit.Format("i8", "f32", 1, 1 << 20), "int8", np.float32),
}
RANDOM_VALUES = np.random.default_rng(0).standard_normal(1_000_003, np.float32)


class Workload(NamedTuple):
    call: Callable[[], object]
    read_bytes: int
    written_bytes: int
    operation_count: float = 0
    compute_type: str = "f32"


def make_operand(format: str, *shape: int) -> Any:
    if format in PREQUANTIZED_FORMATS:
        blocks, element_source, dtype = PREQUANTIZED_FORMATS[format]
        grid = -(-shape[0] // blocks.block_rows), -(-shape[1] // blocks.block_depth)
        scales = (abs(make_operand("f32", *grid)) + 0.1).astype(dtype)
        return sennit.Quantized(make_operand(element_source, *shape).elements, scales, blocks)
    if format not in DTYPES:
        return sennit.quantize(make_operand("bf16", *shape), format)
    return np.resize(
        (RANDOM_VALUES * 20 if format == "i8" else RANDOM_VALUES).astype(DTYPES[format]), shape
    )


def list_arrays(operand: Any) -> list[Any]:
    if isinstance(operand, sennit.Quantized):
        return [operand.elements, operand.scales]
    return [operand]


def count_bytes(*operands: Any) -> int:
    return sum(array.nbytes for operand in operands for array in list_arrays(operand))


def make_k_major(weights: Any) -> Any:
    """The same values, stored as [K,N]."""
    if isinstance(weights, sennit.Quantized):
        elements, scales = make_k_major(weights.elements), make_k_major(weights.scales)
        return sennit.Quantized(elements, scales, weights.format)
    return np.ascontiguousarray(weights.T).T


def make_sparse_operand(format: str, rows: int, k: int) -> Any:
    """Like activations after ReLU, or pruned weights: it has zeros, and blocks and rows of them."""
    values = np.maximum(make_operand("f32", rows, k), 0)
    values[::7] = values[:, 64:128] = 0
    return values.astype(DTYPES[format]) if format in DTYPES else sennit.quantize(values, format)


def make_matmul(pair: tuple[str, str], m: int, n: int, k: int, variant: str = "packed") -> Workload:
    fill = make_sparse_operand if variant == "zeros" else make_operand
    x, w = fill(pair[0], m, k), fill(pair[1], n, k)
    accumulator_type = {"i8": "i32", "f64": "f64"}.get(pair[0], "f32")
    out = make_operand(variant if variant in DTYPES else accumulator_type, m, n)
    weights = w if variant == "nk" else make_k_major(w) if variant == "kn" else sennit.pack(w)
    x = (
        make_k_major(x)
        if variant == "km"
        else make_operand("f32", m, k)
        if variant == "quantize"
        else x
    )
    out = make_k_major(out) if variant == "nm" else out
    call = functools.partial(
        sennit.matmul_mx,
        x,
        weights,
        out=out,
        accumulate=variant == "accumulate",
        quantize=pair[0] if variant == "quantize" else None,
    )
    return Workload(call, count_bytes(x, w), count_bytes(out), 2 * m * n * k, PAIRS[pair])


def make_group_matmul(
    pair: tuple[str, str], experts: int, m: int, n: int, k: int, top_k: int = 0
) -> Workload:
    """With `top_k`, the rows are gathered from that many times fewer tokens."""
    random = np.random.default_rng(m)
    counts = random.multinomial(m, [1 / experts] * experts)
    gather = random.integers(m // top_k, size=m) if top_k else None
    x, w = make_operand(pair[0], m // max(top_k, 1), k), make_operand(pair[1], experts, n, k)
    out = make_operand("f32", m, n)
    call = functools.partial(sennit.group_matmul, x, sennit.pack(w), counts, out=out, gather=gather)
    read = count_bytes(x) + count_bytes(w) // experts * int(np.count_nonzero(counts))
    return Workload(call, read, count_bytes(out), 2 * m * n * k, PAIRS[pair])


def make_quantize(source: str, format: str, rows: int, k: int) -> Workload:
    x = make_operand(source, rows, k)
    return Workload(
        lambda: sennit.quantize(x, format), count_bytes(x), count_bytes(sennit.quantize(x, format))
    )


def make_dequantize(format: str, rows: int, k: int) -> Workload:
    x = make_operand(format, rows, k)
    return Workload(lambda: sennit.dequantize(x), count_bytes(x), 4 * rows * k)


def make_pack(format: str, n: int, k: int, layout: str) -> Workload:
    w = make_operand(format, n, k) if layout == "nk" else make_k_major(make_operand(format, n, k))
    return Workload(lambda: sennit.pack(w), count_bytes(w), count_bytes(w))


def make_blas(type_: str, m: int, n: int, k: int, layout: str) -> Workload:
    row_major, plain, transposed = 101, 111, 112
    library = ctypes.CDLL(str(BUILD_DIRECTORY / "lib/libsennit_blas.so"))
    gemm = library.cblas_sgemm if type_ == "f32" else library.cblas_dgemm
    real = ctypes.c_float if type_ == "f32" else ctypes.c_double
    a, b, c = make_operand(type_, m, k), make_operand(type_, n, k), make_operand(type_, m, n)
    order, stride = (transposed, k) if layout == "nk" else (plain, n)
    operands = get_pointer(a), k, get_pointer(b), stride, real(0), get_pointer(c), n
    call = functools.partial(gemm, row_major, plain, order, m, n, k, real(1), *operands)
    return Workload(call, count_bytes(a, b), count_bytes(c), 2 * m * n * k, type_)


def format_type(array: Any) -> str:
    return f"tensor<{'x'.join(map(str, array.shape))}x{MLIR_TYPES[array.dtype]}>"


def compile_call(
    interface: str, body: str, inputs: list[Any], results: list[Any], constants: list[Any]
) -> Callable[[], object]:
    """`body` makes %r0, %r1 and so on from the inputs and constants, which are %a0 and so on."""
    params = {f"a{i}": array for i, array in enumerate(constants, len(inputs))}
    types = ", ".join(map(format_type, results))
    lines = [
        f"func.func @f({', '.join(f'%a{i}: {format_type(a)}' for i, a in enumerate(inputs))})",
        f"-> ({types}) {{",
        *(f'%{name} = sennit.parameter "{name}" : {format_type(a)}' for name, a in params.items()),
        body,
        f"return {', '.join(f'%r{i}' for i in range(len(results)))} : {types} }}",
    ]
    if interface == "mlir":
        return functools.partial(sennit.compile(text="\n".join(lines), params=params), *inputs)
    with tempfile.TemporaryDirectory() as directory:
        command = [f"{BUILD_DIRECTORY}/bin/sennit", "compile", "-", "-o", f"{directory}/f.so"]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)
        library = ctypes.CDLL(f"{directory}/f.so")
    model = ctypes.c_void_p()
    finder = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64)
    find = finder(lambda _source, name, _bytes: params[name.decode()].ctypes.data)
    create, source = (library.f_create_from, (find, None)) if params else (library.f_create, ())
    call = functools.partial(library.f_call, model, *map(get_pointer, inputs + results))
    if create(ctypes.byref(model), *source) or call():
        library.f_error.restype = ctypes.c_char_p
        raise RuntimeError(library.f_error(model).decode())
    return call


def make_compiled_matmul(
    interface: str, format: str, m: int, n: int, k: int, variant: str
) -> Workload:
    x, out = make_operand("bf16", m, k), make_operand("f32", m, n)
    w = [array.view(np.int8) for array in list_arrays(make_operand(format, n, k))]
    body = f"""%out = tensor.empty() : {format_type(out)}
        %r0 = sennit.matmul_mx lhs<bf16>(%a0 : {format_type(x)})
          rhs{MLIR_FORMATS[format]}(%a1 : {format_type(w[0])} scales %a2 : {format_type(w[1])})
          layout(nk) outs(%out : {format_type(out)}) -> {format_type(out)}"""
    inputs, constants = ([x], w) if variant == "packed" else ([x, *w], [])
    call = compile_call(interface, body, inputs, [out], constants)
    return Workload(call, count_bytes(x, *w), count_bytes(out), 2 * m * n * k, "bf16")


def make_direct_matmul(format: str, m: int, n: int, k: int, variant: str) -> Workload:
    x, w, out = make_operand("bf16", m, k), make_operand(format, n, k), make_operand("f32", m, n)
    element = {"mxfp4": "e2m1_pairs", "mxfp8": "e4m3"}[format]
    call = bind_bf16_by_mx_matmul(
        x, make_k_major(w) if variant == "kn" else w, element, out, variant == "packed"
    )
    if not np.array_equal(out, sennit.matmul_mx(x, w)):
        raise RuntimeError("the C API and the Python package disagree")
    return Workload(call, count_bytes(x, w), count_bytes(out), 2 * m * n * k, "bf16")


def make_routing(interface: str, op: str, tokens: int, experts: int, top_k: int) -> Workload:
    rows, random = tokens * top_k, np.random.default_rng(tokens)
    ids = random.integers(experts, size=(tokens, top_k), dtype=np.int32)
    weights = make_operand("f32", tokens, top_k)
    if op == "route":
        text = "%r0, %r1 = sennit.route softmax %a0 normalize"
        inputs, results = [make_operand("f32", tokens, experts)], [ids, weights]
    elif op == "dispatch":
        text = "%r0, %r1, %r2, %r3 = sennit.dispatch %a0"
        inputs, results = (
            [ids],
            [*(make_operand("i32", n) for n in (experts, rows, rows)), ids.copy()],
        )
    else:
        text = "%r0 = sennit.combine %a0, %a1, %a2"
        row_indices = random.permutation(rows).astype(np.int32).reshape(ids.shape)
        inputs, results = (
            [make_operand("f32", rows, 1000), row_indices, weights],
            [make_operand("f32", tokens, 1000)],
        )
    text += f" : {', '.join(map(format_type, inputs))} -> {', '.join(map(format_type, results))}"
    return Workload(
        compile_call(interface, text, inputs, results, []),
        count_bytes(*inputs),
        count_bytes(*results),
    )
