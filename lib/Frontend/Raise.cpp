// Raises contractions and convolutions that are written in linalg to the sennit matmuls.
#include "Analysis/Constants.h"
#include "Analysis/Conventions.h"
#include "Analysis/Initializers.h"
#include "Frontend/Layouts.h"
#include "Frontend/OperandFormats.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_RAISEPASS
#define GEN_PASS_DEF_RAISEPASS
#include "sennit/FrontendPasses.h.inc"

using linalg::GenericOp;

/// Fewer batches than this would leave threads idle if each were one task.
static constexpr int64_t minParallelBatchCount = 8;
/// A batch with fewer multiply-adds costs less than the calls that would pack it.
static constexpr int64_t minBatchMultiplyAdds = 1024;

/// A convolution runs row by row if a row has this many pixels to amortize reading all the weights,
/// and if those are few enough to stay in cache.
static constexpr int64_t minRowPixelCount = 24;
static constexpr int64_t maxRowWeightCount = 1 << 19;

namespace {

/// The views of an operand.
struct OperandViews {
  FormatAttr format;
  View elements;
  View scales;
  /// If not 0, `elements` holds image rows, whose overlapping windows have this stride.
  int64_t windowStride = 0;
};

/// Builds the matmul of one contraction.
class MatmulBuilder : ViewBuilder {
public:
  MatmulBuilder(GenericOp op, Contraction contraction)
      : ViewBuilder(op), contraction(std::move(contraction)) {}

  /// Null if the op is better left as it is.
  Value run() {
    const ContractionOperand &lhs = contraction.lhs;
    const ContractionOperand &rhs = contraction.rhs;
    OperandViews lhsViews;
    OperandViews rhsViews;
    if (!isProfitable() || !chooseFormats(*this, contraction, lhsViews.format, rhsViews.format))
      return {};
    const Value init = op.getOutputs().front();
    const bool accumulatesInit = !isZeroOrEmpty(init);
    const Type resultType = getElementTypeOrSelf(init);
    accumulatorType = resultType;
    if (resultType.isInteger())
      accumulatorType = getI32Type();
    else if (accumulatesInit && !resultType.isF64())
      accumulatorType = getF32Type();
    buildLoopSizes();

    // Batches are either the experts of a grouped matmul, or the iterations of a parallel loop.
    const Loops staticBatch =
        llvm::filter_to_vector<4>(contraction.batch, [&](unsigned loop) { return isStatic(loop); });
    isGrouped = !contraction.batch.empty() && (isLoadTimeConstant(rhs.elements.tensor) ||
                                               getStaticSize(staticBatch) < minParallelBatchCount);
    const bool sharesWeights = runsRowByRow();
    if (sharesWeights) {
      contraction.batch.assign(lhs.rows.begin(), lhs.rows.end() - 1);
      contraction.lhs.rows = {lhs.rows.back()};
    }
    View product;
    if (isGrouped) {
      const Loops rows = concatLoops({contraction.batch, lhs.rows});
      createOperandViews(lhsViews, lhs, {}, rows);
      createOperandViews(rhsViews, rhs, {contraction.batch}, rhs.rows);
      product.groups = {rows, rhs.rows};
      product.tensor = createMatmul(lhsViews, rhsViews, {},
                                    createEmpty(product.groups, accumulatorType), createCounts());
    } else {
      const auto batches =
          llvm::map_to_vector(contraction.batch, [](unsigned loop) { return Loops{loop}; });
      if (!sharesWeights || !createOverlappingWindows(lhsViews, batches))
        createOperandViews(lhsViews, lhs, batches, lhs.rows);
      createOperandViews(rhsViews, rhs, sharesWeights ? ArrayRef<Loops>() : batches, rhs.rows);
      product = createBatchMatmul(lhsViews, rhsViews, batches);
    }
    const Value sums = restoreResultLayout(product);
    if (!accumulatesInit && accumulatorType == resultType && !lhs.zeroPoint && !rhs.zeroPoint)
      return sums;
    return createEpilogue(sums, accumulatesInit ? init : Value(), lhsViews, rhsViews);
  }

private:
  /// Batches of matrix-vector products, such as a depthwise convolution, reuse nothing they pack.
  bool isProfitable() const {
    const Loops inner =
        concatLoops({contraction.lhs.rows, contraction.rhs.rows, contraction.kLoops});
    return contraction.batch.empty() ||
           (!contraction.lhs.rows.empty() && getStaticSize(inner) >= minBatchMultiplyAdds);
  }

