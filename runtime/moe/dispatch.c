// Dispatch: a counting sort of the slots by expert, in a chunk for each thread.
#include "core/context.h"
#include "format/operand.h"
#include "format/overlap.h"
#include "sennit/routing.h"

#include <inttypes.h>

/// The rows that one chunk gives an expert fill many cache lines, so that threads share few of
/// them.
enum { MIN_SLOTS = 1 << 13, MIN_SLOTS_PER_EXPERT = 256 };
enum { LINE_K_GROUPS = SENNIT_CACHE_LINE / sizeof(int32_t) };

typedef struct sorting {
  const sennit_indices *ids;
  int64_t top_k;
  int64_t expert_count;
  const sennit_row_order *order;
  int64_t chunks;
  int32_t *next; ///< For each chunk and expert: how many rows it has, and later the next of them.
  int64_t stride;
} sorting;

static int64_t get_first_token(const sorting *params, int64_t chunk) {
  return params->ids->count / params->top_k * chunk / params->chunks;
}

SENNIT_INLINE int64_t get_id(sennit_type type, const sennit_indices *ids, int64_t slot) {
  return sennit_get_index(&(sennit_indices){ids->data, type, ids->count, ids->stride}, slot);
}

/// Also copies the ids to `places`. Returns false at one that is out of range.
SENNIT_INLINE bool count_ids(sennit_type type, const sorting *params, int64_t chunk) {
  const sennit_indices ids = *params->ids;
  const sennit_row_order order = *params->order;
  const int64_t expert_count = params->expert_count,
                end = get_first_token(params, chunk + 1) * params->top_k;
  int32_t *counts = params->next + chunk * params->stride;
  for (int64_t slot = get_first_token(params, chunk) * params->top_k; slot < end;) {
    // The rows will be written in no order, too fast for their lines to come on demand.
    if (params->chunks == 1)
      __builtin_prefetch(order.tokens + slot);
    __builtin_prefetch(order.experts + slot);
    for (const int64_t stop = sennit_min(slot + LINE_K_GROUPS, end); slot < stop; ++slot) {
      const int64_t id = get_id(type, &ids, slot);
      if (id < 0 || id >= expert_count)
        return false;
      order.places[slot] = (int32_t)id;
      ++counts[id];
    }
  }
  return true;
}

static sennit_status count_chunk(sennit_context *worker, int64_t chunk, void *closure) {
  const sorting *params = closure;
  memset(params->next + chunk * params->stride, 0,
         (size_t)params->expert_count * sizeof *params->next);
  if (params->ids->type == SENNIT_I32 ? count_ids(SENNIT_I32, params, chunk)
                                      : count_ids(SENNIT_I64, params, chunk))
    return SENNIT_OK;
  // The error is the first of all chunks, whichever thread finds one.
  int64_t slot = 0;
  while ((uint64_t)sennit_get_index(params->ids, slot) < (uint64_t)params->expert_count)
    ++slot;
  return sennit_fail(worker, SENNIT_INVALID_ARGUMENT,
                     "ids[%" PRId64 "][%" PRId64 "] is %" PRId64 ", but there are %" PRId64
                     " experts",
                     slot / params->top_k, slot % params->top_k,
                     sennit_get_index(params->ids, slot), params->expert_count);
}

static void find_first_rows(const sorting *params) {
  for (int32_t expert = 0, row = 0; expert < params->expert_count; ++expert) {
    const int32_t first = row;
    for (int64_t chunk = 0; chunk < params->chunks; ++chunk) {
      int32_t *next = &params->next[chunk * params->stride + expert];
      row += *next;
      *next = row - *next;
    }
    params->order->counts[expert] = row - first;
  }
}

static sennit_status scatter_chunk(sennit_context *worker, int64_t chunk, void *closure) {
  (void)worker;
  const sorting params = *(const sorting *)closure;
  const sennit_row_order order = *params.order;
  int32_t *next = params.next + chunk * params.stride;
  const int64_t end = get_first_token(&params, chunk + 1);
  for (int64_t token = get_first_token(&params, chunk); token < end; ++token)
    for (int64_t slot = token * params.top_k; slot < (token + 1) * params.top_k; ++slot) {
      const int32_t row = next[order.places[slot]]++;
      order.places[slot] = row;
      order.tokens[row] = (int32_t)token;
    }
  // The rows' experts are runs, of which each chunk writes those that start in its share.
  const int64_t low = get_first_token(&params, chunk) * params.top_k, high = end * params.top_k;
  for (int32_t expert = 0, row = 0; row < high; row += order.counts[expert++])
    for (int32_t i = 0, count = row >= low ? order.counts[expert] : 0; i < count; ++i)
      order.experts[row + i] = expert;
  return SENNIT_OK;
}

sennit_status sennit_dispatch(sennit_context *context, const sennit_indices *ids, int64_t top_k,
                              int64_t expert_count, const sennit_row_order *order) {
  if (ids->type != SENNIT_I32 && ids->type != SENNIT_I64)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "ids must be i32 or i64, not %s",
                       sennit_type_name(ids->type));
  if (top_k < 1 || ids->count < 0 || ids->count % top_k != 0 || ids->count > INT32_MAX ||
      expert_count < 1 || expert_count > INT32_MAX)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "cannot dispatch %" PRId64 " ids, %" PRId64 " to a token, to %" PRId64
                       " experts",
                       ids->count, top_k, expert_count);
  const sennit_footprint footprints[] = {
      sennit_get_array_footprint("counts", order->counts, 4, expert_count),
      sennit_get_array_footprint("tokens", order->tokens, 4, ids->count),
      sennit_get_array_footprint("experts", order->experts, 4, ids->count),
      sennit_get_array_footprint("places", order->places, 4, ids->count),
      sennit_get_index_footprint("ids", ids)};
  SENNIT_TRY(sennit_check_overlap(context, footprints, 4, 5));
  const int64_t max = ids->count / sennit_max(MIN_SLOTS, MIN_SLOTS_PER_EXPERT * expert_count);
  sorting params = {ids,
                    top_k,
                    expert_count,
                    order,
                    sennit_max(sennit_min(max, context->threads), 1),
                    .stride = sennit_round_up(expert_count, 2 * LINE_K_GROUPS)};
  params.next = sennit_scratch_allocate(context, params.chunks * params.stride *
                                                     (int64_t)sizeof *params.next);
  if (!params.next)
    return SENNIT_OUT_OF_MEMORY;
  sennit_status status = sennit_parallel_for(context, params.chunks, count_chunk, &params);
  if (status == SENNIT_OK) {
    find_first_rows(&params);
    status = sennit_parallel_for(context, params.chunks, scatter_chunk, &params);
  }
  sennit_scratch_free(context, params.next);
  return status;
}
