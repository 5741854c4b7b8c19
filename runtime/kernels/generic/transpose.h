// The transposer of the vector instruction sets.
#ifndef SENNIT_GENERIC_TRANSPOSE_H
#define SENNIT_GENERIC_TRANSPOSE_H

#include "kernels/generic/dispatch.h"
#include "kernels/generic/prefetch.h"

/// Interleaves the units, of `size` 32-bit k-groups, in the low or the high halves of two vectors.
/// The loop compiles to one permutation.
SENNIT_INLINE vec_i32 zip_units(int size, bool high, vec_i32 a, vec_i32 b) {
  if (size == 1)
    return high ? zip_high(a, b) : zip_low(a, b);
  vec_i32 zipped = {0};
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    zipped[i] = (i / size % 2 ? b : a)[(high ? LANES / 2 : 0) + i / size / 2 * size + i % size];
  return zipped;
}

/// The same within each quad, which is four k-groups. That is cheaper than crossing quads.
SENNIT_INLINE vec_i32 zip_in_quads(int size, bool high, vec_i32 a, vec_i32 b) {
  vec_i32 zipped = {0};
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    zipped[i] = (i / size % 2 ? b : a)[i / 4 * 4 + 2 * high + (size == 1 ? i % 4 / 2 : i % 2)];
  return zipped;
}

/// The even or the odd quads of two vectors.
SENNIT_INLINE vec_i32 unzip_quads(bool odd, vec_i32 a, vec_i32 b) {
  vec_i32 quads = {0};
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    quads[i] = (i < LANES / 2 ? a : b)[(i / 4 * 8 + 4 * odd + i % 4) % LANES];
  return quads;
}

/// Perfect shuffles transpose a square: first each square of a quad's units, then that of quads.
/// Unpinned, the compiler merges the rounds into slower permutations.
SENNIT_INLINE void transpose_square(int size, vec_i32 square[LANES]) {
  const int side = LANES / size, group = 4 / size, quads = LANES / 4;
  vec_i32 shuffled[LANES];
  SENNIT_UNROLL
  for (int round = 0; round < __builtin_ctz((unsigned)group); ++round) {
    SENNIT_UNROLL
    for (int i = 0; i < side; ++i) {
      const vec_i32 *pair = square + i / group * group + i % group / 2;
      shuffled[i] = pin_register(zip_in_quads(size, i % 2, pair[0], pair[group / 2]));
    }
    memcpy(square, shuffled, (size_t)side * sizeof *shuffled);
  }
  SENNIT_UNROLL
  for (int round = 0; round < __builtin_ctz(quads); ++round) {
    SENNIT_UNROLL
    for (int i = 0; i < side; ++i) {
      const vec_i32 *pair = square + i / group * 2 % quads * group + i % group;
      shuffled[i] = pin_register(unzip_quads(i / group >= quads / 2, pair[0], pair[group]));
    }
    memcpy(square, shuffled, (size_t)side * sizeof *shuffled);
  }
}

/// One square, of which `present` rows exist and `k_iter_count` k-iterations and `count` lanes are
/// needed.
SENNIT_INLINE void transpose_part(int size, const char *const *rows, int64_t offset,
                                  int64_t present, int64_t k_iter_count, char *out,
                                  int64_t k_iter_bytes, int64_t count) {
  const int side = LANES / size;
  vec_i32 square[LANES];
  SENNIT_UNROLL
  for (int i = 0; i < side; ++i)
    square[i] = i >= present           ? (vec_i32){0}
                : k_iter_count == side ? load_vec(rows[i] + offset)
                                       : load_first(rows[i] + offset, k_iter_count * size);
  transpose_square(size, square);
  SENNIT_UNROLL
  for (int i = 0; i < side; ++i)
    if (i < k_iter_count)
      store_first(out + i * k_iter_bytes, square[i], count * size);
}

