// Creates the tool's context, and turns a status into a message and an exit status.
#include "process.h"

#include "sennit/steps.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *require_memory(void *memory) {
  if (!memory) {
    fputs("sennit: out of memory\n", stderr);
    exit(EXIT_FAILURE);
  }
  return memory;
}

void *allocate_array(int64_t count, int64_t size) {
  return require_memory(calloc(count + 1, size));
}

sennit_context *create_context(void) { return require_memory(sennit_context_create()); }

sennit_status configure_context(sennit_context *context, const options *options) {
  SENNIT_TRY(sennit_context_set_isa(context, options->isa));
  return sennit_context_set_threads(context, options->threads);
}

int finish_process(sennit_context *context, options *options, sennit_status status) {
  if (fflush(stdout) != 0 && status == SENNIT_OK)
    status = sennit_fail(context, SENNIT_IO_ERROR, "standard output: %s", strerror(errno));
  if (status != SENNIT_OK) {
    const char *message = sennit_context_error(context);
    const size_t length = strlen(message);
    // Editors find a compiler's diagnostic by the file and line that it starts with.
    fprintf(stderr, "%s%s%s", strstr(message, ": error: ") ? "" : "sennit: ", message,
            length && message[length - 1] == '\n' ? "" : "\n");
  }
  sennit_context_destroy(context);
  free(options->inputs.paths);
  free(options->outputs.paths);
  free(options->expected.paths);
  return status == SENNIT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
