// The dense kernels of the vector instruction sets: the loops over tiles. A few rows of `lhs` meet
// every micro-panel of `rhs`, which stays in the L2 cache.
//
// The including file defines MR.
#ifndef SENNIT_GENERIC_DENSE_H
#define SENNIT_GENERIC_DENSE_H

#include "kernels/generic/dense_edge.h"
#include "kernels/generic/skinny_m.h"
#include "kernels/generic/skinny_n.h"

SENNIT_INLINE void multiply_row_of_tiles(tile_function *multiply, const sennit_dense_params *matmul,
                                         microkernel_args row) {
  const sennit_lane_view *rhs = &matmul->rhs;
  const int64_t width = rhs->width ? rhs->k_iter_bytes : row.bytes;
  for (int64_t first = 0; first < row.bytes; first += width, row.rhs += rhs->panel_bytes)
    for (int64_t offset = 0, end = sennit_min(width, row.bytes - first); offset < end;
         offset += NR_BYTES)
      multiply(matmul, row.lhs, row.rhs + offset, row.out + first + offset,
               encode_tile_size(row.row_count, sennit_min(NR_BYTES, end - offset)), row.ahead);
}

/// Computes the first `bytes` of each row.
SENNIT_INLINE void multiply_tiles(dense_kind kind, int parts, tile_function *multiply,
                                  const sennit_dense_params *matmul, int64_t bytes) {
  const sennit_lane_view *lhs = &matmul->lhs;
  microkernel_args row = {lhs->data, matmul->rhs.data, matmul->out, .bytes = bytes};
  const int64_t mr = lhs->width ? lhs->width : choose_mr(kind, parts, bytes <= NARROW_BYTES);
  const int64_t k_group_bytes = get_element_bytes(kind) * parts;
  const int64_t work_per_row = sennit_divide_up(bytes, NR_BYTES) * matmul->k_iter_count;
  prefetcher ahead[TILE_PREFETCHERS];
  if (matmul->prefetch_next) {
    ahead[0] = create_prefetcher(*matmul->prefetch_next, matmul->row_count * work_per_row);
    ahead[1] = ahead[2] = (prefetcher){0};
    row.ahead = ahead;
  }
  for (int64_t remaining = matmul->row_count;;) {
    // Two middling tiles keep more sums in flight than a full one and a sliver.
    const bool splits_evenly = !lhs->width && remaining > mr && remaining < 2 * mr;
    row.row_count = splits_evenly ? (remaining + 1) / 2 : sennit_min(mr, remaining);
    const int64_t lhs_bytes = lhs->width ? lhs->panel_bytes : row.row_count * lhs->lane_bytes;
    const int64_t out_bytes = row.row_count * matmul->out_row_bytes;
    if (row.ahead && matmul->is_cold) {
      // Each row of tiles fetches `lhs` and `out` of the next. Adjacent lanes mostly share lines.
      sennit_region next = sennit_get_region(lhs, k_group_bytes, mr, matmul->k_iter_count);
      next.address = (uintptr_t)row.lhs + (uintptr_t)lhs_bytes;
      if (lhs->width || lhs->k_iter_bytes == k_group_bytes)
        ahead[1] = create_prefetcher(next, row.row_count * work_per_row);
      next = (sennit_region){(uintptr_t)row.out + (uintptr_t)out_bytes, bytes,
                             matmul->out_row_bytes, mr};
      ahead[2] = create_prefetcher(next, row.row_count * work_per_row);
    }
    multiply_row_of_tiles(multiply, matmul, row);
    remaining -= row.row_count;
    if (remaining == 0)
      return;
    row.lhs += lhs_bytes;
    row.out += out_bytes;
  }
}

