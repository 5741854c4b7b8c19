// Quantizing and dequantizing against their definitions, and quantizing fused into packing.
#include "reference.h"

#include <math.h>

static const sennit_format formats[] = {
    {SENNIT_E4M3, SENNIT_E8M0, 1, 32},      {SENNIT_E5M2, SENNIT_E8M0, 1, 32},
    {SENNIT_E2M3, SENNIT_E8M0, 1, 32},      {SENNIT_E3M2, SENNIT_E8M0, 1, 32},
    {SENNIT_E2M1, SENNIT_E8M0, 1, 32},      {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 32},
    {SENNIT_MXINT8, SENNIT_E8M0, 1, 32},    {SENNIT_I8, SENNIT_F32, 1, 32},
    {SENNIT_E4M3, SENNIT_F32, 1, 128},      {SENNIT_I8, SENNIT_F32, 1, 1000},
    {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 6}, {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 7},
};
static const sennit_type float_types[] = {SENNIT_F32, SENNIT_BF16, SENNIT_F16};

static double get_max_value(sennit_type type) {
  return decode_value(type, encode_nearest(type, 1e9));
}

static uint32_t compute_expected_scale(const sennit_format *format, sennit_scale_rule rule,
                                       double amax) {
  const sennit_type type = format->element;
  const double largest = get_max_value(type);
  if (format->scale == SENNIT_F32)
    return encode_nearest(SENNIT_F32, (float)amax / (float)largest);
  if (amax == 0)
    return 0;
  int exponent = ilogb(amax) - ilogb(largest);
  const double scaled = ldexp(amax, -exponent);
  const double last_ulp = largest - decode_value(type, encode_nearest(type, largest) - 1);
  if (rule == SENNIT_SCALE_RCEIL)
    exponent += scaled > largest;
  if (rule == SENNIT_SCALE_EVEN)
    exponent += scaled >= ldexp(2, ilogb(largest)) - last_ulp / 2;
  return (uint32_t)fmin(fmax(exponent + 127, 0), 254);
}

static void check_block(const sennit_operand *source, const sennit_operand *quantized,
                        sennit_scale_rule rule, int64_t expert, int64_t row, int64_t first) {
  const sennit_format *format = &quantized->format;
  const int64_t end = (int64_t)fmin((double)(first + format->block_depth), (double)source->depth);
  double amax = 0;
  for (int64_t k = first; k < end; ++k) {
    const double value = get_operand_value(source, expert, row, k);
    amax = isnan(value) ? INFINITY : fmax(amax, fabs(value));
  }
  const uint32_t code = get_scale_code(quantized, expert, row, first);
  const double scale = decode_value(format->scale, code);
  if (isfinite(amax))
    assert_int_equal(code, compute_expected_scale(format, rule, amax));
  else
    assert_true(isnan(scale));
  for (int64_t k = first; k < end; ++k) {
    const double quotient =
        scale > 0 ? (float)(get_operand_value(source, expert, row, k) / scale) : 0;
    assert_int_equal(get_element_code(quantized, expert, row, k),
                     encode_nearest(format->element, quotient));
  }
}

/// Rows of every magnitude, with few mantissa bits so that ties and boundaries are common.
static void fill_with_edge_cases(const sennit_operand *source) {
  const sennit_type type = source->format.element;
  for (int64_t i = 0; i < source->experts * source->rows; ++i) {
    const int exponent = (int)(type == SENNIT_F16 ? get_random_int(-30, 7)
                               : i % 2            ? get_random_int(-150, -125)
                                                  : get_random_int(-130, 119));
    const int64_t max_value = get_random_int(0, 256);
    for (int64_t k = 0; k < source->depth; ++k) {
      const double value = ldexp((double)get_random_int(-max_value, max_value),
                                 exponent - (int)get_random_int(0, 1) * 9);
      set_element_code(source, i / source->rows, i % source->rows, k, encode_nearest(type, value));
    }
  }
}

static sennit_operand make_random_source(int64_t expert_count, int iteration) {
  // Dense rows of whole blocks are converted several at a time.
  const int64_t k_multiple = get_random_int(0, 1) ? 32 : 1;
  const sennit_operand source = make_operand(
      (sennit_format){float_types[get_random_int(0, 2)]}, expert_count, get_random_int(1, 20),
      get_random_int(1, (is_emulated ? 70 : 300) / k_multiple) * k_multiple,
      (layout)get_random_int(0, LAYOUT_COUNT - 1));
  if (iteration % 2)
    fill_with_edge_cases(&source);
  else
    fill_operand(&source, FILL_ADVERSARIAL);
  return source;
}

