// The state that the BLAS interface has no argument for: a context for each calling thread.
#ifndef SENNIT_BLAS_CONTEXTS_H
#define SENNIT_BLAS_CONTEXTS_H

#include "gemm/dense.h"

/// For F32 and F64. Until the library's constructor has run, they accept no matmul.
extern __attribute__((visibility("hidden"))) sennit_small_kernel sennit_blas_small_kernels[2];

/// Runs a matmul in the calling thread's context. BLAS cannot report a failure, so a failure ends
/// the process with a message.
void sennit_blas_multiply(const sennit_dense_matmul *job);

#endif
