// The order of the passes, and the registration of all that they need.
#include "Conversion/Tosa/Pipeline.h"
#include "Frontend/ForeignDialects.h"
#include "Transforms/Pipeline.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "sennit/Dialect/HFusion.h"
#include "sennit/Dialect/Intrinsic.h"
#include "sennit/Passes.h"

#include <mutex>

namespace mlir::sennit {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "sennit/Passes.h.inc"

static void addCleanupPasses(OpPassManager &manager) {
  manager.addPass(createCanonicalizerPass());
  manager.addPass(createCSEPass());
}

/// Inlines every call. Nothing is canonicalized, since the run-time checks do not exist yet.
static void addInliningPasses(OpPassManager &manager) {
  manager.addPass(createInlinerPass({}, /*defaultPipelineBuilder=*/nullptr));
  manager.addPass(createSymbolDCEPass());
}

/// From the source module to checked linalg and sennit ops, with a signature.
static void addImportPasses(OpPassManager &manager, bool keepPacks) {
  // First, so that no upstream folder sees a TOSA op.
  buildTosaPipeline(manager);
  manager.addPass(createImportMemRefsPass());
  manager.addNestedPass<func::FuncOp>(createImportPass({keepPacks}));
  addInliningPasses(manager);
  manager.addPass(createCheckSupportPass());
  OpPassManager &function = manager.nest<func::FuncOp>();
  function.addPass(createConvertElementwiseToLinalgPass());
  function.addPass(createSimplifyShapesPass());
  function.addPass(createInsertChecksPass());
  function.addPass(createDisambiguateShapesPass());
  function.addPass(memref::createResolveShapedTypeResultDimsPass());
  addCleanupPasses(function);
  manager.addPass(createDescribePass());
}

/// Applies a schedule and imports its result, which needs no checks beyond those of the model.
static void addSchedulePasses(OpPassManager &manager, const std::string &path) {
  // A schedule may split a sum, whose partial results must then be wide already.
  manager.addNestedPass<func::FuncOp>(
      createWidenAccumulatorsPass({/*reference=*/false, /*beforeSchedule=*/true}));
  manager.addPass(createSchedulePass({path}));
  addInliningPasses(manager);
  OpPassManager &function = manager.nest<func::FuncOp>();
  function.addPass(createImportPass());
  function.addPass(createConvertElementwiseToLinalgPass());
  function.addPass(memref::createResolveShapedTypeResultDimsPass());
  addCleanupPasses(function);
  manager.addPass(createCheckSupportPass());
}

/// From linalg contractions to sennit ops. No constant remains stored with its broadcast.
static void addRaisingPasses(OpPassManager &function) {
  function.addPass(createLinalgGeneralizeNamedOpsPass());
  function.addPass(createSimplifyShapesPass());
  function.addPass(createFoldUnitDimsPass());
  function.addPass(createCanonicalizerPass());
  function.addPass(createRaisePass());
  addCleanupPasses(function);
}

/// From tiled ops on tensors to runtime calls and linalg ops on buffers.
static void addBufferizationPasses(OpPassManager &manager) {
  OpPassManager &onTensors = manager.nest<func::FuncOp>();
  onTensors.addPass(createLinalgGeneralizeNamedOpsPass());
  onTensors.addPass(createLowerFloatsPass());
  onTensors.addPass(createCanonicalizerPass());
  onTensors.addPass(createFoldZeroSizesPass());
  onTensors.addPass(createPrepareBuffersPass());

  bufferization::OneShotBufferizePassOptions options;
  options.allowReturnAllocsFromLoops = true;
  options.bufferizeFunctionBoundaries = true;
  options.functionBoundaryTypeConversion = bufferization::LayoutMapOption::IdentityLayoutMap;
  manager.addPass(bufferization::createOneShotBufferizePass(options));

  OpPassManager &onBuffers = manager.nest<func::FuncOp>();
  addCleanupPasses(onBuffers);
  onBuffers.addPass(createCanonicalizerPass());
  manager.addPass(createLowerIntrinsicsPass());
  manager.addNestedPass<func::FuncOp>(createLowerVectorsPass());
  manager.addPass(createLowerToRuntimePass());
  manager.addPass(createExportPass());
  manager.addPass(createUseScratchPass());
}

/// From ops on buffers to the LLVM dialect.
static void addLoweringPasses(OpPassManager &manager) {
  manager.addPass(createSplitFunctionsPass());
  manager.addNestedPass<func::FuncOp>(createConvertLinalgToLoopsPass());
  manager.addPass(createOutlineLoopsPass());
  OpPassManager &function = manager.nest<func::FuncOp>();
  function.addPass(affine::createAffineExpandIndexOpsPass());
  function.addPass(memref::createExpandOpsPass());
  function.addPass(createLowerExpansionsPass());
  function.addPass(memref::createExpandStridedMetadataPass());
  function.addPass(createLowerAffinePass());
  function.addPass(createSCFToControlFlowPass());
  manager.addPass(createReturnStatusPass());
  manager.addPass(createLowerMathPass());
  manager.addPass(createConvertMathToFuncs());
  manager.addPass(arith::createArithExpandOpsPass());
  manager.addPass(createConvertToLLVMPass());
  manager.addPass(createReconcileUnrealizedCastsPass());
  manager.addPass(createPinTargetPass());
  manager.addPass(createCheckSupportPass({/*lowered=*/true}));
}

void buildPipeline(OpPassManager &manager, const PipelineOptions &options) {
  const bool isScheduled = !options.schedule.empty() && !options.reference;
  addImportPasses(manager, /*keepPacks=*/isScheduled);
  if (isScheduled)
    addSchedulePasses(manager, options.schedule);
  if (!options.reference || !options.weights.empty())
    addRaisingPasses(manager.nest<func::FuncOp>());
  // The kernels accumulate what was raised.
  manager.addNestedPass<func::FuncOp>(createWidenAccumulatorsPass({options.reference}));
  buildTilingPipeline(manager, options);
  addBufferizationPasses(manager);
  // The reference is scalar and calls libm.
  if (!options.reference) {
    buildVectorizationPipeline(manager);
    manager.addPass(createApproximateMathPass());
  }
  addLoweringPasses(manager);
}

void registerSennitDialects(DialectRegistry &registry) {
  registry.insert<SennitDialect, hfusion::HFusionDialect, IsaDialect, TorchTensorDialect,
                  HaccDialect, HivmDialect>();
  registerBufferization(registry);
  registerTransformOps(registry);
}

void registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerSennitDialects(registry);
}

