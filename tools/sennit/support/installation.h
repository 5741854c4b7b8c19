// Finds the files that are distributed with the tool, in its build tree or wherever it has been
// installed.
#ifndef SENNIT_TOOL_INSTALLATION_H
#define SENNIT_TOOL_INSTALLATION_H

#include "sennit/context.h"

#include <limits.h>

typedef struct installed_file {
  char path[PATH_MAX + 256];
} installed_file;

sennit_status find_library(sennit_context *context, const char *name, installed_file *file);

/// `name` is a path in the arm64 build, and `feature` names in the error message what needs it.
sennit_status find_arm64_file(sennit_context *context, const char *feature, const char *name,
                              installed_file *file);

/// Fails unless a file that `tools/dev` downloaded still exists.
sennit_status require_downloaded_file(sennit_context *context, const char *feature,
                                      const char *path);

#endif
