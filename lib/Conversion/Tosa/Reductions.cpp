// Lowers the TOSA ops that reduce: along an axis, over windows, and as sums of products.
#include "Conversion/Tosa/TosaBuilder.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::sennit {

using arith::CmpFPredicate;
using arith::CmpIPredicate;
using Ordering = TosaBuilder::Ordering;
using Combiner = function_ref<Value(Value accumulator, Value element)>;

static Ordering getOrdering(TosaBuilder &builder, bool isMaximum, tosa::NanPropagationMode mode) {
  return {isMaximum, builder.isInputUnsigned(), mode == tosa::NanPropagationMode::IGNORE};
}

/// At least 32 bits wide, whatever `acc_type` permits.
static Type getAccumulatorType(TosaBuilder &builder) {
  const Type type = builder.getResultElementType();
  return type.isInteger() && type.getIntOrFloatBitWidth() < 32 ? builder.getI32Type()
                                                               : builder.getComputeType(type);
}

/// Reduces the first of `inputs`, in the type of `identity`.
static Value createFold(TosaBuilder &builder, const TosaShape &shape,
                        ArrayRef<IndexedTensor> inputs, Value identity, Combiner combine) {
  const auto accumulate = [&](ValueRange elements, ValueRange accumulators) -> SmallVector<Value> {
    return {combine(accumulators[0],
                    builder.convert(elements[0], identity.getType(), builder.isInputUnsigned()))};
  };
  return builder.createReduction(shape, inputs, identity, accumulate).front();
}

//===----------------------------------------------------------------------===//
// Reductions along an axis
//===----------------------------------------------------------------------===//

/// The input, with `axis` as the last loop, and the sizes of the other loops.
static std::pair<IndexedTensor, TosaShape> indexAlongAxis(TosaBuilder &builder, unsigned axis) {
  const Value input = builder.getInput(0);
  TosaShape shape = builder.getShape(input);
  SmallVector<AffineExpr> indices = builder.getLoopExpressions(shape.size());
  std::rotate(indices.begin() + axis, indices.end() - 1, indices.end());
  shape.erase(shape.begin() + axis);
  return {{input, indices}, shape};
}

static Value lowerAxisReduction(TosaBuilder &builder, unsigned axis, Value identity,
                                Combiner combine) {
  auto [input, shape] = indexAlongAxis(builder, axis);
  const Value reduced = builder.convertTensor(createFold(builder, shape, input, identity, combine),
                                              builder.getResultElementType());
  shape.insert(shape.begin() + axis, builder.getIndex(1));
  return builder.createReshape(reduced, shape);
}

template <typename FloatOp, typename IntegerOp = FloatOp>
static Value lowerArithmeticReduction(TosaBuilder &builder, unsigned axis, int64_t identity) {
  const Type type = builder.getComputeType(builder.getInputElementType());
  if (isa<FloatType>(type) && std::is_same_v<FloatOp, IntegerOp>)
    return builder.rejectElementType(builder.getInputElementType());
  return lowerAxisReduction(
      builder, axis, builder.createConstant(type, identity), [&](Value lhs, Value rhs) {
        return isa<FloatType>(type) ? builder.createOrFold<FloatOp>(lhs, rhs)
                                    : builder.createOrFold<IntegerOp>(lhs, rhs);
      });
}

static Value lowerExtremumReduction(TosaBuilder &builder, unsigned axis, Ordering ordering) {
  const Type type = builder.getComputeType(builder.getInputElementType());
  return lowerAxisReduction(
      builder, axis, builder.createExtremumIdentity(type, ordering),
      [&](Value lhs, Value rhs) { return builder.createExtremum(lhs, rhs, ordering); });
}

