// What only SME2 has: paths that depend on the values, packed rhs blocks, and transposing through
// ZA. Each test checks the result, and reads from the profile which kernels computed it.
#include "core/context.h"
#include "kernels/kernel.h"
#include "reference.h"
#include "thread/matrix_unit.h"

#include <stdlib.h>

enum { MIN_GEMM_ROWS = 5 }; ///< The smallest row count that selects no GEMV kernel.

#define FOLDED "sme2_folded_int8_gemm"
#define BY_MX "sme2_int8_by_mx_gemm"
#define FP8 "sme2_fp8_gemm"
#define AND_FALLBACK "+sme2_bf16_gemm"

static const sennit_format f32 = {SENNIT_F32}, bf16 = {SENNIT_BF16}, int8 = {SENNIT_I8};
static const sennit_format int8_rows = {SENNIT_I8, SENNIT_F32, 1, 100000};
static const sennit_format mxfp4 = {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 32};
static const sennit_format mxfp8 = {SENNIT_E4M3, SENNIT_E8M0, 1, 32};

static int64_t get_nr(void) {
  return sennit_get_panel_width(context->settings.isa, &context->settings.cpu);
}

static bool has_fp8(void) { return context->settings.cpu.features & SENNIT_FEATURE_SME_F8F32; }

static sennit_result check_path(const sennit_operand *lhs, const sennit_operand *rhs,
                                fill_mode fill_kind, const char *path) {
  const sennit_result result =
      make_result(SENNIT_F32, lhs->rows, rhs->rows, LAYOUT_ROW_MAJOR, false);
  sennit_context_set_profiling(context, true);
  sennit_enter_op(context, "test");
  check_matmul(&(sennit_activations){*lhs}, rhs, &result, fill_kind);
  sennit_enter_op(context, NULL);
  int64_t count;
  assert_string_equal(sennit_context_profile(context, &count)->kernel, path);
  return result;
}

static void set_block(const sennit_operand *operand, int64_t row, int64_t block, double element,
                      uint32_t scale) {
  set_scale_code(operand, 0, row, 32 * block, scale);
  for (int64_t k = 32 * block; k < sennit_min(32 * block + 32, operand->depth); ++k)
    set_element_code(operand, 0, row, k, encode_nearest(operand->format.element, element));
}

/// Elements from -1 to 1 under scales of 1 and 2, which every path takes and sums exactly.
static sennit_operand make_small_integers(sennit_format format, int64_t row_count, int64_t k_size) {
  const sennit_operand operand = make_operand(format, 1, row_count, k_size, LAYOUT_ROW_MAJOR);
  fill_operand(&operand, FILL_INTEGERS);
  return operand;
}

static void test_each_shape_gets_the_documented_kernel(void **state) {
  (void)state;
  const sennit_format int8_blocks = {SENNIT_I8, SENNIT_F32, 1, 32};
  const struct {
    sennit_format activations, weights;
    int64_t row_count;
    const char *kernel;
  } cases[] = {
      {f32, f32, 2, "sme2_f32_gemv"},
      {bf16, bf16, 2, "sme2_bf16_gemv"},
      {bf16, mxfp4, 2, "sme2_fp4_gemv"},
      {mxfp4, mxfp4, 1, "sme2_fp4_gemv"},
      {f32, f32, 3, "sme2_f32_gemm"},
      {bf16, bf16, 3, "sme2_bf16_gemm"},
      {int8_blocks, mxfp4, 1, "neon_fp4_gemv"},
      {int8_blocks, mxfp4, 2, "neon_int8_gemv"},
      {mxfp8, mxfp8, 1, "neon_bf16_gemv"},
      {bf16, mxfp8, 2, "neon_bf16_gemv"},
      {bf16, mxfp4, 3, "sme2_bf16_gemm"},
      {f32, mxfp4, 3, "sme2_f32_gemm"},
      {mxfp4, mxfp4, 4, "neon_int8_gemv"},
      {f32, mxfp4, 1, "neon_f32_gemv"},
      {int8, int8, 5, "sme2_int8_dense"},
      {int8, {SENNIT_I8, SENNIT_F32, 1, 4096}, 5, "sme2_int8_gemm"},
      {int8, mxfp4, 5, BY_MX},
      {mxfp4, mxfp4, 5, FOLDED},
      {mxfp8, mxfp8, 5, has_fp8() ? FP8 : "sme2_bf16_gemm"},
      {bf16, mxfp4, 5, "sme2_bf16_gemm"},
      {int8_blocks, mxfp4, 5, "sme2_f32_gemm"},
  };
  if (!(context->settings.cpu.features & SENNIT_FEATURE_NEON_BF16))
    skip();
  for (int64_t i = 0; i < COUNT_OF(cases); ++i)
    assert_string_equal(sennit_kernel_name(context, &cases[i].activations, &cases[i].weights,
                                           cases[i].row_count, 4096),
                        cases[i].kernel);
}

