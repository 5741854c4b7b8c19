// Ranking and scoring the experts of as many tokens at once as a vector has lanes.
//
// The experts are cut into segments of 16, and each group starts a segment. Ranks and scores lie as
// [segment][token][16], and a vector of `tops` holds one segment's best rank for every token.
#ifndef SENNIT_MOE_RANKS_H
#define SENNIT_MOE_RANKS_H

#include "kernels/generic/prefetch.h"
#include "kernels/generic/reduce.h"
#include "moe/exponential.h"
#include "moe/loops.h"

enum { SEGMENT = SENNIT_ROUTE_SEGMENT, SEGMENT_VECTORS = SEGMENT / LANES };
/// The rank of padding and of experts that are out, below that of any float.
enum { UNRANKED = INT32_MIN };

/// A third of the next batch is fetched while this one is ranked, and the rest while its slots
/// fill.
enum { LINES_WHILE_RANKING = LANES / 3 };

typedef struct route_batch {
  sennit_route_space space;
  int64_t token_count;     ///< The other lanes repeat the last token, or hold anything.
  uintptr_t prefetch_next; ///< The next batch's logits that are not yet prefetched.
  uintptr_t end;
} route_batch;

/// Where a token's segment lies among the ranks or the scores.
SENNIT_INLINE int64_t get_segment_offset(int64_t segment, int64_t lane) {
  return (segment * LANES + lane) * SEGMENT;
}

/// Integers in the order of the floats, with NaN on top and both zeros alike.
SENNIT_INLINE vec_i32 encode_rank(vec_f32 values) {
  const vec_i32 magnitude = min_i32((vec_i32)values & INT32_MAX, broadcast_i32(INFINITY_BITS + 1));
  return select_i32((vec_i32)values <= INT32_MIN + INFINITY_BITS, -magnitude, magnitude);
}

SENNIT_INLINE vec_f32 decode_rank(vec_i32 ranks) {
  return (vec_f32)select_i32(ranks < 0, (vec_i32)(0x80000000 - (vec_u32)ranks), ranks);
}

/// Makes the compiler read lanes from memory, where they are much cheaper to repeat or to index by.
SENNIT_INLINE void store_lanes(void *lanes, vec_i32 vector) {
  store_vec(lanes, vector);
  __asm__ volatile("" : : "r"(lanes) : "memory");
}

SENNIT_INLINE void prefetch_logits(route_batch *batch, int64_t lines) {
  uintptr_t line = batch->prefetch_next;
  for (int64_t i = 0; i < lines && line < batch->end; ++i, line += SENNIT_CACHE_LINE)
    prefetch_to_l1(line);
  batch->prefetch_next = line;
}

/// Ranks `count` values of each token plus the optional addends. The tokens are `stride` apart.
SENNIT_INLINE void rank_segment(const route_batch *batch, int64_t segment, const float *values,
                                int64_t stride, const float *addends, int64_t count) {
  int32_t *ranks = batch->space.ranks + get_segment_offset(segment, 0);
  const int64_t token_count = batch->token_count;
  vec_f32 added[SEGMENT_VECTORS] = {0};
  for (int64_t i = 0; addends && i < count; i += LANES)
    added[i / LANES] = load_partial_f32(addends + i, count - i);
  vec_i32 each[LANES];
  SENNIT_UNROLL
  for (int64_t lane = 0; lane < LANES; ++lane) {
    each[lane] = broadcast_i32(UNRANKED);
    SENNIT_UNROLL
    for (int64_t i = 0; i < SEGMENT; i += LANES) {
      vec_i32 rank = broadcast_i32(UNRANKED);
      if (i < count)
        rank = select_i32(get_lane_indices() < (int32_t)(count - i),
                          encode_rank(load_partial_f32(values + i, count - i) + added[i / LANES]),
                          rank);
      store_vec(ranks + lane * SEGMENT + i, rank);
      each[lane] = max_i32(each[lane], rank);
    }
    values += lane + 1 < token_count ? stride : 0;
  }
  store_vec(batch->space.tops[segment], reduce_each(REDUCE_TO_MAX, LANES, each));
}

/// Ranks the logits, or without them the scores.
static void rank_experts(route_batch *batch, const float *logits, const float *addends) {
  const int64_t size = batch->space.group_size, expert_count = batch->space.groups * size;
  const int64_t stride = logits ? expert_count : SEGMENT;
  for (int64_t segment = 0, expert = 0, end = size; expert < expert_count; ++segment) {
    const int64_t count = sennit_min(end - expert, SEGMENT);
    const float *values =
        logits ? logits + expert : batch->space.scores + get_segment_offset(segment, 0);
    prefetch_logits(batch, LINES_WHILE_RANKING);
    if (count == SEGMENT)
      rank_segment(batch, segment, values, stride, addends ? addends + expert : NULL, SEGMENT);
    else
      rank_segment(batch, segment, values, stride, addends ? addends + expert : NULL,
                   count % SEGMENT);
    expert += count;
    end += expert == end ? size : 0;
  }
}

SENNIT_INLINE vec_i32 find_best_rank(const sennit_route_space *space, int64_t first, int64_t end) {
  vec_i32 best = broadcast_i32(UNRANKED);
  for (int64_t segment = first; segment < end; ++segment)
    best = max_i32(best, load_vec(space->tops[segment]));
  return best;
}

