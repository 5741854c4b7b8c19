// Makes the scale forms and the treatment of `outs` in the hfusion matmuls explicit.
#include "Frontend/ImportHFusion.h"

#include "Analysis/Initializers.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::sennit {

static Value transposeMatrix(ImplicitLocOpBuilder &builder, Value matrix) {
  const auto type = cast<RankedTensorType>(matrix.getType());
  const Value init = tensor::EmptyOp::create(
      builder, ArrayRef{type.getDimSize(1), type.getDimSize(0)}, type.getElementType());
  return linalg::TransposeOp::create(builder, matrix, init, ArrayRef<int64_t>{1, 0})->getResult(0);
}

/// Repeats a per-tensor scale for each block of the operand.
static void broadcastScale(ImplicitLocOpBuilder &builder, Operand &operand) {
  const auto type = cast<RankedTensorType>(operand.scales.getType());
  if (type.getRank() == 2)
    return;
  Value scale = operand.scales;
  if (type.getRank() == 1)
    scale = tensor::CollapseShapeOp::create(builder, scale, ArrayRef<ReassociationIndices>());
  const Size blockCount = operand.getK() / operand.format.getValue().block_depth;
  const Value init =
      tensor::EmptyOp::create(builder,
                              ArrayRef{operand.getRows().build(builder, builder.getLoc()),
                                       blockCount.build(builder, builder.getLoc())},
                              type.getElementType());
  operand.scales =
      linalg::BroadcastOp::create(builder, scale, init, ArrayRef<int64_t>{0, 1})->getResult(0);
}

Value importMatmulMx(ImplicitLocOpBuilder &builder, hfusion::MatmulMxOp op) {
  auto [matmul, isGrid] = *op.getMatmul();
  if (isGrid)
    matmul.rhs.scales = transposeMatrix(builder, matmul.rhs.scales);
  broadcastScale(builder, matmul.lhs);
  broadcastScale(builder, matmul.rhs);
  auto type = cast<RankedTensorType>(op.getType());
  if (type.getElementTypeBitWidth() >= 16)
    return matmul.build(builder, op.getLoc());

  // The runtime writes no type narrower than 16 bits.
  const Type f32Tensor = type.clone(builder.getF32Type());
  if (auto empty = matmul.init.getDefiningOp<tensor::EmptyOp>())
    matmul.init = tensor::EmptyOp::create(builder, f32Tensor, empty.getDynamicSizes());
  else
    matmul.init = arith::ExtFOp::create(builder, f32Tensor, matmul.init);
  return arith::TruncFOp::create(builder, type, matmul.build(builder, op.getLoc()));
}

/// The sum of `counts`, as an i64 tensor of rank 0.
static Value sumCounts(ImplicitLocOpBuilder &builder, Value counts) {
  const Value zero = arith::ConstantOp::create(
      builder, builder.getZeroAttr(RankedTensorType::get({}, builder.getI64Type())));
  const auto add = [](OpBuilder &body, Location location, ValueRange scalars) {
    const Value count = convertScalarToDtype(body, location, scalars[0], body.getI64Type(),
                                             /*isUnsignedCast=*/false);
    linalg::YieldOp::create(body, location,
                            Value(arith::AddIOp::create(body, location, scalars[1], count)));
  };
  return linalg::ReduceOp::create(builder, counts, zero, ArrayRef<int64_t>{0}, add).getResult(0);
}

/// sennit.group_matmul adds to its init, so the rows that HFusion overwrites are zeroed first.
Value importGroupMatmul(ImplicitLocOpBuilder &builder, hfusion::GroupMatmulOp op) {
  Matmul matmul = op.getMatmul();
  if (isZeroOrEmpty(matmul.init))
    return matmul.build(builder, op.getLoc());
  const Type elementType = getElementTypeOrSelf(matmul.init);
  const Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(elementType));
  const auto clearRow = [&](ImplicitLocOpBuilder &body, ValueRange elements) -> Value {
    const Value row =
        arith::IndexCastOp::create(body, body.getI64Type(), linalg::IndexOp::create(body, 0));
    const Value isOverwritten =
        arith::CmpIOp::create(body, arith::CmpIPredicate::slt, row, elements[1]);
    return arith::SelectOp::create(body, isOverwritten, zero, elements[0]);
  };
  const Access inputs[] = {
      {matmul.init, builder.getMultiDimIdentityMap(2)},
      {sumCounts(builder, matmul.counts), AffineMap::get(2, 0, builder.getContext())}};
  matmul.init = builder.createOrFold<tensor::CastOp>(
      op.getType(),
      createElementwise(builder, inputs, getShape(builder, matmul.init), elementType, clearRow)
          .getResult(0));
  return matmul.build(builder, op.getLoc());
}

} // namespace mlir::sennit
