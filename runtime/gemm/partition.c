// The planner's partitioning: how a result splits into the work items that threads take.
#include "gemm/planner.h"
#include "pack/unpacked.h"

/// Work is counted in multiply-adds. Fetching and decoding a weight costs about as much as using it
/// for this many rows.
static const double rows_per_fetch = 8;

/// Less than this is not worth another thread's time. A narrower type does more in that time.
static double get_min_item_cost(const sennit_kernel *kernel) {
  return (double)(1 << 19) * (double)sennit_max(sennit_get_kr(kernel->compute_type), 1);
}

/// For items that pack their own rows.
enum { FEW_COLUMNS = 256, MIN_ITEM_ROWS = 48, FLOATS_PER_PAGE = 1024 };
/// These bound a strided item's scratch memory: for packed rows, and for a strided result.
enum { MAX_PACKED_ROWS = 4096, MAX_STAGED_K_GROUPS = 1 << 20 };
/// In multiply-adds of f32: what is worth another strided item for a thread.
static const double item_work = 0x1p33;

/// The most rows of an item with this many columns, or the reverse, whose sums stay in the cache.
static int64_t count_rows_in_cache(const sennit_settings *settings, int64_t column_count) {
  return sennit_get_cache_share(settings) / (sennit_max(column_count, 1) * (int64_t)sizeof(float));
}

/// Each such item packs deferred weights anew.
static int64_t get_min_item_rows(const sennit_packed_weights *weights) {
  return weights->is_deferred ? 4 * MIN_ITEM_ROWS : MIN_ITEM_ROWS;
}

static bool can_take_all_columns(const sennit_context *context, int64_t row_count,
                                 const sennit_packed_weights *weights) {
  const sennit_settings *settings = &context->settings;
  const sennit_panels *panels = &weights->layout.panels;
  if (weights->column_count <= panels->width && !weights->is_deferred)
    return true;
  // Each part of the rows reads all the weights.
  const bool are_small =
      weights->panels_per_expert * panels->panel_bytes <= 2 * sennit_get_cache_share(settings) &&
      count_rows_in_cache(settings, weights->column_count) >= get_min_item_rows(weights);
  return (are_small || (weights->column_count <= FEW_COLUMNS && !weights->is_deferred)) &&
         row_count >= 2 * (int64_t)context->threads * get_min_item_rows(weights);
}

sennit_deferral sennit_choose_deferral(const sennit_context *context,
                                       const sennit_activations *activations,
                                       const sennit_packed_weights *weights) {
  const sennit_settings *settings = &context->settings;
  const sennit_operand *source = &activations->operand;
  // Gathered rows repeat, and are better converted once.
  if (activations->gather.type != SENNIT_NONE)
    return SENNIT_NOT_DEFERRED;
  if (can_take_all_columns(context, source->rows, weights))
    return SENNIT_DEFERRED_EXCLUSIVE;
  // Only f32 needs no look at its values. Rows that are whole pages apart crowd into few cache
  // sets.
  if (source->format.element != SENNIT_F32 || activations->counts.type != SENNIT_NONE ||
      source->elements.row_stride % FLOATS_PER_PAGE == 0)
    return SENNIT_NOT_DEFERRED;
  const int kernel = sennit_choose_kernel(settings->isa, &settings->cpu, &source->format,
                                          &weights->format, source->rows);
  return sennit_reads_source_rows(settings->isa->kernels[kernel], activations)
             ? SENNIT_DEFERRED_SHARED
             : SENNIT_NOT_DEFERRED;
}

typedef struct planner {
  const sennit_context *context;
  sennit_blocking override;
  int64_t column_count;
  sennit_panels weights;
  int64_t min_rows;
  bool items_pack_rows; ///< And so each has all the columns.
  int64_t min_columns;  ///< For few rows by deferred weights.
  double remaining_cost;
  sennit_work_item *items;
  int64_t count;
} planner;

static void add_item(planner *plan, sennit_work_item item) {
  if (plan->items)
    plan->items[plan->count] = item;
  ++plan->count;
}

static double get_column_cost(const planner *plan, int64_t row_count) {
  return ((double)row_count + rows_per_fetch) * ((double)plan->weights.k_count + 1);
}

/// Items shrink as the work runs out, so that all threads finish together.
static double get_next_item_cost(const planner *plan, const sennit_kernel *kernel) {
  const int threads = plan->context->threads;
  const double share = threads == 1 ? plan->remaining_cost : plan->remaining_cost / (1.5 * threads);
  return fmax(share, get_min_item_cost(kernel));
}

static int64_t get_row_step(const sennit_kernel *kernel, const sennit_group *group) {
  return kernel->kind == SENNIT_KERNEL_VECTOR_GEMM ? kernel->mr : group->layout.width;
}

