// Copies the routed experts of a checkpoint's MoE layer into Python objects, as they are stored.
#include "binding.h"

typedef struct stored_layer {
  sennit_context *context;
  sennit_parameters parameters;
  sennit_moe_config config;
} stored_layer;

/// Returns (type, shape) and the bytes of one parameter, or None if the layer lacks it.
static PyObject *copy_part(const stored_layer *layer, sennit_projection projection,
                           sennit_part part) {
  const sennit_moe_parameter parameter =
      sennit_describe_moe_parameter(&layer->config, projection, part);
  if (!*parameter.name)
    Py_RETURN_NONE;
  sennit_tensor tensor = sennit_signature_tensor(&parameter.signature);
  const sennit_parameters *parameters = &layer->parameters;
  if (!RUN_WITHOUT_GIL(layer->context,
                       parameters->find(layer->context, parameters->source, parameter.name,
                                        &parameter.signature, &tensor)))
    return NULL;
  // Signatures have no unsigned types.
  if (tensor.type == SENNIT_I8 &&
      sennit_is_weight_only(layer->config.projections[projection].format.element))
    tensor.type = SENNIT_U8;
  return Py_BuildValue("Ny#", describe_tensor(&tensor), tensor.data,
                       (Py_ssize_t)sennit_dense_bytes(&tensor));
}

static PyObject *copy_projection(const stored_layer *layer, sennit_projection projection) {
  PyObject *parts = PyTuple_New(SENNIT_WEIGHT_PART_COUNT);
  for (sennit_part part = 0; parts && part < SENNIT_WEIGHT_PART_COUNT; part++) {
    PyObject *copy = copy_part(layer, projection, part);
    if (!copy || PyTuple_SetItem(parts, part, copy) != 0)
      Py_CLEAR(parts);
  }
  const sennit_format *format = &layer->config.projections[projection].format;
  return Py_BuildValue("(szLL)N", sennit_type_name(format->element),
                       format->scale ? sennit_type_name(format->scale) : NULL,
                       (long long)format->block_rows, (long long)format->block_depth, parts);
}

static PyObject *read_projection(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path, *name;
  long long layer_index;
  sennit_context *context = get_thread_context();
  if (!context || !PyArg_ParseTuple(arguments, "yLs", &path, &layer_index, &name))
    return NULL;
  sennit_projection projection = SENNIT_GATE;
  while (sennit_is_routed(projection) && strcmp(name, sennit_projection_name(projection)) != 0)
    projection++;
  if (!sennit_is_routed(projection))
    return PyErr_Format(PyExc_ValueError, "the projection must be gate, up or down, not %s", name);
  sennit_checkpoint *checkpoint;
  if (!RUN_WITHOUT_GIL(context, sennit_checkpoint_open(context, path, &checkpoint)))
    return NULL;
  stored_layer layer = {context, sennit_checkpoint_parameters(checkpoint)};
  PyObject *result = NULL;
  if (RUN_WITHOUT_GIL(
          context, sennit_checkpoint_describe_moe(context, checkpoint, layer_index, &layer.config)))
    result = copy_projection(&layer, projection);
  sennit_checkpoint_close(checkpoint);
  return result;
}

PyMethodDef checkpoint_functions[] = {
    {"read_projection", read_projection, METH_VARARGS},
    {NULL},
};
