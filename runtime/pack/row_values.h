// Scratch memory for one row of an operand as floats.
#ifndef SENNIT_ROW_VALUES_H
#define SENNIT_ROW_VALUES_H

#include "core/context.h"
#include "format/operand.h"
#include "kernels/kernel.h"

typedef struct sennit_row_values {
  const sennit_row_routines *routines;
  int64_t k_count;
  int64_t capacity; ///< Of each array below, in floats: whole blocks and whole padding.
  float *elements;
  float *scales;
  void *scratch;
} sennit_row_values;

/// Takes scratch memory for rows of `k_count` elements that end up in `format`.
sennit_status sennit_create_row_values(sennit_context *context, const sennit_format *format,
                                       int64_t k_count, sennit_row_values *row);

#endif
