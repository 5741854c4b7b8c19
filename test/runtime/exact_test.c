// Seeded property tests of the matmuls that accumulate in i32 and in f64.
#include "core/context.h"
#include "kernels/kernel.h"
#include "reference.h"

#include <inttypes.h>
#include <math.h>

static char *get_element_address(const sennit_operand *operand, int64_t expert, int64_t row,
                                 int64_t k) {
  const sennit_view *view = &operand->elements;
  return (char *)view->data +
         (expert * view->expert_stride + row * view->row_stride + k * view->depth_stride) *
             sennit_type_bytes(operand->format.element);
}

static double load_value(sennit_type type, const char *address) {
  union {
    double f64;
    float f32;
    int32_t i32;
  } value;
  if (type == SENNIT_U8 || type == SENNIT_I8)
    return type == SENNIT_U8 ? *(const uint8_t *)address : *(const int8_t *)address;
  memcpy(&value, address, (size_t)sennit_type_bytes(type));
  return type == SENNIT_F64 ? value.f64 : type == SENNIT_F32 ? (double)value.f32 : value.i32;
}

/// Doubles are integers of 20 bits: their sums are exact in f64, but not in f32. Bytes are
/// random or, with `is_extreme`, the largest magnitude of their type.
static sennit_operand make_filled_operand(sennit_type type, int64_t expert_count, int64_t row_count,
                                          int64_t k_size, bool is_extreme) {
  const sennit_operand operand = make_operand((sennit_format){type}, expert_count, row_count,
                                              k_size, (layout)get_random_int(0, LAYOUT_COUNT - 1));
  for (int64_t i = 0; i < expert_count * row_count * k_size; ++i) {
    char *address =
        get_element_address(&operand, i / k_size / row_count, i / k_size % row_count, i % k_size);
    const double f64_value = (double)get_random_int(-(1 << 20), 1 << 20);
    const int32_t integer_value = !is_extreme         ? (int32_t)get_random_bits()
                                  : type == SENNIT_U8 ? 255
                                                      : 128;
    memcpy(address, type == SENNIT_F64 ? (const void *)&f64_value : &integer_value,
           (size_t)sennit_type_bytes(type));
  }
  return operand;
}

typedef struct problem {
  sennit_type lhs, rhs, result;
  int64_t row_count, column_count, k_size;
  bool is_grouped, is_extreme;
} problem;

/// A grouped problem gathers its rows in reverse order, for two experts and one unassigned row.
static void check_problem(problem p) {
  const int64_t counts[] = {p.row_count / 3, p.row_count - p.row_count / 3 - 1};
  int64_t *gather = allocate_guarded(p.row_count * 8);
  for (int64_t i = 0; i < p.row_count; ++i)
    gather[i] = p.is_grouped ? p.row_count - 1 - i : i;
  sennit_activations activations = {
      make_filled_operand(p.lhs, 1, p.row_count, p.k_size, p.is_extreme)};
  if (p.is_grouped) {
    activations.counts = (sennit_indices){counts, SENNIT_I64, 2, 1};
    activations.gather = (sennit_indices){gather, SENNIT_I64, p.row_count, 1};
  }
  const sennit_operand weights =
      make_filled_operand(p.rhs, 1 + p.is_grouped, p.column_count, p.k_size, p.is_extreme);
  const sennit_operand out = make_filled_operand(p.result, 1, p.row_count, p.column_count, false);
  const sennit_result result = {out.elements.data,
                                p.result,
                                p.result != SENNIT_F32 && get_random_int(0, 1),
                                p.row_count,
                                p.column_count,
                                out.elements.row_stride,
                                out.elements.depth_stride};

  double *expected = allocate_guarded(p.row_count * p.column_count * 8);
  for (int64_t i = 0; i < p.row_count * p.column_count; ++i) {
    const int64_t row = i / p.column_count, column = i % p.column_count;
    int64_t sum = result.accumulate
                      ? (int64_t)load_value(p.result, get_element_address(&out, 0, row, column))
                      : 0;
    for (int64_t k = 0; !(p.is_grouped && row == p.row_count - 1) && k < p.k_size; ++k)
      sum +=
          (int64_t)load_value(p.lhs, get_element_address(&activations.operand, 0, gather[row], k)) *
          (int64_t)load_value(
              p.rhs, get_element_address(&weights, p.is_grouped && row >= counts[0], column, k));
    expected[i] = (double)(p.result == SENNIT_I32 ? (int32_t)(uint32_t)sum : sum);
  }
  ASSERT_OK(sennit_matmul(context, &activations, &weights, &result));
  for (int64_t i = 0; i < p.row_count * p.column_count; ++i) {
    const double actual =
        load_value(p.result, get_element_address(&out, 0, i / p.column_count, i % p.column_count));
    if (!(fabs(actual - expected[i]) <= (p.result == SENNIT_F32 ? 0x1p-21 * fabs(expected[i]) : 0)))
      fail_msg("%s x %s, %" PRId64 "x%" PRId64 "x%" PRId64 ": result %" PRId64
               " is %.17g, not %.17g",
               sennit_type_name(p.lhs), sennit_type_name(p.rhs), p.row_count, p.column_count,
               p.k_size, i, actual, expected[i]);
  }
  free_guarded_buffers();
}

