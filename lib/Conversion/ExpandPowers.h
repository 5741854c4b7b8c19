// Expands powers with constant exponents into multiplications and square roots.
#ifndef SENNIT_CONVERSION_EXPANDPOWERS_H
#define SENNIT_CONVERSION_EXPANDPOWERS_H

#include "mlir/IR/Operation.h"

namespace mlir::sennit {

/// Replaces a math.powf, math.fpowi or math.ipowi on scalars or vectors, if its exponent is a small
/// constant. Signed zeros, infinities and NaN give what libm's pow gives.
void expandConstantPower(Operation *op);

} // namespace mlir::sennit

#endif
