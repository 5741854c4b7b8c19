// The GEMM of BLAS, as libsennit_blas exports it. Programs that have a cblas.h need only that, and
// cannot include both.
#ifndef SENNIT_BLAS_H
#define SENNIT_BLAS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

// NOLINTBEGIN(readability-identifier-naming): the names are those of BLAS.
typedef enum CBLAS_LAYOUT { CblasRowMajor = 101, CblasColMajor = 102 } CBLAS_LAYOUT;

typedef enum CBLAS_TRANSPOSE {
  CblasNoTrans = 111,
  CblasTrans = 112,
  CblasConjTrans = 113,
  CblasConjNoTrans = 114, ///< As in OpenBLAS.
} CBLAS_TRANSPOSE;

/// C = alpha op(A) op(B) + beta C, where C is m x n. A beta of 0 never reads C, and an alpha of 0
/// never reads A or B.
void cblas_sgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE transa, CBLAS_TRANSPOSE transb, int m, int n,
                 int k, float alpha, const float *a, int lda, const float *b, int ldb, float beta,
                 float *c, int ldc);
void cblas_dgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE transa, CBLAS_TRANSPOSE transb, int m, int n,
                 int k, double alpha, const double *a, int lda, const double *b, int ldb,
                 double beta, double *c, int ldc);
void cblas_cgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE transa, CBLAS_TRANSPOSE transb, int m, int n,
                 int k, const void *alpha, const void *a, int lda, const void *b, int ldb,
                 const void *beta, void *c, int ldc);
void cblas_zgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE transa, CBLAS_TRANSPOSE transb, int m, int n,
                 int k, const void *alpha, const void *a, int lda, const void *b, int ldb,
                 const void *beta, void *c, int ldc);

/// The same for Fortran: column-major, with every argument by reference.
typedef void sennit_fortran_gemm(const char *transa, const char *transb, const int *m, const int *n,
                                 const int *k, const void *alpha, const void *a, const int *lda,
                                 const void *b, const int *ldb, const void *beta, void *c,
                                 const int *ldc);
sennit_fortran_gemm sgemm_, dgemm_, cgemm_, zgemm_;

/// Called with the position of an invalid argument, after which the routine returns with C as it
/// was. The library does not define them: the program or another BLAS may. If neither does, the
/// routine prints a line to stderr.
void xerbla_(const char *routine, const int *position, size_t routine_length);
void cblas_xerbla(int position, const char *routine, const char *format, ...);
// NOLINTEND(readability-identifier-naming)

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
