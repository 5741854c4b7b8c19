// Interprets quantization configs: one row and one scheme reader for each method.
#include "models/quantization.h"

#include "models/target_regex.h"

#include <fnmatch.h>
#include <string.h>

/// How specifically a target selects a module. The most specific targets apply.
typedef enum target_match {
  MATCH_NONE,
  MATCH_CLASS,
  MATCH_PATTERN,
  MATCH_NAME,
  MATCH_UNKNOWN, ///< A pattern that cannot be evaluated, and so may or may not apply.
} target_match;

typedef struct quantization_method {
  const char *const *names;
  /// The keys of the config that are read, or that do not change the values of stored weights.
  /// NULL if keys matter only to quantized modules, whose schemes then refuse them.
  const char *const *known_keys;
  void (*find_schemes)(const json_t *keys, const char *module, scheme_list *list);
} quantization_method;

#define GLOBS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool has_value(const json_t *object, const char *key, const char *const *globs) {
  return sennit_json_matches(json_object_get(object, key), globs);
}

static bool is_enabled(const json_t *object, const char *key) {
  return !sennit_json_is_disabled(json_object_get(object, key));
}

/// Returns 0 for a missing or invalid value.
static int64_t get_size(const json_t *value) {
  int64_t size = 0;
  (void)sennit_get_json_count(value, &size);
  return size;
}

static void set_block_size(weight_scheme *scheme, const json_t *pair) {
  scheme->block_rows = get_size(json_array_get(pair, 0));
  scheme->block_k = get_size(json_array_get(pair, 1));
}

/// A group size of -1 means one group for each row.
static void set_group_size(weight_scheme *scheme, const json_t *size) {
  scheme->block_rows = 1;
  scheme->block_k = json_number_value(size) == -1 ? WHOLE_DIMENSION : get_size(size);
}

static void add_scheme(scheme_list *list, weight_scheme scheme) {
  for (const weight_scheme *old = list->schemes; old < list->schemes + list->count; old++)
    if (old->element == scheme.element && old->block_rows == scheme.block_rows &&
        old->block_k == scheme.block_k && old->unsupported_key == scheme.unsupported_key &&
        old->bits == scheme.bits && old->layout == scheme.layout &&
        old->is_asymmetric == scheme.is_asymmetric && old->is_reordered == scheme.is_reordered)
      return;
  if (list->count < MAX_SCHEMES)
    list->schemes[list->count++] = scheme;
  else
    for (int i = 0; i < MAX_SCHEMES; i++)
      list->schemes[i].unsupported_key = "config_groups";
}

/// Returns the first enabled key of `object` that is not among `known_keys`, or NULL.
static const char *find_unknown_key(json_t *object, const char *const *known_keys) {
  const char *key;
  json_t *value;
  json_object_foreach(object, key, value) {
    if (!sennit_json_is_disabled(value) && !sennit_matches_any(key, known_keys))
      return key;
  }
  return NULL;
}

// compressed-tensors, whose config groups ModelOpt writes too.

