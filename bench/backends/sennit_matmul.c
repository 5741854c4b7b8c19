// Sennit's matmul as a compiled model whose weights are packed at load, or in each call.
#include "backends/matmul_ir.h"
#include "backends/sennit_backends.h"
#include "harness/operands.h"
#include "sennit/files.h"
#include "support/process.h"

#include <stdlib.h>
#include <string.h>

typedef struct compiled_matmul {
  sennit_jit *jit;
  sennit_constants **constants;
  int64_t count, next_index;
  weight_copies elements, scales; ///< When the weights are arguments.
  sennit_op_profile matmul_profile;
} compiled_matmul;

static sennit_status find_weights(sennit_context *context, void *source, const char *name,
                                  const sennit_signature *signature, sennit_tensor *tensor) {
  (void)context, (void)signature;
  const matrix *weights = source;
  tensor->data = strcmp(name, "w") == 0 ? weights->elements.data : weights->scales.data;
  return SENNIT_OK;
}

static compiled_matmul *compile_matmul(const problem *problem, bool weights_are_arguments,
                                       int64_t copy_count) {
  compiled_matmul *model = allocate_array(1, sizeof *model);
  char *text = write_matmul_ir(problem, weights_are_arguments);
  const sennit_compile_options source = {.path = "matmul.mlir", .text = text};
  check_status(problem->context, sennit_jit_create(problem->context, &source, &model->jit));
  free(text);
  const sennit_parameters parameters = {find_weights, (void *)&problem->weights};
  model->count = copy_count;
  model->constants = allocate_array(copy_count, sizeof(sennit_constants *));
  for (int64_t i = 0; i < copy_count; i++)
    check_status(problem->context,
                 sennit_program_load(problem->context, sennit_jit_program(model->jit), &parameters,
                                     &model->constants[i]));
  return model;
}

static int64_t count_matrix_copies(const matrix *weights) {
  return count_cold_copies(get_stored_bytes(weights));
}

static void *create_packed(const problem *problem) {
  return compile_matmul(problem, false, count_matrix_copies(&problem->weights));
}

static void *create_unpacked(const problem *problem) {
  const matrix *weights = &problem->weights;
  compiled_matmul *model = compile_matmul(problem, true, 1);
  model->elements =
      make_weight_copies(problem, weights->elements.data, sennit_dense_bytes(&weights->elements),
                         count_matrix_copies(weights));
  if (weights->scales.data)
    model->scales =
        make_weight_copies(problem, weights->scales.data, sennit_dense_bytes(&weights->scales),
                           count_matrix_copies(weights));
  return model;
}

static double run_backend(void *state, const problem *problem) {
  compiled_matmul *model = state;
  const sennit_program *program = sennit_jit_program(model->jit);
  sennit_tensor arguments[4];
  int count = 0;
  arguments[count++] = problem->activations.elements;
  if (problem->activations.scales.data)
    arguments[count++] = problem->activations.scales;
  if (model->elements.memory) {
    arguments[count] = problem->weights.elements;
    arguments[count++].data = get_next_copy(&model->elements);
  }
  if (model->scales.memory) {
    arguments[count] = problem->weights.scales;
    arguments[count++].data = get_next_copy(&model->scales);
  }
  for (int i = 0; i < count; i++)
    arguments[i].type = program->arguments[i].type;
  const sennit_tensor result = {problem->result, SENNIT_F32, 2, {problem->m, problem->n}};
  const sennit_constants *constants = model->constants[model->next_index++ % model->count];

  const double start = sennit_seconds();
  check_status(problem->context,
               sennit_program_call(problem->context, program, constants, arguments, &result));
  return sennit_seconds() - start;
}

static const char *prepare_backend(void *state, const problem *problem) {
  compiled_matmul *model = state;
  sennit_context_set_profiling(problem->context, true);
  run_backend(state, problem);
  int64_t count;
  const sennit_op_profile *ops = sennit_context_profile(problem->context, &count);
  for (int64_t i = 0; i < count; i++)
    if (*ops[i].kernel)
      model->matmul_profile = ops[i];
  sennit_context_set_profiling(problem->context, false);
  return model->matmul_profile.kernel;
}

const sennit_op_profile *get_matmul_profile(const void *state) {
  return &((const compiled_matmul *)state)->matmul_profile;
}

static void destroy_backend(void *state) {
  compiled_matmul *model = state;
  for (int64_t i = 0; i < model->count; i++)
    sennit_constants_destroy(model->constants[i]);
  sennit_free(model->elements.memory);
  sennit_free(model->scales.memory);
  sennit_jit_destroy(model->jit);
  free(model->constants);
  free(model);
}

const backend packed_matmul_backend = {create_packed, prepare_backend, run_backend,
                                       destroy_backend};
const backend unpacked_matmul_backend = {create_unpacked, prepare_backend, run_backend,
                                         destroy_backend};
