// Emits the signatures of each public function, and the function that computes its result shapes.
#include "ABI/NativeBuilder.h"
#include "Analysis/Conventions.h"
#include "Analysis/Signatures.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/Passes.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_DESCRIBEPASS
#define GEN_PASS_DEF_DESCRIBEPASS
#include "sennit/ABIPasses.h.inc"

static LogicalResult checkNames(func::FuncOp function, SymbolTable &symbols) {
  for (const StringRef suffix : {callSuffix, loadSuffix, shapesSuffix, programSuffix})
    if (const std::string name = (function.getName() + suffix).str(); symbols.lookup(name))
      return function.emitOpError("needs the name @") << name << ", which is taken";
  return success();
}

static LogicalResult checkBoundaryTypes(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || !isa<func::ReturnOp>(function.front().back()))
    return function.emitOpError("must have a body of one block that returns");
  for (const Type type :
       llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes())) {
    const auto tensor = dyn_cast<RankedTensorType>(type);
    if (getStorageType(tensor ? tensor.getElementType() : type) == SENNIT_NONE ||
        (tensor && tensor.getRank() > SENNIT_MAX_RANK))
      return function.emitOpError("cannot take or return ") << type;
  }
  return success();
}

static void setResults(func::FuncOp function, ValueRange results) {
  function.front().getTerminator()->setOperands(results);
  function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                     results.getTypes()));
}

static void wrapScalars(func::FuncOp function) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (BlockArgument argument : function.getArguments()) {
    if (isa<TensorType>(argument.getType()))
      continue;
    argument.setType(RankedTensorType::get({}, argument.getType()));
    auto scalar = tensor::ExtractOp::create(builder, argument, ValueRange());
    argument.replaceAllUsesExcept(scalar, scalar);
  }
  Operation *terminator = function.front().getTerminator();
  builder.setInsertionPoint(terminator);
  SmallVector<Value> results = terminator->getOperands();
  for (Value &result : results)
    if (!isa<TensorType>(result.getType()))
      result = tensor::FromElementsOp::create(builder, RankedTensorType::get({}, result.getType()),
                                              result);
  setResults(function, results);
}

static void emitSignatures(func::FuncOp function, SymbolTable &symbols) {
  const Signatures signatures(function);
  const auto attachSignatures = [&](Operation *op, ArrayRef<sennit_signature> entries) {
    const StringRef bytes(reinterpret_cast<const char *>(entries.data()),
                          entries.size() * sizeof(sennit_signature));
    LLVM::GlobalOp global =
        NativeBuilder(op, symbols).getGlobal("signature", bytes, alignof(sennit_signature));
    op->setAttr(signatureAttribute, FlatSymbolRefAttr::get(global));
  };
  SmallVector<sennit_signature, 0> entries;
  for (const BlockArgument argument : function.getArguments()) {
    sennit_signature &signature = entries.emplace_back(signatures.get(argument));
    // A size that nothing else determines does not refer to itself.
    for (int64_t dimension = 0; dimension < signature.rank; ++dimension)
      if (sennit_extent &size = signature.shape[dimension];
          size.argument == argument.getArgNumber() && size.dimension == dimension)
        size.argument = -1;
  }
  for (const Value result : function.front().getTerminator()->getOperands())
    entries.push_back(signatures.get(result));
  attachSignatures(function, entries);
  function.walk(
      [&](ParameterOp parameter) { attachSignatures(parameter, signatures.get(parameter)); });
}

/// A copy of `function` that returns the sizes of its results.
static func::FuncOp cloneForShapes(func::FuncOp function, SymbolTable &symbols) {
  func::FuncOp shapes = function.clone();
  shapes.setName((function.getName() + shapesSuffix).str());
  shapes->removeAttr(signatureAttribute);
  shapes.removeResAttrsAttr();
  symbols.insert(shapes);

  Operation *terminator = shapes.front().getTerminator();
  OpBuilder builder(terminator);
  SmallVector<Value> sizes;
  for (const Value result : terminator->getOperands())
    sizes.append(getValueOrCreateConstantIndexOp(
        builder, result.getLoc(), tensor::getMixedSizes(builder, result.getLoc(), result)));
  setResults(shapes, sizes);
  return shapes;
}

/// Erases all ops except the arithmetic and the checks on the arguments' sizes. Fails, and erases
/// nothing, if a result depends on another op.
static LogicalResult keepOnlySizes(func::FuncOp shapes) {
  DenseSet<Operation *> kept;
  const auto isKept = [&](Value value) { return kept.contains(value.getDefiningOp()); };
  for (Operation &op : shapes.front()) {
    auto dim = dyn_cast<tensor::DimOp>(op);
    if (dim ? isa<BlockArgument>(dim.getSource()) && isKept(dim.getIndex())
            : op.getNumRegions() == 0 && llvm::all_of(op.getOperands(), isKept) &&
                  llvm::none_of(op.getResultTypes(), llvm::IsaPred<TensorType>))
      kept.insert(&op);
  }
  if (!kept.contains(shapes.front().getTerminator()))
    return failure();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(shapes.front())))
    if (!kept.contains(&op))
      op.erase();
  return success();
}

namespace {

struct DescribePass : impl::DescribePassBase<DescribePass> {
  LogicalResult addShapesFunction(func::FuncOp function, SymbolTable &symbols) {
    OpPassManager simplify(func::FuncOp::getOperationName());
    simplify.addPass(memref::createResolveShapedTypeResultDimsPass());
    simplify.addPass(createCanonicalizerPass());
    simplify.addPass(createCSEPass());
    const func::FuncOp shapes = cloneForShapes(function, symbols);
    if (failed(runPipeline(simplify, shapes)))
      return failure();
    // Otherwise the sizes depend on data, and the ops that compute them remain.
    (void)keepOnlySizes(shapes);
    return success();
  }

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      if (!function.isPublic() || function->hasAttr(programNameAttribute))
        continue;
      if (failed(checkNames(function, symbols)) || failed(checkBoundaryTypes(function)))
        return signalPassFailure();
      function->setAttr(programNameAttribute, function.getNameAttr());
      wrapScalars(function);
      emitSignatures(function, symbols);
      const bool isStatic = llvm::all_of(function.getResultTypes(), [](Type type) {
        return cast<ShapedType>(type).hasStaticShape();
      });
      if (!isStatic && failed(addShapesFunction(function, symbols)))
        return signalPassFailure();
      if (failed(symbols.rename(function, (function.getName() + callSuffix).str())))
        return signalPassFailure();
    }
  }
};

} // namespace
} // namespace mlir::sennit