  /// Then only one row's windows exist at a time, and never leave the cache.
  bool runsRowByRow() const {
    const Loops &pixels = contraction.lhs.rows;
    return contraction.batch.empty() && pixels.size() > 1 && !contraction.lhs.scales.tensor &&
           contraction.lhs.hasWindows() && getStaticSize({pixels.back()}) >= minRowPixelCount &&
           getStaticSize(Loops(pixels.begin(), pixels.end() - 1)) >= minParallelBatchCount &&
           getStaticSize(concatLoops({contraction.rhs.rows, contraction.kLoops})) <=
               maxRowWeightCount;
  }

  /// Avoids a copy where it can: weights may have K first, and a loop can slice its batches along
  /// any dimension.
  void createOperandViews(OperandViews &views, const ContractionOperand &operand,
                          ArrayRef<Loops> batches, const Loops &rows) {
    SmallVector<Loops> groups(batches);
    groups.append({rows, contraction.kLoops});
    const std::optional<SmallVector<Loops>> order = findOrder(operand.elements, groups);
    const bool isWeights = &operand == &contraction.rhs;
    const bool avoidsCopy = order && (isWeights || !hasKFirst(*order, rows)) &&
                            (!isGrouped || !isWeights || order->front() == batches.front());
    views.elements = createView(operand.elements, avoidsCopy ? *order : groups);
    if (operand.scales.tensor) {
      const auto [loops, map, blockSize] = getScaleBlocks(*this, contraction, operand);
      groups.back() = loops;
      views.scales = createView({operand.scales.tensor, map}, groups);
    }
  }

  /// With the window's columns as the outermost part of K, neighbouring windows overlap in memory
  /// as they do in the image. Then each pixel is copied once for a row, and not once for each
  /// column.
  bool createOverlappingWindows(OperandViews &views, ArrayRef<Loops> batches) {
    const ContractionOperand &weights = contraction.rhs;
    Loops &kLoops = contraction.kLoops;
    const std::optional<SlidingWindow> window = contraction.lhs.findSlidingWindow();
    // Constants are transposed at load time.
    if (!window || !isLoadTimeConstant(weights.elements.tensor) || weights.scales.tensor ||
        weights.zeroPoint || !llvm::is_contained(kLoops, window->column) ||
        window->stride >= getStaticSize({window->column}) ||
        !isStatic(contraction.lhs.rows.back()) || getStaticSize(kLoops) == 0)
      return false;
    llvm::erase(kLoops, window->column);
    views.windowStride = window->stride * getStaticSize(kLoops);
    kLoops.insert(kLoops.begin(), window->column);
    SmallVector<Loops> groups(batches);
    groups.push_back(kLoops);
    views.elements = createImageRows(contraction.lhs.elements, groups, window->dimension);
    return true;
  }

  bool hasKFirst(ArrayRef<Loops> groups, const Loops &rows) const {
    return llvm::find(groups, contraction.kLoops) < llvm::find(groups, rows);
  }

  Value fillWithZeros(Value tensor) {
    const Value zero = arith::ConstantOp::create(*this, getZeroAttr(accumulatorType));
    return linalg::FillOp::create(*this, zero, tensor).getResult(0);
  }

  Value createCounts() {
    const Value rows = arith::IndexCastOp::create(
        *this, getI64Type(),
        getValueOrCreateConstantIndexOp(*this, getLoc(), getSize(contraction.lhs.rows)));
    const Value empty = tensor::EmptyOp::create(*this, getSize(contraction.batch), getI64Type());
    return linalg::FillOp::create(*this, rows, empty).getResult(0);
  }

  struct Slice {
    SmallVector<OpFoldResult> offsets, sizes, strides;
    RankedTensorType type;
  };

  /// The matrix of `view` that has these `indices` in the batch loops.
  Slice getBatchSlice(const View &view, ValueRange indices) {
    Slice slice = {{}, getShape(*this, view.tensor)};
    const auto type = cast<RankedTensorType>(view.tensor.getType());
    SmallVector<int64_t> shape;
    for (auto [group, size, staticSize] :
         llvm::zip_equal(view.groups, slice.sizes, type.getShape())) {
      const auto *batch = llvm::find(contraction.batch, group.front());
      slice.offsets.push_back(getIndexAttr(0));
      slice.strides.push_back(getIndexAttr(1));
      if (batch == contraction.batch.end()) {
        shape.push_back(staticSize);
      } else {
        slice.offsets.back() = indices[batch - contraction.batch.begin()];
        size = getIndexAttr(1);
      }
    }
    slice.type = type.clone(shape);
    return slice;
  }

  Value extractBatch(const View &view, ValueRange indices) {
    if (indices.empty() || !llvm::is_contained(view.groups, Loops{contraction.batch.front()}))
      return view.tensor;
    const Slice slice = getBatchSlice(view, indices);
    return tensor::ExtractSliceOp::create(*this, slice.type, view.tensor, slice.offsets,
                                          slice.sizes, slice.strides);
  }

