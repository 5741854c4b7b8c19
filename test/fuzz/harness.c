// Turns a fuzzer's input into files, and their mappings into memory that ASan checks.
#include "harness.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

sennit_context *context;
char directory[] = P_tmpdir "/sennit-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

static void remove_directory(void) {
  nftw(directory, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
  sennit_context_destroy(context);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  (void)argc, (void)argv;
  context = sennit_context_create();
  if (!context || sennit_context_set_threads(context, 1) != SENNIT_OK || !mkdtemp(directory))
    abort();
  return atexit(remove_directory);
}

const char *write_file(const char *name, const uint8_t *data, size_t size) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  unlink(path);
  FILE *stream = size ? fopen(path, "wb") : NULL;
  if (size && (!stream || fwrite(data, 1, size, stream) != size || fclose(stream) != 0))
    abort();
  return path;
}

bool check_status(sennit_status status) {
  const char *message = status == SENNIT_OK ? "none" : sennit_context_error(context);
  do
    if ((unsigned char)*message < ' ')
      abort();
  while (*++message);
  return status == SENNIT_OK;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names.
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  (void)address, (void)protection, (void)flags;
  void *copy = malloc(size);
  if (copy && pread(file, copy, size, offset) == (ssize_t)size)
    return copy;
  free(copy);
  return MAP_FAILED;
}

int __wrap_munmap(void *address, size_t size) {
  (void)size;
  free(address);
  return 0;
}

int __wrap_madvise(void *address, size_t size, int advice) {
  (void)address, (void)size, (void)advice;
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier)
