// The ops that Sennit adds to the transform dialect.
// Without NDEBUG, TransformDialect.h calls a function that only debug builds of MLIR have.
#ifndef NDEBUG
#define NDEBUG
#endif

#include "Analysis/Conventions.h"
#include "TransformOps/Tensorize.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#define GET_OP_CLASSES
#include "sennit/TransformOps.h.inc"
#define GET_OP_CLASSES
#include "sennit/TransformOps.cpp.inc"

namespace mlir::sennit {

LogicalResult TensorizeOp::verify() { return verifyIntrinsic(*this, getIntrinsic()); }

DiagnosedSilenceableFailure TensorizeOp::apply(transform::TransformRewriter &rewriter,
                                               transform::TransformResults &results,
                                               transform::TransformState &state) {
  SmallVector<MatchedTile> tiles;
  for (Operation *target : state.getPayloadOps(getTarget())) {
    llvm::Expected<MatchedTile> tile = matchTile(target, *findIntrinsic(getIntrinsic()));
    if (!tile) {
      DiagnosedSilenceableFailure failure = emitSilenceableError()
                                            << "cannot tensorize with " << getIntrinsic() << ": "
                                            << toString(tile.takeError());
      failure.attachNote(target->getLoc()) << "the tile";
      return failure;
    }
    tiles.push_back(std::move(*tile));
  }
  if (tiles.empty())
    return emitSilenceableError() << "there is no op to tensorize: the handle is empty";
  results.set(getOperation()->getResult(0),
              llvm::map_to_vector(
                  tiles, [&](const MatchedTile &tile) { return replaceTile(rewriter, tile); }));
  return DiagnosedSilenceableFailure::success();
}

DiagnosedSilenceableFailure SetBlockSizesOp::apply(transform::TransformRewriter &rewriter,
                                                   transform::TransformResults &,
                                                   transform::TransformState &state) {
  const auto targets = llvm::to_vector(state.getPayloadOps(getTarget()));
  if (targets.empty())
    return emitSilenceableError() << "there is no op to set block sizes on: the handle is empty "
                                     "(hfusion ops are sennit ops by the time of the schedule)";
  for (Operation *target : targets)
    if (!isa<MatmulMxOp, GroupMatmulOp>(target))
      return emitSilenceableError()
             << "only sennit.matmul_mx and sennit.group_matmul have block sizes, not "
             << target->getName();
  for (Operation *target : targets)
    rewriter.modifyOpInPlace(target, [&] {
      target->setAttr(blockSizesAttribute,
                      rewriter.getDenseI32ArrayAttr({int32_t(getRows()), int32_t(getColumns())}));
    });
  return DiagnosedSilenceableFailure::success();
}

void SetBlockSizesOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  transform::onlyReadsHandle(getTargetMutable(), effects);
  transform::modifiesPayload(effects);
}

namespace {

struct Extension : transform::TransformDialectExtension<Extension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Extension)

  void init() {
    declareGeneratedDialect<IsaDialect>();
    declareGeneratedDialect<tensor::TensorDialect>();
    declareGeneratedDialect<ub::UBDialect>();
    declareGeneratedDialect<vector::VectorDialect>();
    registerTransformOps<TensorizeOp, SetBlockSizesOp>();
  }
};

} // namespace

void registerTransformOps(DialectRegistry &registry) { registry.addExtensions<Extension>(); }

} // namespace mlir::sennit
