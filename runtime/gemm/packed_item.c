// The stages of the loop nest for operands in any format, which are packed for all of K:
// ahead of the call, or if that was deferred, a block at a time.
#include "gemm/fallback.h"
#include "gemm/loop_nest.h"
#include "gemm/reorder.h"
#include "pack/lane_sums.h"
#include "pack/unpacked.h"
#include "pack/weight_scales.h"

typedef struct packed_item {
  sennit_loop_nest nest;
  const sennit_item_operands *given;
  sennit_item_operands current; ///< The block, in whichever packed operands hold it.
  sennit_region prefetch_next;  ///< The source of the block that is packed next.
  sennit_kernel_params block;
  int kernel; ///< The index of the one that takes `block`.
  const uint8_t *column_hazards;
  sennit_fallback_extent fallback;
  sennit_dense_params exact; ///< For a dense kernel.
} packed_item;

/// Empty unless the rows lie close together.
static sennit_region get_source_region(const sennit_operand *source, int64_t expert, int64_t row,
                                       int64_t row_count) {
  const sennit_row first = sennit_get_element_row(source, expert, row_count > 0 ? row : 0);
  const int64_t stride = source->elements.row_stride;
  const bool is_compact =
      row_count > 0 && first.stride == 1 && stride >= first.units && stride < 2 * first.units;
  return (sennit_region){(uintptr_t)first.data,
                         is_compact ? row_count * stride * first.unit_bytes : 0, 0, is_compact};
}

static sennit_status pack_rhs(packed_item *item) {
  sennit_item_operands *current = &item->current;
  SENNIT_TRY(sennit_pack_columns(item->nest.worker, &item->given->weights->source, &current->item,
                                 &current->weights));
  current->item.expert = current->item.column = 0;
  return SENNIT_OK;
}

static sennit_status load_rhs(sennit_loop_nest *nest, const sennit_cache_block *at) {
  packed_item *item = (packed_item *)nest;
  const sennit_work_item *given = &item->given->item;
  item->current.weights = item->given->weights;
  item->current.item.expert = given->expert;
  item->current.item.column = given->column + at->column;
  item->current.item.columns = at->column_count;
  if (!nest->plan->packs_rhs)
    return SENNIT_OK;
  const int64_t next = at->column + at->column_count;
  item->prefetch_next =
      get_source_region(&item->given->weights->source, given->expert, given->column + next,
                        sennit_min(nest->plan->nc, given->columns - next));
  return pack_rhs(item);
}

static sennit_status pack_lhs(packed_item *item, int64_t row, int64_t row_count) {
  const sennit_item_operands *given = item->given;
  const sennit_work_item chunk = {given->item.expert, given->item.row + row, row_count};
  SENNIT_TRY(sennit_pack_rows(item->nest.worker, given->activations, &chunk,
                              row > 0 && item->prefetch_next.count, &item->current.activations));
  item->current.group = item->current.activations->groups;
  item->current.item.row = chunk.row;
  item->current.item.rows = row_count;
  return SENNIT_OK;
}

static sennit_status load_lhs(sennit_loop_nest *nest, const sennit_cache_block *at) {
  packed_item *item = (packed_item *)nest;
  const sennit_item_operands *given = item->given;
  if (at->row_count == given->item.rows)
    return SENNIT_OK;
  SENNIT_TRY(pack_lhs(item, at->row, at->row_count));
  const int64_t next = at->row + at->row_count;
  if (given->kernel->kind == SENNIT_KERNEL_VECTOR_GEMM)
    item->prefetch_next =
        get_source_region(&given->activations->source.operand, 0, given->item.row + next,
                          sennit_min(nest->plan->mc, given->item.rows - next));
  return SENNIT_OK;
}

static sennit_panels get_lhs_panels(const sennit_item_operands *operands) {
  const sennit_group *group = operands->group;
  return sennit_get_group_panels(operands->activations, group,
                                 (operands->item.row - group->row) / group->layout.width);
}

static sennit_weight_panels get_rhs_panels(const sennit_item_operands *operands) {
  const sennit_packed_weights *weights = operands->weights;
  return sennit_get_expert_panels(weights, operands->item.expert,
                                  operands->item.column / weights->layout.panels.width);
}

/// Takes scratch memory for whole panels.
static sennit_status allocate_acc(packed_item *item, sennit_type type, int64_t width,
                                  sennit_accumulators *acc) {
  const sennit_work_item *block = &item->current.item;
  acc->type = type;
  acc->row_bytes = sennit_compute_row_stride(sennit_round_up(block->columns, width) *
                                             sennit_get_unit_bytes(type));
  acc->data = sennit_scratch_allocate(item->nest.worker, block->rows * acc->row_bytes);
  return acc->data ? SENNIT_OK : SENNIT_OUT_OF_MEMORY;
}

