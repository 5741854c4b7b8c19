// The instructions that a schedule can map a tile onto, and the runtime calls of such code.
#ifndef SENNIT_INTRINSICS_H
#define SENNIT_INTRINSICS_H

#include "sennit/context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sennit_intrinsic {
  SENNIT_VPDPBUSD,
  SENNIT_VDPBF16PS,
  SENNIT_FMOPA,
  SENNIT_BFMOPA,
  SENNIT_SMOPA,
  SENNIT_USMOPA,
  SENNIT_INTRINSIC_COUNT
} sennit_intrinsic;

/// Each intrinsic adds, to each of its sums, the dot product of a 32-bit word of the left operand
/// and one of the right operand.
typedef struct sennit_intrinsic_traits {
  const char *name;
  const char *isa;
  sennit_type left, right, sums;
  int64_t word;    ///< The elements in a word.
  int64_t columns; ///< The sums in its one row; 0 for outer products, whose tile has any size.
} sennit_intrinsic_traits;

SENNIT_API const sennit_intrinsic_traits *sennit_describe_intrinsic(sennit_intrinsic intrinsic);

/// Whether the context has chosen the intrinsic's instruction set, on a CPU that has the intrinsic.
SENNIT_API bool sennit_has_intrinsic(const sennit_context *context, sennit_intrinsic intrinsic);

/// Fails unless it has each intrinsic whose bit is set.
SENNIT_API sennit_status sennit_require_intrinsics(sennit_context *context, uint64_t intrinsics);

/// Adds to the current op's profile.
SENNIT_API void sennit_record_intrinsic(sennit_context *context, sennit_intrinsic intrinsic,
                                        int64_t products, int64_t bytes);

/// sums[m][n] += sum over `steps` of dot(left[step][m], right[step][n]), where the elements of
/// `left` and `right` are words. The last index of each is dense, and the strides of the first
/// count words.
typedef struct sennit_outer_tile {
  const void *left, *right;
  void *sums;
  int64_t left_stride, right_stride, sums_stride;
  int64_t rows, columns, steps;
  bool overwrite; ///< The sums start at zero, and are not read.
} sennit_outer_tile;

/// Runs one of the SME2 intrinsics, at any streaming vector length.
SENNIT_API sennit_status sennit_add_outer_products(sennit_context *context,
                                                   sennit_intrinsic intrinsic,
                                                   const sennit_outer_tile *tile);

#ifdef __cplusplus
}
#endif

#endif
