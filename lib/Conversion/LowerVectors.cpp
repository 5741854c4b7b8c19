// Lowers the vector ops of a schedule to those that the LLVM dialect supports.
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorTransforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_LOWERVECTORSPASS
#define GEN_PASS_DEF_LOWERVECTORSPASS
#include "sennit/ConversionPasses.h.inc"

static void addArithmeticPatterns(RewritePatternSet &patterns) {
  vector::populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  vector::populateVectorContractLoweringPatterns(patterns,
                                                 vector::VectorContractLowering::OuterProduct);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerParallel);
  vector::populateVectorTransferPermutationMapLoweringPatterns(patterns);
}

/// A contiguous tile of any rank becomes one load.
static void addFlatteningPatterns(RewritePatternSet &patterns) {
  vector::populateFlattenVectorTransferPatterns(patterns);
}

static void addUnrollingPatterns(RewritePatternSet &patterns) {
  populateVectorToSCFConversionPatterns(patterns, VectorTransferToSCFOptions().enableFullUnroll());
}

static void addLeafPatterns(RewritePatternSet &patterns) {
  vector::populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  vector::populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/false);
  vector::populateVectorMaskOpLoweringPatterns(patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorBitCastLoweringPatterns(patterns);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorTransposeLoweringPatterns(patterns,
                                                  vector::VectorTransposeLowering::EltWise);
  vector::populateVectorGatherLoweringPatterns(patterns);
  vector::populateVectorStepLoweringPatterns(patterns);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  vector::populateVectorRankReducingFMAPattern(patterns);
}

namespace {

struct LowerVectorsPass : impl::LowerVectorsPassBase<LowerVectorsPass> {
  void runOnOperation() override {
    const auto findVector = [](Operation *op) {
      return isa_and_present<vector::VectorDialect>(op->getDialect()) ? WalkResult::interrupt()
                                                                      : WalkResult::advance();
    };
    if (!getOperation().walk(findVector).wasInterrupted())
      return;
    for (const auto addPatterns :
         {addArithmeticPatterns, addFlatteningPatterns, addUnrollingPatterns, addLeafPatterns}) {
      RewritePatternSet patterns(&getContext());
      addPatterns(patterns);
      (void)applyPatternsGreedily(getOperation(), std::move(patterns));
    }
  }
};

} // namespace
} // namespace mlir::sennit
