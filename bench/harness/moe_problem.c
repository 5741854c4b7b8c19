// Generates the weights of an MoE layer, and provides them as parameters.
#include "harness/moe_problem.h"

#include "harness/command_line.h"
#include "harness/operands.h"
#include "sennit/steps.h"

#include <math.h>
#include <string.h>

static sennit_moe_config find_config(const char *model) {
  const bool is_gpt_oss = strcmp(model, "gpt-oss-20b") == 0;
  const list sizes = split_list(is_gpt_oss                            ? "2880x2880x32x4"
                                : strcmp(model, "qwen3-30b-a3b") == 0 ? "2048x768x128x8"
                                                                      : model,
                                "x");
  if (sizes.count != 4)
    errx(1, "unknown model '%s' (see --help)", model);
  sennit_moe_config config = {.hidden = parse_count(sizes.items[0]),
                              .width = parse_count(sizes.items[1]),
                              .routing = {parse_count(sizes.items[2]), parse_count(sizes.items[3]),
                                          SENNIT_SCORE_SOFTMAX, true, 1, 1, 1},
                              .gating =
                                  is_gpt_oss ? gpt_oss_gating : (sennit_gating){1, INFINITY, 0}};
  if (config.hidden % 32 || config.width % 32)
    errx(1, "the hidden size and the width of '%s' must be multiples of 32", model);
  for (int i = 0; i <= SENNIT_DOWN; i++)
    config.projections[i] = (sennit_projection_config){
        find_format(i == SENNIT_ROUTER ? "f32" : "mxfp4"), .has_bias = is_gpt_oss};
  return config;
}

moe_problem make_layer(sennit_context *context, const char *model) {
  moe_problem layer = {{.context = context}, find_config(model)};
  for (sennit_projection i = 0; i <= SENNIT_DOWN; i++) {
    const sennit_operand shape = sennit_projection_shape(&layer.config, i);
    layer.base.k = shape.depth;
    layer.weights[i] = make_matrix(&layer.base, shape.format, shape.rows + shape.experts, NULL);
    if (!layer.config.projections[i].has_bias)
      continue;
    // Small enough to leave the routing uniform.
    layer.biases[i] = allocate(&layer.base, shape.experts * shape.rows * (int64_t)sizeof(float));
    for (int64_t j = 0; j < shape.experts * shape.rows; j++)
      layer.biases[i][j] = layer.weights[i].values[j] * (i == SENNIT_ROUTER ? 0.01F : 0.5F);
  }
  return layer;
}

void free_layer(moe_problem *layer) {
  for (int i = 0; i <= SENNIT_DOWN; i++) {
    free_matrix(&layer->weights[i]);
    sennit_free(layer->biases[i]);
  }
}

int64_t get_expert_bytes(const moe_problem *layer) {
  return 3 * layer->config.hidden * layer->config.width * 17 / 32;
}

static sennit_projection find_projection(const char *name) {
  sennit_projection projection = SENNIT_DOWN;
  while (!strstr(name, sennit_projection_name(projection)))
    projection--;
  return projection;
}

static sennit_status find_bias(sennit_context *context, void *source, const char *name,
                               const sennit_signature *signature, sennit_tensor *tensor) {
  (void)signature;
  tensor->data = ((const moe_problem *)source)->biases[find_projection(name)];
  if (!strstr(name, ".bias"))
    return sennit_fail(context, SENNIT_UNSUPPORTED, "'%s' is provided only by expert", name);
  return SENNIT_OK;
}

static sennit_status view_expert(sennit_context *context, void *source, const char *name,
                                 const sennit_signature *signature, int64_t expert,
                                 sennit_view *view) {
  (void)context, (void)signature;
  const sennit_operand *all =
      &((const moe_problem *)source)->weights[find_projection(name)].operand;
  *view = strstr(name, ".scales") ? all->scales : all->elements;
  view->data = (char *)view->data + (expert > 0 ? expert : 0) * view->row_stride;
  return SENNIT_OK;
}

sennit_parameters get_layer_parameters(const moe_problem *layer) {
  return (sennit_parameters){find_bias, (void *)layer, view_expert};
}
