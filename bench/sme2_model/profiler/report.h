// What the plugin counts for each block of code, and the report made from that.
#ifndef SENNIT_PROFILER_REPORT_H
#define SENNIT_PROFILER_REPORT_H

#include "instruction.h"

#include <stdio.h>

/// A run of instructions as QEMU translated it, which is for one mode only.
typedef struct block {
  struct block *next;
  const char *function;
  /// QEMU also ends a block at the end of a page. This is then the rest of the run.
  const struct block *continuation;
  uint64_t run_count;
  uint64_t lines_moved;
  bool is_streaming;
  bool has_work_to_skip;
  int count;
  instruction code[];
} block;

/// Writes one line of JSON for the blocks that ran, and clears their counts.
void report_region(block *blocks, FILE *out);

#endif
