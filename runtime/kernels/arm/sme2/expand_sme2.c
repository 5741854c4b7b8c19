// Expanding narrow weights on NEON into the floats that outer products take, scales included.
#include "kernels/arm/neon/vector.h"

#include "kernels/arm/sme2/rhs_block.h"
#include "kernels/generic/dispatch.h"
#include "kernels/generic/scales.h"

/// Under E8M0 scales, nibbles and FP8 need no multiplication. They become the low and the high byte
/// of a bf16, times 2 to this power, which is above every moderate scale. The high byte has all of
/// the exponent but its last bit. So an odd drop from there starts by halving the value, and the
/// rest is a saturating subtraction from the high bytes, which leaves zero as it is.
enum { RAISED = 60 };

/// For a vector of lanes, in each byte of a lane's k-group.
typedef struct drops {
  uint8x16_t odd; ///< The lowest bit of the drop, moved to where the type needs it.
  uint8x16_t halved;
  const nibble_tables *tables; ///< Of the raised values, and of their halves.
} drops;

SENNIT_INLINE int get_odd_bit(sennit_type type) {
  return sennit_is_paired(type) ? 4 : sennit_get_traits(type)->mantissa_bits;
}

/// The odd bit picks a table of halves. One nibble after another is inserted below it.
SENNIT_INLINE uint8x16x2_t decode_nibble_bytes(uint8x16_t q_values, uint32_t half, drops *by) {
  const uint8x16x2_t low = {{(uint8x16_t)by->tables[0].bf16[0], (uint8x16_t)by->tables[1].bf16[0]}};
  const uint8x16x2_t high = {
      {(uint8x16_t)by->tables[0].bf16[1], (uint8x16_t)by->tables[1].bf16[1]}};
  // Given an intrinsic for BIT, clang copies the mask or splits the insertion in two.
  if (half)
    by->odd = vsriq_n_u8(by->odd, q_values, 4);
  else
    __asm__("bit %0.16b, %1.16b, %2.16b" : "+w"(by->odd) : "w"(q_values), "w"(vdupq_n_u8(15)));
  return (uint8x16x2_t){
      {vqtbl2q_u8(low, by->odd), vqsubq_u8(vqtbl2q_u8(high, by->odd), by->halved)}};
}

/// Without its sign, a quantized value has room for a larger exponent bias, under which a table
/// makes the subnormals normal.
SENNIT_INLINE uint8x16x2_t decode_fp8_bytes(sennit_type type, uint8x16_t q_values,
                                            const drops *by) {
  enum { MORE_BIAS = 6 };
  const int bits = sennit_get_traits(type)->mantissa_bits;
  const uint32_t to_bf16 = 127 - MORE_BIAS - (uint32_t)sennit_get_traits(type)->bias;
  uint8x16_t min_q_values;
  uint8x16x2_t raised;
  SENNIT_UNROLL
  for (uint32_t i = 0; i < 16; ++i) {
    const uint32_t widened = sennit_float_to_bits(sennit_decode_element(type, i)) >> (23 - bits);
    min_q_values[i] = (uint8_t)(i ? widened - (to_bf16 << bits) : 0);
    raised.val[0][i] = (uint8_t)(i ? i + (to_bf16 + RAISED) / 2 : 0);
    raised.val[1][i] = (uint8_t)(16 + i + (to_bf16 + RAISED) / 2);
  }
  const uint8x16_t magnitudes = q_values & 0x7F;
  const uint8x16_t normal = vqsubq_u8(
      vqtbx1q_u8(magnitudes + (uint8_t)(MORE_BIAS << bits), min_q_values, magnitudes), by->odd);
  const uint8x16_t high = vqsubq_u8(vqtbl2q_u8(raised, normal >> (bits + 1)), by->halved);
  return (uint8x16x2_t){{normal << (7 - bits), vbslq_u8(vdupq_n_u8(0x80), q_values, high)}};
}

/// Places two bytes from each of the low and the high ones, as a k-group of bf16 or one f32.
SENNIT_INLINE vec_i32 join_bytes(sennit_type compute_type, uint8x16x2_t planes, uint32_t k_iter) {
  const vec_u32 lanes = {0, 4, 8, 12};
  const vec_u32 indices = compute_type == SENNIT_BF16
                              ? 0x11011000 + (lanes + 2 * k_iter) * 0x01010101
                              : 0x1000FFFF + (lanes + k_iter) * 0x01010000;
  return (vec_i32)vqtbl2q_u8(planes, (uint8x16_t)indices);
}

