// Uses the two models of compile.test through their headers, and prints the first one's result.
#include "layer.h"
#include "odd.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 5, K = 64, COLUMNS = 24 };

#define REQUIRE(condition) ((condition) ? (void)0 : exit_with_failure(#condition))

static layer_model *model;
static float w[COLUMNS * K], x[ROWS * K], bias[ROWS * COLUMNS], y[ROWS * COLUMNS], one;

static void exit_with_failure(const char *condition) {
  fprintf(stderr, "%s is false: %s\n", condition, layer_error(model));
  exit(EXIT_FAILURE);
}

// These replace glibc's own, to count allocations.
static long allocation_count;
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void *malloc(size_t bytes) { return allocation_count++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocation_count++, __libc_calloc(count, bytes); }
void *realloc(void *memory, size_t bytes) {
  return allocation_count++, __libc_realloc(memory, bytes);
}
int posix_memalign(void **memory, size_t alignment, size_t bytes) {
  allocation_count++;
  *memory = memalign(alignment, bytes);
  return *memory ? 0 : ENOMEM;
}

static void read_file(const char *path, void *data, size_t bytes) {
  FILE *file = fopen(path, "rb");
  REQUIRE(file && fread(data, 1, bytes, file) == bytes);
  fclose(file);
}

static const void *find_parameter(void *source, const char *name, int64_t bytes) {
  return (strcmp(name, "w") == 0 ? bytes == sizeof w : bytes == 8) ? source : NULL;
}

static int call_model(int64_t bias_rows, int64_t result_rows) {
  return layer_call(model, x, ROWS, bias, bias_rows, y, result_rows, &one);
}

static int has_error(int status, const char *text) {
  return status != 0 && strstr(layer_error(model), text);
}

static void check_failed_creation(void) {
  REQUIRE(has_error(layer_create(&model, "missing"), "missing: No such file"));
  REQUIRE(has_error(call_model(ROWS, ROWS), "creating this model failed"));
  layer_destroy(model);
  REQUIRE(has_error(layer_create(&model, NULL), "needs the parameter 'w'"));
  layer_destroy(model);
  REQUIRE(has_error(layer_create_from(&model, find_parameter, NULL), "no parameter 'w'"));
  layer_destroy(model);
}

static void check_calls(void) {
  int64_t shape[2];
  REQUIRE(layer_shapes(model, x, ROWS, bias, ROWS, shape) == 0);
  REQUIRE(shape[0] == ROWS && shape[1] == COLUMNS);
  REQUIRE(layer_set_threads(model, 1) == 0 && call_model(ROWS, ROWS) == 0 &&
          call_model(ROWS, ROWS) == 0);
  const long before = allocation_count;
  for (int i = 0; i < 3; i++) {
    REQUIRE(has_error(call_model(ROWS - 1, ROWS - 1), "layer.mlir:3:"));
    REQUIRE(has_error(call_model(ROWS, ROWS - 1), "dimension 0 of result 0 must be 5, not 4"));
    REQUIRE(call_model(ROWS, ROWS) == 0 && one == 1);
  }
  REQUIRE(before > 0 && allocation_count == before);
}

/// A model outlives the one whose weights it shares.
static void use_shared_model(void) {
  layer_model *original;
  REQUIRE(layer_create(&original, "w.safetensors") == 0 && layer_share(&model, original) == 0);
  layer_destroy(original);
  check_calls();
  layer_destroy(model);
}

int main(void) {
  read_file("w.bin", w, sizeof w);
  read_file("x.bin", x, sizeof x);
  read_file("bias.bin", bias, sizeof bias);
  REQUIRE(layer_create_from(&model, find_parameter, w) == 0 && call_model(ROWS, ROWS) == 0);
  layer_destroy(model);
  float first[ROWS * COLUMNS];
  memcpy(first, y, sizeof y);
  check_failed_creation();

  // glibc counts the blocks in its per-thread cache as used, so the test turns that off.
  use_shared_model();
  const size_t used_bytes = mallinfo2().uordblks;
  use_shared_model();
  REQUIRE(mallinfo2().uordblks == used_bytes);
  REQUIRE(memcmp((void *)first, (void *)y, sizeof y) == 0);

  model_2_odd__model *odd;
  int32_t parameter[2] = {7, -9}, returned[2];
  REQUIRE(model_2_odd__create_from(&odd, find_parameter, parameter) == 0);
  REQUIRE(model_2_odd__call(odd, returned) == 0 &&
          memcmp(parameter, returned, sizeof parameter) == 0);
  model_2_odd__destroy(odd);
  return fwrite(y, sizeof y, 1, stdout) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
