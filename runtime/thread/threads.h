// A context's threads: how many there are, and which pool they come from.
#ifndef SENNIT_THREADS_H
#define SENNIT_THREADS_H

#include "core/context.h"
#include "thread/system_threads.h"

/// OMP_NUM_THREADS if it is set; otherwise the system's default, up to the cgroup's CPU quota.
int sennit_get_default_thread_count(void);

/// Calls `function` on up to `thread_count` threads of the embedder's pool, the system's or the
/// runtime's own, whichever is the first that is safe in this process.
void sennit_run_on_threads(const sennit_context *context, int thread_count,
                           sennit_thread_function *function, void *argument);

#endif
