// Lists a model's C functions once, and from that list both defines and declares them.
#include "ABI/PlainInterface.h"

#include "sennit/model.h"
#include "sennit/version.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using mlir::sennit::ParameterTypes;

namespace {

enum class Kind : uint8_t { Void, Int, Size, Pointer };

/// What a function passes to its counterpart in sennit/model.h.
enum class ArgumentPassing : uint8_t { Arguments, ProgramAndArguments, ModelAndWords };

struct Declaration {
  Kind kind;
  std::string text;
};

struct PlainFunction {
  StringRef comment;
  Declaration result;
  StringRef suffix;
  std::vector<Declaration> arguments;
  StringRef callee;
  ArgumentPassing passing = ArgumentPassing::Arguments;
};

using Signatures = std::vector<sennit_signature>;

} // namespace

static std::pair<Signatures, Signatures> readSignatures(const GlobalVariable &program) {
  const auto getField = [&](size_t offset) {
    return program.getInitializer()->getAggregateElement(offset / sizeof(void *));
  };
  StringRef bytes;
  const auto *list = cast<GlobalVariable>(getField(offsetof(sennit_program, arguments)));
  if (const auto *data = dyn_cast<ConstantDataSequential>(list->getInitializer()))
    bytes = data->getRawDataValues();
  const auto takeSignatures = [&](size_t countOffset) {
    // A count is an integer cast to a pointer, and zero has been folded to null.
    const auto *count = dyn_cast<ConstantExpr>(getField(countOffset));
    Signatures signatures(count ? cast<ConstantInt>(count->getOperand(0))->getZExtValue() : 0);
    const size_t size = signatures.size() * sizeof(sennit_signature);
    copy(bytes.take_front(size), reinterpret_cast<char *>(signatures.data()));
    bytes = bytes.drop_front(size);
    return signatures;
  };
  return {takeSignatures(offsetof(sennit_program, argument_count)),
          takeSignatures(offsetof(sennit_program, result_count))};
}

/// Floats that C lacks are passed as their bit patterns.
static std::string getCType(sennit_type type) {
  if (type == SENNIT_F32 || type == SENNIT_F64)
    return type == SENNIT_F32 ? "float" : "double";
  const bool isSigned = is_contained({SENNIT_I8, SENNIT_I16, SENNIT_I32, SENNIT_I64}, type);
  return formatv("{0}int{1}_t", isSigned ? "" : "u", sennit_type_bytes(type) * 8);
}

/// Declares each tensor's data and then its dynamic sizes.
static void declareTensors(const Signatures &signatures, StringRef qualifier, StringRef prefix,
                           std::vector<Declaration> &declarations) {
  for (const auto [index, signature] : enumerate(signatures)) {
    std::string shape;
    std::vector<Declaration> sizes;
    for (const auto [dimension, size] : enumerate(ArrayRef(signature.shape, signature.rank))) {
      shape += (size.value == SENNIT_DYNAMIC ? "?" : itostr(size.value)) + "x";
      if (size.value == SENNIT_DYNAMIC)
        sizes.push_back({Kind::Size, formatv("int64_t {0}{1}_size{2}", prefix, index, dimension)});
    }
    declarations.push_back(
        {Kind::Pointer, formatv("{0}{1} *{2}{3} /* {4}{5} */", qualifier, getCType(signature.type),
                                prefix, index, shape, sennit_type_name(signature.type))});
    append_range(declarations, sizes);
  }
}

static std::vector<PlainFunction> listFunctions(const GlobalVariable &program, StringRef name,
                                                bool hasParameters) {
  const auto declarePointer = [](std::string text) {
    return Declaration{Kind::Pointer, std::move(text)};
  };
  const std::string type = (name + "_model").str();
  const Declaration status = {Kind::Int, "int "};
  const Declaration model = declarePointer(type + " *model");
  const Declaration created = declarePointer(type + " **model");

  const auto [arguments, results] = readSignatures(program);
  std::vector<Declaration> callArguments = {model};
  declareTensors(arguments, "const ", "argument", callArguments);
  std::vector<Declaration> shapesArguments = callArguments;
  declareTensors(results, "", "result", callArguments);
  for (const auto [index, result] : enumerate(results))
    if (result.rank > 0)
      shapesArguments.push_back(
          declarePointer(formatv("int64_t result{0}_shape[{1}]", index, result.rank)));

  std::vector<PlainFunction> functions;
  if (hasParameters) {
    functions.push_back(
        {"Loads the parameters from a checkpoint file or directory, and packs the weights.",
         status,
         "create",
         {created, declarePointer("const char *checkpoint")},
         "sennit_model_open",
         ArgumentPassing::ProgramAndArguments});
    functions.push_back(
        {"The same, where `find` returns a parameter's data, or NULL. It is read only "
         "during this call.",
         status,
         "create_from",
         {created,
          declarePointer("const void *(*find)(void *source, const char *name, int64_t bytes)"),
          declarePointer("void *source")},
         "sennit_model_create_from",
         ArgumentPassing::ProgramAndArguments});
  } else {
    functions.push_back({"Packs the weights.",
                         status,
                         "create",
                         {created},
                         "sennit_model_create",
                         ArgumentPassing::ProgramAndArguments});
  }
  functions.insert(
      functions.end(),
      {{"Creates a model for another thread, on the same weights. Either may be destroyed first.",
        status,
        "share",
        {created, declarePointer("const " + type + " *original")},
        "sennit_model_share"},
       {"0 restores the default, one for each CPU. Results do not depend on it.",
        status,
        "set_threads",
        {model, {Kind::Int, "int threads"}},
        "sennit_model_set_threads"},
       {"Checks the arguments' sizes, and gives the results' shapes.", status, "shapes",
        shapesArguments, "sennit_model_shapes", ArgumentPassing::ModelAndWords},
       {"Computes the results, which the caller owns and which must not overlap the arguments.",
        status, "call", callArguments, "sennit_model_call", ArgumentPassing::ModelAndWords},
       {"The message of the last failure.",
        declarePointer("const char *"),
        "error",
        {declarePointer("const " + model.text)},
        "sennit_model_error"},
       {"NULL is allowed.", {Kind::Void, "void "}, "destroy", {model}, "sennit_model_destroy"}});
  return functions;
}