/// The same for one micro-panel of operands in place, with the minimal setup that the smallest
/// matmuls need.
SENNIT_INLINE void multiply_micropanel(dense_kind kind, int parts, tile_function *multiply,
                                       const sennit_dense_params *matmul, const char *rhs,
                                       char *out, int64_t bytes) {
  const int64_t mr = choose_mr(kind, parts, bytes <= NARROW_BYTES);
  const char *lhs = matmul->lhs.data;
  int64_t remaining = matmul->row_count;
  while (remaining > mr) {
    const int64_t row_count = sennit_min((remaining + 1) >> 1, mr);
    multiply(matmul, lhs, rhs, out, encode_tile_size(row_count, bytes), NULL);
    lhs += row_count * matmul->lhs.lane_bytes;
    out += row_count * matmul->out_row_bytes;
    remaining -= row_count;
  }
  multiply(matmul, lhs, rhs, out, encode_tile_size(remaining, bytes), NULL);
}

/// Transposes `lane_count` lanes of `rhs`, whose k-iterations are adjacent, to a micro-panel. Where
/// a square has lanes to spare, they repeat the last.
SENNIT_INLINE void transpose_micropanel(int size, const char *rhs, int64_t lane_bytes,
                                        int64_t lane_count, int64_t k_iter_count,
                                        char *micropanel) {
  const int64_t side = LANES / size;
  for (int64_t lane = 0; lane < lane_count; lane += side, micropanel += VECTOR_BYTES)
    for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += side) {
      const int64_t count = sennit_min(k_iter_count - k_iter, side) * size;
      const char *row = rhs + lane * lane_bytes + k_iter * size * 4;
      vec_i32 square[LANES];
      SENNIT_UNROLL
      for (int i = 0; i < side; ++i) {
        square[i] = load_first(row, count);
        row += lane + i + 1 < lane_count ? lane_bytes : 0;
      }
      transpose_square(size, square);
      SENNIT_UNROLL
      for (int64_t i = 0; i < side; ++i)
        store_vec(micropanel + (k_iter + i) * NR_BYTES, square[i]);
    }
}

/// For a small `rhs` whose k-iterations are adjacent.
SENNIT_INLINE void multiply_transposing(dense_kind kind, int parts, tile_function *multiply,
                                        const sennit_dense_params *matmul, int64_t bytes) {
  _Alignas(SENNIT_CACHE_LINE) char micropanel[SENNIT_MAX_TRANSPOSED_K_ITERS * NR_BYTES];
  const int64_t k_group_bytes = get_element_bytes(kind) * parts,
                lane_bytes = matmul->rhs.lane_bytes;
  sennit_dense_params transposed = *matmul;
  transposed.rhs.k_iter_bytes = NR_BYTES;
  for (int64_t offset = 0; offset < bytes; offset += NR_BYTES) {
    const int64_t used = sennit_min(NR_BYTES, bytes - offset);
    transpose_micropanel((int)k_group_bytes / 4,
                         matmul->rhs.data + offset / k_group_bytes * lane_bytes, lane_bytes,
                         used / k_group_bytes, matmul->k_iter_count, micropanel);
    multiply_micropanel(kind, parts, multiply, &transposed, micropanel, matmul->out + offset, used);
  }
}

typedef void columns_function(const sennit_dense_params *matmul, int64_t bytes);

typedef struct dense_functions {
  tile_function *tile;
  columns_function *tiles, *transposing;
  void (*edge)(const sennit_dense_params *matmul, int64_t column_count);
} dense_functions;

SENNIT_INLINE void multiply_dense(dense_kind kind, int parts, dense_functions with,
                                  const sennit_dense_params *matmul) {
  const int64_t k_group_bytes = get_element_bytes(kind) * parts;
  const int64_t edge = parts == 1 && kind < BYTES ? count_edge_columns(kind, matmul) : 0;
  const int64_t bytes = (matmul->column_count - edge) * k_group_bytes;
  if (edge)
    with.edge(matmul, edge);
  if (bytes == 0)
    return;
  if (kind < BYTES && matmul->rhs.lane_bytes != k_group_bytes)
    with.transposing(matmul, bytes);
  else if (bytes <= NR_BYTES && !(matmul->lhs.width | matmul->rhs.width) && !matmul->prefetch_next)
    multiply_micropanel(kind, parts, with.tile, matmul, matmul->rhs.data, matmul->out, bytes);
  else
    with.tiles(matmul, bytes);
}

