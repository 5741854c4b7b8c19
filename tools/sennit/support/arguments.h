// A program's arguments, from --input files or random.
#ifndef SENNIT_TOOL_ARGUMENTS_H
#define SENNIT_TOOL_ARGUMENTS_H

#include "options.h"

/// Whether any --input is a file. Then no argument or parameter is random unless requested.
bool has_input_file(path_list inputs);

/// Sets each of the zeroed `arguments`. The caller frees their data, even on failure.
sennit_status create_arguments(sennit_context *context, const sennit_program *program,
                               path_list inputs, sennit_tensor *arguments);

#endif