/// The first maximum wins. NaN is the greatest value if it propagates, and else the least.
static Value lowerArgMax(TosaBuilder &builder, tosa::ArgMaxOp op) {
  const Type indexType = builder.getResultElementType();
  const Type type = builder.getComputeType(builder.getInputElementType());
  const Ordering ordering = getOrdering(builder, /*isMaximum=*/true, op.getNanMode());
  const auto [input, shape] = indexAlongAxis(builder, op.getAxis());
  const unsigned axisLoop = shape.size();
  const auto isGreater = [&](Value value, Value maximum) -> Value {
    if (type.isInteger())
      return arith::CmpIOp::create(
          builder, ordering.isUnsigned ? CmpIPredicate::ugt : CmpIPredicate::sgt, value, maximum);
    const Value blocker = ordering.ignoresNaN ? value : maximum;
    const Value isNumber = arith::CmpFOp::create(builder, CmpFPredicate::ORD, blocker, blocker);
    return arith::AndIOp::create(
        builder, isNumber, arith::CmpFOp::create(builder, CmpFPredicate::UGT, value, maximum));
  };
  const auto update = [&](ValueRange elements, ValueRange best) -> SmallVector<Value> {
    const Value value = builder.convert(elements[0], type);
    const Value index = builder.convert(linalg::IndexOp::create(builder, axisLoop), indexType);
    const Value replaces = isGreater(value, best[1]);
    return {builder.select(replaces, index, best[0]), builder.select(replaces, value, best[1])};
  };
  const SmallVector<Value> initialValues = {builder.createConstant(indexType, 0),
                                            builder.createExtremumIdentity(type, ordering)};
  return builder.createReduction(shape, input, initialValues, update).front();
}

//===----------------------------------------------------------------------===//
// Sliding windows
//===----------------------------------------------------------------------===//

namespace {

/// Each list has an entry for each spatial dimension, and `padding` has two.
struct Window {
  TosaShape sizes;
  ArrayRef<int64_t> padding;
  ArrayRef<int64_t> strides;
  ArrayRef<int64_t> dilations;
};

/// A padded image [N, spatial..., C], and the sizes [N, spatial...] of the output.
struct WindowedImage {
  IndexedTensor image;
  TosaShape outputShape;
};

/// An input of a sum of products.
struct Multiplicand {
  IndexedTensor elements;
  unsigned operandIndex;
  unsigned zeroPointIndex;
};

} // namespace

/// `outputLoops` index [N, spatial..., C], and `windowLoops` the positions in the window.
static WindowedImage slideWindow(TosaBuilder &builder, const Window &window, Value padValue,
                                 ArrayRef<AffineExpr> outputLoops,
                                 ArrayRef<AffineExpr> windowLoops) {
  const Value input = builder.getInput(0);
  TosaShape low(outputLoops.size(), builder.getIndex(0));
  TosaShape high = low;
  for (const size_t axis : llvm::seq(window.sizes.size())) {
    low[axis + 1] = builder.getIndex(window.padding[2 * axis]);
    high[axis + 1] = builder.getIndex(window.padding[2 * axis + 1]);
  }
  IndexedTensor image = {builder.createPad(input, low, high, padValue),
                         SmallVector<AffineExpr>(outputLoops)};
  TosaShape shape = builder.getShape(image.tensor);
  shape.pop_back();
  for (const auto [axis, windowSize, stride, dilation, loop] :
       llvm::enumerate(window.sizes, window.strides, window.dilations, windowLoops)) {
    Value &size = shape[axis + 1];
    const Value extent = builder.add(builder.multiply(builder.add(windowSize, -1), dilation), 1);
    const Value slack = builder.subtract(size, extent);
    builder.require(builder.compareIntegers(CmpIPredicate::sge, slack, 0),
                    "has a window of {} that exceeds the padded input size {}", {extent, size});
    size = builder.add(builder.divide(slack, builder.getIndex(stride)), 1);
    image.indices[axis + 1] = outputLoops[axis + 1] * stride + loop * dilation;
  }
  return {image, shape};
}

