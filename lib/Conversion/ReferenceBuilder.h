// Builds the scalar loops that the reference pipeline decomposes ops into.
#ifndef SENNIT_CONVERSION_REFERENCEBUILDER_H
#define SENNIT_CONVERSION_REFERENCEBUILDER_H

#include "Analysis/FloatCodes.h"
#include "Analysis/IndexBuilder.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Passes.h"

namespace mlir::sennit {

class ReferenceBuilder : public IndexBuilder {
public:
  using IndexBuilder::IndexBuilder;

  using ElementBuilder = function_ref<Value(ValueRange indices)>;

  Value divideIndex(Value index, int64_t divisor) {
    return createOrFold<arith::DivUIOp>(index, getIndex(divisor));
  }
  Value extractElement(Value tensor, ValueRange indices) {
    return tensor::ExtractOp::create(*this, tensor, indices);
  }
  Value extractIndex(Value indexTensor, ValueRange indices) {
    return arith::IndexCastOp::create(*this, getIndexType(), extractElement(indexTensor, indices));
  }
  Value toDouble(Value value) { return convertFloat(*this, value, getF64Type()); }
  Value multiplyBy(Value value, double multiplier) {
    return arith::MulFOp::create(*this, value, getDouble(*this, multiplier));
  }

  /// The result of `scf.for` from `begin` to `end`, which carries `initial` through `body`.
  ValueRange createLoop(Value begin, Value end, ValueRange initial,
                        function_ref<SmallVector<Value>(Value index, ValueRange carried)> body) {
    const auto build = [&](OpBuilder &, Location, Value index, ValueRange carried) {
      scf::YieldOp::create(*this, body(index, carried));
    };
    return scf::ForOp::create(*this, begin, end, getIndex(1), initial, build).getResults();
  }

  /// A linalg.generic that computes each element from its indices.
  Value generateTensor(ArrayRef<OpFoldResult> shape, Type type, ElementBuilder buildElement) {
    const Value init = tensor::EmptyOp::create(*this, shape, type);
    const auto build = [&](OpBuilder &, Location, ValueRange) {
      SmallVector<Value> indices;
      for (size_t dimension = 0; dimension < shape.size(); ++dimension)
        indices.push_back(linalg::IndexOp::create(*this, dimension));
      linalg::YieldOp::create(*this, buildElement(indices));
    };
    return linalg::GenericOp::create(
               *this, init.getType(), ValueRange(), init, getMultiDimIdentityMap(shape.size()),
               SmallVector(shape.size(), utils::IteratorType::parallel), build)
        .getResult(0);
  }

  Value generateTensor(Value shapeSource, Type type, ElementBuilder buildElement) {
    return generateTensor(tensor::getMixedSizes(*this, getLoc(), shapeSource), type, buildElement);
  }

  /// The same, with the shape and element type of `result`, whose op reifies its result shapes.
  Value generateResult(Value result, ElementBuilder buildElement) {
    ReifiedRankedShapedTypeDims shapes;
    (void)reifyResultShapes(*this, result.getDefiningOp(), shapes);
    const Value tensor = generateTensor(shapes[cast<OpResult>(result).getResultNumber()],
                                        getElementTypeOrSelf(result), buildElement);
    return createOrFold<tensor::CastOp>(result.getType(), tensor);
  }
};

/// The f64 value at index `k` of a row of GGUF blocks. `readByte` gives the i8 at an offset in the
/// row.
Value decodeBlockElement(ReferenceBuilder &builder, FormatAttr format, Value k,
                         function_ref<Value(Value offset)> readByte);

/// The values that replace a route, dispatch or combine op.
SmallVector<Value> decomposeRouting(Operation *op);

} // namespace mlir::sennit

#endif
