// Filling panels of activations from the rows of their source.
#include "pack/activation_panel.h"

#include "pack/activation_row.h"
#include "pack/fill_panel.h"
#include "pack/lane_sums.h"
#include "pack/transpose_rows.h"

enum { PREFETCHED_BYTES = 6 << 10 };

bool sennit_is_copy_packing(const sennit_kernel *kernel, const sennit_packed_activations *packed) {
  return kernel->dense || (sennit_is_plain_float(kernel->compute_type) &&
                           packed->format.element == kernel->compute_type &&
                           !sennit_has_scaled_partial_sums(kernel, packed));
}

static const sennit_indices *find_gather(const sennit_packed_activations *packed) {
  return packed->source.gather.type != SENNIT_NONE ? &packed->source.gather : NULL;
}

/// `row` counts from the group's first.
static int64_t get_source_row(sennit_panel_range range, int64_t row) {
  const sennit_indices *gather = find_gather(range.packed);
  return gather ? sennit_get_index(gather, range.group->row + row) : range.group->row + row;
}

static void prefetch_rows(sennit_panel_range range, int64_t first, int64_t count) {
  const sennit_packed_activations *packed = range.packed;
  const int64_t end = sennit_min(first + count, packed->assigned_rows - range.group->row);
  for (int64_t row = first; !packed->is_prefetched && row < end; ++row)
    sennit_prefetch_row(
        sennit_get_element_row(&packed->source.operand, 0, get_source_row(range, row)));
}

static int64_t count_panel_lanes(const sennit_group *group, int64_t index) {
  return sennit_min(group->layout.width, group->row_count - index * group->layout.width);
}

static int64_t count_range_rows(sennit_panel_range range) {
  const int64_t width = range.group->layout.width;
  return sennit_min(range.end * width, range.group->row_count) - range.first * width;
}

static bool is_worth_transposing(sennit_panel_range range) {
  return !find_gather(range.packed) &&
         sennit_is_worth_transposing(&range.packed->source.operand, count_range_rows(range));
}

static bool has_tiny_lane(const sennit_isa *isa, const sennit_panels *panel, int64_t lane) {
  bool found = false;
  for (int64_t k = 0; k < panel->k_count; k += 2)
    found |= isa->rows->has_tiny_bf16(sennit_get_k_group(panel, lane, k), 2);
  return found;
}

void sennit_check_copied_panels(const sennit_isa *isa, sennit_panel_range range) {
  sennit_panels panel = sennit_get_group_panels(range.packed, range.group, range.first);
  const int64_t first = range.first * panel.width, count = panel.k_count * panel.width;
  const int64_t end = first + count_range_rows(range);
  uint8_t *hazards = sennit_get_fallback_rows(range.packed, range.group).hazards;
  memset(hazards + first, SENNIT_HAZARD_NONE, (size_t)(end - first));
  if (panel.element != SENNIT_BF16 ||
      (panel.panel_bytes == 2 * count &&
       !isa->rows->has_tiny_bf16(panel.data, (range.end - range.first) * count)))
    return;
  for (int64_t row = first; row < end; row += panel.width, panel.data += panel.panel_bytes)
    if (isa->rows->has_tiny_bf16(panel.data, count))
      for (int64_t lane = 0; lane < sennit_min(panel.width, end - row); ++lane)
        hazards[row + lane] =
            has_tiny_lane(isa, &panel, lane) ? SENNIT_HAZARD_RANGE : SENNIT_HAZARD_NONE;
}

static void copy_panel(const sennit_isa *isa, sennit_panel_range range, int64_t index) {
  const sennit_packed_activations *packed = range.packed;
  const sennit_kernel *kernel = isa->kernels[range.group->kernel];
  const sennit_operand *source = &packed->source.operand;
  const sennit_panels panel = sennit_get_group_panels(packed, range.group, index);
  const int64_t row = index * panel.width, lane_count = count_panel_lanes(range.group, index);
  // A matrix unit reads past the core's L1 cache, and so is not prefetched for.
  prefetch_rows(range, row + lane_count, kernel->mr ? lane_count : 0);
  if (panel.width == 1) {
    const sennit_row units = sennit_get_element_row(source, 0, get_source_row(range, row));
    const int64_t bytes = units.units * units.unit_bytes;
    char *k_groups = (char *)panel.data;
    if (sennit_read_row(units, k_groups) != k_groups)
      memcpy(k_groups, units.data, (size_t)bytes);
    memset(k_groups + bytes, 0, (size_t)(sennit_get_data_bytes(&panel) - bytes));
  } else {
    sennit_fill_panels(isa, source, 0, find_gather(packed), range.group->row + row, lane_count,
                       &panel);
  }
  sennit_write_lane_sums(isa, &packed->format, &panel, packed->weights.element == SENNIT_U8);
}

