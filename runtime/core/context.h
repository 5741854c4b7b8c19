// The fields of a context.
#ifndef SENNIT_INTERNAL_CONTEXT_H
#define SENNIT_INTERNAL_CONTEXT_H

#include "core/cpu_info.h"
#include "core/support.h"
#include "sennit/machine.h"
#include "sennit/steps.h"

/// What a context copies to its workers before each parallel loop.
typedef struct sennit_settings {
  sennit_cpu cpu;
  const struct sennit_isa *isa; ///< NULL if the environment selects one that is unusable.
  /// Parallel loops give consecutive tasks to different threads, which share their operands in one
  /// cache, and no thread gets a static range.
  bool interleaves_tasks;
  sennit_blocking blocking;
  const char *location; ///< Of the current op, or NULL.
} sennit_settings;

typedef struct sennit_scratch_block {
  void *memory;
  int64_t bytes;
  int64_t allocation_mark; ///< The mark at which it was allocated; -1 while it is free.
} sennit_scratch_block;

typedef struct sennit_scratch {
  sennit_scratch_block *blocks;
  int64_t count;
  int64_t next_mark;
} sennit_scratch;

/// The counters of the current op.
typedef struct sennit_op_counters {
  uint64_t kernels;       ///< A bit for each of the instruction set's kernels that ran.
  uint64_t fallbacks;     ///< The same for the kernels that used their fallback.
  unsigned intrinsics;    ///< The same for each sennit_intrinsic.
  bool used_f64_fallback; ///< The f64 fallback ran.
  double operations;
  double bytes;
  sennit_type arithmetic;
} sennit_op_counters;

typedef struct sennit_profile {
  /// Adds the counters of the op that ends to `ops`. NULL while profiling is off.
  void (*record_op)(sennit_context *context);
  double op_start_seconds;
  sennit_op_profile *ops;
  int64_t count;
} sennit_profile;

struct sennit_context {
  sennit_settings settings;
  _Atomic int64_t next_task; ///< In a worker's static range of a parallel loop.
  int threads;
  sennit_pool pool;
  unsigned pool_fork_generation; ///< When `pool` was set.
  bool is_worker;
  sennit_context **workers;
  int worker_count;
  sennit_scratch scratch;
  sennit_op_counters work;
  sennit_profile profile;
  char error[8192];
  /// Why `settings.isa` is NULL, if it is.
  sennit_status isa_status;
  char isa_error[512];
};

/// Fails if the context has no usable instruction set. Every computation starts with this.
sennit_status sennit_require_isa(sennit_context *context);

/// Creates the context of one thread of another context. NULL when memory runs out.
sennit_context *sennit_create_worker(void);

void sennit_destroy_scratch(sennit_scratch *scratch);

/// Adds `from` to `total` and clears it.
void sennit_move_counters(sennit_op_counters *from, sennit_op_counters *total);

#endif