  Value createMatmul(const OperandViews &lhsViews, const OperandViews &rhsViews, ValueRange indices,
                     Value init, Value counts = {}) {
    const Layout layout =
        hasKFirst(rhsViews.elements.groups, contraction.rhs.rows) ? Layout::kn : Layout::nk;
    Value rows = extractBatch(lhsViews.elements, indices);
    if (lhsViews.windowStride)
      rows = WindowsOp::create(
          *this,
          cast<ShapedType>(rows.getType())
              .clone({getStaticSize(contraction.lhs.rows), getStaticSize(contraction.kLoops)}),
          rows, lhsViews.windowStride);
    return Matmul{{lhsViews.format, rows, extractBatch(lhsViews.scales, indices)},
                  {rhsViews.format,
                   extractBatch(rhsViews.elements, indices),
                   extractBatch(rhsViews.scales, indices),
                   {},
                   layout},
                  init,
                  counts}
        .build(*this, getLoc());
  }

  /// The dimension order that the consumer needs, which is that of a transpose if one follows.
  Access getConsumerOrder() {
    Access access = {op.getResult(0), op.getIndexingMapsArray().back()};
    if (op->hasOneUse())
      if (const AffineMap map = matchTranspose(*op->user_begin()))
        access.map = inversePermutation(map).compose(access.map);
    return access;
  }

  View createBatchMatmul(const OperandViews &lhsViews, const OperandViews &rhsViews,
                         ArrayRef<Loops> batches) {
    View product = {{}, SmallVector<Loops>(batches)};
    product.groups.append({contraction.lhs.rows, contraction.rhs.rows});
    if (const auto order = findOrder(getConsumerOrder(), product.groups);
        order && order->back() == contraction.rhs.rows)
      product.groups = *order;
    const Value empty = createEmpty(product.groups, accumulatorType);
    if (batches.empty())
      return {createMatmul(lhsViews, rhsViews, {}, empty), product.groups};

    auto loop = scf::ForallOp::create(*this, getSizes(contraction.batch), empty, std::nullopt);
    loop->setAttr(batchesAttribute, getUnitAttr());
    const InsertionGuard guard(*this);
    setInsertionPointToStart(loop.getBody());
    const SmallVector<Value> indices = loop.getInductionVars();
    product.tensor = loop.getRegionOutArgs().front();
    const Slice slice = getBatchSlice(product, indices);
    const Value block =
        createMatmul(lhsViews, rhsViews, indices, fillWithZeros(extractBatch(product, indices)));
    setInsertionPointToStart(loop.getTerminator().getBody());
    tensor::ParallelInsertSliceOp::create(*this, block, product.tensor, slice.offsets, slice.sizes,
                                          slice.strides);
    return {loop.getResult(0), product.groups};
  }

  Value convertScalar(ImplicitLocOpBuilder &builder, Value value, Type type,
                      bool isUnsigned = false) {
    return convertScalarToDtype(builder, getLoc(), value, type, isUnsigned);
  }

  /// The sums along K of an operand's integers, minus `zeroPoint` if there is one.
  Access sumAlongK(const OperandViews &views, Value zeroPoint) {
    View sums = views.elements;
    const int64_t kDimension = llvm::find(sums.groups, contraction.kLoops) - sums.groups.begin();
    sums.groups.erase(sums.groups.begin() + kDimension);
    const AffineMap all = getMultiDimIdentityMap(views.elements.groups.size());
    SmallVector iterators(all.getNumDims(), utils::IteratorType::parallel);
    iterators[kDimension] = utils::IteratorType::reduction;
    const auto add = [&](OpBuilder &nested, Location location, ValueRange scalars) {
      ImplicitLocOpBuilder body(location, nested);
      Value term =
          convertScalar(body, scalars[0], accumulatorType, views.format.getElement() == SENNIT_U8);
      if (zeroPoint)
        term = arith::SubIOp::create(body, term, convertScalar(body, zeroPoint, accumulatorType));
      linalg::YieldOp::create(body, Value(arith::AddIOp::create(body, scalars[1], term)));
    };
    const Value init = fillWithZeros(createEmpty(sums.groups, accumulatorType));
    sums.tensor = GenericOp::create(*this, init.getType(), sums.tensor, init,
                                    ArrayRef{all, all.dropResult(kDimension)}, iterators, add)
                      .getResult(0);
    return indexByResult(separateLoops(sums));
  }

