// Finds the values in a linalg body that depend on an accumulator, and widens their types.
#include "Frontend/Accumulators.h"

#include "Analysis/Generics.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::sennit {

static unsigned getFloatWidth(Type type) {
  return isa<FloatType>(type) ? type.getIntOrFloatBitWidth() : 0;
}

static Type getWiderType(Type type, FloatType minimum) {
  return isa<FloatType>(type) && getFloatWidth(type) < minimum.getWidth() ? minimum : type;
}

/// Of the two types, either both are equal or one is wider.
static Value convertScalar(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (getFloatWidth(value.getType()) < getFloatWidth(type))
    return arith::ExtFOp::create(builder, type, value);
  return arith::TruncFOp::create(builder, type, value);
}

Value convertWithGeneric(ImplicitLocOpBuilder &builder, Value tensor, FloatType elementType) {
  const SmallVector<OpFoldResult> shape = getShape(builder, tensor);
  const linalg::GenericOp conversion =
      createElementwise(builder, Access{tensor, builder.getMultiDimIdentityMap(shape.size())},
                        shape, elementType, [&](ImplicitLocOpBuilder &body, ValueRange elements) {
                          return convertScalar(body, elements[0], elementType);
                        });
  return builder.createOrFold<tensor::CastOp>(
      cast<ShapedType>(tensor.getType()).clone(elementType),
      inlineProducers(conversion, isWideningCopy).getResult(0));
}

/// Whether `op` computes the same function, up to rounding, for operands of any float type.
static bool isTypeGeneric(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         !isa<arith::BitcastOp, arith::ScalingExtFOp, arith::ScalingTruncFOp, math::IsNormalOp>(
             op) &&
         llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>);
}

static bool isRoundingArithmetic(Value value) {
  return isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, math::FmaOp>(
      value.getDefiningOp());
}

namespace {

/// Widens the accumulators in the body of one op.
class BodyWidener {
public:
  BodyWidener(linalg::LinalgOp op, AccumulatorTypes types)
      : body(*op.getBlock()), types(types), builder(op.getLoc(), op.getContext()) {
    body.walk(
        [&](RegionBranchOpInterface branch) { branch.getSuccessorOperandInputMapping(forwarded); });
  }

  /// Selects the accumulator if the body rounds on its way to `yielded`. A maximum does not.
  bool selectAccumulator(BlockArgument accumulator, Value yielded) {
    const SetVector<Value> dependents = findDependents(accumulator);
    if (!dependents.contains(yielded) || llvm::none_of(dependents, isRoundingArithmetic))
      return false;
    for (const Value value : dependents)
      originalTypes[value] = value.getType();
    return true;
  }

  /// `yieldTypes` are the element types of the op's results.
  void rewrite(TypeRange yieldTypes) {
    SmallVector<Operation *> ops;
    body.walk([&](Operation *op) { ops.push_back(op); });
    for (auto [value, type] : originalTypes)
      value.setType(getWiderType(type, types.accumulator));
    for (Operation *op : ops) {
      builder.setInsertionPoint(op);
      builder.setLoc(op->getLoc());
      const bool isWidened = isTypeGeneric(op) && llvm::any_of(op->getOperands(), [&](Value value) {
                               return originalTypes.contains(value);
                             });
      if (isWidened && isa<arith::ExtFOp, arith::TruncFOp>(op)) {
        rewriteCast(op);
        continue;
      }
      for (OpOperand &operand : op->getOpOperands()) {
        Type type = originalTypes.lookup_or(operand.get(), operand.get().getType());
        if (isWidened)
          type = getWiderType(type, types.accumulator);
        else if (op == body.getTerminator())
          type = yieldTypes[operand.getOperandNumber()];
        else if (const auto inputs = forwarded.find(&operand); inputs != forwarded.end())
          type = inputs->second.front().getType();
        if (type != operand.get().getType())
          operand.set(convertScalar(builder, widenTerm(operand.get()), type));
      }
    }
    for (Operation *op : llvm::reverse(ops))
      if (isTypeGeneric(op) && op->use_empty())
        op->erase();
  }

private:
  /// The search stops at a truncation below the accumulator's type, which is the user's rounding.
  SetVector<Value> findDependents(BlockArgument accumulator) {
    SetVector<Value> dependents;
    dependents.insert(accumulator);
    for (size_t next = 0; next < dependents.size(); ++next) {
      for (OpOperand &use : dependents[next].getUses()) {
        dependents.insert_range(forwarded.lookup(&use));
        if (isTypeGeneric(use.getOwner()))
          for (const Value result : use.getOwner()->getResults())
            if (getFloatWidth(result.getType()) >= getFloatWidth(accumulator.getType()))
              dependents.insert(result);
      }
    }
    return dependents;
  }

  /// A cast whose types have become equal is bypassed, and erased with the other unused ops.
  void rewriteCast(Operation *cast) {
    const Value source = cast->getOperand(0);
    if (source.getType() == cast->getResult(0).getType())
      cast->getResult(0).replaceAllUsesWith(source);
  }

  /// Recomputes the products and sums that lead to `value` in the type of a term. Their other users
  /// keep the original ops.
  Value widenTerm(Value value) {
    const Type type = getWiderType(value.getType(), types.term);
    if (type == value.getType())
      return value;
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp,
                         arith::SelectOp, math::FmaOp>(op) ||
        !body.findAncestorOpInBlock(*op))
      return convertScalar(builder, value, type);
    if (const Value widened = widenedTerms.lookup(value))
      return widened;
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(op);
    const auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) { return widenTerm(operand); });
    return widenedTerms[value] = clone(builder, op, type, operands)->getResult(0);
  }

  Block &body;
  AccumulatorTypes types;
  ImplicitLocOpBuilder builder;
  /// The block arguments and results to which nested control flow passes each operand.
  RegionBranchSuccessorMapping forwarded;
  /// Of the values that depend on a selected accumulator.
  DenseMap<Value, Type> originalTypes;
  DenseMap<Value, Value> widenedTerms;
};

} // namespace

void widenAccumulators(linalg::LinalgOp op, AccumulatorTypes types, TensorConverter convertTensor) {
  if (!op.hasPureTensorSemantics())
    return;
  std::optional<BodyWidener> widener;
  SmallVector<OpOperand *> inits;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    const Type type = getElementTypeOrSelf(init.get());
    // With a permutation, each element is visited once.
    if (getWiderType(type, types.accumulator) == type || !op.payloadUsesValueFromOperand(&init) ||
        op.getMatchingIndexingMap(&init).isPermutation())
      continue;
    if (!widener)
      widener.emplace(op, types);
    if (widener->selectAccumulator(op.getMatchingBlockArgument(&init),
                                   op.getMatchingYieldValue(&init)->get()))
      inits.push_back(&init);
  }
  if (inits.empty())
    return;

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  for (OpOperand *init : inits) {
    OpResult result = op.getTiedOpResult(init);
    const auto resultElementType = cast<FloatType>(getElementTypeOrSelf(result));
    const auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    builder.setInsertionPoint(op);
    init->set(convertTensor(builder, init->get(), types.accumulator));
    result.setType(init->get().getType());
    builder.setInsertionPointAfter(op);
    const Value truncated = convertTensor(builder, result, resultElementType);
    for (OpOperand *use : uses)
      use->set(truncated);
  }
  widener->rewrite(llvm::map_to_vector(op->getResultTypes(),
                                       [](Type type) { return getElementTypeOrSelf(type); }));
}

} // namespace mlir::sennit
