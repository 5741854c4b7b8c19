"""Arith and math ops whose values upstream's folders, patterns or expansions would change."""

from itertools import chain

import numpy as np
import pytest
from harness import (
    BF16,
    E8M0,
    F16,
    F32,
    F64,
    I8,
    I32,
    I64,
    INF,
    NAN,
    U8,
    Case,
    Constant,
    check_cases,
)

BASES = np.array([NAN, INF, -INF, 0.0, -0.0, 1, -1, 0.3, -2.5, 7.1, 1e-30, 1e10, -3e38], F32)

ROUNDED_TWICE = """$wide = arith.sitofp $0 : $type0 to tensor<2xf32>
$result = arith.truncf $wide : tensor<2xf32> to $result_type"""

TRUNCATED_INDEX = """$index = arith.index_cast $0 : $type0 to tensor<2xindex>
$byte = arith.CAST $index : tensor<2xindex> to tensor<2xi8>
$extended = arith.CAST $byte : tensor<2xi8> to tensor<2xindex>
$result = arith.index_cast $extended : tensor<2xindex> to $result_type"""


def make_power_case(op, bases, exponent, exponent_type, rtol):
    exponents = np.full(bases.shape, exponent, exponent_type)
    # With an array of exponents, NumPy calls pow and takes no shortcut through sqrt.
    expected = np.power(bases.astype(F64), exponents.astype(F64)).astype(bases.dtype)
    return Case(op, [bases, Constant(exponents)], expected, rtol=rtol)


def generate_powers():
    for exponent in (0, 1, 2, 3, 8, -1, -2, 0.5, -0.5, 0.75, 1.5):
        yield make_power_case("math.powf", BASES, exponent, F32, 1e-6)
    for exponent in (3, -8):
        yield make_power_case("math.fpowi", BASES, exponent, I32, 1e-6)
    for dtype in (BF16, F16):
        # The cubes are exact in f32, so they must be rounded once.
        yield make_power_case("math.powf", np.arange(129, 256).astype(dtype) / 128, 3, dtype, 0)
    integers = np.arange(-5, 6, dtype=I32)
    yield Case("math.ipowi", [integers, Constant(np.full_like(integers, 5))], integers**5)


def generate_casts():
    # f32 rounds this integer down to a tie of bf16.
    integers = np.array([2**24 + 2**16 + 1, 5], I32)
    yield Case(ROUNDED_TWICE, [integers], np.array([2**24, 5], BF16))
    integers = np.array([300, 200], I64)
    for name, dtype in (("index_cast", I8), ("index_castui", U8)):
        text = TRUNCATED_INDEX.replace("CAST", name)
        yield Case(text, [integers], integers.astype(dtype).astype(I64))
    for codes in ([255, 255], [0, 127, 254, 255]):
        scales = np.array(codes, U8).view(E8M0)
        yield Case("arith.extf", [scales], scales.astype(F32))


def generate_signed_zeros():
    lhs, rhs = np.array([0.0, -0.0, -0.0, NAN, 1], F32), np.array([-0.0, 0.0, -0.0, 1, NAN], F32)
    yield Case("arith.maximumf", [lhs, rhs], np.array([0.0, 0.0, -0.0, NAN, NAN], F32))
    yield Case("arith.minimumf", [lhs, rhs], np.array([-0.0, -0.0, -0.0, NAN, NAN], F32))
    yield Case("math.atan2", [lhs, rhs], np.arctan2(lhs, rhs), rtol=1e-6)


@pytest.mark.parametrize("mode", ["static", "constant", "reference"])
def test_optimization_keeps_values(tmp_path, mode):
    cases = chain(generate_powers(), generate_casts(), generate_signed_zeros())
    check_cases(tmp_path, cases, mode)
