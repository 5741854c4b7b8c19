// The microkernel of the vector instruction sets: an mr x nr tile of accumulators in registers. The
// dense kernels run it on their operands, and gemm.h on decoded weights.
//
//                  rhs:   NR_VECTORS vectors a k-iteration
//                       [ LANES ][ LANES ] ..
//   lhs:            a0  [ sum   ][ sum   ] ..
//   a k-group a row a1  [ sum   ][ sum   ] ..     up to MR rows
//   and k-iteration ..
//
// A k-group of `lhs` is repeated across a vector as it is loaded, so `lhs` need not be packed.
#ifndef SENNIT_GENERIC_MICROKERNEL_H
#define SENNIT_GENERIC_MICROKERNEL_H

#include "kernels/generic/dispatch.h"
#include "kernels/generic/prefetch.h"

/// WIDENED_BYTES is for CPUs whose only product of bytes saturates, or that have none.
typedef enum dense_kind { FLOATS, BF16_PAIRS, DOUBLES, BYTES, WIDENED_BYTES } dense_kind;

typedef int64_t vec_i64 __attribute__((vector_size(VECTOR_BYTES)));

enum {
  NARROW_BYTES = NR_BYTES - VECTOR_BYTES,
  NARROW_MR = 8,
  MAX_MR = 14,
  MAX_NR_VECTORS = 4,
  K_ITERS_PER_FETCH = 16,
  TILE_PREFETCHERS = 3,
};

SENNIT_INLINE int64_t get_element_bytes(dense_kind kind) { return kind == DOUBLES ? 8 : 4; }

SENNIT_INLINE vec_i32 broadcast_element(dense_kind kind, const void *address) {
  if (kind != DOUBLES)
    return broadcast_k_group(address);
  int64_t bits;
  memcpy(&bits, address, sizeof bits);
  return (vec_i32)((vec_i64){0} + bits);
}

SENNIT_INLINE vec_i32 broadcast_factor(dense_kind kind, double factor) {
  const float narrow = (float)factor;
  return kind == DOUBLES ? broadcast_element(kind, &factor) : broadcast_k_group(&narrow);
}

SENNIT_INLINE vec_i32 add_wrapping(vec_i32 a, vec_i32 b) {
  return (vec_i32)((vec_u32)a + (vec_u32)b);
}

SENNIT_INLINE vec_i32 add_floating(dense_kind kind, vec_i32 a, vec_i32 b) {
  return kind == DOUBLES ? (vec_i32)((vec_f64)a + (vec_f64)b) : (vec_i32)((vec_f32)a + (vec_f32)b);
}

SENNIT_INLINE vec_i32 extract_odd_bytes(vec_i32 vector) { return (vec_i32)((vec_i16)vector >> 8); }

SENNIT_INLINE vec_i32 add_product(dense_kind kind, vec_i32 acc, vec_i32 lhs, vec_i32 rhs) {
  if (kind == FLOATS)
    return (vec_i32)multiply_add((vec_f32)acc, (vec_f32)lhs, (vec_f32)rhs);
  if (kind == DOUBLES)
    return (vec_i32)multiply_add_doubles((vec_f64)acc, (vec_f64)lhs, (vec_f64)rhs);
#ifdef SENNIT_HAS_DOT_BF16
  if (kind == BF16_PAIRS)
    return dot(acc, &lhs, &rhs);
#endif
#ifdef SENNIT_HAS_DOT_BYTES
  if (kind == BYTES)
    return dot_bytes(acc, lhs, rhs);
#endif

  const vec_i32 even =
      multiply_pairs(extract_odd_bytes(shift_left(lhs, 8)), extract_odd_bytes(shift_left(rhs, 8)));
  return add_wrapping(acc, even + multiply_pairs(extract_odd_bytes(lhs), extract_odd_bytes(rhs)));
}

SENNIT_INLINE vec_i32 multiply_values(dense_kind kind, vec_i32 values, vec_i32 factor) {
  if (kind == DOUBLES)
    return (vec_i32)((vec_f64)values * (vec_f64)factor);
  return kind == FLOATS ? (vec_i32)((vec_f32)values * (vec_f32)factor) : values;
}

typedef struct microkernel_args {
  const char *lhs;
  const char *rhs;
  char *out;
  int64_t row_count;
  int64_t bytes;     ///< Of a row of `out`.
  prefetcher *ahead; ///< NULL, or TILE_PREFETCHERS of them.
  /// NULL, or float sums over earlier parts of K, which are added before alpha.
  const char *partial;
  int64_t partial_row_bytes;
} microkernel_args;

