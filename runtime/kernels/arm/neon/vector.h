// The vector operations and weight decoders of NEON.
#ifndef SENNIT_NEON_VECTOR_H
#define SENNIT_NEON_VECTOR_H

#include <arm_neon.h>

enum { LANES = 4, NR_VECTORS = 2, REGISTERS = 32, WIDENING_MR = 6 };

#include "kernels/generic/vector.h"

SENNIT_INLINE vec_f32 multiply_add(vec_f32 sum, vec_f32 a, vec_f32 b) {
  return vfmaq_f32(sum, a, b);
}
SENNIT_INLINE vec_i32 zip_low(vec_i32 a, vec_i32 b) { return vzip1q_s32(a, b); }
SENNIT_INLINE vec_i32 zip_high(vec_i32 a, vec_i32 b) { return vzip2q_s32(a, b); }

/// The k-group that a vector repeats, for the dot products that multiply by one lane. Those are in
/// assembly: given their intrinsics, clang spends two instructions on repeating each k-group.
SENNIT_INLINE float get_first_lane_value(vec_i32 broadcast) { return ((vec_f32)broadcast)[0]; }

SENNIT_INLINE vec_f64 multiply_add_doubles(vec_f64 sum, vec_f64 a, vec_f64 b) {
  return vfmaq_f64(sum, a, b);
}

/// In assembly, so that the compiler uses SDOT nowhere else.
SENNIT_INLINE vec_i32 dot_bytes(vec_i32 acc, vec_i32 lhs, vec_i32 rhs) {
  __asm__(".arch_extension dotprod\n"
          "sdot %0.4s, %1.16b, %2.4b[0]"
          : "+w"(acc)
          : "w"(rhs), "w"(get_first_lane_value(lhs)));
  return acc;
}

/// The product of two bytes fits 16 bits.
SENNIT_INLINE vec_i32 multiply_pairs(vec_i32 a, vec_i32 b) {
  return vpaddlq_s16((int16x8_t)a * (int16x8_t)b);
}

#define SENNIT_HAS_DOT_BYTES

SENNIT_INLINE vec_i32 load_first(const char *address, int64_t count) {
  return load_first_by_lanes(address, count);
}

SENNIT_INLINE void store_first(char *address, vec_i32 vector, int64_t count) {
  if (count == LANES) {
    store_vec(address, vector);
    return;
  }
  if (count & 2)
    memcpy(address, &vector, 8);
  const int32_t last = count & 2 ? vector[2] : vector[0];
  if (count & 1)
    memcpy(address + (count & 2) * 4, &last, sizeof last);
}

SENNIT_INLINE vec_i32 load_first_bytes(const char *address, int64_t count) {
  return load_by_copying(address, count);
}

SENNIT_INLINE void store_first_bytes(char *address, vec_i32 vector, int64_t count) {
  memcpy(address, &vector, (size_t)count);
}

SENNIT_INLINE half_vec_u16 narrow_to_halves(vec_f32 vector) {
  return (half_vec_u16)vcvt_f16_f32(vector);
}

SENNIT_INLINE vec_f32 widen_halves(const void *address) {
  return vcvt_f32_f16((float16x4_t)vld1_u8(address));
}

SENNIT_INLINE vec_i32 look_up_bytes(vec_i32 table, vec_i32 indices) {
  return (vec_i32)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
}

/// The entries of `table` for the low or the high nibbles.
SENNIT_INLINE vec_i32 look_up_nibbles(vec_i32 table, vec_i32 q_values, int half) {
  return look_up_bytes(table,
                       (vec_i32)(half ? (uint8x16_t)q_values >> 4 : (uint8x16_t)q_values & 15));
}

/// A byte for each lane of two or four vectors.
SENNIT_INLINE uint8x16_t load_lane_bytes(const uint8_t *address, int64_t vector_count) {
  return vector_count == 4 ? vld1q_u8(address) : vcombine_u8(vld1_u8(address), vdup_n_u8(0));
}

