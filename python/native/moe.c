// MoE layers, loaded from a checkpoint or from arrays.
#include "binding.h"

#include "sennit/generated.h"
#include "sennit/quantize.h"

#include <inttypes.h>

static const char layer_name[] = "sennit.moe";

typedef struct loaded_layer {
  sennit_moe_config config;
  sennit_moe *moe;
} loaded_layer;

static void free_layer(PyObject *capsule) {
  loaded_layer *layer = PyCapsule_GetPointer(capsule, layer_name);
  sennit_moe_destroy(layer->moe);
  PyMem_Free(layer);
}

/// Takes ownership of `layer->moe`.
static PyObject *wrap_layer(const loaded_layer *layer) {
  loaded_layer *stored = PyMem_Malloc(sizeof *stored);
  PyObject *capsule = create_capsule(stored, layer_name, free_layer);
  if (!stored || !capsule) {
    sennit_moe_destroy(layer->moe);
    return NULL;
  }
  *stored = *layer;
  const sennit_moe_config *config = &layer->config;
  return Py_BuildValue("NLLLL", capsule, (long long)config->hidden, (long long)config->width,
                       (long long)config->routing.experts, (long long)config->routing.top_k);
}

typedef struct layer_request {
  const char *path;
  long long index;
  sennit_format quantize;
  sennit_format activations;
  int keeps_shared_expert;
  long long
      top_k; ///< If not 0, the caller routes, and this and `gating` override the checkpoint's.
  sennit_gating gating;
} layer_request;

static void set_activations(sennit_moe_config *config, const sennit_format *format) {
  config->activations = format->element;
  config->activation_block_depth = format->scale ? format->block_depth : 0;
}

static void apply_request(const layer_request *request, sennit_moe_config *config) {
  config->quantize = request->quantize;
  set_activations(config, &request->activations);
  if (!request->keeps_shared_expert)
    config->shared_width = 0;
  if (request->top_k) {
    config->routing.top_k = request->top_k;
    config->routing.groups = config->routing.top_groups = 1;
    config->gating = request->gating;
  }
}

static sennit_status load_from_checkpoint(sennit_context *context, const layer_request *request,
                                          loaded_layer *layer) {
  sennit_checkpoint *checkpoint;
  SENNIT_TRY(sennit_checkpoint_open(context, request->path, &checkpoint));
  sennit_status status =
      sennit_checkpoint_describe_moe(context, checkpoint, request->index, &layer->config);
  apply_request(request, &layer->config);
  const sennit_parameters parameters = sennit_checkpoint_parameters(checkpoint);
  if (status == SENNIT_OK)
    status = sennit_moe_load(context, &layer->config, &parameters, &layer->moe);
  sennit_checkpoint_close(checkpoint);
  return status;
}

static PyObject *open_layer(PyObject *Py_UNUSED(module), PyObject *arguments) {
  layer_request request = {0};
  loaded_layer layer = {0};
  sennit_context *context = get_thread_context();
  if (!context ||
      !PyArg_ParseTuple(arguments, "yLO&O&p|L(fff)", &request.path, &request.index, read_format,
                        &request.quantize, read_format, &request.activations,
                        &request.keeps_shared_expert, &request.top_k, &request.gating.slope,
                        &request.gating.limit, &request.gating.offset))
    return NULL;
  return RUN_WITHOUT_GIL(context, load_from_checkpoint(context, &request, &layer))
             ? wrap_layer(&layer)
             : NULL;
}

/// The router, gate, up and down, as the caller holds them.
enum { PROJECTION_COUNT = SENNIT_DOWN + 1 };

typedef struct source_layer {
  const sennit_moe_config *config;
  sennit_operand weights[PROJECTION_COUNT];
  array biases[PROJECTION_COUNT];
} source_layer;

static bool matches_name(const source_layer *inputs, const char *name, int projection,
                         sennit_part part) {
  return strcmp(name, sennit_describe_moe_parameter(inputs->config, projection, part).name) == 0;
}

static sennit_status view_weights(sennit_context *Py_UNUSED(context), void *source,
                                  const char *name, const sennit_signature *signature,
                                  int64_t expert, sennit_view *view) {
  const source_layer *inputs = source;
  for (int i = 0; i < PROJECTION_COUNT; i++) {
    const sennit_operand *weights = &inputs->weights[i];
    const sennit_view parts[] = {weights->elements, weights->scales, weights->expert_scales,
                                 weights->zero_points, weights->group_indices};
    for (sennit_part part = 0; part < SENNIT_WEIGHT_PART_COUNT; part++)
      if (matches_name(inputs, name, i, part))
        *view = parts[part];
  }
  if (view->data && expert > 0)
    view->data =
        (char *)view->data + expert * view->expert_stride * sennit_type_bytes(signature->type);
  return SENNIT_OK;
}

