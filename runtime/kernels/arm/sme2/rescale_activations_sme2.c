// Bringing each row of a bf16 panel to bytes under one scale, on NEON, where that changes no value.
#include "kernels/arm/neon/vector.h"

#include "kernels/arm/sme2/rhs_block.h"
#include "kernels/generic/dispatch.h"

/// The powers of two that bring each lane's largest magnitude as high as `type` allows, and so
/// leave the most room for small values.
SENNIT_INLINE vec_f32 choose_scales(sennit_type type, const char *column, int64_t k_iter_count,
                                    int64_t k_iter_bytes) {
  uint16x8_t pairs = {0};
  for (int64_t k_iter = 0; k_iter < k_iter_count; ++k_iter)
    pairs = vmaxq_u16(pairs, (uint16x8_t)load_vec(column + k_iter * k_iter_bytes) & 0x7FFF);
  const vec_i32 amax = (vec_i32)vshll_n_u16(vget_low_u16(vpmaxq_u16(pairs, pairs)), 16);
  const int32_t limit = (int32_t)sennit_float_to_bits(sennit_get_traits(type)->largest);
  const vec_i32 exponents = (amax - limit + 0x7FFFFF) >> 23;
  return (vec_f32)shift_left(
      vminq_s32(vmaxq_s32(exponents, vdupq_n_s32(-100)), vdupq_n_s32(100)) + 127, 23);
}

/// Cuts values down to quantized values of `type`, and sets bits in `lost` if the quantized values
/// mean anything else. An FP8 quantized value is the top of an f16, as in the decoders.
SENNIT_INLINE vec_i32 narrow(sennit_type type, vec_f32 values, vec_i32 *lost) {
  const vec_f32 magnitudes = vabsq_f32(values);
  *lost |= ~(magnitudes <= sennit_get_traits(type)->largest);
  if (type == SENNIT_I8) {
    const vec_i32 integers = vcvtq_s32_f32(values);
    *lost |= convert_to_f32(integers) != values;
    return integers & 0xFF;
  }
  const int dropped = type == SENNIT_E4M3 ? 7 : 8;
  const uint16x4_t q_values =
      (uint16x4_t)vcvt_f16_f32(magnitudes / get_decoder_scale(type)) >> dropped;
  *lost |= vcvt_f32_f16((float16x4_t)(q_values << dropped)) * get_decoder_scale(type) != magnitudes;
  return (vec_i32)vmovl_u16(q_values) | ((vec_i32)values >> 24 & 0x80);
}

SENNIT_INLINE void rescale(sennit_type type, const sennit_panels *panel, char *rescaled,
                           float *scales, bool *is_exact) {
  const int64_t k_iter_bytes = panel->width * 4, k_iter_count = panel->k_count / 2;
  vec_i32 lost = {0};
  for (int64_t lane = 0; lane < panel->width && !vmaxvq_u32((uint32x4_t)lost); lane += LANES) {
    const char *column = panel->data + lane * 4;
    const vec_f32 scale = choose_scales(type, column, k_iter_count, k_iter_bytes),
                  inverse = 1 / scale;
    store_f32(scales + lane, scale);
    for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += 2) {
      vec_i32 joined = {0};
      SENNIT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const vec_i32 pairs = load_vec(column + (k_iter + i / 2) * k_iter_bytes);
        const vec_f32 values = extract_by_shifting(SENNIT_BF16, pairs, i % 2);
        joined |= shift_left(narrow(type, values * inverse, &lost), 8 * i);
      }
      store_vec(rescaled + k_iter / 2 * k_iter_bytes + lane * 4, joined);
    }
  }
  *is_exact = !vmaxvq_u32((uint32x4_t)lost);
}

bool sennit_sme2_rescale_activations(const sennit_panels *panel, sennit_type type, char *rescaled,
                                     float *scales) {
  bool is_exact;
  switch (type) {
    SENNIT_CASE(SENNIT_E4M3, rescale, panel, rescaled, scales, &is_exact);
    SENNIT_CASE(SENNIT_E5M2, rescale, panel, rescaled, scales, &is_exact);
    SENNIT_CASE(SENNIT_I8, rescale, panel, rescaled, scales, &is_exact);
    SENNIT_NO_OTHER_CASE;
  }
  return is_exact;
}
