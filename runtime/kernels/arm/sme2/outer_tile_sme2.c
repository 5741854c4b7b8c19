// Outer products for a tile that a schedule has laid out, in chunks that fill ZA.
#include "kernels/arm/sme2/accumulators.h"
#include "kernels/arm/sme2/outer_tile.h"
#include "kernels/arm/sme2/products.h"
#include "kernels/arm/sme2/tile.h"

/// USMOPA: as SMOPA, with unsigned activations.
SENNIT_INLINE void add_u8_i8_products(svuint8_t a, svuint8_t w0, svuint8_t w1, svuint8_t b,
                                      svuint8_t w2, svuint8_t w3) SENNIT_ON_ZA {
  const svbool_t all = svptrue_b8();
  svusmopa_za32_m(0, all, all, a, svreinterpret_s8(w0));
  svusmopa_za32_m(1, all, all, a, svreinterpret_s8(w1));
  svusmopa_za32_m(2, all, all, b, svreinterpret_s8(w2));
  svusmopa_za32_m(3, all, all, b, svreinterpret_s8(w3));
}

/// Operands that are one panel wide go to the microkernel. A schedule cannot know the vector
/// length, so those of any other width, and an odd last k-iteration, take predicated loads.
SENNIT_INLINE void multiply_chunk(outer_products *multiply, const sennit_outer_tile *tile,
                                  int64_t row, int64_t column) SENNIT_ON_ZA {
  const int64_t width = 2 * count_vector_lanes();
  const uint8_t *lhs = (const uint8_t *)tile->left + 4 * row;
  const uint8_t *rhs = (const uint8_t *)tile->right + 4 * column;
  int64_t k_iter = 0;
  if (tile->rows == width && tile->columns == width && tile->left_stride == width &&
      tile->right_stride == width) {
    k_iter = tile->steps & ~1;
    multiply_square(multiply, (const char *)lhs, (const char *)rhs, k_iter);
  }
  const svcount_t rows = svwhilelt_c8(4 * row, 4 * tile->rows, 2);
  const svcount_t columns = svwhilelt_c8(4 * column, 4 * tile->columns, 2);
  for (; k_iter < tile->steps; ++k_iter) {
    const svuint8x2_t a = svld1_x2(rows, lhs + 4 * k_iter * tile->left_stride);
    const svuint8x2_t w = svld1_x2(columns, rhs + 4 * k_iter * tile->right_stride);
    multiply(svget2(a, 0), svget2(w, 0), svget2(w, 1), svget2(a, 1), svget2(w, 0), svget2(w, 1));
  }
}

SENNIT_INLINE half_tile get_half_tile(const sennit_outer_tile *tile, int64_t row, int64_t column,
                                      int index) __arm_streaming {
  const int64_t first = row + index * count_vector_lanes(), row_count = tile->rows - first;
  return (half_tile){
      .index = index,
      .acc = (float *)tile->sums + (row_count > 0 ? first : row) * tile->sums_stride + column,
      .stride = tile->sums_stride,
      .row_count = row_count < count_vector_lanes() ? row_count : count_vector_lanes(),
      .column_count = tile->columns - column,
  };
}

SENNIT_INLINE void multiply_chunks(outer_products *multiply,
                                   const sennit_outer_tile *tile) SENNIT_ON_ZA {
  for (int64_t row = 0; row < tile->rows; row += 2 * count_vector_lanes()) {
    for (int64_t column = 0; column < tile->columns; column += 2 * count_vector_lanes()) {
      svzero_za();
      for (int half = 0; half < 2 && !tile->overwrite; ++half)
        load_acc(get_half_tile(tile, row, column, half));
      multiply_chunk(multiply, tile, row, column);
      for (int half = 0; half < 2; ++half)
        store_acc(get_half_tile(tile, row, column, half));
    }
  }
}

SENNIT_ENTERS_STREAMING void sennit_sme2_multiply_outer_tile(sennit_intrinsic intrinsic,
                                                             const sennit_outer_tile *tile) {
  if (intrinsic == SENNIT_FMOPA)
    multiply_chunks(add_f32_products, tile);
  else if (intrinsic == SENNIT_BFMOPA)
    multiply_chunks(add_bf16_products, tile);
  else if (intrinsic == SENNIT_SMOPA)
    multiply_chunks(add_i8_products, tile);
  else
    multiply_chunks(add_u8_i8_products, tile);
}
