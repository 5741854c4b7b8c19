// Rows of quantized values to floats, and floats to their own types, in chunks of HALF_LANES
// elements.
#ifndef SENNIT_GENERIC_CONVERT_H
#define SENNIT_GENERIC_CONVERT_H

#include "kernels/generic/dispatch.h"
#include "kernels/generic/lanes.h"
#include "kernels/generic/prefetch.h"

/// Calls function(type, ...) for F32, BF16 or F16.
#define SENNIT_WITH_FLOAT_TYPE(type, function, ...)                                                \
  switch (type) {                                                                                  \
    SENNIT_CASE(SENNIT_BF16, function, __VA_ARGS__);                                               \
    SENNIT_CASE(SENNIT_F16, function, __VA_ARGS__);                                                \
    SENNIT_CASE(SENNIT_F32, function, __VA_ARGS__);                                                \
    SENNIT_NO_OTHER_CASE;                                                                          \
  }

/// The cases of the element types that go with E8M0 scales.
#define SENNIT_MX_CASES(function, ...)                                                             \
  SENNIT_CASE(SENNIT_E4M3, function, __VA_ARGS__);                                                 \
  SENNIT_CASE(SENNIT_E5M2, function, __VA_ARGS__);                                                 \
  SENNIT_CASE(SENNIT_E2M3, function, __VA_ARGS__);                                                 \
  SENNIT_CASE(SENNIT_E3M2, function, __VA_ARGS__);                                                 \
  SENNIT_CASE(SENNIT_E2M1, function, __VA_ARGS__);                                                 \
  SENNIT_CASE(SENNIT_E2M1_PAIRS, function, __VA_ARGS__);                                           \
  SENNIT_CASE(SENNIT_MXINT8, function, __VA_ARGS__)

typedef struct chunk_values {
  vec_f32 vectors[2];
} chunk_values;

/// The quantized values of `count` elements of at most 16 bits.
SENNIT_INLINE vec_i32 load_q_values(sennit_type type, const char *q_values, int64_t count) {
  return load_partial(q_values, sennit_get_array_bytes(type, count),
                      sennit_get_array_bytes(type, HALF_LANES));
}

/// Quantized values of at most 8 bits, each in the low bits of a lane. The bits above a nibble are
/// arbitrary.
SENNIT_INLINE vec_u16 spread_q_values(sennit_type type, vec_i32 q_values) {
  if (sennit_is_paired(type)) {
    quarter_vec_u8 pairs;
    memcpy(&pairs, &q_values, sizeof pairs);
    const vec_i32 widened = __builtin_convertvector(pairs, vec_i32);
    return (vec_u16)(widened | widened << 12);
  }
  half_vec_u8 narrow;
  memcpy(&narrow, &q_values, sizeof narrow);
  return __builtin_convertvector(narrow, vec_u16);
}

/// Moves the fields of a narrow float into those of an f16, which keeps subnormals subnormal.
SENNIT_INLINE vec_u16 move_to_f16(sennit_type type, vec_u16 q_values) {
  const sennit_traits *traits = sennit_get_traits(type);
  const int unused_exponent_bits = 5 - (traits->bits - 1 - traits->mantissa_bits);
  const vec_u16 moved =
      (vec_u16)((vec_i16)(q_values << (16 - traits->bits)) >> unused_exponent_bits) &
      (uint16_t)(0x8000 | 0x7FFF >> unused_exponent_bits);
  return type == SENNIT_E4M3 ? moved | (vec_u16)((q_values & 0x7F) == 0x7F) >> 1 : moved;
}

/// Vector `index` of a chunk, from quantized values of at most 16 bits.
SENNIT_INLINE vec_f32 decode_vector(sennit_type type, vec_i32 q_values, int index) {
  typedef int8_t quarter_vec_i8 __attribute__((vector_size(LANES)));
  const sennit_traits *traits = sennit_get_traits(type);
  if (type == SENNIT_F16)
    return widen_halves((const half_vec_u16 *)&q_values + index);
  if (type == SENNIT_BF16)
    return (vec_f32)shift_left(
        __builtin_convertvector(((const half_vec_u16 *)&q_values)[index], vec_i32), 16);
  if (traits->encoding == SENNIT_ENCODING_EXPONENT) {
    const vec_i32 widened =
        __builtin_convertvector(((const quarter_vec_u8 *)&q_values)[index], vec_i32);
    return (vec_f32)(widened << 23 | (((widened == 0) | (widened == 255)) & 1 << 22));
  }
  if (traits->encoding == SENNIT_ENCODING_INTEGER)
    return convert_to_f32(
               __builtin_convertvector(((const quarter_vec_i8 *)&q_values)[index], vec_i32)) *
           traits->unit;
  const vec_u16 spread = spread_q_values(type, q_values);
  if (traits->encoding == SENNIT_ENCODING_TABLE) {
    const vec_i32 found = look_up_bytes(repeat_table(traits->table), (vec_i32)(spread & 15));
    const vec_i32 widened = __builtin_convertvector(((const half_vec_u16 *)&found)[index], vec_i32);
    return convert_to_f32(shift_left(widened, 24) >> 24) * traits->unit;
  }
  const vec_u16 moved = move_to_f16(type, spread);
  return widen_halves((const half_vec_u16 *)&moved + index) *
         sennit_power_of_two(15 - traits->bias);
}