/// The constants that a tile's loops are compiled for.
typedef struct tile_shape {
  dense_kind kind;
  int parts; ///< Of a number: 2 if it is complex. Each has a row of sums.
  int vector_count;
  bool is_ragged; ///< The last vector ends early.
  int unroll; ///< K-iterations in each iteration, for an `lhs` whose k_iter_bytes is a constant;
              ///< else 0.
} tile_shape;

typedef vec_i32 tile_acc[MAX_MR][MAX_NR_VECTORS];

SENNIT_INLINE vec_i32 load_vector(tile_shape shape, const char *row, int64_t v,
                                  int64_t last_k_groups) {
  return shape.is_ragged && v + 1 == shape.vector_count
             ? load_first(row + v * VECTOR_BYTES, last_k_groups)
             : load_vec(row + v * VECTOR_BYTES);
}

/// Where the rows of a tile are in `lhs`: row i is at bases[i / 4] + offsets[i % 4].
typedef struct row_addresses {
  const char *bases[4];
  int64_t offsets[4];
} row_addresses;

/// Left to itself, the compiler finds each row from the one before, in a chain of additions that
/// takes longer than a narrow k-iteration.
SENNIT_INLINE row_addresses make_row_addresses(int row_count, const char *lhs, int64_t lane_bytes) {
  row_addresses at = {
      {lhs, row_count > 4 ? lhs + 4 * lane_bytes : lhs, row_count > 8 ? lhs + 8 * lane_bytes : lhs},
      {0, lane_bytes, 2 * lane_bytes, 3 * lane_bytes}};
  SENNIT_UNROLL
  for (int i = 1; i < 4; ++i)
    __asm__("" : "+r"(at.offsets[i]));
  return at;
}

SENNIT_INLINE void multiply_k_iter(int row_count, tile_shape shape, const row_addresses *lhs,
                                   int64_t offset, const char *rhs, int64_t last_k_groups,
                                   tile_acc acc) {
  vec_i32 loaded[MAX_NR_VECTORS];
  SENNIT_UNROLL
  for (int64_t v = 0; v < shape.vector_count; ++v)
    loaded[v] = load_vector(shape, rhs, v, last_k_groups);
  SENNIT_UNROLL
  for (int64_t row = 0; row < (int64_t)row_count * shape.parts; ++row) {
    const int64_t lane = row / shape.parts,
                  part = row % shape.parts * get_element_bytes(shape.kind);
    const vec_i32 repeated = broadcast_element(
        shape.kind, lhs->bases[lane / 4] + lhs->offsets[lane % 4] + offset + part);
    SENNIT_UNROLL
    for (int v = 0; v < shape.vector_count; ++v)
      acc[row][v] = pin_register(add_product(shape.kind, acc[row][v], repeated, loaded[v]));
  }
}

/// Exchanges the two parts of each complex number.
SENNIT_INLINE vec_i32 swap_parts(dense_kind kind, vec_i32 values) {
  vec_i32 swapped;
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    swapped[i] = values[i ^ (kind == DOUBLES ? 2 : 1)];
  return swapped;
}

SENNIT_INLINE vec_i32 broadcast_parts(dense_kind kind, double real, double imaginary) {
  const vec_i32 reals = broadcast_factor(kind, real),
                imaginaries = broadcast_factor(kind, imaginary);
  vec_i32 parts;
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    parts[i] = (i & (kind == DOUBLES ? 2 : 1) ? imaginaries : reals)[i];
  return parts;
}

/// Combines each two rows of accumulators into one row of complex numbers.
SENNIT_INLINE void combine_parts(int row_count, tile_shape shape, const sennit_dense_params *matmul,
                                 tile_acc acc) {
  const dense_kind kind = shape.kind;
  const double lhs_sign = matmul->conjugates_lhs ? -1 : 1,
               rhs_sign = matmul->conjugates_rhs ? -1 : 1;
  const vec_i32 by_real = broadcast_parts(kind, 1, rhs_sign);
  const vec_i32 by_imaginary = broadcast_parts(kind, -lhs_sign * rhs_sign, lhs_sign);
  SENNIT_UNROLL
  for (int64_t row = 0; row < row_count; ++row) {
    SENNIT_UNROLL
    for (int v = 0; v < shape.vector_count; ++v)
      acc[row][v] = add_product(kind, multiply_values(kind, acc[2 * row][v], by_real),
                                swap_parts(kind, acc[2 * row + 1][v]), by_imaginary);
  }
}

