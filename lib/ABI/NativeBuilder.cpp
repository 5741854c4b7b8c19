// Builds C structs, strings and calls in the LLVM dialect, beside ops that are not yet lowered.
#include "ABI/NativeBuilder.h"

#include "Analysis/Conventions.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "sennit/Passes.h"
#include "llvm/Support/xxhash.h"

namespace mlir::sennit {

std::string formatLocation(Location location, StringRef fallback) {
  const auto fileLocation = location->findInstanceOf<FileLineColLoc>();
  if (!fileLocation)
    return fallback.str();
  return (fileLocation.getFilename().getValue() + ":" + Twine(fileLocation.getLine()) + ":" +
          Twine(fileLocation.getColumn()))
      .str();
}

LLVM::GlobalOp NativeBuilder::getGlobal(StringRef kind, StringRef bytes, size_t alignment) {
  const std::string name =
      ("sennit." + kind + "." + llvm::utohexstr(llvm::xxh3_64bits(bytes))).str();
  const StringAttr value = getStringAttr(bytes);
  if (auto existing = symbols.lookup<LLVM::GlobalOp>(name);
      existing && existing.getValue() == value)
    return existing;
  OpBuilder detached(getContext());
  auto global = LLVM::GlobalOp::create(
      detached, getLoc(), LLVM::LLVMArrayType::get(getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, name, value, alignment);
  symbols.insert(global);
  return global;
}

Value NativeBuilder::getString(const Twine &text) {
  return LLVM::AddressOfOp::create(*this, getGlobal("text", text.str() + '\0', 1));
}

Value NativeBuilder::getOrAddPointerArgument(StringRef attribute) {
  auto function = getBlock()->getParent()->getParentOfType<func::FuncOp>();
  for (const BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), attribute))
      return argument;
  (void)function.insertArgument(0, getPointerType(),
                                getDictionaryAttr(getNamedAttr(attribute, getUnitAttr())),
                                function.getLoc());
  return function.getArgument(0);
}

Value NativeBuilder::getRuntimeContext() { return getOrAddPointerArgument(contextAttribute); }

Address NativeBuilder::reserve(Type type) {
  Operation *scope = getBlock()->getParentOp();
  while (!isa<func::FuncOp, scf::ForallOp>(scope))
    scope = scope->getParentOp();
  const InsertionGuard guard(*this);
  setInsertionPointToStart(&scope->getRegion(0).front());
  return {LLVM::AllocaOp::create(*this, getPointerType(), type, getConstant(1), alignof(int64_t))};
}

Address NativeBuilder::reserve(size_t bytes) {
  const Address address = reserve(LLVM::LLVMArrayType::get(getI8Type(), bytes));
  LLVM::MemsetOp::create(*this, address.base, getConstant(int8_t(0)), getConstant(bytes),
                         /*isVolatile=*/false);
  return address;
}

Value NativeBuilder::getPointer(Address address) {
  if (address.offset == 0)
    return address.base;
  return LLVM::GEPOp::create(*this, getPointerType(), getI8Type(), address.base,
                             ArrayRef<LLVM::GEPArg>{int32_t(address.offset)});
}

Value NativeBuilder::toNative(Value value) {
  return value.getType().isIndex() ? createOrFold<arith::IndexCastOp>(getI64Type(), value) : value;
}

void NativeBuilder::store(Address address, Value value) {
  LLVM::StoreOp::create(*this, toNative(value), getPointer(address));
}

Value NativeBuilder::load(Address address, Type type) {
  if (type.isIndex())
    return arith::IndexCastOp::create(*this, type, load(address, getI64Type()));
  return LLVM::LoadOp::create(*this, type, getPointer(address));
}

LLVM::LLVMFuncOp NativeBuilder::declareFunction(StringRef name, LLVM::LLVMFunctionType type) {
  if (auto existing = symbols.lookup<LLVM::LLVMFuncOp>(name))
    return existing;
  OpBuilder detached(getContext());
  auto function = LLVM::LLVMFuncOp::create(detached, getUnknownLoc(), name, type);
  symbols.insert(function);
  return function;
}

Value NativeBuilder::call(StringRef name, Type result, ValueRange arguments) {
  const auto nativeArguments =
      llvm::map_to_vector(arguments, [&](Value value) { return toNative(value); });
  const auto type =
      LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(getContext()),
                                  llvm::to_vector(ValueRange(nativeArguments).getTypes()));
  auto op = LLVM::CallOp::create(*this, declareFunction(name, type), nativeArguments);
  return result ? op.getResult() : Value();
}

