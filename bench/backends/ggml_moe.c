// An MoE layer as a ggml graph on repacked MXFP4 experts. ik_llama.cpp gets its fused ops.
#include "backends/ggml_common.h"
#include "harness/moe_problem.h"

#include <math.h>
#include <string.h>

typedef struct ggml_tensor tensor;

typedef struct ggml_layer {
  struct ggml_context *weight_context, *graph_context;
  tensor *weights[SENNIT_DOWN + 1], *biases[SENNIT_DOWN + 1];
  ggml_backend_buffer_t buffers[SENNIT_DOWN + 1];
  weight_copies copies[SENNIT_DOWN + 1];
  void *intermediates;
  struct ggml_cgraph *graph;
  struct ggml_cplan plan;
} ggml_layer;

static void load_experts(ggml_layer *self, const moe_problem *layer, sennit_projection index) {
  const sennit_operand shape = sennit_projection_shape(&layer->config, index);
  tensor *weights = self->weights[index] = ggml_new_tensor_3d(
      self->weight_context, GGML_TYPE_MXFP4, shape.depth, shape.rows, shape.experts);
  const int64_t bytes = (int64_t)ggml_nbytes(weights);
  uint8_t *rows = make_blocks(&layer->base, &layer->weights[index]);
  uint8_t *blocks = allocate(&layer->base, bytes);
  for (int64_t expert = 0; expert < shape.experts; expert++)
    memcpy(blocks + expert * weights->nb[2], rows + expert * weights->nb[1], weights->nb[2]);
  if (!repack_weights(weights, blocks, &self->buffers[index]))
    errx(1, "this build of ggml or ik_llama.cpp cannot repack MXFP4");
  self->copies[index] =
      make_weight_copies(&layer->base, weights->data, bytes, count_layer_copies(layer));
  weights->data = self->copies[index].memory;
  sennit_free(blocks);
  sennit_free(rows);
}

static tensor *wrap_floats(struct ggml_context *context, int64_t rows, int64_t columns,
                           const float *values) {
  tensor *result = values ? ggml_new_tensor_2d(context, GGML_TYPE_F32, columns, rows) : NULL;
  if (result)
    result->data = (void *)values;
  return result;
}

static void *create_backend(const problem *problem) {
  const moe_problem *layer = get_layer(problem);
  ggml_layer *self = allocate(problem, sizeof *self);
  self->weight_context = create_ggml_context();
  for (sennit_projection i = 0; i <= SENNIT_DOWN; i++) {
    const sennit_operand shape = sennit_projection_shape(&layer->config, i);
    self->biases[i] =
        wrap_floats(self->weight_context, shape.experts, shape.rows, layer->biases[i]);
    if (i == SENNIT_ROUTER)
      self->weights[i] =
          wrap_floats(self->weight_context, shape.rows, shape.depth, layer->weights[i].values);
    else
      load_experts(self, layer, i);
  }
  return self;
}

static tensor *add_projection(const ggml_layer *self, sennit_projection index, tensor *rows,
                              tensor *ids) {
  tensor *sums = ggml_mul_mat_id(self->graph_context, self->weights[index], rows, ids);
  return self->biases[index] ? ggml_add_id(self->graph_context, sums, self->biases[index], ids)
                             : sums;
}

#ifdef IK_LLAMA
static const char method[] = "repacked MXFP4, fused gate and up, int8 activations";
#define ggml_argsort_top_k ggml_top_k

static tensor *add_gated_activation(const ggml_layer *self, sennit_gating gating, tensor *x,
                                    tensor *ids) {
  return ggml_moe_up_gate_ext(
      self->graph_context, self->weights[SENNIT_UP], self->weights[SENNIT_GATE], x, ids,
      self->biases[SENNIT_UP], self->biases[SENNIT_GATE],
      isfinite(gating.limit) ? GGML_UNARY_OP_SWIGLU_OAI : GGML_UNARY_OP_SILU);
}

static tensor *add_combine(struct ggml_context *context, tensor *rows, tensor *weights) {
  return ggml_mul_multi_add(context, rows, weights);
}
#else
static const char method[] = "repacked MXFP4, int8 activations";