template <typename PoolOp>
static Value createPooling(TosaBuilder &builder, PoolOp op, Value padValue, Value identity,
                           Combiner combine) {
  const SmallVector<AffineExpr> loops = builder.getLoopExpressions(6);
  const ArrayRef<AffineExpr> windowLoops = ArrayRef(loops).take_back(2);
  const std::array<int64_t, 2> dilations = {1, 1};
  const Window window = {builder.createIndices(op.getKernel()), op.getPad(), op.getStride(),
                         dilations};
  auto [image, shape] =
      slideWindow(builder, window, padValue, ArrayRef(loops).take_front(4), windowLoops);
  shape.push_back(builder.getShape(image.tensor).back());
  // This operand only gives the window's loops their sizes.
  const IndexedTensor kernel = {builder.createEmpty(window.sizes, identity.getType()),
                                SmallVector<AffineExpr>(windowLoops)};
  return createFold(builder, shape, {image, kernel}, identity, combine);
}

static Value lowerMaxPool(TosaBuilder &builder, tosa::MaxPool2dOp op) {
  const Type type = builder.getInputElementType();
  const Ordering ordering = getOrdering(builder, /*isMaximum=*/true, op.getNanMode());
  const Value padValue = builder.createExtremumIdentity(type, ordering);
  const Value maxima = createPooling(
      builder, op, padValue, builder.createExtremumIdentity(builder.getComputeType(type), ordering),
      [&](Value lhs, Value rhs) { return builder.createExtremum(lhs, rhs, ordering); });
  return builder.convertTensor(maxima, builder.getResultElementType());
}

/// In the body of a map over the output, the number of the window's elements that are not padding.
static Value countWindowElements(TosaBuilder &builder, tosa::AvgPool2dOp op,
                                 const TosaShape &inputShape) {
  Value count = builder.getIndex(1);
  for (const size_t axis : {0, 1}) {
    Value length = builder.getIndex(op.getKernel()[axis]);
    if (op.getPad()[2 * axis] != 0 || op.getPad()[2 * axis + 1] != 0) {
      const Value index = linalg::IndexOp::create(builder, axis + 1);
      const Value begin =
          builder.add(builder.multiply(index, op.getStride()[axis]), -op.getPad()[2 * axis]);
      const Value end =
          arith::MinSIOp::create(builder, builder.add(begin, length), inputShape[axis + 1]);
      length = builder.subtract(end, arith::MaxSIOp::create(builder, begin, builder.getIndex(0)));
    }
    count = builder.multiply(count, length);
  }
  return count;
}

/// `sum` / `count` by the multiplier and shift of the specification's reciprocal_scale, in i64.
static Value divideByScaling(TosaBuilder &builder, Value sum, Value count) {
  const auto getConstant = [&](int64_t value) {
    return builder.createConstant(sum.getType(), value);
  };
  const Value leadingZeros =
      builder.createOrFold<math::CountLeadingZerosOp>(builder.add(count, -1));
  const Value ceilLog2 = builder.subtract(getConstant(64), leadingZeros);
  const Value numerator = builder.createOrFold<arith::ShLIOp>(getConstant((1 << 30) + 1), ceilLog2);
  return builder.applyScale(sum, builder.divide(numerator, count), builder.add(ceilLog2, 30));
}

/// The zero point at `zeroPointIndex` as a `type`. Null for floats, which must have none.
static Value getZeroPoint(TosaBuilder &builder, unsigned zeroPointIndex, Type type) {
  const Value zeroPoint = builder.getScalarInput(zeroPointIndex);
  if (zeroPoint.getType().isInteger())
    return builder.convert(zeroPoint, type, builder.isInputUnsigned(zeroPointIndex));
  builder.requireZero(zeroPoint, "the zero point");
  return {};
}

