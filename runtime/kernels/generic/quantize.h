// Quantizing a row: for a few blocks at a time, their largest magnitudes, their scales, their
// quantized values.
#ifndef SENNIT_GENERIC_QUANTIZE_H
#define SENNIT_GENERIC_QUANTIZE_H

#include "kernels/generic/convert.h"
#include "kernels/generic/reduce.h"

enum { MAX_BLOCKS = SENNIT_QUANTIZED_BYTES / 2 / MX_BLOCK };

/// How a block's scale is taken out of its values.
typedef enum unscaling { BY_MULTIPLYING, BY_DIVIDING, BY_SUBTRACTING_BITS } unscaling;

/// Magnitudes have the order of their bits, with NaN above infinity. Those of bf16 are compared
/// where they lie, two to a k-group.
SENNIT_INLINE reduction get_magnitude_reduction(sennit_type type) {
  return type == SENNIT_BF16 ? REDUCE_TO_MAX_HALVES : REDUCE_TO_MAX;
}

SENNIT_INLINE vec_i32 load_magnitudes(sennit_type type, const char *values, int64_t count) {
  if (type == SENNIT_BF16)
    return load_q_values(type, values, count) & 0x7FFF7FFF;
  const chunk_values chunk = decode_chunk(type, values, count);
  return max_i32((vec_i32)chunk.vectors[0] & INT32_MAX, (vec_i32)chunk.vectors[1] & INT32_MAX);
}

SENNIT_INLINE vec_i32 reduce_block_magnitudes(sennit_type type, const char *values,
                                              int64_t k_count) {
  const int64_t odd = (k_count - 1) % HALF_LANES + 1;
  vec_i32 max = load_magnitudes(type, values + sennit_get_array_bytes(type, k_count - odd), odd);
  for (int64_t k = 0; k < k_count - odd; k += HALF_LANES)
    max = reduce_two(get_magnitude_reduction(type), max,
                     load_magnitudes(type, values + sennit_get_array_bytes(type, k), HALF_LANES));
  return max;
}

/// Sets each lane of `largest` to the bits of a block's largest magnitude, as an f32. Lanes past
/// the end repeat the last block.
SENNIT_INLINE void find_largest_magnitudes(sennit_type type, const char *values,
                                           int64_t block_count, int64_t k_count, int64_t count,
                                           vec_i32 *largest) {
  const int64_t before_last = (block_count - 1) * k_count;
  const vec_i32 last = reduce_block_magnitudes(
      type, values + sennit_get_array_bytes(type, before_last), count - before_last);
  for (int64_t first = 0; first < block_count; first += LANES) {
    vec_i32 each[LANES];
    SENNIT_UNROLL
    for (int64_t i = 0; i < LANES; ++i)
      each[i] =
          i < block_count - 1 - first
              ? reduce_block_magnitudes(
                    type, values + sennit_get_array_bytes(type, (first + i) * k_count), k_count)
              : last;
    const vec_i32 max = reduce_each(get_magnitude_reduction(type), LANES, each);
    *largest++ = type == SENNIT_BF16 ? max_i32(max & ~0xFFFF, shift_left(max, 16)) : max;
  }
}

/// Each rule adds something to the bits of amax that may carry into its exponent.
SENNIT_INLINE uint32_t get_rule_addend(const sennit_traits *traits, sennit_scale_rule rule) {
  if (rule == SENNIT_SCALE_RCEIL)
    return 0x7FFFFF - (sennit_float_to_bits(traits->largest) & 0x7FFFFF);
  return rule == SENNIT_SCALE_EVEN ? 1u << (22 - traits->mantissa_bits) : 0;
}

