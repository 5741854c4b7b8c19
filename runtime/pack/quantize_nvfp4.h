// Quantizing to NVFP4.
#ifndef SENNIT_QUANTIZE_NVFP4_H
#define SENNIT_QUANTIZE_NVFP4_H

#include "sennit/context.h"

/// Both operands have been checked, and are not empty.
sennit_status sennit_quantize_nvfp4(sennit_context *context, const sennit_operand *source,
                                    const sennit_operand *destination);

#endif
