// The GEMM entry points of CBLAS and of Fortran: argument checks and conversion to a matmul.
#include "blas/contexts.h"
#include "blas/xerbla.h"
#include "sennit/blas.h"

typedef struct blas_matrix {
  const void *data;
  int64_t leading_dimension;
  CBLAS_TRANSPOSE transpose;
} blas_matrix;

typedef struct blas_call {
  sennit_type type;
  bool is_complex;
  CBLAS_LAYOUT layout;
  int64_t m, n, k;
  const void *alpha, *beta;
  blas_matrix a, b, c;
} blas_call;

SENNIT_INLINE bool is_transposed(blas_matrix matrix) {
  return matrix.transpose == CblasTrans || matrix.transpose == CblasConjTrans;
}

SENNIT_INLINE bool is_valid_transpose(blas_matrix matrix) {
  return matrix.transpose >= CblasNoTrans && matrix.transpose <= CblasConjNoTrans;
}

/// `rows` and `columns` are those of op(matrix).
SENNIT_INLINE bool is_valid_leading_dimension(blas_call call, blas_matrix matrix, int64_t rows,
                                              int64_t columns) {
  const bool runs_along_rows = (call.layout == CblasRowMajor) != is_transposed(matrix);
  return matrix.leading_dimension >= sennit_max(runs_along_rows ? columns : rows, 1);
}

/// Returns its position in the CBLAS call, or 0 if all are valid.
SENNIT_INLINE int find_invalid_argument(blas_call call) {
  return call.layout != CblasRowMajor && call.layout != CblasColMajor ? 1
         : !is_valid_transpose(call.a)                                ? 2
         : !is_valid_transpose(call.b)                                ? 3
         : call.m < 0                                                 ? 4
         : call.n < 0                                                 ? 5
         : call.k < 0                                                 ? 6
         : !is_valid_leading_dimension(call, call.a, call.m, call.k)  ? 9
         : !is_valid_leading_dimension(call, call.b, call.k, call.n)  ? 11
         : !is_valid_leading_dimension(call, call.c, call.m, call.n)  ? 14
                                                                      : 0;
}

SENNIT_INLINE double load_component(blas_call call, const void *scalar, int component) {
  if (component && !call.is_complex)
    return 0;
  return call.type == SENNIT_F64 ? ((const double *)scalar)[component]
                                 : ((const float *)scalar)[component];
}

SENNIT_INLINE sennit_lane_view get_lanes(blas_matrix matrix, bool are_adjacent,
                                         int64_t element_bytes) {
  const int64_t stride_bytes = matrix.leading_dimension * element_bytes;
  return (sennit_lane_view){matrix.data, are_adjacent ? element_bytes : stride_bytes,
                            are_adjacent ? stride_bytes : element_bytes};
}

static __attribute__((noinline)) void run_large_gemm(const sennit_dense_params *product,
                                                     sennit_type type) {
  const bool adds_nothing =
      product->k_iter_count == 0 || (product->alpha[0] == 0 && product->alpha[1] == 0);
  if (adds_nothing && product->beta[0] == 1 && product->beta[1] == 0)
    return;
  const int64_t row_stride =
      product->out_row_bytes / (sennit_get_k_group_bytes(type) << product->is_complex);
  sennit_blas_multiply(&(sennit_dense_matmul){
      {product->lhs, product->rhs, product->row_count, product->column_count, product->k_iter_count,
       .is_complex = product->is_complex, .conjugates_lhs = product->conjugates_lhs,
       .conjugates_rhs = product->conjugates_rhs},
      {{product->out, type, product->row_count, product->column_count, row_stride, 1,
        product->is_complex},
       {product->alpha[0], product->alpha[1]},
       {product->beta[0], product->beta[1]}}});
}

