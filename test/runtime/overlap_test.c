// Outputs that share memory with other arguments are rejected, and interleaved views are not.
#include "format/overlap.h"
#include "reference.h"
#include "sennit/gemm.h"
#include "sennit/routing.h"

#include <string.h>

enum { ARENA_BYTES = 1024, SIDE = 8 };

static sennit_footprint make_random_footprint(const char *arena) {
  sennit_footprint footprint = {"view", arena + ARENA_BYTES / 2 + get_random_int(-12, 12),
                                1 << get_random_int(0, 2)};
  for (int i = 0; i < 3; ++i) {
    footprint.counts[i] = get_random_int(0, 15) ? get_random_int(1, 4) : 0;
    footprint.strides[i] = get_random_int(-12, 12);
  }
  return footprint;
}

/// Adds to `uses` how often the footprint covers each byte of the arena.
static void count_uses(const sennit_footprint *view, const char *arena, int *uses) {
  const int64_t *counts = view->counts, *strides = view->strides;
  for (int64_t i = 0; i < counts[0] * counts[1] * counts[2]; ++i) {
    const int64_t unit = i % counts[0] * strides[0] + i / counts[0] % counts[1] * strides[1] +
                         i / counts[0] / counts[1] * strides[2];
    for (int64_t byte = 0; byte < view->unit_bytes; ++byte)
      ++uses[(const char *)view->data - arena + unit * view->unit_bytes + byte];
  }
}

static void test_overlap_matches_enumeration(void **state) {
  (void)state;
  static const char arena[ARENA_BYTES];
  int outcomes[2] = {0};
  for (int iteration = 0; iteration < (is_emulated ? 300 : 5000); ++iteration) {
    const sennit_footprint views[2] = {make_random_footprint(arena), make_random_footprint(arena)};
    int uses[2][ARENA_BYTES] = {0};
    count_uses(&views[0], arena, uses[0]);
    count_uses(&views[1], arena, uses[1]);
    bool is_shared = false, is_repeated = false;
    for (int i = 0; i < ARENA_BYTES; ++i) {
      is_shared |= uses[0][i] && uses[1][i];
      is_repeated |= uses[0][i] > 1;
    }
    assert_int_equal(sennit_has_overlap(&views[0], &views[1]), is_shared);
    assert_int_equal(sennit_check_overlap(context, views, 1, 1) != SENNIT_OK, is_repeated);
    ++outcomes[is_shared];
  }
  assert_true(outcomes[0] > 50 && outcomes[1] > 50);
}

static void test_gemm_updates_a_block_of_its_own_matrix(void **state) {
  (void)state;
  float values[2 * SIDE][2 * SIDE];
  for (int i = 0; i < 4 * SIDE * SIDE; ++i)
    values[i / (2 * SIDE)][i % (2 * SIDE)] = 2;
  const sennit_matrix a = {&values[SIDE][0], SENNIT_F32, SIDE, SIDE, 2 * SIDE, 1};
  sennit_matrix b = a, c = a;
  b.data = &values[0][SIDE];
  c.data = &values[SIDE][SIDE];
  ASSERT_OK(sennit_gemm(context, -1, &a, &b, 1, &c, NULL));
  for (int i = 0; i < SIDE * SIDE; ++i)
    assert_true(values[SIDE + i / SIDE][SIDE + i % SIDE] == 2 - 4 * SIDE);
  ASSERT_FAILS(sennit_gemm(context, 1, &a, &b, 0, &c, &(sennit_gemm_options){.bias = c}),
               "C overlaps that of the bias");
  c.data = &values[SIDE][SIDE - 1];
  ASSERT_FAILS(sennit_gemm(context, 1, &a, &b, 0, &c, NULL), "C overlaps that of A");
  c.data = &values[SIDE - 1][SIDE];
  ASSERT_FAILS(sennit_gemm(context, 1, &a, &b, 0, &c, NULL), "C overlaps that of B");
  c = (sennit_matrix){&values[SIDE][SIDE], SENNIT_F32, SIDE, SIDE, 1, 1};
  ASSERT_FAILS(sennit_gemm(context, 1, &a, &b, 0, &c, NULL), "C overlaps itself");
}

static void test_matmul_packing_and_quantizing_reject_overlap(void **state) {
  (void)state;
  const sennit_format f32 = {SENNIT_F32}, mxfp8 = sennit_mx_format(SENNIT_E4M3);
  sennit_activations lhs = {make_operand(f32, 1, 2, 64, LAYOUT_ROW_MAJOR)};
  sennit_operand rhs = make_operand(mxfp8, 1, 2, 64, LAYOUT_ROW_MAJOR);
  sennit_buffer packed;
  ASSERT_OK(sennit_packed_weights_bytes(context, &rhs, &packed.bytes));
  packed.data = allocate_guarded(packed.bytes);
  ASSERT_OK(sennit_pack_weights(context, &rhs, packed));
  sennit_result result = {lhs.operand.elements.data, SENNIT_F32, false, 2, 2, 2, 1};
  ASSERT_FAILS(sennit_matmul(context, &lhs, &rhs, &result), "overlaps that of the activations");
  result.data = rhs.scales.data;
  ASSERT_FAILS(sennit_matmul(context, &lhs, &rhs, &result), "overlaps that of the weights");
  result.data = (char *)packed.data + packed.bytes - 16;
  ASSERT_FAILS(sennit_matmul_packed(context, &lhs, packed, &result), "that of the weights");
  int32_t gather[4] = {0, 1};
  result.data = gather;
  lhs.gather = (sennit_indices){gather, SENNIT_I32, 2, 1};
  ASSERT_FAILS(sennit_matmul(context, &lhs, &rhs, &result), "overlaps that of gather");

  rhs.scales.data = rhs.elements.data;
  ASSERT_FAILS(sennit_quantize(context, &lhs.operand, SENNIT_SCALE_FLOOR, &rhs),
               "overlaps that of the destination's scales");
  rhs.elements.data = lhs.operand.elements.data;
  ASSERT_FAILS(sennit_dequantize(context, &rhs, &lhs.operand), "overlaps that of the source");
  rhs.elements.data = packed.data;
  ASSERT_FAILS(sennit_pack_weights(context, &rhs, packed), "overlaps that of the weights");
}

static void test_routing_steps_reject_overlap(void **state) {
  (void)state;
  float values[4] = {1, 2, 3, 4}, weights[2] = {1, 1};
  int32_t ids[2] = {0, 1}, lists[6];
  const sennit_routing routing = {2, 1, SENNIT_SCORE_SOFTMAX, false, 1, 1, 1};
  ASSERT_FAILS(sennit_route(context, &routing, &(sennit_logits){values, 2}, ids, values + 2),
               "weights overlaps that of the logits");
  ASSERT_FAILS(sennit_dispatch(context, &(sennit_indices){ids, SENNIT_I32, 2, 1}, 1, 2,
                               &(sennit_row_order){lists, ids, lists + 2, lists + 4}),
               "tokens overlaps that of ids");
  ASSERT_FAILS(
      sennit_combine(context, &(sennit_combination){values, 2, 2, ids, weights, 2, 1}, values),
      "the result overlaps that of values");
}

int run_overlap_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_overlap_matches_enumeration),
      TEST(test_gemm_updates_a_block_of_its_own_matrix),
      TEST(test_matmul_packing_and_quantizing_reject_overlap),
      TEST(test_routing_steps_reject_overlap),
  };
  return cmocka_run_group_tests_name("overlap", tests, NULL, NULL);
}