/// For an item with all the columns, and with `remaining` rows of its group still to plan.
static int64_t count_rows_to_pack(const planner *plan, const sennit_group *group,
                                  int64_t remaining) {
  const sennit_settings *settings = &plan->context->settings;
  const sennit_kernel *kernel = settings->isa->kernels[group->kernel];
  const double row_cost = (double)plan->column_count * ((double)plan->weights.k_count + 1);
  const double by_balance = get_next_item_cost(plan, kernel) / row_cost;
  int64_t limit =
      (int64_t)fmin(by_balance, (double)count_rows_in_cache(settings, plan->column_count));
  limit = sennit_max(limit, plan->min_rows);
  return sennit_split_evenly(remaining, limit, get_row_step(kernel, group));
}

static int64_t choose_item_rows(const planner *plan, const sennit_group *group, int64_t remaining) {
  const sennit_settings *settings = &plan->context->settings;
  const sennit_kernel *kernel = settings->isa->kernels[group->kernel];
  if (plan->override.rows > 0)
    return sennit_round_up(sennit_min(plan->override.rows, group->row_count), group->layout.width);
  if (plan->items_pack_rows)
    return count_rows_to_pack(plan, group, remaining);
  const int64_t kc = sennit_choose_kc(settings, group, &plan->weights);
  const int64_t cache = settings->isa->shares_activations ? settings->cpu.cluster_l2_bytes / 2
                                                          : sennit_get_cache_share(settings);
  int64_t limit =
      sennit_min(cache / sennit_max(sennit_get_array_bytes(group->layout.element, kc), 1),
                 settings->isa->item_rows ? settings->isa->item_rows : SENNIT_MAX_ITEM_ROWS);
  // With few columns, only rows can give each thread something to do.
  const int64_t panels = sennit_divide_up(plan->column_count, plan->weights.width);
  const int64_t splits = sennit_divide_up(2 * (int64_t)plan->context->threads, panels);
  if (get_column_cost(plan, group->row_count) * (double)plan->column_count >
      get_min_item_cost(kernel) * (double)splits)
    limit = sennit_min(limit, sennit_divide_up(group->row_count, splits));
  return sennit_split_evenly(group->row_count, limit, get_row_step(kernel, group));
}

static int64_t choose_item_columns(const planner *plan, const sennit_kernel *kernel,
                                   int64_t row_count) {
  if (plan->override.columns > 0)
    return sennit_round_up(sennit_min(plan->override.columns, plan->column_count),
                           plan->weights.width);
  if (plan->items_pack_rows)
    return plan->column_count;
  const double by_balance =
      fmax(get_next_item_cost(plan, kernel) / get_column_cost(plan, row_count),
           kernel->kind == SENNIT_KERNEL_GEMV ? (double)plan->min_columns - 1 : 0);
  const int64_t by_cache = count_rows_in_cache(&plan->context->settings, row_count);
  return sennit_round_up((int64_t)fmin(by_balance, (double)by_cache) + 1,
                         kernel->tile_panels * plan->weights.width);
}

static void plan_group(planner *plan, int64_t expert, const sennit_group *group) {
  const sennit_kernel *kernel = plan->context->settings.isa->kernels[group->kernel];
  const double row_cost = get_column_cost(plan, group->row_count) / (double)group->row_count;
  for (int64_t row = 0, row_count; row < group->row_count; row += row_count) {
    row_count =
        sennit_min(choose_item_rows(plan, group, group->row_count - row), group->row_count - row);
    sennit_work_item item = {expert, group->row + row, row_count};
    for (; item.column < plan->column_count; item.column += item.columns) {
      item.columns = sennit_min(choose_item_columns(plan, kernel, item.rows),
                                plan->column_count - item.column);
      plan->remaining_cost -= row_cost * (double)item.rows * (double)item.columns;
      add_item(plan, item);
    }
  }
}

/// These items do no arithmetic, but a fused consumer needs them to fit the cache too.
static void plan_unassigned_rows(planner *plan, int64_t first, int64_t end) {
  const int64_t step = sennit_divide_up(sennit_get_cache_share(&plan->context->settings),
                                        plan->column_count * (int64_t)sizeof(float));
  for (int64_t row = first; row < end; row += step)
    add_item(plan, (sennit_work_item){-1, row, sennit_min(step, end - row), 0, plan->column_count});
}

sennit_status sennit_plan(sennit_context *context, sennit_buffer activations, sennit_buffer weights,
                          const sennit_blocking *override, sennit_work_item *items,
                          int64_t *count) {
  SENNIT_TRY(sennit_check_packed_pair(context, activations, weights));
  const sennit_packed_activations *lhs = activations.data;
  const sennit_packed_weights *rhs = weights.data;
  planner plan = {
      .context = context,
      .override = context->settings.blocking,
      .column_count = rhs->column_count,
      .weights = rhs->layout.panels,
      .min_rows =
          sennit_min(get_min_item_rows(rhs), sennit_divide_up(lhs->row_count, context->threads)),
      .items_pack_rows = lhs->deferral == SENNIT_DEFERRED_EXCLUSIVE,
      .items = items,
  };
  if (rhs->is_deferred)
    plan.min_columns = sennit_get_min_item_columns(&rhs->source, context->threads);
  if (override && override->rows > 0)
    plan.override.rows = override->rows;
  if (override && override->columns > 0)
    plan.override.columns = override->columns;

  if (plan.column_count > 0) {
    for (int64_t expert = 0; expert < lhs->expert_count; ++expert)
      if (lhs->groups[expert].row_count)
        plan.remaining_cost +=
            get_column_cost(&plan, lhs->groups[expert].row_count) * (double)plan.column_count;
    for (int64_t expert = 0; expert < lhs->expert_count; ++expert)
      if (lhs->groups[expert].row_count)
        plan_group(&plan, expert, &lhs->groups[expert]);
    plan_unassigned_rows(&plan, lhs->assigned_rows, lhs->row_count);
  }
  *count = plan.count;
  return SENNIT_OK;
}

