// Rewrites the reshapes and broadcasts that exporters use for dynamic sizes to those that they use
// for static ones, which later passes can fold.
#include "Analysis/Generics.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_SIMPLIFYSHAPESPASS
#define GEN_PASS_DEF_SIMPLIFYSHAPESPASS
#include "sennit/FrontendPasses.h.inc"

using linalg::GenericOp;

namespace {

/// A constant times some symbols, each of which is a tensor's size or, with -1, an integer.
struct Product {
  using Symbol = std::pair<void *, int64_t>;
  int64_t constant = 1;
  SmallVector<Symbol, 2> symbols;

  static Product getSymbol(Value value, int64_t dimension = -1) {
    return {1, {{value.getAsOpaquePointer(), dimension}}};
  }

  bool operator==(const Product &other) const {
    return constant == other.constant && symbols == other.symbols;
  }

  /// It wraps as the IR's arithmetic does.
  Product operator*(Product other) const {
    other.constant = int64_t(uint64_t(constant) * uint64_t(other.constant));
    other.symbols.append(symbols);
    llvm::sort(other.symbols);
    return other;
  }

  /// Empty unless the division is exact.
  std::optional<Product> operator/(const Product &divisor) const {
    if (divisor.constant <= 0 || constant % divisor.constant != 0 ||
        !llvm::includes(symbols, divisor.symbols))
      return std::nullopt;
    Product quotient = {constant / divisor.constant};
    std::set_difference(symbols.begin(), symbols.end(), divisor.symbols.begin(),
                        divisor.symbols.end(), std::back_inserter(quotient.symbols));
    return quotient;
  }

  bool isSize() const {
    return constant >= 0 && llvm::all_of(symbols, [](Symbol symbol) { return symbol.second >= 0; });
  }
};

/// Infers sizes from the ops that define them.
class SizeAnalysis {
public:
  Product get(Value value, int64_t dimension = -1) {
    if (const auto found = cache.find({value, dimension}); found != cache.end())
      return found->second;
    const Product product = dimension < 0 ? evaluate(value) : evaluate(value, dimension);
    return cache[{value, dimension}] = product;
  }

private:
  Product get(OpFoldResult size) {
    const std::optional<int64_t> constant = getConstantIntValue(size);
    return constant ? Product{*constant} : get(cast<Value>(size));
  }

  Product evaluate(Value integer) {
    Operation *op = integer.getDefiningOp();
    const auto isWide = [](Type type) { return type.isIndex() || type.isInteger(64); };
    if (!op || !isWide(integer.getType()))
      return Product::getSymbol(integer);
    if (const std::optional<int64_t> constant = getConstantIntValue(integer))
      return {*constant};
    if (isa<arith::IndexCastOp>(op))
      return get(op->getOperand(0));
    if (isa<arith::MulIOp>(op))
      return get(op->getOperand(0)) * get(op->getOperand(1));
    if (isa<arith::DivSIOp>(op))
      return (get(op->getOperand(0)) / get(op->getOperand(1)))
          .value_or(Product::getSymbol(integer));
    if (auto select = dyn_cast<arith::SelectOp>(op);
        select && matchPattern(select.getCondition(), m_Zero()))
      return get(select.getFalseValue());
    if (auto dim = dyn_cast<tensor::DimOp>(op); dim && dim.getSource().getType().hasRank())
      if (const int64_t dimension = dim.getConstantIndex().value_or(-1);
          dimension >= 0 && dimension < dim.getSource().getType().getRank())
        return get(dim.getSource(), dimension);
    return Product::getSymbol(integer);
  }

  Product evaluate(Value tensor, int64_t dimension) {
    const auto type = cast<RankedTensorType>(tensor.getType());
    if (!type.isDynamicDim(dimension))
      return {type.getDimSize(dimension)};
    if (auto op = tensor.getDefiningOp<DestinationStyleOpInterface>())
      return get(op.getTiedOpOperand(cast<OpResult>(tensor))->get(), dimension);
    if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
      return get(empty.getDynamicSize(dimension));
    if (auto expand = tensor.getDefiningOp<tensor::ExpandShapeOp>())
      return get(expand.getMixedOutputShape()[dimension]);
    auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
    if (!collapse)
      return Product::getSymbol(tensor, dimension);
    Product product;
    const SmallVector<ReassociationIndices> groups = collapse.getReassociationIndices();
    for (const int64_t part : groups[dimension])
      product = product * get(collapse.getSrc(), part);
    return product;
  }

