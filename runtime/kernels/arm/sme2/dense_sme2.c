// The dense SME2 kernels for f32 and for exact 8-bit integers, on the microkernel of tile.h.
#include "kernels/arm/sme2/dense.h"
#include "kernels/arm/sme2/products.h"
#include "kernels/arm/sme2/tile.h"

SENNIT_INLINE void multiply_f32_panels(const char *lhs, const char *rhs,
                                       int64_t k_iter_count) SENNIT_ON_ZA {
  multiply_square(add_f32_products, lhs, rhs, k_iter_count);
}

SENNIT_INLINE void multiply_i8_panels(const char *lhs, const char *rhs,
                                      int64_t k_iter_count) SENNIT_ON_ZA {
  multiply_square(add_i8_products, lhs, rhs, k_iter_count);
}

SENNIT_ENTERS_STREAMING static void multiply_dense_f32(const sennit_dense_params *matmul) {
  multiply_tiles(SENNIT_F32, multiply_f32_panels, matmul);
}

SENNIT_ENTERS_STREAMING static void multiply_dense_i8(const sennit_dense_params *matmul) {
  multiply_tiles(SENNIT_I32, multiply_i8_panels, matmul);
}

static void multiply_f32_locked(const sennit_dense_params *matmul) {
  multiply_locked(multiply_dense_f32, matmul);
}

static void multiply_i8_locked(const sennit_dense_params *matmul) {
  multiply_locked(multiply_dense_i8, matmul);
}

const sennit_kernel sennit_sme2_f32_dense = {
    SME2_DENSE("sme2_f32_dense", 0, SENNIT_F32, 1024, multiply_f32_locked),
};

const sennit_kernel sennit_sme2_int8_dense = {
    SME2_DENSE("sme2_int8_dense", 0, SENNIT_I8, 4096, multiply_i8_locked),
};