/// The time of an item, in that of one of its sums. A lane of an operand costs several to fetch and
/// more to pack, and threads that share a row of the result fight over its cache lines.
static double estimate_item_cost(const sennit_dense_matmul *matmul, const sennit_gemm_plan *plan,
                                 sennit_blocking item) {
  const sennit_dense_params *params = &matmul->params;
  const double row_count = (double)sennit_min(item.rows, params->row_count);
  const double column_count = (double)sennit_min(item.columns, params->column_count);
  const double sharing =
      item.columns < params->column_count ? 8192 / (double)(params->k_iter_count + 1) : 0;
  const bool is_rhs_expensive = plan->packs_rhs || params->row_count <= SENNIT_FEW_LANES;
  return row_count * column_count + row_count * (sharing + (plan->packs_lhs ? 8 : 2)) +
         column_count * (is_rhs_expensive ? 8 : 2);
}

/// The largest item that scratch memory and the overridden sizes allow.
static sennit_blocking get_largest_item(sennit_blocking override, const sennit_dense_matmul *matmul,
                                        const sennit_gemm_plan *plan) {
  if (plan->streamed)
    return (sennit_blocking){plan->mc, plan->nc};
  sennit_blocking max = {plan->packs_lhs ? MAX_PACKED_ROWS : matmul->params.row_count,
                         matmul->params.column_count};
  if (matmul->epilogue.out.column_stride != 1) {
    max.rows = sennit_min(matmul->params.row_count, 1024);
    max.columns = MAX_STAGED_K_GROUPS / max.rows;
  }
  return (sennit_blocking){override.rows > 0 ? 2 * plan->mc : max.rows,
                           override.columns > 0 ? 2 * plan->nc : max.columns};
}

sennit_blocking sennit_plan_dense_items(const sennit_context *context,
                                        const sennit_dense_matmul *matmul,
                                        const sennit_gemm_plan *plan) {
  const sennit_dense_params *params = &matmul->params;
  const int64_t row_count = params->row_count, column_count = params->column_count;
  const double fetching = 2 * (double)(sennit_get_element_bytes(matmul) * params->k_iter_count) *
                          (double)(row_count + column_count);
  const double work = sennit_count_multiply_adds(matmul) + fetching;
  const int64_t threads = (int64_t)fmax(1, fmin(context->threads, work / SENNIT_THREAD_WORK));
  const sennit_blocking max = get_largest_item(context->settings.blocking, matmul, plan);
  if (threads == 1 && row_count <= max.rows && column_count <= max.columns)
    return (sennit_blocking){row_count, column_count};

  const int64_t row_parts = sennit_divide_up(row_count, max.rows);
  const int64_t column_parts = sennit_divide_up(column_count, max.columns);
  // Several items for each thread let a fast one take over from a slow one.
  const int64_t rounds = threads == 1 ? 1 : (int64_t)fmin(work / (double)threads / item_work, 8);
  const int64_t expected =
      sennit_round_up(sennit_max(row_parts * column_parts, rounds * threads), threads);
  if (plan->streamed == SENNIT_STREAMS_LHS)
    return (sennit_blocking){sennit_divide_up(row_count, expected), column_count};
  if (plan->streamed == SENNIT_STREAMS_RHS)
    return (sennit_blocking){
        row_count, sennit_round_up(sennit_divide_up(column_count, expected), plan->rhs_width)};
  const int64_t row_step = !plan->kernel->mr ? plan->lhs_width : 1;
  sennit_blocking best = {row_count, column_count};
  double best_cost = INFINITY;
  for (int64_t down = row_parts; down <= expected / column_parts; ++down) {
    const sennit_blocking item = {
        sennit_round_up(sennit_divide_up(row_count, down), row_step),
        sennit_round_up(sennit_divide_up(column_count, expected / down), plan->rhs_width)};
    const int64_t count =
        sennit_divide_up(row_count, item.rows) * sennit_divide_up(column_count, item.columns);
    const double cost =
        (double)sennit_divide_up(count, threads) * estimate_item_cost(matmul, plan, item);
    if (cost < best_cost) {
      best = item;
      best_cost = cost;
    }
  }
  return best;
}
