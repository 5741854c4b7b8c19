// A model's settings, from config.json or from GGUF's keys.
#ifndef SENNIT_MODELS_SETTINGS_H
#define SENNIT_MODELS_SETTINGS_H

#include "io/checkpoint.h"
#include "models/architectures.h"

typedef struct model_settings {
  char path[PATH_MAX]; ///< The file that `keys` come from.
  json_t *keys;        ///< A reference that the caller releases, also after a failure.
  const architecture *architecture;
  double values[SETTING_COUNT];
  const char *key_names[SETTING_COUNT]; ///< The key that set each value, or NULL.
} model_settings;

/// Reads the settings of one layer. A key that may change routing or gating is applied, verified
/// against the architecture, or refused by name.
sennit_status sennit_read_settings(sennit_context *context, const sennit_checkpoint *checkpoint,
                                   int64_t layer, model_settings *settings);

/// Whether `file` is a GGUF file that accompanies a model, such as a vision projector, an adapter
/// or an importance matrix.
bool sennit_is_auxiliary_gguf(const shard *file);

#endif
