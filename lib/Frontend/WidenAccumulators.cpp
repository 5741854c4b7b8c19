// Chooses the type in which each float sum accumulates.
#include "Analysis/Contraction.h"
#include "Analysis/Conventions.h"
#include "Frontend/Accumulators.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_WIDENACCUMULATORSPASS
#define GEN_PASS_DEF_WIDENACCUMULATORSPASS
#include "sennit/FrontendPasses.h.inc"

/// A sequential f32 sum of this many Gaussian terms has a relative error of about 5e-6.
static constexpr int64_t maxF32TermCount = 1 << 16;

/// Whether a result of `op` may sum too many terms for f32. A contraction with a dynamic K sums in
/// f32, as it does in the kernels.
static bool isLongSum(linalg::LinalgOp op) {
  uint64_t termCount = 1;
  for (const auto [size, iterator] :
       llvm::zip_equal(op.getStaticLoopRanges(), op.getIteratorTypesArray())) {
    if (iterator != utils::IteratorType::reduction)
      continue;
    auto generic = dyn_cast<linalg::GenericOp>(op.getOperation());
    if (ShapedType::isStatic(size))
      termCount = llvm::SaturatingMultiply(termCount, uint64_t(size));
    else if (!generic || !Contraction::match(generic))
      return true;
  }
  return termCount > maxF32TermCount;
}

static Type replaceElementType(Type type, Type elementType) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(elementType) : elementType;
}

/// Adds no linalg op, so that a schedule matches the ops of the model as it was written.
static Value convertWithArith(ImplicitLocOpBuilder &builder, Value value, FloatType elementType) {
  const Type type = replaceElementType(value.getType(), elementType);
  if (getElementTypeOrSelf(value).getIntOrFloatBitWidth() > elementType.getWidth())
    return arith::TruncFOp::create(builder, type, value);
  auto fill = value.getDefiningOp<linalg::FillOp>();
  if (!fill || fill.value().getType() != getElementTypeOrSelf(value))
    return builder.createOrFold<arith::ExtFOp>(type, value);
  const Value empty = builder.createOrFold<tensor::CastOp>(
      type, tensor::EmptyOp::create(builder, getShape(builder, value), elementType));
  return linalg::FillOp::create(builder, convertWithArith(builder, fill.value(), elementType),
                                empty)
      .getResult(0);
}

/// Moves the truncation of a sum into its elementwise consumers, which a schedule can then fuse
/// with the sum as it could before.
static void sinkTruncation(arith::TruncFOp truncation) {
  for (OpOperand &use : llvm::make_early_inc_range(truncation->getUses())) {
    auto consumer = dyn_cast<linalg::LinalgOp>(use.getOwner());
    if (!consumer || !consumer.isAllParallelLoops() || !consumer.isDpsInput(&use) ||
        isa<linalg::TransposeOp, linalg::BroadcastOp, linalg::CopyOp>(consumer))
      continue;
    use.set(truncation.getIn());
    BlockArgument element = consumer.getMatchingBlockArgument(&use);
    const Type resultType = element.getType();
    element.setType(getElementTypeOrSelf(truncation.getIn()));
    auto builder = ImplicitLocOpBuilder::atBlockBegin(truncation.getLoc(), consumer.getBlock());
    auto truncated = arith::TruncFOp::create(builder, resultType, element);
    element.replaceAllUsesExcept(truncated, truncated);
  }
}

/// Vector arithmetic on bf16 and narrower floats is rejected by sennit-check-support.
static void widenVectorReduction(Operation *op) {
  if (!isa<vector::ContractionOp, vector::MultiDimReductionOp, vector::ReductionOp, vector::ScanOp>(
          op) ||
      !getElementTypeOrSelf(op->getResult(0)).isF16())
    return;
  Operation *root = isa<vector::MaskOp>(op->getParentOp()) ? op->getParentOp() : op;
  ImplicitLocOpBuilder builder(op->getLoc(), root);
  for (OpOperand &operand : op->getOpOperands())
    if (getElementTypeOrSelf(operand.get()).isF16())
      operand.set(convertWithArith(builder, operand.get(), builder.getF32Type()));
  builder.setInsertionPointAfter(root);
  for (auto [inner, result] : llvm::zip_equal(op->getResults(), root->getResults())) {
    const Type type = replaceElementType(result.getType(), builder.getF32Type());
    inner.setType(type);
    result.setType(type);
    const Value truncated = convertWithArith(builder, result, builder.getF16Type());
    result.replaceAllUsesExcept(truncated, truncated.getDefiningOp());
  }
}

namespace {

struct WidenAccumulatorsPass : impl::WidenAccumulatorsPassBase<WidenAccumulatorsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk(widenVectorReduction);
    SmallVector<linalg::LinalgOp> ops;
    getOperation().walk([&](linalg::LinalgOp op) {
      if (!isa<linalg::GenericOp>(op) || !isElementwise(cast<linalg::GenericOp>(op)))
        ops.push_back(op);
    });
    for (const linalg::LinalgOp op : ops)
      beforeSchedule ? widenForSchedule(op) : widenAccumulators(op, chooseTypes(op));
  }

  AccumulatorTypes chooseTypes(linalg::LinalgOp op) {
    Builder builder(op);
    if (reference)
      return {builder.getF64Type(), builder.getF64Type()};
    const bool needsF64 = !op->hasAttr(scheduledAttribute) && isLongSum(op);
    return {needsF64 ? builder.getF64Type() : builder.getF32Type(), builder.getF32Type()};
  }

  static void widenForSchedule(linalg::LinalgOp op) {
    const FloatType f32 = Float32Type::get(op.getContext());
    SmallVector<arith::TruncFOp> truncations;
    widenAccumulators(op, {f32, f32},
                      [&](ImplicitLocOpBuilder &builder, Value tensor, FloatType elementType) {
                        const Value converted = convertWithArith(builder, tensor, elementType);
                        if (elementType != f32)
                          truncations.push_back(converted.getDefiningOp<arith::TruncFOp>());
                        return converted;
                      });
    llvm::for_each(truncations, sinkTruncation);
  }
};

} // namespace
} // namespace mlir::sennit
