// Matches a tile's loops, arithmetic and layout against an intrinsic's, and replaces the tile.
#include "TransformOps/Tensorize.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::sennit {

template <typename... Values>
static llvm::Error createMismatchError(const char *format, Values &&...values) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Values>(values)...).str());
}

/// The element stride of `dimension`, in the tensor that `tile` is a slice of.
static int64_t getStride(Value tile, unsigned dimension) {
  if (auto cast = tile.getDefiningOp<tensor::CastOp>())
    return getStride(cast.getSource(), dimension);
  if (auto op = tile.getDefiningOp<DestinationStyleOpInterface>())
    return getStride(op.getTiedOpOperand(cast<OpResult>(tile))->get(), dimension);
  if (auto slice = tile.getDefiningOp<tensor::ExtractSliceOp>()) {
    const auto keptDimensions = llvm::to_vector(slice.getDroppedDims().flip().set_bits());
    const int64_t step = slice.getStaticStrides()[keptDimensions[dimension]];
    const int64_t stride = getStride(slice.getSource(), keptDimensions[dimension]);
    return ShapedType::isDynamicShape({step, stride}) ? ShapedType::kDynamic : step * stride;
  }
  const auto type = dyn_cast<RankedTensorType>(tile.getType());
  if (!type || ShapedType::isDynamicShape(type.getShape().drop_front(dimension + 1)))
    return ShapedType::kDynamic;
  return ShapedType::getNumElements(type.getShape().drop_front(dimension + 1));
}

namespace {

/// The roles of a matmul's loops. K is split into iterations and the elements of one k-group.
/// Diagnostics use the names of sennit_intrinsic_traits.
enum LoopRole : uint8_t { KIterations, Rows, Columns, KGroup };
constexpr const char *roleNames[] = {"steps", "rows", "columns", "word"};

class TileMatcher {
public:
  TileMatcher(linalg::LinalgOp op, sennit_intrinsic intrinsic)
      : op(op), traits(*sennit_describe_intrinsic(intrinsic)), sizes(op.getStaticLoopRanges()),
        tile{op,
             intrinsic,
             {op.getDpsInputOperand(0)},
             {op.getDpsInputOperand(1)},
             {op.getDpsInitOperand(0)}} {}

  llvm::Expected<MatchedTile> match() {
    if (llvm::Error error = isDot() ? findDotLoops() : findOuterLoops())
      return error;
    if (!isIndexedBy(tile.rhs, *loops[Columns]))
      std::swap(tile.lhs, tile.rhs);
    if (llvm::Error error = matchArithmetic())
      return error;
    if (llvm::Error error = matchLayout(tile.lhs, "left operand", {KIterations, Rows, KGroup}))
      return error;
    if (llvm::Error error = matchLayout(tile.rhs, "right operand", {KIterations, Columns, KGroup}))
      return error;
    if (llvm::Error error = matchLayout(tile.accumulator, "result", {Rows, Columns}))
      return error;
    return tile;
  }

private:
  using Operand = MatchedTile::Operand;

  bool isDot() const { return traits.columns > 0; }

  /// Within a tile, `n floordiv 16` is 0 and `n mod 16` is `n`, once `n` stays below 16.
  AffineMap getMap(const Operand &tileOperand) {
    const AffineMap map = op.getMatchingIndexingMap(tileOperand.operand);
    DenseMap<AffineExpr, AffineExpr> replacements;
    const AffineExpr zero = getAffineConstantExpr(0, op.getContext());
    map.walkExprs([&](AffineExpr expression) {
      const auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
      const auto loop = binary ? dyn_cast<AffineDimExpr>(binary.getLHS()) : nullptr;
      const auto divisor = binary ? dyn_cast<AffineConstantExpr>(binary.getRHS()) : nullptr;
      if (!loop || !divisor || ShapedType::isDynamic(sizes[loop.getPosition()]) ||
          sizes[loop.getPosition()] > divisor.getValue())
        return;
      if (binary.getKind() == AffineExprKind::Mod)
        replacements[binary] = loop;
      if (binary.getKind() == AffineExprKind::FloorDiv)
        replacements[binary] = zero;
    });
    return map.replace(replacements, map.getNumDims(), map.getNumSymbols());
  }

  bool isIndexedBy(const Operand &tileOperand, unsigned loop) {
    return getMap(tileOperand).isFunctionOfDim(loop);
  }

