// The f32 kernel for a few rows and affine weights, which it decodes in registers.
#ifndef SENNIT_GENERIC_AFFINE_GEMV_H
#define SENNIT_GENERIC_AFFINE_GEMV_H

#include "kernels/generic/affine_f32.h"

enum { AFFINE_GEMV_MR = 4 };

/// Adds a slice's products to `acc`. One row has two chains of sums, to cover their latency.
SENNIT_INLINE void multiply_affine_slice(int row_count, bool has_zero_points,
                                         const sennit_kernel_params *block,
                                         const affine_slice *shared, float *acc) {
  const affine_slice at = *shared;
  const int chain_count = row_count == 1 ? 2 : 1;
  const int64_t span = get_terms_k(&at);
  const float *activations = (const float *)block->activations.data + at.k * row_count;
  vec_f32 sums[AFFINE_GEMV_MR][NR_VECTORS] = {0};
  for (int64_t k = 0; k < at.k_count; k += span) {
    advance_prefetchers(at.ahead, 1, span, false);
    affine_terms terms[NR_VECTORS];
    SENNIT_UNROLL
    for (int64_t v = 0; v < NR_VECTORS; ++v)
      terms[v] = load_affine_terms(has_zero_points, &at, at.k + k, v);
#pragma GCC unroll 1
    for (int64_t k_iter = k / 4; k_iter < (k + span) / 4;
         ++k_iter, activations += (int64_t)4 * row_count) {
      vec_i32 q_values[NR_VECTORS];
      SENNIT_UNROLL
      for (int v = 0; v < NR_VECTORS; ++v)
        q_values[v] = at.q_values[k_iter][v];
      SENNIT_UNROLL
      for (int index = 0; index < 4; ++index) {
        vec_f32 weights[NR_VECTORS];
        SENNIT_UNROLL
        for (int v = 0; v < NR_VECTORS; ++v)
          weights[v] = decode_affine(has_zero_points, q_values[v], index, terms[v]);
        SENNIT_UNROLL
        for (int row = 0; row < row_count; ++row) {
          const vec_f32 value = load_broadcast_f32(activations + (int64_t)index * row_count + row);
          vec_f32 *chain = sums[row + index % chain_count];
          SENNIT_UNROLL
          for (int v = 0; v < NR_VECTORS; ++v)
            chain[v] = (vec_f32)pin_register((vec_i32)multiply_add(chain[v], value, weights[v]));
        }
      }
    }
  }
  SENNIT_UNROLL
  for (int64_t i = 0; i < (int64_t)row_count * NR_VECTORS; ++i) {
    const int64_t row = i / NR_VECTORS, v = i % NR_VECTORS;
    float *out = acc + row * block->acc_stride + v * LANES;
    const vec_f32 sum = chain_count == 2 ? sums[0][v] + sums[1][v] : sums[row][v];
    store_f32(out, at.k ? load_f32(out) + sum : sum);
  }
}

static void run_affine_gemv(const sennit_kernel_params *block) {
  vec_i32 q_values[EXPANDED_K / 4][NR_VECTORS];
  const int64_t end = block->first_k + block->k_count;
  for (int64_t column = 0; column < block->column_count; column += NR) {
    const micropanel weights = open_micropanel(block, column);
    prefetcher ahead;
    affine_slice at = {
        &block->weights, &weights,        find_affine_fields(&block->weights, column),
        block->first_k,  .ahead = &ahead, .q_values = q_values};
    const bool streams = stream_panel(block, &weights, block->k_count, &ahead);
    for (; at.k < end; at.k += EXPANDED_K) {
      at.k_count = sennit_min(EXPANDED_K, end - at.k);
      if (!streams)
        target_prefetcher(block, &weights, at.k, EXPANDED_K, sennit_get_kr(COMPUTE_TYPE), &ahead);
      expand_q_values(&at);
      if (at.fields.zero_points)
        SENNIT_WITH_ROWS(block->row_count, AFFINE_GEMV_MR, multiply_affine_slice, true, block, &at,
                         block->acc + column)
      else
        SENNIT_WITH_ROWS(block->row_count, AFFINE_GEMV_MR, multiply_affine_slice, false, block, &at,
                         block->acc + column)
    }
  }
}

#define SENNIT_AFFINE_GEMV_KERNEL(kernel_name, kernel_features)                                    \
  .name = (kernel_name), .features = (kernel_features), .kind = SENNIT_KERNEL_GEMV,                \
  .compute_type = SENNIT_F32, .mr = AFFINE_GEMV_MR, .tile_panels = 1, .multiply = run_affine_gemv, \
  .weight_classes = SENNIT_AFFINE_WEIGHTS

#endif
