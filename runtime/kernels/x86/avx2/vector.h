// The vector operations and weight decoders of AVX2.
#ifndef SENNIT_AVX2_VECTOR_H
#define SENNIT_AVX2_VECTOR_H

#include <immintrin.h>

enum { LANES = 8, NR_VECTORS = 2, REGISTERS = 16, WIDENING_MR = 4 };

#include "kernels/generic/vector.h"

SENNIT_INLINE vec_f32 multiply_add(vec_f32 sum, vec_f32 a, vec_f32 b) {
  return _mm256_fmadd_ps(a, b, sum);
}

SENNIT_INLINE vec_i32 zip_low(vec_i32 a, vec_i32 b) {
  return __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
}

SENNIT_INLINE vec_i32 zip_high(vec_i32 a, vec_i32 b) {
  return __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

SENNIT_INLINE vec_f64 multiply_add_doubles(vec_f64 sum, vec_f64 a, vec_f64 b) {
  return _mm256_fmadd_pd(a, b, sum);
}

SENNIT_INLINE vec_i32 multiply_pairs(vec_i32 a, vec_i32 b) {
  return (vec_i32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

SENNIT_INLINE vec_i32 load_first(const char *address, int64_t count) {
  const vec_i32 lane_indices = {0, 1, 2, 3, 4, 5, 6, 7};
  return (vec_i32)_mm256_maskload_epi32((const int *)address,
                                        (__m256i)(lane_indices < (int32_t)count));
}

SENNIT_INLINE void store_first(char *address, vec_i32 vector, int64_t count) {
  const vec_i32 lane_indices = {0, 1, 2, 3, 4, 5, 6, 7};
  if (count == LANES)
    store_vec(address, vector);
  else
    _mm256_maskstore_epi32((int *)address, (__m256i)(lane_indices < (int32_t)count),
                           (__m256i)vector);
}

SENNIT_INLINE vec_i32 load_first_bytes(const char *address, int64_t count) {
  return load_by_copying(address, count);
}

SENNIT_INLINE void store_first_bytes(char *address, vec_i32 vector, int64_t count) {
  memcpy(address, &vector, (size_t)count);
}

SENNIT_INLINE half_vec_u16 narrow_to_halves(vec_f32 vector) {
  return (half_vec_u16)_mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT);
}

SENNIT_INLINE vec_f32 widen_halves(const void *address) {
  return _mm256_cvtph_ps(_mm_loadu_si128(address));
}

SENNIT_INLINE vec_i32 split_halves(vec_i32 vector) {
  const __m256i within_lanes = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  return (vec_i32)_mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)vector, within_lanes),
                                           0xD8);
}

SENNIT_INLINE vec_i32 scale_low_bytes(vec_i32 vector) {
  return (vec_i32)_mm256_maddubs_epi16(_mm256_set1_epi16(16), (__m256i)vector);
}

SENNIT_INLINE bool has_byte_without(vec_i32 vector, char bits) {
  return _mm256_movemask_epi8((__m256i)(((vec_u8)vector & (uint8_t)bits) == 0));
}

/// Each 16 bytes of indices look in their own 16 bytes of the table.
SENNIT_INLINE vec_i32 look_up_bytes(vec_i32 table, vec_i32 indices) {
  return (vec_i32)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

/// Value `index` of each k-group. Four values share their look-ups, and two their unpacking.
SENNIT_INLINE vec_f32 decode_nibbles(const decoder *prepared, int index) {
  // Unpacking takes half of each 128 bits, so each k-group's first two bytes move to the low half.
  const vec_i32 order = (vec_i32)_mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  const vec_i32 nibbles = look_up_bytes(prepared->q_values, order) >> index / 4 * 4 & 0x0F0F0F0F;
  const __m256i low = (__m256i)look_up_bytes(prepared->tables->bf16[0], nibbles);
  const __m256i high = (__m256i)look_up_bytes(prepared->tables->bf16[1], nibbles);
  const __m256i pairs =
      index % 4 / 2 ? _mm256_unpackhi_epi8(low, high) : _mm256_unpacklo_epi8(low, high);
  return extract_by_shifting(SENNIT_BF16, (vec_i32)pairs, index % 2);
}

#include "kernels/generic/decode_x86.h"

#endif
