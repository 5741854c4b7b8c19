// Loading the scales of a vector of weight columns.
#ifndef SENNIT_GENERIC_SCALES_H
#define SENNIT_GENERIC_SCALES_H

SENNIT_INLINE vec_i32 load_scale_bytes(const char *address) {
  quarter_vec_u8 q_values;
  memcpy(&q_values, address, sizeof q_values);
  return __builtin_convertvector(q_values, vec_i32);
}

/// The scales are moderate or zero, so E8M0 needs no care at its ends.
SENNIT_INLINE vec_f32 load_scales(sennit_type type, const char *address) {
  if (__builtin_expect(type == SENNIT_E8M0, 1))
    return (vec_f32)(load_scale_bytes(address) << 23);
  if (type == SENNIT_F32)
    return load_f32(address);
  if (type == SENNIT_F16)
    return widen_halves(address);
  if (type == SENNIT_BF16) {
    half_vec_u16 bits;
    memcpy(&bits, address, sizeof bits);
    return (vec_f32)(__builtin_convertvector(bits, vec_u32) << 16);
  }
  if (type == SENNIT_NONE)
    return (vec_f32){0} + 1;
  if (type != SENNIT_E4M3)
    __builtin_trap();
  const vec_i32 q_values = load_scale_bytes(address);
  const half_vec_u16 moved =
      __builtin_convertvector((q_values + (q_values & 0x80)) << 7, half_vec_u16);
  return widen_halves(&moved) * get_decoder_scale(SENNIT_E4M3);
}

/// The scales of vector `vector` of a micro-panel whose scales start at `address`.
SENNIT_INLINE vec_f32 load_micropanel_scales(sennit_type type, const char *address,
                                             int64_t vector) {
  return load_scales(type, address + vector * LANES * sennit_get_unit_bytes(type));
}

/// Those of all its vectors, times `factor`.
SENNIT_INLINE void load_all_scales(sennit_type type, const char *address, float factor,
                                   vec_f32 scales[NR_VECTORS]) {
  if (__builtin_expect(type == SENNIT_E8M0, 1)) {
    SENNIT_UNROLL
    for (int v = 0; v < NR_VECTORS; ++v)
      scales[v] = load_micropanel_scales(SENNIT_E8M0, address, v) * factor;
    return;
  }
  SENNIT_UNROLL
  for (int v = 0; v < NR_VECTORS; ++v)
    scales[v] = load_micropanel_scales(type, address, v) * factor;
}

#endif
