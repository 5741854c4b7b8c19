// A whole mixture-of-experts layer without the compiler: load once, then one call for each batch.
#ifndef SENNIT_MOE_H
#define SENNIT_MOE_H

#include "sennit/program.h"
#include "sennit/routing.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The gated activation g * sigmoid(slope * g) * (u + offset), where g is the gate capped at
/// `limit` and u is the up projection clamped to plus or minus `limit`.
/// SwiGLU is {1, INFINITY, 0}, and gpt-oss has {1.702, 7, 1}.
typedef struct sennit_gating {
  float slope;
  float limit;
  float offset;
} sennit_gating;

/// The matmuls of a layer. The shared expert, if any, takes every token.
typedef enum sennit_projection {
  SENNIT_ROUTER = 0,
  SENNIT_GATE,
  SENNIT_UP,
  SENNIT_DOWN,
  SENNIT_SHARED_GATE,
  SENNIT_SHARED_UP,
  SENNIT_SHARED_DOWN,
  SENNIT_PROJECTION_COUNT
} sennit_projection;

/// Whether a projection has a matrix for each expert.
static inline bool sennit_is_routed(sennit_projection projection) {
  return projection >= SENNIT_GATE && projection <= SENNIT_DOWN;
}

/// The parameters of a projection. Only the router has a selection bias.
typedef enum sennit_part {
  SENNIT_PART_WEIGHT = 0,
  SENNIT_PART_SCALES,
  SENNIT_PART_FACTOR,
  SENNIT_PART_ZERO_POINTS,
  SENNIT_PART_GROUP_INDICES,
  SENNIT_PART_BIAS,
  SENNIT_PART_SELECTION_BIAS,
  SENNIT_PART_COUNT
} sennit_part;

/// The parts before the bias make up the weights.
enum { SENNIT_WEIGHT_PART_COUNT = SENNIT_PART_BIAS };

typedef struct sennit_projection_config {
  sennit_format format; ///< As stored.
  bool has_factor;
  bool has_bias;        ///< Not for the shared expert.
  bool has_zero_points; ///< Only for the affine types, as are group indices.
  bool has_group_indices;
} sennit_projection_config;

typedef struct sennit_moe_config {
  int64_t layer; ///< Its number in the names of its parameters.
  int64_t hidden;
  int64_t width;
  int64_t shared_width; ///< 0 without a shared expert.
  sennit_routing routing;
  bool has_selection_bias;
  sennit_gating gating;
  sennit_projection_config projections[SENNIT_PROJECTION_COUNT];
  /// Lossy, and off when zero: the format that the experts' weights are quantized to at load.
  /// See sennit_parse_weight_format. NVFP4 gets a factor for each expert.
  sennit_format quantize;
  /// Lossy, and off when zero or SENNIT_F32: SENNIT_BF16 or SENNIT_I8 rounds the experts' inputs.
  sennit_type activations;
  /// With SENNIT_I8, how many inputs share a scale: 32 (also if zero) or 256.
  int64_t activation_block_depth;
} sennit_moe_config;

SENNIT_API sennit_status sennit_moe_check(sennit_context *context, const sennit_moe_config *config);

/// A parameter such as "moe.3.gate.weight". The name is empty if the layer has no such part.
typedef struct sennit_moe_parameter {
  char name[64];
  sennit_signature signature;
} sennit_moe_parameter;

SENNIT_API sennit_moe_parameter sennit_describe_moe_parameter(const sennit_moe_config *config,
                                                              sennit_projection projection,
                                                              sennit_part part);

/// A part of the weights after they are quantized to NVFP4, such as "moe.3.gate.nvfp4_weight".
/// Checkpoints provide these too, since `sennit.quantize` computes no factor.
SENNIT_API sennit_moe_parameter sennit_describe_nvfp4_parameter(const sennit_moe_config *config,
                                                                sennit_projection projection,
                                                                sennit_part part);

/// A projection's name in lower case, such as "shared_gate".
SENNIT_API const char *sennit_projection_name(sennit_projection projection);

/// The stored format and the shape of a projection's weights, without data.
SENNIT_API sennit_operand sennit_projection_shape(const sennit_moe_config *config,
                                                  sennit_projection projection);

/// Whether a projection's weights are converted to `config->quantize` at load.
SENNIT_API bool sennit_moe_quantizes(const sennit_moe_config *config, sennit_projection projection);

/// The format of the experts' inputs.
SENNIT_API sennit_format sennit_moe_input_format(const sennit_moe_config *config);

/// Packed weights and biases. Read-only, so contexts with the same instruction set can share it.
typedef struct sennit_moe sennit_moe;

/// Packs the layer expert by expert. It keeps no pointer to `parameters` or their data.
SENNIT_API sennit_status sennit_moe_load(sennit_context *context, const sennit_moe_config *config,
                                         const sennit_parameters *parameters, sennit_moe **layer);
SENNIT_API void sennit_moe_destroy(sennit_moe *layer);

typedef struct sennit_batch {
  int64_t tokens;
  const float *input; ///< [tokens][hidden]
  float *output;      ///< [tokens][hidden]. It may be the input.
  /// Optional, in place of the router: the experts and their weights, both [tokens][top_k].
  const int32_t *ids;
  const float *weights;
} sennit_batch;

/// Runs the layer from router to combine. Once the context has seen a batch as large, this
/// allocates nothing.
SENNIT_API sennit_status sennit_moe_run(sennit_context *context, const sennit_moe *layer,
                                        const sennit_batch *batch);

#ifdef __cplusplus
}
#endif

#endif
