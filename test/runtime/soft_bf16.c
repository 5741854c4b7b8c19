// The AVX-512 bf16 kernels, with vdpbf16ps replaced by its definition in Intel's manual: two fused
// multiply-adds, the odd pair first, with subnormal inputs and results flushed to zero.
#include <immintrin.h>

static inline __m512 flush_subnormals(__m512 values) {
  const __mmask16 is_subnormal =
      _mm512_testn_epi32_mask((__m512i)values, _mm512_set1_epi32(0x7F800000));
  return _mm512_mask_and_ps(values, is_subnormal, values, _mm512_set1_ps(-0.0f));
}

static inline __m512 add_products(__m512 acc, __m512i lhs, __m512i rhs) {
  return flush_subnormals(_mm512_fmadd_ps(flush_subnormals((__m512)lhs),
                                          flush_subnormals((__m512)rhs), flush_subnormals(acc)));
}

static __attribute__((noinline)) __m512 soft_dpbf16_ps(__m512 acc, __m512i lhs, __m512i rhs) {
  const __m512i odd = _mm512_set1_epi32(~0xFFFF);
  acc = add_products(acc, lhs & odd, rhs & odd);
  return add_products(acc, _mm512_slli_epi32(lhs, 16), _mm512_slli_epi32(rhs, 16));
}

#define _mm512_dpbf16_ps(acc, lhs, rhs) soft_dpbf16_ps(acc, (__m512i)(lhs), (__m512i)(rhs))
#include "kernels/x86/avx512/bf16_avx512.c" // NOLINT(bugprone-suspicious-include)
