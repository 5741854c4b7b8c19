// The plain-pointer functions of a model that is compiled ahead of time, and their C header.
#ifndef SENNIT_ABI_PLAININTERFACE_H
#define SENNIT_ABI_PLAININTERFACE_H

#include "llvm/IR/GlobalVariable.h"
#include "llvm/Support/Error.h"

#include <map>

namespace mlir::sennit {

/// The text of each parameter's type, by its name.
using ParameterTypes = std::map<std::string, std::string>;

/// Fails unless `name` can start the names in a C header.
llvm::Error checkInterfaceName(llvm::StringRef name);

/// Renames `global`, and any local symbol that already has that name.
llvm::Error assignSymbolName(llvm::GlobalValue &global, llvm::StringRef name);

/// Defines `<name>_create` and the rest over a sennit_program, and returns their header.
llvm::Expected<std::string> addPlainInterface(llvm::GlobalVariable &program, llvm::StringRef name,
                                              const ParameterTypes &parameters);

} // namespace mlir::sennit

#endif
