// Gives bufferized functions the calling convention of sennit_program, and exports that descriptor.
#include "ABI/NativeBuilder.h"
#include "Analysis/Conventions.h"
#include "sennit/Passes.h"
#include "sennit/program.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_EXPORTPASS
#define GEN_PASS_DEF_EXPORTPASS
#include "sennit/ABIPasses.h.inc"

static Address getTensor(Value tensors, size_t index) {
  return {tensors, index * sizeof(sennit_tensor)};
}

static Address getSizeAddress(Address tensor, size_t dimension) {
  return tensor + offsetof(sennit_tensor, shape) + (dimension * sizeof(int64_t));
}

/// The buffer of which `memref` is a cast or a reshape.
static Value skipReshapes(Value memref) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp>(
      memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref;
}

namespace {

/// Rebuilds one function as `status (context, constants[, arguments, results])`.
class Exporter : NativeBuilder {
public:
  Exporter(func::FuncOp source, SymbolTable &symbols)
      : NativeBuilder(source, symbols), symbols(symbols), source(source) {}

  func::FuncOp exportLoad() {
    moveBody(/*pointerCount=*/1);
    const Value constants = target.getArgument(1);
    const auto allocate = [&](MemRefType type, ValueRange sizes) {
      return allocateArray("sennit_constants_array", constants, type, sizes);
    };
    for (OpOperand &result : returnOp->getOpOperands()) {
      // Parameters and globals outlive the call as they are.
      const bool outlivesCall = isa_and_present<UnrealizedConversionCastOp, memref::GetGlobalOp>(
          skipReshapes(result.get()).getDefiningOp());
      const Value stored = outlivesCall ? result.get() : storeResult(result, allocate);
      const Address tensor = reserve(sizeof(sennit_tensor));
      store(tensor + offsetof(sennit_tensor, data), getData(stored));
      for (const auto [dimension, size] : llvm::enumerate(getSizes(stored)))
        store(getSizeAddress(tensor, dimension), size);
      tryCall("sennit_constants_keep", {constants, tensor.base});
    }
    return finish();
  }

  func::FuncOp exportShapes(TypeRange resultTypes) {
    moveBody(/*pointerCount=*/3);
    auto size = returnOp->operand_begin();
    for (const auto [index, type] : llvm::enumerate(resultTypes))
      for (int64_t dimension = 0; dimension < llvm::cast<ShapedType>(type).getRank(); ++dimension)
        store(getSizeAddress(getTensor(target.getArgument(3), index), dimension), *size++);
    return finish();
  }

  func::FuncOp exportCall() {
    moveBody(/*pointerCount=*/3);
    for (OpOperand &result : returnOp->getOpOperands()) {
      const Address tensor = getTensor(target.getArgument(3), result.getOperandNumber());
      const auto resultType = llvm::cast<MemRefType>(result.get().getType());
      storeResult(result, [&](MemRefType type, ValueRange sizes) {
        // The two differ only if a later run-time check will fail.
        const Value computedCount = getProduct(sizes);
        const Value providedCount = getProduct(loadSizes(tensor, resultType));
        check(isEqual(computedCount, providedCount),
              "a result of {} elements is computed as one of {}", {providedCount, computedCount});
        return createMemRef(type, loadData(tensor), sizes);
      });
    }
    return finish();
  }

private:
  Value loadData(Address tensor) {
    return load(tensor + offsetof(sennit_tensor, data), getPointerType());
  }

  SmallVector<Value> loadSizes(Address tensor, MemRefType type) {
    SmallVector<Value> sizes;
    for (const auto [dimension, size] : llvm::enumerate(type.getShape()))
      sizes.push_back(ShapedType::isDynamic(size)
                          ? load(getSizeAddress(tensor, dimension), getIndexType())
                          : getIndex(size));
    return sizes;
  }

  /// Moves the ops into the new function, and leaves the builder in front of their return.
  void moveBody(size_t pointerCount) {
    symbols.remove(source);
    target = createStatusFunction(source.getName(), SmallVector(pointerCount, getPointerType()));
    const Value constants = target.getArgument(1);
    Value stored;
    size_t position = 0;
    for (BlockArgument argument : source.getArguments()) {
      const unsigned index = argument.getArgNumber();
      if (source.getArgAttr(index, contextAttribute)) {
        argument.replaceAllUsesWith(getRuntimeContext());
        continue;
      }
      if (source.getArgAttr(index, constantsAttribute)) {
        argument.replaceAllUsesWith(constants);
        continue;
      }
      const auto slot = source.getArgAttrOfType<IntegerAttr>(index, constantAttribute);
      if (slot && !stored)
        stored = call("sennit_constants_tensors", getPointerType(), constants);
      const Address tensor =
          slot ? getTensor(stored, slot.getInt()) : getTensor(target.getArgument(2), position++);
      const auto type = llvm::cast<MemRefType>(argument.getType());
      argument.replaceAllUsesWith(createMemRef(type, loadData(tensor), loadSizes(tensor, type)));
    }
    returnOp = source.front().getTerminator();
    getBlock()->getOperations().splice(getInsertionPoint(), source.front().getOperations());
    setInsertionPoint(returnOp);
  }

