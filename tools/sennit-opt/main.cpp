// sennit-opt: mlir-opt with Sennit's dialects and passes.
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "sennit/Passes.h"
#include "sennit/Source.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/InitLLVM.h"

static int reportError(llvm::Error error) {
  if (!error)
    return EXIT_SUCCESS;
  llvm::errs() << toString(std::move(error)) << '\n';
  return EXIT_FAILURE;
}

int main(int argc, char **argv) {
  const llvm::InitLLVM initialization(argc, argv);
  mlir::sennit::registerPasses();
  mlir::DialectRegistry registry;
  mlir::sennit::registerDialects(registry);
  const auto [inputPath, outputPath] =
      mlir::registerAndParseCLIOptions(argc, argv, "Sennit's optimizer\n", registry);
  const auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, inputPath, outputPath, registry));

  std::string error;
  auto input = mlir::openInputFile(inputPath, &error);
  if (!input)
    return reportError(llvm::createStringError(error));
  auto source = mlir::sennit::prepareSource(std::move(input));
  if (!source)
    return reportError(source.takeError());
  // The output is replaced only once the passes have succeeded.
  std::string result;
  llvm::raw_string_ostream stream(result);
  if (failed(mlir::MlirOptMain(stream, std::move(*source), registry, config)))
    return EXIT_FAILURE;
  return reportError(llvm::writeToOutput(outputPath, [&](llvm::raw_ostream &output) {
    output << result;
    return llvm::Error::success();
  }));
}