static sennit_status copy_panels(sennit_context *worker, sennit_panel_range range) {
  const sennit_isa *isa = worker->settings.isa;
  if (isa->kernels[range.group->kernel]->kind == SENNIT_KERNEL_VECTOR_GEMM &&
      is_worth_transposing(range)) {
    const sennit_panels rows = sennit_get_group_panels(range.packed, range.group, range.first);
    SENNIT_TRY(sennit_transpose_rows(worker, &range.packed->source.operand,
                                     get_source_row(range, range.first), range.end - range.first,
                                     (char *)rows.data, rows.panel_bytes));
    sennit_check_copied_panels(isa, range);
    return SENNIT_OK;
  }
  for (int64_t index = range.first; index < range.end; ++index) {
    copy_panel(isa, range, index);
    sennit_check_copied_panels(isa,
                               (sennit_panel_range){range.packed, range.group, index, index + 1});
  }
  return SENNIT_OK;
}

static void clear_absent_lanes(const sennit_panels *panel, int64_t lane_count) {
  if (panel->element == SENNIT_I8 && lane_count < panel->width)
    memset((char *)panel->data + sennit_get_data_bytes(panel), 0,
           (size_t)sennit_get_integer_scales_bytes(panel));
}

static void copy_integer_scales(const sennit_panels *row, const sennit_panels *panel,
                                int64_t lane) {
  // The scales of super-blocks follow those of blocks.
  const sennit_integer_scale *from = sennit_get_integer_scales(row).blocks;
  sennit_integer_scale *to = sennit_get_integer_scales(panel).blocks + lane;
  const int64_t count = sennit_get_integer_scales_bytes(row) / (int64_t)sizeof *from;
  for (int64_t i = 0, width = panel->width; i < count; ++i)
    to[i * width] = from[i];
}

static bool can_reuse_rows(const sennit_isa *isa, const sennit_packed_activations *converted_rows,
                           sennit_panel_range range) {
  const sennit_packed_activations *packed = range.packed;
  const sennit_kernel *kernel = isa->kernels[range.group->kernel];
  const sennit_kernel *converted_kernel = isa->kernels[converted_rows->groups->kernel];
  return kernel->compute_type == converted_kernel->compute_type &&
         kernel->weight_offset == converted_kernel->weight_offset &&
         (packed->format.scale || sennit_has_limited_range(kernel, packed) ==
                                      sennit_has_limited_range(converted_kernel, packed));
}

/// Returns the k-groups of a row that is already converted, or NULL if it has a hazard.
static const char *get_converted_row(const sennit_packed_activations *converted_rows,
                                     const sennit_row_move *move) {
  if (sennit_get_fallback_rows(converted_rows, converted_rows->groups).hazards[move->source])
    return NULL;
  const sennit_panels row =
      sennit_get_group_panels(converted_rows, converted_rows->groups, move->source);
  if (row.element == SENNIT_I8)
    copy_integer_scales(&row, move->panel, move->lane);
  return row.data;
}

static int64_t get_row_stride(sennit_type element, int64_t k_count) {
  return sennit_compute_row_stride(sennit_get_array_bytes(element, k_count));
}

typedef struct conversion {
  sennit_row_converter converter;
  const sennit_packed_activations *converted_rows;
  char *staged;           ///< Scratch memory for the rows of a panel that is more than one wide.
  const char *transposed; ///< The quantized values of the range's rows, or NULL.
} conversion;