namespace {

struct CommandLineOptions : PassPipelineOptions<CommandLineOptions> {
  Option<MapMode> mode{*this, "mm-map-mode", llvm::cl::desc("How to map matmuls"),
                       llvm::cl::init(MapMode::MacroInstruction), getMapModeValues()};
  Option<bool> reference{*this, "reference",
                         llvm::cl::desc("Decompose the ops, and call no kernel")};
  Option<std::string> weights{*this, "weights",
                              llvm::cl::desc("Quantize constant weights to this MX format")};
  Option<unsigned> rows{*this, "rows", llvm::cl::desc("Pin the rows of a work item")};
  Option<unsigned> columns{*this, "columns", llvm::cl::desc("Pin the columns of a work item")};
  Option<std::string> schedule{*this, "schedule", llvm::cl::desc("A file of transform ops")};
};

} // namespace

void registerOwnPasses() {
  registerSennitPasses();
  const PassPipelineRegistration<CommandLineOptions> registration(
      "sennit-pipeline", "Compile each public function down to the LLVM dialect",
      [](OpPassManager &manager, const CommandLineOptions &options) {
        buildPipeline(manager, {options.reference, options.mode, options.rows, options.columns,
                                options.weights, options.schedule});
      });
}

void registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerAllPasses();
    registerOwnPasses();
  });
}

} // namespace mlir::sennit
