// The epilogue of every matmul: out = clamp(alpha * accumulators + beta * out + bias), rounded
// once.
#ifndef SENNIT_GEMM_EPILOGUE_H
#define SENNIT_GEMM_EPILOGUE_H

#include "sennit/gemm.h"

typedef struct sennit_epilogue {
  sennit_matrix out;
  double alpha[2]; ///< The real and the imaginary part.
  double beta[2];
  sennit_matrix bias; ///< Absent if it has no type. A stride of 0 repeats it.
  bool clamps;
  double low;
  double high;
} sennit_epilogue;

/// The sums of a block over all of K.
typedef struct sennit_accumulators {
  char *data; ///< With adjacent columns, or NULL for zeros. The epilogue overwrites them.
  int64_t row_bytes;
  sennit_type type; ///< F32, F64 or I32.
  /// The kernel stored this many columns in `out` instead, with alpha and beta applied.
  int64_t stored_columns;
} sennit_accumulators;

/// The epilogue that only stores or accumulates.
static inline sennit_epilogue sennit_make_epilogue(const sennit_result *result) {
  return (sennit_epilogue){{result->data, result->type, result->rows, result->columns,
                            result->row_stride, result->column_stride},
                           {1},
                           {result->accumulate}};
}

static inline bool sennit_has_bias_or_clamp(const sennit_epilogue *epilogue) {
  return epilogue->clamps || epilogue->bias.type != SENNIT_NONE;
}

/// Whether alpha is 1 and beta is 0 or 1.
static inline bool sennit_has_unit_factors(const sennit_epilogue *epilogue) {
  return epilogue->alpha[0] == 1 && epilogue->alpha[1] == 0 && epilogue->beta[1] == 0 &&
         (epilogue->beta[0] == 0 || epilogue->beta[0] == 1);
}

/// The same epilogue for a block of its result.
sennit_epilogue sennit_slice_epilogue(const sennit_epilogue *epilogue, int64_t row,
                                      int64_t row_count, int64_t column, int64_t column_count);

sennit_epilogue sennit_transpose_epilogue(const sennit_epilogue *epilogue);

/// Leaves scratch memory for the caller to release.
sennit_status sennit_apply_epilogue(sennit_context *worker, const sennit_epilogue *epilogue,
                                    sennit_accumulators acc);

#endif