void NativeBuilder::tryCall(StringRef name, ValueRange arguments, ValueRange buffers) {
  SmallVector<Value> allArguments = {getRuntimeContext()};
  llvm::append_range(allArguments, arguments);
  TryOp::create(*this, call(name, getI32Type(), allArguments), buffers);
}

Value NativeBuilder::fail(StringRef format, ValueRange values) {
  SmallVector<Value> arguments = {getRuntimeContext(), getConstant(SENNIT_INVALID_ARGUMENT),
                                  getString(format)};
  const auto type = LLVM::LLVMFunctionType::get(
      getI32Type(), llvm::to_vector(ValueRange(arguments).getTypes()), /*isVarArg=*/true);
  for (const Value value : values)
    arguments.push_back(toNative(value));
  return LLVM::CallOp::create(*this, declareFunction("sennit_fail", type), arguments).getResult();
}

void NativeBuilder::enterOp() {
  call("sennit_enter_op", Type(),
       {getRuntimeContext(), getString(formatLocation(getLoc(), "unknown location"))});
}

void NativeBuilder::leaveOp() { call("sennit_enter_op", Type(), {getRuntimeContext(), getNull()}); }

func::FuncOp NativeBuilder::createStatusFunction(const Twine &name, TypeRange arguments) {
  clearInsertionPoint();
  auto function = func::FuncOp::create(*this, name.str(), getFunctionType(arguments, getI32Type()));
  function.setPrivate();
  function->setAttr("llvm.linkage", LLVM::LinkageAttr::get(getContext(), LLVM::Linkage::Internal));
  symbols.insert(function);
  setInsertionPointToStart(function.addEntryBlock());
  func::ReturnOp::create(*this, getConstant(SENNIT_OK));
  setInsertionPointToStart(&function.front());
  getRuntimeContext();
  return function;
}

Value NativeBuilder::getFunctionPointer(func::FuncOp function) {
  return cast(func::ConstantOp::create(*this, function.getFunctionType(), function.getName()),
              getPointerType());
}

Value NativeBuilder::cast(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

static int64_t getElementBytes(MemRefType type) {
  const Type element = type.getElementType();
  if (element.isIndex())
    return sizeof(int64_t);
  return int64_t(llvm::PowerOf2Ceil(llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)));
}

Value NativeBuilder::getData(Value memref) {
  const auto type = llvm::cast<MemRefType>(memref.getType());
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(*this, memref);
  if (!type.getLayout().isIdentity()) {
    const Value offset = memref::ExtractStridedMetadataOp::create(*this, memref).getOffset();
    const Value bytes = getIndex(getElementBytes(type));
    address = arith::AddIOp::create(*this, address, arith::MulIOp::create(*this, offset, bytes));
  }
  return LLVM::IntToPtrOp::create(*this, getPointerType(), toNative(address));
}

SmallVector<Value> NativeBuilder::getSizes(Value memref) {
  return toValues(memref::getMixedSizes(*this, getLoc(), memref));
}

Value NativeBuilder::createMemRef(MemRefType type, Value data, ValueRange sizes) {
  const Location location = getLoc();
  const LLVMTypeConverter converter(getContext());
  auto descriptor = MemRefDescriptor::poison(*this, location, converter.convertType(type));
  descriptor.setAllocatedPtr(*this, location, data);
  descriptor.setAlignedPtr(*this, location, data);
  descriptor.setConstantOffset(*this, location, 0);
  Value stride = getIndex(1);
  for (const unsigned dimension : llvm::reverse(llvm::seq(unsigned(sizes.size())))) {
    descriptor.setSize(*this, location, dimension, toNative(sizes[dimension]));
    descriptor.setStride(*this, location, dimension, toNative(stride));
    stride = createOrFold<arith::MulIOp>(stride, sizes[dimension]);
  }
  return cast(descriptor, type);
}

Value NativeBuilder::allocateArray(StringRef function, ValueRange leadingArguments, MemRefType type,
                                   ValueRange sizes) {
  const Address shape = reserve(LLVM::LLVMArrayType::get(getI64Type(), sizes.size()));
  for (const auto [dimension, size] : llvm::enumerate(sizes))
    store(shape + (dimension * sizeof(int64_t)), size);
  const Address data = reserve(getPointerType());
  SmallVector<Value> arguments = leadingArguments;
  arguments.append(
      {getConstant(getElementBytes(type)), getConstant(type.getRank()), shape.base, data.base});
  tryCall(function, arguments);
  return createMemRef(type, load(data, getPointerType()), sizes);
}

} // namespace mlir::sennit