static Value lowerAveragePool(TosaBuilder &builder, tosa::AvgPool2dOp op) {
  const Type type = getAccumulatorType(builder);
  const Type resultType = builder.getResultElementType();
  const Type i64 = builder.getI64Type();
  const Value inputZeroPoint = getZeroPoint(builder, 1, i64);
  const Value outputZeroPoint = getZeroPoint(builder, 2, i64);
  const TosaShape inputShape = builder.getShape(builder.getInput(0));
  const Value padValue = builder.createConstant(builder.getInputElementType(), 0);
  const Value sums = createPooling(builder, op, padValue, builder.createConstant(type, 0),
                                   [&](Value lhs, Value rhs) { return builder.add(lhs, rhs); });
  return builder.createMap(sums, resultType, [&](ValueRange elements) {
    const Value count =
        builder.convert(countWindowElements(builder, op, inputShape), inputZeroPoint ? i64 : type);
    if (!inputZeroPoint)
      return builder.convert(builder.divide(elements[0], count), resultType);
    const Value sum = builder.convert(elements[0], i64, builder.isInputUnsigned());
    const Value average = divideByScaling(
        builder, builder.subtract(sum, builder.multiply(count, inputZeroPoint)), count);
    return builder.saturate(builder.add(average, outputZeroPoint), resultType,
                            builder.isResultUnsigned());
  });
}

//===----------------------------------------------------------------------===//
// Sums of products
//===----------------------------------------------------------------------===//

/// The body has the form that sennit-raise maps to the matmul kernels.
static Value createContraction(TosaBuilder &builder, const TosaShape &shape,
                               const Multiplicand &lhs, const Multiplicand &rhs) {
  const Type type = getAccumulatorType(builder);
  if (isa<FloatType>(builder.getInputElementType()) && type.isInteger())
    builder.reject("cannot sum floats into an integer result");
  const Value lhsZeroPoint = getZeroPoint(builder, lhs.zeroPointIndex, type);
  const Value rhsZeroPoint = getZeroPoint(builder, rhs.zeroPointIndex, type);
  const auto center = [&](Value element, const Multiplicand &source, Value zeroPoint) {
    element = builder.convert(element, type, builder.isInputUnsigned(source.operandIndex));
    return zeroPoint ? builder.subtract(element, zeroPoint) : element;
  };
  const auto accumulate = [&](ValueRange elements, ValueRange sums) -> SmallVector<Value> {
    const Value lhsElement = center(elements[0], lhs, lhsZeroPoint);
    const Value rhsElement = center(elements[1], rhs, rhsZeroPoint);
    return {builder.add(sums[0], builder.multiply(lhsElement, rhsElement))};
  };
  return builder
      .createReduction(shape, {lhs.elements, rhs.elements}, builder.createConstant(type, 0),
                       accumulate)
      .front();
}

static Value lowerMatmul(TosaBuilder &builder) {
  const Value lhs = builder.getInput(0);
  const Value rhs = builder.getInput(1);
  const TosaShape lhsShape = builder.getShape(lhs);
  const TosaShape rhsShape = builder.getShape(rhs);
  builder.requireEqual(lhsShape[0], rhsShape[0], "b with the batch size");
  builder.requireEqual(lhsShape[2], rhsShape[1], "b with the row count");
  AffineExpr batch, m, n, k;
  bindDims(builder.getContext(), batch, m, n, k);
  const Value sums = createContraction(builder, {lhsShape[0], lhsShape[1], rhsShape[2]},
                                       {{lhs, {batch, m, k}}, 0, 2}, {{rhs, {batch, k, n}}, 1, 3});
  return builder.convertTensor(sums, builder.getResultElementType());
}

/// [N, H, C] by [N or 1, W, C], with an E8M0 scale for each block along C.
static Value lowerBlockScaledMatmul(TosaBuilder &builder, tosa::MatmulTBlockScaledOp op) {
  const Type type = getAccumulatorType(builder);
  if (type.isInteger())
    return builder.rejectElementType(builder.getResultElementType());
  const TosaShape lhsShape = builder.getShape(builder.getInput(0));
  const TosaShape rhsShape = builder.getShape(builder.getInput(2));
  AffineExpr batch, m, n, k;
  bindDims(builder.getContext(), batch, m, n, k);
  const AffineExpr block = k.floorDiv(tosa::BlockSizeAttr::getBlockSizeValue(op.getBlockSize()));
  const AffineExpr rhsBatch = isOneInteger(rhsShape[0]) ? builder.getAffineConstantExpr(0) : batch;
  const SmallVector<IndexedTensor> inputs = {{builder.getInput(0), {batch, m, k}},
                                             {builder.getInput(1), {batch, m, block}},
                                             {builder.getInput(2), {rhsBatch, n, k}},
                                             {builder.getInput(3), {rhsBatch, n, block}}};
  const auto accumulate = [&](ValueRange elements, ValueRange sums) -> SmallVector<Value> {
    const Value lhs = arith::ScalingExtFOp::create(builder, type, elements.take_front(2));
    const Value rhs = arith::ScalingExtFOp::create(builder, type, elements.take_back(2));
    return {builder.add(sums[0], builder.multiply(lhs, rhs))};
  };
  const ValueRange sums = builder.createReduction({lhsShape[0], lhsShape[1], rhsShape[1]}, inputs,
                                                  builder.createConstant(type, 0), accumulate);
  return builder.convertTensor(sums.front(), builder.getResultElementType());
}