static weight_scheme read_group_scheme(const json_t *keys, const json_t *group) {
  json_t *weights = json_object_get(group, "weights");
  const json_t *block = json_object_get(weights, "block_structure");
  const json_t *group_size = json_object_get(weights, "group_size");
  const json_t *strategy = json_object_get(weights, "strategy");
  weight_scheme scheme = {.is_binding = true};
  if (sennit_json_matches(strategy, GLOBS("tensor", "channel"))) {
    scheme.block_rows = sennit_json_matches(strategy, GLOBS("tensor")) ? WHOLE_DIMENSION : 1;
    scheme.block_k = WHOLE_DIMENSION;
  } else if (json_is_array(block) && !sennit_json_matches(strategy, GLOBS("*group"))) {
    set_block_size(&scheme, block);
  } else if (json_is_number(group_size)) {
    set_group_size(&scheme, group_size);
  }

  const int64_t bits = get_size(json_object_get(weights, "num_bits"));
  if (has_value(weights, "type", GLOBS("float")))
    scheme.element = bits == 4 ? ELEMENT_FP4 : ELEMENT_FP8;
  else if (has_value(weights, "type", GLOBS("int")))
    scheme.element = ELEMENT_INTEGER;
  else if (is_enabled(weights, "type"))
    scheme.unsupported_key = "type";
  if (bits > 8 || (scheme.element == ELEMENT_FP8 && bits != 0 && bits != 8))
    scheme.unsupported_key = "num_bits";
  if (json_is_string(strategy) &&
      !sennit_json_matches(strategy, GLOBS("tensor", "channel", "block", "group", "tensor_group")))
    scheme.unsupported_key = "strategy";
  const bool is_integer = scheme.element == ELEMENT_INTEGER;
  const json_t *format_owner = is_enabled(group, "format") ? group : keys;
  if (is_integer &&
      (!is_enabled(format_owner, "format") ||
       has_value(format_owner, "format", GLOBS("pack[-_]quantized", "mixed-precision"))))
    scheme.layout = LAYOUT_PACKED_ROWS;
  if (is_integer && bits != 4 && bits != 8 && has_value(format_owner, "format", GLOBS("pack*")))
    scheme.unsupported_key = "num_bits";
  scheme.bits = (int)bits;
  scheme.is_asymmetric = json_is_false(json_object_get(weights, "symmetric"));
  if (scheme.is_asymmetric && !is_integer)
    scheme.unsupported_key = "symmetric";
  // The other orders affect only calibration.
  scheme.is_reordered =
      is_enabled(weights, "actorder") && !has_value(weights, "actorder", GLOBS("weight", "static"));
  const bool is_group_order = json_is_true(json_object_get(weights, "actorder")) ||
                              has_value(weights, "actorder", GLOBS("group", "dynamic"));
  if (scheme.is_reordered && !(is_integer && is_group_order))
    scheme.unsupported_key = "actorder";
  const char *unknown_key = find_unknown_key(
      weights, GLOBS("num_bits", "type", "symmetric", "group_size", "strategy", "block_structure",
                     "dynamic", "actorder", "scale_dtype", "zp_dtype", "observer*"));
  scheme.unsupported_key = unknown_key ? unknown_key : scheme.unsupported_key;
  return scheme;
}

static target_match match_target(const char *target, const char *module) {
  if (!target)
    return MATCH_UNKNOWN;
  if (strncmp(target, "re:", 3) == 0) {
    const regex_result result = sennit_match_python_regex(target + 3, module);
    return result == REGEX_MATCH      ? MATCH_PATTERN
           : result == REGEX_NO_MATCH ? MATCH_NONE
                                      : MATCH_UNKNOWN;
  }
  if (strcmp(target, module) == 0)
    return MATCH_NAME;
  return sennit_matches_any(target, GLOBS("Linear", "*Experts")) ? MATCH_CLASS : MATCH_NONE;
}

static target_match match_group(const json_t *group, const char *module) {
  const json_t *targets = json_object_get(group, "targets");
  target_match best = json_array_size(targets) ? MATCH_NONE : MATCH_CLASS;
  for (size_t i = 0; i < json_array_size(targets); i++) {
    const target_match match = match_target(json_string_value(json_array_get(targets, i)), module);
    best = match > best ? match : best;
  }
  return best;
}

/// If no target matches, as with modules that were renamed on saving, every group may apply.
static void find_group_schemes(const json_t *keys, const char *module, scheme_list *list) {
  json_t *groups = json_object_get(keys, "config_groups"), *group;
  const char *name;
  target_match best = MATCH_NONE;
  json_object_foreach(groups, name, group) {
    const target_match match = match_group(group, module);
    best = match != MATCH_UNKNOWN && match > best && is_enabled(group, "weights") ? match : best;
  }
  json_object_foreach(groups, name, group) {
    if (is_enabled(group, "weights") && match_group(group, module) >= best)
      add_scheme(list, read_group_scheme(keys, group));
  }
}

// ModelOpt.

static void find_modelopt_schemes(const json_t *keys, const char *module, scheme_list *list) {
  // A mixed-precision model lists its modules, or their parents.
  json_t *layers = json_object_get(keys, "quantized_layers"), *layer;
  const json_t *options = keys;
  const char *name;
  json_object_foreach(layers, name, layer) {
    const size_t length = strlen(name);
    if (strncmp(module, name, length) == 0 && (module[length] == '.' || !module[length]))
      options = layer;
  }
  if (is_enabled(options, "quant_algo") &&
      !has_value(options, "quant_algo",
                 GLOBS("FP8*", "*MXFP[48]*", "*NVFP4*", "W8A8*", "INT8*", "MIXED_PRECISION")))
    add_scheme(list, (weight_scheme){.unsupported_key = "quant_algo"});
  else if (is_enabled(options, "has_zero_point"))
    add_scheme(list, (weight_scheme){.unsupported_key = "has_zero_point"});
  else if (has_value(options, "quant_algo", GLOBS("FP8_PB*", "FP8_BLOCK*")))
    add_scheme(list, (weight_scheme){ELEMENT_FP8, 128, 128});
  else
    find_group_schemes(keys, module, list);
}

