// The f32 kernels for any CPU. A tile is 5x8, so that it fits 16 registers.
#include "kernels/portable/vector.h"

enum { MR = 5, SLICE_K = 256, GEMV_MR = 2, GEMV_VECTORS = 4, GEMV_ACC = 8 };

#include "kernels/generic/f32.h"

#include "kernels/generic/affine_gemv.h"
#include "kernels/generic/gemm.h"
#include "kernels/generic/gemv.h"

const sennit_kernel sennit_portable_f32_gemv = {SENNIT_GEMV_KERNEL("portable_f32_gemv", 0)};
const sennit_kernel sennit_portable_f32_gemm = {SENNIT_GEMM_KERNEL("portable_f32_gemm", 0)};
const sennit_kernel sennit_portable_f32_affine_gemv = {
    SENNIT_AFFINE_GEMV_KERNEL("portable_f32_affine_gemv", 0)};
