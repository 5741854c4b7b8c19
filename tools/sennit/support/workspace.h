// A temporary directory in which a model is compiled and linked.
#ifndef SENNIT_TOOL_WORKSPACE_H
#define SENNIT_TOOL_WORKSPACE_H

#include "interrupts.h"
#include "sennit/context.h"

#include <limits.h>

typedef struct workspace {
  char directory[PATH_MAX];
  char object[PATH_MAX + 16];
  char header[PATH_MAX + 16];
  char library[PATH_MAX + 16];
  cleanup removal;
} workspace;

/// The directory exists until pop_cleanup or an interrupt.
sennit_status create_workspace(sennit_context *context, workspace *files);

/// Runs a command that ends in NULL, with no shell, and waits for it.
sennit_status run_linker(sennit_context *context, const char *const *command);

#endif