// Quark.

static weight_scheme read_quark_scheme(const json_t *layer) {
  const json_t *weight = json_object_get(layer, "weight");
  weight_scheme scheme = {.is_binding = true};
  // Of several stages, those that quantize the scales leave the elements as the first made them.
  for (size_t i = 1; i < json_array_size(weight); i++)
    if (!is_enabled(json_array_get(weight, i), "is_scale_quant"))
      scheme.unsupported_key = "weight";
  weight = json_is_array(weight) ? json_array_get(weight, 0) : weight;

  if (has_value(weight, "dtype", GLOBS("fp4")))
    scheme.element = ELEMENT_FP4;
  else if (has_value(weight, "dtype", GLOBS("fp8_e4m3", "fp8_e5m2")))
    scheme.element = ELEMENT_FP8;
  else if (has_value(weight, "dtype", GLOBS("int8")))
    scheme.element = ELEMENT_INTEGER;
  else
    scheme.unsupported_key = "dtype";

  const json_t *axis = json_object_get(weight, "ch_axis");
  const bool is_k_axis = json_number_value(axis) == 1 || json_number_value(axis) == -1;
  if (has_value(weight, "qscheme", GLOBS("per_tensor"))) {
    scheme.block_rows = scheme.block_k = WHOLE_DIMENSION;
  } else if (has_value(weight, "qscheme", GLOBS("per_channel"))) {
    scheme.block_rows = 1;
    scheme.block_k = WHOLE_DIMENSION;
    scheme.unsupported_key = is_k_axis ? "ch_axis" : scheme.unsupported_key;
  } else if (has_value(weight, "qscheme", GLOBS("per_group"))) {
    set_group_size(&scheme, json_object_get(weight, "group_size"));
    scheme.unsupported_key =
        json_is_number(axis) && !is_k_axis ? "ch_axis" : scheme.unsupported_key;
  } else if (has_value(weight, "qscheme", GLOBS("per_block"))) {
    set_block_size(&scheme, json_object_get(weight, "block_size"));
  } else if (is_enabled(weight, "qscheme")) {
    scheme.unsupported_key = "qscheme";
  }
  // Quark has zero points only for integers, whatever `symmetric` says of floats.
  if (scheme.element == ELEMENT_INTEGER && json_is_false(json_object_get(weight, "symmetric")))
    scheme.unsupported_key = "symmetric";
  return scheme;
}

static void find_quark_schemes(const json_t *keys, const char *module, scheme_list *list) {
  json_t *layers = json_object_get(keys, "layer_quant_config"), *layer;
  const char *glob;
  json_object_foreach(layers, glob, layer) {
    if (fnmatch(glob, module, 0) == 0 && is_enabled(layer, "weight"))
      add_scheme(list, read_quark_scheme(layer));
  }
  layer = json_object_get(json_object_get(keys, "layer_type_quant_config"), "Linear");
  layer = layer ? layer : json_object_get(keys, "global_quant_config");
  if (list->count == 0 && is_enabled(layer, "weight"))
    add_scheme(list, read_quark_scheme(layer));
}

/// Whether one of Quark's algorithms transforms the activations at run time.
static bool has_online_rotation(const json_t *algorithms) {
  for (size_t i = 0; i < json_array_size(algorithms); i++)
    if (has_online_rotation(json_array_get(algorithms, i)))
      return true;
  return is_enabled(algorithms, "online_r1_rotation") || is_enabled(algorithms, "r4");
}

// GPTQ and AWQ.