/// The operands of all convolutions, in order.
enum ConvolutionOperand : uint8_t { Image, Weights, Bias, ImageZeroPoint, WeightZeroPoint };

/// Integer padding holds the zero point, so that it adds nothing to the sums.
static Value getImagePadValue(TosaBuilder &builder) {
  const Type type = builder.getInputElementType(Image);
  return type.isInteger() ? builder.getScalarInput(ImageZeroPoint)
                          : builder.createConstant(type, 0);
}

static Value convolve(TosaBuilder &builder, const TosaShape &shape, const IndexedTensor &image,
                      const IndexedTensor &weights, unsigned channelDimension) {
  builder.requireEqual(builder.getShape(image.tensor).back(),
                       builder.getShape(weights.tensor)[channelDimension],
                       "weights with the input channel count");
  return createContraction(builder, shape, {image, Image, ImageZeroPoint},
                           {weights, Weights, WeightZeroPoint});
}

static Value addBias(TosaBuilder &builder, Value sums) {
  const Type resultType = builder.getResultElementType();
  return builder.createMap(
      builder.getShape(sums), {sums, builder.getInput(Bias)}, resultType, [&](ValueRange elements) {
        const Value bias =
            builder.convert(elements[1], elements[0].getType(), builder.isInputUnsigned(Bias));
        return builder.convert(builder.add(elements[0], bias), resultType);
      });
}

/// The loops are [N, spatial..., OC, window..., IC], and the weights are indexed by those from OC.
template <typename ConvolutionOp>
static Value lowerConvolution(TosaBuilder &builder, ConvolutionOp op) {
  const size_t spatialRank = op.getStride().size();
  const Value weights = builder.getInput(Weights);
  const TosaShape weightShape = builder.getShape(weights);
  const SmallVector<AffineExpr> loops = builder.getLoopExpressions(2 * spatialRank + 3);
  const SmallVector<AffineExpr> weightLoops(ArrayRef(loops).take_back(spatialRank + 2));
  SmallVector<AffineExpr> imageLoops(ArrayRef(loops).take_front(spatialRank + 1));
  imageLoops.push_back(loops.back());
  const Window window = {TosaShape(ArrayRef(weightShape).slice(1, spatialRank)), op.getPad(),
                         op.getStride(), op.getDilation()};
  auto [image, shape] = slideWindow(builder, window, getImagePadValue(builder), imageLoops,
                                    ArrayRef(weightLoops).slice(1, spatialRank));
  shape.push_back(weightShape[0]);
  return addBias(builder, convolve(builder, shape, image, {weights, weightLoops}, spatialRank + 1));
}

static Value lowerDepthwiseConvolution(TosaBuilder &builder, tosa::DepthwiseConv2DOp op) {
  const Value weights = builder.getInput(Weights);
  const TosaShape weightShape = builder.getShape(weights);
  AffineExpr n, y, x, channel, multiplier, ky, kx;
  bindDims(builder.getContext(), n, y, x, channel, multiplier, ky, kx);
  const Window window = {
      {weightShape[0], weightShape[1]}, op.getPad(), op.getStride(), op.getDilation()};
  auto [image, shape] =
      slideWindow(builder, window, getImagePadValue(builder), {n, y, x, channel}, {ky, kx});
  shape.append({weightShape[2], weightShape[3]});
  const Value sums = convolve(builder, shape, image, {weights, {ky, kx, channel, multiplier}}, 2);
  shape.pop_back_n(2);
  shape.push_back(builder.multiply(weightShape[2], weightShape[3]));
  return addBias(builder, builder.createReshape(sums, shape));
}

