// Optimises, compiles and links through LLVM's C API, whose headers cost little to build.
#include "Target/MachineCode.h"

#include "sennit/generated.h"
#include "sennit/intrinsics.h"
#include "sennit/quantize.h"
#include "sennit/routing.h"
#include "sennit/steps.h"
#include "llvm-c/Core.h"
#include "llvm-c/LLJIT.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

namespace mlir::sennit {

template <typename Reference>
static auto makeUnique(Reference reference, void (*dispose)(Reference)) {
  return std::unique_ptr<std::remove_pointer_t<Reference>, void (*)(Reference)>(reference, dispose);
}

static llvm::Error convertMessageToError(char *message) {
  return llvm::createStringError(makeUnique(message, LLVMDisposeMessage).get());
}

Target Target::get(const char *triple, Isa isa) {
  llvm::Triple normalized(llvm::Triple::normalize(triple ? triple : llvm::sys::getProcessTriple()));
  // Apple's linker requires an OS version in each object. 11.0 is the first for aarch64.
  if (normalized.isMacOSX() && normalized.getOSMajorVersion() == 0)
    normalized.setOSName("macosx11.0");
  return {normalized.str(), isa};
}

llvm::Error emitObject(llvm::Module &module, const Target &target,
                       llvm::raw_pwrite_stream &object) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
  });
  // Generated code assumes the struct layout and calling convention of these two ABIs.
  const llvm::Triple triple(target.triple);
  if (!llvm::is_contained({llvm::Triple::x86_64, llvm::Triple::aarch64}, triple.getArch()) ||
      triple.isOSWindows() || triple.isX32())
    return llvm::createStringError("cannot compile for '" + target.triple +
                                   "': the targets are x86_64 and aarch64, on Linux and macOS");
  LLVMTargetRef backend = nullptr;
  char *message = nullptr;
  if (LLVMGetTargetFromTriple(target.triple.c_str(), &backend, &message))
    return convertMessageToError(message);
  const IsaInfo &isa = getIsaInfo(target.isa);
  const auto machine =
      makeUnique(LLVMCreateTargetMachine(backend, target.triple.c_str(), isa.cpu.str().c_str(),
                                         isa.features.str().c_str(), LLVMCodeGenLevelDefault,
                                         LLVMRelocPIC, LLVMCodeModelSmall),
                 LLVMDisposeTargetMachine);
  module.setTargetTriple(triple);
  LLVMSetModuleDataLayout(
      wrap(&module),
      makeUnique(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());

  // A model's layers have identical task functions, which mergefunc then merges.
  for (llvm::Function &function : module)
    if (function.hasLocalLinkage())
      function.setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  const auto options = makeUnique(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  LLVMPassBuilderOptionsSetLoopVectorization(options.get(), true);
  // Unrolling multiplies the compile time, and the hot loops are in the runtime.
  LLVMPassBuilderOptionsSetLoopUnrolling(options.get(), false);
  if (llvm::Error error = llvm::unwrap(
          LLVMRunPasses(wrap(&module), "mergefunc,default<O2>", machine.get(), options.get())))
    return error;
  // The C API can only write to memory, which copies the weights twice, or to a path.
  llvm::legacy::PassManager passes;
  if (reinterpret_cast<llvm::TargetMachine *>(machine.get())
          ->addPassesToEmitFile(passes, object, nullptr, llvm::CodeGenFileType::ObjectFile))
    return llvm::createStringError("LLVM cannot write objects for '" + target.triple + "'");
  passes.run(module);
  return llvm::Error::success();
}

/// Defines every symbol that generated code refers to, so the process need not export any.
static llvm::Error defineSymbols(LLVMOrcLLJITRef jit, llvm::ArrayRef<ExternalData> data) {
  llvm::SmallVector<LLVMOrcCSymbolMapPair> symbols;
  const auto define = [&](const char *name, auto *address) {
    symbols.push_back({LLVMOrcLLJITMangleAndIntern(jit, name),
                       {reinterpret_cast<LLVMOrcExecutorAddress>(address),
                        {LLVMJITSymbolGenericFlagsExported, 0}}});
  };
  for (const auto &[symbol, bytes] : data)
    define(symbol.c_str(), bytes.data());
#define DEFINE(function) define(#function, &(function))
  DEFINE(sennit_add_outer_products);
  DEFINE(sennit_combine);
  DEFINE(sennit_constants_array);
  DEFINE(sennit_constants_keep);
  DEFINE(sennit_constants_parameter);
  DEFINE(sennit_constants_tensors);
  DEFINE(sennit_constants_weights);
  DEFINE(sennit_dequantize);
  DEFINE(sennit_dispatch);
  DEFINE(sennit_borrow_activations);
  DEFINE(sennit_borrow_weights);
  DEFINE(sennit_borrowed_activations_bytes);
  DEFINE(sennit_borrowed_weights_bytes);
  DEFINE(sennit_enter_op);
  DEFINE(sennit_fail);
  DEFINE(sennit_matmul_packed);
  DEFINE(sennit_multiply_block);
  DEFINE(sennit_named_weights_bytes);
  DEFINE(sennit_pack_activations);
  DEFINE(sennit_pack_weights);
  DEFINE(sennit_packed_activations_bytes);
  DEFINE(sennit_packed_weights_bytes);
  DEFINE(sennit_parallel_for);
  DEFINE(sennit_parallel_shares);
  DEFINE(sennit_plan);
  DEFINE(sennit_quantize);
  DEFINE(sennit_record_intrinsic);
  DEFINE(sennit_route);
  DEFINE(sennit_scratch_array);
  DEFINE(sennit_scratch_free);
#undef DEFINE
  return llvm::unwrap(LLVMOrcJITDylibDefine(
      LLVMOrcLLJITGetMainJITDylib(jit), LLVMOrcAbsoluteSymbols(symbols.data(), symbols.size())));
}

void LoadedObject::Dispose::operator()(LLVMOrcLLJITRef jit) const {
  LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
}

llvm::Expected<const void *> LoadedObject::load(std::unique_ptr<llvm::MemoryBuffer> object,
                                                llvm::ArrayRef<ExternalData> data,
                                                const std::string &symbol) {
  LLVMOrcLLJITRef created = nullptr;
  if (llvm::Error error = llvm::unwrap(LLVMOrcCreateLLJIT(&created, nullptr)))
    return error;
  jit.reset(created);
  // The session would print the cause of a failed link, and the lookup gives only its effect.
  LLVMOrcExecutionSessionSetErrorReporter(
      LLVMOrcLLJITGetExecutionSession(created),
      [](void *text, LLVMErrorRef error) {
        *static_cast<std::string *>(text) = toString(llvm::unwrap(error));
      },
      &linkError);
  if (llvm::Error error = defineSymbols(created, data))
    return error;
  if (llvm::Error error = llvm::unwrap(LLVMOrcLLJITAddObjectFile(
          created, LLVMOrcLLJITGetMainJITDylib(created), wrap(object.release()))))
    return error;
  LLVMOrcExecutorAddress address = 0;
  if (llvm::Error error = llvm::unwrap(LLVMOrcLLJITLookup(created, &address, symbol.c_str())))
    return llvm::createStringError("cannot link: " + linkError + " " + toString(std::move(error)));
  return llvm::bit_cast<const void *>(address);
}

} // namespace mlir::sennit
