// Classifies linalg.generic ops, and builds one op out of a consumer and its producers.
//
// inlineProducers fuses a whole group in one step. linalg::fuseElementwiseOps fuses one pair and
// clones the fused body each time, which is quadratic: on a chain of 200 ops it executes more
// instructions than parsing, inlineProducers and printing together. It also refuses to fuse a
// broadcast into a reduction whose loop size it alone determines, and the broadcast is then stored.
#include "Analysis/Generics.h"

#include "Analysis/Conventions.h"
#include "Analysis/Divisions.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::sennit {

using linalg::GenericOp;

bool isElementwise(GenericOp op) {
  return op.hasPureTensorSemantics() && op.getNumResults() > 0 && op.isAllParallelLoops() &&
         llvm::all_of(op->getResults(), [&](OpResult result) {
           return op.getIndexingMapMatchingResult(result).isPermutation();
         });
}

bool hasSeparateResults(linalg::LinalgOp op) {
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
    const AffineMap map = op.getMatchingIndexingMap(&init);
    return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
           llvm::all_of(llvm::enumerate(op.getIteratorTypesArray()), [&](const auto &loop) {
             return map.isFunctionOfDim(loop.index()) ==
                    (loop.value() == utils::IteratorType::parallel);
           });
  });
}

bool coversResults(linalg::LinalgOp op) {
  for (OpOperand &init : op.getDpsInitsMutable())
    for (const auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&init).getResults(), op.getShape(&init)))
      if (!isa<AffineDimExpr>(index) && size != 1)
        return false;
  return hasSeparateResults(op);
}

bool isCopy(GenericOp op) { return isElementwise(op) && llvm::hasSingleElement(*op.getBody()); }

bool isWideningCopy(GenericOp op) {
  return isElementwise(op) &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &scalar) {
           return isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(scalar);
         });
}

SmallVector<OpFoldResult> getShape(ImplicitLocOpBuilder &builder, Value tensor) {
  while (auto op = tensor.getDefiningOp<DestinationStyleOpInterface>())
    tensor = op.getTiedOpOperand(cast<OpResult>(tensor))->get();
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return empty.getMixedSizes();
  return tensor::getMixedSizes(builder, builder.getLoc(), tensor);
}

OpFoldResult getLoopSize(ImplicitLocOpBuilder &builder, linalg::LinalgOp op, unsigned loop) {
  OpFoldResult size;
  for (OpOperand &operand : op->getOpOperands())
    if (const std::optional<unsigned> dimension =
            op.getMatchingIndexingMap(&operand).getResultPosition(builder.getAffineDimExpr(loop));
        dimension && !isa_and_present<Attribute>(size))
      size = getShape(builder, operand.get())[*dimension];
  return size;
}

GenericOp createElementwise(ImplicitLocOpBuilder &builder, ArrayRef<Access> inputs,
                            ArrayRef<OpFoldResult> shape, Type type, ScalarBuilder compute) {
  const Value init = tensor::EmptyOp::create(builder, shape, type);
  auto maps = llvm::map_to_vector(inputs, [](const Access &input) { return input.map; });
  maps.push_back(builder.getMultiDimIdentityMap(shape.size()));
  return GenericOp::create(
      builder, init.getType(),
      llvm::map_to_vector(inputs, [](const Access &input) { return input.tensor; }), init, maps,
      SmallVector(shape.size(), utils::IteratorType::parallel),
      [&](OpBuilder &nested, Location location, ValueRange elements) {
        ImplicitLocOpBuilder body(location, nested);
        linalg::YieldOp::create(body, compute(body, elements.drop_back()));
      });
}

Value createCopy(ImplicitLocOpBuilder &builder, Value source, AffineMap map,
                 ArrayRef<OpFoldResult> shape) {
  return createElementwise(builder, Access{source, map}, shape, getElementTypeOrSelf(source),
                           [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; })
      .getResult(0);
}

