// The bf16 kernels for NEON. BFDOT adds two products to each f32 sum; the tile is 12x8.
#include "kernels/arm/neon/vector.h"

enum { MR = 12, SLICE_K = 1024, GEMV_MR = 4, GEMV_VECTORS = 4, GEMV_ACC = 8 };

#include "kernels/generic/bf16.h"
#include "kernels/generic/recode.h"

/// Values 2 * index and 2 * index + 1 of each k-group of nibbles.
SENNIT_INLINE vec_i32 extract_nibbles(const nibble_tables *tables, vec_i32 q_values, int index) {
  const vec_i32 split = (vec_i32)split_halves(q_values);
  const uint8x16_t low = (uint8x16_t)look_up_nibbles(tables->bf16[0], split, index / 2);
  const uint8x16_t high = (uint8x16_t)look_up_nibbles(tables->bf16[1], split, index / 2);
  return (vec_i32)(index % 2 ? vzip2q_u8(low, high) : vzip1q_u8(low, high));
}

SENNIT_INLINE vec_i32 extract_k_iter(sennit_type type, const decoder *prepared, int index) {
  if (type == SENNIT_BF16)
    return prepared->q_values;
  if (type == SENNIT_NIBBLES)
    return extract_nibbles(prepared->tables, prepared->q_values, index);
  return pack_bf16_pair(extract_floats(type, prepared, 2 * index),
                        extract_floats(type, prepared, 2 * index + 1));
}

/// In unpacked weights, a k-iteration is one byte.
SENNIT_INLINE vec_i32 extract_source_k_iter(sennit_type type, const decoder *prepared, int index) {
  (void)type;
  return extract_nibbles(prepared->tables, reorder_nibbles(prepared->q_values), index);
}

SENNIT_INLINE vec_i32 extract_scaled_k_iter(sennit_type type, const decoder *prepared, int index,
                                            vec_f32 scales) {
  return scale_k_iter(extract_k_iter(type, prepared, index), scales);
}

SENNIT_INLINE vec_i32 dot(vec_i32 acc, const vec_i32 activations[1], const vec_i32 weights[1]) {
  __asm__("bfdot %0.4s, %1.8h, %2.2h[0]"
          : "+w"(acc)
          : "w"(*weights), "w"(get_first_lane_value(*activations)));
  return acc;
}

#include "kernels/generic/gemm.h"
#include "kernels/generic/gemv.h"

const sennit_kernel sennit_neon_bf16_gemv = {
    SENNIT_GEMV_KERNEL("neon_bf16_gemv", SENNIT_FEATURE_NEON_BF16)};
const sennit_kernel sennit_neon_bf16_gemm = {
    SENNIT_GEMM_KERNEL("neon_bf16_gemm", SENNIT_FEATURE_NEON_BF16)};
