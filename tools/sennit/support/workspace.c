// Creates and removes the temporary directory, and runs the linker.
#include "workspace.h"

#include "sennit/steps.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static void remove_workspace(const void *argument) {
  const workspace *files = argument;
  unlink(files->object);
  unlink(files->header);
  unlink(files->library);
  rmdir(files->directory);
}

sennit_status create_workspace(sennit_context *context, workspace *files) {
  const char *temporary = getenv("TMPDIR");
  snprintf(files->directory, sizeof files->directory, "%s/sennit-XXXXXX",
           temporary && *temporary ? temporary : "/tmp");
  set_interrupts_blocked(true);
  const int error = mkdtemp(files->directory) ? 0 : errno;
  snprintf(files->object, sizeof files->object, "%s/model.o", files->directory);
  snprintf(files->header, sizeof files->header, "%s/model.h", files->directory);
  snprintf(files->library, sizeof files->library, "%s/model.so", files->directory);
  files->removal = (cleanup){remove_workspace, files};
  if (!error)
    push_cleanup(&files->removal);
  set_interrupts_blocked(false);
  return error ? sennit_fail(context, SENNIT_IO_ERROR, "%s: %s", files->directory, strerror(error))
               : SENNIT_OK;
}

sennit_status run_linker(sennit_context *context, const char *const *command) {
  pid_t linker;
  const int error = posix_spawnp(&linker, *command, NULL, NULL, (char *const *)command, environ);
  if (error)
    return sennit_fail(context, SENNIT_IO_ERROR, "cannot run %s to link the model: %s", *command,
                       strerror(error));
  int status;
  if (waitpid(linker, &status, 0) < 0 || status != 0)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s could not link the model", *command);
  return SENNIT_OK;
}
