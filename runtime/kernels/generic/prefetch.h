// Fetching weights from memory ahead of their use.
//
// The kernels use their weights in order, and most cores read DRAM fastest that way. An Intel core
// is a quarter faster from eight pages in turn, so there each stretch is fetched as eight streams.
#ifndef SENNIT_GENERIC_PREFETCH_H
#define SENNIT_GENERIC_PREFETCH_H

#include "kernels/kernel.h"

enum { NR = NR_VECTORS * LANES, NR_BYTES = NR_VECTORS * VECTOR_BYTES };

enum { PREFETCH_STREAMS = 8, STREAM_BYTES = SENNIT_STRETCH_BYTES / PREFETCH_STREAMS };
enum { IN_ORDER_DISTANCE = 7168 };
/// How far ahead to fetch when only a chunk of each row is read.
enum { PREFETCHED_ROWS = 32 };

/// Addresses are integers because they may run past the weights, which is harmless to a prefetch.
SENNIT_INLINE void prefetch_to_l2(uintptr_t address) {
  __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

SENNIT_INLINE void prefetch_to_l1(uintptr_t address) {
  __builtin_prefetch((const void *)address, 0, 3); // NOLINT(performance-no-int-to-ptr)
}

/// For a reader that goes straight through memory, `lines` lines at a time. Such a reader keeps
/// memory busy, and then prefetches to L2 deliver less than these. Only reads in order go by
/// `distance`.
SENNIT_INLINE void prefetch_ahead(bool interleaves, const char *reading, uintptr_t distance,
                                  uintptr_t lines) {
  if (!interleaves) {
    SENNIT_UNROLL
    for (uintptr_t i = 0; i < lines; ++i)
      prefetch_to_l1((uintptr_t)reading + distance + i * SENNIT_CACHE_LINE);
    // Otherwise the compiler merges the branches, and every CPU pays for the other's arithmetic.
    __asm__ volatile("");
    return;
  }
  const uintptr_t next = ((uintptr_t)reading | (SENNIT_STRETCH_BYTES - 1)) + 1;
  const uintptr_t line =
      (uintptr_t)reading % SENNIT_STRETCH_BYTES / (lines * SENNIT_CACHE_LINE) * lines;
  const uintptr_t first =
      next + line % PREFETCH_STREAMS * STREAM_BYTES + line / PREFETCH_STREAMS * SENNIT_CACHE_LINE;
  SENNIT_UNROLL
  for (uintptr_t i = 0; i < lines; ++i)
    prefetch_to_l1(first + i * STREAM_BYTES);
}

/// For a kernel that computes more than it reads. It fetches bursts of PREFETCH_STREAMS lines,
/// which are spread evenly over the work that is done meanwhile. All zeros fetch nothing.
typedef struct prefetcher {
  int64_t credit;
  int64_t burst_count;
  int64_t work; ///< In rows times k-iterations, or any other unit that the kernel counts in.
  uintptr_t address;
  int64_t line_stride;
  int64_t burst_stride;
  int64_t run_gap; ///< Added after each `run_bursts` bursts.
  int64_t run_bursts;
  int64_t remaining_bursts; ///< Of the current run.
} prefetcher;

SENNIT_INLINE prefetcher create_strided_prefetcher(uintptr_t address, int64_t line_stride,
                                                   int64_t burst_stride, int64_t bursts,
                                                   int64_t work) {
  return (prefetcher){0, bursts, work, address, line_stride, burst_stride, 0, bursts, bursts};
}

/// A burst goes along a long run, and across short ones.
SENNIT_INLINE prefetcher create_prefetcher(sennit_region region, int64_t work) {
  const bool is_aligned = (region.address | (uintptr_t)region.stride) % SENNIT_CACHE_LINE == 0;
  const int64_t lines = sennit_divide_up(region.bytes, SENNIT_CACHE_LINE) + !is_aligned;
  const bool is_long = lines >= PREFETCH_STREAMS || region.count == 1;
  const int64_t bursts = is_long ? sennit_divide_up(lines, PREFETCH_STREAMS) : lines;
  // Lines that are a little closer than their size keep the last burst within its run.
  const int64_t along = is_long && region.count > 1
                            ? sennit_divide_up(lines * SENNIT_CACHE_LINE, bursts * PREFETCH_STREAMS)
                            : SENNIT_CACHE_LINE;
  prefetcher created =
      is_long
          ? create_strided_prefetcher(region.address, along, PREFETCH_STREAMS * along, bursts, work)
          : create_strided_prefetcher(region.address, region.stride, along, bursts, work);
  created.burst_count *= is_long ? region.count : sennit_divide_up(region.count, PREFETCH_STREAMS);
  created.run_gap =
      region.stride * (is_long ? 1 : PREFETCH_STREAMS) - bursts * created.burst_stride;
  return created;
}

/// The multiply-adds that are queued hide these scalar instructions, and their mispredictions.
SENNIT_INLINE void advance_prefetchers(prefetcher *state, int count, int64_t work,
                                       bool targets_l2) {
  SENNIT_UNROLL
  for (int i = 0; i < count; ++i, ++state)
    for (state->credit += work * state->burst_count; __builtin_expect(state->credit > 0, 0);
         state->credit -= state->work) {
      // Otherwise the compiler hoists the multiples of the stride, and spills them.
      prefetcher *own = state;
      __asm__ volatile("" : "+r"(own));
      uintptr_t line = own->address;
      const uintptr_t stride = (uintptr_t)own->line_stride;
      own->address += (uintptr_t)own->burst_stride;
      SENNIT_UNROLL
      for (int j = 0; j < PREFETCH_STREAMS; ++j, line += stride) {
        __asm__("" : "+r"(line));
        targets_l2 ? prefetch_to_l2(line) : prefetch_to_l1(line);
      }
      if (--own->remaining_bursts == 0) {
        own->address += (uintptr_t)own->run_gap;
        own->remaining_bursts = own->run_bursts;
      }
    }
}

#endif
