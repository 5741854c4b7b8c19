// The compiler's C API: reads a model, runs the pipeline, and loads or writes the object.
#include "sennit/compiler.h"

#include "ABI/NativeBuilder.h"
#include "ABI/PlainInterface.h"
#include "Analysis/Conventions.h"
#include "Conversion/Tosa/Pipeline.h"
#include "Target/LargeConstants.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "sennit/Passes.h"
#include "sennit/Source.h"
#include "sennit/intrinsics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::sennit;

struct sennit_jit {
  std::unique_ptr<MLIRContext> constantsOwner;
  LoadedObject object;
  const sennit_program *program = nullptr;
};

namespace {

/// A model in LLVM IR, which only declares its large constants.
struct Translation {
  std::unique_ptr<MLIRContext> constantsOwner;
  std::vector<ExternalData> constants;
  std::unique_ptr<llvm::LLVMContext> context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> module;
  std::string symbol;
  std::string header;
};

struct CompileRequest {
  Target target;
  const char *symbol = nullptr;
  bool clonesForEachIsa = false;
  const char *interfaceName = nullptr; ///< Adds the plain-pointer functions and their header.
};

} // namespace

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readModel(const sennit_compile_options &options, Resources &resources) {
  const StringRef path = options.path ? options.path : "<text>";
  if (options.text)
    return prepareSource(llvm::MemoryBuffer::getMemBuffer(options.text, path));
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return llvm::createStringError(file.getError(),
                                   "cannot read " + path + ": " + file.getError().message());
  // The resources of bytecode point into its buffer, and a JIT program reads them after the file
  // may have changed.
  if (isBytecode(**file))
    *file =
        llvm::MemoryBuffer::getMemBufferCopy((*file)->getBuffer(), (*file)->getBufferIdentifier());
  return prepareSource(takeResources(std::move(*file), resources));
}

/// Leaves the entry as the only public function, and returns its name.
static llvm::Expected<std::string> selectEntry(ModuleOp module, StringRef path, const char *entry) {
  SmallVector<func::FuncOp> candidates;
  SmallVector<std::string> names;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    names.push_back(("@" + function.getName()).str());
    if (entry ? function.getName() == entry : function.isPublic())
      candidates.push_back(function);
    function.setPrivate();
  }
  if (candidates.size() == 1) {
    candidates.front().setPublic();
    return candidates.front().getName().str();
  }
  std::string reason = candidates.empty() ? "no public function" : "several public functions";
  if (entry)
    reason = std::string("no function @") + entry;
  const std::string choices =
      names.empty() ? "" : "; choose an entry from " + llvm::join(names, ", ");
  return llvm::createStringError(path + " has " + reason + choices);
}

/// Maps the name of each parameter to its type.
static ParameterTypes listParameters(ModuleOp module) {
  ParameterTypes parameters;
  module.walk([&](ParameterOp parameter) {
    parameters[parameter.getKey().str()] = llvm::to_string(parameter.getType());
  });
  return parameters;
}

static llvm::Error addEntryPoints(Translation &translation, StringRef entry,
                                  const ParameterTypes &parameters, const CompileRequest &request) {
  llvm::Module &module = *translation.module;
  llvm::GlobalVariable *program = module.getNamedGlobal((entry + programSuffix).str());
  // The objects of several models may be linked together.
  for (llvm::GlobalObject &global : module.global_objects())
    if (&global != program && !global.isDeclaration() && !global.hasLocalLinkage())
      global.setLinkage(llvm::GlobalValue::InternalLinkage);
  if (request.symbol)
    if (llvm::Error error = assignSymbolName(*program, request.symbol))
      return error;
  translation.symbol = program->getName();
  if (request.clonesForEachIsa)
    cloneForTargets(*module.getFunction((entry + callSuffix).str()),
                    llvm::Triple(request.target.triple));
  if (request.interfaceName)
    return addPlainInterface(*program, request.interfaceName, parameters)
        .moveInto(translation.header);
  return llvm::Error::success();
}

/// Code with `intrinsics` is compiled only for their ISA, which the target architecture must have.
static llvm::Error restrictToIntrinsics(CompileRequest &request, uint64_t intrinsics) {
  const llvm::Triple triple(request.target.triple);
  for (unsigned index = 0; index < SENNIT_INTRINSIC_COUNT; ++index) {
    if (!(intrinsics >> index & 1))
      continue;
    const sennit_intrinsic_traits *traits = sennit_describe_intrinsic(sennit_intrinsic(index));
    const std::optional<Isa> isa = parseIsa(traits->isa);
    if (!isa || getIsaInfo(*isa).architecture != triple.getArch())
      return llvm::createStringError(
          Twine("the model's schedule pins it to ") + traits->name + ", which " +
          triple.getArchName() + " lacks" +
          (isa == Isa::Sme2 ? "; compile it for aarch64, or run it with --emulate sme2" : ""));
    request.clonesForEachIsa = false;
  }
  return llvm::Error::success();
}

