// The table of commands, and their handlers.
#ifndef SENNIT_TOOL_TABLE_H
#define SENNIT_TOOL_TABLE_H

#include "support/command_line.h"

command_handler execute_run, execute_bench, execute_info;

/// Terminated by a row whose name is NULL.
extern const command commands[];

#endif
