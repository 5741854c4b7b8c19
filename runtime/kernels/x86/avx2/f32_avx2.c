// The f32 kernels for AVX2. A tile is 6x16: 12 of the 16 registers hold sums.
#include "kernels/x86/avx2/vector.h"

enum { MR = 6, SLICE_K = 256, GEMV_MR = 4, GEMV_VECTORS = 4, GEMV_ACC = 8 };

#include "kernels/generic/f32.h"

#include "kernels/generic/affine_gemv.h"
#include "kernels/generic/gemm.h"
#include "kernels/generic/gemv.h"

const sennit_kernel sennit_avx2_f32_gemv = {
    SENNIT_GEMV_KERNEL("avx2_f32_gemv", SENNIT_FEATURE_AVX2)};
const sennit_kernel sennit_avx2_f32_gemm = {
    SENNIT_GEMM_KERNEL("avx2_f32_gemm", SENNIT_FEATURE_AVX2)};
const sennit_kernel sennit_avx2_f32_affine_gemv = {
    SENNIT_AFFINE_GEMV_KERNEL("avx2_f32_affine_gemv", SENNIT_FEATURE_AVX2)};
