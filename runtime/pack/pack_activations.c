// Packing activations: splitting their rows among the experts, and giving each expert its kernel.
#include "format/operand.h"
#include "pack/activation_panel.h"
#include "pack/lane_sums.h"
#include "pack/transpose_rows.h"

#include <inttypes.h>

enum { ELEMENTS_PER_TASK = 1 << 14 };

static sennit_status check_indices(sennit_context *context, const char *name,
                                   const sennit_indices *indices) {
  if (indices->type == SENNIT_NONE)
    return SENNIT_OK;
  if (indices->type != SENNIT_I32 && indices->type != SENNIT_I64)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s must be i32 or i64, not %s", name,
                       sennit_type_name(indices->type));
  if (indices->count < 0 || (indices->count > 0 && !indices->data))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s has no data for %" PRId64 " values",
                       name, indices->count);
  return SENNIT_OK;
}

sennit_status sennit_check_activations(sennit_context *context, const sennit_activations *source,
                                       const sennit_format *weights) {
  SENNIT_TRY(sennit_require_isa(context));
  SENNIT_TRY(sennit_check_operand(context, "activations", &source->operand));
  SENNIT_TRY(sennit_check_operand(context, "weights", &(sennit_operand){.format = *weights}));
  SENNIT_TRY(check_indices(context, "counts", &source->counts));
  SENNIT_TRY(check_indices(context, "gather", &source->gather));
  if (source->operand.experts != 1)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "activations: `experts` must be 1, not %" PRId64, source->operand.experts);
  const sennit_format *format = &source->operand.format;
  if (source->quantize.element != SENNIT_NONE) {
    SENNIT_TRY(sennit_check_quantizing(context, format, &source->quantize, source->rule));
    format = &source->quantize;
  }
  if (sennit_is_affine(format->element))
    return sennit_fail(context, SENNIT_UNSUPPORTED, "activations: %s is a format for weights only",
                       sennit_type_name(format->element));
  if (sennit_sum_type(format, weights) == SENNIT_NONE)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "cannot multiply %s by %s: f64 goes only with f64, and u8 only with "
                       "unscaled i8 or u8",
                       sennit_type_name(format->element), sennit_type_name(weights->element));
  return SENNIT_OK;
}

/// Lays out panels of this width for the group's kernel.
static void lay_out_panels(const sennit_kernel *kernel, const sennit_packed_activations *packed,
                           int64_t width, bool has_metadata, sennit_group *group) {
  const int64_t k_count = sennit_round_up(packed->k_count, SENNIT_K_PADDING);
  group->layout =
      (sennit_panels){.width = width, .k_count = k_count, .element = kernel->compute_type};
  int64_t bytes = kernel->dense ? sennit_get_data_bytes(&group->layout) +
                                      sennit_get_lane_sums_bytes(&packed->format, &group->layout)
                                : sennit_get_metadata_offset(&group->layout);
  if (has_metadata)
    bytes += kernel->metadata->get_bytes(&group->layout);
  group->layout.panel_bytes = sennit_compute_row_stride(bytes);
}

/// Places the group's f64 fallback rows at `offset`, and then its panels unless they are the
/// caller's own. Returns where it ends.
static int64_t assign_group_offsets(const sennit_packed_activations *packed, int64_t offset,
                                    sennit_group *group) {
  const int64_t scales = group->row_count * sennit_count_blocks(&packed->format, packed->k_count);
  group->fallback_offset = offset;
  group->offset = sennit_round_up(offset + sennit_round_up(group->row_count, 8) +
                                      scales * (int64_t)sizeof(double),
                                  SENNIT_CACHE_LINE);
  if (group->layout.data)
    return group->offset;
  return group->offset +
         sennit_divide_up(group->row_count, group->layout.width) * group->layout.panel_bytes;
}

