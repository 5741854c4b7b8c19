# RUN: %{run_script}
"""Static zero sizes, rank-changing slices and dynamic result types."""

import re

import numpy as np
from harness import check_model, expand_types, run_tests


def check_cases(*cases):
    """Each case is (argument shapes, ops that define %r, the NumPy equivalent).

    The arguments are %a, %b and %c. A dynamic shape is followed by `=` and its value. The type of
    %r is the last in the text. All cases become results of one function.
    """
    arguments, inputs, lines, types, expected = [], [], [], [], []
    for index, (shapes, ops, compute) in enumerate(cases):
        operands = []
        for name, shape in zip("abc", shapes.split(), strict=False):
            sizes = [int(size) for size in shape.split("=")[-1].split("x")]
            operands.append(np.arange(1, np.prod(sizes) + 1, dtype=np.float32).reshape(sizes))
            arguments.append(f"%{name}_{index}: <{shape.split('=')[0]}>")
        inputs += operands
        expected.append(np.asarray(compute(*operands), np.float32))
        lines.append(re.sub(r"%([a-z])\b", rf"%\1_{index}", ops))
        types.append(re.findall(r"<[0-9?x]*>", ops)[-1])
    constants = [f"%c{value} = arith.constant {value} : index" for value in range(6)]
    results = ", ".join(f"%r_{index}" for index in range(len(cases)))
    body = "\n".join([*constants, "%seven = arith.constant 7.0 : f32", *lines])
    source = f"""func.func @main({", ".join(arguments)}) -> ({", ".join(types)}) {{
      {body}
      return {results} : {", ".join(types)}
    }}"""
    for options in ([], ["--reference"]):
        check_model(expand_types(source), inputs, expected, options)


def make_concat(shapes, axis, result):
    types = ", ".join(f"<{shape.split('=')[0]}>" for shape in shapes.split())
    names = ", ".join(f"%{name}" for name in "abc"[: len(shapes.split())])
    ops = f"%r = tensor.concat dim({axis}) {names} : ({types}) -> <{result}>"
    return shapes, ops, lambda *operands: np.concatenate(operands, axis)


def make_pad(shape, low, high, result):
    ops = f"""%r = tensor.pad %a low{low} high{high} {{
      ^bb0(%i: index, %j: index): tensor.yield %seven : f32
    }} : <{shape.split("=")[0]}> to <{result}>"""
    return shape, ops, lambda a: np.pad(a, np.transpose([low, high]), constant_values=7)


def make_contraction(op, shapes, compute=lambda a, b, c: a @ b + c):
    a, b, c = (f"<{shape.split('=')[0]}>" for shape in shapes.split())
    return shapes, f"%r = linalg.{op} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}", compute


def make_reshape(shape, sizes, result):
    list_type = f"tensor<{len(sizes)}xindex>"
    ops = f"""%s = arith.constant dense<{sizes}> : {list_type}
      %r = tensor.reshape %a(%s) : (<{shape.split("=")[0]}>, {list_type}) -> <{result}>"""
    return shape, ops, lambda a: a.reshape(sizes)


def make_slice(shape, offsets_and_sizes, result, compute):
    strides = [1] * len(shape.split("x"))
    types = f"<{shape.split('=')[0]}> to <{result}>"
    return shape, f"%r = tensor.extract_slice %a{offsets_and_sizes}{strides} : {types}", compute


def test_concat_and_pad_of_zero_sizes():
    check_cases(
        make_concat("3x8 0x8", 0, "3x8"),
        make_concat("0x8 3x8 0x8", 0, "?x?"),
        make_concat("0x8 0x8", 0, "0x8"),
        make_concat("0x3 0x2", 1, "0x5"),
        make_concat("0x?=0x3 ?x2=0x2", 1, "?x?"),
        make_concat("?x8=3x8 0x8", 0, "?x8"),
        make_concat("3x8 ?x8=0x8", 0, "3x8"),
        make_pad("0x3", [2, 0], [0, 1], "2x4"),
        make_pad("0x3", [0, 1], [0, 1], "0x5"),
        make_pad("0x?=0x3", [2, 0], [0, 1], "2x?"),
        make_pad("?x3=0x3", [2, 0], [0, 1], "2x4"),
    )


