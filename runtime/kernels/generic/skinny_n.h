// The skinny-N kernel, for few columns and an `lhs` whose k-iterations are adjacent. Each row of a
// tile is a stream. Where the usual tile repeats a k-group of it, this one repeats a quad, which is
// 16 bytes:
//
//                       column 0      column 1      column 2      column 3
//   rhs:            [ b0 b1 b2 b3 | b0 b1 b2 b3 | b0 b1 b2 b3 | b0 b1 b2 b3 ] ..
//   a row of lhs:   [ a0 a1 a2 a3 | a0 a1 a2 a3 | a0 a1 a2 a3 | a0 a1 a2 a3 ] ..
//
// So four columns fill the widest vector. The k-groups of each quad of sums are added up at the
// end. A last column that would be alone in its vector is the tail lane: whole vectors run along
// its k-iterations.
#ifndef SENNIT_GENERIC_SKINNY_N_H
#define SENNIT_GENERIC_SKINNY_N_H

#include "kernels/generic/lanes.h"
#include "kernels/generic/skinny.h"
#include "kernels/generic/transpose.h"

enum {
  QUAD_BYTES = 4 * QUAD,
  QUADS = VECTOR_BYTES / QUAD_BYTES,
  QUADS_DISTANCE = 1536,
  OUT_DISTANCE_ROWS = 24,
};

/// Packed, `rhs` is micro-panels of equal width, but for the last, one after the other. Each has a
/// quad of every one of its lanes, and then their next quads. A tail lane follows its micro-panel.
/// Zeros fill the last quads, and the last vectors.
typedef struct quad_layout {
  int64_t lane_bytes; ///< Before packing.
  int64_t quads;
  int64_t vector_count; ///< A tail lane counts as one.
  int64_t micropanel_vectors;
  bool has_tail_lane;
} quad_layout;

SENNIT_INLINE quad_layout lay_out_quads(dense_kind kind, const sennit_dense_params *matmul) {
  const int64_t bytes = matmul->k_iter_count * get_element_bytes(kind) << matmul->is_complex;
  const int64_t lane_count = matmul->column_count << matmul->is_complex;
  const int64_t vector_count = sennit_divide_up(lane_count, QUADS);
  return (quad_layout){bytes, sennit_divide_up(bytes, QUAD_BYTES), vector_count,
                       sennit_divide_up(vector_count, sennit_divide_up(vector_count, NR_VECTORS)),
                       lane_count % QUADS == 1};
}

/// `lhs` is taken as real, with the parts of its numbers as k-iterations. So u + iv becomes two
/// lanes: (u, -v), whose sum is the real part, and (v, u) for the imaginary one.
SENNIT_INLINE void pack_lane(int parts, dense_kind kind, const sennit_dense_params *matmul,
                             int64_t column, char *packed, int64_t packed_k_iter) {
  const int64_t element_bytes = get_element_bytes(kind) * parts,
                per_quad = QUAD_BYTES / element_bytes;
  const int64_t k_iter_count = matmul->k_iter_count, k_iter_bytes = matmul->rhs.k_iter_bytes;
  const char *lane = matmul->rhs.data + column * matmul->rhs.lane_bytes;
  const double lhs_sign = matmul->conjugates_lhs ? -1 : 1,
               rhs_sign = matmul->conjugates_rhs ? -1 : 1;
  const vec_i32 for_real = broadcast_parts(kind, 1, -lhs_sign * rhs_sign);
  const vec_i32 for_imaginary = broadcast_parts(kind, rhs_sign, lhs_sign);
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += per_quad, packed += packed_k_iter) {
    const char *source = lane + k_iter * k_iter_bytes;
    vec_i32 quad = {0};
    if (k_iter_bytes == element_bytes && k_iter + per_quad <= k_iter_count) {
      quad = load_first(source, QUAD_BYTES / 4);
    } else {
      SENNIT_UNROLL
      for (int64_t i = 0; i < QUAD_BYTES; i += 4)
        if (k_iter + i / element_bytes < k_iter_count)
          quad[i / 4] =
              broadcast_k_group(source + i / element_bytes * k_iter_bytes + i % element_bytes)[0];
    }
    const vec_i32 real = parts == 2 ? multiply_values(kind, quad, for_real) : quad;
    const vec_i32 imaginary = multiply_values(kind, swap_parts(kind, quad), for_imaginary);
    memcpy(packed, &real, QUAD_BYTES);
    if (parts == 2)
      memcpy(packed + QUAD_BYTES, &imaginary, QUAD_BYTES);
  }
}

