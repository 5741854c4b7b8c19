// Reads the --input files, infers the shapes of the other arguments, and generates their values.
#include "arguments.h"

#include "process.h"
#include "random.h"
#include "sennit/files.h"
#include "sennit/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SIZE = 64 };

static bool matches_declared_type(const sennit_tensor *actual, const sennit_tensor *declared) {
  if (actual->type != declared->type || actual->rank != declared->rank)
    return false;
  for (int64_t axis = 0; axis < actual->rank; axis++)
    if (declared->shape[axis] != SENNIT_DYNAMIC && declared->shape[axis] != actual->shape[axis])
      return false;
  return true;
}

static sennit_status read_input(sennit_context *context, const sennit_program *program, int index,
                                const char *input, sennit_tensor *tensor) {
  const sennit_signature *signature = &program->arguments[index];
  sennit_tensor declared = sennit_signature_tensor(signature);
  declared.type = get_logical_type(signature);
  if (strcmp(input, "random") == 0)
    return SENNIT_OK;
  if (is_random_input(input)) {
    tensor->type = declared.type;
    if (!parse_shape(input + 7, tensor))
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "%s: not a shape such as random:512x2880", input);
  } else {
    SENNIT_TRY(sennit_read_npy(context, input, declared.type, tensor));
  }
  if (!matches_declared_type(tensor, &declared))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s is %s, but argument %d of @%s is %s",
                       input, sennit_describe_dense(tensor).text, index, program->name,
                       sennit_describe_dense(&declared).text);
  tensor->type = signature->type;
  return SENNIT_OK;
}

// ceil(size * multiplier / divisor), or on overflow a size that no allocation can have.
static int64_t rescale_size(int64_t size, int64_t multiplier, int64_t divisor) {
  if (__builtin_mul_overflow(size, multiplier, &size))
    return INT64_MAX;
  return size / divisor + (size % divisor != 0);
}

// A known size that is defined by an unknown one determines that one, recursively.
static void infer_source_size(const sennit_program *program, sennit_tensor *arguments,
                              const sennit_extent *extent, int64_t size) {
  if (extent->value != SENNIT_DYNAMIC || extent->argument < 0 || size == SENNIT_DYNAMIC)
    return;
  int64_t *source = &arguments[extent->argument].shape[extent->dimension];
  if (*source != SENNIT_DYNAMIC)
    return;
  *source = rescale_size(size, extent->divisor, extent->multiplier);
  infer_source_size(program, arguments,
                    &program->arguments[extent->argument].shape[extent->dimension], *source);
}

static int64_t evaluate_extent(const sennit_program *program, sennit_tensor *arguments,
                               const sennit_extent *extent);

static int64_t resolve_size(const sennit_program *program, sennit_tensor *arguments,
                            int64_t argument, int64_t axis) {
  int64_t *size = &arguments[argument].shape[axis];
  if (*size == SENNIT_DYNAMIC)
    *size = evaluate_extent(program, arguments, &program->arguments[argument].shape[axis]);
  if (*size == SENNIT_DYNAMIC)
    *size = DEFAULT_SIZE;
  return *size;
}

static int64_t evaluate_extent(const sennit_program *program, sennit_tensor *arguments,
                               const sennit_extent *extent) {
  if (extent->value != SENNIT_DYNAMIC || extent->argument < 0)
    return extent->value;
  return rescale_size(resolve_size(program, arguments, extent->argument, extent->dimension),
                      extent->multiplier, extent->divisor);
}

bool has_input_file(path_list inputs) {
  for (int i = 0; i < inputs.count; i++)
    if (!is_random_input(inputs.paths[i]))
      return true;
  return false;
}

static sennit_status report_missing_inputs(sennit_context *context, const sennit_program *program,
                                           int input_count) {
  // The list is truncated so that the remedy fits in the context's message.
  enum { MAX_LISTED = 8 };
  char list[MAX_LISTED * (sizeof(sennit_type_text) + 32)] = "";
  int64_t index = input_count;
  for (size_t length = 0; index < program->argument_count && index < input_count + MAX_LISTED;
       index++) {
    const sennit_tensor declared = sennit_signature_tensor(&program->arguments[index]);
    length += snprintf(list + length, sizeof list - length, "%sargument %" PRId64 " (%s)",
                       length ? ", " : "", index, sennit_describe_dense(&declared).text);
  }
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "@%s takes %" PRId64 " arguments, but --input is missing for %s%s: give each "
                     "a file, or `--input random` for random values",
                     program->name, program->argument_count, list,
                     index < program->argument_count ? " and all later ones" : "");
}

sennit_status create_arguments(sennit_context *context, const sennit_program *program,
                               path_list inputs, sennit_tensor *arguments) {
  const int64_t count = program->argument_count;
  if (inputs.count > count)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "@%s takes %" PRId64 " argument%s, but --input is given %d times",
                       program->name, count, count == 1 ? "" : "s", inputs.count);
  for (int64_t i = 0; i < count; i++)
    arguments[i] = sennit_signature_tensor(&program->arguments[i]);
  for (int i = 0; i < inputs.count; i++)
    SENNIT_TRY(read_input(context, program, i, inputs.paths[i], &arguments[i]));
  if (inputs.count < count && has_input_file(inputs))
    return report_missing_inputs(context, program, inputs.count);

  for (int64_t i = 0; i < count; i++)
    for (int64_t axis = 0; axis < arguments[i].rank; axis++)
      infer_source_size(program, arguments, &program->arguments[i].shape[axis],
                        arguments[i].shape[axis]);
  // All are allocated before any is filled, so that an oversized argument fails immediately.
  bool *is_generated = allocate_array(count, sizeof *is_generated);
  sennit_status status = SENNIT_OK;
  for (int64_t i = 0; i < count && status == SENNIT_OK; i++) {
    for (int64_t axis = 0; axis < arguments[i].rank; axis++)
      resolve_size(program, arguments, i, axis);
    is_generated[i] = !arguments[i].data;
    if (is_generated[i])
      status = sennit_allocate_dense(context, &arguments[i]);
  }
  for (int64_t i = 0; i < count && status == SENNIT_OK; i++) {
    const sennit_signature *signature = &program->arguments[i];
    const bool has_limit =
        signature->role == SENNIT_ROLE_COUNTS || signature->role == SENNIT_ROLE_INDICES;
    if (is_generated[i])
      fill_random(&arguments[i], signature,
                  has_limit ? evaluate_extent(program, arguments, &signature->limit) : 0, i);
  }
  free(is_generated);
  return status;
}
