// Inserts the run-time checks that keep generated code inside its buffers and free of traps.
#include "Analysis/Divisions.h"
#include "Analysis/Generics.h"
#include "Analysis/IndexBuilder.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "sennit/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_INSERTCHECKSPASS
#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "sennit/FrontendPasses.h.inc"

namespace {

using Sizes = SmallVector<OpFoldResult>;
using Predicate = arith::CmpIPredicate;

/// Builds the checks of one op, in front of it.
class Checker : IndexBuilder {
public:
  explicit Checker(Operation *op) : IndexBuilder(op), op(op) {
    if (isa<tensor::ParallelInsertSliceOp>(op) || isa<vector::MaskOp>(op->getParentOp()))
      setInsertionPoint(op->getParentOp());
  }

  void run() {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](linalg::LinalgOp structured) { checkStructured(structured); })
        .Case([&](tensor::CastOp cast) { checkResult(getShape(cast.getSource())); })
        .Case([&](tensor::ExtractOp extract) {
          checkIndices(extract.getTensor(), extract.getIndices());
        })
        .Case([&](tensor::InsertOp insert) { checkIndices(insert.getDest(), insert.getIndices()); })
        .Case([&](tensor::DimOp dim) {
          checkIndex(dim.getIndex(), getIndexAttr(dim.getSource().getType().getRank()));
        })
        .Case([&](tensor::ExtractSliceOp slice) { checkSlice(slice, slice.getSource()); })
        .Case<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>([&](auto slice) {
          checkSlice(slice, slice.getDest());
          checkInserted(slice.getSource(), slice.getMixedSizes(), slice.getDroppedDims());
        })
        .Case([&](tensor::ExpandShapeOp expand) { checkExpansion(expand); })
        .Case([&](tensor::ReshapeOp reshape) { checkReshape(reshape); })
        .Case([&](tensor::ConcatOp concat) { checkConcatenation(concat); })
        .Case([&](tensor::PadOp pad) { checkPadding(pad); })
        .Case([&](linalg::PackOp pack) {
          checkPacking(pack, pack.getSource(), pack.getDest(), pack.getPaddingValue() != nullptr);
        })
        .Case([&](linalg::UnPackOp unpack) {
          checkPacking(unpack, unpack.getDest(), unpack.getSource(), /*isPadded=*/true);
        })
        .Case([&](VectorTransferOpInterface transfer) { checkTransfer(transfer); })
        .Case<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
            [&](auto affine) { checkDivisors(affine.getMap()); })
        .Case([&](affine::AffineDelinearizeIndexOp split) {
          checkPositive("divisor", split.getMixedBasis());
        })
        .Case([&](LoopLikeOpInterface loop) {
          checkPositive("step", loop.getLoopSteps().value_or(Sizes()));
        })
        .Default([&](Operation *) { isDivision(op) ? checkDivision() : checkShapeRules(); });
  }