/// A real factor leaves the other part alone, even if that is infinite.
SENNIT_INLINE vec_i32 add_rotated(tile_shape shape, vec_i32 acc, vec_i32 values, double imaginary) {
  if (shape.parts == 1 || imaginary == 0)
    return acc;
  return add_product(shape.kind, acc, swap_parts(shape.kind, values),
                     broadcast_parts(shape.kind, -imaginary, imaginary));
}

SENNIT_INLINE void store_tile(int row_count, tile_shape shape, const sennit_dense_params *matmul,
                              char *out, bool reads, int64_t last_k_groups, tile_acc acc) {
  const dense_kind kind = shape.kind;
  const vec_i32 alpha = broadcast_factor(kind, matmul->alpha[0]);
  const vec_i32 beta = broadcast_factor(kind, matmul->beta[0]);
  const double alpha_imaginary = matmul->alpha[1], beta_imaginary = matmul->beta[1];
  const int64_t row_bytes = matmul->out_row_bytes;
  // All the loads go first: one that follows a masked store to the same line waits for it.
  SENNIT_UNROLL
  for (int64_t row = 0; row < row_count; ++row) {
    SENNIT_UNROLL
    for (int64_t v = 0; v < shape.vector_count; ++v) {
      vec_i32 values = multiply_values(kind, acc[row][v], alpha);
      values = add_rotated(shape, values, acc[row][v], alpha_imaginary);
      if (reads) {
        const vec_i32 before = load_vector(shape, out + row * row_bytes, v, last_k_groups);
        values =
            kind >= BYTES ? add_wrapping(values, before) : add_product(kind, values, before, beta);
        values = add_rotated(shape, values, before, beta_imaginary);
      }
      acc[row][v] = values;
    }
  }
  SENNIT_UNROLL
  for (int row = 0; row < row_count; ++row, out += row_bytes) {
    SENNIT_UNROLL
    for (int64_t v = 0; v < shape.vector_count; ++v)
      if (shape.is_ragged && v + 1 == shape.vector_count)
        store_first(out + v * VECTOR_BYTES, acc[row][v], last_k_groups);
      else
        store_vec(out + v * VECTOR_BYTES, acc[row][v]);
  }
}

SENNIT_INLINE bool reads_out(int parts, const sennit_dense_params *matmul) {
  return matmul->beta[0] != 0 || (parts == 2 && matmul->beta[1] != 0);
}

SENNIT_INLINE void multiply_k_iters(int count, int row_count, tile_shape shape, row_addresses *lhs,
                                    int64_t lhs_k_iter, const char **rhs, int64_t rhs_k_iter,
                                    int64_t last_k_groups, tile_acc acc) {
  SENNIT_UNROLL
  for (int i = 0; i < count; ++i, *rhs += rhs_k_iter)
    multiply_k_iter(row_count, shape, lhs, i * lhs_k_iter, *rhs, last_k_groups, acc);
  SENNIT_UNROLL
  for (int i = 0; i < (row_count + 3) / 4; ++i) {
    lhs->bases[i] += count * lhs_k_iter;
    __asm__("" : "+r"(lhs->bases[i]));
  }
}

