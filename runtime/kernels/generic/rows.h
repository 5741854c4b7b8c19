// The row routines. They do the same arithmetic on vectors of any width, so every instruction set
// gives the same bytes.
#ifndef SENNIT_GENERIC_ROWS_H
#define SENNIT_GENERIC_ROWS_H

#include "kernels/generic/convert.h"
#include "kernels/generic/dense_rows.h"
#include "kernels/generic/integer_rows.h"
#include "kernels/generic/prefetch.h"
#include "kernels/generic/quantize.h"
#include "kernels/generic/weight_packing.h"
#include "kernels/generic/weight_scales.h"

static void scale_row(float *values, int64_t count, const float *scales, int64_t block_k) {
  int64_t k = 0;
  for (; block_k == MX_BLOCK && k + MX_BLOCK <= count; k += MX_BLOCK) {
    const float scale = *scales++;
    for (int i = 0; i < MX_BLOCK; i += LANES)
      store_f32(values + k + i, load_f32(values + k + i) * scale);
  }
  while (k < count) {
    const float scale = *scales++;
    for (const int64_t end = k + sennit_min(block_k, count - k); k < end; ++k)
      values[k] *= scale;
  }
}

static bool has_extreme_values(const float *values, int64_t count) {
  const uint32_t min = sennit_float_to_bits(0x1p-100f), max = sennit_float_to_bits(0x1p100f);
  uint32_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t magnitude = sennit_float_to_bits(values[i]) & 0x7FFFFFFF;
    found |= (magnitude - 1 < min) | (magnitude - max < INFINITY_BITS - max);
  }
  return found;
}

enum { MIN_BF16_EXPONENT = 127 - 100 };

/// The exponents alone, a byte each, clear quantized values among which there is no zero. With
/// short vectors, that takes half the instructions. Returns how many it cleared.
SENNIT_INLINE int64_t clear_by_exponents(const char *q_values, int64_t count) {
  enum { AT_ONCE = 4 * VECTOR_BYTES };
  typedef uint16_t q_value_vector __attribute__((vector_size(2 * AT_ONCE)));
  typedef uint8_t exponent_vector __attribute__((vector_size(AT_ONCE)));
  exponent_vector min = ~(exponent_vector){0};
  int64_t checked = 0;
  for (; checked + AT_ONCE <= count; checked += AT_ONCE) {
    q_value_vector some;
    memcpy(&some, q_values + 2 * checked, sizeof some);
    const exponent_vector exponents = __builtin_convertvector(some >> 7, exponent_vector);
    const exponent_vector is_less = (exponent_vector)(exponents < min);
    min = (exponents & is_less) | (min & ~is_less);
  }
  const exponent_vector is_low = (exponent_vector)(min < MIN_BF16_EXPONENT);
  vec_i32 any_low[4];
  memcpy(any_low, &is_low, sizeof is_low);
  return has_nonzero_lane(any_low[0] | any_low[1] | any_low[2] | any_low[3]) ? 0 : checked;
}

/// Doubling drops the sign, and subtracting one makes zero the greatest.
SENNIT_INLINE vec_u16 update_nonzero_min(vec_u16 min, vec_i32 q_values) {
  const vec_u16 below = (vec_u16)q_values * 2 - 1;
  const vec_u16 is_less = (vec_u16)(below < min);
  return (below & is_less) | (min & ~is_less);
}

static bool has_tiny_bf16(const char *q_values, int64_t count) {
  const char *end = q_values + 2 * count;
  q_values += LANES == 4 ? 2 * clear_by_exponents(q_values, count) : 0;
  vec_u16 min[2] = {~(vec_u16){0}, ~(vec_u16){0}};
  while (end - q_values >= 2 * (int64_t)VECTOR_BYTES) {
    SENNIT_UNROLL
    for (int i = 0; i < 2; ++i, q_values += VECTOR_BYTES) {
      prefetch_to_l1((uintptr_t)q_values + IN_ORDER_DISTANCE);
      min[i] = update_nonzero_min(min[i], load_vec(q_values));
    }
  }
  for (; q_values < end; q_values += sennit_min(end - q_values, VECTOR_BYTES))
    min[0] = update_nonzero_min(
        min[0], load_first_bytes(q_values, sennit_min(end - q_values, VECTOR_BYTES)));
  const uint16_t limit = MIN_BF16_EXPONENT << 8;
  return has_nonzero_lane((vec_i32)((min[0] < limit) | (min[1] < limit)));
}

static uint32_t stream_memory(const char *memory, int64_t size, bool interleaves) {
  enum { LINES = 4, STEP = LINES * SENNIT_CACHE_LINE };
  vec_i32 sum = {0};
  for (int64_t offset = 0; offset + STEP <= size; offset += STEP) {
    prefetch_ahead(interleaves, memory + offset, IN_ORDER_DISTANCE, LINES);
    SENNIT_UNROLL
    for (int64_t i = 0; i < STEP; i += VECTOR_BYTES)
      sum ^= load_vec(memory + offset + i);
  }
  uint32_t total = 0;
  for (int i = 0; i < LANES; ++i)
    total ^= (uint32_t)sum[i];
  return total;
}

#define SENNIT_ROW_ROUTINES                                                                        \
  {decode_row,                                                                                     \
   encode_row,                                                                                     \
   scale_row,                                                                                      \
   scale_row_exactly,                                                                              \
   dequantize_row,                                                                                 \
   quantize_row,                                                                                   \
   has_extreme_values,                                                                             \
   has_tiny_bf16,                                                                                  \
   make_integers,                                                                                  \
   interleave,                                                                                     \
   spread,                                                                                         \
   transpose_large_units,                                                                          \
   sum_lanes,                                                                                      \
   recode_panel,                                                                                   \
   pack_k_groups,                                                                                  \
   split_k_groups,                                                                                 \
   are_usable_scales,                                                                              \
   stream_memory}

#endif
