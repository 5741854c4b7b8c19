// Widens scalar arithmetic, memory accesses and checks to vectors. Vectorize.cpp gives the reasons
// for not using linalg::vectorize.
#include "Transforms/BodyVectorizer.h"

#include "Analysis/Divisions.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Passes.h"

namespace mlir::sennit {

static bool isUniform(LaneValue lanes) { return lanes.kind == LaneValue::Uniform; }

/// Vectors pack their elements, while memory gives each a whole number of bytes.
static Type getStoredType(Value memref) {
  const Type element = getElementTypeOrSelf(memref);
  if (isa<FloatType>(element))
    return element;
  const uint64_t bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  return IntegerType::get(element.getContext(), llvm::PowerOf2Ceil(std::max<uint64_t>(bits, 8)));
}

static Value cloneWithOperands(OpBuilder &builder, Operation *op, ValueRange operands, Type type) {
  return builder
      .create(op->getLoc(), op->getName().getIdentifier(), operands, type, op->getAttrs())
      ->getResult(0);
}

BodyVectorizer::BodyVectorizer(NativeBuilder &builder, int64_t width, Value activeCount)
    : builder(builder), width(width) {
  if (activeCount)
    mask = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt,
                                 widen(LaneValue{builder.getIndex(0), LaneValue::Consecutive}),
                                 widen(LaneValue{activeCount}));
}

bool BodyVectorizer::canWiden(Operation &op) {
  if (isa<memref::LoadOp, arith::ConstantOp, CheckOp, cf::AssertOp>(op))
    return true;
  return OpTrait::hasElementwiseMappableTraits(&op) && op.getNumResults() == 1 &&
         isMemoryEffectFree(&op) && op.getResultTypes()[0].isIntOrIndexOrFloat();
}

LaneValue::Kind BodyVectorizer::getKind(Operation &op, ArrayRef<LaneValue::Kind> operands) {
  if (llvm::count(operands, LaneValue::Uniform) == int64_t(operands.size()))
    return LaneValue::Uniform;
  const auto hasKinds = [&](LaneValue::Kind lhs, LaneValue::Kind rhs) {
    return operands[0] == lhs && operands[1] == rhs;
  };
  const bool addsUniform =
      (isa<arith::AddIOp, arith::SubIOp>(op) &&
       hasKinds(LaneValue::Consecutive, LaneValue::Uniform)) ||
      (isa<arith::AddIOp>(op) && hasKinds(LaneValue::Uniform, LaneValue::Consecutive));
  return addsUniform ? LaneValue::Consecutive : LaneValue::Varying;
}

Value BodyVectorizer::widen(LaneValue lanes) {
  if (width == 1 || lanes.kind == LaneValue::Varying)
    return lanes.value;
  const auto type = cast<VectorType>(widen(lanes.value.getType()));
  const Value first = builder.createOrFold<vector::BroadcastOp>(type, lanes.value);
  if (isUniform(lanes))
    return first;
  const auto steps = DenseIntElementsAttr::get(type, llvm::to_vector(llvm::seq(width)));
  return arith::AddIOp::create(builder, first, arith::ConstantOp::create(builder, steps));
}

Value BodyVectorizer::getMask() {
  return mask ? mask : widen(LaneValue{arith::ConstantIntOp::create(builder, 1, 1)});
}

Value BodyVectorizer::selectActive(Value updated, Value previous) {
  return mask ? arith::SelectOp::create(builder, mask, updated, previous) : updated;
}

Value BodyVectorizer::emitReduction(Operation *combiner, Value lanes, Value initial) {
  for (int64_t half = width / 2; half > 0; half /= 2) {
    const auto extractHalf = [&](int64_t first) -> Value {
      return vector::ShuffleOp::create(builder, lanes, lanes,
                                       llvm::to_vector(llvm::seq(first, first + half)));
    };
    const Value low = extractHalf(0);
    lanes = cloneWithOperands(builder, combiner, {low, extractHalf(half)}, low.getType());
  }
  const Value total = vector::ExtractOp::create(builder, lanes, 0);
  return cloneWithOperands(builder, combiner, {initial, total}, initial.getType());
}

