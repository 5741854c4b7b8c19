// Four-lane vectors in plain C, for any CPU.
#ifndef SENNIT_PORTABLE_VECTOR_H
#define SENNIT_PORTABLE_VECTOR_H

/// Of 16 registers, one holds a product.
enum { LANES = 4, NR_VECTORS = 2, REGISTERS = 15, WIDENING_MR = 3 };

#include "kernels/generic/vector.h"

SENNIT_INLINE vec_f32 multiply_add(vec_f32 sum, vec_f32 a, vec_f32 b) { return sum + a * b; }
SENNIT_INLINE vec_i32 zip_low(vec_i32 a, vec_i32 b) { return (vec_i32){a[0], b[0], a[1], b[1]}; }
SENNIT_INLINE vec_i32 zip_high(vec_i32 a, vec_i32 b) { return (vec_i32){a[2], b[2], a[3], b[3]}; }

SENNIT_INLINE vec_f64 multiply_add_doubles(vec_f64 sum, vec_f64 a, vec_f64 b) {
  return sum + a * b;
}

/// The product of two bytes fits 16 bits, though the sum of two such products may not.
SENNIT_INLINE vec_i32 multiply_pairs(vec_i32 a, vec_i32 b) {
  const vec_i32 products = (vec_i32)((vec_i16)a * (vec_i16)b);
  return (products >> 16) + (shift_left(products, 16) >> 16);
}

SENNIT_INLINE vec_i32 load_first(const char *address, int64_t count) {
  return load_first_by_lanes(address, count);
}

SENNIT_INLINE void store_first(char *address, vec_i32 vector, int64_t count) {
  if (count == LANES)
    store_vec(address, vector);
  else
    memcpy(address, &vector, (size_t)count * 4);
}

SENNIT_INLINE vec_i32 load_first_bytes(const char *address, int64_t count) {
  return load_by_copying(address, count);
}

SENNIT_INLINE void store_first_bytes(char *address, vec_i32 vector, int64_t count) {
  memcpy(address, &vector, (size_t)count);
}

SENNIT_INLINE half_vec_u16 narrow_to_halves(vec_f32 vector) {
  half_vec_u16 q_values;
  for (int i = 0; i < LANES; ++i)
    q_values[i] = (uint16_t)sennit_encode_element(SENNIT_F16, vector[i]);
  return q_values;
}

/// An f16's fields moved into an f32 are its value times 2^-112, subnormals too. But arithmetic on
/// subnormal floats is slow, so those are converted as integers.
SENNIT_INLINE vec_f32 decode_halves(vec_i32 q_values) {
  const vec_i32 magnitudes = q_values & 0x7FFF, is_subnormal = magnitudes < 0x400;
  const vec_i32 normal = ((magnitudes << 13) + (112 << 23)) | ((magnitudes >= 0x7C00) & 0x7F800000);
  const vec_i32 subnormal = (vec_i32)(convert_to_f32(magnitudes) * 0x1p-24f);
  return (vec_f32)((subnormal & is_subnormal) | (normal & ~is_subnormal) |
                   shift_left(q_values & 0x8000, 16));
}

SENNIT_INLINE vec_f32 widen_halves(const void *address) {
  half_vec_u16 q_values;
  memcpy(&q_values, address, sizeof q_values);
  return decode_halves(__builtin_convertvector(q_values, vec_i32));
}

/// Each index is below 16.
SENNIT_INLINE vec_i32 look_up_bytes(vec_i32 table, vec_i32 indices) {
  vec_u8 found;
  for (int i = 0; i < VECTOR_BYTES; ++i)
    found[i] = ((vec_u8)table)[((vec_u8)indices)[i]];
  return (vec_i32)found;
}

/// Loads a vector of k-groups, and does the work that their values share.
SENNIT_INLINE void prepare(sennit_type type, const void *address, const nibble_tables *tables,
                           decoder *prepared) {
  (void)type;
  *prepared = (decoder){load_vec(address), tables};
}

/// Value `index` of each k-group, divided by get_decoder_scale(type).
SENNIT_INLINE vec_f32 extract_floats(sennit_type type, const decoder *prepared, int index) {
  const vec_i32 q_values = prepared->q_values;
  if (type == SENNIT_F16)
    return decode_halves(q_values >> 16 * index);
  if (type == SENNIT_E5M2)
    return decode_halves(shift_left(q_values >> 8 * index, 8));
  if (type == SENNIT_E4M3)
    return decode_halves(shift_left(q_values, 24 - 8 * index) >> 17 & 0xBF80);
  if (type != SENNIT_NIBBLES)
    return extract_by_shifting(type, q_values, index);
  const float *values = (const float *)&prepared->tables->values;
  const vec_i32 at = q_values >> get_nibble_shift(index) & 15;
  return (vec_f32){values[at[0]], values[at[1]], values[at[2]], values[at[3]]};
}

#endif
