// Operands for tests, and their exact values in f64. Nothing here shares code with the runtime.
#include "reference.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool is_paired(sennit_type type) {
  return type == SENNIT_E2M1_PAIRS || type == SENNIT_INT4_PAIRS;
}

typedef struct float_fields {
  int exponent_bits, mantissa_bits;
} float_fields;

static float_fields get_float_fields(sennit_type type) {
  static const float_fields table[SENNIT_TYPE_COUNT] = {
      [SENNIT_F32] = {8, 23}, [SENNIT_BF16] = {8, 7}, [SENNIT_F16] = {5, 10},
      [SENNIT_E4M3] = {4, 3}, [SENNIT_E5M2] = {5, 2}, [SENNIT_E2M3] = {2, 3},
      [SENNIT_E3M2] = {3, 2}, [SENNIT_E2M1] = {2, 1}, [SENNIT_E2M1_PAIRS] = {2, 1}};
  return table[type];
}

uint32_t get_code_count(sennit_type type) {
  const float_fields f = get_float_fields(type);
  if (f.exponent_bits)
    return 2u << (f.exponent_bits + f.mantissa_bits);
  return type == SENNIT_INT4_PAIRS ? 16 : 256;
}

static double compute_value(sennit_type type, uint32_t code) {
  if (type == SENNIT_E8M0)
    return code == 255 ? NAN : ldexp(1, (int)code - 127);
  if (type == SENNIT_INT4_PAIRS)
    return (double)code - 8;
  if (type == SENNIT_I8 || type == SENNIT_MXINT8)
    return (int8_t)code / (type == SENNIT_I8 ? 1.0 : 64.0);
  const float_fields f = get_float_fields(type);
  const int max_exponent = (1 << f.exponent_bits) - 1, implicit_bit = 1 << f.mantissa_bits;
  const int mantissa = (int)(code & (uint32_t)(implicit_bit - 1));
  const int exponent = (int)(code >> f.mantissa_bits) & max_exponent;
  const double sign = code >> (f.exponent_bits + f.mantissa_bits) & 1 ? -1 : 1;
  if (f.exponent_bits >= 5 && exponent == max_exponent)
    return mantissa ? NAN : sign * INFINITY;
  if (type == SENNIT_E4M3 && (code & 0x7F) == 0x7F)
    return NAN;
  return sign * ldexp(exponent ? implicit_bit + mantissa : 2 * mantissa,
                      exponent - max_exponent / 2 - f.mantissa_bits);
}

double decode_value(sennit_type type, uint32_t code) {
  static double cache[SENNIT_TYPE_COUNT][256];
  if (code < 256 && cache[type][code] == 0)
    cache[type][code] = compute_value(type, code);
  return code < 256 ? cache[type][code] : compute_value(type, code);
}

uint32_t encode_nearest(sennit_type type, double value) {
  if (type == SENNIT_E8M0)
    return (uint32_t)(ilogb(value) + 127);
  if (type == SENNIT_INT4_PAIRS)
    return (uint32_t)(rint(fmin(fmax(value, -8), 7)) + 8);
  if (type == SENNIT_I8 || type == SENNIT_MXINT8)
    return (uint8_t)(int8_t)rint(fmin(fmax(value * (type == SENNIT_I8 ? 1 : 64), -127), 127));
  const float_fields f = get_float_fields(type);
  const uint32_t sign = 1u << (f.exponent_bits + f.mantissa_bits);
  const uint32_t special_count = f.exponent_bits >= 5 ? 1u << f.mantissa_bits : type == SENNIT_E4M3;
  const int min_exponent = 2 - (1 << (f.exponent_bits - 1));
  const int exponent = value == 0 || ilogb(value) < min_exponent ? min_exponent : ilogb(value);
  const double code = rint(ldexp(fabs(value), f.mantissa_bits - exponent)) +
                      ldexp(exponent - min_exponent, f.mantissa_bits);
  return (uint32_t)fmin(code, sign - 1 - special_count) | (signbit(value) ? sign : 0);
}

