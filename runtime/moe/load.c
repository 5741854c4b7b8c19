// Loads a layer: packs its weights and copies its biases.
#include "moe/layer.h"
#include "pack/parameters.h"
#include "sennit/steps.h"

#include <stdlib.h>
#include <string.h>

static sennit_status copy_floats(sennit_context *context, const sennit_parameters *parameters,
                                 const sennit_moe_parameter *parameter, float **copy) {
  if (!*parameter->name)
    return SENNIT_OK;
  void *data;
  SENNIT_TRY(
      sennit_find_parameter(context, parameters, parameter->name, &parameter->signature, &data));
  int64_t bytes = sizeof **copy;
  for (int64_t i = 0; i < parameter->signature.rank; ++i)
    bytes *= parameter->signature.shape[i].value;
  *copy = sennit_allocate(context, bytes);
  if (!*copy)
    return SENNIT_OUT_OF_MEMORY;
  memcpy(*copy, data, (size_t)bytes);
  return SENNIT_OK;
}

static sennit_status load_projection(sennit_context *context, const sennit_parameters *parameters,
                                     sennit_moe *layer, sennit_projection projection) {
  const sennit_moe_config *config = &layer->config;
  sennit_moe_parameter parts[SENNIT_PART_COUNT];
  for (sennit_part part = 0; part < SENNIT_PART_COUNT; ++part)
    parts[part] = sennit_describe_moe_parameter(config, projection, part);
  if (!*parts[SENNIT_PART_WEIGHT].name)
    return SENNIT_OK;

  const sennit_operand shape = sennit_projection_shape(config, projection);
  sennit_packed_projection *packed = &layer->projections[projection];
  *packed = (sennit_packed_projection){shape.format, shape.rows};
  sennit_named_weights weights = {.format = shape.format};
  if (sennit_moe_quantizes(config, projection))
    packed->format = weights.quantize = config->quantize;
  for (sennit_part part = 0; part < SENNIT_PART_BIAS; ++part) {
    weights.names[part] = *parts[part].name ? parts[part].name : NULL;
    weights.signatures[part] = &parts[part].signature;
  }
  SENNIT_TRY(sennit_named_weights_bytes(context, &weights, &packed->weights.bytes));
  packed->weights.data = sennit_allocate(context, packed->weights.bytes);
  if (!packed->weights.data)
    return SENNIT_OUT_OF_MEMORY;
  SENNIT_TRY(sennit_load_weights(context, parameters, &weights, packed->weights));
  SENNIT_TRY(copy_floats(context, parameters, &parts[SENNIT_PART_BIAS], &packed->bias));
  return copy_floats(context, parameters, &parts[SENNIT_PART_SELECTION_BIAS],
                     &layer->selection_bias);
}

sennit_status sennit_moe_load(sennit_context *context, const sennit_moe_config *config,
                              const sennit_parameters *parameters, sennit_moe **layer) {
  *layer = NULL;
  SENNIT_TRY(sennit_moe_check(context, config));
  sennit_moe *loaded = calloc(1, sizeof *loaded);
  if (!loaded)
    return sennit_fail(context, SENNIT_OUT_OF_MEMORY, "out of memory");
  loaded->config = *config;
  for (sennit_projection projection = 0; projection < SENNIT_PROJECTION_COUNT; ++projection) {
    const sennit_status status = load_projection(context, parameters, loaded, projection);
    if (status != SENNIT_OK) {
      sennit_moe_destroy(loaded);
      return status;
    }
  }
  *layer = loaded;
  return SENNIT_OK;
}

void sennit_moe_destroy(sennit_moe *layer) {
  if (!layer)
    return;
  for (int i = 0; i < SENNIT_PROJECTION_COUNT; ++i) {
    sennit_free(layer->projections[i].weights.data);
    sennit_free(layer->projections[i].bias);
  }
  sennit_free(layer->selection_bias);
  free(layer);
}