/// Writes `count` scales, and returns their reciprocals. NaN's is zero.
SENNIT_INLINE vec_i32 choose_e8m0(const sennit_traits *traits, sennit_scale_rule rule, vec_i32 amax,
                                  int64_t count, char *scales) {
  // A subnormal is normalised first, since its mantissa decides the carry.
  const vec_i32 is_subnormal = amax < 1 << 23, is_finite = amax < INFINITY_BITS;
  const vec_i32 normal = select_i32(is_subnormal, (vec_i32)convert_to_f32(amax), amax);
  const int32_t largest_exponent = (int32_t)(sennit_float_to_bits(traits->largest) >> 23) - 127;
  const vec_i32 exponent = (vec_i32)(((vec_u32)normal + get_rule_addend(traits, rule)) >> 23) -
                           (is_subnormal & 149) - largest_exponent;
  const vec_i32 q_value = min_i32(max_i32(exponent, broadcast_i32(0)), broadcast_i32(254));
  const quarter_vec_u8 narrow = __builtin_convertvector(q_value | ~is_finite, quarter_vec_u8);
  store_partial(scales, &narrow, count, LANES);
  return max_i32((254 - q_value) << 23, broadcast_i32(1 << 22)) & is_finite;
}

/// The same for F32 scales, which are returned as they are.
SENNIT_INLINE vec_i32 choose_f32(const sennit_traits *traits, vec_i32 amax, int64_t count,
                                 char *scales) {
  const vec_i32 is_finite = amax < INFINITY_BITS,
                scale = (vec_i32)((vec_f32)amax / traits->largest);
  const vec_i32 written = select_i32(is_finite, scale, (vec_i32)broadcast_f32(NAN));
  store_partial(scales, &written, 4 * count, VECTOR_BYTES);
  return scale & is_finite;
}

/// Rounds by adding a float whose last bit has the weight of the type's last bit. That
/// float's low bits hold its own exponent, so the low 16 bits of the sum are the quantized value
/// plus a constant.
SENNIT_INLINE vec_i32 round_magnitudes(const sennit_traits *traits, vec_f32 magnitudes) {
  const vec_i32 exponent = max_i32((vec_i32)magnitudes >> 23, broadcast_i32(128 - traits->bias));
  const vec_u32 rounder = (vec_u32)exponent * (1u << 23 | 1u << traits->mantissa_bits);
  return (vec_i32)multiply_add((vec_f32)rounder, magnitudes,
                               broadcast_f32(sennit_power_of_two(traits->mantissa_bits - 23)));
}

/// For `round_bf16_to_e2m1`, from the reciprocals of scales of at least 2^-124 or of blocks of
/// zeros.
SENNIT_INLINE vec_i32 compute_quarter_scales(vec_i32 reciprocals) {
  const vec_i32 exponent = max_i32(254 - 2 - (reciprocals >> 23), broadcast_i32(0));
  return shift_left(exponent, 8) | shift_left(exponent, 24);
}

/// The commonest case never leaves its 16-bit lanes. `quarter` is a quarter of the scale, as a bf16
/// shifted past its sign. From there, each binade is 256 steps, and from 1.0 on a quantized
/// value is 128 of them. The two binades below are squeezed to fit that, by averaging with their
/// upper ends.
SENNIT_INLINE vec_u16 round_bf16_to_e2m1(vec_u16 values, vec_u16 quarter) {
  enum { Q_VALUE = 128, ZERO = 2 * Q_VALUE };
  const vec_u16 magnitudes = values + values;
  vec_u16 offsets = max_u16(magnitudes, quarter) - quarter;
  offsets = min_u16(offsets, (vec_u16)broadcast_i16(ZERO + 7 * Q_VALUE));
  offsets = max_u16(offsets, average_u16(offsets, ZERO + 2 * Q_VALUE));
  offsets = max_u16(offsets, average_u16(offsets, ZERO + Q_VALUE));
  return (offsets + (offsets / Q_VALUE & 1) - (ZERO - Q_VALUE / 2 + 1)) / Q_VALUE |
         (values >> 12 & 8);
}

