// Keeps a model's weights out of the parser and out of LLVM, each of which would copy them.
#ifndef SENNIT_LIB_LARGECONSTANTS_H
#define SENNIT_LIB_LARGECONSTANTS_H

#include "Target/MachineCode.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::sennit {

using Resources = std::vector<std::pair<std::string, AsmResourceBlob>>;

/// Decodes the large resources of a text as MLIR prints it, and returns the text with them empty.
/// The text is twice their size, and the pages that have been read are released.
std::unique_ptr<llvm::MemoryBuffer> takeResources(std::unique_ptr<llvm::MemoryBuffer> source,
                                                  Resources &resources);

/// Attaches the decoded `resources` to `context`, after the text is parsed.
void restoreResources(MLIRContext *context, Resources resources);

/// Turns each large global of the LLVM dialect into a declaration of bytes, which the MLIR context
/// still owns.
std::vector<ExternalData> detachConstants(ModuleOp module);

/// Defines those globals again.
void embedConstants(llvm::Module &module, ArrayRef<ExternalData> constants);

} // namespace mlir::sennit

#endif
