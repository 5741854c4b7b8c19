// The loops of a layer that are no matmul, and the choice of their instruction set.
#ifndef SENNIT_MOE_LOOPS_H
#define SENNIT_MOE_LOOPS_H

#include "core/context.h"
#include "kernels/kernel.h"
#include "sennit/moe.h"

/// Routing takes experts in segments of this many, and at most as many tokens at once.
enum { SENNIT_ROUTE_SEGMENT = 16 };

typedef int32_t sennit_token_lanes[SENNIT_ROUTE_SEGMENT];

/// One choice of each token.
typedef struct sennit_route_slot {
  sennit_token_lanes segments;
  sennit_token_lanes ranks;
  sennit_token_lanes winners; ///< A bit for each of the segment's experts that has the rank.
} sennit_route_slot;

/// Scratch memory for routing. Each group of experts is padded to whole segments, and a free choice
/// is one group.
typedef struct sennit_route_space {
  int64_t groups;
  int64_t group_size;
  int64_t segments;
  int32_t *ranks;
  float *scores;
  sennit_token_lanes *tops;        ///< [segments]
  sennit_token_lanes *group_ranks; ///< [groups]
  sennit_route_slot *slots;        ///< [top_k]
  /// These three are [top_k + 1][tokens at once].
  int32_t *ids;
  float *weights;
  void *scratch;
} sennit_route_space;

typedef struct sennit_moe_loops {
  void (*route)(const sennit_routing *routing, const sennit_logits *logits,
                const sennit_route_space *space, int32_t *ids, float *weights);
  void (*combine)(const sennit_combination *combination, int64_t first_token, int64_t end_token,
                  float *result);
  /// Replaces `gate` by the gated activation.
  void (*activate)(sennit_gating gating, float *gate, const float *up, int64_t count);
} sennit_moe_loops;

extern const sennit_moe_loops sennit_baseline_moe_loops, sennit_avx2_moe_loops,
    sennit_avx512_moe_loops;

/// The context must have an instruction set.
static inline const sennit_moe_loops *sennit_get_moe_loops(const sennit_context *context) {
#ifdef __x86_64__
  if (context->settings.isa->features & SENNIT_FEATURE_AVX512)
    return &sennit_avx512_moe_loops;
  if (context->settings.isa->features & SENNIT_FEATURE_AVX2)
    return &sennit_avx2_moe_loops;
#endif
  (void)context;
  return &sennit_baseline_moe_loops;
}

#endif
