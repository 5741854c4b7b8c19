// Compares a result with an expected one, and summarizes a result.
#ifndef SENNIT_TOOL_COMPARE_H
#define SENNIT_TOOL_COMPARE_H

#include "sennit/program.h"

/// How far a float result is from the expected one. Differences count only beyond one
/// ulp of a bf16 or f16 result, so that its last rounding does not hide a lossy kernel.
typedef struct difference {
  double relative_l2;
  double relative_max; ///< The largest difference over the largest expected magnitude.
  int64_t max_index;
} difference;

/// Both errors are infinite if the two disagree about a NaN or an infinity, or in any way when they
/// are integers or codes. The shapes must be the same.
difference measure_difference(const sennit_tensor *result, const sennit_tensor *expected);

/// Whether the difference is within the error of f32 accumulation of exact operands.
bool is_accurate(difference difference);

/// Fails unless result `index` matches the .npy file. Reports a match on standard error.
sennit_status check_result(sennit_context *context, int index, const sennit_tensor *result,
                           const char *path);

/// Prints one line: the type, the range and the first values.
void summarize_result(int index, const sennit_tensor *result);

#endif
