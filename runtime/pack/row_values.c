// Scratch memory for one row of an operand as floats.
#include "pack/row_values.h"

/// The depth of the blocks that rows are quantized in, which need not reach past the row.
static int64_t get_effective_block_k(const sennit_format *format, int64_t k_count) {
  return format->scale == SENNIT_NONE ? 1 : sennit_max(sennit_min(format->block_depth, k_count), 1);
}

sennit_status sennit_create_row_values(sennit_context *context, const sennit_format *format,
                                       int64_t k_count, sennit_row_values *row) {
  const int64_t capacity = sennit_round_up(
      sennit_round_up(k_count, get_effective_block_k(format, k_count)), SENNIT_K_PADDING);
  float *memory = sennit_scratch_allocate(context, 3 * capacity * (int64_t)sizeof(float));
  if (!memory)
    return SENNIT_OUT_OF_MEMORY;
  *row =
      (sennit_row_values){context->settings.isa->rows, k_count, capacity, memory, memory + capacity,
                          memory + 2 * capacity};
  return SENNIT_OK;
}
