// The dense SME2 kernel for f64, which needs F64F64. ZA holds eight tiles of doubles, and a
// k-iteration feeds them all from four vectors of `lhs` and two of `rhs`.
#include "kernels/arm/sme2/dense.h"

SENNIT_INLINE void add_f64_products(svfloat64x4_t a, svfloat64_t w0, svfloat64_t w1) SENNIT_ON_ZA {
  const svbool_t all = svptrue_b8();
  svmopa_za64_m(0, all, all, svget4(a, 0), w0);
  svmopa_za64_m(1, all, all, svget4(a, 0), w1);
  svmopa_za64_m(2, all, all, svget4(a, 1), w0);
  svmopa_za64_m(3, all, all, svget4(a, 1), w1);
  svmopa_za64_m(4, all, all, svget4(a, 2), w0);
  svmopa_za64_m(5, all, all, svget4(a, 2), w1);
  svmopa_za64_m(6, all, all, svget4(a, 3), w0);
  svmopa_za64_m(7, all, all, svget4(a, 3), w1);
}

SENNIT_INLINE svfloat64x4_t load_four(const char *panel, int64_t vector) __arm_streaming {
  return svld1_x4(svptrue_c64(), (const double *)(panel + vector * get_vector_bytes()));
}

SENNIT_INLINE void multiply_f64_panels(const char *lhs, const char *rhs,
                                       int64_t k_iter_count) SENNIT_ON_ZA {
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += 2) {
    const svfloat64x4_t w = load_four(rhs, 2 * k_iter);
    add_f64_products(load_four(lhs, 4 * k_iter), svget4(w, 0), svget4(w, 1));
    add_f64_products(load_four(lhs, 4 * k_iter + 4), svget4(w, 2), svget4(w, 3));
  }
}

SENNIT_ENTERS_STREAMING static void multiply_dense_f64(const sennit_dense_params *matmul) {
  multiply_tiles(SENNIT_F64, multiply_f64_panels, matmul);
}

SENNIT_ENTERS_STREAMING static double run_f64_peak_loop(int64_t rounds) {
  const svfloat64_t zeros = svdup_f64(0);
  const svfloat64x4_t rows = svcreate4(zeros, zeros, zeros, zeros);
  for (int64_t round = 0; round < rounds; ++round)
    add_f64_products(rows, zeros, zeros);
  return 2.0 * (double)(rounds * 8 * (int64_t)(svcntd() * svcntd()));
}

static void multiply_f64_locked(const sennit_dense_params *matmul) {
  multiply_locked(multiply_dense_f64, matmul);
}

const sennit_kernel sennit_sme2_f64_dense = {
    SME2_DENSE("sme2_f64_dense", SENNIT_FEATURE_SME_F64F64, SENNIT_F64, 512, multiply_f64_locked),
    .run_peak_loop = run_f64_peak_loop,
};
