// A parallel loop over many uniform elements, such as rows or tokens, with guided scheduling.
//
// A range starts with nothing prefetched, so there should be few, but the threads finish together
// only if the last are short. So each round of ranges takes half of the remaining elements.
#ifndef SENNIT_RANGES_H
#define SENNIT_RANGES_H

#include "core/context.h"

typedef sennit_status sennit_range_task(sennit_context *worker, int64_t first, int64_t end,
                                        const void *closure);

typedef struct sennit_ranges {
  sennit_range_task *task;
  const void *closure;
  int64_t element_count;
  int64_t ranges_per_round;
  int64_t round_count;
} sennit_ranges;

static inline sennit_status sennit_run_range(sennit_context *worker, int64_t index, void *closure) {
  const sennit_ranges *ranges = closure;
  const int64_t round = index / ranges->ranges_per_round;
  const int64_t range_index = index % ranges->ranges_per_round;
  const int64_t remaining = ranges->element_count >> round;
  const int64_t round_start = ranges->element_count - remaining;
  const int64_t round_size =
      round + 1 < ranges->round_count ? remaining - remaining / 2 : remaining;
  return ranges->task(
      worker,
      round_start + sennit_get_chunk_start(round_size, ranges->ranges_per_round, range_index),
      round_start + sennit_get_chunk_start(round_size, ranges->ranges_per_round, range_index + 1),
      ranges->closure);
}

/// Fewer than `min_range_size` elements do not repay the overhead of a range.
static inline sennit_status sennit_parallel_ranges(sennit_context *context, int64_t count,
                                                   int64_t min_range_size, sennit_range_task *task,
                                                   const void *closure) {
  const int64_t per_round = sennit_max(sennit_min(context->threads, count / min_range_size), 1);
  sennit_ranges ranges = {task, closure, count, per_round, count > 0};
  while (per_round > 1 && (count >> ranges.round_count) / per_round >= min_range_size)
    ++ranges.round_count;
  return sennit_parallel_for(context, ranges.round_count * per_round, sennit_run_range, &ranges);
}

#endif
