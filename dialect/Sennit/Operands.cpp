// The types and shapes that scaled operands and matmuls must have.
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Dialect/Sennit.h"

#include <numeric>

namespace mlir::sennit {

FloatType getFloatType(MLIRContext *context, sennit_type type) {
  switch (type) {
  case SENNIT_F64:
    return Float64Type::get(context);
  case SENNIT_F32:
    return Float32Type::get(context);
  case SENNIT_BF16:
    return BFloat16Type::get(context);
  case SENNIT_F16:
    return Float16Type::get(context);
  case SENNIT_E4M3:
    return Float8E4M3FNType::get(context);
  case SENNIT_E5M2:
    return Float8E5M2Type::get(context);
  case SENNIT_E2M3:
    return Float6E2M3FNType::get(context);
  case SENNIT_E3M2:
    return Float6E3M2FNType::get(context);
  case SENNIT_E2M1:
  case SENNIT_E2M1_PAIRS:
    return Float4E2M1FNType::get(context);
  case SENNIT_E8M0:
    return Float8E8M0FNUType::get(context);
  default:
    return {};
  }
}

sennit_type getStorageType(Type type) {
  if (type.isIndex())
    return SENNIT_I64;
  if (type.isInteger(1))
    return SENNIT_BOOL;
  if (type.isUnsignedInteger(8))
    return SENNIT_U8;
  for (const sennit_type integer : {SENNIT_I8, SENNIT_I16, SENNIT_I32, SENNIT_I64})
    if (type.isInteger(8 * sennit_type_bytes(integer)))
      return integer;
  for (int candidate = 0; candidate < SENNIT_TYPE_COUNT; ++candidate)
    if (type == getFloatType(type.getContext(), sennit_type(candidate)))
      return sennit_type(candidate);
  return SENNIT_NONE;
}

std::string formatShape(ArrayRef<int64_t> shape) {
  const auto formatSize = [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  return shape.empty() ? "[]" : llvm::join(llvm::map_to_vector(shape, formatSize), "x");
}

Size Size::operator*(int64_t factor) const {
  const int64_t common = std::gcd(divisor, factor);
  return {value, dimension, multiplier * (factor / common), divisor / common};
}

Size Size::operator/(int64_t block) const {
  const int64_t common = std::gcd(multiplier, block);
  return {value, dimension, multiplier / common, divisor * (block / common)};
}

int64_t Size::getStatic() const {
  const int64_t size = cast<ShapedType>(value.getType()).getDimSize(dimension);
  return ShapedType::isDynamic(size) ? size : llvm::divideCeilSigned(size * multiplier, divisor);
}

OpFoldResult Size::build(OpBuilder &builder, Location location) const {
  const AffineExpr scaled = (builder.getAffineSymbolExpr(0) * multiplier).ceilDiv(divisor);
  const OpFoldResult size = isa<MemRefType>(value.getType())
                                ? memref::getMixedSize(builder, location, value, dimension)
                                : tensor::getMixedSize(builder, location, value, dimension);
  return affine::makeComposedFoldedAffineApply(builder, location, scaled, {size});
}

Operand Operand::unscaled(Value elements, Layout layout) {
  const Type type = getElementTypeOrSelf(elements);
  const sennit_type element = type.isInteger(16) ? SENNIT_BF16 : getStorageType(type);
  return {FormatAttr::getUnscaled(type.getContext(), element), elements, {}, {}, layout};
}

Size Operand::getK() const {
  const sennit_storage_block block = format.getStorageBlock();
  return Size{elements, getKDimension(), block.value_count} / block.unit_count;
}

/// Whether the elements of `value` are of `type`, or are integers that can hold its bit patterns.
static bool hasStorageType(Value value, sennit_type type) {
  const Type actual = getElementTypeOrSelf(value);
  return getStorageType(actual) == type || (type == SENNIT_BF16 && actual.isInteger(16)) ||
         (sennit_type_bytes(type) == 1 && actual.isInteger(8));
}

/// The constraints of the affine types and of the GGUF block types.
static LogicalResult verifyWeightFormat(Operation *op, StringRef name, const Operand &operand) {
  const auto emitExpected = [&] { return op->emitOpError("expected ") << name; };
  const FormatAttr format = operand.format;
  const StringRef elementName = sennit_type_name(format.getElement());
  if ((operand.zeroPoints || operand.groupIndices) && !format.isAffine())
    return emitExpected()
           << " to have zero_points and group_indices only with u4_affine or u8_affine, got "
           << elementName;
  if (operand.factor && format.isWeightOnly())
    return emitExpected() << " of " << elementName << " to have no factor";
  if (operand.zeroPoints && !hasStorageType(operand.zeroPoints, SENNIT_U8))
    return emitExpected() << " zero_points to hold i8, got " << operand.zeroPoints.getType();
  if (operand.groupIndices && !getElementTypeOrSelf(operand.groupIndices).isSignlessInteger(32))
    return emitExpected() << " group_indices to hold i32, got " << operand.groupIndices.getType();
  const int64_t unitCount = operand.getType().getDimSize(operand.getKDimension());
  if (ShapedType::isDynamic(unitCount))
    return success();
  if (const int64_t blockBytes = format.getStorageBlock().unit_count; unitCount % blockBytes != 0)
    return emitExpected() << " rows of whole " << elementName << " blocks of " << blockBytes
                          << " bytes, got " << unitCount << " bytes";
  const int64_t k = operand.getK().getStatic();
  if (format.isAffine() && format.getBlockDepth() % groupSizeMultiple != 0 &&
      format.getBlockDepth() < k)
    return emitExpected() << " to have a group size that is a multiple of " << groupSizeMultiple
                          << " or at least K = " << k << ", got " << format.getBlockDepth();
  return success();
}

LogicalResult Operand::verify(Operation *op, StringRef name, int64_t rank) const {
  const auto emitExpected = [&] { return op->emitOpError("expected ") << name; };
  const sennit_format value = format.getValue();
  if (getType().getRank() != rank)
    return emitExpected() << " of rank " << rank << ", got " << getType();
  if (!sennit_format_is_valid(&value))
    return op->emitOpError("does not support ") << name << " of " << getType().getElementType();
  if (!hasStorageType(elements, value.element))
    return emitExpected() << " to hold " << sennit_type_name(value.element) << ", got "
                          << getType();
  if (format.isScaled() != static_cast<bool>(scales))
    return emitExpected() << (scales ? " to have no scales" : " to have scales") << ", as in "
                          << format;
  if (scales && !hasStorageType(scales, value.scale))
    return emitExpected() << " scales to hold " << sennit_type_name(value.scale) << ", got "
                          << scales.getType();
  if (failed(verifyWeightFormat(op, name, *this)))
    return failure();
  if (factor && (!scales || value.scale == SENNIT_E8M0))
    return emitExpected() << " to have a factor only with e4m3, f16 or f32 scales";
  if (factor && !getElementTypeOrSelf(factor).isF32())
    return emitExpected() << " factor to hold f32, got " << factor.getType();
  return success();
}

void Operand::addShapeRules(StringRef name, const Operand &reference, Size k,
                            SmallVectorImpl<ShapeRule> &rules) const {
  const auto addRule = [&](StringRef suffix, Value value, ArrayRef<Size> shape) {
    if (!value)
      return;
    ShapeRule &rule = rules.emplace_back(ShapeRule{(name + suffix).str(), value, {}});
    if (reference.hasExperts())
      rule.shape.push_back(reference.getExperts());
    llvm::append_range(rule.shape, shape);
  };
  const Size rowCount = reference.getRows();
  const sennit_storage_block block = format.getStorageBlock();
  const Size storedK = k * block.unit_count / block.value_count;
  addRule("", elements,
          {layout == Layout::nk ? rowCount : storedK, layout == Layout::nk ? storedK : rowCount});
  const Size scaleShape[] = {rowCount / format.getBlockRows(), k / format.getBlockDepth()};
  addRule(" scales", scales, scaleShape);
  addRule(" factor", factor, {});
  addRule(" zero_points", zeroPoints, scaleShape);
  addRule(" group_indices", groupIndices, {k});
}

std::optional<Matmul> Matmul::match(Operation *op) {
  if (auto dense = dyn_cast<MatmulMxOp>(op))
    return Matmul{dense.getLhsOperand(), dense.getRhsOperand(), dense.getInit()};
  if (auto group = dyn_cast<GroupMatmulOp>(op))
    return Matmul{group.getLhsOperand(), group.getRhsOperand(), group.getInit(), group.getCounts(),
                  group.getGather()};
  return std::nullopt;
}

SmallVector<ShapeRule> Matmul::getShapeRules() const {
  SmallVector<ShapeRule> rules;
  lhs.addShapeRules("lhs", lhs, getK(), rules);
  rhs.addShapeRules("rhs", rhs, getK(), rules);
  if (counts)
    rules.push_back({"counts", counts, {rhs.getExperts()}});
  rules.push_back({"outs", init, {getRows(), rhs.getRows()}});
  return rules;
}

LogicalResult Matmul::verify(Operation *op) const {
  if (lhs.format.isWeightOnly())
    return op->emitOpError("expected the weight-only format ") << lhs.format << " on rhs, not lhs";
  if (failed(lhs.verify(op, "lhs", 2)) || failed(rhs.verify(op, "rhs", counts ? 3 : 2)))
    return failure();
  if (!llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return op->emitOpError("expected tensor operands");
  const sennit_format lhsFormat = lhs.format.getValue();
  const sennit_format rhsFormat = rhs.format.getValue();
  const sennit_type accumulatorType = sennit_sum_type(&lhsFormat, &rhsFormat);
  const Type result = getElementTypeOrSelf(init);
  if (accumulatorType == SENNIT_NONE)
    return op->emitOpError("cannot multiply ") << lhs.format << " by " << rhs.format;
  if (accumulatorType == SENNIT_F64 && !result.isF64())
    return op->emitOpError("expected outs of f64, got ") << init.getType();
  if (!isa<Float32Type, BFloat16Type, Float16Type, Float64Type>(result) &&
      !(accumulatorType == SENNIT_I32 && result.isSignlessInteger(32)))
    return op->emitOpError("expected outs of f32, bf16, f16 or f64, got ") << init.getType();
  return verifyShapeRules(op, getShapeRules());
}

Value Matmul::build(OpBuilder &builder, Location location) const {
  if (counts)
    return GroupMatmulOp::create(builder, location, init.getType(), lhs.format, lhs.elements,
                                 lhs.scales, lhs.factor, rhs.format, rhs.elements, rhs.scales,
                                 rhs.factor, rhs.layout, counts, gather, init, rhs.zeroPoints,
                                 rhs.groupIndices);
  return MatmulMxOp::create(builder, location, init.getType(), lhs.format, lhs.elements, lhs.scales,
                            lhs.factor, rhs.format, rhs.elements, rhs.scales, rhs.factor,
                            rhs.layout, init, rhs.zeroPoints, rhs.groupIndices);
}

QuantizeOp findQuantize(const Operand &operand) {
  auto quantize = operand.elements.getDefiningOp<QuantizeOp>();
  const bool matches = quantize && operand.elements == quantize.getElements() &&
                       operand.scales == quantize.getScales() && !operand.factor &&
                       operand.format == quantize.getFormat();
  return matches ? quantize : nullptr;
}

SmallVector<ShapeRule> getShapeRules(Operation *op) {
  if (auto route = dyn_cast<RouteOp>(op))
    return route.getShapeRules();
  if (auto dispatch = dyn_cast<DispatchOp>(op))
    return dispatch.getShapeRules();
  if (auto combine = dyn_cast<CombineOp>(op))
    return combine.getShapeRules();
  if (const std::optional<Matmul> matmul = Matmul::match(op))
    return matmul->getShapeRules();
  SmallVector<ShapeRule> rules;
  const auto addConversionRules = [&](const Operand &source, const Operand &result) {
    source.addShapeRules("source", source, source.getK(), rules);
    result.addShapeRules("result", source, source.getK(), rules);
  };
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    addConversionRules(quantize.getSourceOperand(), quantize.getResultOperand());
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    addConversionRules(dequantize.getSourceOperand(), dequantize.getResultOperand());
  return rules;
}

LogicalResult reifyShapeRules(Operation *op, OpBuilder &builder,
                              ReifiedRankedShapedTypeDims &shapes) {
  for (const ShapeRule &rule : getShapeRules(op))
    if (rule.value.getDefiningOp() == op)
      shapes.push_back(llvm::map_to_vector(
          rule.shape, [&](const Size &size) { return size.build(builder, op->getLoc()); }));
  return success();
}

LogicalResult verifyShapeRules(Operation *op, ArrayRef<ShapeRule> rules) {
  for (const ShapeRule &rule : rules) {
    const auto expected = llvm::map_to_vector(rule.shape, std::mem_fn(&Size::getStatic));
    const ArrayRef<int64_t> actual = cast<ShapedType>(rule.value.getType()).getShape();
    // Dynamic sizes of operands are checked at run time. Those of results are not.
    const bool isResult = rule.value.getDefiningOp() == op;
    if (isResult ? actual != ArrayRef(expected) : failed(verifyCompatibleShape(actual, expected)))
      return op->emitOpError("expected ") << rule.name << " of shape " << formatShape(expected)
                                          << ", got " << formatShape(actual);
  }
  return success();
}

} // namespace mlir::sennit