/// One row has its type's largest value under a scale `spread` binades above its smallest value's.
static void test_integers_are_rescaled_while_they_fit_int8(void **state) {
  (void)state;
  const struct {
    sennit_type type;
    double min_value, max_value;
    int max_spread;
  } cases[] = {{SENNIT_E2M1_PAIRS, 0.5, -6, 3},
               {SENNIT_INT4_PAIRS, 1, 7, 4},
               {SENNIT_E2M3, 0.125, 7.5, 1},
               {SENNIT_MXINT8, 0x1p-6, -127 * 0x1p-6, 0},
               {SENNIT_MXINT8, 0x1p-6, 31 * 0x1p-6, 2}};
  for (int64_t i = 0; i < 2 * COUNT_OF(cases); ++i)
    for (int spread = 0; spread <= cases[i / 2].max_spread + 1; ++spread) {
      const sennit_format format = {cases[i / 2].type, SENNIT_E8M0, 1, 32};
      const sennit_operand varied = make_small_integers(format, MIN_GEMM_ROWS + 4, 64);
      const sennit_operand plain = make_small_integers(mxfp4, MIN_GEMM_ROWS, 64);
      for (int64_t row = 0; row < varied.rows; ++row) {
        set_scale_code(&varied, 0, row, 0, 120 + (uint32_t)row);
        set_scale_code(&varied, 0, row, 32, 120 + (uint32_t)row);
      }
      const int64_t row = get_random_int(0, varied.rows - 1), block = get_random_int(0, 1);
      set_block(&varied, row, block, cases[i / 2].min_value, 125);
      set_block(&varied, row, 1 - block, cases[i / 2].max_value, 125 + (uint32_t)spread);
      check_path(i % 2 ? &varied : &plain, i % 2 ? &plain : &varied, FILL_INTEGERS,
                 spread <= cases[i / 2].max_spread ? FOLDED : FOLDED AND_FALLBACK);
      free_guarded_buffers();
    }
}

static bool is_code_of(sennit_type type, double value) {
  return decode_value(type, encode_nearest(type, value)) == value;
}

/// A row holds `code` under a scale `shift` binades below that of a block which fills the type's
/// range and needs all its bits. The other operand selects that element.
static void check_rescaled_code(sennit_type type, uint32_t code, int shift, bool in_weights,
                                const char *path) {
  const sennit_type other = get_random_int(0, 1) ? SENNIT_E4M3 : SENNIT_E5M2;
  const sennit_operand varied =
      make_operand(sennit_mx_format(type), 1, MIN_GEMM_ROWS, 64, LAYOUT_ROW_MAJOR);
  const sennit_operand selector =
      make_operand(sennit_mx_format(other), 1, MIN_GEMM_ROWS, 64, LAYOUT_ROW_MAJOR);
  const int64_t row = get_random_int(0, MIN_GEMM_ROWS - 1), k = get_random_int(0, 31);
  fill_constant(&varied, 0, 127);
  fill_constant(&selector, 0, 127);
  set_element_code(&varied, 0, row, k, code);
  set_element_code(&selector, 0, row, k, encode_nearest(other, 1.5));
  set_block(&varied, row, 1, type == SENNIT_E4M3 ? 416 : 57344, 127 + (uint32_t)shift);
  check_path(in_weights ? &selector : &varied, in_weights ? &varied : &selector, FILL_INTEGERS,
             path);
  free_guarded_buffers();
}

