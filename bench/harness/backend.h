// The interface between a suite and a backend, which is Sennit or a library to compare it with.
#ifndef SENNIT_BENCH_BACKEND_H
#define SENNIT_BENCH_BACKEND_H

#include "harness/status.h"
#include "sennit/machine.h"
#include "sennit/program.h"

#include <stddef.h>

/// A dense [rows, K] operand in its own format, and its dequantized values.
typedef struct matrix {
  sennit_operand operand;
  sennit_tensor elements, scales; ///< Without scales, their data is NULL.
  float *values;
} matrix;

/// result[M,N] = activations[M,K] * weights[N,K] transposed, in f32. Other kinds of problem have
/// this as their first member.
typedef struct problem {
  sennit_context *context;
  matrix weights, activations;
  int64_t m, n, k;
  sennit_format quantize; ///< Sennit's lossy mode: the format that it gives f32 activations.
  int thread_count;
  float *result;
  int64_t call_count; ///< The size of the current batch. Always 1 for cold weights.
} problem;

typedef struct backend {
  /// Loads the weights. Returns the backend's state, or NULL if it does not support the problem.
  void *(*create)(const problem *problem);
  /// Adapts to the current M and thread count. Returns the name of the method that it will use.
  const char *(*prepare)(void *state, const problem *problem);
  /// Computes the result, from the least recently used copy of the weights, and returns the time.
  double (*run)(void *state, const problem *problem);
  void (*destroy)(void *state);
} backend;

/// Quantizes `count` values to GGUF blocks of the block type `type`.
typedef void block_quantizer(sennit_type type, const float *values, int64_t count, void *blocks);

// The backends of other libraries are modules, which find the functions below in the executable.

/// Zeroed memory for sennit_free, on the same huge pages as Sennit's own.
void *allocate(const problem *problem, int64_t bytes);

/// Changes the total size of each backend's copies of its weights from COLD_BYTES.
void set_cold_bytes(int64_t bytes);

/// How many copies of weights of this size exceed every cache.
int64_t count_cold_copies(int64_t bytes);

/// Copies of some weights, which calls use round-robin.
typedef struct weight_copies {
  char *memory; ///< For sennit_free, unless it goes to recycle_weight_copies.
  int64_t stride, count, next_index, capacity;
} weight_copies;
weight_copies make_weight_copies(const problem *problem, const void *weights, int64_t bytes,
                                 int64_t count);
void *get_next_copy(weight_copies *copies);

/// Keeps the memory for a later make_weight_copies, since page faults dominate a case's set-up.
void recycle_weight_copies(const weight_copies *copies);

#endif