  DenseMap<std::pair<Value, int64_t>, Product> cache;
};

} // namespace

/// Exporters test each size for being -1, which would mean that it is to be inferred.
static void foldSignTest(arith::CmpIOp comparison, SizeAnalysis &sizes) {
  if (comparison.getPredicate() == arith::CmpIPredicate::slt &&
      matchPattern(comparison.getRhs(), m_Zero()) && comparison.getType().isInteger() &&
      sizes.get(comparison.getLhs()).isSize()) {
    ImplicitLocOpBuilder builder(comparison.getLoc(), comparison);
    comparison->replaceAllUsesWith(arith::ConstantIntOp::create(builder, 0, 1));
  }
}

using Groups = SmallVector<ReassociationIndices>;

/// Splits two shapes into runs of dimensions with the same number of elements.
static bool matchGroups(ArrayRef<Product> sourceShape, ArrayRef<Product> resultShape,
                        Groups &merged, Groups &split) {
  Product sourceProduct;
  Product resultProduct;
  int64_t sourceIndex = 0;
  int64_t resultIndex = 0;
  const auto consumeDimension = [](ArrayRef<Product> shape, int64_t &next, Product &total,
                                   Groups &groups) {
    if (next == int64_t(shape.size()))
      return false;
    groups.back().push_back(next);
    total = total * shape[next++];
    return true;
  };
  while (sourceIndex < int64_t(sourceShape.size()) && resultIndex < int64_t(resultShape.size())) {
    merged.emplace_back();
    split.emplace_back();
    sourceProduct = resultProduct = {};
    consumeDimension(sourceShape, sourceIndex, sourceProduct, merged);
    consumeDimension(resultShape, resultIndex, resultProduct, split);
    while (!(sourceProduct == resultProduct))
      if (!(sourceProduct / resultProduct
                ? consumeDimension(resultShape, resultIndex, resultProduct, split)
                : consumeDimension(sourceShape, sourceIndex, sourceProduct, merged)))
        return false;
  }
  // Unit dimensions may remain.
  while (!merged.empty() && (consumeDimension(sourceShape, sourceIndex, sourceProduct, merged) ||
                             consumeDimension(resultShape, resultIndex, resultProduct, split)))
    continue;
  return !merged.empty() && sourceProduct == resultProduct;
}

static void simplifyReshape(tensor::ReshapeOp reshape, SizeAnalysis &sizes) {
  auto shapeElements = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
  if (!shapeElements)
    return;
  ImplicitLocOpBuilder builder(reshape.getLoc(), reshape);
  const auto type = cast<RankedTensorType>(reshape.getType());
  SmallVector<Product> sourceShape;
  SmallVector<Product> resultShape;
  SmallVector<OpFoldResult> shape;
  for (const int64_t dimension : llvm::seq(reshape.getSource().getType().getRank()))
    sourceShape.push_back(sizes.get(reshape.getSource(), dimension));
  for (const auto [staticSize, size] :
       llvm::zip_equal(type.getShape(), shapeElements.getElements())) {
    const bool isStatic = ShapedType::isStatic(staticSize);
    resultShape.push_back(isStatic ? Product{staticSize} : sizes.get(size));
    shape.push_back(isStatic ? OpFoldResult(builder.getIndexAttr(staticSize))
                             : getValueOrCreateCastToIndexLike(builder, reshape.getLoc(),
                                                               builder.getIndexType(), size));
  }
  Groups merged;
  Groups split;
  if (!matchGroups(sourceShape, resultShape, merged, split))
    return;
  Value result = reshape.getSource();
  if (merged.size() < sourceShape.size())
    result = tensor::CollapseShapeOp::create(builder, result, merged);
  result = builder.createOrFold<tensor::CastOp>(
      tensor::CollapseShapeOp::inferCollapsedType(type, split), result);
  if (split.size() < resultShape.size())
    result = tensor::ExpandShapeOp::create(builder, type, result, split, shape);
  reshape.replaceAllUsesWith(result);
}