SENNIT_INLINE void expand_mx_k_groups(sennit_type type, sennit_type compute_type,
                                      uint8x16_t q_values, drops *by, char *out,
                                      int64_t k_iter_bytes) {
  const uint32_t k_iter_count = 4 / (uint32_t)sennit_get_kr(compute_type);
  SENNIT_UNROLL
  for (uint32_t half = 0; half < (sennit_is_paired(type) ? 2 : 1); ++half) {
    const uint8x16x2_t planes = sennit_is_paired(type) ? decode_nibble_bytes(q_values, half, by)
                                                       : decode_fp8_bytes(type, q_values, by);
    SENNIT_UNROLL
    for (uint32_t k_iter = 0; k_iter < k_iter_count; ++k_iter)
      store_vec(out + (half * k_iter_count + k_iter) * k_iter_bytes,
                join_bytes(compute_type, planes, k_iter));
  }
}

/// Goes down a block of 32 with the scales of a vector of lanes in registers, then across.
SENNIT_INLINE void expand_mx(sennit_type type, sennit_type compute_type, int64_t width,
                             int64_t vector_count, const sennit_weight_kc_block *kc_block,
                             char *out) {
  enum { SPAN = SENNIT_K_PADDING };
  const int64_t kr = sennit_get_kr(type), count = SPAN / kr;
  const sennit_weight_panels weights = *kc_block->weights;
  const int64_t k_iter_bytes = width * 4;
  const int64_t expanded_bytes = kr / sennit_get_kr(compute_type) * k_iter_bytes;
  const nibble_tables tables[2] = {
      load_nibble_tables(weights.table, sennit_power_of_two(RAISED)),
      load_nibble_tables(weights.table, sennit_power_of_two(RAISED - 1))};
  const uint8_t ceiling =
      (uint8_t)(2 * 127 + RAISED - (sennit_float_to_bits(weights.global_scale) >> 23));
  const char *source = sennit_get_k_group(&weights.panels, kc_block->column, kc_block->first_k);
  const uint8_t *first_scales = (const uint8_t *)sennit_get_scales(&weights, kc_block->column);
  for (int64_t k = kc_block->first_k, end = k + kc_block->k_count; k < end; k += SPAN) {
    const uint8_t *q_values = first_scales + sennit_get_scale_offset(&weights, k);
#pragma GCC unroll 1
    for (int64_t lane = 0; lane < width; lane += vector_count * LANES) {
      const uint8x16_t whole = ceiling - load_lane_bytes(q_values + lane, vector_count);
      const uint8x16_t odd = (whole & 1) << get_odd_bit(type), halved = whole >> 1;
      SENNIT_UNROLL
      for (int64_t vector = 0; vector < vector_count; ++vector) {
        drops by = {spread_over_k_groups(odd, vector), spread_over_k_groups(halved, vector),
                    tables};
        const int64_t offset = lane * 4 + vector * VECTOR_BYTES;
        SENNIT_UNROLL
        for (int64_t k_group = 0; k_group < count; ++k_group)
          expand_mx_k_groups(type, compute_type,
                             (uint8x16_t)load_vec(source + k_group * k_iter_bytes + offset), &by,
                             out + k_group * expanded_bytes + offset, k_iter_bytes);
      }
    }
    source += count * k_iter_bytes;
    out += count * expanded_bytes;
  }
}

/// Writes the k-iterations that one vector of k-groups expands to.
SENNIT_INLINE void expand_k_groups(sennit_type type, sennit_type compute_type,
                                   const nibble_tables *tables, const char *source, vec_f32 scales,
                                   char *out, int64_t k_iter_bytes) {
  decoder prepared;
  prepare(type, source, tables, &prepared);
  vec_f32 values[8];
  SENNIT_UNROLL
  for (int i = 0; i < sennit_get_kr(type); ++i) {
    values[i] = extract_floats(type, &prepared, i);
    if (!sennit_is_plain_float(type))
      values[i] *= scales;
    if (compute_type == SENNIT_F32)
      store_f32(out + i * k_iter_bytes, values[i]);
    else if (i % 2)
      store_vec(out + i / 2 * k_iter_bytes, pack_bf16_pair(values[i - 1], values[i]));
  }
}

