// Minimal definitions of other projects' dialects, so that their files parse or get a clear error.
#ifndef SENNIT_FRONTEND_FOREIGNDIALECTS_H
#define SENNIT_FRONTEND_FOREIGNDIALECTS_H

#include "mlir/IR/Dialect.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "sennit/Dialect/HFusion.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::sennit {

/// torch-mlir's tm_tensor. Each op gets an error that says how to export the model without it.
struct TorchTensorDialect : Dialect {
  explicit TorchTensorDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<TorchTensorDialect>()) {
    allowUnknownOperations();
  }

  static StringRef getDialectNamespace() { return "tm_tensor"; }

  static std::string getErrorMessage(OperationName name) {
    const StringRef advice =
        llvm::StringSwitch<StringRef>(name.stripDialect())
            .Case("attention", "load the model with attn_implementation=\"eager\", or decompose "
                               "aten.scaled_dot_product_attention when you export it")
            .Case("scan",
                  "write cumsum as a matmul with a triangular matrix, or give the model the "
                  "attention_mask or position_ids that it computes with one")
            .Case("scatter",
                  "write index_put and scatter with torch.where, or export without a cache")
            .Default("return the op's input from the model, and do the rest in the caller");
    return ("cannot be lowered: " + advice).str();
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    static const auto reject = [](OpAsmParser &parser, OperationState &state) -> ParseResult {
      return parser.emitError(parser.getNameLoc(), getErrorMessage(state.name));
    };
    return ParseOpHook(reject);
  }
};

/// A dialect whose attributes parse as opaque text. It has no ops and no types.
template <typename Derived>
struct OpaqueAttributeDialect : Dialect {
  explicit OpaqueAttributeDialect(MLIRContext *context)
      : Dialect(Derived::getDialectNamespace(), context, TypeID::get<Derived>()) {}

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return hfusion::parseOpaqueAttribute(*this, parser);
  }
};

/// The attributes with which AscendNPU-IR describes its targets and kernels.
struct HaccDialect : OpaqueAttributeDialect<HaccDialect> {
  using OpaqueAttributeDialect::OpaqueAttributeDialect;
  static StringRef getDialectNamespace() { return "hacc"; }
};

struct HivmDialect : OpaqueAttributeDialect<HivmDialect> {
  using OpaqueAttributeDialect::OpaqueAttributeDialect;
  static StringRef getDialectNamespace() { return "hivm"; }
};

} // namespace mlir::sennit

#endif
