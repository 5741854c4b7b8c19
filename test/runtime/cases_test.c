// Every element bit pattern, every scale byte, and edge cases of the MX formats.
#include "reference.h"

#include <math.h>
#include <string.h>

/// One row count for the GEMV kernels, and one for the GEMM kernels.
static const int64_t row_counts[] = {1, 17};
static const sennit_type mx_types[] = {SENNIT_E4M3, SENNIT_E5M2,       SENNIT_E2M3,  SENNIT_E3M2,
                                       SENNIT_E2M1, SENNIT_E2M1_PAIRS, SENNIT_MXINT8};

static sennit_operand make_constant(sennit_format format, int64_t row_count, int64_t k_size,
                                    double element, uint32_t scale) {
  const sennit_operand operand = make_operand(format, 1, row_count, k_size, LAYOUT_ROW_MAJOR);
  fill_constant(&operand, element, scale);
  return operand;
}

static sennit_operand make_mx_constant(sennit_type type, int64_t row_count, double element,
                                       uint32_t scale) {
  return make_constant(sennit_mx_format(type), row_count, 32, element, scale);
}

static sennit_result run_matmul(sennit_operand lhs, sennit_operand rhs) {
  const sennit_result result = make_result(SENNIT_F32, lhs.rows, rhs.rows, LAYOUT_ROW_MAJOR, false);
  ASSERT_OK(sennit_matmul(context, &(sennit_activations){lhs}, &rhs, &result));
  return result;
}

static void assert_row_equals(const sennit_result *result, int64_t row, double expected) {
  for (int64_t column = 0; column < result->columns; ++column) {
    const double actual = get_result_value(result, row, column);
    if (isnan(expected) ? !isnan(actual) : actual != expected)
      fail_msg("[%d][%d] is %g, not %g", (int)row, (int)column, actual, expected);
  }
}

static void assert_all_equal(sennit_result result, double expected) {
  for (int64_t row = 0; row < result.rows; ++row)
    assert_row_equals(&result, row, expected);
  free_guarded_buffers();
}

static void check_exact(sennit_operand lhs, sennit_operand rhs) {
  const sennit_result result = make_result(SENNIT_F32, lhs.rows, rhs.rows, LAYOUT_ROW_MAJOR, false);
  check_matmul(&(sennit_activations){lhs}, &rhs, &result, FILL_INTEGERS);
}

/// Row i holds code `first + i` at one index. Non-finite values are tested separately, since they
/// send their whole panel to the f64 fallback.
static sennit_operand make_diagonal_codes(sennit_type type, uint32_t first, int64_t row_count,
                                          bool finite_only) {
  const sennit_operand operand = make_mx_constant(type, row_count, 0, 127);
  for (int64_t row = 0; row < row_count; ++row) {
    const uint32_t code = (first + (uint32_t)row) % get_code_count(type);
    if (!finite_only || isfinite(decode_value(type, code)))
      set_element_code(&operand, 0, row, (row + first) % 32, code);
  }
  return operand;
}

static void test_every_element_code_is_exact(void **state) {
  (void)state;
  const sennit_format other_formats[] = {
      {SENNIT_F32}, {SENNIT_BF16}, sennit_mx_format(SENNIT_MXINT8)};
  for (int64_t i = 0; i < COUNT_OF(mx_types) * COUNT_OF(other_formats); ++i) {
    const sennit_type type = mx_types[i / COUNT_OF(other_formats)];
    const sennit_format other_format = other_formats[i % COUNT_OF(other_formats)];
    for (int variant = 0; variant < 3; ++variant)
      check_exact(make_constant(other_format, row_counts[variant % 2], 32, 1, 127),
                  make_diagonal_codes(type, 0, get_code_count(type), variant < 2));
    check_exact(make_diagonal_codes(type, 0, get_code_count(type), false),
                make_constant(other_format, 2, 32, 1, 127));
    free_guarded_buffers();
  }
}

static void test_every_scale_byte_is_exact(void **state) {
  (void)state;
  const sennit_type types[] = {SENNIT_E4M3, SENNIT_E2M1_PAIRS};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    const sennit_type type = types[byte % 2], other = types[byte / 2 % 2];
    for (int64_t i = 0; i < (is_emulated ? 1 : 2); ++i) {
      const int64_t row_count = row_counts[(i + byte / 4) % 2];
      const double expected = byte == 255 ? NAN : 32 * 1.5 * 6;
      const uint32_t opposite = byte == 255 ? 127 : 254 - byte;
      assert_all_equal(run_matmul(make_mx_constant(type, row_count, 1.5, byte),
                                  make_mx_constant(other, 3, 6, opposite)),
                       expected);
      assert_all_equal(run_matmul(make_mx_constant(type, row_count, 1.5, opposite),
                                  make_mx_constant(other, 3, 6, byte)),
                       expected);
      const double inverse = ldexp(1, 127 - (int)opposite);
      assert_all_equal(
          run_matmul(make_constant((sennit_format){SENNIT_BF16}, row_count, 32, inverse, 0),
                     make_mx_constant(type, 3, 6, opposite)),
          32 * 6);
    }
  }
}

