// Turns the body of each scf.forall into a task for the runtime's threads.
#include "ABI/NativeBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_OUTLINELOOPSPASS
#define GEN_PASS_DEF_OUTLINELOOPSPASS
#include "sennit/ABIPasses.h.inc"

/// Makes the body compute its induction variables from one index, which becomes its only argument.
/// Returns the number of iterations.
static Value flattenLoop(scf::ForallOp loop, NativeBuilder &builder) {
  Block *body = loop.getBody();
  auto inside = ImplicitLocOpBuilder::atBlockBegin(loop.getLoc(), body);
  Value quotient = arith::IndexCastOp::create(
      inside, inside.getIndexType(), body->addArgument(inside.getI64Type(), loop.getLoc()));
  const Value zero = builder.getIndex(0);
  Value iterationCount = builder.getIndex(1);
  const SmallVector<Value> lower = loop.getLowerBound(builder);
  const SmallVector<Value> upper = loop.getUpperBound(builder);
  const SmallVector<Value> step = loop.getStep(builder);
  for (const int64_t dimension : llvm::reverse(llvm::seq(loop.getRank()))) {
    const Value span = builder.createOrFold<arith::SubIOp>(upper[dimension], lower[dimension]);
    const Value count = builder.createOrFold<arith::CeilDivUIOp>(
        builder.createOrFold<arith::MaxSIOp>(span, zero), step[dimension]);
    iterationCount = builder.createOrFold<arith::MulIOp>(iterationCount, count);
    Value index = quotient;
    if (dimension > 0) {
      index = arith::RemUIOp::create(inside, quotient, count);
      quotient = arith::DivUIOp::create(inside, quotient, count);
    }
    body->getArgument(dimension).replaceAllUsesWith(inside.createOrFold<arith::AddIOp>(
        inside.createOrFold<arith::MulIOp>(index, step[dimension]), lower[dimension]));
  }
  body->eraseArguments(0, loop.getRank());
  return iterationCount;
}

/// A plan's work items decrease in size, so threads must claim them in order.
static bool runsPlan(scf::ForallOp loop) {
  return loop
      .walk([](CallOpInterface call) {
        const auto callee = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
        return callee && callee.getLeafReference() == "sennit_multiply_block"
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

static LogicalResult outlineLoop(scf::ForallOp loop, SymbolTable &symbols) {
  if (loop.getNumResults() > 0)
    return loop.emitOpError("must be bufferized first");
  const StringRef runtimeFunction =
      runsPlan(loop) ? "sennit_parallel_for" : "sennit_parallel_shares";
  NativeBuilder caller(loop, symbols);
  const Value context = caller.getRuntimeContext();
  const Value count = flattenLoop(loop, caller);
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(loop.getRegion(), captures);

  NativeBuilder callee(loop, symbols);
  func::FuncOp task =
      callee.createStatusFunction(loop->getParentOfType<func::FuncOp>().getName() + ".task",
                                  {callee.getI64Type(), callee.getPointerType()});
  IRMapping inside;
  inside.map(loop.getBody()->getArgument(0), task.getArgument(1));
  inside.map(context, callee.getRuntimeContext());

  const LLVMTypeConverter converter(loop.getContext());
  SmallVector<Value> closureValues;
  SmallVector<Type> fields;
  for (const Value value : captures) {
    if (Operation *op = value.getDefiningOp(); op && op->hasTrait<OpTrait::ConstantLike>()) {
      inside.map(value, callee.clone(*op)->getResult(0));
    } else if (value != context) {
      closureValues.push_back(value);
      fields.push_back(converter.convertType(value.getType()));
      if (!fields.back())
        return loop.emitOpError("cannot capture a value of type ") << value.getType();
    }
  }
  const auto closureType = LLVM::LLVMStructType::getLiteral(loop.getContext(), fields);
  const Address closure = caller.reserve(closureType);
  for (const auto [index, value] : llvm::enumerate(closureValues)) {
    const auto getFieldAddress = [&, position = int32_t(index)](NativeBuilder &builder,
                                                                Value base) {
      return Address{LLVM::GEPOp::create(builder, builder.getPointerType(), closureType, base,
                                         ArrayRef<LLVM::GEPArg>{0, position})};
    };
    caller.store(getFieldAddress(caller, closure.base), caller.cast(value, fields[index]));
    const Value loaded = callee.load(getFieldAddress(callee, task.getArgument(2)), fields[index]);
    inside.map(value, callee.cast(loaded, value.getType()));
  }

  // Constants have uses all over the function, so this goes through the loop's operands instead.
  loop.getBody()->walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(inside.lookupOrDefault(operand.get()));
  });
  loop.getTerminator().erase();
  task.front().getOperations().splice(callee.getInsertionPoint(), loop.getBody()->getOperations());
  caller.tryCall(runtimeFunction, {count, caller.getFunctionPointer(task), closure.base});
  loop.erase();
  return success();
}

namespace {

struct OutlineLoopsPass : impl::OutlineLoopsPassBase<OutlineLoopsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    // Inner loops come first.
    SmallVector<scf::ForallOp> loops;
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      function.walk([&](scf::ForallOp loop) { loops.push_back(loop); });
    for (const scf::ForallOp loop : loops)
      if (failed(outlineLoop(loop, symbols)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
