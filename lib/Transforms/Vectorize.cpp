// Lowers each linalg op on buffers to loops over vectors, in parallel where it has enough work.
//
// Tiling by 16 and calling linalg::vectorize (MLIR 22) cannot replace this pass. That path:
// - refuses a body with a memref.load or a sennit.check, and a window such as (i + 2 * j), so the
//   per-expert bias of an epilogue and a convolution's windows would stay scalar;
// - miscompiles a masked integer division, whose inactive lanes divide by poison, and i1 elements,
//   which it reads as packed bits although a memref has one byte for each;
// - reduces across lanes in every iteration, loads a transposed vector one element at a time, and
//   computes on 16 copies of a broadcast value.
// For the remaining ops, which are elementwise and contiguous, it gives the same inner loop and
// takes 5% to 12% more instructions to compile.
#include "Analysis/Generics.h"
#include "Transforms/BodyVectorizer.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_VECTORIZEPASS
#define GEN_PASS_DEF_VECTORIZEPASS
#include "sennit/TransformsPasses.h.inc"

using linalg::LinalgOp;

/// Fixed, so that the summation order is the same on every CPU. LLVM splits wider vectors.
static constexpr int64_t laneCount = 16;
/// The minimum work of a task, in scalar ops and memory accesses.
static constexpr int64_t minWorkPerTask = 1 << 16;
/// LLVM's compile time is quadratic in the number of loops in a function. With more linalg ops
/// than this, even small ops become tasks, which are outlined.
static constexpr int64_t maxInlineOpCount = 64;
/// A gather or scatter costs about as much as this many ordinary vector ops.
static constexpr double gatherScatterCost = 12;

/// The op that updates accumulator `result` of `body`, if the reduction can be reordered.
static Operation *findCombiner(Block &body, unsigned result) {
  Operation *yield = body.getTerminator();
  const Value accumulator = body.getArguments().take_back(yield->getNumOperands())[result];
  Operation *op = yield->getOperand(result).getDefiningOp();
  // Upstream crashes on the neutral element of an index.
  const bool combines = op && op->hasOneUse() && accumulator.hasOneUse() &&
                        *accumulator.user_begin() == op && !accumulator.getType().isIndex() &&
                        arith::getNeutralElement(op);
  return combines ? op : nullptr;
}

/// Index arithmetic is done once for a vector, and LLVM hoists most of it out of the loops.
static bool isIndexArithmetic(Operation &scalar) {
  return scalar.getNumResults() == 1 && scalar.getResult(0).getType().isIndex();
}

/// Whether adjacent lanes access the same element of `memref`, or adjacent elements.
static bool isContiguous(Value memref, ArrayRef<LaneValue::Kind> indices) {
  const auto isUniform = [](LaneValue::Kind kind) { return kind == LaneValue::Uniform; };
  return llvm::all_of(indices, isUniform) ||
         (indices.back() == LaneValue::Consecutive &&
          llvm::all_of(indices.drop_back(), isUniform) &&
          cast<MemRefType>(memref.getType()).isLastDimUnitStride());
}

/// The number of gathers and scatters if `loop` is vectorized. Requires makeLoadsExplicit.
static int64_t countGathersAndScatters(LinalgOp op, unsigned loop) {
  DenseMap<Value, LaneValue::Kind> kinds = {
      {op.getBlock()->getArgument(loop), LaneValue::Consecutive}};
  int64_t count = 0;
  for (Operation &scalar : *op.getBlock()) {
    const auto operands =
        llvm::map_to_vector(scalar.getOperands(), [&](Value value) { return kinds.lookup(value); });
    if (auto load = dyn_cast<memref::LoadOp>(scalar))
      count += !isContiguous(load.getMemref(), ArrayRef(operands).drop_front());
    for (const Value result : scalar.getResults())
      kinds[result] = BodyVectorizer::getKind(scalar, operands);
  }
  for (OpOperand &init : op.getDpsInitsMutable())
    count += !isContiguous(
        init.get(),
        llvm::map_to_vector(op.getMatchingIndexingMap(&init).getResults(), [&](AffineExpr index) {
          return index.isFunctionOfDim(loop) ? LaneValue::Consecutive : LaneValue::Uniform;
        }));
  return count;
}

/// Of `candidates`, the loop whose vectorization has the lowest cost per element.
static std::optional<unsigned> selectVectorLoop(LinalgOp op, ArrayRef<unsigned> candidates) {
  std::optional<unsigned> best;
  double minCost = INFINITY;
  const SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  for (const unsigned loop : candidates) {
    double cost = double(llvm::count_if(*op.getBlock(), std::not_fn(isIndexArithmetic)) +
                         op->getNumOperands()) +
                  (gatherScatterCost - 1) * double(countGathersAndScatters(op, loop));
    if (ShapedType::isStatic(sizes[loop]) && sizes[loop] < laneCount)
      cost *= double(laneCount) / double(std::max<int64_t>(sizes[loop], 1));
    if (cost <= minCost) {
      best = loop;
      minCost = cost;
    }
  }
  return best;
}

