// Matches the body and the indexing maps of a contraction.
#include "Analysis/Contraction.h"

#include "Analysis/Constants.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Dialect/Operands.h"

namespace mlir::sennit {

using linalg::GenericOp;

void sortLoops(Loops &loops, const Access &access) {
  const auto getSortKey = [&](unsigned loop) {
    const auto usesLoop = [&](AffineExpr index) { return index.isFunctionOfDim(loop); };
    return std::pair(llvm::find_if(access.map.getResults(), usesLoop), loop);
  };
  llvm::sort(loops, [&](unsigned lhs, unsigned rhs) { return getSortKey(lhs) < getSortKey(rhs); });
}

std::optional<SlidingWindow> ContractionOperand::findSlidingWindow() const {
  const AffineMap map = elements.map;
  const AffineExpr pixel = getAffineDimExpr(rows.back(), map.getContext());
  for (unsigned dimension = 0; dimension + 1 < map.getNumResults(); ++dimension) {
    const AffineMap others = map.dropResult(dimension);
    if (others.isFunctionOfDim(rows.back()) ||
        cast<ShapedType>(elements.tensor.getType()).isDynamicDim(dimension))
      continue;
    for (const unsigned column : llvm::seq(map.getNumDims())) {
      const AffineExpr start =
          simplifyAffineExpr(map.getResult(dimension) - getAffineDimExpr(column, map.getContext()),
                             map.getNumDims(), 0);
      const auto stride = dyn_cast<AffineConstantExpr>(
          start.replace(pixel, getAffineConstantExpr(1, map.getContext())));
      if (stride && stride.getValue() > 0 && start == pixel * stride &&
          !others.isFunctionOfDim(column))
        return SlidingWindow{dimension, column, stride.getValue()};
    }
  }
  return std::nullopt;
}

sennit_type ContractionOperand::getStoredType() const {
  sennit_type stored = getStorageType(getElementTypeOrSelf(elements.tensor));
  for (Operation *cast : casts) {
    const bool isByte = stored == SENNIT_I8 || stored == SENNIT_U8;
    const bool isWide = cast->getResultTypes()[0].isIntOrFloat() &&
                        cast->getResultTypes()[0].getIntOrFloatBitWidth() >= 16;
    if (cast == casts.front() && isByte && isWide && isa<arith::ExtUIOp, arith::UIToFPOp>(cast))
      stored = SENNIT_U8;
    else if (!isa<arith::ExtFOp>(cast) &&
             !(isByte && isWide && isa<arith::ExtSIOp, arith::SIToFPOp>(cast)))
      return SENNIT_NONE;
  }
  return stored;
}

static Access matchInput(GenericOp op, Value scalar) {
  const auto argument = dyn_cast<BlockArgument>(scalar);
  if (!argument || argument.getOwner() != op.getBody())
    return {};
  OpOperand *operand = op.getMatchingOpOperand(argument);
  if (!op.isDpsInput(operand) || !isa<RankedTensorType>(operand->get().getType()))
    return {};
  return {operand->get(), op.getMatchingIndexingMap(operand)};
}

static std::optional<ContractionOperand> matchOperand(GenericOp op, Value scalar) {
  ContractionOperand operand;
  if (auto shift = scalar.getDefiningOp<arith::SubIOp>();
      shift && shift.getRhs().getParentBlock() != op.getBody()) {
    if (!matchPattern(shift.getRhs(), m_Zero()))
      operand.zeroPoint = shift.getRhs();
    scalar = shift.getLhs();
  }
  while (isa_and_present<CastOpInterface>(scalar.getDefiningOp()) &&
         scalar.getDefiningOp()->getNumOperands() == 1) {
    operand.casts.insert(operand.casts.begin(), scalar.getDefiningOp());
    scalar = operand.casts.front()->getOperand(0);
  }
  if (auto scaling = scalar.getDefiningOp<arith::ScalingExtFOp>()) {
    scalar = scaling.getIn();
    operand.scales = matchInput(op, scaling.getScale());
    // f16 would round the scaled values, and scales of other types are rounded themselves.
    if (!operand.scales.tensor || !isa<Float8E8M0FNUType>(scaling.getScale().getType()) ||
        scaling.getType().isF16() || scalar.getType().getIntOrFloatBitWidth() > 8)
      return std::nullopt;
  }
  operand.elements = matchInput(op, scalar);
  return operand.elements.tensor ? std::optional(operand) : std::nullopt;
}

/// The multiplication whose result the body adds to its init, if that is all that it does.
static Operation *matchProduct(GenericOp op) {
  Operation *sum = op.getBody()->back().getOperand(0).getDefiningOp();
  const Value accumulator = op.getRegionOutputArgs().front();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), accumulator) || !isMemoryEffectFree(op))
    return nullptr;
  Operation *product = sum->getOperand(sum->getOperand(0) == accumulator ? 1 : 0).getDefiningOp();
  return isa_and_present<arith::MulFOp, arith::MulIOp>(product) ? product : nullptr;
}

