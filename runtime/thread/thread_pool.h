// A pool of POSIX threads, for a forked child and for a host without OpenMP.
#ifndef SENNIT_THREAD_POOL_H
#define SENNIT_THREAD_POOL_H

#include "thread/system_threads.h"

/// As sennit_run_on_system_threads, with the caller as thread 0. It starts threads at the first
/// call and after a fork, and runs on fewer if they cannot be created.
void sennit_run_on_thread_pool(int thread_count, sennit_thread_function *function, void *argument);

#endif
