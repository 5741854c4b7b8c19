// Applies a file of transform ops to the model, and marks the ops that it created.
#include "Analysis/Conventions.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Transform/Transforms/TransformInterpreterUtils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "sennit/Dialect/Intrinsic.h"
#include "sennit/Passes.h"
#include "sennit/Source.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_SCHEDULEPASS
#define GEN_PASS_DEF_SCHEDULEPASS
#include "sennit/TransformOpsPasses.h.inc"

bool containsScheduledOps(Operation *op) {
  const auto visit = [](Operation *nested) {
    const bool isScheduled = nested->hasAttr(scheduledAttribute) ||
                             isa<OuterProductsOp, vector::TransferWriteOp>(nested);
    return isScheduled ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

static OwningOpRef<ModuleOp> readSchedule(StringRef path, MLIRContext *context) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) {
    emitError(UnknownLoc::get(context))
        << "cannot read the schedule " << path << ": " << file.getError().message();
    return nullptr;
  }
  auto source = prepareSource(std::move(*file));
  if (!source) {
    emitError(UnknownLoc::get(context), toString(source.takeError()));
    return nullptr;
  }
  const auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*source), SMLoc());
  return parseSourceFile<ModuleOp>(sources, context);
}

/// The hash of an op that the schedule does not rewrite is stable, even if its producers change.
static size_t hashOp(linalg::LinalgOp op) {
  return llvm::hash_combine(op->getBlock(), op->getLoc(), op->getName(), op.getIndexingMaps(),
                            llvm::hash_combine_range(op->getOperandTypes()));
}

/// Cancels packs against unpacks, and turns those that move no data into reshapes. Also drops the
/// tensors that loops still carry after hoisting.
static void simplifyPacks(ModuleOp module) {
  MLIRContext *context = module.getContext();
  RewritePatternSet cancellationPatterns(context);
  linalg::PackOp::getCanonicalizationPatterns(cancellationPatterns, context);
  linalg::UnPackOp::getCanonicalizationPatterns(cancellationPatterns, context);
  linalg::FillOp::getCanonicalizationPatterns(cancellationPatterns, context);
  scf::ForOp::getCanonicalizationPatterns(cancellationPatterns, context);
  (void)applyPatternsGreedily(module, std::move(cancellationPatterns));
  RewritePatternSet reshapePatterns(context);
  linalg::populateSimplifyPackAndUnpackPatterns(reshapePatterns);
  (void)applyPatternsGreedily(module, std::move(reshapePatterns));
}

static bool isUnmaskedInBounds(VectorTransferOpInterface transfer) {
  return !transfer.getMask() && !isa<vector::MaskOp>(transfer->getParentOp()) &&
         !transfer.hasOutOfBoundsDim();
}

/// Whether a chain of transfers writes every element of `tensor`, before any other use.
static bool isOverwritten(Value tensor) {
  const auto type = cast<ShapedType>(tensor.getType());
  if (!type.hasStaticShape())
    return false;
  DenseSet<int64_t> written;
  while (int64_t(written.size()) < type.getNumElements()) {
    auto write = dyn_cast_if_present<vector::TransferWriteOp>(
        tensor.hasOneUse() ? *tensor.user_begin() : nullptr);
    if (!write || !isUnmaskedInBounds(write) || write.getTransferRank() != 1 ||
        !write.getPermutationMap().isMinorIdentity())
      return false;
    const auto offsets = getConstantIntValues(getAsOpFoldResult(write.getIndices()));
    if (!offsets)
      return false;
    const int64_t first = linearize(*offsets, computeStrides(type.getShape()));
    written.insert_range(llvm::seq(first, first + write.getVectorType().getNumElements()));
    tensor = write.getResult();
  }
  return true;
}

