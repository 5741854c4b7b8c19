// Checking the operands that callers describe, and reading and writing their rows.
#ifndef SENNIT_OPERAND_H
#define SENNIT_OPERAND_H

#include "format/types.h"
#include "sennit/steps.h"

/// Checks the format and the shape. `name` is what errors call the operand.
sennit_status sennit_check_operand(sennit_context *context, const char *name,
                                   const sennit_operand *operand);

/// The same, and that its data is present.
sennit_status sennit_check_operand_data(sennit_context *context, const char *name,
                                        const sennit_operand *operand);

/// Checks that the unscaled `source` can be quantized to `format` by `rule`.
sennit_status sennit_check_quantizing(sennit_context *context, const sennit_format *source,
                                      const sennit_format *format, sennit_scale_rule rule);

/// One spelling for each format on rows of `k_count` elements, so that formats can be compared: an
/// unscaled format, or one with a single scale along K, gets one block of a power of two.
sennit_format sennit_canonicalize_format(const sennit_format *format, int64_t k_count);

/// How many scales a row has.
static inline int64_t sennit_count_blocks(const sennit_format *format, int64_t k_count) {
  return format->scale == SENNIT_NONE ? 0 : sennit_divide_up(k_count, format->block_depth);
}

/// The bytes that a row and its share of the scales take.
double sennit_get_row_bytes(const sennit_format *format, int64_t k_count);

/// Equally spaced storage units: a row of elements, of scales or of results.
typedef struct sennit_row {
  char *data;
  int64_t unit_bytes;
  int64_t stride; ///< In units.
  int64_t units;
} sennit_row;

sennit_row sennit_get_element_row(const sennit_operand *operand, int64_t expert, int64_t row);
sennit_row sennit_get_scale_row(const sennit_operand *operand, int64_t expert, int64_t row);

/// Starts to fetch a dense row. The CPU's own prefetchers are too late for rows of a few pages.
static inline void sennit_prefetch_row(sennit_row row) {
  enum { MAX_BYTES = 16 << 10 };
  const int64_t bytes = row.stride == 1 ? sennit_min(row.units * row.unit_bytes, MAX_BYTES) : 0;
  for (int64_t offset = 0; offset < bytes; offset += SENNIT_CACHE_LINE)
    __builtin_prefetch(row.data + offset);
}

/// The zero point of one block of an affine type.
int sennit_get_zero_point(const sennit_operand *operand, int64_t expert, int64_t row,
                          int64_t block);

/// For an operand that has them.
sennit_indices sennit_get_group_indices(const sennit_operand *operand, int64_t expert);

/// The expert's own factor, or 1.
float sennit_get_global_scale(const sennit_operand *operand, int64_t expert);

/// The row's units side by side: in place where they already are, else copied to `scratch`.
const void *sennit_read_row(sennit_row row, void *scratch);

/// Where to put units side by side for sennit_write_row: in place, or else `scratch`.
static inline void *sennit_get_staging_buffer(sennit_row row, void *scratch) {
  return row.stride == 1 ? row.data : scratch;
}
void sennit_write_row(sennit_row row, const void *units);

static inline int64_t sennit_get_index(const sennit_indices *indices, int64_t position) {
  const char *data = indices->data;
  if (indices->type == SENNIT_I32) {
    int32_t value;
    memcpy(&value, data + position * indices->stride * 4, sizeof value);
    return value;
  }
  int64_t value;
  memcpy(&value, data + position * indices->stride * 8, sizeof value);
  return value;
}

#endif
