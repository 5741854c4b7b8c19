// Bufferization of the sennit ops, each of which becomes the same op on memrefs, or a view.
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "sennit/Dialect/Intrinsic.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::sennit;

static bool isDestination(OpOperand &operand) {
  auto op = dyn_cast<DestinationStyleOpInterface>(operand.getOwner());
  return op && op.isDpsInit(&operand);
}

/// Null if `op` allocates its results.
static Value getDestination(Operation *op) {
  auto destinationStyle = dyn_cast<DestinationStyleOpInterface>(op);
  if (!destinationStyle || destinationStyle.getNumDpsInits() == 0)
    return {};
  return destinationStyle.getDpsInits().front();
}

static MemRefType getDenseBufferType(Type tensor) {
  const auto type = cast<ShapedType>(tensor);
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// An op with a destination updates it in place. The results of any other are new buffers.
static LogicalResult bufferizeOp(Operation *op, RewriterBase &rewriter,
                                 const BufferizationOptions &options, BufferizationState &state) {
  SmallVector<Value> operands;
  SmallVector<Value> destinations;
  for (OpOperand &operand : op->getOpOperands()) {
    FailureOr<Value> buffer = operand.get();
    if (isa<TensorType>(operand.get().getType()))
      buffer = getBuffer(rewriter, operand.get(), options, state);
    if (failed(buffer))
      return failure();
    operands.push_back(*buffer);
    if (isDestination(operand))
      destinations.push_back(*buffer);
  }
  OperationState opState(op->getLoc(), op->getName(), operands, {}, op->getAttrs());
  if (destinations.empty())
    for (const Type type : op->getResultTypes())
      opState.addTypes(isa<TensorType>(type) ? getDenseBufferType(type) : type);
  Operation *bufferized = rewriter.create(opState);
  llvm::append_range(destinations, bufferized->getResults());
  replaceOpWithBufferizedValues(rewriter, op, destinations);
  return success();
}

namespace {

template <typename Op>
struct ArrayOpModel : BufferizableOpInterface::ExternalModel<ArrayOpModel<Op>, Op> {
  static constexpr bool isParameter = std::is_same_v<Op, ParameterOp>;
  static constexpr bool canAccumulate = Op::template hasTrait<DestinationStyleOpInterface::Trait>();

  bool bufferizesToAllocation(Operation *op, Value) const {
    return !isParameter && !getDestination(op);
  }

  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand, const AnalysisState &) const {
    if constexpr (canAccumulate)
      return !isDestination(operand) || !cast<Op>(op).getOverwrite();
    return !isDestination(operand);
  }

  bool bufferizesToMemoryWrite(Operation *, OpOperand &operand, const AnalysisState &) const {
    return isDestination(operand);
  }

  bool isWritable(Operation *, Value, const AnalysisState &) const { return !isParameter; }

  AliasingValueList getAliasingValues(Operation *op, OpOperand &operand,
                                      const AnalysisState &) const {
    if (isDestination(operand))
      return {{op->getOpResult(0), BufferRelation::Equivalent}};
    return {};
  }

  FailureOr<BufferLikeType> getBufferType(Operation *op, Value value,
                                          const BufferizationOptions &options,
                                          const BufferizationState &state,
                                          SmallVector<Value> &stack) const {
    if (const Value destination = getDestination(op))
      return bufferization::getBufferType(destination, options, state, stack);
    return cast<BufferLikeType>(getDenseBufferType(value.getType()));
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options, BufferizationState &state) const {
    return bufferizeOp(op, rewriter, options, state);
  }
};

/// The rows of the result alias each other, so it is not writable and a writer gets a copy.
struct WindowsModel : BufferizableOpInterface::ExternalModel<WindowsModel, WindowsOp> {
  static bool bufferizesToMemoryRead(Operation *, OpOperand &, const AnalysisState &) {
    return false;
  }
  static bool bufferizesToMemoryWrite(Operation *, OpOperand &, const AnalysisState &) {
    return false;
  }
  static bool isWritable(Operation *, Value, const AnalysisState &) { return false; }

  static AliasingValueList getAliasingValues(Operation *op, OpOperand &, const AnalysisState &) {
    return {{op->getOpResult(0), BufferRelation::Unknown}};
  }

  static FailureOr<BufferLikeType> getBufferType(Operation *, Value value,
                                                 const BufferizationOptions &,
                                                 const BufferizationState &, SmallVector<Value> &) {
    return cast<BufferLikeType>(
        getMemRefTypeWithFullyDynamicLayout(cast<TensorType>(value.getType())));
  }

  static LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                                 const BufferizationOptions &options, BufferizationState &state) {
    auto windows = cast<WindowsOp>(op);
    const FailureOr<Value> source = getBuffer(rewriter, windows.getSource(), options, state);
    if (failed(source))
      return failure();
    ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, *source);
    const Value stride = metadata.getStrides().front();
    const Value step = arith::MulIOp::create(
        builder, stride, arith::ConstantIndexOp::create(builder, int64_t(windows.getStep())));
    replaceOpWithNewBufferizedOp<memref::ReinterpretCastOp>(
        rewriter, op, cast<MemRefType>(getMemRefTypeWithFullyDynamicLayout(windows.getType())),
        *source, OpFoldResult(metadata.getOffset()),
        getAsIndexOpFoldResult(op->getContext(), windows.getType().getShape()),
        ArrayRef<OpFoldResult>{step, stride});
    return success();
  }
};

} // namespace

template <typename Owner, typename... Ops>
static void attachModels(MLIRContext *context, Owner *) {
  (Ops::template attachInterface<ArrayOpModel<Ops>>(*context), ...);
}

void sennit::registerBufferization(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, SennitDialect *) {
    WindowsOp::attachInterface<WindowsModel>(*context);
  });
  registry.addExtension(&attachModels<IsaDialect, OuterProductsOp>);
  registry.addExtension(
      &attachModels<SennitDialect, QuantizeOp, DequantizeOp, ParameterOp, PackedWeightsBytesOp,
                    PackWeightsOp, PackedActivationsBytesOp, PackActivationsOp, MatmulPackedOp,
                    MultiplyOp, PlanOp, RouteOp, DispatchOp, CombineOp, LoadWeightsOp>);
}
