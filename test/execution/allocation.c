// Every allocation fails in turn while a compiled program loads and runs.
#include "exhaust.h"
#include "model.h"

enum { M = 700, K = 32, N = 2 };

static float values[M * K] = {1, 2, 3};

static sennit_status find_parameter(sennit_context *context, void *source, const char *name,
                                    const sennit_signature *signature, sennit_tensor *tensor) {
  (void)context, (void)source, (void)name, (void)signature;
  tensor->data = values;
  return SENNIT_OK;
}

static sennit_status load_and_call(sennit_context *context, const void *program, float *results) {
  sennit_constants *constants = NULL;
  sennit_status status =
      sennit_program_load(context, program, &(sennit_parameters){find_parameter}, &constants);
  if (status == SENNIT_OK)
    status = sennit_program_call(context, program, constants,
                                 &(sennit_tensor){values, SENNIT_F32, 2, {M, K}},
                                 &(sennit_tensor){results, SENNIT_F32, 2, {M, N}});
  sennit_constants_destroy(constants);
  return status;
}

static void test_allocation_failures_are_reported(void **state) {
  (void)state;
  const sennit_compile_options options = {.path = INPUTS "programs.mlir", .entry = "parameters"};
  for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant)
    fail_each_allocation(load_and_call, compile_model(options, pipeline_variant)->program,
                         (int64_t)M * N);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(test_allocation_failures_are_reported)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
