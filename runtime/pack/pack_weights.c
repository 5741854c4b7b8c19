// Packing weights: their quantized values into panels, their scales beside them, and a note of each
// column that the kernels cannot take.
#include "format/affine.h"
#include "format/overlap.h"
#include "kernels/affine_panels.h"
#include "pack/affine_weights.h"
#include "pack/fill_panel.h"
#include "pack/lane_sums.h"
#include "pack/unpacked.h"
#include "pack/weight_scales.h"

#include <inttypes.h>
#include <stdatomic.h>

enum { TASKS_PER_THREAD = 4, MIN_TASK_ELEMENTS = 1 << 16 };

static sennit_packed_weights describe(const sennit_context *context, const sennit_operand *source) {
  const sennit_format format = sennit_canonicalize_format(&source->format, source->depth);
  const sennit_traits *traits = sennit_get_traits(format.element);
  const int64_t width = sennit_get_panel_width(context->settings.isa, &context->settings.cpu) * 4 /
                        sennit_get_k_group_bytes(format.element);
  // Kernels want a power of two, so a block of 96 is stored as three of 32.
  const int64_t divisor =
      traits->affine.block_k ? traits->affine.block_k : format.block_depth & -format.block_depth;
  const sennit_type scale = traits->affine.block_k ? SENNIT_F16 : format.scale;
  sennit_packed_weights packed = {
      .format = format,
      .expert_count = source->experts,
      .column_count = source->rows,
      .k_count = source->depth,
      .panels_per_expert = sennit_divide_up(source->rows, width),
      .layout = {.panels = {.width = width,
                            .k_count = sennit_round_up(source->depth, SENNIT_K_PADDING),
                            .element = traits->packed_type},
                 .source_type = format.element,
                 .scale = scale,
                 .record_bytes = sennit_get_record_layout(format.element, scale).bytes,
                 .block_k = divisor >= SENNIT_MIN_BLOCK_K ? divisor : format.block_depth,
                 .global_scale = traits->unit != 0 ? traits->unit : 1},
  };
  if (traits->table) {
    memcpy(packed.layout.table, traits->table, sizeof packed.layout.table);
    packed.layout.max_shift = sennit_get_max_shift(format.element);
  }
  sennit_panels *panels = &packed.layout.panels;
  packed.layout.scales_bytes =
      sennit_divide_up(panels->k_count, packed.layout.block_k) * width * packed.layout.record_bytes;
  panels->panel_bytes = sennit_round_up(sennit_get_data_bytes(panels) + packed.layout.scales_bytes +
                                            sennit_get_lane_sums_bytes(&format, panels),
                                        SENNIT_CACHE_LINE);
  const int64_t panel_count = packed.expert_count * packed.panels_per_expert;
  // The size may not depend on whether there are group indices, since that is asked without data.
  const int64_t order_bytes =
      sennit_has_zero_points(format.element) ? source->depth * (int64_t)sizeof(int32_t) : 0;
  const int64_t expert_bytes = (int64_t)sizeof(float) + order_bytes + source->rows;
  packed.panels_offset = sennit_round_up(
      (int64_t)sizeof packed + packed.expert_count * expert_bytes + packed.layout.scales_bytes,
      SENNIT_CACHE_LINE);
  packed.header = sennit_make_header(context, SENNIT_PACKED_WEIGHTS,
                                     packed.panels_offset + panel_count * panels->panel_bytes);
  return packed;
}

/// How much of a side of `total` to give to a task, when there are `count` such sides and each
/// index stands for this many elements.
static int64_t get_task_size(const sennit_context *context, int64_t total, int64_t count,
                             int64_t elements, int64_t step) {
  const int64_t balanced =
      sennit_divide_up(count * total, TASKS_PER_THREAD * (int64_t)context->threads);
  const int64_t min = MIN_TASK_ELEMENTS / sennit_max(elements, 1);
  return sennit_split_evenly(sennit_max(total, 1), sennit_max(balanced, min), step);
}

typedef struct packing {
  const sennit_operand *source;
  sennit_packed_weights *packed;
  int64_t first_expert; ///< Where the source's expert 0 goes.
  int64_t first_row;    ///< The source's row that becomes column 0.
  int64_t columns_per_task;
  int64_t tasks_per_expert;
  int64_t k_range; ///< Of the tasks that write the k-groups first; 0 if there are none.
  atomic_bool has_special_q_values; ///< Whether those found any.
} packing;

