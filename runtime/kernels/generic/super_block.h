// Preparing a super-block of a micro-panel of weights for the int8 kernel: rescaling its scales
// where it can.
//
// Twice an E2M1 value is an integer up to 12, so blocks whose scales span at most three binades
// shift into int8 under the least of them.
#ifndef SENNIT_GENERIC_SUPER_BLOCK_H
#define SENNIT_GENERIC_SUPER_BLOCK_H

#include "kernels/generic/micropanel.h"
#include "kernels/generic/partial_sums.h"

enum { K_ITERS_PER_BLOCK = SENNIT_INTEGER_BLOCK_K / 4 };
enum { BLOCKS_PER_SUPER_BLOCK = SENNIT_SUPER_BLOCK_K / SENNIT_INTEGER_BLOCK_K, MAX_SHIFT = 3 };

typedef uint8_t micropanel_bytes __attribute__((vector_size(NR)));

/// SENNIT_SUPER_BLOCK_K values of K of a micro-panel.
typedef struct super_block_weights {
  /// The first tile fills these.
  vec_i32 k_iters[BLOCKS_PER_SUPER_BLOCK * K_ITERS_PER_BLOCK][NR_VECTORS];
  /// Only the first counts when the super-block is rescaled.
  vec_f32 scales[BLOCKS_PER_SUPER_BLOCK][NR_VECTORS];
  micropanel_bytes shifts[BLOCKS_PER_SUPER_BLOCK];
  const char *source;
  int64_t source_stride;
  int64_t block_count;
  bool rescaled;
} super_block_weights;

/// Sets the shifts and returns true, if every column's E8M0 scales are close enough.
SENNIT_INLINE bool find_common_scale(const micropanel *weights, int64_t k,
                                     super_block_weights *super_block, micropanel_bytes *base) {
  micropanel_bytes q_values[BLOCKS_PER_SUPER_BLOCK], min = ~(micropanel_bytes){0}, spread = {0};
  SENNIT_UNROLL
  for (int64_t block = 0; block < BLOCKS_PER_SUPER_BLOCK; ++block) {
    const int64_t at = k + sennit_min(block, super_block->block_count - 1) * SENNIT_INTEGER_BLOCK_K;
    memcpy(&q_values[block], weights->scales + get_scales_offset(weights, at), sizeof min);
    const micropanel_bytes is_less = (micropanel_bytes)(q_values[block] < min);
    min = (q_values[block] & is_less) | (min & ~is_less);
  }
  SENNIT_UNROLL
  for (int block = 0; block < BLOCKS_PER_SUPER_BLOCK; ++block)
    spread |= super_block->shifts[block] = q_values[block] - min;
  *base = min;
  spread &= (uint8_t)~MAX_SHIFT;
  return memcmp((const uint8_t *)&spread, (uint8_t[sizeof spread]){0}, sizeof spread) == 0;
}

SENNIT_INLINE void prepare_super_block(const sennit_weight_panels *weights, const micropanel *at,
                                       int64_t k, super_block_weights *super_block) {
  const float factor = weights->global_scale;
  micropanel_bytes base = {0};
  super_block->rescaled = RESCALES && weights->max_shift >= MAX_SHIFT &&
                          weights->scale == SENNIT_E8M0 &&
                          find_common_scale(at, k, super_block, &base);
  if (super_block->rescaled) {
    load_all_scales(SENNIT_E8M0, (const char *)&base, factor, super_block->scales[0]);
    return;
  }
  memset(super_block->shifts, 0, sizeof super_block->shifts);
  super_block->rescaled = weights->block_k >= SENNIT_SUPER_BLOCK_K;
  for (int64_t block = 0; block < (super_block->rescaled ? 1 : super_block->block_count); ++block)
    load_all_scales(weights->scale,
                    at->scales + get_scales_offset(at, k + block * SENNIT_INTEGER_BLOCK_K), factor,
                    super_block->scales[block]);
}

/// The shifts of a vector's columns, each in all four bytes of its k-group.
SENNIT_INLINE vec_i32 spread_shifts(const super_block_weights *super_block, int64_t block,
                                    int64_t vector) {
  quarter_vec_u8 shifts;
  memcpy(&shifts, (const uint8_t *)&super_block->shifts[block] + vector * LANES, sizeof shifts);
  vec_u8 spread;
#pragma GCC unroll 64
  for (int i = 0; i < VECTOR_BYTES; ++i)
    spread[i] = shifts[i / 4];
  return (vec_i32)spread;
}

#endif
