// Replaces each read of a padded image by a read of the image, or by the padding value.
#include "Transforms/FusePadding.h"

#include "Analysis/Conventions.h"
#include "Analysis/Generics.h"

namespace mlir::sennit {

using linalg::GenericOp;

/// With fewer channels, vectors run along a row of the image.
static constexpr int64_t minChannelCount = 8;

static bool isPadded(tensor::PadOp pad, int64_t dimension) {
  return pad.getStaticLow()[dimension] != 0 || pad.getStaticHigh()[dimension] != 0;
}

/// An out-of-bounds read is redirected to index 0, so no padded dimension may be empty.
static bool padsOuterDimensions(tensor::PadOp pad) {
  const ArrayRef<int64_t> shape = pad.getSourceType().getShape();
  return !shape.empty() && shape.back() >= minChannelCount &&
         !isPadded(pad, int64_t(shape.size()) - 1) &&
         llvm::all_of(llvm::seq(int64_t(shape.size())), [&](int64_t dimension) {
           return !isPadded(pad, dimension) ||
                  (shape[dimension] > 0 && pad.getStaticLow()[dimension] >= 0);
         });
}

/// The other operands must determine the size of each loop.
static bool readsWindows(OpOperand &use) {
  auto op = dyn_cast<GenericOp>(use.getOwner());
  if (!op || !op.hasPureTensorSemantics() || op->hasAttr(scheduledAttribute) ||
      !op.isDpsInput(&use) || llvm::count(op->getOperands(), use.get()) > 1)
    return false;
  return !op.getMatchingIndexingMap(&use).isProjectedPermutation(/*allowZeroInResults=*/true) &&
         op.canOpOperandsBeDropped(&use);
}

static Value createPaddedRead(ImplicitLocOpBuilder &body, tensor::PadOp pad,
                              SmallVector<Value> indices) {
  const auto getIndex = [&](int64_t value) { return arith::ConstantIndexOp::create(body, value); };
  Value isInside = arith::ConstantIntOp::create(body, 1, 1);
  for (const auto [dimension, index] : llvm::enumerate(indices)) {
    if (!isPadded(pad, int64_t(dimension)))
      continue;
    // In the low padding, the unsigned difference wraps to a large number.
    index = body.createOrFold<arith::SubIOp>(index, getIndex(pad.getStaticLow()[dimension]));
    const Value isInBounds =
        arith::CmpIOp::create(body, arith::CmpIPredicate::ult, index,
                              getIndex(pad.getSourceType().getDimSize(dimension)));
    index = arith::SelectOp::create(body, isInBounds, index, getIndex(0));
    isInside = body.createOrFold<arith::AndIOp>(isInBounds, isInside);
  }
  return arith::SelectOp::create(body, isInside,
                                 tensor::ExtractOp::create(body, pad.getSource(), indices),
                                 pad.getConstantPaddingValue());
}

void fusePadding(tensor::PadOp pad) {
  Value paddingValue = pad.getConstantPaddingValue();
  if (!paddingValue || pad->isAncestor(paddingValue.getParentBlock()->getParentOp()) ||
      !padsOuterDimensions(pad) || !llvm::all_of(pad->getUses(), readsWindows))
    return;
  while (!pad->use_empty())
    replaceInputByRead(*pad->use_begin(), [&](ImplicitLocOpBuilder &body, ValueRange indices) {
      return createPaddedRead(body, pad, indices);
    });
  pad.erase();
}

} // namespace mlir::sennit