static void test_extreme_scales_are_exact(void **state) {
  (void)state;
  const sennit_type e4m3 = SENNIT_E4M3;
  for (int64_t i = 0; i < COUNT_OF(row_counts); ++i) {
    const int64_t row_count = row_counts[i];
    assert_all_equal(
        run_matmul(make_mx_constant(e4m3, row_count, 1, 0), make_mx_constant(e4m3, 8, 1, 254)), 32);
    assert_all_equal(
        run_matmul(make_mx_constant(e4m3, row_count, 448, 254), make_mx_constant(e4m3, 8, 1, 0)),
        14336);
    assert_all_equal(
        run_matmul(make_mx_constant(e4m3, row_count, 0, 254), make_mx_constant(e4m3, 8, 1, 254)),
        0);
    assert_all_equal(
        run_matmul(make_mx_constant(e4m3, row_count, 1, 134), make_mx_constant(e4m3, 8, 1, 127)),
        4096);
    assert_all_equal(
        run_matmul(make_mx_constant(e4m3, row_count, 0, 255), make_mx_constant(e4m3, 8, 1, 127)),
        NAN);
    assert_all_equal(
        run_matmul(make_mx_constant(e4m3, row_count, 1, 127), make_mx_constant(e4m3, 8, 0, 255)),
        NAN);
    assert_all_equal(run_matmul(make_mx_constant(SENNIT_E2M1_PAIRS, row_count, 0.5, 127),
                                make_mx_constant(e4m3, 8, 1, 127)),
                     16);
  }
}

/// Unscaled values that would underflow or overflow if accumulated before the weights' scale.
static void test_extreme_activations_are_exact(void **state) {
  (void)state;
  const sennit_format bf16 = {SENNIT_BF16}, f32 = {SENNIT_F32};
  for (int64_t i = 0; i < COUNT_OF(row_counts); ++i) {
    const int64_t row_count = row_counts[i];
    assert_all_equal(run_matmul(make_constant(bf16, row_count, 32, 0x1p-130, 0),
                                make_mx_constant(SENNIT_E4M3, 8, 1, 167)),
                     0x1p-85);
    assert_all_equal(run_matmul(make_constant(f32, row_count, 32, 0x1p-149, 0),
                                make_mx_constant(SENNIT_E4M3, 8, 0x1p-9, 177)),
                     0x1p-103);
    assert_all_equal(run_matmul(make_constant(bf16, row_count, 32, 0x1p126, 0),
                                make_mx_constant(SENNIT_E5M2, 8, 1024, 87)),
                     0x1p101);
    assert_all_equal(run_matmul(make_constant(bf16, row_count, 32, 0x1p40, 0),
                                make_constant(bf16, 8, 32, 0x1p-130, 0)),
                     0x1p-85);
  }
}

static void test_nan_affects_only_its_row(void **state) {
  (void)state;
  const sennit_operand lhs = make_mx_constant(SENNIT_E4M3, 17, 1, 127);
  set_element_code(&lhs, 0, 2, 5, 0x7F);
  const sennit_result result = run_matmul(lhs, make_mx_constant(SENNIT_E4M3, 8, 1, 127));
  for (int64_t row = 0; row < lhs.rows; ++row)
    assert_row_equals(&result, row, row == 2 ? NAN : 32);
}

static void test_zero_blocks_stay_on_the_fast_path(void **state) {
  (void)state;
  sennit_context_set_profiling(context, true);
  sennit_enter_op(context, "zeros");
  assert_all_equal(run_matmul(make_mx_constant(SENNIT_E4M3, 17, 0, 0),
                              make_mx_constant(SENNIT_E2M1_PAIRS, 8, 0, 0)),
                   0);
  sennit_enter_op(context, "extremes");
  assert_all_equal(
      run_matmul(make_mx_constant(SENNIT_E4M3, 17, 1, 0), make_mx_constant(SENNIT_E4M3, 8, 1, 254)),
      32);
  sennit_enter_op(context, NULL);
  int64_t count;
  const sennit_op_profile *ops = sennit_context_profile(context, &count);
  assert_int_equal(count, 2);
  const sennit_format lhs = sennit_mx_format(SENNIT_E4M3);
  const sennit_format rhs = sennit_mx_format(SENNIT_E2M1_PAIRS);
  assert_string_equal(ops[0].kernel, sennit_kernel_name(context, &lhs, &rhs, 17, 64));
  assert_true(ops[0].operations == 2 * 17 * 8 * 32 && ops[0].bytes == 17 * 33 + 8 * 17);
  assert_string_equal(ops[1].kernel, "wide_f64");
}

