// The loops over tiles that the dense SME2 kernels share. In every type a tile fills ZA, and is as
// tall as a panel of `lhs` and two vectors wide:
//
//     f32 and i32: V x V sums in each        f64: V/2 x V/2 sums in each
//          [ ZA0 ][ ZA1 ]   tile row 0            [ ZA0 ][ ZA1 ]   tile row 0
//          [ ZA2 ][ ZA3 ]   tile row 1            [ ZA2 ][ ZA3 ]   tile row 1
//                                                 [ ZA4 ][ ZA5 ]   tile row 2
//                                                 [ ZA6 ][ ZA7 ]   tile row 3
#ifndef SENNIT_SME2_DENSE_H
#define SENNIT_SME2_DENSE_H

#include "kernels/arm/sme2/accumulators.h"
#include "thread/matrix_unit.h"

/// Adds the outer products of two panels to ZA. `k_iter_count` is even.
typedef void panel_products(const char *lhs, const char *rhs, int64_t k_iter_count) SENNIT_ON_ZA;

/// A vector that repeats two values.
SENNIT_INLINE svuint8_t repeat_pair(sennit_type type, double even, double odd) __arm_streaming {
  if (type == SENNIT_F64)
    return svreinterpret_u8(svzip1(svdup_f64(even), svdup_f64(odd)));
  return svreinterpret_u8(svzip1(svdup_f32((float)even), svdup_f32((float)odd)));
}

SENNIT_INLINE svuint8_t multiply_values(sennit_type type, svuint8_t a,
                                        svuint8_t b) __arm_streaming {
  if (type == SENNIT_F64)
    return svreinterpret_u8(svmul_x(svptrue_b8(), svreinterpret_f64(a), svreinterpret_f64(b)));
  return svreinterpret_u8(svmul_x(svptrue_b8(), svreinterpret_f32(a), svreinterpret_f32(b)));
}

SENNIT_INLINE svuint8_t add_product(sennit_type type, svuint8_t acc, svuint8_t a,
                                    svuint8_t b) __arm_streaming {
  if (type == SENNIT_F64)
    return svreinterpret_u8(
        svmla_x(svptrue_b8(), svreinterpret_f64(acc), svreinterpret_f64(a), svreinterpret_f64(b)));
  return svreinterpret_u8(
      svmla_x(svptrue_b8(), svreinterpret_f32(acc), svreinterpret_f32(a), svreinterpret_f32(b)));
}

/// Adds `factor` times i times the complex `values`, with FCMLA. A factor of 0 adds nothing, even
/// to values that are infinite.
SENNIT_INLINE svuint8_t add_rotated(sennit_type type, svuint8_t acc, double factor,
                                    svuint8_t values) __arm_streaming {
  if (factor == 0)
    return acc;
  if (type == SENNIT_F64)
    return svreinterpret_u8(svcmla_x(svptrue_b8(), svreinterpret_f64(acc), svdup_f64(factor),
                                     svreinterpret_f64(values), 90));
  return svreinterpret_u8(svcmla_x(svptrue_b8(), svreinterpret_f32(acc), svdup_f32((float)factor),
                                   svreinterpret_f32(values), 90));
}

/// The products of a complex row's real parts, plus i times those of its imaginary parts.
SENNIT_INLINE svuint8_t combine_parts(sennit_type type, const sennit_dense_params *matmul,
                                      svuint8_t by_real, svuint8_t by_imaginary) __arm_streaming {
  const double sign = matmul->conjugates_lhs == matmul->conjugates_rhs ? 1 : -1;
  const svuint8_t acc = add_rotated(type, by_real, sign, by_imaginary);
  return matmul->conjugates_rhs ? multiply_values(type, acc, repeat_pair(type, 1, -1)) : acc;
}

SENNIT_INLINE svuint8_t blend(sennit_type type, const sennit_dense_params *matmul, svuint8_t acc,
                              svuint8_t before) __arm_streaming {
  const double *alpha = matmul->alpha, *beta = matmul->beta;
  svuint8_t values = multiply_values(type, acc, repeat_pair(type, alpha[0], alpha[0]));
  values = add_rotated(type, values, alpha[1], acc);
  values = add_product(type, values, before, repeat_pair(type, beta[0], beta[0]));
  return add_rotated(type, values, beta[1], before);
}

