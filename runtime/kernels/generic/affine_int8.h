// The int8 kernel for affine weights, and any number of rows. It expands a super-block of a
// micro-panel into the L1 cache, and runs a tile of registers over it for every row.
//
// Sub-scales apply in integers, and floats once for each span over which neither operand's scale
// changes. Offsets and zero points are a second, small matmul on the sums of the activations.
//
// The including file defines MR, HAS_NARROW_CHAINS, HAS_SIGNED_WEIGHTS and
//   add_products(chain, activations, weights), for one k-iteration
//   scale_chain(chain, sub_scales), which gives 32 bits
//   multiply_sums(a, b), the dot products of pairs of 16 bits
#ifndef SENNIT_GENERIC_AFFINE_INT8_H
#define SENNIT_GENERIC_AFFINE_INT8_H

#include "kernels/generic/affine_int8_weights.h"

/// Some rows of activations at the start of a super-block.
typedef struct affine_tile {
  const affine_super_block *weights;
  const char *activations;
  const char *scales; ///< The first row's sennit_integer_scale for each block.
  const char *sums;   ///< Its block_sums.
  int64_t row_bytes;
  int64_t next_tile; ///< From these activations to those of the next tile.
  int64_t block_count;
  int64_t span_blocks;
  int record_shift; ///< From a block's index to its record's.
  bool has_offsets;
  slice_acc acc;
  prefetcher *ahead;
} affine_tile;

/// What a tile's loops are compiled for.
typedef struct chain_shape {
  int k_iters;
  bool splits;
  bool is_centered;
  bool has_long_spans;
} chain_shape;

SENNIT_INLINE vec_i32 load_block_sum(const affine_tile *tile, int64_t row, int64_t block,
                                     int index) {
  return broadcast_k_group(
      &((const block_sums *)(tile->sums + row * tile->row_bytes))[block].values[index]);
}

SENNIT_INLINE void prefetch_next_tile(const affine_tile *tile, int64_t row) {
  const uintptr_t offset = (uintptr_t)(tile->next_tile + row * tile->row_bytes);
  SENNIT_UNROLL
  for (uintptr_t line = 0; line < SENNIT_SUPER_BLOCK_K; line += SENNIT_CACHE_LINE)
    prefetch_to_l1((uintptr_t)tile->activations + offset + line);
  prefetch_to_l1((uintptr_t)tile->scales + offset);
  prefetch_to_l1((uintptr_t)tile->sums + offset);
}

/// Adds a block's products, times their sub-scales, to `acc`. With `starts`, it sets `acc` instead.
SENNIT_INLINE void add_chains(int row_count, chain_shape shape, const affine_tile *tile,
                              int64_t block, bool starts, vec_i32 acc[MR][NR_VECTORS]) {
  const int chain_count = shape.splits ? 2 : SENNIT_K_ITERS_PER_BLOCK / shape.k_iters;
  const char *activations = tile->activations + block * SENNIT_INTEGER_BLOCK_K;
  if (row_count > 1 && block < row_count)
    prefetch_next_tile(tile, block);
  SENNIT_UNROLL
  for (int c = 0; c < chain_count; ++c) {
    const bool has_start = shape.is_centered && !HAS_SIGNED_WEIGHTS && (!shape.splits || c == 1);
    vec_i32 chains[MR][NR_VECTORS];
    SENNIT_UNROLL
    for (int i = 0; i < shape.k_iters; ++i) {
      const int64_t k_iter = (int64_t)c * shape.k_iters + i;
      // No load is shared across pin_register, so the rows would each load these.
      vec_i32 weights[NR_VECTORS];
      SENNIT_UNROLL
      for (int v = 0; v < NR_VECTORS; ++v)
        weights[v] = tile->weights->q_values[block][k_iter][v];
      SENNIT_UNROLL
      for (int64_t row = 0; row < row_count; ++row) {
        const vec_i32 values = broadcast_k_group(activations + row * tile->row_bytes +
                                                 k_iter % SENNIT_K_ITERS_PER_BLOCK * 4);
        const vec_i32 start =
            i == 0 && has_start ? load_block_sum(tile, row, block, c) : (vec_i32){0};
        SENNIT_UNROLL
        for (int v = 0; v < NR_VECTORS; ++v)
          chains[row][v] =
              pin_register(add_products(i ? chains[row][v] : start, values, weights[v]));
      }
    }
    SENNIT_UNROLL
    for (int i = 0; i < row_count * NR_VECTORS; ++i) {
      const int row = i / NR_VECTORS, v = i % NR_VECTORS;
      const vec_i32 scaled = scale_chain(chains[row][v], tile->weights->sub_scales[block][c][v]);
      acc[row][v] = starts && c == 0 ? scaled : acc[row][v] + scaled;
    }
  }
}

