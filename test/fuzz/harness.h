// What the fuzz targets share: a context, and a directory for the files of one input.
#ifndef SENNIT_FUZZ_HARNESS_H
#define SENNIT_FUZZ_HARNESS_H

#include "sennit/files.h"

extern sennit_context *context;
extern char directory[];

/// Replaces the file `name`, or removes it if `size` is 0. The path is valid until the next call.
const char *write_file(const char *name, const uint8_t *data, size_t size);

/// Returns whether `status` is success. Aborts if a failure's message is empty or is more than a
/// line of text.
bool check_status(sennit_status status);

#endif
