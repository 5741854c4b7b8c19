// The steps of docs/sme2-guide.md that run in streaming mode.
#include "streaming.h"

#include "kernels/arm/sme2/accumulators.h"
#include "kernels/arm/sme2/products.h"
#include "kernels/arm/sme2/tile.h"

__arm_locally_streaming __arm_new("za") void compute_outer_product(const float *a, const float *b,
                                                                   float *sums) {
  const svbool_t all = svptrue_b32();
  svmopa_za32_m(0, all, all, svld1(all, a), svld1(all, b));
  for (uint32_t row = 0; row < svcntw(); ++row)
    svst1_hor_za32(0, row, all, sums + row * svcntw());
}

SENNIT_ENTERS_STREAMING void compute_tile(const float *lhs, const float *rhs, int64_t k_iter_count,
                                          float *sums) {
  const int64_t vector_lanes = count_vector_lanes(), nr = 2 * vector_lanes;
  multiply_square(add_f32_products, (const char *)lhs, (const char *)rhs, k_iter_count);
  for (int half = 0; half < 2; ++half)
    store_acc((half_tile){half, sums + half * vector_lanes * nr, nr, vector_lanes, nr});
}
