// Reordering activations along K, for an expert whose weights are sorted by group indices.
#include "gemm/reorder.h"

#include "gemm/fallback.h"

sennit_status sennit_reorder_rows(sennit_context *worker, const sennit_item_operands *operands,
                                  int64_t expert_rows, const int32_t *order, sennit_panels *rows,
                                  int *kernel) {
  const sennit_settings *settings = &worker->settings;
  const sennit_work_item *item = &operands->item;
  const sennit_format floats = sennit_canonicalize_format(&(sennit_format){SENNIT_F32}, 1);
  const int64_t k_count = operands->weights->k_count,
                padded = sennit_round_up(k_count, SENNIT_K_PADDING);
  // A GEMV's summation order depends on its row count, and a plan may split the rows of a GEMM.
  const bool has_all_rows = operands->kernel->kind == SENNIT_KERNEL_GEMV || expert_rows == 1;
  *kernel = sennit_choose_kernel(settings->isa, &settings->cpu, &floats, &operands->weights->format,
                                 has_all_rows ? expert_rows : INT64_MAX);
  const int64_t width =
      settings->isa->kernels[*kernel]->kind == SENNIT_KERNEL_GEMV ? item->rows : 1;
  *rows = (sennit_panels){NULL, sennit_compute_row_stride(4 * padded * width), width, padded,
                          SENNIT_F32};
  sennit_row_values row;
  SENNIT_TRY(sennit_create_row_values(worker, &floats, k_count, &row));
  double *values = sennit_scratch_allocate(worker, k_count * (int64_t)sizeof *values);
  rows->data = sennit_scratch_allocate(worker, item->rows / width * rows->panel_bytes);
  if (!values || !rows->data)
    return SENNIT_OUT_OF_MEMORY;
  for (int64_t i = 0; i < item->rows; ++i) {
    sennit_read_packed_row(operands, item->row - operands->group->row + i, &row, values);
    float *out = (float *)sennit_get_k_group(rows, i, 0);
    for (int64_t k = 0; k < padded; ++k)
      out[k * width] = k < k_count ? (float)values[order[k]] : 0;
  }
  return SENNIT_OK;
}
