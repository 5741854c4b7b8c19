// Reading weights as the caller stores them, in nc blocks.
#ifndef SENNIT_UNPACKED_H
#define SENNIT_UNPACKED_H

#include "format/operand.h"
#include "pack/packed.h"

static inline bool sennit_is_k_major(const sennit_operand *weights) {
  return weights->elements.depth_stride != 1;
}

/// Whether the weights are [N,K] or [K,N], as a sennit_unpacked_weights must be.
bool sennit_has_dense_rows(const sennit_operand *weights);

sennit_unpacked_weights sennit_get_unpacked_columns(const sennit_operand *weights, int64_t expert,
                                                    int64_t first, int64_t count);

/// How many of `column_count` to take down all of K at a time. It is a multiple of `width`.
int64_t sennit_choose_source_nc(const sennit_operand *weights, int64_t column_count, int64_t width);

/// Fewer columns of [K,N] weights are too short a run of memory for the prefetchers.
int64_t sennit_get_min_columns(const sennit_operand *weights);

/// With fewer columns than this to an item, [K,N] weights would be read in short chunks. It leaves
/// an item for each thread.
int64_t sennit_get_min_item_columns(const sennit_operand *weights, int64_t threads);

#endif