static Function *defineFunction(const PlainFunction &plain, GlobalVariable &program) {
  Module &module = *program.getParent();
  IRBuilder<> builder(module.getContext());
  const auto getType = [&](const Declaration &declaration) {
    const std::array<Type *, 4> types = {builder.getVoidTy(), builder.getInt32Ty(),
                                         builder.getInt64Ty(), builder.getPtrTy()};
    return types[to_underlying(declaration.kind)];
  };
  Type *result = getType(plain.result);
  Function *function =
      Function::Create(FunctionType::get(result, map_to_vector(plain.arguments, getType), false),
                       Function::ExternalLinkage, "", module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));

  SmallVector<Value *> callArguments(make_pointer_range(function->args()));
  if (plain.passing == ArgumentPassing::ProgramAndArguments)
    callArguments.insert(callArguments.begin(), &program);
  if (plain.passing == ArgumentPassing::ModelAndWords) {
    Type *word = builder.getIntNTy(sizeof(sennit_word) * 8);
    AllocaInst *words = builder.CreateAlloca(word, builder.getInt64(callArguments.size()));
    words->setAlignment(Align::Of<sennit_word>());
    for (const auto [index, value] : enumerate(drop_begin(callArguments)))
      builder.CreateStore(value, builder.CreateConstGEP1_64(word, words, index));
    callArguments = {callArguments.front(), words};
  }
  const auto types =
      map_to_vector(callArguments, [](const Value *value) { return value->getType(); });
  Value *callResult = builder.CreateCall(
      module.getOrInsertFunction(plain.callee, FunctionType::get(result, types, false)),
      callArguments);
  builder.CreateRet(result->isVoidTy() ? nullptr : callResult);
  return function;
}

/// Percent-encodes each character that could end a comment or join its line to the next.
static std::string escapeComment(StringRef text) {
  std::string escaped;
  for (const char character : text)
    escaped += isAlnum(character) || StringRef("_.-:<> ").contains(character)
                   ? std::string(1, character)
                   : "%" + toHex(StringRef(&character, 1));
  return escaped;
}

static constexpr const char *headerStart =
    R"(/* The interface of a compiled model, written by Sennit {1}.
 *
 * Tensors are dense and row-major, and each dynamic size follows its tensor's pointer.
 * A function that returns int gives 0 on success, and otherwise {0}_error has the reason.
 * Creating sets *model even when it fails: read the error, then destroy the model.
 * One thread at a time may use a model.
{2} */
#ifndef SENNIT_COMPILED_{0}_H
#define SENNIT_COMPILED_{0}_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

typedef struct {0}_model {0}_model;

)";

static std::string writeHeader(StringRef name, ArrayRef<PlainFunction> functions,
                               const ParameterTypes &parameters) {
  std::string list =
      parameters.empty() ? "" : " *\n * The parameters, with percent-encoded names:\n";
  for (const auto &[parameter, type] : parameters)
    list += " *   \"" + escapeComment(parameter) + "\" " + escapeComment(type) + "\n";
  std::string header = formatv(headerStart, name, SENNIT_VERSION, list);
  for (const PlainFunction &function : functions) {
    const bool isLong = function.arguments.size() > 2;
    const auto texts = map_range(
        function.arguments, [](const Declaration &argument) { return StringRef(argument.text); });
    header +=
        formatv("/* {0} */\n{1}{2}_{3}({4}{5});\n\n", function.comment, function.result.text, name,
                function.suffix, isLong ? "\n    " : "", join(texts, isLong ? ",\n    " : ", "));
  }
  return header + "#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
}

Error mlir::sennit::checkInterfaceName(StringRef name) {
  if (name.empty() || !isAlpha(name.front()) || name.starts_with("sennit") ||
      !all_of(name, [](char character) { return isAlnum(character) || character == '_'; }))
    return createStringError(
        "the name '" + name +
        "' must be a C identifier that starts with a letter, and not with 'sennit'");
  return Error::success();
}

Error mlir::sennit::assignSymbolName(GlobalValue &global, StringRef name) {
  if (GlobalValue *other = global.getParent()->getNamedValue(name); other && other != &global) {
    if (!other->hasLocalLinkage())
      return createStringError("the generated code needs the symbol '" + name + "'");
    other->setName(name + ".local");
  }
  global.setName(name);
  return Error::success();
}

Expected<std::string> mlir::sennit::addPlainInterface(GlobalVariable &program, StringRef name,
                                                      const ParameterTypes &parameters) {
  const std::vector<PlainFunction> functions = listFunctions(program, name, !parameters.empty());
  for (const PlainFunction &function : functions)
    if (Error error = assignSymbolName(*defineFunction(function, program),
                                       (name + "_" + function.suffix).str()))
      return error;
  return writeHeader(name, functions, parameters);
}
