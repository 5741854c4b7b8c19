// What the directory of each instruction set gives to the kernel table.
#ifndef SENNIT_TABLE_H
#define SENNIT_TABLE_H

#include "kernels/kernel.h"

enum { SENNIT_PORTABLE_PANEL_WIDTH = 8 };
sennit_transposer sennit_portable_transpose;
extern const sennit_row_routines sennit_portable_rows;
extern const sennit_kernel sennit_portable_f32_dense, sennit_portable_f64_dense,
    sennit_portable_int16_dense;
extern const sennit_kernel sennit_portable_f32_gemv, sennit_portable_f32_gemm,
    sennit_portable_f32_affine_gemv;

enum { SENNIT_AVX2_PANEL_WIDTH = 16 };
sennit_transposer sennit_avx2_transpose;
extern const sennit_row_routines sennit_avx2_rows;
extern const sennit_kernel sennit_avx2_f32_dense, sennit_avx2_f64_dense, sennit_avx2_int16_dense;
extern const sennit_kernel sennit_avx2_f32_gemv, sennit_avx2_f32_gemm, sennit_avx2_f32_affine_gemv,
    sennit_avx2_int8_affine;
extern const sennit_kernel sennit_avx2_int8_gemv, sennit_avx2_int8_gemm;

enum { SENNIT_AVX512_PANEL_WIDTH = 64 };
sennit_transposer sennit_avx512_transpose;
extern const sennit_row_routines sennit_avx512_rows;
extern const sennit_kernel sennit_avx512_f32_dense, sennit_avx512_f64_dense,
    sennit_avx512_int8_dense, sennit_avx512_int16_dense;
extern const sennit_kernel sennit_avx512_f32_gemv, sennit_avx512_f32_gemm,
    sennit_avx512_f32_affine_gemv, sennit_avx512_int8_affine;
extern const sennit_kernel sennit_avx512_bf16_gemv, sennit_avx512_bf16_gemm;
extern const sennit_kernel sennit_avx512_int8_gemv, sennit_avx512_int8_gemm;

enum { SENNIT_NEON_PANEL_WIDTH = 8 };
sennit_transposer sennit_neon_transpose;
extern const sennit_row_routines sennit_neon_rows;
extern const sennit_kernel sennit_neon_f32_dense, sennit_neon_f64_dense, sennit_neon_int8_dense,
    sennit_neon_int16_dense;
extern const sennit_kernel sennit_neon_f32_gemv, sennit_neon_f32_gemm, sennit_neon_f32_affine_gemv,
    sennit_neon_int8_affine;
extern const sennit_kernel sennit_neon_bf16_gemv, sennit_neon_bf16_gemm;
extern const sennit_kernel sennit_neon_fp4_gemv, sennit_neon_int8_gemv, sennit_neon_int8_gemm;

sennit_transposer sennit_sme2_transpose;
extern const sennit_kernel sennit_sme2_f32_dense, sennit_sme2_f64_dense, sennit_sme2_int8_dense;
extern const sennit_kernel sennit_sme2_f32_gemv, sennit_sme2_bf16_gemv, sennit_sme2_fp4_gemv;
extern const sennit_kernel sennit_sme2_f32_gemm, sennit_sme2_bf16_gemm, sennit_sme2_int8_gemm,
    sennit_sme2_int8_by_mx_gemm, sennit_sme2_folded_gemm, sennit_sme2_fp8_gemm;

#endif
