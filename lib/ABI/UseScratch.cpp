// Takes temporary buffers from the context's scratch memory, and frees each after its last use.
#include "ABI/NativeBuilder.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_USESCRATCHPASS
#define GEN_PASS_DEF_USESCRATCHPASS
#include "sennit/ABIPasses.h.inc"

/// The last op in the allocation's block that may reach its buffer, or null if the buffer leaves.
static Operation *findLastUse(memref::AllocOp allocation, const BufferViewFlowAnalysis &flow) {
  Operation *last = allocation;
  for (const Value alias : flow.resolve(allocation)) {
    for (Operation *user : alias.getUsers()) {
      Operation *use = allocation->getBlock()->findAncestorOpInBlock(*user);
      if (!use || use->hasTrait<OpTrait::IsTerminator>())
        return nullptr;
      if (last->isBeforeInBlock(use))
        last = use;
    }
  }
  return last;
}

static bool isMemRef(Value value) { return isa<MemRefType>(value.getType()); }

namespace {

/// A memref whose buffer is freed at the end of the block that defines it, unless that buffer is
/// also the one behind any of `liveValues`. Which buffer a loop or a branch yields is known only at
/// run time.
struct ConditionalFree {
  Value memref;
  SetVector<Value> liveValues;
};

/// The buffers of one function, and where each is freed.
class Lifetimes {
public:
  explicit Lifetimes(func::FuncOp function) : flow(function) {
    function.walk([&](memref::AllocOp allocation) {
      Operation *lastUse = findLastUse(allocation, flow);
      lastUses.emplace_back(allocation, lastUse);
      if (!lastUse)
        addConditionalFrees(allocation);
    });
  }

  /// With null for an allocation that may leave its block.
  SmallVector<std::pair<memref::AllocOp, Operation *>> lastUses;
  SmallVector<ConditionalFree> conditionalFrees;

private:
  /// The buffer can be reached through the results and block arguments that it flows to. Those of
  /// the function's own block are bounded in number, and are released when the call ends.
  void addConditionalFrees(memref::AllocOp allocation) {
    const auto aliases = flow.resolve(allocation);
    const auto add = [&](Value value) {
      if (aliases.contains(value) && !isa<func::FuncOp>(value.getParentBlock()->getParentOp()) &&
          visited.insert(value).second)
        conditionalFrees.push_back({value, findLiveValues(value)});
    };
    add(allocation);
    // In program order, since the order of `aliases` depends on addresses.
    Operation *root =
        allocation->getParentOfType<func::FuncOp>().getBody().findAncestorOpInRegion(*allocation);
    root->walk([&](Operation *op) {
      for (Region &region : op->getRegions())
        llvm::for_each(region.getArguments(), add);
      if (op->getNumRegions() > 0)
        llvm::for_each(op->getResults(), add);
    });
  }

  /// What the block of `memref` yields, and the values from outside that `memref` may alias.
  SetVector<Value> findLiveValues(Value memref) {
    Block *block = memref.getParentBlock();
    Operation *parent = block->getParentOp();
    SetVector<Value> values(llvm::from_range, parent->getOperands());
    getUsedValuesDefinedAbove(parent->getRegions(), values);
    values.remove_if(
        [&](Value value) { return !isMemRef(value) || !flow.resolve(value).contains(memref); });
    values.insert_range(llvm::make_filter_range(block->getTerminator()->getOperands(), isMemRef));
    return values;
  }

  BufferViewFlowAnalysis flow;
  DenseSet<Value> visited;
};

} // namespace

/// sennit_scratch_free ignores null, memory that is not scratch, and a buffer that is already free.
static void emitFree(NativeBuilder &builder, Value pointer) {
  builder.call("sennit_scratch_free", Type(), {builder.getRuntimeContext(), pointer});
}

static void emitConditionalFree(const ConditionalFree &free, SymbolTable &symbols) {
  if (free.liveValues.contains(free.memref))
    return;
  NativeBuilder builder(Value(free.memref).getParentBlock()->getTerminator(), symbols);
  const auto getBaseAddress = [&](Value memref) -> Value {
    return memref::ExtractAlignedPointerAsIndexOp::create(builder, memref);
  };
  Value address = getBaseAddress(free.memref);
  for (const Value live : free.liveValues)
    address = arith::SelectOp::create(builder, builder.isEqual(address, getBaseAddress(live)),
                                      builder.getIndex(0), address);
  const Value integer = arith::IndexCastOp::create(builder, builder.getI64Type(), address);
  emitFree(builder, LLVM::IntToPtrOp::create(builder, builder.getPointerType(), integer));
}

static void useScratch(func::FuncOp function, SymbolTable &symbols) {
  const Lifetimes lifetimes(function);
  for (const ConditionalFree &free : lifetimes.conditionalFrees)
    emitConditionalFree(free, symbols);
  for (auto [allocation, lastUse] : lifetimes.lastUses) {
    NativeBuilder builder(allocation, symbols);
    const SmallVector<Value> sizes = builder.toValues(allocation.getMixedSizes());
    const Value buffer =
        builder.allocateArray("sennit_scratch_array", {}, allocation.getType(), sizes);
    if (lastUse) {
      builder.setInsertionPointAfter(lastUse);
      emitFree(builder, builder.getData(buffer));
    }
    allocation.replaceAllUsesWith(buffer);
    allocation.erase();
  }
}

namespace {

struct UseScratchPass : impl::UseScratchPassBase<UseScratchPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (const func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      useScratch(function, symbols);
  }
};

} // namespace
} // namespace mlir::sennit
