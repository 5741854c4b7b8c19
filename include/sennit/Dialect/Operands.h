// The compiler's representation of scaled operands, and the constraints between their shapes.
#ifndef SENNIT_OPERANDS_H
#define SENNIT_OPERANDS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "sennit/steps.h"

#include "sennit/SennitEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "sennit/SennitAttributes.h.inc"

namespace mlir::sennit {

/// The runtime's enum value for an MLIR scalar type, or SENNIT_NONE.
sennit_type getStorageType(Type type);

/// The MLIR float type of `type`, or of each half of a pair. Null for the integer types.
FloatType getFloatType(MLIRContext *context, sennit_type type);

/// ceil(dimension `dimension` of `value` * multiplier / divisor).
struct Size {
  Value value;
  int64_t dimension = 0;
  int64_t multiplier = 1;
  int64_t divisor = 1;

  /// Exact only if the size needs no rounding.
  Size operator*(int64_t factor) const;
  /// The number of blocks of `block` elements, rounded up.
  Size operator/(int64_t block) const;
  /// ShapedType::kDynamic if the dimension is dynamic.
  int64_t getStatic() const;
  OpFoldResult build(OpBuilder &builder, Location location) const;
};

/// The expected shape of `value`. Verifiers, run-time checks, result shapes and the
/// signatures of programs are all derived from these.
struct ShapeRule {
  std::string name;
  Value value;
  SmallVector<Size, 3> shape;
};

/// The group size of an affine type is a multiple of this, unless one group covers K.
constexpr int64_t groupSizeMultiple = 16;

/// Elements with their format and scales. The first of three dimensions is the expert.
struct Operand {
  FormatAttr format;
  Value elements;
  Value scales;
  Value factor;
  Layout layout = Layout::nk;
  Value zeroPoints;
  Value groupIndices;

  static Operand unscaled(Value elements, Layout layout = Layout::nk);

  ShapedType getType() const { return cast<ShapedType>(elements.getType()); }
  bool hasExperts() const { return getType().getRank() == 3; }
  int64_t getRowDimension() const { return getType().getRank() - (layout == Layout::nk ? 2 : 1); }
  int64_t getKDimension() const { return getType().getRank() - (layout == Layout::nk ? 1 : 2); }
  Size getExperts() const { return {elements, 0}; }
  Size getRows() const { return {elements, getRowDimension()}; }
  /// K, in values.
  Size getK() const;
  /// In the order of sennit_named_weights, with null for an absent component.
  std::array<Value, 5> getComponents() const {
    return {elements, scales, factor, zeroPoints, groupIndices};
  }

  /// Checks the types and the rank, which must be `rank`.
  LogicalResult verify(Operation *op, StringRef name, int64_t rank) const;
  /// Adds the rules for an operand with the experts and rows of `reference`, and K = `k`.
  void addShapeRules(StringRef name, const Operand &reference, Size k,
                     SmallVectorImpl<ShapeRule> &rules) const;
};

/// What matmul_mx and group_matmul have in common. Only the latter has counts.
struct Matmul {
  Operand lhs;
  Operand rhs;
  Value init;
  Value counts;
  Value gather;

  static std::optional<Matmul> match(Operation *op);

  Size getRows() const { return gather ? Size{gather, 0} : lhs.getRows(); }
  /// K is a multiple of each storage block, so the operand with the larger one takes precedence.
  Size getK() const {
    return lhs.format.getStorageBlock().value_count < rhs.format.getStorageBlock().value_count
               ? rhs.getK()
               : lhs.getK();
  }
  SmallVector<ShapeRule> getShapeRules() const;
  LogicalResult verify(Operation *op) const;
  /// Creates the matmul_mx or group_matmul, and returns its result.
  Value build(OpBuilder &builder, Location location) const;
};

/// The rules of a matmul, a conversion or a routing op. Other ops have none.
SmallVector<ShapeRule> getShapeRules(Operation *op);

/// Emits an error for the first rule that the static shapes violate.
LogicalResult verifyShapeRules(Operation *op, ArrayRef<ShapeRule> rules);

/// Formats a shape as "4x?x2".
std::string formatShape(ArrayRef<int64_t> shape);

} // namespace mlir::sennit

#endif
