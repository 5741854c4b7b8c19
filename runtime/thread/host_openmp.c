// The system's thread pool as the host program's OpenMP runtime, found at run time.
#include "thread/host_openmp.h"

#include "cpu/cpu_count.h"
#include "thread/system_threads.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/// GNU's, LLVM's and Intel's runtimes all have this ABI.
typedef struct openmp_functions {
  void (*run_parallel)(void (*body)(void *), void *data, unsigned thread_count, unsigned flags);
  int (*get_max_threads)(void);
  int (*get_num_procs)(void);
  int (*get_thread_num)(void);
} openmp_functions;

typedef struct thread_call {
  sennit_thread_function *function;
  void *argument;
} thread_call;

static openmp_functions host;
static atomic_flag is_claimed = ATOMIC_FLAG_INIT;
static atomic_bool is_found;

static pthread_once_t defaults_once = PTHREAD_ONCE_INIT;
static int default_cpu_count, default_thread_count;

bool sennit_find_host_openmp(void *library) {
  if (is_found)
    return true;
  const openmp_functions found = {
      dlsym(library, "GOMP_parallel"), dlsym(library, "omp_get_max_threads"),
      dlsym(library, "omp_get_num_procs"), dlsym(library, "omp_get_thread_num")};
  if (!found.run_parallel || !found.get_max_threads || !found.get_num_procs ||
      !found.get_thread_num) {
    (void)dlerror(); // The host would take the pending message for one of its own.
  } else if (!atomic_flag_test_and_set(&is_claimed)) {
    host = found;
    is_found = true;
  }
  return is_found;
}

/// Like an OpenMP runtime, this reads the affinity and the environment once.
static void read_defaults(void) {
  const char *variable = getenv("OMP_NUM_THREADS");
  const long count = variable ? strtol(variable, NULL, 10) : 0;
  default_cpu_count = sennit_count_usable_cpus();
  default_thread_count = count > 0 && count <= INT_MAX ? (int)count : default_cpu_count;
}

int sennit_get_system_thread_count(void) {
  (void)pthread_once(&defaults_once, read_defaults);
  return is_found ? host.get_max_threads() : default_thread_count;
}

int sennit_get_system_cpu_count(void) {
  (void)pthread_once(&defaults_once, read_defaults);
  return is_found ? host.get_num_procs() : default_cpu_count;
}

static void call_function(void *argument) {
  const thread_call *call = argument;
  call->function(call->argument, host.get_thread_num());
}

bool sennit_run_on_system_threads(int thread_count, sennit_thread_function *function,
                                  void *argument) {
  if (!is_found)
    return false;
  host.run_parallel(call_function, &(thread_call){function, argument}, (unsigned)thread_count, 0);
  return true;
}
