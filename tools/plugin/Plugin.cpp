// The entry points by which mlir-opt loads Sennit's dialects and passes.
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "sennit/Passes.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Sennit", LLVM_VERSION_STRING,
          [](mlir::DialectRegistry *registry) { mlir::sennit::registerSennitDialects(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Sennit", LLVM_VERSION_STRING, mlir::sennit::registerOwnPasses};
}