void replaceInputByRead(OpOperand &input, ScalarBuilder createRead) {
  auto op = cast<GenericOp>(input.getOwner());
  const unsigned number = input.getOperandNumber();
  auto body = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), op.getBody());
  SmallVector<Value> loops;
  for (const unsigned loop : llvm::seq(op.getNumLoops()))
    loops.push_back(linalg::IndexOp::create(body, loop));
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  op.getBody()->getArgument(number).replaceAllUsesWith(
      createRead(body, *affine::expandAffineMap(body, op.getLoc(), maps[number], loops)));
  op.getBody()->eraseArgument(number);
  op.getInputsMutable().erase(number);
  maps.erase(maps.begin() + number);
  op.setIndexingMapsAttr(body.getAffineMapArrayAttr(maps));
}

namespace {

/// Collects the inputs and the body of a fused op. The domain of each map is that op's loops.
class Inliner {
public:
  Inliner(GenericOp root, function_ref<bool(GenericOp)> shouldInline)
      : builder(root.getLoc(), root.getContext()), shouldInline(shouldInline) {
    builder.setInsertionPointToEnd(body.get());
  }

  /// The scalars that `op` yields in the iteration `loops`. `accumulators` replace its inits.
  SmallVector<Value> inlineBody(GenericOp op, AffineMap loops, ValueRange accumulators = {}) {
    IRMapping mapping;
    mapping.map(op.getRegionOutputArgs().take_front(accumulators.size()), accumulators);
    for (OpOperand &operand : op->getOpOperands())
      if (const BlockArgument argument = op.getMatchingBlockArgument(&operand);
          !argument.use_empty() && !mapping.contains(argument))
        mapping.map(argument,
                    readElement(operand.get(), op.getMatchingIndexingMap(&operand).compose(loops)));
    for (Operation &scalar : op.getBody()->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(scalar))
        mapping.map(index.getResult(), getIndex(loops.getSubMap(index.getDim())));
      else
        builder.clone(scalar, mapping);
    }
    return llvm::map_to_vector(op.getBody()->getTerminator()->getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  std::unique_ptr<Block> body = std::make_unique<Block>();
  ImplicitLocOpBuilder builder;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  /// In topological order.
  SetVector<Operation *> inlined;

private:
  Value getIndex(AffineMap map) {
    SmallVector<OpFoldResult> loops(map.getNumDims(), builder.getIndexAttr(0));
    for (const auto [loop, index] : llvm::enumerate(loops))
      if (map.isFunctionOfDim(loop))
        index = linalg::IndexOp::create(builder, loop).getResult();
    if (const auto loop = dyn_cast<AffineDimExpr>(map.getResult(0)))
      return cast<Value>(loops[loop.getPosition()]);
    return affine::makeComposedAffineApply(builder, builder.getLoc(), map, loops);
  }

  Value readElement(Value tensor, AffineMap map) {
    if (!isa<ShapedType>(tensor.getType()))
      return tensor;
    if (const Value cached = elements.lookup({tensor, map}))
      return cached;
    SplatElementsAttr splat;
    auto producer = tensor.getDefiningOp<GenericOp>();
    if (matchPattern(tensor, m_Constant(&splat)) && splat.getElementType().isSignlessIntOrFloat()) {
      elements[{tensor, map}] =
          arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>());
    } else if (producer && isElementwise(producer) && shouldInline(producer)) {
      const AffineMap loops =
          inversePermutation(producer.getIndexingMapMatchingResult(cast<OpResult>(tensor)))
              .compose(map);
      for (const auto [result, scalar] :
           llvm::zip_equal(producer->getResults(), inlineBody(producer, loops)))
        elements[{result, producer.getIndexingMapMatchingResult(result).compose(loops)}] = scalar;
      elements[{tensor, map}] = elements.lookup(
          {tensor, producer.getIndexingMapMatchingResult(cast<OpResult>(tensor)).compose(loops)});
      inlined.insert(producer);
    } else {
      elements[{tensor, map}] =
          body->insertArgument(inputs.size(), getElementTypeOrSelf(tensor), tensor.getLoc());
      inputs.push_back(tensor);
      maps.push_back(map);
    }
    return elements.lookup({tensor, map});
  }

  function_ref<bool(GenericOp)> shouldInline;
  DenseMap<std::pair<Value, AffineMap>, Value> elements;
};

} // namespace