/// From 1 to HALF_LANES elements. The lanes after them get the value that 0 decodes to.
SENNIT_INLINE chunk_values decode_chunk(sennit_type type, const char *q_values, int64_t count) {
  if (type != SENNIT_F32) {
    const vec_i32 loaded = load_q_values(type, q_values, count);
    return (chunk_values){{decode_vector(type, loaded, 0), decode_vector(type, loaded, 1)}};
  }
  chunk_values values = {
      {(vec_f32)load_partial(q_values, 4 * sennit_min(count, LANES), VECTOR_BYTES)}};
  if (count > LANES)
    values.vectors[1] =
        (vec_f32)load_partial(q_values + VECTOR_BYTES, 4 * (count - LANES), VECTOR_BYTES);
  return values;
}

/// The bf16 nearest to each value, in the high 16 bits. NaN becomes quiet.
SENNIT_INLINE vec_i32 round_to_bf16(vec_f32 values) {
  const vec_u32 bits = (vec_u32)values;
  return select_i32(is_nan(values), (vec_i32)(bits | 1 << 22),
                    (vec_i32)(bits + 0x7FFF + (bits >> 16 & 1)));
}

SENNIT_INLINE void encode_chunk(sennit_type type, chunk_values values, int64_t count,
                                char *q_values) {
  const vec_f32 *vectors = values.vectors;
  if (type == SENNIT_F32) {
    store_partial(q_values, vectors, 4 * sennit_min(count, LANES), VECTOR_BYTES);
    if (count > LANES)
      store_partial(q_values + VECTOR_BYTES, vectors + 1, 4 * (count - LANES), VECTOR_BYTES);
  } else if (type == SENNIT_F16) {
    const half_vec_u16 narrow[2] = {narrow_to_halves(vectors[0]), narrow_to_halves(vectors[1])};
    store_partial(q_values, narrow, 2 * count, VECTOR_BYTES);
  } else {
    const vec_u16 narrow = gather_halves(1, round_to_bf16(vectors[0]), round_to_bf16(vectors[1]));
    store_partial(q_values, &narrow, 2 * count, VECTOR_BYTES);
  }
}

/// Prefetches for `count` elements from `first`, on both sides.
SENNIT_INLINE void prefetch_conversion(sennit_type from, sennit_type to,
                                       const sennit_conversion *run, int64_t first, int64_t count) {
  const uintptr_t source = (uintptr_t)(run->source + sennit_get_array_bytes(from, first));
  const uintptr_t destination = (uintptr_t)(run->destination + sennit_get_array_bytes(to, first));
  for (int64_t i = 0; i < sennit_get_array_bytes(from, count); i += SENNIT_CACHE_LINE)
    prefetch_to_l1(source + (uintptr_t)(run->source_ahead + i));
  for (int64_t i = 0; i < sennit_get_array_bytes(to, count); i += SENNIT_CACHE_LINE)
    prefetch_to_l1(destination + (uintptr_t)(run->destination_ahead + i));
}

typedef struct scale_cursor {
  const float *scale;
  int64_t remaining; ///< Elements of its block.
} scale_cursor;

SENNIT_INLINE void convert_chunk(sennit_type to, sennit_type from, const sennit_conversion *run,
                                 int64_t first, int64_t count, scale_cursor *cursor) {
  chunk_values values =
      decode_chunk(from, run->source + sennit_get_array_bytes(from, first), count);
  SENNIT_UNROLL
  for (int i = 0; i < 2; ++i)
    if (cursor && i * LANES < count) {
      values.vectors[i] *= *cursor->scale;
      cursor->remaining -= LANES;
      if (cursor->remaining == 0)
        *cursor = (scale_cursor){cursor->scale + 1, run->block_k};
    }
  encode_chunk(to, values, count, run->destination + sennit_get_array_bytes(to, first));
}

