// Copying rows of an operand, with any strides, into the k-groups of panels.
#ifndef SENNIT_FILL_PANEL_H
#define SENNIT_FILL_PANEL_H

#include "format/operand.h"
#include "kernels/kernel.h"

/// A matrix of k-groups of 4, 8 or 16 bytes.
typedef struct sennit_k_groups {
  const char *data;
  int64_t k_group_bytes;
  int64_t lane_count;
  int64_t k_iter_count;
  int64_t lane_bytes; ///< From one lane to the next.
  int64_t k_iter_bytes;
} sennit_k_groups;

/// Copies the k-groups to as many panels of `width` lanes as they need. Zeros fill the last.
void sennit_fill_k_groups(const sennit_isa *isa, const sennit_k_groups *source, char *panels,
                          int64_t width, int64_t panel_bytes);

/// Fills the k-groups of as many of `panels` as `count` rows of an expert need, from `first_row` on
/// and through `gather` unless that is NULL. The quantized values stay as they are, except that
/// lone E2M1 quantized values become pairs.
void sennit_fill_panels(const sennit_isa *isa, const sennit_operand *operand, int64_t expert,
                        const sennit_indices *gather, int64_t first_row, int64_t count,
                        const sennit_panels *panels);

#endif
