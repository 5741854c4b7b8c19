# RUN: %{run_script}
"""Float sums accumulate in f32 or wider and round once, on every path."""

from pathlib import Path

import ml_dtypes
import numpy as np
from harness import check_model, expand_types, load_result, run_model, run_tests

DTYPES = {"bf16": ml_dtypes.bfloat16, "f16": np.float16, "f8E5M2": ml_dtypes.float8_e5m2}
RNG = np.random.default_rng(0)


def make_integers(dtype, *shape):
    """Positive integers whose sums are exact in f32, and stall in a narrower type."""
    return RNG.integers(1, 4, shape).astype(dtype)


def format_function(operations, size):
    """Each operation is (op, input shapes, result shape, suffix), with K standing for `size`."""
    arguments, lines, types = [], [], []
    for index, (op, shapes, result, suffix) in enumerate(operations):
        names = [f"%in{index}_{operand}" for operand in range(len(shapes))]
        arguments += [f"{name}: <{shape}>" for name, shape in zip(names, shapes, strict=True)]
        lines.append(f"%init{index} = arith.constant dense<2.0> : <{result}>")
        inputs = f"{', '.join(names)} : {', '.join(f'<{shape}>' for shape in shapes)}"
        suffix = suffix if "dimensions" in suffix else f"{suffix} -> <{result}>"
        lines.append(f"%r{index} = {op} ins({inputs}) outs(%init{index} : <{result}>) {suffix}")
        types.append(f"<{result}>")
    results = ", ".join(f"%r{index}" for index in range(len(operations)))
    body = "\n".join([*lines, f"return {results} : {', '.join(types)}"])
    text = f"func.func @main({', '.join(arguments)}) -> ({', '.join(types)}) {{\n{body}\n}}"
    return text.replace("K", size)


def format_row_sum(body):
    op = """linalg.generic {iterator_types = ["parallel", "reduction"], indexing_maps = [
        affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>]}"""
    return op, ["3xK"], "3", f"{{ ^bb0(%x: $T, %acc: $T):\n{body}\nlinalg.yield %sum : $T }}"


BODIES = [
    ("%sum = math.fma %x, %x, %acc : $T", lambda x: x * x),
    ("%n = arith.negf %x : $T\n%sum = arith.subf %acc, %n : $T", lambda x: x),
    (
        """%a = arith.extf %acc : $T to f32
        %b = arith.extf %x : $T to f32
        %c = arith.addf %a, %b : f32
        %sum = arith.truncf %c : f32 to $T""",
        lambda x: x,
    ),
    (
        """%one = arith.constant 1.0 : $T
        %p = arith.cmpf ogt, %x, %one : $T
        %s = arith.addf %x, %acc : $T
        %sum = arith.select %p, %s, %acc : $T""",
        lambda x: x * (x > 1),
    ),
    (
        """%one = arith.constant 1.0 : $T
        %p = arith.cmpf ogt, %x, %one : $T
        %sum = scf.if %p -> $T {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %twice = scf.for %i = %c0 to %c2 step %c1 iter_args(%partial = %acc) -> $T {
            %s = arith.addf %partial, %x : $T
            scf.yield %s : $T
          }
          scf.yield %twice : $T
        } else {
          scf.yield %acc : $T
        }""",
        lambda x: 2 * x * (x > 1),
    ),
]

CASES = [
    (("linalg.dot", ["K", "K"], "", ""), np.dot),
    (("linalg.matmul", ["2xK", "Kx3"], "2x3", ""), np.matmul),
    (("linalg.batch_matmul", ["2x1xK", "2xKx8"], "2x1x8", ""), np.matmul),
    (("linalg.reduce { arith.addf }", ["Kx17"], "17", "dimensions = [0]"), lambda x: x.sum(0)),
    (
        ("linalg.depthwise_conv_1d_nwc_wc", ["1xKx2", "Kx2"], "1x1x2", ""),
        lambda x, w: (x * w).sum(1, keepdims=True),
    ),
    (
        ("linalg.pooling_nwc_sum", ["1xKx2", "K"], "1x1x2", ""),
        lambda x, _: x.sum(1, keepdims=True),
    ),
    *((format_row_sum(body), lambda x, term=term: term(x).sum(1)) for body, term in BODIES),
]