static bool is_float(sennit_type type) {
  return type == SENNIT_F32 || type == SENNIT_BF16 || type == SENNIT_F16;
}

static bool check_matrix(const char *name, const array *matrix, bool expects_floats, int64_t rows,
                         int64_t columns) {
  const sennit_tensor *tensor = &matrix->tensor;
  if (expects_floats ? !is_float(tensor->type)
                     : tensor->type != SENNIT_I32 && tensor->type != SENNIT_I64)
    return raise_error(PyExc_TypeError, "%s must be %s, not %s", name,
                       expects_floats ? "f32, bf16 or f16" : "i32 or i64",
                       sennit_type_name(tensor->type));
  if (tensor->rank != 2 || tensor->shape[0] != rows || tensor->shape[1] != columns)
    return raise_error(PyExc_ValueError, "%s must be %" PRId64 "x%" PRId64 ", not %s", name, rows,
                       columns, sennit_describe_dense(tensor).text);
  return true;
}

static sennit_operand wrap_as_operand(const array *matrix) {
  const sennit_tensor *tensor = &matrix->tensor;
  return (sennit_operand){
      {tensor->type}, 1, tensor->shape[0], tensor->shape[1], get_strided_view(matrix)};
}

/// A matrix of f32 in the shape of `original`: that array itself if it is dense f32, else scratch
/// memory.
static sennit_status allocate_f32_matrix(sennit_context *context, const array *original,
                                         sennit_operand *result) {
  const int64_t *shape = original->tensor.shape;
  *result =
      (sennit_operand){{SENNIT_F32}, 1, shape[0], shape[1], {original->tensor.data, shape[1], 1}};
  if (original->tensor.type == SENNIT_F32 && is_dense(original))
    return SENNIT_OK;
  return sennit_scratch_array(context, sizeof(float), 2, shape, &result->elements.data);
}

static sennit_status convert_matrix(sennit_context *context, sennit_operand source,
                                    sennit_operand destination) {
  return source.elements.data == destination.elements.data
             ? SENNIT_OK
             : sennit_dequantize(context, &source, &destination);
}

static sennit_status read_f32_matrix(sennit_context *context, const array *matrix,
                                     const float **data) {
  sennit_operand floats;
  SENNIT_TRY(allocate_f32_matrix(context, matrix, &floats));
  *data = floats.elements.data;
  return convert_matrix(context, wrap_as_operand(matrix), floats);
}

static sennit_status find_bias(sennit_context *context, void *source, const char *name,
                               const sennit_signature *Py_UNUSED(signature),
                               sennit_tensor *tensor) {
  const source_layer *inputs = source;
  for (int i = 0; i < PROJECTION_COUNT; i++)
    if (matches_name(inputs, name, i, SENNIT_PART_BIAS))
      return read_f32_matrix(context, &inputs->biases[i], (const float **)&tensor->data);
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "the layer has no '%s'", name);
}

static sennit_status load_from_arrays(sennit_context *context, source_layer *inputs,
                                      loaded_layer *layer) {
  const int64_t mark = sennit_scratch_mark(context);
  const sennit_status status = sennit_moe_load(
      context, &layer->config, &(sennit_parameters){find_bias, inputs, view_weights}, &layer->moe);
  sennit_scratch_release(context, mark);
  return status;
}

static bool check_projection(const source_layer *inputs, sennit_projection projection) {
  const sennit_operand *weights = &inputs->weights[projection];
  const sennit_operand expected = sennit_projection_shape(inputs->config, projection);
  if (weights->experts != expected.experts || weights->rows != expected.rows ||
      weights->depth != expected.depth)
    return raise_error(PyExc_ValueError,
                       "%s must be %" PRId64 "x%" PRId64 "x%" PRId64 " to match gate, not %" PRId64
                       "x%" PRId64 "x%" PRId64,
                       sennit_projection_name(projection), expected.experts, expected.rows,
                       expected.depth, weights->experts, weights->rows, weights->depth);
  const array *bias = &inputs->biases[projection];
  return !bias->tensor.type || check_matrix("a bias", bias, true, expected.experts, expected.rows);
}