/// Replaces each value by its sigmoid, or for a softmax by its exponential.
static void exponentiate(sennit_scoring scoring, float *values, int64_t count) {
  if (scoring == SENNIT_SCORE_SOFTMAX)
    for (int64_t i = 0; i < count; ++i)
      values[i] = compute_exponential(values[i]);
  else
    for (int64_t i = 0; i < count; ++i)
      values[i] = 1 / (1 + compute_exponential(-values[i]));
}

/// A sum goes by segments and then by halves, an order that does not depend on the vectors' width.
static void divide_by_sums(const route_batch *batch) {
  const sennit_route_space space = batch->space;
  vec_i32 each[LANES] = {0};
  for (int64_t lane = 0; lane < batch->token_count; ++lane) {
    vec_f32 acc[SEGMENT_VECTORS] = {0};
    for (int64_t segment = 0; segment < space.segments; ++segment)
      for (int64_t i = 0; i < SEGMENT_VECTORS; ++i) {
        const int64_t at = get_segment_offset(segment, lane) + i * LANES;
        acc[i] += (vec_f32)(load_vec(space.scores + at) & (load_vec(space.ranks + at) != UNRANKED));
      }
    for (int half = SEGMENT_VECTORS / 2; half > 0; half /= 2)
      for (int i = 0; i < half; ++i)
        acc[i] += acc[i + half];
    each[lane] = (vec_i32)acc[0];
  }
  float reciprocals[LANES];
  store_lanes(reciprocals, (vec_i32)(1 / (vec_f32)reduce_each(REDUCE_TO_FLOAT_SUM, LANES, each)));
  for (int64_t segment = 0; segment < space.segments; ++segment)
    for (int64_t lane = 0; lane < batch->token_count; ++lane)
      for (int64_t i = 0; i < SEGMENT; i += LANES) {
        float *scores = space.scores + get_segment_offset(segment, lane) + i;
        store_f32(scores, load_f32(scores) * reciprocals[lane]);
      }
}

/// Makes the scores from the ranks of the logits.
static void score_experts(route_batch *batch, sennit_scoring scoring) {
  const sennit_route_space space = batch->space;
  const bool is_softmax = scoring == SENNIT_SCORE_SOFTMAX;
  float largest[LANES] = {0};
  if (is_softmax)
    store_lanes(largest, (vec_i32)decode_rank(find_best_rank(&space, 0, space.segments)));
  for (int64_t segment = 0; segment < space.segments; ++segment)
    for (int64_t lane = 0; lane < batch->token_count; ++lane)
      for (int64_t i = 0; i < SEGMENT; i += LANES) {
        const int64_t at = get_segment_offset(segment, lane) + i;
        const vec_i32 rank = load_vec(space.ranks + at);
        store_vec(space.scores + at,
                  (vec_i32)(decode_rank(rank) - largest[lane]) & (rank != UNRANKED));
      }
  for (int64_t segment = 0; segment < space.segments; ++segment)
    exponentiate(scoring, space.scores + get_segment_offset(segment, 0),
                 batch->token_count * SEGMENT);
  if (is_softmax)
    divide_by_sums(batch);
}

/// The rank of the sum of the two best scores in some segments.
SENNIT_INLINE vec_i32 rank_group(const sennit_route_space *space, int64_t first, int64_t end) {
  const vec_i32 best = find_best_rank(space, first, end);
  int32_t bests[LANES];
  store_lanes(bests, best);
  vec_i32 below[LANES], ties[LANES];
  SENNIT_UNROLL
  for (int lane = 0; lane < LANES; ++lane) {
    below[lane] = broadcast_i32(UNRANKED);
    ties[lane] = broadcast_i32(0);
    for (int64_t segment = first; segment < end; ++segment)
      for (int i = 0; i < SEGMENT; i += LANES) {
        const vec_i32 ranks = load_vec(space->ranks + get_segment_offset(segment, lane) + i);
        const vec_i32 is_best = ranks == bests[lane];
        below[lane] = select_i32(is_best, below[lane], max_i32(below[lane], ranks));
        ties[lane] -= is_best;
      }
  }
  const vec_i32 second = select_i32(reduce_each(REDUCE_TO_SUM, LANES, ties) > 1, best,
                                    reduce_each(REDUCE_TO_MAX, LANES, below));
  return encode_rank(decode_rank(best) + decode_rank(second));
}

static void keep_best_groups(const route_batch *batch, int64_t kept) {
  const sennit_route_space space = batch->space;
  const int64_t each = space.segments / space.groups;
  for (int64_t group = 0; group < space.groups; ++group)
    store_vec(space.group_ranks[group], rank_group(&space, group * each, (group + 1) * each));
  for (int64_t group = 0; group < space.groups; ++group) {
    const vec_i32 rank = load_vec(space.group_ranks[group]);
    vec_i32 better = {0};
    for (int64_t other = 0; other < space.groups; ++other)
      better -= load_vec(space.group_ranks[other]) > rank - (other < group);
    for (int64_t i = group * each; i < (group + 1) * each; ++i)
      store_vec(space.tops[i], select_i32(better < (int32_t)kept, load_vec(space.tops[i]),
                                          broadcast_i32(UNRANKED)));
  }
}

#endif
