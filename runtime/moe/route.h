// Choosing and weighing the ranked experts of a batch of tokens.
//
// A slot is filled for all the tokens at once: each takes its best segment, strikes the winner out
// of it, and finds that segment's new best. So a slot looks at only 16 of a token's experts.
#ifndef SENNIT_MOE_ROUTE_H
#define SENNIT_MOE_ROUTE_H

#include "moe/ranks.h"

/// Strikes out all that have the slot's rank in its segments, and sets its `winners`. Returns the
/// best rank that is left in each token's segment.
SENNIT_INLINE vec_i32 remove_winners(int32_t *all_ranks, sennit_route_slot *slot) {
  vec_i32 remaining[LANES], removed[LANES];
  SENNIT_UNROLL
  for (int lane = 0; lane < LANES; ++lane) {
    int32_t *ranks = all_ranks + get_segment_offset(slot->segments[lane], lane);
    const vec_i32 target = broadcast_i32(slot->ranks[lane]);
    remaining[lane] = broadcast_i32(UNRANKED);
    removed[lane] = broadcast_i32(0);
    SENNIT_UNROLL
    for (int i = 0; i < SEGMENT; i += LANES) {
      const vec_i32 wins = load_vec(ranks + i) == target;
      const vec_i32 rest = select_i32(wins, broadcast_i32(UNRANKED), load_vec(ranks + i));
      store_vec(ranks + i, rest);
      remaining[lane] = max_i32(remaining[lane], rest);
      removed[lane] += wins & 1 << (get_lane_indices() + i);
    }
  }
  const vec_i32 best = reduce_each(REDUCE_TO_MAX, LANES, remaining);
  store_vec(slot->winners, reduce_each(REDUCE_TO_SUM, LANES, removed));
  return best;
}

/// The first of equal experts has won, and the others go back.
static void restore_ties(int32_t *all_ranks, const sennit_route_slot *slot) {
  for (int lane = 0; lane < LANES; ++lane)
    for (int32_t rest = slot->winners[lane]; (rest &= rest - 1);)
      all_ranks[get_segment_offset(slot->segments[lane], lane) + __builtin_ctz((unsigned)rest)] =
          slot->ranks[lane];
}

static void fill_slots(route_batch *batch, int64_t top_k) {
  const sennit_route_space space = batch->space;
  const int64_t lines = sennit_divide_up(space.segments * (LANES - LINES_WHILE_RANKING), top_k);
  vec_i32 segment = broadcast_i32(0), next_best = load_vec(space.tops[0]);
  for (sennit_route_slot *slot = space.slots; slot < space.slots + top_k; ++slot) {
    const vec_i32 changed = segment;
    vec_i32 best = broadcast_i32(UNRANKED), number = {0};
    for (int64_t i = 0; i < space.segments; ++i, number += 1) {
      const vec_i32 top = select_i32(changed == number, next_best, load_vec(space.tops[i]));
      store_vec(space.tops[i], top);
      segment = select_i32(top > best, number, segment);
      best = max_i32(best, top);
    }
    store_lanes(slot->segments, segment);
    store_lanes(slot->ranks, best);
    prefetch_logits(batch, lines);
    next_best = remove_winners(space.ranks, slot);
    const vec_i32 winners = load_vec(slot->winners), has_ties = (winners & (winners - 1)) != 0;
    if (has_nonzero_lane(has_ties)) {
      restore_ties(space.ranks, slot);
      next_best = select_i32(has_ties, best, next_best);
    }
  }
}

/// The place in its segment of the first of a slot's winners, by the exponent of that bit.
SENNIT_INLINE vec_i32 get_winner_offsets(const sennit_route_slot *slot) {
  const vec_i32 winners = load_vec(slot->winners);
  return ((vec_i32)convert_to_f32(winners & -winners) >> 23) - 127;
}