  /// The parallel or the reduction loops, without unit loops as long as more than `minCount`
  /// remain. They are in the order of the dimensions of `tileOperand`.
  SmallVector<unsigned> getLoops(bool isReduction, size_t minCount, const Operand &tileOperand) {
    SmallVector<unsigned> selected;
    isReduction ? op.getReductionDims(selected) : op.getParallelDims(selected);
    const AffineMap map = getMap(tileOperand);
    llvm::sort(selected, [&](unsigned first, unsigned second) {
      return map.getResultPosition(getAffineDimExpr(first, op.getContext())) <
             map.getResultPosition(getAffineDimExpr(second, op.getContext()));
    });
    for (auto *loop = selected.begin(); loop != selected.end() && selected.size() > minCount;)
      loop = sizes[*loop] == 1 ? selected.erase(loop) : loop + 1;
    return selected;
  }

  std::string formatSizes(ArrayRef<unsigned> loopPositions) {
    return loopPositions.empty()
               ? "1"
               : formatShape(applyPermutationMap(AffineMap::getMultiDimMapWithTargets(
                                                     sizes.size(), loopPositions, op.getContext()),
                                                 ArrayRef(sizes)));
  }

  llvm::Error findDotLoops() {
    const SmallVector<unsigned> parallel = getLoops(false, 0, tile.accumulator);
    const SmallVector<unsigned> reduction = getLoops(true, 0, tile.lhs);
    if (parallel.size() != 1 || sizes[parallel[0]] != traits.columns)
      return createMismatchError("the tile has {0} sums, where the intrinsic has one row of {1}",
                                 formatSizes(parallel), traits.columns);
    if (reduction.size() != 1 || sizes[reduction[0]] != traits.word)
      return createMismatchError(
          "the tile adds {0} products to each sum, where the intrinsic adds {1}",
          formatSizes(reduction), traits.word);
    loops = {std::nullopt, std::nullopt, parallel[0], reduction[0]};
    return llvm::Error::success();
  }

  llvm::Error findOuterLoops() {
    const bool hasKGroup = traits.word > 1;
    const SmallVector<unsigned> parallel = getLoops(false, 2, tile.accumulator);
    const SmallVector<unsigned> reduction = getLoops(true, hasKGroup ? 2 : 1, tile.lhs);
    if (parallel.size() != 2)
      return createMismatchError("the tile has {0} sums, where the intrinsic has rows x columns",
                                 formatSizes(parallel));
    if (hasKGroup ? reduction.size() != 2 || sizes[reduction[1]] != traits.word
                  : reduction.size() != 1)
      return createMismatchError(
          "the tile adds {0} products to each sum, where the intrinsic adds {1}",
          formatSizes(reduction),
          hasKGroup ? "steps x " + std::to_string(traits.word) : "one for each step");
    loops = {reduction[0], parallel[0], parallel[1]};
    if (hasKGroup)
      loops[KGroup] = reduction[1];
    return llvm::Error::success();
  }

  /// The type of `multiplicand`, if it is an element of `tileOperand` or an extension of one.
  std::optional<std::string> getMultiplicandType(Value multiplicand, const Operand &tileOperand) {
    const Value element = op.getMatchingBlockArgument(tileOperand.operand);
    Operation *widening = multiplicand.getDefiningOp();
    if (multiplicand != element &&
        !(isa_and_present<arith::ExtUIOp, arith::ExtSIOp, arith::ExtFOp>(widening) &&
          widening->getOperand(0) == element))
      return std::nullopt;
    std::string name = llvm::formatv("{0}", element.getType());
    if (isa_and_present<arith::ExtUIOp>(widening))
      name[0] = 'u';
    return name;
  }

  llvm::Error matchArithmetic() {
    const std::string expected =
        llvm::formatv("{0} += {1} * {2}", sennit_type_name(traits.sums),
                      sennit_type_name(traits.left), sennit_type_name(traits.right));
    const Value sum = op.getMatchingBlockArgument(tile.accumulator.operand);
    Operation *add = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
    if (!isa_and_present<arith::AddIOp, arith::AddFOp>(add) ||
        !llvm::is_contained(add->getOperands(), sum))
      return createMismatchError(
          "the tile does not add to its result, where the intrinsic computes {0}", expected);
    Operation *multiply = add->getOperand(add->getOperand(0) == sum ? 1 : 0).getDefiningOp();
    if (!isa_and_present<arith::MulIOp, arith::MulFOp>(multiply))
      return createMismatchError(
          "the tile adds {0}, where the intrinsic computes {1}",
          multiply ? "the result of " + multiply->getName().getStringRef().str() : "no product",
          expected);
    if (!llvm::all_of(*op.getBlock(),
                      [](Operation &scalar) { return isMemoryEffectFree(&scalar); }))
      return createMismatchError("the tile has a side effect, where the intrinsic computes {0}",
                                 expected);
    for (const unsigned first : {0, 1}) {
      const auto lhs = getMultiplicandType(multiply->getOperand(first), tile.lhs);
      const auto rhs = getMultiplicandType(multiply->getOperand(1 - first), tile.rhs);
      if (!lhs || !rhs)
        continue;
      const std::string actual = llvm::formatv("{0} += {1} * {2}", sum.getType(), *lhs, *rhs);
      if (actual == expected)
        return llvm::Error::success();
      return createMismatchError("the tile computes {0}, where the intrinsic computes {1}", actual,
                                 expected);
    }
    return createMismatchError(
        "the tile's multiplicands are not just its two inputs, where the intrinsic computes {0}",
        expected);
  }

