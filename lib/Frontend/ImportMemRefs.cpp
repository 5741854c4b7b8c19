// Rewrites an entry function on memrefs as one on tensors, by tracking the contents of each buffer.
#include "Analysis/Generics.h"
#include "Analysis/IndexBuilder.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "sennit/Dialect/HFusion.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DEF_IMPORTMEMREFSPASS
#include "sennit/FrontendPasses.h.inc"

static bool isMemRef(Value value) { return isa<BaseMemRefType>(value.getType()); }

static RankedTensorType getTensorType(Value memref) {
  const auto type = cast<MemRefType>(memref.getType());
  return RankedTensorType::get(type.getShape(), type.getElementType());
}

static bool isView(Operation *op) {
  return isa_and_present<memref::CastOp, memref::SubViewOp, memref::ReinterpretCastOp>(op);
}

/// The argument or allocation of which `memref` is a view.
static Value getBuffer(Value memref) {
  while (isView(memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref;
}

/// The index in its one-dimensional buffer of the element of `view` at `indices`.
static Value getLinearIndex(ImplicitLocOpBuilder &builder, memref::ReinterpretCastOp view,
                            ValueRange indices) {
  const auto toValue = [&](OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), index);
  };
  Value linearIndex = toValue(view.getMixedOffsets().front());
  for (const auto [index, stride] : llvm::zip_equal(indices, view.getMixedStrides()))
    linearIndex = builder.createOrFold<arith::AddIOp>(
        linearIndex, builder.createOrFold<arith::MulIOp>(index, toValue(stride)));
  return linearIndex;
}

namespace {

class MemRefImporter : IndexBuilder {
public:
  explicit MemRefImporter(func::FuncOp function) : IndexBuilder(function), function(function) {}

  LogicalResult run() {
    Block &body = function.front();
    SmallVector<Operation *> ops;
    body.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (llvm::any_of(op->getOperands(), isMemRef) || llvm::any_of(op->getResults(), isMemRef))
        ops.push_back(op);
    });
    const auto buffers = llvm::filter_to_vector(body.getArguments(), isMemRef);
    const unsigned argumentCount = body.getNumArguments();
    // Each buffer keeps its type while it has uses, so a temporary argument stands for its tensor.
    for (const BlockArgument buffer : buffers) {
      if (!isa<MemRefType>(buffer.getType()))
        return function.emitOpError("has the unsupported type ") << buffer.getType();
      contents[buffer] = body.addArgument(getTensorType(buffer), buffer.getLoc());
    }
    Operation *terminator = body.getTerminator();
    llvm::erase(ops, terminator);
    for (Operation *op : ops)
      if (failed(importOp(op)))
        return failure();

    setInsertionPoint(terminator);
    SmallVector<Value> results = llvm::map_to_vector(
        terminator->getOperands(), [&](Value result) { return readIfMemRef(result); });
    for (const BlockArgument buffer : buffers)
      if (writtenBuffers.contains(buffer))
        results.push_back(contents[buffer]);
    terminator->setOperands(results);
    for (Operation *op : llvm::reverse(ops))
      op->erase();
    for (auto [index, buffer] : llvm::enumerate(buffers)) {
      BlockArgument argument = buffer;
      argument.setType(getTensorType(buffer));
      body.getArgument(argumentCount + index).replaceAllUsesWith(argument);
    }
    body.eraseArguments(argumentCount, buffers.size());
    function.removeResAttrsAttr();
    function.setType(getFunctionType(body.getArgumentTypes(), terminator->getOperandTypes()));
    return success();
  }

