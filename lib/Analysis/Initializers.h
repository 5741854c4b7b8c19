// Recognises the initial values of a matmul's result that need not be read.
#ifndef SENNIT_ANALYSIS_INITIALIZERS_H
#define SENNIT_ANALYSIS_INITIALIZERS_H

#include "Analysis/Generics.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

namespace mlir::sennit {

/// Whether `tensor` is all zeros, or is undefined and so counts as zeros.
inline bool isZeroOrEmpty(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<linalg::FillOp, tensor::SplatOp, tensor::CastOp, tensor::CollapseShapeOp,
                      tensor::ExpandShapeOp, tensor::ExtractSliceOp>(op))
    return isZeroOrEmpty(op->getOperand(0));
  if (auto copy = dyn_cast_if_present<linalg::GenericOp>(op); copy && isCopy(copy)) {
    const Value element =
        copy.getBody()->back().getOperand(cast<OpResult>(tensor).getResultNumber());
    const auto argument = dyn_cast<BlockArgument>(element);
    const bool isRead = argument && argument.getOwner() == copy.getBody();
    return isZeroOrEmpty(isRead ? copy.getMatchingOpOperand(argument)->get() : element);
  }
  return isa_and_present<tensor::EmptyOp>(op) || matchPattern(tensor, m_AnyZeroFloat()) ||
         matchPattern(tensor, m_Zero());
}

} // namespace mlir::sennit

#endif
