// Selects and opens the files that make up a checkpoint.
#include "io/checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool ends_with(const char *text, const char *suffix) {
  const size_t length = strlen(text), suffix_length = strlen(suffix);
  return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/// On failure it returns false and sets errno.
static bool concatenate_path(char path[PATH_MAX], const char *prefix, const char *suffix) {
  if (snprintf(path, PATH_MAX, "%s%s", prefix, suffix) < PATH_MAX)
    return true;
  errno = ENAMETOOLONG;
  return false;
}

bool sennit_find_sibling(const sennit_checkpoint *checkpoint, const char *name,
                         char path[PATH_MAX]) {
  return concatenate_path(path, checkpoint->directory, name) && access(path, F_OK) == 0;
}

/// Returns what is wrong with a file name that comes from a JSON file, or NULL. Only the name is
/// checked, because a Hugging Face cache links each shard to a file elsewhere.
static const char *check_sibling_name(const char *name) {
  if (sennit_matches_any(name, (const char *[]){"/*", "..", "../*", "*/..", "*/../*", NULL}))
    return "which is outside the index's directory";
  if (strcmp(name, sennit_sanitize_string(name).text) != 0)
    return "a name too long or with control characters";
  return NULL;
}

static const shard *find_open_shard(const sennit_checkpoint *checkpoint, const char *path) {
  const shard *file = checkpoint->shards;
  while (file && strcmp(file->path, path) != 0)
    file = file->next;
  return file;
}

/// Appends, so that the first shard stays the one that was opened first.
static void append_shard(sennit_checkpoint *checkpoint, shard *file) {
  shard **end = &checkpoint->shards;
  while (*end)
    end = &(*end)->next;
  *end = file;
}

static sennit_status add_shard(sennit_context *context, sennit_checkpoint *checkpoint,
                               const char *path) {
  if (find_open_shard(checkpoint, path))
    return SENNIT_OK;
  shard *file;
  SENNIT_TRY(sennit_open_shard(context, path, &file));
  append_shard(checkpoint, file);
  return SENNIT_OK;
}

sennit_status sennit_open_indexed_shard(sennit_context *context, sennit_checkpoint *checkpoint,
                                        const char *name, const shard **file) {
  const char *shard_name = json_string_value(json_object_get(checkpoint->weight_map, name));
  const printable_text tensor = sennit_sanitize_string(name);
  if (!shard_name)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: no tensor '%s'", checkpoint->path,
                       tensor.text);
  const char *problem = check_sibling_name(shard_name);
  if (problem)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: tensor '%s' is in '%s', %s", checkpoint->path,
                       tensor.text, sennit_sanitize_string(shard_name).text, problem);
  char path[PATH_MAX];
  if (!concatenate_path(path, checkpoint->directory, shard_name) ||
      (!find_open_shard(checkpoint, path) && access(path, R_OK) != 0))
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: %s, and tensor '%s' should be in it", path,
                       strerror(errno), tensor.text);
  SENNIT_TRY(add_shard(context, checkpoint, path));
  *file = find_open_shard(checkpoint, path);
  return SENNIT_OK;
}

/// Each part of a split GGUF file states the part count, and their names differ only in the suffix.
static sennit_status add_gguf_parts(sennit_context *context, sennit_checkpoint *checkpoint,
                                    const shard *file) {
  const json_int_t count = json_integer_value(json_object_get(file->metadata, "split.count"));
  if (count <= 1)
    return SENNIT_OK;
  char suffix[48], path[PATH_MAX];
  snprintf(suffix, sizeof suffix, "-of-%05lld.gguf", count);
  const int stem_length = (int)(strlen(file->path) - strlen(suffix) - strlen("00001"));
  if (stem_length < 0 || !ends_with(file->path, suffix))
    return sennit_fail(context, SENNIT_IO_ERROR,
                       "%s: the names of the parts of a split file must end like -00001%s",
                       file->path, suffix);
  for (json_int_t part = 1; part <= count; part++) {
    snprintf(path, sizeof path, "%.*s%05lld%s", stem_length, file->path, part, suffix);
    SENNIT_TRY(add_shard(context, checkpoint, path));
  }
  return SENNIT_OK;
}

static sennit_status read_index(sennit_context *context, sennit_checkpoint *checkpoint,
                                const char *path) {
  if (checkpoint->weight_map)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s and %s are both indices: name one",
                       checkpoint->path, path);
  snprintf(checkpoint->path, sizeof checkpoint->path, "%s", path);
  json_t *index;
  SENNIT_TRY(sennit_read_json(context, path, &index));
  checkpoint->weight_map = json_incref(json_object_get(index, "weight_map"));
  json_decref(index);
  if (!json_is_object(checkpoint->weight_map))
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: not a shard index: it has no weight_map",
                       path);
  return SENNIT_OK;
}

typedef sennit_status file_handler(sennit_context *context, sennit_checkpoint *checkpoint,
                                   const char *path);

static sennit_status add_file(sennit_context *context, sennit_checkpoint *checkpoint,
                              const char *path) {
  if (ends_with(path, ".json"))
    return read_index(context, checkpoint, path);
  SENNIT_TRY(add_shard(context, checkpoint, path));
  return add_gguf_parts(context, checkpoint, find_open_shard(checkpoint, path));
}

static bool have_common_tensor(const shard *lhs, const shard *rhs) {
  for (int64_t i = 0; i < lhs->tensor_count; i++)
    if (sennit_find_in_shard(rhs, lhs->tensors[i].name))
      return true;
  return false;
}

