// Rewrites a function so that one-shot bufferization neither writes its arguments nor makes
// unnecessary copies.
#include "Analysis/Generics.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_PREPAREBUFFERSPASS
#define GEN_PASS_DEF_PREPAREBUFFERSPASS
#include "sennit/TransformsPasses.h.inc"

static void replaceSplatByFill(arith::ConstantOp op) {
  const auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat || !isa<TensorType>(splat.getType()) || splat.getNumElements() == 1)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  const Value scalar = arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>());
  const Value empty = tensor::EmptyOp::create(builder, splat.getType(), ValueRange());
  op->replaceAllUsesWith(linalg::FillOp::create(builder, scalar, empty));
  op.erase();
}

/// Bufferization never copies an init that the body does not read, even if the op leaves some of
/// its elements unchanged.
static void copyPartlyWrittenInits(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() || (op.isAllParallelLoops() && coversResults(op)))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!op.payloadUsesValueFromOperand(&init))
      init.set(builder.createOrFold<tensor::CastOp>(
          init.get().getType(),
          createCopy(builder, init.get(), builder.getMultiDimIdentityMap(op.getRank(&init)),
                     getShape(builder, init.get()))));
}

/// Bufferization's own error would not name the op.
static WalkResult checkBufferizable(Operation *op) {
  if (!bufferization::hasTensorSemantics(op) || isa<bufferization::BufferizableOpInterface>(op))
    return WalkResult::advance();
  return op->emitOpError("cannot be lowered");
}

/// One tensor.empty for each use minimizes buffer lifetimes, and avoids write conflicts.
static void cloneForEachUse(tensor::EmptyOp op) {
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
    Operation *user = use.getOwner();
    OpBuilder builder(isa<tensor::ParallelInsertSliceOp>(user) ? user->getParentOp() : user);
    use.set(builder.clone(*op)->getResult(0));
  }
  op.erase();
}

namespace {

struct PrepareBuffersPass : impl::PrepareBuffersPassBase<PrepareBuffersPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.walk(checkBufferizable).wasInterrupted())
      return signalPassFailure();
    for (const auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      if (isa<TensorType>(type))
        function.setArgAttr(index, bufferization::BufferizationDialect::kWritableAttrName,
                            BoolAttr::get(&getContext(), false));
    function.walk(copyPartlyWrittenInits);
    function.walk(replaceSplatByFill);
    SmallVector<tensor::EmptyOp> emptyOps;
    function.walk([&](tensor::EmptyOp op) { emptyOps.push_back(op); });
    llvm::for_each(emptyOps, cloneForEachUse);
  }
};

} // namespace
} // namespace mlir::sennit
