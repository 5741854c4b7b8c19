// Dequantizing the affine types.
#ifndef SENNIT_DEQUANTIZE_AFFINE_H
#define SENNIT_DEQUANTIZE_AFFINE_H

#include "sennit/context.h"

/// For operands that sennit_dequantize has checked, and that are not empty.
sennit_status sennit_dequantize_affine(sennit_context *context, const sennit_operand *source,
                                       const sennit_operand *destination);

#endif
