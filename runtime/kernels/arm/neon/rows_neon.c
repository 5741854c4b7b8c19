// The row routines and the transposer, compiled for NEON.
#include "kernels/arm/neon/vector.h"

#include "kernels/generic/rows.h"
#include "kernels/generic/transpose.h"

const sennit_row_routines sennit_neon_rows = SENNIT_ROW_ROUTINES;

void sennit_neon_transpose(const char *const *rows, int64_t lane_count, int64_t k_iter_count,
                           char *panel, int64_t width) {
  transpose(rows, lane_count, k_iter_count, panel, width);
}
