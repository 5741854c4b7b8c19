// The MoE architectures as data: one row for each model type and each source of settings.
#ifndef SENNIT_MODELS_ARCHITECTURES_H
#define SENNIT_MODELS_ARCHITECTURES_H

#include "io/json.h"

/// config.json follows the rules of `transformers`, and GGUF's keys follow those of llama.cpp.
typedef enum settings_source { SOURCE_CONFIG, SOURCE_GGUF, SOURCE_COUNT } settings_source;

/// The recipe of a layer. Flags and enumerators are stored as numbers too.
typedef enum setting {
  SETTING_LAYER_COUNT,
  SETTING_EXPERT_COUNT,
  SETTING_TOP_K,
  SETTING_SCORING, ///< A sennit_scoring.
  SETTING_NORMALIZE,
  SETTING_ROUTING_SCALE,
  SETTING_GROUP_COUNT,
  SETTING_TOP_GROUP_COUNT,
  SETTING_SELECTION_BIAS,
  SETTING_SHARED_EXPERT, ///< Positive if there is one.
  SETTING_ACTIVATION,    ///< 0 is SiLU, the only one.
  SETTING_GATING_SLOPE,
  SETTING_GATING_LIMIT,
  SETTING_GATING_OFFSET,
  SETTING_COUNT
} setting;

/// The value of a setting that the checkpoint's tensors determine.
enum { FROM_TENSORS = -1 };

typedef struct architecture {
  settings_source source;
  const char *name;   ///< model_type, or general.architecture.
  const char *router; ///< The module that an error names if the router is missing.
  /// A bit for each setting that the reference implementation reads from a key.
  unsigned configurable;
  /// Where no key says otherwise. A zero entry stands for the setting's neutral value.
  double defaults[SETTING_COUNT];
  bool has_biases;
  bool interleaves_gate_up;   ///< Fused gate and up alternate by row, rather than by half.
  bool has_transposed_stacks; ///< Stacked weights whose names have no suffix are [E,K,N].
  /// Optional: changes the defaults that depend on other keys.
  void (*adjust_defaults)(const json_t *keys, double defaults[SETTING_COUNT]);
} architecture;

/// Ends with a row whose name is NULL.
extern const architecture sennit_architectures[];

#endif