static sennit_view make_view(sennit_type type, int64_t expert_count, int64_t row_count,
                             int64_t unit_count, layout order) {
  const int64_t bytes = sennit_type_bytes(type);
  sennit_view view = {NULL, unit_count, 1, row_count * unit_count};
  if (order == LAYOUT_COLUMN_MAJOR)
    view = (sennit_view){NULL, 1, row_count, row_count * unit_count};
  if (order == LAYOUT_STRIDED)
    view = (sennit_view){NULL, 2 * unit_count + 1, 2, row_count * (2 * unit_count + 1) + 3};
  if (expert_count == 0 || row_count == 0 || unit_count == 0)
    return view;
  const int64_t last = (expert_count - 1) * view.expert_stride + (row_count - 1) * view.row_stride +
                       (unit_count - 1) * view.depth_stride;
  // One extra byte puts strided data at an odd address.
  view.data = allocate_guarded((last + 1) * bytes + (order == LAYOUT_STRIDED));
  if (order == LAYOUT_STRIDED) {
    view.data = (char *)view.data + (row_count - 1) * view.row_stride * bytes;
    view.row_stride = -view.row_stride;
  }
  return view;
}

sennit_operand make_operand(sennit_format format, int64_t expert_count, int64_t row_count,
                            int64_t k_size, layout order) {
  const int64_t unit_count = is_paired(format.element) ? (k_size + 1) / 2 : k_size;
  sennit_operand operand = {format, expert_count, row_count, k_size,
                            make_view(format.element, expert_count, row_count, unit_count, order)};
  if (format.scale != SENNIT_NONE)
    operand.scales = make_view(format.scale, expert_count,
                               (row_count + format.block_rows - 1) / format.block_rows,
                               (k_size + format.block_depth - 1) / format.block_depth, order);
  return operand;
}

static char *get_unit_address(const sennit_view *view, sennit_type type, int64_t expert,
                              int64_t row, int64_t unit) {
  return (char *)view->data +
         (expert * view->expert_stride + row * view->row_stride + unit * view->depth_stride) *
             sennit_type_bytes(type);
}

static uint32_t load_code(const char *address, sennit_type type) {
  uint32_t code = 0;
  memcpy(&code, address, (size_t)sennit_type_bytes(type));
  return code;
}

static void store_code(char *address, sennit_type type, uint32_t code) {
  memcpy(address, &code, (size_t)sennit_type_bytes(type));
}

uint32_t get_element_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k) {
  const sennit_type type = operand->format.element;
  if (is_paired(type))
    return load_code(get_unit_address(&operand->elements, type, expert, row, k / 2), type) >>
               k % 2 * 4 &
           15;
  return load_code(get_unit_address(&operand->elements, type, expert, row, k), type);
}

void set_element_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k,
                      uint32_t code) {
  const sennit_type type = operand->format.element;
  char *address =
      get_unit_address(&operand->elements, type, expert, row, is_paired(type) ? k / 2 : k);
  if (is_paired(type))
    code = (load_code(address, type) & 0xF0u >> k % 2 * 4) | code << k % 2 * 4;
  store_code(address, type, code);
}

static char *get_scale_address(const sennit_operand *operand, int64_t expert, int64_t row,
                               int64_t k) {
  const sennit_format *format = &operand->format;
  return get_unit_address(&operand->scales, format->scale, expert, row / format->block_rows,
                          k / format->block_depth);
}

uint32_t get_scale_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k) {
  return load_code(get_scale_address(operand, expert, row, k), operand->format.scale);
}

void set_scale_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k,
                    uint32_t code) {
  if (operand->format.scale != SENNIT_NONE)
    store_code(get_scale_address(operand, expert, row, k), operand->format.scale, code);
}

double get_operand_value(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k) {
  double value = decode_value(operand->format.element, get_element_code(operand, expert, row, k));
  if (operand->format.scale != SENNIT_NONE)
    value *= decode_value(operand->format.scale, get_scale_code(operand, expert, row, k));
  if (operand->expert_scales.data)
    value *= ((const float *)operand->expert_scales.data)[expert];
  return value;
}

static uint32_t get_random_code(sennit_type type, bool is_finite) {
  for (;;) {
    const uint32_t code = (uint32_t)get_random_bits() & (get_code_count(type) - 1);
    if (!is_finite || isfinite(decode_value(type, code)))
      return code;
  }
}

/// Scales span one, four or seven binades from row to row, so that only some super-blocks can be
/// rescaled to a shared exponent.
static uint32_t get_typical_scale(sennit_type type, fill_mode fill_kind, int64_t spread) {
  if (fill_kind == FILL_INTEGERS)
    return encode_nearest(type, (double)get_random_int(1, 2));
  const double fraction = type == SENNIT_E8M0 || spread == 0 ? 1 : 1 + 0.2 * get_random_gaussian();
  return encode_nearest(type, ldexp(fraction, (int)get_random_int(-3, spread - 3)));
}

