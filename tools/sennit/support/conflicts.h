// Detects outputs that would overwrite an input of the command or another output.
#ifndef SENNIT_TOOL_CONFLICTS_H
#define SENNIT_TOOL_CONFLICTS_H

#include "options.h"

/// Fails if one of `outputs` is a file that `options` names as an input, a file of its checkpoint,
/// or another of `outputs`.
sennit_status check_output_conflicts(sennit_context *context, const options *options,
                                     path_list outputs);

#endif
