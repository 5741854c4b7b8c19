// Lowers TOSA's elementwise ops, activations and type conversions.
#include "Conversion/Tosa/TosaBuilder.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sennit {

using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace {

class ElementwiseLowering {
public:
  explicit ElementwiseLowering(TosaBuilder &builder) : builder(builder) {}

  Value lower() {
    return llvm::TypeSwitch<Operation *, Value>(builder.getOp())
        .Case([&](tosa::AddOp) { return lowerArithmetic<arith::AddFOp, arith::AddIOp>(); })
        .Case([&](tosa::SubOp) { return lowerArithmetic<arith::SubFOp, arith::SubIOp>(); })
        .Case([&](tosa::MulOp) { return lowerMultiplication(); })
        .Case([&](tosa::IntDivOp) { return lowerIntegerOp<arith::DivSIOp>(); })
        .Case([&](tosa::NegateOp) { return lowerNegation(); })
        .Case([&](tosa::AbsOp) {
          return builder.isInputUnsigned() ? builder.getInput(0)
                                           : lowerArithmetic<math::AbsFOp, math::AbsIOp>();
        })
        .Case([&](tosa::MaximumOp op) { return lowerExtremum(true, op.getNanMode()); })
        .Case([&](tosa::MinimumOp op) { return lowerExtremum(false, op.getNanMode()); })
        .Case([&](tosa::ClampOp op) { return lowerClamp(op); })
        .Case<tosa::BitwiseAndOp, tosa::LogicalAndOp>(
            [&](Operation *) { return lowerIntegerOp<arith::AndIOp>(); })
        .Case<tosa::BitwiseOrOp, tosa::LogicalOrOp>(
            [&](Operation *) { return lowerIntegerOp<arith::OrIOp>(); })
        .Case<tosa::BitwiseXorOp, tosa::LogicalXorOp>(
            [&](Operation *) { return lowerIntegerOp<arith::XOrIOp>(); })
        .Case<tosa::BitwiseNotOp, tosa::LogicalNotOp>([&](Operation *) { return lowerNot(); })
        .Case([&](tosa::ClzOp) { return lowerIntegerOp<math::CountLeadingZerosOp>(); })
        .Case([&](tosa::LogicalLeftShiftOp) { return lowerLogicalShift<arith::ShLIOp>(); })
        .Case([&](tosa::LogicalRightShiftOp) { return lowerLogicalShift<arith::ShRUIOp>(); })
        .Case([&](tosa::ArithmeticRightShiftOp op) { return lowerArithmeticShift(op.getRound()); })
        .Case([&](tosa::CeilOp) { return lowerFloatOp<math::CeilOp>(); })
        .Case([&](tosa::FloorOp) { return lowerFloatOp<math::FloorOp>(); })
        .Case([&](tosa::CosOp) { return lowerFloatOp<math::CosOp>(); })
        .Case([&](tosa::SinOp) { return lowerFloatOp<math::SinOp>(); })
        .Case([&](tosa::ExpOp) { return lowerFloatOp<math::ExpOp>(); })
        .Case([&](tosa::LogOp) { return lowerFloatOp<math::LogOp>(); })
        .Case([&](tosa::ErfOp) { return lowerFloatOp<math::ErfOp>(); })
        .Case([&](tosa::TanhOp) { return lowerFloatOp<math::TanhOp>(); })
        .Case([&](tosa::RsqrtOp) { return lowerFloatOp<math::RsqrtOp>(); })
        .Case([&](tosa::PowOp) { return lowerFloatOp<math::PowFOp>(); })
        .Case([&](tosa::ReciprocalOp) {
          return mapFloats([&](ValueRange elements) { return createReciprocal(elements[0]); });
        })
        .Case([&](tosa::SigmoidOp) { return lowerSigmoid(); })
        .Case([&](tosa::EqualOp) {
          return lowerComparison(CmpFPredicate::OEQ, CmpIPredicate::eq, CmpIPredicate::eq);
        })
        .Case([&](tosa::GreaterOp) {
          return lowerComparison(CmpFPredicate::OGT, CmpIPredicate::sgt, CmpIPredicate::ugt);
        })
        .Case([&](tosa::GreaterEqualOp) {
          return lowerComparison(CmpFPredicate::OGE, CmpIPredicate::sge, CmpIPredicate::uge);
        })
        .Case([&](tosa::SelectOp) {
          return map(3, [&](ValueRange elements) {
            return builder.select(elements[0], elements[1], elements[2]);
          });
        })
        .Case([&](tosa::TableOp) { return lowerTable(); })
        .Case([&](tosa::CastOp) { return lowerCast(); })
        .Case([&](tosa::RescaleOp op) { return lowerRescale(op); })
        .Case([&](tosa::ApplyScaleOp op) { return lowerApplyScale(op); })
        .Default([](Operation *) { return Value(); });
  }

private:
  using ElementBuilder = TosaBuilder::ElementBuilder;

  bool isFloat() { return isa<FloatType>(builder.getInputElementType()); }
  unsigned getInputWidth() { return builder.getInputElementType().getIntOrFloatBitWidth(); }
  unsigned getOperandCount() { return builder.getOp()->getNumOperands(); }

  /// Maps the first `inputCount` operands to the result.
  Value map(unsigned inputCount, ElementBuilder build) {
    const SmallVector<Value> inputs = llvm::map_to_vector(
        llvm::seq(inputCount), [&](unsigned index) { return builder.getInput(index); });
    return builder.createMap(inputs, builder.getResultElementType(), build);
  }

  Value mapIntegers(ElementBuilder build) {
    return isFloat() ? builder.rejectElementType(builder.getInputElementType())
                     : map(getOperandCount(), build);
  }

  /// Narrow floats are computed in f32 and rounded once.
  Value mapFloats(ElementBuilder build) {
    const Type type = builder.getInputElementType();
    if (!isFloat())
      return builder.rejectElementType(type);
    return map(getOperandCount(), [&](ValueRange elements) {
      const SmallVector<Value> widened = llvm::map_to_vector(elements, [&](Value element) {
        return builder.convert(element, builder.getComputeType(type));
      });
      return builder.convert(build(widened), builder.getResultElementType());
    });
  }

  template <typename ScalarOp>
  Value createScalarOp(ValueRange elements) {
    return ScalarOp::create(builder, TypeRange(elements[0].getType()), elements);
  }

  template <typename ScalarOp>
  Value lowerIntegerOp() {
    return mapIntegers([&](ValueRange elements) { return createScalarOp<ScalarOp>(elements); });
  }

  template <typename ScalarOp>
  Value lowerFloatOp() {
    return mapFloats([&](ValueRange elements) { return createScalarOp<ScalarOp>(elements); });
  }

  template <typename FloatOp, typename IntegerOp>
  Value lowerArithmetic() {
    return isFloat() ? lowerFloatOp<FloatOp>() : lowerIntegerOp<IntegerOp>();
  }

  Value extendToI64(Value value, bool isUnsigned) {
    return builder.convert(value, builder.getI64Type(), isUnsigned);
  }

  Value lowerMultiplication() {
    const Type resultType = builder.getResultElementType();
    const Value shift = builder.getScalarInput(2);
    const bool canShift = !isFloat() && getInputWidth() <= 32;
    if (!canShift)
      builder.requireZero(shift, "the shift");
    const bool shifts = canShift && !matchPattern(shift, m_Zero());
    return map(2, [&](ValueRange elements) {
      const Type type = shifts ? builder.getI64Type() : builder.getComputeType(resultType);
      const Value lhs = builder.convert(elements[0], type, builder.isInputUnsigned(0));
      const Value rhs = builder.convert(elements[1], type, builder.isInputUnsigned(1));
      return builder.convert(shifts ? builder.applyScale(lhs, rhs, extendToI64(shift, true))
                                    : builder.multiply(lhs, rhs),
                             resultType);
    });
  }

  Value lowerNegation() {
    const Value inputZeroPoint = builder.getScalarInput(1);
    const Value outputZeroPoint = builder.getScalarInput(2);
    if (isFloat()) {
      builder.requireZero(inputZeroPoint, "input1_zp");
      builder.requireZero(outputZeroPoint, "output_zp");
      return map(1, [&](ValueRange elements) { return createScalarOp<arith::NegFOp>(elements); });
    }
    const bool isUnsigned = builder.isInputUnsigned();
    const auto widen = [&](Value value) {
      return builder.convert(value, builder.getIntegerType(getInputWidth() <= 16 ? 32 : 64),
                             isUnsigned);
    };
    const Value offset = builder.add(widen(inputZeroPoint), widen(outputZeroPoint));
    return map(1, [&](ValueRange elements) {
      return builder.saturate(builder.subtract(offset, widen(elements[0])),
                              builder.getResultElementType(), isUnsigned);
    });
  }

  Value createExtremum(Value lhs, Value rhs, bool isMaximum, tosa::NanPropagationMode mode) {
    return builder.createExtremum(
        lhs, rhs, {isMaximum, builder.isInputUnsigned(), mode == tosa::NanPropagationMode::IGNORE});
  }

  Value lowerExtremum(bool isMaximum, tosa::NanPropagationMode mode) {
    return map(2, [&](ValueRange elements) {
      return createExtremum(elements[0], elements[1], isMaximum, mode);
    });
  }

  Value lowerClamp(tosa::ClampOp op) {
    const auto createBound = [&](Attribute bound) {
      if (const auto number = dyn_cast<FloatAttr>(bound))
        return builder.createConstant(number.getType(), number.getValue());
      return builder.createConstant(cast<IntegerAttr>(bound).getValue());
    };
    const Value minimum = createBound(op.getMinVal());
    const Value maximum = createBound(op.getMaxVal());
    return map(1, [&](ValueRange elements) {
      const Value raised = createExtremum(elements[0], minimum, true, op.getNanMode());
      return createExtremum(raised, maximum, false, op.getNanMode());
    });
  }

  Value lowerNot() {
    return mapIntegers([&](ValueRange elements) {
      return createScalarOp<arith::XOrIOp>(
          {elements[0], builder.createConstant(elements[0].getType(), -1)});
    });
  }

  /// An amount of the type's width or more, which is poison in arith, shifts all bits out.
  template <typename ShiftOp>
  Value createLogicalShift(Value value, Value amount) {
    const Value isInRange = builder.compareIntegers(CmpIPredicate::ult, amount, getInputWidth());
    return builder.select(isInRange, createScalarOp<ShiftOp>({value, amount}),
                          builder.createConstant(value.getType(), 0));
  }

  Value createRightShift(Value value, Value amount) {
    if (builder.isInputUnsigned())
      return createLogicalShift<arith::ShRUIOp>(value, amount);
    const Value limit = builder.createConstant(value.getType(), getInputWidth() - 1);
    return createScalarOp<arith::ShRSIOp>({value, createScalarOp<arith::MinUIOp>({amount, limit})});
  }

  template <typename ShiftOp>
  Value lowerLogicalShift() {
    return mapIntegers(
        [&](ValueRange elements) { return createLogicalShift<ShiftOp>(elements[0], elements[1]); });
  }

  Value lowerArithmeticShift(bool rounds) {
    return mapIntegers([&](ValueRange elements) {
      const Value value = elements[0];
      const Value amount = elements[1];
      const Value shifted = createRightShift(value, amount);
      if (!rounds)
        return shifted;
      const Value one = builder.createConstant(value.getType(), 1);
      const Value lastBit = createScalarOp<arith::AndIOp>(
          {createRightShift(value, builder.subtract(amount, one)), one});
      return builder.select(builder.compareIntegers(CmpIPredicate::eq, amount, 0), shifted,
                            builder.add(shifted, lastBit));
    });
  }

  Value createReciprocal(Value value) {
    return builder.divide(builder.createConstant(value.getType(), 1), value);
  }

  Value lowerSigmoid() {
    return mapFloats([&](ValueRange elements) {
      const Value power = createScalarOp<math::ExpOp>(createScalarOp<arith::NegFOp>(elements));
      return createReciprocal(builder.add(power, 1));
    });
  }

  Value lowerComparison(CmpFPredicate forFloats, CmpIPredicate forSigned,
                        CmpIPredicate forUnsigned) {
    return map(2, [&](ValueRange elements) -> Value {
      if (isFloat())
        return arith::CmpFOp::create(builder, forFloats, elements[0], elements[1]);
      return arith::CmpIOp::create(builder, builder.isInputUnsigned() ? forUnsigned : forSigned,
                                   elements[0], elements[1]);
    });
  }

  /// Entry 0 belongs to the minimum of the input type. A table of 16-bit inputs has an entry for
  /// every 128th value, and the result interpolates with 7 fraction bits.
  Value lowerTable() {
    if (isFloat() || (getInputWidth() != 8 && getInputWidth() != 16))
      return builder.rejectElementType(builder.getInputElementType());
    constexpr int64_t fractionBits = 7;
    const bool interpolates = getInputWidth() == 16;
    const Value table = builder.getInput(1);
    builder.requireEqual(builder.getIndex(interpolates ? 513 : 256), builder.getShape(table)[0],
                         "a table of size");
    const Type resultType = builder.getResultElementType();
    const Type i32 = builder.getI32Type();
    const auto lookUp = [&](Value entry, Type type) {
      const Value index = arith::IndexCastOp::create(builder, builder.getIndexType(), entry);
      return builder.convert(tensor::ExtractOp::create(builder, table, index), type,
                             builder.isInputUnsigned(1));
    };
    return map(1, [&](ValueRange elements) {
      const bool isUnsigned = builder.isInputUnsigned();
      const Value offset = builder.add(builder.convert(elements[0], i32, isUnsigned),
                                       isUnsigned ? 0 : 1 << (getInputWidth() - 1));
      if (!interpolates)
        return lookUp(offset, resultType);
      const Value entry =
          createScalarOp<arith::ShRUIOp>({offset, builder.createConstant(i32, fractionBits)});
      const Value fraction = builder.subtract(offset, builder.multiply(entry, 1 << fractionBits));
      const Value base = lookUp(entry, i32);
      const Value slope = builder.subtract(lookUp(builder.add(entry, 1), i32), base);
      const Value scaledBase = builder.multiply(base, 1 << fractionBits);
      return builder.convert(builder.add(scaledBase, builder.multiply(slope, fraction)),
                             resultType);
    });
  }

  Value lowerCast() {
    return map(1, [&](ValueRange elements) {
      return builder.convert(elements[0], builder.getResultElementType(), builder.isInputUnsigned(),
                             builder.isResultUnsigned());
    });
  }

  /// INEXACT_ROUND permits the result of SINGLE_ROUND.
  Value createScaling(Value value, ValueRange elements, tosa::RoundingMode mode) {
    const Value multiplier = extendToI64(elements[1], false);
    return builder.applyScale(value, multiplier, extendToI64(elements[2], true),
                              mode == tosa::RoundingMode::DOUBLE_ROUND);
  }

  Value lowerRescale(tosa::RescaleOp op) {
    if (getInputWidth() + builder.getInputElementType(1).getIntOrFloatBitWidth() > 64)
      return builder.rejectElementType(builder.getInputElementType());
    const bool isInputUnsigned = op.getInputUnsigned() || builder.isInputUnsigned();
    const bool isOutputUnsigned = op.getOutputUnsigned() || builder.isResultUnsigned();
    const Value inputZeroPoint = extendToI64(builder.getScalarInput(3), isInputUnsigned);
    const Value outputZeroPoint = extendToI64(builder.getScalarInput(4), isOutputUnsigned);
    SmallVector<Value> inputs = {builder.getInput(0)};
    const TosaShape shape = builder.getShape(inputs[0]);
    for (const unsigned index : {1, 2})
      inputs.push_back(op.getPerChannel() ? builder.getInput(index)
                                          : builder.createReshape(builder.getInput(index), {}));
    const Type resultType = builder.getResultElementType();
    return builder.createMap(shape, inputs, resultType, [&](ValueRange elements) {
      const Value centered =
          builder.subtract(extendToI64(elements[0], isInputUnsigned), inputZeroPoint);
      const Value scaled = createScaling(centered, elements, op.getRoundingMode());
      return builder.saturate(builder.add(scaled, outputZeroPoint), resultType, isOutputUnsigned);
    });
  }

  /// Upstream's lowering of tosa.rescale leaves this op, on scalars, in a linalg.generic.
  Value lowerApplyScale(tosa::ApplyScaleOp op) {
    const auto scale = [&](ValueRange elements) {
      const Value value = extendToI64(elements[0], builder.isInputUnsigned());
      return builder.convert(createScaling(value, elements, op.getRoundingMode()),
                             builder.getResultElementType());
    };
    if (llvm::all_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
      return map(3, scale);
    if (llvm::all_of(op->getOperandTypes(), [](Type type) { return type.isSignlessInteger(); }) &&
        op.getType().isSignlessInteger())
      return scale(op->getOperands());
    return builder.reject("supports only tensors and signless scalars");
  }

  TosaBuilder &builder;
};

} // namespace

Value lowerTosaElementwise(TosaBuilder &builder) { return ElementwiseLowering(builder).lower(); }

} // namespace mlir::sennit
