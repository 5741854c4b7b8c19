// The last few columns of a real dense matmul, which would leave most of a vector idle. Their
// vectors run along whichever way `lhs` is adjacent: along K, or along its rows.
#ifndef SENNIT_GENERIC_DENSE_EDGE_H
#define SENNIT_GENERIC_DENSE_EDGE_H

#include "kernels/generic/microkernel.h"
#include "kernels/generic/transpose.h"

enum { EDGE_STACK_BYTES = 16 << 10, DOT_ROWS = 8 };

/// How many columns to leave to multiply_edge. Dot products round differently from tiles, so the
/// rows, which threads split, have no say in that choice.
SENNIT_INLINE int64_t count_edge_columns(dense_kind kind, const sennit_dense_params *matmul) {
  const int64_t element_bytes = get_element_bytes(kind), lane_count = VECTOR_BYTES / element_bytes,
                k_iter_count = matmul->k_iter_count;
  const int64_t column_count = matmul->column_count & (lane_count - 1);
  // A column costs its share of a vector's k-iterations, and about 8 more to reduce and to store.
  if (column_count == 0 || 2 * column_count > lane_count || 12 * column_count > k_iter_count ||
      matmul->lhs.width)
    return 0;
  if (matmul->lhs.k_iter_bytes == element_bytes)
    return column_count * (k_iter_count + lane_count) * element_bytes <=
                   EDGE_STACK_BYTES + DOT_ROWS * VECTOR_BYTES
               ? column_count
               : 0;
  return matmul->lhs.lane_bytes == element_bytes && matmul->row_count >= lane_count &&
                 column_count <= MR
             ? column_count
             : 0;
}

/// Stores `count` sums down a column, rounded as a tile's are.
SENNIT_INLINE void store_column(dense_kind kind, const sennit_dense_params *matmul, const char *acc,
                                int64_t count, char *out) {
  const vec_i32 alpha = broadcast_factor(kind, matmul->alpha[0]),
                beta = broadcast_factor(kind, matmul->beta[0]);
  const bool reads = matmul->beta[0] != 0;
  for (int64_t i = 0, stride = matmul->out_row_bytes; i < count; ++i) {
    vec_i32 value =
        multiply_values(kind, broadcast_element(kind, acc + i * get_element_bytes(kind)), alpha);
    if (reads)
      value = add_product(kind, value, broadcast_element(kind, out + i * stride), beta);
    memcpy(out + i * stride, &value, (size_t)get_element_bytes(kind));
  }
}

/// Folds two vectors into one, whose even k-groups have the sum of `a` and odd k-groups that of
/// `b`.
SENNIT_INLINE vec_i32 add_zipped(dense_kind kind, vec_i32 a, vec_i32 b) {
  const int size = (int)get_element_bytes(kind) / 4;
  return add_floating(kind, zip_units(size, false, a, b), zip_units(size, true, a, b));
}

/// Leaves the total of each vector in the k-groups of `acc`, one after the other.
SENNIT_INLINE void reduce_rows(dense_kind kind, vec_i32 acc[DOT_ROWS]) {
  const int lane_count = VECTOR_BYTES / (int)get_element_bytes(kind),
            group = lane_count < DOT_ROWS ? lane_count : DOT_ROWS;
  SENNIT_UNROLL
  for (int64_t first = 0; first < DOT_ROWS; first += group) {
    vec_i32 *vectors = acc + first;
    SENNIT_UNROLL
    for (int round = 1; round <= __builtin_ctz((unsigned)group); ++round) {
      SENNIT_UNROLL
      for (int i = 0; i < group >> round; ++i)
        vectors[i] = add_zipped(kind, vectors[i], vectors[i + (group >> round)]);
    }
    if (lane_count > group) {
      vec_f32 upper;
      SENNIT_UNROLL
      for (int i = 0; i < LANES; ++i)
        upper[i] = ((vec_f32)vectors[0])[i ^ DOT_ROWS % LANES];
      vectors[0] = (vec_i32)((vec_f32)vectors[0] + upper);
    }
    acc[first / group] = vectors[0];
  }
}

