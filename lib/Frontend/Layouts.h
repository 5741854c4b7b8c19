// Sinks transposes below the ops that read them, so that a layout propagates from one matmul to the
// next. A network of NCHW convolutions therefore runs in NHWC.
#ifndef SENNIT_FRONTEND_LAYOUTS_H
#define SENNIT_FRONTEND_LAYOUTS_H

#include "Analysis/Generics.h"

namespace mlir::sennit {

/// If `op` only transposes its input: the map from an index of its result to that of the input.
AffineMap matchTranspose(Operation *op);

/// If `op`, which has one result, reads all its large inputs in the same other order, it writes
/// that order too and a transpose follows it. Returns the replacement of its result.
Value sinkTransposes(linalg::GenericOp op);

/// If `op` reads windows, its constants are transposed at load time to have the innermost dimension
/// of its result last. The
/// weights of a depthwise convolution are then whole vectors.
void alignConstants(linalg::GenericOp op);

/// Pads the source of a transpose instead of its result.
void sinkTranspose(tensor::PadOp pad);

} // namespace mlir::sennit

#endif