static double run_f64_peak_loop(int64_t rounds) { return run_peak_loop(DOUBLES, rounds) * LANES; }

#define SENNIT_DENSE_PART static __attribute__((noinline)) void

/// Each part is a function of its own, so that a small matmul sets up only what it needs.
#define SENNIT_DENSE_FUNCTIONS(name, kind, parts)                                                  \
  SENNIT_DENSE_PART name##_tile(const sennit_dense_params *matmul, const char *lhs,                \
                                const char *rhs, char *out, int64_t size, prefetcher *ahead) {     \
    dispatch_tile(kind, parts, matmul,                                                             \
                  (microkernel_args){lhs, rhs, out, size & 255, size >> 8, ahead});                \
  }                                                                                                \
  SENNIT_DENSE_PART name##_tiles(const sennit_dense_params *matmul, int64_t bytes) {               \
    multiply_tiles(kind, parts, name##_tile, matmul, bytes);                                       \
  }                                                                                                \
  SENNIT_DENSE_PART name##_turning(const sennit_dense_params *matmul, int64_t bytes) {             \
    multiply_transposing(kind, parts, name##_tile, matmul, bytes);                                 \
  }                                                                                                \
  SENNIT_DENSE_PART name##_edge(const sennit_dense_params *matmul, int64_t column_count) {         \
    multiply_edge(kind, name##_tile, matmul, column_count);                                        \
  }                                                                                                \
  SENNIT_INLINE void name(const sennit_dense_params *matmul) {                                     \
    multiply_dense(kind, parts,                                                                    \
                   (dense_functions){name##_tile, name##_tiles, name##_turning, name##_edge},      \
                   matmul);                                                                        \
  }

/// Defines the table row `sennit_<row>`, for activations of `type`.
#define SENNIT_DENSE_KERNEL(row, tile_kind, type, kernel_features)                                 \
  SENNIT_DENSE_FUNCTIONS(row##_real, tile_kind, 1)                                                 \
  SENNIT_DENSE_FUNCTIONS(row##_complex, tile_kind, 2)                                              \
  static void row(const sennit_dense_params *matmul) {                                             \
    if ((tile_kind) < BYTES && matmul->is_complex)                                                 \
      row##_complex(matmul);                                                                       \
    else                                                                                           \
      row##_real(matmul);                                                                          \
  }                                                                                                \
  static void row##_pack_quads(const sennit_dense_params *matmul, char *packed) {                  \
    if ((tile_kind) < BYTES)                                                                       \
      pack_quads(tile_kind, matmul, packed);                                                       \
  }                                                                                                \
  static void row##_stream_left(const sennit_dense_params *matmul) {                               \
    const sennit_dense_params copy = *matmul;                                                      \
    if ((tile_kind) < BYTES)                                                                       \
      multiply_skinny_n(tile_kind, &copy, NULL);                                                   \
  }                                                                                                \
  static void row##_stream_right(const sennit_dense_params *matmul, char *acc) {                   \
    const sennit_dense_params copy = *matmul;                                                      \
    if ((tile_kind) < BYTES)                                                                       \
      multiply_skinny_m(tile_kind, &copy, acc);                                                    \
  }                                                                                                \
  static const sennit_dense_functions row##_functions[] = {                                        \
      {row}, {row, row##_pack_quads, row##_stream_left, row##_stream_right}};                      \
  const sennit_kernel sennit_##row = {.name = #row,                                                \
                                      .features = (kernel_features),                               \
                                      .kind = SENNIT_KERNEL_DENSE,                                 \
                                      .compute_type = (type),                                      \
                                      .mr = (tile_kind) == WIDENED_BYTES ? WIDENING_MR : MR,       \
                                      .tile_panels = 1,                                            \
                                      .kc = (tile_kind) >= BYTES     ? 4096                        \
                                            : (tile_kind) == DOUBLES ? 256                         \
                                                                     : 512,                        \
                                      .run_peak_loop =                                             \
                                          (tile_kind) == DOUBLES ? run_f64_peak_loop : NULL,       \
                                      .dense = &row##_functions[(tile_kind) < BYTES]}

#endif
