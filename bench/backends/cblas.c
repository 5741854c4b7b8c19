// The GEMM of the CBLAS at LIBRARY_PATH. It is loaded at run time, since all have the same symbols.
#include "harness/gemm_problem.h"
#include "sennit/blas.h"

#include <dlfcn.h>
#include <stdlib.h>

static struct {
  __typeof__(cblas_sgemm) *sgemm;
  __typeof__(cblas_dgemm) *dgemm;
  __typeof__(cblas_cgemm) *cgemm, *zgemm;
  void (*set_thread_count)(int count); ///< These two are NULL except in OpenBLAS.
  const char *(*get_config)(void);
} library;

static void *find_symbol(void *handle, const char *name) {
  void *symbol = handle ? dlsym(handle, name) : NULL;
  if (!symbol)
    errx(1, "%s", dlerror());
  return symbol;
}

static void load_library(void) {
  // These would keep OpenBLAS from selecting the best kernels for this CPU.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  void *handle = dlopen(LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL);
  library.sgemm = find_symbol(handle, "cblas_sgemm");
  library.dgemm = find_symbol(handle, "cblas_dgemm");
  library.cgemm = find_symbol(handle, "cblas_cgemm");
  library.zgemm = find_symbol(handle, "cblas_zgemm");
  library.set_thread_count = dlsym(handle, "openblas_set_num_threads");
  library.get_config = dlsym(handle, "openblas_get_config");
}

static void *create_backend(const problem *problem) {
  if (!library.sgemm)
    load_library();
  return get_gemm(problem)->type == 'i' ? NULL : &library;
}

static const char *prepare_backend(void *state, const problem *problem) {
  (void)state;
  if (library.set_thread_count)
    library.set_thread_count(problem->thread_count);
  return library.get_config ? library.get_config() : "CBLAS";
}

static double run_backend(void *state, const problem *problem) {
  static const float f32[][2] = {{0}, {1}};
  static const double f64[][2] = {{0}, {1}};
  (void)state;
  const gemm_problem *gemm = get_gemm(problem);
  const CBLAS_LAYOUT layout = gemm->is_column_major ? CblasColMajor : CblasRowMajor;
  const CBLAS_TRANSPOSE ta = gemm->transposes_a ? CblasTrans : CblasNoTrans;
  const CBLAS_TRANSPOSE tb = gemm->transposes_b ? CblasTrans : CblasNoTrans;
  const gemm_strides strides = get_gemm_strides(gemm);
  const int lda = (int)strides.a[gemm->is_column_major != gemm->transposes_a];
  const int ldb = (int)strides.b[gemm->is_column_major != gemm->transposes_b];
  const int ldc = (int)strides.c[gemm->is_column_major], beta = gemm->accumulates;
  const int m = (int)problem->m, n = (int)problem->n, k = (int)problem->k;
  void *a = gemm->a, *b = gemm->b, *c = gemm->c;
  const double start = sennit_seconds();
  for (int64_t i = 0; i < problem->call_count; ++i)
    if (gemm->type == 's')
      library.sgemm(layout, ta, tb, m, n, k, 1, a, lda, b, ldb, f32[beta][0], c, ldc);
    else if (gemm->type == 'd')
      library.dgemm(layout, ta, tb, m, n, k, 1, a, lda, b, ldb, f64[beta][0], c, ldc);
    else if (gemm->type == 'c')
      library.cgemm(layout, ta, tb, m, n, k, f32[1], a, lda, b, ldb, f32[beta], c, ldc);
    else
      library.zgemm(layout, ta, tb, m, n, k, f64[1], a, lda, b, ldb, f64[beta], c, ldc);
  return sennit_seconds() - start;
}

static void destroy_backend(void *state) { (void)state; }

const backend gemm_backend = {create_backend, prepare_backend, run_backend, destroy_backend};
