// The affine int8 kernel for AVX-512 VNNI. A tile is 3x64: 12 registers hold chains, and 12 sums.
#include "kernels/x86/avx512/vector.h"

#define COMPUTE_TYPE SENNIT_I8
enum { MR = 3, HAS_NARROW_CHAINS = false, HAS_SIGNED_WEIGHTS = false };

SENNIT_INLINE vec_i32 add_products(vec_i32 chain, vec_i32 activations, vec_i32 weights) {
  return (vec_i32)_mm512_dpbusd_epi32((__m512i)chain, (__m512i)weights, (__m512i)activations);
}

SENNIT_INLINE vec_i32 scale_chain(vec_i32 chain, vec_i32 sub_scales) { return chain * sub_scales; }
SENNIT_INLINE vec_i32 multiply_sums(vec_i32 a, vec_i32 b) { return multiply_pairs(a, b); }

#include "kernels/generic/affine_int8.h"

const sennit_kernel sennit_avx512_int8_affine = {
    SENNIT_AFFINE_INT8_KERNEL("avx512_int8_affine", SENNIT_FEATURE_AVX512_VNNI),
    .weight_classes = SENNIT_AFFINE_WEIGHTS};
