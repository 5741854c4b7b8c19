// Reports what the pipeline cannot lower, before a later pass fails on it.
#include "Analysis/Divisions.h"
#include "Analysis/FloatCodes.h"
#include "Frontend/ForeignDialects.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_CHECKSUPPORTPASS
#define GEN_PASS_DEF_CHECKSUPPORTPASS
#include "sennit/FrontendPasses.h.inc"

static bool isSupported(Type type) {
  if (const auto tensor = dyn_cast<RankedTensorType>(type))
    return !tensor.getEncoding() && !isa<VectorType>(tensor.getElementType()) &&
           isSupported(tensor.getElementType());
  if (const auto vector = dyn_cast<VectorType>(type))
    return !vector.isScalable() && isSupported(vector.getElementType());
  if (const auto integer = dyn_cast<IntegerType>(type))
    return integer.getWidth() > 0 && integer.getWidth() <= 64;
  return getStorageType(type) != SENNIT_NONE;
}

static LogicalResult checkTypes(Operation *op, TypeRange types) {
  for (const Type type : types)
    if (!isSupported(type))
      return op->emitOpError("has the unsupported type ") << type;
  return success();
}

static LogicalResult checkConstant(arith::ConstantOp op) {
  const auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  if (!resource) {
    if (!isa<DenseIntOrFPElementsAttr, IntegerAttr, FloatAttr>(op.getValue()))
      return op.emitOpError("must be dense or a dense_resource");
    return success();
  }
  const StringRef key = resource.getRawHandle().getKey();
  const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob)
    return op.emitOpError("refers to the resource '")
           << key << "', which the file does not contain";
  const int64_t bytes =
      resource.getNumElements() * sennit_type_bytes(getStorageType(resource.getElementType()));
  if (int64_t(blob->getData().size()) != bytes)
    return op.emitOpError("needs ")
           << bytes << " bytes, but the resource '" << key << "' has " << blob->getData().size();
  return success();
}

/// Only transfers have bounds that can be checked.
static bool isSupportedOnVectors(Operation *op) {
  if (isa<vector::TransferReadOp, vector::TransferWriteOp, vector::MaskOp, vector::YieldOp>(op))
    return true;
  return llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) && isMemoryEffectFree(op);
}

static LogicalResult checkVectorArithmetic(Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
      !isa<vector::ContractionOp, vector::MultiDimReductionOp, vector::ReductionOp,
           vector::OuterProductOp, vector::FMAOp, vector::ScanOp>(op))
    return success();
  if (isDivision(op) && isa<VectorType>(op->getResultTypes()[0]) &&
      !matchPattern(op->getOperand(1), m_IntRangeWithoutZeroU()))
    return op->emitOpError("cannot be checked for a divisor of zero; divide tensors or scalars");
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (const Type type : types)
    if (isa<VectorType>(type) && isStoredAsInteger(getElementTypeOrSelf(type)) &&
        !isa<arith::ConstantOp, arith::SelectOp>(op))
      return op->emitOpError("cannot compute on ")
             << type << "; leave ops on bf16 and narrower floats to the pipeline's vectorizer";
  return success();
}

static LogicalResult checkInput(Operation *op) {
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    if (!function.isExternal() && !function.getBody().hasOneBlock())
      return op->emitOpError("has branches; write its control flow with the scf dialect");
    return success(succeeded(checkTypes(op, function.getArgumentTypes())) &&
                   succeeded(checkTypes(op, function.getResultTypes())));
  }
  // The check after a schedule sees the signatures that sennit-describe emitted.
  if (auto global = dyn_cast<LLVM::GlobalOp>(op);
      global && global.getName().starts_with("sennit.signature."))
    return success();
  if (auto call = dyn_cast<func::CallOp>(op))
    return op->emitOpError("cannot be lowered: ")
           << call.getCalleeAttr() << " is recursive or has no body";
  // Their operands are not checked, because the passes take them from ops that were.
  if (isa<PackedWeightsBytesOp, PackedActivationsBytesOp, PackWeightsOp, PackActivationsOp,
          LoadWeightsOp, MatmulPackedOp, MultiplyOp, PlanOp, TryOp>(op))
    return op->emitOpError("is made by the pipeline, and cannot be part of its input");
  if (isa_and_present<TorchTensorDialect>(op->getDialect()))
    return op->emitOpError(TorchTensorDialect::getErrorMessage(op->getName()));
  const bool isKnown =
      isa<func::ReturnOp, cf::AssertOp, bufferization::AllocTensorOp>(op) ||
      (isa_and_present<vector::VectorDialect>(op->getDialect()) && isSupportedOnVectors(op)) ||
      llvm::is_contained(
          {"sennit", "linalg", "tensor", "arith", "math", "scf", "affine", "index", "ub", "isa"},
          op->getName().getDialectNamespace());
  if (!isKnown)
    return op->emitOpError("cannot be lowered");
  if (failed(checkTypes(op, op->getResultTypes())) || failed(checkVectorArithmetic(op)))
    return failure();
  auto constant = dyn_cast<arith::ConstantOp>(op);
  return constant ? checkConstant(constant) : success();
}

static LogicalResult checkLowered(Operation *op) {
  // A cast remains only next to an op that was not lowered, which gets the error.
  if (isa_and_present<LLVM::LLVMDialect>(op->getDialect()) || isa<UnrealizedConversionCastOp>(op))
    return success();
  return op->emitOpError("cannot be lowered");
}

namespace {

struct CheckSupportPass : impl::CheckSupportPassBase<CheckSupportPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (succeeded(lowered ? checkLowered(op) : checkInput(op)))
        return WalkResult::advance();
      signalPassFailure();
      return WalkResult::skip();
    });
  }
};

} // namespace
} // namespace mlir::sennit