/// The loop that `index` follows over all of a dimension of this `size`, or 0 if that is 1. A
/// broadcast reads at `size == 1 ? 0 : loop`, which is the loop if that is as long.
static AffineExpr matchIndex(GenericOp op, Value index, const Product &size, SizeAnalysis &sizes) {
  if (size == Product{1} && matchPattern(index, m_Zero()))
    return getAffineConstantExpr(0, op.getContext());
  if (auto select = index.getDefiningOp<arith::SelectOp>()) {
    auto comparison = select.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!comparison || comparison.getPredicate() != arith::CmpIPredicate::eq ||
        !matchPattern(comparison.getRhs(), m_One()) ||
        !matchPattern(select.getTrueValue(), m_Zero()) || !(sizes.get(comparison.getLhs()) == size))
      return {};
    index = select.getFalseValue();
  }
  auto loop = index.getDefiningOp<linalg::IndexOp>();
  if (!loop || !(sizes.get(op.getResult(0), int64_t(loop.getDim())) == size))
    return {};
  return getAffineDimExpr(loop.getDim(), op.getContext());
}

/// Makes an operand of what an elementwise op extracts at its own indices.
static void simplifyRead(tensor::ExtractOp read, SizeAnalysis &sizes) {
  auto op = dyn_cast<GenericOp>(read->getParentOp());
  if (!op || !isElementwise(op) ||
      !op.getIndexingMapMatchingResult(op->getResult(0)).isIdentity() ||
      read.getIndices().empty() || read.getTensor().getParentBlock() == op.getBody())
    return;
  SmallVector<AffineExpr> indices;
  for (const auto [dimension, index] : llvm::enumerate(read.getIndices()))
    if (!indices.emplace_back(
            matchIndex(op, index, sizes.get(read.getTensor(), int64_t(dimension)), sizes)))
      return;
  const unsigned operandIndex = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + operandIndex,
              AffineMap::get(op.getNumLoops(), 0, indices, op.getContext()));
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  op.getInputsMutable().append(read.getTensor());
  read.replaceAllUsesWith(
      op.getBody()->insertArgument(operandIndex, read.getType(), read.getLoc()));
}

/// Windows may leave the end of an image unread. Once their unit loops are folded, an index
/// such as `2 * pixel + tap` may be a plain loop, which must cover all of its dimension.
static void sliceWindowInputs(GenericOp op) {
  SmallVector<AffineExpr> loops;
  for (const auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    loops.push_back(getAffineDimExpr(loop, op.getContext()) * int64_t(size != 1));
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  for (OpOperand *input : op.getDpsInputOperands()) {
    for (const auto [dimension, index] :
         llvm::enumerate(op.getMatchingIndexingMap(input).getResults())) {
      const auto loop = dyn_cast<AffineDimExpr>(index.replaceDims(loops));
      if (!loop || loop == index || !op.hasPureTensorSemantics())
        continue;
      SmallVector<OpFoldResult> shape = getShape(builder, input->get());
      shape[dimension] = getLoopSize(builder, op, loop.getPosition());
      input->set(builder.createOrFold<tensor::ExtractSliceOp>(
          input->get(), SmallVector<OpFoldResult>(shape.size(), builder.getIndexAttr(0)), shape,
          SmallVector<OpFoldResult>(shape.size(), builder.getIndexAttr(1))));
    }
  }
}

namespace {

struct SimplifyShapesPass : impl::SimplifyShapesPassBase<SimplifyShapesPass> {
  void runOnOperation() override {
    SizeAnalysis sizes;
    // Nothing is erased while `sizes` refers to it.
    SmallVector<Operation *> visited;
    getOperation().walk([&](Operation *op) {
      if (auto comparison = dyn_cast<arith::CmpIOp>(op))
        foldSignTest(comparison, sizes);
      else if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
        simplifyReshape(reshape, sizes);
      else if (auto read = dyn_cast<tensor::ExtractOp>(op))
        simplifyRead(read, sizes);
      else
        return;
      visited.push_back(op);
    });
    for (Operation *op : llvm::reverse(visited))
      if (op->use_empty())
        op->erase();
    getOperation().walk(sliceWindowInputs);
  }
};

} // namespace
} // namespace mlir::sennit
