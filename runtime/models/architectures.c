// The MoE architectures as data: one row for each model type and each source of settings.
#include "models/architectures.h"

#include "io/gguf.h"

enum {
  SIZES = 1 << SETTING_LAYER_COUNT | 1 << SETTING_EXPERT_COUNT | 1 << SETTING_TOP_K,
  SCORING = 1 << SETTING_SCORING,
  NORMALIZE = 1 << SETTING_NORMALIZE,
  SCALE = 1 << SETTING_ROUTING_SCALE,
  GROUPS = 1 << SETTING_GROUP_COUNT | 1 << SETTING_TOP_GROUP_COUNT,
  SHARED_EXPERT = 1 << SETTING_SHARED_EXPERT,
  GATING = 1 << SETTING_GATING_SLOPE | 1 << SETTING_GATING_LIMIT,
};

static double get_number(const json_t *keys, const char *name) {
  return json_number_value(json_object_get(keys, name));
}

/// llama.cpp recognizes GLM-4.7 Lite by its sizes, because its files omit expert_gating_func.
static void detect_glm_lite(const json_t *keys, double defaults[SETTING_COUNT]) {
  const double layer_count = get_number(keys, "deepseek2.block_count") -
                             get_number(keys, "deepseek2.nextn_predict_layers");
  double vocabulary_size = get_number(keys, "deepseek2.vocab_size");
  if (vocabulary_size == 0)
    vocabulary_size = get_number(json_object_get(keys, "tokenizer.ggml.tokens"), GGUF_ARRAY_LENGTH);
  if ((layer_count == 47 || layer_count == 48) && vocabulary_size == 154880)
    defaults[SETTING_SCORING] = SENNIT_SCORE_SIGMOID;
}

// clang-format off
const architecture sennit_architectures[] = {
    {SOURCE_CONFIG, "gpt_oss", "router", SIZES | GATING,
     {[SETTING_TOP_K] = 4, [SETTING_NORMALIZE] = true,
      [SETTING_GATING_SLOPE] = 1.702, [SETTING_GATING_LIMIT] = 7, [SETTING_GATING_OFFSET] = 1},
     .has_biases = true, .interleaves_gate_up = true, .has_transposed_stacks = true},
    {SOURCE_CONFIG, "qwen3_moe", "gate", SIZES | NORMALIZE, {[SETTING_TOP_K] = 8}},
    {SOURCE_CONFIG, "mixtral", "gate", SIZES, {[SETTING_TOP_K] = 2, [SETTING_NORMALIZE] = true}},
    {SOURCE_CONFIG, "olmoe", "gate", SIZES | NORMALIZE, {[SETTING_TOP_K] = 8}},
    {SOURCE_CONFIG, "granitemoe", "router.layer", SIZES,
     {[SETTING_TOP_K] = 2, [SETTING_NORMALIZE] = true}},
    {SOURCE_CONFIG, "deepseek_v3", "gate", SIZES | NORMALIZE | SCALE | GROUPS | SHARED_EXPERT,
     {[SETTING_TOP_K] = 8, [SETTING_SCORING] = SENNIT_SCORE_SIGMOID, [SETTING_NORMALIZE] = true,
      [SETTING_ROUTING_SCALE] = 2.5, [SETTING_GROUP_COUNT] = 8, [SETTING_TOP_GROUP_COUNT] = 4,
      [SETTING_SELECTION_BIAS] = true, [SETTING_SHARED_EXPERT] = 1}},

    // llama.cpp applies groups to every architecture. For gpt-oss it ranks them by logits rather
    // than scores, which sennit_route cannot express.
    {SOURCE_GGUF, "gpt-oss", "ffn_gate_inp", SIZES,
     {[SETTING_NORMALIZE] = true,
      [SETTING_GATING_SLOPE] = 1.702, [SETTING_GATING_LIMIT] = 7, [SETTING_GATING_OFFSET] = 1},
     .has_biases = true},
    {SOURCE_GGUF, "qwen3moe", "ffn_gate_inp", SIZES | GROUPS, {[SETTING_NORMALIZE] = true}},
    {SOURCE_GGUF, "llama", "ffn_gate_inp", SIZES | GROUPS, {[SETTING_NORMALIZE] = true}},
    {SOURCE_GGUF, "olmoe", "ffn_gate_inp", SIZES | GROUPS},
    {SOURCE_GGUF, "granitemoe", "ffn_gate_inp", SIZES | GROUPS | SHARED_EXPERT,
     {[SETTING_NORMALIZE] = true, [SETTING_SHARED_EXPERT] = FROM_TENSORS}},
    {SOURCE_GGUF, "deepseek2", "ffn_gate_inp",
     SIZES | SCORING | NORMALIZE | SCALE | GROUPS | SHARED_EXPERT,
     {[SETTING_SELECTION_BIAS] = FROM_TENSORS, [SETTING_SHARED_EXPERT] = FROM_TENSORS},
     .adjust_defaults = detect_glm_lite},
    {0},
};
// clang-format on
