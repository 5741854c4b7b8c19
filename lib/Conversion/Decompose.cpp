// The reference pipeline: decomposes each sennit op into linalg ops in f64.
#include "Analysis/Initializers.h"
#include "Conversion/ReferenceBuilder.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_DECOMPOSEPASS
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "sennit/ConversionPasses.h.inc"

using namespace arith;

namespace {

/// An index into an operand. `expert` is null unless the operand has rank 3.
struct Position {
  Value expert;
  Value row;
  Value k;

  static Position fromIndices(ValueRange indices) {
    return {indices.size() == 3 ? indices.front() : Value(), indices[indices.size() - 2],
            indices.back()};
  }
};

class Decomposer : ReferenceBuilder {
public:
  using ReferenceBuilder::ReferenceBuilder;

  Value decompose(const Matmul &matmul) {
    const Value rowCount = getSize(matmul.getRows());
    const bool isZero = isZeroOrEmpty(matmul.init);
    Value accumulators = generateTensor(matmul.init, getF64Type(), [&](ValueRange indices) {
      return isZero ? getDouble(*this, 0)
                    : convertScalarToDtype(*this, getLoc(), extractElement(matmul.init, indices),
                                           getF64Type(), /*isUnsignedCast=*/false);
    });
    checkGroupIndices(matmul.rhs);
    if (matmul.counts)
      checkRouting(matmul, rowCount);
    accumulators = matmul.counts ? addGroups(matmul, accumulators)
                                 : addProduct(matmul, Value(), getIndex(0), rowCount, accumulators);
    const Type type = getElementTypeOrSelf(matmul.init);
    return generateTensor(matmul.init, type, [&](ValueRange indices) -> Value {
      const Value sum = extractElement(accumulators, indices);
      if (type.isInteger())
        return TruncIOp::create(*this, type, FPToSIOp::create(*this, getI64Type(), sum));
      return convertFloat(*this, sum, cast<FloatType>(type));
    });
  }

  Value decompose(DequantizeOp op) {
    checkGroupIndices(op.getSourceOperand());
    return generateEncoded(op.getResult(), [&](ValueRange indices) {
      return encodeElement(readElement(op.getSourceOperand(), Position::fromIndices(indices)),
                           op.getResultOperand().format.getElement(), Overflow::Native);
    });
  }

  SmallVector<Value> decompose(QuantizeOp op) {
    const FormatAttr format = op.getFormat();
    const Value scales = generateEncoded(op.getScales(), [&](ValueRange indices) {
      return chooseScale(
          op, findMaxMagnitude(op.getSourceOperand(), Position::fromIndices(indices), format));
    });
    const Operand result = {format, op.getElements(), scales};
    const auto quantizeElement = [&](Position position) {
      const Value scale = readScale(result, position);
      Value quotient = DivFOp::create(*this, readElement(op.getSourceOperand(), position), scale);
      if (format.getScale() == SENNIT_F32)
        quotient = toDouble(convertFloat(*this, quotient, getF32Type()));
      // A block of zeros with a scale of zero, or one that holds NaN or infinity, gets zeros.
      quotient = SelectOp::create(*this, createAnd(isFinite(scale), isGreater(scale, 0)), quotient,
                                  getDouble(*this, 0));
      return encodeElement(quotient, format.getElement(), Overflow::Saturate);
    };
    const Value elements = generateEncoded(op.getElements(), [&](ValueRange indices) -> Value {
      Position position = Position::fromIndices(indices);
      if (!format.isPaired())
        return quantizeElement(position);
      position.k = MulIOp::create(*this, position.k, getIndex(2));
      const Value low = quantizeElement(position);
      position.k = AddIOp::create(*this, position.k, getIndex(1));
      const Value high = ShLIOp::create(*this, quantizeElement(position), getInteger(*this, 4, 8));
      return OrIOp::create(*this, low, high);
    });
    return {elements, scales};
  }

private:
  Value isGreater(Value value, double bound) {
    return CmpFOp::create(*this, CmpFPredicate::OGT, value, getDouble(*this, bound));
  }
  Value isFinite(Value magnitude) {
    return CmpFOp::create(*this, CmpFPredicate::OLT, magnitude, getDouble(*this, HUGE_VAL));
  }

  /// Generates a result of a quantize or dequantize op from the bit patterns of its elements.
  Value generateEncoded(Value result, ElementBuilder encoded) {
    return generateResult(result, [&](ValueRange indices) {
      return createFromBitPattern(*this, encoded(indices), getElementTypeOrSelf(result));
    });
  }

