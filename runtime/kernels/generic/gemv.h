// The GEMV for packed weights, where reading them is the cost. It streams several vectors of
// columns at once and decodes them in registers. Scales multiply partial sums, not weights.
//
// The including file defines GEMV_MR, GEMV_VECTORS, GEMV_ACC and the compute type of
// partial_sums.h.
#ifndef SENNIT_GENERIC_GEMV_H
#define SENNIT_GENERIC_GEMV_H

#include "kernels/generic/streams.h"
#include "kernels/generic/unpacked_gemv.h"

/// The values of K from `k` to `end` of the vectors from `first` on. They share their scales.
typedef struct span {
  const weight_streams *streams;
  const nibble_tables *tables;
  int first;
  uint64_t k;
  uint64_t end;
  int64_t scale_offset;
} span;

/// Takes `count` k-groups from `first_k_group` on.
SENNIT_INLINE void multiply_k_groups(int count, int row_count, sennit_type type, span at,
                                     int64_t first_k_group, const char *activations,
                                     vec_i32 acc[GEMV_MR][GEMV_VECTORS]) {
  const int vector_count = count_live_vectors(row_count),
            k_iters_per_group = sennit_get_kr(type) / VALUES_PER_K_ITER;
  const char *lanes[GEMV_MR];
  SENNIT_UNROLL
  for (int64_t row = 0; row < row_count; ++row)
    lanes[row] = activations + 4 * (first_k_group * k_iters_per_group * row_count + row);
  decoder prepared[GEMV_VECTORS];
  vec_i32 weights[GEMV_VECTORS][DOT_K_ITERS];
  // Sixteen registers hold the tables and the decoded nibbles of only two vectors.
  const bool is_crowded = type == SENNIT_NIBBLES && !IS_INTEGER && REGISTERS <= 16;
  const int at_once = is_crowded ? 2 : vector_count;
  SENNIT_UNROLL
  for (int first = 0; first < vector_count; first += at_once) {
    SENNIT_UNROLL
    for (int k_iter = 0; k_iter < count * k_iters_per_group; ++k_iter) {
      SENNIT_UNROLL
      for (int v = 0; v < at_once; ++v)
        if (k_iter % k_iters_per_group == 0)
          prepare(type,
                  stream_k_groups(at.streams, at.first + first + v, vector_count,
                                  first_k_group + k_iter / k_iters_per_group, at.scale_offset),
                  at.tables, &prepared[v]);
      SENNIT_UNROLL
      for (int v = 0; v < at_once; ++v)
        weights[v][k_iter % DOT_K_ITERS] =
            extract_k_iter(type, &prepared[v], k_iter % k_iters_per_group);
      if ((k_iter + 1) % DOT_K_ITERS == 0)
        dot_rows(row_count, at_once, lanes, k_iter + 1 - DOT_K_ITERS, (int64_t)row_count * 4,
                 weights, GEMV_VECTORS, acc[0] + first);
    }
  }
}

SENNIT_INLINE void add_span(int row_count, sennit_type type, span at,
                            const sennit_kernel_params *block,
                            vec_f32 totals[GEMV_MR][GEMV_VECTORS]) {
  const sennit_weight_panels *weights = &block->weights;
  const int vector_count = count_live_vectors(row_count), kr = sennit_get_kr(type);
  const int64_t first_k_group = (int64_t)(at.k / (unsigned)kr),
                end_k_group = (int64_t)(at.end / (unsigned)kr);
  vec_i32 acc[GEMV_MR][GEMV_VECTORS];
  SENNIT_UNROLL
  for (int i = 0; i < row_count * vector_count; ++i)
    acc[i / vector_count][i % vector_count] =
        start_partial_sum(get_row_scale(block, i / vector_count, (int64_t)at.k));
  if (IS_INTEGER) {
    multiply_k_groups(SENNIT_INTEGER_BLOCK_K / kr, row_count, type, at, first_k_group,
                      block->activations.data, acc);
  } else {
#pragma GCC unroll 1
    for (int64_t k_group = first_k_group; k_group < end_k_group; ++k_group)
      multiply_k_groups(1, row_count, type, at, k_group, block->activations.data, acc);
  }
  SENNIT_UNROLL
  for (int v = 0; v < vector_count; ++v) {
    vec_f32 scales = broadcast_f32(1);
    if (!sennit_is_plain_float(type))
      scales =
          stream_scales(at.streams, at.first + v, weights->scale, end_k_group, at.scale_offset) *
          get_scale_factor(type, weights);
    SENNIT_UNROLL
    for (int row = 0; row < row_count; ++row)
      totals[row][at.first + v] = add_partial_sum(totals[row][at.first + v], acc[row][v], scales,
                                                  get_row_scale(block, row, (int64_t)at.k));
  }
}

SENNIT_INLINE void multiply_columns(int row_count, sennit_type type,
                                    const sennit_kernel_params *shared) {
  sennit_kernel_params block = *shared;
  block.row_count = row_count;
  const nibble_tables tables = load_nibble_tables(shared->weights.table, 1);
  const int vector_count = count_streams(row_count);
  const int64_t end = block.first_k + block.k_count, max = get_span_k(&block.weights);
  for (int64_t column = 0; column < block.column_count; column += (int64_t)vector_count * LANES) {
    const weight_streams streams = open_streams(vector_count, &block, column);
    vec_f32 totals[GEMV_MR][GEMV_VECTORS] = {0};
    for (int64_t k = block.first_k, stop; k < end; k = stop) {
      stop = IS_INTEGER ? k + max : sennit_min(end, (k | (max - 1)) + 1);
      const int64_t offset =
          sennit_is_plain_float(type) ? 0 : sennit_get_scale_offset(&block.weights, k);
#pragma GCC unroll 1
      for (int first = 0; first < vector_count; first += count_live_vectors(row_count))
        add_span(row_count, type,
                 (span){&streams, &tables, first, (uint64_t)k, (uint64_t)stop, offset}, &block,
                 totals);
    }
    store_totals(row_count, vector_count, &block, column, totals);
  }
}

SENNIT_INLINE void dispatch_gemv_rows(sennit_type type, const sennit_kernel_params *block) {
  if (!is_supported_class(type))
    __builtin_trap();
  SENNIT_WITH_ROWS(block->row_count, GEMV_MR, multiply_columns, type, block)
}

static void run_gemv(const sennit_kernel_params *block) {
  SENNIT_WITH_WEIGHT_TYPE(block->weights.panels.element, dispatch_gemv_rows, block);
}

#define SENNIT_GEMV_KERNEL(kernel_name, kernel_features)                                           \
  .name = (kernel_name), .features = (kernel_features), .kind = SENNIT_KERNEL_GEMV,                \
  .compute_type = COMPUTE_TYPE, .mr = GEMV_MR, .tile_panels = GEMV_VECTORS / NR_VECTORS,           \
  .weight_offset = WEIGHT_OFFSET, .multiply = run_gemv, .multiply_unpacked = multiply_unpacked,    \
  .max_unpacked_rows = IS_INTEGER    ? GEMV_MR                                                     \
                       : LANES >= 16 ? 2                                                           \
                                     : 1

#endif
