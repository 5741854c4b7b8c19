// Expands exp, tanh, erf and log of f32 into polynomials, which vectorize, unlike libm calls.
//
// Each has a relative error under 1e-6, or 1 ulp for subnormal results. Upstream's
// approximations clamp their arguments, and lose that accuracy near zero and at the range limits.
#include "Conversion/ExpandPowers.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Passes.h"

#include <cmath>

namespace mlir::sennit {
#define GEN_PASS_DECL_APPROXIMATEMATHPASS
#define GEN_PASS_DEF_APPROXIMATEMATHPASS
#include "sennit/ConversionPasses.h.inc"

namespace {

using Predicate = arith::CmpFPredicate;

/// Builds arithmetic on f32 scalars or vectors of one shape.
class ApproximationBuilder : public ImplicitLocOpBuilder {
public:
  explicit ApproximationBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op), floatType(getShapedType(op, getF32Type())),
        integerType(getShapedType(op, getI32Type())) {}

  Value createExp(Value x) {
    // These lanes give zero. They compute exp(0), because underflow is slow on x86.
    const Value underflows = compare(Predicate::OLT, x, -104);
    const auto [binaryExponent, remainder] =
        reduceRange(clampAbove(select(underflows, createFloat(0), x), 89));
    // In two steps, since 2^binaryExponent alone may be out of range when the result is not.
    const Value half = arith::ShRSIOp::create(*this, binaryExponent, createInteger(1));
    const Value scaled =
        multiply(multiply(add(remainder, createFloat(1)), createPowerOfTwo(half)),
                 createPowerOfTwo(arith::SubIOp::create(*this, binaryExponent, half)));
    return select(underflows, createFloat(0), scaled);
  }

  /// With e = exp(2|x|) - 1, which has no cancellation near zero, tanh |x| = e / (e + 2).
  Value createTanh(Value x) {
    const Value magnitude = clampAbove(math::AbsFOp::create(*this, x), 10);
    const auto [binaryExponent, remainder] = reduceRange(add(magnitude, magnitude));
    const Value scale = createPowerOfTwo(binaryExponent);
    const Value expMinusOne = multiplyAdd(remainder, scale, add(scale, createFloat(-1)));
    return math::CopySignOp::create(*this, divide(expMinusOne, add(expMinusOne, createFloat(2))),
                                    x);
  }

  /// erf x = tanh(x p(x^2)), where p is a minimax fit of the relative error of erf on [0, 4].
  Value createErf(Value x) {
    const Value magnitude = clampAbove(math::AbsFOp::create(*this, x), 4);
    const Value slope = evaluatePolynomial(multiply(magnitude, magnitude),
                                           {1.12837923, 0.102769054, -1.91830753e-4, -6.19784696e-4,
                                            8.76373451e-5, -5.66847893e-6, 1.41852425e-7});
    return math::CopySignOp::create(*this, createTanh(multiply(magnitude, slope)), x);
  }

  /// With x = 2^n m and m near 1, log m = 2 atanh s for s = (m - 1) / (m + 1).
  Value createLog(Value x) {
    const Value isSubnormal = compare(Predicate::OLT, x, 0x1p-126);
    const Value normal = multiply(x, select(isSubnormal, createFloat(0x1p23), createFloat(1)));
    const Value bits = arith::BitcastOp::create(*this, integerType, normal);
    const Value binaryExponent = arith::ShRSIOp::create(
        *this,
        arith::SubIOp::create(*this, bits,
                              createInteger(llvm::bit_cast<int32_t>(float(M_SQRT1_2)))),
        createInteger(fractionBits));
    const Value m = arith::BitcastOp::create(
        *this, floatType, arith::SubIOp::create(*this, bits, shiftToExponentField(binaryExponent)));
    const Value s = divide(add(m, createFloat(-1)), add(m, createFloat(1)));
    const Value series = evaluatePolynomial(multiply(s, s), {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9});
    const Value exponent = add(arith::SIToFPOp::create(*this, floatType, binaryExponent),
                               select(isSubnormal, createFloat(-23), createFloat(0)));
    Value result = multiplyAdd(exponent, createFloat(M_LN2), multiply(s, series));
    result = select(compare(Predicate::OEQ, x, INFINITY), x, result);
    result = select(compare(Predicate::OEQ, x, 0), createFloat(-INFINITY), result);
    return select(compare(Predicate::ULT, x, 0), createFloat(NAN), result);
  }

  Type floatType;

private:
  static constexpr int32_t fractionBits = 23;