SENNIT_INLINE void run_microkernel(int row_count, tile_shape shape,
                                   const sennit_dense_params *matmul, microkernel_args tile) {
  row_addresses lhs = make_row_addresses(row_count, tile.lhs, matmul->lhs.lane_bytes);
  const int64_t lhs_k_iter = matmul->lhs.k_iter_bytes, rhs_k_iter = matmul->rhs.k_iter_bytes;
  const int64_t last_k_groups = (tile.bytes >> 2) - (int64_t)(shape.vector_count - 1) * LANES;
  tile_acc acc = {0};
  int64_t k_iter_count = matmul->k_iter_count;
#pragma GCC unroll 1
  for (; shape.unroll && k_iter_count >= shape.unroll; k_iter_count -= shape.unroll) {
    advance_prefetchers(tile.ahead, TILE_PREFETCHERS, (int64_t)row_count * shape.unroll, false);
    multiply_k_iters(shape.unroll, row_count, shape, &lhs, lhs_k_iter, &tile.rhs, rhs_k_iter,
                     last_k_groups, acc);
  }
  while (k_iter_count > 0) {
    const bool prefetches = !shape.unroll && tile.ahead;
    const int64_t stop = prefetches ? sennit_max(k_iter_count - K_ITERS_PER_FETCH, 0) : 0;
    if (prefetches)
      advance_prefetchers(tile.ahead, TILE_PREFETCHERS, row_count * (k_iter_count - stop), true);
#pragma GCC unroll 1
    do
      multiply_k_iters(1, row_count, shape, &lhs, lhs_k_iter, &tile.rhs, rhs_k_iter, last_k_groups,
                       acc);
    while (--k_iter_count > stop);
  }

  shape.kind = shape.kind == BF16_PAIRS ? FLOATS : shape.kind;
  if (tile.partial) {
    SENNIT_UNROLL
    for (int64_t i = 0; i < (int64_t)row_count * shape.vector_count; ++i) {
      const int64_t row = i / shape.vector_count, v = i % shape.vector_count;
      acc[row][v] =
          add_floating(shape.kind, acc[row][v],
                       load_vec(tile.partial + row * tile.partial_row_bytes + v * VECTOR_BYTES));
    }
  }
  if (shape.parts == 2)
    combine_parts(row_count, shape, matmul, acc);
  if (reads_out(shape.parts, matmul))
    store_tile(row_count, shape, matmul, tile.out, true, last_k_groups, acc);
  else
    store_tile(row_count, shape, matmul, tile.out, false, last_k_groups, acc);
}

/// A narrow tile has room for more rows, and needs them to keep enough sums in flight.
SENNIT_INLINE int choose_mr(dense_kind kind, int parts, bool is_narrow) {
  if (kind >= BYTES)
    return kind == BYTES ? MR : WIDENING_MR;
  return (is_narrow ? NARROW_MR : MR) / parts;
}

SENNIT_INLINE void dispatch_tile_rows(tile_shape shape, const sennit_dense_params *matmul,
                                      microkernel_args tile) {
  if (shape.vector_count <= NR_VECTORS)
    SENNIT_WITH_ROWS(tile.row_count,
                     choose_mr(shape.kind, shape.parts, shape.vector_count < NR_VECTORS),
                     run_microkernel, shape, matmul, tile)
}

SENNIT_INLINE void dispatch_tile_shape(int vector_count, dense_kind kind, int parts,
                                       const sennit_dense_params *matmul, microkernel_args tile) {
  if ((kind >= BYTES && vector_count < NR_VECTORS) || tile.bytes % VECTOR_BYTES)
    dispatch_tile_rows((tile_shape){kind, parts, vector_count, .is_ragged = true}, matmul, tile);
  else
    dispatch_tile_rows((tile_shape){kind, parts, vector_count}, matmul, tile);
}

SENNIT_INLINE void dispatch_tile(dense_kind kind, int parts, const sennit_dense_params *matmul,
                                 microkernel_args tile) {
  switch ((uint64_t)(tile.bytes + VECTOR_BYTES - 1) / VECTOR_BYTES) {
    SENNIT_CASE(1, dispatch_tile_shape, kind, parts, matmul, tile);
    SENNIT_CASE(2, dispatch_tile_shape, kind, parts, matmul, tile);
    SENNIT_CASE(3, dispatch_tile_shape, kind, parts, matmul, tile);
    SENNIT_CASE(4, dispatch_tile_shape, kind, parts, matmul, tile);
  }
}

/// Returns the count of multiply-add instructions. Volatile operands keep the chains apart.
SENNIT_INLINE double run_peak_loop(dense_kind kind, int64_t rounds) {
  enum { CHAINS = MR * NR_VECTORS };
  volatile vec_i32 seed = {0};
  const vec_i32 operand = seed;
  vec_i32 chains[CHAINS];
  SENNIT_UNROLL
  for (int i = 0; i < CHAINS; ++i)
    chains[i] = seed;
  for (int64_t round = 0; round < rounds; ++round) {
    SENNIT_UNROLL
    for (int i = 0; i < CHAINS; ++i)
      chains[i] = add_product(kind, chains[i], operand, operand);
  }
  SENNIT_UNROLL
  for (int i = 0; i < CHAINS; ++i)
    seed = chains[i];
  return (double)rounds * CHAINS;
}

typedef void tile_function(const sennit_dense_params *matmul, const char *lhs, const char *rhs,
                           char *out, int64_t size, prefetcher *ahead);

/// A tile's rows and bytes as one argument, so that all the arguments travel in registers.
SENNIT_INLINE int64_t encode_tile_size(int64_t row_count, int64_t bytes) {
  return bytes << 8 | row_count;
}

#endif
