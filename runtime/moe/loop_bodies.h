// Routing, combining and the gated activation, for the including file's instruction set. They do
// the same arithmetic on vectors of any width, so every instruction set gives the same bits.
#ifndef SENNIT_MOE_LOOP_BODIES_H
#define SENNIT_MOE_LOOP_BODIES_H

#include "kernels/generic/dispatch.h"
#include "moe/route.h"

static void activate(sennit_gating gating, float *restrict gate, const float *restrict up,
                     int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float g = clamp_above(gate[i], gating.limit);
    const float u = clamp_below(clamp_above(up[i], gating.limit), -gating.limit);
    gate[i] = g / (1 + compute_exponential(g * -gating.slope)) * (u + gating.offset);
  }
}

/// Sums are kept in the result, so it is made in chunks that stay in the L1 cache.
enum { COMBINED_COLUMNS = 2048 };
/// Two streams read memory faster than one, and than more.
enum { COMBINED_ROWS = 2 };

typedef struct combined_rows {
  const float *values[COMBINED_ROWS];
  const float *prefetch_next[COMBINED_ROWS];
  float weights[COMBINED_ROWS];
} combined_rows;

SENNIT_INLINE void add_columns(int count, bool is_first, const combined_rows *rows, int64_t first,
                               int64_t column_count, float *acc) {
  vec_f32 sum = is_first ? (vec_f32){0} : load_partial_f32(acc + first, column_count);
  for (int i = 0; i < count; ++i)
    sum += rows->weights[i] * load_partial_f32(rows->values[i] + first, column_count);
  store_partial_f32(acc + first, sum, column_count);
}

/// Adds the rows of `count` slots, and prefetches those that come `ahead` slots later.
SENNIT_INLINE void add_rows(int count, bool is_first, const sennit_combination *params,
                            int64_t slot, int64_t ahead, int64_t column_count, float *acc) {
  enum { LINE = SENNIT_CACHE_LINE / sizeof *acc };
  combined_rows rows;
  for (int i = 0; i < count; ++i) {
    const int64_t later = sennit_min(slot + i + ahead, params->tokens * params->top_k - 1);
    rows.values[i] = params->values + params->places[slot + i] * params->columns;
    rows.prefetch_next[i] = params->values + params->places[later] * params->columns;
    rows.weights[i] = params->weights[slot + i];
  }
  int64_t k = 0;
  for (; k + LINE <= column_count; k += LINE) {
    for (int i = 0; i < count; ++i)
      __builtin_prefetch(rows.prefetch_next[i] + k);
    for (int j = 0; j < LINE; j += LANES)
      add_columns(count, is_first, &rows, k + j, LANES, acc);
  }
  for (int i = 0; i < count; ++i)
    __builtin_prefetch(rows.prefetch_next[i] + column_count - 1);
  for (; k < column_count; k += LANES)
    add_columns(count, is_first, &rows, k, column_count - k, acc);
}

static void combine(const sennit_combination *whole, int64_t first_token, int64_t end_token,
                    float *result) {
  sennit_combination params = *whole;
  const int64_t chunks = sennit_divide_up(params.columns, COMBINED_COLUMNS);
  const int64_t width = sennit_round_up(sennit_divide_up(params.columns, chunks), 16);
  const int64_t ahead = sennit_max(sennit_divide_up(IN_ORDER_DISTANCE / 4, width), COMBINED_ROWS);
  for (int64_t column = 0; column < params.columns; column += width) {
    const int64_t column_count = sennit_min(width, params.columns - column);
    params.values = whole->values + column;
    for (int64_t token = first_token; token < end_token; ++token) {
      float *acc = result + token * params.columns + column;
      const int64_t first = token * params.top_k, odd = (params.top_k - 1) % COMBINED_ROWS + 1;
      SENNIT_WITH_ROWS(odd, COMBINED_ROWS, add_rows, true, &params, first, ahead, column_count,
                       acc);
      for (int64_t slot = first + odd; slot < first + params.top_k; slot += COMBINED_ROWS)
        add_rows(COMBINED_ROWS, false, &params, slot, ahead, column_count, acc);
    }
  }
}

#define SENNIT_MOE_LOOPS {route, combine, activate}

#endif
