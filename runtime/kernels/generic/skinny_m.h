// Skinny matmuls with few rows and a large `rhs` whose lanes are adjacent. Each k-iteration of
// `rhs` is a stream. A round reads a few of them from end to end, in tiles that are tall enough to
// use a vector for all rows, or half of them, while it is in a register.
//
// Sums wait in scratch memory between rounds, since the rows of the result may straddle cache
// lines, and share some with another thread.
#ifndef SENNIT_GENERIC_SKINNY_M_H
#define SENNIT_GENERIC_SKINNY_M_H

#include "kernels/generic/skinny.h"

enum {
  MIN_STREAMS = 8,
  MAX_STREAMS = 32,
  SKINNY_M_DISTANCE = 512,
  /// Streams that are a multiple of this apart meet in a few sets of the L1 cache. Each is
  /// then fetched a little further ahead than the one before, which is half as fast again.
  ALIASING_BYTES = 512,
  MAX_SKEW = 32,
};

/// The sums, the vectors of a k-iteration and a repeated k-group fill the registers.
SENNIT_INLINE int get_max_mr(int vector_count) { return (REGISTERS - 1) / vector_count - 1; }

/// A round of a tile of real rows.
typedef struct skinny_m_tile {
  const char *lhs;
  int64_t lhs_k_iter;
  const char *rhs;
  int64_t rhs_k_iter;
  int64_t k_iter_count;
  char *acc;
  uintptr_t fetched; ///< A k-iteration fetches from its lead after this, `gap` bytes at a time.
  uintptr_t fetched_k_iter;
  uintptr_t gap;
  stream_lead lead; ///< Its `switch_offset` counts from this micro-panel.
  int64_t skew;
} skinny_m_tile;

SENNIT_INLINE void multiply_skinny_m_tile(int row_count, tile_shape shape, skinny_m_tile tile) {
  if (shape.vector_count < MAX_NR_VECTORS && row_count < get_max_mr(shape.vector_count + 1))
    return;
  const int64_t element_bytes = get_element_bytes(shape.kind),
                bytes = (int64_t)shape.vector_count * VECTOR_BYTES;
  tile_acc acc;
  SENNIT_UNROLL
  for (int64_t i = 0; i < (int64_t)row_count * shape.vector_count; ++i)
    acc[i / shape.vector_count][i % shape.vector_count] = load_vec(tile.acc + i * VECTOR_BYTES);
#pragma GCC unroll 1
  do {
    const row_addresses lhs = {{tile.lhs, tile.lhs + 4 * element_bytes,
                                tile.lhs + 8 * element_bytes, tile.lhs + 12 * element_bytes},
                               {0, element_bytes, 2 * element_bytes, 3 * element_bytes}};
    SENNIT_UNROLL
    for (int64_t i = 0; i < sennit_divide_up(bytes, SENNIT_CACHE_LINE); ++i)
      prefetch_to_l1(tile.fetched + get_lead(tile.lead, 0) + (uintptr_t)i * tile.gap);
    multiply_k_iter(row_count, shape, &lhs, 0, tile.rhs, LANES, acc);
    tile.lhs += tile.lhs_k_iter;
    tile.rhs += tile.rhs_k_iter;
    tile.fetched += tile.fetched_k_iter;
    tile.lead.switch_offset -= tile.skew;
  } while (--tile.k_iter_count > 0);
  SENNIT_UNROLL
  for (int64_t i = 0; i < (int64_t)row_count * shape.vector_count; ++i)
    store_vec(tile.acc + i * VECTOR_BYTES, acc[i / shape.vector_count][i % shape.vector_count]);
}

typedef vec_i32 padded_micropanel[MAX_STREAMS][MAX_NR_VECTORS];

/// Has a tile read a copy of its `bytes` of each k-iteration, which zeros follow.
SENNIT_INLINE void pad_micropanel(int vector_count, int64_t bytes, padded_micropanel copy,
                                  skinny_m_tile *tile) {
  for (int64_t i = 0; i < tile->k_iter_count; ++i)
    for (int64_t v = 0, rest = bytes; v < vector_count; ++v, rest -= VECTOR_BYTES)
      copy[i][v] = rest <= 0 ? (vec_i32){0}
                             : load_first(tile->rhs + i * tile->rhs_k_iter + v * VECTOR_BYTES,
                                          sennit_min(rest, VECTOR_BYTES) / 4);
  tile->rhs = (const char *)copy;
  tile->rhs_k_iter = sizeof *copy;
}

