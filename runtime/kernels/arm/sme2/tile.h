// The SME2 microkernel: a tile of sums that fills ZA and grows by outer products.
//
// ZA is four square tiles of V x V sums, where V is the number of k-groups in a vector. An outer
// product takes one vector of activations (a k-group of each of V rows) and one of weights (a
// k-group of each of V columns), and adds each pair's dot product to its sum. That takes four
// cycles and one can start in each, so a k-iteration feeds all four tiles. A panel is two vectors
// wide:
//
//        square                           flat, for a last panel of at most V rows
//              w0     w1                        w0     w1       w0'    w1'
//       a0  [ ZA0 ][ ZA1 ]   half 0      a0  [ ZA0 ][ ZA1 ]  [ ZA2 ][ ZA3 ]
//       a1  [ ZA2 ][ ZA3 ]   half 1              half 0          half 1
//
// Either way, a half is V rows of one weight panel.
#ifndef SENNIT_SME2_TILE_H
#define SENNIT_SME2_TILE_H

#include "kernels/arm/sme2/streaming.h"

/// Half 0 += a x (w0, w1) and half 1 += b x (w2, w3).
typedef void outer_products(svuint8_t a, svuint8_t w0, svuint8_t w1, svuint8_t b, svuint8_t w2,
                            svuint8_t w3) SENNIT_ON_ZA;

/// Two k-iterations of a panel are four adjacent vectors, which load at twice the rate of single
/// ones.
SENNIT_INLINE svuint8x4_t load_two_k_iters(const char *panel, int64_t k_iter) __arm_streaming {
  return svld1_x4(svptrue_c8(), (const uint8_t *)panel + k_iter * 2 * get_vector_bytes());
}

SENNIT_INLINE void multiply_square(outer_products *multiply, const char *activations,
                                   const char *weights, int64_t k_iter_count) SENNIT_ON_ZA {
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += 2) {
    const svuint8x4_t a = load_two_k_iters(activations, k_iter),
                      w = load_two_k_iters(weights, k_iter);
    multiply(svget4(a, 0), svget4(w, 0), svget4(w, 1), svget4(a, 1), svget4(w, 0), svget4(w, 1));
    multiply(svget4(a, 2), svget4(w, 2), svget4(w, 3), svget4(a, 3), svget4(w, 2), svget4(w, 3));
  }
}

SENNIT_INLINE void multiply_flat(outer_products *multiply, const char *activations,
                                 const char *first_panel, const char *second_panel,
                                 int64_t k_iter_count) SENNIT_ON_ZA {
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += 2) {
    const svuint8x4_t a = load_two_k_iters(activations, k_iter);
    const svuint8x4_t l = load_two_k_iters(first_panel, k_iter),
                      r = load_two_k_iters(second_panel, k_iter);
    multiply(svget4(a, 0), svget4(l, 0), svget4(l, 1), svget4(a, 0), svget4(r, 0), svget4(r, 1));
    multiply(svget4(a, 2), svget4(l, 2), svget4(l, 3), svget4(a, 2), svget4(r, 2), svget4(r, 3));
  }
}

/// The tile is flat if it has a `second_panel` panel. `k_iter_count` is even.
SENNIT_INLINE void multiply_tile(outer_products *multiply, const char *activations,
                                 const char *first_panel, const char *second_panel,
                                 int64_t k_iter_count) SENNIT_ON_ZA {
  if (second_panel)
    multiply_flat(multiply, activations, first_panel, second_panel, k_iter_count);
  else
    multiply_square(multiply, activations, first_panel, k_iter_count);
}

#endif
