// Fuses the ops around a loop over batches into it, so that all intermediate values of one batch,
// such as an attention head or a row of a convolution's image, stay in one thread's cache.
//
// A linalg op is tiled through its TilingInterface. The driver is private because upstream's fuses
// only producers that implement the interface, and the producers here also include
// tensor.collapse_shape and other loops over batches. Upstream's tiles also keep the batch as a
// unit dimension, which separates a 2-D multiply from its epilogue.
#include "Analysis/Conventions.h"
#include "Analysis/Generics.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_FUSEBATCHESPASS
#define GEN_PASS_DEF_FUSEBATCHESPASS
#include "sennit/TransformsPasses.h.inc"

using linalg::GenericOp;

/// One batch of a tensor: for each dimension its index, or null for the full range.
using Batch = SmallVector<Value>;

static bool isBatchLoop(Operation *op) { return op && op->hasAttr(batchesAttribute); }

static bool isWindow(AffineMap map) {
  return !map.isProjectedPermutation(/*allowZeroInResults=*/true);
}

static tensor::ParallelInsertSliceOp getInsertion(scf::ForallOp loop) {
  return cast<tensor::ParallelInsertSliceOp>(*loop.getTerminator().getYieldingOps().begin());
}

/// The batch that `slice` accesses. Empty unless it is a different one in each iteration of `loop`.
static Batch matchBatch(OffsetSizeAndStrideOpInterface slice, scf::ForallOp loop) {
  Batch batch = llvm::map_to_vector(slice.getMixedOffsets(),
                                    [](OpFoldResult offset) { return dyn_cast<Value>(offset); });
  const bool isDistinct = llvm::all_of(loop.getInductionVars(),
                                       [&](Value index) { return llvm::count(batch, index) == 1; });
  return isDistinct ? batch : Batch();
}

