// The timing loop of every C benchmark. It interleaves the backends, so that drift in the machine's
// speed affects them equally.
#ifndef SENNIT_BENCH_TIMING_H
#define SENNIT_BENCH_TIMING_H

#include <stdint.h>

typedef struct timing_options {
  int round_count; ///< 0 for as many as the fastest backend can run in `total_seconds`.
  double total_seconds;
  /// In each round, a backend gives one sample, and then more until they total this.
  double round_seconds;
  /// A sample is a batch of enough consecutive calls to last this long. 0 for a single call.
  double batch_seconds;
} timing_options;

typedef struct benchmark {
  int backend_count;
  /// Makes `call_count` calls of a backend, checks the result, and returns the time of the calls.
  double (*time_batch)(void *closure, int backend_index, int64_t call_count);
  void (*start_round)(void *closure); ///< May be NULL.
  void *closure;
  timing_options options;
} benchmark;

typedef struct timing {
  double seconds; ///< The median for one call.
  int64_t sample_count;
} timing;

/// Writes an element of `timings` for each backend.
void run_benchmark(const benchmark *benchmark, timing *timings);

#endif
