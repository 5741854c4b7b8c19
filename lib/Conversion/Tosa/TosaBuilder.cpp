// The builder that the lowerings of all TOSA ops share.
#include "Conversion/Tosa/TosaBuilder.h"

#include "Analysis/FloatCodes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/ScopedPrinter.h"

namespace mlir::sennit {

using arith::CmpFPredicate;
using arith::CmpIPredicate;

static Type getSignlessType(Type type) {
  return type.isInteger() ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
                          : type;
}

/// A negative size has already caused an error, and must not reach a type.
static SmallVector<OpFoldResult> getMixedSizes(const TosaShape &shape) {
  return llvm::map_to_vector(shape, [](Value size) -> OpFoldResult {
    if (const std::optional<int64_t> constant = getConstantIntValue(size))
      return IntegerAttr::get(size.getType(), std::max<int64_t>(*constant, 0));
    return size;
  });
}

Value skipWideningCasts(Value tensor) {
  while (tensor::canFoldIntoConsumerOp(tensor.getDefiningOp<tensor::CastOp>()) ||
         (isa<UnrankedTensorType>(tensor.getType()) && tensor.getDefiningOp<tensor::CastOp>()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

Value TosaBuilder::reject(const Twine &message) {
  if (!std::exchange(failed, true))
    op->emitOpError(message);
  return {};
}

Value TosaBuilder::rejectElementType(Type type) {
  return reject("does not support the element type " + llvm::to_string(type));
}

void TosaBuilder::require(Value condition, const Twine &message, ValueRange values) {
  if (!matchPattern(condition, m_Zero()))
    return check(condition, "'" + op->getName().getStringRef() + "' op " + message,
                 getAsOpFoldResult(values));
  std::string text = message.str();
  for (const Value value : values) {
    const std::optional<int64_t> constant = getConstantIntValue(value);
    text.replace(text.find("{}"), 2, constant ? std::to_string(*constant) : "?");
  }
  reject(text);
}

void TosaBuilder::requireEqual(Value expected, Value actual, const Twine &name) {
  require(isEqual(expected, actual), "expected " + name + " {}, got {}", {expected, actual});
}

void TosaBuilder::requireZero(Value scalar, const Twine &name) {
  require(compareIntegers(CmpIPredicate::eq, convert(scalar, getI1Type()), 0),
          "requires " + name + " to be 0 for the element type " +
              llvm::to_string(getInputElementType()));
}

//===----------------------------------------------------------------------===//
// Operands, results and shapes
//===----------------------------------------------------------------------===//

Value TosaBuilder::getInput(unsigned index) {
  const Value input = skipWideningCasts(op->getOperand(index));
  if (!isInputUnsigned(index))
    return input;
  const Type type = cast<TensorType>(input.getType()).clone(getInputElementType(index));
  if (auto bitcast = input.getDefiningOp<tensor::BitcastOp>();
      bitcast && bitcast.getSource().getType() == type)
    return bitcast.getSource();
  return recordShape(tensor::BitcastOp::create(*this, type, input), getShape(input));
}

Value TosaBuilder::getScalarInput(unsigned index) {
  const Value tensor = getInput(index);
  return createOrFold<tensor::ExtractOp>(tensor, TosaShape(getShape(tensor).size(), getIndex(0)));
}

Type TosaBuilder::getInputElementType(unsigned index) {
  return getSignlessType(getElementTypeOrSelf(op->getOperand(index)));
}

Type TosaBuilder::getResultElementType() {
  return getSignlessType(getElementTypeOrSelf(op->getResult(0)));
}

bool TosaBuilder::isInputUnsigned(unsigned index) {
  return getElementTypeOrSelf(op->getOperand(index)).isUnsignedInteger();
}

bool TosaBuilder::isResultUnsigned() {
  return getElementTypeOrSelf(op->getResult(0)).isUnsignedInteger();
}

int64_t TosaBuilder::getDeclaredSize(unsigned dimension) {
  const auto type = dyn_cast<RankedTensorType>(op->getResultTypes()[0]);
  return type && dimension < type.getRank() ? type.getDimSize(dimension) : ShapedType::kDynamic;
}

Value TosaBuilder::castToDeclaredType(Value tensor, Type type) {
  if (tensor.getType() == type)
    return tensor;
  const auto actual = cast<RankedTensorType>(tensor.getType());
  const Type element = getElementTypeOrSelf(type);
  if (mlir::failed(verifyCompatibleShape(actual, type)) ||
      actual.getElementType() != getSignlessType(element))
    return reject("computes a " + llvm::to_string(actual) + ", but declares a " +
                  llvm::to_string(type));

  // The first cast keeps the static sizes of both types, for the ops that skip the second one.
  TosaShape shape = getShape(tensor);
  SmallVector<int64_t> sizes(actual.getShape());
  for (const auto [dimension, size] : llvm::enumerate(sizes)) {
    const auto declared = dyn_cast<RankedTensorType>(type);
    if (declared && !declared.isDynamicDim(dimension)) {
      size = declared.getDimSize(dimension);
      shape[dimension] = getIndex(size);
    }
  }
  if (actual.getShape() != ArrayRef(sizes))
    tensor = recordShape(tensor::CastOp::create(*this, actual.clone(sizes), tensor), shape);
  if (element.isUnsignedInteger())
    tensor =
        recordShape(tensor::BitcastOp::create(*this, actual.clone(sizes, element), tensor), shape);
  return tensor.getType() == type ? tensor : tensor::CastOp::create(*this, type, tensor);
}

TosaShape TosaBuilder::getShape(Value tensorOrShape) {
  if (const auto found = shapes.find(tensorOrShape); found != shapes.end())
    return found->second;
  // Next to the definition, the sizes dominate every later use.
  const InsertionGuard guard(*this);
  setInsertionPointAfterValue(tensorOrShape);
  return shapes[tensorOrShape] = toValues(tensor::getMixedSizes(*this, getLoc(), tensorOrShape));
}

Value TosaBuilder::recordShape(Value tensorOrShape, TosaShape shape) {
  shapes.try_emplace(tensorOrShape, std::move(shape));
  return tensorOrShape;
}

TosaShape TosaBuilder::createIndices(ArrayRef<int64_t> values) {
  return llvm::map_to_vector(values, [&](int64_t value) { return getIndex(value); });
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

Value TosaBuilder::createConstant(Type type, int64_t value) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(*this, getFloatAttr(type, double(value)));
  return type.isIndex() ? getIndex(value) : getInteger(*this, value, type.getIntOrFloatBitWidth());
}

Value TosaBuilder::createConstant(Type type, const APFloat &value) {
  return arith::ConstantOp::create(*this, getFloatAttr(type, value));
}

Value TosaBuilder::createConstant(const APInt &value) {
  return arith::ConstantOp::create(*this,
                                   getIntegerAttr(getIntegerType(value.getBitWidth()), value));
}

Value TosaBuilder::createExtremum(Value lhs, Value rhs, Ordering ordering) {
  if (ordering.isUnsigned)
    return ordering.isMaximum ? createOrFold<arith::MaxUIOp>(lhs, rhs)
                              : createOrFold<arith::MinUIOp>(lhs, rhs);
  if (ordering.ignoresNaN)
    return ordering.isMaximum ? createBinary<arith::MaxNumFOp, arith::MaxSIOp>(lhs, rhs)
                              : createBinary<arith::MinNumFOp, arith::MinSIOp>(lhs, rhs);
  return ordering.isMaximum ? createBinary<arith::MaximumFOp, arith::MaxSIOp>(lhs, rhs)
                            : createBinary<arith::MinimumFOp, arith::MinSIOp>(lhs, rhs);
}

static APInt getIntegerLimit(Type type, bool isUpper, bool isUnsigned) {
  const unsigned width = type.getIntOrFloatBitWidth();
  return isUpper ? APSInt::getMaxValue(width, isUnsigned) : APSInt::getMinValue(width, isUnsigned);
}

Value TosaBuilder::createExtremumIdentity(Type type, Ordering ordering) {
  auto floatType = dyn_cast<FloatType>(type);
  if (!floatType)
    return createConstant(getIntegerLimit(type, !ordering.isMaximum, ordering.isUnsigned));
  const llvm::fltSemantics &semantics = floatType.getFloatSemantics();
  if (ordering.ignoresNaN && APFloat::semanticsHasNaN(semantics))
    return createConstant(type, APFloat::getQNaN(semantics));
  return createConstant(type, APFloat::semanticsHasInf(semantics)
                                  ? APFloat::getInf(semantics, ordering.isMaximum)
                                  : APFloat::getLargest(semantics, ordering.isMaximum));
}

Type TosaBuilder::getComputeType(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32 ? getF32Type() : type;
}

Value TosaBuilder::convertFloatToInteger(Value value, Type type, bool isUnsigned) {
  const Value rounded = math::RoundEvenOp::create(*this, value);
  Value result = isUnsigned ? createOrFold<arith::FPToUIOp>(type, rounded)
                            : createOrFold<arith::FPToSIOp>(type, rounded);
  // The maximum may not be a float, but the power of two above it is.
  const double end = std::ldexp(1.0, int(type.getIntOrFloatBitWidth()) - !isUnsigned);
  for (const bool isUpper : {false, true}) {
    const double begin = isUnsigned ? 0 : -end;
    const Value bound =
        arith::ConstantOp::create(*this, getFloatAttr(value.getType(), isUpper ? end : begin));
    const Value overflows = arith::CmpFOp::create(
        *this, isUpper ? CmpFPredicate::OGE : CmpFPredicate::OLT, rounded, bound);
    result = select(overflows, createConstant(getIntegerLimit(type, isUpper, isUnsigned)), result);
  }
  return select(createIsNaN(value), createConstant(type, 0), result);
}

Value TosaBuilder::convert(Value value, Type type, bool isSourceUnsigned, bool isTargetUnsigned) {
  if (value.getType() == type)
    return value;
  if (value.getType().isIndex())
    return convert(createOrFold<arith::IndexCastOp>(getI64Type(), value), type);
  if (!isa<FloatType>(value.getType())) {
    if (type.isInteger(1))
      return compareIntegers(CmpIPredicate::ne, value, 0);
    const Value result = convertScalarToDtype(*this, getLoc(), value, type,
                                              isSourceUnsigned || value.getType().isInteger(1));
    SmallVector<Value> folded;
    return succeeded(tryFold(result.getDefiningOp(), folded)) && !folded.empty() ? folded.front()
                                                                                 : result;
  }
  // Through f32, because two narrow types may have the same width.
  if (const Type computeType = getComputeType(value.getType()); computeType != value.getType())
    value = createOrFold<arith::ExtFOp>(computeType, value);
  if (const auto floatType = dyn_cast<FloatType>(type))
    return convertFloat(*this, value, floatType);
  if (type.isInteger(1))
    return createOrFold<arith::CmpFOp>(CmpFPredicate::UNE, value,
                                       createConstant(value.getType(), 0));
  return convertFloatToInteger(value, type, isTargetUnsigned);
}

Value TosaBuilder::saturate(Value value, Type type, bool isTargetUnsigned) {
  if (type.getIntOrFloatBitWidth() >= value.getType().getIntOrFloatBitWidth())
    return convert(isTargetUnsigned
                       ? createOrFold<arith::MaxSIOp>(value, createConstant(value.getType(), 0))
                       : value,
                   type);
  const auto getLimit = [&](bool isUpper) {
    return convert(createConstant(getIntegerLimit(type, isUpper, isTargetUnsigned)),
                   value.getType(), isTargetUnsigned);
  };
  value = createOrFold<arith::MaxSIOp>(value, getLimit(false));
  return convert(createOrFold<arith::MinSIOp>(value, getLimit(true)), type);
}

Value TosaBuilder::applyScale(Value value, Value multiplier, Value shift, bool roundsTwice) {
  const auto getConstant = [&](int64_t constant) { return createConstant(getI64Type(), constant); };
  // A larger shift would be poison.
  shift = createOrFold<arith::MinUIOp>(shift, getConstant(63));
  Value rounding = createOrFold<arith::ShRUIOp>(createOrFold<arith::ShLIOp>(getConstant(1), shift),
                                                getConstant(1));
  if (roundsTwice) {
    const Value signedHalf = select(compareIntegers(CmpIPredicate::sge, value, 0),
                                    getConstant(1 << 30), getConstant(-(1 << 30)));
    rounding = add(rounding, select(compareIntegers(CmpIPredicate::sgt, shift, 31), signedHalf,
                                    getConstant(0)));
  }
  return createOrFold<arith::ShRSIOp>(add(multiply(value, multiplier), rounding), shift);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

ValueRange TosaBuilder::createGeneric(const TosaShape &shape, ArrayRef<IndexedTensor> inputs,
                                      ValueRange inits, CombinerBuilder build) {
  SmallVector<Value> tensors;
  SmallVector<SmallVector<AffineExpr>> indices;
  for (const IndexedTensor &input : inputs) {
    tensors.push_back(input.tensor);
    indices.push_back(input.indices);
  }
  indices.append(inits.size(), getLoopExpressions(shape.size()));
  const SmallVector<AffineMap> maps = AffineMap::inferFromExprList(
      SmallVector<ArrayRef<AffineExpr>>(indices.begin(), indices.end()), getContext());
  SmallVector iterators(shape.size(), utils::IteratorType::parallel);
  iterators.resize(maps.back().getNumDims(), utils::IteratorType::reduction);
  auto generic = linalg::GenericOp::create(
      *this, inits.getTypes(), tensors, inits, maps, iterators,
      [&](OpBuilder &, Location, ValueRange arguments) {
        linalg::YieldOp::create(
            *this, build(arguments.take_front(inputs.size()), arguments.drop_front(inputs.size())));
      });
  for (const Value result : generic->getResults())
    recordShape(result, shape);
  return generic->getResults();
}

TosaShape TosaBuilder::getBroadcastShape(ValueRange inputs) {
  TosaShape shape = getShape(inputs.front());
  for (const Value input : inputs.drop_front()) {
    const TosaShape inputShape = getShape(input);
    for (auto [size, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(inputShape))) {
      if (isOneInteger(other) || size == other)
        continue;
      size = getConstantIntValue(other)
                 ? other
                 : select(compareIntegers(CmpIPredicate::eq, size, 1), other, size);
    }
  }
  return shape;
}

Value TosaBuilder::createMap(const TosaShape &shape, ValueRange inputs, Type type,
                             ElementBuilder build) {
  // No indexing map describes a dimension that may be broadcast, so the body extracts from those.
  SmallVector<IndexedTensor> operands;
  SmallVector<bool> isExtracted;
  for (const Value input : inputs) {
    const TosaShape inputShape = getShape(input);
    IndexedTensor operand = {input};
    bool mayBroadcast = false;
    for (const auto [dimension, size] : llvm::enumerate(inputShape)) {
      const unsigned loop = shape.size() - inputShape.size() + dimension;
      const bool isSame = isEqualConstantIntOrValue(size, shape[loop]);
      operand.indices.push_back(!isSame && isOneInteger(size) ? getAffineConstantExpr(0)
                                                              : getAffineDimExpr(loop));
      if (isSame)
        continue;
      require(createOrFold<arith::OrIOp>(isEqual(size, shape[loop]),
                                         compareIntegers(CmpIPredicate::eq, size, 1)),
              "cannot broadcast size {} to {} in dimension " + Twine(loop), {size, shape[loop]});
      mayBroadcast |= !getConstantIntValue(size);
    }
    isExtracted.push_back(mayBroadcast);
    if (!mayBroadcast)
      operands.push_back(operand);
  }

  const auto extractBroadcast = [&](Value input) -> Value {
    const TosaShape inputShape = getShape(input);
    TosaShape indices = createLoopIndices(shape.size());
    indices.erase(indices.begin(), indices.end() - inputShape.size());
    for (auto [index, size] : llvm::zip_equal(indices, inputShape))
      index = select(compareIntegers(CmpIPredicate::eq, size, 1), getIndex(0), index);
    return tensor::ExtractOp::create(*this, input, indices);
  };
  const auto buildBody = [&](ValueRange arguments, ValueRange) -> SmallVector<Value> {
    SmallVector<Value> elements;
    auto argument = arguments.begin();
    for (const auto [input, extracts] : llvm::zip_equal(inputs, isExtracted))
      elements.push_back(extracts ? extractBroadcast(input) : *argument++);
    return {build(elements)};
  };
  return createGeneric(shape, operands, createEmpty(shape, type), buildBody).front();
}

Value TosaBuilder::createMap(ValueRange inputs, Type type, ElementBuilder build) {
  return createMap(getBroadcastShape(inputs), inputs, type, build);
}

Value TosaBuilder::convertTensor(Value tensor, Type type) {
  if (getElementTypeOrSelf(tensor) == type)
    return tensor;
  return createMap(tensor, type, [&](ValueRange elements) { return convert(elements[0], type); });
}

ValueRange TosaBuilder::createReduction(const TosaShape &shape, ArrayRef<IndexedTensor> inputs,
                                        ValueRange initialValues, CombinerBuilder build) {
  const SmallVector<Value> inits =
      llvm::map_to_vector(initialValues, [&](Value scalar) { return createFill(shape, scalar); });
  return createGeneric(shape, inputs, inits, build);
}

Value TosaBuilder::createCopy(const TosaShape &shape, const IndexedTensor &source) {
  const Value init = createEmpty(shape, getElementTypeOrSelf(source.tensor));
  return createGeneric(shape, source, init,
                       [](ValueRange elements, ValueRange) { return SmallVector<Value>(elements); })
      .front();
}

SmallVector<Value> TosaBuilder::createLoopIndices(unsigned count) {
  return llvm::map_to_vector(llvm::seq(count), [&](unsigned loop) -> Value {
    return linalg::IndexOp::create(*this, loop);
  });
}

SmallVector<AffineExpr> TosaBuilder::getLoopExpressions(unsigned count) {
  return SmallVector<AffineExpr>(getMultiDimIdentityMap(count).getResults());
}

Value TosaBuilder::createEmpty(const TosaShape &shape, Type type) {
  return recordShape(tensor::EmptyOp::create(*this, getMixedSizes(shape), type), shape);
}

Value TosaBuilder::createFill(const TosaShape &shape, Value scalar) {
  const Value empty = createEmpty(shape, scalar.getType());
  return recordShape(linalg::FillOp::create(*this, scalar, empty).getResult(0), shape);
}

Value TosaBuilder::createReshape(Value tensor, const TosaShape &shape) {
  const TosaShape sourceShape = getShape(tensor);
  if (sourceShape == shape)
    return tensor;
  const Type element = getElementTypeOrSelf(tensor);
  const auto getOnesType = [&](size_t rank) {
    return RankedTensorType::get(SmallVector<int64_t>(rank, 1), element);
  };
  const ArrayRef<ReassociationIndices> noGroups;
  if (shape.empty() || sourceShape.empty()) {
    for (const Value size : llvm::concat<const Value>(shape, sourceShape))
      requireEqual(getIndex(1), size, "a size of");
    if (failed)
      return tensor;
    if (sourceShape.empty())
      return tensor::ExpandShapeOp::create(*this, getOnesType(shape.size()), tensor, noGroups);
    tensor = createOrFold<tensor::CastOp>(getOnesType(sourceShape.size()), tensor);
    return tensor::CollapseShapeOp::create(*this, getOnesType(0), tensor, noGroups);
  }
  // sennit-simplify-shapes turns this into a collapse and an expansion.
  const Type type =
      RankedTensorType::get(decomposeMixedValues(getMixedSizes(shape)).first, element);
  const Value sizes = tensor::FromElementsOp::create(*this, shape);
  return recordShape(tensor::ReshapeOp::create(*this, type, tensor, sizes), shape);
}

Value TosaBuilder::createPad(Value tensor, const TosaShape &low, const TosaShape &high,
                             Value scalar) {
  if (llvm::all_of(llvm::concat<const Value>(low, high), isZeroInteger))
    return tensor;
  TosaShape shape = getShape(tensor);
  for (auto [size, before, after] : llvm::zip_equal(shape, low, high))
    size = add(add(size, before), after);
  // Upstream would insert the empty tensor at an offset that its verifier refuses.
  if (llvm::any_of(getShape(tensor), isZeroInteger))
    return createFill(shape, scalar);
  return recordShape(
      tensor::PadOp::create(*this, Type(), tensor, getMixedSizes(low), getMixedSizes(high), scalar),
      shape);
}

Value TosaBuilder::createSlice(Value tensor, const TosaShape &offsets, const TosaShape &sizes) {
  const SmallVector<OpFoldResult> strides(sizes.size(), getIndexAttr(1));
  return recordShape(tensor::ExtractSliceOp::create(*this, tensor, getAsOpFoldResult(offsets),
                                                    getMixedSizes(sizes), strides),
                     sizes);
}

Value TosaBuilder::insertSlice(Value source, Value destination, const TosaShape &offsets) {
  const SmallVector<OpFoldResult> strides(offsets.size(), getIndexAttr(1));
  const Value result =
      tensor::InsertSliceOp::create(*this, source, destination, getAsOpFoldResult(offsets),
                                    getMixedSizes(getShape(source)), strides);
  return recordShape(result, getShape(destination));
}

} // namespace mlir::sennit
