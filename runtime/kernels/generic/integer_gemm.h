// The int8 kernel for many rows. Like gemm.h it runs a tile of registers down a micro-panel of
// weights. The first tile decodes the weights as it goes, and leaves them in the L1 cache for the
// rest.
//
// Sums are int32 and must leave for f32 whenever a scale changes. For each eight dot products that
// costs, with neither side's scales moved into its integers, a convert, a multiply and a
// multiply-add; with rescaled weights, a convert and a multiply-add; with both rescaled, nothing.
//
// The including file defines MR, BLOCK_MR (at least half as many: the rows of a micro-panel
// whose sums and totals fit the registers together), the compute type of partial_sums.h, RESCALES,
// and extract_rescaled_k_iter: extract_k_iter for nibbles, shifted left as each byte of `shifts`
// says.
#ifndef SENNIT_GENERIC_INTEGER_GEMM_H
#define SENNIT_GENERIC_INTEGER_GEMM_H

#include "kernels/generic/super_block.h"

/// Some rows of activations, at the start of a super-block.
typedef struct integer_tile {
  super_block_weights *super_block;
  const char *activations;
  int64_t row_bytes;
  int64_t
      scales_offset; ///< From a row's activations to the scale of their first block or super-block.
  slice_acc acc;
  int64_t next_tile; ///< From these activations to those of the next tile.
  nibble_tables tables;
  prefetcher *ahead; ///< For what the caller reads next, and for the next weights.
} integer_tile;

SENNIT_INLINE const sennit_integer_scale *scale_of(const integer_tile *params, int row,
                                                   int64_t block) {
  return (const sennit_integer_scale *)(params->activations + row * params->row_bytes +
                                        params->scales_offset) +
         block;
}

/// A tile's sums are in L2 at best, and it needs them only when it ends.
SENNIT_INLINE void prefetch_acc(int row_count, int vector_count, const slice_acc *acc) {
  SENNIT_UNROLL
  for (int row = 0; row < row_count; ++row)
    prefetch_chunk((uintptr_t)(acc->next + row * acc->next_stride),
                   (uintptr_t)vector_count * VECTOR_BYTES);
}

SENNIT_INLINE void start_acc(int row_count, int vector_count, const integer_tile *params,
                             int64_t block, vec_i32 acc[MR][NR_VECTORS]) {
  SENNIT_UNROLL
  for (int i = 0; i < row_count * vector_count; ++i)
    acc[i / vector_count][i % vector_count] =
        start_partial_sum(scale_of(params, i / vector_count, block));
}

SENNIT_INLINE void add_block(int row_count, int vector_count, sennit_type decodes,
                             const integer_tile *params, int64_t block,
                             vec_i32 acc[MR][NR_VECTORS]) {
  super_block_weights *super_block = params->super_block;
  const int k_iters_per_group = sennit_is_paired(decodes) ? 2 : 1;
  const int64_t stride = super_block->source_stride;
  const char *source =
      super_block->source + block * (K_ITERS_PER_BLOCK / k_iters_per_group) * stride;
  advance_prefetchers(params->ahead, 2, (int64_t)row_count * K_ITERS_PER_BLOCK, false);
  // Each block fetches a row of the next tile.
  if (block < row_count) {
    const uintptr_t next =
        (uintptr_t)params->activations + (uintptr_t)(params->next_tile + block * params->row_bytes);
    SENNIT_UNROLL
    for (uintptr_t line = 0; line < SENNIT_SUPER_BLOCK_K; line += SENNIT_CACHE_LINE)
      prefetch_to_l1(next + line);
    prefetch_chunk(next + (uintptr_t)params->scales_offset, SENNIT_CACHE_LINE);
  }
  const char *activations[MR];
  SENNIT_UNROLL
  for (int row = 0; row < row_count; ++row)
    activations[row] =
        params->activations + row * params->row_bytes + block * SENNIT_INTEGER_BLOCK_K;
  vec_i32 shifts[NR_VECTORS], weights[NR_VECTORS][DOT_K_ITERS];
  SENNIT_UNROLL
  for (int v = 0; v < vector_count; ++v)
    shifts[v] = spread_shifts(super_block, block, v);
  SENNIT_UNROLL
  for (int k_iter = 0; k_iter < K_ITERS_PER_BLOCK; ++k_iter) {
    SENNIT_UNROLL
    for (int64_t v = 0; v < vector_count; ++v) {
      vec_i32 *kept = &super_block->k_iters[block * K_ITERS_PER_BLOCK + k_iter][v];
      if (decodes != SENNIT_NONE) {
        const decoder q_values = {
            load_vec(source + k_iter / k_iters_per_group * stride + v * VECTOR_BYTES),
            &params->tables};
        *kept = decodes == SENNIT_NIBBLES
                    ? extract_rescaled_k_iter(&q_values, k_iter % 2, shifts[v])
                    : extract_k_iter(decodes, &q_values, 0);
      }
      weights[v][k_iter % DOT_K_ITERS] = *kept;
    }
    if ((k_iter + 1) % DOT_K_ITERS == 0)
      dot_rows(row_count, vector_count, activations, k_iter + 1 - DOT_K_ITERS, 4, weights,
               NR_VECTORS, acc[0]);
  }
}

