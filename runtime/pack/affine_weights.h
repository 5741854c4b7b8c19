// Packing weights of the affine types, as kernels/affine_panels.h lays them out.
#ifndef SENNIT_AFFINE_WEIGHTS_H
#define SENNIT_AFFINE_WEIGHTS_H

#include "pack/packed.h"

/// Packs `count` of an expert's rows from `first` on, and writes their `hazards`. `order` is NULL,
/// or the result of sennit_sort_by_group.
sennit_status sennit_pack_affine_panels(sennit_context *worker, const sennit_operand *source,
                                        int64_t expert, int64_t first, int64_t count,
                                        const int32_t *order, sennit_weight_panels panel,
                                        uint8_t *hazards);

/// Decodes the first `k_count` packed values of a column, in their packed order.
void sennit_read_affine_column(const sennit_weight_panels *weights, int64_t column, int64_t k_count,
                               double *values);

#endif
