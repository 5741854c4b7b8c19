// The machine's features and measured limits, and the profile of each op of a call.
#ifndef SENNIT_MACHINE_H
#define SENNIT_MACHINE_H

#include "sennit/context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sennit_machine {
  char features[128]; ///< The CPU features that kernels require, separated by spaces.
  int64_t level1_bytes;
  int64_t level2_bytes;
  int64_t streaming_vector_bits; ///< 0 without SME2.
} sennit_machine;

SENNIT_API sennit_machine sennit_describe_machine(const sennit_context *context);

/// The kernel that an expert with this many rows of this depth gets, or NULL if the formats cannot
/// be multiplied.
SENNIT_API const char *sennit_kernel_name(const sennit_context *context,
                                          const sennit_format *activations,
                                          const sennit_format *weights, int64_t rows,
                                          int64_t depth);

/// Times the multiply-add instruction of the context's kernels for SENNIT_F64, F32, BF16 or I8 on
/// all its threads, for some milliseconds. The rate is 0 where there is no such kernel.
SENNIT_API sennit_status sennit_measure_peak(sennit_context *context, sennit_type arithmetic,
                                             double *operations_per_second);

/// Times one read of `memory` on all the context's threads. For DRAM's bandwidth, pass at least
/// 512 MB from sennit_allocate that has been written.
SENNIT_API sennit_status sennit_measure_bandwidth(sennit_context *context, sennit_buffer memory,
                                                  double *bytes_per_second);

/// The totals of one op since profiling began.
typedef struct sennit_op_profile {
  const char *location;
  char kernel[160]; ///< Each kernel that ran, joined by '+'. Empty for an op that is not a matmul.
  double seconds;
  double operations;      ///< Two for each multiply-add.
  double bytes;           ///< Of the operands that had to be read.
  sennit_type arithmetic; ///< The fastest arithmetic that is exact for its formats on this CPU.
} sennit_op_profile;

/// Starts or stops recording ops, and discards those recorded so far.
SENNIT_API void sennit_context_set_profiling(sennit_context *context, bool enabled);

/// The recorded ops in the order they first ran, valid until the context's next use.
SENNIT_API const sennit_op_profile *sennit_context_profile(const sennit_context *context,
                                                           int64_t *count);

/// A monotonic clock.
SENNIT_API double sennit_seconds(void);

#ifdef __cplusplus
}
#endif

#endif
