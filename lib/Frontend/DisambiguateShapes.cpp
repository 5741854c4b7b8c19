// Rewrites the slices and loops whose shapes upstream's canonicalization would infer wrongly.
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_DISAMBIGUATESHAPESPASS
#define GEN_PASS_DEF_DISAMBIGUATESHAPESPASS
#include "sennit/FrontendPasses.h.inc"

/// When upstream recomputes the type of a rank-reduced slice, it drops the first dimensions of size
/// 1. That is wrong if a kept dimension that is or may become 1 precedes a dropped one.
static bool isAmbiguous(ArrayRef<int64_t> sizes, const llvm::SmallBitVector &dropped) {
  return llvm::any_of(llvm::seq(std::max(dropped.find_last(), 0)), [&](int dimension) {
    return !dropped[dimension] &&
           (sizes[dimension] == 1 || ShapedType::isDynamic(sizes[dimension]));
  });
}

/// One group for each kept dimension.
static SmallVector<ReassociationIndices> getReassociation(const llvm::SmallBitVector &dropped) {
  SmallVector<ReassociationIndices> groups(1);
  for (const int dimension : llvm::seq(int(dropped.size()))) {
    if (!dropped[dimension] && dimension != dropped.find_first_unset())
      groups.emplace_back();
    groups.back().push_back(dimension);
  }
  return groups;
}

static void rewriteExtraction(tensor::ExtractSliceOp slice) {
  const llvm::SmallBitVector dropped = slice.getDroppedDims();
  if (!isAmbiguous(slice.getStaticSizes(), dropped))
    return;
  ImplicitLocOpBuilder builder(slice.getLoc(), slice->getBlock(), ++slice->getIterator());
  const RankedTensorType reducedType = slice.getType();
  slice.getResult().setType(reducedType.clone(slice.getStaticSizes()));
  auto collapse =
      tensor::CollapseShapeOp::create(builder, reducedType, slice, getReassociation(dropped));
  slice.getResult().replaceAllUsesExcept(collapse, collapse);
}

template <typename InsertOp>
static void rewriteInsertion(InsertOp slice, Operation *insertionPoint) {
  const llvm::SmallBitVector dropped = slice.getDroppedDims();
  if (!isAmbiguous(slice.getStaticSizes(), dropped))
    return;
  ImplicitLocOpBuilder builder(slice.getLoc(), insertionPoint);
  slice.getSourceMutable().assign(tensor::ExpandShapeOp::create(
      builder, slice.getSourceType().clone(slice.getStaticSizes()), slice.getSource(),
      getReassociation(dropped), slice.getMixedSizes()));
}

/// Upstream gives an iteration argument the static shape of its initial value, even if the body
/// yields another shape. It cannot see that shape through a copy.
static void hideInitialShapes(scf::ForOp loop) {
  OpBuilder builder(loop);
  for (OpOperand &init : loop.getInitArgsMutable()) {
    const auto type = dyn_cast<RankedTensorType>(init.get().getType());
    if (!type || type.hasStaticShape())
      continue;
    Value yielded = loop.getTiedLoopYieldedValue(loop.getTiedLoopRegionIterArg(&init))->get();
    while (auto op = yielded.getDefiningOp<DestinationStyleOpInterface>())
      yielded = op.getTiedOpOperand(cast<OpResult>(yielded))->get();
    if (yielded != loop.getTiedLoopRegionIterArg(&init))
      init.set(bufferization::AllocTensorOp::create(builder, loop.getLoc(), type, ValueRange(),
                                                    init.get()));
  }
}

namespace {

struct DisambiguateShapesPass : impl::DisambiguateShapesPassBase<DisambiguateShapesPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<bufferization::BufferizationDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      llvm::TypeSwitch<Operation *>(op)
          .Case<tensor::ExtractSliceOp>(rewriteExtraction)
          .Case([&](tensor::InsertSliceOp slice) { rewriteInsertion(slice, op); })
          .Case([&](tensor::ParallelInsertSliceOp slice) {
            rewriteInsertion(slice, op->getParentOp());
          })
          .Case<scf::ForOp>(hideInitialShapes);
    });
  }
};

} // namespace
} // namespace mlir::sennit
