// The context: the instruction set, threads, scratch memory and last error of a caller.
#ifndef SENNIT_CONTEXT_H
#define SENNIT_CONTEXT_H

#include "sennit/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// One thread at a time may use a context. Packed weights are read-only, and any number of
/// contexts with the same instruction set may share them. A forked child may use its parent's
/// contexts and create new ones; it starts threads of its own.
typedef struct sennit_context sennit_context;

/// Returns a context with the best instruction set and a thread for each CPU that the process's
/// affinity mask and cgroup quota allow, or OMP_NUM_THREADS threads. NULL when memory runs out.
SENNIT_API sennit_context *sennit_context_create(void);
SENNIT_API void sennit_context_destroy(sennit_context *context);

/// The message of the last call that failed.
SENNIT_API const char *sennit_context_error(const sennit_context *context);

/// Chooses "portable", "avx2", "avx512", "neon" or "sme2"; one the CPU lacks is an error. NULL
/// chooses what a new context does: the SENNIT_ISA environment variable, or else the best. When
/// that variable is wrong, this call and every computation say so.
SENNIT_API sennit_status sennit_context_set_isa(sennit_context *context, const char *name);
SENNIT_API const char *sennit_context_isa(const sennit_context *context);

/// Sets the number of threads; 0 restores the default. Results never depend on it.
SENNIT_API sennit_status sennit_context_set_threads(sennit_context *context, int threads);
SENNIT_API int sennit_context_threads(const sennit_context *context);

/// An embedder's thread pool. `run` calls `job(argument, i)` once for each i below `count`, on any
/// threads and in any order, and returns when all are done.
typedef struct sennit_pool {
  void (*run)(void *pool, int count, void (*job)(void *argument, int index), void *argument);
  void *pool;
} sennit_pool;

/// Replaces the built-in pool. A NULL `run` restores it. So does a fork, in the child, which has
/// none of the threads of `pool`.
SENNIT_API void sennit_context_set_pool(sennit_context *context, sennit_pool pool);

/// The rows and columns of a work item, and the size of a kc block. A zero leaves that size to the
/// planner, and others are rounded up to what the kernel supports.
typedef struct sennit_blocking {
  int64_t rows;
  int64_t columns;
  int64_t depth;
} sennit_blocking;

/// Overrides the block sizes of every matmul on this context. The depth changes how sums round.
SENNIT_API void sennit_context_set_blocking(sennit_context *context, sennit_blocking blocking);

/// Memory that suits packed weights: aligned, and on huge pages when large. Returns NULL and sets
/// the context's error when memory runs out. It outlives the context, until sennit_free.
SENNIT_API void *sennit_allocate(sennit_context *context, int64_t bytes);
SENNIT_API void sennit_free(void *memory);

#ifdef __cplusplus
}
#endif

#endif
