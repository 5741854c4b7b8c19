// Runs a dense matmul: at once if it is small, or on threads that split its result or its K.
#include "gemm/loop_nest.h"

typedef struct planned_matmul {
  sennit_dense_matmul matmul;
  sennit_gemm_plan plan;
  sennit_blocking item;
  int64_t items_down;
} planned_matmul;

static sennit_status multiply_planned_item(sennit_context *worker, int64_t index, void *closure) {
  const planned_matmul *planned = closure;
  const sennit_dense_params *params = &planned->matmul.params;
  const int64_t row = index % planned->items_down * planned->item.rows;
  const int64_t column = index / planned->items_down * planned->item.columns;
  const sennit_work_item item = {0, row, sennit_min(planned->item.rows, params->row_count - row),
                                 column,
                                 sennit_min(planned->item.columns, params->column_count - column)};
  return sennit_multiply_strided_item(worker, &planned->matmul, &planned->plan, item);
}

/// A matmul with a large K and a small result. Each slice of K has accumulators of its own.
typedef struct split_k_matmul {
  const sennit_dense_matmul *matmul;
  int64_t k_iter_count;
  char *acc;
  int64_t row_bytes;
} split_k_matmul;

static sennit_status multiply_slice(sennit_context *worker, int64_t index, void *closure) {
  const split_k_matmul *sliced = closure;
  sennit_dense_matmul matmul = {sliced->matmul->params, {sliced->matmul->epilogue.out, {1}}};
  sennit_dense_params *slice = &matmul.params;
  const int64_t first_k_iter = index * sliced->k_iter_count;
  slice->lhs = sennit_offset_view(slice->lhs, 0, first_k_iter);
  slice->rhs = sennit_offset_view(slice->rhs, 0, first_k_iter);
  slice->k_iter_count = sennit_min(sliced->k_iter_count, slice->k_iter_count - first_k_iter);
  matmul.epilogue.out.data = sliced->acc + index * slice->row_count * sliced->row_bytes;
  matmul.epilogue.out.row_stride = sliced->row_bytes / sennit_get_element_bytes(&matmul);
  const sennit_gemm_plan plan = sennit_plan_strided_matmul(&worker->settings, &matmul);
  return sennit_multiply_strided_item(
      worker, &matmul, &plan, (sennit_work_item){0, 0, slice->row_count, 0, slice->column_count});
}

/// Sums a row's slices in order, as a row of ones times them.
static sennit_status add_slices(sennit_context *worker, int64_t index, void *closure) {
  static const float f32_one[2] = {1};
  static const double f64_one[2] = {1};
  (void)index;
  const split_k_matmul *sliced = closure;
  const sennit_dense_matmul *matmul = sliced->matmul;
  const sennit_type type = matmul->epilogue.out.type;
  const sennit_kernel *kernel =
      sennit_find_dense_kernel(worker->settings.isa, &worker->settings.cpu, type, true);
  sennit_dense_params row = sennit_make_direct_params(matmul);
  row.lhs = (sennit_lane_view){type == SENNIT_F64 ? (const char *)f64_one : (const char *)f32_one};
  row.row_count = 1;
  row.k_iter_count = sennit_divide_up(row.k_iter_count, sliced->k_iter_count);
  row.conjugates_lhs = row.conjugates_rhs = false;
  for (int64_t i = 0; i < matmul->params.row_count; ++i) {
    row.rhs =
        (sennit_lane_view){sliced->acc + i * sliced->row_bytes, sennit_get_element_bytes(matmul),
                           matmul->params.row_count * sliced->row_bytes};
    row.out = (char *)matmul->epilogue.out.data + i * row.out_row_bytes;
    kernel->dense->multiply(&row);
  }
  return sennit_apply_epilogue(
      worker, &matmul->epilogue,
      (sennit_accumulators){.type = type, .stored_columns = row.column_count});
}

