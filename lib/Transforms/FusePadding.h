// Fuses a tensor.pad into the ops that read windows of its result.
#ifndef SENNIT_LIB_FUSEPADDING_H
#define SENNIT_LIB_FUSEPADDING_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::sennit {

/// Erases `pad` if its users only read windows of it, and it does not pad the last dimension. A
/// vector along that dimension is then all image or all padding, and needs one scalar comparison.
void fusePadding(tensor::PadOp pad);

} // namespace mlir::sennit

#endif
