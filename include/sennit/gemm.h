// The native GEMM call: BLAS's product with any strides, narrow inputs, a packed operand, a bias
// and a clamp.
#ifndef SENNIT_GEMM_H
#define SENNIT_GEMM_H

#include "sennit/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Element [i][j] is i * row_stride + j * column_stride elements from `data`. Strides may have any
/// sign, so a transpose is the same data with the sizes and the strides exchanged.
typedef struct sennit_matrix {
  void *data;
  sennit_type type;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  bool is_complex; ///< An element is two F32 or two F64, the real part first.
  bool conjugate;  ///< For A and B.
  /// For B: what sennit_pack_matrix or sennit_pack_weights wrote, which stands in for `data`,
  /// `type` and the strides.
  sennit_buffer packed;
} sennit_matrix;

static inline sennit_matrix sennit_row_major(const void *data, sennit_type type, int64_t rows,
                                             int64_t columns) {
  const sennit_matrix matrix = {(void *)data, type,  rows,  columns, columns, 1,
                                false,        false, {0, 0}};
  return matrix;
}

static inline sennit_matrix sennit_transposed(sennit_matrix matrix) {
  sennit_matrix result = matrix;
  result.rows = matrix.columns;
  result.columns = matrix.rows;
  result.row_stride = matrix.column_stride;
  result.column_stride = matrix.row_stride;
  return result;
}

/// Every field may be left zero.
typedef struct sennit_gemm_options {
  double alpha_imaginary;
  double beta_imaginary;
  /// 1 x N, M x 1 or M x N, of C's type. Unless that is F64 or I32, it may also be F32, BF16 or
  /// F16.
  sennit_matrix bias;
  bool clamps; ///< To `low` and `high`, which may be infinite. NaN stays NaN.
  double low;
  double high;
} sennit_gemm_options;

/// C = clamp(alpha A B + beta C + bias), for A of M x K and B of K x N. `options` may be NULL.
///
///   A and B                      sums     C
///   F32, BF16 or F16, each       F32      F32, BF16 or F16, rounded once
///   I8 or U8, each               exact    those, or I32, which wraps and needs whole factors
///   F64                          F64      F64
///   complex F32, complex F64     same     same
///
/// A beta of 0 never reads C, and an alpha of 0 never reads A or B. A C that shares a byte with
/// itself or with another argument is an error; other parts of the same matrix are fine.
SENNIT_API sennit_status sennit_gemm(sennit_context *context, double alpha, const sennit_matrix *a,
                                     const sennit_matrix *b, double beta, const sennit_matrix *c,
                                     const sennit_gemm_options *options);

/// The size of the packed form of a real B, whose data this does not read.
SENNIT_API sennit_status sennit_packed_matrix_bytes(sennit_context *context, const sennit_matrix *b,
                                                    int64_t *bytes);

/// Packs a real B into `buffer`, as sennit_pack_weights does, and sets `b->packed`.
SENNIT_API sennit_status sennit_pack_matrix(sennit_context *context, sennit_matrix *b,
                                            sennit_buffer buffer);

#ifdef __cplusplus
}
#endif

#endif