static void test_fp8_values_are_rescaled_only_if_exact(void **state) {
  (void)state;
  if (!has_fp8())
    skip();
  // Rescaling is NEON code, so the shortest vectors, which emulate fastest, cover every code.
  const uint32_t stride = get_nr() == 8 ? 1 : 23;
  for (int variant = 0; variant < 4; ++variant)
    for (uint32_t code = 0; code < 256; code += stride) {
      const sennit_type type = variant / 2 ? SENNIT_E5M2 : SENNIT_E4M3;
      const double value = decode_value(type, code);
      if (!isfinite(value))
        continue;
      int shift = 0;
      while (shift < 31 && is_code_of(type, ldexp(value, -shift - 1)))
        ++shift;
      check_rescaled_code(type, code, shift, variant % 2, FP8);
      if (value != 0)
        check_rescaled_code(type, code, shift + 1, variant % 2, FP8 AND_FALLBACK);
    }
}

static void test_special_activations_fall_back(void **state) {
  (void)state;
  for (int i = 0; i < (has_fp8() ? 3 : 1); ++i) {
    const sennit_format format = i == 0 ? mxfp4 : sennit_mx_format(SENNIT_E5M2);
    const sennit_operand lhs = make_small_integers(format, MIN_GEMM_ROWS, 64);
    const sennit_operand rhs = make_small_integers(format, 3, 64);
    if (i == 2)
      set_element_code(&lhs, 0, 1, 7, 0x7C);
    else
      set_scale_code(&lhs, 0, 1, 7, 255);
    check_path(&lhs, &rhs, FILL_ADVERSARIAL, i == 0 ? FOLDED AND_FALLBACK : FP8 AND_FALLBACK);
  }
}

/// Gives one kc block of a row a scale range too large for any 8-bit kernel.
static void widen_scale_range(const sennit_operand *operand, int64_t row, int64_t first_block) {
  set_block(operand, row, first_block, 1.5, 127 - 33);
  set_block(operand, row, first_block + 1, 1.5, 127);
}

/// 8-bit tiles are adjacent to floating-point tiles, and alternate between kc blocks.
/// The kernel that computes a result must not depend on the plan, since the two round differently.
static void test_paths_mix_within_a_block(void **state) {
  (void)state;
  const int64_t nr = get_nr(), k_size = 128;
  const sennit_format formats[][2] = {{int8_rows, mxfp4}, {mxfp4, mxfp4}, {mxfp8, mxfp8}};
  const char *const paths[] = {BY_MX "+sme2_f32_gemm", FOLDED AND_FALLBACK, FP8 AND_FALLBACK};
  for (int i = 0; i < (has_fp8() ? 3 : 2); ++i) {
    const sennit_operand lhs = make_small_integers(formats[i][0], 2 * nr + 3, k_size);
    const sennit_operand rhs = make_small_integers(formats[i][1], 3 * nr + 1, k_size);
    if (i == 0)
      fill_operand(&lhs, FILL_GAUSSIAN);
    else
      widen_scale_range(&lhs, nr + 1, 0);
    widen_scale_range(&rhs, nr, 0);
    widen_scale_range(&rhs, 3 * nr, 2);
    sennit_context_set_blocking(context, (sennit_blocking){1000, 1000, 64});
    const sennit_result whole = check_path(&lhs, &rhs, FILL_GAUSSIAN, paths[i]);
    const sennit_result split =
        make_result(SENNIT_F32, lhs.rows, rhs.rows, LAYOUT_ROW_MAJOR, false);
    sennit_context_set_blocking(context, (sennit_blocking){1, 1, 64});
    ASSERT_OK(sennit_matmul(context, &(sennit_activations){lhs}, &rhs, &split));
    assert_same_results(&whole, &split);
    free_guarded_buffers();
  }
}

