// How panels hold weights of the affine types. Both parts keep the lanes of kernels/panels.h.
//
// Each 32 values of K of a type of B bits are B k-groups. Their first plane has the low 8, 4 or 2
// bits of each value, and a second plane any others. In a plane of P bits, byte j of k-group g has
// value 4 i + j at bit P (i % (8 / P)), for the k-iterations i with i / (8 / P) = g.
//
// In place of a row of scales, each `block_k` values have a record, whose fields are [lane] or
// [sub-block][lane].
#ifndef SENNIT_AFFINE_PANELS_H
#define SENNIT_AFFINE_PANELS_H

#include "kernels/panels.h"

enum { SENNIT_K_ITERS_PER_BLOCK = SENNIT_K_PADDING / 4 };

/// The bits of the first plane.
SENNIT_INLINE int sennit_get_plane_bits(int bits) { return bits == 8 ? 8 : bits >= 4 ? 4 : 2; }

/// Where the fields after the scale start, and the size of the record, in bytes for each lane. An
/// absent field is at 0.
typedef struct sennit_record_layout {
  int64_t offset_scale;
  int64_t sub_scales;
  int64_t sub_offsets; ///< If it equals `sub_scales`, they are the high and the low nibbles.
  int64_t zero_point;
  int64_t bytes;
} sennit_record_layout;

static inline sennit_record_layout sennit_get_record_layout(sennit_type element,
                                                            sennit_type scale) {
  const sennit_traits *traits = sennit_get_traits(element);
  sennit_record_layout layout = {.bytes = sennit_get_unit_bytes(scale)};
  if (traits->affine.has_offset) {
    layout.offset_scale = layout.bytes;
    layout.bytes += 2;
  }
  if (traits->affine.sub_block_k) {
    const int count = SENNIT_SUPER_BLOCK_K >> __builtin_ctz((unsigned)traits->affine.sub_block_k);
    layout.sub_scales = layout.bytes;
    // Whole bytes would make 2-bit weights a fifth larger.
    layout.bytes += traits->affine.has_offset && traits->bits > 2 ? 2 * count : count;
    layout.sub_offsets = traits->affine.has_offset ? layout.bytes - count : 0;
  }
  if (sennit_has_zero_points(element))
    layout.zero_point = layout.bytes++;
  return layout;
}

#endif
