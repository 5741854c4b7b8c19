// Rewrites the ops whose values upstream's folders and canonicalizations would change.
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_GUARDFOLDSPASS
#define GEN_PASS_DEF_GUARDFOLDSPASS
#include "sennit/ConversionPasses.h.inc"

/// Builds the value that replaces the result of `op`, which is on scalars or vectors.
using Guard = Value (*)(ImplicitLocOpBuilder &builder, Operation *op);

static Type replaceElementType(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? Type(vector.clone(element)) : element;
}

/// Upstream cancels a cast from index against the cast back, even if the first one truncates. So
/// the truncation becomes an op of its own.
static Value guardIndexTruncation(ImplicitLocOpBuilder &builder, Operation *cast) {
  const Type type = cast->getResultTypes()[0];
  const Value widened = arith::IndexCastOp::create(
      builder, replaceElementType(type, builder.getI64Type()), cast->getOperand(0));
  return arith::TruncIOp::create(builder, type, widened);
}

/// Upstream merges a conversion to a float with a later arith.truncf, which drops a rounding. The
/// conversion never gives -0, so adding +0 hides it and keeps its value.
static Value guardIntegerRounding(ImplicitLocOpBuilder &builder, Operation *cast) {
  const Value converted = builder.clone(*cast)->getResult(0);
  const Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(converted.getType()));
  return arith::AddFOp::create(builder, converted, zero);
}

/// Upstream folds the extension of E8M0's NaN, the byte 255, to infinity. So the extension gets the
/// byte 254 instead, and its result is discarded.
static Value guardScaleExtension(ImplicitLocOpBuilder &builder, Operation *cast) {
  const Value scale = cast->getOperand(0);
  const Type type = cast->getResultTypes()[0];
  const Type byteType = replaceElementType(type, builder.getI8Type());
  const Value byte = arith::BitcastOp::create(builder, byteType, scale);
  const Value maxByte =
      createScalarOrSplatConstant(builder, cast->getLoc(), byteType, APInt(8, UINT8_MAX - 1));
  const Value finiteScale = arith::BitcastOp::create(
      builder, scale.getType(), arith::MinUIOp::create(builder, byte, maxByte));
  const Value extended = arith::ExtFOp::create(builder, type, finiteScale);
  const Value isNaN = arith::CmpIOp::create(builder, arith::CmpIPredicate::ugt, byte, maxByte);
  const Value nan = createScalarOrSplatConstant(
      builder, cast->getLoc(), type,
      APFloat::getQNaN(llvm::cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics()));
  return arith::SelectOp::create(builder, isNaN, nan, extended);
}

/// Upstream folds atan2 of two zeros to NaN. A 1 with the sign of the zero x gives libm's result.
static Value guardAtan2(ImplicitLocOpBuilder &builder, Operation *op) {
  const Value y = op->getOperand(0);
  const Value x = op->getOperand(1);
  const Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(x.getType()));
  const Value one = arith::ConstantOp::create(builder, builder.getOneAttr(x.getType()));
  const Value isYZero = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, y, zero);
  const Value isXZero = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, x, zero);
  const Value isOrigin = arith::AndIOp::create(builder, isYZero, isXZero);
  const Value unit = math::CopySignOp::create(builder, one, x);
  return math::Atan2Op::create(builder, y, arith::SelectOp::create(builder, isOrigin, unit, x));
}

/// Null if `op` needs no guard.
static Guard findGuard(Operation *op) {
  if (!isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::SIToFPOp, arith::UIToFPOp,
           arith::ExtFOp, math::Atan2Op>(op) ||
      isa<BaseMemRefType, UnrankedTensorType>(op->getResultTypes()[0]))
    return nullptr;
  const Type source = getElementTypeOrSelf(op->getOperand(0));
  const Type target = getElementTypeOrSelf(op->getResult(0));
  if (isa<math::Atan2Op>(op))
    return isa<Float8E8M0FNUType>(source) ? nullptr : guardAtan2;
  if (source.isIndex())
    return target.getIntOrFloatBitWidth() < 64 ? guardIndexTruncation : nullptr;
  if (isa<Float8E8M0FNUType>(source))
    return guardScaleExtension;
  auto floatType = dyn_cast<FloatType>(target);
  const bool rounds = source.isInteger() && floatType && floatType.getWidth() >= 16 &&
                      source.getIntOrFloatBitWidth() > floatType.getFPMantissaWidth();
  return rounds ? guardIntegerRounding : nullptr;
}

namespace {

struct GuardFoldsPass : impl::GuardFoldsPassBase<GuardFoldsPass> {
  void runOnOperation() override {
    SmallVector<Operation *> tensorOps;
    getOperation().walk([&](Operation *op) {
      if (findGuard(op) && isa<TensorType>(op->getResultTypes()[0]))
        tensorOps.push_back(op);
    });
    RewritePatternSet patterns(&getContext());
    linalg::populateElementwiseToLinalgConversionPatterns(patterns);
    (void)applyOpPatternsGreedily(tensorOps, std::move(patterns),
                                  GreedyRewriteConfig().enableFolding(false).setStrictness(
                                      GreedyRewriteStrictness::ExistingOps));

    getOperation().walk([](Operation *op) {
      const Guard guard = findGuard(op);
      if (!guard || isa<TensorType>(op->getResultTypes()[0]))
        return;
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      op->getResult(0).replaceAllUsesWith(guard(builder, op));
      op->erase();
    });
  }
};

} // namespace
} // namespace mlir::sennit