private:
  LogicalResult importOp(Operation *op) {
    setInsertionPoint(op);
    setLoc(op->getLoc());
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedMemRefType>))
      return op->emitOpError("cannot be lowered: its result has no rank");
    const auto replace = [&](Value value) {
      op->getResult(0).replaceAllUsesWith(value);
      return success();
    };
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case<memref::CastOp, memref::SubViewOp, memref::DeallocOp>([](auto) { return success(); })
        .Case([&](memref::ReinterpretCastOp view) -> LogicalResult {
          const auto type = llvm::cast<MemRefType>(getBuffer(view).getType());
          if (type.getRank() == 1 && type.getLayout().isIdentity())
            return success();
          return op->emitOpError("expected a view of a dense buffer of rank 1, got ") << type;
        })
        .Case<memref::AllocOp, memref::AllocaOp>([&](auto allocation) {
          contents[allocation] = tensor::EmptyOp::create(*this, getTensorType(allocation),
                                                         allocation.getDynamicSizes());
          return success();
        })
        .Case([&](bufferization::ToTensorOp load) { return replace(read(load.getBuffer())); })
        .Case([&](bufferization::MaterializeInDestinationOp store) {
          return write(op, store.getDest(), store.getSource());
        })
        .Case([&](memref::CopyOp copy) {
          return write(op, copy.getTarget(), read(copy.getSource()));
        })
        .Case([&](memref::DimOp dim) {
          return replace(tensor::DimOp::create(*this, read(dim.getSource()), dim.getIndex()));
        })
        .Case([&](memref::LoadOp load) {
          return replace(
              tensor::ExtractOp::create(*this, read(load.getMemref()), load.getIndices()));
        })
        .Case([&](memref::StoreOp store) {
          return write(op, store.getMemref(),
                       tensor::InsertOp::create(*this, store.getValue(), read(store.getMemref()),
                                                store.getIndices()));
        })
        .Case([&](hfusion::MatmulMxOp matmul) { return importMatmul(matmul); })
        .Default([&](Operation *) {
          return op->emitOpError("cannot be lowered on memrefs; write it on tensors");
        });
  }

  /// A memref `outs` is updated in place, and a memref result refers to it.
  LogicalResult importMatmul(hfusion::MatmulMxOp op) {
    const auto operands = llvm::map_to_vector(op->getOperands(),
                                              [&](Value operand) { return readIfMemRef(operand); });
    const Value result = mlir::clone(*this, op, operands.back().getType(), operands).getResult();
    op.getResult().replaceAllUsesWith(isMemRef(op.getAcc()) ? op.getAcc() : result);
    return isMemRef(op.getAcc()) ? write(op, op.getAcc(), result) : success();
  }

  Value readIfMemRef(Value value) { return isMemRef(value) ? read(value) : value; }

  Value castLike(Value tensor, Value memref) {
    return createOrFold<tensor::CastOp>(getTensorType(memref), tensor);
  }

  Value read(Value memref) {
    Operation *op = memref.getDefiningOp();
    if (isa_and_present<memref::CastOp>(op))
      return castLike(read(op->getOperand(0)), memref);
    if (auto view = dyn_cast_if_present<memref::SubViewOp>(op))
      return tensor::ExtractSliceOp::create(*this, getTensorType(view), read(view.getSource()),
                                            view.getMixedOffsets(), view.getMixedSizes(),
                                            view.getMixedStrides());
    auto view = dyn_cast_if_present<memref::ReinterpretCastOp>(op);
    if (!view)
      return contents.at(memref);
    const auto gather = [&](ImplicitLocOpBuilder &body, ValueRange) -> Value {
      const auto indices =
          llvm::map_to_vector(llvm::seq(view.getType().getRank()), [&](int64_t loop) -> Value {
            return linalg::IndexOp::create(body, loop);
          });
      return tensor::ExtractOp::create(body, contents.at(getBuffer(view)),
                                       getLinearIndex(body, view, indices));
    };
    return castLike(
        createElementwise(*this, {}, view.getMixedSizes(), view.getType().getElementType(), gather)
            .getResult(0),
        memref);
  }

  LogicalResult write(Operation *writer, Value memref, Value tensor) {
    Value buffer = getBuffer(memref);
    if (buffer.getParentBlock() != writer->getBlock())
      return writer->emitOpError("writes a memref from inside a loop or a branch; yield a tensor");
    const SmallVector<OpFoldResult> expectedShape = getShape(*this, read(memref));
    for (const auto [expected, actual] : llvm::zip_equal(expectedShape, getShape(*this, tensor)))
      check(isEqual(expected, actual),
            "'" + writer->getName().getStringRef() + "' op expected a size of {}, got {}",
            {expected, actual});
    writtenBuffers.insert(buffer);
    const Value updated = insertIntoBuffer(memref, tensor);
    contents[buffer] = updated;
    return success();
  }

  /// The contents of the buffer of `memref` once that view holds `tensor`.
  Value insertIntoBuffer(Value memref, Value tensor) {
    tensor = castLike(tensor, memref);
    Operation *op = memref.getDefiningOp();
    if (isa_and_present<memref::CastOp>(op))
      return insertIntoBuffer(op->getOperand(0), tensor);
    if (auto view = dyn_cast_if_present<memref::SubViewOp>(op))
      return insertIntoBuffer(view.getSource(),
                              tensor::InsertSliceOp::create(
                                  *this, tensor, read(view.getSource()), view.getMixedOffsets(),
                                  view.getMixedSizes(), view.getMixedStrides()));
    auto view = dyn_cast_if_present<memref::ReinterpretCastOp>(op);
    if (!view)
      return tensor;
    const auto scatter = [&](OpBuilder &nested, Location location, ValueRange indices,
                             ValueRange buffer) -> scf::ValueVector {
      ImplicitLocOpBuilder body(location, nested);
      const Value element = tensor::ExtractOp::create(body, tensor, indices);
      return {
          tensor::InsertOp::create(body, element, buffer[0], getLinearIndex(body, view, indices))};
    };
    const SmallVector<Value> sizes = toValues(view.getMixedSizes());
    const SmallVector<Value> zeros(sizes.size(), getIndex(0));
    const SmallVector<Value> ones(sizes.size(), getIndex(1));
    return scf::buildLoopNest(*this, getLoc(), zeros, sizes, ones, contents.at(getBuffer(view)),
                              scatter)
        .results[0];
  }

  func::FuncOp function;
  /// The tensor that each buffer holds at the op being imported.
  DenseMap<Value, Value> contents;
  DenseSet<Value> writtenBuffers;
};

struct ImportMemRefsPass : impl::ImportMemRefsPassBase<ImportMemRefsPass> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic() && function.getBody().hasOneBlock() &&
          llvm::any_of(function.getArguments(), isMemRef) &&
          function.symbolKnownUseEmpty(getOperation()) && failed(MemRefImporter(function).run()))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