  /// Builds a separate op, which can fuse into the epilogue. It adds an init such as a broadcast
  /// bias, and applies the zero points by sum (a - p)(b - q) = sum ab - q sum a - p sum (b - q).
  Value createEpilogue(Value sums, Value init, const OperandViews &lhsViews,
                       const OperandViews &rhsViews) {
    const SmallVector<OpFoldResult> shape = getResultShape();
    SmallVector<Access> terms = {{sums, getMultiDimIdentityMap(shape.size())}};
    SmallVector<Value> zeroPoints;
    if (contraction.rhs.zeroPoint) {
      terms.push_back(sumAlongK(lhsViews, {}));
      zeroPoints.push_back(contraction.rhs.zeroPoint);
    }
    if (contraction.lhs.zeroPoint) {
      terms.push_back(sumAlongK(rhsViews, contraction.rhs.zeroPoint));
      zeroPoints.push_back(contraction.lhs.zeroPoint);
    }
    if (init)
      terms.push_back({init, terms.front().map});
    const Type type = getResultElementType();
    const auto add = [&](ImplicitLocOpBuilder &body, ValueRange scalars) {
      Value sum = scalars[0];
      for (const auto [zeroPoint, total] : llvm::zip(zeroPoints, scalars.drop_front()))
        sum = arith::SubIOp::create(
            body, sum,
            arith::MulIOp::create(body, convertScalar(body, zeroPoint, accumulatorType), total));
      if (init)
        sum = ArithBuilder(body, getLoc())
                  .add(sum, convertScalar(body, scalars.back(), accumulatorType));
      return convertScalar(body, sum, type);
    };
    return sinkTransposes(
        inlineProducers(createElementwise(*this, terms, shape, type, add), isWideningCopy));
  }

  Contraction contraction;
  Type accumulatorType;
  bool isGrouped = false;
};

} // namespace

static bool isScaling(GenericOp op) {
  return isElementwise(op) && op.getBody()->getOperations().size() == 2 &&
         isa<arith::ScalingExtFOp>(op.getBody()->front());
}

/// Whether a reshape separates `use` from a transpose, broadcast or scaling that it could inline.
static bool isBlockedByReshape(OpOperand *use) {
  auto collapse = use->get().getDefiningOp<tensor::CollapseShapeOp>();
  auto user = dyn_cast<GenericOp>(use->getOwner());
  auto producer = collapse ? collapse.getSrc().getDefiningOp<GenericOp>() : nullptr;
  return user && producer && !user->hasAttr(scheduledAttribute) && user.isDpsInput(use) &&
         (isWideningCopy(producer) || isScaling(producer)) &&
         (isScaling(user) || Contraction::match(user));
}

/// Null if `op` is not raised.
static Value buildMatmul(GenericOp op) {
  const std::optional<Contraction> contraction = Contraction::match(op);
  return contraction ? MatmulBuilder(op, *contraction).run() : Value();
}

/// A scaling that no matmul absorbs must remain a separate op, so this inlines into a clone.
static Value buildScaledMatmul(GenericOp op) {
  const auto isScaled = [](Value input) {
    auto producer = input.getDefiningOp<GenericOp>();
    return producer && isScaling(producer);
  };
  if (llvm::none_of(op.getInputs(), isScaled) || !Contraction::match(op))
    return {};
  GenericOp scaled =
      inlineProducers(cast<GenericOp>(OpBuilder(op).clone(*op)), [](GenericOp producer) {
        return isScaling(producer) || isWideningCopy(producer);
      });
  const Value product = buildMatmul(scaled);
  scaled.erase();
  return product;
}

static void raiseOp(GenericOp op) {
  if (op->hasAttr(scheduledAttribute))
    return;
  op = inlineProducers(op, isWideningCopy);
  Value raised = buildScaledMatmul(op);
  if (!raised)
    raised = buildMatmul(op);
  if (raised) {
    op.getResult(0).replaceAllUsesWith(
        OpBuilder(op).createOrFold<tensor::CastOp>(op.getLoc(), op.getType(0), raised));
    op.erase();
  } else if (op.getNumResults() == 1 && op.hasPureTensorSemantics()) {
    sinkTransposes(op);
  }
}

namespace {

struct RaisePass : impl::RaisePassBase<RaisePass> {
  void runOnOperation() override {
    getOperation().walk([](GenericOp op) { inlineProducers(op, isWideningCopy); });
    RewritePatternSet patterns(&getContext());
    linalg::populateFoldReshapeOpsByExpansionPatterns(patterns, isBlockedByReshape);
    linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
    tensor::ExpandShapeOp::getCanonicalizationPatterns(patterns, &getContext());
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));

    // In order, so that each op sees the layouts that were chosen before it.
    getOperation().walk([](Operation *op) {
      if (auto generic = dyn_cast<GenericOp>(op))
        raiseOp(generic);
      else if (auto pad = dyn_cast<tensor::PadOp>(op))
        sinkTranspose(pad);
    });
    getOperation().walk([](GenericOp op) {
      if (op.hasPureTensorSemantics() && op.getNumResults() == 1 &&
          !op->hasAttr(scheduledAttribute))
        alignConstants(op);
    });
  }
};

} // namespace
} // namespace mlir::sennit