/// One vector's share of those, each in all of its lane's k-group.
SENNIT_INLINE uint8x16_t spread_over_k_groups(uint8x16_t lanes, int64_t vector) {
  const uint8x16_t first = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
  return vqtbl1q_u8(lanes, first + (uint8_t)(4 * vector));
}

/// Byte `index` of each k-group, moved to the top. Indices of 0xFF give zeros.
SENNIT_INLINE vec_i32 extract_byte_to_top(vec_i32 vector, int index) {
  const vec_u32 first = {0x00FFFFFF, 0x04FFFFFF, 0x08FFFFFF, 0x0CFFFFFF};
  return (vec_i32)vqtbl1q_u8((uint8x16_t)vector, (uint8x16_t)(first + ((uint32_t)index << 24)));
}

/// The low 16 bits of every k-group go to the lower half of the vector, and the rest to the upper.
SENNIT_INLINE uint16x8_t split_halves(vec_i32 vector) {
  return (uint16x8_t)vqtbl1q_u8((uint8x16_t)vector,
                                (uint8x16_t){0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
}

/// K-groups of two bf16 from floats that are exact in that type.
SENNIT_INLINE vec_i32 pack_bf16_pair(vec_f32 first, vec_f32 second) {
  return (vec_i32)vtrn2q_u16((uint16x8_t)first, (uint16x8_t)second);
}

/// FP8 and f16 share values 0 and 2 of each k-group, then values 1 and 3, as f16. Nibbles share the
/// low and the high bytes of their bf16: those of the low nibbles, then those of the high ones.
SENNIT_INLINE void prepare(sennit_type type, const void *address, const nibble_tables *tables,
                           decoder *prepared) {
  prepared->q_values = load_vec(address);
  prepared->tables = tables;
  const uint16x8_t split = split_halves(prepared->q_values);
  if (type == SENNIT_F16) {
    prepared->shared[0] = (vec_i32)split;
  } else if (type == SENNIT_E5M2) {
    prepared->shared[0] = (vec_i32)(split << 8);
    prepared->shared[1] = (vec_i32)(split & 0xFF00);
  } else if (type == SENNIT_E4M3) {
    prepared->shared[0] = (vec_i32)((uint16x8_t)((int16x8_t)(split << 8) >> 1) & 0xBF80);
    prepared->shared[1] = (vec_i32)((uint16x8_t)((int16x8_t)split >> 1) & 0xBF80);
  } else if (type == SENNIT_NIBBLES) {
    SENNIT_UNROLL
    for (int i = 0; i < 4; ++i)
      prepared->shared[i] = look_up_nibbles(tables->bf16[i % 2], prepared->q_values, i / 2);
  }
}

SENNIT_INLINE vec_f32 widen_half_of(vec_i32 vector, int half) {
  return half ? vcvt_high_f32_f16((float16x8_t)vector)
              : vcvt_f32_f16(vget_low_f16((float16x8_t)vector));
}

SENNIT_INLINE vec_f32 extract_floats(sennit_type type, const decoder *prepared, int index) {
  if (type == SENNIT_F16)
    return widen_half_of(prepared->shared[0], index);
  if (type == SENNIT_E4M3 || type == SENNIT_E5M2)
    return widen_half_of(prepared->shared[index % 2], index / 2);
  if (type != SENNIT_NIBBLES)
    return extract_by_shifting(type, prepared->q_values, index);
  // One lookup puts a byte of each plane in the top of a k-group. Indices of 0xFF give zeros.
  const vec_i32 *planes = prepared->shared + index / 4 * 2;
  const vec_u32 first = {0x1000FFFF, 0x1404FFFF, 0x1808FFFF, 0x1C0CFFFF};
  return (vec_f32)vqtbl2q_u8((uint8x16x2_t){{(uint8x16_t)planes[0], (uint8x16_t)planes[1]}},
                             (uint8x16_t)(first + (uint32_t)(index % 4) * 0x01010000));
}

#endif
