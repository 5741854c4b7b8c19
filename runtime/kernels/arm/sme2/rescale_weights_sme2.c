// Bringing a kc block of each weight column to one scale, on NEON, where that changes no value.
//
// Integers move to the column's least scale, and grow. FP8 moves to its largest, and shrinks.
#include "kernels/arm/neon/vector.h"

#include "kernels/arm/sme2/rhs_block.h"
#include "kernels/generic/dispatch.h"
#include "kernels/generic/scales.h"

SENNIT_INLINE bool is_fp8(sennit_type type) { return type == SENNIT_E4M3 || type == SENNIT_E5M2; }

/// Sets `bases` to the E8M0 scale that each lane moves to. Returns the longest move, in binades.
static int choose_bases(const sennit_weight_kc_block *kc_block, uint8_t *bases) {
  const sennit_weight_panels *weights = kc_block->weights;
  const int64_t width = weights->panels.width;
  const uint8_t *scales = (const uint8_t *)sennit_get_scales(weights, kc_block->column);
  const int64_t first = sennit_get_scale_offset(weights, kc_block->first_k);
  const int64_t last = sennit_get_scale_offset(weights, kc_block->first_k + kc_block->k_count - 1);
  uint8x8_t spread = {0};
  for (int64_t lane = 0; lane < width; lane += 8) {
    uint8x8_t min = vdup_n_u8(255), largest = {0};
    for (int64_t offset = first; offset <= last; offset += width) {
      min = vmin_u8(min, vld1_u8(scales + offset + lane));
      largest = vmax_u8(largest, vld1_u8(scales + offset + lane));
    }
    vst1_u8(bases + lane, is_fp8(weights->panels.element) ? largest : min);
    spread = vmax_u8(spread, largest - min);
  }
  return vmaxv_u8(spread);
}

/// Halves each quantized value `moves` times. A value that stays normal only loses from its
/// exponent. The others shift their significand right, and the bits that fall off are added to
/// `lost`.
SENNIT_INLINE uint8x16_t shrink_fp8(sennit_type type, uint8x16_t q_values, uint8x16_t moves,
                                    uint8x16_t *lost) {
  const int mantissa_bits = sennit_get_traits(type)->mantissa_bits;
  const uint8x16_t magnitudes = q_values & 0x7F;
  const uint8x16_t above_subnormal = vqsubq_u8(magnitudes >> mantissa_bits, vdupq_n_u8(1));
  const uint8x16_t by_exponent = vminq_u8(moves, above_subnormal);
  const int8x16_t by_shift = (int8x16_t)(moves - by_exponent);
  const uint8x16_t lowered = magnitudes - (by_exponent << mantissa_bits);
  const uint8x16_t shifted = vshlq_u8(lowered, -by_shift);
  *lost |= vshlq_u8(shifted, by_shift) ^ lowered;
  return vbslq_u8(vdupq_n_u8(0x80), q_values, shifted);
}

SENNIT_INLINE void rescale_k_groups(sennit_type type, vec_i32 table, vec_i32 q_values,
                                    uint8x16_t moves, char *out, int64_t k_iter_bytes,
                                    uint8x16_t *lost) {
  if (is_fp8(type)) {
    store_vec(out, (vec_i32)shrink_fp8(type, (uint8x16_t)q_values, moves, lost));
  } else if (type == SENNIT_I8) {
    const int8x16_t grown = vshlq_s8((int8x16_t)q_values, (int8x16_t)moves);
    *lost |= (uint8x16_t)(vshlq_s8(grown, -(int8x16_t)moves) ^ (int8x16_t)q_values);
    store_vec(out, (vec_i32)grown);
  } else {
    SENNIT_UNROLL
    for (int half = 0; half < 2; ++half)
      store_vec(
          out + half * k_iter_bytes,
          (vec_i32)vshlq_s8((int8x16_t)look_up_nibbles(table, q_values, half), (int8x16_t)moves));
  }
}

