// The type table: how each element and scale type is stored, decoded and packed. A value is
//
//   global_scale * scale * sub_scale * (decode(q) - zero_point) - offset_scale * sub_offset
//
// where only the affine encoding has the terms after `scale`. format/operand.c says which scales go
// with which elements.
#ifndef SENNIT_FORMAT_TYPES_H
#define SENNIT_FORMAT_TYPES_H

#include "core/support.h"
#include "sennit/types.h"

#include <math.h>

/// The packed class of all 4-bit types. Kernels take the 16-entry table as data.
#define SENNIT_NIBBLES SENNIT_TYPE_COUNT

/// How a stored quantized value q decodes.
typedef enum sennit_encoding {
  SENNIT_ENCODING_NONE,
  SENNIT_ENCODING_FLOAT,    ///< A sign, an exponent with `bias`, and `mantissa_bits`.
  SENNIT_ENCODING_INTEGER,  ///< unit * q
  SENNIT_ENCODING_TABLE,    ///< unit * table[q]
  SENNIT_ENCODING_EXPONENT, ///< 2^(q - bias)
  SENNIT_ENCODING_AFFINE,   ///< q or table[q], with the terms of sennit_affine_traits
} sennit_encoding;

typedef struct sennit_affine_traits {
  /// The values and the bytes of a stored block that holds its own f16 scales; otherwise 0.
  int block_k;
  int block_bytes;
  int sub_block_k; ///< The values for each integer sub-scale and sub-offset; 0 without them.
  int zero_point;  ///< Without `block_k`, the default for operands that store none.
  bool has_offset;
} sennit_affine_traits;

typedef struct sennit_traits {
  const char *name;
  int storage_bits;
  sennit_encoding encoding;
  /// The class in which packed weights hold the same values; NONE if it is no matmul element.
  sennit_type packed_type;
  int bits;
  int mantissa_bits; ///< For integers, how many it takes to hold them exactly.
  int bias;
  float largest;
  float unit;          ///< Every value is an 8-bit integer times this; 0 where that is not so.
  const int8_t *table; ///< Those integers, for a 4-bit type.
  bool is_scale;
  sennit_affine_traits affine;
} sennit_traits;

