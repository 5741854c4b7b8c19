// Conversions to and from narrow floats in ordinary arith ops, on every code and every tie.
#include "model.h"

#include <math.h>
#include <stdio.h>

typedef struct narrow_type {
  const char *name;
  sennit_type type;
  int width;
  int fraction_bits;
  int bias;
  int max_code; ///< The code of the largest finite value.
  int overflow;
} narrow_type;

static const narrow_type types[] = {
    {"f8E4M3FN", SENNIT_E4M3, 8, 3, 7, 0x7E, 0x7F},
    {"f8E5M2", SENNIT_E5M2, 8, 2, 15, 0x7B, 0x7C},
    {"f6E2M3FN", SENNIT_E2M3, 6, 3, 1, 0x1F, 0x1F},
    {"f6E3M2FN", SENNIT_E3M2, 6, 2, 3, 0x1F, 0x1F},
    {"f4E2M1FN", SENNIT_E2M1, 4, 1, 1, 0x7, 0x7},
    {"bf16", SENNIT_BF16, 16, 7, 127, 0x7F7F, 0x7F80},
    {"f16", SENNIT_F16, 16, 10, 15, 0x7BFF, 0x7C00},
};

static double decode_value(narrow_type type, int code) {
  const int exponent = code >> type.fraction_bits;
  const int one = 1 << type.fraction_bits;
  const int units = exponent ? one + (code % one) : code;
  return ldexp(units, (exponent ? exponent : 1) - type.bias - type.fraction_bits);
}

static model *compile_conversion(const char *op, const char *from, const char *to) {
  char text[512];
  snprintf(text, sizeof text,
           "!from = tensor<?x%s>\n!to = tensor<?x%s>\n"
           "func.func @f(%%x : !from) -> !to {\n"
           "  %%r = arith.%s %%x : !from to !to\n"
           "  return %%r : !to\n"
           "}",
           from, to, op);
  return parse_model(text, MACRO_INSTR);
}

static void set_code(sennit_tensor codes, int64_t index, int code) {
  if (sennit_type_bytes(codes.type) == 1)
    ((uint8_t *)codes.data)[index] = code;
  else
    ((uint16_t *)codes.data)[index] = code;
}

static void test_extension_is_exact(void **state) {
  (void)state;
  for (const narrow_type *type = types; type < types + (sizeof types / sizeof *types); ++type) {
    const sennit_tensor codes = BIT_PATTERNS(type->type, 0, 2 * (type->max_code + 1));
    for (int i = 0; i < get_element_count(codes); ++i)
      set_code(codes, i, (i / 2) | (i % 2) << (type->width - 1));
    const sennit_tensor values = call_model(compile_conversion("extf", type->name, "f32"), &codes);
    for (int i = 0; i < get_element_count(codes); ++i)
      assert_elements(values, i, 1, decode_value(*type, i / 2) * (i % 2 ? -1 : 1));
  }
}

/// Tries each value, and the midpoint above it with its two neighbours in the source type.
static void check_truncation(narrow_type type, sennit_type source) {
  enum { PER_CODE = 4 };
  const sennit_tensor values = BIT_PATTERNS(source, 0, PER_CODE * (type.max_code + 1));
  const sennit_tensor expected = BIT_PATTERNS(type.type, 0, get_element_count(values));
  for (int code = 0; code <= type.max_code; ++code) {
    const double middle = (decode_value(type, code) + decode_value(type, code + 1)) / 2;
    const bool wide = source == SENNIT_F64;
    const double tries[PER_CODE] = {
        decode_value(type, code), wide ? nextafter(middle, 0) : nextafterf((float)middle, 0),
        middle, wide ? nextafter(middle, INFINITY) : nextafterf((float)middle, INFINITY)};
    const int above = code == type.max_code ? type.overflow : code + 1;
    const int nearest[PER_CODE] = {code, code, code % 2 ? above : code, above};
    for (int i = 0; i < PER_CODE; ++i) {
      const bool negative = code % 3 == 0;
      const double value = negative ? -tries[i] : tries[i];
      if (wide)
        ((double *)values.data)[(PER_CODE * code) + i] = value;
      else
        ((float *)values.data)[(PER_CODE * code) + i] = (float)value;
      set_code(expected, (PER_CODE * code) + i, nearest[i] | negative << (type.width - 1));
    }
  }
  model *truncate = compile_conversion("truncf", sennit_type_name(source), type.name);
  assert_same_bits(call_model(truncate, &values), expected);
}

static void test_truncation_rounds_to_even(void **state) {
  (void)state;
  for (size_t i = 0; i < sizeof types / sizeof *types; ++i) {
    check_truncation(types[i], SENNIT_F32);
    check_truncation(types[i], SENNIT_F64);
  }
}

static void test_scale_bytes(void **state) {
  (void)state;
  const sennit_tensor bytes = BIT_PATTERNS(SENNIT_E8M0, 0, 256);
  for (int byte = 0; byte < 256; ++byte)
    set_code(bytes, byte, byte);
  const sennit_tensor values = call_model(compile_conversion("extf", "f8E8M0FNU", "f32"), &bytes);
  for (int byte = 0; byte < 256; ++byte)
    assert_elements(values, byte, 1, byte == 255 ? NAN : ldexp(1, byte - 127));
  assert_same_bits(call_model(compile_conversion("truncf", "f32", "f8E8M0FNU"), &values), bytes);
}

static void test_nan_is_preserved(void **state) {
  (void)state;
  // Rounding this one as if it were a number would carry into the sign.
  const sennit_tensor source = BIT_PATTERNS(SENNIT_F32, 0x7FFFFFFF, 1);
  assert_all(call_model(compile_conversion("truncf", "f32", "bf16"), &source), NAN);
  assert_same_bits(call_model(compile_conversion("truncf", "f32", "f8E4M3FN"), &source),
                   BIT_PATTERNS(SENNIT_E4M3, 0x7F, 1));
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(test_extension_is_exact),
                                     TEST(test_truncation_rounds_to_even), TEST(test_scale_bytes),
                                     TEST(test_nan_is_preserved)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
