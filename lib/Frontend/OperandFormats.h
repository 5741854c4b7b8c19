// Chooses the matmul formats for the operands of a contraction.
#ifndef SENNIT_FRONTEND_OPERANDFORMATS_H
#define SENNIT_FRONTEND_OPERANDFORMATS_H

#include "Frontend/LoopViews.h"
#include "sennit/Dialect/Operands.h"

namespace mlir::sennit {

/// How the scales of an operand are indexed along K.
struct ScaleBlocks {
  Loops loops;
  AffineMap map;     ///< Without the floordiv by the block size.
  int64_t blockSize; ///< Elements per scale, or 0 if they form no block along K.
};

ScaleBlocks getScaleBlocks(const ViewBuilder &builder, const Contraction &contraction,
                           const ContractionOperand &operand);

/// Materializes the casts of as few operands as a supported pair of formats requires. If there is
/// no such pair, changes nothing and returns false.
bool chooseFormats(ViewBuilder &builder, Contraction &contraction, FormatAttr &lhsFormat,
                   FormatAttr &rhsFormat);

} // namespace mlir::sennit

#endif
