// The affine int8 kernel for NEON. A tile is 6x8: 12 registers hold chains, and 12 sums.
#include "kernels/arm/neon/vector.h"

#define COMPUTE_TYPE SENNIT_I8
enum { MR = 6, HAS_NARROW_CHAINS = false, HAS_SIGNED_WEIGHTS = true };

SENNIT_INLINE vec_i32 add_products(vec_i32 chain, vec_i32 activations, vec_i32 weights) {
  __asm__("sdot %0.4s, %1.16b, %2.4b[0]"
          : "+w"(chain)
          : "w"(weights), "w"(get_first_lane_value(activations)));
  return chain;
}

SENNIT_INLINE vec_i32 scale_chain(vec_i32 chain, vec_i32 sub_scales) { return chain * sub_scales; }

SENNIT_INLINE vec_i32 multiply_sums(vec_i32 a, vec_i32 b) {
  return vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                    vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

#include "kernels/generic/affine_int8.h"

const sennit_kernel sennit_neon_int8_affine = {
    SENNIT_AFFINE_INT8_KERNEL("neon_int8_affine", SENNIT_FEATURE_NEON_DOT),
    .weight_classes = SENNIT_AFFINE_WEIGHTS};
