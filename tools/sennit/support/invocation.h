// A loaded program with its parameters, arguments and results: what `run` and `bench` share.
#ifndef SENNIT_TOOL_INVOCATION_H
#define SENNIT_TOOL_INVOCATION_H

#include "process.h"

#include "sennit/files.h"

typedef struct invocation {
  sennit_context *context;
  const sennit_program *program;
  sennit_checkpoint *checkpoint;
  struct random_parameter *random_parameters;
  sennit_parameters parameters;
  sennit_constants *constants;
  sennit_tensor *arguments, *results;
} invocation;

/// Loads the program, creates its arguments and calls it once. `call` must not move afterwards, and
/// must be destroyed even on failure.
sennit_status start_invocation(invocation *call, sennit_context *context, const options *options,
                               const sennit_program *program);

/// Checks the results against --expect, then writes them to --output.
sennit_status check_and_write_results(const invocation *call, const options *options);

void destroy_invocation(invocation *call);

/// Frees an array of tensors, which may be NULL, and their data.
void free_tensors(sennit_tensor *tensors, int64_t count);

#endif
