// The affine int8 kernel for AVX2, which takes every integer format. vpmaddubsw's products are
// summed in 16 bits, and the vpmaddwd that widens them applies the sub-scale.
#include "kernels/x86/avx2/vector.h"

#define COMPUTE_TYPE SENNIT_I8
enum { MR = 4, HAS_NARROW_CHAINS = true, HAS_SIGNED_WEIGHTS = false };

SENNIT_INLINE vec_i32 add_products(vec_i32 chain, vec_i32 activations, vec_i32 weights) {
  return (vec_i32)_mm256_add_epi16((__m256i)chain,
                                   _mm256_maddubs_epi16((__m256i)weights, (__m256i)activations));
}

SENNIT_INLINE vec_i32 scale_chain(vec_i32 chain, vec_i32 sub_scales) {
  return multiply_pairs(chain, sub_scales);
}
SENNIT_INLINE vec_i32 multiply_sums(vec_i32 a, vec_i32 b) { return multiply_pairs(a, b); }

#include "kernels/generic/affine_int8.h"

const sennit_kernel sennit_avx2_int8_affine = {
    SENNIT_AFFINE_INT8_KERNEL("avx2_int8_affine", SENNIT_FEATURE_AVX2),
    .weight_classes = SENNIT_ALL_WEIGHTS};
