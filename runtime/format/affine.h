// Unpacking the rows of affine types into a byte for each quantized value, and their scales.
#ifndef SENNIT_FORMAT_AFFINE_H
#define SENNIT_FORMAT_AFFINE_H

#include "format/operand.h"

/// The terms of format/types.h for one block of a block type. The type's traits say which exist.
typedef struct sennit_block_scales {
  uint16_t scale; ///< The bits of an f16, as is `offset_scale`.
  uint16_t offset_scale;
  int8_t sub_scales[16];
  uint8_t sub_offsets[16];
} sennit_block_scales;

/// Scratch memory for an unpacked row.
typedef struct sennit_affine_row {
  uint8_t *q_values;           ///< With room for K rounded up to 32.
  sennit_block_scales *blocks; ///< For a block type.
  void *staging;               ///< Has room for the row's storage units, or for its scales.
} sennit_affine_row;

sennit_status sennit_create_affine_row(sennit_context *context, int64_t k_count,
                                       sennit_affine_row *row);

void sennit_unpack_affine_row(const sennit_operand *operand, int64_t expert, int64_t row,
                              const sennit_affine_row *out);

/// Checks an expert's group indices, and writes the values of k in the order of their blocks.
/// `name` is what errors call the operand.
sennit_status sennit_sort_by_group(sennit_context *context, const char *name,
                                   const sennit_operand *operand, int64_t expert, int32_t *order);

/// Only checks those of the first `expert_count` experts, if the operand has any.
sennit_status sennit_check_group_indices(sennit_context *context, const char *name,
                                         const sennit_operand *operand, int64_t expert_count);

#endif
