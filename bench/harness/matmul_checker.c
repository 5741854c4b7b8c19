// Computes sampled elements of a matmul in f64, and a result's error from them.
#include "harness/matmul_checker.h"

#include "harness/operands.h"

#include <math.h>

static void compute_expected(const problem *problem, expected_samples *expected) {
#pragma omp parallel for
  for (int64_t i = 0; i < SAMPLE_COUNT; i++) {
    const int64_t column = i * problem->n / SAMPLE_COUNT;
    const int64_t row = (int64_t)(((uint64_t)i * 0x9E3779B97F4A7C15 >> 32) % problem->m);
    expected->indices[i] = row * problem->n + column;
    expected->values[i] = compute_dot(problem->activations.values + row * problem->k,
                                      problem->weights.values + column * problem->k, problem->k);
  }
}

static void reset_samples(void *closure, const problem *problem) {
  const expected_samples *expected = closure;
  for (int i = 0; i < SAMPLE_COUNT; i++)
    problem->result[expected->indices[i]] = NAN;
}

static double compute_error(void *closure, const problem *problem) {
  const expected_samples *expected = closure;
  l2_error error = {0};
  for (int i = 0; i < SAMPLE_COUNT; i++)
    accumulate_l2_error(&error, problem->result[expected->indices[i]], expected->values[i]);
  return get_relative_l2_error(error);
}

result_checker make_sample_checker(expected_samples *expected) {
  return (result_checker){reset_samples, compute_error, expected};
}

result_checker make_matmul_checker(const problem *problem, expected_samples *expected) {
  compute_expected(problem, expected);
  return make_sample_checker(expected);
}