/// Goes down a block with the scales of two vectors of lanes in registers, then across the panel.
SENNIT_INLINE void expand(sennit_type type, sennit_type compute_type,
                          const sennit_weight_kc_block *kc_block, char *out) {
  const sennit_weight_panels weights = *kc_block->weights;
  const int64_t k_iter_bytes = weights.panels.width * 4, kr = sennit_get_kr(type);
  const int64_t expanded_bytes = kr / sennit_get_kr(compute_type) * k_iter_bytes;
  const int64_t span = sennit_min(weights.block_k, SENNIT_K_PADDING);
  const int64_t scale_bytes = sennit_get_unit_bytes(weights.scale),
                end = kc_block->first_k + kc_block->k_count;
  const nibble_tables tables = load_nibble_tables(weights.table, 1);
  const float factor = weights.global_scale * get_decoder_scale(type);
  const char *source = sennit_get_k_group(&weights.panels, kc_block->column, kc_block->first_k);
  const char *first_scales = sennit_get_scales(&weights, kc_block->column);
  for (int64_t k = kc_block->first_k; k < end; k += span) {
    const int64_t count = sennit_min(span, end - k) / kr;
    const char *q_values = first_scales + sennit_get_scale_offset(&weights, k);
    for (int64_t lane = 0; lane < weights.panels.width; lane += 2 * LANES) {
      const vec_f32 first_scales_vector =
          load_scales(weights.scale, q_values + lane * scale_bytes) * factor;
      const vec_f32 second_scales_vector =
          load_scales(weights.scale, q_values + (lane + LANES) * scale_bytes) * factor;
      for (int64_t k_group = 0; k_group < count; ++k_group) {
        const char *from = source + k_group * k_iter_bytes + lane * 4;
        char *to = out + k_group * expanded_bytes + lane * 4;
        expand_k_groups(type, compute_type, &tables, from, first_scales_vector, to, k_iter_bytes);
        expand_k_groups(type, compute_type, &tables, from + VECTOR_BYTES, second_scales_vector,
                        to + VECTOR_BYTES, k_iter_bytes);
      }
    }
    source += count * k_iter_bytes;
    out += count * expanded_bytes;
  }
}

SENNIT_INLINE void expand_to(sennit_type type, sennit_type compute_type,
                             const sennit_weight_kc_block *kc_block, char *out) {
  // With the width of 512-bit vectors as a constant, addresses need no registers.
  enum { USUAL_WIDTH = 32 };
  const int64_t width = kc_block->weights->panels.width;
  if (type == SENNIT_I8 || sennit_is_plain_float(type) || kc_block->weights->scale != SENNIT_E8M0 ||
      kc_block->weights->block_k < SENNIT_K_PADDING)
    expand(type, compute_type, kc_block, out);
  else if (width == USUAL_WIDTH)
    expand_mx(type, compute_type, USUAL_WIDTH, 4, kc_block, out);
  else
    expand_mx(type, compute_type, width, 2, kc_block, out);
}

SENNIT_INLINE void expand_type(sennit_type type, sennit_type compute_type,
                               const sennit_weight_kc_block *kc_block, char *out) {
  if (compute_type == SENNIT_F32)
    expand_to(type, SENNIT_F32, kc_block, out);
  else if (!sennit_is_plain_float(type))
    expand_to(type, SENNIT_BF16, kc_block, out);
}

void sennit_sme2_expand_integers(const sennit_panels *panel, const float *scales, char *out) {
  const int64_t k_iter_bytes = panel->width * 4, k_iter_count = panel->k_count / 4;
  for (int64_t lane = 0; lane < panel->width; lane += LANES) {
    const vec_f32 scale = load_f32(scales + lane);
    const char *source = panel->data + lane * 4;
    for (int64_t k_iter = 0; k_iter < k_iter_count; ++k_iter) {
      const vec_i32 integers = load_vec(source + k_iter * k_iter_bytes);
      SENNIT_UNROLL
      for (int i = 0; i < 4; ++i)
        store_f32(out + (4 * k_iter + i) * k_iter_bytes + lane * 4,
                  vcvtq_n_f32_s32(extract_byte_to_top(integers, i), 24) * scale);
    }
  }
}

void sennit_sme2_expand(const sennit_weight_kc_block *kc_block, sennit_type compute_type,
                        char *out) {
  SENNIT_WITH_WEIGHT_TYPE(kc_block->weights->panels.element, expand_type, compute_type, kc_block,
                          out)
}
