// Infers the quantization blocks of a weight matrix from the shape of its scales.
#ifndef SENNIT_MODELS_SCALE_GRID_H
#define SENNIT_MODELS_SCALE_GRID_H

#include "models/matrix.h"

typedef struct scale_grid {
  int64_t block_rows, block_k;
  /// Gate and up were quantized separately and then concatenated, so up starts a new block.
  bool restarts_at_up;
} scale_grid;

/// Refuses weights whose scheme is unsupported, contradicts the tensors or is ambiguous.
sennit_status sennit_infer_scale_grid(sennit_context *context, const stored_layer *layer,
                                      sennit_projection projection, const stored_matrix *weight,
                                      const stored_matrix *scales, scale_grid *grid);

#endif
