// Normalizes a source file before and after MLIR's parser reads it.
#ifndef SENNIT_SOURCE_H
#define SENNIT_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::sennit {

/// Drops the UTF-8 byte order mark, and adds the result type that `bufferization.to_tensor` lacks
/// in MLIR 19's syntax. Rejects UTF-16, and nesting deep enough to overflow the parser's stack.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(std::unique_ptr<llvm::MemoryBuffer> source);

/// While the only op in `module` is another module, replaces that op by its contents.
void unwrapNestedModule(ModuleOp module);

} // namespace mlir::sennit

#endif
