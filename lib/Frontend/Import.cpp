// Converts the hfusion ops to sennit ops, and expands the upstream ops that have no lowering.
#include "Analysis/Generics.h"
#include "Frontend/ImportHFusion.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_IMPORTPASS
#define GEN_PASS_DEF_IMPORTPASS
#include "sennit/FrontendPasses.h.inc"

/// Reinterprets the elements of a tensor. arith.bitcast takes no signed or unsigned integers, and
/// tensor.bitcast has a lowering only where it changes signedness.
static Value createBitcast(ImplicitLocOpBuilder &builder, Value tensor, Type resultType) {
  const auto getSignlessType = [&](Type type) -> Type {
    auto shaped = cast<ShapedType>(type);
    return shaped.getElementType().isInteger()
               ? shaped.clone(builder.getIntegerType(shaped.getElementTypeBitWidth()))
               : shaped;
  };
  if (const Type type = getSignlessType(tensor.getType()); type != tensor.getType())
    tensor = tensor::BitcastOp::create(builder, type, tensor);
  if (const Type type = getSignlessType(resultType); type != tensor.getType())
    tensor = arith::BitcastOp::create(builder, type, tensor);
  if (resultType != tensor.getType())
    tensor = tensor::BitcastOp::create(builder, resultType, tensor);
  return tensor;
}

/// Whether `op` only reinterprets the elements of its first operand. AscendNPU-IR also writes that
/// as an unrealized cast between bytes and FP8.
static bool isBitcast(Operation *op) {
  if (isa<hfusion::BitcastOp>(op))
    return true;
  if (!isa<tensor::BitcastOp, UnrealizedConversionCastOp>(op) || op->getNumOperands() != 1 ||
      op->getNumResults() != 1)
    return false;
  const auto source = dyn_cast<RankedTensorType>(op->getOperand(0).getType());
  const auto result = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!source || !result || source.getShape() != result.getShape())
    return false;
  const Type from = source.getElementType();
  const Type to = result.getElementType();
  if (isa<tensor::BitcastOp>(op))
    return isa<FloatType>(from) || isa<FloatType>(to);
  return (from.isInteger(8) && to.isFloat(8)) || (from.isFloat(8) && to.isInteger(8));
}

/// Computes in f32 or wider, so that only the result is rounded to a narrow type.
static Value importSoftmax(ImplicitLocOpBuilder &builder, linalg::SoftmaxOp op) {
  auto resultElementType = cast<FloatType>(getElementTypeOrSelf(op.getOutput()));
  Value input = op.getInput();
  if (getElementTypeOrSelf(input).getIntOrFloatBitWidth() < 32)
    input =
        arith::ExtFOp::create(builder, op.getInputOperandType().clone(builder.getF32Type()), input);
  const Value init = builder.createOrFold<tensor::CastOp>(
      input.getType(), tensor::EmptyOp::create(builder, getShape(builder, op.getInput()),
                                               getElementTypeOrSelf(input)));
  auto softmax =
      linalg::SoftmaxOp::create(builder, input.getType(), input, init, op.getDimension());
  Value result = softmax.decomposeOperation(builder)->front();
  softmax.erase();
  builder.setInsertionPoint(op);
  const Type type = op.getInputOperandType().clone(resultElementType);
  if (resultElementType.getWidth() < getElementTypeOrSelf(result).getIntOrFloatBitWidth())
    result = arith::TruncFOp::create(builder, type, result);
  else if (type != result.getType())
    result = arith::ExtFOp::create(builder, type, result);
  return builder.createOrFold<tensor::CastOp>(op.getOutput().getType(), result);
}

/// The result has the dimensions of the indices but their last, and then those of the source.
static Value importGather(ImplicitLocOpBuilder &builder, tensor::GatherOp op) {
  const ArrayRef<int64_t> gathered = op.getGatherDims();
  SmallVector<OpFoldResult> shape = getShape(builder, op.getIndices());
  shape.pop_back();
  const int64_t leading = int64_t(shape.size());
  const RankedTensorType type = op.getResult().getType();
  const bool keepsUnits = type.getRank() == leading + op.getSource().getType().getRank();
  SmallVector<int64_t> loops;
  for (const auto [dimension, size] : llvm::enumerate(getShape(builder, op.getSource()))) {
    loops.push_back(int64_t(shape.size()));
    if (!llvm::is_contained(gathered, int64_t(dimension)))
      shape.push_back(size);
    else if (keepsUnits)
      shape.push_back(builder.getIndexAttr(1));
  }
  const auto read = [&](ImplicitLocOpBuilder &body, ValueRange) -> Value {
    const auto getIndex = [&](int64_t loop) -> Value {
      return linalg::IndexOp::create(body, loop);
    };
    SmallVector<Value> indices;
    for (const auto [dimension, loop] : llvm::enumerate(loops)) {
      const auto *found = llvm::find(gathered, int64_t(dimension));
      if (found == gathered.end()) {
        indices.push_back(getIndex(loop));
        continue;
      }
      auto position = llvm::map_to_vector(llvm::seq(leading), getIndex);
      position.push_back(arith::ConstantIndexOp::create(body, found - gathered.begin()));
      indices.push_back(getValueOrCreateCastToIndexLike(
          body, op.getLoc(), body.getIndexType(),
          tensor::ExtractOp::create(body, op.getIndices(), position)));
    }
    return tensor::ExtractOp::create(body, op.getSource(), indices);
  };
  return builder.createOrFold<tensor::CastOp>(
      type, createElementwise(builder, {}, shape, type.getElementType(), read).getResult(0));
}

