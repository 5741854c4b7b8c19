// Sennit as a backend: a model from `sennit compile`, whose function is `matmul`.
#include "backend.h"

#include "sennit/program.h"

#include <dlfcn.h>
#include <string.h>

static const sennit_program *program;
static sennit_constants *constants;
static sennit_tensor arguments[2], result;
static sennit_operand weights;

static sennit_status find_weights(sennit_context *context, void *source, const char *name,
                                  const sennit_signature *signature, sennit_tensor *tensor) {
  (void)context;
  const problem *problem = source;
  if (!weights.elements.data) {
    const sennit_type type =
        signature->role == SENNIT_ROLE_ELEMENTS ? signature->holds : tensor->type;
    const bool is_mx = sennit_type_bytes(type) == 1 && type != SENNIT_I8;
    weights = make_operand(problem, problem->weights,
                           is_mx ? sennit_mx_format(type) : (sennit_format){type}, problem->experts,
                           problem->columns);
  }
  tensor->data = strcmp(name, "w") == 0 ? weights.elements.data : weights.scales.data;
  return SENNIT_OK;
}

static void run_backend(const problem *problem) {
  check_status(problem->context,
               sennit_program_call(problem->context, program, constants, arguments, &result));
}

backend *prepare_compiled(problem *problem, const char *library_path) {
  if (!strstr(library_path, ".so"))
    return NULL;
  void *library = dlopen(library_path, RTLD_NOW);
  program = library ? dlsym(library, "matmul_program") : NULL;
  if (!program)
    errx(1, "%s", dlerror());
  const sennit_type type = program->arguments[0].type;
  problem->is_integer = type == SENNIT_I8;
  make_data(problem);
  check_status(problem->context,
               sennit_program_load(problem->context, program,
                                   &(sennit_parameters){find_weights, problem}, &constants));
  const sennit_operand activations =
      make_operand(problem, problem->activations, (sennit_format){type}, 1, problem->rows);
  arguments[0] =
      (sennit_tensor){activations.elements.data, type, 2, {problem->rows, problem->depth}};
  arguments[1] = (sennit_tensor){problem->counts, SENNIT_I64, 1, {problem->experts}};
  check_status(problem->context,
               sennit_program_shapes(problem->context, program, constants, arguments, &result));
  result.data = problem->result;
  return run_backend;
}