/// The block's own accumulators in the result, if a kernel can store `type` there. Otherwise only
/// its address, or nothing if its columns are not adjacent.
static sennit_accumulators find_result(const packed_item *item, const sennit_cache_block *at,
                                       sennit_type type) {
  const sennit_epilogue *epilogue = item->nest.epilogue;
  const sennit_matrix *out = &epilogue->out;
  if (out->column_stride != 1)
    return (sennit_accumulators){0};
  const int64_t bytes = sennit_get_unit_bytes(out->type);
  char *data = (char *)out->data + (at->row * out->row_stride + at->column) * bytes;
  const bool is_direct =
      out->type == type && (uintptr_t)data % 4 == 0 && sennit_has_unit_factors(epilogue);
  return (sennit_accumulators){data, out->row_stride * bytes, out->type,
                               is_direct ? at->column_count : 0};
}

/// Runs the GEMV on the caller's own weights. Clears the accumulators' data if they need packing.
static sennit_status multiply_unpacked_block(packed_item *item, const sennit_cache_block *at) {
  const sennit_item_operands *operands = &item->current;
  const sennit_work_item *chunk = &operands->item;
  const sennit_operand *source = &operands->weights->source;
  const sennit_weight_panels *layout = &operands->weights->layout;
  const sennit_isa *isa = item->nest.worker->settings.isa;
  sennit_accumulators acc = {0}, partial = {0};
  // A source tile may be wider than a panel, and is multiplied whole.
  const int64_t width = sennit_max(layout->panels.width, SENNIT_CACHE_LINE);
  SENNIT_TRY(allocate_acc(item, SENNIT_F32, width, &acc));
  SENNIT_TRY(allocate_acc(item, SENNIT_F32, width, &partial));
  char *scales =
      sennit_scratch_allocate(item->nest.worker, sennit_round_up(chunk->columns, width) /
                                                     layout->panels.width * layout->scales_bytes);
  uint8_t *hazards = sennit_scratch_allocate(item->nest.worker, chunk->columns);
  if (!scales || !hazards)
    return SENNIT_OUT_OF_MEMORY;
  sennit_kernel_params block = {get_lhs_panels(operands),
                                *layout,
                                chunk->rows,
                                chunk->columns,
                                0,
                                layout->panels.k_count,
                                memset(acc.data, 0, (size_t)(chunk->rows * acc.row_bytes)),
                                acc.row_bytes / 4,
                                .scratch = partial.data};
  block.weights.global_scale *= sennit_get_global_scale(source, chunk->expert);
  block.weights.panels = (sennit_panels){scales, layout->scales_bytes, layout->panels.width, 0,
                                         layout->panels.element};
  sennit_copy_scales(isa, source, chunk->expert, chunk->column, chunk->columns, layout, scales,
                     layout->scales_bytes);
  for (int64_t i = 0; i < chunk->columns; i += layout->panels.width, scales += layout->scales_bytes)
    sennit_sanitize_scales(isa, source, chunk->expert, chunk->column + i,
                           sennit_min(layout->panels.width, chunk->columns - i), layout, scales,
                           hazards + i);
  const sennit_fallback_extent fallback = sennit_find_fallback_extent(operands, hazards);
  sennit_unpacked_weights unpacked =
      sennit_get_unpacked_columns(source, chunk->expert, chunk->column, chunk->columns);
  unpacked.prefetch_next = sennit_get_contiguous_scales(
      source, chunk->expert, chunk->column + chunk->columns,
      sennit_min(item->nest.plan->nc, item->given->item.columns - at->column - at->column_count));
  const bool is_done =
      fallback <= SENNIT_FALLBACK_CHECK && operands->kernel->multiply_unpacked(&block, &unpacked) &&
      (!fallback || sennit_check_results(operands, hazards, block.acc, block.acc_stride));
  item->nest.acc = is_done ? acc : (sennit_accumulators){0};
  return SENNIT_OK;
}

