// The planner's cache blocking: mc, nc and kc, and which operands a work item packs.
#include "gemm/planner.h"
#include "pack/lane_sums.h"
#include "pack/unpacked.h"

#include <stdlib.h>

enum {
  /// So few rows or columns are one tile of a vector kernel, and leave a matrix unit nearly idle.
  VERY_FEW_LANES = 4,
  /// K-iterations this close together share pages, and spread over the sets of the caches.
  MAX_COMPACT_BYTES = 512,
  /// Against more lanes than this, even a small operand repays a copy.
  MANY_LANES = 512,
  /// An operand whose k-iteration is no longer than this meets each k-group of the other just once.
  NR_BYTES = 256,
  /// A guess at the part of the last level of cache that a matmul can count on.
  L3_PER_L2 = 20,
  /// A skinny matmul has at most so many lanes on one side, and several times as many on the other.
  MAX_SKINNY_LANES = 64,
  MIN_STREAMED_LANES = 64,
  MIN_SKINNY_K_ITERS = 32,
  /// With no more columns than this, fetching `lhs` steadily matters more than how tiles finish.
  MAX_QUAD_LANES = 24,
  MIN_SLICE_K_ITERS = 1024,
  MIN_SLICES = 4,
  MAX_SLICES = 64,
  MAX_SLICED_BYTES = 4096,
  /// The mc of deferred activations is whole tiles for every kernel.
  MIN_DEFERRED_MC = 24,
  DEFERRED_MC_STEP = 12,
};

/// Whether an operand of `lane_count` lanes is multiplied by so few `others` that it is best read
/// just once.
static bool is_skinny(const sennit_dense_params *params, int64_t lane_count, int64_t others) {
  return !params->rhs.width && others <= MAX_SKINNY_LANES &&
         lane_count >= 4 * others + MIN_STREAMED_LANES &&
         params->k_iter_count >= MIN_SKINNY_K_ITERS;
}

bool sennit_should_transpose(const sennit_dense_matmul *matmul) {
  const sennit_dense_params *params = &matmul->params;
  const sennit_lane_view *lhs = &params->lhs, *rhs = &params->rhs;
  const int64_t element_bytes = sennit_get_element_bytes(matmul), row_count = params->row_count,
                column_count = params->column_count;
  if (rhs->width)
    return false;
  // A large operand is best read along its adjacent k-groups. In a deep matmul with few of the
  // other's lanes, that repays storing the result sideways.
  const bool is_deep = params->k_iter_count >= 8 * sennit_min(row_count, column_count);
  if (is_deep && is_skinny(params, row_count, column_count) &&
      (params->k_iter_count >= 256 || row_count >= 2048))
    return lhs->lane_bytes == element_bytes && lhs->k_iter_bytes != element_bytes;
  if (is_deep && is_skinny(params, column_count, row_count))
    return rhs->lane_bytes != element_bytes && rhs->k_iter_bytes == element_bytes;
  return matmul->epilogue.out.column_stride != 1 && matmul->epilogue.out.row_stride == 1;
}

int64_t sennit_plan_dense_slices(const sennit_dense_matmul *matmul) {
  const sennit_dense_params *params = &matmul->params;
  const int64_t side = sennit_max(params->row_count, params->column_count);
  const int64_t element_bytes = sennit_get_element_bytes(matmul);
  // Threads that shared the short k-iterations of a streaming `rhs` would read it in mere chunks of
  // pages.
  const bool has_short_k_iters = params->rhs.lane_bytes == element_bytes &&
                                 params->column_count * element_bytes <= MAX_SLICED_BYTES &&
                                 is_skinny(params, params->column_count, params->row_count);
  const int64_t min = has_short_k_iters
                          ? sennit_max(MIN_SLICE_K_ITERS / 2, 32 * params->row_count)
                          : sennit_max(MIN_SLICE_K_ITERS, SENNIT_THREAD_WORK / (16 * side));
  if ((side > SENNIT_FEW_LANES && !has_short_k_iters) || params->k_iter_count < MIN_SLICES * min ||
      matmul->epilogue.out.column_stride != 1)
    return params->k_iter_count;
  // A power of two is the likeliest count to divide evenly among the threads.
  int64_t count = MIN_SLICES;
  while (count < MAX_SLICES && params->k_iter_count >= 2 * count * min)
    count *= 2;
  return sennit_round_up(sennit_divide_up(params->k_iter_count, count), 16);
}

