// Builds the IR that interfaces with C: structs, strings, pointers and calls of the runtime.
#ifndef SENNIT_ABI_NATIVEBUILDER_H
#define SENNIT_ABI_NATIVEBUILDER_H

#include "Analysis/IndexBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::sennit {

/// "file:line:column", or `fallback` if the location has none.
std::string formatLocation(Location location, StringRef fallback);

/// A base pointer and a byte offset. Offsets come from `offsetof`: every target lays structs out as
/// the host does.
struct Address {
  Value base;
  size_t offset = 0;

  Address operator+(size_t bytes) const { return {base, offset + bytes}; }
};

class NativeBuilder : public IndexBuilder {
public:
  /// Inserts before `op`, at its location. `symbols` is the table of its module.
  NativeBuilder(Operation *op, SymbolTable &symbols) : IndexBuilder(op), symbols(symbols) {}

  Type getPointerType() { return LLVM::LLVMPointerType::get(getContext()); }

  /// A C integer, enum or bool.
  template <typename Integer>
  Value getConstant(Integer value) {
    return LLVM::ConstantOp::create(*this, getIntegerType(8 * sizeof value), int64_t(value));
  }
  Value getNull() { return LLVM::ZeroOp::create(*this, getPointerType()); }

  /// A private constant. Equal ones are shared.
  LLVM::GlobalOp getGlobal(StringRef kind, StringRef bytes, size_t alignment);
  Value getString(const Twine &text);

  /// The enclosing function's pointer argument with this attribute, which is added if missing.
  Value getOrAddPointerArgument(StringRef attribute);
  Value getRuntimeContext();

  /// Stack memory, allocated once for the enclosing function or parallel iteration.
  Address reserve(Type type);
  /// Stack memory that is zeroed here.
  Address reserve(size_t bytes);
  Value getPointer(Address address);

  /// An index is stored and passed as an i64.
  void store(Address address, Value value);
  Value load(Address address, Type type);

  /// Calls a C function, and returns its result unless `result` is null.
  Value call(StringRef name, Type result, ValueRange arguments);
  /// Calls a function that takes the context before `arguments`, and returns from the enclosing
  /// function if it fails. `buffers` are the memrefs that it accesses.
  void tryCall(StringRef name, ValueRange arguments, ValueRange buffers = {});
  /// Calls sennit_fail with a format that takes `values` as long long.
  Value fail(StringRef format, ValueRange values);
  /// Names the op at the builder's location in errors and in the profile, until leaveOp.
  void enterOp();
  void leaveOp();

  /// A function that takes `arguments` after the context, and so far only returns success. The
  /// builder moves to the start of its body.
  func::FuncOp createStatusFunction(const Twine &name, TypeRange arguments);
  Value getFunctionPointer(func::FuncOp function);

  /// The address of a memref's first element.
  Value getData(Value memref);
  SmallVector<Value> getSizes(Value memref);
  /// A dense memref over `data`. `sizes` has all its sizes, static ones included.
  Value createMemRef(MemRefType type, Value data, ValueRange sizes);
  /// Allocates a dense memref with `function`, which takes the arguments of sennit_scratch_array.
  Value allocateArray(StringRef function, ValueRange leadingArguments, MemRefType type,
                      ValueRange sizes);

  /// Between a memref or an index and the form that it has in the LLVM dialect.
  Value cast(Value value, Type type);

private:
  Value toNative(Value value);
  LLVM::LLVMFuncOp declareFunction(StringRef name, LLVM::LLVMFunctionType type);

  SymbolTable &symbols;
};

} // namespace mlir::sennit

#endif
