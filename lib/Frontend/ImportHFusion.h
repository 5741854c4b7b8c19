// Converts the hfusion ops to sennit and upstream ops.
#ifndef SENNIT_FRONTEND_IMPORTHFUSION_H
#define SENNIT_FRONTEND_IMPORTHFUSION_H

#include "sennit/Dialect/HFusion.h"

namespace mlir::sennit {

/// Each returns the replacement for the result of `op`, whose operands must be tensors.
Value importMatmulMx(ImplicitLocOpBuilder &builder, hfusion::MatmulMxOp op);
Value importGroupMatmul(ImplicitLocOpBuilder &builder, hfusion::GroupMatmulOp op);

} // namespace mlir::sennit

#endif
