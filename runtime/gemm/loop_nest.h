// The loop nest that computes a work item of any matmul, and the two kinds of item that it runs.
#ifndef SENNIT_GEMM_LOOP_NEST_H
#define SENNIT_GEMM_LOOP_NEST_H

#include "gemm/planner.h"

/// Relative to the work item.
typedef struct sennit_cache_block {
  int64_t row, row_count;
  int64_t column, column_count;
  int64_t k, k_count;
} sennit_cache_block;

typedef struct sennit_loop_nest sennit_loop_nest;
typedef sennit_status sennit_loop_stage(sennit_loop_nest *nest, const sennit_cache_block *block);

/// The first member of an item's own state. The scratch memory that a stage takes lasts until
/// its loop moves on.
struct sennit_loop_nest {
  sennit_context *worker;
  const sennit_gemm_plan *plan;
  const sennit_epilogue *epilogue; ///< Of the item, whose size it gives.
  int64_t k_count;
  /// These two pack an operand's block, or find it where it already suits the kernel.
  sennit_loop_stage *load_rhs;
  sennit_loop_stage *load_lhs;
  sennit_loop_stage *multiply; ///< It sets `acc` by the end of K.
  sennit_accumulators acc;
};

sennit_status sennit_run_loop_nest(sennit_loop_nest *nest);

/// An item of packed or deferred operands in any format. `epilogue` is the item's own.
sennit_status sennit_multiply_packed_item(sennit_context *worker,
                                          const sennit_item_operands *operands,
                                          const sennit_epilogue *epilogue);

/// An item of unscaled floats with any strides, which are packed for each kc block or not at all.
sennit_status sennit_multiply_strided_item(sennit_context *worker,
                                           const sennit_dense_matmul *params,
                                           const sennit_gemm_plan *plan, sennit_work_item item);

#endif
