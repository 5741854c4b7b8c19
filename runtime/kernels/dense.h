// The contract of the dense kernels, which multiply unscaled f32, f64, complex numbers of either,
// or 8-bit integers.
//
// A complex matrix is a real one with twice the lanes. So the real microkernel takes x + iy times
// u + iv, and leaves four sums for the store to combine:
//
//              u     v
//       x  [  xu    xv  ]      re = xu - yv
//       y  [  yu    yv  ]      im = xv + yu       Conjugating an operand only changes signs.
#ifndef SENNIT_DENSE_H
#define SENNIT_DENSE_H

#include "kernels/panels.h"

/// Where the k-groups of an operand lie. A k-group is one real or complex number, or four bytes
/// along K. K-group `k_iter` of lane `i` is at
///
///   data + i / width * panel_bytes + i % width * lane_bytes + k_iter * k_iter_bytes
///
/// A matrix in place has a `width` of 0, and is one panel with any strides.
typedef struct sennit_lane_view {
  const char *data;
  int64_t lane_bytes;
  int64_t k_iter_bytes;
  int64_t width;
  int64_t panel_bytes;
} sennit_lane_view;

static inline sennit_lane_view sennit_make_panel_view(const char *data, int64_t width,
                                                      int64_t panel_bytes, int64_t k_group_bytes) {
  return (sennit_lane_view){data, k_group_bytes, width * k_group_bytes, width, panel_bytes};
}

/// Panels from `k` on.
static inline sennit_lane_view sennit_view_panels(sennit_panels panels, int64_t k) {
  return sennit_make_panel_view(sennit_get_k_group(&panels, 0, k), panels.width, panels.panel_bytes,
                                sennit_get_k_group_bytes(panels.element));
}

/// The same operand from `lane`, which starts a panel, and `k_iter` on.
static inline sennit_lane_view sennit_offset_view(sennit_lane_view view, int64_t lane,
                                                  int64_t k_iter) {
  view.data += (view.width ? lane / view.width * view.panel_bytes : lane * view.lane_bytes) +
               k_iter * view.k_iter_bytes;
  return view;
}

/// `count` runs of `bytes` each, `stride` bytes apart.
typedef struct sennit_region {
  uintptr_t address;
  int64_t bytes;
  int64_t stride;
  int64_t count;
} sennit_region;

/// The memory of the first lanes and k-iterations of an operand. Empty if no two k-groups are
/// adjacent.
static inline sennit_region sennit_get_region(const sennit_lane_view *operand,
                                              int64_t k_group_bytes, int64_t lane_count,
                                              int64_t k_iter_count) {
  const uintptr_t address = (uintptr_t)operand->data;
  if (operand->width)
    return (sennit_region){address, k_iter_count * operand->k_iter_bytes, operand->panel_bytes,
                           sennit_divide_up(lane_count, operand->width)};
  if (operand->k_iter_bytes == k_group_bytes)
    return (sennit_region){address, k_iter_count * k_group_bytes, operand->lane_bytes, lane_count};
  return (sennit_region){address, lane_count * k_group_bytes, operand->k_iter_bytes,
                         operand->lane_bytes == k_group_bytes ? k_iter_count : 0};
}

enum { SENNIT_MAX_TRANSPOSED_K_ITERS = 128 };

/// One call of a dense kernel, which computes, for m below `row_count` and n below `column_count`,
///
///   out[m][n] = alpha * (sum over `k_iter_count` of lhs[m][k] * rhs[n][k]) + beta *
///   out[m][n]
///
/// It touches nothing else of `out`, and reads none of it if beta is 0. For integers, alpha is 1
/// and beta is 0 or 1. The columns of `out` are adjacent, and so are the lanes of `rhs`. If
/// both operands are in place and there are few k-iterations, those of `rhs` may be adjacent
/// instead.
///
/// Integer kernels, and those with no `mr`, take only whole packed panels. The latter also
/// multiply a k-iteration of zeros after an odd number of k-iterations.
typedef struct sennit_dense_params {
  sennit_lane_view lhs;
  sennit_lane_view rhs;
  int64_t row_count;
  int64_t column_count;
  int64_t k_iter_count;
  char *out;
  int64_t out_row_bytes;
  double alpha[2]; ///< The real and the imaginary part.
  double beta[2];
  /// What the caller will read next, for the kernel to prefetch; or NULL.
  const sennit_region *prefetch_next;
  /// It prefetches `lhs` and `out` too. This needs a `prefetch_next`, even if empty.
  bool is_cold;
  bool is_complex;
  bool conjugates_lhs;
  bool conjugates_rhs;
} sennit_dense_params;

/// All but the first are for skinny matmuls of floats, and may be NULL. These read a large unpacked
/// operand once, and prefetch it themselves.
typedef struct sennit_dense_functions {
  void (*multiply)(const sennit_dense_params *matmul);
  /// Copies `rhs`, with any strides, to at most sennit_get_skinny_n_bytes.
  void (*pack_quads)(const sennit_dense_params *matmul, char *packed);
  /// The k-iterations of `lhs` are adjacent, and the data of `rhs` is what `pack_quads` wrote.
  void (*multiply_skinny_n)(const sennit_dense_params *matmul);
  /// The lanes of both operands are adjacent. It sums in sennit_get_skinny_m_bytes of scratch.
  void (*multiply_skinny_m)(const sennit_dense_params *matmul, char *acc);
} sennit_dense_functions;

static inline int64_t sennit_get_skinny_n_bytes(const sennit_dense_params *matmul,
                                                int64_t k_group_bytes, int64_t k_iter_count) {
  return sennit_round_up(matmul->column_count << matmul->is_complex, 4) *
         sennit_round_up(k_iter_count * k_group_bytes, 16);
}

static inline int64_t sennit_get_skinny_m_bytes(const sennit_dense_params *matmul,
                                                int64_t k_group_bytes) {
  return (matmul->row_count << matmul->is_complex) * (matmul->column_count * k_group_bytes + 256);
}

#endif
