// Moving the sums of half a tile between ZA and memory.
//
// Seen as bytes, ZA is one array of vectors, in which the rows of the four tiles alternate:
//
//   vector   0     1     2     3     4     5
//           ZA0   ZA1   ZA2   ZA3   ZA0   ZA1  ...
//           `- row 0 of each tile -'`- row 1 ...
//
// So a row of a half is two adjacent vectors, and a variable can pick them.
#ifndef SENNIT_SME2_ACCUMULATORS_H
#define SENNIT_SME2_ACCUMULATORS_H

#include "kernels/arm/sme2/streaming.h"

typedef struct half_tile {
  int index;
  float *acc;
  int64_t stride;
  int64_t row_count;    ///< At most V, and 0 for a half that is not needed.
  int64_t column_count; ///< Up to the block's edge, where predicates cut the vectors short.
  bool is_double;       ///< ZA then has eight tiles, and the strides above still count floats.
} half_tile;

SENNIT_INLINE uint32_t get_first_vector(half_tile half, int64_t row) __arm_streaming {
  return (uint32_t)((half.is_double ? 8 : 4) * row) + 2 * (uint32_t)half.index;
}

SENNIT_INLINE svbool_t make_column_predicate(half_tile half, int64_t vector) __arm_streaming {
  return svwhilelt_b8(vector * get_vector_bytes(), 4 * half.column_count);
}

SENNIT_INLINE void load_acc(half_tile half) SENNIT_ON_ZA {
  const svbool_t first = make_column_predicate(half, 0), second = make_column_predicate(half, 1);
  for (int64_t row = 0; row < half.row_count; ++row) {
    const float *acc = half.acc + row * half.stride;
    svld1_hor_za8(0, get_first_vector(half, row), first, acc);
    svld1_hor_za8(0, get_first_vector(half, row) + 1, second, acc + count_vector_lanes());
  }
}

SENNIT_INLINE void store_acc(half_tile half) SENNIT_ON_ZA {
  const svbool_t first = make_column_predicate(half, 0), second = make_column_predicate(half, 1);
  for (int64_t row = 0; row < half.row_count; ++row) {
    float *acc = half.acc + row * half.stride;
    svst1_hor_za8(0, get_first_vector(half, row), first, acc);
    svst1_hor_za8(0, get_first_vector(half, row) + 1, second, acc + count_vector_lanes());
  }
}

/// The scales that convert the accumulators of rescaled panels into results.
typedef struct sum_scales {
  const float *rows;
  const float *columns;
  bool are_integers;    ///< The sums are.
  int64_t earlier_rows; ///< How many rows have results in memory to add to.
} sum_scales;

/// The four vectors of a group are a quarter of ZA apart.
SENNIT_INLINE uint32_t get_group_member(uint32_t group, int64_t index) __arm_streaming {
  return group + (uint32_t)(index * count_vector_lanes());
}

/// The first `bytes` of a vector if `row` is one of `row_count`, and otherwise none.
SENNIT_INLINE svbool_t make_row_predicate(int64_t row, int64_t row_count,
                                          int64_t bytes) __arm_streaming {
  return svwhilelt_b8((int64_t)0, row < row_count ? bytes : 0);
}

/// Scales and stores the left or the right tile of a half.
///
/// An ordinary multiplication takes 4 cycles for one vector, and an FMLA into ZA takes 2 for four.
/// So the tile is its own scratch space, a group of vectors at a time: four rows, V/4 apart. A load
/// with no active lane zeroes a vector.
SENNIT_INLINE void store_scaled_tile(bool are_integers, half_tile half, int side,
                                     sum_scales scales) SENNIT_ON_ZA {
  const int64_t apart = count_vector_lanes() / 4, gap = apart * half.stride;
  const int64_t inside = 4 * half.column_count - side * get_vector_bytes();
  const svfloat32_t column_scales =
      svld1(svptrue_b32(), scales.columns + side * count_vector_lanes());
  float *out = half.acc + side * count_vector_lanes();
  const int64_t groups = half.row_count < apart ? half.row_count : apart;
  for (int64_t row = 0; row < groups; ++row, out += half.stride) {
    const uint32_t group = get_first_vector(half, row) + (uint32_t)side;
    const svint32x4_t bits = svread_za32_s32_vg1x4(group);
    SENNIT_UNROLL
    for (int64_t i = 0; i < 4; ++i)
      svld1_hor_za8(0, get_group_member(group, i), svpfalse_b(), out);
    svmla_za32_vg1x4(group, are_integers ? svcvt_f32(bits) : svreinterpret_f32(bits),
                     column_scales);
    const svfloat32x4_t by_column = svread_za32_f32_vg1x4(group);
    SENNIT_UNROLL
    for (int64_t i = 0; i < 4; ++i)
      svld1_hor_za8(0, get_group_member(group, i),
                    make_row_predicate(row + i * apart, scales.earlier_rows, inside),
                    out + i * gap);
    const float *by_row = scales.rows + row;
    svmla_za32_vg1x4(group, by_column,
                     svcreate4(svdup_f32(by_row[0]), svdup_f32(by_row[apart]),
                               svdup_f32(by_row[2 * apart]), svdup_f32(by_row[3 * apart])));
    SENNIT_UNROLL
    for (int64_t i = 0; i < 4; ++i)
      svst1_hor_za8(0, get_group_member(group, i),
                    make_row_predicate(row + i * apart, half.row_count, inside), out + i * gap);
  }
}

#endif
