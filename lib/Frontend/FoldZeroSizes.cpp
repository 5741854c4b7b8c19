// Removes the ops on tensors without elements that upstream bufferizes to invalid IR.
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DEF_FOLDZEROSIZESPASS
#include "sennit/FrontendPasses.h.inc"

static ArrayRef<int64_t> getStaticShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

static bool hasZeroSize(Value tensor) { return llvm::is_contained(getStaticShape(tensor), 0); }

/// The sizes that are dynamic in the type of the only result of `op`.
static SmallVector<Value> reifyDynamicSizes(RewriterBase &rewriter, Operation *op) {
  ReifiedRankedShapedTypeDims shapes;
  (void)reifyResultShapes(rewriter, op, shapes);
  SmallVector<Value> sizes;
  for (const auto [size, staticSize] : llvm::zip_equal(shapes[0], getStaticShape(op->getResult(0))))
    if (ShapedType::isDynamic(staticSize))
      sizes.push_back(getValueOrCreateConstantIndexOp(rewriter, op->getLoc(), size));
  return sizes;
}

static void replaceWithEmpty(RewriterBase &rewriter, Operation *op) {
  rewriter.replaceOpWithNewOp<tensor::EmptyOp>(op, op->getResult(0).getType(),
                                               reifyDynamicSizes(rewriter, op));
}

/// A subview cannot start at the end of a static dimension, even if its size is 0.
static void foldConcat(RewriterBase &rewriter, tensor::ConcatOp concat) {
  const uint64_t axis = concat.getDim();
  int64_t staticTotal = 0;
  for (const Value input : concat.getInputs())
    staticTotal += std::max<int64_t>(getStaticShape(input)[axis], 0);
  const bool areDynamicInputsEmpty = staticTotal == getStaticShape(concat)[axis];
  const auto inputs = llvm::filter_to_vector(concat.getInputs(), [&](Value input) {
    return !hasZeroSize(input) &&
           !(areDynamicInputsEmpty && ShapedType::isDynamic(getStaticShape(input)[axis]));
  });
  const auto hasZeroOffAxis = [&](Value input) {
    return llvm::count(getStaticShape(input), 0) > (getStaticShape(input)[axis] == 0);
  };
  if (inputs.empty() || hasZeroSize(concat) || llvm::any_of(concat.getInputs(), hasZeroOffAxis))
    replaceWithEmpty(rewriter, concat);
  else if (inputs.size() < concat.getInputs().size())
    rewriter.replaceOp(concat, rewriter.createOrFold<tensor::CastOp>(
                                   concat.getLoc(), concat.getType(),
                                   rewriter.createOrFold<tensor::ConcatOp>(concat.getLoc(), axis,
                                                                           ValueRange(inputs))));
}

static void foldPad(RewriterBase &rewriter, tensor::PadOp pad) {
  const auto isAllPadding = [](const auto &dimension) {
    const auto [low, size] = dimension;
    return ShapedType::isStatic(size) && (low == size || size == 0);
  };
  if (!hasZeroSize(pad.getSource()) &&
      llvm::none_of(llvm::zip_equal(pad.getStaticLow(), getStaticShape(pad)), isAllPadding))
    return;
  auto generate = tensor::GenerateOp::create(rewriter, pad.getLoc(), pad.getType(),
                                             reifyDynamicSizes(rewriter, pad));
  generate.getBody().takeBody(pad.getRegion());
  rewriter.replaceOp(pad, generate);
}

namespace {

struct FoldZeroSizesPass : impl::FoldZeroSizesPassBase<FoldZeroSizesPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *op) {
      rewriter.setInsertionPoint(op);
      if (auto concat = dyn_cast<tensor::ConcatOp>(op))
        foldConcat(rewriter, concat);
      else if (auto pad = dyn_cast<tensor::PadOp>(op))
        foldPad(rewriter, pad);
      // 0 times a dynamic size is dynamic in a tensor type, and static in a memref type.
      else if (isa<tensor::CollapseShapeOp>(op) && hasZeroSize(op->getOperand(0)))
        replaceWithEmpty(rewriter, op);
    });
  }
};

} // namespace
} // namespace mlir::sennit
