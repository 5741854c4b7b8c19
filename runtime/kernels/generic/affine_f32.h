// Decoding affine weights to f32.
//
// Each weight is decoded whole, with one rounding at most. Applying its offset or its zero point to
// a sum instead would cancel, and miss the accuracy promise for weights near zero.
#ifndef SENNIT_GENERIC_AFFINE_F32_H
#define SENNIT_GENERIC_AFFINE_F32_H

#include "kernels/generic/affine.h"

enum { EXPANDED_K = 256, TABLE_ZERO_POINT = 128 };

typedef struct affine_slice {
  const sennit_weight_panels *weights;
  const micropanel *micropanel;
  affine_fields fields;
  int64_t k;
  int64_t k_count; ///< At most EXPANDED_K.
  prefetcher *ahead;
  int64_t work_per_block;
  vec_i32 (*q_values)[NR_VECTORS]; ///< Unsigned bytes.
} affine_slice;

SENNIT_INLINE void expand_unsigned(int bits, bool has_table, const affine_slice *at) {
  const vec_i32 table = repeat_table(at->weights->table) ^ (int32_t)0x80808080;
  const int64_t stride = at->micropanel->k_iter_bytes;
  const char *source = at->micropanel->k_groups + get_data_offset(at->micropanel, at->k);
  vec_i32(*restrict out)[NR_VECTORS] = at->q_values;
  for (int64_t k = 0, k_count = at->k_count; k < k_count;
       k += SENNIT_K_PADDING, source += bits * stride, out += SENNIT_K_ITERS_PER_BLOCK) {
    SENNIT_UNROLL
    for (int64_t v = 0; v < NR_VECTORS; ++v) {
      vec_i32 q_values[SENNIT_K_ITERS_PER_BLOCK];
      SENNIT_UNROLL
      for (int i = 0; i < SENNIT_K_ITERS_PER_BLOCK; ++i)
        q_values[i] = extract_q_values(bits, source + v * VECTOR_BYTES, stride, i);
      SENNIT_UNROLL
      for (int i = 0; i < SENNIT_K_ITERS_PER_BLOCK; ++i)
        out[i][v] = has_table ? look_up_bytes(table, q_values[i]) : q_values[i];
    }
  }
}

static __attribute__((noinline)) void expand_q_values(const affine_slice *at) {
  SENNIT_WITH_BIT_PLANES(at->weights, expand_unsigned, at)
}

/// A weight is q * scale + addend, or with zero points (q + addend) * scale.
typedef struct affine_terms {
  vec_f32 scale;
  vec_f32 addend;
} affine_terms;

SENNIT_INLINE affine_terms load_affine_terms(bool has_zero_points, const affine_slice *at,
                                             int64_t k, int64_t v) {
  const affine_fields *fields = &at->fields;
  const int64_t record = get_scales_offset(at->micropanel, k);
  if (has_zero_points)
    return (affine_terms){
        load_micropanel_scales(at->weights->scale, fields->scales + record, v),
        -convert_to_f32(load_scale_bytes(fields->zero_points + record + v * LANES))};
  const int64_t sub_block =
      record + v * LANES +
      ((k & (SENNIT_SUPER_BLOCK_K - 1)) >> fields->sub_block_shift) * fields->width;
  vec_f32 scale = load_micropanel_scales(SENNIT_F16, fields->scales + record, v);
  if (fields->sub_scales)
    scale *= convert_to_f32(load_sub_scales(fields, sub_block));
  if (!fields->offset_scales) {
    const sennit_traits *traits = sennit_get_traits(at->weights->panels.element);
    return (affine_terms){
        scale, scale * (float)-(traits->table ? TABLE_ZERO_POINT : traits->affine.zero_point)};
  }
  vec_f32 offset = load_micropanel_scales(SENNIT_F16, fields->offset_scales + record, v);
  if (fields->sub_offsets)
    offset *= convert_to_f32(load_sub_offsets(fields, sub_block));
  return (affine_terms){scale, -offset};
}

SENNIT_INLINE vec_f32 decode_affine(bool has_zero_points, vec_i32 q_values, int index,
                                    affine_terms terms) {
  const vec_f32 q_value = convert_to_f32((vec_i32)((vec_u32)q_values >> 8 * index & 0xFF));
  return has_zero_points ? (q_value + terms.addend) * terms.scale
                         : multiply_add(terms.addend, q_value, terms.scale);
}

/// How many values of K share their terms: 16 or 32.
SENNIT_INLINE int64_t get_terms_k(const affine_slice *at) {
  return sennit_min(at->weights->block_k, (int64_t)1 << at->fields.sub_block_shift);
}

SENNIT_INLINE void decode_affine_slice(bool has_zero_points, int64_t vector_count,
                                       const affine_slice *shared, vec_f32 *out) {
  const affine_slice at = *shared;
  const int64_t span = get_terms_k(&at);
  for (int64_t k = 0; k < at.k_count; k += span) {
    advance_prefetchers(at.ahead, 2, at.work_per_block * span / SENNIT_K_PADDING, false);
    for (int64_t v = 0; v < vector_count; ++v) {
      const affine_terms terms = load_affine_terms(has_zero_points, &at, at.k + k, v);
      for (int64_t k_iter = k / 4; k_iter < (k + span) / 4; ++k_iter) {
        const vec_i32 q_values = at.q_values[k_iter][v];
        SENNIT_UNROLL
        for (int i = 0; i < 4; ++i)
          store_f32(out + (4 * k_iter + i) * vector_count + v,
                    decode_affine(has_zero_points, q_values, i, terms));
      }
    }
  }
}

/// Writes [k][vector] for the values of K that `at` gives, however many they are.
static __attribute__((noinline)) void expand_affine_slice(int64_t vector_count, affine_slice at,
                                                          vec_f32 *out) {
  vec_i32 q_values[EXPANDED_K / 4][NR_VECTORS];
  at.q_values = q_values;
  for (const int64_t end = at.k + at.k_count; at.k < end;
       at.k += EXPANDED_K, out += EXPANDED_K * vector_count) {
    at.k_count = sennit_min(EXPANDED_K, end - at.k);
    expand_q_values(&at);
    if (at.fields.zero_points)
      decode_affine_slice(true, vector_count, &at, out);
    else
      decode_affine_slice(false, vector_count, &at, out);
  }
}

#endif
