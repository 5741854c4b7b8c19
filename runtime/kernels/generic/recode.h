// Converting the quantized values of weights into those that panels store, and noticing special
// ones.
#ifndef SENNIT_GENERIC_RECODE_H
#define SENNIT_GENERIC_RECODE_H

#include "kernels/generic/lanes.h"

typedef int8_t vec_i8 __attribute__((vector_size(VECTOR_BYTES)));

SENNIT_INLINE vec_i32 select_bits(int32_t mask, vec_i32 where_set, vec_i32 elsewhere) {
  return (where_set & mask) | (elsewhere & ~mask);
}

SENNIT_INLINE vec_i8 max_i8(vec_i8 a, vec_i8 b) {
  const vec_i8 is_greater = b > a;
  return (b & is_greater) | (a & ~is_greater);
}

/// From k = 0, 1, 2 .. 7 to 0, 4, 1, 5, 2, 6, 3, 7: the middle bytes of each k-group change places,
/// and then the middle nibbles of each half.
SENNIT_INLINE vec_i32 reorder_nibbles(vec_i32 q_values) {
  vec_u8 swapped = {0};
#pragma GCC unroll 64
  for (int i = 0; i < VECTOR_BYTES; ++i)
    swapped[i] = ((vec_u8)q_values)[i / 4 * 4 + i % 2 * 2 + i / 2 % 2];
  const vec_u16 pairs = (vec_u16)swapped;
  return select_bits(0x0F000F00, (vec_i32)(pairs << 4),
                     select_bits(0x00F000F0, (vec_i32)(pairs >> 4), (vec_i32)pairs));
}

/// In eighths, a magnitude equals its bit pattern up to 16, and then grows by 2, and from 24 by 4.
SENNIT_INLINE vec_i32 convert_e2m3_to_int8(vec_i32 q_values) {
  const vec_i8 once = (vec_i8)q_values & 31, twice = once + once - 16;
  const vec_i8 value = max_i8(max_i8(once, twice), twice + twice - 32);
  const vec_i8 is_negative = ((vec_i8)q_values & 32) != 0;
  return (vec_i32)((value ^ is_negative) - is_negative);
}

/// Normal quantized values differ by the exponents' biases. The subnormals 1, 2 and 3 become 44, 48
/// and 50.
SENNIT_INLINE vec_i32 convert_e3m2_to_e5m2(vec_i32 q_values) {
  const vec_i8 magnitude = (vec_i8)q_values & 31, shortfall = 4 - magnitude;
  const vec_i8 value = magnitude + 48 - max_i8(shortfall, (vec_i8){0}) + (magnitude == 1) * 2;
  return (vec_i32)(value & (magnitude != 0)) | shift_left(q_values & 0x20202020, 2);
}

SENNIT_INLINE vec_i32 recode_fp6(sennit_type type, vec_i32 q_values) {
  return type == SENNIT_E2M3 ? convert_e2m3_to_int8(q_values) : convert_e3m2_to_e5m2(q_values);
}

/// `marks` start as zeros, and gather the greatest magnitude of bytes, or of 16-bit quantized
/// values the least that is not zero, doubled and negated.
SENNIT_INLINE vec_i32 mark_q_values(int bits, vec_i32 marks, vec_i32 q_values) {
  if (bits == 8)
    return (vec_i32)max_i8((vec_i8)marks, (vec_i8)(q_values & 0x7F7F7F7F));
  if (bits != 16)
    return marks;
  const vec_u16 negated = -((vec_u16)q_values + (vec_u16)q_values);
  const vec_u16 is_greater = (vec_u16)(negated > (vec_u16)marks);
  return (vec_i32)((negated & is_greater) | ((vec_u16)marks & ~is_greater));
}

/// Whether the quantized values had NaN or infinity in FP8, or a subnormal in bf16.
SENNIT_INLINE bool has_special_marks(sennit_type type, vec_i32 marks) {
  if (type == SENNIT_BF16)
    return has_nonzero_lane((vec_i32)((vec_u16)marks > 0xFF00));
  const int8_t max_finite = type == SENNIT_E4M3 ? 0x7E : 0x7B;
  return (type == SENNIT_E4M3 || type == SENNIT_E5M2) &&
         has_nonzero_lane((vec_i32)((vec_i8)marks > max_finite));
}

#endif
