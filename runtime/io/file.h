// File mappings, name matching, and errors that name a file.
#ifndef SENNIT_IO_FILE_H
#define SENNIT_IO_FILE_H

#include "sennit/files.h"
#include "sennit/steps.h"

#include <limits.h>

/// Maps a file read-only. An empty file has NULL data. On failure it returns false and sets errno.
bool sennit_map_file(const char *path, sennit_buffer *contents);
void sennit_unmap_file(sennit_buffer contents);

bool sennit_starts_with(sennit_buffer contents, const char *prefix);

/// Whether `name` matches one of the shell wildcard patterns in the NULL-terminated `globs`.
bool sennit_matches_any(const char *name, const char *const *globs);

/// Text from a file for use in a message: truncated, with control characters replaced.
typedef struct printable_text {
  char text[200];
} printable_text;
printable_text sennit_sanitize_text(const char *text, int64_t max_bytes);

static inline printable_text sennit_sanitize_string(const char *text) {
  return sennit_sanitize_text(text, INT64_MAX);
}

/// Fails with `path` and the description of errno.
sennit_status sennit_fail_on_file(sennit_context *context, const char *path);

#endif
