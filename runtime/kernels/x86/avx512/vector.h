// The vector operations and weight decoders of AVX-512.
#ifndef SENNIT_AVX512_VECTOR_H
#define SENNIT_AVX512_VECTOR_H

#include <immintrin.h>

enum { LANES = 16, NR_VECTORS = 4, REGISTERS = 32, WIDENING_MR = 4 };

#include "kernels/generic/vector.h"

SENNIT_INLINE vec_f32 multiply_add(vec_f32 sum, vec_f32 a, vec_f32 b) {
  return _mm512_fmadd_ps(a, b, sum);
}

SENNIT_INLINE vec_i32 zip_low(vec_i32 a, vec_i32 b) {
  return __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

SENNIT_INLINE vec_i32 zip_high(vec_i32 a, vec_i32 b) {
  return __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15,
                                 31);
}

SENNIT_INLINE vec_f64 multiply_add_doubles(vec_f64 sum, vec_f64 a, vec_f64 b) {
  return _mm512_fmadd_pd(a, b, sum);
}

/// Unsigned by signed bytes. In assembly, so that the compiler uses VNNI nowhere else.
SENNIT_INLINE vec_i32 dot_bytes(vec_i32 acc, vec_i32 lhs, vec_i32 rhs) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(acc) : "v"(lhs), "v"(rhs));
  return acc;
}

SENNIT_INLINE vec_i32 multiply_pairs(vec_i32 a, vec_i32 b) {
  return (vec_i32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#define SENNIT_HAS_DOT_BYTES

SENNIT_INLINE vec_i32 load_first(const char *address, int64_t count) {
  return (vec_i32)_mm512_maskz_loadu_epi32((__mmask16)((1u << count) - 1), address);
}

SENNIT_INLINE void store_first(char *address, vec_i32 vector, int64_t count) {
  _mm512_mask_storeu_epi32(address, (__mmask16)((1u << count) - 1), (__m512i)vector);
}

SENNIT_INLINE __mmask64 make_byte_mask(int64_t count) { return ~0ull >> (VECTOR_BYTES - count); }

SENNIT_INLINE vec_i32 load_first_bytes(const char *address, int64_t count) {
  return (vec_i32)_mm512_maskz_loadu_epi8(make_byte_mask(count), address);
}

SENNIT_INLINE void store_first_bytes(char *address, vec_i32 vector, int64_t count) {
  _mm512_mask_storeu_epi8(address, make_byte_mask(count), (__m512i)vector);
}

SENNIT_INLINE half_vec_u16 narrow_to_halves(vec_f32 vector) {
  return (half_vec_u16)_mm512_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT);
}

SENNIT_INLINE vec_f32 widen_halves(const void *address) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(address));
}

SENNIT_INLINE vec_i32 split_halves(vec_i32 vector) {
  const __m512i order = _mm512_set_epi16(31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1,
                                         30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
  return (vec_i32)_mm512_permutexvar_epi16(order, (__m512i)vector);
}

SENNIT_INLINE vec_i32 scale_low_bytes(vec_i32 vector) {
  return (vec_i32)_mm512_maddubs_epi16(_mm512_set1_epi16(16), (__m512i)vector);
}

SENNIT_INLINE bool has_byte_without(vec_i32 vector, char bits) {
  return _mm512_testn_epi8_mask((__m512i)vector, _mm512_set1_epi8(bits));
}

/// Each 16 bytes of indices look in their own 16 bytes of the table.
SENNIT_INLINE vec_i32 look_up_bytes(vec_i32 table, vec_i32 indices) {
  return (vec_i32)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}

/// A permutation reads the low four bits of each index and ignores the rest.
SENNIT_INLINE vec_f32 decode_nibbles(const decoder *prepared, int index) {
  return _mm512_permutexvar_ps((__m512i)(prepared->q_values >> get_nibble_shift(index)),
                               prepared->tables->values);
}

#include "kernels/generic/decode_x86.h"

#endif
