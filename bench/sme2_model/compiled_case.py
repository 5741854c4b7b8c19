"""Writes and compiles the one-matmul model that stands for Sennit in a case."""

import subprocess
from pathlib import Path

from cases import Case
from profiling import CACHE, ROOT

SENNIT = ROOT / "build/bin/sennit"
BUILTINS = CACHE / "arm64/usr/lib/llvm-22/lib/clang/22/lib/linux/libclang_rt.builtins-aarch64.a"

UNSCALED_TYPES = {"f32": "f32", "bf16": "bf16", "int8": "i8"}


def format_operand(name: str, kind: str, rows: str, depth: int) -> tuple[str, list[str], str]:
    """Its format, the types of its elements and any scales, and its text in a matmul."""
    if kind in UNSCALED_TYPES:
        types = [f"tensor<{rows}x{depth}x{UNSCALED_TYPES[kind]}>"]
        return f"<{UNSCALED_TYPES[kind]}>", types, f"<{UNSCALED_TYPES[kind]}>(%{name} : {types[0]})"
    element = {"mxfp4": "e2m1_pairs", "mxfp8": "e4m3"}.get(kind, "i8")
    block = depth if kind == "int8-rows" else 32
    scale, held = ("f32", "f32") if element == "i8" else ("e8m0", "i8")
    form = f"<{element}, {scale}, 1x{block}>"
    types = [
        f"tensor<{rows}x{depth // (2 if kind == 'mxfp4' else 1)}xi8>",
        f"tensor<{rows}x{depth // block}x{held}>",
    ]
    return form, types, f"{form}(%{name} : {types[0]} scales %{name}_scales : {types[1]})"


def write_model(case: Case) -> str:
    experts = len(case.rows)
    rows = f"{experts}x{case.columns}" if experts > 1 else str(case.columns)
    _, weight_types, rhs = format_operand("w", case.weights, rows, case.depth)
    as_given = case.activations == "f32" or case.activations == case.weights in UNSCALED_TYPES
    form, types, lhs = format_operand("x" if as_given else "a", case.activations, "?", case.depth)
    given = types[0] if as_given else f"tensor<?x{case.depth}xf32>"
    result = f"tensor<?x{case.columns}x{'i32' if case.weights == 'int8' else 'f32'}>"
    counts = f"%counts : tensor<{experts}xi64>"

    lines = [f"func.func @matmul(%x : {given}{f', {counts}' * (experts > 1)}) -> {result} {{"]
    for name, tensor in zip(("w", "w_scales"), weight_types, strict=False):
        lines.append(f'%{name} = sennit.parameter "{name}" : {tensor}')
    if case.activations not in UNSCALED_TYPES:
        lines.append(f"%a, %a_scales = sennit.quantize %x to{form} : {given} -> {', '.join(types)}")
    elif not as_given:
        lines.append(f"%a = arith.truncf %x : {given} to {types[0]}")
    lines += [
        "%zero = arith.constant 0 : index",
        f"%rows = tensor.dim %x, %zero : {given}",
        f"%empty = tensor.empty(%rows) : {result}",
        f"%y = sennit.{'group_matmul' if experts > 1 else 'matmul_mx'} lhs{lhs} rhs{rhs}",
        f"layout(nk) {f'counts({counts})' * (experts > 1)} outs(%empty : {result}) -> {result}",
        f"return %y : {result}",
        "}",
    ]
    return "\n".join(lines)


def compile_model(case: Case, directory: Path) -> Path:
    """The library leaves the runtime to the driver, whose symbols the profiler can name."""
    source, code, library = (directory / f"matmul.{suffix}" for suffix in ("mlir", "o", "so"))
    source.write_text(write_model(case))
    subprocess.check_call([SENNIT, "compile", source, "--target", "aarch64-linux-gnu", "-o", code])
    subprocess.check_call(["ld.lld-22", "-shared", "-o", library, code, BUILTINS])
    return library