private:
  Sizes getShape(Value tensor) { return sennit::getShape(*this, tensor); }

  Value getBool(bool value) { return arith::ConstantIntOp::create(*this, value, 1); }
  Value isZero(OpFoldResult size) { return isEqual(size, getIndexAttr(0)); }

  OpFoldResult applyAffine(AffineExpr expression, ArrayRef<OpFoldResult> operands) {
    return affine::makeComposedFoldedAffineApply(
        *this, getLoc(), AffineMap::get(operands.size(), 0, expression), operands);
  }

  /// A product that overflows could equal the expected value, so it is also checked in f64.
  Value createCheckedProduct(ArrayRef<OpFoldResult> sizes) {
    const SmallVector<Value> factors =
        toValues(llvm::filter_to_vector(sizes, std::not_fn(isOneInteger)));
    if (factors.size() > 1) {
      const auto getDouble = [&](double value) -> Value {
        return arith::ConstantOp::create(*this, getF64FloatAttr(value));
      };
      Value product = getDouble(1);
      for (const Value factor : factors)
        product = createOrFold<arith::MulFOp>(
            product, createOrFold<arith::SIToFPOp>(
                         getF64Type(), createOrFold<arith::IndexCastOp>(getI64Type(), factor)));
      check(createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLT,
                                        createOrFold<math::AbsFOp>(product), getDouble(0x1p62)),
            "has the product " + formatPlaceholders(factors.size()) + ", which overflows",
            getAsOpFoldResult(factors));
    }
    return getProduct(factors);
  }

  static std::string formatPlaceholders(size_t count) {
    return llvm::join(SmallVector<StringRef>(count, "{}"), "x");
  }

  void check(Value condition, const Twine &message, ArrayRef<OpFoldResult> values) {
    IndexBuilder::check(condition, "'" + op->getName().getStringRef() + "' op " + message, values);
  }

  void checkShape(const Twine &name, Value tensor, const Sizes &expected) {
    const Sizes actual = getShape(tensor);
    Value matches = getBool(true);
    for (const auto [actualSize, expectedSize] : llvm::zip_equal(actual, expected))
      matches = createAnd(matches, isEqual(actualSize, expectedSize));
    const std::string shape = formatPlaceholders(actual.size());
    Sizes values = expected;
    values.append(actual);
    check(matches, "expected " + name + " of shape " + shape + ", got " + shape, values);
  }

  /// The dynamic case of what Operand::verify checks of K. The shape rules rely on it.
  void checkWeightFormat(StringRef name, const Operand &weights) {
    const FormatAttr format = weights.format;
    if (format.isBlockType()) {
      const int64_t blockBytes = format.getStorageBlock().unit_count;
      const OpFoldResult bytes = getShape(weights.elements)[weights.getKDimension()];
      check(isZero(applyAffine(getAffineDimExpr(0) % blockBytes, bytes)),
            "expected " + name + " rows of whole " + sennit_type_name(format.getElement()) +
                " blocks of " + Twine(blockBytes) + " bytes, got {} bytes",
            bytes);
    } else if (format.isAffine() && format.getBlockDepth() % groupSizeMultiple != 0) {
      const OpFoldResult k = weights.getK().build(*this, getLoc());
      const OpFoldResult groupSize = getIndexAttr(format.getBlockDepth());
      check(compare(Predicate::sge, groupSize, k),
            "expected " + name + " to have a group size that is a multiple of " +
                Twine(groupSizeMultiple) + " or at least K = {}, got {}",
            {k, groupSize});
    }
  }

  void checkShapeRules() {
    if (const std::optional<Matmul> matmul = Matmul::match(op))
      checkWeightFormat("rhs", matmul->rhs);
    if (auto dequantize = dyn_cast<DequantizeOp>(op))
      checkWeightFormat("source", dequantize.getSourceOperand());
    for (const ShapeRule &rule : getShapeRules(op)) {
      if (rule.value.getDefiningOp() == op)
        continue;
      checkShape(rule.name, rule.value, llvm::map_to_vector(rule.shape, [&](const Size &size) {
                   return size.build(*this, getLoc());
                 }));
    }
    if (auto quantize = dyn_cast<QuantizeOp>(op); quantize && quantize.getFormat().isPaired()) {
      const OpFoldResult k = quantize.getSourceOperand().getK().build(*this, getLoc());
      check(isZero(applyAffine(getAffineDimExpr(0) % 2, k)),
            "expected an even K for a format of pairs, got {}", k);
    }
  }

  /// The minimum and the maximum of `index`, where each loop runs from 0 to `last`.
  std::array<OpFoldResult, 2> getRange(AffineExpr index, const Sizes &last) {
    const auto binary = dyn_cast<AffineBinaryOpExpr>(index);
    if (!binary)
      return {applyAffine(index, Sizes(last.size(), getIndexAttr(0))), applyAffine(index, last)};
    const AffineExpr first = getAffineDimExpr(0);
    const AffineExpr second = getAffineDimExpr(1);
    const auto [min, max] = getRange(binary.getLHS(), last);
    if (index.getKind() == AffineExprKind::Add) {
      const auto [otherMin, otherMax] = getRange(binary.getRHS(), last);
      return {applyAffine(first + second, {min, otherMin}),
              applyAffine(first + second, {max, otherMax})};
    }
    const int64_t constant = cast<AffineConstantExpr>(binary.getRHS()).getValue();
    const AffineExpr step = getAffineBinaryOpExpr(index.getKind(), first, binary.getRHS());
    if (index.getKind() != AffineExprKind::Mod)
      return {applyAffine(step, constant < 0 ? max : min),
              applyAffine(step, constant < 0 ? min : max)};
    const Value staysInPeriod =
        isZero(applyAffine(first.floorDiv(constant) - second.floorDiv(constant), {min, max}));
    const auto selectBound = [&](OpFoldResult end, int64_t otherwise) {
      return getAsOpFoldResult(createOrFold<arith::SelectOp>(
          staysInPeriod, toValue(applyAffine(step, end)), getIndex(otherwise)));
    };
    return {selectBound(min, 0), selectBound(max, constant - 1)};
  }

  /// For static shapes, the verifier has checked only the first and the last iteration.
  void checkStructured(linalg::LinalgOp structured) {
    if (!structured.hasDynamicShape() && structured.hasOnlyProjectedPermutations())
      return;
    Sizes loops;
    Sizes lastIteration;
    Value isEmpty = getBool(false);
    for (const Range &range : structured.createLoopRanges(*this, getLoc())) {
      loops.push_back(range.size);
      lastIteration.push_back(applyAffine(getAffineDimExpr(0) - 1, range.size));
      isEmpty = createOr(isEmpty, isZero(range.size));
    }
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isa<RankedTensorType>(operand.get().getType()))
        continue;
      const AffineMap map = structured.getMatchingIndexingMap(&operand);
      Sizes expected = getShape(operand.get());
      for (auto [expression, size] : llvm::zip_equal(map.getResults(), expected)) {
        if (const auto loop = dyn_cast<AffineDimExpr>(expression)) {
          size = loops[loop.getPosition()];
          continue;
        }
        for (const OpFoldResult index : getRange(expression, lastIteration))
          check(createOr(isEmpty, isInBounds(index, size)), outOfBounds, {index, size});
      }
      checkShape("operand " + Twine(operand.getOperandNumber()), operand.get(), expected);
    }
  }

  /// A result type may have static sizes where the operand types have dynamic ones.
  void checkResult(const Sizes &actual) {
    for (const auto [size, staticSize] :
         llvm::zip_equal(actual, cast<ShapedType>(op->getResultTypes()[0]).getShape()))
      if (ShapedType::isStatic(staticSize))
        check(isEqual(size, getIndexAttr(staticSize)),
              "gives a size of {} where its result type has {}", {size, getIndexAttr(staticSize)});
  }

  void checkIndex(OpFoldResult index, OpFoldResult size) {
    check(isInBounds(index, size), outOfBounds, {index, size});
  }

  void checkIndices(Value tensor, ValueRange indices) {
    for (const auto [index, size] : llvm::zip_equal(indices, getShape(tensor)))
      checkIndex(index, size);
  }

  void checkSlice(OffsetSizeAndStrideOpInterface slice, Value tensor) {
    for (const auto [offset, length, stride, size] :
         llvm::zip_equal(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides(),
                         getShape(tensor))) {
      const Value last = createOrFold<arith::AddIOp>(
          toValue(offset),
          createCheckedProduct({applyAffine(getAffineDimExpr(0) - 1, length), stride}));
      const Value inBounds = createAnd(compare(Predicate::sgt, length, getIndexAttr(0)),
                                       createAnd(isInBounds(offset, size), isInBounds(last, size)));
      check(createOr(isZero(length), inBounds),
            "slice of {} from {} by {} is out of bounds for size {}",
            {length, offset, stride, size});
    }
  }

  void checkInserted(Value source, ArrayRef<OpFoldResult> sizes,
                     const llvm::SmallBitVector &dropped) {
    Sizes expected;
    for (const auto [dimension, size] : llvm::enumerate(sizes))
      if (!dropped[dimension])
        expected.push_back(size);
    checkShape("source", source, expected);
  }

  void checkNotNegative(ArrayRef<OpFoldResult> sizes) {
    for (const OpFoldResult size : sizes)
      check(compare(Predicate::sge, size, getIndexAttr(0)), "has the negative size {}", size);
  }

  void checkPositive(StringRef operandName, ArrayRef<OpFoldResult> values) {
    for (const OpFoldResult value : values) {
      const Value index = toIndex(value);
      check(compare(Predicate::sgt, index, getIndexAttr(0)),
            "has the " + operandName + " {}, which is not positive", {index});
    }
  }

  void checkDivisors(AffineMap map) {
    map.walkExprs([&](AffineExpr part) {
      const auto binary = dyn_cast<AffineBinaryOpExpr>(part);
      if (binary && part.getKind() != AffineExprKind::Add && part.getKind() != AffineExprKind::Mul)
        checkPositive("divisor",
                      affine::makeComposedFoldedAffineApply(
                          *this, getLoc(),
                          AffineMap::get(map.getNumDims(), map.getNumSymbols(), binary.getRHS()),
                          getAsOpFoldResult(op->getOperands())));
    });
  }

  void checkExpansion(tensor::ExpandShapeOp expand) {
    const Sizes output = expand.getMixedOutputShape();
    checkNotNegative(output);
    Sizes expected;
    for (const ReassociationIndices &group : expand.getReassociationIndices())
      expected.push_back(createCheckedProduct(ArrayRef(output).slice(group.front(), group.size())));
    checkShape("source", expand.getSrc(), expected);
  }

  void checkReshape(tensor::ReshapeOp reshape) {
    Sizes output;
    for (const auto [dimension, staticSize] : llvm::enumerate(reshape.getType().getShape())) {
      if (ShapedType::isStatic(staticSize)) {
        output.push_back(getIndexAttr(staticSize));
        continue;
      }
      output.push_back(toIndex(
          createOrFold<tensor::ExtractOp>(reshape.getShape(), getIndex(int64_t(dimension)))));
    }
    checkNotNegative(output);
    const OpFoldResult expected = createCheckedProduct(output);
    const OpFoldResult actual = createCheckedProduct(getShape(reshape.getSource()));
    check(isEqual(expected, actual), "expected {} elements, got {}", {expected, actual});
  }

  void checkConcatenation(tensor::ConcatOp concat) {
    Sizes expected = getShape(concat.getInputs().front());
    OpFoldResult total = getIndexAttr(0);
    for (const auto [index, input] : llvm::enumerate(concat.getInputs())) {
      expected[concat.getDim()] = getShape(input)[concat.getDim()];
      checkShape("operand " + Twine(index), input, expected);
      total = applyAffine(getAffineDimExpr(0) + getAffineDimExpr(1),
                          {total, expected[concat.getDim()]});
    }
    expected[concat.getDim()] = total;
    checkResult(expected);
  }

  void checkPadding(tensor::PadOp pad) {
    checkNotNegative(pad.getMixedLowPad());
    checkNotNegative(pad.getMixedHighPad());
    Sizes padded = getShape(pad.getSource());
    for (auto [size, low, high] :
         llvm::zip_equal(padded, pad.getMixedLowPad(), pad.getMixedHighPad())) {
      check(isInBounds(createOrFold<arith::OrIOp>(toValue(low), toValue(high)),
                       getIndexAttr(int64_t(1) << 61)),
            "has the paddings {} and {}, which overflow", {low, high});
      size = applyAffine(getAffineDimExpr(0) + getAffineDimExpr(1) + getAffineDimExpr(2),
                         {size, low, high});
    }
    checkResult(padded);
  }

  template <typename Op>
  void checkPacking(Op packing, Value unpacked, Value packed, bool isPadded) {
    Sizes expected = getShape(unpacked);
    const Sizes tiles = packing.getMixedTiles();
    for (const auto [dimension, tile] : llvm::zip_equal(packing.getInnerDimsPos(), tiles)) {
      checkPositive("tile size", tile);
      const Value size = toValue(expected[dimension]);
      if (!isPadded)
        check(isZero(createOrFold<arith::RemUIOp>(size, toValue(tile))),
              "has no padding value, but {} is not a multiple of {}", {size, tile});
      expected[dimension] = createOrFold<arith::CeilDivUIOp>(size, toValue(tile));
    }
    if (!packing.getOuterDimsPerm().empty())
      applyPermutationToVector(expected, packing.getOuterDimsPerm());
    expected.append(tiles);
    checkShape("the packed tensor", packed, expected);
  }

  /// Where a transfer may run past the end, it is masked there, and only its start is checked.
  void checkTransfer(VectorTransferOpInterface transfer) {
    const Sizes shape = getShape(transfer.getBase());
    // A mask may be all that keeps it in bounds, so the bounds become part of the mask.
    if (transfer.getMask() || isa<vector::MaskOp>(op->getParentOp()))
      op->setAttr(transfer.getInBoundsAttrName(),
                  getBoolArrayAttr(SmallVector<bool>(transfer.getTransferRank(), false)));
    for (const auto [dimension, index] : llvm::enumerate(transfer.getIndices())) {
      const std::optional<unsigned> vectorDimension =
          transfer.getPermutationMap().getResultPosition(getAffineDimExpr(dimension));
      if (vectorDimension && !transfer.isDimInBounds(*vectorDimension)) {
        check(compare(Predicate::sge, index, getIndexAttr(0)), outOfBounds,
              {index, shape[dimension]});
        continue;
      }
      checkIndex(index, shape[dimension]);
      if (vectorDimension)
        checkIndex(applyAffine(getAffineDimExpr(0) +
                                   (transfer.getVectorType().getDimSize(*vectorDimension) - 1),
                               {index}),
                   shape[dimension]);
    }
  }

  void checkDivision() {
    const Type type = op->getResult(0).getType();
    if (!type.isIntOrIndex())
      return;
    const unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
    const auto isNotEqual = [&](unsigned operand, const APInt &value) {
      return createOrFold<arith::CmpIOp>(
          Predicate::ne, op->getOperand(operand),
          arith::ConstantOp::create(*this, getIntegerAttr(type, value)));
    };
    check(isNotEqual(1, APInt::getZero(width)), "divides by zero", {});
    if (isSignedDivision(op))
      check(createOr(isNotEqual(0, APInt::getSignedMinValue(width)),
                     isNotEqual(1, APInt::getAllOnes(width))),
            "overflows", {});
  }

  static constexpr StringLiteral outOfBounds = "index {} is out of bounds for size {}";
  Operation *op;
};

struct InsertChecksPass : impl::InsertChecksPassBase<InsertChecksPass> {
  void runOnOperation() override {
    getOperation().getBody().walk([](Operation *op) { Checker(op).run(); });
  }
};

} // namespace
} // namespace mlir::sennit
