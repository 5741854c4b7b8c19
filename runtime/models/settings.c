// Reads a model's settings from config.json or from GGUF's keys, and refuses the unknown ones.
#include "models/settings.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_LAYERS = 1024 };

static const double neutral_values[SETTING_COUNT] = {
    [SETTING_LAYER_COUNT] = MAX_LAYERS, [SETTING_EXPERT_COUNT] = FROM_TENSORS,
    [SETTING_ROUTING_SCALE] = 1,        [SETTING_GROUP_COUNT] = 1,
    [SETTING_GATING_SLOPE] = 1,         [SETTING_GATING_LIMIT] = INFINITY,
};

// A parser returns false for an invalid value. `*result` holds the default on entry.

static bool parse_count(const json_t *value, double *result) {
  int64_t count = 0;
  const bool is_valid = json_is_null(value) || sennit_get_json_count(value, &count);
  *result = (double)count;
  return is_valid;
}

static bool parse_group_count(const json_t *value, double *result) {
  const bool is_valid = parse_count(value, result);
  *result = fmax(*result, 1);
  return is_valid;
}

static bool parse_number(const json_t *value, double *result) {
  return sennit_get_json_number(value, result) && fabs(*result) <= FLT_MAX;
}

static bool parse_limit(const json_t *value, double *result) {
  const bool is_valid = sennit_get_json_number(value, result) && *result > 0;
  *result = *result > FLT_MAX ? INFINITY : *result;
  return is_valid;
}

static bool parse_flag(const json_t *value, double *result) {
  *result = json_is_true(value) || json_number_value(value) == 1;
  return *result || (sennit_json_is_disabled(value) && !json_is_string(value));
}

static bool parse_activation(const json_t *value, double *result) {
  *result = 0;
  return sennit_json_matches(value, (const char *[]){"silu", "swish", "swiglu", NULL});
}

static bool parse_scoring(const json_t *value, double *result) {
  const bool is_sigmoid = sennit_json_matches(value, (const char *[]){"sigmoid", NULL});
  *result = is_sigmoid ? SENNIT_SCORE_SIGMOID : SENNIT_SCORE_SOFTMAX;
  return is_sigmoid || sennit_json_matches(value, (const char *[]){"softmax", NULL});
}

/// noaux_tc is the selection with a bias.
static bool parse_topk_method(const json_t *value, double *result) {
  *result = sennit_json_matches(value, (const char *[]){"noaux_tc", NULL});
  return *result || sennit_json_matches(value, (const char *[]){"greedy", NULL});
}

/// llama.cpp reads a scale of 0 as no scaling.
static bool parse_gguf_scale(const json_t *value, double *result) {
  const bool is_valid = parse_number(value, result);
  *result = *result == 0 ? 1 : *result;
  return is_valid;
}

static bool parse_gguf_scoring(const json_t *value, double *result) {
  enum { UNSET, SOFTMAX, SIGMOID };
  int64_t id;
  if (!sennit_get_json_count(value, &id) || id > SIGMOID)
    return false;
  if (id != UNSET)
    *result = id == SIGMOID ? SENNIT_SCORE_SIGMOID : SENNIT_SCORE_SOFTMAX;
  return true;
}

typedef struct key_rule {
  const char *name;
  setting setting;
  bool (*parse)(const json_t *value, double *result);
  const char *expected;
  /// Where the architecture does not read this key, it is skipped rather than verified.
  bool is_skippable;
} key_rule;

static const char whole_number[] = "a whole number", flag[] = "true or false";

