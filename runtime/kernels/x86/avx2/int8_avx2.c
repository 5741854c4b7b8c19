// The int8 kernels for AVX2. vpmaddubsw adds products in 16 bits and saturates, so they are exact
// only for weights from -16 to 15. Those leave room to add two k-iterations before widening.
#include "kernels/x86/avx2/vector.h"

#include "kernels/generic/recode.h"

enum { MR = 4, BLOCK_MR = 4, GEMV_MR = 2, GEMV_VECTORS = 4, GEMV_ACC = 4 };
#define COMPUTE_TYPE SENNIT_I8
enum { WEIGHT_OFFSET = 16, DOT_K_ITERS = 2, RESCALES = false };

SENNIT_INLINE vec_i32 extract_k_iter(sennit_type type, const decoder *prepared, int index) {
  (void)type;
  return look_up_bytes((vec_i32)((vec_u8)prepared->tables->integers + (uint8_t)WEIGHT_OFFSET),
                       prepared->q_values >> 4 * index & 0x0F0F0F0F);
}

SENNIT_INLINE vec_i32 extract_source_k_iter(sennit_type type, const decoder *prepared, int index) {
  return extract_k_iter(type, &(decoder){reorder_nibbles(prepared->q_values), prepared->tables},
                        index);
}

/// Only shifts of zero can be exact here, which is why RESCALES is off.
SENNIT_INLINE vec_i32 extract_rescaled_k_iter(const decoder *prepared, int index, vec_i32 shifts) {
  (void)shifts;
  return extract_k_iter(SENNIT_NIBBLES, prepared, index);
}

SENNIT_INLINE vec_i32 dot(vec_i32 acc, const vec_i32 activations[2], const vec_i32 weights[2]) {
  const __m256i first = _mm256_maddubs_epi16((__m256i)weights[0], (__m256i)activations[0]);
  const __m256i second = _mm256_maddubs_epi16((__m256i)weights[1], (__m256i)activations[1]);
  return acc + (vec_i32)_mm256_madd_epi16(_mm256_add_epi16(first, second), _mm256_set1_epi16(1));
}

#include "kernels/generic/gemv.h"
#include "kernels/generic/integer_gemm.h"

static bool has_small_table(const sennit_format *activations, const sennit_format *weights) {
  (void)activations;
  return sennit_get_traits(weights->element)->table && sennit_get_max_shift(weights->element) >= 3;
}

const sennit_kernel sennit_avx2_int8_gemv = {
    SENNIT_GEMV_KERNEL("avx2_int8_gemv", SENNIT_FEATURE_AVX2), .accepts = has_small_table};
const sennit_kernel sennit_avx2_int8_gemm = {
    SENNIT_INTEGER_GEMM_KERNEL("avx2_int8_gemm", SENNIT_FEATURE_AVX2), .accepts = has_small_table};
