// The float GEMM for packed weights. It decodes a slice of a micro-panel into the L1 cache,
// and runs the microkernel of microkernel.h over it for every row of activations.
//
// The including file defines MR, SLICE_K (how much of K is decoded at a time) and the
// arithmetic (f32.h is one).
#ifndef SENNIT_GENERIC_GEMM_H
#define SENNIT_GENERIC_GEMM_H

#include "kernels/generic/affine_f32.h"
#include "kernels/generic/skinny_n.h"

#define TILE_KIND (COMPUTE_TYPE == SENNIT_BF16 ? BF16_PAIRS : FLOATS)

/// Decoding weights takes about as long as multiplying them by this many rows.
enum { EXPANSION_WORK = 2 };
/// A micro-panel with so few columns would leave most lanes idle, and goes to the skinny-N kernel.
enum { SKINNY_COLUMNS = LANES > QUAD ? NR / QUAD : 0, SKINNY_K = 512 };
enum { CALLER_PREFETCHER, WEIGHT_PREFETCHER, ACTIVATION_PREFETCHER };

/// Some values of K of a micro-panel.
typedef struct slice {
  const sennit_kernel_params *block;
  const micropanel *micropanel;
  int64_t column;
  int64_t k;
  int64_t k_count;
  prefetcher *ahead;
} slice;

/// Decodes a slice's weights and multiplies their scales in.
SENNIT_INLINE void expand_slice(sennit_type type, int vector_count, const slice *at) {
  const int kr = sennit_get_kr(type);
  const int k_iters_per_group = kr / sennit_get_kr(COMPUTE_TYPE);
  const sennit_weight_panels *weights = &at->block->weights;
  const sennit_type scale = weights->scale;
  const float factor = weights->global_scale * get_decoder_scale(type);
  const nibble_tables tables = load_nibble_tables(weights->table, 1);
  const int64_t end = at->k + at->k_count, k_iter_bytes = at->micropanel->k_iter_bytes;
  const int64_t span = sennit_min(weights->block_k, SENNIT_K_PADDING);
  const char *source = at->micropanel->k_groups + get_data_offset(at->micropanel, at->k);
  char *out = at->block->scratch;
  for (int64_t k = at->k; k < end;) {
    advance_prefetchers(at->ahead, 2, EXPANSION_WORK * span / sennit_get_kr(COMPUTE_TYPE), false);
    const char *q_values = at->micropanel->scales + get_scales_offset(at->micropanel, k);
    vec_f32 scales[NR_VECTORS];
    load_all_scales(scale, q_values, factor, scales);
    for (const int64_t stop = sennit_min(end, k + span); k < stop;
         k += kr, source += k_iter_bytes) {
      decoder prepared[NR_VECTORS];
      SENNIT_UNROLL
      for (int64_t v = 0; v < vector_count; ++v)
        prepare(type, source + v * VECTOR_BYTES, &tables, &prepared[v]);
      SENNIT_UNROLL
      for (int k_iter = 0; k_iter < k_iters_per_group;
           ++k_iter, out += (int64_t)vector_count * VECTOR_BYTES) {
        SENNIT_UNROLL
        for (int64_t v = 0; v < vector_count; ++v)
          store_vec(out + v * VECTOR_BYTES,
                    sennit_is_plain_float(type)
                        ? extract_k_iter(type, &prepared[v], k_iter)
                        : extract_scaled_k_iter(type, &prepared[v], k_iter, scales[v]));
      }
    }
  }
}

/// The slice as a dense matmul. Its weights are decoded to `vector_count` vectors a k-iteration if
/// need be.
SENNIT_INLINE sennit_dense_params open_slice(int vector_count, const slice *at) {
  const sennit_kernel_params *block = at->block;
  const sennit_panels *rows = &block->activations;
  sennit_dense_params matmul = {
      .lhs = {rows->data + sennit_get_array_bytes(COMPUTE_TYPE, at->k), rows->panel_bytes, 4},
      .rhs = {at->micropanel->k_groups + get_data_offset(at->micropanel, at->k), 4,
              at->micropanel->k_iter_bytes, NR},
      .k_iter_count = sennit_min(at->k_count, rows->k_count - at->k) / sennit_get_kr(COMPUTE_TYPE),
      .alpha = {1}};
  if (block->weights.panels.element != COMPUTE_TYPE) {
    if (COMPUTE_TYPE == SENNIT_F32 && sennit_is_affine(block->weights.panels.element))
      expand_affine_slice(vector_count,
                          (affine_slice){&block->weights, at->micropanel,
                                         find_affine_fields(&block->weights, at->column), at->k,
                                         at->k_count, at->ahead,
                                         (int64_t)EXPANSION_WORK * SENNIT_K_PADDING},
                          block->scratch);
    else
      SENNIT_WITH_WEIGHT_TYPE(block->weights.panels.element, expand_slice, vector_count, at)
    matmul.rhs = (sennit_lane_view){block->scratch, 4, (int64_t)vector_count * VECTOR_BYTES,
                                    (int64_t)vector_count * LANES};
  }
  return matmul;
}

SENNIT_INLINE void multiply_vectors(int vector_count, const sennit_dense_params *matmul,
                                    microkernel_args tile) {
  const tile_shape shape = {TILE_KIND, 1, vector_count, .unroll = NR_VECTORS * MR > 12 ? 8 : 16};
  SENNIT_WITH_ROWS(tile.row_count, MR, run_microkernel, shape, matmul, tile)
}

static __attribute__((noinline)) void multiply_rows(const sennit_dense_params *shared,
                                                    const microkernel_args *tile) {
  sennit_dense_params matmul = *shared;
  matmul.lhs.k_iter_bytes = 4;
  matmul.alpha[0] = 1;
  SENNIT_WITH_VECTORS(count_vectors(tile->bytes / 4), multiply_vectors, &matmul, *tile)
}