/// The tiles of a micro-panel are equally tall, to within a row, and share its fetching. Its sums
/// are adjacent.
SENNIT_INLINE void add_skinny_m_tiles(int vector_count, dense_kind kind,
                                      const sennit_dense_params *matmul, int64_t tiles, char *acc) {
  const int64_t row_count = matmul->row_count << matmul->is_complex,
                k_iter_bytes = matmul->rhs.k_iter_bytes;
  const int64_t bytes = matmul->column_count * matmul->rhs.lane_bytes;
  const int64_t width = (int64_t)vector_count * VECTOR_BYTES, share = width / tiles;
  const int64_t min_rows = row_count / tiles, larger_tile_count = row_count % tiles;
  const bool aliases = k_iter_bytes % ALIASING_BYTES == 0;
  // With so few sums to load and store, a round can be short enough for the ways of one set.
  const int64_t streams = aliases && row_count <= 2 ? MIN_STREAMS : MAX_STREAMS;
  const int64_t skew =
      aliases && streams > MIN_STREAMS ? sennit_min(MAX_SKEW, bytes / (2 * streams)) : 0;
  const skinny_m_tile common = {
      .lhs_k_iter = matmul->lhs.k_iter_bytes,
      .rhs_k_iter = k_iter_bytes,
      .fetched_k_iter = (uintptr_t)(k_iter_bytes + skew),
      .gap = (uintptr_t)(share / sennit_divide_up(width, SENNIT_CACHE_LINE)),
      .lead = make_lead(sennit_round_up(SKINNY_M_DISTANCE, width), sennit_round_up(bytes, width),
                        streams * k_iter_bytes),
      .skew = skew};
  padded_micropanel last;
  for (int64_t k_iter = 0; k_iter < matmul->k_iter_count; k_iter += streams) {
    const char *rhs = matmul->rhs.data + k_iter * k_iter_bytes;
    // A run that starts within a line has one more than its micro-panels fetch.
    for (int64_t i = 0; i < streams; ++i)
      prefetch_to_l2((uintptr_t)rhs + (uintptr_t)(i * k_iter_bytes + bytes - 1));
    for (int64_t offset = 0; offset < bytes; offset += width) {
      skinny_m_tile tile = common;
      tile.lhs = matmul->lhs.data + k_iter * tile.lhs_k_iter;
      tile.rhs = rhs + offset;
      tile.k_iter_count = sennit_min(streams, matmul->k_iter_count - k_iter);
      tile.acc = acc + offset * row_count;
      tile.fetched = (uintptr_t)tile.rhs;
      tile.lead.switch_offset -= offset;
      if (offset + width > bytes)
        pad_micropanel(vector_count, bytes - offset, last, &tile);
      for (int64_t i = 0; i < tiles; ++i) {
        const int64_t height = min_rows + (i < larger_tile_count);
        SENNIT_WITH_ROWS(height, get_max_mr(vector_count), multiply_skinny_m_tile,
                         (tile_shape){kind, 1, vector_count}, tile)
        tile.lhs += height * get_element_bytes(kind);
        tile.acc += height * width;
        tile.fetched += (uintptr_t)share;
      }
    }
  }
}

SENNIT_INLINE void multiply_skinny_m(dense_kind kind, const sennit_dense_params *matmul,
                                     char *acc) {
  const int64_t row_count = matmul->row_count << matmul->is_complex;
  const int64_t bytes = matmul->column_count * matmul->rhs.lane_bytes;
  const int64_t tiles = sennit_divide_up(row_count, get_max_mr(2));
  const int64_t height = sennit_divide_up(row_count, tiles);
  const int64_t vector_count = height <= get_max_mr(4) ? 4 : height <= get_max_mr(3) ? 3 : 2;
  const int64_t width = vector_count * VECTOR_BYTES;
  memset(acc, 0, (size_t)(row_count * sennit_round_up(bytes, width)));
  switch (vector_count) {
    SENNIT_CASE(2, add_skinny_m_tiles, kind, matmul, tiles, acc);
    SENNIT_CASE(3, add_skinny_m_tiles, kind, matmul, tiles, acc);
  default:
    add_skinny_m_tiles(4, kind, matmul, 1, acc);
  }
  for (int64_t row = 0; row < matmul->row_count; ++row)
    for (int64_t offset = 0; offset < bytes; offset += width)
      store_row(kind, matmul, acc + offset * row_count + (row << matmul->is_complex) * width, width,
                matmul->out + row * matmul->out_row_bytes + offset,
                sennit_min(width, bytes - offset));
}

#endif