/// The quantized values of `count` values without their scale, each in a lane's low byte.
SENNIT_INLINE vec_u16 quantize_chunk(sennit_type to, sennit_type from, unscaling how,
                                     const char *source, int64_t count, vec_i32 by) {
  const sennit_traits *traits = sennit_get_traits(to);
  const bool is_integer = traits->encoding == SENNIT_ENCODING_INTEGER;
  if (how == BY_SUBTRACTING_BITS)
    return round_bf16_to_e2m1((vec_u16)load_q_values(from, source, count), (vec_u16)by);
  chunk_values values = decode_chunk(from, source, count);
  const vec_u16 tops =
      from == SENNIT_F32 ? gather_halves(1, (vec_i32)values.vectors[0], (vec_i32)values.vectors[1])
                         : (vec_u16)load_q_values(from, source, count);
  // Even and odd bf16 become floats without changing lanes.
  if (from == SENNIT_BF16)
    values = (chunk_values){
        {extract_by_shifting(from, (vec_i32)tops, 0), extract_by_shifting(from, (vec_i32)tops, 1)}};

  vec_i32 acc[2];
  SENNIT_UNROLL
  for (int i = 0; i < 2; ++i) {
    const vec_f32 value = (vec_f32)((vec_i32)values.vectors[i] & (is_integer ? -1 : INT32_MAX));
    const vec_f32 scaled = how == BY_DIVIDING ? value / (vec_f32)by : value * (vec_f32)by;
    acc[i] = is_integer ? (vec_i32)(scaled + 0x1.8p23f * traits->unit)
                        : round_magnitudes(traits, scaled);
  }
  const vec_i16 rounded = (vec_i16)(from == SENNIT_BF16 ? interleave_u16(acc[0], acc[1])
                                                        : gather_halves(0, acc[0], acc[1]));
  if (is_integer)
    return (vec_u16)min_i16(max_i16(rounded, broadcast_i16(-127)), broadcast_i16(127));
  const vec_i16 magnitudes =
      min_i16(rounded - broadcast_i16((128 - traits->bias) << traits->mantissa_bits),
              broadcast_i16((int)sennit_encode_element(to, traits->largest)));
  return (vec_u16)magnitudes | (tops >> (16 - traits->bits) & (uint16_t)(1 << (traits->bits - 1)));
}

SENNIT_INLINE void store_q_values(sennit_type type, vec_u16 q_values, int64_t count,
                                  char *destination) {
  if (sennit_is_paired(type)) {
    const quarter_vec_u8 pairs =
        __builtin_convertvector((vec_i32)q_values | (vec_i32)q_values >> 12, quarter_vec_u8);
    store_partial(destination, &pairs, sennit_get_array_bytes(type, count), sizeof pairs);
  } else {
    const half_vec_u8 narrow = __builtin_convertvector(q_values, half_vec_u8);
    store_partial(destination, &narrow, count, sizeof narrow);
  }
}

SENNIT_INLINE void quantize_chunks(sennit_type to, sennit_type from, unscaling how,
                                   const sennit_conversion *run, int64_t first, int64_t k_count,
                                   vec_i32 by) {
  for (int64_t k = 0; k < k_count; k += HALF_LANES) {
    const int64_t count = sennit_min(k_count - k, HALF_LANES);
    const vec_u16 q_values = quantize_chunk(
        to, from, how, run->source + sennit_get_array_bytes(from, first + k), count, by);
    store_q_values(to, q_values, count, run->destination + sennit_get_array_bytes(to, first + k));
  }
}

SENNIT_INLINE void quantize_blocks(sennit_type to, sennit_type from, unscaling how,
                                   const sennit_conversion *run, const float *by) {
  const int64_t k_count = run->block_k;
  const int shift = 63 - __builtin_clzll((uint64_t)(2 * k_count - 1));
  int64_t k = 0;
  // Where blocks are a power of two, or there is only one, a shift finds a vector's block.
  if (k_count >= MX_BLOCK && (k_count == (int64_t)1 << shift || k_count >= run->count))
    for (; k + MX_BLOCK <= run->count; k += MX_BLOCK) {
      prefetch_conversion(from, to, run, k, MX_BLOCK);
      quantize_chunks(to, from, how, run, k, MX_BLOCK, broadcast_k_group(by + (k >> shift)));
    }
  for (int64_t block = k >> shift; k < run->count; k = ++block * k_count) {
    prefetch_conversion(from, to, run, k, MX_BLOCK);
    quantize_chunks(to, from, how, run, k, sennit_min((block + 1) * k_count, run->count) - k,
                    broadcast_k_group(by + block));
  }
}

/// Blocks with NaN or infinity, or with an F32 scale of zero, get quantized values of zero.
static void clear_unscaled_blocks(sennit_conversion run, const float *by) {
  for (int64_t k = 0; k < run.count; k += run.block_k)
    if (*by++ == 0)
      memset(run.destination + sennit_get_array_bytes(run.to, k), 0,
             (size_t)sennit_get_array_bytes(run.to, sennit_min(run.block_k, run.count - k)));
}

