// The system's thread pool on Linux: the OpenMP runtime that the library is linked with.
#include "thread/system_threads.h"

#include <omp.h>

int sennit_get_system_thread_count(void) { return omp_get_max_threads(); }

int sennit_get_system_cpu_count(void) { return omp_get_num_procs(); }

bool sennit_run_on_system_threads(int thread_count, sennit_thread_function *function,
                                  void *argument) {
#pragma omp parallel num_threads(thread_count)
  function(argument, omp_get_thread_num());
  return true;
}
