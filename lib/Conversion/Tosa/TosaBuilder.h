// The builder that the lowerings of all TOSA ops share: operands, shapes, scalar arithmetic, loops.
#ifndef SENNIT_CONVERSION_TOSA_TOSABUILDER_H
#define SENNIT_CONVERSION_TOSA_TOSABUILDER_H

#include "Analysis/IndexBuilder.h"
#include "sennit/Passes.h"

namespace mlir::sennit {

/// One index value for each dimension. A static size is a constant.
using TosaShape = SmallVector<Value>;

/// The sizes of the lowered tensors, and the elements of the !tosa.shape values. Dynamic sizes that
/// share one SSA value are known to be equal, and need no run-time broadcast.
using TosaShapeMap = DenseMap<Value, TosaShape>;

/// An input of a linalg.generic and the results of its indexing map.
struct IndexedTensor {
  Value tensor;
  SmallVector<AffineExpr> indices;
};

/// Builds the replacement of one TOSA op, in front of it. All integers that it creates are
/// signless: the op's own types say which are unsigned.
class TosaBuilder : public IndexBuilder {
public:
  using ElementBuilder = function_ref<Value(ValueRange elements)>;
  using CombinerBuilder =
      function_ref<SmallVector<Value>(ValueRange elements, ValueRange accumulators)>;

  TosaBuilder(Operation *op, TosaShapeMap &shapes) : IndexBuilder(op), op(op), shapes(shapes) {}

  Operation *getOp() const { return op; }

  /// Emits an error on the op, and returns null.
  Value reject(const Twine &message);
  Value rejectElementType(Type type);
  /// An error at compile time if `condition` is the constant false, and else a run-time check.
  /// Each "{}" in `message` stands for one of the index `values`.
  void require(Value condition, const Twine &message, ValueRange values = {});
  void requireEqual(Value expected, Value actual, const Twine &name);
  void requireZero(Value scalar, const Twine &name);
  bool hasFailed() const { return failed; }

  /// The operand with signless elements and the most static shape that is known for it.
  Value getInput(unsigned index);
  /// The only element of an operand.
  Value getScalarInput(unsigned index);
  Type getInputElementType(unsigned index = 0);
  Type getResultElementType();
  bool isInputUnsigned(unsigned index = 0);
  bool isResultUnsigned();
  /// The size that the result type declares, or ShapedType::kDynamic.
  int64_t getDeclaredSize(unsigned dimension);
  /// Casts the lowered `tensor` to `type`, which a TOSA op declares for it. Null on a mismatch.
  Value castToDeclaredType(Value tensor, Type type);

  TosaShape getShape(Value tensorOrShape);
  /// Returns `tensorOrShape`.
  Value recordShape(Value tensorOrShape, TosaShape shape);
  TosaShape createIndices(ArrayRef<int64_t> values);

  // Arithmetic on scalars of an integer, index or float type.
  Value createConstant(Type type, int64_t value);
  Value createConstant(Type type, const APFloat &value);
  Value createConstant(const APInt &value);
  Value add(Value lhs, Value rhs) { return createBinary<arith::AddFOp, arith::AddIOp>(lhs, rhs); }
  Value add(Value lhs, int64_t rhs) { return add(lhs, createConstant(lhs.getType(), rhs)); }
  Value subtract(Value lhs, Value rhs) {
    return createBinary<arith::SubFOp, arith::SubIOp>(lhs, rhs);
  }
  Value multiply(Value lhs, Value rhs) {
    return createBinary<arith::MulFOp, arith::MulIOp>(lhs, rhs);
  }
  Value multiply(Value lhs, int64_t rhs) {
    return multiply(lhs, createConstant(lhs.getType(), rhs));
  }
  Value divide(Value lhs, Value rhs) {
    return createBinary<arith::DivFOp, arith::DivSIOp>(lhs, rhs);
  }
  Value select(Value condition, Value trueValue, Value falseValue) {
    return createOrFold<arith::SelectOp>(condition, trueValue, falseValue);
  }
  Value compareIntegers(arith::CmpIPredicate predicate, Value lhs, int64_t rhs) {
    return createOrFold<arith::CmpIOp>(predicate, lhs, createConstant(lhs.getType(), rhs));
  }
  Value createIsNaN(Value value) {
    return arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO, value, value);
  }

