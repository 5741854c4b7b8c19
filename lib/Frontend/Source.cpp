// Scans MLIR text before the parser does, and unwraps the parsed module.
#include "sennit/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

/// The parser and several passes recurse at each level.
static constexpr size_t maxNestingDepth = 256;

/// Drops the rest of a string literal, whose opening quote has been consumed.
static StringRef skipString(StringRef text) {
  const auto isSpecial = [](char character) { return character == '"' || character == '\\'; };
  text = text.drop_until(isSpecial);
  while (text.starts_with("\\"))
    text = text.substr(2).drop_until(isSpecial);
  return text.substr(1);
}

/// Drops one string literal, comment, operator or character, and updates the bracket depth.
static void skipToken(StringRef &text, size_t &depth) {
  if (text.consume_front("\"")) {
    text = skipString(text);
  } else if (text.consume_front("//")) {
    text = text.substr(text.find_first_of("\r\n"));
  } else if (!text.consume_front("->") && !text.consume_front("<=")) {
    depth += is_contained({'(', '[', '{', '<'}, text.front());
    depth -= depth > 0 && is_contained({')', ']', '}', '>'}, text.front());
    text = text.drop_front();
  }
}

/// Advances `rest` past the operand and memref type of a `bufferization.to_tensor`, and returns the
/// result type to insert there. Returns an empty string if the op has one.
static std::string inferTensorType(StringRef &rest) {
  size_t depth = 0;
  while (!rest.empty() && (depth > 0 || rest.front() != ':'))
    skipToken(rest, depth);
  rest = rest.substr(1).ltrim();
  if (!rest.consume_front("memref<"))
    return {};
  const StringRef shapeAndElement = rest.substr(0, rest.find_first_of(",>"));
  for (depth = 1; !rest.empty() && depth > 0;)
    skipToken(rest, depth);
  const StringRef nextWord = rest.ltrim().take_while(
      [](char character) { return isAlnum(character) || character == '.' || character == '_'; });
  return nextWord == "to" ? "" : (" to tensor<" + shapeAndElement + ">").str();
}

Expected<std::unique_ptr<MemoryBuffer>>
mlir::sennit::prepareSource(std::unique_ptr<MemoryBuffer> source) {
  if (isBytecode(*source))
    return source;
  const StringRef name = source->getBufferIdentifier();
  const StringRef original = source->getBuffer();
  if (original.starts_with("\xFF\xFE") || original.starts_with("\xFE\xFF"))
    return createStringError(name + " is in UTF-16: save it as UTF-8");

  StringRef rest = original;
  rest.consume_front("\xEF\xBB\xBF");
  // The result is `prefix` followed by `suffix`, the part of the original after the last edit.
  std::string prefix;
  StringRef suffix = rest;
  size_t unscannedSize = SIZE_MAX;
  for (size_t depth = 0; !rest.empty();) {
    if (rest.size() < unscannedSize && rest.starts_with("bufferization.to_tensor ")) {
      StringRef afterType = rest;
      if (const std::string type = inferTensorType(afterType); !type.empty()) {
        prefix += suffix.drop_back(afterType.size()).str() + type;
        suffix = afterType;
      }
      unscannedSize = afterType.size() + 1;
    }
    skipToken(rest, depth);
    if (depth > maxNestingDepth)
      return createStringError(name + ":" + Twine(original.drop_back(rest.size()).count('\n') + 1) +
                               ": error: brackets nest more than " + Twine(maxNestingDepth) +
                               " deep");
  }
  if (suffix.size() == original.size())
    return source;
  return MemoryBuffer::getMemBufferCopy(prefix.append(suffix), name);
}

void mlir::sennit::unwrapNestedModule(ModuleOp module) {
  Block &body = *module.getBody();
  while (hasSingleElement(body) && isa<ModuleOp>(body.front())) {
    auto nested = cast<ModuleOp>(body.front());
    body.getOperations().splice(body.end(), nested.getBody()->getOperations());
    nested.erase();
  }
}
