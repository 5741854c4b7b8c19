// Splits each matmul into a pack op for each operand and a multiply of the packed operands.
#include "Analysis/Conventions.h"
#include "Analysis/Initializers.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_PACKPASS
#define GEN_PASS_DEF_PACKPASS
#include "sennit/TransformsPasses.h.inc"

/// The scaled operand that `operand` was dequantized from, if dequantizing to f32 is exact.
static Operand skipDequantize(const Operand &operand) {
  auto dequantize = operand.elements.getDefiningOp<DequantizeOp>();
  if (!dequantize || operand.format.getElement() != SENNIT_F32 || operand.scales ||
      operand.layout != Layout::nk)
    return operand;
  const Operand source = dequantize.getSourceOperand();
  const bool hasOffsets =
      llvm::is_contained({SENNIT_Q4_1, SENNIT_Q5_1, SENNIT_Q2_K, SENNIT_Q4_K, SENNIT_Q5_K},
                         source.format.getElement());
  const bool isInexact = hasOffsets || source.factor || source.format.getScale() == SENNIT_F32 ||
                         sennit_type_bytes(source.format.getElement()) > 2;
  return isInexact ? operand : source;
}

static bool isFunctionArgument(Value value) {
  return isa<BlockArgument>(value) && isa<func::FuncOp>(value.getParentBlock()->getParentOp());
}

/// Creates a pack op and its destination.
template <typename PackOp, typename... Inputs>
static Value createPack(ImplicitLocOpBuilder &builder, Inputs... inputs) {
  const Type type = RankedTensorType::get({ShapedType::kDynamic}, builder.getI8Type());
  auto pack = PackOp::create(builder, type, inputs..., /*init=*/Value());
  IRRewriter rewriter(builder);
  pack.createDestination(rewriter);
  return pack.getResult();
}

static Value packWeights(Operation *matmul, const Operand &rhs) {
  SmallVector<Value> components = llvm::to_vector(rhs.getComponents());
  llvm::erase(components, Value());
  // Components of dynamic shape must stay after the matmul's checks.
  const auto canHoistFrom = [&](Operation *parent) {
    return !parent->hasTrait<OpTrait::IsIsolatedFromAbove>() &&
           llvm::all_of(components, [&](Value component) {
             return cast<ShapedType>(component.getType()).hasStaticShape() &&
                    !parent->isAncestor(component.getParentBlock()->getParentOp());
           });
  };
  Operation *insertionPoint = matmul;
  while (canHoistFrom(insertionPoint->getParentOp()))
    insertionPoint = insertionPoint->getParentOp();
  // Weights that were hoisted out of a loop are reused by each iteration, so they are packed.
  const bool borrow = insertionPoint == matmul && llvm::all_of(components, isFunctionArgument);
  ImplicitLocOpBuilder builder(matmul->getLoc(), insertionPoint);
  return createPack<PackWeightsOp>(builder, rhs.format, rhs.elements, rhs.scales, rhs.factor,
                                   rhs.zeroPoints, rhs.groupIndices, rhs.layout, borrow);
}

static Value packMatmul(Operation *op, const Matmul &matmul, MapMode mode) {
  const Operand rhs = skipDequantize(matmul.rhs);
  const Value weights = packWeights(op, rhs);

  Operand lhs = skipDequantize(matmul.lhs);
  if (lhs.format.isWeightOnly())
    lhs = matmul.lhs;
  FormatAttr quantizeTo;
  ScaleRule rule = ScaleRule::floor;
  if (QuantizeOp quantize = findQuantize(lhs)) {
    lhs = quantize.getSourceOperand();
    quantizeTo = quantize.getFormat();
    rule = quantize.getRule();
  }

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const auto type = cast<RankedTensorType>(matmul.init.getType());
  const bool overwrite = isZeroOrEmpty(matmul.init);
  Value init = matmul.init;
  auto fill = init.getDefiningOp<linalg::FillOp>();
  if (overwrite && fill && fill.output().getDefiningOp<tensor::ExtractSliceOp>()) {
    // A slice is written in place, which saves a copy.
    init = fill.output();
  } else if (overwrite && !init.getDefiningOp<tensor::EmptyOp>()) {
    // The sizes come from the operands, so that the fill has no remaining use.
    SmallVector<Value> sizes;
    const Size shape[] = {matmul.gather ? matmul.getRows() : lhs.getRows(), rhs.getRows()};
    for (const auto [staticSize, size] : llvm::zip_equal(type.getShape(), shape))
      if (ShapedType::isDynamic(staticSize))
        sizes.push_back(tensor::DimOp::create(builder, size.value, size.dimension));
    init = tensor::EmptyOp::create(builder, type, sizes);
  }

  // Block sizes apply to a plan, which matmul_packed does not have.
  const Attribute blockSizes = op->getAttr(blockSizesAttribute);
  if (mode == MapMode::CoreOp && !blockSizes)
    return MatmulPackedOp::create(builder, type, lhs.format, lhs.elements, lhs.scales, lhs.factor,
                                  matmul.counts, matmul.gather, quantizeTo, rule, weights,
                                  overwrite, init)
        .getResult();
  const Value activations = createPack<PackActivationsOp>(
      builder, lhs.format, lhs.elements, lhs.scales, lhs.factor, matmul.counts, matmul.gather,
      quantizeTo, rule, rhs.format, /*borrow=*/Value());
  auto multiply = MultiplyOp::create(builder, type, activations, weights, ValueRange(),
                                     ValueRange(), overwrite, init);
  if (blockSizes)
    multiply->setAttr(blockSizesAttribute, blockSizes);
  return multiply.getResult();
}

namespace {

struct PackPass : impl::PackPassBase<PackPass> {
  using Base::Base;

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *op) {
      if (const std::optional<Matmul> matmul = Matmul::match(op))
        rewriter.replaceOp(op, packMatmul(op, *matmul, mode));
    });
    (void)runRegionDCE(rewriter, getOperation().getBody());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, getOperation());
  }
};

} // namespace
} // namespace mlir::sennit
