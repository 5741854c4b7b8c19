// The simulated level 2 cache: it writes back, and replaces the least recently used line.
#ifndef SENNIT_PROFILER_CACHE_H
#define SENNIT_PROFILER_CACHE_H

#include <stdbool.h>
#include <stdint.h>

/// Returns how many lines had to come from memory or go back to it.
int touch_cache(uint64_t address, uint64_t bytes, bool writes);

void drop_clean_lines(void);

#endif
