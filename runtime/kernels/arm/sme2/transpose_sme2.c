// The transposer of SME2. Rows go into ZA as horizontal slices and come out as vertical ones, so
// loads and stores do all the work:
//
//                  V iters  V iters
//        V rows   [  ZA0  ][  ZA1  ]       a k-iteration is a column of ZA0 over one of ZA2,
//        V rows   [  ZA2  ][  ZA3  ]       or a column of ZA1 over one of ZA3
#include "kernels/arm/sme2/streaming.h"

/// Loads two vectors of each of `count` rows, four at most, into a pair of tiles.
SENNIT_INLINE void load_rows(bool is_lower, const char *const *rows, int64_t first, int64_t count,
                             int64_t k_iter, int64_t k_iter_count) SENNIT_ON_ZA {
  const svbool_t near = svwhilelt_b32(k_iter, k_iter_count);
  const svbool_t far = svwhilelt_b32(k_iter + count_vector_lanes(), k_iter_count);
  SENNIT_UNROLL
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t slice = (uint32_t)first + (uint32_t)i;
    const uint32_t *k_groups = (const uint32_t *)rows[first + i] + k_iter;
    if (is_lower) {
      svld1_hor_za32(2, slice, near, k_groups);
      svld1_hor_za32(3, slice, far, k_groups + count_vector_lanes());
    } else {
      svld1_hor_za32(0, slice, near, k_groups);
      svld1_hor_za32(1, slice, far, k_groups + count_vector_lanes());
    }
  }
}

SENNIT_INLINE void load_half(bool is_lower, const char *const *rows, int64_t lane_count,
                             int64_t k_iter, int64_t k_iter_count) SENNIT_ON_ZA {
  int64_t lane = 0;
  for (; lane + 4 <= lane_count; lane += 4)
    load_rows(is_lower, rows, lane, 4, k_iter, k_iter_count);
  for (; lane < lane_count; ++lane)
    load_rows(is_lower, rows, lane, 1, k_iter, k_iter_count);
}

/// The slices that no row is loaded into stay zero.
SENNIT_ENTERS_STREAMING static void transpose(const char *const *rows, int64_t lane_count,
                                              int64_t k_iter_count, char *panel) {
  const int64_t side = count_vector_lanes(), bytes = get_vector_bytes();
  const svbool_t all = svptrue_b32();
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += 2 * side) {
    load_half(false, rows, lane_count < side ? lane_count : side, k_iter, k_iter_count);
    load_half(true, rows + side, lane_count - side, k_iter, k_iter_count);
    const int64_t count = k_iter_count - k_iter < 2 * side ? k_iter_count - k_iter : 2 * side;
    for (int64_t i = 0, end = count < side ? count : side; i < end; ++i, panel += 2 * bytes) {
      svst1_ver_za32(0, (uint32_t)i, all, panel);
      svst1_ver_za32(2, (uint32_t)i, all, panel + bytes);
    }
    for (int64_t i = 0; i < count - side; ++i, panel += 2 * bytes) {
      svst1_ver_za32(1, (uint32_t)i, all, panel);
      svst1_ver_za32(3, (uint32_t)i, all, panel + bytes);
    }
  }
}

void sennit_sme2_transpose(const char *const *rows, int64_t lane_count, int64_t k_iter_count,
                           char *panel, int64_t width) {
  // A few k-iterations do not pay for entering streaming mode, and the kernels for few rows have
  // narrow panels.
  enum { MIN_K_ITERS = 16 };
  if (k_iter_count >= MIN_K_ITERS && width == 2 * (int64_t)svcntsw())
    transpose(rows, lane_count, k_iter_count, panel);
  else
    sennit_neon_transpose(rows, lane_count, k_iter_count, panel, width);
}