sennit_small_kernel sennit_find_small_kernel(const sennit_settings *settings, sennit_type acc) {
  const sennit_isa *isa = settings->isa;
  const sennit_kernel *kernel = sennit_find_dense_kernel(isa, &settings->cpu, acc, true);
  const sennit_blocking override = settings->blocking;
  const int64_t max_work = kernel == sennit_find_dense_kernel(isa, &settings->cpu, acc, false)
                               ? SENNIT_SMALL_WORK
                               : SENNIT_VECTOR_WORK;
  return (sennit_small_kernel){
      kernel->dense->multiply,
      override.rows > 0 || override.columns > 0 || override.depth > 0 ? 0 : max_work};
}

static const sennit_kernel *choose_kernel(const sennit_settings *settings,
                                          const sennit_dense_matmul *matmul) {
  const sennit_dense_params *params = &matmul->params;
  const bool is_small = sennit_count_multiply_adds(matmul) <= SENNIT_VECTOR_WORK ||
                        sennit_min(params->row_count, params->column_count) < VERY_FEW_LANES;
  return sennit_find_dense_kernel(settings->isa, &settings->cpu, matmul->epilogue.out.type,
                                  is_small && !params->rhs.width && !settings->blocking.depth);
}

/// Whether an operand of this size, which meets this many lanes of the other, is quicker to copy
/// than to read again and again from where it is.
static bool is_scattered(const sennit_lane_view *operand, double bytes, int64_t capacity,
                         int64_t others) {
  return llabs(operand->k_iter_bytes) > MAX_COMPACT_BYTES &&
         (bytes > (double)capacity || others > MANY_LANES);
}

/// Fits a kc block of `rhs` into the L2 cache, and decides on prefetching. A kc block of
/// either operand has `kc_bytes` in each lane, and all operands together have `total_bytes`.
static void fit_rhs_block(const sennit_settings *settings, int64_t row_count, int64_t column_count,
                          int64_t kc_bytes, double total_bytes, sennit_gemm_plan *plan) {
  const int64_t l2_bytes = settings->cpu.level2_bytes, override = settings->blocking.columns;
  const bool has_few_tiles = row_count <= SENNIT_FEW_LANES && row_count > plan->lhs_width;
  // With few rows, the cache also holds the next block, which arrives while this one is in use.
  plan->l2_columns =
      sennit_split_evenly(column_count,
                          override > 0 ? sennit_min(override, column_count)
                                       : l2_bytes / (has_few_tiles ? 8 : 2) / kc_bytes,
                          plan->rhs_width);
  // From the last level of cache, the hardware prefetches well enough. But an operand that meets
  // few lanes costs so much if it is not there that it is prefetched on the chance.
  const int64_t caches = sennit_min(row_count, column_count) <= SENNIT_FEW_LANES ? 2 : L3_PER_L2;
  plan->prefetches = total_bytes > (double)(caches * l2_bytes) && row_count > plan->lhs_width &&
                     column_count * sennit_get_panel_width(settings->isa, &settings->cpu) * 4 >
                         SENNIT_CACHE_LINE * plan->rhs_width;
}

sennit_region sennit_find_next_rhs(sennit_lane_view rhs, int64_t k_group_bytes,
                                   const sennit_gemm_plan *plan, int64_t column,
                                   int64_t column_count, int64_t k_iter, int64_t k_iter_count) {
  const int64_t kc_k_iters = plan->kc / sennit_get_kr(plan->kernel->compute_type);
  if (column >= column_count) {
    column = 0;
    k_iter += kc_k_iters;
  }
  if (k_iter >= k_iter_count)
    return (sennit_region){0};
  const sennit_lane_view next = sennit_offset_view(rhs, column, k_iter);
  return sennit_get_region(&next, k_group_bytes,
                           sennit_min(plan->l2_columns, column_count - column),
                           sennit_min(kc_k_iters, k_iter_count - k_iter));
}