/// Rebuilding an op that contains other linalg ops would invalidate the worklists of passes.
static bool mustPreserve(GenericOp op) {
  const auto interrupt = [](linalg::LinalgOp) { return WalkResult::interrupt(); };
  return op->hasAttr(scheduledAttribute) || op.getBody()->walk(interrupt).wasInterrupted();
}

/// A reduction over a broadcast or a window may be left with no operand that determines the size of
/// a loop. This adds an unused input of that size.
static void preserveLoopSizes(ImplicitLocOpBuilder &builder, GenericOp root, Inliner &inliner) {
  SmallVector<AffineExpr> loops;
  SmallVector<OpFoldResult> sizes;
  for (const unsigned number : llvm::seq(root.getNumLoops())) {
    const AffineExpr loop = builder.getAffineDimExpr(number);
    if (llvm::any_of(inliner.maps, [&](AffineMap map) { return map.getResultPosition(loop); }))
      continue;
    loops.push_back(loop);
    sizes.push_back(getLoopSize(builder, root, number));
  }
  if (loops.empty())
    return;
  inliner.body->insertArgument(0U, builder.getI8Type(), root.getLoc());
  inliner.inputs.insert(inliner.inputs.begin(),
                        tensor::EmptyOp::create(builder, sizes, builder.getI8Type()));
  inliner.maps.insert(inliner.maps.begin(),
                      AffineMap::get(root.getNumLoops(), 0, loops, root.getContext()));
}

static void hoistInvariants(GenericOp op) {
  const auto isOutside = [&](Value value) { return value.getParentBlock() != op.getBody(); };
  for (Operation &scalar : llvm::make_early_inc_range(*op.getBody()))
    if (isa_and_present<arith::ArithDialect>(scalar.getDialect()) && isPure(&scalar) &&
        !isDivision(&scalar) && llvm::all_of(scalar.getOperands(), isOutside))
      scalar.moveBefore(op);
}

GenericOp inlineProducers(GenericOp root, function_ref<bool(GenericOp)> shouldInline) {
  if (!root.hasPureTensorSemantics() || mustPreserve(root))
    return root;
  const auto canInline = [&](GenericOp op) { return shouldInline(op) && !mustPreserve(op); };
  Inliner inliner(root, canInline);
  const bool overwrites = isElementwise(root);
  const AffineMap loops =
      overwrites ? inversePermutation(root.getIndexingMapMatchingResult(root->getResult(0)))
                 : inliner.builder.getMultiDimIdentityMap(root.getNumLoops());
  SmallVector<Value> accumulators;
  for (const BlockArgument argument : root.getRegionOutputArgs())
    accumulators.push_back(inliner.body->addArgument(argument.getType(), argument.getLoc()));
  linalg::YieldOp::create(
      inliner.builder,
      inliner.inlineBody(root, loops, overwrites ? ValueRange() : ValueRange(accumulators)));
  for (const OpResult result : root->getResults())
    inliner.maps.push_back(root.getIndexingMapMatchingResult(result).compose(loops));

  ImplicitLocOpBuilder builder(root.getLoc(), root);
  preserveLoopSizes(builder, root, inliner);
  SmallVector<Value> inits = root.getOutputs();
  // A slice is written in place, which saves a copy.
  for (Value &init : inits)
    if (overwrites && !init.getDefiningOp<tensor::ExtractSliceOp>())
      init = builder.createOrFold<tensor::CastOp>(
          init.getType(),
          tensor::EmptyOp::create(builder, getShape(builder, init), getElementTypeOrSelf(init)));
  auto fused = GenericOp::create(builder, root.getResultTypes(), inliner.inputs, inits,
                                 inliner.maps, root.getIteratorTypesArray());
  fused.getRegion().push_back(inliner.body.release());
  hoistInvariants(fused);
  root->replaceAllUsesWith(fused);
  root.erase();
  for (Operation *producer : llvm::reverse(inliner.inlined))
    if (producer->use_empty())
      producer->erase();
  return fused;
}

} // namespace mlir::sennit
