// Calls a model that was compiled ahead of time:
//
//   sennit compile examples/mxfp4_quantized.mlir -o linear.so
//   cc examples/compiled_model.c -I. linear.so -Wl,-rpath,"$PWD" -o use-linear
#include "linear.h"

#include <stdio.h>
#include <string.h>

enum { M = 2, K = 512, N = 256, BF16_ONE = 0x3f80 };

static uint16_t weight[N * K];
static float x[M * K], y[M * N];

static const void *find_parameter(void *source, const char *name, int64_t bytes) {
  return strcmp(name, "weight") == 0 && bytes == sizeof weight ? source : NULL;
}

int main(void) {
  for (int i = 0; i < N * K; i++)
    weight[i] = BF16_ONE;
  for (int i = 0; i < M * K; i++)
    x[i] = 0.5f;

  // linear_create(&model, "model.safetensors") would read the weight from a checkpoint.
  linear_model *model;
  const int failed =
      linear_create_from(&model, find_parameter, weight) || linear_call(model, x, M, y, M);
  if (failed)
    fprintf(stderr, "%s\n", linear_error(model));
  else
    printf("y[0][0] = %g\n", y[0]);
  linear_destroy(model);
  return failed;
}
