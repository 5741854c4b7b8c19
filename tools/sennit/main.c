// The `sennit` tool: compiles a model for this machine, into a file, or for the emulator.
#include "commands/compile.h"
#include "commands/emulate.h"
#include "commands/import.h"
#include "commands/table.h"
#include "sennit/steps.h"
#include "support/conflicts.h"
#include "support/process.h"

static sennit_status dispatch_command(sennit_context *context, const options *options,
                                      char **argv) {
  const sennit_compile_options source = {.path = options->model,
                                         .entry = options->entry,
                                         .reference = options->reference,
                                         .weights = options->weights,
                                         .schedule = options->schedule};
  if (options->model && !options->command->handler)
    return compile_to_file(context, &source, options);
  const char *destination = options->destination;
  SENNIT_TRY(check_output_conflicts(context, options,
                                    destination ? (path_list){&destination, 1} : options->outputs));
  if (options->checkpoint)
    return import_layer(context, options);
  if (options->emulated_bits)
    return run_in_emulator(context, &source, options->emulated_bits, argv + 1);

  SENNIT_TRY(configure_context(context, options));
  if (!options->model)
    return options->command->handler(context, options, NULL);
  sennit_jit *jit;
  SENNIT_TRY(sennit_jit_create(context, &source, &jit));
  const sennit_status status = options->command->handler(context, options, sennit_jit_program(jit));
  sennit_jit_destroy(jit);
  return status;
}

int main(int argc, char **argv) {
  options options = parse_options(commands, argc, argv);
  sennit_context *context = create_context();
  return finish_process(context, &options, dispatch_command(context, &options, argv));
}
