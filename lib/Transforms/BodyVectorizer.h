// Vectorizes a scalar loop body: each lane runs one of several consecutive iterations.
#ifndef SENNIT_LIB_BODYVECTORIZER_H
#define SENNIT_LIB_BODYVECTORIZER_H

#include "ABI/NativeBuilder.h"

namespace mlir::sennit {

/// The value of a scalar in each lane.
struct LaneValue {
  enum Kind : uint8_t {
    Uniform,     ///< `value` is a scalar that all lanes share.
    Consecutive, ///< Lane i has the index `value` + i.
    Varying      ///< `value` is a vector.
  };
  Value value;
  Kind kind = Uniform;
};

class BodyVectorizer {
public:
  /// Only the first `activeCount` lanes access memory or fail checks; null means all. With a
  /// `width` of one, all values are uniform.
  BodyVectorizer(NativeBuilder &builder, int64_t width, Value activeCount = {});

  /// Whether `emitBody` supports `op` with a width above one.
  static bool canWiden(Operation &op);
  /// The kind of the result of `op`, given the kinds of its operands.
  static LaneValue::Kind getKind(Operation &op, ArrayRef<LaneValue::Kind> operands);

  /// Emits the ops of `body` for these `arguments`, and returns the operands of its terminator.
  SmallVector<LaneValue> emitBody(Block &body, ArrayRef<LaneValue> arguments);

  LaneValue emitLoad(Value memref, ArrayRef<LaneValue> indices);
  void emitStore(LaneValue element, Value memref, ArrayRef<LaneValue> indices);

  /// Convert to and from a vector of all lanes, which is a scalar if the width is one.
  Value widen(LaneValue lanes);
  LaneValue fromVector(Value lanes) const {
    return {lanes, width > 1 ? LaneValue::Varying : LaneValue::Uniform};
  }

  /// `updated` in the active lanes, and `previous` in the others.
  Value selectActive(Value updated, Value previous);

  /// Combines `initial` and all `lanes` with copies of the binary op `combiner`.
  Value emitReduction(Operation *combiner, Value lanes, Value initial);

private:
  Type widen(Type type) const { return width > 1 ? VectorType::get(width, type) : type; }
  Value getMask();
  LaneValue getAddress(Value memref, ArrayRef<LaneValue> indices);
  LaneValue convertInteger(LaneValue lanes, Type type);
  void emitCheck(Operation &op, ArrayRef<LaneValue> operands);

  NativeBuilder &builder;
  int64_t width;
  Value mask;
};

} // namespace mlir::sennit

#endif
