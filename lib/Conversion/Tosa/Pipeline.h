// The lowering of TOSA to linalg, arith and tensor ops.
#ifndef SENNIT_CONVERSION_TOSA_PIPELINE_H
#define SENNIT_CONVERSION_TOSA_PIPELINE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::sennit {

/// Adds the passes that lower TOSA and guard against wrong folds to the pass manager of a module.
/// They must precede every pass that folds or canonicalizes.
void buildTosaPipeline(OpPassManager &manager);

/// Upstream's verifier refuses TOSA ops on tensors with a static size of 0. In a module that has
/// not been verified yet, this hides those sizes behind casts, which the lowering sees through.
void hideTosaZeroSizes(ModuleOp module);

} // namespace mlir::sennit

#endif
