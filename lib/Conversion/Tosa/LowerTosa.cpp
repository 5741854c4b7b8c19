// Lowers TOSA to linalg, arith, tensor and scf ops: the pass, constants, shapes and control flow.
//
// Upstream's conversion is not used, because it and the folders that it runs contradict the
// specification: in casts of i1, integer resizing, reductions of infinities and multiplication by
// zero, among others. It also refuses unsigned tensors and many dynamic shapes.
#include "Conversion/Tosa/Pipeline.h"
#include "Conversion/Tosa/TosaBuilder.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_GUARDFOLDSPASS
#define GEN_PASS_DECL_LOWERTOSAPASS
#define GEN_PASS_DEF_LOWERTOSAPASS
#include "sennit/ConversionPasses.h.inc"

static bool isTosaOp(Operation *op) { return isa_and_present<tosa::TosaDialect>(op->getDialect()); }

static Value lowerConstant(TosaBuilder &builder, tosa::ConstOp op) {
  const ShapedType type = op.getValues().getShapedType().clone(builder.getResultElementType());
  if (auto dense = dyn_cast<DenseElementsAttr>(op.getValues()))
    return arith::ConstantOp::create(builder, dense.bitcast(type.getElementType()));
  if (const auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValues()))
    return arith::ConstantOp::create(builder,
                                     DenseResourceElementsAttr::get(type, resource.getRawHandle()));
  return builder.reject("must be dense or a dense_resource");
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

template <typename ScalarOp>
static TosaShape combineShapes(TosaBuilder &builder) {
  TosaShape shape = builder.getShape(builder.getOp()->getOperand(0));
  for (auto [lhs, rhs] : llvm::zip_equal(shape, builder.getShape(builder.getOp()->getOperand(1))))
    lhs = builder.createOrFold<ScalarOp>(lhs, rhs);
  return shape;
}

/// The elements of the !tosa.shape that the op defines.
static TosaShape evaluateShape(TosaBuilder &builder) {
  return llvm::TypeSwitch<Operation *, TosaShape>(builder.getOp())
      .Case([&](tosa::ConstShapeOp op) {
        // The attribute of a shape of rank 0 may hold one element.
        SmallVector<int64_t> values(op.getValues().getValues<int64_t>());
        values.resize(cast<tosa::shapeType>(op.getType()).getRank());
        return builder.createIndices(values);
      })
      .Case([&](tosa::DimOp op) {
        return TosaShape{builder.getShape(builder.getInput(0))[op.getAxis()]};
      })
      .Case([&](tosa::ConcatShapeOp op) {
        TosaShape shape;
        for (const Value part : op->getOperands())
          shape.append(builder.getShape(part));
        return shape;
      })
      .Case([&](tosa::AddShapeOp) { return combineShapes<arith::AddIOp>(builder); })
      .Case([&](tosa::SubShapeOp) { return combineShapes<arith::SubIOp>(builder); })
      .Case([&](tosa::MulShapeOp) { return combineShapes<arith::MulIOp>(builder); })
      .Case([&](tosa::DivFloorShapeOp) { return combineShapes<arith::FloorDivSIOp>(builder); })
      .Case([&](tosa::DivCeilShapeOp) { return combineShapes<arith::CeilDivSIOp>(builder); })
      .Case([&](tosa::ModShapeOp) { return combineShapes<arith::RemSIOp>(builder); })
      .Case([&](tosa::MaxShapeOp) { return combineShapes<arith::MaxSIOp>(builder); })
      .Case([&](tosa::MinShapeOp) { return combineShapes<arith::MinSIOp>(builder); })
      .Default([&](Operation *) {
        builder.reject("cannot be lowered");
        return TosaShape();
      });
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

/// TOSA only requires the types along a control-flow edge to be compatible; scf needs them equal.
static SmallVector<Value> castTensors(TosaBuilder &builder, ValueRange tensors, TypeRange types) {
  SmallVector<Value> results;
  for (const auto [tensor, type] : llvm::zip_equal(tensors, types))
    results.push_back(tensor.getType() == type ? tensor
                                               : tensor::CastOp::create(builder, type, tensor));
  return results;
}

/// Moves the ops of `source` to the builder's block, and returns the operands of their tosa.yield.
static SmallVector<Value> inlineRegion(TosaBuilder &builder, Region &source, ValueRange arguments) {
  Block &block = source.front();
  if (block.getNumArguments() != 0)
    for (auto [argument, value] : llvm::zip_equal(
             block.getArguments(), castTensors(builder, arguments, block.getArgumentTypes())))
      argument.replaceAllUsesWith(value);
  const SmallVector<Value> results = block.getTerminator()->getOperands();
  block.getTerminator()->erase();
  builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(),
                                                      block.getOperations());
  return results;
}

