// Walking a micro-panel of weight columns down K in slices, as the kernels for many rows do.
#ifndef SENNIT_GENERIC_MICROPANEL_H
#define SENNIT_GENERIC_MICROPANEL_H

#include "kernels/generic/prefetch.h"

/// The weights of a micro-panel of columns, and those that the kernel takes after it.
typedef struct micropanel {
  const char *k_groups; ///< At k = 0, as are the other three.
  const char *scales;
  const char *next_k_groups;
  const char *next_scales;
  int64_t next_k;
  int64_t k_iter_bytes;
  int64_t padding_bytes;   ///< Of the k-groups for SENNIT_K_PADDING values of K.
  int64_t scale_row_bytes; ///< Of the scales for one block.
  int block_shift;
  bool is_sparse; ///< Only the first line of each k-iteration has columns.
} micropanel;

SENNIT_INLINE micropanel open_micropanel(const sennit_kernel_params *block, int64_t column) {
  const sennit_weight_panels *weights = &block->weights;
  const int64_t width = weights->panels.width, end = block->first_k + block->k_count;
  const bool wraps = column + NR >= block->column_count && end < weights->panels.k_count;
  const int64_t next = wraps ? 0 : (column / width + 1) * width;
  return (micropanel){
      .k_groups = sennit_get_k_group(&weights->panels, column, 0),
      .scales = sennit_get_scales(weights, column),
      .next_k_groups = sennit_get_k_group(&weights->panels, next, 0),
      .next_scales = sennit_get_scales(weights, next),
      .next_k = wraps ? end : block->first_k,
      .k_iter_bytes = width * 4,
      .padding_bytes = sennit_get_array_bytes(weights->panels.element, SENNIT_K_PADDING) * width,
      .scale_row_bytes = weights->record_bytes * width,
      .is_sparse =
          width * 4 > SENNIT_CACHE_LINE && (block->column_count - column) * 4 <= SENNIT_CACHE_LINE,
      .block_shift = __builtin_ctzll((uint64_t)weights->block_k),
  };
}

SENNIT_INLINE int64_t get_data_offset(const micropanel *at, int64_t k) {
  return (int64_t)((uint64_t)(k * at->padding_bytes) / SENNIT_K_PADDING);
}

SENNIT_INLINE int64_t get_scales_offset(const micropanel *at, int64_t k) {
  return (k >> at->block_shift) * at->scale_row_bytes;
}

/// Aims `prefetch_next` at what follows the slice from `k`: the next slice, or for interleaved
/// reads the next micro-panel. Its few lines of scales are fetched at once.
SENNIT_INLINE void target_prefetcher(const sennit_kernel_params *block, const micropanel *at,
                                     int64_t k, int64_t k_count, int64_t work_per_k_iter,
                                     prefetcher *prefetch_next) {
  const int64_t end = block->first_k + block->k_count;
  const bool interleaves = block->interleaves_reads;
  if (interleaves && k > block->first_k)
    return;
  k_count = interleaves ? block->k_count : k_count;
  const bool stays = k + k_count < end;
  const int64_t next_k = stays ? k + k_count : at->next_k;
  const uintptr_t scales = (uintptr_t)(stays ? at->scales : at->next_scales);
  for (int64_t offset = get_scales_offset(at, next_k);
       offset <= get_scales_offset(at, next_k + k_count - 1); offset += SENNIT_CACHE_LINE)
    prefetch_to_l1(scales + (uintptr_t)offset);
  const int64_t size = get_data_offset(at, k_count),
                work = work_per_k_iter * (stays ? k_count : end - k) / sennit_get_kr(COMPUTE_TYPE);
  const uintptr_t address = (uintptr_t)(stays ? at->k_groups : at->next_k_groups) +
                            (uintptr_t)get_data_offset(at, next_k);
  const int64_t stride =
      at->is_sparse && stays && !interleaves ? at->k_iter_bytes : SENNIT_CACHE_LINE;
  *prefetch_next =
      create_strided_prefetcher(address, interleaves ? size / PREFETCH_STREAMS : stride,
                                interleaves ? stride : PREFETCH_STREAMS * stride,
                                sennit_divide_up(size, PREFETCH_STREAMS * stride), work);
}

