"""TOSA's data layout, image and control-flow ops, against the specification's pseudocode."""

from itertools import chain

import numpy as np
from harness import (
    BF16,
    F32,
    F64,
    I8,
    I32,
    U8,
    Case,
    Shape,
    check_cases,
    draw_full_range,
    draw_integers,
    for_each_mode,
    format_array_attribute,
    make_scalar,
)


def generate_layouts():
    values = draw_full_range((2, 3, 4), U8)
    yield Case("tosa.identity", [values], values)
    other = draw_full_range((2, 5, 4), U8)
    yield Case("tosa.concat", [values, other], np.hstack([values, other]), "axis = 1 : i32")
    padded = np.pad(values, [(0, 1), (2, 0), (1, 3)], constant_values=200)
    yield Case("tosa.pad", [values, Shape([0, 1, 2, 0, 1, 3]), make_scalar(200, U8)], padded)
    for shape in ([6, 4], [4, -1], [3, -1, 1, 2]):
        yield Case("tosa.reshape", [values, Shape(shape)], values.reshape(shape))
    element = np.array([[7]], F32)
    yield Case("tosa.reshape", [element, Shape([])], element.reshape(()))
    yield Case("tosa.reshape", [element.reshape(()), Shape([1, 1])], element)
    yield Case("tosa.reverse", [values], values[:, ::-1], "axis = 1 : i32")
    yield Case("tosa.slice", [values, Shape([1, 0, 1]), Shape([1, 2, -1])], values[1:, :2, 1:])
    yield Case("tosa.tile", [values, Shape([2, 1, 3])], np.tile(values, [2, 1, 3]))
    permutation = format_array_attribute("perms", [2, 0, 1], "i32")
    yield Case("tosa.transpose", [values], values.transpose(2, 0, 1), permutation)
    yield Case("tosa.transpose", [values > 99], values.transpose(2, 0, 1) > 99, permutation)
    indices, batches = np.array([[2, 0], [1, 2]], I32), np.arange(2)[:, None]
    yield Case("tosa.gather", [values, indices], values[batches, indices])
    updates, scattered = draw_full_range((2, 2, 4), U8), values.copy()
    scattered[batches, indices] = updates
    yield Case("tosa.scatter", [values, indices, updates], scattered)