def test_narrow_sums_round_once():
    for element, size, options in [
        ("bf16", "3001", []),
        ("bf16", "?", []),
        ("f16", "3001", []),
        ("f16", "?", ["--reference"]),
        ("f8E5M2", "3001", []),
    ]:
        dtype, inputs, expected = DTYPES[element], [], []
        for (_, shapes, _, _), compute in CASES:
            sizes = [map(int, shape.replace("K", "3001").split("x")) for shape in shapes]
            operands = [make_integers(dtype, *shape) for shape in sizes]
            inputs += operands
            expected.append(np.array(compute(*map(np.float64, operands)) + 2).astype(dtype))
        source = expand_types(format_function([case for case, _ in CASES], size), element)
        check_model(source, inputs, expected, options)


def test_products_are_not_rounded():
    # 45 * 47 = 2115 rounds to 2116 in f16, and 2115 + 2 to 2116, but 2116 + 2 is exact.
    for size in (1, 2):
        source = format_function([("linalg.dot", ["K", "K"], "", "")], str(size))
        inputs = [np.float16([45, 0][:size]), np.float16([47, 0][:size])]
        check_model(expand_types(source, "f16"), inputs, [np.array(2116, np.float16)])


def test_schedule_that_splits_k_rounds_once():
    Path("schedule.mlir").write_text("""
    !op = !transform.any_op
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !op) {
        %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
        %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
        %tile, %loop = transform.structured.tile_using_forall %add tile_sizes [1]
            : (!op) -> (!op, !op)
        %fused, %new = transform.structured.fuse_into_containing_op %matmul into %loop
            : (!op, !op) -> (!op, !op)
        %inner, %k = transform.structured.tile_using_for %fused tile_sizes [0, 0, 2]
            : (!op) -> (!op, !op)
        transform.yield
      }
    }""")
    source = """func.func @main(%a: <2x3000>, %b: <3000x4>, %c: <2x4>) -> <2x4> {
      %p = linalg.matmul ins(%a, %b : <2x3000>, <3000x4>) outs(%c : <2x4>) -> <2x4>
      %r = linalg.add ins(%p, %p : <2x4>, <2x4>) outs(%c : <2x4>) -> <2x4>
      return %r : <2x4>
    }"""
    dtype = DTYPES["bf16"]
    a, b, c = (make_integers(dtype, *shape) for shape in ((2, 3000), (3000, 4), (2, 4)))
    expected = (2 * (np.float64(a) @ np.float64(b) + np.float64(c))).astype(dtype)
    options = ["--schedule", "schedule.mlir"]
    check_model(expand_types(source, "bf16"), [a, b, c], [expected], options)


def test_vector_reduction_rounds_once():
    source = """func.func @main(%x: <8>) -> $T {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : $T
      %v = vector.transfer_read %x[%c0], %zero : <8>, vector<8x$T>
      %r = vector.reduction <add>, %v : vector<8x$T> into $T
      return %r : $T
    }"""
    inputs = [np.float16([2048, 1, 1, 1, 1, 1, 1, 0])]
    check_model(expand_types(source, "f16"), inputs, [np.array(2054, np.float16)])


def test_softmax_rounds_once():
    source = """func.func @main(%x: <2x?>) -> <2x?> {
      %r = linalg.softmax dimension(1) ins(%x : <2x?>) outs(%x : <2x?>) -> <2x?>
      return %r : <2x?>
    }"""
    dtype = DTYPES["bf16"]
    logits = (4 * RNG.standard_normal((2, 8000))).astype(dtype)
    assert run_model(expand_types(source, "bf16"), [logits], 1).returncode == 0
    expected = np.exp(np.float64(logits))
    expected /= expected.sum(1, keepdims=True)
    actual = np.float64(load_result(0, dtype))
    np.testing.assert_allclose(actual, expected, rtol=2.0**-8 + 1e-5)


def test_long_f32_sums_accumulate_in_f64():
    x = np.ones((70000, 16), np.float32)
    x[0] = 2**24
    for size in ("70000", "?"):
        op = ("linalg.reduce { arith.addf }", ["Kx16"], "16", "dimensions = [0]")
        expected = np.float32(np.float64(x).sum(0) + 2)
        check_model(expand_types(format_function([op], size)), [x], [expected])


def test_reference_sums_f32_in_f64():
    source = expand_types(format_function([("linalg.matmul", ["1xK", "Kx1"], "1x1", "")], "3"))
    inputs = [np.float32([[2**30, 4097, -(2**30)]]), np.float32([[1], [4097], [1]])]
    check_model(source, inputs, [np.float32([[4097**2 + 2]])], ["--reference"])


run_tests(globals())
