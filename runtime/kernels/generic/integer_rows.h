// Converting a row of activations into the int8 and the scales that the integer kernels take.
#ifndef SENNIT_GENERIC_INTEGER_ROWS_H
#define SENNIT_GENERIC_INTEGER_ROWS_H

#include "kernels/generic/dispatch.h"
#include "kernels/generic/lanes.h"
#include "kernels/generic/prefetch.h"

enum { BLOCKS_PER_SUPER_BLOCK = SENNIT_SUPER_BLOCK_K / SENNIT_INTEGER_BLOCK_K };

typedef int8_t vec_i8 __attribute__((vector_size(VECTOR_BYTES)));

/// If each of a super-block's scales is zero, or the least of them times a power of two that the
/// integers have room for, this sets them all to that least and returns it. Otherwise it returns 0.
/// Among positive floats, that is a matter of the difference of their bits.
SENNIT_INLINE float rescale_super_block(sennit_type type, float *restrict scales,
                                        int32_t *restrict multipliers) {
  const uint32_t max_shift = (uint32_t)sennit_get_max_shift(type);
  uint32_t min = UINT32_MAX, mismatches = 0;
  for (int i = 0; i < BLOCKS_PER_SUPER_BLOCK; ++i) {
    const uint32_t below = sennit_float_to_bits(scales[i]) - 1;
    min = below < min ? below : min;
  }
  min += 1;
  for (int i = 0; i < BLOCKS_PER_SUPER_BLOCK; ++i) {
    const uint32_t bits = sennit_float_to_bits(scales[i]), above = bits - min;
    mismatches |= (bits != 0) & ((above > max_shift << 23) | (above << 9 != 0));
    multipliers[i] = (bits != 0) << (above >> 23 & 7);
  }
  const float common = min ? sennit_bits_to_float(min) : 1;
  const bool rescales = !mismatches && common > 0;
  for (int i = 0; rescales && i < BLOCKS_PER_SUPER_BLOCK; ++i)
    scales[i] = common;
  for (int i = 0; !rescales && i < BLOCKS_PER_SUPER_BLOCK; ++i)
    multipliers[i] = 1;
  return rescales ? common : 0;
}

/// The `count` quantized values from `k` on, a byte each.
SENNIT_INLINE vec_u8 load_q_value_bytes(sennit_type type, const sennit_integer_row *row, int64_t k,
                                        int64_t count) {
  const char *address = row->q_values + (sennit_is_paired(type) ? k / 2 : k);
  prefetch_to_l1((uintptr_t)address + (uintptr_t)row->q_values_ahead);
  if (!sennit_is_paired(type))
    return (vec_u8)load_partial(address, count, VECTOR_BYTES);
  const vec_i32 loaded = load_partial(address, (count + 1) / 2, HALF_LANES);
  half_vec_u8 pairs;
  memcpy(&pairs, &loaded, sizeof pairs);
  const vec_u16 widened = __builtin_convertvector(pairs, vec_u16);
  return (vec_u8)((widened | widened << 4) & 0x0F0F);
}

SENNIT_INLINE vec_u8 subtract_saturating(vec_u8 q_values, int limit) {
  return (q_values - (uint8_t)limit) & (vec_u8)(q_values > (uint8_t)limit);
}

/// The integers of narrow quantized values, times their blocks' multipliers.
SENNIT_INLINE vec_u8 widen_q_values(sennit_type type, vec_u8 q_values, const int32_t *multipliers) {
  // No product carries out of its byte.
  vec_i32 factors;
  SENNIT_UNROLL
  for (int lane = 0; lane < LANES; ++lane)
    factors[lane] = multipliers[lane * 4 / SENNIT_INTEGER_BLOCK_K];
  const sennit_traits *traits = sennit_get_traits(type);
  vec_u8 magnitudes, is_negative;
  if (traits->table) {
    const vec_i32 values = look_up_bytes(repeat_table(traits->table), (vec_i32)(q_values & 15));
    is_negative = (vec_u8)((vec_i8)values < 0);
    magnitudes = ((vec_u8)values ^ is_negative) - is_negative;
  } else {
    // With two bits of exponent, the gaps between magnitudes double twice.
    const uint8_t sign = (uint8_t)(1 << (traits->bits - 1));
    const vec_u8 q_value = q_values & (uint8_t)(sign - 1);
    is_negative = (vec_u8)((q_values & sign) != 0);
    magnitudes = q_value + subtract_saturating(q_value, 2 << traits->mantissa_bits) +
                 subtract_saturating(q_value, 3 << traits->mantissa_bits) * 2;
  }
  const vec_u8 products = (vec_u8)((vec_u32)magnitudes * (vec_u32)factors);
  return (products ^ is_negative) - is_negative;
}

SENNIT_INLINE vec_i32 load_integers(sennit_type type, const sennit_integer_row *row, int64_t k,
                                    int64_t count) {
  const vec_u8 q_values = load_q_value_bytes(type, row, k, count);
  if (type == SENNIT_I8)
    return (vec_i32)q_values;
  vec_i8 positions;
#pragma GCC unroll 64
  for (int i = 0; i < VECTOR_BYTES; ++i)
    positions[i] = (int8_t)i;
  return (vec_i32)widen_q_values(type, q_values, row->scratch + k / SENNIT_INTEGER_BLOCK_K) &
         (vec_i32)(positions < (int8_t)count);
}

