// The hfusion dialect: what its ops mean in terms of sennit operands.
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Dialect/HFusion.h"

using namespace mlir;
using namespace mlir::hfusion;
using namespace mlir::sennit;

static ParseResult parseOptionalResult(OpAsmParser &parser, Type destination, Type &result) {
  result = destination;
  return succeeded(parser.parseOptionalArrow()) ? parser.parseType(result) : success();
}

static void printOptionalResult(OpAsmPrinter &printer, Operation *, Type, Type result) {
  printer << "-> " << result;
}

#include "sennit/HFusionDialect.cpp.inc"
#define GET_OP_CLASSES
#include "sennit/HFusionOps.cpp.inc"

void HFusionDialect::initialize() { addOperations<BitcastOp, GroupMatmulOp, MatmulMxOp>(); }

Attribute hfusion::parseOpaqueAttribute(const Dialect &dialect, DialectAsmParser &parser) {
  const Builder &builder = parser.getBuilder();
  return OpaqueAttr::get(StringAttr::get(builder.getContext(), dialect.getNamespace()),
                         parser.getFullSymbolSpec(), NoneType::get(builder.getContext()));
}

Attribute HFusionDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  return parseOpaqueAttribute(*this, parser);
}

LogicalResult BitcastOp::verify() {
  const RankedTensorType source = getInput().getType();
  const RankedTensorType result = getOut().getType();
  if (source.getShape() != result.getShape() ||
      source.getElementTypeBitWidth() != result.getElementTypeBitWidth())
    return emitOpError("expected outs with the shape and element width of ")
           << source << ", got " << result;
  return success();
}

/// The element type given by an operand's type and its `lhsFormat` or `rhsFormat`.
static FailureOr<sennit_type> getElementType(Operation *op, Value operand, StringRef attribute) {
  const Type type = getElementTypeOrSelf(operand);
  const auto code = op->getAttrOfType<IntegerAttr>(attribute);
  if (!code && isa<FloatType>(type))
    return getStorageType(type);
  const std::array elements = {SENNIT_E5M2, SENNIT_E4M3, SENNIT_E2M1_PAIRS};
  if (!code || code.getInt() < 1 || code.getInt() > int64_t(elements.size()))
    return op->emitOpError("expected ") << attribute << " to be 1 (E5M2), 2 (E4M3) or 3 (E2M1)";
  const sennit_type element = elements[code.getInt() - 1];
  if (isa<FloatType>(type) && getStorageType(type) != element)
    return op->emitOpError() << attribute << " is " << sennit_type_name(element)
                             << ", but the operand has elements of " << type;
  return element;
}

/// The size of each of `blockCount` that tile `size` evenly, or 0 if they do not.
static int64_t getBlockSize(int64_t size, int64_t blockCount) {
  if (size == 0 && blockCount == 0)
    return 1;
  return size > 0 && blockCount > 0 && size % blockCount == 0 ? size / blockCount : 0;
}

FailureOr<hfusion::MatmulMxOp::ScaledMatmul> hfusion::MatmulMxOp::getMatmul() {
  const FailureOr<sennit_type> lhs = getElementType(*this, getA(), getLhsFormatAttrName());
  if (failed(lhs))
    return failure();
  const FailureOr<sennit_type> rhs = getElementType(*this, getB(), getRhsFormatAttrName());
  if (failed(rhs))
    return failure();
  const auto createMatmul = [&](int64_t lhsRows, int64_t rhsRows, int64_t k) {
    const auto lhsFormat = FormatAttr::get(getContext(), *lhs, SENNIT_E8M0, lhsRows, k);
    const auto rhsFormat = FormatAttr::get(getContext(), *rhs, SENNIT_E8M0, rhsRows, k);
    return Matmul{{lhsFormat, getA(), getScaleA()},
                  {rhsFormat, getB(), getScaleB(), {}, Layout::kn},
                  getAcc()};
  };

  const int64_t mxBlockSize = sennit_mx_format(*lhs).block_depth;
  const Matmul mx = createMatmul(1, 1, mxBlockSize);
  SmallVector<ShapeRule> rules = mx.getShapeRules();
  llvm::erase_if(rules,
                 [](const ShapeRule &rule) { return StringRef(rule.name).contains("scales"); });
  if (failed(verifyShapeRules(*this, rules)))
    return failure();

  const int64_t m = mx.getRows().getStatic();
  const int64_t n = mx.rhs.getRows().getStatic();
  const int64_t k = mx.getK().getStatic();
  const int64_t mxBlockCount = (mx.getK() / mxBlockSize).getStatic();
  const ArrayRef<int64_t> scaleA = cast<ShapedType>(getScaleA().getType()).getShape();
  const ArrayRef<int64_t> scaleB = cast<ShapedType>(getScaleB().getType()).getShape();
  const auto isMxOrPerTensor = [&](ArrayRef<int64_t> shape, int64_t rowCount) {
    return shape.empty() || llvm::equal(shape, std::array{1}) ||
           succeeded(verifyCompatibleShape(shape, {rowCount, mxBlockCount}));
  };
  if (isMxOrPerTensor(scaleA, m) && isMxOrPerTensor(scaleB, n))
    return ScaledMatmul{mx, false};

  if (scaleA.size() == 2 && scaleB.size() == 2) {
    const int64_t lhsRows = getBlockSize(m, scaleA[0]);
    const int64_t rhsRows = getBlockSize(n, scaleB[1]);
    const int64_t blockK = getBlockSize(k, scaleA[1]);
    if (lhsRows && rhsRows && blockK && scaleA[1] == scaleB[0] &&
        mx.lhs.getType().hasStaticShape() && mx.rhs.getType().hasStaticShape())
      return ScaledMatmul{createMatmul(lhsRows, rhsRows, blockK), true};
  }

  return emitOpError("expected scales of shapes ")
         << formatShape({m, mxBlockCount}) << " and " << formatShape({n, mxBlockCount})
         << ", per-tensor scales of shape 1, or static grids that evenly tile "
         << formatShape({m, k}) << " and " << formatShape({k, n})
         << " with as many blocks along K, got " << formatShape(scaleA) << " and "
         << formatShape(scaleB);
}

LogicalResult hfusion::MatmulMxOp::verify() { return getMatmul(); }

Matmul hfusion::GroupMatmulOp::getMatmul() {
  return {Operand::unscaled(getTokens()), Operand::unscaled(getWeights(), Layout::kn), getOut(),
          getCounts()};
}

LogicalResult hfusion::GroupMatmulOp::verify() { return getMatmul().verify(*this); }
