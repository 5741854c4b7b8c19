// Recognises integer divisions. They trap on some operands, although upstream calls several pure.
#ifndef SENNIT_ANALYSIS_DIVISIONS_H
#define SENNIT_ANALYSIS_DIVISIONS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"

namespace mlir::sennit {

inline bool isSignedDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp, index::DivSOp,
             index::RemSOp, index::CeilDivSOp, index::FloorDivSOp>(op);
}

inline bool isDivision(Operation *op) {
  return isSignedDivision(op) || isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp,
                                     index::DivUOp, index::RemUOp, index::CeilDivUOp>(op);
}

} // namespace mlir::sennit

#endif
