// Reducing the lanes of several vectors at once.
#ifndef SENNIT_GENERIC_REDUCE_H
#define SENNIT_GENERIC_REDUCE_H

#include "kernels/generic/lanes.h"

enum { MX_BLOCK = 32 };

typedef enum reduction {
  REDUCE_TO_SUM,
  REDUCE_TO_FLOAT_SUM,
  REDUCE_TO_MAX,
  REDUCE_TO_MAX_HALVES ///< Of the low and of the high 16 bits, apart.
} reduction;

SENNIT_INLINE vec_i32 reduce_two(reduction kind, vec_i32 a, vec_i32 b) {
  if (kind == REDUCE_TO_FLOAT_SUM)
    return (vec_i32)((vec_f32)a + (vec_f32)b);
  if (kind == REDUCE_TO_MAX_HALVES)
    return (vec_i32)max_i16((vec_i16)a, (vec_i16)b);
  return kind == REDUCE_TO_SUM ? a + b : max_i32(a, b);
}

/// Lane i of the result reduces vectors[i], for a power of two `count` up to LANES. Each round
/// halves two vectors and interleaves them, so a vector costs three instructions in all.
SENNIT_INLINE vec_i32 reduce_each(reduction kind, int count, vec_i32 *vectors) {
  SENNIT_UNROLL
  for (int round = 1; round <= __builtin_ctz(LANES); ++round) {
    const int half = count >> round;
    SENNIT_UNROLL
    for (int i = 0; i < (half ? half : 1); ++i) {
      // Once one vector is left, its upper lanes fold onto its lower ones.
      vec_i32 low = vectors[0], high = low;
      if (half) {
        low = zip_low(vectors[i], vectors[i + half]);
        high = zip_high(vectors[i], vectors[i + half]);
      } else {
        SENNIT_UNROLL
        for (int lane = 0; lane < LANES; ++lane)
          high[lane] = low[lane ^ 1 << (round - 1)];
      }
      vectors[i] = reduce_two(kind, low, high);
    }
  }
  return vectors[0];
}

#endif
