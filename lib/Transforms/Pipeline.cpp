// The order of the passes that pack, fuse, tile and vectorize.
#include "Transforms/Pipeline.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL
#include "sennit/ConversionPasses.h.inc"
#define GEN_PASS_DECL
#include "sennit/TransformsPasses.h.inc"

void buildTilingPipeline(OpPassManager &manager, const PipelineOptions &options) {
  OpPassManager &packing = manager.nest<func::FuncOp>();
  if (!options.weights.empty())
    packing.addPass(createQuantizeWeightsPass({options.weights}));
  packing.addPass(options.reference ? createDecomposePass() : createPackPass({options.mode}));
  packing.addPass(createStreamWeightsPass());
  manager.addPass(createHoistConstantsPass());

  OpPassManager &tiling = manager.nest<func::FuncOp>();
  // The reference is not fused.
  if (!options.reference) {
    tiling.addPass(createCanonicalizerPass());
    tiling.addPass(createFusePass());
    tiling.addPass(createFuseBatchesPass());
  }
  tiling.addPass(createTilePass({options.rows, options.columns}));
}

void buildVectorizationPipeline(OpPassManager &manager) {
  manager.addNestedPass<func::FuncOp>(createLowerAffinePass());
  manager.addPass(createVectorizePass());
}

} // namespace mlir::sennit