/// Adds a file beside model.safetensors, unless it is a stale shard, a variant or another copy of
/// the model. `transformers` opens none of these files, so an unreadable one is not an error.
static sennit_status add_supplement(sennit_context *context, sennit_checkpoint *checkpoint,
                                    const char *path) {
  static const char *const alternatives[] = {"model.*", "model-*-of-*", NULL};
  if (sennit_matches_any(path + strlen(checkpoint->directory), alternatives))
    return SENNIT_OK;
  shard *file;
  const sennit_status status = sennit_open_shard(context, path, &file);
  if (!file)
    return status == SENNIT_OUT_OF_MEMORY ? status : SENNIT_OK;
  if (have_common_tensor(file, checkpoint->shards))
    sennit_close_shard(file);
  else
    append_shard(checkpoint, file);
  return SENNIT_OK;
}

static sennit_status add_matching_files(sennit_context *context, sennit_checkpoint *checkpoint,
                                        const char *glob, file_handler *add) {
  struct dirent **entries;
  const int count = scandir(checkpoint->directory, &entries, NULL, alphasort);
  if (count < 0)
    return sennit_fail_on_file(context, checkpoint->directory);
  sennit_status status = SENNIT_OK;
  for (int i = 0; i < count; i++) {
    char path[PATH_MAX];
    // FNM_PERIOD skips hidden files: macOS writes a "._" file beside each one that it copies.
    if (status == SENNIT_OK && fnmatch(glob, entries[i]->d_name, FNM_PERIOD) == 0)
      status = concatenate_path(path, checkpoint->directory, entries[i]->d_name)
                   ? add(context, checkpoint, path)
                   : sennit_fail_on_file(context, checkpoint->directory);
    free(entries[i]);
  }
  free(entries);
  return status;
}

/// Adds the file that config.json names, if it names one. Errors in config.json are left to the
/// callers that need its settings.
static sennit_status add_configured_file(sennit_context *context, sennit_checkpoint *checkpoint) {
  char path[PATH_MAX];
  json_t *config;
  if (!sennit_find_sibling(checkpoint, "config.json", path) ||
      sennit_read_json(context, path, &config) != SENNIT_OK)
    return SENNIT_OK;
  const char *name = json_string_value(json_object_get(config, "transformers_weights"));
  sennit_status status = SENNIT_OK;
  if (name && check_sibling_name(name))
    status = sennit_fail(context, SENNIT_IO_ERROR,
                         "%s: transformers_weights is '%s', which is not a file of this directory",
                         path, sennit_sanitize_string(name).text);
  else if (name)
    status = sennit_find_sibling(checkpoint, name, path) ? add_file(context, checkpoint, path)
                                                         : sennit_fail_on_file(context, path);
  json_decref(config);
  return status;
}

static bool is_empty(const sennit_checkpoint *checkpoint) {
  return !checkpoint->weight_map && !checkpoint->shards;
}

/// The first three choices are those of `transformers`, in its order.
static sennit_status add_directory(sennit_context *context, sennit_checkpoint *checkpoint) {
  static const char *const fallbacks[] = {
      "model.safetensors.index.json", "*.safetensors.index.json", "*.safetensors", "*.gguf", NULL};
  char path[PATH_MAX];
  SENNIT_TRY(add_configured_file(context, checkpoint));
  if (is_empty(checkpoint) && sennit_find_sibling(checkpoint, "model.safetensors", path)) {
    SENNIT_TRY(add_file(context, checkpoint, path));
    SENNIT_TRY(add_matching_files(context, checkpoint, "*.safetensors", add_supplement));
  }
  for (const char *const *glob = fallbacks; *glob && is_empty(checkpoint); glob++)
    SENNIT_TRY(add_matching_files(context, checkpoint, *glob, add_file));
  if (is_empty(checkpoint))
    return sennit_fail(context, SENNIT_IO_ERROR,
                       "%s: the directory has no .safetensors or .gguf file", checkpoint->path);
  // `transformers` applies a PEFT adapter that it finds here, so its tensors belong to the model.
  if (sennit_find_sibling(checkpoint, "adapter_model.safetensors", path))
    return add_shard(context, checkpoint, path);
  return SENNIT_OK;
}

static sennit_status add_path(sennit_context *context, sennit_checkpoint *checkpoint,
                              const char *path) {
  struct stat file;
  if (!concatenate_path(checkpoint->path, path, "") || stat(path, &file) != 0)
    return sennit_fail_on_file(context, path);
  if (S_ISDIR(file.st_mode))
    return concatenate_path(checkpoint->directory, path, ends_with(path, "/") ? "" : "/")
               ? add_directory(context, checkpoint)
               : sennit_fail_on_file(context, path);
  const char *slash = strrchr(path, '/');
  memcpy(checkpoint->directory, path, slash ? slash + 1 - path : 0);
  return add_file(context, checkpoint, path);
}

sennit_status sennit_checkpoint_open(sennit_context *context, const char *path,
                                     sennit_checkpoint **checkpoint) {
  *checkpoint = calloc(1, sizeof **checkpoint);
  if (!*checkpoint)
    return sennit_fail_on_file(context, path);
  const sennit_status status = add_path(context, *checkpoint, path);
  if (status != SENNIT_OK) {
    sennit_checkpoint_close(*checkpoint);
    *checkpoint = NULL;
  }
  return status;
}

void sennit_checkpoint_close(sennit_checkpoint *checkpoint) {
  if (!checkpoint)
    return;
  if (checkpoint->cache)
    checkpoint->destroy_cache(checkpoint->cache);
  for (shard *file = checkpoint->shards, *next; file; file = next) {
    next = file->next;
    sennit_close_shard(file);
  }
  json_decref(checkpoint->weight_map);
  free(checkpoint);
}

void sennit_checkpoint_set_progress(sennit_checkpoint *checkpoint, sennit_progress progress) {
  checkpoint->progress = progress;
}
