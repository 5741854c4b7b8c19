// The isa dialect, whose ops a schedule pins to one instruction set.
#ifndef SENNIT_ISA_H
#define SENNIT_ISA_H

#include "sennit/Dialect/Sennit.h"
#include "sennit/intrinsics.h"

#include "sennit/IsaDialect.h.inc"
#define GET_OP_CLASSES
#include "sennit/IsaOps.h.inc"

namespace mlir::sennit {

std::optional<sennit_intrinsic> findIntrinsic(StringRef name);

/// Fails, with a list of the intrinsics, if none has this name.
LogicalResult verifyIntrinsic(Operation *op, StringRef name);

/// Makes the transform.sennit ops part of the transform dialect.
void registerTransformOps(DialectRegistry &registry);

} // namespace mlir::sennit

#endif
