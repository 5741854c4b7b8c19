"""TOSA programs that Sennit refuses, when it compiles them or when they run."""

import numpy as np
import pytest
from harness import F32, I32, Case, Shape, check_error, make_scalar

FLOATS, INTEGERS = np.ones((2, 3), F32), np.ones((2, 3), I32)
ONE = make_scalar(1, F32)
CUSTOM = 'operator_name = "a", domain_name = "b", implementation_attrs = ""'
GATHER = Case("tosa.gather", [FLOATS[None], np.array([[-1]], I32)], FLOATS[None, :1])

ERRORS = {
    "'tosa.custom' op cannot be lowered": Case("tosa.custom", [FLOATS], FLOATS, CUSTOM),
    "'tosa.exp' op does not support the element type i32": Case("tosa.exp", [INTEGERS], INTEGERS),
    "cannot broadcast size 3 to 2 in dimension 0": Case(
        "tosa.add", [FLOATS[0, :2], FLOATS[0]], FLOATS[0]
    ),
    "requires input1_zp to be 0": Case("tosa.negate", [FLOATS, ONE, ONE], FLOATS),
    "divides by zero": Case("tosa.intdiv", [INTEGERS, 0 * INTEGERS], INTEGERS),
    "index -1 is out of bounds for size 2": GATHER,
    "expected the element count 4, got 6": Case("tosa.reshape", [FLOATS, Shape([4])], FLOATS[0]),
    "slice of 2 from 1 is out of bounds for size 2": Case(
        "tosa.slice", [FLOATS, Shape([1, 0]), Shape([2, 3])], FLOATS
    ),
}


@pytest.mark.parametrize("message", ERRORS)
def test_error_names_its_cause(tmp_path, message):
    check_error(tmp_path, ERRORS[message], message, mode="dynamic")
