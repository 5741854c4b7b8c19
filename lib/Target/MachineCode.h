// Compiles LLVM IR to an object, and links an object into this process.
#ifndef SENNIT_LIB_MACHINECODE_H
#define SENNIT_LIB_MACHINECODE_H

#include "Target/Isa.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

struct LLVMOrcOpaqueLLJIT;

namespace mlir::sennit {

struct Target {
  std::string triple;
  Isa isa;

  /// A null `triple` stands for the host's.
  static Target get(const char *triple, Isa isa = Isa::Portable);
};

/// Clones `entry`, whose first argument is a context, and its callees, once for each instruction
/// set that extends the baseline of `triple`. Its uses get a dispatcher on the context's ISA.
void cloneForTargets(llvm::Function &entry, const llvm::Triple &triple);

/// Optimises `module` and compiles it to a position-independent object.
llvm::Error emitObject(llvm::Module &module, const Target &target, llvm::raw_pwrite_stream &object);

/// The bytes of a global that a module only declares.
struct ExternalData {
  std::string symbol;
  llvm::StringRef bytes;
};

/// An object that is linked into this process, against the process's runtime.
class LoadedObject {
public:
  /// Returns the address of `symbol`, which stays valid as long as this and `data` do.
  llvm::Expected<const void *> load(std::unique_ptr<llvm::MemoryBuffer> object,
                                    llvm::ArrayRef<ExternalData> data, const std::string &symbol);

private:
  struct Dispose {
    void operator()(LLVMOrcOpaqueLLJIT *jit) const;
  };
  std::string linkError;
  std::unique_ptr<LLVMOrcOpaqueLLJIT, Dispose> jit;
};

} // namespace mlir::sennit

#endif
