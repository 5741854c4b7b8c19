// Runs the file readers on every truncation and on seeded corruptions, for the sanitizers to check.
#include "sennit/files.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum { CORRUPTION_COUNT = 3000 };

static const float values[6] = {1, 2, 3, 4, 5, 6};
static char path[] = "files-test-XXXXXX";

// Returns whether the file could be read, and then its values.
typedef bool reader(sennit_context *context, float actual[6]);

static bool read_npy(sennit_context *context, float actual[6]) {
  sennit_tensor tensor;
  if (sennit_read_npy(context, path, SENNIT_F32, &tensor) != SENNIT_OK)
    return false;
  assert_int_equal(sennit_dense_bytes(&tensor), sizeof values);
  memcpy(actual, tensor.data, sizeof values);
  sennit_free(tensor.data);
  return true;
}

static bool read_safetensors(sennit_context *context, float actual[6]) {
  sennit_checkpoint *checkpoint;
  sennit_tensor tensor = {NULL, SENNIT_F32, 2, {2, 3}};
  const bool success = sennit_checkpoint_open(context, path, &checkpoint) == SENNIT_OK &&
                       sennit_checkpoint_find(context, checkpoint, "w", &tensor) == SENNIT_OK;
  for (int i = 0; success && i < 6; i++)
    actual[i] = ((const float *)tensor.data)[i];
  sennit_checkpoint_close(checkpoint);
  return success;
}

static bool try_reading(sennit_context *context, reader *read, const char *contents, size_t bytes,
                        float actual[6]) {
  FILE *file = fopen(path, "wb");
  if (!file)
    abort();
  fwrite(contents, 1, bytes, file);
  fclose(file);
  if (read(context, actual))
    return true;
  assert_non_null(strstr(sennit_context_error(context), path));
  return false;
}

static void check_corruptions(reader *read, char *contents, size_t bytes) {
  sennit_context *context = sennit_context_create();
  float actual[6];
  assert_true(try_reading(context, read, contents, bytes, actual));
  assert_memory_equal(actual, values, sizeof values);
  for (size_t length = 0; length < bytes; length++)
    assert_false(try_reading(context, read, contents, length, actual));

  static const char replacements[] = "0129-,:(){}[]'\" >V\xFF";
  unsigned seed = 1;
  for (int i = 0; i < CORRUPTION_COUNT; i++) {
    char *byte = contents + rand_r(&seed) % (bytes - sizeof values);
    const char original = *byte;
    *byte = replacements[rand_r(&seed) % sizeof replacements];
    try_reading(context, read, contents, bytes, actual);
    *byte = original;
  }
  sennit_context_destroy(context);
}

static void test_npy_reader_survives_corruption(void **state) {
  (void)state;
  char *contents;
  size_t bytes;
  FILE *stream = open_memstream(&contents, &bytes);
  assert_true(sennit_write_npy(stream, &(sennit_tensor){(void *)values, SENNIT_F32, 2, {2, 3}}));
  fclose(stream);
  check_corruptions(read_npy, contents, bytes);
  free(contents);
}

static void test_safetensors_reader_survives_corruption(void **state) {
  (void)state;
  // An odd length leaves the data unaligned.
  static const char header[] =
      "{\"w\":{\"dtype\":\"F32\",\"shape\":[2,3],\"data_offsets\":[0,24]}}";
  enum { LENGTH = sizeof header - 1 };
  _Static_assert(LENGTH % 2 == 1, "the data is aligned");
  char contents[8 + LENGTH + sizeof values] = {LENGTH};
  memcpy(contents + 8, header, LENGTH);
  memcpy(contents + 8 + LENGTH, values, sizeof values);
  check_corruptions(read_safetensors, contents, sizeof contents);
}

int main(void) {
  const int descriptor = mkstemp(path);
  if (descriptor < 0)
    return EXIT_FAILURE;
  close(descriptor);
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_npy_reader_survives_corruption),
                                     cmocka_unit_test(test_safetensors_reader_survives_corruption)};
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  unlink(path);
  return failures;
}
