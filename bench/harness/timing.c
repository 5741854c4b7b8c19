// The timing loop of every C benchmark.
#include "harness/timing.h"

#include "support/roofline.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_SAMPLES_PER_ROUND = 64, MIN_AUTOMATIC_ROUNDS = 5, MAX_AUTOMATIC_ROUNDS = 101 };
/// Waking the threads and fetching the code distort a sample that is shorter than this.
static const double warm_up_seconds = 0.01;
/// Allocation and code generation in a first call are negligible beside this.
static const double long_call_seconds = 0.2;

typedef struct samples {
  int64_t batch_size;
  double *seconds;
  int64_t count;
} samples;

static void *allocate_zeros(int64_t count, size_t size) {
  void *memory = calloc((size_t)count, size);
  if (!memory)
    errx(1, "cannot allocate the samples");
  return memory;
}

/// Doubles `*batch_size` until a batch is long enough. Returns the time of that batch.
static double calibrate_batch(const benchmark *benchmark, int index, int64_t *batch_size) {
  double seconds = benchmark->time_batch(benchmark->closure, index, 1);
  if (seconds < long_call_seconds)
    while ((seconds = benchmark->time_batch(benchmark->closure, index, *batch_size)) <
           benchmark->options.batch_seconds)
      *batch_size *= 2;
  return seconds;
}

static int choose_round_count(const timing_options *options, double min_batch_seconds) {
  if (options->round_count)
    return options->round_count;
  const int min_count = min_batch_seconds < long_call_seconds ? MIN_AUTOMATIC_ROUNDS : 1;
  return (int)fmin(fmax(options->total_seconds / min_batch_seconds, min_count),
                   MAX_AUTOMATIC_ROUNDS);
}

static void sample_round(const benchmark *benchmark, int index, samples *samples) {
  const double round_seconds = benchmark->options.round_seconds;
  double elapsed = 0;
  for (int i = 0; i == 0 || (i < MAX_SAMPLES_PER_ROUND && elapsed < round_seconds); ++i) {
    const double seconds = benchmark->time_batch(benchmark->closure, index, samples->batch_size);
    elapsed += seconds;
    if (i > 0 || seconds >= fmin(warm_up_seconds, round_seconds))
      samples->seconds[samples->count++] = seconds / (double)samples->batch_size;
  }
}

void run_benchmark(const benchmark *benchmark, timing *timings) {
  const int count = benchmark->backend_count;
  samples *all = allocate_zeros(count, sizeof *all);
  double min_batch_seconds = INFINITY;
  for (int i = 0; i < count; ++i) {
    all[i].batch_size = 1;
    if (benchmark->options.batch_seconds > 0)
      min_batch_seconds =
          fmin(min_batch_seconds, calibrate_batch(benchmark, i, &all[i].batch_size));
  }
  const int64_t round_count = choose_round_count(&benchmark->options, min_batch_seconds);
  for (int i = 0; i < count; ++i)
    all[i].seconds = allocate_zeros(round_count * MAX_SAMPLES_PER_ROUND, sizeof(double));

  for (int64_t round = 0; round < round_count; ++round) {
    if (benchmark->start_round)
      benchmark->start_round(benchmark->closure);
    // The order rotates, so that no backend always runs first.
    for (int i = 0; i < count; ++i) {
      const int index = (int)((round + i) % count);
      sample_round(benchmark, index, &all[index]);
    }
  }
  for (int i = 0; i < count; ++i) {
    timings[i] = (timing){compute_median(all[i].seconds, all[i].count), all[i].count};
    free(all[i].seconds);
  }
  free(all);
}
