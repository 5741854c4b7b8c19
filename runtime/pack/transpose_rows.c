// Transposing an operand that is stored [K, rows] into dense rows, by way of a wide panel.
#include "pack/transpose_rows.h"

#include "pack/fill_panel.h"

enum { MAX_LANES = 16 };

bool sennit_is_worth_transposing(const sennit_operand *source, int64_t row_count) {
  // A panel would pair unpaired E2M1 values.
  return source->elements.depth_stride != 1 && source->elements.row_stride == 1 &&
         source->format.element != SENNIT_E2M1 && row_count >= MAX_LANES / 2;
}

sennit_status sennit_transpose_rows(sennit_context *worker, const sennit_operand *source,
                                    int64_t first, int64_t count, char *out, int64_t stride) {
  const sennit_isa *isa = worker->settings.isa;
  const int64_t mark = sennit_scratch_mark(worker);
  sennit_panels panel = {.k_count = sennit_round_up(source->depth, SENNIT_K_PADDING),
                         .element = source->format.element};
  const int64_t k_iter_count = sennit_get_array_bytes(panel.element, panel.k_count) / 4;
  panel.data = sennit_scratch_allocate(worker, k_iter_count * SENNIT_TRANSPOSED_ROWS * 4);
  const char **starts =
      (const char **)sennit_scratch_allocate(worker, k_iter_count * (int64_t)sizeof *starts);
  if (!panel.data || !starts)
    return SENNIT_OUT_OF_MEMORY;
  for (int64_t row = 0; row < count; row += SENNIT_TRANSPOSED_ROWS) {
    const int64_t lane_count = sennit_min(SENNIT_TRANSPOSED_ROWS, count - row);
    panel.width = sennit_round_up(lane_count, MAX_LANES);
    for (int64_t k_iter = 0; k_iter < k_iter_count; ++k_iter)
      starts[k_iter] = panel.data + k_iter * panel.width * 4;
    sennit_fill_panels(isa, source, 0, NULL, first + row, lane_count, &panel);
    isa->transpose(starts, k_iter_count, lane_count, out + row * stride, stride / 4);
  }
  sennit_scratch_release(worker, mark);
  return SENNIT_OK;
}
