// The zero-point correction of unscaled 8-bit integers.
#include "pack/lane_sums.h"

enum { SPAN = SENNIT_LANE_SUM_SPAN };

int64_t sennit_get_lane_sums_bytes(const sennit_format *format, const sennit_panels *panel) {
  return sennit_is_plain_byte(format) ? sennit_divide_up(panel->k_count, SPAN) * panel->width * 4
                                      : 0;
}

static int32_t *get_lane_sums(const sennit_panels *panels, int64_t panel, int64_t k) {
  return (int32_t *)(panels->data + panel * panels->panel_bytes + sennit_get_data_bytes(panels)) +
         k / SPAN * panels->width;
}

void sennit_write_lane_sums(const sennit_isa *isa, const sennit_format *format,
                            const sennit_panels *panel, bool is_shifted) {
  const bool has_work =
      sennit_is_plain_byte(format) && (is_shifted || format->element != panel->element);
  for (int64_t k = 0; has_work && k < panel->k_count; k += SPAN)
    isa->rows->sum_lanes((char *)panel->data + k * panel->width,
                         sennit_min(SPAN, panel->k_count - k) / 4, panel->width,
                         format->element != panel->element, panel->element == SENNIT_I8,
                         get_lane_sums(panel, 0, k));
}

/// What must be added to a packed value to give the source's.
static uint32_t get_zero_point(sennit_type source, sennit_type packed) {
  return source == packed ? 0 : source == SENNIT_U8 ? 128 : (uint32_t)-128;
}

void sennit_undo_shifts(sennit_type lhs_type, const sennit_panels *lhs, sennit_type rhs_type,
                        const sennit_panels *rhs, int64_t end_k,
                        const sennit_dense_params *matmul) {
  const uint32_t p = get_zero_point(lhs_type, lhs->element),
                 q = get_zero_point(rhs_type, rhs->element);
  // Shifted zeros pad K, and the lane sums count them.
  const int64_t first_k = (end_k - 1) / SPAN * SPAN, height = lhs->width, width = rhs->width;
  for (int64_t row = 0; (p || q) && row < matmul->row_count; ++row) {
    const uint32_t row_sum =
        q ? (uint32_t)get_lane_sums(lhs, row / height, first_k)[row % height] : 0;
    const uint32_t row_term = q * (row_sum + p * (uint32_t)(end_k - first_k));
    for (int64_t first = 0; first < matmul->column_count; first += width) {
      const int32_t *column_sums = get_lane_sums(rhs, first / width, first_k);
      uint32_t *acc = (uint32_t *)(matmul->out + row * matmul->out_row_bytes) + first;
      for (int64_t j = 0, count = sennit_min(width, matmul->column_count - first); j < count; ++j)
        acc[j] += row_term + p * (uint32_t)column_sums[j];
    }
  }
}