static llvm::Expected<Translation> compile(const sennit_compile_options &options,
                                           CompileRequest request) {
  Resources resources;
  auto model = readModel(options, resources);
  if (!model)
    return model.takeError();
  const std::string path = (*model)->getBufferIdentifier().str();
  const auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*model), SMLoc());

  registerPasses();
  DialectRegistry registry;
  registerDialects(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  Translation translation = {
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED)};
  MLIRContext &context = *translation.constantsOwner;
  context.printOpOnDiagnostic(false);
  // The clones of an op all report the same error.
  SmallVector<std::string> errors;
  const ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    const std::string error =
        formatLocation(diagnostic.getLocation(), path) + ": error: " + diagnostic.str();
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && !llvm::is_contained(errors, error))
      errors.push_back(error);
  });
  const auto takeErrors = [&] { return llvm::createStringError(llvm::join(errors, "\n")); };

  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(sources, ParserConfig(&context, /*verifyAfterParse=*/false));
  if (!module)
    return takeErrors();
  hideTosaZeroSizes(*module);
  if (failed(verify(*module)))
    return takeErrors();
  restoreResources(&context, std::move(resources));
  unwrapNestedModule(*module);
  llvm::Expected<std::string> entry = selectEntry(*module, path, options.entry);
  if (!entry)
    return entry.takeError();
  PassManager deadSymbolPasses(&context, ModuleOp::getOperationName());
  deadSymbolPasses.addPass(createSymbolDCEPass());
  if (failed(deadSymbolPasses.run(*module)))
    return takeErrors();
  const ParameterTypes parameters = listParameters(*module);
  PassManager manager(&context, ModuleOp::getOperationName());
  buildPipeline(manager,
                {options.reference, options.core_op ? MapMode::CoreOp : MapMode::MacroInstruction,
                 /*rows=*/0, /*columns=*/0, options.weights ? options.weights : "",
                 options.schedule ? options.schedule : ""});
  if (failed(manager.run(*module)))
    return takeErrors();
  if (llvm::Error error = restrictToIntrinsics(request, getIntrinsics(*module)))
    return error;

  translation.constants = detachConstants(*module);
  translation.module = translateModuleToLLVMIR(*module, *translation.context, path);
  if (!translation.module)
    return takeErrors();
  if (llvm::Error error = addEntryPoints(translation, *entry, parameters, request))
    return error;
  return translation;
}

static sennit_status reportError(sennit_context *context, llvm::Error error) {
  sennit_status status = SENNIT_OK;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &info) {
    const bool isSystem = info.convertToErrorCode().category() == std::generic_category();
    status = sennit_fail(context, isSystem ? SENNIT_IO_ERROR : SENNIT_INVALID_ARGUMENT, "%s",
                         info.message().c_str());
  });
  return status;
}

sennit_status sennit_jit_create(sennit_context *context, const sennit_compile_options *options,
                                sennit_jit **jit) {
  *jit = nullptr;
  const std::optional<Isa> isa = parseIsa(sennit_context_isa(context));
  if (!isa)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the compiler has no target for the instruction set %s",
                       sennit_context_isa(context));
  const Target host = Target::get(nullptr, *isa);
  llvm::Expected<Translation> translation = compile(*options, {host, "sennit_jit_entry"});
  if (!translation)
    return reportError(context, translation.takeError());
  SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  if (llvm::Error error = emitObject(*translation->module, host, stream))
    return reportError(context, std::move(error));
  auto newJit = std::make_unique<sennit_jit>();
  if (!translation->constants.empty())
    newJit->constantsOwner = std::move(translation->constantsOwner);
  llvm::Expected<const void *> program =
      newJit->object.load(std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(object)),
                          translation->constants, translation->symbol);
  if (!program)
    return reportError(context, program.takeError());
  newJit->program = static_cast<const sennit_program *>(*program);
  *jit = newJit.release();
  return SENNIT_OK;
}

const sennit_program *sennit_jit_program(const sennit_jit *jit) { return jit->program; }

void sennit_jit_destroy(sennit_jit *jit) { delete jit; }

/// Replaces llvm::writeToOutput, which cannot seek and aborts when the disk is full.
static llvm::Error writeFile(StringRef path,
                             function_ref<llvm::Error(llvm::raw_pwrite_stream &)> write) {
  if (llvm::sys::fs::exists(path) && !llvm::sys::fs::is_regular_file(path))
    return llvm::createStringError(std::errc::invalid_argument, "%s is not a regular file",
                                   path.str().c_str());
  auto file = llvm::sys::fs::TempFile::create(path + ".%%%%%%");
  if (!file)
    return llvm::createFileError(path, file.takeError());
  llvm::raw_fd_ostream stream(file->FD, /*shouldClose=*/false);
  llvm::Error error = write(stream);
  stream.flush();
  if (!error && stream.has_error())
    error = llvm::createFileError(path, stream.error());
  stream.clear_error();
  return error ? joinErrors(std::move(error), file->discard()) : file->keep(path);
}

static llvm::Error writeObject(const sennit_compile_options &options, const CompileRequest &request,
                               const char *object, const char *header) {
  llvm::Expected<Translation> translation = compile(options, request);
  if (!translation)
    return translation.takeError();
  embedConstants(*translation->module, translation->constants);
  translation->constantsOwner.reset();
  llvm::Error error = writeFile(object, [&](llvm::raw_pwrite_stream &stream) {
    return emitObject(*translation->module, request.target, stream);
  });
  if (error || !header)
    return error;
  return writeFile(header, [&](raw_ostream &stream) {
    stream << translation->header;
    return llvm::Error::success();
  });
}

sennit_status sennit_compile_object(sennit_context *context, const sennit_compile_options *options,
                                    const char *triple, const char *symbol, const char *output) {
  const CompileRequest request = {Target::get(triple), symbol, /*clonesForEachIsa=*/true};
  return reportError(context, writeObject(*options, request, output, nullptr));
}

sennit_status sennit_compile_model(sennit_context *context, const sennit_compile_options *options,
                                   const sennit_model_files *files) {
  if (llvm::Error error = checkInterfaceName(files->name))
    return reportError(context, std::move(error));
  const std::string symbol = (files->name + programSuffix).str();
  const CompileRequest request = {Target::get(files->triple), symbol.c_str(),
                                  /*clonesForEachIsa=*/true, files->name};
  return reportError(context, writeObject(*options, request, files->object, files->header));
}
