// The steps of docs/sme2-guide.md that run in streaming mode.
#ifndef SENNIT_EXAMPLE_STREAMING_H
#define SENNIT_EXAMPLE_STREAMING_H

#include <stdint.h>

/// sums[i][j] = a[i] * b[j], for V values of each. `sums` is V x V.
void compute_outer_product(const float *a, const float *b, float *sums);

/// The product of two micro-panels. `k_iter_count` is even. `sums` is 2V x 2V.
void compute_tile(const float *lhs, const float *rhs, int64_t k_iter_count, float *sums);

#endif
