// Measures peak and bandwidth, and turns them into an op's minimum time.
#include "roofline.h"

#include "sennit/steps.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const sennit_type compute_types[COMPUTE_TYPE_COUNT] = {SENNIT_F32, SENNIT_BF16, SENNIT_I8,
                                                       SENNIT_F64};

sennit_status sample_limits(sennit_context *context, machine_limits *limits) {
  if (!limits->memory.data) {
    limits->memory = (sennit_buffer){sennit_allocate(context, COLD_BYTES), COLD_BYTES};
    if (!limits->memory.data)
      return SENNIT_OUT_OF_MEMORY;
    memset(limits->memory.data, 1, COLD_BYTES);
  }
  double rate;
  for (int i = 0; i < COMPUTE_TYPE_COUNT; i++) {
    SENNIT_TRY(sennit_measure_peak(context, compute_types[i], &rate));
    limits->peak[compute_types[i]] = fmax(limits->peak[compute_types[i]], rate);
  }
  SENNIT_TRY(sennit_measure_bandwidth(context, limits->memory, &rate));
  limits->bandwidth = fmax(limits->bandwidth, rate);
  return SENNIT_OK;
}

void destroy_limits(machine_limits *limits) { sennit_free(limits->memory.data); }

double compute_min_seconds(const machine_limits *limits, const sennit_op_profile *op) {
  const double peak = op->arithmetic == SENNIT_F64
                          ? limits->peak[SENNIT_F64]
                          : fmax(limits->peak[op->arithmetic], limits->peak[SENNIT_F32]);
  return fmax(op->operations / peak, op->bytes / limits->bandwidth);
}

void print_limits(const machine_limits *limits) {
  printf("measured   ");
  for (int i = 0; i < COMPUTE_TYPE_COUNT; i++)
    if (limits->peak[compute_types[i]] > 0)
      printf("%s peak %.0f GOP/s, ", sennit_type_name(compute_types[i]),
             limits->peak[compute_types[i]] / 1e9);
  printf("DRAM bandwidth %.1f GB/s\n", limits->bandwidth / 1e9);
}

static int compare_doubles(const void *lhs, const void *rhs) {
  const double a = *(const double *)lhs, b = *(const double *)rhs;
  return (a > b) - (a < b);
}

double compute_median(double *values, int64_t count) {
  qsort(values, count, sizeof *values, compare_doubles);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
