// The sennit dialect: its format attribute, and the verifiers and interfaces of the ops that
// models are written with.
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/InliningUtils.h"
#include "sennit/Dialect/Sennit.h"
#include "sennit/program.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::sennit;

/// On tensors an op has no effects. On memrefs it reads its operands, writes its destination and
/// allocates its results.
static void getBufferEffects(Operation *op,
                             SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  auto destinationStyle = dyn_cast<DestinationStyleOpInterface>(op);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (destinationStyle && destinationStyle.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
  for (const OpResult result : op->getResults())
    if (isa<MemRefType>(result.getType()))
      effects.emplace_back(MemoryEffects::Allocate::get(), result);
}

namespace mlir::sennit {

/// The generated code reads `operandSegmentSizes` with this overload. Missing trailing segments are
/// empty, so stored IR in generic form stays valid when an op gains optional operands at the end.
template <size_t count>
static LogicalResult convertFromAttribute(std::array<int32_t, count> &segments, Attribute attribute,
                                          function_ref<InFlightDiagnostic()> emitError) {
  const auto sizes = dyn_cast<DenseI32ArrayAttr>(attribute);
  segments.fill(0);
  return mlir::convertFromAttribute(
      MutableArrayRef<int32_t>(segments).take_front(sizes ? sizes.size() : count), attribute,
      emitError);
}

} // namespace mlir::sennit

#include "sennit/SennitDialect.cpp.inc"
#include "sennit/SennitEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "sennit/SennitAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "sennit/SennitOps.cpp.inc"

namespace {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final { return true; }
};

} // namespace

void SennitDialect::initialize() {
  addInterfaces<Inliner>();
  addAttributes<FormatAttr>();
  addOperations<
#define GET_OP_LIST
#include "sennit/SennitOps.cpp.inc"
      >();
  attachPackInterfaces(*getContext());
}

static ParseResult parseStorageType(AsmParser &parser, sennit_type &type) {
  const SMLoc position = parser.getCurrentLocation();
  StringRef keyword;
  if (parser.parseKeyword(&keyword))
    return failure();
  for (int candidate = SENNIT_NONE + 1; candidate < SENNIT_TYPE_COUNT; ++candidate) {
    type = sennit_type(candidate);
    if (keyword == sennit_type_name(type))
      return success();
  }
  return parser.emitError(position, "unknown type '") << keyword << "' in a format";
}

/// The scales that a weight-only element type takes, for the end of an error message.
static StringRef getFormatHint(FormatAttr format) {
  if (format.isAffine())
    return " in such blocks: expected f16, bf16 or f32 scales in blocks of one row, such as 1x128";
  return format.isBlockType() ? ": expected no scales, since its blocks hold them" : "";
}

Attribute FormatAttr::parse(AsmParser &parser, Type) {
  const SMLoc position = parser.getCurrentLocation();
  sennit_format format = {SENNIT_NONE, SENNIT_NONE, 1, 1};
  if (parser.parseLess() || parseStorageType(parser, format.element))
    return {};
  if (succeeded(parser.parseOptionalComma())) {
    SmallVector<int64_t> block;
    if (parseStorageType(parser, format.scale) || parser.parseComma() ||
        parser.parseDimensionList(block, /*allowDynamic=*/false, /*withTrailingX=*/false))
      return {};
    if (block.size() != 2 || llvm::is_contained(block, 0)) {
      parser.emitError(position, "expected a block size such as 1x32");
      return {};
    }
    format.block_rows = block[0];
    format.block_depth = block[1];
  }
  if (parser.parseGreater())
    return {};
  if (!sennit_format_is_valid(&format)) {
    parser.emitError(position, "no format has ")
        << sennit_type_name(format.element) << " elements and "
        << (format.scale ? sennit_type_name(format.scale) : "no") << " scales"
        << getFormatHint(getUnscaled(parser.getContext(), format.element));
    return {};
  }
  return get(parser.getContext(), format.element, format.scale, format.block_rows,
             format.block_depth);
}

