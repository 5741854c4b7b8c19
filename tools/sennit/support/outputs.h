// Writes a set of files atomically.
#ifndef SENNIT_TOOL_OUTPUTS_H
#define SENNIT_TOOL_OUTPUTS_H

#include "options.h"

#include <stdio.h>

/// Writes the file with the given index. On failure it returns false and sets errno.
typedef bool file_writer(FILE *stream, int index, const void *contents);

/// The path "-" is standard output.
sennit_status write_files(sennit_context *context, path_list outputs, file_writer *writer,
                          const void *contents);

/// Fails with a message that has `path` and the text of errno.
sennit_status report_write_error(sennit_context *context, const char *path);

/// Writes each result as a .npy file.
sennit_status write_outputs(sennit_context *context, path_list outputs,
                            const sennit_tensor *results);

#endif
