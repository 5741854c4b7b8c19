// Builds the copies and reshapes between an op's operands and the views of them.
#include "Frontend/LoopViews.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::sennit {

Loops concatLoops(ArrayRef<Loops> groups) {
  Loops loops;
  for (const Loops &group : groups)
    loops.append(group);
  return loops;
}

/// Each group with loops in it becomes one dimension.
static SmallVector<ReassociationIndices> getReassociation(ArrayRef<Loops> groups) {
  SmallVector<ReassociationIndices> reassociation;
  int64_t next = 0;
  for (const Loops &group : groups) {
    if (!group.empty())
      reassociation.push_back(llvm::to_vector<2>(llvm::seq(next, next + int64_t(group.size()))));
    next += int64_t(group.size());
  }
  return reassociation;
}

int64_t ViewBuilder::getStaticSize(const Loops &loops) const {
  int64_t product = 1;
  for (const unsigned loop : loops)
    if (ShapedType::isDynamic(staticSizes[loop]) ||
        llvm::MulOverflow(product, staticSizes[loop], product))
      return INT64_MAX;
  return product;
}

void ViewBuilder::buildLoopSizes() {
  for (const unsigned loop : llvm::seq(op.getNumLoops()))
    sizes.push_back(getLoopSize(*this, op, loop));
}

SmallVector<OpFoldResult> ViewBuilder::getSizes(const Loops &loops) const {
  return llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
}

OpFoldResult ViewBuilder::getSize(const Loops &loops) {
  Value product = arith::ConstantIndexOp::create(*this, 1);
  for (const OpFoldResult size : getSizes(loops))
    product = createOrFold<arith::MulIOp>(product,
                                          getValueOrCreateConstantIndexOp(*this, getLoc(), size));
  const int64_t staticSize = getStaticSize(loops);
  return staticSize == INT64_MAX ? OpFoldResult(product) : getIndexAttr(staticSize);
}

AffineMap ViewBuilder::getMap(const Loops &loops) {
  return AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops, getContext());
}

std::optional<SmallVector<Loops>> ViewBuilder::findOrder(const Access &access,
                                                         SmallVector<Loops> groups) {
  Loops loops = concatLoops(groups);
  sortLoops(loops, access);
  llvm::sort(groups, [&](const Loops &lhs, const Loops &rhs) {
    return !rhs.empty() && (lhs.empty() || llvm::find(loops, lhs[0]) < llvm::find(loops, rhs[0]));
  });
  return getMap(concatLoops(groups)) == access.map ? std::optional(groups) : std::nullopt;
}

View ViewBuilder::createView(const Access &access, ArrayRef<Loops> groups) {
  Value tensor = access.tensor;
  if (const AffineMap order = getMap(concatLoops(groups)); order != access.map) {
    const AffineMap map = access.map.compose(inverseAndBroadcastProjectedPermutation(order));
    SmallVector<OpFoldResult> shape = getSizes(concatLoops(groups));
    if (map.isPermutation())
      shape = applyPermutationMap<OpFoldResult>(inversePermutation(map), getShape(*this, tensor));
    tensor = createCopy(*this, tensor, map, shape);
  }
  tensor = createOrFold<tensor::CollapseShapeOp>(tensor, getReassociation(groups));
  if (llvm::is_contained(groups, Loops())) {
    const auto row = cast<RankedTensorType>(tensor.getType());
    tensor = tensor::ExpandShapeOp::create(*this, row.clone({1, row.getDimSize(0)}), tensor,
                                           ArrayRef{ReassociationIndices{0, 1}});
  }
  return {tensor, SmallVector<Loops>(groups)};
}

View ViewBuilder::createImageRows(const Access &access, ArrayRef<Loops> groups,
                                  unsigned dimension) {
  const Loops loops = concatLoops(groups);
  SmallVector<OpFoldResult> shape = getSizes(loops);
  shape[loops.size() - groups.back().size()] = getShape(*this, access.tensor)[dimension];
  const AffineMap map = access.map.compose(inverseAndBroadcastProjectedPermutation(getMap(loops)));
  return {createOrFold<tensor::CollapseShapeOp>(createCopy(*this, access.tensor, map, shape),
                                                getReassociation(groups)),
          SmallVector<Loops>(groups)};
}

Value ViewBuilder::createEmpty(ArrayRef<Loops> groups, Type type) {
  return tensor::EmptyOp::create(
      *this, llvm::map_to_vector(groups, [&](const Loops &group) { return getSize(group); }), type);
}

Access ViewBuilder::separateLoops(View view) {
  if (llvm::is_contained(view.groups, Loops()))
    view.tensor = tensor::CollapseShapeOp::create(
        *this, view.tensor,
        SmallVector<ReassociationIndices>(view.groups.size() - 1, ReassociationIndices{0, 1}));
  const Loops loops = concatLoops(view.groups);
  const SmallVector<OpFoldResult> shape = getSizes(loops);
  const auto type =
      RankedTensorType::get(decomposeMixedValues(shape).first, getElementTypeOrSelf(view.tensor));
  // A loop may be static in one operand and dynamic in another.
  const SmallVector<ReassociationIndices> groups = getReassociation(view.groups);
  view.tensor = createOrFold<tensor::CastOp>(
      tensor::CollapseShapeOp::inferCollapsedType(type, groups), view.tensor);
  if (groups.size() < loops.size())
    view.tensor = tensor::ExpandShapeOp::create(*this, type, view.tensor, groups, shape);
  return {view.tensor, getMap(loops)};
}

Access ViewBuilder::indexByResult(const Access &access) {
  const AffineMap result = op.getIndexingMapsArray().back();
  return {access.tensor, access.map.compose(inverseAndBroadcastProjectedPermutation(result))};
}

SmallVector<OpFoldResult> ViewBuilder::getResultShape() {
  return applyPermutationMap<OpFoldResult>(op.getIndexingMapsArray().back(), sizes);
}

Value ViewBuilder::restoreResultLayout(const View &product) {
  const Access result = indexByResult(separateLoops(product));
  return result.map.isIdentity() ? result.tensor
                                 : createCopy(*this, result.tensor, result.map, getResultShape());
}

} // namespace mlir::sennit
