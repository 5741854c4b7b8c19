// Results with known exact values, in both map modes and from the reference.
#include "model.h"

#include <math.h>

enum { ONE = 0x38, MAX_FINITE = 0x7E, NAN_CODE = 0x7F, UNIT_SCALE = 127 };

static variant pipeline_variant;

/// A 2x32 by 32x8 product of E4M3 operands, with ones in B and nothing in the accumulator.
static sennit_tensor run_matmul(model *fp8, sennit_tensor a, int scale_a, int scale_b) {
  return call_model(fp8,
                    (sennit_tensor[]){a, BIT_PATTERNS(SENNIT_E4M3, ONE, 32, 8),
                                      BIT_PATTERNS(SENNIT_I8, scale_a, 2, 1),
                                      BIT_PATTERNS(SENNIT_I8, scale_b, 8, 1), FLOATS(0, 2, 8)});
}

static void test_extreme_scales(void **state) {
  (void)state;
  model *fp8 = open_model("hfusion.mlir", "fp8", pipeline_variant);
  const sennit_tensor ones = BIT_PATTERNS(SENNIT_E4M3, ONE, 2, 32);
  assert_all(run_matmul(fp8, ones, 0, 254), 32);
  assert_all(run_matmul(fp8, BIT_PATTERNS(SENNIT_E4M3, MAX_FINITE, 2, 32), 254, 0), 14336);
  assert_all(run_matmul(fp8, BIT_PATTERNS(SENNIT_E4M3, 0, 2, 32), 254, 254), 0);
  assert_all(run_matmul(fp8, ones, 134, UNIT_SCALE), 4096);
  assert_all(run_matmul(fp8, ones, 255, UNIT_SCALE), NAN);

  ((uint8_t *)ones.data)[40] = NAN_CODE;
  const sennit_tensor result = run_matmul(fp8, ones, UNIT_SCALE, UNIT_SCALE);
  assert_elements(result, 0, 8, 32);
  assert_elements(result, 8, 8, NAN);
}

static sennit_tensor run_sized_matmul(model *fp8, int64_t m, int64_t n, int64_t k, int b,
                                      float acc) {
  const int64_t blocks = (k + 31) / 32;
  return call_model(fp8, (sennit_tensor[]){BIT_PATTERNS(SENNIT_E4M3, ONE, m, k),
                                           BIT_PATTERNS(SENNIT_E4M3, b, k, n),
                                           BIT_PATTERNS(SENNIT_I8, UNIT_SCALE, m, blocks),
                                           BIT_PATTERNS(SENNIT_I8, UNIT_SCALE, n, blocks),
                                           FLOATS(acc, m, n)});
}

static void test_edge_sizes(void **state) {
  (void)state;
  model *fp8 = open_model("hfusion.mlir", "fp8", pipeline_variant);
  assert_all(run_sized_matmul(fp8, 3, 5, 0, ONE, 7), 7);
  assert_int_equal(get_element_count(run_sized_matmul(fp8, 0, 5, 32, ONE, 0)), 0);
  assert_int_equal(get_element_count(run_sized_matmul(fp8, 3, 0, 32, ONE, 0)), 0);
  assert_all(run_sized_matmul(fp8, 3, 5, 33, ONE, 0), 33);
  assert_all(run_sized_matmul(fp8, 20, 5, 9000, 0, 3), 3);
  assert_int_equal(sennit_context_set_threads(fp8->context, 65), SENNIT_OK);
  assert_all(run_sized_matmul(fp8, 1, 8, 32, ONE, 0), 32);
}

static void test_mx_scale_form(void **state) {
  (void)state;
  const sennit_tensor arguments[] = {BIT_PATTERNS(SENNIT_E4M3, ONE, 4, 64),
                                     BIT_PATTERNS(SENNIT_E4M3, ONE, 64, 16),
                                     BIT_PATTERNS(SENNIT_I8, UNIT_SCALE, 4, 2),
                                     BIT_PATTERNS(SENNIT_I8, UNIT_SCALE, 16, 2), FLOATS(1, 4, 16)};
  ((uint8_t *)arguments[2].data)[7] = UNIT_SCALE + 1;
  const sennit_tensor result =
      call_model(open_model("hfusion.mlir", "mx", pipeline_variant), arguments);
  assert_elements(result, 0, 48, 65);
  assert_elements(result, 48, 16, 97);
}

static void test_grid_scale_form(void **state) {
  (void)state;
  const sennit_tensor arguments[] = {
      BIT_PATTERNS(SENNIT_E4M3, ONE, 16, 32), BIT_PATTERNS(SENNIT_E4M3, ONE, 32, 64),
      BIT_PATTERNS(SENNIT_U8, 0, 2, 2), BIT_PATTERNS(SENNIT_U8, 0, 2, 4), FLOATS(0, 16, 64)};
  for (int i = 0; i < 8; ++i) {
    ((uint8_t *)arguments[2].data)[i / 2] = UNIT_SCALE + (i / 2);
    ((uint8_t *)arguments[3].data)[i] = UNIT_SCALE + i;
  }
  const sennit_tensor result =
      call_model(open_model("hfusion.mlir", "grid", pipeline_variant), arguments);
  for (int row = 0; row < 16; ++row)
    for (int block = 0; block < 4; ++block)
      assert_elements(result, (row * 64) + (block * 16), 16,
                      ldexp(16 * (1 + 32), (row / 8 * 2) + block));
}

static void test_group_matmul(void **state) {
  (void)state;
  const sennit_tensor result = call_model(
      open_model("hfusion.mlir", "group", pipeline_variant),
      (sennit_tensor[]){FLOATS(2, 1, 5, 3), FLOATS(3, 4, 5), INTEGER_LIST(4), FLOATS(1, 4, 3)});
  assert_all(result, 30);
}