static tensor *add_gated_activation(const ggml_layer *self, sennit_gating gating, tensor *x,
                                    tensor *ids) {
  tensor *gate = add_projection(self, SENNIT_GATE, x, ids),
         *up = add_projection(self, SENNIT_UP, x, ids);
  return isfinite(gating.limit)
             ? ggml_swiglu_oai(self->graph_context, gate, up, gating.slope, gating.limit)
             : ggml_swiglu_split(self->graph_context, gate, up);
}

static tensor *add_combine(struct ggml_context *context, tensor *rows, tensor *weights) {
  rows = ggml_mul_inplace(context, rows, weights);
  tensor *sum = NULL;
  for (int64_t slot = 0; slot < rows->ne[1]; slot++) {
    tensor *term =
        ggml_view_2d(context, rows, rows->ne[0], rows->ne[2], rows->nb[2], slot * rows->nb[1]);
    sum = sum ? ggml_add(context, sum, term) : term;
  }
  return sum;
}
#endif

static void free_graph(ggml_layer *self) {
  ggml_free(self->graph_context);
  sennit_free(self->intermediates);
  sennit_free(self->plan.work_data);
}

static const char *prepare_backend(void *state, const problem *problem) {
  ggml_layer *self = state;
  const moe_problem *layer = get_layer(problem);
  const int64_t tokens = problem->m, hidden = layer->config.hidden;
  const int64_t experts = layer->config.routing.experts, top_k = layer->config.routing.top_k;
  free_graph(self);
  // Space for each of the graph's ten or so arrays of a row for each slot.
  const int64_t bytes =
      10 * tokens * top_k * get_max_row_length(&layer->config) * (int64_t)sizeof(float) +
      METADATA_BYTES;
  self->intermediates = allocate(problem, bytes);
  struct ggml_context *context = self->graph_context =
      ggml_init((struct ggml_init_params){bytes, self->intermediates});

  tensor *x = wrap_floats(context, tokens, hidden, layer->batch.input);
  tensor *logits = ggml_mul_mat(context, self->weights[SENNIT_ROUTER], x);
  if (self->biases[SENNIT_ROUTER])
    logits = ggml_add(context, logits, self->biases[SENNIT_ROUTER]);
  tensor *ids = ggml_argsort_top_k(context, logits, (int)top_k);
  // A softmax over the chosen logits is also the cheapest way to Qwen3's renormalised scores.
  tensor *weights =
      ggml_get_rows(context, ggml_reshape_3d(context, logits, 1, experts, tokens), ids);
  weights = ggml_soft_max(context, ggml_reshape_2d(context, weights, top_k, tokens));
  tensor *gated = add_gated_activation(self, layer->config.gating,
                                       ggml_reshape_3d(context, x, hidden, 1, tokens), ids);
  tensor *result = add_combine(context, add_projection(self, SENNIT_DOWN, gated, ids),
                               ggml_reshape_3d(context, weights, 1, top_k, tokens));
  result->data = problem->result;
  self->graph = ggml_new_graph(context);
  ggml_build_forward_expand(self->graph, result);
  self->plan = plan_graph(problem, self->graph);
  return method;
}

static double run_backend(void *state, const problem *problem) {
  (void)problem;
  ggml_layer *self = state;
  for (int i = SENNIT_GATE; i <= SENNIT_DOWN; i++)
    self->weights[i]->data = get_next_copy(&self->copies[i]);
  const double start = sennit_seconds();
  if (ggml_graph_compute(self->graph, &self->plan) != GGML_STATUS_SUCCESS)
    errx(1, "ggml failed");
  return sennit_seconds() - start;
}

static void destroy_backend(void *state) {
  ggml_layer *self = state;
  free_graph(self);
  for (int i = SENNIT_GATE; i <= SENNIT_DOWN; i++) {
    ggml_backend_buffer_free(self->buffers[i]);
    sennit_free(self->copies[i].memory);
  }
  ggml_free(self->weight_context);
  sennit_free(self);
}

const backend moe_backend = {create_backend, prepare_backend, run_backend, destroy_backend};
