// One k-iteration of the microkernel in each compute type: an outer product into each of ZA's four
// tiles.
//
// Panels have zeros in the lanes that lack a row, so no product needs a predicate of its own.
#ifndef SENNIT_SME2_PRODUCTS_H
#define SENNIT_SME2_PRODUCTS_H

#include "kernels/arm/sme2/streaming.h"

/// FMOPA: a k-group is one value.
SENNIT_INLINE void add_f32_products(svuint8_t a, svuint8_t w0, svuint8_t w1, svuint8_t b,
                                    svuint8_t w2, svuint8_t w3) SENNIT_ON_ZA {
  const svbool_t all = svptrue_b8();
  svmopa_za32_m(0, all, all, svreinterpret_f32(a), svreinterpret_f32(w0));
  svmopa_za32_m(1, all, all, svreinterpret_f32(a), svreinterpret_f32(w1));
  svmopa_za32_m(2, all, all, svreinterpret_f32(b), svreinterpret_f32(w2));
  svmopa_za32_m(3, all, all, svreinterpret_f32(b), svreinterpret_f32(w3));
}

/// BFMOPA: a k-group is two values. It rounds to odd and flushes subnormals.
SENNIT_INLINE void add_bf16_products(svuint8_t a, svuint8_t w0, svuint8_t w1, svuint8_t b,
                                     svuint8_t w2, svuint8_t w3) SENNIT_ON_ZA {
  const svbool_t all = svptrue_b8();
  svmopa_za32_m(0, all, all, svreinterpret_bf16(a), svreinterpret_bf16(w0));
  svmopa_za32_m(1, all, all, svreinterpret_bf16(a), svreinterpret_bf16(w1));
  svmopa_za32_m(2, all, all, svreinterpret_bf16(b), svreinterpret_bf16(w2));
  svmopa_za32_m(3, all, all, svreinterpret_bf16(b), svreinterpret_bf16(w3));
}

/// SMOPA: a k-group is four values, and the sums are exact 32-bit integers.
SENNIT_INLINE void add_i8_products(svuint8_t a, svuint8_t w0, svuint8_t w1, svuint8_t b,
                                   svuint8_t w2, svuint8_t w3) SENNIT_ON_ZA {
  const svbool_t all = svptrue_b8();
  svmopa_za32_m(0, all, all, svreinterpret_s8(a), svreinterpret_s8(w0));
  svmopa_za32_m(1, all, all, svreinterpret_s8(a), svreinterpret_s8(w1));
  svmopa_za32_m(2, all, all, svreinterpret_s8(b), svreinterpret_s8(w2));
  svmopa_za32_m(3, all, all, svreinterpret_s8(b), svreinterpret_s8(w3));
}

// FP8 is in assembly because clang writes the FPMR register anew before each of its intrinsics.
// That also keeps the compiler from using the feature anywhere else.

/// FPMR has the first operand's format in bits 0 to 2 and the second's in bits 3 to 5, as 0 for
/// E5M2 and 1 for E4M3. Entering or leaving streaming mode clears it, and callers do not keep it.
SENNIT_INLINE void select_fp8_formats(sennit_type activations, sennit_type weights) SENNIT_ON_ZA {
  const uint64_t formats = (activations == SENNIT_E4M3 ? 1 : 0) | (weights == SENNIT_E4M3 ? 8 : 0);
  __asm__ volatile("msr S3_3_C4_C4_2, %0" : : "r"(formats));
}

/// FMOPA on bytes: a k-group is four values, whose products are summed before the one rounding.
SENNIT_INLINE void add_fp8_products(svuint8_t a, svuint8_t w0, svuint8_t w1, svuint8_t b,
                                    svuint8_t w2, svuint8_t w3) SENNIT_ON_ZA {
  __asm__ volatile(".arch_extension sme-f8f32\n"
                   "fmopa za0.s, %[all]/m, %[all]/m, %[a].b, %[w0].b\n"
                   "fmopa za1.s, %[all]/m, %[all]/m, %[a].b, %[w1].b\n"
                   "fmopa za2.s, %[all]/m, %[all]/m, %[b].b, %[w2].b\n"
                   "fmopa za3.s, %[all]/m, %[all]/m, %[b].b, %[w3].b"
                   :
                   : [all] "Upl"(svptrue_b8()), [a] "w"(a), [w0] "w"(w0), [w1] "w"(w1), [b] "w"(b),
                     [w2] "w"(w2), [w3] "w"(w3)
                   : "za");
}

#endif
