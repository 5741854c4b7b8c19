// The stages of the loop nest for unscaled floats with any strides.
#include "gemm/loop_nest.h"
#include "pack/fill_panel.h"

typedef struct strided_item {
  sennit_loop_nest nest;
  int64_t k_group_bytes;
  sennit_dense_params whole; ///< Its `out` is the result, or scratch if that is strided.
  sennit_dense_params block;
  sennit_lane_view lhs_panels;
  sennit_lane_view rhs_panels;
  char *skinny_acc;
  bool is_direct;
  /// Panels of `lhs` that serve several nc blocks are packed at once, which reads long runs.
  /// Others are packed for each mc block, into the same memory.
  bool keeps_lhs;
} strided_item;

static void pack(const strided_item *item, const sennit_lane_view *source, int64_t lane_count,
                 const sennit_lane_view *panels) {
  const int64_t k_iter_count = item->block.k_iter_count;
  const sennit_k_groups k_groups = {source->data, item->k_group_bytes, lane_count,
                                    k_iter_count, source->lane_bytes,  source->k_iter_bytes};
  char *data = (char *)panels->data;
  sennit_fill_k_groups(item->nest.worker->settings.isa, &k_groups, data, panels->width,
                       panels->panel_bytes);
  for (int64_t lane = 0; k_iter_count % 2 && lane < lane_count;
       lane += panels->width, data += panels->panel_bytes)
    memset(data + k_iter_count * panels->k_iter_bytes, 0, (size_t)panels->k_iter_bytes);
}

static sennit_status load_rhs(sennit_loop_nest *nest, const sennit_cache_block *at) {
  strided_item *item = (strided_item *)nest;
  sennit_dense_params *block = &item->block;
  block->column_count = at->column_count;
  block->k_iter_count = at->k_count;
  block->rhs = sennit_offset_view(item->whole.rhs, at->column, at->k);
  if (nest->plan->streamed == SENNIT_STREAMS_LHS) {
    nest->plan->kernel->dense->pack_quads(block, (char *)item->rhs_panels.data);
    block->rhs.data = item->rhs_panels.data;
  } else if (nest->plan->packs_rhs) {
    pack(item, &block->rhs, at->column_count, &item->rhs_panels);
    block->rhs = item->rhs_panels;
  }
  return SENNIT_OK;
}

static sennit_status load_lhs(sennit_loop_nest *nest, const sennit_cache_block *at) {
  strided_item *item = (strided_item *)nest;
  const sennit_lane_view source = sennit_offset_view(item->whole.lhs, at->row, at->k);
  item->block.row_count = at->row_count;
  item->block.lhs = source;
  if (!nest->plan->packs_lhs)
    return SENNIT_OK;
  if (!item->keeps_lhs || (at->row == 0 && at->column == 0))
    pack(item, &source, item->keeps_lhs ? item->whole.row_count : at->row_count, &item->lhs_panels);
  item->block.lhs = sennit_offset_view(item->lhs_panels, item->keeps_lhs ? at->row : 0, 0);
  // For a vector kernel, the block is one panel, which it reads as a matrix.
  item->block.lhs.width *= !nest->plan->kernel->mr;
  return SENNIT_OK;
}

/// The next mc block if that is packed, or after the last of them the next block of `rhs`.
static sennit_region find_next_region(const strided_item *item, const sennit_cache_block *at) {
  const sennit_dense_params *whole = &item->whole;
  const sennit_gemm_plan *plan = item->nest.plan;
  const int64_t row = at->row + at->row_count;
  if (row == whole->row_count)
    return sennit_find_next_rhs(whole->rhs, item->k_group_bytes, plan,
                                at->column + at->column_count, whole->column_count, at->k,
                                whole->k_iter_count);
  const sennit_lane_view next = item->keeps_lhs ? sennit_offset_view(item->lhs_panels, row, 0)
                                                : sennit_offset_view(whole->lhs, row, at->k);
  return sennit_get_region(&next, item->k_group_bytes,
                           plan->packs_lhs ? sennit_min(plan->mc, whole->row_count - row) : 0,
                           at->k_count);
}