  Value decodeElement(Value encoded, sennit_type type) {
    if (FloatType floatType = getFloatType(getContext(), type))
      return toDouble(floatType.getWidth() < 16 ? decodeFloat(*this, encoded, floatType)
                                                : createFromBitPattern(*this, encoded, floatType));
    if (llvm::is_contained({SENNIT_U8, SENNIT_U4_AFFINE, SENNIT_U8_AFFINE}, type))
      return UIToFPOp::create(*this, getF64Type(), encoded);
    if (type == SENNIT_INT4_PAIRS)
      encoded = SubIOp::create(*this, encoded, getInteger(*this, 8, 8));
    const Value value = SIToFPOp::create(*this, getF64Type(), encoded);
    return type == SENNIT_MXINT8 ? multiplyBy(value, 1 / mxIntegerOne) : value;
  }

  Value encodeElement(Value value, sennit_type type, Overflow overflow) {
    if (FloatType floatType = getFloatType(getContext(), type))
      return floatType.isF32() ? createBitPattern(*this, convertFloat(*this, value, floatType))
                               : encodeFloat(*this, value, floatType, overflow);
    if (type == SENNIT_MXINT8)
      value = multiplyBy(value, mxIntegerOne);
    value = MinNumFOp::create(*this, value, getDouble(*this, INT8_MAX));
    value = MaxNumFOp::create(*this, value, getDouble(*this, -INT8_MAX));
    return roundToInteger(*this, value, getI8Type());
  }

  Value readEncoded(Value tensor, Value expert, SmallVector<Value> indices) {
    if (expert)
      indices.insert(indices.begin(), expert);
    return createBitPattern(*this, extractElement(tensor, indices));
  }

  Value readGroupIndex(const Operand &operand, Value expert, Value k) {
    return IndexCastOp::create(*this, getIndexType(),
                               readEncoded(operand.groupIndices, expert, {k}));
  }

  Value getGroupCount(const Operand &operand) {
    return getSize(operand.getK() / operand.format.getBlockDepth());
  }

  /// The value of `type` that `tensor`, the scales or the zero points, holds for a position.
  Value readBlockValue(const Operand &operand, Value tensor, sennit_type type, Position position) {
    const Value row = divideIndex(position.row, operand.format.getBlockRows());
    Value block = divideIndex(position.k, operand.format.getBlockDepth());
    if (operand.groupIndices) {
      // Constant weights are decoded at load time, which may precede checkGroupIndices.
      const Value group = readGroupIndex(operand, position.expert, position.k);
      block = SelectOp::create(*this, isInBounds(group, getGroupCount(operand)), group, block);
    }
    return decodeElement(readEncoded(tensor, position.expert, {row, block}), type);
  }

  Value readScale(const Operand &operand, Position position) {
    return readBlockValue(operand, operand.scales, operand.format.getScale(), position);
  }

  Value readZeroPoint(const Operand &operand, Position position) {
    return operand.zeroPoints ? readBlockValue(operand, operand.zeroPoints, SENNIT_U8, position)
                              : getDouble(*this, operand.format.isPaired() ? 8 : 128);
  }

  /// An element minus its zero point, times its block scale and global scale.
  Value readElement(const Operand &operand, Position position) {
    const auto readUnit = [&](Value offset) {
      SmallVector<Value> indices = {position.row, offset};
      if (operand.layout == Layout::kn)
        std::swap(indices[0], indices[1]);
      return readEncoded(operand.elements, position.expert, indices);
    };
    if (operand.format.isBlockType())
      return decodeBlockElement(*this, operand.format, position.k, readUnit);
    Value encoded = readUnit(divideIndex(position.k, operand.format.getStorageBlock().value_count));
    if (operand.format.isPaired()) {
      const Value isOdd = IndexCastOp::create(*this, getI1Type(), position.k);
      encoded =
          SelectOp::create(*this, isOdd, ShRUIOp::create(*this, encoded, getInteger(*this, 4, 8)),
                           AndIOp::create(*this, encoded, getInteger(*this, 0xF, 8)));
    }
    Value value = decodeElement(encoded, operand.format.getElement());
    if (operand.format.isAffine())
      value = SubFOp::create(*this, value, readZeroPoint(operand, position));
    if (operand.scales)
      value = MulFOp::create(*this, value, readScale(operand, position));
    if (operand.factor)
      value = MulFOp::create(
          *this, value,
          decodeElement(readEncoded(operand.factor, position.expert, {}), SENNIT_F32));
    return value;
  }

