// Loads backends, and runs them through the timing loop and a result checker.
#include "harness/comparison.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

/// The closure of the timing loop.
typedef struct comparison_run {
  problem *problem;
  result_checker checker;
  machine_limits *limits; ///< NULL if they are not measured.
  backend_instance *supported[MAX_BACKEND_COUNT];
} comparison_run;

void add_backend(comparison *comparison, const char *name, const backend *backend,
                 double tolerance) {
  if (!backend)
    return;
  if (comparison->count == MAX_BACKEND_COUNT)
    errx(1, "a comparison has at most %d backends", MAX_BACKEND_COUNT);
  comparison->instances[comparison->count++] =
      (backend_instance){name, backend, .tolerance = tolerance};
}

// Each library has a module of its own, because the builds of ggml define the same symbols.
void *load_symbol(const char *module_name, const char *symbol, bool is_required) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/backend-%s.so", MODULE_DIRECTORY, module_name);
  if (access(path, R_OK) != 0) {
    if (is_required)
      errx(1, "the backend '%s' was not built: see docs/benchmarks.md", module_name);
    return NULL;
  }
  void *module = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  void *loaded = module ? dlsym(module, symbol) : NULL;
  if (!loaded)
    errx(1, "%s", dlerror());
  return loaded;
}

void set_thread_count(problem *problem, int thread_count) {
  check_status(problem->context, sennit_context_set_threads(problem->context, thread_count));
  problem->thread_count = thread_count;
  omp_set_num_threads(thread_count);
}

void create_backends(comparison *comparison, const problem *problem) {
  for (int i = 0; i < comparison->count; i++)
    comparison->instances[i].state = comparison->instances[i].backend->create(problem);
}

void destroy_backends(comparison *comparison) {
  for (int i = 0; i < comparison->count; i++)
    if (comparison->instances[i].state)
      comparison->instances[i].backend->destroy(comparison->instances[i].state);
}

double run_checked(backend_instance *instance, const problem *problem, result_checker checker) {
  checker.reset(checker.closure, problem);
  const double seconds = instance->backend->run(instance->state, problem);
  const double error = checker.compute_error(checker.closure, problem);
  if (!(error <= instance->tolerance))
    errx(1, "%s gave a wrong result: the error is %g, and the tolerance %g", instance->name, error,
         instance->tolerance);
  instance->max_error = fmax(instance->max_error, error);
  return seconds;
}

static double time_checked_batch(void *closure, int index, int64_t call_count) {
  const comparison_run *run = closure;
  run->problem->call_count = call_count;
  return run_checked(run->supported[index], run->problem, run->checker);
}

static void measure_limits(void *closure) {
  const comparison_run *run = closure;
  if (run->limits)
    check_status(run->problem->context, sample_limits(run->problem->context, run->limits));
}

static void run_comparison(comparison *comparison, comparison_run *run, timing_options options) {
  int count = 0;
  for (int i = 0; i < comparison->count; i++) {
    backend_instance *instance = &comparison->instances[i];
    if (!instance->state)
      continue;
    instance->max_error = 0;
    snprintf(instance->method, sizeof instance->method, "%s",
             instance->backend->prepare(instance->state, run->problem));
    run->supported[count++] = instance;
  }
  timing timings[MAX_BACKEND_COUNT];
  run_benchmark(&(benchmark){count, time_checked_batch, measure_limits, run, options}, timings);
  for (int i = 0; i < count; i++)
    run->supported[i]->timing = timings[i];
}

void compare_cold(comparison *comparison, problem *problem, result_checker checker,
                  int round_count) {
  comparison->limits = (machine_limits){.memory = comparison->limits.memory};
  run_comparison(comparison, &(comparison_run){problem, checker, &comparison->limits},
                 (timing_options){round_count, .round_seconds = 0.03});
}

void compare_cold_briefly(comparison *comparison, problem *problem, result_checker checker,
                          int round_count) {
  check_status(problem->context, sample_limits(problem->context, &comparison->limits));
  run_comparison(comparison, &(comparison_run){problem, checker},
                 (timing_options){round_count, .round_seconds = 0.01});
}

void compare_warm(comparison *comparison, problem *problem, result_checker checker,
                  double seconds) {
  run_comparison(comparison, &(comparison_run){problem, checker},
                 (timing_options){.total_seconds = seconds, .batch_seconds = 0.00025});
}

void accumulate_l2_error(l2_error *error, double actual, double expected) {
  error->squared_errors += (actual - expected) * (actual - expected);
  error->squared_values += expected * expected;
}

double get_relative_l2_error(l2_error error) {
  return error.squared_errors == 0 ? 0 : sqrt(error.squared_errors / error.squared_values);
}
