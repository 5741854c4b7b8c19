// Splits long functions into chunks, since register allocation and several of LLVM's optimisations
// take time that grows with the square of a function's length.
#include "ABI/NativeBuilder.h"
#include "Analysis/Conventions.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/IR/IRMapping.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_SPLITFUNCTIONSPASS
#define GEN_PASS_DEF_SPLITFUNCTIONSPASS
#include "sennit/ABIPasses.h.inc"

/// A chunk ends once it has this many ops with side effects, most of which fill in descriptors.
static constexpr size_t minChunkEffectCount = 256;
static constexpr size_t slotAlignment = alignof(int64_t);

using Chunk = SmallVector<Operation *>;

static bool isConstant(Operation *op) { return op && op->hasTrait<OpTrait::ConstantLike>(); }

/// Whether `op` can be sunk to its first use.
static bool canSink(Operation *op) {
  return isa<LLVM::AllocaOp>(op) || (op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

/// Partitions all ops except the constants and the terminator. No stack memory outlives its chunk.
static SmallVector<Chunk> partitionOps(Block &body) {
  // The index at which an op is first needed, the last index that uses it through sinkable ops,
  // and its own index.
  struct Span {
    size_t first, last, index;
  };
  Chunk ops(llvm::make_pointer_range(body.without_terminator()));
  llvm::erase_if(ops, isConstant);
  DenseMap<Operation *, Span> spans;
  for (const size_t index : llvm::reverse(llvm::seq(ops.size()))) {
    Span span = {ops.size(), index, index};
    for (Operation *nested : ops[index]->getUsers()) {
      Operation *user = body.findAncestorOpInBlock(*nested);
      const Span use = spans.lookup(user);
      span.first = std::min(span.first, use.first);
      span.last = std::max(span.last, canSink(user) ? use.last : use.first);
    }
    if (!canSink(ops[index]) || ops[index]->use_empty())
      span.first = index;
    spans[ops[index]] = span;
  }
  llvm::sort(ops, [&](Operation *left, Operation *right) {
    return std::tie(spans[left].first, spans[left].index) <
           std::tie(spans[right].first, spans[right].index);
  });

  SmallVector<Chunk> chunks(1);
  size_t effectCount = 0;
  size_t stackUsedUntil = 0;
  for (Operation *op : ops) {
    if (effectCount >= minChunkEffectCount && spans[op].first > stackUsedUntil) {
      chunks.emplace_back();
      effectCount = 0;
    }
    chunks.back().push_back(op);
    effectCount += !canSink(op);
    if (isa<LLVM::AllocaOp, memref::AllocaOp>(op))
      stackUsedUntil = std::max(stackUsedUntil, spans[op].last);
  }
  return chunks;
}

namespace {

/// Each chunk takes the function's arguments and a frame, with a slot for each value that one chunk
/// passes to later ones.
class Splitter {
public:
  Splitter(func::FuncOp original, SymbolTable &symbols)
      : original(original), symbols(symbols), converter(original.getContext()),
        layout(DataLayout::closest(original)) {}

  LogicalResult run(ArrayRef<Chunk> chunks) {
    const auto functions =
        llvm::map_to_vector(chunks, [&](const Chunk &chunk) { return moveToFunction(chunk); });
    for (const func::FuncOp function : functions)
      if (failed(connectOperands(function)))
        return failure();
    for (Operation &op : llvm::make_early_inc_range(original.front().without_terminator()))
      if (op.use_empty())
        op.erase();

    NativeBuilder caller(original.front().getTerminator(), symbols);
    SmallVector<Value> arguments(original.getArguments());
    arguments.push_back(
        caller.reserve(LLVM::LLVMArrayType::get(caller.getI8Type(), frameBytes)).base);
    for (const func::FuncOp function : functions)
      TryOp::create(caller, func::CallOp::create(caller, function, arguments).getResult(0),
                    ValueRange());
    return success();
  }

private:
  func::FuncOp moveToFunction(const Chunk &chunk) {
    NativeBuilder builder(original, symbols);
    SmallVector<Type> types(original.getArgumentTypes().drop_front());
    types.push_back(builder.getPointerType());
    func::FuncOp function = builder.createStatusFunction(original.getName() + ".part", types);
    function->setAttr("passthrough", builder.getStrArrayAttr({"noinline"}));
    Block &body = function.front();
    for (Operation *op : chunk)
      op->moveBefore(&body, isa<LLVM::AllocaOp>(op) ? body.begin() : builder.getInsertionPoint());
    return function;
  }

  /// Replaces the values that `function` uses but does not define.
  LogicalResult connectOperands(func::FuncOp function) {
    IRMapping mapping;
    mapping.map(original.getArguments(), function.getArguments());
    for (Operation &op : llvm::make_early_inc_range(function.front())) {
      const WalkResult result = op.walk([&](Operation *user) {
        for (OpOperand &operand : user->getOpOperands()) {
          Value value = operand.get();
          if (function.getBody().isAncestor(value.getParentRegion()))
            continue;
          if (!mapping.contains(value))
            mapping.map(value, rematerialize(value, &op));
          if (!mapping.lookupOrNull(value))
            return WalkResult(user->emitOpError("cannot be passed a value of type ")
                              << value.getType());
          operand.set(mapping.lookup(value));
        }
        return WalkResult::advance();
      });
      if (result.wasInterrupted())
        return failure();
    }
    return success();
  }

  /// A copy of `value` in front of `user`, or null if its type has no LLVM equivalent.
  Value rematerialize(Value value, Operation *user) {
    NativeBuilder reader(user, symbols);
    Operation *definition = value.getDefiningOp();
    if (isConstant(definition))
      return reader.clone(*definition)->getResult(0);
    const Type type = converter.convertType(value.getType());
    if (!type)
      return {};
    const auto [slot, isNew] = slots.try_emplace(value, frameBytes);
    if (isNew) {
      frameBytes += llvm::alignTo(layout.getTypeSize(type), slotAlignment);
      NativeBuilder writer(definition->getNextNode(), symbols);
      const Value address = writer.getPointer({getFrame(definition), slot->second});
      LLVM::StoreOp::create(writer, writer.cast(value, type), address, slotAlignment);
    }
    const Value address = reader.getPointer({getFrame(user), slot->second});
    return reader.cast(LLVM::LoadOp::create(reader, type, address, slotAlignment), value.getType());
  }

  static Value getFrame(Operation *op) { return op->getBlock()->getArguments().back(); }

  func::FuncOp original;
  SymbolTable &symbols;
  LLVMTypeConverter converter;
  DataLayout layout;
  DenseMap<Value, size_t> slots;
  size_t frameBytes = 0;
};

} // namespace

/// Whether `function` is one block that takes a context and ends by returning success.
static bool isStatusFunction(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || function.getNumArguments() == 0 ||
      !function.getArgAttr(0, contextAttribute))
    return false;
  const OperandRange results = function.front().getTerminator()->getOperands();
  return results.size() == 1 && results[0].getType().isInteger(32) &&
         isConstant(results[0].getDefiningOp());
}

namespace {

struct SplitFunctionsPass : impl::SplitFunctionsPassBase<SplitFunctionsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function :
         llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(), isStatusFunction))
      if (const SmallVector<Chunk> chunks = partitionOps(function.front());
          chunks.size() > 1 && failed(Splitter(function, symbols).run(chunks)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