/// Every kernel, on several packed rhs blocks and two kc blocks, and then at its maximum kc.
static void test_every_kernel_handles_large_n_and_k(void **state) {
  (void)state;
  const struct {
    sennit_format activations, weights;
    int64_t row_count;
    const char *path;
  } cases[] = {
      {f32, f32, 2, "sme2_f32_gemv"},
      {bf16, bf16, 2, "sme2_bf16_gemv"},
      {bf16, mxfp4, 2, "sme2_fp4_gemv"},
      {int8_rows, mxfp4, 1, "neon_fp4_gemv"},
      {f32, mxfp4, MIN_GEMM_ROWS, "sme2_f32_gemm"},
      {f32, mxfp8, MIN_GEMM_ROWS, "sme2_f32_gemm"},
      {bf16, mxfp4, MIN_GEMM_ROWS, "sme2_bf16_gemm"},
      {int8, {SENNIT_E2M1_PAIRS, SENNIT_F32, 1, 100000}, MIN_GEMM_ROWS, "sme2_int8_gemm"},
      {int8_rows, int8, MIN_GEMM_ROWS, "sme2_int8_gemm"},
      {int8_rows, mxfp4, MIN_GEMM_ROWS, BY_MX},
      {mxfp4, mxfp4, MIN_GEMM_ROWS, FOLDED},
      {mxfp8, mxfp8, MIN_GEMM_ROWS, has_fp8() ? FP8 : "sme2_bf16_gemm"},
  };
  for (int64_t i = 0; i < COUNT_OF(cases); ++i)
    for (int has_large_k = 0; has_large_k <= (get_nr() <= 32); ++has_large_k) {
      const int64_t k_size = has_large_k ? 4200 : 70;
      const sennit_operand lhs =
          make_small_integers(cases[i].activations, cases[i].row_count, k_size);
      const sennit_operand rhs =
          make_small_integers(cases[i].weights, has_large_k ? 3 : 401, k_size);
      sennit_context_set_blocking(context, (sennit_blocking){0, 1000, has_large_k ? 0 : 64});
      check_path(&lhs, &rhs, FILL_INTEGERS, cases[i].path);
      free_guarded_buffers();
    }
}

/// 2^17 products of -128 and -128 exceed INT32_MAX.
static void test_kc_override_cannot_overflow_int32(void **state) {
  (void)state;
  if (get_nr() > 32)
    skip();
  const int64_t k_size = 1 << 17;
  const sennit_operand operand = make_operand((sennit_format){SENNIT_I8, SENNIT_E8M0, 1, k_size}, 1,
                                              MIN_GEMM_ROWS, k_size, LAYOUT_ROW_MAJOR);
  memset(operand.scales.data, 127, MIN_GEMM_ROWS);
  memset(operand.elements.data, 0x80, (size_t)(MIN_GEMM_ROWS * k_size));
  const sennit_result result =
      make_result(SENNIT_F32, MIN_GEMM_ROWS, MIN_GEMM_ROWS, LAYOUT_ROW_MAJOR, false);
  sennit_context_set_blocking(context, (sennit_blocking){.depth = k_size});
  ASSERT_OK(sennit_matmul(context, &(sennit_activations){operand}, &operand, &result));
  assert_true(get_result_value(&result, MIN_GEMM_ROWS - 1, MIN_GEMM_ROWS - 1) == 0x1p31);
}

/// Rows and the panel end at guard pages, with every kind of edge of the four tiles.
static void test_transpose_stays_in_bounds(void **state) {
  (void)state;
  const int64_t nr = get_nr(), vector_lanes = nr / 2;
  const int64_t lane_counts[] = {1, vector_lanes, vector_lanes + 1, nr};
  for (int64_t i = 0; i < 5 * COUNT_OF(lane_counts); ++i) {
    const int64_t extra[] = {0, 1, vector_lanes, vector_lanes + 1, nr - 1};
    const int64_t lane_count = lane_counts[i / 5], k_group_count = 2 * nr + extra[i % 5];
    const char *row_pointers[SENNIT_MAX_PANEL_WIDTH];
    for (int64_t lane = 0; lane < lane_count; ++lane) {
      int32_t *k_groups = allocate_guarded(k_group_count * 4);
      for (int64_t k_group = 0; k_group < k_group_count; ++k_group)
        k_groups[k_group] = (int32_t)(1 + lane * k_group_count + k_group);
      row_pointers[lane] = (const char *)k_groups;
    }
    int32_t *panel = allocate_guarded(k_group_count * nr * 4);
    context->settings.isa->transpose(row_pointers, lane_count, k_group_count, (char *)panel, nr);
    for (int64_t index = 0; index < k_group_count * nr; ++index)
      assert_int_equal(panel[index],
                       index % nr < lane_count ? 1 + index % nr * k_group_count + index / nr : 0);
    free_guarded_buffers();
  }
}

