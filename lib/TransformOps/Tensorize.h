// Matches a tile's computation against an intrinsic, and replaces it.
#ifndef SENNIT_LIB_TENSORIZE_H
#define SENNIT_LIB_TENSORIZE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "sennit/Dialect/Intrinsic.h"
#include "llvm/Support/Error.h"

namespace mlir::sennit {

/// A tile that computes what an intrinsic does.
struct MatchedTile {
  struct Operand {
    OpOperand *operand;
    /// The dimensions that the intrinsic has, in order. It reads only index 0 of the others.
    SmallVector<unsigned, 3> dimensions;
  };

  linalg::LinalgOp op;
  sennit_intrinsic intrinsic;
  Operand lhs, rhs, accumulator;
};

/// The error describes the mismatch.
llvm::Expected<MatchedTile> matchTile(Operation *op, sennit_intrinsic intrinsic);

/// Returns the isa op that replaces the tile.
Operation *replaceTile(RewriterBase &rewriter, const MatchedTile &tile);

} // namespace mlir::sennit

#endif