/// The same for `count` real lanes of 32 bits that are adjacent, by transposing four k-iterations
/// at a time.
SENNIT_INLINE void pack_adjacent_lanes(const sennit_dense_params *matmul, int64_t first,
                                       int64_t count, char *packed) {
  const int64_t stride = matmul->rhs.k_iter_bytes, k_iter_count = matmul->k_iter_count;
  const char *source = matmul->rhs.data + 4 * first;
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += QUAD) {
    vec_i32 four[QUAD];
    // A panel has whole vectors, whose lanes past `count` only reach sums that are not stored.
    const bool is_interior = matmul->rhs.width && k_iter + QUAD <= k_iter_count;
    SENNIT_UNROLL
    for (int64_t i = 0; i < QUAD; ++i)
      four[i] = is_interior                 ? load_vec(source + (k_iter + i) * stride)
                : k_iter + i < k_iter_count ? load_first(source + (k_iter + i) * stride, count)
                                            : (vec_i32){0};
    SENNIT_UNROLL
    for (int64_t v = 0; v < NR_VECTORS && v * QUADS < count; ++v, packed += VECTOR_BYTES)
      store_vec(packed, zip_units(1, v % 2, zip_units(1, v / 2, four[0], four[2]),
                                  zip_units(1, v / 2, four[1], four[3])));
  }
}

SENNIT_INLINE void pack_quads(dense_kind kind, const sennit_dense_params *matmul, char *packed) {
  const quad_layout layout = lay_out_quads(kind, matmul);
  const int64_t lane_count = matmul->column_count << matmul->is_complex;
  const int64_t joined = lane_count - layout.has_tail_lane,
                width = layout.micropanel_vectors * QUADS;
  for (int64_t first = 0; first < joined; first += width) {
    const int64_t used = sennit_min(width, joined - first);
    const int64_t k_iter_bytes = sennit_round_up(used, QUADS) * QUAD_BYTES;
    const bool is_adjacent = kind != DOUBLES && !matmul->is_complex && matmul->rhs.lane_bytes == 4;
    if (is_adjacent)
      pack_adjacent_lanes(matmul, first, used, packed);
    for (int64_t i = 1; !is_adjacent && used % QUADS && i <= layout.quads; ++i)
      store_vec(packed + i * k_iter_bytes - VECTOR_BYTES, (vec_i32){0});
    for (int64_t i = 0; !is_adjacent && i < used; i += 1 + matmul->is_complex)
      if (matmul->is_complex)
        pack_lane(2, kind, matmul, (first + i) / 2, packed + i * QUAD_BYTES, k_iter_bytes);
      else
        pack_lane(1, kind, matmul, first + i, packed + i * QUAD_BYTES, k_iter_bytes);
    packed += layout.quads * k_iter_bytes;
  }
  if (layout.has_tail_lane)
    pack_lane(1, kind, matmul, joined, packed, QUAD_BYTES);
}

/// The sums of each two neighbours of `a`, and then of `b`.
SENNIT_INLINE vec_i32 add_neighbours(dense_kind kind, vec_i32 a, vec_i32 b) {
  const int size = (int)get_element_bytes(kind) / 4;
  vec_i32 even, odd;
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i) {
    even[i] = (i < LANES / 2 ? a : b)[(i / size * 2 * size + i % size) % LANES];
    odd[i] = (i < LANES / 2 ? a : b)[(i / size * 2 * size + i % size + size) % LANES];
  }
  return add_floating(kind, even, odd);
}

