// Replaces bf16 and narrower floats, which LLVM lacks or rounds inexactly, by their bit patterns.
#include "Analysis/FloatCodes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_LOWERFLOATSPASS
#define GEN_PASS_DEF_LOWERFLOATSPASS
#include "sennit/ConversionPasses.h.inc"

/// A cast that becomes the identity when the types are replaced.
static Value createTypeCast(ImplicitLocOpBuilder &builder, Value value, Type type) {
  return UnrealizedConversionCastOp::create(builder, type, value).getResult(0);
}

static Value getBitPattern(ImplicitLocOpBuilder &builder, Value value) {
  return isStoredAsInteger(value.getType())
             ? createTypeCast(builder, value, getBitPatternType(cast<FloatType>(value.getType())))
             : createBitPattern(builder, value);
}

static Value widenToF32(ImplicitLocOpBuilder &builder, Value value) {
  if (!isStoredAsInteger(value.getType()))
    return value;
  return decodeFloat(builder, getBitPattern(builder, value), cast<FloatType>(value.getType()));
}

static Value roundToType(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  const auto floatType = cast<FloatType>(type);
  if (!isStoredAsInteger(type) && !(type.isF16() && value.getType().isF64()))
    return convertFloat(builder, value, floatType);
  const Value bits = encodeFloat(builder, value, floatType, Overflow::Native);
  return isStoredAsInteger(type) ? createTypeCast(builder, bits, type)
                                 : createFromBitPattern(builder, bits, type);
}

/// Upstream lowers neither of these. The normal range depends on the type, so the operand cannot be
/// widened first.
static void expandClassTest(Operation *op) {
  if (!isa<math::IsInfOp, math::IsNormalOp>(op))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const Value value = op->getOperand(0);
  const Value isFinite = math::IsFiniteOp::create(builder, value);
  Value result;
  if (isa<math::IsInfOp>(op)) {
    result = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, isFinite,
                                   math::IsNaNOp::create(builder, value));
  } else {
    auto type = cast<FloatType>(getElementTypeOrSelf(value));
    const Value minNormal =
        createScalarOrSplatConstant(builder, op->getLoc(), value.getType(),
                                    APFloat::getSmallestNormalized(type.getFloatSemantics()));
    result = arith::AndIOp::create(builder, isFinite,
                                   arith::CmpFOp::create(builder, arith::CmpFPredicate::OGE,
                                                         math::AbsFOp::create(builder, value),
                                                         minNormal));
  }
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

static bool needsLowering(Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::ConstantOp, arith::SelectOp>(op))
    return false;
  // No CPU rounds f64 to f16 in one step, and not every libgcc does either.
  if (auto truncate = dyn_cast<arith::TruncFOp>(op);
      truncate && truncate.getIn().getType().isF64() && truncate.getType().isF16())
    return true;
  return llvm::any_of(op->getOperandTypes(), isStoredAsInteger) ||
         llvm::any_of(op->getResultTypes(), isStoredAsInteger);
}

static LogicalResult lowerScalarOp(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const Type type = op->getResult(0).getType();
  if (auto truncate = dyn_cast<arith::TruncFOp>(op))
    if (const auto mode = truncate.getRoundingmode();
        mode && mode != arith::RoundingMode::to_nearest_even)
      return op->emitOpError("can round to ") << type << " only to nearest even";

  SmallVector<Value> results;
  if (isa<arith::BitcastOp>(op)) {
    const Value bits = getBitPattern(builder, op->getOperand(0));
    results = {isStoredAsInteger(type) ? createTypeCast(builder, bits, type)
                                       : createFromBitPattern(builder, bits, type)};
  } else if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    results = {roundToType(builder, widenToF32(builder, op->getOperand(0)), type)};
  } else {
    // Rounding twice is harmless from f32 for arithmetic, and from f64 for 32-bit integers.
    const Type computeType = isa<arith::SIToFPOp, arith::UIToFPOp>(op) ? Type(builder.getF64Type())
                                                                       : builder.getF32Type();
    OperationState state(op->getLoc(), op->getName(), {}, {}, op->getAttrs());
    for (const Value operand : op->getOperands())
      state.addOperands(widenToF32(builder, operand));
    for (const Type result : op->getResultTypes())
      state.addTypes(isStoredAsInteger(result) ? computeType : result);
    for (const OpResult result : builder.OpBuilder::create(state)->getResults())
      results.push_back(
          roundToType(builder, result, op->getResultTypes()[result.getResultNumber()]));
  }
  op->replaceAllUsesWith(results);
  op->erase();
  return success();
}

static void replaceTypes(func::FuncOp function) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](FloatType type) -> Type {
    return isStoredAsInteger(type) ? Type(getBitPatternType(type)) : type;
  });
  replacer.addReplacement([](IntegerType type) -> Type {
    return IntegerType::get(type.getContext(), type.getWidth());
  });
  replacer.addReplacement([&](TypedAttr attribute) -> AttrTypeReplacer::ReplaceFnResult<Attribute> {
    const Type type = replacer.replace(attribute.getType());
    Attribute result = attribute;
    if (type == attribute.getType())
      return {{result, WalkResult::skip()}};
    if (const auto scalar = dyn_cast<FloatAttr>(attribute))
      result = IntegerAttr::get(
          type, scalar.getValue().bitcastToAPInt().zext(type.getIntOrFloatBitWidth()));
    else if (const auto dense = dyn_cast<DenseElementsAttr>(attribute))
      result = DenseElementsAttr::getFromRawBuffer(cast<ShapedType>(type), dense.getRawData());
    else if (const auto resource = dyn_cast<DenseResourceElementsAttr>(attribute))
      result = DenseResourceElementsAttr::get(cast<ShapedType>(type), resource.getRawHandle());
    return {{result, WalkResult::skip()}};
  });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  function.walk([](Operation *op) {
    if (isa<UnrealizedConversionCastOp, tensor::BitcastOp>(op) &&
        op->getOperandTypes() == op->getResultTypes()) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  });
}

namespace {

struct LowerFloatsPass : impl::LowerFloatsPassBase<LowerFloatsPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    arith::populateExpandScalingExtTruncPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
    getOperation().walk(expandClassTest);

    const WalkResult result = getOperation().walk([](Operation *op) -> WalkResult {
      return needsLowering(op) ? lowerScalarOp(op) : success();
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    replaceTypes(getOperation());
  }
};

} // namespace
} // namespace mlir::sennit
