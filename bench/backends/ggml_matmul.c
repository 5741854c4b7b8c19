// ggml's matmul on plain or repacked weights. It rounds the f32 activations to int8 in each call.
#include "backends/ggml_common.h"

enum { INTERLEAVED_ROWS = 8 };

typedef struct ggml_matmul {
  struct ggml_context *weight_context, *graph_context;
  struct ggml_tensor *weights;
  ggml_backend_buffer_t buffer;
  struct ggml_cgraph *graph;
  struct ggml_cplan plan;
  weight_copies copies;
  bool is_repacked;
} ggml_matmul;

typedef enum weight_layout { PLAIN, REPACKED, REPACKED_IF_POSSIBLE } weight_layout;

static void destroy_backend(void *state);

static void *create_backend(const problem *problem, weight_layout layout) {
  const enum ggml_type type = find_ggml_type(&problem->weights.operand.format);
  if (type == GGML_TYPE_COUNT || problem->k % ggml_blck_size(type) || problem->n % INTERLEAVED_ROWS)
    return NULL;
#ifdef IK_LLAMA
  if (type == GGML_TYPE_NVFP4) // It has no CPU kernel for this type.
    return NULL;
#endif
  ggml_matmul *self = allocate(problem, sizeof *self);
  self->weight_context = create_ggml_context();
  self->weights = ggml_new_tensor_2d(self->weight_context, type, problem->k, problem->n);
  uint8_t *blocks = make_blocks(problem, &problem->weights);
  if (layout == PLAIN)
    self->weights->data = blocks;
  else
    self->is_repacked = repack_weights(self->weights, blocks, &self->buffer);
  if (layout == REPACKED && !self->is_repacked) {
    destroy_backend(self);
    self = NULL;
  } else {
    const int64_t bytes = (int64_t)ggml_nbytes(self->weights);
    self->copies =
        make_weight_copies(problem, self->weights->data, bytes, count_cold_copies(bytes));
    self->weights->data = self->copies.memory;
  }
  sennit_free(blocks);
  return self;
}

static void *create_plain(const problem *problem) { return create_backend(problem, PLAIN); }

static void *create_repacked(const problem *problem) { return create_backend(problem, REPACKED); }

static void *create_default(const problem *problem) {
  return create_backend(problem, REPACKED_IF_POSSIBLE);
}

static void free_graph(ggml_matmul *self) {
  ggml_free(self->graph_context);
  sennit_free(self->plan.work_data);
}

static const char *prepare_backend(void *state, const problem *problem) {
  ggml_matmul *self = state;
  free_graph(self);
  self->graph_context = create_ggml_context();
  struct ggml_tensor *activations =
      ggml_new_tensor_2d(self->graph_context, GGML_TYPE_F32, problem->k, problem->m);
  activations->data = problem->activations.values;
  struct ggml_tensor *result = ggml_mul_mat(self->graph_context, self->weights, activations);
  result->data = problem->result;
  self->graph = ggml_new_graph(self->graph_context);
  ggml_build_forward_expand(self->graph, result);
  self->plan = plan_graph(problem, self->graph);
  return self->is_repacked ? "repacked, int8 activations" : "plain, int8 activations";
}

static double run_backend(void *state, const problem *problem) {
  (void)problem;
  ggml_matmul *self = state;
  self->weights->data = get_next_copy(&self->copies);
  const double start = sennit_seconds();
  if (ggml_graph_compute(self->graph, &self->plan) != GGML_STATUS_SUCCESS)
    errx(1, "ggml failed");
  return sennit_seconds() - start;
}

static void destroy_backend(void *state) {
  ggml_matmul *self = state;
  free_graph(self);
  ggml_backend_buffer_free(self->buffer);
  ggml_free(self->weight_context);
  recycle_weight_copies(&self->copies);
  sennit_free(self);
}

const backend matmul_backend = {create_default, prepare_backend, run_backend, destroy_backend};
const backend plain_matmul_backend = {create_plain, prepare_backend, run_backend, destroy_backend};
const backend repacked_matmul_backend = {create_repacked, prepare_backend, run_backend,
                                         destroy_backend};

block_quantizer quantize_blocks;

void quantize_blocks(sennit_type type, const float *values, int64_t count, void *blocks) {
  ggml_free(create_ggml_context()); // The first context initializes the f16 tables.
  const enum ggml_type block_type = find_ggml_type(&(sennit_format){type});
#ifdef IK_LLAMA
  ggml_quantize_chunk(block_type, values, blocks, 0, 1, count, NULL, NULL);
#else
  ggml_quantize_chunk(block_type, values, blocks, 0, 1, count, NULL);
#endif
}
