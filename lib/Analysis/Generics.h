// Predicates, builders and producer inlining for linalg.generic, shared by several passes.
#ifndef SENNIT_LIB_GENERICS_H
#define SENNIT_LIB_GENERICS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::sennit {

/// A tensor, and the index at which each iteration reads it.
struct Access {
  Value tensor;
  AffineMap map;
};

/// Whether `op` is on tensors, and each of its iterations writes one element of each result.
bool isElementwise(linalg::GenericOp op);

/// Whether no two iterations of the parallel loops write the same element of a result.
bool hasSeparateResults(linalg::LinalgOp op);

/// Whether they also write every element. Upstream assumes so, and then drops the inits.
bool coversResults(linalg::LinalgOp op);

/// Whether `op` is elementwise and computes nothing: a fill, broadcast, transpose or copy.
bool isCopy(linalg::GenericOp op);

/// Whether `op` is a copy that at most widens its elements, and is therefore recomputed by each
/// consumer.
bool isWideningCopy(linalg::GenericOp op);

/// The sizes of `tensor`, taken from the start of its chain of destinations so that the ops of the
/// chain get no new use.
SmallVector<OpFoldResult> getShape(ImplicitLocOpBuilder &builder, Value tensor);

/// The trip count of `loop`, which is static if the matching dimension of any operand is.
OpFoldResult getLoopSize(ImplicitLocOpBuilder &builder, linalg::LinalgOp op, unsigned loop);

using ScalarBuilder = function_ref<Value(ImplicitLocOpBuilder &body, ValueRange elements)>;

/// An op whose loops are the dimensions of its result, which has `shape` and elements of `type`.
linalg::GenericOp createElementwise(ImplicitLocOpBuilder &builder, ArrayRef<Access> inputs,
                                    ArrayRef<OpFoldResult> shape, Type type, ScalarBuilder compute);

/// A new tensor of `shape` whose element at each index is that of `source` at `map` of the index.
Value createCopy(ImplicitLocOpBuilder &builder, Value source, AffineMap map,
                 ArrayRef<OpFoldResult> shape);

/// Removes `input` from its linalg.generic. The body gets the element from `createRead` instead,
/// which is called with the indices of the input's indexing map.
void replaceInputByRead(OpOperand &input, ScalarBuilder createRead);

/// Replaces `root` by an op into whose body the elementwise producers that `shouldInline` accepts
/// are inlined, transitively. Splat constants become scalars, and an elementwise op gets fresh
/// results whose dimensions are its loops. Producers that nothing else uses are erased.
linalg::GenericOp inlineProducers(linalg::GenericOp root,
                                  function_ref<bool(linalg::GenericOp)> shouldInline);

} // namespace mlir::sennit

#endif
