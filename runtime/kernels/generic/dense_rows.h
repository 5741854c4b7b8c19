// The loops that build the panels of the dense kernels.
#ifndef SENNIT_GENERIC_DENSE_ROWS_H
#define SENNIT_GENERIC_DENSE_ROWS_H

#include "kernels/generic/transpose.h"

static void transpose_large_units(int64_t k_group_bytes, const char *const *rows,
                                  int64_t lane_count, int64_t k_iter_count, char *panel,
                                  int64_t width) {
  if (k_group_bytes == 8)
    transpose_units(2, rows, lane_count, k_iter_count, panel, width);
  else
    transpose_units(4, rows, lane_count, k_iter_count, panel, width);
}

/// Copies `used` bytes to each of `k_iter_count` k-iterations, and fills the rest of each with
/// zeros.
SENNIT_INLINE void copy_k_iters(const char *source, int64_t stride, int64_t used,
                                int64_t k_iter_count, char *out, int64_t k_iter_bytes) {
  for (int64_t k_iter = 0; k_iter < k_iter_count; ++k_iter, source += stride, out += k_iter_bytes) {
    int64_t i = 0;
    // Left to itself, the compiler makes a call of memcpy out of this loop.
    for (; i + VECTOR_BYTES <= used; i += VECTOR_BYTES) {
      prefetch_to_l1((uintptr_t)source + (uintptr_t)(PREFETCHED_ROWS / 2 * stride + i));
      store_vec(out + i, load_vec(source + i));
      __asm__("");
    }
    for (; i < k_iter_bytes; i += VECTOR_BYTES)
      store_first(out + i, i < used ? load_first(source + i, (used - i) / 4) : (vec_i32){0},
                  sennit_min(k_iter_bytes - i, VECTOR_BYTES) / 4);
  }
}

/// It goes across all the panels a few k-iterations at a time, so that each cache line and page is
/// used up before the next is touched.
static void spread(const char *source, int64_t stride, int64_t row_bytes, int64_t k_iter_count,
                   char *panels, int64_t k_iter_bytes, int64_t panel_bytes) {
  enum { K_ITERS_AT_ONCE = 8 };
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += K_ITERS_AT_ONCE) {
    const int64_t count = sennit_min(K_ITERS_AT_ONCE, k_iter_count - k_iter);
    char *out = panels + k_iter * k_iter_bytes;
    for (int64_t offset = 0; offset < row_bytes; offset += k_iter_bytes, out += panel_bytes) {
      const char *first = source + k_iter * stride + offset;
      const int64_t used = sennit_min(k_iter_bytes, row_bytes - offset);
      if (used == NR_VECTORS * VECTOR_BYTES && used == k_iter_bytes)
        copy_k_iters(first, stride, NR_VECTORS * VECTOR_BYTES, count, out,
                     NR_VECTORS * VECTOR_BYTES);
      else if (k_iter_bytes < VECTOR_BYTES)
        copy_k_iters(first, stride, used % VECTOR_BYTES, count, out, k_iter_bytes % VECTOR_BYTES);
      else
        copy_k_iters(first, stride, used, count, out, k_iter_bytes);
    }
  }
}

static void sum_lanes(char *panel, int64_t k_iter_count, int64_t width, bool flips, bool is_signed,
                      int32_t *restrict acc) {
  const uint32_t flip = flips ? 0x80808080 : 0, to_unsigned = is_signed ? 0x80808080 : 0;
  for (int64_t lane = 0; lane < width; ++lane)
    acc[lane] = is_signed ? (int32_t)(-512 * k_iter_count) : 0;
  for (uint32_t *k_group = (uint32_t *)panel; k_iter_count > 0; --k_iter_count, k_group += width)
    for (int64_t lane = 0; lane < width; ++lane) {
      k_group[lane] ^= flip;
      const uint32_t q_values = k_group[lane] ^ to_unsigned;
      const uint32_t pairs = (q_values & 0x00FF00FF) + (q_values >> 8 & 0x00FF00FF);
      acc[lane] += (int32_t)((pairs & 0xFFFF) + (pairs >> 16));
    }
}

#endif
