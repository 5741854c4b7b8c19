// The kernel table: each instruction set's kernels in order of preference, and the choice of one.
#include "kernels/table.h"

#include "sennit/steps.h"

#if defined(__x86_64__)
static const sennit_isa avx512 = {
    .name = "avx512",
    .features = SENNIT_FEATURE_AVX512,
    .panel_width = SENNIT_AVX512_PANEL_WIDTH,
    .transpose = sennit_avx512_transpose,
    .rows = &sennit_avx512_rows,
    .kernels =
        (const sennit_kernel *const[]){
            &sennit_avx512_f32_dense, &sennit_avx512_f64_dense, &sennit_avx512_int8_dense,
            &sennit_avx512_int16_dense, &sennit_avx512_int8_gemv, &sennit_avx512_int8_gemm,
            &sennit_avx512_int8_affine, &sennit_avx512_bf16_gemv, &sennit_avx512_bf16_gemm,
            &sennit_avx512_f32_gemv, &sennit_avx512_f32_affine_gemv, &sennit_avx512_f32_gemm, NULL},
};

static const sennit_isa avx2 = {
    .name = "avx2",
    .features = SENNIT_FEATURE_AVX2,
    .panel_width = SENNIT_AVX2_PANEL_WIDTH,
    .transpose = sennit_avx2_transpose,
    .rows = &sennit_avx2_rows,
    .kernels = (const sennit_kernel *const[]){&sennit_avx2_f32_dense, &sennit_avx2_f64_dense,
                                              &sennit_avx2_int16_dense, &sennit_avx2_int8_gemv,
                                              &sennit_avx2_int8_gemm, &sennit_avx2_int8_affine,
                                              &sennit_avx2_f32_gemv, &sennit_avx2_f32_affine_gemv,
                                              &sennit_avx2_f32_gemm, NULL},
};
#elif defined(__aarch64__)
// For few rows, the matrix unit wins where it needs no decoder or has one in LUTI4.
static const sennit_isa sme2 = {
    .name = "sme2",
    .features = SENNIT_FEATURE_NEON | SENNIT_FEATURE_SME2,
    .item_rows = 1024, // A matrix unit needs many rows for each weight from memory.
    .shares_activations = true,
    .transpose = sennit_sme2_transpose,
    .rows = &sennit_neon_rows,
    .kernels =
        (const sennit_kernel *const[]){
            &sennit_sme2_f32_dense,   &sennit_sme2_f64_dense,
            &sennit_sme2_int8_dense,  &sennit_neon_f32_dense,
            &sennit_neon_f64_dense,   &sennit_sme2_fp4_gemv,
            &sennit_sme2_bf16_gemv,   &sennit_sme2_f32_gemv,

            &sennit_neon_fp4_gemv,    &sennit_neon_int8_gemv,

            &sennit_sme2_int8_gemm,   &sennit_sme2_int8_by_mx_gemm,
            &sennit_sme2_folded_gemm, &sennit_sme2_fp8_gemm,
            &sennit_sme2_bf16_gemm,   &sennit_sme2_f32_gemm,
            &sennit_neon_bf16_gemv,   &sennit_neon_f32_gemv,

            &sennit_neon_int8_affine, &sennit_neon_f32_affine_gemv,
            &sennit_neon_f32_gemm,    NULL,
        },
};

static const sennit_isa neon = {
    .name = "neon",
    .features = SENNIT_FEATURE_NEON,
    .panel_width = SENNIT_NEON_PANEL_WIDTH,
    .transpose = sennit_neon_transpose,
    .rows = &sennit_neon_rows,
    .kernels =
        (const sennit_kernel *const[]){
            &sennit_neon_f32_dense,
            &sennit_neon_f64_dense,
            &sennit_neon_int8_dense,
            &sennit_neon_int16_dense,
            &sennit_neon_fp4_gemv,
            &sennit_neon_int8_gemv,
            &sennit_neon_int8_gemm,
            &sennit_neon_int8_affine,
            &sennit_neon_bf16_gemv,
            &sennit_neon_bf16_gemm,
            &sennit_neon_f32_gemv,
            &sennit_neon_f32_affine_gemv,
            &sennit_neon_f32_gemm,
            NULL,
        },
};
#endif

