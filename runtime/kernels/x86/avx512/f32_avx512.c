// The f32 kernels for AVX-512. A tile is 6x64: 24 of the 32 registers hold sums.
#include "kernels/x86/avx512/vector.h"

enum { MR = 6, SLICE_K = 64, GEMV_MR = 13, GEMV_VECTORS = 4, GEMV_ACC = 16 };

#include "kernels/generic/f32.h"

#include "kernels/generic/affine_gemv.h"
#include "kernels/generic/gemm.h"
#include "kernels/generic/gemv.h"

const sennit_kernel sennit_avx512_f32_gemv = {
    SENNIT_GEMV_KERNEL("avx512_f32_gemv", SENNIT_FEATURE_AVX512)};
const sennit_kernel sennit_avx512_f32_gemm = {
    SENNIT_GEMM_KERNEL("avx512_f32_gemm", SENNIT_FEATURE_AVX512)};
const sennit_kernel sennit_avx512_f32_affine_gemv = {
    SENNIT_AFFINE_GEMV_KERNEL("avx512_f32_affine_gemv", SENNIT_FEATURE_AVX512)};