def test_linalg_ops_of_zero_sizes():
    check_cases(
        make_contraction("matmul", "0x3 3x4 0x4"),
        make_contraction("matmul", "2x0 0x4 2x4"),
        make_contraction("matmul", "2x3 3x0 2x0"),
        make_contraction("batch_matmul", "0x40x40 0x40x40 0x40x40"),
        make_contraction("batch_matmul", "9x40x0 9x0x40 9x40x40"),
        make_contraction("conv_2d_nhwc_hwcf", "1x5x5x0 3x3x0x2 1x3x3x2", lambda a, b, c: c),
        (
            "3x0 3",
            """%s = linalg.reduce { arith.addf } ins(%a : <3x0>) outs(%b : <3>) dimensions = [1]
            %r = arith.negf %s : <3>""",
            lambda a, b: -b,
        ),
        ("3x0", "%r = linalg.softmax dimension(1) ins(%a : <3x0>) outs(%a : <3x0>) -> <3x0>", abs),
    )


def test_reshapes_and_slices_of_zero_sizes():
    check_cases(
        (
            "?x0x2=3x0x2",
            "%r = tensor.collapse_shape %a [[0, 1], [2]] : <?x0x2> into <?x2>",
            lambda a: a.reshape(0, 2),
        ),
        make_reshape("0x3", [2, 0, 5], "2x0x5"),
        make_reshape("0x3", [2, 0], "?x?"),
        make_slice("3x4", "[%c3, 0][0, 4]", "0x4", lambda a: a[3:]),
        make_slice("0x4", "[%c0, 1][0, 2]", "0x2", lambda a: a[:, 1:3]),
    )


def test_dynamic_result_types():
    check_cases(
        make_concat("3x8 2x8", 0, "?x?"),
        make_reshape("2x3", [3, 2], "?x?"),
        make_reshape("?x2x?=2x2x3", [3, 2, 2], "?x2x?"),
        make_contraction("matmul", "1x3 3x1 ?x?=1x1"),
        (
            "2x1 ?x?=2x1",
            "%r = linalg.softmax dimension(1) ins(%a : <2x1>) outs(%b : <?x?>) -> <?x?>",
            lambda a, b: np.ones((2, 1)),
        ),
        (
            "2",
            """%x = tensor.cast %a : <2> to <?>
            %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %x) -> <?> {
              %n = tensor.concat dim(0) %s, %s : (<?>, <?>) -> <?>
              scf.yield %n : <?>
            }""",
            lambda a: np.tile(a, 8),
        ),
    )


def test_rank_changing_slices():
    def insert(a, b, batches):
        result = b.copy()
        result[batches, :3, 1, :5] = a
        return result

    shape = "2x3x7x2"
    check_cases(
        make_slice(shape, "[1, 2, %c2, 1][1, 1, 5, 1]", "1x5", lambda a: a[1, 2:, 2:, 1]),
        make_slice(shape, "[1, 2, %c2, 1][1, 1, 5, 1]", "5x1", lambda a: a[1, 2, 2:, 1:]),
        make_slice(shape, "[1, 0, 2, 1][%c1, %c3, 1, %c1]", "?x?x?", lambda a: a[1:, :, 2, 1:]),
        make_slice(shape, "[1, 0, %c2, 1][1, 1, 1, 1]", "", lambda a: a[1, 0, 2, 1]),
        (
            "1x3x5 2x4x2x6",
            """%s = tensor.cast %a : <1x3x5> to <1x?x?>
            %r = tensor.insert_slice %s into %b[1, 0, 1, 0][1, %c3, 1, %c5][1, 1, 1, 1]
                : <1x?x?> into <2x4x2x6>""",
            lambda a, b: insert(a, b, [1]),
        ),
        (
            "1x3x5 2x4x2x6",
            """%s = tensor.cast %a : <1x3x5> to <1x?x?>
            %r = scf.forall (%i) in (2) shared_outs(%o = %b) -> <2x4x2x6> {
              scf.forall.in_parallel {
                tensor.parallel_insert_slice %s into %o[%i, 0, 1, 0][1, %c3, 1, %c5][1, 1, 1, 1]
                    : <1x?x?> into <2x4x2x6>
              }
            }""",
            lambda a, b: insert(a, b, [0, 1]),
        ),
    )


run_tests(globals())
