// Matmuls of packed operands, for callers that have an epilogue of their own.
#ifndef SENNIT_GEMM_MATMUL_H
#define SENNIT_GEMM_MATMUL_H

#include "gemm/epilogue.h"
#include "sennit/steps.h"

/// sennit_matmul_packed.
sennit_status sennit_run_matmul(sennit_context *context, const sennit_activations *activations,
                                sennit_buffer weights, const sennit_epilogue *epilogue);

/// sennit_multiply_block. `epilogue` is the item's own.
sennit_status sennit_multiply_item(sennit_context *context, sennit_buffer activations,
                                   sennit_buffer weights, const sennit_work_item *item,
                                   const sennit_epilogue *epilogue);

/// sennit_plan, with the items in scratch memory.
sennit_status sennit_plan_in_scratch(sennit_context *context, sennit_buffer activations,
                                     sennit_buffer weights, sennit_work_item **items,
                                     int64_t *count);

#endif
