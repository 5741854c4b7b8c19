// Reordering activations along K, for an expert whose weights are sorted by group indices.
#ifndef SENNIT_GEMM_REORDER_H
#define SENNIT_GEMM_REORDER_H

#include "gemm/planner.h"

/// Writes the item's rows as f32 in `order` to scratch memory, and sets the kernel that takes them.
/// Integers become floats too, since their blocks do not survive the reordering. The kernel goes by
/// `expert_rows`, so that results do not depend on the plan.
sennit_status sennit_reorder_rows(sennit_context *worker, const sennit_item_operands *operands,
                                  int64_t expert_rows, const int32_t *order, sennit_panels *rows,
                                  int *kernel);

#endif
