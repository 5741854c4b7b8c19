// Matches scales to blocks, and prefers the stored type of each operand to its cast type.
#include "Frontend/OperandFormats.h"

namespace mlir::sennit {

ScaleBlocks getScaleBlocks(const ViewBuilder &builder, const Contraction &contraction,
                           const ContractionOperand &operand) {
  Loops loops = contraction.kLoops;
  Loops blockLoops;
  AffineMap map = operand.scales.map;
  while (!loops.empty() && !map.isFunctionOfDim(loops.back()))
    blockLoops.push_back(loops.pop_back_val());
  int64_t blockSize = builder.getStaticSize(blockLoops);
  const ArrayRef<int64_t> shape = cast<ShapedType>(operand.scales.tensor.getType()).getShape();
  for (const auto [index, size] : llvm::zip_equal(operand.scales.map.getResults(), shape)) {
    if (index.getKind() != AffineExprKind::FloorDiv || contraction.kLoops.size() != 1 ||
        loops.empty())
      continue;
    const auto divisor = dyn_cast<AffineConstantExpr>(cast<AffineBinaryOpExpr>(index).getRHS());
    const AffineExpr kIndex = getAffineDimExpr(loops.front(), map.getContext());
    if (divisor && index == kIndex.floorDiv(divisor) && builder.getStaticSize(loops) != INT64_MAX &&
        size == llvm::divideCeilSigned(builder.getStaticSize(loops), divisor.getValue())) {
      blockSize = divisor.getValue();
      map = map.replace(index, kIndex, map.getNumDims(), 0);
    }
  }
  const Loops allLoops = concatLoops({contraction.batch, operand.rows, loops});
  const bool indexesAllLoops =
      map.isProjectedPermutation() && map.getNumResults() == allLoops.size() &&
      llvm::all_of(allLoops, [&](unsigned loop) { return map.isFunctionOfDim(loop); });
  return {loops, map, indexesAllLoops && !loops.empty() && blockSize != INT64_MAX ? blockSize : 0};
}

/// Of the elements as they are stored, or after their casts.
static sennit_format getFormat(ViewBuilder &builder, const Contraction &contraction,
                               const ContractionOperand &operand, bool isCast) {
  if (operand.scales.tensor)
    return {operand.getStoredType(), SENNIT_E8M0, 1,
            getScaleBlocks(builder, contraction, operand).blockSize};
  const Type type = builder.getResultElementType();
  return {isCast ? getStorageType(type) : operand.getStoredType(), SENNIT_NONE, 1, 1};
}

/// Whether the kernels for these formats are at least as accurate as accumulation in `type`.
static bool canMultiply(const sennit_format &lhsFormat, const sennit_format &rhsFormat, Type type) {
  const sennit_type accumulatorType = sennit_sum_type(&lhsFormat, &rhsFormat);
  if (type.isInteger())
    return accumulatorType == SENNIT_I32 && type.getIntOrFloatBitWidth() <= 32;
  if (type.isF64())
    return accumulatorType == SENNIT_F64;
  return isa<Float32Type, BFloat16Type, Float16Type>(type) &&
         (accumulatorType == SENNIT_F32 || accumulatorType == SENNIT_I32);
}

static void applyCasts(ViewBuilder &builder, ContractionOperand &operand) {
  Value &tensor = operand.elements.tensor;
  const SmallVector<OpFoldResult> shape = getShape(builder, tensor);
  const auto convert = [&](ImplicitLocOpBuilder &body, ValueRange elements) {
    Value element = elements[0];
    for (Operation *cast : operand.casts) {
      Operation *copy = body.clone(*cast);
      copy->setOperand(0, element);
      element = copy->getResult(0);
    }
    return element;
  };
  tensor = createElementwise(builder, Access{tensor, builder.getMultiDimIdentityMap(shape.size())},
                             shape, builder.getResultElementType(), convert)
               .getResult(0);
}

bool chooseFormats(ViewBuilder &builder, Contraction &contraction, FormatAttr &lhsFormat,
                   FormatAttr &rhsFormat) {
  const auto commitFormat = [&](const sennit_format &format, ContractionOperand &operand,
                                bool isCast) {
    if (isCast)
      applyCasts(builder, operand);
    return FormatAttr::get(builder.getContext(), format.element, format.scale, 1,
                           format.block_depth);
  };
  for (const bool castsRhs : {false, true}) {
    for (const bool castsLhs : {false, true}) {
      const sennit_format lhsCandidate = getFormat(builder, contraction, contraction.lhs, castsLhs);
      const sennit_format rhsCandidate = getFormat(builder, contraction, contraction.rhs, castsRhs);
      if (canMultiply(lhsCandidate, rhsCandidate, builder.getResultElementType())) {
        lhsFormat = commitFormat(lhsCandidate, contraction.lhs, castsLhs);
        rhsFormat = commitFormat(rhsCandidate, contraction.rhs, castsRhs);
        return true;
      }
    }
  }
  return false;
}

} // namespace mlir::sennit
