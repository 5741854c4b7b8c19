// The steps of a mixture-of-experts layer around its matmuls: route, dispatch and combine.
// Their arrays are dense and row-major. An output that overlaps another array is an error.
#ifndef SENNIT_ROUTING_H
#define SENNIT_ROUTING_H

#include "sennit/context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sennit_scoring { SENNIT_SCORE_SOFTMAX = 0, SENNIT_SCORE_SIGMOID } sennit_scoring;

/// How a token's logits become its experts and their weights.
typedef struct sennit_routing {
  int64_t experts;
  int64_t top_k;
  sennit_scoring scoring;
  bool normalize; ///< Divide the chosen scores by their sum, plus 1e-20.
  float scale;    ///< Multiplies the weights last.
  /// The experts form `groups` equal runs, and only the `top_groups` whose two best experts sum
  /// highest may be chosen from. Both are 1 for a free choice.
  int64_t groups;
  int64_t top_groups;
} sennit_routing;

typedef struct sennit_logits {
  const float *values; ///< [tokens][experts]
  int64_t tokens;
  const float *bias;           ///< Optional: [experts], added to the logits.
  const float *selection_bias; ///< Optional: [experts], added to the scores only to choose.
} sennit_logits;

/// What is wrong with `routing`, or NULL.
SENNIT_API const char *sennit_routing_problem(const sennit_routing *routing);

/// Writes each token's experts, best first, and their weights: both [tokens][top_k]. Ties go to the
/// lower index. NaN ranks highest, so that it reaches the token's weights.
SENNIT_API sennit_status sennit_route(sennit_context *context, const sennit_routing *routing,
                                      const sennit_logits *logits, int32_t *ids, float *weights);

/// A row for each slot of each token, sorted by expert, then by token and slot.
typedef struct sennit_row_order {
  int32_t *counts;  ///< [experts]: how many rows each takes.
  int32_t *tokens;  ///< [tokens * top_k]: the token of each row.
  int32_t *experts; ///< [tokens * top_k]: the expert of each row.
  int32_t *places;  ///< [tokens][top_k]: the row of each slot.
} sennit_row_order;

/// Sorts `ids`, which has `top_k` for each token in turn. An id out of range is an error.
SENNIT_API sennit_status sennit_dispatch(sennit_context *context, const sennit_indices *ids,
                                         int64_t top_k, int64_t experts,
                                         const sennit_row_order *order);

typedef struct sennit_combination {
  const float *values; ///< [rows][columns]
  int64_t rows;
  int64_t columns;
  const int32_t *places; ///< [tokens][top_k]
  const float *weights;  ///< [tokens][top_k]
  int64_t tokens;
  int64_t top_k;
} sennit_combination;

/// result[token] = the sum, in slot order, of weights[token][slot] * values[places[token][slot]].
SENNIT_API sennit_status sennit_combine(sennit_context *context,
                                        const sennit_combination *combination, float *result);

#ifdef __cplusplus
}
#endif

#endif
