// Lowers the TOSA ops that rearrange or resample elements.
#include "Conversion/Tosa/TosaBuilder.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sennit {

using arith::CmpIPredicate;

/// In a shape operand, -1 stands for a size that follows from the others.
static bool isInferred(Value size) { return getConstantIntValue(size) == -1; }

static void requireNonNegative(TosaBuilder &builder, Value value, const Twine &name) {
  builder.require(builder.compareIntegers(CmpIPredicate::sge, value, 0),
                  "has the negative " + name + " {}", value);
}

static Value lowerConcat(TosaBuilder &builder, tosa::ConcatOp op) {
  SmallVector<Value> inputs = {builder.getInput(0)};
  TosaShape shape = builder.getShape(inputs[0]);
  for (const unsigned index : llvm::seq(1U, op->getNumOperands())) {
    const TosaShape inputShape = builder.getShape(inputs.emplace_back(builder.getInput(index)));
    for (auto [dimension, size, inputSize] : llvm::enumerate(shape, inputShape)) {
      if (dimension == op.getAxis()) {
        size = builder.add(size, inputSize);
        continue;
      }
      builder.requireEqual(size, inputSize, "in dimension " + Twine(dimension) + " the size");
      if (getConstantIntValue(inputSize))
        size = inputSize;
    }
  }
  if (builder.hasFailed())
    return {};
  // Upstream would insert an empty last input at an offset that its verifier refuses.
  llvm::erase_if(inputs,
                 [&](Value input) { return llvm::any_of(builder.getShape(input), isZeroInteger); });
  if (inputs.empty())
    return builder.createEmpty(shape, builder.getInputElementType());
  return builder.recordShape(tensor::ConcatOp::create(builder, op.getAxis(), inputs), shape);
}

static Value lowerPad(TosaBuilder &builder, tosa::PadOp op) {
  std::array<TosaShape, 2> amounts;
  for (const auto [index, amount] : llvm::enumerate(builder.getShape(op.getPadding()))) {
    requireNonNegative(builder, amount, "padding");
    amounts[index % 2].push_back(amount);
  }
  return builder.createPad(builder.getInput(0), amounts[0], amounts[1], builder.getScalarInput(2));
}

/// The product of `dividends` over that of `divisors`. Common factors cancel, so that a dynamic
/// size that a reshape preserves keeps its SSA value.
static Value divideProducts(TosaBuilder &builder, const TosaShape &dividends, TosaShape divisors) {
  TosaShape remaining;
  for (const Value dividend : dividends) {
    if (auto *common = llvm::find(divisors, dividend); common != divisors.end())
      divisors.erase(common);
    else
      remaining.push_back(dividend);
  }
  const auto isStatic = [](Value size) { return getConstantIntValue(size).has_value(); };
  const Value divisor = builder.getProduct(divisors);
  const std::optional<int64_t> staticDivisor = getConstantIntValue(divisor);
  const int64_t staticDividend =
      *getConstantIntValue(builder.getProduct(llvm::filter_to_vector(remaining, isStatic)));
  if (staticDivisor.value_or(0) > 0 && staticDividend % *staticDivisor == 0)
    return builder.getProduct(llvm::filter_to_vector(remaining, std::not_fn(isStatic)),
                              staticDividend / *staticDivisor);
  builder.require(builder.compareIntegers(CmpIPredicate::sgt, divisor, 0),
                  "cannot infer a size from other sizes whose product is {}", divisor);
  return builder.divide(builder.getProduct(remaining), divisor);
}

static Value lowerReshape(TosaBuilder &builder, tosa::ReshapeOp op) {
  const Value input = builder.getInput(0);
  TosaShape shape = builder.getShape(op.getShape());
  const TosaShape givenSizes = llvm::filter_to_vector(shape, std::not_fn(isInferred));
  if (auto *inferred = llvm::find_if(shape, isInferred); inferred != shape.end())
    *inferred = divideProducts(builder, builder.getShape(input), givenSizes);
  for (const Value size : shape)
    requireNonNegative(builder, size, "size");
  builder.requireEqual(builder.getProduct(shape), builder.getProduct(builder.getShape(input)),
                       "the element count");
  return builder.createReshape(input, shape);
}

