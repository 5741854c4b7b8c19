// The arm64 half of --emulate. Usage: sennit-runner MODEL.so COMMAND [ARGUMENT]...
#include "commands/emulate.h"
#include "commands/table.h"
#include "sennit/steps.h"
#include "support/process.h"

#include <dlfcn.h>
#include <stdlib.h>

static sennit_status dispatch_command(sennit_context *context, const options *options,
                                      const char *library) {
  SENNIT_TRY(configure_context(context, options));
  const sennit_program *program = NULL;
  if (options->model) {
    void *model = dlopen(library, RTLD_NOW);
    program = model ? dlsym(model, EMULATED_PROGRAM_SYMBOL) : NULL;
    if (!program)
      return sennit_fail(context, SENNIT_IO_ERROR, "cannot load the compiled model: %s", dlerror());
  }
  return options->command->handler(context, options, program);
}

int main(int argc, char **argv) {
  options options = parse_options(commands, argc - 1, argv + 1);
  // SENNIT_ISA applies to the host.
  if (!options.isa)
    options.isa = "sme2";
  // QEMU cannot turn off the FP8 outer products, which an M4 lacks.
  setenv("SENNIT_DISABLE_FEATURES", "sme-f8f32", /*overwrite=*/false);
  sennit_context *context = create_context();
  return finish_process(context, &options, dispatch_command(context, &options, argv[1]));
}
