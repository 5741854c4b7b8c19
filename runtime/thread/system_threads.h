// The system's thread pool. A binary links one of openmp.c, libdispatch.c and host_openmp.c.
#ifndef SENNIT_SYSTEM_THREADS_H
#define SENNIT_SYSTEM_THREADS_H

#include <stdbool.h>

/// One thread's part in a parallel loop. A call returns only when no task is left to claim, so the
/// loop completes however few threads take part.
typedef void sennit_thread_function(void *argument, int thread_index);

/// The system's default number of threads, regardless of CPU quotas.
int sennit_get_system_thread_count(void);

/// The most threads that can run at the same time.
int sennit_get_system_cpu_count(void);

/// Calls `function` on up to `thread_count` threads, each with its own index below that, and waits
/// for them. Returns false, having called nothing, if there is no pool. Unsafe in a forked child.
bool sennit_run_on_system_threads(int thread_count, sennit_thread_function *function,
                                  void *argument);

#endif