/// Its first quad is the sum of all those of `acc`.
SENNIT_INLINE vec_i32 add_quads(dense_kind kind, vec_i32 acc) {
  SENNIT_UNROLL
  for (int round = 0; round < __builtin_ctz(QUADS); ++round)
    acc = add_floating(kind, unzip_quads(false, acc, acc), unzip_quads(true, acc, acc));
  return acc;
}

typedef struct quad_tile {
  const char *rows[MR];
  const char *rhs;
  int64_t bytes; ///< Of a row.
  stream_lead lead;
  prefetcher *prefetch_next; ///< Or NULL.
  /// A quad of f64 has two sums, so those of a micro-panel take at most two vectors.
  vec_i32 totals[MR][2];
} quad_tile;

/// Takes `count` k-groups of 32 bits from `offset` on.
SENNIT_INLINE void multiply_quad(tile_shape shape, const quad_tile *tile, int64_t offset,
                                 int64_t count, tile_acc acc) {
  vec_i32 loaded[NR_VECTORS];
  SENNIT_UNROLL
  for (int64_t v = 0; v < shape.vector_count; ++v)
    loaded[v] = load_vec(tile->rhs + offset * QUADS * shape.vector_count + v * VECTOR_BYTES);
  SENNIT_UNROLL
  for (int row = 0; row < MR; ++row) {
    const vec_i32 repeated = broadcast_quad(tile->rows[row] + offset, count);
    SENNIT_UNROLL
    for (int v = 0; v < shape.vector_count; ++v)
      acc[row][v] = pin_register(add_product(shape.kind, acc[row][v], repeated, loaded[v]));
  }
}

/// The same for the tail lane, whose sums follow those of the other vectors.
SENNIT_INLINE void multiply_tail_lane(tile_shape shape, const quad_tile *tile, const char *lane,
                                      int64_t offset, int64_t count, tile_acc acc) {
  const vec_i32 loaded = load_first(lane + offset, count);
  SENNIT_UNROLL
  for (int row = 0; row < MR; ++row)
    acc[row][shape.vector_count] =
        pin_register(add_product(shape.kind, acc[row][shape.vector_count],
                                 load_first(tile->rows[row] + offset, count), loaded));
}

SENNIT_INLINE void fetch_rows(const quad_tile *tile, int64_t offset) {
  uintptr_t ahead = (uintptr_t)offset + get_lead(tile->lead, offset);
  // Otherwise the compiler keeps a second address for each row, and runs out of registers.
  __asm__("" : "+r"(ahead));
  SENNIT_UNROLL
  for (int row = 0; row < MR; ++row)
    prefetch_to_l1((uintptr_t)tile->rows[row] + ahead);
}