/// `bases` is NULL where nothing moves. `span` values of K share a scale. It stops at the first
/// span that loses a bit.
SENNIT_INLINE bool rescale_spans(sennit_type type, int64_t span,
                                 const sennit_weight_kc_block *kc_block, const uint8_t *bases,
                                 char *out) {
  const sennit_weight_panels weights = *kc_block->weights;
  const int64_t k_iter_bytes = weights.panels.width * 4, count = span / sennit_get_kr(type);
  const int64_t rescaled_bytes = sennit_get_kr(type) / 4 * k_iter_bytes;
  const char *source = sennit_get_k_group(&weights.panels, kc_block->column, kc_block->first_k);
  const uint8_t *first_scales = (const uint8_t *)sennit_get_scales(&weights, kc_block->column);
  const vec_i32 table = repeat_table(weights.table);
  uint8x16_t lost = {0};
  for (int64_t k = kc_block->first_k, end = k + kc_block->k_count; k < end; k += span) {
    const uint8_t *scales = first_scales + sennit_get_scale_offset(&weights, k);
    for (int64_t lane = 0; lane < weights.panels.width; lane += 2 * LANES) {
      const uint8x16_t moves =
          bases ? vabdq_u8(load_lane_bytes(scales + lane, 2), load_lane_bytes(bases + lane, 2))
                : vdupq_n_u8(0);
      SENNIT_UNROLL
      for (int64_t i = 0; i < 2 * count; ++i) {
        const int64_t k_group = i / 2, offset = lane * 4 + i % 2 * VECTOR_BYTES;
        rescale_k_groups(type, table, load_vec(source + k_group * k_iter_bytes + offset),
                         spread_over_k_groups(moves, i % 2),
                         out + k_group * rescaled_bytes + offset, k_iter_bytes, &lost);
      }
    }
    if (!sennit_is_paired(type) && vmaxvq_u8(lost))
      return false;
    source += count * k_iter_bytes;
    out += count * rescaled_bytes;
  }
  return true;
}

SENNIT_INLINE void rescale(sennit_type type, const sennit_weight_kc_block *kc_block,
                           const uint8_t *bases, char *out, bool *is_exact) {
  if (sennit_is_plain_float(type))
    return;
  if (bases && kc_block->weights->block_k >= SENNIT_K_PADDING)
    *is_exact = rescale_spans(type, SENNIT_K_PADDING, kc_block, bases, out);
  else
    *is_exact = rescale_spans(type, SENNIT_MIN_BLOCK_K, kc_block, bases, out);
}

const char *sennit_sme2_rescale_weights(const sennit_weight_kc_block *kc_block, char *scratch,
                                        float *scales) {
  const sennit_weight_panels *weights = kc_block->weights;
  const sennit_type type = weights->panels.element;
  uint8_t bases[SENNIT_MAX_PANEL_WIDTH];
  const bool is_e8m0 = weights->scale == SENNIT_E8M0;
  const int spread = is_e8m0 ? choose_bases(kc_block, bases) : 0;
  // Bytes are checked one by one.
  if (spread > (type == SENNIT_NIBBLES ? weights->max_shift : 31))
    return NULL;

  const char *q_values =
      is_e8m0 ? (const char *)bases : sennit_get_scales(weights, kc_block->column);
  for (int64_t lane = 0; lane < weights->panels.width; lane += LANES)
    store_f32(scales + lane,
              load_scales(weights->scale, q_values + lane * sennit_get_unit_bytes(weights->scale)) *
                  weights->global_scale);
  if (spread == 0 && !sennit_is_paired(type))
    return sennit_get_k_group(&weights->panels, kc_block->column, kc_block->first_k);
  bool is_exact = false;
  SENNIT_WITH_WEIGHT_TYPE(type, rescale, kc_block, spread ? bases : NULL, scratch, &is_exact)
  return is_exact ? scratch : NULL;
}
