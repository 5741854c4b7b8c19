// The machine's limits as measured now, and the statistics of timed calls.
#ifndef SENNIT_TOOL_ROOFLINE_H
#define SENNIT_TOOL_ROOFLINE_H

#include "sennit/machine.h"

/// This much traffic leaves nothing in any cache.
enum { COLD_BYTES = 512 << 20 };

/// The best rates seen so far. Zero-initialize it, and destroy it after use.
typedef struct machine_limits {
  double bandwidth;               ///< Bytes per second from DRAM.
  double peak[SENNIT_TYPE_COUNT]; ///< Operations per second; 0 where no kernel has the type.
  sennit_buffer memory;
} machine_limits;

enum { COMPUTE_TYPE_COUNT = 4 };
extern const sennit_type compute_types[COMPUTE_TYPE_COUNT];

/// Measures once more. It reads COLD_BYTES, and so flushes the caches.
sennit_status sample_limits(sennit_context *context, machine_limits *limits);
void destroy_limits(machine_limits *limits);

/// The time that an op's arithmetic or its reads must take, whichever is longer.
double compute_min_seconds(const machine_limits *limits, const sennit_op_profile *op);

/// Prints the peaks and the bandwidth on one line.
void print_limits(const machine_limits *limits);

/// Sorts `values`, of which there must be some, and returns their median.
double compute_median(double *values, int64_t count);

#endif
