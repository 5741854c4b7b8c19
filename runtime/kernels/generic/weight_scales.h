// The loops that pack and check the scales of weights.
#ifndef SENNIT_GENERIC_WEIGHT_SCALES_H
#define SENNIT_GENERIC_WEIGHT_SCALES_H

#include "kernels/generic/dispatch.h"

SENNIT_INLINE void split_units(int64_t unit_bytes, const char *panel, int64_t k_iter_count,
                               int64_t width, char *units) {
  for (int64_t k_iter = 0; k_iter < k_iter_count; ++k_iter, panel += 4 * width, units += 4 * width)
    for (int64_t lane = 0; lane < width; lane += LANES) {
      const vec_u32 joined = (vec_u32)load_vec(panel + 4 * lane);
      SENNIT_UNROLL
      for (int64_t byte = 0; byte < 4; byte += unit_bytes) {
        const half_vec_u16 middle =
            __builtin_convertvector(joined >> (uint32_t)(8 * byte), half_vec_u16);
        const quarter_vec_u8 narrow =
            __builtin_convertvector(joined >> (uint32_t)(8 * byte), quarter_vec_u8);
        memcpy(units + byte * width + lane * unit_bytes,
               unit_bytes == 1 ? (const void *)&narrow : &middle, (size_t)(LANES * unit_bytes));
      }
    }
}

static void split_k_groups(int64_t unit_bytes, const char *panel, int64_t k_iter_count,
                           int64_t width, char *units) {
  switch (unit_bytes) {
    SENNIT_CASE(1, split_units, panel, k_iter_count, width, units);
  default:
    split_units(2, panel, k_iter_count, width, units);
  }
}

/// Sets `min` and `max` to the bit patterns of the extreme magnitudes among `count` scales of a
/// C type, which go in the order of their bit patterns. Subtracting `skip` makes zeros the
/// greatest.
#define FIND_EXTREME_Q_VALUES(raw_type, mask, skip)                                                \
  do {                                                                                             \
    raw_type low = (raw_type)UINT32_MAX, high = 0;                                                 \
    for (int64_t i = 0; i < count; ++i) {                                                          \
      const raw_type q_value = ((const raw_type *)q_values)[i] & (mask);                           \
      low = (raw_type)(q_value - (skip)) < low ? (raw_type)(q_value - (skip)) : low;               \
      high = q_value > high ? q_value : high;                                                      \
    }                                                                                              \
    min = (raw_type)(low + (skip));                                                                \
    max = high;                                                                                    \
  } while (0)

SENNIT_INLINE bool is_usable_scale(sennit_type type, uint32_t q_value, float factor) {
  const float scale = type == SENNIT_E8M0  ? sennit_decode_e8m0(q_value)
                      : type == SENNIT_F32 ? sennit_bits_to_float(q_value)
                      : type == SENNIT_F16 ? sennit_decode_element(SENNIT_F16, q_value)
                                           : sennit_decode_element(SENNIT_E4M3, q_value);
  return scale == 0 || sennit_scale_is_moderate(scale * factor);
}

static bool are_usable_scales(sennit_type type, const char *q_values, int64_t count, float factor) {
  uint32_t min, max;
  if (type == SENNIT_F32)
    FIND_EXTREME_Q_VALUES(uint32_t, 0x7FFFFFFF, 1);
  else if (type == SENNIT_F16)
    FIND_EXTREME_Q_VALUES(uint16_t, 0x7FFF, 1);
  else if (type == SENNIT_E4M3)
    FIND_EXTREME_Q_VALUES(uint8_t, 0x7F, 1);
  else
    FIND_EXTREME_Q_VALUES(uint8_t, 0xFF, 0);
  return sennit_scale_is_moderate(factor) && is_usable_scale(type, min, factor) &&
         is_usable_scale(type, max, factor);
}

#endif
