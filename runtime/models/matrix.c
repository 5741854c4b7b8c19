// Finds one part of one expert as a matrix within a checkpoint's tensor.
#include "models/matrix.h"

#include "io/gguf.h"
#include "models/integer_layouts.h"
#include "models/tensor_names.h"

#include <inttypes.h>
#include <string.h>

/// The type of the values that a tensor holds as `part`, or SENNIT_NONE.
static sennit_type get_part_type(const stored_layer *layer, const stored_tensor *stored,
                                 part_id id) {
  const sennit_part part = id.part;
  const weight_scheme *integers = &layer->projections[id.projection].integers;
  const sennit_type type = stored->tensor.type;
  if (stored->block && part <= SENNIT_PART_SCALES)
    return part == SENNIT_PART_WEIGHT ? stored->block->element : stored->block->scale;
  if (part == SENNIT_PART_GROUP_INDICES)
    return type == SENNIT_I32 ? type : SENNIT_NONE;
  if (integers->bits && (part == SENNIT_PART_WEIGHT || part == SENNIT_PART_ZERO_POINTS)) {
    const bool is_packed = type == SENNIT_I32 && integers->layout != LAYOUT_PLAIN;
    if (!is_packed && (type != SENNIT_I8 || sennit_is_k_major(integers->layout) ||
                       (part == SENNIT_PART_WEIGHT && integers->bits != 8)))
      return SENNIT_NONE;
    return part == SENNIT_PART_ZERO_POINTS ? SENNIT_U8
           : integers->bits == 4           ? SENNIT_U4_AFFINE
                                           : SENNIT_U8_AFFINE;
  }
  if (sennit_is_unquantized(type))
    return type;
  if (integers->bits)
    return SENNIT_NONE;
  if (part == SENNIT_PART_WEIGHT) {
    if (type == SENNIT_U8 || type == SENNIT_E2M1_PAIRS ||
        (type == SENNIT_I8 && layer->quantization.stores_fp4_as_int8))
      return SENNIT_E2M1_PAIRS;
    return type == SENNIT_E4M3 || type == SENNIT_E5M2 || type == SENNIT_I8 ? type : SENNIT_NONE;
  }
  if (part == SENNIT_PART_SCALES && (type == SENNIT_U8 || type == SENNIT_E8M0))
    return SENNIT_E8M0;
  return part == SENNIT_PART_SCALES && type == SENNIT_E4M3 ? type : SENNIT_NONE;
}

/// Turns a dense matrix of values into a view of the elements or the scales in its GGUF blocks.
static void view_blocks(const gguf_block *block, sennit_part part, stored_matrix *matrix) {
  const int64_t k = matrix->column_count, block_count = k / block->value_count;
  const int64_t stride = block->bytes / sennit_type_bytes(matrix->type);
  const sennit_storage_block storage = sennit_get_storage_block(block->element);
  matrix->column_count = part == SENNIT_PART_SCALES ? block_count * block->scale_count
                                                    : k / storage.value_count * storage.unit_count;
  matrix->view = (sennit_view){matrix->view.data, block_count * stride, block->unpack ? stride : 1};
}

sennit_status sennit_open_matrix(sennit_context *context, const stored_layer *layer, part_id id,
                                 stored_matrix *matrix) {
  const stored_projection *projection = &layer->projections[id.projection];
  const name_pattern *pattern = &projection->names[id.part];
  stored_tensor *stored;
  SENNIT_TRY(sennit_find_tensor(context, layer->checkpoint,
                                sennit_format_expert_name(pattern, id.expert).text, &stored));
  const sennit_tensor *tensor = &stored->tensor;
  *matrix = (stored_matrix){stored, get_part_type(layer, stored, id), 1, 1};
  if (matrix->type == SENNIT_NONE)
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, stored, "has the unsupported type %s",
                                 stored->type_name);

  // A scalar applies to all experts.
  const bool is_scalar = tensor->rank == 0 || (tensor->rank == 1 && tensor->shape[0] == 1);
  const bool is_stacked =
      sennit_is_routed(id.projection) && !strchr(pattern->text, '*') && !is_scalar;
  if (is_stacked && tensor->shape[0] != layer->config.routing.experts)
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, stored,
                                 "has %" PRId64 " experts, but the router has %" PRId64,
                                 tensor->shape[0], layer->config.routing.experts);
  for (int64_t axis = is_stacked; axis < tensor->rank; axis++)
    *(axis == is_stacked ? &matrix->row_count : &matrix->column_count) *= tensor->shape[axis];
  if (matrix->row_count == 0 || matrix->column_count == 0)
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, stored, "is empty");
  if (stored->block && tensor->rank < is_stacked + 2)
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, stored, "is not a matrix");
  if (projection->integers.layout == LAYOUT_AWQ && id.part == SENNIT_PART_WEIGHT &&
      matrix->row_count % 8)
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, stored,
                                 "has a K of %" PRId64 ", but AWQ needs a multiple of 8",
                                 matrix->row_count);
  matrix->view = (sennit_view){tensor->data, matrix->column_count, 1};
  if (stored->block)
    view_blocks(stored->block, id.part, matrix);
  const int64_t unit_bytes = sennit_type_bytes(stored->block ? matrix->type : tensor->type);
  if (is_stacked)
    matrix->view.data =
        (char *)tensor->data + id.expert * matrix->row_count * matrix->view.row_stride * unit_bytes;
  if (projection->integers.bits)
    sennit_reshape_integers(projection, id.part, matrix);

  if (id.part != SENNIT_PART_WEIGHT || !projection->is_transposed)
    return SENNIT_OK;
  if (!sennit_is_unquantized(matrix->type))
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, stored,
                                 "is both transposed and quantized, which is not supported");
  const sennit_view transposed = {matrix->view.data, 1, matrix->column_count};
  *matrix =
      (stored_matrix){stored, matrix->type, matrix->column_count, matrix->row_count, transposed};
  return SENNIT_OK;
}