static Value lowerReverse(TosaBuilder &builder, tosa::ReverseOp op) {
  const Value input = builder.getInput(0);
  const TosaShape shape = builder.getShape(input);
  const Value last = builder.add(shape[op.getAxis()], -1);
  return builder.createMap(shape, {}, builder.getInputElementType(), [&](ValueRange) -> Value {
    TosaShape indices = builder.createLoopIndices(shape.size());
    indices[op.getAxis()] = builder.subtract(last, indices[op.getAxis()]);
    return tensor::ExtractOp::create(builder, input, indices);
  });
}

static Value lowerSlice(TosaBuilder &builder, tosa::SliceOp op) {
  const Value input = builder.getInput(0);
  const TosaShape starts = builder.getShape(op.getStart());
  TosaShape sizes = builder.getShape(op.getSize());
  for (auto [start, size, inputSize] : llvm::zip_equal(starts, sizes, builder.getShape(input))) {
    if (isInferred(size))
      size = builder.subtract(inputSize, start);
    requireNonNegative(builder, start, "start");
    requireNonNegative(builder, size, "size");
    builder.require(
        builder.compareIntegers(CmpIPredicate::sge,
                                builder.subtract(builder.subtract(inputSize, start), size), 0),
        "slice of {} from {} is out of bounds for size {}", {size, start, inputSize});
  }
  if (llvm::any_of(sizes, isZeroInteger))
    return builder.createEmpty(sizes, builder.getInputElementType());
  return builder.createSlice(input, starts, sizes);
}

/// Broadcasts to [multiple 0, size 0, multiple 1, size 1, ...], and merges each pair.
static Value lowerTile(TosaBuilder &builder, tosa::TileOp op) {
  IndexedTensor source = {builder.getInput(0)};
  TosaShape pairs;
  TosaShape shape;
  const TosaShape multiples = builder.getShape(op.getMultiples());
  for (const auto [dimension, size] : llvm::enumerate(builder.getShape(source.tensor))) {
    Value multiple = multiples[dimension];
    if (const int64_t declared = builder.getDeclaredSize(dimension);
        isInferred(multiple) && ShapedType::isStatic(declared))
      multiple = builder.divide(builder.getIndex(declared), size);
    requireNonNegative(builder, multiple, "multiple");
    if (!isOneInteger(multiple))
      pairs.push_back(multiple);
    source.indices.push_back(builder.getAffineDimExpr(pairs.size()));
    pairs.push_back(size);
    shape.push_back(builder.multiply(size, multiple));
  }
  return builder.createReshape(builder.createCopy(pairs, source), shape);
}

static Value lowerTranspose(TosaBuilder &builder, tosa::TransposeOp op) {
  IndexedTensor source = {builder.getInput(0), SmallVector<AffineExpr>(op.getPerms().size())};
  const TosaShape inputShape = builder.getShape(source.tensor);
  TosaShape shape;
  for (const int32_t dimension : op.getPerms()) {
    source.indices[dimension] = builder.getAffineDimExpr(shape.size());
    shape.push_back(inputShape[dimension]);
  }
  return builder.createCopy(shape, source);
}

static Value extractIndex(TosaBuilder &builder, Value indices, ValueRange position) {
  return arith::IndexCastOp::create(builder, builder.getIndexType(),
                                    tensor::ExtractOp::create(builder, indices, position));
}