/// With a beta of 0 the load has no active lane, so it gives zeros and reads nothing.
SENNIT_INLINE void store_blended_acc(sennit_type type, const sennit_dense_params *matmul,
                                     half_tile pair) SENNIT_ON_ZA {
  const svcount_t inside = svwhilelt_c8((int64_t)0, 4 * pair.column_count, 2);
  const svcount_t earlier = matmul->beta[0] != 0 || matmul->beta[1] != 0 ? inside : svpfalse_c();
  for (int64_t row = 0; row < pair.row_count; row += 1 + matmul->is_complex) {
    uint8_t *out = (uint8_t *)(pair.acc + (row >> matmul->is_complex) * pair.stride);
    svuint8x2_t acc = svread_hor_za8_u8_vg2(0, get_first_vector(pair, row));
    if (matmul->is_complex) {
      const svuint8x2_t next = svread_hor_za8_u8_vg2(0, get_first_vector(pair, row + 1));
      acc = svcreate2(combine_parts(type, matmul, svget2(acc, 0), svget2(next, 0)),
                      combine_parts(type, matmul, svget2(acc, 1), svget2(next, 1)));
    }
    const svuint8x2_t before = svld1_x2(earlier, out);
    svst1(inside, out,
          svcreate2(blend(type, matmul, svget2(acc, 0), svget2(before, 0)),
                    blend(type, matmul, svget2(acc, 1), svget2(before, 1))));
  }
}

/// The rows of the tile at `row` and `column` that lie in one pair of ZA's tiles.
SENNIT_INLINE half_tile get_tile_pair(sennit_type type, const sennit_dense_params *matmul,
                                      int64_t row, int64_t column, int index) __arm_streaming {
  const int64_t parts = matmul->is_complex ? 2 : 1,
                lanes_per_element = (type == SENNIT_F64 ? 2 : 1) * parts;
  const int64_t side = count_vector_lanes() / lanes_per_element;
  const int64_t first = row + index * side, row_count = matmul->row_count - first;
  float *acc = (float *)(matmul->out + (row_count > 0 ? first : row) * matmul->out_row_bytes);
  return (half_tile){index,
                     acc + column * lanes_per_element,
                     matmul->out_row_bytes / 4,
                     (row_count < side ? row_count : side) * parts,
                     (matmul->column_count - column) * lanes_per_element,
                     type == SENNIT_F64};
}

SENNIT_INLINE void multiply_tiles(sennit_type type, panel_products *multiply,
                                  const sennit_dense_params *matmul) SENNIT_ON_ZA {
  const int pair_count = type == SENNIT_F64 ? 4 : 2;
  // Without factors to apply, sums move between memory and ZA with no slow vector instruction.
  const double beta = matmul->beta[0];
  const bool is_plain = type == SENNIT_I32 ||
                        (!matmul->is_complex && matmul->alpha[0] == 1 && (beta == 0 || beta == 1));
  const char *lhs = matmul->lhs.data;
  for (int64_t row = 0; row < matmul->row_count; row += matmul->lhs.width) {
    const char *rhs = matmul->rhs.data;
    for (int64_t column = 0; column < matmul->column_count; column += matmul->rhs.width) {
      svzero_za();
      for (int pair = 0; is_plain && beta != 0 && pair < pair_count; ++pair)
        load_acc(get_tile_pair(type, matmul, row, column, pair));
      multiply(lhs, rhs, matmul->k_iter_count + (matmul->k_iter_count & 1));
      for (int pair = 0; pair < pair_count; ++pair) {
        if (is_plain)
          store_acc(get_tile_pair(type, matmul, row, column, pair));
        else
          store_blended_acc(type, matmul, get_tile_pair(type, matmul, row, column, pair));
      }
      rhs += matmul->rhs.panel_bytes;
    }
    lhs += matmul->lhs.panel_bytes;
  }
}

SENNIT_INLINE void multiply_locked(void (*multiply)(const sennit_dense_params *matmul),
                                   const sennit_dense_params *matmul) {
  sennit_matrix_unit *unit = sennit_lock_matrix_unit();
  multiply(matmul);
  sennit_unlock_matrix_unit(unit);
}

#define SME2_DENSE(kernel_name, more_features, type, k_count, function)                            \
  .name = (kernel_name), .features = SENNIT_FEATURE_SME2 | (more_features),                        \
  .kind = SENNIT_KERNEL_DENSE, .compute_type = (type), .tile_panels = 1, .kc = (k_count),          \
  .dense = &(const sennit_dense_functions) {                                                       \
    function                                                                                       \
  }

#endif
