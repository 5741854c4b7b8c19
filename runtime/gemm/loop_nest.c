// The loop nest that computes a work item of any matmul. Threads take work items, and the kernel
// has the two loops over mr x nr tiles.
#include "gemm/loop_nest.h"

sennit_status sennit_run_loop_nest(sennit_loop_nest *nest) {
  sennit_context *worker = nest->worker;
  const sennit_gemm_plan *plan = nest->plan;
  const int64_t m = nest->epilogue->out.rows, n = nest->epilogue->out.columns, k = nest->k_count;
  sennit_cache_block block;
  // Strided operands are packed for one kc block at a time, and all others for the whole of K.
  for (int64_t first_k = 0; first_k < k; first_k += plan->packed_k) {
    const int64_t end_k = sennit_min(first_k + plan->packed_k, k);
    for (block.column = 0; block.column < n; block.column += plan->nc) {
      const int64_t rhs_mark = sennit_scratch_mark(worker);
      block = (sennit_cache_block){
          0, m, block.column, sennit_min(plan->nc, n - block.column), first_k, end_k - first_k};
      SENNIT_TRY(nest->load_rhs(nest, &block));
      for (; block.row < m; block.row += plan->mc) {
        const int64_t lhs_mark = sennit_scratch_mark(worker);
        block.row_count = sennit_min(plan->mc, m - block.row);
        SENNIT_TRY(nest->load_lhs(nest, &block));
        for (sennit_cache_block kc_block = block; kc_block.k < end_k; kc_block.k += plan->kc) {
          kc_block.k_count = sennit_min(plan->kc, end_k - kc_block.k);
          SENNIT_TRY(nest->multiply(nest, &kc_block));
        }
        if (end_k == k) {
          const sennit_epilogue slice = sennit_slice_epilogue(
              nest->epilogue, block.row, block.row_count, block.column, block.column_count);
          SENNIT_TRY(sennit_apply_epilogue(worker, &slice, nest->acc));
        }
        sennit_scratch_release(worker, lhs_mark);
      }
      sennit_scratch_release(worker, rhs_mark);
    }
  }
  return SENNIT_OK;
}
