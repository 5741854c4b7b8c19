// A matmul or a grouped matmul on Gaussian data, and the check of its result.
#ifndef SENNIT_BENCH_SME2_PROBLEM_H
#define SENNIT_BENCH_SME2_PROBLEM_H

#include "harness/status.h"

#include <stddef.h>

/// Both operands repeat after this many rows, since making data is slow under emulation.
enum { PERIOD = 64, MAX_EXPERT_COUNT = 128 };

typedef struct problem {
  sennit_context *context;
  int64_t experts;
  int64_t counts[MAX_EXPERT_COUNT];
  int64_t rows; ///< Of all experts.
  int64_t columns;
  int64_t depth;
  bool is_integer;    ///< The values are from 0 to 127, which signed and unsigned bytes both hold.
  float *activations; ///< [PERIOD][depth]
  float *weights;     ///< [PERIOD][depth]
  void *result;       ///< [rows][columns] of f32, or of i32 for integers.
} problem;

/// Zeros, aligned to a page. They are valid until free_allocations.
void *allocate(size_t bytes);
void free_allocations(void);

/// Fills in the data, given the context and the shape.
void make_data(problem *problem);

/// `rows` rows that repeat the PERIOD rows of `source`.
void *repeat_rows(const void *source, size_t row_bytes, int64_t rows);

/// The values in this format, repeated to `rows` rows for each of `experts`.
sennit_operand make_operand(const problem *problem, const float *values, sennit_format format,
                            int64_t experts, int64_t rows);

/// The weights of one expert as f32 in the order [K,N].
float *transpose_weights(const problem *problem);

/// The relative L2 error of a sample of the result, against the data before any rounding.
double compute_result_error(const problem *problem);

#endif
