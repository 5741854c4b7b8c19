// Simulates the level 2 cache.
#include "cache.h"

#include "m4.h"

enum {
  SET_COUNT = M4_CACHE_BYTES / M4_LINE_BYTES / M4_CACHE_WAYS,
  LINES_PER_PAGE = M4_PAGE_BYTES / M4_LINE_BYTES,
  DIRTY = 1,
};

/// Twice a line's number plus DIRTY, the most recent first. 0 is an empty way.
static uint64_t sets[SET_COUNT][M4_CACHE_WAYS];

/// The cache sees physical addresses, so each page maps to a pseudo-random set.
static uint64_t *find_set(uint64_t line) {
  uint64_t mixed = line / LINES_PER_PAGE * 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15;
  return sets[((mixed >> 40) * LINES_PER_PAGE + line % LINES_PER_PAGE) % SET_COUNT];
}

static int touch_line(uint64_t line, bool writes) {
  uint64_t *set = find_set(line), carried = 2 * line + writes;
  for (int way = 0; way < M4_CACHE_WAYS; ++way) {
    const uint64_t held = set[way];
    set[way] = carried;
    if (held / 2 == line) {
      set[0] |= held & DIRTY;
      return 0;
    }
    carried = held;
  }
  return 1 + (int)(carried & DIRTY);
}

int touch_cache(uint64_t address, uint64_t bytes, bool writes) {
  int moved = 0;
  for (uint64_t line = address / M4_LINE_BYTES; line * M4_LINE_BYTES < address + bytes; ++line)
    moved += touch_line(line, writes);
  return moved;
}

void drop_clean_lines(void) {
  for (int index = 0; index < SET_COUNT; ++index) {
    uint64_t *set = sets[index];
    for (int way = 0, kept = 0; way < M4_CACHE_WAYS; ++way) {
      const uint64_t held = set[way];
      set[way] = 0;
      if (held & DIRTY)
        set[kept++] = held;
    }
  }
}
