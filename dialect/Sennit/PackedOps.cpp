// The ops on packed operands: their verifiers, the destinations of the pack ops, and the tiling of
// multiply by the work items of a plan.
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "sennit/Dialect/Sennit.h"

using namespace mlir;
using namespace mlir::sennit;

namespace {

template <typename PackOp>
struct DestinationModel
    : DestinationStyleOpInterface::ExternalModel<DestinationModel<PackOp>, PackOp> {
  MutableOperandRange getDpsInitsMutable(Operation *op) const {
    return cast<PackOp>(op).getInitMutable();
  }
};

} // namespace

void sennit::attachPackInterfaces(MLIRContext &context) {
  PackWeightsOp::attachInterface<DestinationModel<PackWeightsOp>>(context);
  PackActivationsOp::attachInterface<DestinationModel<PackActivationsOp>>(context);
}

template <typename PackOp>
static LogicalResult verifyPackResult(PackOp pack) {
  const Type result = pack.getResult() ? pack.getResult().getType() : Type();
  if (!pack.getInit())
    return result ? success() : pack.emitOpError("expected outs or a result");
  const Type init = pack.getInit().getType();
  if (isa<MemRefType>(init))
    return result ? pack.emitOpError("expected no result with outs of ") << init : success();
  return result == init ? success() : pack.emitOpError("expected a result of ") << init;
}

LogicalResult PackWeightsOp::verify() { return verifyPackResult(*this); }
LogicalResult PackActivationsOp::verify() { return verifyPackResult(*this); }

/// Upstream folds casts into the inputs of the pack op, and the size query keeps the same inputs.
static OpFoldResult foldInputCasts(Operation *query) {
  return succeeded(tensor::foldTensorCast(query)) ? query->getResult(0) : OpFoldResult();
}

OpFoldResult PackedWeightsBytesOp::fold(FoldAdaptor) { return foldInputCasts(*this); }
OpFoldResult PackedActivationsBytesOp::fold(FoldAdaptor) { return foldInputCasts(*this); }

template <typename PackOp>
static void setEmptyDestination(RewriterBase &rewriter, PackOp pack, Value bytes) {
  const Type type = pack.getResult().getType();
  Value init = tensor::EmptyOp::create(rewriter, pack.getLoc(), ArrayRef<OpFoldResult>{bytes},
                                       rewriter.getI8Type());
  init = rewriter.createOrFold<tensor::CastOp>(pack.getLoc(), type, init);
  rewriter.modifyOpInPlace(pack, [&] { pack.getInitMutable().assign(init); });
}

void PackWeightsOp::createDestination(RewriterBase &rewriter) {
  const OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(*this);
  setEmptyDestination(rewriter, *this,
                      PackedWeightsBytesOp::create(rewriter, getLoc(), rewriter.getIndexType(),
                                                   getRhsFormat(), getRhs(), getRhsScales(),
                                                   getRhsFactor(), getRhsZeroPoints(),
                                                   getRhsGroupIndices(), getLayout(), getBorrow()));
}

void PackActivationsOp::createDestination(RewriterBase &rewriter) {
  const OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(*this);
  setEmptyDestination(rewriter, *this,
                      PackedActivationsBytesOp::create(
                          rewriter, getLoc(), rewriter.getIndexType(), getLhsFormat(), getLhs(),
                          getLhsScales(), getLhsFactor(), getCounts(), getGather(),
                          getQuantizeAttr(), getRule(), getRhsFormat(), getBorrow()));
}

template <typename PackOp>
static LogicalResult createMissingDestination(PackOp pack, PatternRewriter &rewriter) {
  if (pack.getInit() || !isa<TensorType>(pack.getResult().getType()))
    return failure();
  pack.createDestination(rewriter);
  return success();
}

LogicalResult PackWeightsOp::canonicalize(PackWeightsOp op, PatternRewriter &rewriter) {
  return createMissingDestination(op, rewriter);
}

LogicalResult PackActivationsOp::canonicalize(PackActivationsOp op, PatternRewriter &rewriter) {
  return createMissingDestination(op, rewriter);
}

static LogicalResult verifyDestinationRank(Operation *op, ShapedType type) {
  if (type.getRank() != 2)
    return op->emitOpError("expected outs of rank 2, got ") << type;
  return success();
}

LogicalResult MatmulPackedOp::verify() { return verifyDestinationRank(*this, getInit().getType()); }

LogicalResult MultiplyOp::verify() {
  if (!getItem().empty() && getItem().size() != 3)
    return emitOpError("expected 3 item indices (expert, row and column), got ")
           << getItem().size();
  auto pack = getLhs().getDefiningOp<PackActivationsOp>();
  if (pack && pack.getBorrow() && getReads().size() + 1 != pack.getInputs().size())
    return emitOpError("expected `reads` to list the inputs of its pack_activations with `borrow`");
  return verifyDestinationRank(*this, getInit().getType());
}

LogicalResult PlanOp::verify() {
  const ShapedType type = getType();
  if (type.getShape() != ArrayRef{ShapedType::kDynamic, fieldCount} ||
      !type.getElementType().isIndex())
    return emitOpError("expected a result of ?x") << fieldCount << "xindex, got " << type;
  return success();
}

