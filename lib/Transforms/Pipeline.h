// The order of the passes that pack, fuse, tile and vectorize.
#ifndef SENNIT_TRANSFORMS_PIPELINE_H
#define SENNIT_TRANSFORMS_PIPELINE_H

#include "sennit/Passes.h"

namespace mlir::sennit {

/// Adds the passes from packing to tiling, on tensors, to the pass manager of a module.
void buildTilingPipeline(OpPassManager &manager, const PipelineOptions &options);

/// Adds the passes that vectorize linalg ops on buffers to the pass manager of a module.
void buildVectorizationPipeline(OpPassManager &manager);

} // namespace mlir::sennit

#endif