/// Upstream slices the padding off even if there is none, and a dynamic slice does not fold.
static void expandUnpack(RewriterBase &rewriter, linalg::UnPackOp op) {
  const bool isPadded = !llvm::all_of(
      llvm::zip_equal(op.getInnerDimsPos(), op.getStaticInnerTiles()), [&](const auto &tiling) {
        const auto [dimension, tile] = tiling;
        const int64_t size = op.getDestType().getDimSize(dimension);
        return ShapedType::isStaticShape({size, tile}) && size % tile == 0;
      });
  const FailureOr<linalg::LowerUnPackOpResult> parts = linalg::lowerUnPack(rewriter, op);
  if (failed(parts) || isPadded)
    return;
  if (tensor::ExtractSliceOp slice = parts->extractSliceOp;
      slice.getType() == slice.getSourceType())
    rewriter.replaceOp(slice, slice.getSource());
}

/// Upstream infers a dynamic result size from its index expression, which is wrong unless that is
/// a single loop. A slice of the whole result states the sizes of the init.
static void stateResultSizes(ImplicitLocOpBuilder &builder, linalg::GenericOp op) {
  builder.setInsertionPointAfter(op);
  for (OpResult result : op->getResults()) {
    const auto type = cast<RankedTensorType>(result.getType());
    const auto isInferredWrongly = [&](const auto &index) {
      return !isa<AffineDimExpr>(index.value()) && type.isDynamicDim(index.index());
    };
    if (llvm::none_of(llvm::enumerate(op.getIndexingMapMatchingResult(result).getResults()),
                      isInferredWrongly))
      continue;
    auto fullSlice = tensor::ExtractSliceOp::create(
        builder, type, result, SmallVector<OpFoldResult>(type.getRank(), builder.getIndexAttr(0)),
        tensor::getMixedSizes(builder, op.getLoc(), op.getOutputs()[result.getResultNumber()]),
        SmallVector<OpFoldResult>(type.getRank(), builder.getIndexAttr(1)));
    result.replaceAllUsesExcept(fullSlice, fullSlice);
  }
}

/// An op that stays as it is gets a diagnostic from a later pass.
static void importOp(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  IRRewriter rewriter(builder);
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType, UnrankedTensorType>) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
    return;
  // Inlining is the only lowering of a call.
  if (isa<func::FuncOp, func::CallOp>(op))
    op->removeAttr("no_inline");
  if (auto matmul = dyn_cast<hfusion::MatmulMxOp>(op)) {
    rewriter.replaceOp(op, importMatmulMx(builder, matmul));
  } else if (auto group = dyn_cast<hfusion::GroupMatmulOp>(op)) {
    rewriter.replaceOp(op, importGroupMatmul(builder, group));
  } else if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    stateResultSizes(builder, generic);
  } else if (auto gather = dyn_cast<tensor::GatherOp>(op)) {
    rewriter.replaceOp(op, importGather(builder, gather));
  } else if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op)) {
    if (isa<FloatType>(getElementTypeOrSelf(softmax.getInput())) &&
        isa<FloatType>(getElementTypeOrSelf(softmax.getOutput())))
      rewriter.replaceOp(op, importSoftmax(builder, softmax));
  } else if (auto pack = dyn_cast<linalg::PackOp>(op); pack && pack.getInnerTiles().empty()) {
    (void)linalg::lowerPack(rewriter, pack);
  } else if (auto unpack = dyn_cast<linalg::UnPackOp>(op)) {
    expandUnpack(rewriter, unpack);
  } else if (isBitcast(op)) {
    rewriter.replaceOp(op, createBitcast(builder, op->getOperand(0), op->getResultTypes()[0]));
  }
}

/// Affine loops and conditions cannot be bufferized, and their scf forms can.
static void importControlFlow(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa<affine::AffineForOp, affine::AffineIfOp>(op)) {
      ops.push_back(op);
      for (Region &region : op->getRegions())
        for (Block &block : region)
          ops.push_back(block.getTerminator());
    }
  });
  RewritePatternSet patterns(function.getContext());
  populateAffineToStdConversionPatterns(patterns);
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingOps));
}

namespace {

struct ImportPass : impl::ImportPassBase<ImportPass> {
  using Base::Base;

  void runOnOperation() override {
    importControlFlow(getOperation());
    getOperation().walk([&](Operation *op) {
      if (!keepPacks || !isa<linalg::PackOp, linalg::UnPackOp>(op))
        importOp(op);
    });
  }
};

} // namespace
} // namespace mlir::sennit
