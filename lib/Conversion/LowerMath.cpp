// Lowers math functions to calls of libm, where upstream's LLVM lowering would approximate them.
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_LOWERMATHPASS
#define GEN_PASS_DEF_LOWERMATHPASS
#include "sennit/ConversionPasses.h.inc"

/// Upstream's expansion swaps the bounds.
static LogicalResult expandClamp(math::ClampFOp op, PatternRewriter &rewriter) {
  const Value clampedAbove =
      arith::MinimumFOp::create(rewriter, op.getLoc(), op.getValue(), op.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, clampedAbove, op.getMin());
  return success();
}

/// Upstream would call rsqrtf, which few C libraries have.
static LogicalResult expandRsqrt(math::RsqrtOp op, PatternRewriter &rewriter) {
  const Value one =
      arith::ConstantOp::create(rewriter, op.getLoc(), rewriter.getOneAttr(op.getType()));
  const Value root = LLVM::SqrtOp::create(rewriter, op.getLoc(), op.getOperand());
  rewriter.replaceOpWithNewOp<arith::DivFOp>(op, one, root);
  return success();
}

/// Upstream's expansion treats -0 and +0 as equal, although its folder does not.
template <typename ArithOp, typename IntrinsicOp>
static LogicalResult lowerExtremum(ArithOp op, PatternRewriter &rewriter) {
  if (!LLVM::isCompatibleType(op.getType()))
    return failure();
  rewriter.replaceOpWithNewOp<IntrinsicOp>(op, op.getLhs(), op.getRhs());
  return success();
}

/// Whether LLVM computes `op` exactly, and for a whole vector at once.
static bool isVectorInstruction(Operation *op) {
  return isa<math::AbsFOp, math::CeilOp, math::FloorOp, math::FmaOp, math::RoundEvenOp,
             math::RoundOp, math::SqrtOp, math::TruncOp>(op) &&
         isa<VectorType>(op->getResultTypes()[0]);
}

namespace {

struct LowerMathPass : impl::LowerMathPassBase<LowerMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateMathToLibmConversionPatterns(patterns);
    patterns.add(expandClamp);
    patterns.add(lowerExtremum<arith::MaximumFOp, LLVM::MaximumOp>);
    patterns.add(lowerExtremum<arith::MinimumFOp, LLVM::MinimumOp>);
    patterns.add(expandRsqrt, /*benefit=*/2);
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isa<arith::MaximumFOp, arith::MinimumFOp>(op) ||
          (isa_and_present<math::MathDialect>(op->getDialect()) && !isVectorInstruction(op)))
        ops.push_back(op);
    });
    const auto config =
        GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps);
    if (failed(applyOpPatternsGreedily(ops, std::move(patterns), config)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
