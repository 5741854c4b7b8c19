// Copying rows of an operand, with any strides, into the k-groups of panels.
#include "pack/fill_panel.h"

enum {
  STAGED_K_ITERS = 32,
  /// Rows that lie side by side are read across all the panels, this many k-iterations at a time,
  /// so that each cache line and page is used up before the next is touched.
  INTERLEAVED_K_ITERS = 8,
};

/// Where each lane of a panel starts in the source.
typedef struct panel_rows {
  const char *starts[SENNIT_MAX_PANEL_WIDTH];
  int64_t lane_count;
  char *panel;
  int64_t width;
} panel_rows;

static void set_row_starts(panel_rows *rows, const char *first, int64_t row_bytes) {
  for (int64_t lane = 0, lane_count = rows->lane_count; lane < lane_count; ++lane)
    rows->starts[lane] = first + lane * row_bytes;
}

SENNIT_INLINE void copy_k_groups(int64_t k_group_bytes, const panel_rows *rows,
                                 int64_t k_iter_count, int64_t k_iter_bytes) {
  char *out = rows->panel;
  memset(out, 0, (size_t)(k_iter_count * rows->width * k_group_bytes));
  for (int64_t k_iter = 0; k_iter < k_iter_count; ++k_iter, out += rows->width * k_group_bytes)
    for (int64_t lane = 0; lane < rows->lane_count; ++lane)
      memcpy(out + lane * k_group_bytes, rows->starts[lane] + k_iter * k_iter_bytes,
             (size_t)k_group_bytes);
}

static void fill_lanes(const sennit_isa *isa, const panel_rows *rows, int64_t k_group_bytes,
                       int64_t k_iter_count, int64_t k_iter_bytes) {
  if (k_iter_bytes == k_group_bytes && k_group_bytes == 4)
    isa->transpose(rows->starts, rows->lane_count, k_iter_count, rows->panel, rows->width);
  else if (k_iter_bytes == k_group_bytes)
    isa->rows->transpose_large_units(k_group_bytes, rows->starts, rows->lane_count, k_iter_count,
                                     rows->panel, rows->width);
  else if (k_group_bytes == 4)
    copy_k_groups(4, rows, k_iter_count, k_iter_bytes);
  else if (k_group_bytes == 8)
    copy_k_groups(8, rows, k_iter_count, k_iter_bytes);
  else
    copy_k_groups(16, rows, k_iter_count, k_iter_bytes);
}

void sennit_fill_k_groups(const sennit_isa *isa, const sennit_k_groups *source, char *panels,
                          int64_t width, int64_t panel_bytes) {
  const int64_t k_group_bytes = source->k_group_bytes;
  if (source->lane_bytes == k_group_bytes) {
    isa->rows->spread(source->data, source->k_iter_bytes, source->lane_count * k_group_bytes,
                      source->k_iter_count, panels, width * k_group_bytes, panel_bytes);
    return;
  }
  panel_rows rows;
  rows.panel = panels;
  rows.width = width;
  for (int64_t first = 0; first < source->lane_count; first += width, rows.panel += panel_bytes) {
    rows.lane_count = sennit_min(width, source->lane_count - first);
    set_row_starts(&rows, source->data + first * source->lane_bytes, source->lane_bytes);
    fill_lanes(isa, &rows, k_group_bytes, source->k_iter_count, source->k_iter_bytes);
  }
}

/// Copies STAGED_K_ITERS k-groups' worth of a row from `k` on, with zeros past its end.
static void stage_row(sennit_type type, sennit_row row, int64_t k_count, int64_t k, char *staged) {
  const int64_t count = sennit_max(
      0, sennit_min(k_count - k,
                    STAGED_K_ITERS * sennit_get_kr(sennit_get_traits(type)->packed_type)));
  memset(staged, 0, (size_t)STAGED_K_ITERS * 4);
  if (count == 0)
    return;
  const int per_unit = sennit_is_paired(type) ? 2 : 1;
  row.data += k / per_unit * row.stride * row.unit_bytes;
  row.units = sennit_divide_up(count, per_unit);
  char scratch[STAGED_K_ITERS * 8];
  const uint8_t *units = sennit_read_row(row, scratch);
  if (type == SENNIT_E2M1) {
    for (int64_t i = 0; i < count / 2; ++i)
      staged[i] = (char)((units[2 * i] & 15) | units[2 * i + 1] << 4);
  } else {
    memcpy(staged, units, (size_t)(count / per_unit * row.unit_bytes));
  }
  if (count % 2 && sennit_get_traits(type)->bits == 4)
    staged[count / 2] = (char)(units[row.units - 1] & 15);
}