  /// Stores a result in a buffer from `allocate`, and returns its memref. An allocation of the
  /// result is replaced by that buffer; any other result is copied.
  Value storeResult(OpOperand &result, function_ref<Value(MemRefType, ValueRange sizes)> allocate) {
    auto allocation = skipReshapes(result.get()).getDefiningOp<memref::AllocOp>();
    if (!allocation) {
      const Value buffer =
          allocate(llvm::cast<MemRefType>(result.get().getType()), getSizes(result.get()));
      // Bufferization casts a slice with dynamic strides to the dense type of a result.
      auto cast = result.get().getDefiningOp<memref::CastOp>();
      linalg::CopyOp::create(*this, cast ? cast.getSource() : result.get(), buffer);
      return buffer;
    }
    const InsertionGuard guard(*this);
    setInsertionPoint(allocation);
    const SmallVector<Value> sizes = toValues(allocation.getMixedSizes());
    allocation.replaceAllUsesWith(allocate(allocation.getType(), sizes));
    allocation.erase();
    return result.get();
  }

  func::FuncOp finish() {
    returnOp->erase();
    source.erase();
    return target;
  }

  SymbolTable &symbols;
  func::FuncOp source;
  func::FuncOp target;
  Operation *returnOp = nullptr;
};

/// The fields of a sennit_program.
struct Program {
  StringRef name;
  int64_t argumentCount;
  int64_t resultCount;
  FlatSymbolRefAttr signatures;
  func::FuncOp load;
  func::FuncOp shapes;
  func::FuncOp call;
};

} // namespace

/// Emits the descriptor as a list of words, each of which is one field.
static void emitDescriptor(const Program &program, SymbolTable &symbols) {
  NativeBuilder builder(program.call, symbols);
  const Type pointer = builder.getPointerType();
  const auto type = LLVM::LLVMArrayType::get(pointer, sizeof(sennit_program) / sizeof(void *));
  auto global = LLVM::GlobalOp::create(builder, type, /*isConstant=*/true, LLVM::Linkage::External,
                                       (program.name + programSuffix).str(), Attribute(),
                                       alignof(sennit_program));
  symbols.insert(global);
  builder.createBlock(&global.getInitializerRegion());

  Value words = LLVM::ZeroOp::create(builder, type);
  const auto set = [&](size_t offset, Value word) {
    words = LLVM::InsertValueOp::create(builder, words, word,
                                        ArrayRef{int64_t(offset / sizeof(void *))});
  };
  const auto setCount = [&](size_t offset, int64_t count) {
    set(offset, LLVM::IntToPtrOp::create(builder, pointer, builder.getConstant(count)));
  };
  const auto setFunction = [&](size_t offset, func::FuncOp function) {
    if (function)
      set(offset, builder.getFunctionPointer(function));
  };
  const Address signatures = {LLVM::AddressOfOp::create(builder, pointer, program.signatures)};
  set(offsetof(sennit_program, name), builder.getString(program.name));
  setCount(offsetof(sennit_program, argument_count), program.argumentCount);
  setCount(offsetof(sennit_program, result_count), program.resultCount);
  set(offsetof(sennit_program, arguments), signatures.base);
  set(offsetof(sennit_program, results),
      builder.getPointer(signatures + (program.argumentCount * sizeof(sennit_signature))));
  setFunction(offsetof(sennit_program, load), program.load);
  setFunction(offsetof(sennit_program, shapes), program.shapes);
  setFunction(offsetof(sennit_program, call), program.call);
  if (const uint64_t intrinsics = getIntrinsics(program.call->getParentOfType<ModuleOp>()))
    setCount(offsetof(sennit_program, intrinsics), int64_t(intrinsics));
  LLVM::ReturnOp::create(builder, words);
}

static LogicalResult exportProgram(func::FuncOp call, SymbolTable &symbols) {
  const auto isDense = [](Type type) {
    const auto memref = dyn_cast<MemRefType>(type);
    return isa<LLVM::LLVMPointerType>(type) || (memref && memref.getLayout().isIdentity());
  };
  const auto name = call->getAttrOfType<StringAttr>(programNameAttribute);
  const auto signatures = call->getAttrOfType<FlatSymbolRefAttr>(signatureAttribute);
  if (!name || !signatures || !llvm::all_of(call.getArgumentTypes(), isDense) ||
      !llvm::all_of(call.getResultTypes(), isDense))
    return call.emitOpError("must be described, and bufferized with identity layouts, first");

  const auto isUserArgument = [&](BlockArgument argument) {
    return isa<MemRefType>(argument.getType()) &&
           !call.getArgAttr(argument.getArgNumber(), constantAttribute);
  };
  Program program = {name, llvm::count_if(call.getArguments(), isUserArgument),
                     call.getNumResults(), signatures};
  if (const auto load = symbols.lookup<func::FuncOp>((program.name + loadSuffix).str()))
    program.load = Exporter(load, symbols).exportLoad();
  if (const auto shapes = symbols.lookup<func::FuncOp>((program.name + shapesSuffix).str()))
    program.shapes = Exporter(shapes, symbols).exportShapes(call.getResultTypes());
  program.call = Exporter(call, symbols).exportCall();
  emitDescriptor(program, symbols);
  return success();
}

namespace {

struct ExportPass : impl::ExportPassBase<ExportPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    const auto entries =
        llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(), [](func::FuncOp function) {
          return function.isPublic() && (!function->hasAttr(programNameAttribute) ||
                                         function->hasAttr(signatureAttribute));
        });
    for (const func::FuncOp entry : entries)
      if (failed(exportProgram(entry, symbols)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