// clang-format off
static const char *const gptq_keys[] = {
    "quant_method", "method", "bits", "w_bit", "group_size", "q_group_size", "sym", "zero_point",
    "desc_act", "format", "checkpoint_format", "version", "backend", "pack_dtype", "dynamic",
    // Which modules are quantized, and provenance.
    "lm_head", "modules_*", "*block*", "model_*", "meta", "provider", "autoround_version", "_*",
    // Calibration.
    "damp_*", "true_sequential", "static_groups", "act_group_aware", "mse", "*dataset", "tokenizer",
    "batch_size", "pad_token_id", "iters", "*lr", "*samples", "seqlen", "amp", "enable_*",
    "gradient_accumulate_steps", "low_gpu_mem_usage", "scale_dtype", "data_type", "train_bs",
    // The choice of kernels.
    "*exllama*", "use_cuda_fp16", "max_input_length", "*fuse*", "pack_impl", "auto_dtype_cast", NULL};
// clang-format on

/// A module's override of `key`, or else the model's value.
static const json_t *get_option(const json_t *keys, const json_t *overrides, const char *key) {
  const json_t *value = json_object_get(overrides, key);
  return value ? value : json_object_get(keys, key);
}

/// Returns the first of `names` whose value is set and is not among `globs`, or NULL.
static const char *find_other_value(const json_t *keys, const char *const *names,
                                    const char *const *globs) {
  while (*names && (!is_enabled(keys, *names) || has_value(keys, *names, globs)))
    names++;
  return *names;
}

static weight_scheme read_gptq_scheme(const json_t *keys, json_t *overrides) {
  const bool is_awq = has_value(keys, "quant_method", GLOBS("awq"));
  // AutoAWQ's own file has other names than `transformers` uses.
  const char *bits_key = is_enabled(keys, "w_bit") ? "w_bit" : "bits";
  const char *format_key = is_enabled(keys, "checkpoint_format") ? "checkpoint_format" : "format";
  const bool is_v2 = has_value(keys, format_key, GLOBS("gptq_v2"));
  weight_scheme scheme = {
      ELEMENT_INTEGER,
      .is_binding = true,
      .bits = (int)get_size(get_option(keys, overrides, bits_key)),
      .layout = is_awq ? LAYOUT_AWQ : LAYOUT_GPTQ,
      .is_asymmetric = is_awq || json_is_false(get_option(keys, overrides, "sym")),
      .is_reordered = !is_awq && json_is_true(get_option(keys, overrides, "desc_act")),
      .zero_point_offset = !is_awq && !is_v2};
  set_group_size(&scheme,
                 get_option(keys, overrides,
                            is_enabled(keys, "q_group_size") ? "q_group_size" : "group_size"));
  const char *problems[] = {
      scheme.bits == 4 || (scheme.bits == 8 && !is_awq) ? NULL : bits_key,
      is_awq ? find_other_value(keys, GLOBS("version", "format", "checkpoint_format"),
                                GLOBS("gemm", "GEMM"))
             : find_other_value(keys, GLOBS("checkpoint_format", "format"),
                                GLOBS(is_v2 ? "gptq_v2" : "gptq")),
      has_value(keys, "backend", GLOBS("llm[-_]awq")) ? "backend" : NULL,
      find_other_value(keys, GLOBS("pack_dtype"), GLOBS("int32")),
      find_unknown_key((json_t *)keys, gptq_keys),
      find_unknown_key(overrides, GLOBS("bits", "group_size", "sym", "desc_act", "damp_*", "mse",
                                        "act_group_aware", "static_groups"))};
  for (size_t i = 0; i < sizeof problems / sizeof *problems && !scheme.unsupported_key; i++)
    scheme.unsupported_key = problems[i];
  return scheme;
}

/// The first pattern of `dynamic` that matches overrides the model's options. One that starts with
/// "-:" leaves its modules unquantized, which their tensors show.
static void find_gptq_schemes(const json_t *keys, const char *module, scheme_list *list) {
  json_t *rules = json_object_get(keys, "dynamic"), *overrides;
  const char *pattern;
  json_object_foreach(rules, pattern, overrides) {
    if (strncmp(pattern, "-:", 2) == 0)
      continue;
    const regex_result result =
        sennit_match_python_regex(pattern + (strncmp(pattern, "+:", 2) == 0 ? 2 : 0), module);
    if (result != REGEX_NO_MATCH)
      add_scheme(list, read_gptq_scheme(keys, overrides));
    if (result == REGEX_MATCH)
      return;
  }
  add_scheme(list, read_gptq_scheme(keys, NULL));
}

// Methods whose tensors describe themselves, except for the size of partial blocks.