/// Of several keys for one configurable setting, the first that is present applies.
static const key_rule config_rules[] = {
    {"num_hidden_layers", SETTING_LAYER_COUNT, parse_count, whole_number},
    {"n_routed_experts", SETTING_EXPERT_COUNT, parse_count, whole_number},
    {"num_local_experts", SETTING_EXPERT_COUNT, parse_count, whole_number},
    {"num_experts", SETTING_EXPERT_COUNT, parse_count, whole_number},
    {"num_experts_per_tok", SETTING_TOP_K, parse_count, whole_number},
    {"experts_per_token", SETTING_TOP_K, parse_count, whole_number},
    {"scoring_func", SETTING_SCORING, parse_scoring, "softmax or sigmoid"},
    {"score_function", SETTING_SCORING, parse_scoring, "softmax or sigmoid"},
    {"norm_topk_prob", SETTING_NORMALIZE, parse_flag, flag},
    {"routed_scaling_factor", SETTING_ROUTING_SCALE, parse_number, "a finite number"},
    {"n_group", SETTING_GROUP_COUNT, parse_group_count, whole_number},
    {"topk_method", SETTING_SELECTION_BIAS, parse_topk_method, "greedy or noaux_tc"},
    {"use_routing_bias", SETTING_SELECTION_BIAS, parse_flag, flag},
    {"use_expert_bias", SETTING_SELECTION_BIAS, parse_flag, flag},
    {"topk_group", SETTING_TOP_GROUP_COUNT, parse_count, whole_number, .is_skippable = true},
    {"n_shared_experts", SETTING_SHARED_EXPERT, parse_count, whole_number},
    {"num_shared_experts", SETTING_SHARED_EXPERT, parse_count, whole_number},
    {"hidden_act", SETTING_ACTIVATION, parse_activation, "silu"},
    {"hidden_activation", SETTING_ACTIVATION, parse_activation, "silu"},
    {"activation_function", SETTING_ACTIVATION, parse_activation, "silu"},
    {"swiglu_alpha", SETTING_GATING_SLOPE, parse_number, "a finite number"},
    {"swiglu_limit", SETTING_GATING_LIMIT, parse_limit, "a positive number"},
    {NULL},
};

/// The names follow the architecture's name and a period.
static const key_rule gguf_rules[] = {
    {"block_count", SETTING_LAYER_COUNT, parse_count, whole_number},
    {"expert_count", SETTING_EXPERT_COUNT, parse_count, whole_number},
    {"expert_used_count", SETTING_TOP_K, parse_count, whole_number},
    {"expert_group_count", SETTING_GROUP_COUNT, parse_group_count, whole_number},
    {"expert_group_used_count", SETTING_TOP_GROUP_COUNT, parse_count, whole_number, true},
    {"expert_gating_func", SETTING_SCORING, parse_gguf_scoring, "1 (softmax) or 2 (sigmoid)", true},
    {"expert_weights_norm", SETTING_NORMALIZE, parse_flag, flag, true},
    {"expert_weights_scale", SETTING_ROUTING_SCALE, parse_gguf_scale, "a finite number", true},
    {"expert_shared_count", SETTING_SHARED_EXPERT, parse_count, whole_number, true},
    {"expert_shared_feed_forward_length", SETTING_SHARED_EXPERT, parse_count, whole_number, true},
    {"hidden_activation", SETTING_ACTIVATION, parse_activation, "silu"},
    {NULL},
};

// clang-format off
/// Keys that may change the layer. One that has no rule is refused, unless it is harmless.
static const char *const layer_keys[] = {
    "*expert*", "*moe*", "*rout*", "*scor*", "*topk*", "*top_k*", "*top_n*", "*capacity*",
    "*glu*", "*gating*", "gate_*", "*_gate", "*_gate_*", "*clamp*", "*_act", "*_act_*",
    "*activation*", "mlp_*", "ffn_*", "*quant*", "*compression*", "*hadamard*", NULL};

static const char *const harmless_keys[] = {
    // Training, generation, execution and bookkeeping.
    "*loss*", "*jitter*", "*dropout*", "*checkpoint*", "*update_rate", "top_k",
    "output_router_logits", "output_scores",
    "*implementation*", "*backend*", "*parallel*", "*overlap*", "*grouped_gemm*", "*_dtype", "_*",
    // The sizes of the model that a pruned one comes from.
    "base_num_*", "orig*_num_*",
    // Attention.
    "*attn*", "*attention*", "index*",
    // Sizes and dense layers, which the tensors show.
    "*intermediate_size", "*feed_forward_length", "ffn_dim", "*ffn_hidden_size", "mlp_bias",
    "mlp_only_layers", "mlp_layer_types", "moe_layer*", "moe_every_n_layers",
    "interleave_moe_layer_step",
    // llama.cpp saves these for every architecture, and reads them only for GroveMoE.
    "expert_group_scale", "experts_per_group",
    // See quantization.c.
    "quantization_config", "compression_config", NULL};
