// Checks a sample of a matmul's result against f64 sums.
#ifndef SENNIT_BENCH_MATMUL_CHECKER_H
#define SENNIT_BENCH_MATMUL_CHECKER_H

#include "harness/comparison.h"

enum { SAMPLE_COUNT = 8192 };

/// Elements from all over the result, computed in f64.
typedef struct expected_samples {
  int64_t indices[SAMPLE_COUNT];
  double values[SAMPLE_COUNT];
} expected_samples;

/// Compares `problem->result` with `expected`, which must outlive the checker.
result_checker make_sample_checker(expected_samples *expected);

/// The same, after filling `expected` from the problem's current operands.
result_checker make_matmul_checker(const problem *problem, expected_samples *expected);

#endif
