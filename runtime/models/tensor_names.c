// The naming conventions of checkpoints. A tensor's name is a prefix, a module and a suffix.
#include "models/tensor_names.h"

#include <inttypes.h>
#include <string.h>

/// The layer's index and a period go between the root and the block.
static const struct {
  settings_source source;
  const char *root, *block;
} prefixes[] = {
    {SOURCE_CONFIG, "model.layers.", "mlp."},
    {SOURCE_CONFIG, "model.layers.", "block_sparse_moe."},
    {SOURCE_CONFIG, "layers.", "mlp."},
    {SOURCE_CONFIG, "layers.", "block_sparse_moe."},
    {SOURCE_GGUF, "blk.", ""},
};

static const char *const router_modules[] = {"gate",          "router",       "router.layer",
                                             "router.linear", "ffn_gate_inp", NULL};

static const char *const selection_biases[SOURCE_COUNT] = {
    [SOURCE_CONFIG] = "gate.e_score_correction_bias", [SOURCE_GGUF] = "exp_probs_b.bias"};

/// The modules of gate, up and down. Gate and up are fused if they have the same one.
typedef const char *const module_family[3];

static module_family routed_families[] = {
    {"experts.*.gate_proj", "experts.*.up_proj", "experts.*.down_proj"},
    {"experts.*.w1", "experts.*.w3", "experts.*.w2"},
    {"experts.gate_up_proj", "experts.gate_up_proj", "experts.down_proj"},
    {"experts.*.gate_up_proj", "experts.*.gate_up_proj", "experts.*.down_proj"},
    {"experts.gate_up_projs.*", "experts.gate_up_projs.*", "experts.down_projs.*"},
    {"input_linear", "input_linear", "output_linear"},
    {"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"},
    {"ffn_gate.*", "ffn_up.*", "ffn_down.*"},
    {"ffn_gate_up_exps", "ffn_gate_up_exps", "ffn_down_exps"},
    {NULL},
};

/// The first rows are indexed by settings_source.
static module_family shared_families[] = {
    {"shared_experts.gate_proj", "shared_experts.up_proj", "shared_experts.down_proj"},
    {"ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp"},
    {NULL},
};

/// compressed-tensors divides by its global scale.
static const char inverse_global_scale[] = ".weight_global_scale";

static const char *const suffixes[SENNIT_PART_COUNT][7] = {
    [SENNIT_PART_WEIGHT] = {".weight", ".weight_packed", ".qweight", "_blocks", ""},
    [SENNIT_PART_SCALES] = {".weight_scale", ".weight_scale_inv", "_scales", "_scale_inv",
                            "_weight_scale", ".scales"},
    [SENNIT_PART_FACTOR] = {".weight_scale_2", inverse_global_scale, "_weight_scale_2"},
    [SENNIT_PART_ZERO_POINTS] = {".qzeros", ".weight_zero_point"},
    [SENNIT_PART_GROUP_INDICES] = {".g_idx", ".weight_g_idx"},
    [SENNIT_PART_BIAS] = {".bias", "_bias"},
};

static const char *const gguf_global_scales[] = {".scale", NULL};

typedef struct name_scope {
  const sennit_checkpoint *checkpoint;
  settings_source source;
  char root[48];
  const char *block;
} name_scope;

name_pattern sennit_format_expert_name(const name_pattern *pattern, int64_t expert) {
  const char *wildcard = strchr(pattern->text, '*');
  name_pattern name = *pattern;
  if (wildcard)
    snprintf(name.text, sizeof name.text, "%.*s%" PRId64 "%s", (int)(wildcard - pattern->text),
             pattern->text, expert, wildcard + 1);
  return name;
}

static name_pattern format_name(const name_scope *scope, const char *module, const char *suffix) {
  name_pattern name;
  snprintf(name.text, sizeof name.text, "%s%s%s%s", scope->root, scope->block, module, suffix);
  return name;
}

/// The first of `candidates` that the checkpoint has. Trying two experts lets a missing first one
/// be reported by name.
static const char *find_suffix(const name_scope *scope, const char *module,
                               const char *const *candidates) {
  for (; *candidates; candidates++) {
    const name_pattern pattern = format_name(scope, module, *candidates);
    for (int expert = 0; expert < 2; expert++)
      if (sennit_has_tensor(scope->checkpoint, sennit_format_expert_name(&pattern, expert).text))
        return *candidates;
  }
  return NULL;
}

static bool has_module(const name_scope *scope, const char *module) {
  return find_suffix(scope, module, suffixes[SENNIT_PART_WEIGHT]);
}

static const char *find_router(const name_scope *scope) {
  const char *const *module = router_modules;
  while (*module && !has_module(scope, *module))
    module++;
  return *module;
}

/// The family with the most modules in the checkpoint, or NULL.
static const char *const *find_family(const name_scope *scope, module_family *families) {
  const char *const *best = NULL;
  for (int max_count = 0; **families; families++) {
    int count = 0;
    for (int i = 0; i < 3; i++)
      count += has_module(scope, (*families)[i]);
    if (count > max_count) {
      max_count = count;
      best = *families;
    }
  }
  return best;
}

