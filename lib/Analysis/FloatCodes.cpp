// Decodes narrow floats by tables from APFloat, and encodes them by arithmetic in f64.
#include "Analysis/FloatCodes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::sennit {

using namespace arith;

static constexpr int64_t doubleFractionBits = 52;
static constexpr int64_t doubleBias = 1023;

Value getInteger(ImplicitLocOpBuilder &builder, int64_t value, unsigned width) {
  const APInt bits(width, value, /*isSigned=*/false, /*implicitTrunc=*/true);
  return ConstantOp::create(builder, builder.getIntegerAttr(builder.getIntegerType(width), bits));
}

Value getDouble(ImplicitLocOpBuilder &builder, double value) {
  return ConstantOp::create(builder, builder.getF64FloatAttr(value));
}

IntegerType getBitPatternType(FloatType type) {
  return IntegerType::get(type.getContext(), std::max(type.getWidth(), 8U));
}

static Value resizeInteger(ImplicitLocOpBuilder &builder, Value value, unsigned width) {
  const unsigned sourceWidth = value.getType().getIntOrFloatBitWidth();
  if (sourceWidth < width)
    return ExtUIOp::create(builder, builder.getIntegerType(width), value);
  return sourceWidth > width ? TruncIOp::create(builder, builder.getIntegerType(width), value)
                             : value;
}

/// Changes the type but not the width. The arith dialect has no op that changes signedness.
static Value reinterpretBits(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (type.isInteger() && value.getType().isInteger())
    return UnrealizedConversionCastOp::create(builder, type, value).getResult(0);
  return BitcastOp::create(builder, type, value);
}

Value createBitPattern(ImplicitLocOpBuilder &builder, Value value) {
  const unsigned width = value.getType().getIntOrFloatBitWidth();
  return resizeInteger(builder, reinterpretBits(builder, value, builder.getIntegerType(width)),
                       std::max(width, 8U));
}

Value createFromBitPattern(ImplicitLocOpBuilder &builder, Value code, Type type) {
  return reinterpretBits(builder, resizeInteger(builder, code, type.getIntOrFloatBitWidth()), type);
}

Value convertFloat(ImplicitLocOpBuilder &builder, Value value, FloatType type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() < type.getWidth())
    return ExtFOp::create(builder, type, value);
  return TruncFOp::create(builder, type, value);
}

Value decodeFloat(ImplicitLocOpBuilder &builder, Value code, FloatType type) {
  if (type.isBF16()) {
    const Value bits = resizeInteger(builder, code, 32);
    return createFromBitPattern(builder, ShLIOp::create(builder, bits, getInteger(builder, 16, 32)),
                                builder.getF32Type());
  }
  std::array<float, 256> values;
  for (const auto [byte, value] : llvm::enumerate(values)) {
    const APFloat number(type.getFloatSemantics(), APInt(8, byte).trunc(type.getWidth()));
    // APFloat converts the NaN of E8M0 to infinity.
    value = number.isNaN() ? NAN : number.convertToFloat();
  }
  const auto tableType = RankedTensorType::get({values.size()}, builder.getF32Type());
  const Value table =
      ConstantOp::create(builder, DenseElementsAttr::get(tableType, ArrayRef(values)));
  const Value index = IndexCastUIOp::create(builder, builder.getIndexType(), code);
  return tensor::ExtractOp::create(builder, table, index);
}

Value getExponent(ImplicitLocOpBuilder &builder, Value magnitude) {
  const Value field = ShRUIOp::create(builder, createBitPattern(builder, magnitude),
                                      getInteger(builder, doubleFractionBits));
  return SubIOp::create(builder, field, getInteger(builder, doubleBias));
}

Value getPowerOfTwo(ImplicitLocOpBuilder &builder, Value exponent) {
  const Value field = AddIOp::create(builder, exponent, getInteger(builder, doubleBias));
  return createFromBitPattern(
      builder, ShLIOp::create(builder, field, getInteger(builder, doubleFractionBits)),
      builder.getF64Type());
}

