// Builds index arithmetic and run-time checks, with constant folding.
#ifndef SENNIT_ANALYSIS_INDEXBUILDER_H
#define SENNIT_ANALYSIS_INDEXBUILDER_H

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"
#include "sennit/Dialect/Sennit.h"

namespace mlir::sennit {

class IndexBuilder : public ImplicitLocOpBuilder {
public:
  /// Inserts before `op`, at its location.
  explicit IndexBuilder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value getIndex(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }
  Value toValue(OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(*this, getLoc(), index);
  }
  SmallVector<Value> toValues(ArrayRef<OpFoldResult> indices) {
    return getValueOrCreateConstantIndexOp(*this, getLoc(), indices);
  }
  Value toIndex(OpFoldResult integer) {
    if (isa<Attribute>(integer))
      return toValue(integer);
    return getValueOrCreateCastToIndexLike(*this, getLoc(), getIndexType(),
                                           llvm::cast<Value>(integer));
  }
  Value getSize(Size size) { return toValue(size.build(*this, getLoc())); }

  Value getProduct(ValueRange factors, int64_t constant = 1) {
    Value product = getIndex(constant);
    for (const Value factor : factors)
      product = createOrFold<arith::MulIOp>(product, factor);
    return product;
  }

  Value compare(arith::CmpIPredicate predicate, OpFoldResult left, OpFoldResult right) {
    const Value first = toValue(left);
    return createOrFold<arith::CmpIOp>(predicate, first, toValue(right));
  }
  Value isEqual(OpFoldResult left, OpFoldResult right) {
    return compare(arith::CmpIPredicate::eq, left, right);
  }
  /// Compared as unsigned, a negative index is too large.
  Value isInBounds(OpFoldResult index, OpFoldResult size) {
    return compare(arith::CmpIPredicate::ult, index, size);
  }
  Value createAnd(Value left, Value right) { return createOrFold<arith::AndIOp>(left, right); }
  Value createOr(Value left, Value right) { return createOrFold<arith::OrIOp>(left, right); }

  /// Fails the call unless `condition` holds. Each "{}" in `message` is replaced by one of
  /// `values`.
  void check(Value condition, const Twine &message, ArrayRef<OpFoldResult> values) {
    if (!matchPattern(condition, m_One()))
      CheckOp::create(*this, condition, message.str(), toValues(values));
  }
};

} // namespace mlir::sennit

#endif
