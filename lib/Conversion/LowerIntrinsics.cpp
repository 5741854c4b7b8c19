// Lowers the isa ops to LLVM's intrinsics and to calls of the runtime, and sets CPU features.
#include "ABI/NativeBuilder.h"
#include "Analysis/Conventions.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "sennit/Dialect/Intrinsic.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_LOWERINTRINSICSPASS
#define GEN_PASS_DEF_LOWERINTRINSICSPASS
#define GEN_PASS_DECL_PINTARGETPASS
#define GEN_PASS_DEF_PINTARGETPASS
#include "sennit/ConversionPasses.h.inc"

namespace {

struct Instruction {
  sennit_intrinsic intrinsic;
  StringLiteral name;
  StringLiteral feature;
};

} // namespace

static constexpr Instruction instructions[] = {
    {SENNIT_VPDPBUSD, "llvm.x86.avx512.vpdpbusd.512", "+avx512vnni"},
    {SENNIT_VDPBF16PS, "llvm.x86.avx512bf16.dpbf16ps.512", "+avx512bf16"},
};

uint64_t getIntrinsics(ModuleOp module) {
  const auto bits = module->getAttrOfType<IntegerAttr>(intrinsicsAttribute);
  return bits ? bits.getValue().getLimitedValue() : 0;
}

static std::optional<sennit_intrinsic> getIntrinsic(Operation *op) {
  if (auto dot = dyn_cast<DotOp>(op))
    return findIntrinsic(dot.getIntrinsic());
  auto products = dyn_cast<OuterProductsOp>(op);
  return products ? findIntrinsic(products.getIntrinsic()) : std::nullopt;
}

static void lowerDot(DotOp dot) {
  ImplicitLocOpBuilder builder(dot.getLoc(), dot);
  const sennit_intrinsic intrinsic = *getIntrinsic(dot);
  const sennit_intrinsic_traits *traits = sennit_describe_intrinsic(intrinsic);
  auto operandType = VectorType::get(traits->columns * traits->word,
                                     traits->right == SENNIT_BF16 ? Type(builder.getBF16Type())
                                                                  : builder.getI8Type());
  const Value kGroup = LLVM::BitcastOp::create(builder, builder.getI32Type(), dot.getLeft());
  const Value lhs = vector::BroadcastOp::create(
      builder, VectorType::get(traits->columns, kGroup.getType()), kGroup);
  const Value rhs = vector::ShapeCastOp::create(
      builder, operandType.clone(getElementTypeOrSelf(dot.getRight())), dot.getRight());
  StringRef name;
  for (const Instruction &instruction : instructions)
    if (instruction.intrinsic == intrinsic)
      name = instruction.name;
  dot->replaceAllUsesWith(LLVM::CallIntrinsicOp::create(
      builder, dot.getType(), builder.getStringAttr(name),
      ValueRange{dot.getSums(), builder.createOrFold<LLVM::BitcastOp>(operandType, lhs),
                 builder.createOrFold<LLVM::BitcastOp>(operandType, rhs)}));
  dot.erase();
}

namespace {

/// Builds a sennit_outer_tile, and checks the sizes and strides that are dynamic.
class OuterTileBuilder : NativeBuilder {
public:
  OuterTileBuilder(OuterProductsOp op, SymbolTable &symbols)
      : NativeBuilder(op, symbols), op(op), tile(reserve(sizeof(sennit_outer_tile))) {}

