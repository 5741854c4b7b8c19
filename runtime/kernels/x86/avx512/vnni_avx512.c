// The int8 kernels for AVX-512 VNNI. vpdpbusd multiplies unsigned by signed bytes, so weights get
// 128 added and each sum starts at minus 128 times the activations' sum. A tile is 6x64.
#include "kernels/x86/avx512/vector.h"

enum { MR = 6, BLOCK_MR = 3, GEMV_MR = 4, GEMV_VECTORS = 4, GEMV_ACC = 16 };
#define COMPUTE_TYPE SENNIT_I8
enum { WEIGHT_OFFSET = 128, DOT_K_ITERS = 1, RESCALES = true };

/// vpermb reads six bits of each index: a nibble, and above it either a shift or bits to ignore.
SENNIT_INLINE vec_i32 look_up(const decoder *prepared, bool shifts, vec_i32 indices) {
  // Shifting k-groups moves bits into the next byte, which the mask clears.
  const vec_i32 amounts = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
  const vec_i32 integers = prepared->tables->integers;
  const vec_i32 shifted =
      (vec_i32)((vec_u32)integers << (vec_u32)amounts) & ~(((1 << amounts) - 1) * 0x01010101);
  return (vec_i32)_mm512_permutexvar_epi8(
      (__m512i)indices, (__m512i)((shifts ? shifted : integers) ^ (int32_t)0x80808080));
}

SENNIT_INLINE vec_i32 extract_k_iter(sennit_type type, const decoder *prepared, int index) {
  return type == SENNIT_I8 ? prepared->q_values ^ (int32_t)0x80808080
                           : look_up(prepared, false, prepared->q_values >> 4 * index);
}

/// vpmultishiftqb takes each byte from anywhere in two k-groups.
SENNIT_INLINE vec_i32 extract_source_k_iter(sennit_type type, const decoder *prepared, int index) {
  (void)type;
  const __m512i starts = _mm512_set1_epi64(0x2C2824200C080400 + 0x1010101010101010 * index);
  return look_up(prepared, false,
                 (vec_i32)_mm512_multishift_epi64_epi8(starts, (__m512i)prepared->q_values));
}

SENNIT_INLINE vec_i32 extract_rescaled_k_iter(const decoder *prepared, int index, vec_i32 shifts) {
  return look_up(prepared, true, (prepared->q_values >> 4 * index & 0x0F0F0F0F) | shifts << 4);
}

SENNIT_INLINE vec_i32 dot(vec_i32 acc, const vec_i32 activations[1], const vec_i32 weights[1]) {
  return (vec_i32)_mm512_dpbusd_epi32((__m512i)acc, (__m512i)weights[0], (__m512i)activations[0]);
}

#include "kernels/generic/gemv.h"
#include "kernels/generic/integer_gemm.h"

enum { FEATURES = SENNIT_FEATURE_AVX512_VNNI | SENNIT_FEATURE_AVX512_VBMI };

const sennit_kernel sennit_avx512_int8_gemv = {SENNIT_GEMV_KERNEL("avx512_int8_gemv", FEATURES)};
const sennit_kernel sennit_avx512_int8_gemm = {
    SENNIT_INTEGER_GEMM_KERNEL("avx512_int8_gemm", FEATURES)};
