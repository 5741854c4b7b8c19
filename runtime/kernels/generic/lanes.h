// Choosing between lanes, and moving between lanes of 32, 16 and 8 bits.
#ifndef SENNIT_GENERIC_LANES_H
#define SENNIT_GENERIC_LANES_H

#include "format/types.h"

/// A vector of 16-bit lanes goes with two vectors of floats.
enum { HALF_LANES = 2 * LANES };
enum { QUAD = 4 };
enum { INFINITY_BITS = 0x7F800000 };

typedef uint16_t vec_u16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t half_vec_u8 __attribute__((vector_size(HALF_LANES)));

SENNIT_INLINE vec_i32 broadcast_i32(int32_t value) { return (vec_i32){0} + value; }
SENNIT_INLINE vec_f32 broadcast_f32(float value) { return value - (vec_f32){0}; }
SENNIT_INLINE vec_i16 broadcast_i16(int value) { return (vec_i16){0} + (int16_t)value; }

SENNIT_INLINE vec_i32 get_lane_indices(void) {
  static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load_vec(numbers);
}

/// `condition` comes from a comparison.
SENNIT_INLINE vec_i32 select_i32(vec_i32 condition, vec_i32 if_true, vec_i32 if_false) {
  return (if_true & condition) | (if_false & ~condition);
}

SENNIT_INLINE vec_i32 is_nan(vec_f32 values) {
  return values != values; // NOLINT(misc-redundant-expression)
}

SENNIT_INLINE vec_i16 max_i16(vec_i16 a, vec_i16 b) {
  const vec_i16 is_greater = b > a;
  return (b & is_greater) | (a & ~is_greater);
}

SENNIT_INLINE vec_i16 min_i16(vec_i16 a, vec_i16 b) {
  const vec_i16 is_less = b < a;
  return (b & is_less) | (a & ~is_less);
}

SENNIT_INLINE vec_u16 max_u16(vec_u16 a, vec_u16 b) {
  return (vec_u16)select_i32((vec_i32)(b > a), (vec_i32)b, (vec_i32)a);
}

SENNIT_INLINE vec_u16 min_u16(vec_u16 a, vec_u16 b) {
  return (vec_u16)select_i32((vec_i32)(b < a), (vec_i32)b, (vec_i32)a);
}

SENNIT_INLINE vec_u16 average_u16(vec_u16 a, uint16_t b) {
  typedef uint32_t vec2_u32 __attribute__((vector_size(2 * VECTOR_BYTES)));
  return __builtin_convertvector((__builtin_convertvector(a, vec2_u32) + b + 1) >> 1, vec_u16);
}

/// The even (0) or the odd (1) k-groups of `first`, and then of `second`. The loop compiles to one
/// permutation.
SENNIT_INLINE vec_i32 unzip_i32(int which, vec_i32 first, vec_i32 second) {
  vec_i32 picked = {0};
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    picked[i] = (2 * i < LANES ? first : second)[2 * i % LANES + which];
  return pin_register(picked);
}

/// The low (0) or the high (1) 16 bits of each k-group of `first`, and then of `second`.
SENNIT_INLINE vec_u16 gather_halves(int which, vec_i32 first, vec_i32 second) {
  vec_u16 gathered = {0};
  SENNIT_UNROLL
  for (int i = 0; i < HALF_LANES; ++i)
    gathered[i] = ((vec_u16)(i < LANES ? first : second))[i % LANES * 2 + which];
  return gathered;
}

/// The low 16 bits of each k-group of `even` and of `odd`, interleaved.
SENNIT_INLINE vec_u16 interleave_u16(vec_i32 even, vec_i32 odd) {
  return (vec_u16)((even & 0xFFFF) | shift_left(odd, 16));
}

/// Repeats a quad of k-groups, of which only the first `count` are read. The rest are zero.
SENNIT_INLINE vec_i32 broadcast_quad(const char *address, int64_t count) {
  int32_t quad __attribute__((vector_size(4 * QUAD)));
  if (__builtin_constant_p(count) && count == 4) {
    memcpy(&quad, address, sizeof quad);
  } else {
    const vec_i32 first = load_first(address, count);
    memcpy(&quad, &first, sizeof quad);
  }
  vec_i32 repeated;
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    repeated[i] = quad[i % 4];
  return repeated;
}

/// At most a vector of `count` floats, and then zeros.
SENNIT_INLINE vec_f32 load_partial_f32(const float *values, int64_t count) {
  return count < LANES ? (vec_f32)load_first((const char *)values, count) : load_f32(values);
}

SENNIT_INLINE void store_partial_f32(float *values, vec_f32 vector, int64_t count) {
  if (count < LANES)
    store_first((char *)values, (vec_i32)vector, count);
  else
    store_f32(values, vector);
}

/// The first `count` of `whole` bytes, and then zeros. `whole` is a constant.
SENNIT_INLINE vec_i32 load_partial(const char *address, int64_t count, int64_t whole) {
  return count == whole ? load_by_copying(address, whole) : load_first_bytes(address, count);
}

SENNIT_INLINE void store_partial(char *address, const void *vector, int64_t count, int64_t whole) {
  if (count == whole)
    memcpy(address, vector, (size_t)whole);
  else
    store_first_bytes(address, load_by_copying(vector, whole), count);
}

#endif
