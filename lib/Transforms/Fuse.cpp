// Fuses elementwise ops into their consumers, wherever that computes nothing twice.
// Generics.cpp gives the reasons for using inlineProducers, not upstream's elementwise fusion.
#include "Analysis/Generics.h"
#include "Transforms/FusePadding.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_FUSEPASS
#define GEN_PASS_DEF_FUSEPASS
#include "sennit/TransformsPasses.h.inc"

using linalg::GenericOp;

/// For each op, the op that it will be fused into.
using Roots = DenseMap<Operation *, Operation *>;

/// An op is fused into its users if they all have the same root, and read each of its elements
/// once.
static Operation *findRoot(GenericOp op, const Roots &roots) {
  if (!isElementwise(op) || op->use_empty())
    return op;
  Operation *root = roots.lookup(*op->user_begin());
  for (OpOperand &use : op->getUses()) {
    auto user = dyn_cast<GenericOp>(use.getOwner());
    if (!user || user->getBlock() != op->getBlock() || roots.lookup(user) != root ||
        !user.isDpsInput(&use) || !user.getMatchingIndexingMap(&use).isPermutation())
      return op;
  }
  return root;
}

static SmallVector<GenericOp> collectGenerics(func::FuncOp function) {
  SmallVector<GenericOp> ops;
  function.walk([&](GenericOp op) { ops.push_back(op); });
  return ops;
}

static void fuseGroups(func::FuncOp function) {
  SmallVector<GenericOp> ops = collectGenerics(function);
  Roots roots;
  for (const GenericOp op : llvm::reverse(ops)) {
    Operation *root = findRoot(op, roots);
    roots[op] = root;
  }
  llvm::erase_if(ops, [&](GenericOp op) { return roots.lookup(op) != op; });
  // In reverse order, so that each producer that is looked up is still one of the original ops.
  for (const GenericOp root : llvm::reverse(ops))
    inlineProducers(root, [&](GenericOp producer) { return roots.lookup(producer) == root; });
}

/// Whether `use` reads the result of a multiply, or of its epilogue, through an expand_shape.
static bool readsExpandedMultiply(OpOperand *use) {
  auto expand = use->get().getDefiningOp<tensor::ExpandShapeOp>();
  auto user = dyn_cast<GenericOp>(use->getOwner());
  if (!expand || !expand->hasOneUse() || !user || !isElementwise(user) || !isMemoryEffectFree(user))
    return false;
  const auto isMultiply = [](Value value) { return value.getDefiningOp<MultiplyOp>() != nullptr; };
  auto epilogue = expand.getSrc().getDefiningOp<GenericOp>();
  return isMultiply(expand.getSrc()) ||
         (epilogue && llvm::any_of(epilogue.getInputs(), isMultiply));
}

namespace {

struct FusePass : impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    const func::FuncOp function = getOperation();
    for (const GenericOp op : collectGenerics(function))
      inlineProducers(op, isWideningCopy);
    fuseGroups(function);

    // Collapse a consumer that reads the rows of a multiply as several dimensions.
    RewritePatternSet patterns(&getContext());
    linalg::populateFoldReshapeOpsByCollapsingPatterns(patterns, readsExpandedMultiply);
    linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
    tensor::CollapseShapeOp::getCanonicalizationPatterns(patterns, &getContext());
    tensor::DimOp::getCanonicalizationPatterns(patterns, &getContext());
    tensor::populateFoldTensorEmptyPatterns(patterns);
    (void)applyPatternsGreedily(function, std::move(patterns));
    fuseGroups(function);
    getOperation().walk(fusePadding);
  }
};

} // namespace
} // namespace mlir::sennit