SENNIT_INLINE void write_q_values(sennit_type from, unscaling how, const sennit_conversion *run,
                                  const float *by) {
  if (how == BY_SUBTRACTING_BITS) {
    if (sennit_is_paired(run->to))
      quantize_blocks(SENNIT_E2M1_PAIRS, from, how, run, by);
    else
      quantize_blocks(SENNIT_E2M1, from, how, run, by);
    return;
  }
  if (how == BY_DIVIDING) {
    switch (run->to) {
      SENNIT_CASE(SENNIT_E4M3, quantize_blocks, from, BY_DIVIDING, run, by);
      SENNIT_CASE(SENNIT_E5M2, quantize_blocks, from, BY_DIVIDING, run, by);
      SENNIT_CASE(SENNIT_I8, quantize_blocks, from, BY_DIVIDING, run, by);
      SENNIT_NO_OTHER_CASE;
    }
    return;
  }
  switch (run->to) {
    SENNIT_MX_CASES(quantize_blocks, from, BY_MULTIPLYING, run, by);
    SENNIT_NO_OTHER_CASE;
  }
}

SENNIT_INLINE void quantize_from(sennit_type from, sennit_conversion rest, sennit_type scale,
                                 sennit_scale_rule rule) {
  const sennit_traits *traits = sennit_get_traits(rest.to);
  const int64_t k_count = rest.block_k, scale_bytes = sennit_get_unit_bytes(scale);
  const int64_t elements = SENNIT_QUANTIZED_BYTES / sennit_get_array_bytes(from, 1);
  const int64_t max =
      k_count <= MX_BLOCK ? elements / MX_BLOCK : sennit_divide_up(elements, k_count);
  const bool subtracts = from == SENNIT_BF16 && traits->bits == 4;
  char *scales = rest.scales;
  for (int64_t remaining = sennit_divide_up(rest.count, k_count); remaining > 0; remaining -= max) {
    const int64_t block_count = sennit_min(remaining, max);
    sennit_conversion run = rest;
    run.count = sennit_min(rest.count, max * k_count);
    vec_i32 by[MAX_BLOCKS / LANES], quarters[MAX_BLOCKS / LANES], lacks_scale = {0}, is_tiny = {0};
    if (k_count == MX_BLOCK)
      find_largest_magnitudes(from, run.source, block_count, MX_BLOCK, run.count, by);
    else
      find_largest_magnitudes(from, run.source, block_count, k_count, run.count, by);
    for (int64_t i = 0; i * LANES < block_count; ++i) {
      const int64_t count = sennit_min(block_count - i * LANES, LANES);
      prefetch_to_l1((uintptr_t)(scales) + (uintptr_t)(2 * MAX_BLOCKS * scale_bytes));
      const vec_i32 amax = by[i];
      by[i] = scale == SENNIT_F32 ? choose_f32(traits, amax, count, scales)
                                  : choose_e8m0(traits, rule, amax, count, scales);
      lacks_scale |= by[i] == 0;
      if (subtracts) {
        quarters[i] = compute_quarter_scales(by[i]);
        is_tiny |= (quarters[i] == 0) & (amax != 0);
      }
      scales += count * scale_bytes;
    }
    if (subtracts && !has_nonzero_lane(is_tiny))
      write_q_values(from, BY_SUBTRACTING_BITS, &run, (const float *)quarters);
    else
      write_q_values(from, scale == SENNIT_F32 ? BY_DIVIDING : BY_MULTIPLYING, &run,
                     (const float *)by);
    if (has_nonzero_lane(lacks_scale))
      clear_unscaled_blocks(run, (const float *)by);
    rest.source += sennit_get_array_bytes(from, run.count);
    rest.destination += sennit_get_array_bytes(rest.to, run.count);
    rest.count -= run.count;
  }
}

static void quantize_row(const sennit_conversion *run, sennit_type scale, sennit_scale_rule rule) {
  SENNIT_WITH_FLOAT_TYPE(run->from, quantize_from, *run, scale, rule);
}

#endif