// clang-format on

static const struct {
  const char *architecture_key;
  const key_rule *rules;
} sources[SOURCE_COUNT] = {
    [SOURCE_CONFIG] = {"model_type", config_rules},
    [SOURCE_GGUF] = {"general.architecture", gguf_rules},
};

typedef struct key_name {
  char text[96];
} key_name;

static key_name qualify_key(const architecture *model, const char *name) {
  key_name key;
  const bool is_gguf = model->source == SOURCE_GGUF;
  snprintf(key.text, sizeof key.text, "%s%s%s", is_gguf ? model->name : "", is_gguf ? "." : "",
           name);
  return key;
}

static sennit_status fail_on_value(sennit_context *context, const model_settings *settings,
                                   const char *key, const json_t *value) {
  char text[sizeof(printable_text)] = "";
  const size_t length = json_dumpb(value, text, sizeof text, JSON_ENCODE_ANY | JSON_COMPACT);
  return sennit_fail(context, SENNIT_UNSUPPORTED, "%s: %s = %s is not supported for %s",
                     settings->path, sennit_sanitize_string(key).text,
                     length && length < sizeof text ? text : "...", settings->architecture->name);
}

static sennit_status apply_rule(sennit_context *context, const key_rule *rule, int64_t layer,
                                model_settings *settings) {
  const architecture *model = settings->architecture;
  const key_name key = qualify_key(model, rule->name);
  const json_t *value = json_object_get(settings->keys, key.text);
  const bool is_configurable = model->configurable >> rule->setting & 1;
  if (!value || settings->key_names[rule->setting])
    return SENNIT_OK;
  // A limit of 0 turns clamping off in the architectures that have the option.
  const bool is_unset = json_is_null(value) ||
                        (rule->setting == SETTING_GATING_LIMIT && sennit_json_is_disabled(value));
  if (!is_configurable && (rule->is_skippable || is_unset))
    return SENNIT_OK;
  if (model->source == SOURCE_GGUF && json_is_array(value)) {
    value = json_array_get(value, layer);
    if (!value)
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: %s has no entry for layer %" PRId64,
                         settings->path, key.text, layer);
  }
  double parsed = settings->values[rule->setting];
  if (!rule->parse(value, &parsed))
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: %s must be %s", settings->path, key.text,
                       rule->expected);
  if (!is_configurable)
    return parsed == settings->values[rule->setting]
               ? SENNIT_OK
               : fail_on_value(context, settings, key.text, value);
  settings->values[rule->setting] = parsed;
  settings->key_names[rule->setting] = rule->name;
  return SENNIT_OK;
}

static bool is_unknown_key(const architecture *model, const char *key, const json_t *value) {
  const key_name prefix = qualify_key(model, "");
  // Outside its architecture's keys, GGUF has only metadata and the rotations of weights.
  if (strncmp(key, prefix.text, strlen(prefix.text)) != 0)
    return sennit_matches_any(key, (const char *[]){"*.hadamard.*", NULL});
  key += strlen(prefix.text);
  for (const key_rule *rule = sources[model->source].rules; rule->name; rule++)
    if (strcmp(key, rule->name) == 0)
      return false;
  // A disabled option changes nothing, except that the architecture may normalize by default.
  if (sennit_json_is_disabled(value) && !(json_is_false(value) && strstr(key, "norm")))
    return false;
  return sennit_matches_any(key, layer_keys) && !sennit_matches_any(key, harmless_keys);
}

