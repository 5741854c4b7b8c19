// Matches a linalg.generic that is a contraction, and classifies its loops as batch, M, N or K.
#ifndef SENNIT_ANALYSIS_CONTRACTION_H
#define SENNIT_ANALYSIS_CONTRACTION_H

#include "Analysis/Generics.h"
#include "sennit/types.h"

namespace mlir::sennit {

/// Loops that are collapsed into one dimension, the outermost first.
using Loops = SmallVector<unsigned, 4>;

/// Sorts `loops` by the dimension of the tensor that each indexes.
void sortLoops(Loops &loops, const Access &access);

/// A dimension of an image that is read at `pixel * stride + column`, for two loops that index no
/// other dimension.
struct SlidingWindow {
  unsigned dimension;
  unsigned column;
  int64_t stride;
};

/// One operand of the multiplication.
struct ContractionOperand {
  Access elements;
  /// E8M0 scales, if the elements go through arith.scaling_extf.
  Access scales;
  /// The conversions between an element and the value that is multiplied, in order.
  SmallVector<Operation *, 2> casts;
  /// A scalar that is subtracted after them, as in linalg.quantized_matmul.
  Value zeroPoint;
  /// The loops that index only this operand: M or N.
  Loops rows;

  bool hasWindows() const { return !elements.map.isProjectedPermutation(true); }
  /// For the last of `rows` as the pixel, along a static dimension that is not the last.
  std::optional<SlidingWindow> findSlidingWindow() const;
  /// The type in which the stored elements have the value that is multiplied, or SENNIT_NONE.
  sennit_type getStoredType() const;
};

/// result[batch, lhs rows, rhs rows] += sum over K of lhs * rhs.
struct Contraction {
  ContractionOperand lhs;
  ContractionOperand rhs;
  Loops batch;
  Loops kLoops;

  /// The rhs is the operand that is better packed as weights.
  static std::optional<Contraction> match(linalg::GenericOp op);
};

} // namespace mlir::sennit

#endif
