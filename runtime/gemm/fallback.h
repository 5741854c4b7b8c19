// Finishing the results of rows and columns with a hazard: a check, or the f64 fallback. What
// happens to a result depends on the data alone, not on the plan.
//
// `column_hazards` start at the item's first column.
#ifndef SENNIT_GEMM_FALLBACK_H
#define SENNIT_GEMM_FALLBACK_H

#include "gemm/planner.h"
#include "pack/row_values.h"

/// Which of an item's results need the f64 fallback.
typedef enum sennit_fallback_extent {
  SENNIT_FALLBACK_NONE,
  SENNIT_FALLBACK_CHECK, ///< Only those that fail sennit_check_results.
  SENNIT_FALLBACK_SOME,
  SENNIT_FALLBACK_ALL
} sennit_fallback_extent;

sennit_fallback_extent sennit_find_fallback_extent(const sennit_item_operands *operands,
                                                   const uint8_t *column_hazards);

/// Finishes the results with SENNIT_HAZARD_RANGE. Those that the kernel may have got wrong become
/// NaN, and it then returns false.
bool sennit_check_results(const sennit_item_operands *operands, const uint8_t *column_hazards,
                          float *acc, int64_t acc_stride);

/// Overwrites the results that need it, after any check.
sennit_status sennit_run_fallback(sennit_context *context, const sennit_item_operands *operands,
                                  const uint8_t *column_hazards, float *acc, int64_t acc_stride);

/// The exact values of row `index` of the group.
void sennit_read_packed_row(const sennit_item_operands *operands, int64_t index,
                            const sennit_row_values *row, double *values);

#endif