/// Sets the prefix of `scope`, and returns whether the layer has a router or experts.
static bool find_layer(name_scope *scope, int64_t layer) {
  for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
    snprintf(scope->root, sizeof scope->root, "%s%" PRId64 ".", prefixes[i].root, layer);
    scope->block = prefixes[i].block;
    if (prefixes[i].source == scope->source &&
        (find_router(scope) || find_family(scope, routed_families)))
      return true;
  }
  return false;
}

static sennit_status fail_on_dense_layer(sennit_context *context, name_scope scope,
                                         const stored_layer *layer) {
  const int layer_count = (int)layer->settings.values[SETTING_LAYER_COUNT];
  char ranges[1024] = "";
  for (int first = 0, last; first < layer_count; first = last + 1) {
    last = first;
    if (!find_layer(&scope, first))
      continue;
    while (last + 1 < layer_count && find_layer(&scope, last + 1))
      last++;
    const size_t length = strlen(ranges);
    snprintf(ranges + length, sizeof ranges - length, last > first ? "%s%d-%d" : "%s%d",
             length ? ", " : "", first, last);
  }
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "%s: layer %" PRId64 " is not an MoE layer; %s%s", scope.checkpoint->path,
                     layer->config.layer, *ranges ? "the MoE layers are " : "it has none", ranges);
}

/// A required tensor that is missing gets its default name, so that its lookup reports it.
static stored_projection resolve_projection(const name_scope *scope, const architecture *model,
                                            const char *module, const char *default_suffix) {
  stored_projection projection = {format_name(scope, module, "")};
  for (sennit_part part = 0; part < SENNIT_PART_COUNT; part++) {
    const char *suffix = find_suffix(scope, module, suffixes[part]);
    if (part == SENNIT_PART_FACTOR && scope->source == SOURCE_GGUF)
      suffix = find_suffix(scope, module, gguf_global_scales);
    if (part == SENNIT_PART_WEIGHT) {
      suffix = suffix ? suffix : default_suffix;
      projection.is_transposed = model->has_transposed_stacks && !*suffix;
    }
    if (!suffix && part == SENNIT_PART_BIAS && model->has_biases)
      suffix = suffixes[part][*default_suffix != '.'];
    if (suffix)
      projection.names[part] = format_name(scope, module, suffix);
    projection.has_inverse_global_scale |= suffix == inverse_global_scale;
  }
  return projection;
}

/// Sets gate, up and down, which follow each other in `projections`.
static void resolve_family(const name_scope *scope, const architecture *model,
                           const char *const *modules, stored_projection *projections) {
  const char *suffix = NULL;
  for (int i = 0; i < 3 && !suffix; i++)
    suffix = find_suffix(scope, modules[i], suffixes[SENNIT_PART_WEIGHT]);
  for (int i = 0; i < 3; i++)
    projections[i] = resolve_projection(scope, model, modules[i], suffix ? suffix : ".weight");
  projections[0].is_fused = projections[1].is_fused = strcmp(modules[0], modules[1]) == 0;
}

static bool is_present(double setting_value, bool has_tensor) {
  return setting_value == FROM_TENSORS ? has_tensor : setting_value > 0;
}

sennit_status sennit_resolve_tensor_names(sennit_context *context, stored_layer *layer) {
  const architecture *model = layer->settings.architecture;
  const double *values = layer->settings.values;
  name_scope scope = {layer->checkpoint, model->source};
  if (!find_layer(&scope, layer->config.layer))
    return fail_on_dense_layer(context, scope, layer);
  snprintf(layer->root.text, sizeof layer->root.text, "%s", scope.root);

  const char *router_module = find_router(&scope);
  stored_projection *router = &layer->projections[SENNIT_ROUTER];
  *router =
      resolve_projection(&scope, model, router_module ? router_module : model->router, ".weight");
  const name_pattern bias = format_name(&scope, selection_biases[model->source], "");
  if (is_present(values[SETTING_SELECTION_BIAS], sennit_has_tensor(layer->checkpoint, bias.text)))
    router->names[SENNIT_PART_SELECTION_BIAS] = bias;

  const char *const *shared = find_family(&scope, shared_families);
  if (is_present(values[SETTING_SHARED_EXPERT], shared))
    resolve_family(&scope, model, shared ? shared : shared_families[model->source],
                   &layer->projections[SENNIT_SHARED_GATE]);
  // The shared expert takes no bias, so one that is not all zeros is refused as unused.
  for (int i = SENNIT_SHARED_GATE; i < SENNIT_PROJECTION_COUNT; i++)
    layer->projections[i].names[SENNIT_PART_BIAS] = (name_pattern){0};

  const char *const *routed = find_family(&scope, routed_families);
  if (routed) {
    resolve_family(&scope, model, routed, &layer->projections[SENNIT_GATE]);
    return SENNIT_OK;
  }
  SENNIT_TRY(sennit_check_unused_tensors(context, layer, 0));
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "%s: no tensor holds the experts of the router '%s'", layer->checkpoint->path,
                     router->names->text);
}