/// Quads waste less of a vector than the usual tiles, but take longer to finish. One real column is
/// quicker still as a dot product.
static bool suits_quads(const sennit_dense_params *params, int64_t element_bytes) {
  const int64_t bytes = params->column_count * element_bytes,
                padded = sennit_round_up(bytes, SENNIT_CACHE_LINE);
  const int64_t lane_count = params->column_count << params->is_complex;
  return lane_count > 1 && params->k_iter_count >= 2 * bytes &&
         (lane_count <= MAX_QUAD_LANES || 8 * bytes <= 7 * padded);
}

static sennit_streamed choose_streamed(const sennit_cpu *cpu, const sennit_dense_matmul *matmul,
                                       const sennit_kernel *kernel) {
  const sennit_dense_params *params = &matmul->params;
  const int64_t element_bytes = sennit_get_element_bytes(matmul), row_count = params->row_count,
                column_count = params->column_count;
  if (kernel->dense->multiply_skinny_n && params->lhs.k_iter_bytes == element_bytes &&
      is_skinny(params, row_count, column_count) && suits_quads(params, element_bytes))
    return SENNIT_STREAMS_LHS;
  // The usual tiles need no scratch memory, and are quicker on a `rhs` that is in the cache.
  if (kernel->dense->multiply_skinny_m && params->rhs.lane_bytes == element_bytes &&
      is_skinny(params, column_count, row_count) &&
      2 * column_count * params->k_iter_count * element_bytes > cpu->level2_bytes)
    return SENNIT_STREAMS_RHS;
  return SENNIT_STREAMS_NEITHER;
}

/// An item is one block. A part of the cache holds a kc block of the small operand, and another the
/// item's accumulators.
static void plan_skinny_matmul(const sennit_settings *settings, const sennit_dense_matmul *matmul,
                               sennit_gemm_plan *plan) {
  const sennit_dense_params *params = &matmul->params;
  const sennit_blocking override = settings->blocking;
  const bool streams_lhs = plan->streamed == SENNIT_STREAMS_LHS;
  const int64_t few = (streams_lhs ? params->column_count : params->row_count)
                      << params->is_complex;
  const int64_t max =
      sennit_divide_up(settings->cpu.level2_bytes / 4, few * sennit_get_element_bytes(matmul));
  plan->kc = plan->packed_k = sennit_split_evenly(
      params->k_iter_count, override.depth > 0 ? sennit_min(override.depth, max) : max,
      MIN_SKINNY_K_ITERS);
  const int64_t override_lanes = streams_lhs ? override.rows : override.columns;
  const int64_t lane_count = override_lanes > 0 ? sennit_min(override_lanes, max) : max;
  plan->mc = streams_lhs ? lane_count : params->row_count;
  plan->nc = streams_lhs ? params->column_count : sennit_round_up(lane_count, plan->rhs_width);
  plan->packs_lhs = !streams_lhs;
}