/// Initializes accumulators in registers. Loading them from memory would make each tile wait for
/// the result's cache lines.
static void forwardFill(linalg::FillOp fill) {
  if (!fill.hasPureTensorSemantics() ||
      fill.value().getType() != getElementTypeOrSelf(fill.output()))
    return;
  IRRewriter rewriter(fill.getContext());
  for (Operation *user : llvm::make_early_inc_range(fill->getUsers())) {
    if (auto read = dyn_cast<vector::TransferReadOp>(user); read && isUnmaskedInBounds(read)) {
      rewriter.setInsertionPoint(read);
      rewriter.replaceOpWithNewOp<vector::BroadcastOp>(read, read.getVectorType(), fill.value());
    }
  }
  if (isOverwritten(fill.result()))
    rewriter.replaceOp(fill, fill.output());
}

/// Some of upstream's ops fail with only a remark, which then becomes the error.
static LogicalResult runInterpreter(transform::TransformOpInterface entry, ModuleOp payload) {
  bool hasError = false;
  std::string remark;
  const ScopedDiagnosticHandler listener(payload.getContext(), [&](Diagnostic &diagnostic) {
    hasError |= diagnostic.getSeverity() == DiagnosticSeverity::Error;
    remark = StringRef(diagnostic.str()).split('\n').first.str();
    return failure();
  });
  if (succeeded(transform::applyTransformNamedSequence(payload, entry, ModuleOp(), {})))
    return verify(payload);
  if (!hasError)
    entry.emitError("the schedule failed: ") << remark;
  return failure();
}

static LogicalResult applySchedule(ModuleOp schedule, ModuleOp payload) {
  const StringRef name = transform::TransformDialect::kTransformEntryPointSymbolName;
  auto entry = schedule.lookupSymbol<transform::TransformOpInterface>(name);
  if (!entry)
    return schedule.emitError("the schedule has no transform.named_sequence @") << name;
  DenseSet<size_t> originalHashes;
  payload.walk([&](linalg::LinalgOp op) { originalHashes.insert(hashOp(op)); });
  if (failed(runInterpreter(entry, payload)))
    return failure();
  simplifyPacks(payload);
  SmallVector<linalg::FillOp> fills;
  payload.walk([&](linalg::FillOp fill) { fills.push_back(fill); });
  llvm::for_each(fills, forwardFill);

  IRRewriter rewriter(payload.getContext());
  payload.walk([&](linalg::LinalgOp op) {
    if (originalHashes.contains(hashOp(op)))
      return;
    // Generalizing it later would drop the attribute.
    rewriter.setInsertionPoint(op);
    const FailureOr<linalg::GenericOp> generic = linalg::generalizeNamedOp(rewriter, op);
    (succeeded(generic) ? generic.value() : op.getOperation())
        ->setAttr(scheduledAttribute, rewriter.getUnitAttr());
  });
  return success();
}

namespace {

struct SchedulePass : impl::SchedulePassBase<SchedulePass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<transform::TransformDialect>();
  }

  /// The schedule sees each entry under its own name, and none of the generated symbols.
  LogicalResult scheduleEntries(ModuleOp module, ModuleOp schedule) {
    OwningOpRef<ModuleOp> payload = ModuleOp::create(module.getLoc());
    SmallVector<std::pair<StringAttr, FunctionType>> entries;
    for (func::FuncOp function : llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
      const auto entry = function->getAttrOfType<StringAttr>(programNameAttribute);
      if (entry && !function->hasAttr(signatureAttribute))
        continue;
      function->moveBefore(payload->getBody(), payload->getBody()->end());
      if (!entry)
        continue;
      function.setName(entry);
      entries.emplace_back(entry, function.getFunctionType());
    }
    if (failed(applySchedule(schedule, *payload)))
      return failure();
    for (const auto &[name, type] : entries) {
      auto function = payload->lookupSymbol<func::FuncOp>(name);
      if (!function || function.getFunctionType() != type)
        return schedule.emitError("the schedule must leave @")
               << name.getValue() << " with its name and type";
      function.setName((name.getValue() + callSuffix).str());
    }
    module.getBody()->getOperations().splice(module.getBody()->begin(),
                                             payload->getBody()->getOperations());
    return success();
  }

  void runOnOperation() override {
    const OwningOpRef<ModuleOp> schedule = readSchedule(path, &getContext());
    if (!schedule || failed(scheduleEntries(getOperation(), *schedule)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
