// The host half of --emulate: cross-compiles and links the model, then executes QEMU.
#include "emulate.h"

#include "paths.h"
#include "sennit/steps.h"
#include "support/installation.h"
#include "support/process.h"
#include "support/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The library remains only as an open descriptor, so that no file is left however QEMU exits.
static sennit_status build_library(sennit_context *context, const sennit_compile_options *source,
                                   const workspace *files, int *descriptor) {
  SENNIT_TRY(sennit_compile_object(context, source, "aarch64-unknown-linux-gnu",
                                   EMULATED_PROGRAM_SYMBOL, files->object));
  // The runtime and libm stay undefined here: the runner exports them.
  SENNIT_TRY(run_linker(context, (const char *[]){LINKER_PATH, "-shared", "-o", files->library,
                                                  files->object, BUILTINS_PATH, NULL}));
  *descriptor = open(files->library, O_RDONLY);
  if (*descriptor < 0)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: %s", files->library, strerror(errno));
  return SENNIT_OK;
}

sennit_status run_in_emulator(sennit_context *context, const sennit_compile_options *source,
                              int bits, char **arguments) {
  installed_file runner;
  SENNIT_TRY(find_arm64_file(context, "--emulate", "bin/sennit-runner", &runner));
  SENNIT_TRY(require_downloaded_file(context, "--emulate", QEMU_PATH));
  // The runner's libraries are in the same download as this one.
  SENNIT_TRY(require_downloaded_file(context, "--emulate", BUILTINS_PATH));
  int descriptor = -1;
  if (source->path) {
    workspace files;
    SENNIT_TRY(create_workspace(context, &files));
    const sennit_status status = build_library(context, source, &files, &descriptor);
    pop_cleanup();
    SENNIT_TRY(status);
  }

  char cpu[sizeof QEMU_CPU + 16], library[32];
  snprintf(cpu, sizeof cpu, "%s%d", QEMU_CPU, bits / 8);
  snprintf(library, sizeof library, "/proc/self/fd/%d", descriptor);
  char *const prefix[] = {QEMU_PATH, "-cpu", cpu, runner.path, library};
  const int prefix_count = sizeof prefix / sizeof *prefix;
  int count = 0;
  while (arguments[count])
    count++;
  char **command = allocate_array(prefix_count + count + 1, sizeof *command);
  memcpy(command, prefix, sizeof prefix);
  memcpy(command + prefix_count, arguments, count * sizeof *command);
  execv(QEMU_PATH, command);
  free(command);
  return sennit_fail(context, SENNIT_IO_ERROR, "%s: %s", QEMU_PATH, strerror(errno));
}
