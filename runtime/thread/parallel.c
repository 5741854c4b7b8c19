// The parallel loop: distributes tasks over a context's threads, with work stealing.
#include "cpu/cpu.h"
#include "thread/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

/// In a loop whose tasks shrink, this many for each thread are scheduled dynamically at the end.
enum { DYNAMIC_TASKS_PER_THREAD = 6 };

typedef struct parallel_loop {
  sennit_context *const *workers;
  sennit_task task;
  void *closure;
  int64_t task_count;
  int range_count;
  int64_t static_task_count; ///< These tasks come first, in one range for each worker.
  _Atomic int64_t next_dynamic_task;
  _Atomic(sennit_context *) failed_worker; ///< The first that failed.
  sennit_status status;
} parallel_loop;

static int64_t get_range_start(const parallel_loop *loop, int range_index) {
  return sennit_get_chunk_start(loop->static_task_count, loop->range_count, range_index);
}

static void run_range(parallel_loop *loop, _Atomic int64_t *next, int64_t end,
                      sennit_context *worker) {
  const int64_t mark = sennit_scratch_mark(worker);
  for (int64_t index; !loop->failed_worker && (index = atomic_fetch_add(next, 1)) < end;) {
    const sennit_status status = loop->task(worker, index, loop->closure);
    sennit_scratch_release(worker, mark);
    sennit_context *none = NULL;
    if (status != SENNIT_OK && atomic_compare_exchange_strong(&loop->failed_worker, &none, worker))
      loop->status = status;
  }
}

/// Runs the thread's own range, then what is left of the others', then the dynamic tasks.
static void run_tasks(void *argument, int thread_index) {
  parallel_loop *loop = argument;
  sennit_context *worker = loop->workers[thread_index];
  const sennit_float_state state = sennit_enter_default_float_state();
  for (int i = 0; loop->static_task_count && i < loop->range_count; ++i) {
    const int range_index = (thread_index + i) % loop->range_count;
    run_range(loop, &loop->workers[range_index]->next_task, get_range_start(loop, range_index + 1),
              worker);
  }
  if (loop->static_task_count < loop->task_count)
    run_range(loop, &loop->next_dynamic_task, loop->task_count, worker);
  sennit_restore_float_state(state);
}

static bool add_workers(sennit_context *context, int worker_count) {
  if (worker_count <= context->worker_count)
    return true;
  sennit_context **workers =
      (sennit_context **)realloc((void *)context->workers, (size_t)worker_count * sizeof(void *));
  if (!workers)
    return false;
  context->workers = workers;
  for (; context->worker_count < worker_count; ++context->worker_count) {
    workers[context->worker_count] = sennit_create_worker();
    if (!workers[context->worker_count])
      return false;
  }
  return true;
}

static sennit_status run_loop(sennit_context *context, int64_t task_count, sennit_task task,
                              void *closure, int64_t static_task_count) {
  parallel_loop loop = {&context, task, closure, task_count, .range_count = 1};
  if (context->is_worker || task_count <= 0) {
    run_tasks(&loop, 0);
    return loop.status;
  }

  const int thread_count = (int)sennit_min(context->threads, task_count);
  if (!add_workers(context, thread_count))
    return sennit_fail(context, SENNIT_OUT_OF_MEMORY, "cannot allocate %d workers", thread_count);
  loop.workers = context->workers;
  loop.range_count = thread_count;
  loop.static_task_count = thread_count > 1 ? static_task_count : 0;
  atomic_init(&loop.next_dynamic_task, loop.static_task_count);
  for (int i = 0; i < thread_count; ++i) {
    context->workers[i]->settings = context->settings;
    if (loop.static_task_count)
      atomic_store_explicit(&context->workers[i]->next_task, get_range_start(&loop, i),
                            memory_order_relaxed);
  }

  if (thread_count == 1)
    run_tasks(&loop, 0);
  else
    sennit_run_on_threads(context, thread_count, run_tasks, &loop);

  for (int i = 0; i < thread_count && context->profile.record_op; ++i)
    sennit_move_counters(&context->workers[i]->work, &context->work);
  if (loop.failed_worker)
    memcpy(context->error, atomic_load(&loop.failed_worker)->error, sizeof context->error);
  return loop.status;
}

sennit_status sennit_parallel_for(sennit_context *context, int64_t count, sennit_task task,
                                  void *closure) {
  const int64_t static_count = count - DYNAMIC_TASKS_PER_THREAD * (int64_t)context->threads;
  const bool has_ranges =
      static_count >= 2 * (int64_t)context->threads && !context->settings.interleaves_tasks;
  return run_loop(context, count, task, closure, has_ranges ? static_count : 0);
}

sennit_status sennit_parallel_shares(sennit_context *context, int64_t count, sennit_task task,
                                     void *closure) {
  return run_loop(context, count, task, closure, count);
}