static void find_block_scheme(const json_t *keys, const char *module, scheme_list *list) {
  weight_scheme scheme = {0};
  set_block_size(&scheme, json_object_get(keys, "weight_block_size"));
  if (is_enabled(keys, "fmt") && !has_value(keys, "fmt", GLOBS("e4m3", "e5m2")))
    scheme.unsupported_key = "fmt";
  if (is_enabled(keys, "scale_fmt") && !has_value(keys, "scale_fmt", GLOBS("float*", "ue8m0")))
    scheme.unsupported_key = "scale_fmt";
  if (!scheme.block_rows && !scheme.unsupported_key)
    find_group_schemes(keys, module, list);
  else
    add_scheme(list, scheme);
}

static void reject_method(const json_t *keys, const char *module, scheme_list *list) {
  (void)keys, (void)module;
  add_scheme(list, (weight_scheme){.unsupported_key = "quant_method"});
}

// clang-format off
/// Keys of every method: module lists, whose effect the tensors show, and what concerns only
/// activations, the KV cache or provenance.
#define COMMON_KEYS \
    "quant_method", "modules_to_*", "ignore", "ignored_layers", "exclude*", "activation_*", \
    "act_per_tensor", "kv_cache*", "producer", "version", "_*"
#define GROUP_KEYS "config_groups", "format", "quantization_status", "global_compression_ratio"

/// The first row also applies to a config that names no method.
static const quantization_method methods[] = {
    {GLOBS("fp8", "mxfp8", "mxfp4", "fbgemm_fp8", "blockwise_int8", "w8a8_int8", "w8a8_fp8"),
     GLOBS(COMMON_KEYS, GROUP_KEYS, "weight_block_size", "fmt", "scale_fmt", "expert_dtype",
           "dequantize", "weight_per_tensor"),
     find_block_scheme},
    {GLOBS("compressed[-_]tensors"),
     GLOBS(COMMON_KEYS, GROUP_KEYS, "sparsity_config", "moe_sparsity_config", "run_compressed"),
     find_group_schemes},
    {GLOBS("modelopt*"),
     GLOBS(COMMON_KEYS, GROUP_KEYS, "quant_algo", "quantized_layers", "group_size",
           "has_zero_point", "pre_quant_scale"),
     find_modelopt_schemes},
    {GLOBS("quark"),
     GLOBS(COMMON_KEYS, "global_quant_config", "layer_quant_config", "layer_type_quant_config",
           "algo_config", "export", "quant_mode", "softmax_quant_spec", "packed_modules_mapping"),
     find_quark_schemes},
    {GLOBS("gptq", "awq"), NULL, find_gptq_schemes},
    {GLOBS("bitsandbytes*", "auto-round", "hqq", "torchao", "quanto", "eetq", "aqlm"),
     NULL, reject_method},
    {NULL},
};
// clang-format on

static const quantization_method *find_method(const json_t *keys) {
  const char *name = json_string_value(json_object_get(keys, "quant_method"));
  if (!name && !is_enabled(keys, "quant_method"))
    name = is_enabled(keys, "quant_algo")                                         ? "modelopt"
           : is_enabled(keys, "load_in_4bit") || is_enabled(keys, "load_in_8bit") ? "bitsandbytes"
                                                                                  : "fp8";
  for (const quantization_method *method = methods; name && method->names; method++)
    if (sennit_matches_any(name, method->names))
      return method;
  return NULL;
}

/// Returns a key that changes the whole model in a way that Sennit does not implement, or NULL.
static const char *find_unsupported_key(const quantization_config *config) {
  json_t *keys = config->keys;
  if (!config->method->known_keys)
    return NULL;
  if (has_online_rotation(json_object_get(keys, "algo_config")))
    return "algo_config";
  if (is_enabled(keys, "moe_sparsity_config") && !config->has_pruned_experts)
    return "moe_sparsity_config";
  return find_unknown_key(keys, config->method->known_keys);
}

/// ModelOpt may nest its options one level deeper. Returns a new reference.
static json_t *get_options(json_t *config) {
  json_t *nested = json_object_get(config, "quantization");
  return json_incref(json_object_get(nested, "quant_algo") ? nested : config);
}

