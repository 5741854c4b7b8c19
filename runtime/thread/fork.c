// Counts the forks that led to this process.
#include "thread/fork.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned generation;

static void increment_generation(void) { ++generation; }

/// Covers a library that is loaded after the fork. Linux sets PF_FORKNOEXEC in field 9 of
/// /proc/self/stat. Field 2 is a name in parentheses, which may contain any character.
static bool was_forked_without_exec(void) {
  enum { PF_FORKNOEXEC = 0x40 };
  char text[256] = "";
  FILE *file = fopen("/proc/self/stat", "re");
  if (!file)
    return false;
  const size_t length = fread(text, 1, sizeof text - 1, file);
  (void)fclose(file);
  const char *field = length ? strrchr(text, ')') : NULL;
  for (int index = 2; field && index < 9; ++index)
    field = strchr(field + 1, ' ');
  return field && strtoul(field, NULL, 10) & PF_FORKNOEXEC;
}

static void start_counting(void) {
  // Without the handler, a fork would go unnoticed, so assume one.
  generation += pthread_atfork(NULL, NULL, increment_generation) || was_forked_without_exec();
}

unsigned sennit_get_fork_generation(void) {
  (void)pthread_once(&once, start_counting);
  return generation;
}

/// Without /proc, only the forks that follow this are detected.
static __attribute__((constructor)) void start_on_load(void) { (void)sennit_get_fork_generation(); }
