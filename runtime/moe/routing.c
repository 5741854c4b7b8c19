// Route and combine: their checks, and how their tokens are spread over threads.
#include "format/overlap.h"
#include "moe/loops.h"
#include "thread/ranges.h"

#include <inttypes.h>

/// Each is a few microseconds of work, below which another thread does not pay.
enum { LOGITS_PER_TASK = 1 << 14, TERMS_PER_TASK = 1 << 15 };

const char *sennit_routing_problem(const sennit_routing *routing) {
  if (routing->experts < 1 || routing->experts > INT32_MAX)
    return "the number of experts must be positive and fit in 32 bits";
  if (routing->scoring != SENNIT_SCORE_SOFTMAX && routing->scoring != SENNIT_SCORE_SIGMOID)
    return "the scoring must be softmax or sigmoid";
  if (routing->groups < 1 || routing->experts % routing->groups != 0)
    return "the number of groups must divide the number of experts";
  if (routing->top_groups < 1 || routing->top_groups > routing->groups)
    return "the number of groups to keep must be from 1 to the number of groups";
  const int64_t group_size = routing->experts / routing->groups;
  if (routing->top_groups < routing->groups && group_size < 2)
    return "a group must have at least two experts";
  if (routing->top_k < 1 || routing->top_k > routing->top_groups * group_size)
    return "top-k must be from 1 to the number of experts that can be chosen";
  return NULL;
}

typedef struct route_params {
  const sennit_routing *routing;
  const sennit_logits *logits;
  int32_t *ids;
  float *weights;
} route_params;

static sennit_status make_route_space(sennit_context *worker, const sennit_routing *routing,
                                      sennit_route_space *space) {
  const int64_t groups = routing->top_groups < routing->groups ? routing->groups : 1;
  const int64_t size = routing->experts / groups, top_k = routing->top_k;
  const int64_t segments = groups * sennit_divide_up(size, SENNIT_ROUTE_SEGMENT);
  const int64_t rank_lines = segments * SENNIT_ROUTE_SEGMENT;
  sennit_token_lanes *ranks = sennit_scratch_allocate(
      worker, (2 * rank_lines + segments + groups + 3 * (top_k + 1)) * (int64_t)sizeof *ranks +
                  top_k * (int64_t)sizeof(sennit_route_slot));
  if (!ranks)
    return SENNIT_OUT_OF_MEMORY;
  sennit_token_lanes *tops = ranks + 2 * rank_lines, *ids = tops + segments + groups;
  *space = (sennit_route_space){.groups = groups,
                                .group_size = size,
                                .segments = segments,
                                .ranks = (void *)ranks,
                                .scores = (void *)(ranks + rank_lines),
                                .tops = tops,
                                .group_ranks = tops + segments,
                                .slots = (void *)(ids + 3 * (top_k + 1)),
                                .ids = (void *)ids,
                                .weights = (void *)(ids + top_k + 1),
                                .scratch = ids + 2 * (top_k + 1)};
  return SENNIT_OK;
}

/// The range counts whole batches of tokens.
static sennit_status route_tokens(sennit_context *worker, int64_t first_batch, int64_t end_batch,
                                  const void *closure) {
  const route_params *params = closure;
  const int64_t first = first_batch * SENNIT_ROUTE_SEGMENT, slot = first * params->routing->top_k;
  sennit_logits logits = *params->logits;
  logits.values += first * params->routing->experts;
  logits.tokens = sennit_min(end_batch * SENNIT_ROUTE_SEGMENT, logits.tokens) - first;
  sennit_route_space space;
  SENNIT_TRY(make_route_space(worker, params->routing, &space));
  sennit_get_moe_loops(worker)->route(params->routing, &logits, &space, params->ids + slot,
                                      params->weights + slot);
  return SENNIT_OK;
}

sennit_status sennit_route(sennit_context *context, const sennit_routing *routing,
                           const sennit_logits *logits, int32_t *ids, float *weights) {
  SENNIT_TRY(sennit_require_isa(context));
  const char *problem = sennit_routing_problem(routing);
  if (problem)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "routing: %s", problem);
  const int64_t slot_count = logits->tokens * routing->top_k, expert_count = routing->experts;
  const sennit_footprint footprints[] = {
      sennit_get_array_footprint("ids", ids, 4, slot_count),
      sennit_get_array_footprint("weights", weights, 4, slot_count),
      sennit_get_array_footprint("the logits", logits->values, 4, logits->tokens * expert_count),
      sennit_get_array_footprint("bias", logits->bias, 4, expert_count),
      sennit_get_array_footprint("selection_bias", logits->selection_bias, 4, expert_count)};
  SENNIT_TRY(sennit_check_overlap(context, footprints, 2, 5));
  // A slot costs about as much as ranking a segment.
  const int64_t work =
      SENNIT_ROUTE_SEGMENT * (routing->experts + SENNIT_ROUTE_SEGMENT * routing->top_k);
  return sennit_parallel_ranges(
      context, sennit_divide_up(sennit_max(logits->tokens, 0), SENNIT_ROUTE_SEGMENT),
      sennit_divide_up(LOGITS_PER_TASK, work), route_tokens,
      &(route_params){routing, logits, ids, weights});
}

typedef struct combine_params {
  const sennit_combination *combination;
  float *result;
} combine_params;

static sennit_status combine_tokens(sennit_context *worker, int64_t first, int64_t end,
                                    const void *closure) {
  const combine_params *params = closure;
  sennit_get_moe_loops(worker)->combine(params->combination, first, end, params->result);
  return SENNIT_OK;
}

sennit_status sennit_combine(sennit_context *context, const sennit_combination *combination,
                             float *result) {
  SENNIT_TRY(sennit_require_isa(context));
  const int64_t top_k = combination->top_k;
  if (top_k < 1 || combination->tokens < 0 || combination->columns < 0)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "cannot combine %" PRId64 " rows of %" PRId64 " for each of %" PRId64
                       " tokens",
                       top_k, combination->columns, combination->tokens);
  for (int64_t slot = 0; slot < combination->tokens * top_k; ++slot)
    if (combination->places[slot] < 0 || combination->places[slot] >= combination->rows)
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "places[%" PRId64 "][%" PRId64 "] is %" PRId32 ", but there are %" PRId64
                         " rows",
                         slot / top_k, slot % top_k, combination->places[slot], combination->rows);
  if (combination->columns == 0)
    return SENNIT_OK;
  const int64_t token_count = combination->tokens, row_bytes = 4 * combination->columns;
  const sennit_footprint footprints[] = {
      sennit_get_array_footprint("the result", result, row_bytes, token_count),
      sennit_get_array_footprint("values", combination->values, row_bytes, combination->rows),
      sennit_get_array_footprint("places", combination->places, 4 * top_k, token_count),
      sennit_get_array_footprint("weights", combination->weights, 4 * top_k, token_count)};
  SENNIT_TRY(sennit_check_overlap(context, footprints, 1, 4));
  return sennit_parallel_ranges(context, token_count,
                                sennit_divide_up(TERMS_PER_TASK, top_k * combination->columns),
                                combine_tokens, &(combine_params){combination, result});
}
