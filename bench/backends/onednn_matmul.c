// oneDNN's matmul on operands expanded beforehand to OPERAND_TYPE, with weights in its own layout.
#include "backends/onednn_common.h"

typedef struct onednn {
  device cpu;
  dnnl_primitive_t matmul;
  dnnl_memory_t activations, weights, result;
  void *activation_data;
  dnnl_memory_desc_t weight_layout;
  weight_copies copies;
  char method[METHOD_BYTES];
} onednn;

// Returns NULL where oneDNN has no matmul of this type for the CPU.
static dnnl_primitive_desc_t plan_matmul(const onednn *self, const problem *problem, int64_t rows) {
  dnnl_memory_desc_t x = describe_layout(rows, problem->k, OPERAND_TYPE, dnnl_ab);
  dnnl_memory_desc_t w = describe_layout(problem->k, problem->n, OPERAND_TYPE, dnnl_format_tag_any);
  dnnl_memory_desc_t y = describe_layout(rows, problem->n, dnnl_f32, dnnl_ab);
  dnnl_primitive_desc_t plan = NULL;
  dnnl_matmul_primitive_desc_create(&plan, self->cpu.engine, x, w, NULL, y, NULL);
  dnnl_memory_desc_destroy(x);
  dnnl_memory_desc_destroy(w);
  dnnl_memory_desc_destroy(y);
  return plan;
}

static void free_matmul(onednn *self) {
  dnnl_primitive_destroy(self->matmul);
  dnnl_memory_destroy(self->activations);
  dnnl_memory_destroy(self->weights);
  dnnl_memory_destroy(self->result);
  sennit_free(self->activation_data);
}

static void destroy_backend(void *state) {
  onednn *self = state;
  free_matmul(self);
  dnnl_memory_desc_destroy(self->weight_layout);
  destroy_device(&self->cpu);
  sennit_free(self->copies.memory);
  sennit_free(self);
}

static void *create_backend(const problem *problem) {
  onednn *self = allocate(problem, sizeof *self);
  self->cpu = create_device();
  dnnl_primitive_desc_t trial = plan_matmul(self, problem, 1);
  if (!trial) {
    destroy_backend(self);
    return NULL;
  }
  dnnl_primitive_desc_destroy(trial);
  return self;
}

// The layout that oneDNN prefers depends on M and the thread count.
static void reorder_weights(onednn *self, const problem *problem, const_dnnl_memory_desc_t layout) {
  if (self->weight_layout && dnnl_memory_desc_equal(layout, self->weight_layout))
    return;
  dnnl_memory_desc_destroy(self->weight_layout);
  check_dnnl(dnnl_memory_desc_clone(&self->weight_layout, layout));
  void *weights =
      reorder_values(&self->cpu, problem, problem->weights.values,
                     describe_layout(problem->k, problem->n, dnnl_f32, dnnl_ba), layout);
  const int64_t bytes = (int64_t)dnnl_memory_desc_get_size(layout);
  sennit_free(self->copies.memory);
  self->copies = make_weight_copies(problem, weights, bytes, count_cold_copies(bytes));
  sennit_free(weights);
}

static const char *prepare_backend(void *state, const problem *problem) {
  onednn *self = state;
  free_matmul(self);
  dnnl_primitive_desc_t plan = plan_matmul(self, problem, problem->m);
  check_dnnl(dnnl_primitive_create(&self->matmul, plan));
  reorder_weights(self, problem, dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0));
  const_dnnl_memory_desc_t x = dnnl_primitive_desc_query_md(plan, dnnl_query_src_md, 0);
  self->activation_data =
      reorder_values(&self->cpu, problem, problem->activations.values,
                     describe_layout(problem->m, problem->k, dnnl_f32, dnnl_ab), x);
  self->activations = wrap_memory(&self->cpu, x, self->activation_data);
  self->weights = wrap_memory(&self->cpu, self->weight_layout, self->copies.memory);
  self->result = wrap_memory(&self->cpu, dnnl_primitive_desc_query_md(plan, dnnl_query_dst_md, 0),
                             problem->result);

  describe_method(plan, self->method);
  dnnl_primitive_desc_destroy(plan);
  return self->method;
}

static double run_backend(void *state, const problem *problem) {
  (void)problem;
  onednn *self = state;
  check_dnnl(dnnl_memory_set_data_handle(self->weights, get_next_copy(&self->copies)));
  const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_SRC, self->activations},
                                       {DNNL_ARG_WEIGHTS, self->weights},
                                       {DNNL_ARG_DST, self->result}};
  const double start = sennit_seconds();
  execute_primitive(&self->cpu, self->matmul, 3, arguments);
  return sennit_seconds() - start;
}

const backend matmul_backend = {create_backend, prepare_backend, run_backend, destroy_backend};