sennit_gemm_plan sennit_plan_strided_matmul(const sennit_settings *settings,
                                            const sennit_dense_matmul *matmul) {
  const sennit_dense_params *params = &matmul->params;
  const sennit_lane_view *lhs = &params->lhs, *rhs = &params->rhs;
  const sennit_kernel *kernel = choose_kernel(settings, matmul);
  const sennit_blocking override = settings->blocking;
  const int64_t element_bytes = sennit_get_element_bytes(matmul), row_count = params->row_count,
                column_count = params->column_count, k_iter_count = params->k_iter_count;
  const int64_t width = sennit_get_panel_width(settings->isa, &settings->cpu),
                l2_bytes = settings->cpu.level2_bytes;
  sennit_gemm_plan plan = {kernel, .streamed = choose_streamed(&settings->cpu, matmul, kernel),
                           .lhs_width = (kernel->mr ? kernel->mr : width) >> params->is_complex,
                           .rhs_width = width * 4 / element_bytes};
  if (plan.streamed) {
    plan_skinny_matmul(settings, matmul, &plan);
    return plan;
  }
  const double lhs_bytes = (double)row_count * (double)(k_iter_count * element_bytes),
               rhs_bytes = (double)column_count * (double)(k_iter_count * element_bytes);
  plan.packs_lhs = !kernel->mr || is_scattered(lhs, lhs_bytes, l2_bytes / 2, column_count);
  plan.packs_rhs = !rhs->width && (!kernel->mr || rhs->lane_bytes != element_bytes ||
                                   (is_scattered(rhs, rhs_bytes, l2_bytes / 4, row_count) &&
                                    row_count * element_bytes > NR_BYTES));
  // With very few columns, a larger kc reads long runs of `lhs`.
  const int64_t max = column_count <= VERY_FEW_LANES
                          ? kernel->kc * 8 / (column_count * element_bytes / 4)
                          : kernel->kc;
  plan.kc = plan.packed_k =
      override.depth > 0
          ? sennit_split_evenly(k_iter_count, sennit_min(override.depth, k_iter_count), 2)
          : sennit_split_evenly(k_iter_count, max, k_iter_count > max ? 16 : 1);
  fit_rhs_block(settings, row_count, column_count, plan.kc * element_bytes,
                lhs_bytes + rhs_bytes + (double)row_count * (double)(column_count * element_bytes),
                &plan);
  plan.nc = plan.l2_columns;
  // An mc block is still in the cache when it has been packed, and when the epilogue reads it.
  int64_t max_rows = plan.prefetches ? 8 * (int64_t)SENNIT_FEW_LANES : row_count;
  if (plan.packs_lhs || sennit_has_bias_or_clamp(&matmul->epilogue) ||
      matmul->epilogue.out.column_stride != 1)
    max_rows = plan.packs_lhs && kernel->mr ? 3 * (int64_t)SENNIT_CACHE_LINE / element_bytes
                                            : SENNIT_FEW_LANES;
  plan.mc = sennit_split_evenly(row_count,
                                override.rows > 0 ? sennit_min(override.rows, max_rows) : max_rows,
                                plan.lhs_width);
  return plan;
}

int64_t sennit_choose_kc(const sennit_settings *settings, const sennit_group *group,
                         const sennit_panels *weights) {
  const sennit_kernel *kernel = settings->isa->kernels[group->kernel];
  const int64_t k_count = sennit_max(weights->k_count, 1), kernel_kc = kernel->kc;
  const bool is_vector_gemm = kernel->kind == SENNIT_KERNEL_VECTOR_GEMM;
  const int64_t k_multiple =
      kernel->compute_type == SENNIT_I8 && (is_vector_gemm || kernel->kind == SENNIT_KERNEL_GEMV)
          ? SENNIT_SUPER_BLOCK_K
          : SENNIT_K_PADDING;
  if (settings->blocking.depth > 0)
    return sennit_round_up(sennit_min(settings->blocking.depth, k_count), k_multiple);
  if (!is_vector_gemm)
    return sennit_split_evenly(k_count, kernel_kc ? kernel_kc : k_count, k_multiple);
  // A vector GEMM slices K itself. So kc grows while the activations fit the cache, or with
  // interleaved reads until a panel's part is one stretch.
  const int64_t row_count = sennit_split_evenly(group->row_count, SENNIT_MAX_ITEM_ROWS, 1);
  int64_t block_count = sennit_get_cache_share(settings) /
                        (sennit_get_array_bytes(kernel->compute_type, kernel_kc) * row_count);
  if (settings->cpu.interleaves_reads)
    block_count = sennit_min(
        block_count, SENNIT_STRETCH_BYTES /
                         (sennit_get_array_bytes(weights->element, kernel_kc) * weights->width));
  return sennit_split_evenly(k_count, block_count * kernel_kc, kernel_kc);
}