static Value lowerGather(TosaBuilder &builder) {
  const Value values = builder.getInput(0);
  const Value indices = builder.getInput(1);
  const TosaShape valueShape = builder.getShape(values);
  TosaShape shape = builder.getShape(indices);
  builder.requireEqual(valueShape[0], shape[0], "indices with the batch size");
  shape.push_back(valueShape[2]);
  return builder.createMap(shape, {}, builder.getInputElementType(), [&](ValueRange) -> Value {
    TosaShape position = builder.createLoopIndices(3);
    position[1] = extractIndex(builder, indices, {position[0], position[1]});
    return tensor::ExtractOp::create(builder, values, position);
  });
}

/// The rows are written in order, so the last of several with one index wins.
static Value lowerScatter(TosaBuilder &builder) {
  const Value values = builder.getInput(0);
  const Value indices = builder.getInput(1);
  const Value updates = builder.getInput(2);
  const TosaShape valueShape = builder.getShape(values);
  const TosaShape indexShape = builder.getShape(indices);
  const TosaShape updateShape = builder.getShape(updates);
  builder.requireEqual(valueShape[0], indexShape[0], "indices with the batch size");
  builder.requireEqual(valueShape[0], updateShape[0], "an input with the batch size");
  builder.requireEqual(indexShape[1], updateShape[1], "an input with the row count");
  builder.requireEqual(valueShape[2], updateShape[2], "an input with the channel count");
  const Value zero = builder.getIndex(0);
  const Value one = builder.getIndex(1);
  const auto writeRow = [&](OpBuilder &, Location, ValueRange position,
                            ValueRange current) -> scf::ValueVector {
    const Value row =
        builder.createSlice(updates, {position[0], position[1], zero}, {one, one, updateShape[2]});
    const Value index = extractIndex(builder, indices, position);
    return {builder.insertSlice(row, current[0], {position[0], index, zero})};
  };
  const scf::LoopNest nest = scf::buildLoopNest(builder, builder.getLoc(), {zero, zero}, indexShape,
                                                {one, one}, values, writeRow);
  return builder.recordShape(nest.results[0], valueShape);
}

namespace {

/// One spatial dimension of tosa.resize. Output index i samples the input at the coordinate
/// (i * denominator + offset) / numerator.
struct ResizeAxis {
  Value inputSize, numerator, denominator, offset;
};

/// The input indices on both sides of a coordinate, and its fraction in units of 1 / numerator.
struct Sample {
  std::array<Value, 2> indices;
  Value remainder;
};

} // namespace

static Sample createSample(TosaBuilder &builder, const ResizeAxis &axis, Value outputIndex) {
  const Value coordinate =
      builder.add(builder.multiply(outputIndex, axis.denominator), axis.offset);
  const Value floor = arith::FloorDivSIOp::create(builder, coordinate, axis.numerator);
  const auto clampIndex = [&](Value index) -> Value {
    index = arith::MinSIOp::create(builder, index, builder.add(axis.inputSize, -1));
    return arith::MaxSIOp::create(builder, index, builder.getIndex(0));
  };
  return {{clampIndex(floor), clampIndex(builder.add(floor, 1))},
          builder.subtract(coordinate, builder.multiply(floor, axis.numerator))};
}

static Value selectNearestIndex(TosaBuilder &builder, const ResizeAxis &axis,
                                const Sample &sample) {
  const Value excess = builder.subtract(builder.multiply(sample.remainder, 2), axis.numerator);
  return builder.select(builder.compareIntegers(CmpIPredicate::sge, excess, 0), sample.indices[1],
                        sample.indices[0]);
}

/// The weights of the two indices. Their sum is 1 for floats, and the numerator for integers.
static std::array<Value, 2> createWeights(TosaBuilder &builder, const ResizeAxis &axis,
                                          const Sample &sample, Type type) {
  Value total = builder.convert(axis.numerator, type);
  Value weight = builder.convert(sample.remainder, type);
  if (isa<FloatType>(type)) {
    weight = builder.divide(weight, total);
    total = builder.createConstant(type, 1);
  }
  return {builder.subtract(total, weight), weight};
}

