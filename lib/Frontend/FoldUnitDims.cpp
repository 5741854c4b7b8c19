// Applies upstream's folding of unit dimensions, except to scheduled loops and to the ops that it
// would miscompile.
#include "Analysis/Generics.h"
#include "Frontend/Accumulators.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_FOLDUNITDIMSPASS
#define GEN_PASS_DEF_FOLDUNITDIMSPASS
#include "sennit/FrontendPasses.h.inc"

/// Upstream drops the init elements that an op does not write, and takes the dynamic size of a
/// result along a loop of one iteration to be zero.
static bool canFold(linalg::GenericOp op) {
  if (!coversResults(op))
    return false;
  const SmallVector<int64_t> loops = op.getStaticLoopRanges();
  for (OpOperand &init : op.getDpsInitsMutable())
    for (const auto [size, tripCount] :
         llvm::zip_equal(op.getShape(&init),
                         applyPermutationMap<int64_t>(op.getMatchingIndexingMap(&init), loops)))
      if (ShapedType::isDynamic(size) && tripCount == 1)
        return false;
  return true;
}

/// An op whose reduction loops all have one iteration is about to become elementwise, and would
/// then round its product and its sum separately.
static void widenUnitReductions(func::FuncOp function) {
  SmallVector<linalg::GenericOp> ops;
  function.walk([&](linalg::GenericOp op) {
    SmallVector<unsigned> loops;
    op.getReductionDims(loops);
    if (!loops.empty() &&
        llvm::all_of(loops, [&](unsigned loop) { return op.getStaticLoopRanges()[loop] == 1; }))
      ops.push_back(op);
  });
  const FloatType f32 = Float32Type::get(function.getContext());
  for (const linalg::GenericOp op : ops)
    widenAccumulators(op, {f32, f32});
}

namespace {

/// Applies a set of patterns to the ops that can be folded and are outside `excluded`.
class FilteredPatterns : public RewritePattern {
public:
  FilteredPatterns(MLIRContext *context, FrozenRewritePatternSet patterns,
                   const DenseSet<Operation *> &excluded)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/1, context), patterns(std::move(patterns)),
        applicator(this->patterns), excluded(excluded) {
    applicator.applyDefaultCostModel();
  }

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && !canFold(generic))
      return failure();
    for (Operation *ancestor = op; ancestor; ancestor = ancestor->getParentOp())
      if (excluded.contains(ancestor))
        return failure();
    return applicator.matchAndRewrite(op, rewriter);
  }

private:
  FrozenRewritePatternSet patterns;
  mutable PatternApplicator applicator;
  const DenseSet<Operation *> &excluded;
};

struct FoldUnitDimsPass : impl::FoldUnitDimsPassBase<FoldUnitDimsPass> {
  void runOnOperation() override {
    MLIRContext *context = &getContext();
    widenUnitReductions(getOperation());
    DenseSet<Operation *> scheduled;
    for (Operation &op : getOperation().getOps())
      if (containsScheduledOps(&op))
        scheduled.insert(&op);
    const auto excludeScheduled = [&](RewritePatternSet patterns) -> FrozenRewritePatternSet {
      return RewritePatternSet(
          context, std::make_unique<FilteredPatterns>(context, std::move(patterns), scheduled));
    };

    linalg::ControlDropUnitDims options;
    RewritePatternSet foldPatterns(context);
    linalg::populateFoldUnitExtentDimsPatterns(foldPatterns, options);
    walkAndApplyPatterns(getOperation(), excludeScheduled(std::move(foldPatterns)));
    RewritePatternSet cleanupPatterns(context);
    linalg::populateMoveInitOperandsToInputPattern(cleanupPatterns);
    linalg::populateFoldUnitExtentDimsCanonicalizationPatterns(cleanupPatterns, options);
    (void)applyPatternsGreedily(getOperation(), excludeScheduled(std::move(cleanupPatterns)));
  }
};

} // namespace
} // namespace mlir::sennit