SENNIT_INLINE void add_to_result(int row_count, int vector_count, const integer_tile *params,
                                 vec_f32 values[MR][NR_VECTORS], bool is_scaled) {
  slice_acc out = params->acc;
  vec_f32 scales[NR_VECTORS];
  SENNIT_UNROLL
  for (int v = 0; v < vector_count; ++v)
    scales[v] = is_scaled ? (vec_f32){0} + 1 : params->super_block->scales[0][v];
  SENNIT_UNROLL
  for (int row = 0; row < row_count; ++row, skip_rows(&out, 1)) {
    SENNIT_UNROLL
    for (int64_t v = 0; v < vector_count; ++v)
      values[row][v] = multiply_add(load_f32(out.previous + v * LANES), values[row][v], scales[v]);
  }
  out = params->acc;
  if (__builtin_expect(out.accumulates, 0)) {
    SENNIT_UNROLL
    for (int64_t i = 0; i < (int64_t)row_count * vector_count; ++i)
      values[i / vector_count][i % vector_count] +=
          load_f32(out.next + i / vector_count * out.next_stride + i % vector_count * LANES);
  }
  SENNIT_UNROLL
  for (int64_t i = 0; i < (int64_t)row_count * vector_count; ++i)
    store_f32(out.next + i / vector_count * out.next_stride + i % vector_count * LANES,
              values[i / vector_count][i % vector_count]);
}

SENNIT_INLINE void multiply_blocks(int row_count, int vector_count, sennit_type decodes,
                                   bool rescaled, integer_tile *shared) {
  const integer_tile copy = *shared, *params = &copy;
  prefetch_acc(row_count, vector_count, &params->acc);
  vec_f32 totals[MR][NR_VECTORS] = {0};
  for (int64_t block = 0, block_count = params->super_block->block_count; block < block_count;
       ++block) {
    vec_i32 acc[MR][NR_VECTORS];
    start_acc(row_count, vector_count, params, block, acc);
    add_block(row_count, vector_count, decodes, params, block, acc);
    SENNIT_UNROLL
    for (int i = 0; i < row_count * vector_count; ++i) {
      const int row = i / vector_count, v = i % vector_count;
      const vec_f32 scale = load_broadcast_f32(&scale_of(params, row, block)->scale);
      totals[row][v] =
          multiply_add(totals[row][v], convert_to_f32(acc[row][v]),
                       rescaled ? scale : scale * params->super_block->scales[block][v]);
    }
  }
  add_to_result(row_count, vector_count, shared, totals, !rescaled);
}