Value roundToInteger(ImplicitLocOpBuilder &builder, Value value, Type type) {
  // A sum of this magnitude has no fraction bits, so the addition rounds to an integer.
  const Value shift = getDouble(builder, 0x1.8p52);
  return FPToSIOp::create(builder, type,
                          SubFOp::create(builder, AddFOp::create(builder, value, shift), shift));
}

static Value isNaN(ImplicitLocOpBuilder &builder, Value value) {
  return CmpFOp::create(builder, CmpFPredicate::UNO, value, value);
}

/// bf16 is the upper half of f32, which makes this common case cheap.
static Value encodeBFloat16(ImplicitLocOpBuilder &builder, Value value) {
  const auto createConstant = [&](int64_t number) { return getInteger(builder, number, 32); };
  const Value bits = createBitPattern(builder, value);
  const Value upper = ShRUIOp::create(builder, bits, createConstant(16));
  const Value bias = AddIOp::create(builder, AndIOp::create(builder, upper, createConstant(1)),
                                    createConstant(0x7FFF));
  const Value rounded =
      ShRUIOp::create(builder, AddIOp::create(builder, bits, bias), createConstant(16));
  const Value quiet = OrIOp::create(builder, upper, createConstant(0x40));
  return resizeInteger(builder, SelectOp::create(builder, isNaN(builder, value), quiet, rounded),
                       16);
}

Value encodeFloat(ImplicitLocOpBuilder &builder, Value value, FloatType type, Overflow overflow) {
  if (type.isBF16() && value.getType().isF32() && overflow == Overflow::Native)
    return encodeBFloat16(builder, value);

  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  const auto createConstant = [&](int64_t number) { return getInteger(builder, number); };
  const auto encodeConstant = [&](const APFloat &number) {
    return createConstant(int64_t(number.bitcastToAPInt().getZExtValue()));
  };
  const int64_t fractionBits = APFloat::semanticsPrecision(semantics) - 1;
  const Value minExponent = createConstant(APFloat::semanticsMinExponent(semantics));
  const Value overflowExponent = createConstant(APFloat::semanticsMaxExponent(semantics) + 1);

  // Count units in the last place. The leading one, or a carry, then enters the exponent field.
  value = convertFloat(builder, value, builder.getF64Type());
  const Value overflowValue = getPowerOfTwo(builder, overflowExponent);
  const Value magnitude =
      MinNumFOp::create(builder, math::AbsFOp::create(builder, value), overflowValue);
  const Value exponent = MaxSIOp::create(builder, getExponent(builder, magnitude), minExponent);
  const Value ulpReciprocal =
      getPowerOfTwo(builder, SubIOp::create(builder, createConstant(fractionBits), exponent));
  const Value ulpCount = roundToInteger(builder, MulFOp::create(builder, magnitude, ulpReciprocal),
                                        builder.getI64Type());
  const Value binade = SubIOp::create(builder, exponent, minExponent);
  Value code = AddIOp::create(
      builder, ShLIOp::create(builder, binade, createConstant(fractionBits)), ulpCount);
  if (!APFloat::semanticsHasZero(semantics))
    code = MaxSIOp::create(builder, SubIOp::create(builder, code, createConstant(1)),
                           createConstant(0));

  const Value maxBits = encodeConstant(APFloat::getLargest(semantics));
  const Value nan =
      APFloat::semanticsHasNaN(semantics) ? encodeConstant(APFloat::getQNaN(semantics)) : maxBits;
  Value overflowed =
      APFloat::semanticsHasInf(semantics) ? encodeConstant(APFloat::getInf(semantics)) : nan;
  if (overflow == Overflow::Saturate)
    overflowed = maxBits;
  code = SelectOp::create(builder, CmpIOp::create(builder, CmpIPredicate::sgt, code, maxBits),
                          overflowed, code);
  code = SelectOp::create(builder, isNaN(builder, value), nan, code);
  if (APFloat::semanticsHasSignedRepr(semantics)) {
    const Value sign =
        ShRUIOp::create(builder, createBitPattern(builder, value), createConstant(63));
    code = OrIOp::create(builder, code,
                         ShLIOp::create(builder, sign, createConstant(type.getWidth() - 1)));
  }
  return resizeInteger(builder, code, getBitPatternType(type).getWidth());
}

} // namespace mlir::sennit
