// The verifiers of the isa dialect.
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Dialect/Intrinsic.h"

#include "sennit/IsaDialect.cpp.inc"
#define GET_OP_CLASSES
#include "sennit/IsaOps.cpp.inc"

namespace mlir::sennit {

void IsaDialect::initialize() { addOperations<DotOp, OuterProductsOp>(); }

static auto getIntrinsicNames() {
  return llvm::map_to_vector(llvm::seq<int>(SENNIT_INTRINSIC_COUNT), [](int index) {
    return StringRef(sennit_describe_intrinsic(sennit_intrinsic(index))->name);
  });
}

std::optional<sennit_intrinsic> findIntrinsic(StringRef name) {
  for (const auto [index, knownName] : llvm::enumerate(getIntrinsicNames()))
    if (name == knownName)
      return sennit_intrinsic(index);
  return std::nullopt;
}

LogicalResult verifyIntrinsic(Operation *op, StringRef name) {
  if (findIntrinsic(name))
    return success();
  return op->emitOpError("names the unknown intrinsic '")
         << name << "'; there are " << llvm::join(getIntrinsicNames(), ", ");
}

/// A dynamic size in `type` or in `shape` is compatible with any size.
static LogicalResult verifyOperand(Operation *op, StringRef name, ShapedType type,
                                   ArrayRef<int64_t> shape, sennit_type element) {
  const sennit_type actual = getStorageType(type.getElementType());
  const bool isBitPattern = (element == SENNIT_U8 && actual == SENNIT_I8) ||
                            (element == SENNIT_BF16 && actual == SENNIT_I16);
  if ((actual == element || isBitPattern) &&
      succeeded(verifyCompatibleShape(type.getShape(), shape)))
    return success();
  return op->emitOpError("expected ") << name << " to be " << formatShape(shape) << " of "
                                      << sennit_type_name(element) << ", got " << type;
}

static const sennit_intrinsic_traits *getTraits(Operation *op, StringRef name) {
  const std::optional<sennit_intrinsic> intrinsic = findIntrinsic(name);
  if (!intrinsic) {
    (void)verifyIntrinsic(op, name);
    return nullptr;
  }
  const sennit_intrinsic_traits *traits = sennit_describe_intrinsic(*intrinsic);
  if (isa<DotOp>(op) == (traits->columns > 0))
    return traits;
  op->emitOpError("cannot represent ") << name;
  return nullptr;
}

LogicalResult DotOp::verify() {
  const sennit_intrinsic_traits *traits = getTraits(*this, getIntrinsic());
  return success(
      traits &&
      succeeded(verifyOperand(*this, "left", getLeft().getType(), traits->word, traits->left)) &&
      succeeded(verifyOperand(*this, "right", getRight().getType(), {traits->columns, traits->word},
                              traits->right)) &&
      succeeded(verifyOperand(*this, "sums", getSums().getType(), traits->columns, traits->sums)));
}

LogicalResult OuterProductsOp::verify() {
  const sennit_intrinsic_traits *traits = getTraits(*this, getIntrinsic());
  const ShapedType lhs = getLeft().getType();
  const ShapedType init = getInit().getType();
  constexpr int64_t dynamic = ShapedType::kDynamic;
  if (!traits || failed(verifyOperand(*this, "init", init, {dynamic, dynamic}, traits->sums)))
    return failure();
  SmallVector<int64_t> shape = {dynamic, init.getDimSize(0)};
  if (traits->word > 1)
    shape.push_back(traits->word);
  if (failed(verifyOperand(*this, "left", lhs, shape, traits->left)))
    return failure();
  shape[0] = lhs.getDimSize(0);
  shape[1] = init.getDimSize(1);
  return verifyOperand(*this, "right", getRight().getType(), shape, traits->right);
}

void OuterProductsOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (&operand == &getInitMutable())
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

} // namespace mlir::sennit