namespace {

/// Output index q * stride + phase of a transposed convolution is a convolution at q with the taps
/// phase, phase + stride, ... A group holds the consecutive phases that have equally many taps.
/// Padding all phases to one tap count would multiply infinite inputs by zero.
struct PhaseGroup {
  int64_t firstPhase, phaseCount, tapCount;
};

} // namespace

static SmallVector<PhaseGroup, 2> getPhaseGroups(int64_t kernelSize, int64_t stride) {
  const int64_t remainder = kernelSize % stride;
  SmallVector<PhaseGroup, 2> groups = {{0, remainder, kernelSize / stride + 1},
                                       {remainder, stride - remainder, kernelSize / stride}};
  llvm::erase_if(groups, [](PhaseGroup group) { return group.phaseCount * group.tapCount == 0; });
  return groups;
}

/// The sums [N, y, row phase, x, column phase, OC] of one group of rows and one of columns.
static Value convolvePhases(TosaBuilder &builder, PhaseGroup rows, PhaseGroup columns,
                            ArrayRef<int64_t> strides) {
  const Value weights = builder.getInput(Weights);
  const TosaShape weightShape = builder.getShape(weights);
  TosaShape tapShape =
      builder.createIndices({rows.phaseCount, columns.phaseCount, rows.tapCount, columns.tapCount});
  tapShape.insert(tapShape.begin() + 2, weightShape[0]);
  tapShape.push_back(weightShape[3]);
  const auto getKernelIndex = [&](PhaseGroup group, int64_t stride, Value phase, Value tap) {
    return builder.add(builder.subtract(phase, builder.multiply(tap, stride)),
                       group.firstPhase + (group.tapCount - 1) * stride);
  };
  const Value taps = builder.createMap(
      tapShape, {}, builder.getInputElementType(Weights), [&](ValueRange) -> Value {
        const TosaShape index = builder.createLoopIndices(6);
        return tensor::ExtractOp::create(
            builder, weights,
            ValueRange{index[2], getKernelIndex(rows, strides[0], index[0], index[3]),
                       getKernelIndex(columns, strides[1], index[1], index[4]), index[5]});
      });

  AffineExpr n, y, rowPhase, x, columnPhase, oc, ky, kx, ic;
  bindDims(builder.getContext(), n, y, rowPhase, x, columnPhase, oc, ky, kx, ic);
  const std::array<int64_t, 4> padding = {rows.tapCount - 1, rows.tapCount - 1,
                                          columns.tapCount - 1, columns.tapCount - 1};
  const std::array<int64_t, 2> ones = {1, 1};
  const auto [image, shape] =
      slideWindow(builder, {{tapShape[3], tapShape[4]}, padding, ones, ones},
                  getImagePadValue(builder), {n, y, x, ic}, {ky, kx});
  return convolve(builder, {shape[0], shape[1], tapShape[0], shape[2], tapShape[1], tapShape[2]},
                  image, {taps, {rowPhase, columnPhase, oc, ky, kx, ic}}, 5);
}