/// Sets up the kernel's parameters and accumulators for the first kc block.
static sennit_status open_block(packed_item *item, const sennit_cache_block *at) {
  const sennit_item_operands *operands = &item->current;
  sennit_loop_nest *nest = &item->nest;
  const sennit_accumulators result = find_result(item, at, SENNIT_F32);
  const int64_t width = operands->weights->layout.panels.width;
  const bool accumulates = nest->epilogue->beta[0] != 0;
  item->column_hazards =
      sennit_get_column_hazards(operands->weights, operands->item.expert) + operands->item.column;
  item->fallback = sennit_find_fallback_extent(operands, item->column_hazards);
  item->kernel = item->given->group->kernel;
  sennit_panels rows = get_lhs_panels(operands);
  const int32_t *order = sennit_find_k_order(operands->weights, operands->item.expert);
  if (order)
    SENNIT_TRY(sennit_reorder_rows(nest->worker, operands, item->given->group->row_count, order,
                                   &rows, &item->kernel));
  const sennit_kernel *kernel = nest->worker->settings.isa->kernels[item->kernel];
  const int64_t block_k = operands->activations->format.block_depth;
  // The rows of a large result fall in the same cache sets, which hurts sums that are revisited. So
  // a vector GEMM stores only its last slice there.
  const bool is_vector_gemm = kernel->kind == SENNIT_KERNEL_VECTOR_GEMM;
  const int64_t stored =
      is_vector_gemm && !item->fallback ? result.stored_columns / width * width : 0;
  if (result.stored_columns && !is_vector_gemm && !accumulates && at->column_count % width == 0 &&
      (at->k_count == nest->k_count || result.row_bytes == 4 * at->column_count)) {
    nest->acc = result;
  } else {
    SENNIT_TRY(allocate_acc(item, SENNIT_F32, width, &nest->acc));
    nest->acc.stored_columns = stored;
  }
  item->block = (sennit_kernel_params){
      .activations = rows,
      .weights = get_rhs_panels(operands),
      .row_count = at->row_count,
      .column_count = at->column_count,
      .acc = (float *)nest->acc.data,
      .acc_stride = nest->acc.row_bytes / 4,
      .result = result.data,
      .result_row_bytes = result.row_bytes,
      .result_value_bytes = sennit_get_unit_bytes(result.type),
      .stored_columns = stored,
      .accumulates = accumulates,
      .prefetch_next = item->prefetch_next,
      .rescales_activations = sennit_can_rescale_activations(operands->activations),
      .activation_block_k = block_k & -block_k,
      .interleaves_reads = nest->worker->settings.cpu.interleaves_reads};
  if (!kernel->get_scratch_bytes)
    return SENNIT_OK;
  item->block.scratch = sennit_scratch_allocate(
      nest->worker, kernel->get_scratch_bytes(at->column_count, nest->plan->kc));
  return item->block.scratch ? SENNIT_OK : SENNIT_OUT_OF_MEMORY;
}

static sennit_status multiply_floats(sennit_loop_nest *nest, const sennit_cache_block *at) {
  packed_item *item = (packed_item *)nest;
  sennit_op_counters *work = &nest->worker->work;
  if (nest->plan->streamed) {
    SENNIT_TRY(multiply_unpacked_block(item, at));
    work->kernels |= nest->acc.data ? (uint64_t)1 << item->given->group->kernel : 0;
    if (nest->acc.data)
      return SENNIT_OK;
    SENNIT_TRY(pack_rhs(item));
  }
  if (at->k == 0)
    SENNIT_TRY(open_block(item, at));
  const bool is_last = at->k + at->k_count == nest->k_count;
  bool fell_back = false;
  sennit_kernel_params block = item->block;
  block.first_k = at->k;
  block.k_count = at->k_count;
  block.fell_back = &fell_back;
  if (!is_last) {
    block.result = NULL;
    block.stored_columns = block.prefetch_next.bytes = block.prefetch_next.count = 0;
  }
  if (item->fallback != SENNIT_FALLBACK_ALL) {
    const uint64_t kernel_bit = (uint64_t)1 << item->kernel;
    nest->worker->settings.isa->kernels[item->kernel]->multiply(&block);
    work->kernels |= kernel_bit;
    work->fallbacks |= fell_back ? kernel_bit : 0;
  }
  if (!is_last || !item->fallback)
    return SENNIT_OK;
  const bool passes =
      item->fallback != SENNIT_FALLBACK_ALL &&
      sennit_check_results(&item->current, item->column_hazards, block.acc, block.acc_stride);
  if (passes && item->fallback == SENNIT_FALLBACK_CHECK)
    return SENNIT_OK;
  work->used_f64_fallback = true;
  return sennit_run_fallback(nest->worker, &item->current, item->column_hazards, block.acc,
                             block.acc_stride);
}

