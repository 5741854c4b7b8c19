// Sets up a program's first call, and checks and writes its results.
#include "invocation.h"

#include "arguments.h"
#include "compare.h"
#include "outputs.h"
#include "progress.h"
#include "random.h"
#include "sennit/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct random_parameter {
  uint64_t seed;
  sennit_tensor tensor;
  struct random_parameter *next;
} random_parameter;

static sennit_status generate_parameter(sennit_context *context, void *source, const char *name,
                                        const sennit_signature *signature, sennit_tensor *tensor) {
  random_parameter **list = source;
  const uint64_t seed = hash_name(name);
  // `bench` loads a program many times, and should not time the generation of its parameters.
  for (const random_parameter *parameter = *list; parameter; parameter = parameter->next)
    if (parameter->seed == seed && parameter->tensor.type == tensor->type &&
        sennit_dense_bytes(&parameter->tensor) == sennit_dense_bytes(tensor)) {
      tensor->data = parameter->tensor.data;
      return SENNIT_OK;
    }
  SENNIT_TRY(sennit_allocate_dense(context, tensor));
  fill_random(tensor, signature, signature->limit.value, seed);
  random_parameter *parameter = allocate_array(1, sizeof *parameter);
  *parameter = (random_parameter){seed, *tensor, *list};
  *list = parameter;
  return SENNIT_OK;
}

static sennit_status report_missing_parameter(sennit_context *context, void *source,
                                              const char *name, const sennit_signature *signature,
                                              sennit_tensor *tensor) {
  (void)source, (void)signature;
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "the model needs the parameter '%s' (%s), but --params is missing: give a "
                     "checkpoint, or `--params random` for random values",
                     name, sennit_describe_dense(tensor).text);
}

static sennit_status check_option_count(const invocation *call, const char *option,
                                        path_list list) {
  const int64_t result_count = call->program->result_count;
  if (list.count != 0 && list.count != result_count)
    return sennit_fail(call->context, SENNIT_INVALID_ARGUMENT,
                       "@%s has %" PRId64 " result%s, but %s is given %d time%s",
                       call->program->name, result_count, result_count == 1 ? "" : "s", option,
                       list.count, list.count == 1 ? "" : "s");
  return SENNIT_OK;
}

sennit_status start_invocation(invocation *call, sennit_context *context, const options *options,
                               const sennit_program *program) {
  *call = (invocation){
      .context = context,
      .program = program,
      .parameters = {generate_parameter, &call->random_parameters},
      .arguments = allocate_array(program->argument_count, sizeof(sennit_tensor)),
      .results = allocate_array(program->result_count, sizeof(sennit_tensor)),
  };
  SENNIT_TRY(check_option_count(call, "--output", options->outputs));
  SENNIT_TRY(check_option_count(call, "--expect", options->expected));
  SENNIT_TRY(create_arguments(context, program, options->inputs, call->arguments));
  if (options->params) {
    SENNIT_TRY(sennit_checkpoint_open(context, options->params, &call->checkpoint));
    call->parameters = sennit_checkpoint_parameters(call->checkpoint);
  } else if (!options->random_params && has_input_file(options->inputs)) {
    call->parameters = (sennit_parameters){report_missing_parameter};
  }
  SENNIT_TRY(
      load_with_progress(context, program, &call->parameters, call->checkpoint, &call->constants));
  SENNIT_TRY(
      sennit_program_shapes(context, program, call->constants, call->arguments, call->results));
  for (int64_t i = 0; i < program->result_count; i++)
    SENNIT_TRY(sennit_allocate_dense(context, &call->results[i]));
  return sennit_program_call(context, program, call->constants, call->arguments, call->results);
}

sennit_status check_and_write_results(const invocation *call, const options *options) {
  if (call->random_parameters && !options->random_params)
    fputs("note: no --params, so the parameters are seeded random values\n", stderr);
  for (int i = 0; i < options->expected.count; i++)
    SENNIT_TRY(check_result(call->context, i, &call->results[i], options->expected.paths[i]));
  SENNIT_TRY(write_outputs(call->context, options->outputs, call->results));
  if (options->inputs.count < call->program->argument_count)
    fprintf(stderr, "note: no --input from argument %d on, so those are seeded random values\n",
            options->inputs.count);
  return SENNIT_OK;
}

void free_tensors(sennit_tensor *tensors, int64_t count) {
  for (int64_t i = 0; tensors && i < count; i++)
    sennit_free(tensors[i].data);
  free(tensors);
}

void destroy_invocation(invocation *call) {
  free_tensors(call->arguments, call->program->argument_count);
  free_tensors(call->results, call->program->result_count);
  sennit_constants_destroy(call->constants);
  sennit_checkpoint_close(call->checkpoint);
  for (random_parameter *parameter = call->random_parameters, *next; parameter; parameter = next) {
    next = parameter->next;
    sennit_free(parameter->tensor.data);
    free(parameter);
  }
}