static void test_byte_storage_formats(void **state) {
  (void)state;
  const int e5m2_one = 0x3C;
  const sennit_tensor halves =
      call_model(open_model("hfusion.mlir", "fp4_bytes", pipeline_variant),
                 (sennit_tensor[]){BIT_PATTERNS(SENNIT_U8, 0x11, 2, 16),
                                   BIT_PATTERNS(SENNIT_I8, e5m2_one, 32, 3),
                                   BIT_PATTERNS(SENNIT_I8, UNIT_SCALE, 2, 1),
                                   BIT_PATTERNS(SENNIT_I8, UNIT_SCALE, 3, 1)});
  assert_all(halves, 16);
}

static void test_narrow_accumulator(void **state) {
  (void)state;
  const int four = 0x48;
  const int thirty_six = 0x61;
  const sennit_tensor result =
      call_model(open_model("hfusion.mlir", "fp8_accumulator", pipeline_variant),
                 (sennit_tensor[]){BIT_PATTERNS(SENNIT_E4M3, ONE, 1, 32),
                                   BIT_PATTERNS(SENNIT_E4M3, ONE, 32, 1),
                                   BIT_PATTERNS(SENNIT_I8, UNIT_SCALE, 1, 1),
                                   BIT_PATTERNS(SENNIT_E4M3, four, 1, 1)});
  assert_same_bits(result, BIT_PATTERNS(SENNIT_E4M3, thirty_six, 1, 1));
}

/// Weights in which every element of expert e is e + 1.
static sennit_tensor make_numbered_experts(int64_t experts, int64_t rows, int64_t columns) {
  const sennit_tensor weights = FLOATS(0, experts, rows, columns);
  for (int64_t i = 0; i < get_element_count(weights); ++i) {
    const int64_t expert = i / (rows * columns);
    ((float *)weights.data)[i] = (float)expert + 1;
  }
  return weights;
}

static void test_expert_counts(void **state) {
  (void)state;
  model *experts = open_model("hfusion.mlir", "experts", pipeline_variant);
  assert_all(
      call_model(experts, (sennit_tensor[]){make_numbered_experts(3, 32, 4), FLOATS(1, 3, 32),
                                            INTEGER_LIST(0, 3, 0), FLOATS(0, 3, 4)}),
      64);

  const sennit_tensor arguments[] = {make_numbered_experts(2, 32, 4), FLOATS(1, 5, 32),
                                     INTEGER_LIST(2, 1), FLOATS(9, 5, 4)};
  sennit_tensor result = call_model(experts, arguments);
  assert_elements(result, 0, 8, 32);
  assert_elements(result, 8, 4, 64);
  assert_elements(result, 12, 8, 9);

  result =
      call_model(open_model("hfusion.mlir", "experts_into_empty", pipeline_variant), arguments);
  assert_elements(result, 8, 4, 64);
  assert_elements(result, 12, 8, 0);
}

/// Expert ids [[0, 0], [0, 1]].
static void test_repeated_expert(void **state) {
  (void)state;
  const sennit_tensor tokens = make_numbered_experts(2, 1, 32);
  const sennit_tensor matrix = {tokens.data, SENNIT_F32, 2, {2, 32}};
  const sennit_tensor result =
      call_model(open_model("sennit.mlir", "gathered", pipeline_variant),
                 (sennit_tensor[]){matrix, tokens, INTEGER_LIST(3, 1), INTEGER_LIST(0, 0, 1, 1)});
  assert_same_bits(result, FLOAT_LIST(32, 32, 64, 128));
}

static void test_partial_scale_block(void **state) {
  (void)state;
  const sennit_tensor scales = FLOATS(1, 2, 1);
  ((float *)scales.data)[1] = 2;
  const sennit_tensor result = call_model(
      open_model("sennit.mlir", "block_scaled", pipeline_variant),
      (sennit_tensor[]){FLOATS(1, 1, 128), BIT_PATTERNS(SENNIT_E4M3, ONE, 130, 128), scales});
  assert_elements(result, 0, 128, 128);
  assert_elements(result, 128, 2, 256);
}

static void test_scale_rules(void **state) {
  (void)state;
  model *trips = open_model("sennit.mlir", "round_trips", pipeline_variant);
  const struct {
    float input, floor, rceil;
    int floor_byte, rceil_byte;
  } rows[] = {{957, 896, 960, 128, 129}, {0, 0, 0, 0, 0}, {INFINITY, NAN, NAN, 255, 255}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; ++i) {
    call_model(trips, (sennit_tensor[]){FLOATS(rows[i].input, 1, 32)});
    assert_all(trips->results[0], rows[i].floor);
    assert_same_bits(trips->results[1], BIT_PATTERNS(SENNIT_U8, rows[i].floor_byte, 1));
    assert_all(trips->results[2], rows[i].rceil);
    assert_same_bits(trips->results[3], BIT_PATTERNS(SENNIT_U8, rows[i].rceil_byte, 1));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_extreme_scales),      TEST(test_edge_sizes),    TEST(test_mx_scale_form),
      TEST(test_grid_scale_form),     TEST(test_group_matmul),  TEST(test_byte_storage_formats),
      TEST(test_narrow_accumulator),  TEST(test_expert_counts), TEST(test_repeated_expert),
      TEST(test_partial_scale_block), TEST(test_scale_rules),
  };
  const char *names[] = {"macro_instr", "core_op", "reference"};
  int failures = 0;
  for (pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant)
    failures += cmocka_run_group_tests_name(names[pipeline_variant], tests, NULL, NULL);
  return failures;
}
