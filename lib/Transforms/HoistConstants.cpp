// Moves the work that depends on constants and parameters alone into a load function.
#include "Analysis/Constants.h"
#include "Analysis/Conventions.h"
#include "Analysis/Generics.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "sennit/Passes.h"
#include "sennit/program.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_HOISTCONSTANTSPASS
#define GEN_PASS_DEF_HOISTCONSTANTSPASS
#include "sennit/TransformsPasses.h.inc"

/// Whether `op` has no effect other than computing its results or failing.
static bool canRunAtLoad(Operation *op) {
  if (isa<CheckOp, cf::AssertOp>(op) || isMemoryEffectFree(op))
    return true;
  if (op->getNumRegions() == 0 || llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return false;
  return llvm::all_of(op->getRegions(), [](Region &region) {
    return llvm::all_of(region.getOps(), [](Operation &nested) { return canRunAtLoad(&nested); });
  });
}

/// Whether `op` loads or computes data, as opposed to a value that is cheaper to recompute than to
/// load.
static bool isSourceOfData(Operation *op) {
  ElementsAttr elements;
  if (matchPattern(op, m_Constant(&elements)))
    return !isa<SplatElementsAttr>(elements);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return !isWideningCopy(generic);
  return isa<ParameterOp, LoadWeightsOp, PackWeightsOp, QuantizeOp, DequantizeOp>(op);
}

namespace {

/// Partitions the ops of a function into those that run at load time and those that run in each
/// call.
class Partition {
public:
  explicit Partition(func::FuncOp function) {
    Block &body = function.front();
    function.walk([&](ParameterOp parameter) {
      if (parameter->getBlock() != &body)
        parameter->moveBefore(&body, body.begin());
    });
    for (Operation &op : body) {
      const SetVector<Value> inputs = getInputs(&op);
      const auto isDefinedIn = [](const auto &set) {
        return [&set](Value value) { return set.contains(value.getDefiningOp()); };
      };
      if (&op == &body.back() || !canRunAtLoad(&op) ||
          !llvm::all_of(inputs, isDefinedIn(constantOps))) {
        for (const Value input : inputs)
          markUsedByCall(input);
        continue;
      }
      constantOps.insert(&op);
      if (isSourceOfData(&op) || llvm::any_of(inputs, isDefinedIn(dataOps)))
        dataOps.insert(&op);
    }
  }

  SetVector<Operation *> constantOps;
  /// The results of constant ops that the load function stores and each call reads.
  SetVector<Value> stored;
  /// The constant ops that each call recomputes.
  DenseSet<Operation *> rematerialized;

private:
  void markUsedByCall(Value value) {
    Operation *op = value.getDefiningOp();
    if (!constantOps.contains(op))
      return;
    const auto type = dyn_cast<RankedTensorType>(value.getType());
    if (type && type.getRank() <= SENNIT_MAX_RANK && dataOps.contains(op) &&
        !isa<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp>(op))
      stored.insert(value);
    else if (rematerialized.insert(op).second)
      for (const Value input : getInputs(op))
        markUsedByCall(input);
  }

  DenseSet<Operation *> dataOps;
};

} // namespace

static func::FuncOp getOrCreateLoadFunction(func::FuncOp function, SymbolTable &symbols) {
  auto entry = function->getAttrOfType<StringAttr>(programNameAttribute);
  if (!entry)
    entry = function.getNameAttr();
  const std::string name = (entry.getValue() + loadSuffix).str();
  if (auto load = symbols.lookup<func::FuncOp>(name))
    return load;
  ImplicitLocOpBuilder builder(function.getLoc(), function);
  auto load = func::FuncOp::create(builder, name, builder.getFunctionType({}, {}));
  load->setAttr(programNameAttribute, entry);
  symbols.insert(load);
  builder.setInsertionPointToStart(load.addEntryBlock());
  func::ReturnOp::create(builder);
  return load;
}

static void hoistConstants(func::FuncOp function, SymbolTable &symbols) {
  const Partition partition(function);
  if (partition.stored.empty())
    return;
  func::FuncOp load = getOrCreateLoadFunction(function, symbols);
  auto terminator = cast<func::ReturnOp>(load.front().getTerminator());
  IRRewriter rewriter(terminator);
  IRMapping mapping;
  for (Operation *op : partition.constantOps)
    rewriter.clone(*op, mapping);

  for (Value value : partition.stored) {
    const NamedAttribute resultIndex(constantAttribute,
                                     rewriter.getI64IntegerAttr(terminator.getNumOperands()));
    terminator.getOperandsMutable().append(mapping.lookup(value));
    (void)function.insertArgument(function.getNumArguments(), value.getType(),
                                  rewriter.getDictionaryAttr(resultIndex), value.getLoc());
    value.replaceAllUsesWith(function.getArguments().back());
  }
  load.setType(rewriter.getFunctionType({}, terminator.getOperandTypes()));
  (void)runRegionDCE(rewriter, load.getBody());
  for (Operation *op : llvm::reverse(partition.constantOps))
    if (!partition.rematerialized.contains(op))
      op->erase();
}

namespace {

struct HoistConstantsPass : impl::HoistConstantsPassBase<HoistConstantsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      const bool isLoad =
          function->hasAttr(programNameAttribute) && function.getName().ends_with(loadSuffix);
      if (function.isPublic() && function.getBody().hasOneBlock() && !isLoad)
        hoistConstants(function, symbols);
    }
  }
};

} // namespace
} // namespace mlir::sennit
