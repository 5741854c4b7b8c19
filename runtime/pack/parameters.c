// Finds parameters, and packs weights from them one expert at a time.
#include "pack/parameters.h"

#include "format/affine.h"
#include "sennit/quantize.h"

enum { ELEMENTS, SCALES, GLOBAL_SCALE, ZERO_POINTS, GROUP_INDICES, PART_COUNT };

sennit_tensor sennit_signature_tensor(const sennit_signature *signature) {
  sennit_tensor tensor = {.type = signature->type, .rank = signature->rank};
  for (int64_t i = 0; i < signature->rank; ++i)
    tensor.shape[i] = signature->shape[i].value;
  return tensor;
}

static sennit_status fail_without_parameters(sennit_context *context, const char *name) {
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "the program needs the parameter '%s', but none were given", name);
}

sennit_status sennit_find_parameter(sennit_context *context, const sennit_parameters *parameters,
                                    const char *name, const sennit_signature *signature,
                                    void **data) {
  if (!parameters)
    return fail_without_parameters(context, name);
  sennit_tensor tensor = sennit_signature_tensor(signature);
  SENNIT_TRY(parameters->find(context, parameters->source, name, signature, &tensor));
  *data = tensor.data;
  return SENNIT_OK;
}

/// The shape and the packed format of the weights, without data.
static sennit_operand describe_weights(const sennit_named_weights *weights) {
  const sennit_tensor elements = sennit_signature_tensor(weights->signatures[ELEMENTS]);
  const int64_t *matrix = elements.shape + (elements.rank == 3);
  const sennit_storage_block block = sennit_get_storage_block(weights->format.element);
  return (sennit_operand){
      .format = weights->quantize.element ? weights->quantize : weights->format,
      .experts = elements.rank == 3 ? elements.shape[0] : 1,
      .rows = matrix[weights->transposed],
      .depth = matrix[!weights->transposed] / block.unit_count * block.value_count,
  };
}

sennit_status sennit_named_weights_bytes(sennit_context *context,
                                         const sennit_named_weights *weights, int64_t *bytes) {
  sennit_operand operand = describe_weights(weights);
  // The packed size may depend on whether these parts exist, but never on their data.
  if (!weights->quantize.element) {
    operand.zero_points.data = (void *)weights->names[ZERO_POINTS];
    operand.group_indices.data = (void *)weights->names[GROUP_INDICES];
  }
  return sennit_packed_weights_bytes(context, &operand, bytes);
}

sennit_status sennit_check_matrix(sennit_context *context, const char *name,
                                  const sennit_operand *weights) {
  SENNIT_TRY(sennit_check_operand(context, name, weights));
  return sennit_check_group_indices(context, name, weights, 1);
}

typedef struct weight_loader {
  sennit_context *context;
  const sennit_parameters *parameters;
  const sennit_named_weights *weights;
  void *dense_parts[PART_COUNT]; ///< The parts that `find` has returned.
} weight_loader;

static sennit_status view_part(weight_loader *loader, int part, int64_t expert, sennit_view *view) {
  const sennit_parameters *parameters = loader->parameters;
  const char *name = loader->weights->names[part];
  const sennit_signature *signature = loader->weights->signatures[part];
  const bool has_experts = loader->weights->signatures[ELEMENTS]->rank == 3;
  if (name && parameters->view && !loader->dense_parts[part])
    SENNIT_TRY(parameters->view(loader->context, parameters->source, name, signature,
                                has_experts ? expert : -1, view));
  if (!name || view->data)
    return SENNIT_OK;
  if (!loader->dense_parts[part])
    SENNIT_TRY(sennit_find_parameter(loader->context, parameters, name, signature,
                                     &loader->dense_parts[part]));
  const int64_t row_count = part == GLOBAL_SCALE || part == GROUP_INDICES
                                ? 1
                                : signature->shape[signature->rank - 2].value;
  const int64_t column_count =
      part == GLOBAL_SCALE ? 1 : signature->shape[signature->rank - 1].value;
  const int64_t offset = expert * row_count * column_count * sennit_type_bytes(signature->type);
  *view =
      (sennit_view){offset ? (char *)loader->dense_parts[part] + offset : loader->dense_parts[part],
                    column_count, 1};
  return SENNIT_OK;
}