static PyObject *create_layer(PyObject *Py_UNUSED(module), PyObject *arguments) {
  loaded_layer layer = {.config.routing = {.scale = 1, .groups = 1, .top_groups = 1}};
  sennit_moe_config *config = &layer.config;
  source_layer inputs = {config};
  PyObject *weights[PROJECTION_COUNT];
  long long top_k;
  int normalize;
  sennit_format activations;
  sennit_context *context = get_thread_context();
  if (!context ||
      !PyArg_ParseTuple(
          arguments, "(OOOO)(O&O&O&)Lp(fff)O&O&", &weights[SENNIT_ROUTER], &weights[SENNIT_GATE],
          &weights[SENNIT_UP], &weights[SENNIT_DOWN], read_array, &inputs.biases[SENNIT_GATE],
          read_array, &inputs.biases[SENNIT_UP], read_array, &inputs.biases[SENNIT_DOWN], &top_k,
          &normalize, &config->gating.slope, &config->gating.limit, &config->gating.offset,
          read_format, &config->quantize, read_format, &activations))
    return NULL;
  set_activations(config, &activations);
  for (sennit_projection i = 0; i < (int)PROJECTION_COUNT; i++) {
    if (!read_operand(weights[i], sennit_projection_name(i), &inputs.weights[i]))
      return NULL;
    const sennit_operand *operand = &inputs.weights[i];
    config->projections[i] =
        (sennit_projection_config){.format = operand->format,
                                   .has_factor = operand->expert_scales.data,
                                   .has_bias = inputs.biases[i].tensor.type != SENNIT_NONE,
                                   .has_zero_points = operand->zero_points.data,
                                   .has_group_indices = operand->group_indices.data};
  }
  config->hidden = inputs.weights[SENNIT_GATE].depth;
  config->width = inputs.weights[SENNIT_GATE].rows;
  config->routing.experts = inputs.weights[SENNIT_GATE].experts;
  config->routing.top_k = top_k;
  config->routing.normalize = normalize;
  for (sennit_projection i = 0; i < (int)PROJECTION_COUNT; i++)
    if (!check_projection(&inputs, i))
      return NULL;
  return RUN_WITHOUT_GIL(context, load_from_arrays(context, &inputs, &layer)) ? wrap_layer(&layer)
                                                                              : NULL;
}

static sennit_status read_ids(sennit_context *context, const array *ids, const int32_t **data) {
  const int64_t *shape = ids->tensor.shape;
  int32_t *next;
  SENNIT_TRY(sennit_scratch_array(context, sizeof *next, 2, shape, (void **)&next));
  *data = next;
  for (int64_t token = 0; token < shape[0]; token++)
    for (int64_t slot = 0; slot < shape[1]; slot++) {
      const int64_t offset = token * ids->strides[0] + slot * ids->strides[1];
      const int64_t id = ids->tensor.type == SENNIT_I32
                             ? ((const int32_t *)ids->tensor.data)[offset]
                             : ((const int64_t *)ids->tensor.data)[offset];
      if (id != (int32_t)id)
        return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "there is no expert %" PRId64, id);
      *next++ = (int32_t)id;
    }
  return SENNIT_OK;
}

typedef struct array_batch {
  array input, output, ids, weights;
} array_batch;

static sennit_status run_batch(sennit_context *context, const sennit_moe *moe,
                               const array_batch *inputs) {
  sennit_operand output;
  SENNIT_TRY(allocate_f32_matrix(context, &inputs->output, &output));
  sennit_batch batch = {.tokens = output.rows, .output = output.elements.data};
  SENNIT_TRY(read_f32_matrix(context, &inputs->input, &batch.input));
  if (inputs->ids.tensor.type) {
    SENNIT_TRY(read_ids(context, &inputs->ids, &batch.ids));
    SENNIT_TRY(read_f32_matrix(context, &inputs->weights, &batch.weights));
  }
  SENNIT_TRY(sennit_moe_run(context, moe, &batch));
  return convert_matrix(context, output, wrap_as_operand(&inputs->output));
}

static PyObject *run_layer(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *capsule;
  array_batch batch;
  sennit_context *context = get_thread_context();
  if (!context ||
      !PyArg_ParseTuple(arguments, "OO&O&O&O&", &capsule, read_array, &batch.input, read_array,
                        &batch.ids, read_array, &batch.weights, read_array, &batch.output))
    return NULL;
  const loaded_layer *layer = PyCapsule_GetPointer(capsule, layer_name);
  const int64_t tokens = batch.input.tensor.shape[0];
  if (!layer || !check_matrix("x", &batch.input, true, tokens, layer->config.hidden) ||
      !check_matrix("out", &batch.output, true, tokens, layer->config.hidden))
    return NULL;
  const int64_t top_k = layer->config.routing.top_k;
  if ((batch.ids.tensor.type || batch.weights.tensor.type) &&
      !(check_matrix("ids", &batch.ids, false, tokens, top_k) &&
        check_matrix("weights", &batch.weights, true, tokens, top_k)))
    return NULL;
  const int64_t mark = sennit_scratch_mark(context);
  const bool success = RUN_WITHOUT_GIL(context, run_batch(context, layer->moe, &batch));
  sennit_scratch_release(context, mark);
  return create_none_if(success);
}

PyMethodDef moe_functions[] = {
    {"open_layer", open_layer, METH_VARARGS},
    {"create_layer", create_layer, METH_VARARGS},
    {"run_layer", run_layer, METH_VARARGS},
    {NULL},
};
