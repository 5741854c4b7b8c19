// Fuses the packing of weights with the parameters that they come from, and with their
// quantization.
#include "Analysis/Conventions.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_STREAMWEIGHTSPASS
#define GEN_PASS_DEF_STREAMWEIGHTSPASS
#include "sennit/TransformsPasses.h.inc"

static void streamWeights(PackWeightsOp pack) {
  if (!pack.getResult())
    return;
  Operand source = pack.getRhsOperand();
  FormatAttr quantizeTo;
  ScaleRule rule = ScaleRule::floor;
  if (QuantizeOp quantize = findQuantize(source); quantize && source.layout == Layout::nk) {
    source = quantize.getSourceOperand();
    quantizeTo = quantize.getFormat();
    rule = quantize.getRule();
    auto dequantize = source.elements.getDefiningOp<DequantizeOp>();
    if (dequantize && getElementTypeOrSelf(source.elements).isF32())
      source = dequantize.getSourceOperand();
  }

  SmallVector<Attribute> keys;
  SmallVector<Attribute> signatures;
  const auto emptyKey = StringAttr::get(pack.getContext());
  const auto components = source.getComponents();
  for (const auto [index, component] : llvm::enumerate(components)) {
    if (!component)
      continue;
    auto parameter = component.getDefiningOp<ParameterOp>();
    if (!parameter || parameter.getKey().empty())
      return;
    keys.resize(index, emptyKey);
    keys.push_back(parameter.getKeyAttr());
    if (const Attribute signature = parameter->getAttr(signatureAttribute))
      signatures.push_back(signature);
  }
  // Only the top level of a function runs at load time.
  Block &body = pack->getParentOfType<func::FuncOp>().front();
  ImplicitLocOpBuilder builder(pack.getLoc(), body.findAncestorOpInBlock(*pack));
  auto load = LoadWeightsOp::create(builder, pack.getResult().getType(), builder.getArrayAttr(keys),
                                    source.format, source.layout, quantizeTo, rule);
  if (signatures.size() == keys.size() - llvm::count(keys, emptyKey))
    load->setAttr(signatureAttribute, builder.getArrayAttr(signatures));
  pack->replaceAllUsesWith(load);
}

namespace {

struct StreamWeightsPass : impl::StreamWeightsPassBase<StreamWeightsPass> {
  void runOnOperation() override {
    if (!getOperation().getBody().hasOneBlock())
      return;
    getOperation().walk(streamWeights);
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation().getBody());
  }
};

} // namespace
} // namespace mlir::sennit