  /// Multiplies `rowCount` rows from `firstRow` by the weights of `expert`, into `accumulators`.
  Value addProduct(const Matmul &matmul, Value expert, Value firstRow, Value rowCount,
                   Value accumulators) {
    const OpFoldResult kSize = matmul.getK().build(*this, getLoc());
    const OpFoldResult columnCount = matmul.rhs.getRows().build(*this, getLoc());
    const Value lhs =
        generateTensor({getAsOpFoldResult(rowCount), kSize}, getF64Type(), [&](ValueRange indices) {
          Value row = AddIOp::create(*this, firstRow, indices[0]);
          if (matmul.gather)
            row = extractIndex(matmul.gather, row);
          return readElement(matmul.lhs, {Value(), row, indices[1]});
        });
    const Value rhs = generateTensor({kSize, columnCount}, getF64Type(), [&](ValueRange indices) {
      return readElement(matmul.rhs, {expert, indices[1], indices[0]});
    });

    // With the columns innermost, the loop vectorises without reordering any sum.
    AffineExpr m;
    AffineExpr k;
    AffineExpr n;
    bindDims(getContext(), m, k, n);
    const auto maps = AffineMap::inferFromExprList(
        ArrayRef<ArrayRef<AffineExpr>>{{m, k}, {k, n}, {m, n}}, getContext());
    const std::array iterators = {utils::IteratorType::parallel, utils::IteratorType::reduction,
                                  utils::IteratorType::parallel};
    const auto build = [&](OpBuilder &, Location, ValueRange values) {
      const Value product = MulFOp::create(*this, values[0], values[1]);
      linalg::YieldOp::create(*this, AddFOp::create(*this, values[2], product).getResult());
    };
    return linalg::GenericOp::create(*this, accumulators.getType(), ValueRange{lhs, rhs},
                                     accumulators, maps, iterators, build)
        .getResult(0);
  }

  /// Reports the same errors as the runtime. Only routed rows need a valid gather index.
  void checkRouting(const Matmul &matmul, Value rowCount) {
    const Value zero = getIndex(0);
    const auto addCount = [&](Value expert, ValueRange previousSum) {
      const Value count = extractIndex(matmul.counts, expert);
      const Value sum = AddIOp::create(*this, previousSum[0], count);
      check(compare(CmpIPredicate::sge, count, zero), "counts[{}] is {}, which is negative",
            {expert, count});
      check(compare(CmpIPredicate::ule, sum, rowCount),
            "counts[{}] is {}, which brings their sum to {}, but there are only {} rows",
            {expert, count, sum, rowCount});
      return SmallVector<Value>{sum};
    };
    const Value routedRowCount =
        createLoop(zero, getSize(matmul.rhs.getExperts()), zero, addCount)[0];
    if (!matmul.gather)
      return;
    const Value limit = getSize(matmul.lhs.getRows());
    createLoop(zero, routedRowCount, {}, [&](Value row, ValueRange) {
      const Value index = extractIndex(matmul.gather, row);
      check(isInBounds(index, limit), "gather[{}] is {}, but there are {} rows",
            {row, index, limit});
      return SmallVector<Value>();
    });
  }

  /// As in the runtime, each index must be in range, and no group may exceed its size.
  void checkGroupIndices(const Operand &operand) {
    if (!operand.groupIndices)
      return;
    const Value zero = getIndex(0);
    const Value kSize = getSize(operand.getK());
    const Value groupCount = getGroupCount(operand);
    const Value groupSize = getIndex(operand.format.getBlockDepth());
    const auto checkExpert = [&](Value expert, ValueRange) {
      const Value zeros = generateTensor({getAsOpFoldResult(groupCount)}, getIndexType(),
                                         [&](ValueRange) { return zero; });
      createLoop(zero, kSize, zeros, [&](Value k, ValueRange counts) {
        const Value group = readGroupIndex(operand, expert, k);
        check(isInBounds(group, groupCount), "group index {} is {}, but there are {} groups",
              {k, group, groupCount});
        const Value count = extractElement(counts[0], group);
        const Value capacity =
            MinUIOp::create(*this, groupSize,
                            SubIOp::create(*this, kSize, MulIOp::create(*this, group, groupSize)));
        check(isInBounds(count, capacity), "the group indices put more than {} values in group {}",
              {capacity, group});
        return SmallVector<Value>{tensor::InsertOp::create(
            *this, AddIOp::create(*this, count, getIndex(1)), counts[0], group)};
      });
      return SmallVector<Value>();
    };
    if (operand.hasExperts())
      createLoop(zero, getSize(operand.getExperts()), {}, checkExpert);
    else
      checkExpert(Value(), {});
  }

