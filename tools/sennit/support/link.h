// Links a compiled model and the static runtime into a shared library.
#ifndef SENNIT_TOOL_LINK_H
#define SENNIT_TOOL_LINK_H

#include "installation.h"
#include "workspace.h"

typedef struct linker {
  bool is_native; ///< Otherwise it links for arm64 Linux.
  installed_file runtime, readers;
} linker;

/// Fails unless this installation can link for `triple`, where NULL is this machine's.
sennit_status find_linker(sennit_context *context, const char *triple, linker *result);

/// Links the workspace's object into its library, which programs will look for as `file_name`.
sennit_status link_library(sennit_context *context, const linker *linker, const workspace *files,
                           const char *file_name);

#endif
