// Walking several vectors of weight columns down K at once, as the kernels for few rows do.
#ifndef SENNIT_GENERIC_STREAMS_H
#define SENNIT_GENERIC_STREAMS_H

#include "kernels/generic/prefetch.h"
#include "kernels/generic/scales.h"

/// As many as the registers for sums allow, in whole micro-panels.
SENNIT_INLINE int count_streams(int row_count) {
  return GEMV_VECTORS * row_count <= GEMV_ACC ? GEMV_VECTORS : NR_VECTORS;
}

/// How many of those have their sums in registers at a time.
SENNIT_INLINE int count_live_vectors(int row_count) {
  return count_streams(row_count) * row_count <= GEMV_ACC ? count_streams(row_count) : 2;
}

typedef struct weight_streams {
  const char *k_groups[GEMV_VECTORS / NR_VECTORS]; ///< Of each micro-panel, at k = 0.
  const char *scales[GEMV_VECTORS / NR_VECTORS];
  int64_t k_iter_bytes;
  int64_t next_panels_bytes;
  int64_t distance;
  int64_t switch_offset; ///< From here, prefetches are for the next panels,
  int64_t gap_bytes;     ///< and skip this much.
  bool joins_scales;     ///< The scales are fetched in the stream of the k-groups.
  bool interleaves;
} weight_streams;

/// Micro-panels past the block's last repeat it, and are not stored.
SENNIT_INLINE weight_streams open_streams(int vector_count, const sennit_kernel_params *block,
                                          int64_t column) {
  const sennit_panels *panels = &block->weights.panels;
  weight_streams streams = {.k_iter_bytes = panels->width * 4,
                            .interleaves = block->interleaves_reads,
                            .next_panels_bytes =
                                sennit_divide_up((int64_t)vector_count * LANES, panels->width) *
                                panels->panel_bytes};
  // A jump restarts the CPU's own prefetcher. So the stream runs on through the next panel's
  // scales. It gains on the k-groups meanwhile, and so starts nearer to them.
  const int64_t scales_bytes = block->weights.scales_bytes;
  streams.joins_scales =
      !streams.interleaves &&
      panels->width * sennit_get_unit_bytes(block->weights.scale) <= SENNIT_CACHE_LINE;
  streams.distance =
      IN_ORDER_DISTANCE -
      (streams.joins_scales ? sennit_min(scales_bytes / 3, IN_ORDER_DISTANCE / 2) : 0);
  streams.switch_offset = sennit_get_data_bytes(panels) - streams.distance;
  streams.gap_bytes = streams.next_panels_bytes - sennit_get_data_bytes(panels) -
                      (streams.joins_scales ? scales_bytes : 0);
  const int64_t last = (block->column_count - 1) / NR * NR;
  SENNIT_UNROLL
  for (int64_t micropanel = 0; micropanel < vector_count / NR_VECTORS; ++micropanel) {
    const int64_t first = sennit_min(column + micropanel * NR, last);
    streams.k_groups[micropanel] = sennit_get_k_group(panels, first, 0);
    streams.scales[micropanel] = sennit_get_scales(&block->weights, first);
  }
  return streams;
}

/// Keeps pace with the k-groups and the scales that have been used.
SENNIT_INLINE uintptr_t prefetch_distance(const weight_streams *streams, int64_t data_offset,
                                          int64_t scale_offset) {
  const int64_t lead = streams->joins_scales ? scale_offset : 0;
  const bool wraps = data_offset + lead >= streams->switch_offset;
  return (uintptr_t)(streams->distance + lead + (wraps ? streams->gap_bytes : 0));
}

/// A k-iteration's k-groups of `vector`, which is one of `at_once` that are read together.
SENNIT_INLINE const char *stream_k_groups(const weight_streams *streams, int vector, int at_once,
                                          int64_t k_iter, int64_t scale_offset) {
  const int together = at_once < NR_VECTORS ? at_once : NR_VECTORS;
  const int64_t offset = k_iter * streams->k_iter_bytes;
  const char *address = streams->k_groups[vector / NR_VECTORS] + offset +
                        (int64_t)(vector % NR_VECTORS) * VECTOR_BYTES;
  if (vector % together == 0)
    prefetch_ahead(
        streams->interleaves, address, prefetch_distance(streams, offset, scale_offset),
        (uintptr_t)sennit_divide_up((int64_t)together * VECTOR_BYTES, SENNIT_CACHE_LINE));
  return address;
}

/// For the k-groups before `next_k_iter`.
SENNIT_INLINE vec_f32 stream_scales(const weight_streams *streams, int vector, sennit_type type,
                                    int64_t next_k_iter, int64_t offset) {
  const char *address = streams->scales[vector / NR_VECTORS] + offset;
  if (vector % NR_VECTORS == 0) {
    prefetch_ahead(streams->interleaves, address, 8 * SENNIT_CACHE_LINE, 1);
    const int64_t data_offset = next_k_iter * streams->k_iter_bytes;
    prefetch_to_l1(streams->joins_scales
                       ? (uintptr_t)(streams->k_groups[vector / NR_VECTORS] + data_offset) +
                             prefetch_distance(streams, data_offset, offset)
                       : (uintptr_t)address + (uintptr_t)streams->next_panels_bytes);
  }
  return load_micropanel_scales(type, address, vector % NR_VECTORS);
}

SENNIT_INLINE void store_totals(int row_count, int vector_count, const sennit_kernel_params *block,
                                int64_t column, vec_f32 totals[GEMV_MR][GEMV_VECTORS]) {
  SENNIT_UNROLL
  for (int64_t v = 0; v < vector_count; ++v) {
    if (column + v * LANES >= block->column_count)
      break;
    SENNIT_UNROLL
    for (int row = 0; row < row_count; ++row) {
      float *out = block->acc + row * block->acc_stride + column + v * LANES;
      store_f32(out, block->first_k ? load_f32(out) + totals[row][v] : totals[row][v]);
    }
  }
}

#endif
