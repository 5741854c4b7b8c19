// Packing the scales of weights, and finding those that the kernels cannot apply.
#ifndef SENNIT_WEIGHT_SCALES_H
#define SENNIT_WEIGHT_SCALES_H

#include "format/operand.h"
#include "kernels/kernel.h"

/// The scales of `count` columns from `first` on if they are one run of memory, and else nothing.
sennit_buffer sennit_get_contiguous_scales(const sennit_operand *source, int64_t expert,
                                           int64_t first, int64_t count);

/// Writes the scales of `count` columns from `first` on, for panels like `layout` whose scales are
/// `panel_bytes` apart. Blocks past the source's last repeat it, and so do lanes past its last
/// column.
void sennit_copy_scales(const sennit_isa *isa, const sennit_operand *source, int64_t expert,
                        int64_t first, int64_t count, const sennit_weight_panels *layout,
                        char *scales, int64_t panel_bytes);

/// Makes a panel's copied `scales` usable by the kernels where it can, and writes the hazard of
/// each of its `lane_count` columns from `first` on.
void sennit_sanitize_scales(const sennit_isa *isa, const sennit_operand *source, int64_t expert,
                            int64_t first, int64_t lane_count, const sennit_weight_panels *layout,
                            char *scales, uint8_t *hazards);

#endif