/// Makes the body load its own inputs. Its arguments become the loops' indices and then the inits.
static void makeLoadsExplicit(LinalgOp op) {
  Block &body = *op.getBlock();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), &body);
  const unsigned inputCount = op.getNumDpsInputs();
  for (OpOperand &init : op.getDpsInitsMutable())
    if (body.getNumArguments() == init.getOperandNumber())
      body.addArgument(cast<MemRefType>(init.get().getType()).getElementType(), op.getLoc());
  SmallVector<Value> indices;
  for (const unsigned loop : llvm::seq(op.getNumLoops()))
    indices.push_back(body.insertArgument(inputCount + loop, builder.getIndexType(), op.getLoc()));
  for (OpOperand *input : op.getDpsInputOperands()) {
    BlockArgument argument = body.getArgument(input->getOperandNumber());
    Value element = input->get();
    if (isa<MemRefType>(element.getType()) && !argument.use_empty())
      element = memref::LoadOp::create(builder, element,
                                       *affine::expandAffineMap(builder, op.getLoc(),
                                                                op.getMatchingIndexingMap(input),
                                                                indices));
    argument.replaceAllUsesWith(element);
  }
  body.eraseArguments(0, inputCount);
  for (linalg::IndexOp index : llvm::make_early_inc_range(body.getOps<linalg::IndexOp>())) {
    index.replaceAllUsesWith(indices[index.getDim()]);
    index.erase();
  }
}

namespace {

using Values = SmallVector<Value>;

/// Emits the loops of one op. A row is an iteration of all the parallel loops but the vector loop.
///
///   for each task, in parallel:  for each of its rows:
///     if the vector loop is parallel:  for each vector:  for each reduction:  body
///     otherwise:                       for each other reduction:  for each vector:  body
class LoopNestEmitter : NativeBuilder {
public:
  LoopNestEmitter(LinalgOp op, SymbolTable &symbols)
      : NativeBuilder(op, symbols), op(op), body(*op.getBlock()), indices(op.getNumLoops()) {
    for (const Range &range : op.createLoopRanges(*this, getLoc()))
      sizes.push_back(toValue(range.size));
    for (const AffineExpr result : op.getIndexingMapsArray().back().getResults())
      if (const auto loop = dyn_cast<AffineDimExpr>(result))
        rowLoops.push_back(loop.getPosition());
    op.getReductionDims(reductionLoops);
    makeLoadsExplicit(op);

    width = llvm::all_of(body.without_terminator(), BodyVectorizer::canWiden) ? laneCount : 1;
    for (const unsigned result : llvm::seq(unsigned(op.getNumDpsInits())))
      combiners.push_back(findCombiner(body, result));
    SmallVector<unsigned> candidates = rowLoops;
    if (width > 1 && !llvm::is_contained(combiners, nullptr))
      candidates.insert(candidates.begin(), reductionLoops.begin(), reductionLoops.end());
    vectorLoop = selectVectorLoop(op, candidates);
    if (!vectorLoop)
      width = 1;
    reducesLanes = llvm::is_contained(reductionLoops, vectorLoop);
    llvm::erase(rowLoops, vectorLoop);
    llvm::erase(reductionLoops, vectorLoop);
  }