SENNIT_INLINE void multiply_quad_tile(int vector_count, dense_kind kind, bool has_tail,
                                      quad_tile *tile) {
  const tile_shape shape = {kind, 1, vector_count - has_tail};
  const int64_t bytes = tile->bytes, whole = bytes & -(int64_t)SENNIT_CACHE_LINE;
  const char *tail_lane =
      tile->rhs + sennit_round_up(bytes, QUAD_BYTES) * QUADS * shape.vector_count;
  tile_acc acc = {0};
  for (int64_t line = 0; line < whole; line += SENNIT_CACHE_LINE) {
    if (tile->prefetch_next)
      advance_prefetchers(tile->prefetch_next, 1, SENNIT_CACHE_LINE, false);
    else
      fetch_rows(tile, line);
    SENNIT_UNROLL
    for (int i = 0; i < SENNIT_CACHE_LINE; i += QUAD_BYTES) {
      multiply_quad(shape, tile, line + i, 4, acc);
      if (has_tail && (i + QUAD_BYTES) % VECTOR_BYTES == 0)
        multiply_tail_lane(shape, tile, tail_lane, line + i + QUAD_BYTES - VECTOR_BYTES, LANES,
                           acc);
    }
  }
  fetch_rows(tile, whole);
#pragma GCC unroll 1
  for (int64_t i = whole; i < bytes; i += QUAD_BYTES)
    multiply_quad(shape, tile, i, sennit_min(bytes - i, QUAD_BYTES) / 4, acc);
#pragma GCC unroll 1
  for (int64_t i = whole; has_tail && i < bytes; i += VECTOR_BYTES)
    multiply_tail_lane(shape, tile, tail_lane, i, sennit_min(bytes - i, VECTOR_BYTES) / 4, acc);

  SENNIT_UNROLL
  for (int row = 0; row < MR; ++row) {
    if (has_tail)
      acc[row][shape.vector_count] = add_quads(kind, acc[row][shape.vector_count]);
    const vec_i32 low = add_neighbours(kind, acc[row][0], acc[row][1]);
    const vec_i32 high = add_neighbours(kind, acc[row][2], acc[row][3]);
    tile->totals[row][0] = kind == DOUBLES ? low : add_neighbours(kind, low, high);
    if (kind == DOUBLES)
      tile->totals[row][1] = high;
  }
}

SENNIT_INLINE void dispatch_quad_tile(dense_kind kind, int64_t vector_count, bool has_tail,
                                      quad_tile *tile) {
  if (has_tail && QUADS > 1)
    SENNIT_WITH_ROWS(vector_count, NR_VECTORS, multiply_quad_tile, kind, true, tile)
  else
    SENNIT_WITH_ROWS(vector_count, NR_VECTORS, multiply_quad_tile, kind, false, tile)
}

/// Spare rows of a tile repeat the last. With `prefetch_next`, whose work is the bytes of a row in
/// each tile, the rows are already cached.
SENNIT_INLINE void multiply_skinny_n(dense_kind kind, const sennit_dense_params *matmul,
                                     prefetcher *prefetch_next) {
  const quad_layout layout = lay_out_quads(kind, matmul);
  const int64_t lane_bytes = matmul->lhs.lane_bytes, sum_bytes = QUADS * get_element_bytes(kind);
  const int64_t out_bytes = matmul->column_count * get_element_bytes(kind) << matmul->is_complex;
  quad_tile tile = {.bytes = layout.lane_bytes,
                    .lead = make_lead(QUADS_DISTANCE, layout.lane_bytes, MR * lane_bytes),
                    .prefetch_next = prefetch_next};
  for (int64_t row = 0; row < matmul->row_count; row += MR) {
    const int64_t row_count = sennit_min(MR, matmul->row_count - row);
    SENNIT_UNROLL
    for (int i = 0; i < MR; ++i)
      tile.rows[i] = matmul->lhs.data + (row + sennit_min(i, row_count - 1)) * lane_bytes;
    for (int64_t first = 0; first < layout.vector_count; first += layout.micropanel_vectors) {
      const int64_t vector_count =
          sennit_min(layout.micropanel_vectors, layout.vector_count - first);
      tile.rhs = matmul->rhs.data + first * VECTOR_BYTES * layout.quads;
      dispatch_quad_tile(kind, vector_count,
                         layout.has_tail_lane && first + vector_count == layout.vector_count,
                         &tile);
      for (int64_t i = 0; i < row_count; ++i) {
        char *out = matmul->out + (row + i) * matmul->out_row_bytes + first * sum_bytes;
        prefetch_to_l1((uintptr_t)out + (uintptr_t)(OUT_DISTANCE_ROWS * matmul->out_row_bytes));
        store_row(kind == BF16_PAIRS ? FLOATS : kind, matmul, (const char *)tile.totals[i], 0, out,
                  sennit_min(vector_count * sum_bytes, out_bytes - first * sum_bytes));
      }
    }
  }
}

#endif
