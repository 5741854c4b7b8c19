"""TOSA's elementwise ops and type conversions, against the specification's pseudocode."""

import math
from itertools import chain

import numpy as np
from harness import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    INF,
    NAN,
    U8,
    U16,
    Case,
    Constant,
    Static,
    check_cases,
    draw_full_range,
    draw_integers,
    for_each_mode,
    make_scalar,
)

SPECIAL = np.array([NAN, INF, -INF, 0.0, -0.0, 1, -1, 0.25, -2.5, 3.5, 12, -12, 1e-30, 3e38], F32)
ROWS, COLUMNS = SPECIAL[:, None], SPECIAL[None, :]
NO_SHIFT = make_scalar(0, I8)


def get_extremes(dtype):
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.min + 1, 0, 1, 2, 77, limits.max - 1, limits.max], dtype)


def clip_to_type(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def compute_extremum(function, lhs, rhs):
    """IEEE 754 orders -0 before +0."""
    zeros = function(np.copysign(1, lhs), np.copysign(1, rhs)) * 0
    return np.where((lhs == 0) & (rhs == 0), zeros, function(lhs, rhs)).astype(lhs.dtype)


def generate_float_functions():
    functions = {
        "ceil": np.ceil,
        "floor": np.floor,
        "abs": np.abs,
        "cos": np.cos,
        "sin": np.sin,
        "exp": np.exp,
        "log": np.log,
        "tanh": np.tanh,
        "erf": np.vectorize(math.erf),
        "reciprocal": lambda x: 1 / x,
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    }
    for name, function in functions.items():
        yield Case(f"tosa.{name}", [SPECIAL], function(SPECIAL.astype(F64)).astype(F32), rtol=1e-6)
    # exp(12) overflows f16, but sigmoid(-12) is a subnormal.
    halves = SPECIAL.astype(F16)
    yield Case("tosa.sigmoid", [halves], functions["sigmoid"](halves.astype(F64)).astype(F16))
    yield Case("tosa.negate", [SPECIAL, make_scalar(0, F32), make_scalar(0, F32)], -SPECIAL)


def generate_float_arithmetic():
    yield Case("tosa.add", [ROWS, COLUMNS], ROWS + COLUMNS)
    yield Case("tosa.sub", [ROWS, COLUMNS], ROWS - COLUMNS)
    yield Case("tosa.mul", [ROWS, COLUMNS, NO_SHIFT], ROWS * COLUMNS)
    yield Case("tosa.pow", [ROWS, COLUMNS], (ROWS.astype(F64) ** COLUMNS).astype(F32), rtol=1e-6)
    yield Case("tosa.equal", [ROWS, COLUMNS], ROWS == COLUMNS)
    yield Case("tosa.equal", [SPECIAL, SPECIAL], ~np.isnan(SPECIAL))
    yield Case("tosa.greater", [ROWS, COLUMNS], ROWS > COLUMNS)
    yield Case("tosa.greater_equal", [ROWS, COLUMNS], ROWS >= COLUMNS)
    yield Case("tosa.select", [ROWS > 0, ROWS, COLUMNS], np.where(ROWS > 0, ROWS, COLUMNS))
    zero = np.zeros_like(SPECIAL)
    yield Case("tosa.mul", [SPECIAL, Constant(zero), Constant(NO_SHIFT.array)], SPECIAL * zero)
    yield Case("tosa.add", [SPECIAL, Constant(zero)], SPECIAL + zero)
    yield Case("tosa.sub", [SPECIAL, Constant(-zero)], SPECIAL - -zero)
    ignore = "nan_mode = #tosa.nan_mode<IGNORE>"
    for name, propagating, ignoring in (("max", np.maximum, np.fmax), ("min", np.minimum, np.fmin)):
        op = f"tosa.{name}imum"
        yield Case(op, [ROWS, COLUMNS], compute_extremum(propagating, ROWS, COLUMNS))
        # Here the specification leaves the sign of a zero open.
        yield Case(op, [ROWS, COLUMNS], ignoring(ROWS, COLUMNS), ignore, atol=1e-45)
    rows, columns = ROWS.astype(F16), COLUMNS.astype(F16)
    yield Case("tosa.maximum", [rows, columns], compute_extremum(np.maximum, rows, columns))
    rows, columns = ROWS.astype(BF16), COLUMNS.astype(BF16)
    yield Case("tosa.add", [rows, columns], (rows.astype(F32) + columns.astype(F32)).astype(BF16))
    bounds = "min_val = -1.5 : f32, max_val = 2.0 : f32"
    yield Case("tosa.clamp", [SPECIAL], np.clip(SPECIAL, -1.5, 2), bounds)
    yield Case("tosa.clamp", [SPECIAL], np.fmin(np.fmax(SPECIAL, -1.5), 2), f"{bounds}, {ignore}")
    bounds = f"min_val = 0xFF800000 : f32, max_val = 0x7F800000 : f32, {ignore}"
    yield Case("tosa.clamp", [SPECIAL], np.fmax(SPECIAL, -INF), bounds)


def generate_integer_arithmetic():
    rows, columns = get_extremes(I32)[:, None], get_extremes(I32)[None, :]
    for name, function in {
        "add": np.add,
        "sub": np.subtract,
        "bitwise_and": np.bitwise_and,
        "bitwise_or": np.bitwise_or,
        "bitwise_xor": np.bitwise_xor,
    }.items():
        yield Case(f"tosa.{name}", [rows, columns], function(rows, columns))
    divisors = np.array([[-7, -2, 1, 3, 2**31 - 1]], I32)
    yield Case("tosa.intdiv", [rows, divisors], np.trunc(rows / divisors).astype(I32))
    yield Case("tosa.mul", [rows, columns, NO_SHIFT], rows * columns)
    shifted = (rows.astype(I64) * columns + (1 << 32)) >> 33
    yield Case("tosa.mul", [rows, columns, make_scalar(33, I8)], shifted.astype(I32))
    yield Case("tosa.abs", [rows[1:]], np.abs(rows[1:]))
    yield Case("tosa.bitwise_not", [rows], ~rows)
    leading_zeros = [32 - int(value).bit_length() for value in rows.view(np.uint32).flat]
    yield Case("tosa.clz", [rows[:, 0]], np.array(leading_zeros, I32))
    for dtype in (I8, U8):
        rows, columns = get_extremes(dtype)[:, None], get_extremes(dtype)[None, :]
        yield Case("tosa.mul", [rows, columns, NO_SHIFT], rows.astype(I32) * columns)
        yield Case("tosa.maximum", [rows, columns], np.maximum(rows, columns))
        yield Case("tosa.minimum", [rows, columns], np.minimum(rows, columns))
        yield Case("tosa.greater", [rows, columns], rows > columns)
        yield Case("tosa.greater_equal", [rows, columns], rows >= columns)
        amounts = np.arange(10, dtype=dtype)[None, :]
        wide = rows.astype(I64)
        yield Case("tosa.logical_left_shift", [rows, amounts], (wide << amounts).astype(dtype))
        logical = (wide & 255) >> amounts
        yield Case("tosa.logical_right_shift", [rows, amounts], logical.astype(dtype))
        for rounds in (False, True):
            shifted = ((wide + rounds * (1 << amounts.astype(I64) >> 1)) >> amounts).astype(dtype)
            attributes = f"round = {str(rounds).lower()}"
            yield Case("tosa.arithmetic_right_shift", [rows, amounts], shifted, attributes)
    signed, unsigned = get_extremes(I8), get_extremes(U8)
    yield Case("tosa.abs", [unsigned], unsigned)
    yield Case("tosa.clamp", [signed], signed.clip(-5, 9), "min_val = -5 : i8, max_val = 9 : i8")
    bounds = "min_val = 2 : ui8, max_val = 200 : ui8"
    yield Case("tosa.clamp", [unsigned], unsigned.clip(2, 200), bounds)
    for input_zp, output_zp in ((0, 0), (-128, 127), (100, -128)):
        operands = [signed, make_scalar(input_zp, I8), make_scalar(output_zp, I8)]
        negated = input_zp - signed.astype(I32) + output_zp
        yield Case("tosa.negate", operands, clip_to_type(negated, I8))
    rows, columns = np.array([[False], [True]]), np.array([[False, True]])
    yield Case("tosa.logical_and", [rows, columns], rows & columns)
    yield Case("tosa.logical_or", [rows, columns], rows | columns)
    yield Case("tosa.logical_xor", [rows, columns], rows ^ columns)
    yield Case("tosa.logical_not", [rows], ~rows)


def generate_tables():
    table, values = draw_full_range((256,), I8), get_extremes(I8)
    yield Case("tosa.table", [values, table], table[values.astype(I32) + 128])
    table, values = draw_integers((513,), I16, -16000, 16000), get_extremes(I16)
    entry, fraction = np.divmod(values.astype(I32) + 32768, 128)
    base, following = table[entry].astype(I32), table[entry + 1].astype(I32)
    yield Case("tosa.table", [values, table], base * 128 + (following - base) * fraction)


def generate_casts():
    for values in (np.array([True, True]), np.array([True, False])):
        for dtype in (I8, F32):
            yield Case("tosa.cast", [values], values.astype(dtype))
    for values in (SPECIAL, np.full(3, 0.25, F32), np.full(3, 256, I32), get_extremes(I8)):
        yield Case("tosa.cast", [values], values != 0)
    limits = [0.5, 1.5, 2.5, -0.5, -1.5, 127.5, -128.5, 255.5, 65504, 2**31, -(2**31), 2**31 - 128]
    floats = np.append(SPECIAL[1:], limits).astype(F32)
    for source, target in ((F32, I8), (F32, U8), (F32, I32), (F16, I16), (F16, I32), (BF16, I32)):
        values = floats.astype(source)
        yield Case("tosa.cast", [values], clip_to_type(np.rint(values.astype(F64)), target))
    yield Case("tosa.cast", [np.full(2, 2.5, F32)], np.full(2, 2, I32))
    yield Case("tosa.cast", [np.full(2, 1e10, F32)], np.full(2, 127, I8))
    for source, target in ((I8, I32), (U8, I32), (I32, I8), (I8, U8), (U8, F32), (I32, F32)):
        yield Case("tosa.cast", [get_extremes(source)], get_extremes(source).astype(target))
    floats = np.append(floats, [NAN, 448, 464, 465]).astype(F32)
    for source, target in ((F32, F16), (F32, BF16), (F16, BF16), (F32, E4M3), (E5M2, E4M3)):
        values = floats.astype(source)
        yield Case("tosa.cast", [values], values.astype(F32).astype(target))


def make_rescale_case(values, dtype, multipliers, shifts, zero_points=(0, 0), mode="SINGLE_ROUND"):
    centered, shifts = values.astype(I64) - zero_points[0], np.array(shifts, I8)
    rounding = 1 << (shifts.astype(I64) - 1)
    if mode == "DOUBLE_ROUND":
        rounding = rounding + (shifts > 31) * np.where(centered >= 0, 1 << 30, -(1 << 30))
    expected = ((centered * multipliers + rounding) >> shifts) + zero_points[1]
    # Upstream's verifier needs a static channel count.
    operands = [Static(values), Static(multipliers), Static(shifts)]
    operands += map(make_scalar, zero_points, (values.dtype, dtype))
    flags = {
        "scale32": multipliers.dtype == I32,
        "per_channel": len(shifts) > 1,
        "input_unsigned": values.dtype.kind == "u",
        "output_unsigned": np.dtype(dtype).kind == "u",
    }
    attributes = ", ".join(f"{name} = {str(flag).lower()}" for name, flag in flags.items())
    attributes += f", rounding_mode = #tosa.rounding_mode<{mode}>"
    return Case("tosa.rescale", operands, clip_to_type(expected, dtype), attributes)


def reinterpret_as_signless(case):
    """TOSA 1.0 spells an unsigned tensor as a signless one, with an attribute."""

    def view_signless(array):
        return array.view(f"i{array.itemsize}")

    operands = [Static(view_signless(operand.array)) for operand in case.operands]
    return Case(case.op, operands, view_signless(case.expected), case.attributes)


def generate_rescales():
    one = np.array([1 << 30], I32)
    sums = np.arange(-300, 300, dtype=I32).reshape(-1, 3)
    multipliers = np.array([1 << 30, 2**31 - 1, 1518500250], I32)
    for mode in ("SINGLE_ROUND", "DOUBLE_ROUND"):
        yield make_rescale_case(sums, I8, multipliers, [32, 31, 33], (0, -7), mode)
    yield make_rescale_case(get_extremes(I32), I32, multipliers[1:2], [62], mode="DOUBLE_ROUND")
    yield make_rescale_case(sums, I16, np.array([32767], I16), [8])
    for case in (
        make_rescale_case(get_extremes(U8), I8, one, [30], (128, 0)),
        make_rescale_case(get_extremes(I8), U8, one, [29], (-3, 200)),
        make_rescale_case(get_extremes(U16), I16, one, [30], (32768, 0)),
        make_rescale_case(get_extremes(I16), U16, one, [30], (0, 32768)),
    ):
        yield from (case, reinterpret_as_signless(case))
    operands = [sums, np.full_like(sums, 1 << 30), np.full_like(sums, 31, I8)]
    mode = "rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>"
    yield Case("tosa.apply_scale", operands, (sums + 1) >> 1, mode)


@for_each_mode
def test_float_ops_follow_the_specification(tmp_path, mode):
    cases = chain(generate_float_functions(), generate_float_arithmetic())
    check_cases(tmp_path, cases, mode)


@for_each_mode
def test_integer_ops_follow_the_specification(tmp_path, mode):
    check_cases(tmp_path, chain(generate_integer_arithmetic(), generate_tables()), mode)


@for_each_mode
def test_conversions_follow_the_specification(tmp_path, mode):
    cases = chain(generate_casts(), generate_rescales())
    check_cases(tmp_path, cases, mode)