  void emitLoops(bool isAlwaysTask) {
    const Value length = vectorLoop ? sizes[*vectorLoop] : getIndex(1);
    if (op->getParentOfType<scf::ForallOp>())
      return emitAllRows(length);
    // A long vector loop is split into chunks, which count as rows and can go to different tasks.
    const int64_t maxChunkLength = reductionLoops.empty() ? 4096 : 256;
    const bool isChunked =
        !reducesLanes && getConstantIntValue(length).value_or(INT64_MAX) > maxChunkLength;
    const Value chunkCount =
        isChunked ? createOrFold<arith::CeilDivUIOp>(length, getIndex(maxChunkLength))
                  : getIndex(1);
    const Value rowCount = multiplyBySizes(chunkCount, rowLoops);
    const auto emitRows = [&](Value first, Value end) {
      emitLoop(first, end, 1, {}, [&](Value row, ValueRange) {
        Value begin = getIndex(0);
        Value stop = length;
        if (isChunked) {
          begin = arith::MulIOp::create(*this, delinearizeInnermost(row, chunkCount),
                                        getIndex(maxChunkLength));
          stop = arith::MinUIOp::create(
              *this, length, arith::AddIOp::create(*this, begin, getIndex(maxChunkLength)));
        }
        for (const unsigned outer : llvm::reverse(rowLoops))
          indices[outer] = {outer == rowLoops.front() ? row
                                                      : delinearizeInnermost(row, sizes[outer])};
        reducesLanes ? emitReducingRow(length) : emitParallelRow(begin, stop);
        return Values();
      });
    };

    const Value rowWork = multiplyBySizes(
        createOrFold<arith::MulIOp>(
            createOrFold<arith::MinUIOp>(length, isChunked ? getIndex(maxChunkLength) : length),
            getIndex(estimateWork())),
        reductionLoops);
    const Value rowsPerTask = createOrFold<arith::CeilDivUIOp>(
        getIndex(minWorkPerTask), createOrFold<arith::MaxUIOp>(rowWork, getIndex(1)));
    const Value taskCount = createOrFold<arith::CeilDivUIOp>(rowCount, rowsPerTask);
    const bool isSmall =
        isOneInteger(rowCount) || getConstantIntValue(taskCount).value_or(INT64_MAX) <= 1;
    if (isSmall && !isAlwaysTask)
      return emitRows(getIndex(0), rowCount);
    auto parallel = scf::ForallOp::create(*this, ArrayRef{getAsOpFoldResult(taskCount)},
                                          ValueRange(), std::nullopt);
    setInsertionPointToStart(parallel.getBody());
    const Value first = arith::MulIOp::create(*this, parallel.getInductionVar(0), rowsPerTask);
    emitRows(first, arith::MinUIOp::create(*this, rowCount,
                                           arith::AddIOp::create(*this, first, rowsPerTask)));
  }

private:
  using BodyEmitter = function_ref<Values(Value index, ValueRange iterArgs)>;
  using VectorBodyEmitter = function_ref<Values(BodyVectorizer &vectorizer, ValueRange iterArgs)>;

  Value multiplyBySizes(Value product, ArrayRef<unsigned> loops) {
    for (const unsigned loop : loops)
      product = createOrFold<arith::MulIOp>(product, sizes[loop]);
    return product;
  }

  Value delinearizeInnermost(Value &linearIndex, Value size) {
    const Value index = createOrFold<arith::RemUIOp>(linearIndex, size);
    linearIndex = createOrFold<arith::DivUIOp>(linearIndex, size);
    return index;
  }

  int64_t estimateWork() {
    int64_t work = 0;
    for (Operation &scalar : body)
      work += isa_and_present<math::MathDialect>(scalar.getDialect()) ? laneCount
                                                                      : !isIndexArithmetic(scalar);
    return width > 1 ? work : work * laneCount;
  }

  Values emitLoop(Value begin, Value end, int64_t step, ValueRange iterArgs,
                  BodyEmitter emitIteration) {
    auto forOp = scf::ForOp::create(*this, begin, end, getIndex(step), iterArgs,
                                    [](OpBuilder &, Location, Value, ValueRange) {});
    const InsertionGuard guard(*this);
    setInsertionPointToEnd(forOp.getBody());
    scf::YieldOp::create(*this, emitIteration(forOp.getInductionVar(), forOp.getRegionIterArgs()));
    return forOp.getResults();
  }

  /// Full vectors, and then a masked one for the remainder. `begin` is a multiple of the width.
  Values emitVectorLoops(Value begin, Value end, ValueRange iterArgs,
                         VectorBodyEmitter emitIteration) {
    const auto emitRange = [&](Value from, Value to, bool isMasked, ValueRange initial) {
      return emitLoop(from, to, width, initial, [&](Value first, ValueRange current) {
        if (vectorLoop)
          indices[*vectorLoop] = {first, width > 1 ? LaneValue::Consecutive : LaneValue::Uniform};
        BodyVectorizer vectorizer(*this, width,
                                  isMasked ? arith::SubIOp::create(*this, end, first) : Value());
        return emitIteration(vectorizer, current);
      });
    };
    const std::optional<int64_t> length = width > 1 ? getConstantIntValue(sizes[*vectorLoop]) : 0;
    if (length && (*length % width == 0 || *length < width))
      return emitRange(begin, end, *length % width != 0, iterArgs);
    const Value split = createOrFold<arith::AndIOp>(end, getIndex(-width));
    return emitRange(split, end, true, emitRange(begin, split, false, iterArgs));
  }

  /// Emits one loop for each row dimension, which avoids the divisions of a linearized index.
  void emitAllRows(Value length) {
    emitLoopNest(rowLoops, {}, [&](ValueRange) {
      reducesLanes ? emitReducingRow(length) : emitParallelRow(getIndex(0), length);
      return Values();
    });
  }