static Value extractBatch(ImplicitLocOpBuilder &builder, Value tensor, const Batch &batch) {
  if (llvm::all_of(batch, std::logical_not()))
    return tensor;
  const auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<OpFoldResult> offsets(batch.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> sizes = getShape(builder, tensor);
  SmallVector<int64_t> shape;
  for (auto [index, offset, size] : llvm::zip_equal(batch, offsets, sizes)) {
    if (index)
      std::tie(offset, size) = std::pair(index, builder.getIndexAttr(1));
    else
      shape.push_back(decomposeMixedValues(size).first.front());
  }
  return tensor::ExtractSliceOp::create(
      builder, type.clone(shape), tensor, offsets, sizes,
      SmallVector<OpFoldResult>(batch.size(), builder.getIndexAttr(1)));
}

/// Windows become reads by index, after which only the result can determine the loops' sizes.
/// Upstream's tiling takes a tile size of 0 to mean an untiled loop.
static bool canTile(GenericOp op) {
  return op.hasPureTensorSemantics() && op.getNumResults() == 1 && isMemoryEffectFree(op) &&
         op.getIndexingMapsArray().back().isProjectedPermutation() &&
         llvm::none_of(*op.getBody(), [](Operation &scalar) { return scalar.getNumRegions(); }) &&
         (isElementwise(op) || llvm::none_of(op.getIndexingMapsArray(), isWindow)) &&
         !llvm::is_contained(op.getStaticLoopRanges(), 0);
}

/// Removes the `loops` of `tile`, each of which has one iteration, by making the `slices` of its
/// operands rank-reducing. The next producer or a multiply then feeds the op directly.
static GenericOp dropUnitLoops(RewriterBase &rewriter, GenericOp tile, ArrayRef<unsigned> loops,
                               ArrayRef<Operation *> slices) {
  linalg::ControlDropUnitDims options;
  options.controlFn = [&](Operation *) { return SmallVector<unsigned>(loops); };
  options.collapseFn = [&](RewriterBase &, Location location, Value operand,
                           ArrayRef<int64_t> shape, auto &&...) -> Value {
    const RankedTensorType type = cast<RankedTensorType>(operand.getType()).clone(shape);
    auto slice = operand.getDefiningOp<tensor::ExtractSliceOp>();
    if (!llvm::is_contained(slices, slice))
      return tensor::createCanonicalRankReducingExtractSliceOp(rewriter, location, operand, type);
    return tensor::ExtractSliceOp::create(rewriter, location, type, slice.getSource(),
                                          slice.getMixedOffsets(), slice.getMixedSizes(),
                                          slice.getMixedStrides());
  };
  options.expandFn = [](RewriterBase &, Location, Value result, auto &&...) { return result; };
  return cast<GenericOp>(linalg::dropUnitDims(rewriter, tile, options)->resultOp.getOperation());
}

/// Computes one batch of the result of `op`, with that batch of `init` as the destination.
static GenericOp createBatch(ImplicitLocOpBuilder &builder, GenericOp op, const Batch &batch,
                             Value init) {
  auto source = cast<GenericOp>(builder.clone(*op));
  source.setDpsInitOperand(0, init);
  // Upstream's slices can be out of bounds for other maps: 7 - i gives a slice at offset -i.
  for (const int64_t number : llvm::reverse(llvm::seq(source.getNumDpsInputs())))
    if (OpOperand *input = source.getDpsInputOperand(number);
        isWindow(source.getMatchingIndexingMap(input)))
      replaceInputByRead(*input, [&](ImplicitLocOpBuilder &body, ValueRange indices) -> Value {
        return tensor::ExtractOp::create(body, input->get(), indices);
      });

  SmallVector<OpFoldResult> offsets(op.getNumLoops(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> sizes(op.getNumLoops());
  SmallVector<unsigned> batchLoops;
  for (const auto [dimension, index] : llvm::enumerate(batch)) {
    if (!index)
      continue;
    batchLoops.push_back(op.getIndexingMapsArray().back().getDimPosition(dimension));
    offsets[batchLoops.back()] = index;
    sizes[batchLoops.back()] = builder.getIndexAttr(1);
  }
  for (const auto [loop, size] : llvm::enumerate(sizes))
    if (!size)
      size = getLoopSize(builder, source, loop);

  IRRewriter rewriter(builder);
  const TilingResult tiled = *cast<TilingInterface>(source.getOperation())
                                  .getTiledImplementation(rewriter, offsets, sizes);
  auto tile = cast<GenericOp>(tiled.tiledOps.front());
  // An operand that is the same for all batches needs no slice.
  for (OpOperand &operand : source->getOpOperands())
    if (llvm::none_of(batchLoops, [&](unsigned loop) {
          return source.getMatchingIndexingMap(&operand).isFunctionOfDim(loop);
        }))
      tile->setOperand(operand.getOperandNumber(), operand.get());
  GenericOp result = dropUnitLoops(rewriter, tile, batchLoops, tiled.generatedSlices);
  tile.erase();
  for (Operation *slice : tiled.generatedSlices)
    slice->erase();
  source.erase();
  return result;
}

static Value createBatch(ImplicitLocOpBuilder &builder, scf::ForallOp loop, const Batch &batch) {
  const Batch written = matchBatch(getInsertion(loop), loop);
  IRMapping mapping;
  for (const auto [writtenIndex, index] : llvm::zip_equal(written, batch)) {
    if (!writtenIndex != !index)
      return {};
    if (writtenIndex)
      mapping.map(writtenIndex, index);
  }
  mapping.map(loop.getRegionOutArgs(), loop.getOutputs());
  for (Operation &op : loop.getBody()->without_terminator())
    builder.clone(op, mapping);
  return mapping.lookup(getInsertion(loop).getSource());
}

static Value createBatch(ImplicitLocOpBuilder &builder, tensor::CollapseShapeOp collapse,
                         const Batch &batch) {
  Batch source;
  SmallVector<ReassociationIndices> groups;
  int64_t next = 0;
  for (auto [group, index] : llvm::zip_equal(collapse.getReassociationIndices(), batch)) {
    if (index && group.size() > 1)
      return {};
    source.append(group.size(), index);
    if (!index)
      for (int64_t &dimension : groups.emplace_back(group))
        dimension = next++;
  }
  return tensor::CollapseShapeOp::create(builder, extractBatch(builder, collapse.getSrc(), source),
                                         groups);
}

/// Gives the value of `batch` the type of `slice`, which may drop further unit dimensions.
static Value convertToSliceType(ImplicitLocOpBuilder &builder, Value value,
                                tensor::ExtractSliceOp slice, const Batch &batch) {
  SmallVector<int64_t> shape;
  for (const auto [index, size] : llvm::zip_equal(batch, slice.getStaticSizes()))
    if (!index)
      shape.push_back(size);
  value = builder.createOrFold<tensor::CastOp>(slice.getType().clone(shape), value);
  if (value.getType() == slice.getType())
    return value;
  return tensor::createCanonicalRankReducingExtractSliceOp(builder, builder.getLoc(), value,
                                                           slice.getType());
}

/// Computes the batches of `op` in `loop`, if only `loop` reads them, and each in one iteration.
static bool fuseProducer(scf::ForallOp loop, Operation *op) {
  if (op->getNumResults() != 1 || op->use_empty())
    return false;
  Batch batch;
  Operation *first = nullptr;
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || slice->getBlock() != loop.getBody() ||
        (first && matchBatch(slice, loop) != batch))
      return false;
    batch = matchBatch(slice, loop);
    first = first && first->isBeforeInBlock(user) ? first : user;
  }
  if (batch.empty())
    return false;
  ImplicitLocOpBuilder builder(op->getLoc(), first);
  Value tile;
  if (auto generic = dyn_cast<GenericOp>(op); generic && canTile(generic))
    tile = createBatch(builder, generic, batch, generic.getOutputs().front()).getResult(0);
  else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    tile = createBatch(builder, collapse, batch);
  else if (isBatchLoop(op))
    tile = createBatch(builder, cast<scf::ForallOp>(op), batch);
  if (!tile)
    return false;
  for (Operation *slice : llvm::to_vector(op->getUsers())) {
    builder.setInsertionPoint(slice);
    slice->getResult(0).replaceAllUsesWith(
        convertToSliceType(builder, tile, cast<tensor::ExtractSliceOp>(slice), batch));
    slice->erase();
  }
  return true;
}

/// If the only user of `loop` is elementwise, tiles it into a new loop over the same batches.
static scf::ForallOp tileConsumer(scf::ForallOp loop) {
  auto consumer = loop->hasOneUse() ? dyn_cast<GenericOp>(*loop->user_begin()) : nullptr;
  if (!consumer || consumer->getBlock() != loop->getBlock() || !isElementwise(consumer) ||
      !canTile(consumer))
    return loop;
  const AffineMap inputMap = consumer.getMatchingIndexingMap(&*loop->use_begin());
  if (!inputMap.isPermutation())
    return loop;
  ImplicitLocOpBuilder builder(loop.getLoc(), consumer);
  auto outer = scf::ForallOp::create(builder, loop.getMixedUpperBound(), consumer.getOutputs(),
                                     std::nullopt);
  outer->setAttr(batchesAttribute, builder.getUnitAttr());
  IRMapping indices;
  indices.map(loop.getInductionVars(), outer.getInductionVars());
  Batch batch = applyPermutationMap<Value>(
      consumer.getIndexingMapsArray().back().compose(inversePermutation(inputMap)),
      matchBatch(getInsertion(loop), loop));
  for (Value &index : batch)
    index = indices.lookupOrNull(index);

  builder.setInsertionPointToStart(outer.getBody());
  GenericOp tile = createBatch(builder, consumer, batch, outer.getRegionOutArgs().front());
  auto destination = tile.getOutputs().front().getDefiningOp<tensor::ExtractSliceOp>();
  builder.setInsertionPointToStart(outer.getTerminator().getBody());
  tensor::ParallelInsertSliceOp::create(builder, tile.getResult(0), destination.getSource(),
                                        destination.getMixedOffsets(), destination.getMixedSizes(),
                                        destination.getMixedStrides());
  consumer->replaceAllUsesWith(outer);
  consumer.erase();
  return outer;
}

/// In reverse program order, so that all users of a producer are fused before it.
static void fuseProducers(scf::ForallOp loop, SetVector<Operation *> &worklist) {
  DenseSet<Operation *> visited;
  while (true) {
    Operation *nearest = nullptr;
    for (auto slice : loop.getBody()->getOps<tensor::ExtractSliceOp>())
      if (Operation *op = slice.getSource().getDefiningOp();
          op && op->getBlock() == loop->getBlock() && !visited.contains(op) &&
          (!nearest || nearest->isBeforeInBlock(op)))
        nearest = op;
    if (!nearest)
      return;
    visited.insert(nearest);
    if (fuseProducer(loop, nearest)) {
      worklist.remove(nearest);
      nearest->erase();
    }
  }
}

namespace {

struct FuseBatchesPass : impl::FuseBatchesPassBase<FuseBatchesPass> {
  void runOnOperation() override {
    SetVector<Operation *> worklist;
    getOperation().walk([&](scf::ForallOp loop) {
      if (isBatchLoop(loop))
        worklist.insert(loop);
    });
    if (worklist.empty())
      return;
    while (!worklist.empty())
      fuseProducers(tileConsumer(cast<scf::ForallOp>(worklist.pop_back_val())), worklist);

    RewritePatternSet patterns(&getContext());
    tensor::populateFoldTensorEmptyPatterns(patterns);
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));
  }
};

} // namespace
} // namespace mlir::sennit