/// Writes the k-groups of an nc block over a part of K.
static sennit_status pack_k_range(sennit_context *worker, int64_t index, void *closure) {
  packing *params = closure;
  const sennit_operand *source = params->source;
  const int64_t width = params->packed->layout.panels.width;
  const int64_t nc = sennit_choose_source_nc(source, source->rows, width);
  const int64_t nc_blocks = sennit_divide_up(source->rows, nc);
  const int64_t range_count = sennit_divide_up(source->depth, params->k_range);
  const int64_t expert = index / range_count / nc_blocks,
                first = index / range_count % nc_blocks * nc;
  const int64_t k = index % range_count * params->k_range;
  sennit_unpacked_weights range =
      sennit_get_unpacked_columns(source, expert, first, sennit_min(nc, source->rows - first));
  range.data += k / (sennit_is_paired(range.type) ? 2 : 1) * range.stride;
  range.k_count = sennit_min(params->k_range, source->depth - k);
  sennit_panels panels =
      sennit_get_expert_panels(params->packed, params->first_expert + expert, first / width).panels;
  panels.data = sennit_get_k_group(&panels, 0, k);
  panels.k_count = sennit_round_up(range.k_count, SENNIT_K_PADDING);
  if (worker->settings.isa->rows->pack_k_groups(&range, &panels))
    atomic_store(&params->has_special_q_values, true);
  return SENNIT_OK;
}

/// Threads share [K,N] weights along K, so that they read long chunks of rows.
static sennit_status pack_k_ranges(sennit_context *context, packing *params, int64_t expert_count) {
  const sennit_operand *source = params->source;
  const int64_t nc =
      sennit_choose_source_nc(source, source->rows, params->packed->layout.panels.width);
  const int64_t nc_block_count = expert_count * sennit_divide_up(source->rows, nc);
  params->k_range = get_task_size(context, source->depth, nc_block_count, nc, SENNIT_K_PADDING);
  return sennit_parallel_shares(context,
                                nc_block_count * sennit_divide_up(source->depth, params->k_range),
                                pack_k_range, params);
}

/// Packs `count` columns from `first` on.
static void pack_nc_block(const sennit_isa *isa, const packing *params, int64_t expert,
                          int64_t first, int64_t count) {
  const sennit_operand *source = params->source;
  const int64_t width = params->packed->layout.panels.width, row = params->first_row + first;
  sennit_weight_panels panel =
      sennit_get_expert_panels(params->packed, params->first_expert + expert, first / width);
  sennit_panels *panels = &panel.panels;
  // What the panels' k-groups still have to be finished as. For a stored type, that only looks.
  sennit_type source_type = source->format.element;
  if (params->k_range) {
    source_type = atomic_load(&params->has_special_q_values) ? panels->element : SENNIT_NONE;
  } else if (sennit_has_dense_rows(source)) {
    sennit_unpacked_weights columns = sennit_get_unpacked_columns(source, expert, row, count);
    columns.prefetch_next = sennit_get_contiguous_scales(source, expert, row, count);
    source_type = isa->rows->pack_k_groups(&columns, panels) ? panels->element : SENNIT_NONE;
  } else {
    sennit_fill_panels(isa, source, expert, NULL, row, count, panels);
  }
  sennit_copy_scales(isa, source, expert, row, count, &panel, (char *)sennit_get_scales(&panel, 0),
                     panels->panel_bytes);
  uint8_t *hazards =
      sennit_get_column_hazards(params->packed, params->first_expert + expert) + first;
  for (int64_t done = 0; done < count; done += width, panels->data += panels->panel_bytes) {
    const bool has_special_q_values =
        source_type != SENNIT_NONE && isa->rows->recode_panel(source_type, (char *)panels->data,
                                                              sennit_get_data_bytes(panels) / 4);
    sennit_write_lane_sums(isa, &source->format, panels, true);
    const int64_t lane_count = sennit_min(width, count - done);
    sennit_sanitize_scales(isa, source, expert, row + done, lane_count, &panel,
                           (char *)sennit_get_scales(&panel, 0), hazards + done);
    for (int64_t lane = 0; has_special_q_values && lane < lane_count; ++lane)
      hazards[done + lane] |=
          panels->element == SENNIT_BF16 ? SENNIT_HAZARD_SUBNORMAL : SENNIT_HAZARD_ALWAYS;
  }
}

static sennit_status pack_panels(sennit_context *worker, int64_t index, void *closure) {
  const packing *params = closure;
  const int64_t first = index % params->tasks_per_expert * params->columns_per_task;
  const int64_t count = sennit_min(params->columns_per_task, params->packed->column_count - first);
  const sennit_packed_weights *packed = params->packed;
  const int64_t expert = index / params->tasks_per_expert,
                packed_expert = params->first_expert + expert;
  if (sennit_is_affine(packed->format.element))
    return sennit_pack_affine_panels(
        worker, params->source, expert, params->first_row + first, count,
        sennit_find_k_order(packed, packed_expert),
        sennit_get_expert_panels(packed, packed_expert, first / packed->layout.panels.width),
        sennit_get_column_hazards(packed, packed_expert) + first);
  const int64_t nc_block =
      sennit_choose_source_nc(params->source, count, params->packed->layout.panels.width);
  for (int64_t done = 0; done < count; done += nc_block)
    pack_nc_block(worker->settings.isa, params, expert, first + done,
                  sennit_min(nc_block, count - done));
  return SENNIT_OK;
}

