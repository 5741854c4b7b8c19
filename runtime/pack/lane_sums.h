// The zero-point correction of unscaled 8-bit integers.
//
// Integer instructions need a certain sign on each side. So packed weights are always signed and
// packed activations have their kernel's sign, which may shift the values by 128. The sums of each
// lane follow a panel's k-groups, and undo that:
//
//   sum (a' + p)(w' + q) = sum a'w' + p sum w' + q sum a' + K p q
#ifndef SENNIT_LANE_SUMS_H
#define SENNIT_LANE_SUMS_H

#include "kernels/kernel.h"

/// No sum of this many products of bytes overflows. Lane sums are kept for each such span of K.
enum { SENNIT_LANE_SUM_SPAN = 1 << 15 };

/// The bytes of lane sums after the k-groups of a panel in this format.
int64_t sennit_get_lane_sums_bytes(const sennit_format *format, const sennit_panels *panel);

/// Gives a panel that holds the quantized values of `format` the sign of its own type, and writes
/// its lane sums, unless nothing `is_shifted` on the other side. It leaves a format that has none
/// alone.
void sennit_write_lane_sums(const sennit_isa *isa, const sennit_format *format,
                            const sennit_panels *panel, bool is_shifted);

/// Corrects the `out` of `matmul` for the span that ends at `end_k`. The types are the sources'.
void sennit_undo_shifts(sennit_type lhs_type, const sennit_panels *lhs, sennit_type rhs_type,
                        const sennit_panels *rhs, int64_t end_k, const sennit_dense_params *matmul);

#endif