static Value extractCondition(TosaBuilder &builder, Value condition) {
  const Type vectorType = RankedTensorType::get({1}, builder.getI1Type());
  const auto type = dyn_cast<RankedTensorType>(condition.getType());
  if (!type)
    condition = tensor::CastOp::create(builder, vectorType, condition);
  return tensor::ExtractOp::create(builder, condition,
                                   TosaShape(type ? type.getRank() : 1, builder.getIndex(0)));
}

static Operation *lowerIf(TosaBuilder &builder, tosa::IfOp op) {
  auto lowered = scf::IfOp::create(builder, op.getResultTypes(), builder.getScalarInput(0),
                                   /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [source, target] : llvm::zip_equal(op->getRegions(), lowered->getRegions())) {
    builder.setInsertionPointToEnd(&target.front());
    const SmallVector<Value> results = inlineRegion(builder, source, op.getInputList());
    scf::YieldOp::create(builder, castTensors(builder, results, op.getResultTypes()));
  }
  return lowered;
}

static Operation *lowerWhile(TosaBuilder &builder, tosa::WhileOp op) {
  const TypeRange types = op.getBodyGraph().getArgumentTypes();
  auto lowered = scf::WhileOp::create(
      builder, op.getResultTypes(), castTensors(builder, op.getInputList(), types),
      [&](OpBuilder &, Location, ValueRange arguments) {
        const Value condition =
            extractCondition(builder, inlineRegion(builder, op.getCondGraph(), arguments)[0]);
        scf::ConditionOp::create(builder, condition,
                                 castTensors(builder, arguments, op.getResultTypes()));
      },
      [&](OpBuilder &, Location, ValueRange arguments) {
        const SmallVector<Value> results = inlineRegion(builder, op.getBodyGraph(), arguments);
        scf::YieldOp::create(builder, castTensors(builder, results, types));
      });
  return lowered;
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// Gives unranked operands the types that lowering found for them, and refuses unsupported types.
static LogicalResult prepareTypes(TosaBuilder &builder) {
  Operation *op = builder.getOp();
  bool isRefined = false;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<UnrankedTensorType>(operand.get().getType()))
      continue;
    operand.set(skipWideningCasts(operand.get()));
    if (isa<UnrankedTensorType>(operand.get().getType()))
      return op->emitOpError("needs a rank for operand ") << operand.getOperandNumber();
    isRefined = true;
  }
  if (isRefined && failed(op->getName().verifyInvariants(op)))
    return failure();

  // E8M0 has no zero and no sign, so it can only be stored, converted or used as a scale.
  const bool acceptsScales =
      isa<tosa::ConstOp, tosa::IdentityOp, tosa::CastOp, tosa::MatmulTBlockScaledOp, tosa::DimOp,
          tosa::ConcatOp, tosa::PadOp, tosa::ReshapeOp, tosa::ReverseOp, tosa::SliceOp,
          tosa::TileOp, tosa::TransposeOp, tosa::GatherOp, tosa::ScatterOp, tosa::SelectOp,
          tosa::IfOp, tosa::WhileOp>(op);
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (const Type type : types) {
    const Type element = getElementTypeOrSelf(type);
    const bool isNumber = element.isIntOrFloat() && element.getIntOrFloatBitWidth() > 0 &&
                          element.getIntOrFloatBitWidth() <= 64;
    if (isa<Float8E8M0FNUType>(element) ? !acceptsScales
                                        : !isNumber && !isa<tosa::shapeType>(element))
      builder.rejectElementType(element);
  }
  return failure(builder.hasFailed());
}

static SmallVector<Value> lowerTensorOp(TosaBuilder &builder) {
  if (auto constant = dyn_cast<tosa::ConstOp>(builder.getOp()))
    return {lowerConstant(builder, constant)};
  if (isa<tosa::FFT2dOp, tosa::RFFT2dOp>(builder.getOp()))
    return lowerTosaFourierTransform(builder);
  for (const auto lower : {lowerTosaElementwise, lowerTosaDataMovement, lowerTosaReduction})
    if (const Value result = lower(builder))
      return {result};
  return {builder.reject("cannot be lowered")};
}