/// scale * products - offset_scale * sums, which may cancel. So each rounding error of the two
/// terms is computed, and added back.
SENNIT_INLINE vec_f32 subtract_offsets(bool may_round, vec_i32 products, vec_f32 scale,
                                       vec_i32 sums, vec_f32 offset_scale) {
  const vec_f32 rounded = convert_to_f32(products), exact_sums = convert_to_f32(sums);
  const vec_f32 offsets = exact_sums * offset_scale;
  vec_f32 error = multiply_add(offsets, -exact_sums, offset_scale);
  if (may_round)
    error = multiply_add(
        error, convert_to_f32(products - __builtin_convertvector(rounded, vec_i32)), scale);
  return multiply_add(-offsets, rounded, scale) + error;
}

/// Adds the products of the blocks from `first` to `end`, which share their scales, to `totals`.
SENNIT_INLINE void add_span_products(int row_count, chain_shape shape, const affine_tile *tile,
                                     int64_t first, int64_t end, vec_f32 totals[MR][NR_VECTORS]) {
  const affine_super_block *weights = tile->weights;
  vec_i32 acc[MR][NR_VECTORS] = {0};
#pragma GCC unroll 1
  for (int64_t block = first; block < end; ++block)
    add_chains(row_count, shape, tile, block, !shape.has_long_spans, acc);
  const int64_t record = first >> tile->record_shift;
  SENNIT_UNROLL
  for (int64_t row = 0; row < row_count; ++row) {
    vec_i32 sums[NR_VECTORS] = {0};
    for (int64_t block = first; !shape.is_centered && block < end; ++block) {
      SENNIT_UNROLL
      for (int v = 0; v < NR_VECTORS; ++v)
        sums[v] +=
            multiply_sums(load_block_sum(tile, row, block, 0), weights->coefficients[block][v]);
    }
    const vec_f32 row_scale = load_broadcast_f32(
        &((const sennit_integer_scale *)(tile->scales + row * tile->row_bytes))[first].scale);
    SENNIT_UNROLL
    for (int v = 0; v < NR_VECTORS; ++v) {
      const vec_f32 scale = weights->scales[record][v];
      const vec_f32 products = !shape.is_centered && tile->has_offsets
                                   ? subtract_offsets(shape.has_long_spans, acc[row][v], scale,
                                                      sums[v], weights->offset_scales[record][v])
                                   : convert_to_f32(acc[row][v] + sums[v]) * scale;
      totals[row][v] = multiply_add(totals[row][v], products, row_scale);
    }
  }
}

SENNIT_INLINE void multiply_affine_tile(int row_count, chain_shape shape,
                                        const affine_tile *shared) {
  const affine_tile tile = *shared;
  vec_f32 totals[MR][NR_VECTORS] = {0};
  SENNIT_UNROLL
  for (int64_t row = 0; row < row_count; ++row)
    prefetch_chunk((uintptr_t)(tile.acc.next + row * tile.acc.next_stride), NR_BYTES);
  advance_prefetchers(tile.ahead, 2, row_count * tile.block_count * SENNIT_K_ITERS_PER_BLOCK,
                      false);
  const int64_t step = shape.has_long_spans ? tile.span_blocks : 1;
#pragma GCC unroll 1
  for (int64_t first = 0; first < tile.block_count; first += step)
    add_span_products(row_count, shape, &tile, first,
                      shape.has_long_spans ? sennit_min(first + step, tile.block_count) : first + 1,
                      totals);
  const slice_acc *acc = &shared->acc;
  SENNIT_UNROLL
  for (int64_t i = 0; i < (int64_t)row_count * NR_VECTORS; ++i) {
    const int64_t row = i / NR_VECTORS, offset = i % NR_VECTORS * LANES;
    float *out = acc->next + row * acc->next_stride + offset;
    const vec_f32 total =
        load_f32(acc->previous + row * acc->previous_stride + offset) + totals[row][i % NR_VECTORS];
    store_f32(out, __builtin_expect(acc->accumulates, 0) ? total + load_f32(out) : total);
  }
}

typedef void tile_function(int64_t row_count, const affine_tile *tile);

#define DEFINE_TILE_FUNCTION(name, ...)                                                            \
  static void name(int64_t row_count, const affine_tile *tile) {                                   \
    SENNIT_WITH_ROWS(row_count, MR, multiply_affine_tile, ((chain_shape){__VA_ARGS__}), tile)      \
  }
