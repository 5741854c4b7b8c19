// A set of backends that are timed on one problem, with every result checked.
#ifndef SENNIT_BENCH_COMPARISON_H
#define SENNIT_BENCH_COMPARISON_H

#include "harness/backend.h"
#include "harness/timing.h"
#include "support/roofline.h"

enum { MAX_BACKEND_COUNT = 64 };

typedef struct backend_instance {
  const char *name;
  const backend *backend;
  void *state;      ///< NULL if the backend does not support the problem.
  double tolerance; ///< For the checker's error.
  double max_error;
  char method[160];
  timing timing;
} backend_instance;

typedef struct result_checker {
  /// Sets up the next batch's inputs, and overwrites the result so that a stale one cannot pass.
  void (*reset)(void *closure, const problem *problem);
  double (*compute_error)(void *closure, const problem *problem);
  void *closure;
} result_checker;

/// Zero-initialize it, and destroy its `limits` after use.
typedef struct comparison {
  backend_instance instances[MAX_BACKEND_COUNT];
  int count;
  machine_limits limits; ///< The best of the last compare_cold.
} comparison;

/// The relative L2 errors of f32 sums, and of operands that were rounded to bf16 or int8.
static const double exact_tolerance = 1e-5, lossy_tolerance = 2e-2;

/// `name` must outlive the comparison. A NULL `backend` adds nothing.
void add_backend(comparison *comparison, const char *name, const backend *backend,
                 double tolerance);

/// The address of `symbol` in another library's module. Exits if the module was not built and
/// `is_required`, and otherwise returns NULL.
void *load_symbol(const char *module_name, const char *symbol, bool is_required);

static inline const backend *load_backend(const char *module_name, const char *symbol,
                                          bool is_required) {
  return load_symbol(module_name, symbol, is_required);
}

/// Applies to Sennit and to OpenMP.
void set_thread_count(problem *problem, int thread_count);

void create_backends(comparison *comparison, const problem *problem);
void destroy_backends(comparison *comparison);

/// Times single calls, and measures the machine's limits in each round. Both this and compare_warm
/// exit if an error exceeds its tolerance.
void compare_cold(comparison *comparison, problem *problem, result_checker checker,
                  int round_count);

/// compare_cold with shorter rounds, for suites of many cases. It measures the limits once, and
/// keeps the best of that and the values already in `comparison->limits`.
void compare_cold_briefly(comparison *comparison, problem *problem, result_checker checker,
                          int round_count);

/// Times one batch of a backend. Exits if its error exceeds the tolerance.
double run_checked(backend_instance *instance, const problem *problem, result_checker checker);

/// Times batches of calls on the same operands, for about `seconds` for each backend.
void compare_warm(comparison *comparison, problem *problem, result_checker checker, double seconds);

typedef struct l2_error {
  double squared_errors, squared_values;
} l2_error;
void accumulate_l2_error(l2_error *error, double actual, double expected);
double get_relative_l2_error(l2_error error);

#endif