static sennit_status read_keys(sennit_context *context, int64_t layer, model_settings *settings) {
  const architecture *model = settings->architecture;
  double *values = settings->values;
  for (int i = 0; i < SETTING_COUNT; i++)
    values[i] = model->defaults[i] != 0 ? model->defaults[i] : neutral_values[i];
  if (model->adjust_defaults)
    model->adjust_defaults(settings->keys, values);
  for (const key_rule *rule = sources[model->source].rules; rule->name; rule++)
    SENNIT_TRY(apply_rule(context, rule, layer, settings));
  values[SETTING_LAYER_COUNT] = fmin(values[SETTING_LAYER_COUNT], MAX_LAYERS);
  if (values[SETTING_GROUP_COUNT] == 1)
    values[SETTING_TOP_GROUP_COUNT] = 1;
  const char *key;
  json_t *value;
  json_object_foreach(settings->keys, key, value) {
    if (is_unknown_key(model, key, value))
      return fail_on_value(context, settings, key, value);
  }
  return SENNIT_OK;
}

static sennit_status find_architecture(sennit_context *context, settings_source source,
                                       model_settings *settings) {
  const char *key = sources[source].architecture_key;
  const char *name = json_string_value(json_object_get(settings->keys, key));
  char known[768] = "";
  for (const architecture *model = sennit_architectures; name && model->name; model++) {
    if (model->source != source)
      continue;
    if (strcmp(name, model->name) == 0) {
      settings->architecture = model;
      return SENNIT_OK;
    }
    const size_t length = strlen(known);
    snprintf(known + length, sizeof known - length, "%s%s", length ? ", " : "", model->name);
  }
  if (name)
    (void)sennit_fail(context, SENNIT_UNSUPPORTED,
                      "%s: unknown architecture '%s'; the known ones are %s", settings->path,
                      sennit_sanitize_string(name).text, known);
  else
    (void)sennit_fail(context, SENNIT_IO_ERROR, "%s: no %s", settings->path, key);
  return name ? SENNIT_UNSUPPORTED : SENNIT_IO_ERROR;
}

bool sennit_is_auxiliary_gguf(const shard *file) {
  static const char *const kinds[] = {"mmproj", "clip*", "adapter", "imatrix", NULL};
  return sennit_json_matches(json_object_get(file->metadata, "general.type"), kinds) ||
         sennit_json_matches(json_object_get(file->metadata, "general.architecture"), kinds);
}

static bool has_model_keys(const shard *file) {
  return json_object_get(file->metadata, "general.architecture") && !sennit_is_auxiliary_gguf(file);
}

static bool is_split(const shard *file) {
  return json_integer_value(json_object_get(file->metadata, "split.count")) > 1;
}

/// Only the first part of a split file needs to have the model's keys.
static sennit_status find_gguf_keys(sennit_context *context, const sennit_checkpoint *checkpoint,
                                    model_settings *settings) {
  const shard *found = checkpoint->shards;
  for (const shard *file = found->next; file; file = file->next) {
    if (!has_model_keys(found))
      found = has_model_keys(file) ? file : found;
    else if (has_model_keys(file) && !(is_split(file) && is_split(found)))
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s and %s are both models: name one",
                         found->path, file->path);
  }
  snprintf(settings->path, sizeof settings->path, "%s", found->path);
  settings->keys = json_incref(found->metadata);
  return SENNIT_OK;
}

sennit_status sennit_read_settings(sennit_context *context, const sennit_checkpoint *checkpoint,
                                   int64_t layer, model_settings *settings) {
  *settings = (model_settings){0};
  const bool is_gguf = !checkpoint->weight_map && checkpoint->shards->metadata;
  if (is_gguf)
    SENNIT_TRY(find_gguf_keys(context, checkpoint, settings));
  else if (sennit_find_sibling(checkpoint, "config.json", settings->path))
    SENNIT_TRY(sennit_read_json(context, settings->path, &settings->keys));
  else
    return sennit_fail_on_file(context, settings->path);
  SENNIT_TRY(find_architecture(context, is_gguf ? SOURCE_GGUF : SOURCE_CONFIG, settings));
  return read_keys(context, layer, settings);
}