static sennit_operand make_operand_like(const sennit_operand *operand, sennit_format format) {
  return make_operand(format, operand->experts, operand->rows, operand->depth,
                      (layout)get_random_int(0, LAYOUT_COUNT - 1));
}

static void check_quantizing(const sennit_operand *source, const sennit_operand *quantized,
                             sennit_scale_rule rule) {
  ASSERT_OK(sennit_quantize(context, source, rule, quantized));
  for (int64_t i = 0; i < source->experts * source->rows; ++i)
    for (int64_t k = 0; k < source->depth; k += quantized->format.block_depth)
      check_block(source, quantized, rule, i / source->rows, i % source->rows, k);
  free_guarded_buffers();
}

static void test_quantizing_follows_its_definition(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 2 : 12) * 3 * COUNT_OF(formats); ++iteration) {
    const sennit_operand source = make_random_source(2, iteration / COUNT_OF(formats));
    const sennit_operand quantized =
        make_operand_like(&source, formats[iteration % COUNT_OF(formats)]);
    check_quantizing(&source, &quantized, (sennit_scale_rule)(iteration / COUNT_OF(formats) % 3));
  }
}

/// A long row is quantized a few blocks at a time, and a task may end inside an expert.
static void test_quantizing_crosses_batches_and_tasks(void **state) {
  (void)state;
  for (int iteration = 0; iteration < COUNT_OF(formats); iteration += is_emulated ? 5 : 1) {
    const int64_t row_count = iteration == 5 && !is_emulated ? 7 : 1,
                  k_size = get_random_int(3073, 3900);
    const sennit_operand source =
        make_operand((sennit_format){float_types[iteration % 3]}, row_count > 1 ? 7 : 1, row_count,
                     k_size, LAYOUT_ROW_MAJOR);
    fill_operand(&source, FILL_GAUSSIAN);
    set_element_code(&source, 0, 0, k_size - 1, UINT32_MAX);
    const sennit_operand quantized = make_operand_like(&source, formats[iteration]);
    check_quantizing(&source, &quantized, SENNIT_SCALE_EVEN);
  }
}

/// The one pair of types with a specialized encoder, which uses the generic one for the smallest
/// scales.
static void test_every_bf16_rounds_to_e2m1(void **state) {
  (void)state;
  const uint32_t exponents[] = {127, 5, 4, 3, 6, 254};
  for (int iteration = 0; iteration < (is_emulated ? 3 : COUNT_OF(exponents)); ++iteration) {
    const uint32_t largest = exponents[iteration] << 7 | 127;
    const sennit_operand source =
        make_operand((sennit_format){SENNIT_BF16}, 1, 1, 29 * 32, LAYOUT_ROW_MAJOR);
    for (uint32_t k = 0, below = 0; k < source.depth; ++k) {
      const uint32_t magnitude = k < 32 ? 0 : k % 32 ? largest - below++ % (largest + 1) : largest;
      set_element_code(&source, 0, 0, k, magnitude | (k % 3 == 0) << 15);
    }
    const sennit_operand quantized = make_operand_like(&source, formats[4 + iteration % 2]);
    check_quantizing(&source, &quantized, SENNIT_SCALE_FLOOR);
  }
}

static void test_floor_rule_saturates_and_rceil_does_not(void **state) {
  (void)state;
  const sennit_operand source =
      make_operand((sennit_format){SENNIT_F32}, 1, 1, 32, LAYOUT_ROW_MAJOR);
  const sennit_operand quantized = make_operand_like(&source, sennit_mx_format(SENNIT_E4M3));
  fill_constant(&source, 957, 0);
  ASSERT_OK(sennit_quantize(context, &source, SENNIT_SCALE_FLOOR, &quantized));
  assert_true(get_operand_value(&quantized, 0, 0, 31) == 896 &&
              get_scale_code(&quantized, 0, 0, 0) == 128);
  ASSERT_OK(sennit_quantize(context, &source, SENNIT_SCALE_RCEIL, &quantized));
  assert_true(get_operand_value(&quantized, 0, 0, 31) == 960 &&
              get_scale_code(&quantized, 0, 0, 0) == 129);
}

