// File mappings, name matching, and errors that name a file.
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool sennit_map_file(const char *path, sennit_buffer *contents) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return false;
  struct stat file;
  void *data = MAP_FAILED;
  if (fstat(descriptor, &file) == 0)
    data = file.st_size ? mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
  close(descriptor);
  if (data == MAP_FAILED)
    return false;
  *contents = (sennit_buffer){data, file.st_size};
  return true;
}

void sennit_unmap_file(sennit_buffer contents) {
  if (contents.data)
    munmap(contents.data, contents.bytes);
}

bool sennit_starts_with(sennit_buffer contents, const char *prefix) {
  const size_t length = strlen(prefix);
  return contents.bytes >= (int64_t)length && memcmp(contents.data, prefix, length) == 0;
}

bool sennit_matches_any(const char *name, const char *const *globs) {
  while (*globs && fnmatch(*globs, name, 0) != 0)
    globs++;
  return *globs;
}

printable_text sennit_sanitize_text(const char *text, int64_t max_bytes) {
  printable_text result = {""};
  for (int64_t i = 0; i + 1 < (int64_t)sizeof result.text && i < max_bytes && text[i]; i++)
    result.text[i] = (unsigned char)text[i] < ' ' || text[i] == 0x7F ? '?' : text[i];
  return result;
}

sennit_status sennit_fail_on_file(sennit_context *context, const char *path) {
  return sennit_fail(context, errno == ENOMEM ? SENNIT_OUT_OF_MEMORY : SENNIT_IO_ERROR, "%s: %s",
                     path, strerror(errno));
}
