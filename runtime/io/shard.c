// One mapped file of a checkpoint, and its table of tensors.
#include "io/shard.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *lhs, const void *rhs) {
  return strcmp(((const stored_tensor *)lhs)->name, ((const stored_tensor *)rhs)->name);
}

static sennit_status parse_shard(sennit_context *context, shard *file) {
  if (sennit_starts_with(file->contents, "version https://git-lfs"))
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: a Git LFS pointer: run `git lfs pull`",
                       file->path);
  SENNIT_TRY(sennit_starts_with(file->contents, "GGUF") ? sennit_parse_gguf(context, file)
                                                        : sennit_parse_safetensors(context, file));
  qsort(file->tensors, file->tensor_count, sizeof *file->tensors, compare_names);
  for (int64_t i = 1; i < file->tensor_count; i++)
    if (compare_names(&file->tensors[i - 1], &file->tensors[i]) == 0)
      return sennit_fail_on_tensor(context, SENNIT_IO_ERROR, &file->tensors[i], "is listed twice");
  return SENNIT_OK;
}

sennit_status sennit_open_shard(sennit_context *context, const char *path, shard **file) {
  shard *opened = *file = calloc(1, sizeof *opened);
  if (!opened)
    return sennit_fail_on_file(context, path);
  opened->path = strdup(path);
  const sennit_status status = opened->path && sennit_map_file(path, &opened->contents)
                                   ? parse_shard(context, opened)
                                   : sennit_fail_on_file(context, path);
  if (status != SENNIT_OK) {
    sennit_close_shard(opened);
    *file = NULL;
  }
  return status;
}

void sennit_close_shard(shard *file) {
  for (int64_t i = 0; i < file->tensor_count; i++) {
    free(file->tensors[i].name);
    sennit_free(file->tensors[i].aligned_copy);
  }
  sennit_unmap_file(file->contents);
  json_decref(file->metadata);
  free(file->tensors);
  free(file->path);
  free(file);
}

stored_tensor *sennit_find_in_shard(const shard *file, const char *name) {
  return bsearch(&(stored_tensor){(char *)name}, file->tensors, file->tensor_count,
                 sizeof *file->tensors, compare_names);
}

sennit_status sennit_fail_on_tensor(sennit_context *context, sennit_status status,
                                    const stored_tensor *stored, const char *format, ...) {
  char message[sizeof(printable_text)];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  return sennit_fail(context, status, "%s: tensor '%s' %s", stored->path,
                     sennit_sanitize_string(stored->name).text,
                     sennit_sanitize_string(message).text);
}