  /// An operand's dimensions must be its loops in the order of `roles`. They must also be
  /// contiguous, except for the first dimension of an outer product's operand.
  llvm::Error matchLayout(Operand &tileOperand, StringRef name, SmallVector<LoopRole> roles) {
    llvm::erase_if(roles, [&](LoopRole role) { return !loops[role]; });
    const auto formatRoles = [](ArrayRef<LoopRole> roleList) {
      return llvm::join(
          llvm::map_range(roleList, [](LoopRole role) { return StringRef(roleNames[role]); }),
          "][");
    };
    const AffineMap map = getMap(tileOperand);
    SmallVector<LoopRole> actual;
    for (const auto [dimension, index] : llvm::enumerate(map.getResults())) {
      const auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop && index != 0)
        return createMismatchError("the {0} has the index {1}, which is not one loop", name, index);
      if (const auto *role = loop ? llvm::find(loops, loop.getPosition()) : loops.end();
          role != loops.end()) {
        actual.push_back(LoopRole(role - loops.begin()));
        tileOperand.dimensions.push_back(dimension);
      }
    }
    if (actual != roles)
      return createMismatchError("the {0} is [{1}], where the intrinsic takes [{2}]", name,
                                 formatRoles(actual), formatRoles(roles));
    int64_t contiguousStride = 1;
    for (const size_t position : llvm::reverse(llvm::seq<size_t>(isDot() ? 0 : 1, roles.size()))) {
      const int64_t size = sizes[*loops[roles[position]]];
      const int64_t stride =
          getStride(tileOperand.operand->get(), tileOperand.dimensions[position]);
      if (stride != contiguousStride && size != 1)
        return createMismatchError(
            "the {0} has a stride of {1} along its {2}, where the intrinsic needs {3}; "
            "pack it first",
            name, formatShape(stride), roleNames[roles[position]], contiguousStride);
      contiguousStride = size;
    }
    return llvm::Error::success();
  }

  linalg::LinalgOp op;
  const sennit_intrinsic_traits &traits;
  SmallVector<int64_t> sizes;
  MatchedTile tile;
  std::array<std::optional<unsigned>, 4> loops;
};

} // namespace

llvm::Expected<MatchedTile> matchTile(Operation *op, sennit_intrinsic intrinsic) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || !structured.hasPureTensorSemantics())
    return createMismatchError("'{0}' is not a structured linalg op on tensors", op->getName());
  if (structured.getNumDpsInputs() != 2 || structured.getNumDpsInits() != 1)
    return createMismatchError(
        "the tile has {0} inputs and {1} results, where the intrinsic has 2 and 1",
        structured.getNumDpsInputs(), structured.getNumDpsInits());
  return TileMatcher(structured, intrinsic).match();
}

static ShapedType getType(const MatchedTile::Operand &tileOperand) {
  return cast<ShapedType>(tileOperand.operand->get().getType());
}

/// Whether a transfer can address the whole tensor instead of this slice.
static bool isFoldableSlice(OffsetSizeAndStrideOpInterface slice, ShapedType tile) {
  return slice.hasUnitStride() && int64_t(slice.getStaticSizes().size()) == tile.getRank();
}

