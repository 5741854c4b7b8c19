// Compiles and links in a temporary directory, then replaces the output and its header together.
#include "compile.h"

#include "sennit/steps.h"
#include "support/conflicts.h"
#include "support/link.h"
#include "support/outputs.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

typedef struct output_names {
  const char *file_name;
  bool is_library;
  char header[PATH_MAX];
  char name[PATH_MAX + 8]; ///< The file's stem as a C identifier.
} output_names;

static sennit_status derive_output_names(sennit_context *context, const char *path,
                                         output_names *output) {
  const char *slash = strrchr(path, '/');
  output->file_name = slash ? slash + 1 : path;
  const char *extension = strrchr(output->file_name, '.');
  output->is_library =
      extension && (strcmp(extension, ".so") == 0 || strcmp(extension, ".dylib") == 0);
  if (!extension || (!output->is_library && strcmp(extension, ".o") != 0))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the output must end in .o, .so or .dylib, and '%s' does not", path);
  if (strlen(path) >= sizeof output->header)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "the output's path is too long");
  snprintf(output->header, sizeof output->header, "%.*s.h", (int)(extension - path), path);

  const bool is_valid_prefix =
      isalpha((unsigned char)*output->file_name) && strncmp(output->file_name, "sennit", 6) != 0;
  snprintf(output->name, sizeof output->name, "%s%.*s", is_valid_prefix ? "" : "model_",
           (int)(extension - output->file_name), output->file_name);
  for (char *character = output->name; *character; character++)
    if (!isalnum((unsigned char)*character))
      *character = '_';
  return SENNIT_OK;
}

// The user does not name the header, so only one that any version of Sennit wrote is replaced.
static sennit_status check_existing_header(sennit_context *context, const char *path) {
  static const char marker[] = "/* The interface of a compiled model, written by Sennit ";
  struct stat metadata;
  if (stat(path, &metadata) != 0 || !S_ISREG(metadata.st_mode))
    return SENNIT_OK;
  FILE *header = fopen(path, "rb");
  if (!header)
    return report_write_error(context, path);
  char prefix[sizeof marker];
  const bool is_generated = fgets(prefix, sizeof prefix, header) && strcmp(prefix, marker) == 0;
  fclose(header);
  if (is_generated)
    return SENNIT_OK;
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "the model's header would overwrite %s, which Sennit did not generate: "
                     "choose another name with -o, or move that file",
                     path);
}

static bool copy_file(FILE *stream, int index, const void *paths) {
  FILE *source = fopen(((const char *const *)paths)[index], "rb");
  if (!source)
    return false;
  char buffer[1 << 16];
  bool copied = true;
  while (copied && !feof(source)) {
    const size_t bytes = fread(buffer, 1, sizeof buffer, source);
    copied = !ferror(source) && fwrite(buffer, 1, bytes, stream) == bytes;
  }
  fclose(source);
  return copied;
}

static sennit_status build_model(sennit_context *context, const sennit_compile_options *source,
                                 const options *options, const workspace *files) {
  output_names output = {0};
  SENNIT_TRY(derive_output_names(context, options->destination, &output));
  const char *paths[] = {options->destination, output.header};
  SENNIT_TRY(check_output_conflicts(context, options, (path_list){paths, 2}));
  SENNIT_TRY(check_existing_header(context, output.header));
  linker linker;
  if (output.is_library)
    SENNIT_TRY(find_linker(context, options->target, &linker));
  const sennit_model_files model = {options->name ? options->name : output.name, options->target,
                                    files->object, files->header};
  SENNIT_TRY(sennit_compile_model(context, source, &model));
  if (output.is_library)
    SENNIT_TRY(link_library(context, &linker, files, output.file_name));
  const char *built_paths[] = {output.is_library ? files->library : files->object, files->header};
  return write_files(context, (path_list){paths, 2}, copy_file, built_paths);
}

sennit_status compile_to_file(sennit_context *context, const sennit_compile_options *source,
                              const options *options) {
  workspace files;
  SENNIT_TRY(create_workspace(context, &files));
  const sennit_status status = build_model(context, source, options, &files);
  pop_cleanup();
  return status;
}