  struct Ordering {
    bool isMaximum;
    bool isUnsigned;
    bool ignoresNaN;
  };
  /// The maximum or minimum of two scalars.
  Value createExtremum(Value lhs, Value rhs, Ordering ordering);
  /// The identity element of createExtremum.
  Value createExtremumIdentity(Type type, Ordering ordering);

  /// f32 for a narrower float, and else `type`.
  Type getComputeType(Type type);
  /// Converts a scalar as the specification's CAST does. NaN becomes the integer 0.
  Value convert(Value value, Type type, bool isSourceUnsigned = false,
                bool isTargetUnsigned = false);
  /// Clamps a signed integer to the range of `type`, and converts it.
  Value saturate(Value value, Type type, bool isTargetUnsigned);
  /// value * multiplier / 2^shift, rounded as the specification's apply_scale_32 does. All are i64.
  Value applyScale(Value value, Value multiplier, Value shift, bool roundsTwice = false);

  /// Computes each element of a tensor of `shape`. The `inputs` are aligned with its last
  /// dimensions, and their dimensions of size 1 are broadcast.
  Value createMap(const TosaShape &shape, ValueRange inputs, Type type, ElementBuilder build);
  /// The same, with the shape that broadcasting gives the `inputs`.
  Value createMap(ValueRange inputs, Type type, ElementBuilder build);
  /// Converts the elements of `tensor` to `type`, unless they have it.
  Value convertTensor(Value tensor, Type type);
  /// A linalg.generic whose first loops are the dimensions of `shape`, and whose other loops are
  /// reductions. It has a result for each of the scalars `initialValues`.
  ValueRange createReduction(const TosaShape &shape, ArrayRef<IndexedTensor> inputs,
                             ValueRange initialValues, CombinerBuilder build);
  /// A tensor of `shape` whose element at each index is that of `source` at its `indices`.
  Value createCopy(const TosaShape &shape, const IndexedTensor &source);
  /// In the body of a linalg.generic, the induction variables of the first `count` loops.
  SmallVector<Value> createLoopIndices(unsigned count);
  SmallVector<AffineExpr> getLoopExpressions(unsigned count);

  Value createEmpty(const TosaShape &shape, Type type);
  Value createFill(const TosaShape &shape, Value scalar);
  Value createReshape(Value tensor, const TosaShape &shape);
  Value createPad(Value tensor, const TosaShape &low, const TosaShape &high, Value scalar);
  Value createSlice(Value tensor, const TosaShape &offsets, const TosaShape &sizes);
  Value insertSlice(Value source, Value destination, const TosaShape &offsets);

private:
  template <typename FloatOp, typename IntegerOp>
  Value createBinary(Value lhs, Value rhs) {
    return isa<FloatType>(lhs.getType()) ? createOrFold<FloatOp>(lhs, rhs)
                                         : createOrFold<IntegerOp>(lhs, rhs);
  }

  Value convertFloatToInteger(Value value, Type type, bool isUnsigned);
  TosaShape getBroadcastShape(ValueRange inputs);
  ValueRange createGeneric(const TosaShape &shape, ArrayRef<IndexedTensor> inputs, ValueRange inits,
                           CombinerBuilder build);

  Operation *op;
  TosaShapeMap &shapes;
  bool failed = false;
};

/// The source of the casts that only discard static information about `tensor`.
Value skipWideningCasts(Value tensor);

// Each lowers one group of ops. The result is null for any other op, and after an error.
Value lowerTosaElementwise(TosaBuilder &builder);
Value lowerTosaDataMovement(TosaBuilder &builder);
Value lowerTosaReduction(TosaBuilder &builder);

/// The real and imaginary results of tosa.fft2d or tosa.rfft2d.
SmallVector<Value> lowerTosaFourierTransform(TosaBuilder &builder);

} // namespace mlir::sennit

#endif