/// Integers for a float result leave their i32 sums after each span, and so never wrap.
static void flush_integers(const sennit_dense_params *exact, bool is_first,
                           const sennit_accumulators *floats) {
  for (int64_t i = 0; i < exact->row_count; ++i) {
    const int32_t *restrict from = (const int32_t *)(exact->out + i * exact->out_row_bytes);
    float *restrict to = (float *)(floats->data + i * floats->row_bytes);
    for (int64_t j = 0; j < exact->column_count; ++j)
      to[j] = (is_first ? 0 : to[j]) + (float)from[j];
  }
}

/// For sums in f64 or i32.
static sennit_status multiply_exact(sennit_loop_nest *nest, const sennit_cache_block *at) {
  packed_item *item = (packed_item *)nest;
  const sennit_item_operands *operands = &item->current;
  const sennit_gemm_plan *plan = nest->plan;
  const sennit_type type = sennit_get_accumulator_type(plan->kernel);
  const sennit_panels lhs = get_lhs_panels(operands), rhs = get_rhs_panels(operands).panels;
  const int64_t element_bytes = sennit_get_unit_bytes(type), kr = sennit_get_kr(rhs.element);
  const bool converts = type != nest->epilogue->out.type;
  sennit_dense_params *exact = &item->exact;
  if (at->k == 0) {
    sennit_accumulators acc = find_result(item, at, type);
    if (!acc.stored_columns)
      SENNIT_TRY(allocate_acc(item, type, 1, &acc));
    nest->acc = acc;
    if (converts)
      SENNIT_TRY(allocate_acc(item, SENNIT_F32, 1, &nest->acc));
    *exact = (sennit_dense_params){.row_count = at->row_count,
                                   .column_count = at->column_count,
                                   .out = acc.data,
                                   .out_row_bytes = acc.row_bytes,
                                   .alpha = {1},
                                   .beta = {acc.stored_columns ? nest->epilogue->beta[0] : 0},
                                   .is_cold = at->row_count > SENNIT_FEW_LANES};
    nest->worker->work.kernels |= (uint64_t)1 << item->given->group->kernel;
  }
  sennit_dense_params chunk = *exact;
  chunk.lhs = sennit_view_panels(lhs, at->k);
  chunk.k_iter_count = at->k_count / kr;
  for (int64_t column = 0; column < at->column_count; column += plan->l2_columns) {
    chunk.column_count = sennit_min(plan->l2_columns, at->column_count - column);
    chunk.rhs = sennit_offset_view(sennit_view_panels(rhs, at->k), column, 0);
    chunk.out = exact->out + column * element_bytes;
    sennit_region next = sennit_find_next_rhs(sennit_view_panels(rhs, 0), element_bytes, plan,
                                              column + chunk.column_count, at->column_count,
                                              at->k / kr, nest->k_count / kr);
    // The columns after the item are likely this thread's next work.
    if (!next.count && operands->item.column + at->column_count < operands->weights->column_count)
      next = sennit_find_next_rhs(sennit_view_panels(rhs, 0), element_bytes, plan, at->column_count,
                                  at->column_count + chunk.column_count, 0, nest->k_count / kr);
    chunk.prefetch_next = plan->prefetches ? &next : NULL;
    plan->kernel->dense->multiply(&chunk);
  }
  exact->beta[0] = 1;
  const int64_t end = at->k + at->k_count;
  if (type == SENNIT_I32 && (end == nest->k_count || end % SENNIT_LANE_SUM_SPAN == 0)) {
    sennit_undo_shifts(operands->activations->format.element, &lhs,
                       operands->weights->format.element, &rhs, end, exact);
    if (converts)
      flush_integers(exact, end <= SENNIT_LANE_SUM_SPAN, &nest->acc);
    exact->beta[0] = !converts;
  }
  return SENNIT_OK;
}

sennit_status sennit_multiply_packed_item(sennit_context *worker,
                                          const sennit_item_operands *operands,
                                          const sennit_epilogue *epilogue) {
  const sennit_gemm_plan plan = sennit_plan_packed_item(&worker->settings, operands);
  packed_item item;
  item.nest = (sennit_loop_nest){worker,
                                 &plan,
                                 epilogue,
                                 plan.packed_k,
                                 load_rhs,
                                 load_lhs,
                                 plan.kernel->dense ? multiply_exact : multiply_floats};
  item.given = operands;
  item.current = *operands;
  item.prefetch_next = (sennit_region){0};
  // A single mc block serves every nc block.
  if (plan.packs_lhs && plan.mc >= operands->item.rows)
    SENNIT_TRY(pack_lhs(&item, 0, operands->item.rows));
  return sennit_run_loop_nest(&item.nest);
}