static LogicalResult lowerRegions(Operation *parent, TosaShapeMap &shapes);

static LogicalResult lowerOp(Operation *op, TosaShapeMap &shapes) {
  if (!isTosaOp(op))
    return lowerRegions(op, shapes);
  TosaBuilder builder(op, shapes);
  if (failed(prepareTypes(builder)))
    return failure();
  if (op->hasTrait<OpTrait::tosa::TosaShapeOperator>()) {
    builder.recordShape(op->getResult(0), evaluateShape(builder));
    return failure(builder.hasFailed());
  }
  if (isa<tosa::IfOp, tosa::WhileOp>(op)) {
    Operation *lowered = isa<tosa::IfOp>(op) ? lowerIf(builder, cast<tosa::IfOp>(op))
                                             : lowerWhile(builder, cast<tosa::WhileOp>(op));
    op->replaceAllUsesWith(lowered);
    op->erase();
    return lowerRegions(lowered, shapes);
  }
  SmallVector<Value> results = lowerTensorOp(builder);
  for (auto [result, type] : llvm::zip(results, op->getResultTypes()))
    if (!builder.hasFailed())
      result = builder.castToDeclaredType(result, type);
  if (builder.hasFailed())
    return failure();
  op->replaceAllUsesWith(results);
  op->erase();
  return success();
}

/// In program order, so that each op sees the lowered types of its operands.
static LogicalResult lowerRegions(Operation *parent, TosaShapeMap &shapes) {
  for (Region &region : parent->getRegions())
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(region.getOps())))
      if (failed(lowerOp(op, shapes)))
        return failure();
  return success();
}

namespace {

struct LowerTosaPass : impl::LowerTosaPassBase<LowerTosaPass> {
  void runOnOperation() override {
    // sennit-check-support refuses branches, where program order need not follow dominance.
    if (!getOperation().getBody().hasOneBlock())
      return;
    TosaShapeMap shapes;
    if (failed(lowerRegions(getOperation(), shapes)))
      return signalPassFailure();
    // Shape ops remain, and so do the casts, perhaps to unranked types, that all users skipped.
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      auto cast = dyn_cast<tensor::CastOp>(op);
      const bool isWidening = cast && skipWideningCasts(cast) != cast.getResult();
      if ((isTosaOp(op) || isWidening || isa<tensor::BitcastOp>(op)) && op->use_empty())
        op->erase();
    });
  }
};

} // namespace

void buildTosaPipeline(OpPassManager &manager) {
  manager.addNestedPass<func::FuncOp>(createLowerTosaPass());
  manager.addNestedPass<func::FuncOp>(createGuardFoldsPass());
}

static Type makeZeroSizesDynamic(Type type) {
  const auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  SmallVector<int64_t> shape(tensor.getShape());
  llvm::replace(shape, int64_t(0), ShapedType::kDynamic);
  return tensor.clone(shape);
}

void hideTosaZeroSizes(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isTosaOp(op))
      return;
    op->getContext()->loadDialect<arith::ArithDialect, tensor::TensorDialect>();
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    for (OpOperand &operand : op->getOpOperands())
      if (const Type type = makeZeroSizesDynamic(operand.get().getType());
          type != operand.get().getType())
        operand.set(tensor::CastOp::create(builder, type, operand.get()));
    builder.setInsertionPointAfter(op);
    for (OpResult result : op->getResults()) {
      const Type declared = result.getType();
      if (makeZeroSizesDynamic(declared) == declared)
        continue;
      // A constant's type must stay that of its attribute, and it has no elements to keep.
      if (const auto type = cast<RankedTensorType>(declared);
          isa<tosa::ConstOp>(op) && type.hasStaticShape() && op->getNumResults() == 1) {
        result.replaceAllUsesWith(tensor::EmptyOp::create(builder, type, ValueRange()));
        return op->erase();
      }
      result.setType(makeZeroSizesDynamic(declared));
      auto cast = tensor::CastOp::create(builder, declared, result);
      result.replaceAllUsesExcept(cast, cast);
    }
  });
}

} // namespace mlir::sennit