/// Converts `matrix` to `format`, in scratch memory.
static sennit_status convert_matrix(const weight_loader *loader, sennit_format format,
                                    sennit_operand *matrix) {
  sennit_context *context = loader->context;
  sennit_operand result = {format, 1, matrix->rows, matrix->depth};
  const int64_t column_count = sennit_count_units(format.element, result.depth);
  const int64_t block_count = sennit_count_blocks(&format, result.depth);
  result.elements = (sennit_view){NULL, column_count, 1};
  result.scales = (sennit_view){NULL, block_count, 1};
  SENNIT_TRY(sennit_scratch_array(context, sennit_type_bytes(format.element), 2,
                                  (int64_t[]){result.rows, column_count}, &result.elements.data));
  if (format.scale == SENNIT_NONE) {
    SENNIT_TRY(sennit_dequantize(context, matrix, &result));
  } else {
    SENNIT_TRY(sennit_scratch_array(context, sennit_type_bytes(format.scale), 2,
                                    (int64_t[]){result.rows, block_count}, &result.scales.data));
    if (sennit_format_is_nvfp4(&format))
      SENNIT_TRY(sennit_scratch_array(context, sizeof(float), 0, NULL, &result.expert_scales.data));
    SENNIT_TRY(sennit_quantize(context, matrix, loader->weights->rule, &result));
  }
  *matrix = result;
  return SENNIT_OK;
}

static sennit_status load_expert(weight_loader *loader, int64_t expert, sennit_buffer packed) {
  const sennit_named_weights *weights = loader->weights;
  const sennit_operand stack = describe_weights(weights);
  sennit_operand matrix = {weights->format, 1, stack.rows, stack.depth};
  SENNIT_TRY(view_part(loader, ELEMENTS, expert, &matrix.elements));
  SENNIT_TRY(view_part(loader, SCALES, expert, &matrix.scales));
  SENNIT_TRY(view_part(loader, GLOBAL_SCALE, expert, &matrix.expert_scales));
  SENNIT_TRY(view_part(loader, ZERO_POINTS, expert, &matrix.zero_points));
  SENNIT_TRY(view_part(loader, GROUP_INDICES, expert, &matrix.group_indices));
  SENNIT_TRY(
      sennit_check_group_indices(loader->context, weights->names[GROUP_INDICES], &matrix, 1));
  if (weights->transposed)
    matrix.elements = (sennit_view){matrix.elements.data, matrix.elements.depth_stride,
                                    matrix.elements.row_stride};
  if (weights->quantize.element && !sennit_is_plain_float(matrix.format.element))
    SENNIT_TRY(convert_matrix(loader, (sennit_format){SENNIT_F32}, &matrix));
  if (weights->quantize.element)
    SENNIT_TRY(convert_matrix(loader, weights->quantize, &matrix));
  matrix.experts = stack.experts;
  return sennit_pack_expert(loader->context, &matrix, expert, packed);
}

sennit_status sennit_load_weights(sennit_context *context, const sennit_parameters *parameters,
                                  const sennit_named_weights *weights, sennit_buffer packed) {
  if (!parameters)
    return fail_without_parameters(context, weights->names[ELEMENTS]);
  const sennit_operand stack = describe_weights(weights);
  if (stack.experts == 0)
    return sennit_pack_weights(context, &stack, packed);
  weight_loader loader = {context, parameters, weights};
  const int64_t mark = sennit_scratch_mark(context);
  for (int64_t expert = 0; expert < stack.experts; ++expert) {
    const sennit_status status = load_expert(&loader, expert, packed);
    sennit_scratch_release(context, mark);
    SENNIT_TRY(status);
    if (parameters->release)
      parameters->release(parameters->source, weights->names[ELEMENTS], expert + 1, stack.experts);
  }
  return SENNIT_OK;
}
