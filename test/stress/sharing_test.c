// Several callers, each with a context and a pool of its own, share packed weights.
//
// The pool is made of plain threads, because ThreadSanitizer cannot see OpenMP's barriers.
#include "workloads.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { CALLERS = 3, POOL_THREADS = 3, CALLS = 4 };

typedef struct pool_task {
  void (*work)(void *argument, int index);
  void *argument;
  int index;
  pthread_t thread;
} pool_task;

static void *run_task(void *argument) {
  const pool_task *task = argument;
  task->work(task->argument, task->index);
  return NULL;
}

static void run_on_new_threads(void *pool, int count, void (*work)(void *, int), void *argument) {
  (void)pool;
  pool_task tasks[POOL_THREADS];
  for (int i = 0; i < count; ++i) {
    tasks[i] = (pool_task){work, argument, i};
    if (pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]))
      abort();
  }
  for (int i = 0; i < count; ++i)
    pthread_join(tasks[i].thread, NULL);
}

static sennit_context *create_context(int threads) {
  sennit_context *context = sennit_context_create();
  assert_int_equal(sennit_context_set_threads(context, threads), SENNIT_OK);
  sennit_context_set_pool(context, (sennit_pool){run_on_new_threads});
  return context;
}

typedef struct caller {
  const workload *workload;
  const workload_resources *resources;
  const float *expected;
  sennit_context *context;
  int correct_count;
  float results[RESULTS];
} caller;

static void call_repeatedly(void *callers, int index) {
  caller *self = (caller *)callers + index;
  for (int i = 0; i < CALLS; ++i) {
    memset(self->results, 0, sizeof self->results);
    self->correct_count +=
        self->workload->run(self->context, self->resources, self->results) == SENNIT_OK &&
        memcmp((char *)self->results, (const char *)self->expected, sizeof self->results) == 0;
  }
}

static void test_concurrent_callers_match_a_single_caller(void **state) {
  (void)state;
  make_operands();
  for (const workload *entry = workloads; entry->name; ++entry) {
    static caller callers[CALLERS];
    float expected[RESULTS] = {0};
    workload_resources resources = {0};
    sennit_context *first = create_context(POOL_THREADS);
    assert_int_equal(entry->prepare(first, &resources), SENNIT_OK);
    assert_int_equal(entry->run(first, &resources, expected), SENNIT_OK);
    sennit_context_destroy(first);

    for (int i = 0; i < CALLERS; ++i)
      callers[i] = (caller){entry, &resources, expected, create_context(1 + i)};
    run_on_new_threads(NULL, CALLERS, call_repeatedly, callers);
    for (int i = 0; i < CALLERS; ++i) {
      if (callers[i].correct_count != CALLS)
        fail_msg("%s: caller %d computed an incorrect result", entry->name, i);
      sennit_context_destroy(callers[i].context);
    }
    release_resources(&resources);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_concurrent_callers_match_a_single_caller)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
