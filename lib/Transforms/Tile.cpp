// Tiles each multiply, with its elementwise consumer, into one parallel loop over the work items of
// a plan. Upstream's tile-and-fuse does the tiling. This file selects the ops, supplies the loop,
// and gives each fused multiply a scratch tile.
#include "Analysis/Conventions.h"
#include "Analysis/Generics.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_TILEPASS
#define GEN_PASS_DEF_TILEPASS
#include "sennit/TransformsPasses.h.inc"

using linalg::GenericOp;

namespace {

/// The ops of one loop: multiplies that share a plan, and the op that is tiled.
struct FusionGroup {
  /// The epilogue, or the only multiply if there is none.
  Operation *root;
  SmallVector<MultiplyOp> multiplies;
  /// Maps a row and a column of the multiplies' results to the loops of `root`.
  AffineMap resultToLoops;
};

} // namespace

static bool isUntiled(MultiplyOp op) { return op.getItem().empty() && op.hasPureTensorSemantics(); }

static MultiplyOp getMultiply(OpOperand *input) { return input->get().getDefiningOp<MultiplyOp>(); }

/// Whether `input` is the only use of a multiply, and reads each element of it once.
static bool isFusable(GenericOp consumer, OpOperand *input) {
  MultiplyOp multiply = getMultiply(input);
  return multiply && isUntiled(multiply) && multiply->hasOneUse() &&
         multiply->getBlock() == consumer->getBlock() &&
         consumer.getMatchingIndexingMap(input).isPermutation();
}

/// Groups `consumer` with the last multiply that it reads, and with the others that have the same
/// activations and therefore the same plan.
static std::optional<FusionGroup> matchEpilogue(GenericOp consumer) {
  const auto isTileable = [](AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true);
  };
  if (!isElementwise(consumer) || !llvm::all_of(consumer.getIndexingMapsArray(), isTileable))
    return std::nullopt;
  SmallVector<OpOperand *> inputs = consumer.getDpsInputOperands();
  llvm::erase_if(inputs, [&](OpOperand *input) { return !isFusable(consumer, input); });
  if (inputs.empty())
    return std::nullopt;
  llvm::sort(inputs, [](OpOperand *first, OpOperand *second) {
    return getMultiply(first)->isBeforeInBlock(getMultiply(second));
  });
  const AffineMap map = consumer.getMatchingIndexingMap(inputs.back());
  FusionGroup group = {consumer, {}, inversePermutation(map)};
  for (OpOperand *input : inputs)
    if (getMultiply(input).getLhs() == getMultiply(inputs.back()).getLhs() &&
        consumer.getMatchingIndexingMap(input) == map)
      group.multiplies.push_back(getMultiply(input));
  return group;
}

/// The work item size that a schedule set on one of the multiplies, or else the pass's `options`.
static TilePassOptions getBlockSizes(const FusionGroup &group, const TilePassOptions &options) {
  for (const MultiplyOp multiply : group.multiplies)
    if (const auto sizes = multiply->getAttrOfType<DenseI32ArrayAttr>(blockSizesAttribute);
        sizes && sizes.size() == 2)
      return {unsigned(sizes[0]), unsigned(sizes[1])};
  return options;
}

/// Creates the plan, and an scf.forall whose tiles are its work items.
static scf::SCFTilingOptions::CustomLoopHeaderInfo createLoopHeader(RewriterBase &rewriter,
                                                                    const FusionGroup &group,
                                                                    const TilePassOptions &sizes,
                                                                    ValueRange destinations) {
  MultiplyOp multiply = group.multiplies.front();
  const Location location = multiply.getLoc();
  const auto planType =
      RankedTensorType::get({ShapedType::kDynamic, PlanOp::fieldCount}, rewriter.getIndexType());
  auto plan = PlanOp::create(rewriter, location, planType, multiply.getLhs(), multiply.getRhs(),
                             sizes.rows, sizes.columns);
  const OpFoldResult itemCount = tensor::DimOp::create(rewriter, location, plan, 0).getResult();
  auto loop =
      scf::ForallOp::create(rewriter, location, ArrayRef{itemCount}, destinations, std::nullopt);
  rewriter.setInsertionPoint(loop.getTerminator());

  scf::SCFTilingOptions::CustomLoopHeaderInfo header;
  header.loops.push_back(loop);
  llvm::append_range(header.destinationTensors, loop.getRegionOutArgs());
  const SmallVector<Range> tile = plan.createTile(rewriter, loop.getInductionVar(0));
  for (const unsigned loopIndex : {0, 1}) {
    const Range &range = tile[group.resultToLoops.getDimPosition(loopIndex)];
    header.tileOffset.push_back(range.offset);
    header.tileSizes.push_back(range.size);
  }
  return header;
}

static LogicalResult createLoopTerminator(RewriterBase &rewriter, Location location,
                                          ArrayRef<LoopLikeOpInterface> loops, ValueRange tiles,
                                          ArrayRef<SmallVector<OpFoldResult>> offsets,
                                          ArrayRef<SmallVector<OpFoldResult>> sizes,
                                          ValueRange destinations) {
  scf::ForallOp loop = cast<scf::ForallOp>(loops.front());
  rewriter.setInsertionPointToEnd(loop.getTerminator().getBody());
  const SmallVector<OpFoldResult> strides(2, rewriter.getIndexAttr(1));
  for (const auto [index, tile] : llvm::enumerate(tiles))
    tensor::ParallelInsertSliceOp::create(rewriter, location, tile, destinations[index],
                                          offsets[index], sizes[index], strides);
  return success();
}