static void fill_row(const sennit_operand *operand, int64_t expert, int64_t row,
                     fill_mode fill_kind, int64_t spread) {
  const sennit_format format = operand->format;
  const bool is_adversarial =
      fill_kind == FILL_ADVERSARIAL && get_random_int(0, operand->rows / 2) == 0;
  const bool is_finite = get_random_int(0, 2) != 0,
             has_random_codes = is_adversarial && get_random_int(0, 1);
  const double deviation = format.element == SENNIT_I8       ? 40
                           : format.element == SENNIT_MXINT8 ? 0.6
                                                             : 2;
  bool is_zero_block = false;
  for (int64_t k = 0; k < operand->depth; ++k) {
    if (format.scale != SENNIT_NONE && k % format.block_depth == 0) {
      is_zero_block = format.block_rows == 1 && get_random_int(0, 30) == 0;
      if (row % format.block_rows == 0)
        set_scale_code(operand, expert, row, k,
                       is_adversarial  ? get_random_code(format.scale, is_finite)
                       : is_zero_block ? 0
                                       : get_typical_scale(format.scale, fill_kind, spread));
    }
    const double value = is_zero_block                ? 0
                         : fill_kind == FILL_INTEGERS ? (double)get_random_int(-1, 1)
                                                      : deviation * get_random_gaussian();
    set_element_code(operand, expert, row, k,
                     has_random_codes ? get_random_code(format.element, is_finite)
                                      : encode_nearest(format.element, value));
  }
}

void fill_operand(const sennit_operand *operand, fill_mode fill_kind) {
  const int64_t spread = 3 * get_random_int(0, 1);
  for (int64_t expert = 0; expert < operand->experts; ++expert)
    for (int64_t row = 0; row < operand->rows; ++row)
      fill_row(operand, expert, row, fill_kind, get_random_int(0, 40) ? spread : 6);
}

void fill_constant(const sennit_operand *operand, double element, uint32_t scale) {
  const uint32_t code = encode_nearest(operand->format.element, element);
  for (int64_t expert = 0; expert < operand->experts; ++expert)
    for (int64_t row = 0; row < operand->rows; ++row)
      for (int64_t k = 0; k < operand->depth; ++k) {
        set_element_code(operand, expert, row, k, code);
        set_scale_code(operand, expert, row, k, scale);
      }
}

static char *get_result_address(const sennit_result *result, int64_t row, int64_t column) {
  const sennit_view view = {result->data, result->row_stride, result->column_stride};
  return get_unit_address(&view, result->type, 0, row, column);
}

double get_result_value(const sennit_result *result, int64_t row, int64_t column) {
  if (result->type != SENNIT_F64)
    return decode_value(result->type,
                        load_code(get_result_address(result, row, column), result->type));
  double value;
  memcpy(&value, get_result_address(result, row, column), sizeof value);
  return value;
}

void set_result_value(const sennit_result *result, int64_t row, int64_t column, double value) {
  if (result->type == SENNIT_F64)
    memcpy(get_result_address(result, row, column), &value, sizeof value);
  else
    store_code(get_result_address(result, row, column), result->type,
               encode_nearest(result->type, value));
}

sennit_result make_result(sennit_type type, int64_t row_count, int64_t column_count, layout order,
                          bool accumulate) {
  const sennit_view view = make_view(type, 1, row_count, column_count, order);
  const sennit_result result = {
      view.data, type, accumulate, row_count, column_count, view.row_stride, view.depth_stride};
  // A result that is not accumulated into keeps its bytes of 0xFF, which are NaN.
  for (int64_t row = 0; accumulate && row < row_count; ++row)
    for (int64_t column = 0; column < column_count; ++column)
      set_result_value(&result, row, column, (double)get_random_int(-9, 9));
  return result;
}

void assert_same_results(const sennit_result *implicit_bit, const sennit_result *other) {
  for (int64_t row = 0; row < implicit_bit->rows; ++row)
    for (int64_t column = 0; column < implicit_bit->columns; ++column) {
      const double lhs = get_result_value(implicit_bit, row, column),
                   rhs = get_result_value(other, row, column);
      assert_true(lhs == rhs || (isnan(lhs) && isnan(rhs)));
    }
}

static int64_t load_index(const sennit_indices *indices, int64_t i) {
  return indices->type == SENNIT_I32 ? ((const int32_t *)indices->data)[i * indices->stride]
                                     : ((const int64_t *)indices->data)[i * indices->stride];
}

