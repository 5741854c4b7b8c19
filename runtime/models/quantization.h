// What a checkpoint's quantization config declares about the weights of a module.
#ifndef SENNIT_MODELS_QUANTIZATION_H
#define SENNIT_MODELS_QUANTIZATION_H

#include "models/settings.h"

typedef struct quantization_config {
  char path[PATH_MAX];
  json_t *keys; ///< NULL without a config. The caller releases it, also after a failure.
  const struct quantization_method *method;
  bool stores_fp4_as_int8;
  bool has_pruned_experts; ///< The number of experts varies by layer.
} quantization_config;

/// Refuses an unknown method, and any option of a known one that Sennit does not implement.
sennit_status sennit_read_quantization(sennit_context *context, const sennit_checkpoint *checkpoint,
                                       const model_settings *settings, quantization_config *config);

typedef enum element_class { ELEMENT_ANY, ELEMENT_FP4, ELEMENT_FP8, ELEMENT_INTEGER } element_class;

/// How integers are packed into i32 words. See integer_layouts.c.
typedef enum integer_layout {
  LAYOUT_PLAIN,
  LAYOUT_PACKED_ROWS,
  LAYOUT_GPTQ,
  LAYOUT_AWQ
} integer_layout;

/// Whether the outer dimension of the tensors is K rather than N.
static inline bool sennit_is_k_major(integer_layout layout) { return layout >= LAYOUT_GPTQ; }

/// A block size that covers its whole dimension.
enum { WHOLE_DIMENSION = INT32_MAX };

typedef struct weight_scheme {
  element_class element;
  int64_t block_rows, block_k; ///< 0 if not declared.
  /// The scales must fit the declared block size. Otherwise it only resolves partial blocks.
  bool is_binding;
  const char *unsupported_key; ///< If set, the key whose value Sennit does not implement.
  // The rest describes integers.
  int bits;
  integer_layout layout;
  bool is_asymmetric;
  bool is_reordered;     ///< The groups are not consecutive, so group indices are required.
  int zero_point_offset; ///< Added to each stored zero point, modulo 2^bits.
} weight_scheme;

enum { MAX_SCHEMES = 16 };

typedef struct scheme_list {
  int count;
  weight_scheme schemes[MAX_SCHEMES];
} scheme_list;

/// The schemes that may apply to `module`: at least one, and several only if the config's targets
/// do not single one out.
scheme_list sennit_find_schemes(const quantization_config *config, const char *module);

/// Fails because the value of `key` is not supported for `weight`.
sennit_status sennit_fail_on_option(sennit_context *context, const quantization_config *config,
                                    const char *key, const stored_tensor *weight);

#endif