static sennit_type get_byte_type(int bit) { return bit & 1 ? SENNIT_U8 : SENNIT_I8; }

static void check_random_shape(problem p, int iteration) {
  const int64_t nr = sennit_get_panel_width(context->settings.isa, &context->settings.cpu);
  const bool is_skinny = iteration % 3 == 0;
  p.row_count = get_random_int(1, is_skinny ? nr + 20 : 14);
  p.column_count = get_random_int(1, is_skinny && is_emulated ? 12 : 2 * nr + 9);
  p.k_size = get_random_int(0, is_emulated ? 40 : 150);
  p.is_grouped = iteration % 5 == 0;
  const sennit_blocking small = {get_random_int(1, 20), get_random_int(1, 70), 1};
  sennit_context_set_blocking(context, get_random_int(0, 1) ? small : (sennit_blocking){0});
  check_problem(p);
}

static void test_signed_and_unsigned_integers_are_exact(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 20 : 160); ++iteration)
    check_random_shape((problem){get_byte_type(iteration), get_byte_type(iteration / 2),
                                 iteration % 7 ? SENNIT_I32 : SENNIT_F32,
                                 .is_extreme = iteration / 4 % 4 == 3},
                       iteration);
}

static void test_integer_results_wrap_in_i32_but_not_in_f32(void **state) {
  (void)state;
  const int64_t nr = sennit_get_panel_width(context->settings.isa, &context->settings.cpu);
  if (is_emulated && nr > 8)
    skip();
  for (int iteration = is_emulated ? 3 : 0; iteration < 4; ++iteration)
    for (int floats = 0; floats < 2; ++floats)
      check_problem((problem){get_byte_type(iteration), get_byte_type(iteration / 2),
                              floats ? SENNIT_F32 : SENNIT_I32, 1, 2,
                              iteration == 3 ? 34000 : 132000, .is_extreme = true});
}

static void test_f64_matmul_is_exact(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 10 : 100); ++iteration)
    check_random_shape((problem){SENNIT_F64, SENNIT_F64, SENNIT_F64}, iteration);
  sennit_context_set_blocking(context, (sennit_blocking){0});
  if (!is_emulated)
    check_problem((problem){SENNIT_F64, SENNIT_F64, SENNIT_F64, 13, 300, 1100});
}

static void test_mixed_exact_types_are_rejected(void **state) {
  (void)state;
  const sennit_activations doubles = {make_filled_operand(SENNIT_F64, 1, 2, 3, false)};
  const sennit_activations floats = {make_filled_operand(SENNIT_F32, 1, 2, 3, false)};
  const sennit_operand bytes = make_filled_operand(SENNIT_U8, 1, 2, 3, false);
  sennit_result result = make_result(SENNIT_F32, 2, 2, LAYOUT_ROW_MAJOR, false);
  ASSERT_FAILS(sennit_matmul(context, &doubles, &floats.operand, &result), "f64 by f32");
  ASSERT_FAILS(sennit_matmul(context, &floats, &bytes, &result), "f32 by u8");
  ASSERT_FAILS(sennit_matmul(context, &doubles, &doubles.operand, &result), "need an f64 result");
  ASSERT_FAILS(sennit_dequantize(context, &bytes, &floats.operand), "u8 cannot be dequantized");
  result.type = SENNIT_I32;
  ASSERT_FAILS(sennit_matmul(context, &floats, &floats.operand, &result), "not i32");
  assert_false(sennit_format_is_valid(&(sennit_format){SENNIT_U8, SENNIT_F32, 1, 32}));
}

/// Blocks of 100 are one scale for each row if K is 100, which integer kernels can take.
static void test_kernel_selection_depends_on_k(void **state) {
  (void)state;
  const sennit_format blocks = {SENNIT_I8, SENNIT_F32, 1, 100},
                      row_count = {SENNIT_I8, SENNIT_F32, 1, 128};
  assert_string_equal(sennit_kernel_name(context, &blocks, &blocks, 50, 100),
                      sennit_kernel_name(context, &row_count, &row_count, 50, 128));
  assert_non_null(strstr(sennit_kernel_name(context, &blocks, &blocks, 50, 200), "f32"));
}

int run_exact_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_signed_and_unsigned_integers_are_exact),
      TEST(test_integer_results_wrap_in_i32_but_not_in_f32),
      TEST(test_f64_matmul_is_exact),
      TEST(test_mixed_exact_types_are_rejected),
      TEST(test_kernel_selection_depends_on_k),
  };
  return cmocka_run_group_tests_name("exact", tests, NULL, NULL);
}
