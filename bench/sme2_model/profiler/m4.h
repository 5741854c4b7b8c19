// The cost model: one performance core of an Apple M4 Pro and its cluster's matrix unit, in cycles
// of that unit. docs/sme2-model.md gives the source of each number, and the model's error.
#ifndef SENNIT_PROFILER_M4_H
#define SENNIT_PROFILER_M4_H

#include "instruction.h"

enum {
  M4_VECTOR_BYTES = 64,
  M4_NEON_BYTES = 16,
  M4_LINE_BYTES = 128,
  M4_PAGE_BYTES = 16 << 10,
  M4_CACHE_BYTES = 16 << 20,
  M4_CACHE_WAYS = 16,
  M4_Z_CYCLES = 4,
};

/// What a straight run of instructions costs while its data is in the level 2 cache.
typedef struct block_cost {
  double cycles;
  double product_cycles; ///< Those in which an outer product runs.
  int streaming_stores;  ///< The core's stores among the unit's instructions.
} block_cost;

block_cost m4_compute_block_cost(const instruction *code, int count, bool is_streaming,
                                 double z_cycles);

/// The stall for each cache line that is read from memory or written back.
double m4_get_line_cycles(void);

#endif
