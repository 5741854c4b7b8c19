// The summation order of the GEMVs, on packed and on unpacked weights, which so agree bit for bit:
//
//   total = 0
//   for each span of get_span_k values of K
//     partial = start_partial_sum, then `dot` for each DOT_K_ITERS k-iterations in order
//     total = add_partial_sum(total, partial, the span's scales)
//
// The including file defines COMPUTE_TYPE, WEIGHT_OFFSET, DOT_K_ITERS, dot, extract_k_iter and
// extract_source_k_iter, as f32.h does. An I8 k-iteration is four values of each k-group, plus
// WEIGHT_OFFSET.
#ifndef SENNIT_GENERIC_PARTIAL_SUMS_H
#define SENNIT_GENERIC_PARTIAL_SUMS_H

#include "kernels/generic/dispatch.h"
#include "kernels/generic/scales.h"

enum {
  IS_INTEGER = COMPUTE_TYPE == SENNIT_I8,
  VALUES_PER_K_ITER = IS_INTEGER                    ? 4
                      : COMPUTE_TYPE == SENNIT_BF16 ? 2
                                                    : 1,
  MAX_PARTIAL_SUM = 128,
};

SENNIT_INLINE bool is_supported_class(sennit_type type) {
  const sennit_traits *traits = sennit_get_traits(type);
  return IS_INTEGER ? traits->unit != 0 && traits->storage_bits * DOT_K_ITERS <= 8
                    : traits->mantissa_bits <= sennit_get_traits(COMPUTE_TYPE)->mantissa_bits;
}

SENNIT_INLINE int64_t get_span_k(const sennit_weight_panels *weights) {
  return IS_INTEGER ? SENNIT_INTEGER_BLOCK_K : sennit_min(weights->block_k, MAX_PARTIAL_SUM);
}

/// What multiplies the stored scales of the weights.
SENNIT_INLINE float get_scale_factor(sennit_type type, const sennit_weight_panels *weights) {
  return weights->global_scale * get_decoder_scale(type);
}

/// The scale of a row's span, or NULL for float activations, which have theirs multiplied in.
SENNIT_INLINE const sennit_integer_scale *get_row_scale(const sennit_kernel_params *block,
                                                        int64_t row, int64_t k) {
  if (!IS_INTEGER)
    return NULL;
  return sennit_get_integer_scales(&block->activations).blocks +
         (uint64_t)k / SENNIT_INTEGER_BLOCK_K * block->row_count + row;
}

SENNIT_INLINE vec_i32 start_partial_sum(const sennit_integer_scale *row_scale) {
  return WEIGHT_OFFSET ? broadcast_k_group(&row_scale->bias) : (vec_i32){0};
}

SENNIT_INLINE vec_f32 add_partial_sum(vec_f32 total, vec_i32 partial, vec_f32 weight_scales,
                                      const sennit_integer_scale *row_scale) {
  return IS_INTEGER ? multiply_add(total, convert_to_f32(partial), weight_scales * row_scale->scale)
                    : multiply_add(total, (vec_f32)partial, weight_scales);
}

/// Adds the DOT_K_ITERS k-iterations from `k_iter` on to acc[row * acc_stride + vector].
SENNIT_INLINE void dot_rows(int row_count, int vector_count, const char *const *activations,
                            int64_t k_iter, int64_t k_iter_bytes, vec_i32 weights[][DOT_K_ITERS],
                            int acc_stride, vec_i32 *acc) {
  SENNIT_UNROLL
  for (int64_t row = 0; row < row_count; ++row) {
    vec_i32 broadcasts[DOT_K_ITERS];
    SENNIT_UNROLL
    for (int64_t i = 0; i < DOT_K_ITERS; ++i)
      broadcasts[i] = broadcast_k_group(activations[row] + (k_iter + i) * k_iter_bytes);
    SENNIT_UNROLL
    for (int v = 0; v < vector_count; ++v)
      acc[row * acc_stride + v] =
          pin_register(dot(acc[row * acc_stride + v], broadcasts, weights[v]));
  }
}

#endif