static const sennit_isa portable = {
    .name = "portable",
    .panel_width = SENNIT_PORTABLE_PANEL_WIDTH,
    .transpose = sennit_portable_transpose,
    .rows = &sennit_portable_rows,
    .kernels =
        (const sennit_kernel *const[]){&sennit_portable_f32_dense, &sennit_portable_f64_dense,
                                       &sennit_portable_int16_dense, &sennit_portable_f32_gemv,
                                       &sennit_portable_f32_affine_gemv, &sennit_portable_f32_gemm,
                                       NULL},
};

const sennit_isa *const sennit_isas[] = {
#if defined(__x86_64__)
    &avx512,
    &avx2,
#elif defined(__aarch64__)
    &sme2,
    &neon,
#endif
    &portable,
    NULL,
};

static bool is_exact_in(sennit_type compute_type, const sennit_format *format) {
  const sennit_traits *traits = sennit_get_traits(format->element);
  if (compute_type == SENNIT_I8)
    return traits->unit != 0 && format->block_depth % SENNIT_INTEGER_BLOCK_K == 0;
  if (compute_type == SENNIT_BF16)
    return traits->mantissa_bits <= 7 &&
           (format->scale == SENNIT_NONE || format->scale == SENNIT_E8M0);
  return true;
}

const sennit_kernel *sennit_find_dense_kernel(const sennit_isa *isa, const sennit_cpu *cpu,
                                              sennit_type acc, bool is_direct) {
  const sennit_kernel *const *kernel = isa->kernels;
  while (!(*kernel)->dense || sennit_get_accumulator_type(*kernel) != acc ||
         (*kernel)->features & ~cpu->features || (is_direct && !(*kernel)->mr))
    ++kernel;
  return *kernel;
}

static bool accepts_operands(const sennit_kernel *kernel, const sennit_format *activations,
                             const sennit_format *weights, int64_t row_count) {
  // From three rows, decoding once for a matrix unit beats the float GEMVs.
  if (kernel->dense || (kernel->kind == SENNIT_KERNEL_MATRIX_GEMM && row_count < 3) ||
      (kernel->kind == SENNIT_KERNEL_GEMV && row_count > kernel->mr))
    return false;
  if (kernel->weight_classes ==
      (sennit_is_affine(weights->element) ? SENNIT_SYMMETRIC_WEIGHTS : SENNIT_AFFINE_WEIGHTS))
    return false;
  // For one row, a float GEMV decodes bytes faster than the affine kernel expands them.
  if (kernel->weight_classes == SENNIT_ALL_WEIGHTS && kernel->compute_type == SENNIT_I8 &&
      row_count == 1 && !sennit_is_affine(weights->element))
    return false;
  return (!kernel->accepts || kernel->accepts(activations, weights)) &&
         is_exact_in(kernel->compute_type, activations) &&
         is_exact_in(kernel->compute_type, weights);
}

int sennit_choose_kernel(const sennit_isa *isa, const sennit_cpu *cpu,
                         const sennit_format *activations, const sennit_format *weights,
                         int64_t row_count) {
  const sennit_type acc = sennit_sum_type(activations, weights);
  const sennit_kernel *dense =
      acc == SENNIT_F32 ? NULL : sennit_find_dense_kernel(isa, cpu, acc, false);
  int index = 0;
  for (; isa->kernels[index + 1]; ++index) {
    const sennit_kernel *kernel = isa->kernels[index];
    if (dense ? kernel == dense
              : !(kernel->features & ~cpu->features) &&
                    accepts_operands(kernel, activations, weights, row_count))
      break;
  }
  return index;
}

sennit_type sennit_find_best_compute_type(const sennit_isa *isa, const sennit_cpu *cpu,
                                          const sennit_format *activations,
                                          const sennit_format *weights) {
  if (weights->element == SENNIT_F64)
    return SENNIT_F64;
  sennit_type best = SENNIT_F32;
  for (const sennit_kernel *const *kernel = isa->kernels; *kernel; ++kernel) {
    const sennit_type compute_type = (*kernel)->compute_type;
    if (!(*kernel)->dense &&
        sennit_get_storage_bits(compute_type) < sennit_get_storage_bits(best) &&
        !((*kernel)->features & ~cpu->features) && is_exact_in(compute_type, activations) &&
        is_exact_in(compute_type, weights))
      best = compute_type;
  }
  return best;
}
