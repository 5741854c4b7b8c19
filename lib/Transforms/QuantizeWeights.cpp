// Quantizes the constant weights of each matmul to an MX format. This is lossy, and opt-in.
#include "Analysis/Constants.h"
#include "Analysis/Generics.h"
#include "sennit/Passes.h"
#include "sennit/quantize.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_QUANTIZEWEIGHTSPASS
#define GEN_PASS_DEF_QUANTIZEWEIGHTSPASS
#include "sennit/TransformsPasses.h.inc"

static Operand quantizeWeights(ImplicitLocOpBuilder &builder, const Operand &weights,
                               sennit_type element) {
  Value source = weights.elements;
  SmallVector<int64_t> shape(weights.getType().getShape());
  if (weights.layout == Layout::kn) {
    auto permutation = llvm::to_vector(llvm::seq(unsigned(shape.size())));
    std::swap(permutation.end()[-1], permutation.end()[-2]);
    std::swap(shape.end()[-1], shape.end()[-2]);
    source =
        createCopy(builder, source, AffineMap::getPermutationMap(permutation, builder.getContext()),
                   getAsIndexOpFoldResult(builder.getContext(), shape));
  }
  const int64_t k = shape.back();
  if (element == SENNIT_E2M1_PAIRS && k % 2 != 0)
    element = SENNIT_E2M1;
  const sennit_format value = sennit_mx_format(element);
  const auto format = FormatAttr::get(builder.getContext(), element, value.scale, value.block_rows,
                                      value.block_depth);
  const auto getByteTensorType = [&](int64_t valuesPerByte) {
    shape.back() = llvm::divideCeilSigned(k, valuesPerByte);
    return RankedTensorType::get(shape, builder.getI8Type());
  };
  return QuantizeOp::create(builder, getByteTensorType(format.getStorageBlock().value_count),
                            getByteTensorType(value.block_depth), source, format)
      .getResultOperand();
}

namespace {

struct QuantizeWeightsPass : impl::QuantizeWeightsPassBase<QuantizeWeightsPass> {
  using Base::Base;

  void runOnOperation() override {
    const sennit_type element = sennit_mx_element(format.c_str());
    if (!element) {
      getOperation().emitError("can quantize weights to " SENNIT_MX_NAMES ", not '")
          << format << "'";
      return signalPassFailure();
    }
    getOperation().walk([&](Operation *op) {
      std::optional<Matmul> matmul = Matmul::match(op);
      if (!matmul || matmul->rhs.scales || !matmul->rhs.getType().hasStaticShape() ||
          !llvm::is_contained({SENNIT_F32, SENNIT_BF16, SENNIT_F16},
                              matmul->rhs.format.getElement()) ||
          !isLoadTimeConstant(matmul->rhs.elements))
        return;
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      matmul->rhs = quantizeWeights(builder, matmul->rhs, element);
      op->getResult(0).replaceAllUsesWith(matmul->build(builder, op->getLoc()));
      op->erase();
    });
  }
};

} // namespace
} // namespace mlir::sennit