static Value lowerTransposedConvolution(TosaBuilder &builder, tosa::TransposeConv2DOp op) {
  const TosaShape imageShape = builder.getShape(builder.getInput(Image));
  const TosaShape weightShape = builder.getShape(builder.getInput(Weights));
  const Value zero = builder.getIndex(0);
  std::array<SmallVector<PhaseGroup, 2>, 2> groups;
  TosaShape phasedShape = {imageShape[0]};
  TosaShape mergedShape = {imageShape[0], zero, zero, weightShape[0]};
  TosaShape cropSizes = mergedShape;
  TosaShape cropOffsets(4, zero);
  TosaShape low(4, zero);
  TosaShape high(4, zero);
  for (const size_t axis : {0, 1}) {
    const int64_t kernelSize = getConstantIntValue(weightShape[axis + 1]).value_or(0);
    if (kernelSize == 0)
      return builder.reject("needs a static, nonzero kernel height and width");
    const int64_t stride = op.getStride()[axis];
    groups[axis] = getPhaseGroups(kernelSize, stride);
    const Value positions = builder.add(imageShape[axis + 1], groups[axis][0].tapCount - 1);
    phasedShape.append({positions, builder.getIndex(stride)});
    mergedShape[axis + 1] = builder.multiply(positions, stride);
    // A negative out_pad crops.
    const int64_t before = op.getOutPad()[2 * axis];
    const int64_t after = op.getOutPad()[2 * axis + 1];
    const int64_t cropped = std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    cropOffsets[axis + 1] = builder.getIndex(std::max<int64_t>(-before, 0));
    cropSizes[axis + 1] =
        builder.add(builder.multiply(imageShape[axis + 1], stride), kernelSize - stride + cropped);
    low[axis + 1] = builder.getIndex(std::max<int64_t>(before, 0));
    high[axis + 1] = builder.getIndex(std::max<int64_t>(after, 0));
  }
  phasedShape.push_back(weightShape[0]);
  const Value zeroSum = builder.createConstant(getAccumulatorType(builder), 0);
  Value sums = builder.createFill(phasedShape, zeroSum);
  for (const PhaseGroup rows : groups[0])
    for (const PhaseGroup columns : groups[1])
      sums = builder.insertSlice(
          convolvePhases(builder, rows, columns, op.getStride()), sums,
          builder.createIndices({0, 0, rows.firstPhase, 0, columns.firstPhase, 0}));
  sums = builder.createSlice(builder.createReshape(sums, mergedShape), cropOffsets, cropSizes);
  return addBias(builder, builder.createPad(sums, low, high, zeroSum));
}

Value lowerTosaReduction(TosaBuilder &builder) {
  using namespace arith;
  return llvm::TypeSwitch<Operation *, Value>(builder.getOp())
      .Case([&](tosa::ReduceSumOp op) {
        return lowerArithmeticReduction<AddFOp, AddIOp>(builder, op.getAxis(), 0);
      })
      .Case([&](tosa::ReduceProductOp op) {
        return lowerArithmeticReduction<MulFOp, MulIOp>(builder, op.getAxis(), 1);
      })
      .Case([&](tosa::ReduceAllOp op) {
        return lowerArithmeticReduction<AndIOp>(builder, op.getAxis(), -1);
      })
      .Case([&](tosa::ReduceAnyOp op) {
        return lowerArithmeticReduction<OrIOp>(builder, op.getAxis(), 0);
      })
      .Case<tosa::ReduceMaxOp, tosa::ReduceMinOp>([&](auto op) {
        const bool isMaximum = isa<tosa::ReduceMaxOp>(op.getOperation());
        return lowerExtremumReduction(builder, op.getAxis(),
                                      getOrdering(builder, isMaximum, op.getNanMode()));
      })
      .Case([&](tosa::ArgMaxOp op) { return lowerArgMax(builder, op); })
      .Case([&](tosa::MaxPool2dOp op) { return lowerMaxPool(builder, op); })
      .Case([&](tosa::AvgPool2dOp op) { return lowerAveragePool(builder, op); })
      .Case([&](tosa::MatMulOp) { return lowerMatmul(builder); })
      .Case([&](tosa::MatmulTBlockScaledOp op) { return lowerBlockScaledMatmul(builder, op); })
      .Case<tosa::Conv2DOp, tosa::Conv3DOp>([&](auto op) { return lowerConvolution(builder, op); })
      .Case([&](tosa::DepthwiseConv2DOp op) { return lowerDepthwiseConvolution(builder, op); })
      .Case([&](tosa::TransposeConv2DOp op) { return lowerTransposedConvolution(builder, op); })
      .Default([](Operation *) { return Value(); });
}

//===----------------------------------------------------------------------===//
// Fourier transforms
//===----------------------------------------------------------------------===//

