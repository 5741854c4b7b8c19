// The results of `sennit bench`, as text or as JSON.
#ifndef SENNIT_TOOL_REPORT_H
#define SENNIT_TOOL_REPORT_H

#include "roofline.h"

typedef struct bench_report {
  const char *entry, *isa;
  int threads, call_count;
  bool emulated; ///< Then no limits are measured.
  double median_seconds, load_seconds;
  int64_t constant_bytes;
  machine_limits limits;
  sennit_op_profile *ops; ///< For one call, with the median time.
  int64_t op_count;
} bench_report;

void print_report(const bench_report *report);
void print_json_report(const bench_report *report);

#endif