static void convert_panels(const sennit_isa *isa, sennit_panel_range range,
                           const conversion *params) {
  const sennit_panels *layout = &range.group->layout;
  const int64_t row_bytes = sennit_get_array_bytes(layout->element, layout->k_count);
  const int64_t stride = get_row_stride(layout->element, layout->k_count);
  const int64_t transposed_stride =
      get_row_stride(range.packed->source.operand.format.element, layout->k_count);
  const int64_t rows_ahead = 1 + (int64_t)(PREFETCHED_BYTES / range.packed->source_row_bytes);
  const int64_t last = range.packed->assigned_rows - range.group->row - 1;
  for (int64_t index = range.first; index < range.end; ++index) {
    const sennit_panels panel = sennit_get_group_panels(range.packed, range.group, index);
    const int64_t lane_count = count_panel_lanes(range.group, index);
    clear_absent_lanes(&panel, lane_count);
    const char *rows[SENNIT_MAX_PANEL_WIDTH];
    for (int64_t lane = 0, row = index * panel.width; lane < lane_count; ++lane, ++row) {
      const sennit_row_move move = {
          .source = get_source_row(range, row),
          .later_source = get_source_row(range, sennit_min(row + rows_ahead, last)),
          .row = row,
          .panel = &panel,
          .lane = lane,
          .k_groups = params->staged ? params->staged + lane * stride : (char *)panel.data,
          .q_values = params->transposed ? params->transposed +
                                               (row - range.first * panel.width) * transposed_stride
                                         : NULL,
      };
      rows[lane] = params->converted_rows ? get_converted_row(params->converted_rows, &move) : NULL;
      if (rows[lane]) {
        params->converter.fallback.hazards[row] = SENNIT_HAZARD_NONE;
        if (!params->staged)
          memcpy(move.k_groups, rows[lane], (size_t)row_bytes);
      } else {
        sennit_convert_row(&params->converter, &move);
        rows[lane] = move.k_groups;
      }
    }
    if (params->staged)
      isa->transpose(rows, lane_count, row_bytes / 4, (char *)panel.data, panel.width);
  }
}

static sennit_status transpose_and_convert(sennit_context *worker, sennit_panel_range range,
                                           conversion params) {
  const sennit_operand *source = &range.packed->source.operand;
  const sennit_panels *layout = &range.group->layout;
  const int64_t stride = get_row_stride(source->format.element, layout->k_count);
  const int64_t chunk_size = sennit_divide_up(SENNIT_TRANSPOSED_ROWS, layout->width);
  char *transposed = sennit_scratch_allocate(worker, chunk_size * layout->width * stride);
  if (!transposed)
    return SENNIT_OUT_OF_MEMORY;
  params.transposed = transposed;
  for (sennit_panel_range chunk = range; chunk.first < range.end; chunk.first += chunk_size) {
    chunk.end = sennit_min(chunk.first + chunk_size, range.end);
    SENNIT_TRY(sennit_transpose_rows(worker, source,
                                     get_source_row(chunk, chunk.first * layout->width),
                                     count_range_rows(chunk), transposed, stride));
    convert_panels(worker->settings.isa, chunk, &params);
  }
  return SENNIT_OK;
}

sennit_status sennit_fill_activation_panels(sennit_context *worker, sennit_panel_range range,
                                            const sennit_packed_activations *converted_rows) {
  const sennit_isa *isa = worker->settings.isa;
  const sennit_panels *layout = &range.group->layout;
  if (sennit_is_copy_packing(isa->kernels[range.group->kernel], range.packed))
    return copy_panels(worker, range);
  conversion params = {
      .converted_rows =
          converted_rows && can_reuse_rows(isa, converted_rows, range) ? converted_rows : NULL};
  SENNIT_TRY(sennit_create_row_converter(worker, range.packed, range.group, &params.converter));
  if (layout->width > 1) {
    params.staged = sennit_scratch_allocate(
        worker, layout->width * get_row_stride(layout->element, layout->k_count));
    if (!params.staged)
      return SENNIT_OUT_OF_MEMORY;
  }
  if (is_worth_transposing(range))
    return transpose_and_convert(worker, range, params);
  convert_panels(isa, range, &params);
  return SENNIT_OK;
}
