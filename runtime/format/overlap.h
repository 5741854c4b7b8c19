// Rejects calls whose outputs share memory with their other arguments.
#ifndef SENNIT_OVERLAP_H
#define SENNIT_OVERLAP_H

#include "sennit/context.h"

/// The bytes that an argument covers. It is empty if `data` is NULL or a count is 0.
typedef struct sennit_footprint {
  const char *name;
  const void *data;
  int64_t unit_bytes;
  int64_t counts[3];
  int64_t strides[3]; ///< In units.
} sennit_footprint;

static inline sennit_footprint sennit_get_array_footprint(const char *name, const void *data,
                                                          int64_t unit_bytes, int64_t count) {
  return (sennit_footprint){name, data, unit_bytes, {count, 1, 1}, {1}};
}

static inline sennit_footprint sennit_get_index_footprint(const char *name,
                                                          const sennit_indices *list) {
  return (sennit_footprint){
      name, list->data, sennit_type_bytes(list->type), {list->count, 1, 1}, {list->stride}};
}

enum { SENNIT_OPERAND_VIEWS = 5 };

/// Writes those of a valid operand's views, in the order of its fields.
void sennit_get_operand_footprints(const char *name, const sennit_operand *operand,
                                   sennit_footprint footprints[SENNIT_OPERAND_VIEWS]);

/// Views that interleave, such as two column ranges of one matrix, do not overlap.
bool sennit_has_overlap(const sennit_footprint *first, const sennit_footprint *second);

/// Fails if one of the first `output_count` footprints overlaps itself or any other.
sennit_status sennit_check_overlap(sennit_context *context, const sennit_footprint *footprints,
                                   int output_count, int count);

#endif