static void test_peak_loop_counts_one_square_tile_per_iteration(void **state) {
  (void)state;
  int kernel_count = 0;
  for (const sennit_kernel *const *kernel = context->settings.isa->kernels; *kernel; ++kernel)
    if ((*kernel)->run_peak_loop && (*kernel)->features & SENNIT_FEATURE_SME2) {
      const int64_t products = get_nr() * get_nr() * sennit_get_kr((*kernel)->compute_type);
      // Eight tiles of doubles hold half as many sums.
      assert_true((*kernel)->run_peak_loop(3) ==
                  (double)(3 * ((*kernel)->compute_type == SENNIT_F64 ? 1 : 2) * products));
      ++kernel_count;
    }
  assert_int_equal(kernel_count, 4);
}

/// Every finite code under scales that are odd and even, and at the ends of the moderate ones.
static void test_mx_codes_expand_exactly(void **state) {
  (void)state;
  const sennit_type types[] = {SENNIT_E2M1_PAIRS, SENNIT_INT4_PAIRS, SENNIT_E4M3, SENNIT_E5M2};
  const uint32_t scales[] = {127 - 56, 127 - 55, 127, 127 + 55, 127 + 56};
  for (int64_t variant = 0; variant < 2 * COUNT_OF(types); ++variant) {
    const sennit_type type = types[variant / 2];
    const uint32_t codes = variant < 4 ? 16 : 256;
    const sennit_operand selector =
        make_operand(variant % 2 ? f32 : bf16, 1, 16, 32, LAYOUT_ROW_MAJOR);
    const sennit_operand weights = make_operand(
        sennit_mx_format(type), 1, COUNT_OF(scales) * codes / 16, 32, LAYOUT_ROW_MAJOR);
    fill_constant(&selector, 0, 127);
    for (int64_t row = 0; row < 16; ++row)
      set_element_code(&selector, 0, row, row, encode_nearest(selector.format.element, 1));
    for (int64_t column = 0; column < weights.rows; ++column) {
      set_scale_code(&weights, 0, column, 0, scales[column % COUNT_OF(scales)]);
      for (int64_t k = 0; k < 32; ++k) {
        const uint32_t code = (uint32_t)(column / COUNT_OF(scales) * 16 + (k + column) % 16);
        set_element_code(&weights, 0, column, k, isfinite(decode_value(type, code)) ? code : 0);
      }
    }
    check_path(&selector, &weights, FILL_INTEGERS,
               variant % 2 ? "sme2_f32_gemm" : "sme2_bf16_gemm");
    free_guarded_buffers();
  }
}

/// Rows of bf16 are copied unread, unless one value would be flushed.
static void test_subnormal_in_copied_rows_is_detected(void **state) {
  (void)state;
  for (int iteration = 0; iteration < 4; ++iteration) {
    const sennit_operand lhs = make_small_integers(bf16, get_nr(), 64);
    const sennit_operand rhs = make_operand(bf16, 1, 3, 64, LAYOUT_ROW_MAJOR);
    const int64_t row = get_random_int(0, lhs.rows - 1), k = get_random_int(0, 63);
    fill_constant(&lhs, iteration % 2, 127);
    fill_constant(&rhs, 0, 127);
    set_element_code(&rhs, 0, 1, k, encode_nearest(SENNIT_BF16, 0x1p100));
    check_path(&lhs, &rhs, FILL_INTEGERS, "sme2_bf16_gemm");
    set_element_code(&lhs, 0, row, k, iteration / 2 ? 0x8001 : 0x007F);
    check_path(&lhs, &rhs, FILL_INTEGERS, "sme2_bf16_gemm+wide_f64");
    free_guarded_buffers();
  }
}