/// For deferred weights, and an item that is one mc block.
static void choose_deferred_nc(const sennit_settings *settings,
                               const sennit_item_operands *operands, sennit_gemm_plan *plan) {
  const sennit_operand *source = &operands->weights->source;
  const sennit_panels *panels = &operands->weights->layout.panels;
  const int64_t row_count = operands->item.rows;
  const bool is_k_major = sennit_is_k_major(source);
  // [K,N] weights are slower to pack. An overridden kc would round differently.
  if (plan->kernel->multiply_unpacked && settings->blocking.depth == 0 &&
      sennit_has_dense_rows(source) &&
      (sennit_is_plain_float(source->format.element) ||
       row_count <= plan->kernel->max_unpacked_rows + is_k_major)) {
    plan->streamed = SENNIT_STREAMS_RHS;
    plan->packs_rhs = false;
    plan->nc = sennit_choose_source_nc(source, operands->item.columns,
                                       sennit_max(panels->width, SENNIT_CACHE_LINE));
    return;
  }
  // Each nc block reads all the activations again. The next block of [N,K] weights is prefetched
  // meanwhile, and has to fit the cache too.
  const int64_t by_cache = sennit_get_cache_share(settings) / panels->panel_bytes * panels->width;
  plan->nc = sennit_round_up(
      is_k_major ? sennit_max(by_cache, sennit_max(sennit_get_min_columns(source), 4 * row_count))
                 : sennit_max(by_cache / 2, row_count),
      panels->width);
}

sennit_gemm_plan sennit_plan_packed_item(const sennit_settings *settings,
                                         const sennit_item_operands *operands) {
  const sennit_packed_weights *weights = operands->weights;
  const sennit_panels *lhs = &operands->group->layout, *rhs = &weights->layout.panels;
  const int64_t row_count = operands->item.rows, column_count = operands->item.columns;
  // Unscaled floats need no more padding than fills their k-groups.
  const bool is_padded = sennit_get_storage_bits(rhs->element) <= 8;
  sennit_gemm_plan plan = {
      operands->kernel,
      row_count,
      column_count,
      sennit_choose_kc(settings, operands->group, rhs),
      is_padded ? rhs->k_count : sennit_round_up(weights->k_count, sennit_get_kr(rhs->element)),
      operands->activations->deferral,
      weights->is_deferred,
      .lhs_width = lhs->width,
      .rhs_width = rhs->width};
  // The skinny-N kernel streams the caller's own rows, and decodes the weights once for all of
  // them.
  const bool is_skinny = 4 * column_count <= rhs->width && rhs->width >= 16;
  const bool streams_rows = is_skinny && plan.kernel->compute_type == SENNIT_F32 &&
                            sennit_reads_source_rows(plan.kernel, &operands->activations->source);
  if (operands->activations->deferral == SENNIT_DEFERRED_EXCLUSIVE && !streams_rows) {
    const int64_t by_cache = sennit_get_cache_share(settings) / 2 / lhs->panel_bytes * lhs->width;
    plan.mc = sennit_split_evenly(
        row_count,
        sennit_max(by_cache, (int64_t)MIN_DEFERRED_MC
                                 << (is_skinny && plan.kernel->kind == SENNIT_KERNEL_VECTOR_GEMM)),
        lhs->width == 1 ? DEFERRED_MC_STEP : lhs->width);
  }
  if (weights->is_deferred && plan.mc >= row_count)
    choose_deferred_nc(settings, operands, &plan);
  if (!plan.kernel->dense)
    return plan;
  // No kc block may cross a span of lane sums.
  if (is_padded && plan.packed_k > SENNIT_LANE_SUM_SPAN)
    plan.kc =
        sennit_min((int64_t)1 << (63 - __builtin_clzll((uint64_t)plan.kc)), SENNIT_LANE_SUM_SPAN);
  const int64_t block_rows = sennit_min(plan.mc, row_count),
                block_columns = sennit_min(plan.nc, column_count);
  const double lane_count =
      (double)(block_rows + (weights->is_deferred ? block_columns : weights->column_count));
  fit_rhs_block(settings, block_rows, block_columns, sennit_get_array_bytes(rhs->element, plan.kc),
                lane_count * (double)sennit_get_array_bytes(rhs->element, plan.packed_k), &plan);
  return plan;
}
