// One part of one expert as a matrix within a checkpoint's tensor.
#ifndef SENNIT_MODELS_MATRIX_H
#define SENNIT_MODELS_MATRIX_H

#include "models/layer.h"

typedef struct part_id {
  sennit_projection projection;
  sennit_part part;
  int64_t expert;
} part_id;

/// A vector is one column.
typedef struct stored_matrix {
  const stored_tensor *source;
  sennit_type type;
  int64_t row_count, column_count; ///< In storage units.
  sennit_view view; ///< Of GGUF blocks or packed integers that need unpacking, the stored data.
} stored_matrix;

static inline bool sennit_is_unquantized(sennit_type type) {
  return type == SENNIT_F32 || type == SENNIT_BF16 || type == SENNIT_F16;
}

/// The number of values in a row.
static inline int64_t sennit_get_matrix_k(const stored_matrix *matrix) {
  const sennit_storage_block block = sennit_get_storage_block(matrix->type);
  return matrix->column_count / block.unit_count * block.value_count;
}

/// Only the affine types have bf16 scales. For the others, those are converted to f32.
static inline sennit_type sennit_get_scale_type(sennit_type element, sennit_type stored) {
  return stored == SENNIT_BF16 && !sennit_is_weight_only(element) ? SENNIT_F32 : stored;
}

/// Finds all stored rows of a part. The projection's row map selects from them.
sennit_status sennit_open_matrix(sennit_context *context, const stored_layer *layer, part_id id,
                                 stored_matrix *matrix);

#endif
