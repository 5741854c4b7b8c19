// Prints the progress of a long load on a terminal.
#include "progress.h"

#include "sennit/machine.h"

#include <inttypes.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

typedef struct progress_line {
  double next_update_seconds;
  bool is_shown;
} progress_line;

static void print_progress(void *argument, const char *name, int64_t completed_count,
                           int64_t expert_count) {
  progress_line *line = argument;
  if (sennit_seconds() < line->next_update_seconds)
    return;
  fprintf(stderr, CLEAR_LINE "loading %.50s: %" PRId64 " of %" PRId64, name, completed_count,
          expert_count);
  *line = (progress_line){sennit_seconds() + 0.1, true};
}

sennit_status load_with_progress(sennit_context *context, const sennit_program *program,
                                 const sennit_parameters *parameters, sennit_checkpoint *checkpoint,
                                 sennit_constants **constants) {
  progress_line line = {sennit_seconds() + 0.5};
  if (checkpoint && isatty(STDERR_FILENO))
    sennit_checkpoint_set_progress(checkpoint, (sennit_progress){print_progress, &line});
  const sennit_status status = sennit_program_load(context, program, parameters, constants);
  if (checkpoint)
    sennit_checkpoint_set_progress(checkpoint, (sennit_progress){0});
  if (line.is_shown)
    fputs(CLEAR_LINE, stderr);
  return status;
}
