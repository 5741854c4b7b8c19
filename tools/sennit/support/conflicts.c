// Compares files by device and inode, so that symbolic and hard links are detected too.
#include "conflicts.h"

#include "output_path.h"
#include "outputs.h"
#include "process.h"
#include "sennit/steps.h"

#include <dirent.h>
#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

typedef struct output_check {
  sennit_context *context;
  const char *path;
  const output_target *target;
} output_check;

// A terminal or /dev/null may be an input and an output at once.
static bool is_same_regular_file(const output_target *target, const struct stat *other) {
  return target->exists && S_ISREG(other->st_mode) && target->metadata.st_dev == other->st_dev &&
         target->metadata.st_ino == other->st_ino;
}

static sennit_status check_input(const output_check *check, const char *role, const char *path) {
  struct stat input;
  if (!path || stat(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &input) != 0 ||
      !is_same_regular_file(check->target, &input))
    return SENNIT_OK;
  return sennit_fail(check->context, SENNIT_INVALID_ARGUMENT,
                     "output %s would overwrite the %s %s: choose another output path", check->path,
                     role, path);
}

static sennit_status check_checkpoint_file(const output_check *check, const char *directory,
                                           const char *name) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  return check_input(check, "checkpoint file", path);
}

// An index may name shards in subdirectories. The checkpoint reader reports a malformed index.
static sennit_status check_indexed_shards(const output_check *check, const char *directory,
                                          const char *index_name) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", directory, index_name);
  json_t *index = json_load_file(path, 0, NULL), *shard;
  const char *tensor_name;
  sennit_status status = SENNIT_OK;
  json_object_foreach(json_object_get(index, "weight_map"), tensor_name, shard) {
    if (status == SENNIT_OK && json_is_string(shard))
      status = check_checkpoint_file(check, directory, json_string_value(shard));
  }
  json_decref(index);
  return status;
}

static bool matches_pattern(const char *name, const char *pattern) {
  return fnmatch(pattern, name, 0) == 0;
}

// Even a checkpoint named by one file extends to its siblings: configs, and parts of a split GGUF.
static sennit_status check_checkpoint(const output_check *check, const char *path) {
  struct stat checkpoint;
  if (!path || stat(path, &checkpoint) != 0)
    return SENNIT_OK;
  SENNIT_TRY(check_input(check, "checkpoint file", path));
  const char *slash = strrchr(path, '/'), *file_name = "";
  char directory[PATH_MAX];
  snprintf(directory, sizeof directory, "%s", path);
  if (!S_ISDIR(checkpoint.st_mode)) {
    file_name = slash ? slash + 1 : path;
    snprintf(directory, sizeof directory, "%.*s.", (int)(file_name - path), path);
  }
  DIR *entries = opendir(directory);
  if (!entries)
    return SENNIT_OK;
  sennit_status status = SENNIT_OK;
  for (const struct dirent *entry; status == SENNIT_OK && (entry = readdir(entries));) {
    const char *name = entry->d_name;
    const bool is_json = matches_pattern(name, "*.json");
    if (is_json || matches_pattern(name, "*.safetensors") || matches_pattern(name, "*.gguf"))
      status = check_checkpoint_file(check, directory, name);
    if (status == SENNIT_OK && is_json &&
        (matches_pattern(name, "*.index.json") || strcmp(name, file_name) == 0))
      status = check_indexed_shards(check, directory, name);
  }
  closedir(entries);
  return status;
}

static sennit_status check_all_inputs(const output_check *check, const options *options) {
  SENNIT_TRY(check_input(check, "model", options->model));
  SENNIT_TRY(check_input(check, "--schedule file", options->schedule));
  for (int i = 0; i < options->inputs.count; i++)
    if (!is_random_input(options->inputs.paths[i]))
      SENNIT_TRY(check_input(check, "--input file", options->inputs.paths[i]));
  for (int i = 0; i < options->expected.count; i++)
    SENNIT_TRY(check_input(check, "--expect file", options->expected.paths[i]));
  SENNIT_TRY(check_checkpoint(check, options->params));
  return check_checkpoint(check, options->checkpoint);
}

static bool outputs_conflict(const output_target *first, const output_target *second) {
  // Several results may follow each other on one stream.
  if (first->is_stream && second->is_stream)
    return false;
  return strcmp(first->path, second->path) == 0 ||
         (second->exists && is_same_regular_file(first, &second->metadata));
}

static sennit_status check_targets(sennit_context *context, const options *options,
                                   path_list outputs, output_target *targets) {
  for (int i = 0; i < outputs.count; i++) {
    if (!resolve_output_path(outputs.paths[i], &targets[i]))
      return report_write_error(context, outputs.paths[i]);
    if (targets[i].exists)
      SENNIT_TRY(
          check_all_inputs(&(output_check){context, outputs.paths[i], &targets[i]}, options));
    for (int j = 0; j < i; j++)
      if (outputs_conflict(&targets[j], &targets[i]))
        return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                           "outputs %d and %d would both be written to %s", j, i, outputs.paths[i]);
  }
  return SENNIT_OK;
}

sennit_status check_output_conflicts(sennit_context *context, const options *options,
                                     path_list outputs) {
  output_target *targets = allocate_array(outputs.count, sizeof *targets);
  const sennit_status status = check_targets(context, options, outputs, targets);
  free(targets);
  return status;
}
