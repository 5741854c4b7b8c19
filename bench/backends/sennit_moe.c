// Sennit's MoE layer as a compiled model, and through the C API.
#include "backends/sennit_backends.h"
#include "harness/moe_problem.h"
#include "sennit/import.h"
#include "support/process.h"

#include <stdlib.h>

typedef struct moe_state {
  sennit_jit *jit; ///< NULL for the layer in C.
  sennit_constants *constants[MAX_COPY_COUNT];
  sennit_moe *layers[MAX_COPY_COUNT];
  int64_t copy_count, next_index;
} moe_state;

static void *create_compiled(const problem *problem) {
  const moe_problem *layer = get_layer(problem);
  moe_state *self = allocate_array(1, sizeof *self);
  char *text;
  check_status(problem->context,
               sennit_build_moe_ir(problem->context, &layer->config, layer->takes_routing, &text));
  const sennit_compile_options source = {.path = "layer.mlir", .text = text};
  check_status(problem->context, sennit_jit_create(problem->context, &source, &self->jit));
  sennit_free(text);
  const sennit_parameters parameters = get_layer_parameters(layer);
  for (; self->copy_count < count_layer_copies(layer); self->copy_count++)
    check_status(problem->context,
                 sennit_program_load(problem->context, sennit_jit_program(self->jit), &parameters,
                                     &self->constants[self->copy_count]));
  return self;
}

static void *create_in_c(const problem *problem) {
  const moe_problem *layer = get_layer(problem);
  moe_state *self = allocate_array(1, sizeof *self);
  const sennit_parameters parameters = get_layer_parameters(layer);
  for (; self->copy_count < count_layer_copies(layer); self->copy_count++)
    check_status(problem->context, sennit_moe_load(problem->context, &layer->config, &parameters,
                                                   &self->layers[self->copy_count]));
  return self;
}

static const char *prepare_backend(void *state, const problem *problem) {
  (void)problem;
  return ((moe_state *)state)->jit ? "compiled" : "sennit_moe_run";
}

static double run_backend(void *state, const problem *problem) {
  moe_state *self = state;
  const sennit_batch *batch = &get_layer(problem)->batch;
  const sennit_moe_config *config = &get_layer(problem)->config;
  const sennit_tensor arguments[] = {
      {(void *)batch->input, SENNIT_F32, 2, {batch->tokens, config->hidden}},
      {(void *)batch->ids, SENNIT_I32, 2, {batch->tokens, config->routing.top_k}},
      {(void *)batch->weights, SENNIT_F32, 2, {batch->tokens, config->routing.top_k}}};
  const sennit_tensor result = {batch->output, SENNIT_F32, 2, {batch->tokens, config->hidden}};
  const int64_t copy = self->next_index++ % self->copy_count;

  const double start = sennit_seconds();
  check_status(problem->context,
               self->jit ? sennit_program_call(problem->context, sennit_jit_program(self->jit),
                                               self->constants[copy], arguments, &result)
                         : sennit_moe_run(problem->context, self->layers[copy], batch));
  return sennit_seconds() - start;
}

static void destroy_backend(void *state) {
  moe_state *self = state;
  for (int64_t i = 0; i < self->copy_count; i++) {
    sennit_constants_destroy(self->constants[i]);
    sennit_moe_destroy(self->layers[i]);
  }
  sennit_jit_destroy(self->jit);
  free(self);
}

const backend compiled_moe_backend = {create_compiled, prepare_backend, run_backend,
                                      destroy_backend};
const backend c_moe_backend = {create_in_c, prepare_backend, run_backend, destroy_backend};