/// The lhs should be a single row (which has its own kernels), not a constant (the rhs is packed
/// once), or an image's windows. Otherwise the rhs is the operand along which the result is
/// contiguous.
static bool isBetterSwapped(const Contraction &contraction, AffineMap result) {
  const bool isLhsConstant = isLoadTimeConstant(contraction.lhs.elements.tensor);
  if (contraction.lhs.rows.empty() || contraction.rhs.rows.empty())
    return contraction.rhs.rows.empty();
  if (isLhsConstant != isLoadTimeConstant(contraction.rhs.elements.tensor))
    return isLhsConstant;
  if (contraction.lhs.hasWindows() != contraction.rhs.hasWindows())
    return contraction.rhs.hasWindows();
  return llvm::is_contained(contraction.lhs.rows,
                            result.getDimPosition(result.getNumResults() - 1));
}

std::optional<Contraction> Contraction::match(GenericOp op) {
  Operation *product =
      op.hasPureTensorSemantics() && op.getNumResults() == 1 ? matchProduct(op) : nullptr;
  if (!product)
    return std::nullopt;
  const std::optional<ContractionOperand> lhs = matchOperand(op, product->getOperand(0));
  const std::optional<ContractionOperand> rhs = matchOperand(op, product->getOperand(1));
  const Access result = {op.getResult(0), op.getIndexingMapsArray().back()};
  if (!lhs || !rhs || !result.map.isProjectedPermutation())
    return std::nullopt;

  Contraction contraction = {*lhs, *rhs};
  for (const unsigned loop : llvm::seq(op.getNumLoops())) {
    const bool indexesLhs = lhs->elements.map.isFunctionOfDim(loop);
    const bool indexesRhs = rhs->elements.map.isFunctionOfDim(loop);
    const bool indexesResult = result.map.isFunctionOfDim(loop);
    if (indexesLhs && indexesRhs)
      (indexesResult ? contraction.batch : contraction.kLoops).push_back(loop);
    else if (indexesResult && (indexesLhs || indexesRhs))
      (indexesLhs ? contraction.lhs : contraction.rhs).rows.push_back(loop);
    else
      return std::nullopt;
  }
  if (contraction.kLoops.empty() || (contraction.lhs.rows.empty() && contraction.rhs.rows.empty()))
    return std::nullopt;
  if (isBetterSwapped(contraction, result.map))
    std::swap(contraction.lhs, contraction.rhs);
  // Each operand is read in its storage order if possible. Constants are transposed at load time.
  sortLoops(contraction.lhs.rows, contraction.lhs.elements);
  sortLoops(contraction.rhs.rows, contraction.rhs.elements);
  sortLoops(contraction.batch, contraction.lhs.elements);
  sortLoops(contraction.kLoops,
            (contraction.rhs.scales.tensor ? contraction.rhs : contraction.lhs).elements);
  return contraction;
}

} // namespace mlir::sennit
