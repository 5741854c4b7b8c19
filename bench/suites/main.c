// sennit-compare: selects a suite by the first argument, or by a link named sennit-compare-SUITE.
#include "suites/suites.h"

#include <stdio.h>
#include <string.h>

static const struct {
  const char *name;
  int (*run)(int argc, char **argv);
} suites[] = {{"matmul", run_matmul_suite},      {"quantized", run_quantized_suite},
              {"cliffs", run_cliffs_suite},      {"moe", run_moe_suite},
              {"blas", run_blas_suite},          {"linalg", run_linalg_suite},
              {"schedules", run_schedules_suite}};

int main(int argc, char **argv) {
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  const char *hyphen = strrchr(argv[0], '-');
  for (size_t i = 0; i < sizeof suites / sizeof *suites; i++) {
    if (hyphen && strcmp(hyphen + 1, suites[i].name) == 0)
      return suites[i].run(argc, argv);
    if (argc > 1 && strcmp(argv[1], suites[i].name) == 0)
      return suites[i].run(argc - 1, argv + 1);
  }
  return run_matmul_suite(argc, argv);
}