/// For k-groups of several units. It takes any strides, and pads.
static void fill_by_staging(const sennit_isa *isa, const sennit_operand *operand, sennit_row row,
                            const panel_rows *rows, int64_t first_k_iter, int64_t k_iter_count) {
  const sennit_type type = operand->format.element;
  const int kr = sennit_get_kr(sennit_get_traits(type)->packed_type);
  char staged[SENNIT_MAX_PANEL_WIDTH][STAGED_K_ITERS * 4];
  const char *pointers[SENNIT_MAX_PANEL_WIDTH];
  for (int64_t k_iter = first_k_iter; k_iter < k_iter_count; k_iter += STAGED_K_ITERS) {
    for (int64_t lane = 0; lane < rows->lane_count; ++lane) {
      row.data = (char *)rows->starts[lane];
      stage_row(type, row, operand->depth, k_iter * kr, staged[lane]);
      pointers[lane] = staged[lane];
    }
    isa->transpose(pointers, rows->lane_count, sennit_min(STAGED_K_ITERS, k_iter_count - k_iter),
                   rows->panel + k_iter * rows->width * 4, rows->width);
  }
}

static void fill_by_interleaving(const sennit_isa *isa, sennit_row first, int64_t panel_count,
                                 int64_t k_iter_count, const sennit_panels *panels) {
  const int64_t stride = first.stride * first.unit_bytes, width = panels->width;
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += INTERLEAVED_K_ITERS)
    for (int64_t panel = 0; panel < panel_count; ++panel)
      isa->rows->interleave(
          first.unit_bytes,
          first.data + k_iter * 4 * first.stride + panel * width * first.unit_bytes, stride,
          sennit_min(INTERLEAVED_K_ITERS, k_iter_count - k_iter),
          (char *)panels->data + panel * panels->panel_bytes + k_iter * width * 4, width);
}

void sennit_fill_panels(const sennit_isa *isa, const sennit_operand *operand, int64_t expert,
                        const sennit_indices *gather, int64_t first_row, int64_t count,
                        const sennit_panels *panels) {
  if (operand->depth == 0)
    return;
  const int kr = sennit_get_kr(panels->element);
  const int64_t width = panels->width, k_group_bytes = sennit_get_k_group_bytes(panels->element);
  const sennit_row first = sennit_get_element_row(operand, expert, gather ? 0 : first_row);
  const int64_t row_bytes = operand->elements.row_stride * first.unit_bytes;
  // The k-iterations that can be moved as whole k-groups straight from the source.
  const int64_t whole = operand->format.element == SENNIT_E2M1 ? 0 : operand->depth / kr;
  int64_t done = 0; // Panels that have those k-iterations.
  if (!gather && kr == 1) {
    const sennit_k_groups k_groups = {first.data, k_group_bytes, count,
                                      whole,      row_bytes,     first.stride * k_group_bytes};
    sennit_fill_k_groups(isa, &k_groups, (char *)panels->data, width, panels->panel_bytes);
    done = sennit_divide_up(count, width);
  } else if (!gather && first.stride != 1 && operand->elements.row_stride == 1) {
    done = count / width;
    fill_by_interleaving(isa, first, done, whole, panels);
  }

  panel_rows rows;
  rows.width = width;
  for (int64_t panel = 0; panel * width < count; ++panel) {
    rows.panel = (char *)panels->data + panel * panels->panel_bytes;
    rows.lane_count = sennit_min(width, count - panel * width);
    if (gather) {
      for (int64_t lane = 0; lane < rows.lane_count; ++lane)
        rows.starts[lane] =
            first.data + sennit_get_index(gather, first_row + panel * width + lane) * row_bytes;
    } else {
      set_row_starts(&rows, first.data + panel * width * row_bytes, row_bytes);
    }
    const bool has_k_groups = kr == 1 || first.stride == 1;
    if (panel >= done && has_k_groups)
      fill_lanes(isa, &rows, k_group_bytes, whole, first.stride * k_group_bytes);
    if (kr == 1)
      memset(rows.panel + whole * width * k_group_bytes, 0,
             (size_t)((panels->k_count - whole) * width * k_group_bytes));
    else
      fill_by_staging(isa, operand, first, &rows, has_k_groups || panel < done ? whole : 0,
                      panels->k_count / kr);
  }
}
