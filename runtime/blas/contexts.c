// The state that the BLAS interface has no argument for: a context for each calling thread.
#include "blas/contexts.h"

#include "cpu/cpu.h"
#include "thread/host_openmp.h"
#include "thread/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

sennit_small_kernel sennit_blas_small_kernels[2];

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t context_key;
/// The settings of each thread's context. If it has no instruction set, its error gives the cause.
static sennit_context prototype;
/// The number of concurrent calls, which share the CPUs.
static atomic_int active_call_count;

static _Noreturn void abort_with_message(const char *message) {
  (void)fprintf(stderr, "libsennit_blas: %s\n", message);
  abort();
}

static void destroy_context(void *context) { sennit_context_destroy(context); }

/// The parent's other threads do not exist in the child.
static void reset_call_count(void) { atomic_store(&active_call_count, 0); }

static sennit_status read_blocking(sennit_context *context) {
  const char *text = getenv("SENNIT_BLAS_BLOCKING"), *rest = text;
  if (!text || !*text)
    return SENNIT_OK;
  int64_t sizes[3];
  for (int i = 0; i < 3; ++i) {
    char *end;
    sizes[i] = strtoll(rest, &end, 10);
    if (end == rest || sizes[i] < 0 || *end != (i < 2 ? ',' : '\0'))
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "SENNIT_BLAS_BLOCKING is '%s', but must be ROWS,COLUMNS,DEPTH", text);
    rest = end + 1;
  }
  sennit_context_set_blocking(context, (sennit_blocking){sizes[0], sizes[1], sizes[2]});
  return SENNIT_OK;
}

static void initialize(void) {
  if (pthread_key_create(&context_key, destroy_context) ||
      pthread_atfork(NULL, NULL, reset_call_count))
    abort_with_message("cannot register its thread and fork handlers");
  prototype.settings.cpu = sennit_detect_cpu();
  if (read_blocking(&prototype) != SENNIT_OK ||
      sennit_context_set_isa(&prototype, NULL) != SENNIT_OK)
    return;
  sennit_blas_small_kernels[0] = sennit_find_small_kernel(&prototype.settings, SENNIT_F32);
  sennit_blas_small_kernels[1] = sennit_find_small_kernel(&prototype.settings, SENNIT_F64);
}

/// It starts no threads and reports nothing, since most programs that inherit an LD_PRELOAD never
/// multiply. Another library's constructor may call GEMM before this.
static __attribute__((constructor)) void initialize_once(void) {
  (void)pthread_once(&once, initialize);
}

/// Searches the global scope, then the runtimes that were loaded with RTLD_LOCAL, as by Python.
static void find_openmp(void) {
  static const char *const sonames[] = {"libomp.so.5", "libomp.so", "libiomp5.so", "libgomp.so.1"};
  // Only once, because dlopen searches the file system even with RTLD_NOLOAD.
  static atomic_flag has_searched = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&has_searched))
    return;
  bool is_found = sennit_find_host_openmp(RTLD_DEFAULT);
  for (size_t i = 0; i < sizeof sonames / sizeof *sonames && !is_found; ++i) {
    void *library = dlopen(sonames[i], RTLD_LAZY | RTLD_NOLOAD);
    is_found = library && sennit_find_host_openmp(library);
  }
  (void)dlerror(); // The host would take a pending message for one of its own.
}

static sennit_context *create_context(void) {
  if (!prototype.settings.isa)
    abort_with_message(prototype.error);
  sennit_context *context = calloc(1, sizeof *context);
  if (!context || pthread_setspecific(context_key, context))
    abort_with_message("cannot allocate a context");
  context->settings = prototype.settings;
  find_openmp();
  return context;
}

void sennit_blas_multiply(const sennit_dense_matmul *job) {
  initialize_once();
  sennit_context *context = pthread_getspecific(context_key);
  if (!context)
    context = create_context();
  context->threads = (int)sennit_max(
      sennit_get_default_thread_count() / (atomic_fetch_add(&active_call_count, 1) + 1), 1);
  if (sennit_multiply_dense(context, job) != SENNIT_OK)
    abort_with_message(sennit_context_error(context));
  atomic_fetch_sub(&active_call_count, 1);
}