SENNIT_INLINE const sennit_traits *sennit_get_traits(sennit_type type) {
  static const int8_t e2m1[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  static const int8_t int4[16] = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
  static const int8_t iq4[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};
#define AFFINE_ROW(type, name, bits, table, ...)                                                   \
  ROW(type, name, bits, AFFINE, type, bits, 23, 0, 255, 1, table, .affine = {__VA_ARGS__})
#define ROW(type, name, storage_bits, encoding, packed_type, ...)                                  \
  [SENNIT_##type] = {                                                                              \
    name,                                                                                          \
    storage_bits,                                                                                  \
    SENNIT_ENCODING_##encoding,                                                                    \
    SENNIT_##packed_type,                                                                          \
    __VA_ARGS__                                                                                    \
  }
  static const sennit_traits rows[SENNIT_NIBBLES + 1] = {
      ROW(NONE, "none", 0, NONE, NONE, 0),
      ROW(F64, "f64", 64, FLOAT, F64, 64, 52, 1023, INFINITY),
      ROW(F32, "f32", 32, FLOAT, F32, 32, 23, 127, 0x1.fffffep127f, .is_scale = true),
      ROW(BF16, "bf16", 16, FLOAT, BF16, 16, 7, 127, 0x1.fep127f),
      ROW(F16, "f16", 16, FLOAT, F16, 16, 10, 15, 65504, .is_scale = true),
      ROW(E4M3, "e4m3", 8, FLOAT, E4M3, 8, 3, 7, 448, .is_scale = true),
      ROW(E5M2, "e5m2", 8, FLOAT, E5M2, 8, 2, 15, 57344),
      ROW(E2M3, "e2m3", 8, FLOAT, I8, 6, 3, 1, 7.5f, 0x1p-3f),
      ROW(E3M2, "e3m2", 8, FLOAT, E5M2, 6, 2, 3, 28),
      ROW(E2M1, "e2m1", 8, FLOAT, NIBBLES, 4, 1, 1, 6, 0.5f, e2m1),
      ROW(E2M1_PAIRS, "e2m1_pairs", 4, FLOAT, NIBBLES, 4, 1, 1, 6, 0.5f, e2m1),
      ROW(INT4_PAIRS, "int4_pairs", 4, TABLE, NIBBLES, 4, 2, 0, 7, 1, int4),
      ROW(MXINT8, "mxint8", 8, INTEGER, I8, 8, 6, 0, 127 * 0x1p-6f, 0x1p-6f),
      ROW(E8M0, "e8m0", 8, EXPONENT, NONE, 8, 0, 127, 0x1p127f, .is_scale = true),
      ROW(I8, "i8", 8, INTEGER, I8, 8, 6, 0, 127, 1),
      ROW(U8, "u8", 8, INTEGER, I8, 8, 7, 0, 255, 1),
      ROW(I16, "i16", 16, INTEGER, NONE, 16),
      ROW(I32, "i32", 32, INTEGER, NONE, 32),
      ROW(I64, "i64", 64, INTEGER, NONE, 64),
      ROW(BOOL, "bool", 8, INTEGER, NONE, 1),
      AFFINE_ROW(U4_AFFINE, "u4_affine", 4, NULL, .zero_point = 8),
      AFFINE_ROW(U8_AFFINE, "u8_affine", 8, NULL, .zero_point = 128),
      AFFINE_ROW(Q4_1, "q4_1", 4, NULL, 32, 20, .has_offset = true),
      AFFINE_ROW(Q5_0, "q5_0", 5, NULL, 32, 22, .zero_point = 16),
      AFFINE_ROW(Q5_1, "q5_1", 5, NULL, 32, 24, .has_offset = true),
      AFFINE_ROW(Q2_K, "q2_k", 2, NULL, 256, 84, 16, .has_offset = true),
      AFFINE_ROW(Q3_K, "q3_k", 3, NULL, 256, 110, 16, .zero_point = 4),
      AFFINE_ROW(Q4_K, "q4_k", 4, NULL, 256, 144, 32, .has_offset = true),
      AFFINE_ROW(Q5_K, "q5_k", 5, NULL, 256, 176, 32, .has_offset = true),
      AFFINE_ROW(Q6_K, "q6_k", 6, NULL, 256, 210, 16, .zero_point = 32),
      AFFINE_ROW(IQ4_NL, "iq4_nl", 4, iq4, 32, 18),
      AFFINE_ROW(IQ4_XS, "iq4_xs", 4, iq4, 256, 136, 32),
      ROW(NIBBLES, "nibbles", 4, TABLE, NIBBLES, 4, 6, 0, 127, 1),
  };
#undef ROW
#undef AFFINE_ROW
  return &rows[type];
}

/// The `case`s of the rows with SENNIT_ENCODING_TABLE, for which the row routines are compiled.
#define SENNIT_TABLE_CASES(...) SENNIT_CASE(SENNIT_INT4_PAIRS, __VA_ARGS__)

SENNIT_INLINE int sennit_get_storage_bits(sennit_type type) {
  return sennit_get_traits(type)->storage_bits;
}

/// sennit_type_bytes of a type that is known to be valid.
SENNIT_INLINE int64_t sennit_get_unit_bytes(sennit_type type) {
  return (sennit_get_storage_bits(type) + 7) >> 3;
}

SENNIT_INLINE bool sennit_is_affine(sennit_type type) {
  return sennit_get_traits(type)->encoding == SENNIT_ENCODING_AFFINE;
}

/// Whether its scales lie among its elements, in the blocks of a GGUF file.
SENNIT_INLINE bool sennit_is_block_type(sennit_type type) {
  return sennit_get_traits(type)->affine.block_k > 0;
}

SENNIT_INLINE bool sennit_has_zero_points(sennit_type type) {
  return sennit_is_affine(type) && !sennit_is_block_type(type);
}

SENNIT_INLINE bool sennit_is_paired(sennit_type type) {
  return sennit_get_storage_bits(type) == 4 && !sennit_is_block_type(type);
}

/// The storage units of a row of `k_count` elements.
SENNIT_INLINE int64_t sennit_count_units(sennit_type type, int64_t k_count) {
  const sennit_affine_traits *affine = &sennit_get_traits(type)->affine;
  if (affine->block_k)
    return k_count / affine->block_k * affine->block_bytes;
  return sennit_is_paired(type) ? (k_count + 1) / 2 : k_count;
}

/// How often the integers of a type with a `unit` can be doubled within int8.
SENNIT_INLINE int sennit_get_max_shift(sennit_type type) {
  return __builtin_clz(
             (unsigned)(sennit_get_traits(type)->largest / sennit_get_traits(type)->unit)) -
         25;
}

SENNIT_INLINE bool sennit_is_plain_float(sennit_type type) {
  return type == SENNIT_F32 || type == SENNIT_BF16 || type == SENNIT_F16;
}

static inline bool sennit_is_plain_byte(const sennit_format *format) {
  return format->scale == SENNIT_NONE &&
         (format->element == SENNIT_I8 || format->element == SENNIT_U8);
}

/// Whether only the dense kernels take this element, and so only unscaled.
static inline bool sennit_is_dense_only(sennit_type type) {
  return type == SENNIT_F64 || type == SENNIT_U8;
}

/// The bytes that `count` consecutive elements take.
SENNIT_INLINE int64_t sennit_get_array_bytes(sennit_type type, int64_t count) {
  return (count * sennit_get_storage_bits(type) + 7) >> 3;
}

/// The value of an element of at most 16 bits. It has no branches, so loops over it vectorise.
SENNIT_INLINE float sennit_decode_element(sennit_type type, uint32_t q_value) {
  const sennit_traits *traits = sennit_get_traits(type);
  if (type == SENNIT_BF16)
    return sennit_bits_to_float(q_value << 16);
  if (traits->encoding == SENNIT_ENCODING_TABLE)
    return (float)traits->table[q_value] * traits->unit;
  if (traits->encoding == SENNIT_ENCODING_INTEGER)
    return (float)(int8_t)q_value * traits->unit;

  const uint32_t sign = 1u << (traits->bits - 1);
  const int32_t magnitude = (int32_t)(q_value & (sign - 1));
  const uint32_t aligned = (uint32_t)magnitude << (23 - traits->mantissa_bits);
  const float subnormal =
      (float)magnitude * sennit_power_of_two(1 - traits->bias - traits->mantissa_bits);
  uint32_t bits = magnitude < 1 << traits->mantissa_bits
                      ? sennit_float_to_bits(subnormal)
                      : aligned + ((uint32_t)(127 - traits->bias) << 23);
  if (type == SENNIT_E4M3)
    bits = magnitude == 0x7F ? 0x7FC00000 : bits;
  if (type == SENNIT_E5M2 || type == SENNIT_F16)
    bits = magnitude >= 31 << traits->mantissa_bits ? aligned | 0x7F800000 : bits;
  return sennit_bits_to_float(bits | (q_value & sign) << (32 - traits->bits));
}

/// The quantized value nearest to `value`, ties to even. Types of up to 8 bits saturate and must
/// not be given NaN; f16 and bf16 overflow to infinity.
SENNIT_INLINE uint32_t sennit_encode_element(sennit_type type, float value) {
  const sennit_traits *traits = sennit_get_traits(type);
  const uint32_t bits = sennit_float_to_bits(value);
  const int32_t absolute = (int32_t)(bits & 0x7FFFFFFF);
  const bool is_nan = absolute > 0x7F800000;
  if (type == SENNIT_BF16)
    return is_nan ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;

  const int32_t limit = (int32_t)sennit_float_to_bits(type == SENNIT_F16 ? 65536 : traits->largest);
  const int32_t magnitude = absolute < limit ? absolute : limit;
  // Adding a float whose last bit has the weight of the type's last bit does the
  // rounding.
  if (traits->encoding == SENNIT_ENCODING_INTEGER) {
    const float clamped = sennit_bits_to_float((uint32_t)magnitude | (bits & 0x80000000));
    return sennit_float_to_bits(clamped + 0x1.8p23f * traits->unit) & 0xFF;
  }
  const int32_t min_exponent = 128 - traits->bias;
  const int32_t exponent = magnitude >> 23 > min_exponent ? magnitude >> 23 : min_exponent;
  const uint32_t rounder = (uint32_t)(exponent + 23 - traits->mantissa_bits) << 23;
  const float rounded = sennit_bits_to_float((uint32_t)magnitude) + sennit_bits_to_float(rounder);
  const uint32_t q_value = sennit_float_to_bits(rounded) - rounder +
                           ((uint32_t)(exponent - min_exponent) << traits->mantissa_bits);
  const uint32_t quiet_nan = 0x7E00 | (bits >> 13 & 0x1FF); // As the instructions make it.
  return (type == SENNIT_F16 && is_nan ? quiet_nan : q_value) | bits >> 31 << (traits->bits - 1);
}

SENNIT_INLINE float sennit_decode_e8m0(uint32_t q_value) {
  return sennit_bits_to_float(q_value == 0     ? 0x00400000
                              : q_value == 255 ? 0x7FC00000
                                               : q_value << 23);
}

/// Whether kernels can apply this scale in f32: no element times it, and no product of two such
/// scales, then overflows or loses bits.
SENNIT_INLINE bool sennit_scale_is_moderate(float scale) {
  const float magnitude = fabsf(scale);
  return (magnitude >= 0x1p-56f) & (magnitude <= 0x1p56f);
}

#endif
