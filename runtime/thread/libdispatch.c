// The system's thread pool on macOS.
#include "cpu/cpu_count.h"
#include "thread/system_threads.h"

#include <dispatch/dispatch.h>
#include <unistd.h>

typedef struct thread_call {
  sennit_thread_function *function;
  void *argument;
} thread_call;

int sennit_get_system_thread_count(void) { return sennit_count_usable_cpus(); }

int sennit_get_system_cpu_count(void) { return (int)sysconf(_SC_NPROCESSORS_ONLN); }

static void call_function(void *argument, size_t thread_index) {
  const thread_call *call = argument;
  call->function(call->argument, (int)thread_index);
}

bool sennit_run_on_system_threads(int thread_count, sennit_thread_function *function,
                                  void *argument) {
  dispatch_apply_f((size_t)thread_count, DISPATCH_APPLY_AUTO, &(thread_call){function, argument},
                   call_function);
  return true;
}
