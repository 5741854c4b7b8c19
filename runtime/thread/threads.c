// A context's threads: how many there are, and which pool they come from.
#include "thread/threads.h"

#include "cpu/cpu_count.h"
#include "thread/fork.h"
#include "thread/thread_pool.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_THREAD_COUNT = 1024 };

static pthread_once_t limit_once = PTHREAD_ONCE_INIT;
static int default_thread_limit;

static void read_default_thread_limit(void) {
  const char *variable = getenv("OMP_NUM_THREADS");
  default_thread_limit = variable && strtol(variable, NULL, 10) > 0
                             ? MAX_THREAD_COUNT
                             : sennit_read_cpu_quota("/proc/self");
}

int sennit_get_default_thread_count(void) {
  (void)pthread_once(&limit_once, read_default_thread_limit);
  return (int)sennit_min(sennit_get_system_thread_count(), default_thread_limit);
}

sennit_status sennit_context_set_threads(sennit_context *context, int threads) {
  if (threads < 0 || threads > MAX_THREAD_COUNT)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the number of threads must be from 1 to %d, not %d", MAX_THREAD_COUNT,
                       threads);
  context->threads = threads ? threads : sennit_get_default_thread_count();
  return SENNIT_OK;
}

int sennit_context_threads(const sennit_context *context) { return context->threads; }

void sennit_context_set_pool(sennit_context *context, sennit_pool pool) {
  context->pool = pool;
  context->pool_fork_generation = sennit_get_fork_generation();
}

void sennit_run_on_threads(const sennit_context *context, int thread_count,
                           sennit_thread_function *function, void *argument) {
  const unsigned generation = sennit_get_fork_generation();
  if (context->pool.run && context->pool_fork_generation == generation) {
    context->pool.run(context->pool.pool, thread_count, function, argument);
    return;
  }
  // More threads than CPUs would preempt each other in the middle of a task.
  thread_count = (int)sennit_min(thread_count, sennit_get_system_cpu_count());
  // In a forked child, GNU's OpenMP waits for the parent's threads, and libdispatch aborts.
  if (generation > 0 || !sennit_run_on_system_threads(thread_count, function, argument))
    sennit_run_on_thread_pool(thread_count, function, argument);
}