static sennit_status multiply(sennit_loop_nest *nest, const sennit_cache_block *at) {
  strided_item *item = (strided_item *)nest;
  const sennit_dense_functions *kernel = nest->plan->kernel->dense;
  sennit_dense_params block = item->block;
  block.out += at->row * block.out_row_bytes + at->column * item->k_group_bytes;
  if (at->k > 0) {
    block.beta[0] = 1;
    block.beta[1] = 0;
  }
  const sennit_region next =
      nest->plan->prefetches ? find_next_region(item, at) : (sennit_region){0};
  block.prefetch_next = nest->plan->prefetches ? &next : NULL;
  if (nest->plan->streamed == SENNIT_STREAMS_LHS)
    kernel->multiply_skinny_n(&block);
  else if (nest->plan->streamed == SENNIT_STREAMS_RHS)
    kernel->multiply_skinny_m(&block, item->skinny_acc);
  else
    kernel->multiply(&block);
  nest->acc = (sennit_accumulators){block.out, block.out_row_bytes, nest->epilogue->out.type,
                                    item->is_direct ? at->column_count : 0};
  return SENNIT_OK;
}

static sennit_status allocate(const strided_item *item, int64_t bytes, const char **memory) {
  *memory = sennit_scratch_allocate(item->nest.worker, bytes);
  return *memory ? SENNIT_OK : SENNIT_OUT_OF_MEMORY;
}

/// Panels have room for a k-iteration of zeros after an odd kc.
static sennit_status allocate_panels(const strided_item *item, int64_t lane_count, int64_t width,
                                     sennit_lane_view *panels) {
  *panels = sennit_make_panel_view(
      NULL, width, sennit_round_up(item->nest.plan->kc, 2) * width * item->k_group_bytes,
      item->k_group_bytes);
  // Only a huge page spreads evenly over the sets of the L2 cache.
  const int64_t bytes = sennit_divide_up(lane_count, width) * panels->panel_bytes;
  const bool fills_cache =
      bytes > item->nest.worker->settings.cpu.level2_bytes / 4 && !item->nest.plan->streamed;
  return allocate(item, fills_cache ? sennit_max(bytes, SENNIT_HUGE_PAGE) : bytes, &panels->data);
}

sennit_status sennit_multiply_strided_item(sennit_context *worker,
                                           const sennit_dense_matmul *matmul,
                                           const sennit_gemm_plan *plan,
                                           sennit_work_item work_item) {
  const int64_t element_bytes = sennit_get_element_bytes(matmul);
  sennit_dense_matmul own = {matmul->params,
                             sennit_slice_epilogue(&matmul->epilogue, work_item.row, work_item.rows,
                                                   work_item.column, work_item.columns)};
  own.params.lhs = sennit_offset_view(matmul->params.lhs, work_item.row, 0);
  own.params.rhs = sennit_offset_view(matmul->params.rhs, work_item.column, 0);
  own.params.row_count = work_item.rows;
  own.params.column_count = work_item.columns;
  own.params.is_cold = work_item.rows > SENNIT_FEW_LANES;
  strided_item item = {
      {worker, plan, &own.epilogue, matmul->params.k_iter_count, load_rhs, load_lhs, multiply},
      element_bytes,
      sennit_make_direct_params(&own),
      .is_direct = own.epilogue.out.column_stride == 1,
      .keeps_lhs = plan->packs_lhs && work_item.columns > plan->nc};
  if (!item.is_direct) {
    item.whole = own.params;
    item.whole.alpha[0] = 1;
    item.whole.out_row_bytes = sennit_compute_row_stride(work_item.columns * element_bytes);
    SENNIT_TRY(
        allocate(&item, work_item.rows * item.whole.out_row_bytes, (const char **)&item.whole.out));
  }
  item.block = item.whole;
  if (plan->packs_lhs)
    SENNIT_TRY(allocate_panels(&item, item.keeps_lhs ? work_item.rows : plan->mc,
                               plan->kernel->mr ? plan->mc : plan->lhs_width, &item.lhs_panels));
  if (plan->packs_rhs)
    SENNIT_TRY(allocate_panels(&item, plan->nc, plan->rhs_width, &item.rhs_panels));
  if (plan->streamed == SENNIT_STREAMS_LHS)
    SENNIT_TRY(allocate(&item, sennit_get_skinny_n_bytes(&item.whole, element_bytes, plan->kc),
                        &item.rhs_panels.data));
  if (plan->streamed == SENNIT_STREAMS_RHS)
    SENNIT_TRY(allocate(&item, sennit_get_skinny_m_bytes(&item.whole, element_bytes),
                        (const char **)&item.skinny_acc));
  return sennit_run_loop_nest(&item.nest);
}