/// The transfers address the source tensors of the tiles. Upstream cannot fold a
/// write to a tile with unit dimensions into its insertion, and could then not hoist it.
static Operation *replaceByDot(RewriterBase &rewriter, const MatchedTile &tile) {
  const sennit_intrinsic_traits *traits = sennit_describe_intrinsic(tile.intrinsic);
  const Location location = tile.op->getLoc();
  const auto getOffsets = [&](OffsetSizeAndStrideOpInterface slice, ShapedType type) {
    return getValueOrCreateConstantIndexOp(
        rewriter, location,
        slice ? slice.getMixedOffsets()
              : SmallVector<OpFoldResult>(type.getRank(), rewriter.getIndexAttr(0)));
  };
  const auto createRead = [&](const MatchedTile::Operand &tileOperand, ArrayRef<int64_t> shape) {
    const ShapedType type = getType(tileOperand);
    auto slice = tileOperand.operand->get().getDefiningOp<tensor::ExtractSliceOp>();
    if (slice && !isFoldableSlice(slice, type))
      slice = nullptr;
    return vector::TransferReadOp::create(
        rewriter, location, VectorType::get(shape, type.getElementType()),
        slice ? Value(slice.getSource()) : tileOperand.operand->get(), getOffsets(slice, type),
        /*padding=*/std::nullopt,
        AffineMap::getMultiDimMapWithTargets(type.getRank(), tileOperand.dimensions,
                                             type.getContext()),
        ArrayRef<bool>(SmallVector(shape.size(), true)));
  };
  const Value lhs = createRead(tile.lhs, traits->word);
  const Value rhs = createRead(tile.rhs, {traits->columns, traits->word});
  vector::TransferReadOp accumulator = createRead(tile.accumulator, traits->columns);
  auto dot =
      DotOp::create(rewriter, location, accumulator.getType(), traits->name, lhs, rhs, accumulator);

  const ShapedType type = getType(tile.accumulator);
  auto insert =
      tile.op->hasOneUse() ? dyn_cast<tensor::InsertSliceOp>(*tile.op->user_begin()) : nullptr;
  if (insert && !(insert.getSource() == tile.op->getResult(0) && isFoldableSlice(insert, type) &&
                  type.hasStaticShape() && type.getNumElements() == traits->columns))
    insert = nullptr;
  Operation *replaced = tile.op;
  if (insert)
    replaced = insert;
  rewriter.setInsertionPoint(replaced);
  rewriter.replaceOp(replaced,
                     vector::TransferWriteOp::create(
                         rewriter, location, dot,
                         insert ? Value(insert.getDest()) : tile.accumulator.operand->get(),
                         getOffsets(insert, type), accumulator.getPermutationMapAttr(),
                         accumulator.getInBounds()));
  if (insert)
    rewriter.eraseOp(tile.op);
  return dot;
}

/// Drops the dimensions that the intrinsic lacks from `source`, shaped like `tileOperand`.
static tensor::ExtractSliceOp extractTile(RewriterBase &rewriter, Location location, Value source,
                                          const MatchedTile::Operand &tileOperand) {
  const ShapedType type = getType(tileOperand);
  SmallVector<OpFoldResult> sizes(type.getRank(), rewriter.getIndexAttr(1));
  SmallVector<int64_t> shape;
  for (const unsigned dimension : tileOperand.dimensions) {
    sizes[dimension] = tensor::getMixedSize(rewriter, location, source, dimension);
    shape.push_back(type.getDimSize(dimension));
  }
  return tensor::ExtractSliceOp::create(
      rewriter, location, RankedTensorType::get(shape, type.getElementType()), source,
      SmallVector<OpFoldResult>(sizes.size(), rewriter.getIndexAttr(0)), sizes,
      SmallVector<OpFoldResult>(sizes.size(), rewriter.getIndexAttr(1)));
}

static Operation *replaceByOuterProducts(RewriterBase &rewriter, const MatchedTile &tile) {
  const Location location = tile.op->getLoc();
  Value init = tile.accumulator.operand->get();
  auto fill = init.getDefiningOp<linalg::FillOp>();
  const bool overwrite = fill && (matchPattern(fill.value(), m_Zero()) ||
                                  matchPattern(fill.value(), m_PosZeroFloat()));
  if (overwrite)
    init = fill.output();
  const Value lhs = extractTile(rewriter, location, tile.lhs.operand->get(), tile.lhs);
  const Value rhs = extractTile(rewriter, location, tile.rhs.operand->get(), tile.rhs);
  tensor::ExtractSliceOp accumulator = extractTile(rewriter, location, init, tile.accumulator);
  auto products = OuterProductsOp::create(rewriter, location, accumulator.getType(),
                                          sennit_describe_intrinsic(tile.intrinsic)->name, lhs, rhs,
                                          overwrite, accumulator);
  rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(
      tile.op, products.getResult(), init, accumulator.getMixedOffsets(),
      accumulator.getMixedSizes(), accumulator.getMixedStrides());
  return products;
}

Operation *replaceTile(RewriterBase &rewriter, const MatchedTile &tile) {
  const OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(tile.op);
  return sennit_describe_intrinsic(tile.intrinsic)->columns > 0
             ? replaceByDot(rewriter, tile)
             : replaceByOuterProducts(rewriter, tile);
}

} // namespace mlir::sennit