/// Upstream gives a fused multiply a slice of its full-size init. A tile of the thread's own stays
/// in cache, and leaves the full-size tensor unallocated.
static void useScratchTile(MultiplyOp multiply) {
  auto slice = multiply.getInit().getDefiningOp<tensor::ExtractSliceOp>();
  ImplicitLocOpBuilder builder(multiply.getLoc(), multiply);
  Value tile = tensor::EmptyOp::create(builder, slice.getMixedSizes(), getElementTypeOrSelf(slice));
  if (!multiply.getOverwrite())
    tile = linalg::CopyOp::create(builder, slice.getResult(), tile).getResult(0);
  multiply.getInitMutable().assign(tile);
}

/// Makes `multiply` write the destination of its epilogue, which the kernels then prefetch while
/// they compute. Only in a batch are the rows known to be short enough to stay in cache.
static void useEpilogueDestination(MultiplyOp multiply) {
  OpOperand &input = *multiply->use_begin();
  auto epilogue = cast<GenericOp>(input.getOwner());
  OpOperand *init = epilogue.getDpsInitOperand(0);
  if (!multiply->getParentOp()->getParentOp()->hasAttr(batchesAttribute) ||
      !multiply.getOverwrite() || epilogue.getNumResults() > 1 ||
      epilogue.payloadUsesValueFromOperand(init) ||
      epilogue.getMatchingIndexingMap(init) != epilogue.getMatchingIndexingMap(&input) ||
      init->get().getType() != input.get().getType())
    return;
  multiply->moveBefore(epilogue);
  multiply.getInitMutable().assign(init->get());
  init->set(input.get());
}

/// Leaves the untiled multiplies of an epilogue behind, as dead code.
static LogicalResult tileGroup(RewriterBase &rewriter, const FusionGroup &group,
                               const TilePassOptions &passOptions) {
  const auto generateHeader = [&](RewriterBase &builder, Location, ArrayRef<Range>,
                                  ArrayRef<OpFoldResult>, ValueRange destinations) {
    return createLoopHeader(builder, group, getBlockSizes(group, passOptions), destinations);
  };
  scf::SCFTileAndFuseOptions options;
  // Non-zero tile sizes only mark both loops as tiled. The actual sizes come from the plan.
  options.tilingOptions.setTileSizes(getAsIndexOpFoldResult(rewriter.getContext(), {1, 1}))
      .setLoopType(scf::SCFTilingOptions::LoopType::CustomOp)
      .setCustomLoopGenerationFns(generateHeader, createLoopTerminator);
  using FusionControl = std::optional<scf::SCFTileAndFuseOptions::ControlFnResult>;
  options.setFusionControlFn([&](tensor::ExtractSliceOp, OpResult producer, bool) {
    return llvm::is_contained(group.multiplies, producer.getOwner()) ? FusionControl(std::in_place)
                                                                     : std::nullopt;
  });
  rewriter.setInsertionPoint(group.root);
  const FailureOr<scf::SCFTileAndFuseResult> tiled = scf::tileConsumerAndFuseProducersUsingSCF(
      rewriter, cast<TilingInterface>(group.root), options);
  if (failed(tiled))
    return group.root->emitOpError("cannot be tiled by the work items of a plan");
  rewriter.replaceOp(group.root, tiled->loops.front());

  const ArrayRef<Operation *> fused = tiled->tiledAndFusedOps.getArrayRef().drop_front();
  for (Operation *multiply : fused)
    useScratchTile(cast<MultiplyOp>(multiply));
  if (!fused.empty())
    useEpilogueDestination(cast<MultiplyOp>(fused.front()));
  return success();
}

/// Defers the packing of activations to the work items of their only multiply, if its packed
/// weights dominate the pack.
static void deferPacking(RewriterBase &rewriter, MultiplyOp multiply,
                         const DominanceInfo &dominance) {
  auto pack = multiply.getLhs().getDefiningOp<PackActivationsOp>();
  if (!pack || pack.getBorrow() || !pack->hasOneUse() || pack->getBlock() != multiply->getBlock() ||
      !dominance.properlyDominates(multiply.getRhs(), pack))
    return;
  multiply.getReadsMutable().assign(pack.getInputs());
  pack.getBorrowMutable().assign(multiply.getRhs());
  pack.createDestination(rewriter);
}

namespace {

struct TilePass : impl::TilePassBase<TilePass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(&getContext());
    const DominanceInfo dominance;
    bool hasUntiled = false;
    function.walk([&](MultiplyOp op) {
      if (isUntiled(op)) {
        hasUntiled = true;
        deferPacking(rewriter, op, dominance);
      }
    });
    if (!hasUntiled)
      return;

    const auto tile = [&](const FusionGroup &group) -> WalkResult {
      return tileGroup(rewriter, group, {rows, columns});
    };
    const auto tileWithEpilogue = [&](GenericOp op) {
      const std::optional<FusionGroup> group = matchEpilogue(op);
      return group ? tile(*group) : WalkResult::advance();
    };
    const auto tileAlone = [&](MultiplyOp op) {
      return isUntiled(op) ? tile({op, {op}, rewriter.getMultiDimIdentityMap(2)})
                           : WalkResult::advance();
    };
    if (function.walk(tileWithEpilogue).wasInterrupted())
      return signalPassFailure();
    (void)runRegionDCE(rewriter, function.getBody());
    if (function.walk(tileAlone).wasInterrupted())
      return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