/// A column-major C is the row-major C' = B' A'.
SENNIT_INLINE void run_gemm(blas_call call) {
  const bool swaps_operands = call.layout == CblasColMajor;
  const blas_matrix lhs = swaps_operands ? call.b : call.a, rhs = swaps_operands ? call.a : call.b;
  const int64_t element_bytes = (int64_t)(call.type == SENNIT_F64 ? 8 : 4) << call.is_complex;
  sennit_dense_params product = {
      .lhs = get_lanes(lhs, is_transposed(lhs), element_bytes),
      .rhs = get_lanes(rhs, !is_transposed(rhs), element_bytes),
      .row_count = swaps_operands ? call.n : call.m,
      .column_count = swaps_operands ? call.m : call.n,
      .k_iter_count = call.k,
      .out = (char *)call.c.data,
      .out_row_bytes = call.c.leading_dimension * element_bytes,
      .alpha = {load_component(call, call.alpha, 0), load_component(call, call.alpha, 1)},
      .beta = {load_component(call, call.beta, 0), load_component(call, call.beta, 1)},
      .is_complex = call.is_complex,
      .conjugates_lhs = call.is_complex && lhs.transpose >= CblasConjTrans,
      .conjugates_rhs = call.is_complex && rhs.transpose >= CblasConjTrans,
  };
  if (!sennit_multiply_small(&sennit_blas_small_kernels[call.type == SENNIT_F64], element_bytes,
                             &product))
    run_large_gemm(&product, call.type);
}

SENNIT_INLINE void call_from_c(const char *routine, const void *caller, blas_call call) {
  const int position = find_invalid_argument(call);
  if (__builtin_expect(position, 0))
    sennit_report_cblas_error(routine, position, caller);
  else
    run_gemm(call);
}

SENNIT_INLINE void call_from_fortran(const char *routine, const void *caller, blas_call call) {
  // Fortran has no argument for the layout.
  const int position = find_invalid_argument(call) - 1;
  if (__builtin_expect(position > 0, 0))
    sennit_report_fortran_error(routine, position, caller);
  else
    run_gemm(call);
}

SENNIT_INLINE CBLAS_TRANSPOSE parse_transpose(char letter) {
  const int lower = letter | 0x20;
  return lower == 'n'   ? CblasNoTrans
         : lower == 't' ? CblasTrans
         : lower == 'c' ? CblasConjTrans
                        : (CBLAS_TRANSPOSE)CblasRowMajor;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
/// CBLAS passes a real alpha or beta by value and a complex one by address. `address_of` is `&`
/// for the former.
#define DEFINE_CBLAS(name, integer, type, is_complex, scalar, element, address_of)                 \
  __attribute__((visibility("default"))) void name(                                                \
      CBLAS_LAYOUT layout, CBLAS_TRANSPOSE transa, CBLAS_TRANSPOSE transb, integer m, integer n,   \
      integer k, scalar alpha, const element *a, integer lda, const element *b, integer ldb,       \
      scalar beta, element *c, integer ldc) {                                                      \
    call_from_c(#name, __builtin_return_address(0),                                                \
                (blas_call){type,                                                                  \
                            is_complex,                                                            \
                            layout,                                                                \
                            m,                                                                     \
                            n,                                                                     \
                            k,                                                                     \
                            address_of alpha,                                                      \
                            address_of beta,                                                       \
                            {a, lda, transa},                                                      \
                            {b, ldb, transb},                                                      \
                            {c, ldc, CblasNoTrans}});                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// NumPy's wheels call their own OpenBLAS, with 64-bit integers, by the names with `scipy_`.
#define DEFINE_GEMM(letter, fortran_name, type, is_complex, ...)                                   \
  DEFINE_CBLAS(cblas_##letter##gemm, int, type, is_complex, __VA_ARGS__)                           \
  DEFINE_CBLAS(scipy_cblas_##letter##gemm64_, int64_t, type, is_complex, __VA_ARGS__)              \
  void letter##gemm_(const char *transa, const char *transb, const int *m, const int *n,           \
                     const int *k, const void *alpha, const void *a, const int *lda,               \
                     const void *b, const int *ldb, const void *beta, void *c, const int *ldc) {   \
    call_from_fortran(fortran_name, __builtin_return_address(0),                                   \
                      (blas_call){type,                                                            \
                                  is_complex,                                                      \
                                  CblasColMajor,                                                   \
                                  *m,                                                              \
                                  *n,                                                              \
                                  *k,                                                              \
                                  alpha,                                                           \
                                  beta,                                                            \
                                  {a, *lda, parse_transpose(*transa)},                             \
                                  {b, *ldb, parse_transpose(*transb)},                             \
                                  {c, *ldc, CblasNoTrans}});                                       \
  }

DEFINE_GEMM(s, "SGEMM ", SENNIT_F32, false, float, float, &)
DEFINE_GEMM(d, "DGEMM ", SENNIT_F64, false, double, double, &)
DEFINE_GEMM(c, "CGEMM ", SENNIT_F32, true, const void *, void, )
DEFINE_GEMM(z, "ZGEMM ", SENNIT_F64, true, const void *, void, )