/// Without `has_scores`, the ranks are those of the logits, and a softmax is one over the chosen.
static void compute_slot_weights(const route_batch *batch, const sennit_routing *routing,
                                 bool has_scores) {
  const sennit_route_space space = batch->space;
  const int64_t top_k = routing->top_k;
  if (has_scores) {
    for (int64_t i = 0; i < top_k; ++i) {
      const sennit_route_slot *slot = &space.slots[i];
      store_f32(space.weights + i * LANES, broadcast_f32(1));
      for (int64_t lane = 0; lane < batch->token_count; ++lane)
        space.weights[i * LANES + lane] =
            space.scores[get_segment_offset(slot->segments[lane], lane) +
                         __builtin_ctz((unsigned)slot->winners[lane])];
    }
  } else {
    const bool is_softmax = routing->scoring == SENNIT_SCORE_SOFTMAX;
    const vec_f32 largest = is_softmax ? decode_rank(load_vec(space.slots->ranks)) : (vec_f32){0};
    for (int64_t i = 0; i < top_k; ++i)
      store_f32(space.weights + i * LANES, decode_rank(load_vec(space.slots[i].ranks)) - largest);
    exponentiate(routing->scoring, space.weights, top_k * LANES);
  }
  vec_f32 sum = {0};
  for (int64_t i = 0; i < top_k * LANES; i += LANES)
    sum += load_f32(space.weights + i);
  const vec_f32 divisor = routing->normalize ? sum + 1e-20F : broadcast_f32(1);
  for (int64_t i = 0; i < top_k * LANES; i += LANES)
    store_f32(space.weights + i, load_f32(space.weights + i) / divisor * routing->scale);
}

static void write_expert_ids(const sennit_route_space *space, int64_t top_k) {
  const int32_t group_segments = (int32_t)(space->segments / space->groups);
  const uint32_t padding = space->groups > 1 ? (uint32_t)-space->group_size % SEGMENT : 0;
  for (int64_t i = 0; i < top_k; ++i) {
    const vec_i32 segments = load_vec(space->slots[i].segments);
    vec_u32 experts = (vec_u32)segments * SEGMENT + (vec_u32)get_winner_offsets(&space->slots[i]);
    if (padding)
      experts -= (vec_u32)(segments / group_segments) * padding;
    store_vec(space->ids + i * LANES, (vec_i32)experts);
  }
}

/// Transposes [slot][lane] into [token][slot]. For any number of slots, putting the even positions
/// before the odd ones moves the lowest bit of the lane's number to the front.
static void write_by_token(void *by_slot, void *scratch, int64_t top_k, int64_t token_count,
                           void *result) {
  int32_t *from = by_slot, *to = scratch;
  for (int round = 1; round < LANES; round *= 2) {
    // Backwards, since with an odd number of slots the even half runs over.
    for (int64_t i = (top_k - 1) & ~1; i >= 0; i -= 2) {
      const vec_i32 first = load_vec(from + i * LANES), second = load_vec(from + (i + 1) * LANES);
      store_vec(to + i * LANES / 2, unzip_i32(0, first, second));
      store_vec(to + (top_k + i) * LANES / 2, unzip_i32(1, first, second));
    }
    int32_t *const written = to;
    to = from;
    from = written;
  }
  for (int64_t i = 0; i < token_count * top_k; i += LANES)
    store_partial_f32((float *)result + i, load_f32(from + i), token_count * top_k - i);
}

static void route(const sennit_routing *routing, const sennit_logits *logits,
                  const sennit_route_space *space, int32_t *ids, float *weights) {
  const int64_t expert_count = routing->experts, top_k = routing->top_k;
  // Logits have the order of their scores, without the ties that rounding adds.
  const bool ranks_scores = logits->selection_bias || space->groups > 1;
  const bool has_scores =
      ranks_scores || (routing->scoring == SENNIT_SCORE_SOFTMAX && !routing->normalize);
  for (int64_t first = 0; first < logits->tokens; first += LANES) {
    const int64_t end = sennit_min(first + LANES, logits->tokens);
    route_batch batch = {
        *space, end - first, (uintptr_t)(logits->values + end * expert_count),
        (uintptr_t)(logits->values + sennit_min(end + LANES, logits->tokens) * expert_count)};
    for (int64_t i = first * top_k; i < end * top_k; i += SENNIT_CACHE_LINE / sizeof *ids) {
      __builtin_prefetch(ids + i);
      __builtin_prefetch(weights + i);
    }
    rank_experts(&batch, logits->values + first * expert_count, logits->bias);
    if (has_scores)
      score_experts(&batch, routing->scoring);
    if (ranks_scores)
      rank_experts(&batch, NULL, logits->selection_bias);
    if (space->groups > 1)
      keep_best_groups(&batch, routing->top_groups);
    fill_slots(&batch, top_k);
    compute_slot_weights(&batch, routing, has_scores);
    write_expert_ids(space, top_k);
    write_by_token(space->ids, space->scratch, top_k, batch.token_count, ids + first * top_k);
    write_by_token(space->weights, space->scratch, top_k, batch.token_count,
                   weights + first * top_k);
  }
}

#endif
