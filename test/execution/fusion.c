// Epilogues against the same ops unfused, and the polynomial approximations against libm.
#include "model.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/// M, K and N: one row, several work items, fewer columns than a vector, and M = 0.
static const int64_t size_lists[][3] = {{1, 70, 35}, {150, 166, 531}, {7, 3, 5}, {0, 8, 16}};

/// Leaves an expert empty, and a quarter of the rows unassigned.
static void generate_routing(sennit_tensor counts, sennit_tensor *ids, int64_t rows) {
  memcpy(counts.data, (int64_t[]){rows / 4, 0, rows / 3, rows / 6}, sizeof(int64_t[4]));
  for (int64_t row = 0; ids && row < rows; ++row)
    ((int64_t *)ids->data)[row] = row * 7 % 4;
}

/// `core_op` keeps each matmul whole, so its consumers run after it.
static void test_epilogues_match_separate_ops(void **state) {
  const struct {
    const char *entry;
    int counts, ids;
    double tolerance;
  } cases[] = {{"biased", 0, 0, 1e-5},
               {"clamped", 3, 4, 1e-5},
               {"swiglu", 3, 0, 4e-3},
               {"indexed", 2, 0, 1e-5},
               {"shared", 0, 0, 1e-5}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    print_message("%s\n", cases[i].entry);
    model *models[VARIANT_COUNT];
    for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant)
      models[pipeline_variant] = open_model("fusion.mlir", cases[i].entry, pipeline_variant);
    for (size_t j = 0; j < sizeof size_lists / sizeof *size_lists; ++j) {
      const int64_t *sizes = size_lists[j];
      sennit_tensor arguments[MAX_TENSORS];
      generate_arguments(models[0]->program, (int64_t[]){sizes[0], sizes[1], sizes[2], sizes[2]},
                         arguments);
      if (cases[i].counts)
        generate_routing(arguments[cases[i].counts], cases[i].ids ? &arguments[cases[i].ids] : NULL,
                         sizes[0]);
      for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant)
        call_model(models[pipeline_variant], arguments);
      for (int64_t result = 0; result < models[0]->program->result_count; ++result) {
        const sennit_tensor fused = models[MACRO_INSTR]->results[result];
        assert_same_bits(fused, models[CORE_OP]->results[result]);
        assert_close(fused, models[REFERENCE]->results[result], cases[i].tolerance);
      }
    }
    release_all(state);
  }
}

static void test_bias_is_added_once_for_any_k(void **state) {
  (void)state;
  const sennit_tensor arguments[] = {FLOATS(1, 40, 9000), FLOATS(0, 70, 9000), FLOATS(3, 70)};
  assert_all(call_model(open_model("fusion.mlir", "biased", MACRO_INSTR), arguments), 3);
}

static void test_gated_activations(void **state) {
  (void)state;
  sennit_tensor arguments[] = {FLOATS(1, 2, 1),          FLOATS(8, 4, 20, 1), FLOATS(-9, 4, 20, 1),
                               INTEGER_LIST(0, 1, 0, 0), INTEGER_LIST(1, 1),  FLOATS(0, 4, 20)};
  model *clamped = open_model("fusion.mlir", "clamped", MACRO_INSTR);
  const sennit_tensor result = call_model(clamped, arguments);
  assert_float_equal(get_element(result, 19), -41.9997, 1e-4);
  assert_elements(result, 20, 20, 0);
  // -71.9759 rounds to this in bf16.
  assert_elements(call_model(open_model("fusion.mlir", "swiglu", MACRO_INSTR), arguments), 0, 20,
                  -72);

  arguments[4] = INTEGER_LIST(1, 4);
  assert_int_equal(try_call_model(clamped, arguments), SENNIT_INVALID_ARGUMENT);
  assert_error(clamped, "index 4 is out of bounds for size 4");
  arguments[4] = INTEGER_LIST(1, 1);
  arguments[5] = FLOATS(0, 4, 18);
  assert_int_equal(try_call_model(clamped, arguments), SENNIT_INVALID_ARGUMENT);
  assert_error(clamped, "index 18 is out of bounds for size 18");
}

static bool is_accurate(float actual, double exact) {
  if (isnan(exact))
    return isnan(actual);
  if (exact == 0 || isinf((float)exact))
    return actual == (float)exact && !signbit(actual) == !signbit(exact);
  return fabs(actual - exact) <= fmax(1e-6 * fabs(exact), FLT_TRUE_MIN);
}

/// Samples all bit patterns evenly, with and without fused multiply-adds.
static void test_math_function_accuracy(void **state) {
  (void)state;
  enum { STEP = 4099, COUNT = UINT32_MAX / STEP };
  const float edges[] = {0,        -0.F,         INFINITY,  -INFINITY, NAN,
                         1,        FLT_MAX,      88.72283F, 88.72284F, -103.97F,
                         -103.98F, FLT_TRUE_MIN, FLT_MIN,   1 - 6e-8F};
  double (*const functions[])(double) = {exp, tanh, erf, log};
  const sennit_tensor x = FLOATS(0, COUNT);
  for (uint32_t i = 0; i < COUNT; ++i)
    memcpy((float *)x.data + i, &(uint32_t){i * STEP}, sizeof(float));
  memcpy(x.data, edges, sizeof edges);
  for (int portable = 0; portable < 2; ++portable) {
    if (portable)
      setenv("SENNIT_ISA", "portable", 1);
    model *compiled = open_model("fusion.mlir", "functions", MACRO_INSTR);
    call_model(compiled, &x);
    for (int function = 0; function < 4; ++function)
      for (uint32_t i = 0; i < COUNT; ++i) {
        const float argument = ((float *)x.data)[i];
        const float actual = ((float *)compiled->results[function].data)[i];
        if (!is_accurate(actual, functions[function](argument)))
          fail_msg("function %d of %a is %a, not %a", function, argument, actual,
                   functions[function](argument));
      }
  }
  unsetenv("SENNIT_ISA");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_epilogues_match_separate_ops), TEST(test_bias_is_added_once_for_any_k),
      TEST(test_gated_activations), TEST(test_math_function_accuracy)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
