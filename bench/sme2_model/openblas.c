// OpenBLAS as a backend. Its SME kernel takes row-major operands that are not transposed.
#include "backend.h"

#include <cblas.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const float *activations, *weights;

static void run_backend(const problem *problem) {
  const int columns = (int)problem->columns, depth = (int)problem->depth;
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)problem->rows, columns, depth, 1,
              activations, depth, weights, columns, 0, problem->result, columns);
}

backend *prepare_openblas(problem *problem, const char *name) {
  if (strcmp(name, "openblas") != 0)
    return NULL;
  make_data(problem);
  activations = repeat_rows(problem->activations, problem->depth * sizeof(float), problem->rows);
  weights = transpose_weights(problem);
  return run_backend;
}

// This OpenBLAS was built for a newer C library than Debian 12's, which renames these.
long __isoc23_strtol(const char *text, char **end, int base) { return strtol(text, end, base); }

unsigned long __isoc23_strtoul(const char *text, char **end, int base) {
  return strtoul(text, end, base);
}

int __isoc23_sscanf(const char *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int count = vsscanf(text, format, arguments);
  va_end(arguments);
  return count;
}
