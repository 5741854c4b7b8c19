// The ops of the hfusion dialect that Sennit imports.
#ifndef SENNIT_DIALECT_HFUSION_H
#define SENNIT_DIALECT_HFUSION_H

#include "sennit/Dialect/Sennit.h"

#include "sennit/HFusionDialect.h.inc"
#define GET_OP_CLASSES
#include "sennit/HFusionOps.h.inc"

namespace mlir::hfusion {

/// Keeps the text of an attribute that only steers AscendNPU-IR's own code generation.
Attribute parseOpaqueAttribute(const Dialect &dialect, DialectAsmParser &parser);

} // namespace mlir::hfusion

#endif