/// With both operands rescaled, a super-block of 256 is summed as integers and rounded once.
/// Otherwise each block is, so the rounding tells which path ran.
static void test_neon_rescales_within_three_binades(void **state) {
  (void)state;
  enum { ROWS = 7, COLUMNS = 16, DEPTH = 256 };
  ASSERT_OK(sennit_context_set_isa(context, "neon"));
  for (uint32_t spread = 0; spread <= 4; ++spread) {
    const sennit_operand lhs = make_operand(int8_rows, 1, ROWS, DEPTH, LAYOUT_ROW_MAJOR);
    const sennit_operand rhs = make_operand(mxfp4, 1, COLUMNS, DEPTH, LAYOUT_ROW_MAJOR);
    fill_operand(&lhs, FILL_GAUSSIAN);
    fill_operand(&rhs, FILL_GAUSSIAN);
    for (int64_t i = 0; i < COLUMNS * DEPTH / 32; ++i)
      set_scale_code(&rhs, 0, i % COLUMNS, i / COLUMNS * 32, 120 + i / COLUMNS % 2 * spread);
    for (int64_t row = 0; row < ROWS; ++row)
      set_scale_code(&lhs, 0, row, 0, sennit_float_to_bits(1.0f / 3));
    const sennit_result result = check_path(&lhs, &rhs, FILL_GAUSSIAN, "neon_int8_gemm");
    bool rounded_once = true;
    for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; ++i) {
      double sum = 0;
      for (int64_t k = 0; k < DEPTH; ++k)
        sum +=
            get_operand_value(&lhs, 0, i / COLUMNS, k) * get_operand_value(&rhs, 0, i % COLUMNS, k);
      rounded_once &= get_result_value(&result, i / COLUMNS, i % COLUMNS) == (float)sum;
    }
    assert_int_equal(rounded_once, spread <= 3);
    free_guarded_buffers();
  }
}

#ifdef __aarch64__
/// The test of an M4 runs with system files in which all CPUs share one unit.
static void test_threads_lock_a_shared_matrix_unit(void **state) {
  (void)state;
  sennit_matrix_unit *unit = sennit_lock_matrix_unit();
  sennit_unlock_matrix_unit(unit);
  if (!getenv("QEMU_LD_PREFIX"))
    skip();
  assert_non_null(unit);
  assert_int_equal(context->settings.cpu.level2_bytes, 4 << 20);
  assert_ptr_equal(sennit_lock_matrix_unit(), unit);
  // That lock is never released, so the next attempt times out and resets it.
  assert_null(sennit_lock_matrix_unit());
  const sennit_operand operand = make_small_integers(mxfp4, 3 * get_nr(), 64);
  ASSERT_OK(sennit_context_set_threads(context, 3));
  sennit_context_set_blocking(context, (sennit_blocking){1, 1});
  check_path(&operand, &operand, FILL_INTEGERS, FOLDED);
  assert_ptr_equal(sennit_lock_matrix_unit(), unit);
  sennit_unlock_matrix_unit(unit);
}
#endif

static sennit_status choose_isa_without(const char *features) {
  const char *set = getenv("SENNIT_DISABLE_FEATURES");
  char *before = strdup(set ? set : "");
  assert_non_null(before);
  assert_int_equal(setenv("SENNIT_DISABLE_FEATURES", features, 1), 0);
  sennit_context_destroy(context);
  context = sennit_context_create();
  const sennit_status status = sennit_context_set_isa(context, NULL);
  assert_int_equal(setenv("SENNIT_DISABLE_FEATURES", before, 1), 0);
  free(before);
  return status;
}

static void test_disabled_features_select_the_next_best_kernel(void **state) {
  (void)state;
  ASSERT_OK(choose_isa_without("avx2, sme2,neon-bf16,"));
  assert_string_equal(sennit_kernel_name(context, &bf16, &bf16, 100, 4096), "neon_f32_gemm");
  assert_int_equal(sennit_describe_machine(context).streaming_vector_bits, 0);
  ASSERT_FAILS(sennit_context_set_isa(context, "sme2"), "no instruction set 'sme2'");
  ASSERT_FAILS(choose_isa_without("sme2,sme"), "is 'sme2,sme', but the features are: avx2");
}

int run_sme2_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_each_shape_gets_the_documented_kernel),
      TEST(test_integers_are_rescaled_while_they_fit_int8),
      TEST(test_fp8_values_are_rescaled_only_if_exact),
      TEST(test_special_activations_fall_back),
      TEST(test_paths_mix_within_a_block),
      TEST(test_every_kernel_handles_large_n_and_k),
      TEST(test_kc_override_cannot_overflow_int32),
      TEST(test_transpose_stays_in_bounds),
      TEST(test_peak_loop_counts_one_square_tile_per_iteration),
      TEST(test_mx_codes_expand_exactly),
      TEST(test_subnormal_in_copied_rows_is_detected),
      TEST(test_neon_rescales_within_three_binades),
#ifdef __aarch64__
      TEST(test_threads_lock_a_shared_matrix_unit),
#endif
      TEST(test_disabled_features_select_the_next_best_kernel),
  };
  return cmocka_run_group_tests_name("sme2", tests, NULL, NULL);
}
