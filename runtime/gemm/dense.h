// Matmuls of unscaled f32, f64 or complex matrices with any strides: those of BLAS and sennit_gemm.
#ifndef SENNIT_GEMM_DENSE_H
#define SENNIT_GEMM_DENSE_H

#include "core/context.h"
#include "gemm/epilogue.h"
#include "kernels/kernel.h"

typedef struct sennit_dense_matmul {
  /// Its operands and sizes. `rhs` may be packed for the best dense kernel.
  sennit_dense_params params;
  sennit_epilogue epilogue; ///< Its `out` has the type of the operands.
} sennit_dense_matmul;

SENNIT_INLINE int64_t sennit_get_element_bytes(const sennit_dense_matmul *matmul) {
  return sennit_get_k_group_bytes(matmul->epilogue.out.type) << matmul->params.is_complex;
}

/// Plans a matmul and runs it on the context's threads.
sennit_status sennit_multiply_dense(sennit_context *context, const sennit_dense_matmul *matmul);

enum {
  SENNIT_SMALL_SIDE = SENNIT_MAX_TRANSPOSED_K_ITERS, ///< A power of two.
  /// In multiply-adds of f32. More is worth a second thread.
  SENNIT_SMALL_WORK = 1 << 19,
  /// A matrix unit needs both operands packed and a change of mode, which this does not repay.
  SENNIT_VECTOR_WORK = 1 << 14,
};

/// For matmuls that are too small for a plan, threads or scratch memory.
typedef struct sennit_small_kernel {
  void (*multiply)(const sennit_dense_params *params);
  int64_t max_work; ///< 0 when block sizes are overridden.
} sennit_small_kernel;

sennit_small_kernel sennit_find_small_kernel(const sennit_settings *settings, sennit_type acc);

/// Computes a matmul whose result has adjacent columns, if it is small and not empty. Otherwise it
/// returns false.
SENNIT_INLINE bool sennit_multiply_small(const sennit_small_kernel *kernel, int64_t k_group_bytes,
                                         const sennit_dense_params *params) {
  const int64_t row_count = params->row_count, column_count = params->column_count,
                k_iter_count = params->k_iter_count;
  if ((uint64_t)((row_count - 1) | (column_count - 1) | (k_iter_count - 1)) >= SENNIT_SMALL_SIDE ||
      row_count * column_count * k_iter_count * (k_group_bytes / 4 << params->is_complex) >
          kernel->max_work ||
      (params->alpha[0] == 0 && params->alpha[1] == 0) ||
      (params->rhs.lane_bytes != k_group_bytes && params->rhs.k_iter_bytes != k_group_bytes))
    return false;
  kernel->multiply(params);
  return true;
}

/// The microkernel parameters of a matmul that a kernel computes straight into a result with
/// adjacent columns.
static inline sennit_dense_params sennit_make_direct_params(const sennit_dense_matmul *matmul) {
  sennit_dense_params params = matmul->params;
  params.out = matmul->epilogue.out.data;
  params.out_row_bytes = matmul->epilogue.out.row_stride * sennit_get_element_bytes(matmul);
  memcpy(params.alpha, matmul->epilogue.alpha, sizeof params.alpha);
  memcpy(params.beta, matmul->epilogue.beta, sizeof params.beta);
  return params;
}

#endif
