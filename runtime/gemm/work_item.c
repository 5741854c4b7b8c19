// The call that computes one work item: its checks, and its count of work for the profile.
#include "format/operand.h"
#include "gemm/loop_nest.h"
#include "gemm/matmul.h"

#include <inttypes.h>

static void count_work(sennit_op_counters *work, const sennit_item_operands *operands) {
  const sennit_work_item *item = &operands->item;
  const sennit_packed_weights *weights = operands->weights;
  work->arithmetic = operands->activations->best_compute_type;
  work->operations += 2 * (double)item->rows * (double)item->columns * (double)weights->k_count;
  if (item->row == operands->group->row)
    work->bytes += (double)item->columns * sennit_get_row_bytes(&weights->format, weights->k_count);
  if (item->column == 0)
    work->bytes += (double)item->rows * operands->activations->source_row_bytes;
}

static bool is_valid_item(const sennit_packed_activations *lhs, const sennit_packed_weights *rhs,
                          const sennit_work_item *item) {
  if (item->expert < -1 || item->expert >= lhs->expert_count || item->rows <= 0 ||
      item->columns <= 0 || item->column < 0 || item->columns > rhs->column_count - item->column)
    return false;
  if (item->expert == -1)
    return item->row >= lhs->assigned_rows && item->rows <= lhs->row_count - item->row;
  const sennit_group *group = &lhs->groups[item->expert];
  return item->row >= group->row && item->rows <= group->row + group->row_count - item->row &&
         (item->row - group->row) % group->layout.width == 0 &&
         item->column % rhs->layout.panels.width == 0;
}

static sennit_status check_tile(sennit_context *context, sennit_type acc,
                                const sennit_work_item *item, const sennit_matrix *tile) {
  if (acc == SENNIT_F64 && tile->type != acc)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "f64 operands need an f64 result, not %s",
                       sennit_type_name(tile->type));
  if (!sennit_is_plain_float(tile->type) && tile->type != SENNIT_F64 && tile->type != acc)
    return sennit_fail(
        context, SENNIT_INVALID_ARGUMENT,
        "a result must be f32, bf16, f16 or f64, not %s; unscaled 8-bit integers may also give i32",
        sennit_type_name(tile->type));
  if (!tile->data)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "the result's data is NULL");
  if (tile->rows != item->rows || tile->columns != item->columns)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the tile is %" PRId64 "x%" PRId64 " but its work item is %" PRId64
                       "x%" PRId64,
                       tile->rows, tile->columns, item->rows, item->columns);
  return SENNIT_OK;
}

sennit_status sennit_multiply_item(sennit_context *context, sennit_buffer activations,
                                   sennit_buffer weights, const sennit_work_item *item,
                                   const sennit_epilogue *epilogue) {
  SENNIT_TRY(sennit_check_packed_pair(context, activations, weights));
  const sennit_packed_activations *lhs = activations.data;
  SENNIT_TRY(
      check_tile(context, sennit_sum_type(&lhs->format, &lhs->weights), item, &epilogue->out));
  if (!is_valid_item(lhs, weights.data, item))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the work item is from no plan of these operands");

  const sennit_float_state state = sennit_enter_default_float_state();
  const int64_t mark = sennit_scratch_mark(context);
  sennit_status status;
  if (item->expert >= 0 && lhs->k_count > 0) {
    const sennit_group *group = &lhs->groups[item->expert];
    const sennit_item_operands operands = {lhs, weights.data, group,
                                           context->settings.isa->kernels[group->kernel], *item};
    count_work(&context->work, &operands);
    status = sennit_multiply_packed_item(context, &operands, epilogue);
  } else {
    status = sennit_apply_epilogue(context, epilogue, (sennit_accumulators){0});
  }
  sennit_scratch_release(context, mark);
  sennit_restore_float_state(state);
  return status;
}

sennit_status sennit_multiply_block(sennit_context *context, sennit_buffer activations,
                                    sennit_buffer weights, const sennit_work_item *item,
                                    const sennit_result *tile) {
  const sennit_epilogue epilogue = sennit_make_epilogue(tile);
  return sennit_multiply_item(context, activations, weights, item, &epilogue);
}