/// Fills in the kernel and the layout of a group with rows.
static void lay_out_group(const sennit_settings *settings, const sennit_packed_activations *packed,
                          sennit_group *group) {
  group->kernel = sennit_choose_kernel(settings->isa, &settings->cpu, &packed->format,
                                       &packed->weights, group->row_count);
  const sennit_kernel *kernel = settings->isa->kernels[group->kernel];
  const int64_t width =
      kernel->kind == SENNIT_KERNEL_VECTOR_GEMM ? 1
      : kernel->mr
          ? sennit_divide_up(group->row_count, sennit_divide_up(group->row_count, kernel->mr))
          : sennit_get_panel_width(settings->isa, &settings->cpu);
  lay_out_panels(kernel, packed, width, kernel->metadata, group);
}

static sennit_status read_count(sennit_context *context, const sennit_indices *counts,
                                const sennit_packed_activations *packed, int64_t expert,
                                int64_t *count) {
  *count = packed->is_grouped ? sennit_get_index(counts, expert) : packed->row_count;
  if (*count < 0)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "counts[%" PRId64 "] is %" PRId64 ", which is negative", expert, *count);
  if (*count > packed->row_count - packed->assigned_rows)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "counts[%" PRId64 "] is %" PRId64 ", which brings their sum to %" PRIu64
                       ", but there are only %" PRId64 " rows",
                       expert, *count, (uint64_t)*count + (uint64_t)packed->assigned_rows,
                       packed->row_count);
  return SENNIT_OK;
}

static int64_t get_header_bytes(int64_t expert_count) {
  return sennit_round_up((int64_t)sizeof(sennit_packed_activations) +
                             expert_count * (int64_t)sizeof(sennit_group),
                         SENNIT_CACHE_LINE);
}

/// Fills in `packed`, and `groups` too unless it is NULL.
static sennit_status describe(sennit_context *context, const sennit_activations *source,
                              const sennit_format *weights, sennit_packed_activations *packed,
                              sennit_group *groups) {
  const sennit_operand *operand = &source->operand;
  const sennit_settings *settings = &context->settings;
  const bool quantizes = source->quantize.element != SENNIT_NONE;
  const bool is_grouped = source->counts.type != SENNIT_NONE;
  *packed = (sennit_packed_activations){
      .format = sennit_canonicalize_format(quantizes ? &source->quantize : &operand->format,
                                           operand->depth),
      .weights = sennit_canonicalize_format(weights, operand->depth),
      .row_count = source->gather.type != SENNIT_NONE ? source->gather.count : operand->rows,
      .k_count = operand->depth,
      .is_grouped = is_grouped,
      .source_row_bytes = sennit_get_row_bytes(&operand->format, operand->depth),
      .source = *source,
      .expert_count = is_grouped ? source->counts.count : 1,
  };
  if (groups)
    packed->best_compute_type = sennit_find_best_compute_type(settings->isa, &settings->cpu,
                                                              &packed->format, &packed->weights);
  int64_t bytes = get_header_bytes(packed->expert_count);
  for (int64_t expert = 0; expert < packed->expert_count; ++expert) {
    sennit_group group = {.row = packed->assigned_rows, .first_panel = packed->panel_count};
    SENNIT_TRY(read_count(context, &source->counts, packed, expert, &group.row_count));
    if (group.row_count) {
      lay_out_group(settings, packed, &group);
      packed->assigned_rows += group.row_count;
      packed->panel_count += sennit_divide_up(group.row_count, group.layout.width);
      bytes = assign_group_offsets(packed, bytes, &group);
    }
    if (groups)
      groups[expert] = group;
  }
  packed->header = sennit_make_header(context, SENNIT_PACKED_ACTIVATIONS, bytes);
  return SENNIT_OK;
}

sennit_status sennit_measure_activations(sennit_context *context, const sennit_activations *source,
                                         const sennit_format *weights, sennit_deferral deferral,
                                         int64_t *bytes) {
  sennit_packed_activations packed;
  packed.header.bytes =
      get_header_bytes(source->counts.type != SENNIT_NONE ? source->counts.count : 1);
  if (!deferral)
    SENNIT_TRY(describe(context, source, weights, &packed, NULL));
  *bytes = packed.header.bytes;
  return SENNIT_OK;
}

