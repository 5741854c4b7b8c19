// An MoE layer as a loop of oneDNN matmuls over experts that were expanded to bf16 and packed
// beforehand. Biases and the gated activation are post-ops. Sennit routes, sorts and combines.
#include "backends/onednn_common.h"
#include "harness/moe_problem.h"
#include "sennit/quantize.h"

#include <math.h>
#include <string.h>

/// The row count for which oneDNN picks the layout of the weights.
enum { TYPICAL_ROWS = 48, ARGUMENT_COUNT = 5 };

/// One projection for one row count, made when it is first needed.
typedef struct matmul {
  dnnl_primitive_t primitive;
  dnnl_exec_arg_t arguments[ARGUMENT_COUNT];
} matmul;

typedef struct onednn_layer {
  device cpu;
  dnnl_memory_desc_t layouts[SENNIT_DOWN + 1];
  void **experts[SENNIT_DOWN + 1];
  matmul (*matmuls)[SENNIT_DOWN + 1]; ///< By row count.
  int64_t tokens;
  char *memory; ///< Holds the arrays below.
  float *logits, *weights, *up, *down;
  uint16_t *converted_input, *gathered, *gated;
  int32_t *ids;
  sennit_row_order order;
} onednn_layer;

/// Up goes first, so that the gate's post-ops can multiply by it.
static dnnl_primitive_attr_t create_post_ops(sennit_gating gating, sennit_projection index,
                                             const_dnnl_memory_desc_t up) {
  dnnl_post_ops_t ops;
  check_dnnl(dnnl_post_ops_create(&ops));
  if (index != SENNIT_DOWN && isfinite(gating.limit))
    check_dnnl(dnnl_post_ops_append_eltwise(
        ops, dnnl_eltwise_clip, index == SENNIT_UP ? -gating.limit : -1e30F, gating.limit));
  if (index == SENNIT_UP && gating.offset != 0)
    check_dnnl(dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_linear, 1, gating.offset));
  if (index == SENNIT_GATE) {
    check_dnnl(dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_swish, gating.slope, 0));
    check_dnnl(dnnl_post_ops_append_binary(ops, dnnl_binary_mul, up));
  }
  return convert_to_attributes(ops);
}

/// The first call for a projection also selects the layout of its weights.
static matmul make_matmul(onednn_layer *self, const moe_problem *layer, sennit_projection index,
                          int64_t rows) {
  const sennit_operand shape = sennit_projection_shape(&layer->config, index);
  enum { X, ANY, Y, BIAS, UP };
  dnnl_memory_desc_t layouts[] = {
      describe_layout(rows, shape.depth, dnnl_bf16, dnnl_ab),
      describe_layout(shape.depth, shape.rows, dnnl_bf16, dnnl_format_tag_any),
      describe_layout(rows, shape.rows, index == SENNIT_GATE ? dnnl_bf16 : dnnl_f32, dnnl_ab),
      describe_layout(1, shape.rows, dnnl_f32, dnnl_ab),
      describe_layout(rows, shape.rows, dnnl_f32, dnnl_ab)};
  dnnl_primitive_attr_t attributes = create_post_ops(layer->config.gating, index, layouts[UP]);
  dnnl_primitive_desc_t plan;
  check_dnnl(dnnl_matmul_primitive_desc_create(
      &plan, self->cpu.engine, layouts[X],
      self->layouts[index] ? self->layouts[index] : layouts[ANY],
      layer->biases[index] ? layouts[BIAS] : NULL, layouts[Y], attributes));
  if (!self->layouts[index])
    check_dnnl(dnnl_memory_desc_clone(
        &self->layouts[index], dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0)));
  char implementation[METHOD_BYTES];
  describe_method(plan, implementation);
  if (strncmp(implementation, "brg", 3) != 0)
    errx(1, "oneDNN falls back to %s for an expert", implementation);

  const int last = isfinite(layer->config.gating.limit) ? 2 : 1;
  matmul created = {
      .arguments = {{DNNL_ARG_SRC, wrap_memory(&self->cpu, layouts[X], NULL)},
                    {DNNL_ARG_WEIGHTS, wrap_memory(&self->cpu, self->layouts[index], NULL)},
                    {DNNL_ARG_DST, wrap_memory(&self->cpu, layouts[Y], NULL)},
                    {DNNL_ARG_BIAS, wrap_memory(&self->cpu, layouts[BIAS], NULL)},
                    {DNNL_ARG_ATTR_MULTIPLE_POST_OP(last) | DNNL_ARG_SRC_1,
                     wrap_memory(&self->cpu, layouts[UP], self->up)}}};
  check_dnnl(dnnl_primitive_create(&created.primitive, plan));
  dnnl_primitive_desc_destroy(plan);
  dnnl_primitive_attr_destroy(attributes);
  for (int i = 0; i <= UP; i++)
    dnnl_memory_desc_destroy(layouts[i]);
  return created;
}

