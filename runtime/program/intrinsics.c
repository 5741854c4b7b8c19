// The table of the intrinsics that schedules use, and whether a context can run them.
#include "sennit/intrinsics.h"

#include "core/context.h"
#include "cpu/cpu.h"
#include "kernels/arm/sme2/outer_tile.h"
#include "thread/matrix_unit.h"

#include <string.h>

static const struct {
  sennit_intrinsic_traits traits;
  sennit_feature feature;
} table[SENNIT_INTRINSIC_COUNT] = {
    [SENNIT_VPDPBUSD] = {{"avx512.vpdpbusd", "avx512", SENNIT_U8, SENNIT_I8, SENNIT_I32, 4, 16},
                         SENNIT_FEATURE_AVX512_VNNI},
    [SENNIT_VDPBF16PS] = {{"avx512.vdpbf16ps", "avx512", SENNIT_BF16, SENNIT_BF16, SENNIT_F32, 2,
                           16},
                          SENNIT_FEATURE_AVX512_BF16},
    [SENNIT_FMOPA] = {{"sme2.fmopa", "sme2", SENNIT_F32, SENNIT_F32, SENNIT_F32, 1},
                      SENNIT_FEATURE_SME2},
    [SENNIT_BFMOPA] = {{"sme2.bfmopa", "sme2", SENNIT_BF16, SENNIT_BF16, SENNIT_F32, 2},
                       SENNIT_FEATURE_SME2},
    [SENNIT_SMOPA] = {{"sme2.smopa", "sme2", SENNIT_I8, SENNIT_I8, SENNIT_I32, 4},
                      SENNIT_FEATURE_SME2},
    [SENNIT_USMOPA] = {{"sme2.usmopa", "sme2", SENNIT_U8, SENNIT_I8, SENNIT_I32, 4},
                       SENNIT_FEATURE_SME2},
};

const sennit_intrinsic_traits *sennit_describe_intrinsic(sennit_intrinsic intrinsic) {
  return &table[intrinsic].traits;
}

static bool cpu_has_intrinsic(const sennit_cpu *cpu, sennit_intrinsic intrinsic) {
  return (cpu->features | cpu->slow_features) & table[intrinsic].feature;
}

bool sennit_has_intrinsic(const sennit_context *context, sennit_intrinsic intrinsic) {
  return cpu_has_intrinsic(&context->settings.cpu, intrinsic) &&
         strcmp(sennit_context_isa(context), table[intrinsic].traits.isa) == 0;
}

static sennit_status report_unavailable(sennit_context *context, sennit_intrinsic intrinsic) {
  SENNIT_TRY(sennit_require_isa(context));
  const char *name = table[intrinsic].traits.name;
  if (cpu_has_intrinsic(&context->settings.cpu, intrinsic))
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "the model's schedule pins it to %s, but the chosen instruction set is %s",
                       name, sennit_context_isa(context));
  char feature[32];
  sennit_format_features(table[intrinsic].feature, feature, sizeof feature);
  return sennit_fail(context, SENNIT_UNSUPPORTED,
                     "the model's schedule pins it to %s, but this CPU lacks %s", name, feature);
}

sennit_status sennit_require_intrinsics(sennit_context *context, uint64_t intrinsics) {
  if (intrinsics >> SENNIT_INTRINSIC_COUNT)
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "the model's schedule pins it to an intrinsic that this runtime lacks");
  for (sennit_intrinsic intrinsic = 0; intrinsics >> intrinsic; ++intrinsic)
    if (intrinsics >> intrinsic & 1 && !sennit_has_intrinsic(context, intrinsic))
      return report_unavailable(context, intrinsic);
  return SENNIT_OK;
}

void sennit_record_intrinsic(sennit_context *context, sennit_intrinsic intrinsic, int64_t products,
                             int64_t bytes) {
  context->work.intrinsics |= 1u << intrinsic;
  context->work.operations += 2 * (double)products;
  context->work.bytes += (double)bytes;
  context->work.arithmetic = table[intrinsic].traits.right;
}

sennit_status sennit_add_outer_products(sennit_context *context, sennit_intrinsic intrinsic,
                                        const sennit_outer_tile *tile) {
  if ((unsigned)intrinsic >= SENNIT_INTRINSIC_COUNT || table[intrinsic].traits.columns)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "intrinsic %d is not an outer product",
                       (int)intrinsic);
  if (!cpu_has_intrinsic(&context->settings.cpu, intrinsic))
    return report_unavailable(context, intrinsic);
#ifdef __aarch64__
  sennit_matrix_unit *unit = sennit_lock_matrix_unit();
  sennit_sme2_multiply_outer_tile(intrinsic, tile);
  sennit_unlock_matrix_unit(unit);
#else
  (void)tile;
#endif
  return SENNIT_OK;
}