static sennit_status multiply_in_slices(sennit_context *context, const sennit_dense_matmul *matmul,
                                        int64_t k_iter_count) {
  const int64_t count = sennit_divide_up(matmul->params.k_iter_count, k_iter_count);
  split_k_matmul sliced = {
      matmul, k_iter_count,
      .row_bytes = sennit_round_up(matmul->params.column_count * sennit_get_element_bytes(matmul),
                                   SENNIT_CACHE_LINE)};
  sliced.acc =
      sennit_scratch_allocate(context, count * matmul->params.row_count * sliced.row_bytes);
  if (!sliced.acc)
    return SENNIT_OUT_OF_MEMORY;
  sennit_status status = sennit_parallel_for(context, count, multiply_slice, &sliced);
  if (status == SENNIT_OK)
    status = sennit_parallel_for(context, 1, add_slices, &sliced);
  sennit_scratch_free(context, sliced.acc);
  return status;
}

static sennit_dense_matmul transpose_matmul(const sennit_dense_matmul *matmul) {
  const sennit_dense_params *given = &matmul->params;
  return (sennit_dense_matmul){{given->rhs, given->lhs, given->column_count, given->row_count,
                                given->k_iter_count, .is_complex = given->is_complex,
                                .conjugates_lhs = given->conjugates_rhs,
                                .conjugates_rhs = given->conjugates_lhs},
                               sennit_transpose_epilogue(&matmul->epilogue)};
}

/// Computes a matmul that is small, or that reads no operand. Returns false for any other.
static bool multiply_without_plan(sennit_context *context, const sennit_dense_matmul *matmul,
                                  sennit_status *status) {
  const sennit_epilogue *epilogue = &matmul->epilogue;
  const bool adds_nothing =
      matmul->params.k_iter_count == 0 || (epilogue->alpha[0] == 0 && epilogue->alpha[1] == 0);
  const sennit_small_kernel kernel =
      sennit_find_small_kernel(&context->settings, epilogue->out.type);
  const sennit_dense_params params = sennit_make_direct_params(matmul);
  const sennit_float_state state = sennit_enter_default_float_state();
  const bool is_small = epilogue->out.column_stride == 1 &&
                        sennit_multiply_small(&kernel, sennit_get_element_bytes(matmul), &params);
  *status = SENNIT_OK;
  if (adds_nothing || (is_small && sennit_has_bias_or_clamp(epilogue))) {
    sennit_epilogue rest = *epilogue;
    rest.alpha[0] = rest.alpha[1] = 0; // Without products, not even a NaN counts.
    *status = sennit_apply_epilogue(
        context, &rest,
        (sennit_accumulators){.type = rest.out.type,
                              .stored_columns = is_small ? params.column_count : 0});
  }
  sennit_restore_float_state(state);
  return is_small || adds_nothing;
}

sennit_status sennit_multiply_dense(sennit_context *context, const sennit_dense_matmul *matmul) {
  SENNIT_TRY(sennit_require_isa(context));
  if (matmul->params.row_count == 0 || matmul->params.column_count == 0)
    return SENNIT_OK;
  const bool transposes = sennit_should_transpose(matmul);
  planned_matmul planned;
  if (transposes)
    planned.matmul = transpose_matmul(matmul);
  sennit_status status;
  if (multiply_without_plan(context, transposes ? &planned.matmul : matmul, &status))
    return status;
  if (!transposes)
    planned.matmul = *matmul;
  sennit_dense_params *params = &planned.matmul.params;
  if (params->column_count == 1) {
    planned.matmul.epilogue.out.column_stride = 1;
    params->rhs.lane_bytes = sennit_get_element_bytes(matmul);
  }
  const int64_t slice_k_iters = sennit_plan_dense_slices(&planned.matmul);
  if (slice_k_iters < params->k_iter_count)
    return multiply_in_slices(context, &planned.matmul, slice_k_iters);
  planned.plan = sennit_plan_strided_matmul(&context->settings, &planned.matmul);
  planned.item = sennit_plan_dense_items(context, &planned.matmul, &planned.plan);
  planned.items_down = sennit_divide_up(params->row_count, planned.item.rows);
  return sennit_parallel_for(
      context, planned.items_down * sennit_divide_up(params->column_count, planned.item.columns),
      multiply_planned_item, &planned);
}
