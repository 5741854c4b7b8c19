// Expands powers with constant exponents. Upstream's algebraic simplification is not used, because
// its square roots are wrong for -0 and -infinity, and it rounds each step to a narrow type.
#include "Conversion/ExpandPowers.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Passes.h"

#include <cmath>

namespace mlir::sennit {

/// Up to this exponent, the roundings in f32 add up to a relative error under 1e-6.
static constexpr double maxIntegerExponent = 8;

static std::optional<double> matchExponent(Value exponent) {
  if (auto broadcast = exponent.getDefiningOp<vector::BroadcastOp>())
    exponent = broadcast.getSource();
  if (APFloat number(0.0); matchPattern(exponent, m_ConstantFloat(&number)))
    return FloatAttr::getValueAsDouble(number);
  if (APInt integer; matchPattern(exponent, m_ConstantInt(&integer)))
    return integer.signedRoundToDouble();
  return std::nullopt;
}

static Value createIntegerPower(ImplicitLocOpBuilder &builder, Value base, int exponent) {
  const auto createOne = [&]() -> Value {
    return arith::ConstantOp::create(builder, builder.getOneAttr(base.getType()));
  };
  if (exponent == 0)
    return createOne();
  // The reciprocal comes first, because the positive power may overflow.
  if (exponent < 0)
    return createIntegerPower(builder, arith::DivFOp::create(builder, createOne(), base),
                              -exponent);
  if (exponent == 1)
    return base;
  const auto multiply = [&](Value lhs, Value rhs) -> Value {
    if (isa<FloatType>(getElementTypeOrSelf(base)))
      return arith::MulFOp::create(builder, lhs, rhs);
    return arith::MulIOp::create(builder, lhs, rhs);
  };
  const Value half = createIntegerPower(builder, base, exponent / 2);
  const Value square = multiply(half, half);
  return exponent % 2 == 0 ? square : multiply(square, base);
}

/// pow(base, 0.5), which is +0 for -0 and +infinity for -infinity.
static Value createHalfPower(ImplicitLocOpBuilder &builder, Value base) {
  auto element = cast<FloatType>(getElementTypeOrSelf(base));
  const Value negativeInfinity =
      createScalarOrSplatConstant(builder, builder.getLoc(), base.getType(),
                                  APFloat::getInf(element.getFloatSemantics(), /*Negative=*/true));
  const Value isNegativeInfinity =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, base, negativeInfinity);
  const Value root = math::SqrtOp::create(builder, base);
  return math::AbsFOp::create(builder,
                              arith::SelectOp::create(builder, isNegativeInfinity, base, root));
}

static Value createPower(ImplicitLocOpBuilder &builder, Value base, double exponent) {
  if (exponent == std::trunc(exponent))
    return createIntegerPower(builder, base, int(exponent));
  const Value root = createHalfPower(builder, base);
  if (exponent == 0.75)
    return arith::MulFOp::create(builder, root, math::SqrtOp::create(builder, root));
  return createIntegerPower(builder, root, int(2 * exponent));
}

void expandConstantPower(Operation *op) {
  const Type type = op->getResultTypes()[0];
  const Type element = getElementTypeOrSelf(type);
  const std::optional<double> exponent = matchExponent(op->getOperand(1));
  if (!exponent || isa<TensorType>(type) || (!isa<FloatType>(element) && *exponent < 0))
    return;
  const bool isSmallInteger =
      *exponent == std::trunc(*exponent) && std::abs(*exponent) <= maxIntegerExponent;
  if (!isSmallInteger && !llvm::is_contained({0.5, -0.5, 0.75}, *exponent))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value value = op->getOperand(0);
  if (element.isF16()) {
    auto vector = dyn_cast<VectorType>(type);
    const Type f32 = builder.getF32Type();
    value = arith::ExtFOp::create(builder, vector ? Type(vector.clone(f32)) : f32, value);
  }
  value = createPower(builder, value, *exponent);
  if (element.isF16())
    value = arith::TruncFOp::create(builder, type, value);
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

} // namespace mlir::sennit