/// Writes `count` integers from `k` on, and pads them. Lane i of the result sums their block i.
SENNIT_INLINE vec_i32 write_blocks(sennit_type type, const sennit_integer_row *row, int64_t k,
                                   int64_t count) {
  enum { VECTORS = SENNIT_INTEGER_BLOCK_K / 4 };
  const int64_t padded = (count + SENNIT_INTEGER_BLOCK_K - 1) & -SENNIT_INTEGER_BLOCK_K;
  // Each k-group holds two sums of unsigned bytes.
  vec_i32 pairs[VECTORS];
  SENNIT_UNROLL
  for (int64_t i = 0, at = 0; i < VECTORS; ++i, at += VECTOR_BYTES) {
    vec_i32 integers = {0};
    if (at + VECTOR_BYTES <= count)
      integers = load_integers(type, row, k + at, VECTOR_BYTES);
    else if (at < count)
      integers = load_integers(type, row, k + at, count - at);
    if (at < padded)
      store_partial(row->integers + k + at, &integers, sennit_min(padded - at, VECTOR_BYTES),
                    VECTOR_BYTES);
    const vec_i32 raised = integers ^ (int32_t)0x80808080;
    pairs[i] = (raised & 0x00FF00FF) + (raised >> 8 & 0x00FF00FF);
  }
  SENNIT_UNROLL
  for (int remaining = VECTORS / 2; remaining > 0; remaining /= 2) {
    SENNIT_UNROLL
    for (int64_t i = 0; i < remaining; ++i)
      pairs[i] = unzip_i32(0, pairs[2 * i], pairs[2 * i + 1]) +
                 unzip_i32(1, pairs[2 * i], pairs[2 * i + 1]);
  }
  return (pairs[0] & 0xFFFF) + (pairs[0] >> 16) - 128 * SENNIT_INTEGER_BLOCK_K;
}

/// For up to LANES blocks.
SENNIT_INLINE void write_block_scales(sennit_type type, const sennit_integer_row *row,
                                      int64_t first, int64_t count) {
  const vec_i32 biases =
      write_blocks(type, row, first * SENNIT_INTEGER_BLOCK_K, count) * -row->weight_offset;
  store_vec(row->scratch + first, biases);
  const vec_i32 scales =
      (vec_i32)(load_f32(row->scales + first) * sennit_get_traits(row->type)->unit);
  const vec_i32 entries[2] = {zip_low(scales, biases), zip_high(scales, biases)};
  const int64_t block_count = (count + SENNIT_INTEGER_BLOCK_K - 1) / SENNIT_INTEGER_BLOCK_K;
  sennit_integer_scale *out = row->out.blocks + first * row->width;
  if (row->width > 1) {
    for (int64_t i = 0; i < block_count; ++i)
      memcpy(out + i * row->width, (const char *)entries + 8 * i, sizeof *out);
    return;
  }
  store_partial((char *)out, entries, sennit_min(8 * block_count, VECTOR_BYTES), VECTOR_BYTES);
  if (block_count > LANES / 2)
    store_partial((char *)out + VECTOR_BYTES, entries + 1, 8 * block_count - VECTOR_BYTES,
                  VECTOR_BYTES);
}

SENNIT_INLINE void make_integers_of(sennit_type type, sennit_integer_row row) {
  enum { AT_ONCE = LANES * SENNIT_INTEGER_BLOCK_K };
  const int64_t super_blocks =
      row.rescales ? sennit_divide_up(row.k_count, SENNIT_SUPER_BLOCK_K) : 0;
  for (int64_t i = sennit_divide_up(row.k_count, SENNIT_INTEGER_BLOCK_K);
       i < super_blocks * BLOCKS_PER_SUPER_BLOCK; ++i) {
    row.scales[i] = 0;
    row.scratch[i] = 0;
  }
  for (int64_t super_block = 0, first = 0; super_block < super_blocks;
       ++super_block, first += BLOCKS_PER_SUPER_BLOCK)
    row.out.super_blocks[super_block * row.width].scale =
        sennit_get_traits(row.type)->unit *
        (type == SENNIT_I8 ? row.scales[first]
                           : rescale_super_block(type, row.scales + first, row.scratch + first));
  for (int64_t i = 0; i < row.k_count / AT_ONCE; ++i)
    write_block_scales(type, &row, i * LANES, AT_ONCE);
  if (row.k_count % AT_ONCE)
    write_block_scales(type, &row, row.k_count / AT_ONCE * LANES, row.k_count % AT_ONCE);
#pragma GCC unroll 1
  for (int64_t super_block = 0; super_block < super_blocks; ++super_block) {
    int32_t bias = 0;
    for (int i = 0; i < BLOCKS_PER_SUPER_BLOCK; ++i)
      bias += row.scratch[super_block * BLOCKS_PER_SUPER_BLOCK + i];
    row.out.super_blocks[super_block * row.width].bias = bias;
  }
}

static void make_integers(const sennit_integer_row *row) {
  switch (row->type) {
    SENNIT_CASE(SENNIT_E2M1, make_integers_of, *row);
    SENNIT_CASE(SENNIT_E2M1_PAIRS, make_integers_of, *row);
    SENNIT_TABLE_CASES(make_integers_of, *row);
    SENNIT_CASE(SENNIT_E2M3, make_integers_of, *row);
  case SENNIT_MXINT8:
    SENNIT_CASE(SENNIT_I8, make_integers_of, *row);
    SENNIT_NO_OTHER_CASE;
  }
}

#endif
