// Complete uses of the C API, which the stress tests run concurrently and with failing allocations.
#ifndef SENNIT_TEST_WORKLOADS_H
#define SENNIT_TEST_WORKLOADS_H

#include "sennit/moe.h"

enum { ROWS = 40, COLUMNS = 130, K_SIZE = 320, EXPERTS = 3, RESULTS = ROWS * K_SIZE };

/// Created once by a workload, and then read by any number of threads.
typedef struct workload_resources {
  sennit_buffer packed;
  sennit_moe *layer;
} workload_resources;

typedef struct workload {
  const char *name;
  sennit_status (*prepare)(sennit_context *context, workload_resources *resources);
  sennit_status (*run)(sennit_context *context, const workload_resources *resources,
                       float *results);
} workload;

/// Terminated by an entry whose name is NULL.
extern const workload workloads[];

/// Fills the operands that all workloads share.
void make_operands(void);

/// Also valid after a `prepare` that failed.
void release_resources(workload_resources *resources);

#endif