static void destroy_matmul(const matmul *created) {
  dnnl_primitive_destroy(created->primitive);
  for (int i = 0; i < ARGUMENT_COUNT; i++)
    dnnl_memory_destroy(created->arguments[i].memory);
}

// In bf16, one copy of a published model's layer already exceeds every cache.
static void *create_backend(const problem *problem) {
  const moe_problem *layer = get_layer(problem);
  onednn_layer *self = allocate(problem, sizeof *self);
  self->cpu = create_device();
  for (sennit_projection i = SENNIT_GATE; i <= SENNIT_DOWN; i++) {
    const sennit_operand shape = sennit_projection_shape(&layer->config, i);
    const matmul typical = make_matmul(self, layer, i, TYPICAL_ROWS);
    destroy_matmul(&typical);
    self->experts[i] = (void **)allocate(problem, (shape.experts + 1) * (int64_t)sizeof(void *));
    for (int64_t expert = 0; expert < shape.experts; expert++)
      self->experts[i][expert] = reorder_values(
          &self->cpu, problem, layer->weights[i].values + expert * shape.depth,
          describe_layout(shape.depth, shape.rows, dnnl_f32, dnnl_ba), self->layouts[i]);
  }
  return self;
}

static void free_batch(onednn_layer *self) {
  for (int64_t rows = 1; rows <= self->tokens; rows++)
    for (int i = SENNIT_GATE; i <= SENNIT_DOWN; i++)
      destroy_matmul(&self->matmuls[rows][i]);
  sennit_free(self->matmuls);
  sennit_free(self->memory);
}

static const char *prepare_backend(void *state, const problem *problem) {
  onednn_layer *self = state;
  const sennit_moe_config *config = &get_layer(problem)->config;
  free_batch(self);
  self->tokens = problem->m;
  self->matmuls = allocate(problem, (self->tokens + 1) * (int64_t)sizeof *self->matmuls);
  // Each array fits in a row of f32 for each token, and `down` in top_k of those.
  const int64_t array_bytes =
      self->tokens * ((get_max_row_length(config) + 15) & ~15) * (int64_t)sizeof(float);
  void **arrays[] = {(void **)&self->logits,
                     (void **)&self->weights,
                     (void **)&self->up,
                     (void **)&self->converted_input,
                     (void **)&self->gathered,
                     (void **)&self->gated,
                     (void **)&self->ids,
                     (void **)&self->order.counts,
                     (void **)&self->order.tokens,
                     (void **)&self->order.places,
                     (void **)&self->order.experts,
                     (void **)&self->down};
  const int count = sizeof arrays / sizeof *arrays;
  self->memory = allocate(problem, (count + config->routing.top_k) * array_bytes);
  for (int i = 0; i < count; i++)
    *arrays[i] = self->memory + i * array_bytes;
  return "a bf16 matmul for each expert, with post-ops";
}

