// The arm64 program that bench/sme2-compare profiles: one backend on one shape, on one thread.
//
//   sme2-driver check|once|warm|cold BACKEND N K ROWS...
//
// More than one count of rows makes a grouped matmul. `check` prints the result's error. The others
// mark a call as a region: from an empty cache, after another call, or after another call whose
// inputs have since left the cache.
#include "backend.h"
#include "region.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void run_region(backend *run_backend, const problem *problem) {
  REGION_MARK(REGION_BEGIN);
  run_backend(problem);
  REGION_MARK(REGION_END);
}

int main(int count, char **arguments) {
  enum { FIRST_COUNT = 5 };
  if (count <= FIRST_COUNT || count > FIRST_COUNT + MAX_EXPERT_COUNT)
    errx(1, "usage: sme2-driver check|once|warm|cold BACKEND N K ROWS...");
  const char *mode = arguments[1], *name = arguments[2];
  problem problem = {.context = sennit_context_create(),
                     .experts = count - FIRST_COUNT,
                     .columns = strtol(arguments[3], NULL, 10),
                     .depth = strtol(arguments[4], NULL, 10)};
  if (!problem.context)
    errx(1, "out of memory");
  check_status(problem.context, sennit_context_set_threads(problem.context, 1));
  for (int expert = 0; expert < problem.experts; ++expert)
    problem.counts[expert] = strtol(arguments[FIRST_COUNT + expert], NULL, 10);

  backend *run_backend = prepare_compiled(&problem, name);
  run_backend = run_backend ? run_backend : prepare_kleidiai(&problem, name);
  run_backend = run_backend ? run_backend : prepare_openblas(&problem, name);
  if (!run_backend)
    errx(1, "there is no backend '%s'", name);

  run_region(run_backend, &problem);
  if (strcmp(mode, "cold") == 0)
    REGION_MARK(REGION_FORGET_INPUTS);
  if (strcmp(mode, "check") == 0)
    printf("%g\n", compute_result_error(&problem));
  else if (strcmp(mode, "once") != 0)
    run_region(run_backend, &problem);
  return 0;
}
