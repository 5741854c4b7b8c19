// The GEMV for unpacked weights. It transposes each source tile into k-groups and uses them at
// once, in the order of partial_sums.h. Each partial sum is a chain of dependent instructions.
//
// Several chains must run side by side. They are the vectors of columns in a source tile of [K,N]
// weights, consecutive spans of [N,K] weights, or rows where plain floats have enough of them.
#ifndef SENNIT_GENERIC_UNPACKED_GEMV_H
#define SENNIT_GENERIC_UNPACKED_GEMV_H

#include "kernels/generic/partial_sums.h"
#include "kernels/generic/source_tiles.h"

enum { MAX_CHAINS = 4 };
/// Four spans of a type with long chains, which has at least four values of K in a cache line.
enum { MAX_RUN_BYTES = MAX_CHAINS * MAX_PARTIAL_SUM / 4 * SENNIT_CACHE_LINE };

/// K-groups in the L1 cache, from `k` to `end` of the vectors of columns from `lane` on.
typedef struct k_group_run {
  const vec_i32 *q_values;
  int64_t lane;
  int64_t k;
  int64_t end;
} k_group_run;

/// Where the chains find their operands, with the distances from one chain to the next.
typedef struct chains {
  int count;
  const vec_i32 *q_values;
  int64_t q_values_apart;
  int k_group_spacing;
  const char *activations;
  int64_t activations_apart;
} chains;

SENNIT_INLINE void extend_chains(sennit_type type, bool is_in_source_order,
                                 const nibble_tables *tables, chains at, int64_t k_iter_bytes,
                                 int64_t k_count, vec_i32 acc[MAX_CHAINS]) {
  const int kr = sennit_get_kr(type);
  const int k_groups_at_once = kr > 2 ? 1 : 4;
#pragma GCC unroll 1
  for (; k_count > 0; k_count -= (int64_t)k_groups_at_once * kr) {
    SENNIT_UNROLL
    for (int k_group = 0; k_group < k_groups_at_once;
         ++k_group, at.q_values += at.k_group_spacing) {
      decoder decoded[MAX_CHAINS];
      SENNIT_UNROLL
      for (int i = 0; i < at.count; ++i)
        prepare(type, at.q_values + i * at.q_values_apart, tables, &decoded[i]);
      SENNIT_UNROLL
      for (int k_iter = 0; k_iter < kr / VALUES_PER_K_ITER;
           k_iter += DOT_K_ITERS, at.activations += DOT_K_ITERS * k_iter_bytes) {
        // Otherwise the compiler keeps an offset for each k-iteration, in memory.
        __asm__("" : "+r"(at.activations));
        SENNIT_UNROLL
        for (int i = 0; i < at.count; ++i) {
          const char *activations = at.activations + i * at.activations_apart;
          vec_i32 weights[1][DOT_K_ITERS];
          SENNIT_UNROLL
          for (int j = 0; j < DOT_K_ITERS; ++j)
            weights[0][j] = is_in_source_order && type == SENNIT_NIBBLES
                                ? extract_source_k_iter(type, &decoded[i], k_iter + j)
                                : extract_k_iter(type, &decoded[i], k_iter + j);
          dot_rows(1, 1, &activations, 0, k_iter_bytes, weights, 0, &acc[i]);
        }
      }
    }
  }
}

/// A block, and what is worked out from it once.
typedef struct unpacked_params {
  sennit_kernel_params block;
  int64_t span;
  int64_t k_iter_bytes; ///< Of the activations.
  int64_t scale_bytes;
  int width_shift;
  int block_shift;
  nibble_tables tables;
} unpacked_params;

/// One chain keeps up with memory if it takes at most two instructions for a cache line.
SENNIT_INLINE bool has_long_chains(sennit_type type) {
  return !sennit_is_plain_float(type) ||
         sennit_get_kr(type) / VALUES_PER_K_ITER * SENNIT_CACHE_LINE > 2 * VECTOR_BYTES;
}

SENNIT_INLINE bool has_row_chains(sennit_type type, const sennit_kernel_params *block) {
  return sennit_is_plain_float(type) && block->row_count >= MAX_CHAINS;
}

SENNIT_INLINE const char *get_activations(const unpacked_params *params, int64_t row, int64_t k) {
  return params->block.activations.data + k * (4 / VALUES_PER_K_ITER) * params->block.row_count +
         4 * row;
}

SENNIT_INLINE const char *get_scales(const unpacked_params *params, int64_t lane, int64_t k) {
  const sennit_panels *panels = &params->block.weights.panels;
  return panels->data + (lane >> params->width_shift) * panels->panel_bytes +
         (((k >> params->block_shift) << params->width_shift) + (lane & (panels->width - 1))) *
             params->scale_bytes;
}

