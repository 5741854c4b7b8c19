// Distinguishes the values that are known at load time from those that depend on a call's
// arguments.
#ifndef SENNIT_ANALYSIS_CONSTANTS_H
#define SENNIT_ANALYSIS_CONSTANTS_H

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::sennit {

/// The operands of `op` and the values that its regions capture.
inline SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

/// Whether `value` comes from constants and parameters alone.
inline bool isLoadTimeConstant(Value value) {
  // The backward slice of a weight is small. The limit bounds the search from an activation.
  constexpr size_t maxValueCount = 128;
  SetVector<Value> slice;
  slice.insert(value);
  for (size_t next = 0; next < slice.size(); ++next) {
    Operation *op = slice[next].getDefiningOp();
    if (!op || next == maxValueCount)
      return false;
    slice.insert_range(getInputs(op));
  }
  return true;
}

} // namespace mlir::sennit

#endif