static sennit_result make_constant_result(int64_t row_count, int64_t column_count, double value) {
  const sennit_result result =
      make_result(SENNIT_F32, row_count, column_count, LAYOUT_ROW_MAJOR, true);
  for (int64_t i = 0; i < row_count * column_count; ++i)
    set_result_value(&result, i / column_count, i % column_count, value);
  return result;
}

static void test_accumulator_is_added_once(void **state) {
  (void)state;
  const sennit_format format = sennit_mx_format(SENNIT_E4M3);
  sennit_context_set_blocking(context, (sennit_blocking){.depth = 32});
  for (int64_t k_size = 0; k_size <= 128; k_size += 128) {
    const sennit_operand weights = make_constant(format, 8, k_size, 0, 127);
    const sennit_result result = make_constant_result(17, 8, 7);
    ASSERT_OK(sennit_matmul(context,
                            &(sennit_activations){make_constant(format, 17, k_size, 1, 127)},
                            &weights, &result));
    assert_all_equal(result, 7);
  }
}

static void test_counts_select_experts(void **state) {
  (void)state;
  const sennit_format f32 = {SENNIT_F32};
  const sennit_operand weights = make_operand(f32, 3, 4, 32, LAYOUT_COLUMN_MAJOR);
  for (int64_t i = 0; i < (int64_t)3 * 4 * 32; ++i)
    set_element_code(&weights, i / 128, i / 32 % 4, i % 32,
                     encode_nearest(SENNIT_F32, (double)(i >> 7) + 1));
  const int32_t counts[][3] = {{0, 3, 0}, {2, 1, 0}};
  const double expected[][5] = {{73, 73, 73, 9, 9}, {41, 41, 73, 9, 9}};
  for (int i = 0; i < 2; ++i) {
    const sennit_activations activations = {make_constant(f32, 5, 32, 1, 0),
                                            {counts[i], SENNIT_I32, 3, 1}};
    const sennit_result result = make_constant_result(5, 4, 9);
    ASSERT_OK(sennit_matmul(context, &activations, &weights, &result));
    for (int row = 0; row < 5; ++row)
      assert_row_equals(&result, row, expected[i][row]);
  }
}

static void test_thread_count_may_exceed_work_items(void **state) {
  (void)state;
  ASSERT_OK(sennit_context_set_threads(context, 65));
  assert_all_equal(run_matmul(make_mx_constant(SENNIT_E4M3, 1, 1, 127),
                              make_mx_constant(SENNIT_E4M3, 8, 1, 127)),
                   32);
}

static void test_partial_128_block_has_its_own_scale(void **state) {
  (void)state;
  const sennit_operand weights = make_constant((sennit_format){SENNIT_E4M3, SENNIT_F32, 128, 128},
                                               130, 128, 1, encode_nearest(SENNIT_F32, 1));
  set_scale_code(&weights, 0, 128, 0, encode_nearest(SENNIT_F32, 2));
  const sennit_result result =
      run_matmul(make_constant((sennit_format){SENNIT_F32}, 1, 128, 1, 0), weights);
  for (int64_t column = 0; column < 130; ++column)
    assert_true(get_result_value(&result, 0, column) == (column < 128 ? 128 : 256));
}

/// The largest products would saturate an instruction that adds pairs in 16 bits.
static void test_extreme_integers_do_not_saturate(void **state) {
  (void)state;
  const sennit_format int8 = {SENNIT_I8}, mxfp4 = sennit_mx_format(SENNIT_E2M1_PAIRS);
  for (int64_t i = 0; i < 2 * COUNT_OF(row_counts); ++i) {
    const sennit_operand lhs = make_constant(int8, row_counts[i / 2], 288, 0, 0);
    memset(lhs.elements.data, 0x80, (size_t)(lhs.rows * lhs.depth));
    const sennit_operand rhs =
        make_constant(i % 2 ? sennit_mx_format(SENNIT_I8) : mxfp4, 3, 288, 127, 130);
    if (i % 2 == 0)
      set_scale_code(&rhs, 0, 0, 0, 127);
    check_exact(lhs, rhs);
  }
}

int run_case_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_every_element_code_is_exact),
      TEST(test_every_scale_byte_is_exact),
      TEST(test_extreme_scales_are_exact),
      TEST(test_extreme_activations_are_exact),
      TEST(test_extreme_integers_do_not_saturate),
      TEST(test_nan_affects_only_its_row),
      TEST(test_zero_blocks_stay_on_the_fast_path),
      TEST(test_accumulator_is_added_once),
      TEST(test_counts_select_experts),
      TEST(test_thread_count_may_exceed_work_items),
      TEST(test_partial_128_block_has_its_own_scale),
  };
  return cmocka_run_group_tests_name("cases", tests, NULL, NULL);
}