SENNIT_INLINE void load_chain_scales(sennit_type type, const sennit_weight_panels *weights,
                                     int count, const char *const q_values[], vec_f32 scales[]) {
  const float factor = get_scale_factor(type, weights);
  if (sennit_is_plain_float(type)) {
    SENNIT_UNROLL
    for (int i = 0; i < count; ++i)
      scales[i] = broadcast_f32(1);
  } else if (__builtin_expect(weights->scale == SENNIT_E8M0, 1)) {
    SENNIT_UNROLL
    for (int i = 0; i < count; ++i)
      scales[i] = load_scales(SENNIT_E8M0, q_values[i]) * factor;
  } else {
    SENNIT_UNROLL
    for (int i = 0; i < count; ++i)
      scales[i] = load_scales(weights->scale, q_values[i]) * factor;
  }
}

/// A chunk of a K range that lies within one span, from `row` on. The chains are the `count`
/// vectors or rows from there. A span that does not end here waits in the scratch memory.
SENNIT_INLINE void multiply_chunk(sennit_type type, bool is_k_major, bool chains_rows,
                                  const unpacked_params *params, k_group_run chunk, int64_t row) {
  const sennit_kernel_params *block = &params->block;
  const int vector_count = count_source_tile_vectors(sennit_get_storage_bits(type), is_k_major);
  const int count = chains_rows ? MAX_CHAINS : vector_count;
  // The last rows overlap those before, and drop the sums that they repeat.
  const int64_t repeated = chains_rows ? sennit_max(row + count - block->row_count, 0) : 0;
  row -= repeated;
  const int64_t apart = chains_rows ? block->acc_stride : LANES;
  float *partial =
      (float *)block->scratch + row * block->acc_stride + (is_k_major ? chunk.lane : 0);
  // Only floats have rows for chains, and they have no scale.
  const sennit_integer_scale *row_scale = get_row_scale(block, row, chunk.k);
  vec_i32 acc[MAX_CHAINS];
  SENNIT_UNROLL
  for (int i = 0; i < count; ++i)
    acc[i] =
        chunk.k & (params->span - 1) ? load_vec(partial + i * apart) : start_partial_sum(row_scale);
  const chains at = {count,
                     chunk.q_values,
                     !chains_rows,
                     vector_count,
                     get_activations(params, row, chunk.k),
                     chains_rows ? 4 : 0};
  extend_chains(type, !is_k_major, &params->tables, at, params->k_iter_bytes, chunk.end - chunk.k,
                acc);
  if (chunk.end & (params->span - 1) && chunk.end < block->k_count) {
    SENNIT_UNROLL
    for (int i = 0; i < count; ++i)
      if (i >= repeated)
        store_vec(partial + i * apart, acc[i]);
    return;
  }

  vec_f32 scales[MAX_CHAINS];
  const char *q_values[MAX_CHAINS];
  SENNIT_UNROLL
  for (int64_t i = 0; i < count; ++i)
    q_values[i] = i % NR_VECTORS ? q_values[i - 1] + LANES * params->scale_bytes
                                 : get_scales(params, chunk.lane + i * LANES, chunk.k);
  load_chain_scales(type, &block->weights, chains_rows ? 1 : count, q_values, scales);
  float *totals = block->acc + row * block->acc_stride + chunk.lane;
  SENNIT_UNROLL
  for (int i = 0; i < count; ++i, totals += apart)
    if (i >= repeated)
      store_f32(totals,
                add_partial_sum(load_f32(totals), acc[i], scales[chains_rows ? 0 : i], row_scale));
}

SENNIT_INLINE void multiply_chunks(sennit_type type, bool is_k_major, const unpacked_params *params,
                                   k_group_run run) {
  const int vector_count = count_source_tile_vectors(sennit_get_storage_bits(type), is_k_major);
  const int64_t row_count = params->block.row_count;
  for (k_group_run chunk = run; chunk.k < run.end; chunk.k = chunk.end) {
    chunk.end = sennit_min(run.end, (chunk.k | (params->span - 1)) + 1);
    if (!has_row_chains(type, &params->block)) {
      for (int64_t row = 0; row < row_count; ++row)
        multiply_chunk(type, is_k_major, false, params, chunk, row);
    } else {
#pragma GCC unroll 1
      for (int64_t v = 0; v < vector_count; ++v)
        for (int64_t row = 0; row < row_count; row += MAX_CHAINS)
          multiply_chunk(
              type, is_k_major, true, params,
              (k_group_run){chunk.q_values + v, chunk.lane + v * LANES, chunk.k, chunk.end}, row);
    }
    chunk.q_values += (chunk.end - chunk.k) / sennit_get_kr(type) * vector_count;
  }
}