  void lower() {
    const sennit_intrinsic intrinsic = *getIntrinsic(op);
    const Value kGroupSize = getIndex(sennit_describe_intrinsic(intrinsic)->word);
    const Value kIterations = getSizes(op.getLeft())[0];
    const SmallVector<Value> sizes = getSizes(op.getInit());
    storeOperand(op.getLeft(), {kIterations, sizes[0], kGroupSize},
                 offsetof(sennit_outer_tile, left), offsetof(sennit_outer_tile, left_stride));
    storeOperand(op.getRight(), {kIterations, sizes[1], kGroupSize},
                 offsetof(sennit_outer_tile, right), offsetof(sennit_outer_tile, right_stride));
    storeOperand(op.getInit(), {sizes[0], sizes[1], getIndex(1)}, offsetof(sennit_outer_tile, sums),
                 offsetof(sennit_outer_tile, sums_stride));
    store(tile + offsetof(sennit_outer_tile, rows), sizes[0]);
    store(tile + offsetof(sennit_outer_tile, columns), sizes[1]);
    store(tile + offsetof(sennit_outer_tile, steps), kIterations);
    store(tile + offsetof(sennit_outer_tile, overwrite), getConstant(op.getOverwrite()));
    tryCall("sennit_add_outer_products", {getConstant(intrinsic), tile.base}, op.getOperands());
    op.erase();
  }

private:
  /// `shape` ends with the k-group size, for which an operand of rank 2 has no dimension.
  void storeOperand(Value operand, ArrayRef<Value> shape, size_t dataField, size_t strideField) {
    const Value kGroupSize = shape[2];
    const SmallVector<Value> strides = toValues(
        memref::ExtractStridedMetadataOp::create(*this, operand).getConstifiedMixedStrides());
    for (const auto [dimension, size] : llvm::enumerate(getSizes(operand))) {
      check(isEqual(size, shape[dimension]),
            "'isa.outer_products' op expected a size of {}, got {}", {shape[dimension], size});
      const Value stride = strides[dimension];
      const Value isDense =
          dimension == 0 ? isEqual(createOrFold<arith::RemSIOp>(stride, kGroupSize), getIndex(0))
                         : isEqual(stride, dimension == 1 ? kGroupSize : getIndex(1));
      check(
          createOr(isDense, isEqual(size, getIndex(1))),
          "'isa.outer_products' op needs contiguous k-groups, but dimension {} of an operand has a "
          "stride of {}",
          {getIndex(int64_t(dimension)), stride});
    }
    store(tile + dataField, getData(operand));
    store(tile + strideField, createOrFold<arith::DivSIOp>(strides[0], kGroupSize));
  }

  OuterProductsOp op;
  Address tile;
};

/// Records the multiplications of one intrinsic in a loop nest for the profile. A count is hoisted
/// out of each loop with a static trip count, so that inner loops call nothing.
class WorkCounter : NativeBuilder {
public:
  WorkCounter(Operation *nest, sennit_intrinsic intrinsic, SymbolTable &symbols)
      : NativeBuilder(nest, symbols), nest(nest), intrinsic(intrinsic) {}

  void recordWork() {
    const int64_t products = countMultiplications(nest);
    setInsertionPoint(nest);
    Value bytes = getIndex(0);
    for (const Value buffer : inputs)
      bytes = createOrFold<arith::AddIOp>(
          bytes,
          getProduct(getSizes(buffer), getElementTypeOrSelf(buffer).getIntOrFloatBitWidth() / 8));
    recordWork(getIndex(products), bytes);
  }

private:
  void recordWork(Value products, Value bytes) {
    call("sennit_record_intrinsic", Type(),
         {getRuntimeContext(), getConstant(intrinsic), products, bytes});
  }

  /// Returns a static count. Records a dynamic one at the insertion point, and returns 0.
  int64_t recordIfDynamic(Value products) {
    if (const std::optional<int64_t> staticCount = getConstantIntValue(products))
      return *staticCount;
    recordWork(products, getIndex(0));
    return 0;
  }

  void addInput(Value operand) {
    if (auto read = operand.getDefiningOp<vector::TransferReadOp>())
      operand = read.getBase();
    const auto isInside = [&] { return nest->isAncestor(operand.getParentBlock()->getParentOp()); };
    while (isInside() && operand.getDefiningOp<ViewLikeOpInterface>())
      operand = operand.getDefiningOp<ViewLikeOpInterface>().getViewSource();
    if (!isInside() && isa<MemRefType>(operand.getType()))
      inputs.insert(operand);
  }

  SmallVector<Value> getTripCounts(LoopLikeOpInterface loop) {
    SmallVector<Value> counts;
    for (const auto [lower, upper, step] : llvm::zip_equal(
             *loop.getLoopLowerBounds(), *loop.getLoopUpperBounds(), *loop.getLoopSteps())) {
      const Value span = createOrFold<arith::SubIOp>(toIndex(upper), toIndex(lower));
      counts.push_back(createOrFold<arith::CeilDivUIOp>(
          createOrFold<arith::MaxSIOp>(span, getIndex(0)), toIndex(step)));
    }
    return counts;
  }