SENNIT_INLINE void multiply_rescaled_super_block(int row_count, int vector_count,
                                                 sennit_type decodes, integer_tile *shared) {
  const integer_tile copy = *shared, *params = &copy;
  prefetch_acc(row_count, vector_count, &params->acc);
  vec_i32 acc[MR][NR_VECTORS];
  start_acc(row_count, vector_count, params, 0, acc);
  for (int64_t block = 0, block_count = params->super_block->block_count; block < block_count;
       ++block)
    add_block(row_count, vector_count, decodes, params, block, acc);
  vec_f32 values[MR][NR_VECTORS];
  SENNIT_UNROLL
  for (int i = 0; i < row_count * vector_count; ++i) {
    const int row = i / vector_count, v = i % vector_count;
    values[row][v] = convert_to_f32(acc[row][v]) * scale_of(params, row, 0)->scale;
  }
  add_to_result(row_count, vector_count, shared, values, false);
}

/// The most rows whose sums and totals fit the registers together.
SENNIT_INLINE int block_rows(int vector_count) {
  return 2 * vector_count <= NR_VECTORS ? MR : BLOCK_MR;
}

SENNIT_INLINE void multiply_tile_of_type(sennit_type decodes, int vector_count, int64_t row_count,
                                         bool whole, integer_tile *params) {
  if (whole)
    SENNIT_WITH_ROWS(row_count, MR, multiply_rescaled_super_block, vector_count, decodes, params)
  else if (params->super_block->rescaled)
    SENNIT_WITH_ROWS(row_count, block_rows(vector_count), multiply_blocks, vector_count, decodes,
                     true, params)
  else
    SENNIT_WITH_ROWS(row_count, block_rows(vector_count), multiply_blocks, vector_count, decodes,
                     false, params)
}

static __attribute__((noinline)) void multiply_first_tile(sennit_type decodes, int64_t row_count,
                                                          bool whole, integer_tile *params) {
  if (decodes == SENNIT_NIBBLES)
    multiply_tile_of_type(SENNIT_NIBBLES, NR_VECTORS, row_count, whole, params);
  else if (decodes == SENNIT_I8 && is_supported_class(SENNIT_I8))
    multiply_tile_of_type(SENNIT_I8, NR_VECTORS, row_count, whole, params);
  else
    __builtin_trap();
}

SENNIT_INLINE void multiply_decoded(int vector_count, int64_t row_count, bool whole,
                                    integer_tile *params) {
  multiply_tile_of_type(SENNIT_NONE, vector_count, row_count, whole, params);
}

/// How many of `count` rows are like the first in having one scale for the super-block, or in not.
SENNIT_INLINE int64_t count_similar_rows(const char *super_block_scales, int64_t row_bytes,
                                         int64_t count, bool whole) {
  int64_t row_count = 1;
  while (row_count < count &&
         (((const sennit_integer_scale *)(super_block_scales + row_count * row_bytes))->scale !=
          0) == whole)
    ++row_count;
  return row_count;
}

/// Runs every row of the block over the super-block that starts at `k`. How a row is summed depends
/// on that row alone.
static __attribute__((noinline)) void multiply_super_block(const sennit_kernel_params *block,
                                                           int64_t column, int64_t k,
                                                           integer_tile *params) {
  const sennit_integer_scales scales = sennit_get_integer_scales(&block->activations);
  params->activations = block->activations.data + k;
  const int64_t to_blocks =
      (const char *)(scales.blocks + k / SENNIT_INTEGER_BLOCK_K) - params->activations;
  const int64_t to_super_block =
      (const char *)(scales.super_blocks + k / SENNIT_SUPER_BLOCK_K) - params->activations;
  const bool may_be_whole = params->super_block->rescaled && block->rescales_activations;
  const int vector_count = count_vectors(block->column_count - column);
  params->acc =
      get_slice_acc(block, column, k, params->super_block->block_count * SENNIT_INTEGER_BLOCK_K);
  for (int64_t row = 0, row_count; row < block->row_count; row += row_count) {
    const char *super_block_scales = params->activations + to_super_block;
    const bool whole =
        may_be_whole && ((const sennit_integer_scale *)super_block_scales)->scale != 0;
    row_count = count_tile_rows(block->row_count - row,
                                whole ? MR : block_rows(row == 0 ? NR_VECTORS : vector_count));
    if (may_be_whole)
      row_count = count_similar_rows(super_block_scales, params->row_bytes, row_count, whole);
    params->scales_offset = whole ? to_super_block : to_blocks;
    params->next_tile = get_next_tile_offset(block, row, row + row_count, SENNIT_SUPER_BLOCK_K);
    if (block->result && k == block->first_k)
      prefetch_result(block, column, row, row_count);
    if (row == 0) {
      multiply_first_tile(block->weights.panels.element, row_count, whole, params);
    } else {
      SENNIT_WITH_VECTORS(vector_count, multiply_decoded, row_count, whole, params)
    }
    params->activations += row_count * params->row_bytes;
    skip_rows(&params->acc, row_count);
  }
}