static sennit_status write_expert_header(sennit_context *context, const sennit_operand *source,
                                         int64_t expert, sennit_packed_weights *packed,
                                         int64_t packed_expert) {
  sennit_get_global_scales(packed)[packed_expert] = sennit_get_global_scale(source, expert);
  if (!sennit_has_zero_points(source->format.element) || source->depth == 0)
    return SENNIT_OK;
  int32_t *order = sennit_get_k_order(packed, packed_expert);
  *order = SENNIT_NOT_REORDERED;
  return source->group_indices.data
             ? sennit_sort_by_group(context, "weights", source, expert, order)
             : SENNIT_OK;
}

/// Packs the first `count` experts of `source` to the indices from `first_expert` on.
static sennit_status pack_experts(sennit_context *context, const sennit_operand *source,
                                  int64_t first_expert, int64_t count, sennit_buffer buffer) {
  SENNIT_TRY(sennit_require_isa(context));
  SENNIT_TRY(sennit_check_operand_data(context, "weights", source));
  const sennit_packed_weights description = describe(context, source);
  SENNIT_TRY(
      sennit_check_capacity(context, SENNIT_PACKED_WEIGHTS, buffer, description.header.bytes));
  sennit_footprint footprints[1 + SENNIT_OPERAND_VIEWS] = {
      sennit_get_array_footprint("the packed buffer", buffer.data, 1, description.header.bytes)};
  sennit_operand experts = *source;
  experts.experts = count;
  sennit_get_operand_footprints("the weights", &experts, footprints + 1);
  SENNIT_TRY(sennit_check_overlap(context, footprints, 1, 1 + SENNIT_OPERAND_VIEWS));
  SENNIT_TRY(sennit_check_group_indices(context, "weights", source, count));
  sennit_packed_weights *packed = buffer.data;
  *packed = description;
  for (int64_t expert = 0; expert < count; ++expert)
    SENNIT_TRY(write_expert_header(context, source, expert, packed, first_expert + expert));
  if (source->depth == 0)
    return SENNIT_OK;

  const int64_t column_count =
      get_task_size(context, source->rows, count, source->depth, packed->layout.panels.width);
  packing params = {source, packed,       first_expert,
                    0,      column_count, sennit_divide_up(source->rows, column_count)};
  if (count * source->rows > 0 && sennit_has_dense_rows(source) && sennit_is_k_major(source))
    SENNIT_TRY(pack_k_ranges(context, &params, count));
  return sennit_parallel_shares(context, count * params.tasks_per_expert, pack_panels, &params);
}

sennit_status sennit_packed_weights_bytes(sennit_context *context, const sennit_operand *weights,
                                          int64_t *bytes) {
  SENNIT_TRY(sennit_require_isa(context));
  SENNIT_TRY(sennit_check_operand(context, "weights", weights));
  *bytes = describe(context, weights).header.bytes;
  return SENNIT_OK;
}

sennit_status sennit_pack_weights(sennit_context *context, const sennit_operand *weights,
                                  sennit_buffer packed) {
  return pack_experts(context, weights, 0, weights->experts, packed);
}

sennit_status sennit_pack_expert(sennit_context *context, const sennit_operand *weights,
                                 int64_t expert, sennit_buffer packed) {
  if (expert < 0 || expert >= weights->experts)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "there is no expert %" PRId64 " among %" PRId64, expert, weights->experts);
  return pack_experts(context, weights, expert, 1, packed);
}

int64_t sennit_borrowed_weights_bytes(void) { return sizeof(sennit_packed_weights); }

sennit_status sennit_borrow_weights(sennit_context *context, const sennit_operand *weights,
                                    sennit_buffer buffer) {
  SENNIT_TRY(sennit_require_isa(context));
  SENNIT_TRY(sennit_check_operand_data(context, "weights", weights));
  SENNIT_TRY(sennit_check_group_indices(context, "weights", weights, weights->experts));
  sennit_packed_weights *deferred = buffer.data;
  SENNIT_TRY(sennit_check_capacity(context, SENNIT_PACKED_WEIGHTS, buffer, sizeof *deferred));
  *deferred = describe(context, weights);
  deferred->header.bytes = sizeof *deferred;
  deferred->is_deferred = true;
  deferred->source = *weights;
  return SENNIT_OK;
}

sennit_status sennit_pack_columns(sennit_context *context, const sennit_operand *source,
                                  const sennit_work_item *item, const sennit_packed_weights **out) {
  sennit_operand shape = *source;
  shape.experts = 1;
  shape.rows = item->columns;
  const sennit_packed_weights description = describe(context, &shape);
  sennit_packed_weights *packed = sennit_scratch_allocate(context, description.header.bytes);
  if (!packed)
    return SENNIT_OUT_OF_MEMORY;
  *packed = description;
  SENNIT_TRY(write_expert_header(context, source, item->expert, packed, 0));
  packing params = {source, packed, -item->expert, item->column, item->columns, 1};
  *out = packed;
  return pack_panels(context, item->expert, &params);
}
