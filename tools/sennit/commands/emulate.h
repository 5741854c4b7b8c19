// Runs a command on SME2 under QEMU.
#ifndef SENNIT_TOOL_EMULATE_H
#define SENNIT_TOOL_EMULATE_H

#include "support/options.h"

#include "sennit/compiler.h"

/// The symbol by which the runner finds the model.
#define EMULATED_PROGRAM_SYMBOL "sennit_emulated_program"

/// Compiles the model, if there is one, into an arm64 shared library, and replaces this process
/// with QEMU running the same `arguments` in the runner. It returns only on failure.
sennit_status run_in_emulator(sennit_context *context, const sennit_compile_options *source,
                              int bits, char **arguments);

#endif