static void route_tokens(const onednn_layer *self, const moe_problem *layer) {
  const problem *problem = &layer->base;
  const sennit_routing *routing = &layer->config.routing;
  const int64_t hidden = layer->config.hidden;
  check_dnnl(dnnl_sgemm('N', 'T', self->tokens, routing->experts, hidden, 1, layer->batch.input,
                        hidden, layer->weights[SENNIT_ROUTER].values, hidden, 0, self->logits,
                        routing->experts));
  const sennit_logits logits = {self->logits, self->tokens, layer->biases[SENNIT_ROUTER]};
  check_status(problem->context,
               sennit_route(problem->context, routing, &logits, self->ids, self->weights));
  const sennit_indices ids = {self->ids, SENNIT_I32, self->tokens * routing->top_k, 1};
  check_status(problem->context, sennit_dispatch(problem->context, &ids, routing->top_k,
                                                 routing->experts, &self->order));
  const sennit_operand f32_input = {
      {SENNIT_F32}, 1, self->tokens, hidden, {(void *)layer->batch.input, hidden, 1}};
  const sennit_operand bf16_input = {
      {SENNIT_BF16}, 1, self->tokens, hidden, {self->converted_input, hidden, 1}};
  check_status(problem->context, sennit_dequantize(problem->context, &f32_input, &bf16_input));
}

/// Returns the time that it took to make primitives, which an engine would have cached.
static double run_expert(onednn_layer *self, const moe_problem *layer, int64_t expert,
                         int64_t first) {
  const int64_t rows = self->order.counts[expert], hidden = layer->config.hidden;
  matmul *matmuls = self->matmuls[rows];
  const double start = sennit_seconds();
  for (sennit_projection i = SENNIT_GATE; i <= SENNIT_DOWN; i++)
    if (!matmuls[i].primitive)
      matmuls[i] = make_matmul(self, layer, i, rows);
  const double creation_seconds = sennit_seconds() - start;

#pragma omp parallel for if (rows > 8)
  for (int64_t row = 0; row < rows; row++)
    memcpy(self->gathered + row * hidden,
           self->converted_input + self->order.tokens[first + row] * hidden,
           hidden * sizeof *self->gathered);
  const struct {
    sennit_projection index;
    void *input, *output;
  } steps[] = {{SENNIT_UP, self->gathered, self->up},
               {SENNIT_GATE, self->gathered, self->gated},
               {SENNIT_DOWN, self->gated, self->down + first * hidden}};
  for (int step = 0; step < 3; step++) {
    const sennit_projection i = steps[step].index;
    const int64_t columns = i == SENNIT_DOWN ? hidden : layer->config.width;
    void *data[] = {steps[step].input, self->experts[i][expert], steps[step].output,
                    layer->biases[i] ? layer->biases[i] + expert * columns : NULL};
    dnnl_exec_arg_t used[ARGUMENT_COUNT];
    int count = 0;
    for (int j = 0; j < 4 && data[j]; j++) {
      used[count++] = matmuls[i].arguments[j];
      check_dnnl(dnnl_memory_set_data_handle(used[j].memory, data[j]));
    }
    if (i == SENNIT_GATE)
      used[count++] = matmuls[i].arguments[4];
    execute_primitive(&self->cpu, matmuls[i].primitive, count, used);
  }
  return creation_seconds;
}

static double run_backend(void *state, const problem *problem) {
  onednn_layer *self = state;
  const moe_problem *layer = get_layer(problem);
  const int64_t top_k = layer->config.routing.top_k;
  double start = sennit_seconds();
  route_tokens(self, layer);
  for (int64_t expert = 0, first = 0; expert < layer->config.routing.experts;
       first += self->order.counts[expert++])
    if (self->order.counts[expert])
      start += run_expert(self, layer, expert, first);
  const sennit_combination rows = {self->down,
                                   self->tokens * top_k,
                                   layer->config.hidden,
                                   self->order.places,
                                   self->weights,
                                   self->tokens,
                                   top_k};
  check_status(problem->context, sennit_combine(problem->context, &rows, problem->result));
  return sennit_seconds() - start;
}

static void destroy_backend(void *state) {
  onednn_layer *self = state;
  free_batch(self);
  for (int i = SENNIT_GATE; i <= SENNIT_DOWN; i++) {
    for (void **expert = self->experts[i]; *expert; expert++)
      sennit_free(*expert);
    sennit_free((void *)self->experts[i]);
    dnnl_memory_desc_destroy(self->layouts[i]);
  }
  destroy_device(&self->cpu);
  sennit_free(self);
}

const backend moe_backend = {create_backend, prepare_backend, run_backend, destroy_backend};