  /// The multiplications of one execution of `op` that have not been recorded yet.
  int64_t countMultiplications(Operation *op) {
    if (getIntrinsic(op) == intrinsic) {
      addInput(op->getOperand(0));
      addInput(op->getOperand(1));
      if (auto dot = dyn_cast<DotOp>(op))
        return dot.getRight().getType().getNumElements();
      auto products = llvm::cast<OuterProductsOp>(op);
      setInsertionPoint(op);
      SmallVector<Value> sizes = getSizes(products.getLeft());
      sizes.push_back(getSizes(products.getInit())[1]);
      return recordIfDynamic(getProduct(sizes));
    }
    for (Region &region : op->getRegions()) {
      int64_t products = 0;
      for (Operation &nested : region.getOps())
        products += countMultiplications(&nested);
      if (products == 0)
        continue;
      if (isa<scf::ForOp, scf::ForallOp>(op)) {
        setInsertionPoint(op);
        return recordIfDynamic(
            getProduct(getTripCounts(llvm::cast<LoopLikeOpInterface>(op)), products));
      }
      setInsertionPointToStart(&region.front());
      recordWork(getIndex(products), getIndex(0));
    }
    return 0;
  }

  Operation *nest;
  sennit_intrinsic intrinsic;
  SetVector<Value> inputs;
};

} // namespace

/// Makes a top-level op that contains scheduled ops one entry of the profile and of error messages.
/// Returns the bit mask of the intrinsics in it.
static uint64_t instrumentNest(Operation *nest, SymbolTable &symbols) {
  uint64_t intrinsics = 0;
  nest->walk([&](Operation *op) {
    if (const std::optional<sennit_intrinsic> intrinsic = getIntrinsic(op))
      intrinsics |= 1U << *intrinsic;
  });
  if (!intrinsics && !(isa<LoopLikeOpInterface>(nest) && containsScheduledOps(nest)))
    return 0;
  NativeBuilder builder(nest, symbols);
  builder.enterOp();
  for (const int intrinsic : llvm::seq<int>(SENNIT_INTRINSIC_COUNT))
    if (intrinsics >> intrinsic & 1)
      WorkCounter(nest, sennit_intrinsic(intrinsic), symbols).recordWork();
  builder.setInsertionPointAfter(nest);
  builder.leaveOp();
  nest->setAttr(namedAttribute, builder.getUnitAttr());
  return intrinsics;
}

namespace {

struct LowerIntrinsicsPass : impl::LowerIntrinsicsPassBase<LowerIntrinsicsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    const WalkResult result = module.walk([](OuterProductsOp op) -> WalkResult {
      return op.hasPureBufferSemantics() ? success() : op.emitOpError("must be bufferized first");
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    SymbolTable symbols(module);
    uint64_t intrinsics = 0;
    for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      for (Operation *op : llvm::to_vector(llvm::make_pointer_range(function.getOps())))
        intrinsics |= instrumentNest(op, symbols);
      function.walk(lowerDot);
      function.walk([&](OuterProductsOp op) { OuterTileBuilder(op, symbols).lower(); });
    }
    module->removeAttr(intrinsicsAttribute);
    if (intrinsics)
      module->setAttr(intrinsicsAttribute, Builder(module).getI64IntegerAttr(int64_t(intrinsics)));
  }
};

struct PinTargetPass : impl::PinTargetPassBase<PinTargetPass> {
  void runOnOperation() override {
    SmallVector<StringRef> features;
    for (const Instruction &instruction : instructions)
      if (getIntrinsics(getOperation()) >> instruction.intrinsic & 1)
        features.push_back(instruction.feature);
    if (features.empty())
      return;
    features.append({"+avx512f", "+avx512bw", "+avx512dq", "+avx512vl"});
    for (LLVM::LLVMFuncOp function : getOperation().getOps<LLVM::LLVMFuncOp>())
      if (!function.isExternal())
        function.setTargetFeaturesAttr(LLVM::TargetFeaturesAttr::get(&getContext(), features));
  }
};

} // namespace
} // namespace mlir::sennit