#define DEFINE_TILE_FUNCTIONS(name, k_iters, splits)                                               \
  DEFINE_TILE_FUNCTION(name##_blocks, k_iters, splits, false, false)                               \
  DEFINE_TILE_FUNCTION(name##_spans, k_iters, splits, false, true)                                 \
  DEFINE_TILE_FUNCTION(name##_centered_blocks, k_iters, splits, true, false)                       \
  DEFINE_TILE_FUNCTION(name##_centered_spans, k_iters, splits, true, true)                         \
  static tile_function *const name##_functions[2][2] = {                                           \
      {name##_blocks, name##_spans}, {name##_centered_blocks, name##_centered_spans}};
DEFINE_TILE_FUNCTIONS(multiply_whole, 8, false)
DEFINE_TILE_FUNCTIONS(multiply_halved, 4, false)
DEFINE_TILE_FUNCTIONS(multiply_split, 8, HAS_NARROW_CHAINS)
#undef DEFINE_TILE_FUNCTIONS
#undef DEFINE_TILE_FUNCTION

/// Runs every row of the block over the super-block that starts at `k`.
SENNIT_INLINE void multiply_affine_rows(const sennit_kernel_params *block, int64_t column,
                                        int64_t k, tile_function *multiply, affine_tile *tile) {
  const sennit_panels *rows = &block->activations;
  const int64_t index = k / SENNIT_INTEGER_BLOCK_K;
  tile->activations = rows->data + k;
  tile->scales = (const char *)(sennit_get_integer_scales(rows).blocks + index);
  tile->sums = rows->data + sennit_get_metadata_offset(rows) + index * (int64_t)sizeof(block_sums);
  tile->acc = get_slice_acc(block, column, k, tile->block_count * SENNIT_INTEGER_BLOCK_K);
  for (int64_t row = 0, row_count; row < block->row_count; row += row_count) {
    row_count = count_tile_rows(block->row_count - row, MR);
    tile->next_tile = get_next_tile_offset(block, row, row + row_count, SENNIT_SUPER_BLOCK_K);
    if (block->result && k == block->first_k)
      prefetch_result(block, column, row, row_count);
    multiply(row_count, tile);
    tile->activations += row_count * tile->row_bytes;
    tile->scales += row_count * tile->row_bytes;
    tile->sums += row_count * tile->row_bytes;
    skip_rows(&tile->acc, row_count);
  }
}

static void run_affine_int8(const sennit_kernel_params *block) {
  const sennit_weight_panels *weights = &block->weights;
  const chain_plan plan = plan_chains(weights->source_type);
  const int64_t end = block->first_k + block->k_count,
                work_per_k_iter = block->row_count + AFFINE_EXPANSION_WORK;
  const int64_t work = work_per_k_iter * block->k_count / 4;
  prefetcher ahead[2] = {
      create_prefetcher(block->prefetch_next, sennit_divide_up(block->column_count, NR) * work)};
  affine_tile tile = {
      .weights = block->scratch,
      .row_bytes = block->activations.panel_bytes,
      .span_blocks = sennit_min(sennit_min(weights->block_k, block->activation_block_k),
                                SENNIT_SUPER_BLOCK_K) /
                     SENNIT_INTEGER_BLOCK_K,
      .record_shift = __builtin_ctzll((uint64_t)weights->block_k / SENNIT_INTEGER_BLOCK_K),
      .has_offsets = sennit_get_traits(weights->source_type)->affine.has_offset,
      .ahead = ahead};
  tile_function *multiply =
      (HAS_NARROW_CHAINS && plan.splits ? multiply_split_functions
       : plan.chain_k_iters == 4
           ? multiply_halved_functions
           : multiply_whole_functions)[plan.is_centered][tile.span_blocks > 1];
  start_super_blocks(weights, plan, block->scratch);
  for (int64_t column = 0; column < block->column_count; column += NR) {
    const micropanel columns = open_micropanel(block, column);
    affine_source source = {weights,
                            &columns,
                            find_affine_fields(weights, column),
                            plan,
                            block->first_k,
                            .ahead = ahead,
                            .out = block->scratch};
    const bool streams = stream_panel(block, &columns, work, &ahead[1]);
    for (; source.k < end; source.k += SENNIT_SUPER_BLOCK_K) {
      tile.block_count = source.block_count =
          sennit_min(end - source.k, SENNIT_SUPER_BLOCK_K) / SENNIT_INTEGER_BLOCK_K;
      if (!streams)
        target_prefetcher(block, &columns, source.k, SENNIT_SUPER_BLOCK_K, work_per_k_iter,
                          &ahead[1]);
      prepare_affine_super_block(&source);
      multiply_affine_rows(block, column, source.k, multiply, &tile);
    }
  }
}

static int64_t get_affine_scratch_bytes(int64_t column_count, int64_t k_count) {
  (void)column_count;
  (void)k_count;
  return sizeof(affine_super_block);
}

#define SENNIT_AFFINE_INT8_KERNEL(kernel_name, kernel_features)                                    \
  .name = (kernel_name), .features = (kernel_features), .kind = SENNIT_KERNEL_VECTOR_GEMM,         \
  .compute_type = SENNIT_I8, .mr = MR, .tile_panels = 1, .kc = SENNIT_SUPER_BLOCK_K,               \
  .multiply = run_affine_int8, .get_scratch_bytes = get_affine_scratch_bytes,                      \
  .metadata = &(const sennit_panel_metadata) {                                                     \
    get_block_sums_bytes, write_block_sums                                                         \
  }

#endif
