// Removes temporary files when a signal ends the process.
#ifndef SENNIT_TOOL_INTERRUPTS_H
#define SENNIT_TOOL_INTERRUPTS_H

#include <stdbool.h>

/// `run` may only make calls that are safe in a signal handler.
typedef struct cleanup {
  void (*run)(const void *argument);
  const void *argument;
  const struct cleanup *outer;
} cleanup;

/// Registers `entry` to run before a signal ends the process. Only the main thread may call these.
void push_cleanup(cleanup *entry);

/// Runs and unregisters the most recently pushed cleanup.
void pop_cleanup(void);

/// Defers interrupts during steps that must be atomic.
void set_interrupts_blocked(bool blocked);

#endif