/// Fetches a later square of `side` rows or, near their end, of the rows that would follow them.
SENNIT_INLINE void prefetch_square(int64_t side, const char *const *rows, int64_t offset,
                                   int64_t row_bytes) {
  uintptr_t ahead = (uintptr_t)(offset + sennit_min(8 * (int64_t)SENNIT_CACHE_LINE, row_bytes));
  if (ahead >= (uintptr_t)row_bytes)
    ahead +=
        (uintptr_t)side * ((uintptr_t)rows[side > 1] - (uintptr_t)rows[0]) - (uintptr_t)row_bytes;
  SENNIT_UNROLL
  for (int i = 0; i < side; ++i)
    prefetch_to_l1((uintptr_t)rows[i] + ahead);
}

SENNIT_INLINE void transpose_units(int size, const char *const *rows, int64_t lane_count,
                                   int64_t k_iter_count, char *panel, int64_t width) {
  const int64_t side = LANES / size, unit = 4 * (int64_t)size, whole = k_iter_count / side * side;
  for (int64_t lane = 0; lane < width; lane += side) {
    const int64_t present = lane_count - lane, count = sennit_min(width - lane, side);
    for (int64_t k_iter = 0; k_iter < whole; k_iter += side) {
      char *out = panel + (k_iter * width + lane) * unit;
      if (present >= side) {
        prefetch_square(side, rows + lane, k_iter * unit, k_iter_count * unit);
        transpose_part(size, rows + lane, k_iter * unit, side, side, out, width * unit, side);
      } else {
        transpose_part(size, rows + lane, k_iter * unit, present, side, out, width * unit, count);
      }
    }
    if (whole < k_iter_count)
      transpose_part(size, rows + lane, whole * unit, present, k_iter_count % side,
                     panel + (whole * width + lane) * unit, width * unit, count);
  }
}

/// For panels of at most half a vector, as those of activations are: half a square leaves two
/// k-iterations in each vector, for a third of the shuffles. The last k-iterations may overlap the
/// ones before.
SENNIT_INLINE void transpose_narrow(int width, const char *const *rows, int64_t k_iter_count,
                                    char *panel) {
  enum { HALF = LANES / 2 };
  const char *starts[HALF];
  for (int i = 0; i < HALF; ++i)
    starts[i] = rows[i < width ? i : 0];
  for (int64_t next = 0; next < k_iter_count; next += LANES) {
    const int64_t k_iter = sennit_min(next, k_iter_count - LANES);
    vec_i32 half[HALF], shuffled[HALF];
    SENNIT_UNROLL
    for (int i = 0; i < HALF; ++i)
      half[i] = load_vec(starts[i] + k_iter * 4);
    SENNIT_UNROLL
    for (int round = 0; round < __builtin_ctz(HALF); ++round) {
      SENNIT_UNROLL
      for (int i = 0; i < HALF; ++i)
        shuffled[i] = zip_units(1, i % 2, half[i / 2], half[i / 2 + HALF / 2]);
      memcpy(half, shuffled, sizeof half);
    }
    SENNIT_UNROLL
    for (int64_t i = 0; i < HALF; ++i) {
      vec_i32 dense;
      SENNIT_UNROLL
      for (int lane = 0; lane < LANES; ++lane)
        dense[lane] = half[i][(lane < width ? lane : lane - width + HALF) % LANES];
      store_first(panel + (k_iter + 2 * i) * width * 4, dense, 2 * (int64_t)width);
    }
  }
}

SENNIT_INLINE void transpose(const char *const *rows, int64_t lane_count, int64_t k_iter_count,
                             char *panel, int64_t width) {
  if (lane_count == width && width <= LANES / 2 && k_iter_count >= LANES)
    SENNIT_WITH_ROWS(width, LANES / 2, transpose_narrow, rows, k_iter_count, panel)
  else
    transpose_units(1, rows, lane_count, k_iter_count, panel, width);
}

#endif