static Value lowerResize(TosaBuilder &builder, tosa::ResizeOp op) {
  const Type resultType = builder.getResultElementType();
  const Type computeType = builder.getComputeType(resultType);
  const bool isBilinear = op.getMode() == tosa::ResizeMode::BILINEAR;
  if (isBilinear && computeType.getIntOrFloatBitWidth() < 32)
    return builder.reject("needs an integer result of 32 bits or more in BILINEAR mode");
  const Value input = builder.getInput(0);
  const TosaShape scale = builder.getShape(op.getScale());
  TosaShape shape = builder.getShape(input);
  SmallVector<ResizeAxis, 2> axes;
  for (const auto [index, offset, border] :
       llvm::enumerate(builder.getShape(op.getOffset()), builder.getShape(op.getBorder()))) {
    Value &size = shape[index + 1];
    const ResizeAxis &axis =
        axes.emplace_back(ResizeAxis{size, scale[2 * index], scale[2 * index + 1], offset});
    const Value extent = builder.add(builder.multiply(builder.add(size, -1), axis.numerator),
                                     builder.subtract(border, offset));
    // Upstream's verifier lets a static size of 1 broadcast to any declared size.
    const int64_t declared = builder.getDeclaredSize(index + 1);
    size =
        isOneInteger(size) && ShapedType::isStatic(declared)
            ? builder.getIndex(declared)
            : builder.add(builder.createOrFold<arith::FloorDivSIOp>(extent, axis.denominator), 1);
    requireNonNegative(builder, size, "output size");
  }
  return builder.createMap(shape, {}, resultType, [&](ValueRange) {
    const TosaShape position = builder.createLoopIndices(4);
    const auto readPixel = [&](Value y, Value x, Type type) {
      const Value pixel =
          tensor::ExtractOp::create(builder, input, ValueRange{position[0], y, x, position[3]});
      return builder.convert(pixel, type, builder.isInputUnsigned());
    };
    const Sample row = createSample(builder, axes[0], position[1]);
    const Sample column = createSample(builder, axes[1], position[2]);
    if (!isBilinear) {
      const Value y = selectNearestIndex(builder, axes[0], row);
      return readPixel(y, selectNearestIndex(builder, axes[1], column), resultType);
    }
    const std::array<Value, 2> rowWeights = createWeights(builder, axes[0], row, computeType);
    const std::array<Value, 2> columnWeights = createWeights(builder, axes[1], column, computeType);
    Value sum;
    for (const auto [y, rowWeight] : llvm::zip_equal(row.indices, rowWeights)) {
      for (const auto [x, columnWeight] : llvm::zip_equal(column.indices, columnWeights)) {
        const Value weight = builder.multiply(rowWeight, columnWeight);
        const Value term = builder.multiply(readPixel(y, x, computeType), weight);
        sum = sum ? builder.add(sum, term) : term;
      }
    }
    return builder.convert(sum, resultType);
  });
}

Value lowerTosaDataMovement(TosaBuilder &builder) {
  return llvm::TypeSwitch<Operation *, Value>(builder.getOp())
      .Case([&](tosa::IdentityOp) { return builder.getInput(0); })
      .Case([&](tosa::ConcatOp op) { return lowerConcat(builder, op); })
      .Case([&](tosa::PadOp op) { return lowerPad(builder, op); })
      .Case([&](tosa::ReshapeOp op) { return lowerReshape(builder, op); })
      .Case([&](tosa::ReverseOp op) { return lowerReverse(builder, op); })
      .Case([&](tosa::SliceOp op) { return lowerSlice(builder, op); })
      .Case([&](tosa::TileOp op) { return lowerTile(builder, op); })
      .Case([&](tosa::TransposeOp op) { return lowerTranspose(builder, op); })
      .Case([&](tosa::GatherOp) { return lowerGather(builder); })
      .Case([&](tosa::ScatterOp) { return lowerScatter(builder); })
      .Case([&](tosa::ResizeOp op) { return lowerResize(builder, op); })
      .Default([](Operation *) { return Value(); });
}

} // namespace mlir::sennit