sennit_status sennit_packed_activations_bytes(sennit_context *context,
                                              const sennit_activations *activations,
                                              const sennit_format *weights, int64_t *bytes) {
  SENNIT_TRY(sennit_check_activations(context, activations, weights));
  return sennit_measure_activations(context, activations, weights, SENNIT_NOT_DEFERRED, bytes);
}

/// Only the rows that an expert takes are read, so only their indices must be valid.
static sennit_status check_gather(sennit_context *context, const sennit_activations *source,
                                  int64_t row_count) {
  for (int64_t i = 0; source->gather.type != SENNIT_NONE && i < row_count; ++i) {
    const int64_t row = sennit_get_index(&source->gather, i);
    if (row < 0 || row >= source->operand.rows)
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "gather[%" PRId64 "] is %" PRId64 ", but there are %" PRId64 " rows", i,
                         row, source->operand.rows);
  }
  return SENNIT_OK;
}

typedef struct packing {
  const sennit_packed_activations *packed;
  const sennit_packed_activations *converted_rows; ///< Or NULL.
  bool writes_metadata;
  int64_t panels_per_task;
} packing;

static const sennit_group *find_panel_group(const sennit_packed_activations *packed,
                                            int64_t panel) {
  int64_t low = 0, high = packed->expert_count;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    *(packed->groups[middle].first_panel <= panel ? &low : &high) = middle;
  }
  return &packed->groups[low];
}

static sennit_status pack_range(sennit_context *worker, const packing *params, int64_t first,
                                int64_t end) {
  const int64_t mark = sennit_scratch_mark(worker);
  while (first < end) {
    const sennit_group *group = find_panel_group(params->packed, first);
    const sennit_kernel *kernel = worker->settings.isa->kernels[group->kernel];
    const bool appends = params->writes_metadata && kernel->metadata;
    sennit_panel_range range = {params->packed, group, first - group->first_panel};
    // Metadata is made while its panel is in the cache.
    range.end = appends ? range.first + 1
                        : sennit_min(end - group->first_panel,
                                     sennit_divide_up(group->row_count, group->layout.width));
    SENNIT_TRY(sennit_fill_activation_panels(worker, range, params->converted_rows));
    sennit_scratch_release(worker, mark);
    if (appends) {
      const sennit_panels made = sennit_get_group_panels(params->packed, group, range.first);
      kernel->metadata->write(&made, params->packed->weights.element);
    }
    first = group->first_panel + range.end;
  }
  return SENNIT_OK;
}

static sennit_status pack_panels(sennit_context *worker, int64_t task, void *closure) {
  const packing *params = closure;
  const int64_t first = task * params->panels_per_task;
  return pack_range(worker, params, first,
                    sennit_min(first + params->panels_per_task, params->packed->panel_count));
}

static sennit_status pack_all_panels(sennit_context *context, packing params) {
  const sennit_packed_activations *packed = params.packed;
  int64_t row_count = sennit_divide_up(ELEMENTS_PER_TASK, packed->k_count);
  if (packed->source.operand.elements.depth_stride != 1)
    row_count = sennit_round_up(row_count, SENNIT_TRANSPOSED_ROWS);
  params.panels_per_task = sennit_divide_up(row_count, packed->assigned_rows / packed->panel_count);
  return sennit_parallel_shares(
      context, sennit_divide_up(packed->panel_count, params.panels_per_task), pack_panels, &params);
}

