// Determines what an output path refers to: a file to replace, or a stream to append to.
#ifndef SENNIT_TOOL_OUTPUT_PATH_H
#define SENNIT_TOOL_OUTPUT_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct output_target {
  char path[2 * PATH_MAX]; ///< Absolute, with symbolic links resolved.
  int descriptor;          ///< N for /dev/fd/N and its aliases, such as "-"; otherwise -1.
  bool is_stream;          ///< An open descriptor, a pipe or a device, which is never replaced.
  bool exists;
  struct stat metadata; ///< Valid if `exists`.
} output_target;

/// The file need not exist, but its directory must. On failure it returns false and sets errno.
bool resolve_output_path(const char *path, output_target *target);

#endif