  Values emitLoopNest(ArrayRef<unsigned> loops, ValueRange iterArgs,
                      function_ref<Values(ValueRange)> emitIteration) {
    if (loops.empty())
      return emitIteration(iterArgs);
    return emitLoop(getIndex(0), sizes[loops.front()], 1, iterArgs,
                    [&](Value step, ValueRange current) {
                      indices[loops.front()] = {step};
                      return emitLoopNest(loops.drop_front(), current, emitIteration);
                    });
  }

  Values emitBody(BodyVectorizer &vectorizer, ValueRange accumulators) {
    SmallVector<LaneValue> arguments = indices;
    for (const Value accumulator : accumulators)
      arguments.push_back(vectorizer.fromVector(accumulator));
    return llvm::map_to_vector(vectorizer.emitBody(body, arguments),
                               [&](LaneValue result) { return vectorizer.widen(result); });
  }

  SmallVector<LaneValue> getIndices(OpOperand &init) {
    return llvm::map_to_vector(op.getMatchingIndexingMap(&init).getResults(),
                               [&](AffineExpr result) {
                                 const auto loop = dyn_cast<AffineDimExpr>(result);
                                 return loop ? indices[loop.getPosition()] : LaneValue{getIndex(0)};
                               });
  }

  void emitParallelRow(Value begin, Value end) {
    emitVectorLoops(begin, end, {}, [&](BodyVectorizer &vectorizer, ValueRange) {
      // An init that the body does not read is not loaded, unless a reduction loop carries it.
      Values initial(op.getNumDpsInits());
      for (auto [init, argument, value] : llvm::zip_equal(
               op.getDpsInitsMutable(), body.getArguments().take_back(initial.size()), initial))
        if (!argument.use_empty() || !reductionLoops.empty())
          value = vectorizer.widen(vectorizer.emitLoad(init.get(), getIndices(init)));
      const Values results = emitLoopNest(reductionLoops, initial, [&](ValueRange current) {
        return emitBody(vectorizer, current);
      });
      for (auto [init, result] : llvm::zip_equal(op.getDpsInitsMutable(), results))
        vectorizer.emitStore(vectorizer.fromVector(result), init.get(), getIndices(init));
      return Values();
    });
  }

  void emitReducingRow(Value length) {
    BodyVectorizer unmasked(*this, width);
    const Values neutral = llvm::map_to_vector(combiners, [&](Operation *combiner) {
      return unmasked.widen(
          {arith::ConstantOp::create(*this, *arith::getNeutralElement(combiner))});
    });
    const Values partial = emitLoopNest(reductionLoops, neutral, [&](ValueRange outer) {
      return emitVectorLoops(getIndex(0), length, outer,
                             [&](BodyVectorizer &vectorizer, ValueRange current) {
                               Values updated = emitBody(vectorizer, current);
                               for (auto [value, previous] : llvm::zip_equal(updated, current))
                                 value = vectorizer.selectActive(value, previous);
                               return updated;
                             });
    });
    for (auto [init, combiner, lanes] :
         llvm::zip_equal(op.getDpsInitsMutable(), combiners, partial)) {
      const Value initial = unmasked.emitLoad(init.get(), getIndices(init)).value;
      unmasked.emitStore({unmasked.emitReduction(combiner, lanes, initial)}, init.get(),
                         getIndices(init));
    }
  }

  LinalgOp op;
  Block &body;
  Values sizes;
  SmallVector<LaneValue> indices;
  SmallVector<Operation *> combiners;
  SmallVector<unsigned> rowLoops;
  SmallVector<unsigned> reductionLoops;
  std::optional<unsigned> vectorLoop;
  bool reducesLanes = false;
  int64_t width = 1;
};

struct VectorizePass : impl::VectorizePassBase<VectorizePass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    DenseMap<Operation *, int64_t> opCounts;
    getOperation().walk([&](LinalgOp op) { ++opCounts[op->getParentOp()]; });
    getOperation().walk([&](LinalgOp op) {
      if (!op.hasPureBufferSemantics() || op.getNumDpsInits() == 0 || !hasSeparateResults(op))
        return;
      // An op without iterations would divide by its sizes.
      if (!llvm::is_contained(op.getStaticLoopRanges(), 0))
        LoopNestEmitter(op, symbols)
            .emitLoops(isa<func::FuncOp>(op->getParentOp()) &&
                       opCounts[op->getParentOp()] > maxInlineOpCount);
      op->erase();
    });
  }
};

} // namespace
} // namespace mlir::sennit
