// Rewrites a linalg op to accumulate in a wider float type than that of its result.
#ifndef SENNIT_FRONTEND_ACCUMULATORS_H
#define SENNIT_FRONTEND_ACCUMULATORS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::sennit {

/// Minimum types. A value that is already wider keeps its type.
struct AccumulatorTypes {
  FloatType accumulator;
  FloatType term; ///< For the products and sums that make up each term.
};

/// Converts a tensor of floats to `elementType`.
using TensorConverter =
    function_ref<Value(ImplicitLocOpBuilder &builder, Value tensor, FloatType elementType)>;

/// Converts with a linalg.generic, which reads through fills and broadcasts.
Value convertWithGeneric(ImplicitLocOpBuilder &builder, Value tensor, FloatType elementType);

/// For each result that `op` accumulates with rounding: extends the init, changes the types of
/// `op` and its body in place, and truncates the result once. A named op remains named.
void widenAccumulators(linalg::LinalgOp op, AccumulatorTypes types,
                       TensorConverter convertTensor = convertWithGeneric);

} // namespace mlir::sennit

#endif
