// The planner. blocking.c picks the mc, nc and kc blocks of a work item, and what gets packed.
// partition.c splits a result into work items. Only the latter knows the thread count, which so
// cannot change how sums round.
#ifndef SENNIT_GEMM_PLANNER_H
#define SENNIT_GEMM_PLANNER_H

#include "gemm/dense.h"
#include "pack/packed.h"

enum {
  /// With no more rows or columns than this, fetching the other operand is much of the work.
  SENNIT_FEW_LANES = 96,
  /// Enough to make decoding the weights a small part of the work.
  SENNIT_MAX_ITEM_ROWS = 512,
  /// In multiply-adds of f32: what is worth another thread.
  SENNIT_THREAD_WORK = 1 << 18,
};

/// Which operand of a skinny matmul is the large one, which is read once and never packed.
typedef enum sennit_streamed {
  SENNIT_STREAMS_NEITHER,
  SENNIT_STREAMS_LHS,
  SENNIT_STREAMS_RHS,
} sennit_streamed;

typedef struct sennit_gemm_plan {
  const sennit_kernel *kernel;
  int64_t mc, nc, kc;
  int64_t packed_k; ///< How much of K is packed at a time: kc, or all of it.
  bool packs_lhs;
  bool packs_rhs;
  sennit_streamed streamed;
  // The rest is for dense kernels.
  int64_t l2_columns; ///< Of a kc block of `rhs` that stays in the L2 cache.
  bool prefetches;    ///< The operands are likely to lie beyond the caches.
  int64_t lhs_width;  ///< The lanes of a panel, or of a tile if the operand is not packed.
  int64_t rhs_width;
} sennit_gemm_plan;

/// A work item with its packed operands looked up.
typedef struct sennit_item_operands {
  const sennit_packed_activations *activations;
  const sennit_packed_weights *weights;
  const sennit_group *group;
  const sennit_kernel *kernel;
  sennit_work_item item;
} sennit_item_operands;

/// A kc block of the activations and an item's accumulators each get a third of the L2 cache.
static inline int64_t sennit_get_cache_share(const sennit_settings *settings) {
  return settings->cpu.level2_bytes / 3;
}

/// In multiply-adds of f32.
static inline double sennit_count_multiply_adds(const sennit_dense_matmul *matmul) {
  const sennit_dense_params *params = &matmul->params;
  const int64_t weight = sennit_get_element_bytes(matmul) / 4 << params->is_complex;
  return (double)params->row_count * (double)params->column_count * (double)params->k_iter_count *
         (double)weight;
}

int64_t sennit_choose_kc(const sennit_settings *settings, const sennit_group *group,
                         const sennit_panels *weights);
sennit_gemm_plan sennit_plan_packed_item(const sennit_settings *settings,
                                         const sennit_item_operands *operands);
sennit_gemm_plan sennit_plan_strided_matmul(const sennit_settings *settings,
                                            const sennit_dense_matmul *matmul);

/// Whether the matmul is better done as C' = B' A'.
bool sennit_should_transpose(const sennit_dense_matmul *matmul);

/// The K of the slices that threads take in place of parts of the result; or all of K.
int64_t sennit_plan_dense_slices(const sennit_dense_matmul *matmul);

/// The block of `rhs` that a dense kernel gets after the one that ends at `column` in the kc
/// block from `k_iter`. Empty after the last.
sennit_region sennit_find_next_rhs(sennit_lane_view rhs, int64_t k_group_bytes,
                                   const sennit_gemm_plan *plan, int64_t column,
                                   int64_t column_count, int64_t k_iter, int64_t k_iter_count);

/// For activations that serve these weights alone.
sennit_deferral sennit_choose_deferral(const sennit_context *context,
                                       const sennit_activations *activations,
                                       const sennit_packed_weights *weights);

/// The size of the equal work items that cover a matmul's result. sennit_plan splits all others.
sennit_blocking sennit_plan_dense_items(const sennit_context *context,
                                        const sennit_dense_matmul *matmul,
                                        const sennit_gemm_plan *plan);

#endif
