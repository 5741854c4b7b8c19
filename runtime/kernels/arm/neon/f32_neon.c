// The f32 kernels for NEON. A tile is 12x8: 24 of the 32 registers hold sums.
#include "kernels/arm/neon/vector.h"

enum { MR = 12, SLICE_K = 512, GEMV_MR = 4, GEMV_VECTORS = 4, GEMV_ACC = 8 };

#include "kernels/generic/f32.h"

#include "kernels/generic/affine_gemv.h"
#include "kernels/generic/gemm.h"
#include "kernels/generic/gemv.h"

const sennit_kernel sennit_neon_f32_gemv = {
    SENNIT_GEMV_KERNEL("neon_f32_gemv", SENNIT_FEATURE_NEON)};
const sennit_kernel sennit_neon_f32_gemm = {
    SENNIT_GEMM_KERNEL("neon_f32_gemm", SENNIT_FEATURE_NEON)};
const sennit_kernel sennit_neon_f32_affine_gemv = {
    SENNIT_AFFINE_GEMV_KERNEL("neon_f32_affine_gemv", SENNIT_FEATURE_NEON)};
