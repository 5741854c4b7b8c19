// Swaps a transpose with the linalg op or the padding that follows it.
#include "Frontend/Layouts.h"

#include "Analysis/Constants.h"

namespace mlir::sennit {

using linalg::GenericOp;

AffineMap matchTranspose(Operation *op) {
  auto copy = dyn_cast_if_present<GenericOp>(op);
  if (!copy || !isCopy(copy) || copy->getNumOperands() != 2 ||
      copy.getBody()->back().getOperand(0) != copy.getBody()->getArgument(0))
    return {};
  const SmallVector<AffineMap> maps = copy.getIndexingMapsArray();
  return maps[0].isPermutation() ? maps[0].compose(inversePermutation(maps[1])) : AffineMap();
}

/// The permutation that takes an index of `result` to the order in which `input` has its loops.
static AffineMap getRelativeOrder(AffineMap input, AffineMap result) {
  SmallVector<unsigned> order;
  for (const AffineExpr index : input.getResults())
    for (const unsigned dimension : llvm::seq(result.getNumResults()))
      if (index.isFunctionOfDim(result.getDimPosition(dimension)))
        order.push_back(dimension);
  const auto map =
      AffineMap::getMultiDimMapWithTargets(result.getNumResults(), order, input.getContext());
  return map.isPermutation() ? map : AffineMap();
}

static Value createTranspose(ImplicitLocOpBuilder &builder, Value source, AffineMap map) {
  return createCopy(
      builder, source, map,
      applyPermutationMap<OpFoldResult>(inversePermutation(map), getShape(builder, source)));
}

Value sinkTransposes(GenericOp op) {
  const Value result = op.getResult(0);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (isWideningCopy(op) || !maps.back().isProjectedPermutation())
    return result;
  SetVector<AffineMap> orders;
  for (const AffineMap map : ArrayRef(maps).drop_back())
    if (const AffineMap order = getRelativeOrder(map, maps.back()))
      orders.insert(order);
  if (orders.size() != 1 || orders.front().isIdentity())
    return result;

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  const Value init =
      createTranspose(builder, op.getOutputs().front(), inversePermutation(orders.front()));
  maps.back() = orders.front().compose(maps.back());
  auto permuted = GenericOp::create(builder, init.getType(), op.getInputs(), init, maps,
                                    op.getIteratorTypesArray());
  permuted.getRegion().takeBody(op.getRegion());
  inlineProducers(init.getDefiningOp<GenericOp>(), isWideningCopy);
  const Value restored = builder.createOrFold<tensor::CastOp>(
      result.getType(),
      createTranspose(builder, inlineProducers(permuted, isWideningCopy).getResult(0),
                      orders.front()));
  op->replaceAllUsesWith(ValueRange(restored));
  op.erase();
  return restored;
}

void alignConstants(GenericOp op) {
  const auto isProjection = [](AffineMap map) { return map.isProjectedPermutation(true); };
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (llvm::all_of(maps, isProjection) || maps.back().getNumResults() == 0)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap &map = maps[input->getOperandNumber()];
    const std::optional<unsigned> position = map.getResultPosition(maps.back().getResults().back());
    if (!position || *position + 1 == map.getNumResults() || !isLoadTimeConstant(input->get()))
      continue;
    auto order = llvm::to_vector(llvm::seq(map.getNumResults()));
    std::rotate(order.begin() + *position, order.begin() + *position + 1, order.end());
    const AffineMap rotation = AffineMap::getPermutationMap(order, op.getContext());
    input->set(createTranspose(builder, input->get(), inversePermutation(rotation)));
    map = rotation.compose(map);
  }
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
}

void sinkTranspose(tensor::PadOp pad) {
  Operation *producer = pad.getSource().getDefiningOp();
  const AffineMap map = matchTranspose(producer);
  Value paddingValue = pad.getConstantPaddingValue();
  if (!map || !paddingValue || pad->isAncestor(paddingValue.getParentBlock()->getParentOp()))
    return;
  ImplicitLocOpBuilder builder(pad.getLoc(), pad);
  const Value padded = tensor::PadOp::create(
      builder, Type(), producer->getOperand(0),
      applyPermutationMap<OpFoldResult>(map, pad.getMixedLowPad()),
      applyPermutationMap<OpFoldResult>(map, pad.getMixedHighPad()), paddingValue);
  pad.replaceAllUsesWith(
      builder.createOrFold<tensor::CastOp>(pad.getType(), createTranspose(builder, padded, map)));
  pad.erase();
}

} // namespace mlir::sennit