/// A token goes to several experts. So where rows repeat, this converts each once, to a panel of
/// its own for the busiest expert's kernel, in scratch memory. Otherwise it leaves `params` as it
/// is.
static sennit_status pack_converted_rows(sennit_context *context, packing *params) {
  const sennit_packed_activations *packed = params->packed;
  const int64_t row_count = packed->source.operand.rows;
  if (packed->assigned_rows < 2 * row_count)
    return SENNIT_OK;
  const sennit_group *busiest = packed->groups;
  for (int64_t expert = 1; expert < packed->expert_count; ++expert)
    if (packed->groups[expert].row_count > busiest->row_count)
      busiest = &packed->groups[expert];
  const sennit_kernel *kernel = context->settings.isa->kernels[busiest->kernel];
  if (sennit_is_copy_packing(kernel, packed))
    return SENNIT_OK;

  sennit_group group = {.row_count = row_count, .kernel = busiest->kernel};
  lay_out_panels(kernel, packed, 1, false, &group);
  sennit_packed_activations *converted_rows =
      sennit_scratch_allocate(context, assign_group_offsets(packed, get_header_bytes(1), &group));
  if (!converted_rows)
    return SENNIT_OUT_OF_MEMORY;
  *converted_rows = *packed;
  converted_rows->assigned_rows = converted_rows->panel_count = row_count;
  converted_rows->expert_count = 1;
  converted_rows->groups[0] = group;
  params->converted_rows = converted_rows;
  converted_rows->source.gather.type = SENNIT_NONE;
  return pack_all_panels(context, (packing){converted_rows});
}

sennit_status sennit_write_activations(sennit_context *context, const sennit_activations *source,
                                       const sennit_format *weights, sennit_deferral deferral,
                                       sennit_packed_activations *packed) {
  SENNIT_TRY(sennit_check_operand_data(context, "activations", &source->operand));
  SENNIT_TRY(describe(context, source, weights, packed, packed->groups));
  packed->deferral = deferral;
  if (deferral)
    packed->header.bytes = get_header_bytes(packed->expert_count);
  SENNIT_TRY(check_gather(context, source, packed->assigned_rows));
  if (deferral || packed->panel_count == 0 || packed->k_count == 0)
    return SENNIT_OK;

  packing params = {packed, .writes_metadata = true};
  const int64_t mark = sennit_scratch_mark(context);
  sennit_status status = pack_converted_rows(context, &params);
  if (status == SENNIT_OK)
    status = pack_all_panels(context, params);
  sennit_scratch_release(context, mark);
  return status;
}

sennit_status sennit_pack_activations(sennit_context *context,
                                      const sennit_activations *activations,
                                      const sennit_format *weights, sennit_buffer buffer) {
  int64_t bytes;
  SENNIT_TRY(sennit_packed_activations_bytes(context, activations, weights, &bytes));
  SENNIT_TRY(sennit_check_capacity(context, SENNIT_PACKED_ACTIVATIONS, buffer, bytes));
  return sennit_write_activations(context, activations, weights, SENNIT_NOT_DEFERRED, buffer.data);
}

sennit_status sennit_pack_rows(sennit_context *context, const sennit_packed_activations *deferred,
                               const sennit_work_item *item, bool is_prefetched,
                               const sennit_packed_activations **out) {
  const sennit_isa *isa = context->settings.isa;
  sennit_group group = deferred->groups[item->expert];
  group.row = item->row;
  group.row_count = item->rows;
  group.first_panel = 0;
  if (sennit_reads_source_rows(isa->kernels[group.kernel], &deferred->source)) {
    const sennit_operand *source = &deferred->source.operand;
    const sennit_row first = sennit_get_element_row(source, 0, item->row);
    group.layout.data = first.data;
    group.layout.panel_bytes = source->elements.row_stride * first.unit_bytes;
    group.layout.k_count = source->depth;
  }
  sennit_packed_activations *packed =
      sennit_scratch_allocate(context, assign_group_offsets(deferred, get_header_bytes(1), &group));
  if (!packed)
    return SENNIT_OUT_OF_MEMORY;
  *packed = *deferred;
  packed->is_prefetched = is_prefetched;
  packed->expert_count = 1;
  packed->groups[0] = group;
  *out = packed;
  const int64_t count = sennit_divide_up(item->rows, group.layout.width);
  if (!group.layout.data)
    return pack_range(context, &(packing){packed, .writes_metadata = true}, 0, count);
  sennit_check_copied_panels(isa, (sennit_panel_range){packed, packed->groups, 0, count});
  return SENNIT_OK;
}