SENNIT_INLINE void convert_chunks(sennit_type to, sennit_type from, bool prefetches,
                                  sennit_conversion run, scale_cursor *cursor) {
  int64_t k = 0;
  for (; k + HALF_LANES <= run.count; k += HALF_LANES) {
    if (prefetches)
      prefetch_conversion(from, to, &run, k, HALF_LANES);
    convert_chunk(to, from, &run, k, HALF_LANES, cursor);
  }
  if (run.count % HALF_LANES)
    convert_chunk(to, from, &run, k, run.count % HALF_LANES, cursor);
}

SENNIT_INLINE void dequantize_type(sennit_type from, const sennit_conversion *run) {
  static const float one = 1;
  scale_cursor cursor = {run->scales ? run->scales : &one, run->scales ? run->block_k : 0};
  SENNIT_WITH_FLOAT_TYPE(run->to, convert_chunks, from, true, *run,
                         sennit_is_plain_float(from) ? NULL : &cursor);
}

static void dequantize_row(const sennit_conversion *run) {
  switch (run->from) {
    SENNIT_MX_CASES(dequantize_type, run);
    SENNIT_CASE(SENNIT_I8, dequantize_type, run);
    SENNIT_TABLE_CASES(dequantize_type, run);
  default:
    SENNIT_WITH_FLOAT_TYPE(run->from, dequantize_type, run);
  }
}

/// Rounding to odd, and then to a narrower type, gives what a single rounding would.
SENNIT_INLINE vec_f32 multiply_exactly(vec_f32 values, double scale, bool rounds_to_odd) {
  typedef double vec2_f64 __attribute__((vector_size(2 * VECTOR_BYTES)));
  const vec2_f64 exact = __builtin_convertvector(values, vec2_f64) * scale;
  const vec_f32 rounded = __builtin_convertvector(exact, vec_f32);
  if (!rounds_to_odd)
    return rounded;
  // Only the error's sign counts, which the factor saves from underflow. An infinite product's is
  // NaN.
  const vec_f32 error = __builtin_convertvector(
      (exact - __builtin_convertvector(rounded, vec2_f64)) * 0x1p700, vec_f32);
  const vec_i32 bits = (vec_i32)rounded, overshoots = (bits ^ (vec_i32)error) >> 31;
  return (vec_f32)select_i32((error < 0) | (error > 0), (bits + overshoots) | 1, bits);
}

static void scale_row_exactly(float *values, int64_t count, const float *scales, int64_t block_k,
                              double factor, bool rounds_to_odd) {
  for (int64_t first = 0; first < count; first += block_k) {
    const double scale = *scales++ * factor;
    for (int64_t k = first, end = sennit_min(first + block_k, count); k < end; k += LANES) {
      char *some = (char *)(values + k);
      const int64_t size = 4 * sennit_min(end - k, LANES);
      const vec_f32 products =
          multiply_exactly((vec_f32)load_partial(some, size, VECTOR_BYTES), scale, rounds_to_odd);
      store_partial(some, &products, size, VECTOR_BYTES);
    }
  }
}

SENNIT_INLINE void decode_type(sennit_type type, const void *q_values, int64_t count,
                               void *values) {
  convert_chunks(SENNIT_F32, type, false,
                 (sennit_conversion){.source = q_values, .destination = values, .count = count},
                 NULL);
}

static void decode_row(sennit_type type, const void *q_values, int64_t count, float *values) {
  switch (type) {
    SENNIT_MX_CASES(decode_type, q_values, count, values);
    SENNIT_CASE(SENNIT_I8, decode_type, q_values, count, values);
    SENNIT_TABLE_CASES(decode_type, q_values, count, values);
    SENNIT_CASE(SENNIT_E8M0, decode_type, q_values, count, values);
  case SENNIT_F64:
    for (int64_t i = 0; i < count; ++i) {
      double value;
      memcpy(&value, (const char *)q_values + 8 * i, sizeof value);
      values[i] = (float)value;
    }
    break;
  default:
    SENNIT_WITH_FLOAT_TYPE(type, decode_type, q_values, count, values);
  }
}

static void encode_row(sennit_type type, const float *values, int64_t count, void *q_values) {
  if (type == SENNIT_F64) {
    for (int64_t i = 0; i < count; ++i) {
      const double value = values[i];
      memcpy((char *)q_values + 8 * i, &value, sizeof value);
    }
    return;
  }
  const sennit_conversion run = {
      .source = (const char *)values, .destination = q_values, .count = count};
  SENNIT_WITH_FLOAT_TYPE(type, convert_chunks, SENNIT_F32, false, run, NULL);
}

#endif
