// Where the parameters of an MoE layer are among a checkpoint's tensors.
#ifndef SENNIT_MODELS_LAYER_H
#define SENNIT_MODELS_LAYER_H

#include "models/quantization.h"

/// The name of a tensor, in which '*' stands for the index of an expert. Empty if there is none.
typedef struct name_pattern {
  char text[128];
} name_pattern;

/// Selects a projection's rows from a stored matrix, which may hold both gate and up. Row i is the
/// stored row (offset + i * step) / divisor.
typedef struct row_map {
  int64_t stored_row_count;
  int64_t offset, step, divisor;
} row_map;

typedef struct stored_projection {
  name_pattern module; ///< The common prefix of `names`.
  name_pattern names[SENNIT_PART_COUNT];
  row_map row_maps[SENNIT_PART_COUNT];
  bool is_fused;      ///< The tensors hold both gate and up.
  bool is_transposed; ///< The weights are [K,N].
  bool has_inverse_global_scale;
  /// Its `bits` are 0 unless the weights are packed integers or have zero points or group indices.
  weight_scheme integers;
  int64_t stored_scale_rows;
} stored_projection;

typedef struct stored_layer {
  sennit_checkpoint *checkpoint;
  model_settings settings;
  quantization_config quantization;
  name_pattern root; ///< The prefix of all tensors of the transformer layer, attention included.
  stored_projection projections[SENNIT_PROJECTION_COUNT];
  sennit_moe_config config;
} stored_layer;

/// Locates and validates all tensors of a layer.
sennit_status sennit_open_layer(sennit_context *context, sennit_checkpoint *checkpoint,
                                int64_t index, stored_layer **layer);
void sennit_close_layer(stored_layer *layer);

#endif
