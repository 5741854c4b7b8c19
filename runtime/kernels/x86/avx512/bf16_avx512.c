// The bf16 kernels for AVX-512. vdpbf16ps adds two products to each f32 sum; the tile is 6x64.
#include "kernels/x86/avx512/vector.h"

enum { MR = 6, SLICE_K = 128, GEMV_MR = 10, GEMV_VECTORS = 4, GEMV_ACC = 16 };

#include "kernels/generic/bf16.h"

/// Tables for weights that get their scales hold values this many binades too high. One saturating
/// subtraction then scales a value and leaves zero as it is.
enum { LIFT = 64 };

SENNIT_INLINE uint32_t get_table_entry(sennit_type type, int q_value, int lift) {
  const uint32_t bits = decode_to_bf16(type, q_value);
  return bits & 0x7FFF ? bits + ((uint32_t)lift << 7) : 0;
}

/// One byte of the bf16 of minus each FP8 magnitude. vpermt2b reads seven bits of each index.
SENNIT_INLINE __m512i look_up_fp8(sennit_type type, int lift, int byte, __m512i q_values) {
  vec_u8 low, high;
#pragma GCC unroll 64
  for (int q_value = 0; q_value < 64; ++q_value) {
    low[q_value] = (uint8_t)(get_table_entry(type, q_value + 128, lift) >> 8 * byte);
    high[q_value] = (uint8_t)(get_table_entry(type, q_value + 192, lift) >> 8 * byte);
  }
  return _mm512_permutex2var_epi8((__m512i)low, q_values, (__m512i)high);
}

SENNIT_INLINE vec_i32 extract_fp8(sennit_type type, int lift, __m512i packed, int index) {
  // Unpacking takes half of each 128 bits, so each k-group's first two quantized values move to the
  // low half.
  const __m512i order =
      _mm512_broadcast_i32x4(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  const __m512i q_values = _mm512_shuffle_epi8(packed, order);
  const __m512i low = look_up_fp8(type, lift, 0, q_values);
  const __m512i high = look_up_fp8(type, lift, 1, q_values) & (q_values | _mm512_set1_epi8(0x7F));
  return (vec_i32)(index ? _mm512_unpackhi_epi8(low, high) : _mm512_unpacklo_epi8(low, high));
}

/// vpermw reads five bits of each index, so the table stands twice.
SENNIT_INLINE vec_i32 look_up_nibbles(const decoder *prepared, int lift, __m512i indices) {
  const vec_f32 lifted = prepared->tables->values * sennit_power_of_two(lift);
  const __m256i table = _mm512_cvtepi32_epi16((__m512i)((vec_i32)lifted >> 16));
  return (vec_i32)_mm512_permutexvar_epi16(indices, _mm512_broadcast_i64x4(table));
}

/// With the middle bytes of a k-group swapped, consecutive values lie 16 bits apart.
SENNIT_INLINE vec_i32 extract_nibbles(const decoder *prepared, int lift, int index) {
  const __m512i order =
      _mm512_broadcast_i32x4(_mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15));
  const vec_bf16 q_values = (vec_bf16)_mm512_shuffle_epi8((__m512i)prepared->q_values, order);
  return look_up_nibbles(prepared, lift,
                         (__m512i)(q_values >> (uint16_t)(index % 2 * 8 + index / 2 * 4)));
}

/// In unpacked weights, a k-iteration is one byte. vpmultishiftqb takes bits from anywhere in two
/// k-groups.
SENNIT_INLINE vec_i32 extract_source_k_iter(sennit_type type, const decoder *prepared, int index) {
  (void)type;
  const __m512i starts = _mm512_set1_epi64(0x0024002000040000 + 0x0008000800080008 * index);
  return look_up_nibbles(prepared, 0,
                         _mm512_multishift_epi64_epi8(starts, (__m512i)prepared->q_values));
}

SENNIT_INLINE vec_i32 look_up(sennit_type type, int lift, const decoder *prepared, int index) {
  return type == SENNIT_NIBBLES ? extract_nibbles(prepared, lift, index)
                                : extract_fp8(type, lift, (__m512i)prepared->q_values, index);
}

SENNIT_INLINE vec_i32 extract_k_iter(sennit_type type, const decoder *prepared, int index) {
  if (type == SENNIT_I8)
    return extract_k_iter_through_floats(type, prepared, index);
  return sennit_is_plain_float(type) ? prepared->q_values : look_up(type, 0, prepared, index);
}

SENNIT_INLINE vec_i32 extract_scaled_k_iter(sennit_type type, const decoder *prepared, int index,
                                            vec_f32 scales) {
  if (type == SENNIT_I8)
    return scale_k_iter(extract_k_iter(type, prepared, index), scales);
  const vec_u32 excess = ((127u + LIFT) << 23) - (vec_u32)scales;
  return (vec_i32)_mm512_subs_epu16((__m512i)look_up(type, LIFT, prepared, index),
                                    (__m512i)(excess | excess >> 16));
}

SENNIT_INLINE vec_i32 dot(vec_i32 acc, const vec_i32 activations[1], const vec_i32 weights[1]) {
  return (vec_i32)_mm512_dpbf16_ps((vec_f32)acc, (__m512bh)*activations, (__m512bh)*weights);
}

#include "kernels/generic/gemm.h"
#include "kernels/generic/gemv.h"

enum { FEATURES = SENNIT_FEATURE_AVX512_BF16 | SENNIT_FEATURE_AVX512_VBMI };

const sennit_kernel sennit_avx512_bf16_gemv = {SENNIT_GEMV_KERNEL("avx512_bf16_gemv", FEATURES)};
const sennit_kernel sennit_avx512_bf16_gemm = {SENNIT_GEMM_KERNEL("avx512_bf16_gemm", FEATURES)};
