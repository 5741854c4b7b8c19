// Lowers the expansions and reshapes of buffers with dynamic sizes. Upstream's lowering infers an
// expansion's sizes by a division, and crashes if two come from one dimension.
#include "Analysis/IndexBuilder.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_LOWEREXPANSIONSPASS
#define GEN_PASS_DEF_LOWEREXPANSIONSPASS
#include "sennit/ConversionPasses.h.inc"

static void lowerExpansion(memref::ExpandShapeOp expand) {
  const MemRefType type = expand.getResultType();
  if (type.hasStaticShape())
    return;
  IndexBuilder builder(expand);
  // memref.reinterpret_cast needs attributes exactly where its result type is static.
  const auto matchStaticness = [&](OpFoldResult index, int64_t staticValue) {
    return ShapedType::isStatic(staticValue) ? OpFoldResult(builder.getIndexAttr(staticValue))
                                             : builder.toValue(index);
  };
  auto source = memref::ExtractStridedMetadataOp::create(builder, expand.getSrc());
  const auto [staticStrides, staticOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  for (const auto [sourceDimension, group] : llvm::enumerate(expand.getReassociationIndices())) {
    Value stride = source.getStrides()[sourceDimension];
    for (const int64_t dimension : llvm::reverse(group)) {
      strides[dimension] = matchStaticness(stride, staticStrides[dimension]);
      sizes[dimension] = matchStaticness(sizes[dimension], type.getDimSize(dimension));
      stride = arith::MulIOp::create(builder, stride, builder.toValue(sizes[dimension]));
    }
  }
  expand->replaceAllUsesWith(memref::ReinterpretCastOp::create(
      builder, type, source.getBaseBuffer(), matchStaticness(source.getOffset(), staticOffset),
      sizes, strides));
  expand.erase();
}

namespace {

struct LowerExpansionsPass : impl::LowerExpansionsPassBase<LowerExpansionsPass> {
  void runOnOperation() override {
    getOperation().walk(lowerExpansion);
    // The conversion to the LLVM dialect fails on a memref.reshape with a dynamic stride.
    RewritePatternSet patterns(&getContext());
    memref::populateExpandOpsPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
} // namespace mlir::sennit
