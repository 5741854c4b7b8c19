// The scratch memory of a loop does not grow with its iteration count.
#include "core/context.h"
#include "model.h"

/// Runs `iteration_count` iterations, and returns how many scratch buffers the context then has.
static int64_t run_loop(model *compiled, int64_t iteration_count) {
  const sennit_tensor arguments[] = {FLOATS(3, 1, 8), {&iteration_count, SENNIT_I64}};
  assert_all(call_model(compiled, arguments), (double)(3 + iteration_count));
  return compiled->context->scratch.count;
}

static void test_scratch_memory_is_bounded(void **state) {
  (void)state;
  const char *entries[] = {"batch_of_one", "nested",   "branch", "local_branch",
                           "while",        "rotation", "growth"};
  for (size_t i = 0; i < sizeof entries / sizeof *entries; ++i) {
    print_message("%s\n", entries[i]);
    for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant) {
      model *compiled = open_model("loops.mlir", entries[i], pipeline_variant);
      run_loop(compiled, 0);
      const int64_t buffer_count = run_loop(compiled, 8);
      assert_int_equal(run_loop(compiled, 200), buffer_count);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(test_scratch_memory_is_bounded)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