static void check_dequantizing(const sennit_operand *source, sennit_type type) {
  const sennit_operand floats = make_operand_like(source, (sennit_format){type});
  ASSERT_OK(sennit_dequantize(context, source, &floats));
  for (int64_t row = 0; row < source->rows; ++row)
    for (int64_t k = 0; k < source->depth; ++k) {
      const double expected = round_to_type(type, get_operand_value(source, 0, row, k));
      const double actual = get_operand_value(&floats, 0, row, k);
      assert_true(actual == expected || (isnan(actual) && isnan(expected)));
    }
  free_guarded_buffers();
}

static void test_dequantizing_rounds_once(void **state) {
  (void)state;
  const sennit_format others[] = {{SENNIT_E2M1_PAIRS, SENNIT_E4M3, 1, 16},
                                  {SENNIT_INT4_PAIRS, SENNIT_F16, 1, 32},
                                  {SENNIT_E4M3, SENNIT_F32, 4, 48},
                                  {SENNIT_E5M2}};
  const int64_t count = COUNT_OF(formats) + COUNT_OF(others);
  for (int iteration = 0; iteration < (is_emulated ? 1 : 6) * 3 * count; ++iteration) {
    const int64_t format_index = iteration % count, k_multiple = get_random_int(0, 1) ? 32 : 1;
    sennit_operand source =
        make_operand(format_index < COUNT_OF(others) ? others[format_index]
                                                     : formats[format_index - COUNT_OF(others)],
                     1, 9, get_random_int(1, 200 / k_multiple) * k_multiple,
                     (layout)get_random_int(0, LAYOUT_COUNT - 1));
    fill_operand(&source, FILL_ADVERSARIAL);
    float global_scale = 0.3F;
    if (format_index < 2 && get_random_int(0, 1))
      source.expert_scales.data = &global_scale;
    check_dequantizing(&source, float_types[iteration / count % 3]);
  }
}

/// Any sign and exponent, with low bits that are ties for bf16 or f16, or next to those.
static void test_floats_convert_to_each_other(void **state) {
  (void)state;
  for (int iteration = 0; iteration < 9; ++iteration) {
    const sennit_operand source =
        make_operand((sennit_format){float_types[iteration % 3]}, 1, 1,
                     (is_emulated ? 100 : 3000) + iteration, LAYOUT_ROW_MAJOR);
    for (int64_t k = 0; k < source.depth; ++k) {
      const uint32_t code = (uint32_t)get_random_bits(), low = (1u << get_random_int(12, 23)) - 1;
      set_element_code(&source, 0, 0, k,
                       iteration % 3 ? code : (code & ~low) + (uint32_t)get_random_int(-1, 1));
    }
    check_dequantizing(&source, float_types[iteration / 3]);
  }
}

static void test_fused_quantizing_equals_quantizing_first(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 1 : 12) * COUNT_OF(formats); ++iteration) {
    const sennit_activations fused = {make_random_source(1, (int)get_random_int(0, 1)),
                                      .quantize = formats[iteration % COUNT_OF(formats)],
                                      .rule = (sennit_scale_rule)get_random_int(0, 2)};
    const sennit_activations prequantized = {make_operand_like(&fused.operand, fused.quantize)};
    ASSERT_OK(sennit_quantize(context, &fused.operand, fused.rule, &prequantized.operand));
    const sennit_operand weights = make_operand(sennit_mx_format(SENNIT_E2M1_PAIRS), 1, 5,
                                                fused.operand.depth, LAYOUT_ROW_MAJOR);
    fill_operand(&weights, FILL_GAUSSIAN);
    const sennit_result expected =
        make_result(SENNIT_F32, fused.operand.rows, 5, LAYOUT_ROW_MAJOR, false);
    const sennit_result actual =
        make_result(SENNIT_F32, fused.operand.rows, 5, LAYOUT_ROW_MAJOR, false);
    check_matmul(&prequantized, &weights, &expected, FILL_ADVERSARIAL);
    ASSERT_OK(sennit_matmul(context, &fused, &weights, &actual));
    assert_same_results(&expected, &actual);
    free_guarded_buffers();
  }
}

int run_quantize_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_quantizing_follows_its_definition),
      TEST(test_quantizing_crosses_batches_and_tasks),
      TEST(test_every_bf16_rounds_to_e2m1),
      TEST(test_floor_rule_saturates_and_rceil_does_not),
      TEST(test_floats_convert_to_each_other),
      TEST(test_dequantizing_rounds_once),
      TEST(test_fused_quantizing_equals_quantizing_first),
  };
  return cmocka_run_group_tests_name("quantize", tests, NULL, NULL);
}