SENNIT_INLINE void dot_rows(dense_kind kind, const char *const rows[DOT_ROWS], const char *column,
                            int64_t bytes, vec_i32 acc[DOT_ROWS]) {
  int64_t offset = 0;
  for (; offset + VECTOR_BYTES <= bytes; offset += VECTOR_BYTES) {
    SENNIT_UNROLL
    for (int i = 0; i < DOT_ROWS; ++i)
      acc[i] = add_product(kind, acc[i], load_vec(rows[i] + offset), load_vec(column + offset));
  }
  if (offset < bytes) {
    const int64_t count = (bytes - offset) / 4;
    SENNIT_UNROLL
    for (int i = 0; i < DOT_ROWS; ++i)
      acc[i] = add_product(kind, acc[i], load_first(rows[i] + offset, count),
                           load_first(column + offset, count));
  }
  reduce_rows(kind, acc);
}

SENNIT_INLINE void multiply_by_dots(dense_kind kind, const sennit_dense_params *matmul,
                                    sennit_lane_view rhs, int64_t column_count, char *out,
                                    char *scratch) {
  const int64_t element_bytes = get_element_bytes(kind),
                bytes = matmul->k_iter_count * element_bytes;
  if (rhs.k_iter_bytes != element_bytes) {
    const int64_t stride = (bytes + VECTOR_BYTES - 1) & -VECTOR_BYTES;
    for (int64_t column = 0; column < column_count; ++column)
      for (int64_t k_iter = 0; k_iter < matmul->k_iter_count; ++k_iter)
        memcpy(scratch + column * stride + k_iter * element_bytes,
               rhs.data + column * rhs.lane_bytes + k_iter * rhs.k_iter_bytes,
               (size_t)element_bytes);
    rhs = (sennit_lane_view){scratch, stride, element_bytes};
  }
  for (int64_t row = 0; row < matmul->row_count; row += DOT_ROWS) {
    const int64_t count = sennit_min(DOT_ROWS, matmul->row_count - row);
    const char *rows[DOT_ROWS];
    SENNIT_UNROLL
    for (int i = 0; i < DOT_ROWS; ++i)
      rows[i] = matmul->lhs.data + (row + sennit_min(i, count - 1)) * matmul->lhs.lane_bytes;
    for (int64_t column = 0; column < column_count; ++column) {
      vec_i32 acc[DOT_ROWS] = {0};
      dot_rows(kind, rows, rhs.data + column * rhs.lane_bytes, bytes, acc);
      vec_i32 totals[(DOT_ROWS * 8 + VECTOR_BYTES - 1) / VECTOR_BYTES];
      memcpy(totals, acc, sizeof totals);
      store_column(kind, matmul, (const char *)totals, count,
                   out + row * matmul->out_row_bytes + column * element_bytes);
    }
  }
}

/// The tile computes the transposed matmul, with the operands exchanged.
SENNIT_INLINE void multiply_transposed_edge(dense_kind kind, tile_function *multiply,
                                            const sennit_dense_params *matmul, sennit_lane_view rhs,
                                            int64_t column_count, char *out, char *scratch) {
  const int64_t element_bytes = get_element_bytes(kind), nr = NR_BYTES / element_bytes;
  const sennit_dense_params exchanged = {rhs, matmul->lhs, .k_iter_count = matmul->k_iter_count,
                                         .out_row_bytes = NR_BYTES, .alpha = {1}};
  for (int64_t row = 0; row < matmul->row_count; row += nr) {
    const int64_t count = sennit_min(nr, matmul->row_count - row);
    multiply(&exchanged, rhs.data, matmul->lhs.data + row * element_bytes, scratch,
             encode_tile_size(column_count, count * element_bytes), NULL);
    for (int64_t column = 0; column < column_count; ++column)
      store_column(kind, matmul, scratch + column * NR_BYTES, count,
                   out + row * matmul->out_row_bytes + column * element_bytes);
  }
}

SENNIT_INLINE void multiply_edge(dense_kind kind, tile_function *multiply,
                                 const sennit_dense_params *matmul, int64_t column_count) {
  _Alignas(SENNIT_CACHE_LINE) char scratch[EDGE_STACK_BYTES + DOT_ROWS * VECTOR_BYTES];
  const int64_t first = matmul->column_count - column_count, width = matmul->rhs.width;
  sennit_lane_view rhs = sennit_offset_view(matmul->rhs, first, 0);
  rhs.data += width ? first % width * rhs.lane_bytes : 0;
  char *out = matmul->out + first * get_element_bytes(kind);
  if (matmul->lhs.k_iter_bytes == get_element_bytes(kind))
    multiply_by_dots(kind, matmul, rhs, column_count, out, scratch);
  else
    multiply_transposed_edge(kind, multiply, matmul, rhs, column_count, out, scratch);
}

#endif