/// The chains are spans, as long as the range has enough of them. It returns the rest.
SENNIT_INLINE k_group_run multiply_spans(sennit_type type, const unpacked_params *params,
                                         k_group_run run) {
  const sennit_kernel_params *block = &params->block;
  const int64_t span = params->span, span_k_groups = span / sennit_get_kr(type);
  for (; run.k + MAX_CHAINS * span <= run.end;
       run.k += MAX_CHAINS * span, run.q_values += MAX_CHAINS * span_k_groups) {
    vec_f32 scales[MAX_CHAINS];
    const char *q_values[MAX_CHAINS];
    SENNIT_UNROLL
    for (int i = 0; i < MAX_CHAINS; ++i)
      q_values[i] = get_scales(params, run.lane, run.k + i * span);
    load_chain_scales(type, &block->weights, MAX_CHAINS, q_values, scales);
    for (int64_t row = 0; row < block->row_count; ++row) {
      vec_i32 acc[MAX_CHAINS];
      SENNIT_UNROLL
      for (int i = 0; i < MAX_CHAINS; ++i)
        acc[i] = start_partial_sum(get_row_scale(block, row, run.k + i * span));
      const chains at = {MAX_CHAINS,
                         run.q_values,
                         span_k_groups,
                         1,
                         get_activations(params, row, run.k),
                         span * (4 / VALUES_PER_K_ITER) * block->row_count};
      extend_chains(type, true, &params->tables, at, params->k_iter_bytes, span, acc);
      float *out = block->acc + row * block->acc_stride + run.lane;
      vec_f32 totals = load_f32(out);
      SENNIT_UNROLL
      for (int i = 0; i < MAX_CHAINS; ++i)
        totals =
            add_partial_sum(totals, acc[i], scales[i], get_row_scale(block, row, run.k + i * span));
      store_f32(out, totals);
    }
  }
  return run;
}

SENNIT_INLINE bool multiply_source_tiles(sennit_type type, bool is_k_major,
                                         const sennit_kernel_params *block,
                                         const sennit_unpacked_weights *source) {
  const sennit_weight_panels *weights = &block->weights;
  const unpacked_params params = {*block,
                                  get_span_k(weights),
                                  4 * block->row_count,
                                  sennit_get_unit_bytes(weights->scale),
                                  __builtin_ctzll((uint64_t)weights->panels.width),
                                  __builtin_ctzll((uint64_t)weights->block_k),
                                  load_nibble_tables(weights->table, 1)};
  const int bits = sennit_get_storage_bits(type), kr = sennit_get_kr(type);
  const int vector_count = count_source_tile_vectors(bits, is_k_major);
  const bool chains_spans = !is_k_major && has_long_chains(type) && !has_row_chains(type, block);
  const int64_t source_tile_k = (int64_t)SOURCE_TILE_VECTORS / vector_count * kr;
  const int64_t run_k = sennit_max(source_tile_k, chains_spans ? MAX_CHAINS * params.span : 0);
  const extent source_tile = get_source_tile_extent(is_k_major);
  source_tile_reader reader = open_source_tiles(bits, is_k_major, source, params.block.column_count,
                                                params.block.k_count / kr);
  vec_i32 q_values[MAX_RUN_BYTES / VECTOR_BYTES];
  for (extent at = {0}; at.row_count < reader.whole.row_count;
       at.row_count += source_tile.row_count)
    for (at.bytes = 0; at.bytes < reader.whole.bytes; at.bytes += source_tile.bytes) {
      const int64_t k = get_first_k_iter(bits, is_k_major, at) * kr;
      const int64_t gathered = k & (run_k - 1);
      read_source_tile(bits, is_k_major, false, &reader, at, q_values + gathered / kr);
      k_group_run run = {q_values, get_first_lane(bits, is_k_major, at), k - gathered,
                         is_k_major ? k + source_tile_k
                                    : sennit_min(k + source_tile_k, params.block.k_count)};
      if (gathered + source_tile_k < run_k && run.end < params.block.k_count)
        continue;
      if (chains_spans)
        run = multiply_spans(type, &params, run);
      multiply_chunks(type, is_k_major, &params, run);
    }
  // Only bf16 instructions flush subnormals.
  return (type != SENNIT_BF16 || VALUES_PER_K_ITER == 2) && has_special_marks(type, reader.marks);
}

SENNIT_INLINE void multiply_unpacked_class(sennit_type type, const sennit_kernel_params *block,
                                           const sennit_unpacked_weights *source,
                                           bool *has_special_q_values) {
  if (!is_supported_class(type))
    __builtin_trap();
  *has_special_q_values = source->is_k_major ? multiply_source_tiles(type, true, block, source)
                                             : multiply_source_tiles(type, false, block, source);
}

static bool multiply_unpacked(const sennit_kernel_params *block,
                              const sennit_unpacked_weights *source) {
  bool has_special_q_values = false;
  SENNIT_WITH_WEIGHT_TYPE(block->weights.panels.element, multiply_unpacked_class, block, source,
                          &has_special_q_values)
  return !has_special_q_values;
}

#endif