/// The columns of a plan. Those of offsets and sizes are indexed by the result's dimension.
static constexpr int64_t expertField = offsetof(sennit_work_item, expert) / sizeof(int64_t);
static constexpr int64_t offsetFields[] = {offsetof(sennit_work_item, row) / sizeof(int64_t),
                                           offsetof(sennit_work_item, column) / sizeof(int64_t)};
static constexpr int64_t sizeFields[] = {offsetof(sennit_work_item, rows) / sizeof(int64_t),
                                         offsetof(sennit_work_item, columns) / sizeof(int64_t)};

static Value createFieldRead(OpBuilder &builder, PlanOp plan, Value index, int64_t field) {
  const Value column = arith::ConstantIndexOp::create(builder, plan.getLoc(), field);
  return tensor::ExtractOp::create(builder, plan.getLoc(), plan, ValueRange{index, column});
}

SmallVector<Range> PlanOp::createTile(OpBuilder &builder, Value index) {
  SmallVector<Range> tile;
  for (const auto [offset, size] : llvm::zip_equal(offsetFields, sizeFields))
    tile.push_back({createFieldRead(builder, *this, index, offset),
                    createFieldRead(builder, *this, index, size), builder.getIndexAttr(1)});
  return tile;
}

/// The plan and the index of the work item that a tile was read from, or a null plan.
static std::pair<PlanOp, Value> matchWorkItem(ArrayRef<OpFoldResult> offsets,
                                              ArrayRef<OpFoldResult> sizes) {
  std::pair<PlanOp, Value> item;
  const auto matchField = [&](OpFoldResult value, int64_t field) {
    auto read = isa<Value>(value) ? cast<Value>(value).getDefiningOp<tensor::ExtractOp>() : nullptr;
    auto plan = read ? read.getTensor().getDefiningOp<PlanOp>() : nullptr;
    if (!plan || getConstantIntValue(read.getIndices()[1]) != field)
      return false;
    if (!item.first)
      item = {plan, read.getIndices()[0]};
    return item.first == plan && item.second == read.getIndices()[0];
  };
  for (const size_t dimension : {0, 1})
    if (!matchField(offsets[dimension], offsetFields[dimension]) ||
        !matchField(sizes[dimension], sizeFields[dimension]))
      return {};
  return item;
}

SmallVector<utils::IteratorType> MultiplyOp::getLoopIteratorTypes() {
  return {utils::IteratorType::parallel, utils::IteratorType::parallel};
}

SmallVector<Range> MultiplyOp::getIterationDomain(OpBuilder &builder) {
  SmallVector<Range> domain;
  for (const int64_t dimension : {0, 1})
    domain.push_back({builder.getIndexAttr(0), Size{getInit(), dimension}.build(builder, getLoc()),
                      builder.getIndexAttr(1)});
  return domain;
}

FailureOr<TilingResult> MultiplyOp::getTiledImplementation(OpBuilder &builder,
                                                           ArrayRef<OpFoldResult> offsets,
                                                           ArrayRef<OpFoldResult> sizes) {
  auto [plan, index] = matchWorkItem(offsets, sizes);
  if (!plan || plan.getLhs() != getLhs() || !getItem().empty() || !hasPureTensorSemantics())
    return failure();
  const auto row = cast<Value>(offsets[0]);
  // Next to the other reads of the plan, where CSE merges those of fused multiplies.
  OpBuilder reader(row.getDefiningOp(), builder.getListener());
  const Value item[] = {createFieldRead(reader, plan, index, expertField), row,
                        cast<Value>(offsets[1])};
  auto tile = tensor::ExtractSliceOp::create(builder, getLoc(), getInit(), offsets, sizes,
                                             SmallVector<OpFoldResult>(2, builder.getIndexAttr(1)));
  auto tiled = MultiplyOp::create(builder, getLoc(), tile.getType(), getLhs(), getRhs(), item,
                                  getReads(), getOverwrite(), tile);
  return TilingResult{{tiled}, {tiled.getResult()}, {tile}};
}

// The iteration domain and the result have the same coordinates.

FailureOr<TilingResult> MultiplyOp::generateResultTileValue(OpBuilder &builder, unsigned,
                                                            ArrayRef<OpFoldResult> offsets,
                                                            ArrayRef<OpFoldResult> sizes) {
  return getTiledImplementation(builder, offsets, sizes);
}

LogicalResult MultiplyOp::getResultTilePosition(OpBuilder &, unsigned,
                                                ArrayRef<OpFoldResult> offsets,
                                                ArrayRef<OpFoldResult> sizes,
                                                SmallVector<OpFoldResult> &resultOffsets,
                                                SmallVector<OpFoldResult> &resultSizes) {
  resultOffsets.assign(offsets);
  resultSizes.assign(sizes);
  return success();
}

LogicalResult MultiplyOp::getIterationDomainTileFromResultTile(
    OpBuilder &, unsigned, ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes,
    SmallVectorImpl<OpFoldResult> &domainOffsets, SmallVectorImpl<OpFoldResult> &domainSizes) {
  domainOffsets.assign(offsets);
  domainSizes.assign(sizes);
  return success();
}