/// The sines or cosines of sign * 2 pi (y / height + x / width) for each y and x, computed in f64.
static Value createTwiddleFactors(TosaBuilder &builder, const TosaShape &shape, double sign,
                                  bool isSine) {
  const Type type = getAccumulatorType(builder);
  const Type f64 = builder.getF64Type();
  return builder.createMap(shape, {}, type, [&](ValueRange) {
    const Value zero = builder.createConstant(f64, 0);
    Value turns = zero;
    for (const auto [index, size] : llvm::zip_equal(builder.createLoopIndices(2), shape)) {
      const Value numerator = builder.convert(index, f64);
      turns = builder.add(turns, builder.divide(numerator, builder.convert(size, f64)));
    }
    const Value angle =
        builder.multiply(turns, builder.createConstant(f64, APFloat(sign * 2 * llvm::numbers::pi)));
    if (!isSine)
      return builder.convert(math::CosOp::create(builder, angle), type);
    // The sine of a multiple of pi is exactly 0, which that of the rounded angle is not.
    const Value halfTurns = builder.add(turns, turns);
    const Value isMultipleOfPi = arith::CmpFOp::create(builder, CmpFPredicate::OEQ, halfTurns,
                                                       math::FloorOp::create(builder, halfTurns));
    return builder.convert(
        builder.select(isMultipleOfPi, zero, math::SinOp::create(builder, angle)), type);
  });
}

SmallVector<Value> lowerTosaFourierTransform(TosaBuilder &builder) {
  if (!isa<FloatType>(builder.getInputElementType()))
    return {builder.rejectElementType(builder.getInputElementType())};
  auto complexOp = dyn_cast<tosa::FFT2dOp>(builder.getOp());
  const Type type = getAccumulatorType(builder);
  AffineExpr n, outputY, outputX, y, x;
  bindDims(builder.getContext(), n, outputY, outputX, y, x);
  SmallVector<IndexedTensor> inputs;
  for (const unsigned index : llvm::seq(builder.getOp()->getNumOperands()))
    inputs.push_back({builder.getInput(index), {n, y, x}});
  TosaShape shape = builder.getShape(inputs[0].tensor);
  const TosaShape planeShape = {shape[1], shape[2]};
  const double sign = complexOp && complexOp.getInverse() ? -1 : 1;
  const Value cosines = createTwiddleFactors(builder, planeShape, sign, /*isSine=*/false);
  const Value sines = createTwiddleFactors(builder, planeShape, sign, /*isSine=*/true);
  if (!complexOp)
    shape[2] = builder.add(builder.divide(shape[2], builder.getIndex(2)), 1);

  const auto accumulate = [&](ValueRange elements, ValueRange sums) -> SmallVector<Value> {
    const TosaShape index = builder.createLoopIndices(5);
    TosaShape entry;
    for (const size_t axis : {0, 1})
      entry.push_back(arith::RemUIOp::create(
          builder, builder.multiply(index[axis + 1], index[axis + 3]), planeShape[axis]));
    const Value cosine = tensor::ExtractOp::create(builder, cosines, entry);
    const Value sine = tensor::ExtractOp::create(builder, sines, entry);
    const Value real = builder.convert(elements[0], type);
    Value realTerm = builder.multiply(real, cosine);
    Value imaginaryTerm = arith::NegFOp::create(builder, builder.multiply(real, sine));
    if (complexOp) {
      const Value imaginary = builder.convert(elements[1], type);
      realTerm = builder.add(realTerm, builder.multiply(imaginary, sine));
      imaginaryTerm = builder.add(imaginaryTerm, builder.multiply(imaginary, cosine));
    }
    return {builder.add(sums[0], realTerm), builder.add(sums[1], imaginaryTerm)};
  };
  const Value zero = builder.createConstant(type, 0);
  return llvm::map_to_vector(
      builder.createReduction(shape, inputs, {zero, zero}, accumulate),
      [&](Value sums) { return builder.convertTensor(sums, builder.getResultElementType()); });
}

} // namespace mlir::sennit
