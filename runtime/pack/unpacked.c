// Reading weights as the caller stores them, in nc blocks.
#include "pack/unpacked.h"

/// [K,N] weights are read a chunk of each row at a time, and memory is slow with short chunks.
enum { MIN_CHUNK_BYTES = 256, NC_BLOCK_CHUNK_BYTES = 4096 };
/// The scales of a column block of [N,K] weights should stay in the L1 cache.
enum { NC_BLOCK_ELEMENTS = 1 << 19, MAX_NC_BLOCK_COLUMNS = 1024 };

bool sennit_has_dense_rows(const sennit_operand *weights) {
  return weights->format.element != SENNIT_F64 && weights->depth > 0 &&
         !sennit_is_affine(weights->format.element) &&
         (!sennit_is_k_major(weights) || weights->elements.row_stride == 1);
}

sennit_unpacked_weights sennit_get_unpacked_columns(const sennit_operand *weights, int64_t expert,
                                                    int64_t first, int64_t count) {
  const sennit_row row = sennit_get_element_row(weights, expert, first);
  const int64_t stride = sennit_is_k_major(weights) ? row.stride : weights->elements.row_stride;
  return (sennit_unpacked_weights){
      weights->format.element, sennit_is_k_major(weights), row.data, stride * row.unit_bytes, count,
      weights->depth};
}

/// How many columns it takes to read this many bytes in a run.
static int64_t count_chunk_columns(const sennit_operand *weights, int64_t bytes) {
  return sennit_is_k_major(weights) ? bytes / sennit_type_bytes(weights->format.element) : 1;
}

int64_t sennit_choose_source_nc(const sennit_operand *weights, int64_t column_count,
                                int64_t width) {
  const int64_t max =
      sennit_is_k_major(weights)
          ? count_chunk_columns(weights, NC_BLOCK_CHUNK_BYTES)
          : sennit_min(NC_BLOCK_ELEMENTS / sennit_max(weights->depth, 1), MAX_NC_BLOCK_COLUMNS);
  return sennit_split_evenly(column_count, max, width);
}

int64_t sennit_get_min_columns(const sennit_operand *weights) {
  return count_chunk_columns(weights, MIN_CHUNK_BYTES);
}

int64_t sennit_get_min_item_columns(const sennit_operand *weights, int64_t threads) {
  const int64_t column_count = sennit_max(weights->rows, 1);
  const int64_t rounds =
      sennit_divide_up(column_count, threads * count_chunk_columns(weights, NC_BLOCK_CHUNK_BYTES));
  return sennit_max(sennit_divide_up(column_count, threads * rounds),
                    sennit_get_min_columns(weights));
}
