// Vector types and the operations on them that every compiler and CPU spell alike.
//
// The files in this directory are loops written once. An instruction set's `vector.h` defines
// LANES, NR_VECTORS (nr in vectors), REGISTERS and WIDENING_MR, includes this file, and adds
// the operations that need intrinsics. kernels/portable/vector.h has each of them in plain C.
#ifndef SENNIT_GENERIC_VECTOR_H
#define SENNIT_GENERIC_VECTOR_H

#include "kernels/table.h"

typedef float vec_f32 __attribute__((vector_size(LANES * 4)));
typedef int32_t vec_i32 __attribute__((vector_size(LANES * 4)));
typedef uint32_t vec_u32 __attribute__((vector_size(LANES * 4)));
typedef uint8_t vec_u8 __attribute__((vector_size(LANES * 4)));
typedef uint16_t half_vec_u16 __attribute__((vector_size(LANES * 2)));
typedef uint8_t quarter_vec_u8 __attribute__((vector_size(LANES)));
typedef double vec_f64 __attribute__((vector_size(LANES * 4)));
typedef int16_t vec_i16 __attribute__((vector_size(LANES * 4)));

enum { VECTOR_BYTES = LANES * 4 };

SENNIT_INLINE vec_i32 load_vec(const void *address) {
  vec_i32 vector;
  memcpy(&vector, address, sizeof vector);
  return vector;
}

SENNIT_INLINE void store_vec(void *address, vec_i32 vector) {
  memcpy(address, &vector, sizeof vector);
}

SENNIT_INLINE vec_f32 load_f32(const void *address) { return (vec_f32)load_vec(address); }
SENNIT_INLINE void store_f32(void *address, vec_f32 vector) { store_vec(address, (vec_i32)vector); }

SENNIT_INLINE vec_i32 broadcast_k_group(const void *address) {
  int32_t k_group;
  memcpy(&k_group, address, sizeof k_group);
  return (vec_i32){0} + k_group;
}

/// From 1 to LANES k-groups and then zeros, for instruction sets without masked loads.
SENNIT_INLINE vec_i32 load_first_by_lanes(const char *address, int64_t count) {
  vec_i32 vector = {0};
  SENNIT_UNROLL
  for (int64_t i = 0; i < LANES; ++i)
    if (i == 0 || i < count)
      vector[i] = broadcast_k_group(address + 4 * i)[0];
  return vector;
}

/// The same for 1 to VECTOR_BYTES bytes.
SENNIT_INLINE vec_i32 load_by_copying(const char *address, int64_t count) {
  vec_i32 vector = {0};
  memcpy(&vector, address, (size_t)count);
  return vector;
}

SENNIT_INLINE vec_f32 load_broadcast_f32(const float *address) {
  return (vec_f32)broadcast_k_group(address);
}

/// Fixes the place of a sum's instruction among the others that are pinned. Left to itself, the
/// compiler starts an unrolled loop's loads early, runs out of registers and spills the sums.
SENNIT_INLINE vec_i32 pin_register(vec_i32 sum) {
#if defined(__x86_64__)
  __asm__ volatile("" : "+v"(sum));
#elif defined(__aarch64__)
  __asm__ volatile("" : "+w"(sum));
#endif
  return sum;
}

SENNIT_INLINE vec_i32 shift_left(vec_i32 vector, int bits) {
  return (vec_i32)((vec_u32)vector << bits);
}

SENNIT_INLINE vec_f32 convert_to_f32(vec_i32 vector) {
  return __builtin_convertvector(vector, vec_f32);
}

// These three are loops over lanes, which compile to single instructions.
SENNIT_INLINE vec_i32 min_i32(vec_i32 a, vec_i32 b) {
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    a[i] = b[i] < a[i] ? b[i] : a[i];
  return a;
}

SENNIT_INLINE vec_i32 max_i32(vec_i32 a, vec_i32 b) {
  const vec_i32 is_greater = b > a;
  return (b & is_greater) | (a & ~is_greater);
}

SENNIT_INLINE bool has_nonzero_lane(vec_i32 vector) {
  int32_t any = 0;
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    any |= vector[i];
  return any;
}

typedef int8_t table_bytes __attribute__((vector_size(16)));
typedef float table_floats __attribute__((vector_size(64)));

/// The table of a 4-bit type, in the forms that decoders look up. Unused forms cost nothing.
typedef struct nibble_tables {
  vec_i32 integers; ///< The 16 entries, repeated.
  vec_i32 bf16[2];  ///< The same for the low and for the high bytes of their bf16.
  table_floats values;
} nibble_tables;

SENNIT_INLINE vec_i32 repeat_table(const void *table) {
  int32_t entries __attribute__((vector_size(16)));
  memcpy(&entries, table, sizeof entries);
  vec_i32 repeated;
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    repeated[i] = entries[i % 4];
  return repeated;
}

/// `factor` is a power of two that multiplies the floats.
SENNIT_INLINE nibble_tables load_nibble_tables(const int8_t *table, float factor) {
  typedef int32_t table_i32 __attribute__((vector_size(64)));
  table_bytes integers;
  memcpy(&integers, table, sizeof integers);
  const table_floats values =
      __builtin_convertvector(__builtin_convertvector(integers, table_i32), table_floats) * factor;
  const table_bytes low = __builtin_convertvector((table_i32)values >> 16, table_bytes);
  const table_bytes high = __builtin_convertvector((table_i32)values >> 24, table_bytes);
  return (nibble_tables){repeat_table(table), {repeat_table(&low), repeat_table(&high)}, values};
}

/// A vector of weight k-groups on its way to values.
typedef struct decoder {
  vec_i32 q_values;
  const nibble_tables *tables;
  /// What the k-groups' values have in common, as the instruction set defines it.
  vec_i32 shared[4];
} decoder;

/// Where value `index` of a k-group of nibbles starts.
SENNIT_INLINE int get_nibble_shift(int index) { return index % 4 * 8 + index / 4 * 4; }

/// Value `index` of each k-group, for the types that shifts alone decode.
SENNIT_INLINE vec_f32 extract_by_shifting(sennit_type type, vec_i32 vector, int index) {
  if (type == SENNIT_BF16)
    return (vec_f32)(index ? vector & ~0xFFFF : shift_left(vector, 16));
  if (type == SENNIT_I8)
    return convert_to_f32(shift_left(vector, 24 - 8 * index) >> 24);
  return (vec_f32)vector;
}

/// Decoders move an E4M3 quantized value's bits into a wider float, and leave the difference of the
/// exponent biases to the scale.
SENNIT_INLINE float get_decoder_scale(sennit_type type) { return type == SENNIT_E4M3 ? 256 : 1; }

SENNIT_INLINE uint32_t decode_to_bf16(sennit_type type, int q_value) {
  return sennit_float_to_bits(sennit_decode_element(type, (uint32_t)q_value) /
                              get_decoder_scale(type)) >>
         16;
}

#endif