LaneValue BodyVectorizer::convertInteger(LaneValue lanes, Type type) {
  const Type from = getElementTypeOrSelf(lanes.value);
  if (from == type)
    return lanes;
  const Type result = lanes.kind == LaneValue::Varying ? widen(type) : type;
  if (from.isIndex() || type.isIndex())
    lanes.value = arith::IndexCastOp::create(builder, result, lanes.value);
  else if (from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    lanes.value = arith::ExtUIOp::create(builder, result, lanes.value);
  else
    lanes.value = arith::TruncIOp::create(builder, result, lanes.value);
  return lanes;
}

/// A consecutive address is that of the first of several adjacent elements.
LaneValue BodyVectorizer::getAddress(Value memref, ArrayRef<LaneValue> indices) {
  LaneValue offset = {builder.getIndex(0)};
  SmallVector<Value> scattered;
  const SmallVector<OpFoldResult> strides =
      memref::ExtractStridedMetadataOp::create(builder, memref).getConstifiedMixedStrides();
  for (const auto [index, mixedStride] : llvm::zip_equal(indices, strides)) {
    const Value stride = builder.toValue(mixedStride);
    if (index.kind == LaneValue::Consecutive && isUniform(offset) && isOneInteger(mixedStride)) {
      offset = {builder.createOrFold<arith::AddIOp>(offset.value, index.value), index.kind};
    } else if (isUniform(index)) {
      offset.value = builder.createOrFold<arith::AddIOp>(
          offset.value, builder.createOrFold<arith::MulIOp>(index.value, stride));
    } else {
      scattered.push_back(arith::MulIOp::create(builder, widen(index), widen(LaneValue{stride})));
    }
  }
  for (const Value term : scattered)
    offset = fromVector(arith::AddIOp::create(builder, widen(offset), term));
  const Type pointer = builder.getPointerType();
  return {LLVM::GEPOp::create(builder, scattered.empty() ? pointer : widen(pointer),
                              getStoredType(memref), builder.getData(memref),
                              convertInteger(offset, builder.getI64Type()).value),
          offset.kind};
}

LaneValue BodyVectorizer::emitLoad(Value memref, ArrayRef<LaneValue> indices) {
  const Type stored = getStoredType(memref);
  const unsigned alignment = stored.getIntOrFloatBitWidth() / 8;
  const LaneValue address = getAddress(memref, indices);
  const auto createZeros = [&] {
    return widen(LaneValue{arith::ConstantOp::create(builder, builder.getZeroAttr(stored))});
  };
  LaneValue loaded = {{}, isUniform(address) ? LaneValue::Uniform : LaneValue::Varying};
  if (isUniform(address))
    loaded.value = LLVM::LoadOp::create(builder, stored, address.value);
  else if (address.kind == LaneValue::Varying)
    loaded.value = LLVM::masked_gather::create(builder, widen(stored), address.value, getMask(),
                                               ValueRange(createZeros()), alignment);
  else if (mask)
    loaded.value = LLVM::MaskedLoadOp::create(builder, widen(stored), address.value, mask,
                                              createZeros(), alignment);
  else
    loaded.value = LLVM::LoadOp::create(builder, widen(stored), address.value, alignment);
  return convertInteger(loaded, getElementTypeOrSelf(memref));
}

void BodyVectorizer::emitStore(LaneValue element, Value memref, ArrayRef<LaneValue> indices) {
  const Type stored = getStoredType(memref);
  const unsigned alignment = stored.getIntOrFloatBitWidth() / 8;
  const LaneValue address = getAddress(memref, indices);
  const Value value =
      convertInteger(isUniform(address) ? element : fromVector(widen(element)), stored).value;
  if (address.kind == LaneValue::Varying)
    LLVM::masked_scatter::create(builder, value, address.value, getMask(), alignment);
  else if (mask)
    LLVM::MaskedStoreOp::create(builder, value, address.value, mask, alignment);
  else
    LLVM::StoreOp::create(builder, value, address.value, alignment);
}

/// Only when a lane anyFailed does the check itself run, lane by lane, to report that lane's
/// values.
void BodyVectorizer::emitCheck(Operation &op, ArrayRef<LaneValue> operands) {
  const Value allTrue = widen(LaneValue{arith::ConstantIntOp::create(builder, 1, 1)});
  const Value failures =
      arith::XOrIOp::create(builder, selectActive(widen(operands[0]), allTrue), allTrue);
  const Value anyFailed = vector::ReductionOp::create(builder, vector::CombiningKind::OR, failures);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(
      scf::IfOp::create(builder, anyFailed, /*withElseRegion=*/false).thenBlock());
  auto loop = scf::ForOp::create(builder, builder.getIndex(0), builder.getIndex(width),
                                 builder.getIndex(1));
  builder.setInsertionPointToStart(loop.getBody());
  const auto scalars = llvm::map_to_vector(operands, [&](LaneValue operand) -> Value {
    return vector::ExtractOp::create(builder, widen(operand), OpFoldResult(loop.getInductionVar()));
  });
  builder.clone(op)->setOperands(scalars);
}

SmallVector<LaneValue> BodyVectorizer::emitBody(Block &body, ArrayRef<LaneValue> arguments) {
  IRMapping values;
  DenseMap<Value, LaneValue::Kind> kinds;
  const auto mapValue = [&](Value scalar, LaneValue lanes) {
    values.map(scalar, lanes.value);
    kinds[scalar] = lanes.kind;
  };
  const auto getOperands = [&](Operation &op) {
    return llvm::map_to_vector(op.getOperands(), [&](Value scalar) {
      return LaneValue{values.lookupOrDefault(scalar), kinds.lookup(scalar)};
    });
  };
  for (const auto [argument, lanes] : llvm::zip_equal(body.getArguments(), arguments))
    mapValue(argument, lanes);

  for (Operation &op : body.without_terminator()) {
    const auto operands = getOperands(op);
    const LaneValue::Kind kind =
        getKind(op, llvm::map_to_vector(operands, [](LaneValue operand) { return operand.kind; }));
    if (kind == LaneValue::Uniform) {
      builder.clone(op, values);
    } else if (isa<memref::LoadOp>(op)) {
      mapValue(op.getResult(0), emitLoad(operands[0].value, ArrayRef(operands).drop_front()));
    } else if (isa<CheckOp, cf::AssertOp>(op)) {
      emitCheck(op, operands);
    } else if (kind == LaneValue::Consecutive) {
      mapValue(op.getResult(0), {builder.clone(op, values)->getResult(0), LaneValue::Consecutive});
    } else {
      auto vectors =
          llvm::map_to_vector(operands, [&](LaneValue operand) { return widen(operand); });
      // Inactive lanes were never checked, and must not trap.
      if (isDivision(&op)) {
        const Value ones =
            arith::ConstantOp::create(builder, builder.getOneAttr(vectors[0].getType()));
        vectors[0] = selectActive(vectors[0], ones);
        if (!isUniform(operands[1]))
          vectors[1] = selectActive(vectors[1], ones);
      }
      mapValue(op.getResult(0),
               fromVector(cloneWithOperands(builder, &op, vectors, widen(op.getResultTypes()[0]))));
    }
  }
  return getOperands(body.back());
}

} // namespace mlir::sennit
