// Converts between the operands of a linalg op and tensors whose dimensions are groups of its
// loops.
#ifndef SENNIT_FRONTEND_LOOPVIEWS_H
#define SENNIT_FRONTEND_LOOPVIEWS_H

#include "Analysis/Contraction.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::sennit {

Loops concatLoops(ArrayRef<Loops> groups);

/// A tensor with one dimension for each group of loops.
struct View {
  Value tensor;
  SmallVector<Loops> groups;
};

class ViewBuilder : public ImplicitLocOpBuilder {
public:
  /// Inserts before `op`, at its location.
  explicit ViewBuilder(linalg::GenericOp op)
      : ImplicitLocOpBuilder(op.getLoc(), op), op(op), staticSizes(op.getStaticLoopRanges()) {}

  Type getResultElementType() { return getElementTypeOrSelf(op.getType(0)); }
  bool isStatic(unsigned loop) const { return ShapedType::isStatic(staticSizes[loop]); }
  /// INT64_MAX where it is not static.
  int64_t getStaticSize(const Loops &loops) const;
  AffineMap getMap(const Loops &loops);
  /// The groups in the order that `access` has them, if it has each as a run of whole dimensions.
  std::optional<SmallVector<Loops>> findOrder(const Access &access, SmallVector<Loops> groups);
  /// The same elements, by the index of the op's result.
  Access indexByResult(const Access &access);

  /// Builds the size of each loop, which all the methods below require.
  void buildLoopSizes();
  SmallVector<OpFoldResult> getSizes(const Loops &loops) const;
  OpFoldResult getSize(const Loops &loops);
  SmallVector<OpFoldResult> getResultShape();
  Value createEmpty(ArrayRef<Loops> groups, Type type);
  /// Copies `access` to the order of `groups` unless it has that order, and merges each group. For
  /// a convolution's image, the copy holds each window as a row.
  View createView(const Access &access, ArrayRef<Loops> groups);
  /// The same, except that the first loop of the last group spans a whole `dimension` of the
  /// tensor. Loops that are in no group stay at 0.
  View createImageRows(const Access &access, ArrayRef<Loops> groups, unsigned dimension);
  /// Gives each loop of `view` a dimension of its own.
  Access separateLoops(View view);
  /// Gives `product` the shape and the order of the op's result.
  Value restoreResultLayout(const View &product);

protected:
  linalg::GenericOp op;

private:
  SmallVector<int64_t> staticSizes;
  SmallVector<OpFoldResult> sizes;
};

} // namespace mlir::sennit

#endif
