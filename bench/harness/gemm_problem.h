// A dense GEMM of any type and layout as a problem, with warm operands.
#ifndef SENNIT_BENCH_GEMM_PROBLEM_H
#define SENNIT_BENCH_GEMM_PROBLEM_H

#include "harness/comparison.h"

enum { GEMM_SAMPLE_COUNT = 64 };

typedef struct gemm_problem {
  problem base; ///< Its context, sizes, thread count and call count.
  char type;    ///< BLAS's s, d, c or z; or i, for u8 x s8 into i32 with B packed beforehand.
  bool transposes_a, transposes_b, is_column_major;
  bool accumulates; ///< Beta is 1, and not 0.
  void *a, *b, *c;
  int64_t samples[GEMM_SAMPLE_COUNT];    ///< The indices of the elements of C that are checked.
  double expected[GEMM_SAMPLE_COUNT][2]; ///< Their real and imaginary parts in A B.
} gemm_problem;

static inline const gemm_problem *get_gemm(const problem *problem) {
  return (const gemm_problem *)problem;
}

/// In elements: [0] from row to row and [1] from column to column.
typedef struct gemm_strides {
  int64_t a[2], b[2], c[2];
} gemm_strides;

gemm_strides get_gemm_strides(const gemm_problem *gemm);
double count_gemm_operations(const gemm_problem *gemm);

/// Gives the problem random operands, which are valid until the next is filled, and its samples.
void fill_gemm(gemm_problem *gemm);

/// Its error is the largest of the samples', where 1 is what rounding can explain.
extern const result_checker gemm_checker;
static const double gemm_tolerance = 1;

#endif