static void run_integer_gemm(const sennit_kernel_params *block) {
  const int64_t end = block->first_k + block->k_count;
  super_block_weights *super_block = block->scratch;
  const int64_t work =
      sennit_divide_up(block->column_count, NR) * block->row_count * block->k_count / 4;
  prefetcher ahead[2] = {create_prefetcher(block->prefetch_next, work)};
  integer_tile params = {.super_block = super_block,
                         .row_bytes = block->activations.panel_bytes,
                         .tables = load_nibble_tables(block->weights.table, 1),
                         .ahead = ahead};
  for (int64_t column = 0; column < block->column_count; column += NR) {
    const micropanel weights = open_micropanel(block, column);
    super_block->source_stride = weights.k_iter_bytes;
    for (int64_t k = block->first_k; k < end; k += SENNIT_SUPER_BLOCK_K) {
      super_block->source = weights.k_groups + get_data_offset(&weights, k);
      super_block->block_count = sennit_min(end - k, SENNIT_SUPER_BLOCK_K) / SENNIT_INTEGER_BLOCK_K;
      prepare_super_block(&block->weights, &weights, k, super_block);
      target_prefetcher(block, &weights, k, SENNIT_SUPER_BLOCK_K, block->row_count, &ahead[1]);
      multiply_super_block(block, column, k, &params);
    }
  }
}

static int64_t get_integer_gemm_scratch_bytes(int64_t column_count, int64_t k_count) {
  (void)column_count;
  (void)k_count;
  return sizeof(super_block_weights);
}

static double run_integer_peak_loop(int64_t rounds) {
  enum { CHAINS = 12 };
  volatile vec_i32 seed = {0};
  vec_i32 operands[DOT_K_ITERS], acc[CHAINS];
  for (int i = 0; i < DOT_K_ITERS; ++i)
    operands[i] = seed;
  SENNIT_UNROLL
  for (int i = 0; i < CHAINS; ++i)
    acc[i] = seed;
  for (int64_t round = 0; round < rounds; ++round) {
    SENNIT_UNROLL
    for (int i = 0; i < CHAINS; ++i) {
      // Feeding the sum back in keeps the compiler from hoisting the multiplication.
      vec_i32 varying[DOT_K_ITERS];
      for (int k_iter = 0; k_iter < DOT_K_ITERS; ++k_iter)
        varying[k_iter] = DOT_K_ITERS > 1 ? acc[(i + k_iter) % CHAINS] : operands[k_iter];
      acc[i] = pin_register(dot(acc[i], varying, operands));
    }
  }
  SENNIT_UNROLL
  for (int i = 0; i < CHAINS; ++i)
    seed = acc[i];
  return 2.0 * (double)rounds * CHAINS * DOT_K_ITERS * VECTOR_BYTES;
}

#define SENNIT_INTEGER_GEMM_KERNEL(kernel_name, kernel_features)                                   \
  .name = (kernel_name), .features = (kernel_features), .kind = SENNIT_KERNEL_VECTOR_GEMM,         \
  .compute_type = SENNIT_I8, .mr = MR, .tile_panels = 1, .kc = SENNIT_SUPER_BLOCK_K,               \
  .weight_offset = WEIGHT_OFFSET, .multiply = run_integer_gemm,                                    \
  .get_scratch_bytes = get_integer_gemm_scratch_bytes, .run_peak_loop = run_integer_peak_loop

#endif
