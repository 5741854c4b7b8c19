// Each file is written beside its destination. Once all are complete, they are renamed.
#include "outputs.h"

#include "interrupts.h"
#include "output_path.h"
#include "process.h"
#include "sennit/files.h"
#include "sennit/steps.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct staged_output {
  output_target target;
  char temporary[2 * PATH_MAX + 16]; ///< Empty unless it exists.
  char backup[2 * PATH_MAX + 24];    ///< A second link to the old file; empty unless it exists.
} staged_output;

typedef struct file_source {
  file_writer *write;
  const void *contents;
} file_source;

// The functions that return a bool set errno when they fail.
static bool write_and_close(FILE *stream, file_source source, int index) {
  if (!stream)
    return false;
  const bool written = source.write(stream, index, source.contents);
  return fclose(stream) == 0 && written;
}

// A duplicate of a descriptor shares its offset and its O_APPEND flag.
static FILE *open_stream(const output_target *target) {
  if (target->descriptor < 0)
    return fopen(target->path, "ab");
  const int duplicate = dup(target->descriptor);
  return duplicate < 0 ? NULL : fdopen(duplicate, "wb");
}

static int create_temporary_file(staged_output *output) {
  set_interrupts_blocked(true);
  snprintf(output->temporary, sizeof output->temporary, "%.*s/.sennit-XXXXXX",
           (int)(strrchr(output->target.path, '/') - output->target.path), output->target.path);
  const int descriptor = mkstemp(output->temporary);
  if (descriptor < 0)
    *output->temporary = 0;
  set_interrupts_blocked(false);
  return descriptor;
}

static bool stage_output(const char *path, file_source source, int index, staged_output *output) {
  const output_target *target = &output->target;
  if (!resolve_output_path(path, &output->target))
    return false;
  if (target->is_stream)
    return true;
  if (target->exists && access(path, W_OK) != 0)
    return false;

  const int descriptor = create_temporary_file(output);
  if (descriptor < 0)
    return false;
  const mode_t mask = umask(0);
  umask(mask);
  fchmod(descriptor, target->exists ? target->metadata.st_mode & 0777 : 0666 & ~mask);
  return write_and_close(fdopen(descriptor, "wb"), source, index);
}

static bool commit_output(staged_output *output) {
  snprintf(output->backup, sizeof output->backup, "%s.old", output->temporary);
  if (link(output->target.path, output->backup) != 0)
    *output->backup = 0;
  if (rename(output->temporary, output->target.path) != 0)
    return false;
  *output->temporary = 0;
  return true;
}

/// The old file cannot be restored on a file system without hard links.
static void roll_back_output(staged_output *output) {
  if (!output->target.exists)
    unlink(output->target.path);
  else if (*output->backup)
    (void)rename(output->backup, output->target.path);
  // If that failed, the backup is the only copy.
  *output->backup = 0;
}

sennit_status report_write_error(sennit_context *context, const char *path) {
  return sennit_fail(context, SENNIT_IO_ERROR, "cannot write %s: %s",
                     strcmp(path, "-") == 0 ? "standard output" : path, strerror(errno));
}

static sennit_status stage_outputs(sennit_context *context, path_list outputs, file_source source,
                                   staged_output *staged) {
  for (int i = 0; i < outputs.count; i++) {
    if (!stage_output(outputs.paths[i], source, i, &staged[i]))
      return report_write_error(context, outputs.paths[i]);
  }
  // Streams can still fail, so they go before the renames.
  for (int i = 0; i < outputs.count; i++)
    if (staged[i].target.is_stream && !write_and_close(open_stream(&staged[i].target), source, i))
      return report_write_error(context, outputs.paths[i]);
  return SENNIT_OK;
}

static sennit_status commit_outputs(sennit_context *context, path_list outputs,
                                    staged_output *staged) {
  for (int i = 0; i < outputs.count; i++) {
    if (staged[i].target.is_stream || commit_output(&staged[i]))
      continue;
    const sennit_status status = report_write_error(context, outputs.paths[i]);
    while (i-- > 0)
      if (!staged[i].target.is_stream)
        roll_back_output(&staged[i]);
    return status;
  }
  return SENNIT_OK;
}

typedef struct staging {
  staged_output *outputs;
  int count;
} staging;

static void remove_temporaries(const void *argument) {
  const staging *staged = argument;
  for (int i = 0; i < staged->count; i++) {
    if (*staged->outputs[i].temporary)
      unlink(staged->outputs[i].temporary);
    if (*staged->outputs[i].backup)
      unlink(staged->outputs[i].backup);
  }
}

sennit_status write_files(sennit_context *context, path_list outputs, file_writer *writer,
                          const void *contents) {
  const staging staged = {allocate_array(outputs.count, sizeof(staged_output)), outputs.count};
  cleanup removal = {remove_temporaries, &staged};
  push_cleanup(&removal);
  sennit_status status =
      stage_outputs(context, outputs, (file_source){writer, contents}, staged.outputs);
  set_interrupts_blocked(true);
  if (status == SENNIT_OK)
    status = commit_outputs(context, outputs, staged.outputs);
  pop_cleanup();
  set_interrupts_blocked(false);
  free(staged.outputs);
  return status;
}

static bool write_result(FILE *stream, int index, const void *results) {
  return sennit_write_npy(stream, (const sennit_tensor *)results + index);
}

sennit_status write_outputs(sennit_context *context, path_list outputs,
                            const sennit_tensor *results) {
  return write_files(context, outputs, write_result, results);
}
