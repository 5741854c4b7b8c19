// A pool of POSIX threads. The caller waits only for those that have joined its loop.
#include "thread/thread_pool.h"

#include "core/support.h"
#include "thread/fork.h"
#include "thread/spin_wait.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/// How long an idle thread polls for the next loop before it sleeps.
static const double idle_timeout_seconds = 0.02;

/// The caller moves a thread from IDLE to INVITED or STOPPED, and back from INVITED if the loop has
/// ended. The thread moves itself from INVITED to RUNNING, and then to IDLE.
enum { IDLE, INVITED, RUNNING, STOPPED };

typedef struct thread_pool thread_pool;

typedef struct pool_thread {
  _Alignas(128) atomic_int state; ///< In a cache line of its own.
  thread_pool *pool;
  pthread_t handle;
} pool_thread;

struct thread_pool {
  sennit_thread_function *function;
  void *argument;
  unsigned fork_generation;
  int requested_count, started_count;
  atomic_int sleeping_count;
  pthread_mutex_t mutex;
  pthread_cond_t state_changed;
  pool_thread threads[]; ///< Element i is thread i + 1 of a loop.
};

/// A loop takes a pool from here and returns it, so contexts that are used one after another share
/// their threads, and concurrent callers get a pool each. There is no lock for a fork to copy.
enum { MAX_IDLE_POOL_COUNT = 64 };
static _Atomic(thread_pool *) idle_pools[MAX_IDLE_POOL_COUNT];

static bool has_request(void *thread) { return ((pool_thread *)thread)->state != IDLE; }

static bool is_idle(void *thread) { return !has_request(thread); }

static bool change_state(pool_thread *thread, int expected, int state) {
  return atomic_compare_exchange_strong(&thread->state, &expected, state);
}

static void wait_for_request(pool_thread *thread) {
  if (sennit_spin_until(has_request, thread, idle_timeout_seconds))
    return;
  thread_pool *pool = thread->pool;
  pthread_mutex_lock(&pool->mutex);
  ++pool->sleeping_count;
  // One wait only: a thread that wakes too late for this loop should be polling for the next.
  if (!has_request(thread))
    pthread_cond_wait(&pool->state_changed, &pool->mutex);
  --pool->sleeping_count;
  pthread_mutex_unlock(&pool->mutex);
}

static void *run_thread(void *argument) {
  pool_thread *thread = argument;
  const thread_pool *pool = thread->pool;
  for (; thread->state != STOPPED; wait_for_request(thread))
    if (change_state(thread, INVITED, RUNNING)) {
      pool->function(pool->argument, (int)(thread - pool->threads) + 1);
      thread->state = IDLE;
    }
  return NULL;
}

static void send_request(thread_pool *pool, int count, int state) {
  for (int i = 0; i < count; ++i)
    pool->threads[i].state = state;
  if (pool->sleeping_count) {
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->state_changed);
    pthread_mutex_unlock(&pool->mutex);
  }
}

static thread_pool *create_pool(int count) {
  void *memory;
  if (posix_memalign(&memory, _Alignof(thread_pool),
                     sizeof(thread_pool) + (size_t)count * sizeof(pool_thread)))
    return NULL;
  thread_pool *pool = memory;
  *pool = (thread_pool){.fork_generation = sennit_get_fork_generation(),
                        .requested_count = count,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .state_changed = PTHREAD_COND_INITIALIZER};
  for (; pool->started_count < count; ++pool->started_count) {
    pool_thread *thread = &pool->threads[pool->started_count];
    *thread = (pool_thread){IDLE, pool};
    if (pthread_create(&thread->handle, NULL, run_thread, thread))
      break;
  }
  return pool;
}

static bool is_from_this_process(const thread_pool *pool) {
  return pool && pool->fork_generation == sennit_get_fork_generation();
}

static void destroy_pool(thread_pool *pool) {
  if (is_from_this_process(pool)) {
    send_request(pool, pool->started_count, STOPPED);
    for (int i = 0; i < pool->started_count; ++i)
      pthread_join(pool->threads[i].handle, NULL);
    pthread_cond_destroy(&pool->state_changed);
    pthread_mutex_destroy(&pool->mutex);
  }
  free(pool);
}

static void run_with_threads(thread_pool *pool, int count, sennit_thread_function *function,
                             void *argument) {
  pool->function = function;
  pool->argument = argument;
  send_request(pool, count, INVITED);
  function(argument, 0);
  for (pool_thread *thread = pool->threads; thread < pool->threads + count; ++thread)
    if (!change_state(thread, INVITED, IDLE))
      (void)sennit_spin_until(is_idle, thread, INFINITY);
}

static thread_pool *acquire_pool(void) {
  thread_pool *pool = NULL;
  for (int i = 0; i < MAX_IDLE_POOL_COUNT && !pool; ++i)
    pool = atomic_exchange(&idle_pools[i], NULL);
  return pool;
}

static void release_pool(thread_pool *pool) {
  for (int i = 0; i < MAX_IDLE_POOL_COUNT; ++i) {
    thread_pool *none = NULL;
    if (atomic_compare_exchange_strong(&idle_pools[i], &none, pool))
      return;
  }
  destroy_pool(pool);
}

/// The threads must not outlive their code, which dlclose unmaps.
static __attribute__((destructor)) void destroy_idle_pools(void) {
  for (thread_pool *pool; (pool = acquire_pool());)
    destroy_pool(pool);
}

void sennit_run_on_thread_pool(int thread_count, sennit_thread_function *function, void *argument) {
  const int other_count = thread_count - 1;
  thread_pool *pool = acquire_pool();
  if (!is_from_this_process(pool) || pool->requested_count < other_count) {
    destroy_pool(pool);
    pool = create_pool(other_count);
  }
  if (!pool) {
    function(argument, 0);
    return;
  }
  run_with_threads(pool, (int)sennit_min(other_count, pool->started_count), function, argument);
  release_pool(pool);
}