  static Type getShapedType(Operation *op, Type element) {
    auto vector = dyn_cast<VectorType>(op->getResultTypes()[0]);
    return vector ? Type(vector.clone(element)) : element;
  }

  /// The integer n and the small r for which exp x = 2^n (1 + r).
  std::pair<Value, Value> reduceRange(Value x) {
    // A sum of this magnitude has no fraction bits, and holds the rounded quotient in its low bits.
    constexpr float shift = 0x1.8p23;
    const Value shifted = multiplyAdd(x, createFloat(M_LOG2E), createFloat(shift));
    const Value quotient = add(shifted, createFloat(-shift));
    // The high part of log 2 has so few bits that its product is exact.
    constexpr double high = 0x1.62e4p-1;
    const Value reduced = multiplyAdd(quotient, createFloat(high - M_LN2),
                                      multiplyAdd(quotient, createFloat(-high), x));
    const Value series =
        evaluatePolynomial(reduced, {1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040});
    return {arith::SubIOp::create(*this, arith::BitcastOp::create(*this, integerType, shifted),
                                  createInteger(llvm::bit_cast<int32_t>(shift))),
            multiply(reduced, series)};
  }

  Value shiftToExponentField(Value binaryExponent) {
    return arith::ShLIOp::create(*this, binaryExponent, createInteger(fractionBits));
  }
  Value createPowerOfTwo(Value binaryExponent) {
    return arith::BitcastOp::create(
        *this, floatType,
        shiftToExponentField(arith::AddIOp::create(*this, binaryExponent, createInteger(127))));
  }

  /// The coefficients start with the constant term.
  Value evaluatePolynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = createFloat(coefficients.back());
    for (const double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = multiplyAdd(sum, x, createFloat(coefficient));
    return sum;
  }

  Value createConstant(Type type, TypedAttr scalar) {
    if (const auto vector = dyn_cast<VectorType>(type))
      return arith::ConstantOp::create(*this, DenseElementsAttr::get(vector, Attribute(scalar)));
    return arith::ConstantOp::create(*this, scalar);
  }
  Value createFloat(double value) {
    return createConstant(floatType, getF32FloatAttr(float(value)));
  }
  Value createInteger(int32_t value) {
    return createConstant(integerType, getI32IntegerAttr(value));
  }

  Value add(Value a, Value b) { return arith::AddFOp::create(*this, a, b); }
  Value multiply(Value a, Value b) { return arith::MulFOp::create(*this, a, b); }
  Value divide(Value a, Value b) { return arith::DivFOp::create(*this, a, b); }
  /// Fused if the CPU has FMA. The error bounds hold in both cases.
  Value multiplyAdd(Value a, Value b, Value c) { return LLVM::FMulAddOp::create(*this, a, b, c); }
  Value select(Value condition, Value a, Value b) {
    return arith::SelectOp::create(*this, condition, a, b);
  }
  Value compare(Predicate predicate, Value x, double bound) {
    return arith::CmpFOp::create(*this, predicate, x, createFloat(bound));
  }
  /// NaN stays NaN.
  Value clampAbove(Value x, double bound) {
    return select(compare(Predicate::OGT, x, bound), createFloat(bound), x);
  }

  Type integerType;
};

} // namespace

static void replaceByApproximation(Operation *op, Value (ApproximationBuilder::*function)(Value)) {
  const Type type = op->getResultTypes()[0];
  const Type element = getElementTypeOrSelf(type);
  if (isa<TensorType>(type) || (!element.isF32() && !element.isF16()))
    return;
  ApproximationBuilder builder(op);
  Value value = op->getOperand(0);
  if (element.isF16())
    value = arith::ExtFOp::create(builder, builder.floatType, value);
  value = (builder.*function)(value);
  if (element.isF16())
    value = arith::TruncFOp::create(builder, type, value);
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

namespace {

struct ApproximateMathPass : impl::ApproximateMathPassBase<ApproximateMathPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<math::ExpOp>(op))
        replaceByApproximation(op, &ApproximationBuilder::createExp);
      else if (isa<math::TanhOp>(op))
        replaceByApproximation(op, &ApproximationBuilder::createTanh);
      else if (isa<math::ErfOp>(op))
        replaceByApproximation(op, &ApproximationBuilder::createErf);
      else if (isa<math::LogOp>(op))
        replaceByApproximation(op, &ApproximationBuilder::createLog);
      else if (isa<math::PowFOp, math::FPowIOp, math::IPowIOp>(op))
        expandConstantPower(op);
    });
  }
};

} // namespace
} // namespace mlir::sennit