/// Reads the file `name` if it exists, as a config of `method` unless it names one.
static sennit_status read_config_file(sennit_context *context, const sennit_checkpoint *checkpoint,
                                      const char *name, const char *method,
                                      quantization_config *config) {
  if (config->keys || !sennit_find_sibling(checkpoint, name, config->path))
    return SENNIT_OK;
  json_t *file;
  SENNIT_TRY(sennit_read_json(context, config->path, &file));
  config->keys = get_options(file);
  json_decref(file);
  if (method && json_is_object(config->keys) && !is_enabled(config->keys, "quant_method") &&
      json_object_set_new(config->keys, "quant_method", json_string(method)) != 0)
    return sennit_fail_on_file(context, config->path);
  return SENNIT_OK;
}

/// GPTQ's zero-point convention may be stated only in quantize_config.json.
static sennit_status merge_gptq_format(sennit_context *context, const sennit_checkpoint *checkpoint,
                                       quantization_config *config) {
  if (!has_value(config->keys, "quant_method", GLOBS("gptq")))
    return SENNIT_OK;
  quantization_config file = {0};
  sennit_status status = read_config_file(context, checkpoint, "quantize_config.json", NULL, &file);
  for (const char *const *key = GLOBS("checkpoint_format", "format", "is_marlin_format");
       *key && status == SENNIT_OK; key++) {
    json_t *value = json_object_get(file.keys, *key);
    if (sennit_json_is_disabled(value))
      continue;
    if (is_enabled(config->keys, *key) && !json_equal(value, json_object_get(config->keys, *key)))
      status = sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s and %s disagree on %s",
                           config->path, file.path, *key);
    else if (json_object_set(config->keys, *key, value) != 0)
      status = sennit_fail_on_file(context, file.path);
  }
  json_decref(file.keys);
  return status;
}

/// ModelOpt, AutoGPTQ and AutoAWQ may write their configs to files of their own.
static sennit_status find_config(sennit_context *context, const sennit_checkpoint *checkpoint,
                                 const model_settings *settings, quantization_config *config) {
  if (settings->architecture->source != SOURCE_CONFIG)
    return SENNIT_OK;
  for (const char *const *key = GLOBS("quantization_config", "compression_config"); *key; key++)
    if (is_enabled(settings->keys, *key)) {
      snprintf(config->path, sizeof config->path, "%s", settings->path);
      config->keys = get_options(json_object_get(settings->keys, *key));
      return merge_gptq_format(context, checkpoint, config);
    }
  SENNIT_TRY(read_config_file(context, checkpoint, "hf_quant_config.json", NULL, config));
  SENNIT_TRY(read_config_file(context, checkpoint, "quantize_config.json", "gptq", config));
  return read_config_file(context, checkpoint, "quant_config.json", "awq", config);
}

sennit_status sennit_read_quantization(sennit_context *context, const sennit_checkpoint *checkpoint,
                                       const model_settings *settings,
                                       quantization_config *config) {
  *config = (quantization_config){0};
  SENNIT_TRY(find_config(context, checkpoint, settings, config));
  if (config->keys && !json_is_object(config->keys))
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: quantization_config must be an object",
                       config->path);
  config->method = find_method(config->keys);
  if (!config->method) {
    const char *name = json_string_value(json_object_get(config->keys, "quant_method"));
    return sennit_fail(context, SENNIT_UNSUPPORTED, "%s: quant_method '%s' is not supported",
                       config->path, sennit_sanitize_string(name ? name : "?").text);
  }
  config->stores_fp4_as_int8 = has_value(config->keys, "quant_method", GLOBS("fp8"));
  config->has_pruned_experts =
      has_value(json_object_get(config->keys, "moe_sparsity_config"), "method", GLOBS("prune"));
  const char *key = find_unsupported_key(config);
  if (key)
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "%s: the quantization option %s is not supported", config->path,
                       sennit_sanitize_string(key).text);
  return SENNIT_OK;
}

sennit_status sennit_fail_on_option(sennit_context *context, const quantization_config *config,
                                    const char *key, const stored_tensor *weight) {
  return sennit_fail(context, SENNIT_UNSUPPORTED,
                     "%s: the value of the quantization option %s is not supported for '%s'",
                     config->path, sennit_sanitize_string(key).text, weight->name);
}

scheme_list sennit_find_schemes(const quantization_config *config, const char *module) {
  scheme_list list = {0};
  config->method->find_schemes(config->keys, module, &list);
  list.count += list.count == 0;
  return list;
}
