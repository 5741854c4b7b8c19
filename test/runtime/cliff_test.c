// Ordinary tiny values keep the accuracy promise without the f64 fallback.
#include "reference.h"

#include "core/support.h"

enum { COLUMN_COUNT = 21, K_SIZE = 160 };

static const sennit_format mxfp4 = {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 32};
static const sennit_format int8 = {SENNIT_I8, SENNIT_F32, 1, 32};

typedef struct operand_pair {
  sennit_activations activations;
  sennit_operand weights;
} operand_pair;

static operand_pair make_pair(sennit_format activations, sennit_format weights, int64_t row_count) {
  const operand_pair pair = {{make_operand(activations, 1, row_count, K_SIZE, LAYOUT_ROW_MAJOR)},
                             make_operand(weights, 1, COLUMN_COUNT, K_SIZE, LAYOUT_ROW_MAJOR)};
  fill_operand(&pair.activations.operand, FILL_GAUSSIAN);
  fill_operand(&pair.weights, FILL_GAUSSIAN);
  return pair;
}

static void check_pair(const operand_pair *pair, bool expects_fallback) {
  const sennit_result result = make_result(SENNIT_F32, pair->activations.operand.rows, COLUMN_COUNT,
                                           LAYOUT_ROW_MAJOR, false);
  sennit_context_set_profiling(context, true);
  sennit_enter_op(context, "matmul");
  check_matmul(&pair->activations, &pair->weights, &result, FILL_ADVERSARIAL);
  sennit_enter_op(context, NULL);
  int64_t op_count;
  const sennit_op_profile *ops = sennit_context_profile(context, &op_count);
  assert_int_equal(op_count, 1);
  assert_int_equal(strstr(ops->kernel, "wide_f64") != NULL, expects_fallback);
}

static void test_tiny_activations_need_no_fallback(void **state) {
  (void)state;
  for (int64_t row_count = 1; row_count < 20; row_count += 14) {
    operand_pair pair = make_pair((sennit_format){SENNIT_F32}, mxfp4, row_count);
    set_element_code(&pair.activations.operand, 0, 0, 9, sennit_float_to_bits(1e-35f));
    check_pair(&pair, false);
    pair = make_pair((sennit_format){SENNIT_BF16}, mxfp4, row_count);
    set_element_code(&pair.activations.operand, 0, 0, 9, 1);
    check_pair(&pair, false);
    pair = make_pair(int8, mxfp4, row_count);
    set_scale_code(&pair.activations.operand, 0, 0, 32, sennit_float_to_bits(1e-22f));
    set_scale_code(&pair.activations.operand, 0, 0, 64, sennit_float_to_bits(1e-42f));
    check_pair(&pair, false);
  }
}

static void test_dead_rows_and_zero_blocks_need_no_fallback(void **state) {
  (void)state;
  for (int round = 0; round < 8; ++round) {
    const sennit_format weights = round & 4 ? int8 : mxfp4;
    const operand_pair pair =
        make_pair(round & 2 ? int8 : (sennit_format){SENNIT_BF16}, weights, round & 1 ? 15 : 1);
    for (int64_t k = 0; k < K_SIZE; ++k) {
      set_scale_code(&pair.weights, 0, COLUMN_COUNT - 1, k,
                     round & 4 ? sennit_float_to_bits(1e-33f) : (uint32_t)k / 32 * 5);
      if (k % 96 < 32) {
        set_element_code(&pair.weights, 0, 3, k, 0);
        set_scale_code(&pair.weights, 0, 3, k, 0);
      }
    }
    check_pair(&pair, false);
  }
}

/// The only weights other than zero meet the tiny activation, and a scale magnifies its underflow.
static void test_underflow_that_matters_takes_the_fallback(void **state) {
  (void)state;
  const operand_pair pair = make_pair((sennit_format){SENNIT_F32}, mxfp4, 1);
  fill_constant(&pair.weights, 0, 127 + 50);
  set_element_code(&pair.weights, 0, 2, 9, 1);
  set_element_code(&pair.activations.operand, 0, 0, 9, 1);
  check_pair(&pair, true);
}

/// A dead row's scales are stored much larger than they are.
static void test_overflow_in_a_dead_row_takes_the_fallback(void **state) {
  (void)state;
  const operand_pair pair = make_pair((sennit_format){SENNIT_F32}, mxfp4, 15);
  fill_constant(&pair.weights, 6, 127 - 60);
  set_element_code(&pair.activations.operand, 0, 0, 9, sennit_float_to_bits(1e35f));
  check_pair(&pair, true);
}

int run_cliff_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_tiny_activations_need_no_fallback),
      TEST(test_dead_rows_and_zero_blocks_need_no_fallback),
      TEST(test_underflow_that_matters_takes_the_fallback),
      TEST(test_overflow_in_a_dead_row_takes_the_fallback),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
