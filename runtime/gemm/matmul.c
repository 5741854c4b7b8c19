// The direct matmul calls: pack, plan, and multiply the work items in parallel.
#include "gemm/matmul.h"

#include "format/overlap.h"
#include "gemm/planner.h"

#include <inttypes.h>

sennit_status sennit_borrowed_activations_bytes(sennit_context *context,
                                                const sennit_activations *activations,
                                                sennit_buffer weights, int64_t *bytes) {
  SENNIT_TRY(sennit_check_packed(context, SENNIT_PACKED_WEIGHTS, weights));
  const sennit_packed_weights *rhs = weights.data;
  SENNIT_TRY(sennit_check_activations(context, activations, &rhs->format));
  return sennit_measure_activations(context, activations, &rhs->format,
                                    sennit_choose_deferral(context, activations, rhs), bytes);
}

sennit_status sennit_borrow_activations(sennit_context *context,
                                        const sennit_activations *activations,
                                        sennit_buffer weights, sennit_buffer buffer) {
  int64_t bytes;
  SENNIT_TRY(sennit_borrowed_activations_bytes(context, activations, weights, &bytes));
  SENNIT_TRY(sennit_check_capacity(context, SENNIT_PACKED_ACTIVATIONS, buffer, bytes));
  const sennit_packed_weights *rhs = weights.data;
  return sennit_write_activations(context, activations, &rhs->format,
                                  sennit_choose_deferral(context, activations, rhs), buffer.data);
}

sennit_status sennit_plan_in_scratch(sennit_context *context, sennit_buffer activations,
                                     sennit_buffer weights, sennit_work_item **items,
                                     int64_t *count) {
  SENNIT_TRY(sennit_plan(context, activations, weights, NULL, NULL, count));
  *items = sennit_scratch_allocate(context, *count * (int64_t)sizeof **items);
  return *items ? sennit_plan(context, activations, weights, NULL, *items, count)
                : SENNIT_OUT_OF_MEMORY;
}

typedef struct matmul_params {
  sennit_buffer activations;
  sennit_buffer weights;
  const sennit_epilogue *epilogue;
  sennit_work_item *items;
} matmul_params;

static sennit_status multiply_item(sennit_context *worker, int64_t index, void *closure) {
  const matmul_params *params = closure;
  const sennit_work_item *item = &params->items[index];
  const sennit_epilogue slice =
      sennit_slice_epilogue(params->epilogue, item->row, item->rows, item->column, item->columns);
  return sennit_multiply_item(worker, params->activations, params->weights, item, &slice);
}

static sennit_status check_result_overlap(sennit_context *context,
                                          const sennit_activations *activations,
                                          sennit_buffer weights, const sennit_matrix *result) {
  const sennit_packed_weights *packed = weights.data;
  sennit_footprint footprints[4 + 2 * SENNIT_OPERAND_VIEWS] = {
      {"the result",
       result->data,
       sennit_type_bytes(result->type),
       {result->rows, result->columns, 1},
       {result->row_stride, result->column_stride}},
      sennit_get_index_footprint("counts", &activations->counts),
      sennit_get_index_footprint("gather", &activations->gather),
      sennit_get_array_footprint("the weights", packed, 1, packed->header.bytes)};
  sennit_get_operand_footprints("the activations", &activations->operand, footprints + 4);
  if (packed->is_deferred)
    sennit_get_operand_footprints("the weights", &packed->source,
                                  footprints + 4 + SENNIT_OPERAND_VIEWS);
  return sennit_check_overlap(context, footprints, 1,
                              4 + (1 + packed->is_deferred) * SENNIT_OPERAND_VIEWS);
}

static sennit_status multiply_packed(sennit_context *context, const sennit_activations *activations,
                                     matmul_params params) {
  SENNIT_TRY(sennit_borrowed_activations_bytes(context, activations, params.weights,
                                               &params.activations.bytes));
  sennit_packed_activations *lhs = params.activations.data =
      sennit_scratch_allocate(context, params.activations.bytes);
  if (!lhs)
    return SENNIT_OUT_OF_MEMORY;
  const sennit_packed_weights *rhs = params.weights.data;
  SENNIT_TRY(sennit_write_activations(context, activations, &rhs->format,
                                      sennit_choose_deferral(context, activations, rhs), lhs));
  const sennit_matrix *result = &params.epilogue->out;
  if (result->rows != lhs->row_count || result->columns != rhs->column_count)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the result is %" PRId64 "x%" PRId64 " but the product is %" PRId64
                       "x%" PRId64,
                       result->rows, result->columns, lhs->row_count, rhs->column_count);
  SENNIT_TRY(check_result_overlap(context, activations, params.weights, result));
  int64_t count;
  SENNIT_TRY(
      sennit_plan_in_scratch(context, params.activations, params.weights, &params.items, &count));
  return sennit_parallel_for(context, count, multiply_item, &params);
}

sennit_status sennit_run_matmul(sennit_context *context, const sennit_activations *activations,
                                sennit_buffer weights, const sennit_epilogue *epilogue) {
  const int64_t mark = sennit_scratch_mark(context);
  const sennit_status status =
      multiply_packed(context, activations, (matmul_params){{0}, weights, epilogue});
  sennit_scratch_release(context, mark);
  return status;
}

sennit_status sennit_matmul_packed(sennit_context *context, const sennit_activations *activations,
                                   sennit_buffer weights, const sennit_result *result) {
  const sennit_epilogue epilogue = sennit_make_epilogue(result);
  return sennit_run_matmul(context, activations, weights, &epilogue);
}

sennit_status sennit_matmul(sennit_context *context, const sennit_activations *activations,
                            const sennit_operand *weights, const sennit_result *result) {
  _Alignas(SENNIT_PACKED_ALIGNMENT) sennit_packed_weights deferred;
  const sennit_buffer buffer = {&deferred, sizeof deferred};
  SENNIT_TRY(sennit_borrow_weights(context, weights, buffer));
  return sennit_matmul_packed(context, activations, buffer, result);
}
