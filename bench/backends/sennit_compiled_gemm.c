// Sennit's u8 x s8 GEMM as a compiled model.
#include "backends/sennit_backends.h"
#include "harness/gemm_problem.h"
#include "support/process.h"

#include <stdlib.h>

typedef struct gemm_model {
  sennit_jit *jit;
  sennit_constants *constants;
  int8_t *vnni_b; ///< [N/16,K/4,16,4], if B is an argument.
} gemm_model;

void *compile_gemm_model(sennit_context *context, const sennit_compile_options *source) {
  gemm_model *model = allocate_array(1, sizeof *model);
  check_status(context, sennit_jit_create(context, source, &model->jit));
  return model;
}

const sennit_program *get_gemm_program(const void *state) {
  return sennit_jit_program(((const gemm_model *)state)->jit);
}

static sennit_status find_b(sennit_context *context, void *b, const char *name,
                            const sennit_signature *signature, sennit_tensor *tensor) {
  (void)context, (void)name, (void)signature;
  tensor->data = b;
  return SENNIT_OK;
}

static const char *prepare_backend(void *state, const problem *problem) {
  gemm_model *model = state;
  int8_t *b = get_gemm(problem)->b;
  check_status(problem->context,
               sennit_program_load(problem->context, get_gemm_program(model),
                                   &(sennit_parameters){find_b, b}, &model->constants));
  if (get_gemm_program(model)->argument_count == 2) {
    model->vnni_b = allocate(problem, problem->n * problem->k);
    for (int64_t k = 0; k < problem->k; k++)
      for (int64_t n = 0; n < problem->n; n++)
        model->vnni_b[n / 16 * 16 * problem->k + k / 4 * 64 + n % 16 * 4 + k % 4] =
            b[k * problem->n + n];
  }
  return "compiled";
}

static double run_backend(void *state, const problem *problem) {
  const gemm_model *model = state;
  const sennit_program *program = get_gemm_program(model);
  const sennit_tensor c = {get_gemm(problem)->c, SENNIT_I32, 2, {problem->m, problem->n}};
  sennit_tensor arguments[2] = {0};
  for (int i = 0; i < program->argument_count; i++) {
    arguments[i] = sennit_signature_tensor(&program->arguments[i]);
    arguments[i].data = i == 0 ? get_gemm(problem)->a : model->vnni_b;
  }
  const double start = sennit_seconds();
  for (int64_t i = 0; i < problem->call_count; ++i)
    check_status(problem->context,
                 sennit_program_call(problem->context, program, model->constants, arguments, &c));
  return sennit_seconds() - start;
}

static void destroy_backend(void *state) {
  gemm_model *model = state;
  sennit_constants_destroy(model->constants);
  sennit_jit_destroy(model->jit);
  sennit_free(model->vnni_b);
  free(model);
}

const backend compiled_gemm_backend = {NULL, prepare_backend, run_backend, destroy_backend};
