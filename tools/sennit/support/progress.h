// Prints the progress of a long load on a terminal.
#ifndef SENNIT_TOOL_PROGRESS_H
#define SENNIT_TOOL_PROGRESS_H

#include "sennit/files.h"

/// sennit_program_load, which keeps a line on standard error up to date while it runs if that is a
/// terminal and the load takes over half a second. `checkpoint` may be NULL.
sennit_status load_with_progress(sennit_context *context, const sennit_program *program,
                                 const sennit_parameters *parameters, sennit_checkpoint *checkpoint,
                                 sennit_constants **constants);

#endif