/// The rows of the next tile, of `remaining` that remain. The last two tiles share theirs evenly.
SENNIT_INLINE int64_t count_tile_rows(int64_t remaining, int64_t max) {
  return remaining >= 2 * max ? max : remaining > max ? (remaining + 1) / 2 : remaining;
}

/// From the activations of a tile that ends before row `end` to those of the next: the following
/// rows, or the first ones `slice_bytes` further along K.
SENNIT_INLINE int64_t get_next_tile_offset(const sennit_kernel_params *block, int64_t row,
                                           int64_t end, int64_t slice_bytes) {
  const int64_t row_bytes = block->activations.panel_bytes;
  return end < block->row_count ? (end - row) * row_bytes : slice_bytes - row * row_bytes;
}

/// A chunk of a row need not start at a cache line.
SENNIT_INLINE void prefetch_chunk(uintptr_t address, uintptr_t bytes) {
  SENNIT_UNROLL
  for (uintptr_t offset = 0; offset < bytes; offset += SENNIT_CACHE_LINE)
    prefetch_to_l1(address + offset);
  prefetch_to_l1(address + bytes - 1);
}

/// The result may be in DRAM. So a micro-panel's first slice fetches it for the rows some way
/// beyond each tile's, and then for the first rows of the next micro-panel.
SENNIT_INLINE void prefetch_result(const sennit_kernel_params *block, int64_t column, int64_t row,
                                   int64_t row_count) {
  const int64_t ahead = sennit_min(2 * (int64_t)MR, block->row_count);
  for (int64_t i = row + ahead; i < row + ahead + row_count; ++i) {
    const bool wraps = i >= block->row_count;
    if (wraps && column + NR >= block->column_count)
      return;
    const uintptr_t address =
        (uintptr_t)block->result +
        (uintptr_t)((wraps ? i - block->row_count : i) * block->result_row_bytes +
                    (wraps ? column + NR : column) * block->result_value_bytes);
    if (block->result_value_bytes == 2)
      prefetch_chunk(address, NR_BYTES / 2);
    else
      prefetch_chunk(address, NR_BYTES);
  }
}

/// How many vectors of a micro-panel it takes to fill this many lanes.
SENNIT_INLINE int count_vectors(int64_t lane_count) {
  return (int)sennit_min(sennit_divide_up(lane_count, LANES), NR_VECTORS);
}

/// Calls function(vectors, ...) for a result of count_vectors.
#define SENNIT_WITH_VECTORS(vector_count, function, ...)                                           \
  if ((vector_count) == 1)                                                                         \
    function(1, __VA_ARGS__);                                                                      \
  else if ((vector_count) <= 2 && NR_VECTORS > 2)                                                  \
    function(2, __VA_ARGS__);                                                                      \
  else if ((vector_count) == 3 && NR_VECTORS > 3)                                                  \
    function(3, __VA_ARGS__);                                                                      \
  else                                                                                             \
    function(NR_VECTORS, __VA_ARGS__);

/// A slice's tiles compute `next` = `previous` + their products. Strides are in floats.
typedef struct slice_acc {
  const float *previous;
  float *next;
  int64_t previous_stride;
  int64_t next_stride;
  bool accumulates; ///< What `next` held is added last.
} slice_acc;

SENNIT_INLINE slice_acc get_slice_acc(const sennit_kernel_params *block, int64_t column, int64_t k,
                                      int64_t k_count) {
  static const vec_f32 zeros[NR_VECTORS];
  const bool has_result = column < block->stored_columns;
  const bool stores_result = has_result && k + k_count == block->first_k + block->k_count;
  // Micro-panels that start and finish in this kc block can all use the same memory.
  float *acc = block->acc + (has_result && block->first_k == 0 ? 0 : column);
  return (slice_acc){
      .previous = k > 0 ? acc : (const float *)zeros,
      .next = stores_result ? (float *)block->result + column : acc,
      .previous_stride = k > 0 ? block->acc_stride : 0,
      .next_stride =
          stores_result ? block->result_row_bytes / (int64_t)sizeof(float) : block->acc_stride,
      .accumulates = stores_result && block->accumulates,
  };
}

SENNIT_INLINE void skip_rows(slice_acc *acc, int64_t row_count) {
  acc->previous += row_count * acc->previous_stride;
  acc->next += row_count * acc->next_stride;
}

#endif
