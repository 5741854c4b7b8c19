// Parses the command line against a table of commands.
#ifndef SENNIT_TOOL_COMMAND_LINE_H
#define SENNIT_TOOL_COMMAND_LINE_H

#include "options.h"

/// Called once the context is configured and the model, if the command takes one, is compiled.
typedef sennit_status command_handler(sennit_context *context, const options *options,
                                      const sennit_program *program);

typedef enum operand_kind { NO_OPERAND, MODEL, CHECKPOINT } operand_kind;

typedef struct command {
  const char *name;
  operand_kind operand;
  const char *option_keys; ///< One character for each option that it accepts.
  const char *summary;
  const char *example;      ///< The arguments after the command's name.
  command_handler *handler; ///< NULL for `compile` and `import`, which need the compiler.
} command;

/// `commands` is terminated by a row whose name is NULL. Exits with status 0 after --help or
/// --version, and with 2 after a usage error.
options parse_options(const command *commands, int argc, char **argv);

#endif
