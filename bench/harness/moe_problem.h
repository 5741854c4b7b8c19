// A whole MoE layer as a problem, with cold weights.
#ifndef SENNIT_BENCH_MOE_PROBLEM_H
#define SENNIT_BENCH_MOE_PROBLEM_H

#include "harness/backend.h"
#include "sennit/moe.h"

typedef struct moe_problem {
  problem base; ///< Its context, thread count and result; `m` counts the tokens.
  sennit_moe_config config;
  /// The router in f32. The others hold the experts in MXFP4, where expert e starts at row e.
  matrix weights[SENNIT_DOWN + 1];
  float *biases[SENNIT_DOWN + 1]; ///< [experts][columns], or NULL.
  sennit_batch batch; ///< Its addresses are fixed, and its contents change for each call.
  bool takes_routing;
} moe_problem;

static const sennit_gating gpt_oss_gating = {1.702F, 7, 1};

static inline const moe_problem *get_layer(const problem *problem) {
  return (const moe_problem *)problem;
}

/// Random weights at the shape of a published model, or at "HIDDENxWIDTHxEXPERTSxTOP_K". Exits on
/// an unknown name.
moe_problem make_layer(sennit_context *context, const char *model);
void free_layer(moe_problem *layer);
sennit_parameters get_layer_parameters(const moe_problem *layer);

/// The bytes of one expert's three matrices in MXFP4.
int64_t get_expert_bytes(const moe_problem *layer);

enum { MAX_COPY_COUNT = 64 };

/// How many copies of the layer exceed every cache, if it has 8 MB or more.
static inline int64_t count_layer_copies(const moe_problem *layer) {
  const int64_t count = count_cold_copies(get_expert_bytes(layer) * layer->config.routing.experts);
  return count < MAX_COPY_COUNT ? count : MAX_COPY_COUNT;
}

/// No row of any intermediate array is longer.
static inline int64_t get_max_row_length(const sennit_moe_config *config) {
  return config->hidden + config->width + config->routing.experts;
}

#endif