  Value addGroups(const Matmul &matmul, Value accumulators) {
    const Value zero = getIndex(0);
    const OpFoldResult columnCount = tensor::getMixedSize(*this, getLoc(), accumulators, 1);
    const auto addGroup = [&](Value expert, ValueRange carried) {
      const Value firstRow = carried[0];
      const Value count = extractIndex(matmul.counts, expert);
      const Value end = AddIOp::create(*this, firstRow, count);
      const SmallVector<OpFoldResult> offsets = {firstRow, getIndexAttr(0)};
      const SmallVector<OpFoldResult> sizes = {count, columnCount};
      const SmallVector<OpFoldResult> strides(2, getIndexAttr(1));
      const auto buildThen = [&](OpBuilder &, Location) {
        Value block = tensor::ExtractSliceOp::create(*this, carried[1], offsets, sizes, strides);
        block = addProduct(matmul, expert, firstRow, count, block);
        block = tensor::InsertSliceOp::create(*this, block, carried[1], offsets, sizes, strides);
        scf::YieldOp::create(*this, block);
      };
      const auto buildElse = [&](OpBuilder &, Location) {
        scf::YieldOp::create(*this, carried[1]);
      };
      const Value isUsed = CmpIOp::create(*this, CmpIPredicate::ne, count, zero);
      return SmallVector<Value>{
          end, scf::IfOp::create(*this, isUsed, buildThen, buildElse).getResult(0)};
    };
    return createLoop(zero, getSize(matmul.rhs.getExperts()), {zero, accumulators}, addGroup)[1];
  }

  /// The maximum magnitude in a block, or NaN if the block contains NaN.
  Value findMaxMagnitude(const Operand &source, Position block, FormatAttr format) {
    const Value length = getIndex(format.getBlockDepth());
    const Value begin = MulIOp::create(*this, block.k, length);
    const Value end =
        MinUIOp::create(*this, AddIOp::create(*this, begin, length), getSize(source.getK()));
    return createLoop(begin, end, getDouble(*this, 0), [&](Value k, ValueRange maxValue) {
      const Value value = readElement(source, {block.expert, block.row, k});
      return SmallVector<Value>{
          MaximumFOp::create(*this, maxValue[0], math::AbsFOp::create(*this, value))};
    })[0];
  }

  /// The encoded scale of a block whose maximum magnitude is `amax`.
  Value chooseScale(QuantizeOp op, Value amax) {
    const sennit_type element = op.getFormat().getElement();
    double maxValue = element == SENNIT_MXINT8 ? INT8_MAX / mxIntegerOne : INT8_MAX;
    double ulp = 1 / mxIntegerOne;
    if (FloatType type = getFloatType(getContext(), element)) {
      maxValue = APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
      ulp = std::ldexp(2, -int(type.getFPMantissaWidth()));
    }
    if (op.getFormat().getScale() == SENNIT_F32) {
      const Value scale = DivFOp::create(*this, amax, getDouble(*this, maxValue));
      return encodeElement(SelectOp::create(*this, isFinite(amax), scale, getDouble(*this, NAN)),
                           SENNIT_F32, Overflow::Native);
    }

    // Each rule is `floor`, plus one where the significand of amax is above `bound`.
    const int maxExponent = std::ilogb(maxValue);
    double bound = 2;
    if (op.getRule() == ScaleRule::rceil)
      bound = std::ldexp(maxValue, -maxExponent);
    else if (op.getRule() == ScaleRule::even)
      bound = std::nextafter(2 - (ulp / 2), 0);
    const auto createI64 = [&](int64_t number) { return getInteger(*this, number); };
    const Value exponent = getExponent(*this, amax);
    const Value significand = DivFOp::create(*this, amax, getPowerOfTwo(*this, exponent));
    Value byte = AddIOp::create(*this, exponent, createI64(scaleBias - maxExponent));
    byte = AddIOp::create(*this, byte,
                          ExtUIOp::create(*this, getI64Type(), isGreater(significand, bound)));
    byte =
        MinSIOp::create(*this, MaxSIOp::create(*this, byte, createI64(0)), createI64(scaleNaN - 1));
    byte = SelectOp::create(*this, isFinite(amax), byte, createI64(scaleNaN));
    return TruncIOp::create(*this, getI8Type(), byte);
  }

  static constexpr double mxIntegerOne = 64;
  static constexpr int64_t scaleBias = 127;
  static constexpr int64_t scaleNaN = 255;
};

struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *op) {
      if (const std::optional<Matmul> matmul = Matmul::match(op))
        rewriter.replaceOp(op, Decomposer(op).decompose(*matmul));
      else if (!llvm::all_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
        return;
      else if (auto quantizeOp = dyn_cast<QuantizeOp>(op))
        rewriter.replaceOp(op, Decomposer(op).decompose(quantizeOp));
      else if (auto dequantizeOp = dyn_cast<DequantizeOp>(op))
        rewriter.replaceOp(op, Decomposer(op).decompose(dequantizeOp));
      else if (isa<RouteOp, DispatchOp, CombineOp>(op))
        rewriter.replaceOp(op, decomposeRouting(op));
    });
  }
};

} // namespace
} // namespace mlir::sennit
