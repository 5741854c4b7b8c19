// Infers the roles of arguments from their uses, and the sizes that must agree from the checks.
#include "Analysis/Signatures.h"

#include "mlir/IR/TypeUtilities.h"
#include "sennit/Passes.h"

#include <numeric>

namespace mlir::sennit {

static constexpr sennit_extent unknownExtent = {SENNIT_DYNAMIC, -1, 0, 1, 1};

static sennit_extent getStaticExtent(int64_t value) { return {value, -1, 0, 1, 1}; }

static bool isUnknown(const sennit_extent &extent) {
  return extent.value == SENNIT_DYNAMIC && extent.argument < 0;
}

/// Whether the extent is simply a dynamic size of an argument.
static bool isFree(const sennit_extent &extent) {
  return extent.argument >= 0 && extent.multiplier == 1 && extent.divisor == 1;
}

static sennit_extent scaleExtent(sennit_extent extent, int64_t multiplier, int64_t divisor) {
  if (extent.value != SENNIT_DYNAMIC)
    return getStaticExtent(llvm::divideCeilSigned(extent.value * multiplier, divisor));
  // A multiple of a rounded quotient has no extent.
  if (isUnknown(extent) || (extent.divisor > 1 && multiplier > 1))
    return unknownExtent;
  extent.multiplier *= multiplier;
  extent.divisor *= divisor;
  const int64_t common = std::gcd(extent.multiplier, extent.divisor);
  extent.multiplier /= common;
  extent.divisor /= common;
  return extent;
}

sennit_extent Signatures::resolve(Size size) const {
  if (const int64_t constant = size.getStatic(); ShapedType::isStatic(constant))
    return getStaticExtent(constant);
  sennit_extent extent = unknownExtent;
  Operation *op = size.value.getDefiningOp();
  if (!op && size.value.getParentBlock() == body) {
    extent.argument = cast<BlockArgument>(size.value).getArgNumber();
    extent.dimension = size.dimension;
    if (const auto bound = bindings.find({extent.argument, extent.dimension});
        bound != bindings.end()) {
      extent = bound->second;
      if (extent.argument >= 0)
        extent = resolve(Size{body->getArgument(extent.argument), extent.dimension,
                              extent.multiplier, extent.divisor});
    }
  } else if (auto destinationStyle = dyn_cast_if_present<DestinationStyleOpInterface>(op)) {
    const Value init = destinationStyle.getTiedOpOperand(cast<OpResult>(size.value))->get();
    extent = resolve(Size{init, size.dimension});
  } else if (isa_and_present<tensor::CastOp>(op)) {
    extent = resolve(Size{op->getOperand(0), size.dimension});
  } else if (auto empty = dyn_cast_if_present<tensor::EmptyOp>(op)) {
    extent = resolve(empty.getMixedSizes()[size.dimension]);
  } else if (op) {
    for (const ShapeRule &rule : getShapeRules(op))
      if (rule.value == size.value)
        extent = resolve(rule.shape[size.dimension]);
  }
  return scaleExtent(extent, size.multiplier, size.divisor);
}

sennit_extent Signatures::resolve(OpFoldResult index) const {
  if (const std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant >= 0 ? getStaticExtent(*constant) : unknownExtent;
  Operation *op = cast<Value>(index).getDefiningOp();
  if (auto dim = dyn_cast_if_present<tensor::DimOp>(op)) {
    const int64_t dimension = dim.getConstantIndex().value_or(-1);
    if (dimension >= 0 && dimension < dim.getSource().getType().getRank())
      return resolve(Size{dim.getSource(), dimension});
  }
  if (auto apply = dyn_cast_if_present<affine::AffineApplyOp>(op);
      apply && op->getNumOperands() == 1)
    return resolve(apply.getAffineMap().getResult(0), op->getOperand(0));
  return unknownExtent;
}

sennit_extent Signatures::resolve(AffineExpr expression, Value operand) const {
  if (isa<AffineDimExpr, AffineSymbolExpr>(expression))
    return resolve(OpFoldResult(operand));
  const auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  const auto factor = binary ? dyn_cast<AffineConstantExpr>(binary.getRHS()) : nullptr;
  if (!factor || factor.getValue() <= 0)
    return unknownExtent;
  if (expression.getKind() == AffineExprKind::Mul)
    return scaleExtent(resolve(binary.getLHS(), operand), factor.getValue(), 1);
  if (expression.getKind() == AffineExprKind::CeilDiv)
    return scaleExtent(resolve(binary.getLHS(), operand), 1, factor.getValue());
  return unknownExtent;
}

void Signatures::recordCondition(Value condition) {
  if (auto conjunction = condition.getDefiningOp<arith::AndIOp>()) {
    recordCondition(conjunction.getLhs());
    recordCondition(conjunction.getRhs());
  }
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  if (!comparison || comparison.getPredicate() != arith::CmpIPredicate::eq)
    return;
  sennit_extent bound = resolve(OpFoldResult(comparison.getLhs()));
  sennit_extent source = resolve(OpFoldResult(comparison.getRhs()));
  const auto getPosition = [](const sennit_extent &extent) {
    return std::pair(extent.argument, extent.dimension);
  };
  if (isUnknown(bound) || isUnknown(source) || getPosition(bound) == getPosition(source))
    return;
  // A later argument is bound to an earlier one.
  if (!isFree(bound) || (isFree(source) && getPosition(source) > getPosition(bound)))
    std::swap(bound, source);
  if (isFree(bound))
    bindings[getPosition(bound)] = source;
}

void Signatures::recordUse(Value tensor, const Use &use) {
  if (!tensor)
    return;
  while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                         tensor::ExtractSliceOp, tensor::BitcastOp, linalg::TransposeOp,
                         linalg::BroadcastOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  uses.try_emplace(tensor, use);
}

void Signatures::recordOperand(const Operand &operand) {
  if (operand.getType().getElementType().isInteger())
    recordUse(operand.elements, {SENNIT_ROLE_ELEMENTS, operand.format.getElement()});
  recordUse(operand.scales, {SENNIT_ROLE_SCALES, operand.format.getScale()});
  recordUse(operand.factor, {SENNIT_ROLE_SCALES, SENNIT_F32});
  recordUse(operand.zeroPoints, {SENNIT_ROLE_ELEMENTS, SENNIT_U8});
  recordUse(operand.groupIndices,
            {SENNIT_ROLE_GROUP_INDICES, SENNIT_NONE, {}, operand.format.getBlockDepth()});
}

Signatures::Signatures(func::FuncOp function) : body(&function.front()) {
  function.walk([&](Operation *op) {
    if (const std::optional<Matmul> matmul = Matmul::match(op)) {
      recordOperand(matmul->lhs);
      recordOperand(matmul->rhs);
      recordUse(matmul->counts, {SENNIT_ROLE_COUNTS, SENNIT_NONE, matmul->getRows()});
      recordUse(matmul->gather, {SENNIT_ROLE_INDICES, SENNIT_NONE, matmul->lhs.getRows()});
    } else if (auto dequantize = dyn_cast<DequantizeOp>(op)) {
      recordOperand(dequantize.getSourceOperand());
    } else if (auto dispatch = dyn_cast<DispatchOp>(op)) {
      recordUse(dispatch.getIds(), {SENNIT_ROLE_INDICES, SENNIT_NONE, {dispatch.getCounts(), 0}});
    } else if (auto combine = dyn_cast<CombineOp>(op)) {
      recordUse(combine.getPlaces(), {SENNIT_ROLE_INDICES, SENNIT_NONE, {combine.getValues(), 0}});
    } else if (isa<CheckOp, cf::AssertOp>(op) && op->getBlock() == body) {
      recordCondition(op->getOperand(0));
    }
  });
}

sennit_signature Signatures::get(Value tensor) const {
  const auto type = cast<RankedTensorType>(tensor.getType());
  const Use use = uses.lookup(tensor);
  sennit_signature signature;
  // The struct's padding bytes are written to the object file too.
  std::memset(&signature, 0, sizeof signature);
  signature.type = getStorageType(type.getElementType());
  signature.role = use.role;
  signature.holds = use.holds;
  signature.rank = type.getRank();
  signature.limit = use.limit.value ? resolve(use.limit) : unknownExtent;
  if (use.role == SENNIT_ROLE_GROUP_INDICES)
    signature.limit = getStaticExtent(use.groupSize);
  for (int64_t dimension = 0; dimension < type.getRank(); ++dimension)
    signature.shape[dimension] = resolve(Size{tensor, dimension});
  return signature;
}

} // namespace mlir::sennit