static void multiply_slice(const slice *at, int64_t column) {
  const sennit_kernel_params *block = at->block;
  sennit_dense_params matmul = open_slice(NR_VECTORS, at);
  const int64_t row_bytes = matmul.lhs.lane_bytes;
  slice_acc acc = get_slice_acc(block, column, at->k, at->k_count);
  matmul.out_row_bytes = 4 * acc.next_stride;
  matmul.beta[0] = acc.accumulates;
  microkernel_args tile = {matmul.lhs.data, matmul.rhs.data,
                           .bytes = 4 * (block->column_count - column), .ahead = at->ahead,
                           .partial_row_bytes = 4 * acc.previous_stride};
  for (int64_t row = 0; row < block->row_count;
       row += tile.row_count, tile.lhs += tile.row_count * row_bytes) {
    tile.row_count = count_tile_rows(block->row_count - row, MR);
    tile.out = (char *)acc.next;
    tile.partial = (const char *)acc.previous;
    // The hardware prefetches a row once its first lines have been read.
    const int64_t next_tile =
        get_next_tile_offset(block, row, row + tile.row_count, matmul.k_iter_count * 4);
    at->ahead[ACTIVATION_PREFETCHER] =
        create_strided_prefetcher((uintptr_t)tile.lhs + (uintptr_t)next_tile, row_bytes,
                                  SENNIT_CACHE_LINE, 4, tile.row_count * matmul.k_iter_count);
    if (block->result && at->k == block->first_k)
      prefetch_result(block, column, row, tile.row_count);
    for (int64_t i = 0; i < tile.row_count; ++i, skip_rows(&acc, 1))
      prefetch_chunk((uintptr_t)acc.next, NR_BYTES);
    multiply_rows(&matmul, &tile);
  }
}

static __attribute__((noinline)) void multiply_skinny_slice(const slice *at, int64_t column) {
  const sennit_kernel_params *block = at->block;
  sennit_dense_params matmul = open_slice(1, at);
  matmul.row_count = block->row_count;
  matmul.column_count = block->column_count - column;
  matmul.out = (char *)(block->acc + column);
  matmul.out_row_bytes = 4 * block->acc_stride;
  matmul.beta[0] = at->k > 0;
  char *quads =
      (char *)block->scratch + sennit_round_up(at->k_count, SENNIT_K_PADDING) * VECTOR_BYTES;
  pack_quads(FLOATS, &matmul, quads);
  matmul.rhs.data = quads;
  if (column == 0 && block->prefetch_next.count)
    multiply_skinny_n(TILE_KIND, &matmul, &at->ahead[CALLER_PREFETCHER]);
  else
    multiply_skinny_n(TILE_KIND, &matmul, NULL);
}

static void run_gemm(const sennit_kernel_params *block) {
  const int64_t end = block->first_k + block->k_count, kr = sennit_get_kr(COMPUTE_TYPE);
  const int64_t work =
      block->row_count + (block->weights.panels.element == COMPUTE_TYPE ? 0 : EXPANSION_WORK);
  const int64_t micropanel_count = sennit_divide_up(block->column_count - SKINNY_COLUMNS, NR);
  prefetcher ahead[TILE_PREFETCHERS] = {0};
  const int64_t skinny_work = 4 * sennit_divide_up(block->row_count, MR);
  ahead[CALLER_PREFETCHER] = create_prefetcher(
      block->prefetch_next,
      (block->column_count > SKINNY_COLUMNS ? micropanel_count * work : skinny_work) *
          block->k_count / kr);
  for (int64_t column = 0; column < block->column_count; column += NR) {
    const micropanel weights = open_micropanel(block, column);
    const bool is_skinny = SKINNY_COLUMNS > 0 && block->column_count - column <= SKINNY_COLUMNS;
    for (slice at = {block, &weights, column, block->first_k, 0, ahead}; at.k < end;
         at.k += at.k_count) {
      at.k_count = sennit_min(is_skinny ? SKINNY_K : SLICE_K, end - at.k);
      if (is_skinny) {
        multiply_skinny_slice(&at, column);
        continue;
      }
      target_prefetcher(block, &weights, at.k, SLICE_K, work, &ahead[WEIGHT_PREFETCHER]);
      multiply_slice(&at, column);
    }
  }
}

static int64_t get_gemm_scratch_bytes(int64_t column_count, int64_t k_count) {
  const int64_t padded = sennit_round_up(k_count, SENNIT_K_PADDING);
  const bool has_skinny = (column_count - 1) % NR < SKINNY_COLUMNS;
  return sennit_max(sennit_min(padded, SLICE_K) / sennit_get_kr(COMPUTE_TYPE) * NR_BYTES,
                    has_skinny ? 2 * sennit_min(padded, SKINNY_K) * VECTOR_BYTES : 0);
}

static double run_gemm_peak_loop(int64_t rounds) {
  return run_peak_loop(TILE_KIND, rounds) * 2 * LANES * sennit_get_kr(COMPUTE_TYPE);
}

#define SENNIT_GEMM_KERNEL(kernel_name, kernel_features)                                           \
  .name = (kernel_name), .features = (kernel_features), .kind = SENNIT_KERNEL_VECTOR_GEMM,         \
  .compute_type = COMPUTE_TYPE, .mr = MR, .tile_panels = 1, .kc = SLICE_K, .multiply = run_gemm,   \
  .get_scratch_bytes = get_gemm_scratch_bytes, .run_peak_loop = run_gemm_peak_loop,                \
  .weight_classes = SENNIT_ALL_WEIGHTS

#endif
