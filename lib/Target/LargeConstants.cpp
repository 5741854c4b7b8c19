// Extracts large resources from MLIR text, and large globals from the LLVM dialect.
#include "Target/LargeConstants.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "sennit/Dialect/Operands.h"
#include "llvm/IR/Constants.h"

#include <sys/mman.h>

namespace mlir::sennit {

static constexpr size_t minBytes = 1024;
static constexpr size_t alignment = 64;

/// Returns nullopt if `digits` are not pairs of hexadecimal digits.
static std::optional<AsmResourceBlob> decodeHex(StringRef digits) {
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(digits.size() / 2, alignment);
  unsigned combinedBits = 0;
  const char *next = digits.data();
  for (char &byte : blob.getMutableData()) {
    const unsigned value = llvm::hexDigitValue(next[0]) << 4 | llvm::hexDigitValue(next[1]);
    byte = char(value);
    combinedBits |= value;
    next += 2;
  }
  return combinedBits <= UINT8_MAX && next == digits.end() ? std::optional(std::move(blob))
                                                           : std::nullopt;
}

/// Decodes a line such as `key: "0x04000000FF..",`, and returns the digits after its alignment.
static StringRef takeResource(StringRef line, Resources &resources) {
  auto [key, digits] = line.trim().split(": \"0x");
  digits.consume_back(",");
  const auto isIdentifierCharacter = [](char character) {
    return llvm::isAlnum(character) || strchr("_$.", character);
  };
  if (!digits.consume_back("\"") || digits.size() < 2 * minBytes ||
      !llvm::all_of(key, isIdentifierCharacter))
    return {};
  digits = digits.drop_front(2 * sizeof(uint32_t));
  std::optional<AsmResourceBlob> blob = decodeHex(digits);
  if (!blob)
    return {};
  resources.emplace_back(key, std::move(*blob));
  return digits;
}

/// MemoryBuffer::dontNeedIfMmap goes through posix_madvise, which glibc ignores.
static void releasePages(const llvm::MemoryBuffer &source) {
  if (source.getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    (void)madvise(const_cast<char *>(source.getBufferStart()), source.getBufferSize(),
                  MADV_DONTNEED);
}

std::unique_ptr<llvm::MemoryBuffer> takeResources(std::unique_ptr<llvm::MemoryBuffer> source,
                                                  Resources &resources) {
  if (isBytecode(*source))
    return source;
  static constexpr StringRef sectionOpeners[] = {"{-#", "dialect_resources: {", "builtin: {"};
  ArrayRef<StringRef> remainingOpeners = sectionOpeners;
  std::string text;
  const char *copiedEnd = source->getBufferStart();
  for (const StringRef line : llvm::split(source->getBuffer(), '\n')) {
    if (!remainingOpeners.empty()) {
      remainingOpeners =
          line.trim() == remainingOpeners.front() ? remainingOpeners.drop_front() : sectionOpeners;
    } else if (line.trim().starts_with("}")) {
      break;
    } else if (const StringRef digits = takeResource(line, resources); !digits.empty()) {
      text.append(copiedEnd, digits.begin());
      copiedEnd = digits.end();
      releasePages(*source);
    }
  }
  if (resources.empty())
    return source;
  text.append(copiedEnd, source->getBufferEnd());
  return llvm::MemoryBuffer::getMemBufferCopy(text, source->getBufferIdentifier());
}

void restoreResources(MLIRContext *context, Resources resources) {
  DialectResourceBlobManager &manager =
      DenseResourceElementsHandle::getManagerInterface(context).getBlobManager();
  for (auto &[key, blob] : resources)
    if (DialectResourceBlobManager::BlobEntry *entry = manager.lookup(key))
      entry->setBlob(std::move(blob));
}

/// Empty unless the attribute stores its elements in their in-memory layout.
static ArrayRef<char> getBytes(Attribute value, uint64_t &elementBytes) {
  ArrayRef<char> bytes;
  if (const auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(value))
    bytes = dense.getRawData();
  else if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  else
    return {};
  const auto elements = cast<ElementsAttr>(value);
  elementBytes = sennit_type_bytes(getStorageType(elements.getElementType()));
  return bytes.size() == elements.getNumElements() * elementBytes ? bytes : ArrayRef<char>();
}

std::vector<ExternalData> detachConstants(ModuleOp module) {
  std::vector<ExternalData> constants;
  for (LLVM::GlobalOp global : module.getOps<LLVM::GlobalOp>()) {
    uint64_t elementBytes = 1;
    const ArrayRef<char> bytes = getBytes(global.getValueOrNull(), elementBytes);
    if (bytes.size() < minBytes || !isAddrAligned(llvm::Align(elementBytes), bytes.data()))
      continue;
    constants.push_back({global.getSymName().str(), StringRef(bytes.data(), bytes.size())});
    global.removeValueAttr();
    global.setGlobalType(
        LLVM::LLVMArrayType::get(IntegerType::get(module.getContext(), 8), bytes.size()));
    global.setLinkage(LLVM::Linkage::External);
    global.setAlignment(elementBytes);
  }
  return constants;
}

void embedConstants(llvm::Module &module, ArrayRef<ExternalData> constants) {
  for (const auto &[symbol, bytes] : constants) {
    llvm::GlobalVariable *global = module.getNamedGlobal(symbol);
    global->setInitializer(
        llvm::ConstantDataArray::getString(module.getContext(), bytes, /*AddNull=*/false));
    global->setLinkage(llvm::GlobalValue::PrivateLinkage);
    global->setAlignment(llvm::Align(alignment));
  }
}

} // namespace mlir::sennit
