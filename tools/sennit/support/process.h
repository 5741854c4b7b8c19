// Setup and teardown of the tool's process.
#ifndef SENNIT_TOOL_PROCESS_H
#define SENNIT_TOOL_PROCESS_H

#include "options.h"

/// calloc that exits when memory runs out.
void *allocate_array(int64_t count, int64_t size);

/// Returns a context, or exits.
sennit_context *create_context(void);

/// Applies --isa and --threads.
sennit_status configure_context(sennit_context *context, const options *options);

/// Prints the error, if any, frees the context and the options, and returns the exit status.
int finish_process(sennit_context *context, options *options, sennit_status status);

#endif
