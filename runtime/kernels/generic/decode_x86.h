// The weight decoders of AVX2 and AVX-512.
#ifndef SENNIT_GENERIC_DECODE_X86_H
#define SENNIT_GENERIC_DECODE_X86_H

typedef int16_t vec_i16 __attribute__((vector_size(LANES * 4)));
typedef uint16_t vec_u16 __attribute__((vector_size(LANES * 4)));

/// One byte of the bf16 of each E4M3 subnormal.
SENNIT_INLINE vec_u16 look_up_subnormals(int byte, vec_i32 q_values) {
  vec_u8 table;
#pragma GCC unroll 64
  for (int i = 0; i < VECTOR_BYTES; ++i)
    table[i] = (uint8_t)(decode_to_bf16(SENNIT_E4M3, i % 8) >> 8 * byte);
  return (vec_u16)look_up_bytes((vec_i32)table, q_values & 0x07070707);
}

/// A normal quantized value's fields only have to move into a bf16. Quantized weights have a zero
/// or a subnormal about once in ten thousand, so it pays to correct those behind a branch.
SENNIT_INLINE void prepare_e4m3(vec_i32 q_values, vec_i16 pairs[2]) {
  const int16_t fields = (int16_t)0x87F0, bias = (127 - 7 - 8) << 7;
  pairs[0] = ((vec_i16)scale_low_bytes(q_values) & fields) | bias;
  pairs[1] = ((vec_i16)q_values >> 4 & fields) | bias;
  if (__builtin_expect(!has_byte_without(q_values, 0x78), 1))
    return;
  const vec_u16 low = look_up_subnormals(0, q_values);
  const vec_u16 high = look_up_subnormals(1, q_values) | ((vec_u16)q_values & 0x8080);
  const vec_i16 corrected[2] = {(vec_i16)(high << 8 | (low & 0xFF)),
                                (vec_i16)((high & 0xFF00) | low >> 8)};
  SENNIT_UNROLL
  for (int i = 0; i < 2; ++i) {
    const vec_i16 is_subnormal = (pairs[i] & 0x0780) == 0;
    pairs[i] = (corrected[i] & is_subnormal) | (pairs[i] & ~is_subnormal);
  }
}

/// Two vectors are shared: values 0 and 2 of each k-group, then values 1 and 3, as f16 or bf16.
SENNIT_INLINE void prepare(sennit_type type, const void *address, const nibble_tables *tables,
                           decoder *prepared) {
  prepared->q_values = load_vec(address);
  prepared->tables = tables;
  // The low 16 bits of every k-group go to the lower half of the vector, and the rest to the upper.
  const vec_u16 split = (vec_u16)split_halves(prepared->q_values);
  if (type == SENNIT_E4M3) {
    prepare_e4m3(prepared->q_values, (vec_i16 *)prepared->shared);
  } else if (type == SENNIT_E5M2) {
    prepared->shared[0] = (vec_i32)(split << 8);
    prepared->shared[1] = (vec_i32)(split & 0xFF00);
  } else {
    prepared->shared[0] = (vec_i32)split;
  }
}

SENNIT_INLINE vec_f32 extract_floats(sennit_type type, const decoder *prepared, int index) {
  if (type == SENNIT_E4M3)
    return extract_by_shifting(SENNIT_BF16, prepared->shared[index % 2], index / 2);
  if (type == SENNIT_E5M2)
    return widen_halves((const half_vec_u16 *)&prepared->shared[index % 2] + index / 2);
  if (type == SENNIT_F16)
    return widen_halves((const half_vec_u16 *)prepared->shared + index);
  if (type == SENNIT_NIBBLES)
    return decode_nibbles(prepared, index);
  return extract_by_shifting(type, prepared->q_values, index);
}

#endif