/// -1 for a row past the sum of the counts.
static int64_t find_expert_of_row(const sennit_indices *counts, int64_t row) {
  if (counts->type == SENNIT_NONE)
    return 0;
  for (int64_t expert = 0; expert < counts->count; ++expert) {
    row -= load_index(counts, expert);
    if (row < 0)
      return expert;
  }
  return -1;
}

static double *dequantize_operand(const sennit_operand *operand) {
  double *values = allocate_guarded(operand->experts * operand->rows * operand->depth * 8),
         *next = values;
  for (int64_t expert = 0; expert < operand->experts; ++expert)
    for (int64_t row = 0; row < operand->rows; ++row)
      for (int64_t k = 0; k < operand->depth; ++k)
        *next++ = get_operand_value(operand, expert, row, k);
  return values;
}

typedef struct exact_sum {
  double value;
  double magnitude; ///< The sum of the finite terms' magnitudes.
} exact_sum;

static void add_term(exact_sum *sum, double term) {
  sum->value += term;
  sum->magnitude += isfinite(term) ? fabs(term) : 0;
}

double round_to_type(sennit_type type, double value) {
  if (type == SENNIT_F64 || !isfinite(value))
    return value;
  const double limit = type == SENNIT_F16    ? 65520
                       : type == SENNIT_BF16 ? 0x1.ffp127
                                             : 0x1.ffffffp127;
  return fabs(value) >= limit ? copysign(INFINITY, value)
                              : decode_value(type, encode_nearest(type, value));
}

static bool is_within_error_bound(sennit_type type, int64_t k_size, exact_sum sum, double actual,
                                  bool is_exact) {
  if (sum.magnitude > FLT_MAX * 0.99)
    return true;
  if (isnan(sum.value))
    return isnan(actual);
  const double bound = is_exact ? 0 : (double)(k_size + 4) * (0x1p-23 * sum.magnitude + 0x1p-126);
  return round_to_type(type, sum.value - bound) <= actual &&
         actual <= round_to_type(type, sum.value + bound);
}

void check_matmul(const sennit_activations *activations, const sennit_operand *weights,
                  const sennit_result *result, fill_mode fill_kind) {
  check_matmul_against(activations, weights, weights, result, fill_kind);
}

void check_matmul_against(const sennit_activations *activations, const sennit_operand *weights,
                          const sennit_operand *values, const sennit_result *result,
                          fill_mode fill_kind) {
  const int64_t column_count = result->columns, k_size = weights->depth;
  const double *lhs = dequantize_operand(&activations->operand), *rhs = dequantize_operand(values);
  exact_sum *expected = allocate_guarded(result->rows * column_count * (int64_t)sizeof *expected);
  for (int64_t row = 0; row < result->rows; ++row) {
    const int64_t expert = find_expert_of_row(&activations->counts, row);
    const int64_t source = activations->gather.type ? load_index(&activations->gather, row) : row;
    for (int64_t column = 0; column < column_count; ++column) {
      exact_sum sum = {0};
      add_term(&sum, result->accumulate ? get_result_value(result, row, column) : 0);
      for (int64_t k = 0; expert >= 0 && k < k_size; ++k)
        add_term(&sum,
                 lhs[source * k_size + k] * rhs[(expert * column_count + column) * k_size + k]);
      expected[row * column_count + column] = sum;
    }
  }

  ASSERT_OK(sennit_matmul(context, activations, weights, result));
  double error = 0, norm = 0;
  for (int64_t i = 0; i < result->rows * column_count; ++i) {
    const double actual = get_result_value(result, i / column_count, i % column_count);
    if (!is_within_error_bound(result->type, k_size, expected[i], actual,
                               fill_kind == FILL_INTEGERS))
      fail_msg("%s x %s, %" PRId64 "x%" PRId64 "x%" PRId64 " on %s: [%" PRId64 "][%" PRId64
               "] is %.9g, not %.9g",
               sennit_type_name(activations->operand.format.element),
               sennit_type_name(weights->format.element), result->rows, column_count, k_size,
               sennit_kernel_name(context, &activations->operand.format, &weights->format,
                                  result->rows, k_size),
               i / column_count, i % column_count, actual, expected[i].value);
    error += (actual - expected[i].value) * (actual - expected[i].value);
    norm += expected[i].value * expected[i].value;
  }
  if (fill_kind == FILL_GAUSSIAN && result->type == SENNIT_F32 && result->rows * column_count >= 16)
    assert_true(error <= 1e-10 * norm);
}