def make_resize_case(image, dtype, mode, scale, offset, border):
    result = image.astype(F64)
    for axis in (1, 2):
        numerator, denominator = scale[2 * axis - 2 : 2 * axis]
        size = image.shape[axis]
        extent = (size - 1) * numerator - offset[axis - 1] + border[axis - 1]
        coordinates = np.arange(extent // denominator + 1) * denominator + offset[axis - 1]
        index, remainder = np.divmod(coordinates, numerator)
        low, high = (result.take(index + step, axis, mode="clip") for step in (0, 1))
        remainder = remainder.reshape([-1] + [1] * (3 - axis))
        if mode == "NEAREST_NEIGHBOR":
            result = np.where(2 * remainder >= numerator, high, low)
        else:
            result = low * (numerator - remainder) + high * remainder
            result /= 1 if image.dtype.kind in "iu" else numerator
    operands = [image, Shape(scale), Shape(offset), Shape(border)]
    attributes = f"mode = #tosa.resize_mode<{mode}>"
    return Case("tosa.resize", operands, result.astype(dtype), attributes, atol=1e-4)


def generate_resizes():
    image = draw_full_range((2, 3, 5, 2), I8)
    for geometry in (([4, 2, 6, 2], [-1, -2], [1, 2]), ([3, 2, 2, 3], [1, 1], [-1, -1])):
        yield make_resize_case(image, I32, "BILINEAR", *geometry)
        yield make_resize_case(image, I8, "NEAREST_NEIGHBOR", *geometry)
        yield make_resize_case(image.astype(F32), F32, "BILINEAR", *geometry)
    half_pixel = ([4, 2, 4, 2], [-1, -1], [1, 1])
    yield make_resize_case(image.view(U8), I32, "BILINEAR", *half_pixel)
    yield make_resize_case(image.astype(BF16), BF16, "BILINEAR", *half_pixel)
    yield make_resize_case(image[:, :1, :1], I32, "BILINEAR", *half_pixel)
    # The identity scale still multiplies integers by the numerators.
    yield make_resize_case(image, I32, "BILINEAR", [2, 2, 3, 3], [0, 0], [0, 0])


IF = """$result = "tosa.cond_if"($0, $1, $2) ({
^bb0($a: $type1, $b: $type2):
  $sum = tosa.add $a, $b : ($type1, $type2) -> $result_type
  tosa.yield $sum : $result_type
}, {
^bb0($c: $type1, $d: $type2):
  tosa.yield $d : $type2
}) : ($type0, $type1, $type2) -> $result_type"""

DOUBLE_WHILE_BELOW = """$result:2 = "tosa.while_loop"($0, $1) ({
^bb0($a: $type0, $b: $type1):
  $largest = tosa.reduce_max $a {axis = 0 : i32} : ($type0) -> tensor<1xf32>
  $continues = tosa.greater $b, $largest : ($type1, tensor<1xf32>) -> tensor<1xi1>
  tosa.yield $continues : tensor<1xi1>
}, {
^bb0($c: $type0, $d: $type1):
  $doubled = tosa.add $c, $c : ($type0, $type0) -> $type0
  tosa.yield $doubled, $d : $type0, $type1
}) : ($type0, $type1) -> ($result_type)"""

UNRANKED_CHAIN = """$sum = tosa.add $0, $0 : ($type0, $type0) -> tensor<*xf32>
$rows = tosa.reduce_sum $sum {axis = 1 : i32} : (tensor<*xf32>) -> tensor<?x?xf32>
$result = tosa.sub $sum, $rows : (tensor<*xf32>, tensor<?x?xf32>) -> $result_type"""

COMPUTED_SHAPE = """$rows = tosa.dim $0 {axis = 0 : i32} : ($type0) -> !tosa.shape<1>
$columns = tosa.dim $0 {axis = 1 : i32} : ($type0) -> !tosa.shape<1>
$half = tosa.div_floor_shape $columns, $1 : ($type1, $type1) -> $type1
$double = tosa.mul_shape $rows, $1 : ($type1, $type1) -> $type1
$shape = tosa.concat_shape $double, $half : ($type1, $type1) -> !tosa.shape<2>
$result = tosa.reshape $0, $shape : ($type0, !tosa.shape<2>) -> $result_type"""


def generate_programs():
    lhs, rhs = np.array([1, 2, 3], F32), np.array([10, 20, 30], F32)
    yield Case(IF, [make_scalar(True, bool), lhs, rhs], lhs + rhs)
    yield Case(IF, [np.array(False), lhs, rhs], rhs)
    yield Case(DOUBLE_WHILE_BELOW, [lhs, rhs[2:]], (16 * lhs, rhs[2:]))
    matrix = draw_integers((3, 4), F32, 1, 9)
    yield Case(UNRANKED_CHAIN, [matrix], 2 * (matrix - matrix.sum(1, keepdims=True)))
    yield Case(COMPUTED_SHAPE, [matrix, Shape([2])], matrix.reshape(6, 2))


def generate_empty_tensors():
    empty, row = np.zeros((0, 3), F32), np.ones((1, 3), F32)
    yield Case("tosa.add", [empty, row], empty)
    yield Case("tosa.cast", [empty], empty.astype(U8))
    yield Case("tosa.concat", [empty, row, empty], row, "axis = 0 : i32")
    yield Case("tosa.pad", [empty, Shape([1, 0, 0, 0]), make_scalar(1, F32)], row)
    yield Case("tosa.reduce_sum", [empty], 0 * row, "axis = 0 : i32")
    yield Case("tosa.reshape", [empty, Shape([3, 0])], empty.T)
    yield Case("tosa.transpose", [empty], empty.T, format_array_attribute("perms", [1, 0], "i32"))
    operands = [empty.T[None], empty[None], make_scalar(0, F32), make_scalar(0, F32)]
    yield Case("tosa.matmul", operands, np.zeros((1, 3, 3), F32))


@for_each_mode
def test_data_movement_follows_the_specification(tmp_path, mode):
    check_cases(tmp_path, chain(generate_layouts(), generate_resizes(), generate_programs()), mode)


@for_each_mode
def test_empty_tensors_are_accepted(tmp_path, mode):
    check_cases(tmp_path, generate_empty_tensors(), mode)
