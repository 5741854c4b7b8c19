// Refuses the tensors of a layer that would otherwise be ignored.
#include "models/tensor_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
/// Modules of a transformer layer outside its MoE block: attention, the norms around the block,
/// and multi-token prediction.
static const char *const *const other_modules[SOURCE_COUNT] = {
    [SOURCE_CONFIG] = (const char *const[]){
        "*attn*", "*attention*", "*norm*", "eh_proj", "embed_tokens", "shared_head", NULL},
    [SOURCE_GGUF] = (const char *const[]){
        "attn_*", "indexer*", "rope_*", "ffn_norm", "post_attention_norm", "nextn", NULL},
};

/// Sennit does not round activations to the checkpoint's format, so their quantization parameters
/// have no effect. The shape of packed weights is redundant.
static const char *const harmless_suffixes[] = {
    "[._]input_scale", "[._]input_scale_2", "[._]input_scale_ub", "[._]input_global_scale",
    "[._]input_zero_point", "[._]input_offset", "[._]input_quantizer.scale",
    "[._]input_quantizer.zero_point", "[._]input_quantizer._amax", "[._]activation_scale",
    "[._]output_scale", "[._]output_zero_point", "[._]weight_shape", NULL};

/// Quantizers may save these filled with zeros.
static const char *const zero_filled_suffixes[] = {
    "[._]weight_zero_point", "[._]weight_offset", ".bias", NULL};
// clang-format on

/// PEFT puts this before the names of an adapter's tensors.
static const char adapter_prefix[] = "base_model.model.";

/// Returns what follows `prefix` in `name`, or NULL if `name` does not start with it.
static const char *skip_prefix(const char *name, const char *prefix) {
  return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static bool is_in_moe_block(const stored_layer *layer, const char *name) {
  const char *adapted = skip_prefix(name, adapter_prefix);
  const char *path = skip_prefix(adapted ? adapted : name, layer->root.text);
  return path && !sennit_matches_any(sennit_sanitize_text(path, (int64_t)strcspn(path, ".")).text,
                                     other_modules[layer->settings.architecture->source]);
}

/// Returns what follows `pattern` in `name`, or NULL if `name` does not start with it.
static const char *match_pattern(const name_pattern *pattern, const char *name,
                                 int64_t expert_count) {
  const size_t length = strcspn(pattern->text, "*");
  if (!*pattern->text || strncmp(name, pattern->text, length) != 0)
    return NULL;
  if (!pattern->text[length])
    return name + length;
  const int64_t expert = strtoll(name + length, NULL, 10);
  if (!isdigit((unsigned char)name[length]) || expert >= expert_count)
    return NULL;
  return skip_prefix(name, sennit_format_expert_name(pattern, expert).text);
}

static bool is_empty(const sennit_tensor *tensor) {
  for (int64_t axis = 0; axis < tensor->rank; axis++)
    if (tensor->shape[axis] == 0)
      return true;
  return false;
}

static bool is_all_zero(const sennit_tensor *tensor) {
  const char *data = tensor->data;
  int64_t bytes = tensor->type == SENNIT_NONE ? -1 : sennit_dense_bytes(tensor);
  while (bytes > 0 && data[bytes - 1] == 0)
    bytes--;
  return bytes == 0;
}

static bool is_accounted_for(const stored_layer *layer, const stored_tensor *stored,
                             int64_t expert_count) {
  for (int i = 0; i < SENNIT_PROJECTION_COUNT; i++) {
    const stored_projection *projection = &layer->projections[i];
    for (sennit_part part = 0; part < SENNIT_PART_COUNT; part++) {
      const char *suffix = match_pattern(&projection->names[part], stored->name, expert_count);
      if (suffix && !*suffix)
        return true;
    }
    const char *suffix = match_pattern(&projection->module, stored->name, expert_count);
    if (suffix &&
        (sennit_matches_any(suffix, harmless_suffixes) ||
         (sennit_matches_any(suffix, zero_filled_suffixes) && is_all_zero(&stored->tensor))))
      return true;
  }
  // `transformers` saves empty weights for a model with zero shared experts.
  return is_empty(&stored->tensor);
}

enum { MAX_EXAMPLES = 4 };

/// One tensor for each distinct suffix, so that a message shows the kinds rather than the experts.
typedef struct unused_tensors {
  int count;
  const stored_tensor *examples[MAX_EXAMPLES];
} unused_tensors;

static void add_example(unused_tensors *unused, const stored_tensor *stored) {
  // Each name has a period, in the layer's root.
  for (int i = 0; i < unused->count; i++)
    if (strcmp(strrchr(unused->examples[i]->name, '.'), strrchr(stored->name, '.')) == 0)
      return;
  if (unused->count < MAX_EXAMPLES)
    unused->examples[unused->count++] = stored;
}

static sennit_status fail_on_unused(sennit_context *context, const stored_layer *layer,
                                    const unused_tensors *unused) {
  const stored_tensor *first = unused->examples[0];
  if (skip_prefix(first->name, adapter_prefix))
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, first,
                                 "belongs to an adapter: merge it into the model, or name the "
                                 "model's file or index to leave it out");
  if (!sennit_has_tensor(layer->checkpoint, first->name))
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, first,
                                 "is missing from the index");
  char names[MAX_EXAMPLES * (sizeof(printable_text) + 4)] = "";
  for (int i = 0; i < unused->count; i++) {
    const size_t length = strlen(names);
    snprintf(names + length, sizeof names - length, "%s'%s'", i ? ", " : "",
             sennit_sanitize_string(unused->examples[i]->name).text);
  }
  const char *method = json_string_value(json_object_get(layer->quantization.keys, "quant_method"));
  return sennit_fail(context, SENNIT_UNSUPPORTED,
                     "%s: unsupported tensor%s %s in layer %" PRId64 " of %s%s%s", first->path,
                     unused->count > 1 ? "s" : "", names, layer->config.layer,
                     layer->settings.architecture->name, method ? " with quant_method " : "",
                     method ? sennit_sanitize_string(method).text : "");
}

sennit_status sennit_check_unused_tensors(sennit_context *context, const stored_layer *layer,
                                          int64_t expert_count) {
  sennit_checkpoint *checkpoint = layer->checkpoint;
  const char *name;
  json_t *shard_name;
  json_object_foreach(checkpoint->weight_map, name, shard_name) {
    if (is_in_moe_block(layer, name))
      SENNIT_TRY(sennit_find_tensor(context, checkpoint, name, &(stored_tensor *){NULL}));
  }
  // The shards' own tables count, because `transformers` also loads what the index omits.
  unused_tensors unused = {0};
  for (const shard *file = checkpoint->shards; file; file = file->next) {
    const int64_t tensor_count = sennit_is_auxiliary_gguf(file) ? 0 : file->tensor_count;
    for (const stored_tensor *stored = file->tensors; stored < file->tensors + tensor_count;
         stored++)
      if (is_in_moe_block(layer, stored->name) && !is_accounted_for(layer, stored, expert_count))
        add_example(&unused, stored);
  }
  return unused.count ? fail_on_unused(context, layer, &unused) : SENNIT_OK;
}