void FormatAttr::print(AsmPrinter &printer) const {
  printer << '<' << sennit_type_name(getElement());
  if (isScaled())
    printer << ", " << sennit_type_name(getScale()) << ", " << getBlockRows() << 'x'
            << getBlockDepth();
  printer << '>';
}

LogicalResult MatmulMxOp::verify() {
  return Matmul{getLhsOperand(), getRhsOperand(), getInit()}.verify(*this);
}

LogicalResult GroupMatmulOp::verify() {
  return Matmul{getLhsOperand(), getRhsOperand(), getInit(), getCounts(), getGather()}.verify(
      *this);
}

/// Verifies a quantize or dequantize op, which converts between `floats` and `scaled`.
static LogicalResult verifyConversion(Operation *op, const Operand &floats, const Operand &scaled) {
  const bool quantizes = isa<QuantizeOp>(op);
  const StringRef floatOperandName = quantizes ? "source" : "result";
  if (!llvm::is_contained({SENNIT_F32, SENNIT_BF16, SENNIT_F16}, floats.format.getElement()))
    return op->emitOpError("expected ")
           << floatOperandName << " of f32, bf16 or f16, got " << floats.getType();
  const int64_t rank = floats.getType().getRank();
  if (rank != 2 && rank != 3)
    return op->emitOpError("expected ")
           << floatOperandName << " of rank 2 or 3, got " << floats.getType();
  if (failed(scaled.verify(op, quantizes ? "result" : "source", rank)))
    return failure();
  return verifyShapeRules(op, getShapeRules(op));
}

LogicalResult QuantizeOp::verify() {
  const sennit_format format = getFormat().getValue();
  if (getFormat().isWeightOnly())
    return emitOpError("cannot quantize to the weight-only format ") << getFormat();
  if (!sennit_format_is_quantizable(&format))
    return emitOpError("cannot quantize to ") << getFormat();
  if (format.scale != SENNIT_E8M0 && getRule() != ScaleRule::floor)
    return emitOpError("takes a rule only with e8m0 scales");
  if (failed(verifyConversion(*this, getSourceOperand(), getResultOperand())))
    return failure();
  const int64_t k = getSourceOperand().getK().getStatic();
  if (ShapedType::isStatic(k) && getFormat().isPaired() && k % 2 != 0)
    return emitOpError("expected an even K for a format of pairs, got ") << k;
  return success();
}

LogicalResult DequantizeOp::verify() {
  return verifyConversion(*this, getResultOperand(), getSourceOperand());
}

LogicalResult QuantizeOp::reifyResultShapes(OpBuilder &builder,
                                            ReifiedRankedShapedTypeDims &shapes) {
  return reifyShapeRules(*this, builder, shapes);
}

LogicalResult DequantizeOp::reifyResultShapes(OpBuilder &builder,
                                              ReifiedRankedShapedTypeDims &shapes) {
  return reifyShapeRules(*this, builder, shapes);
}

LogicalResult ParameterOp::verify() {
  const ShapedType type = getType();
  if (!type.hasStaticShape() || type.getRank() > SENNIT_MAX_RANK)
    return emitOpError("expected a static shape of rank at most ")
           << int(SENNIT_MAX_RANK) << ", got " << type;
  if (getStorageType(type.getElementType()) == SENNIT_NONE)
    return emitOpError("does not support elements of ") << type.getElementType();
  return success();
}

LogicalResult WindowsOp::verify() {
  if (!getSource().getType().hasStaticShape() || !getType().hasStaticShape())
    return emitOpError("expected static shapes");
  const int64_t maxOffset = getSource().getType().getDimSize(0) - getType().getDimSize(1);
  if (maxOffset < 0 || getType().getDimSize(0) - 1 > maxOffset / int64_t(getStep()))
    return emitOpError("expected the last window to end within the source, got ")
           << getType() << " with step " << getStep() << " from " << getSource().getType();
  return success();
}

LogicalResult CheckOp::verify() {
  if (getMessage().count("{}") != getValues().size())
    return emitOpError("expected one value for each {} in the message, got ")
           << getValues().size() << " for " << getMessage().count("{}");
  return success();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}
