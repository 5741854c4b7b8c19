// Loads and calls compiled programs, and holds their constants.
#include "pack/parameters.h"
#include "sennit/intrinsics.h"
#include "sennit/steps.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/// The memory of a parameter in its source, which may change or disappear after the load.
typedef struct parameter_range {
  const char *data;
  int64_t bytes;
  void *copy; ///< Owned by the constants. NULL until a kept tensor points into the range.
} parameter_range;

typedef struct load_state {
  const sennit_parameters *parameters;
  parameter_range *ranges;
  int64_t range_count;
} load_state;

struct sennit_constants {
  const sennit_program *program;
  load_state *load; ///< NULL after the load.
  sennit_tensor *tensors;
  int64_t tensor_count;
  void **allocations;
  int64_t allocation_count;
  int64_t bytes;
};

static sennit_status fail_out_of_memory(sennit_context *context) {
  return sennit_fail(context, SENNIT_OUT_OF_MEMORY, "out of memory");
}

static sennit_status compute_array_bytes(sennit_context *context, int64_t element_bytes,
                                         int64_t rank, const int64_t *shape, int64_t *bytes) {
  *bytes = element_bytes;
  for (int64_t i = 0; i < rank; ++i) {
    if (shape[i] < 0)
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "a tensor has the negative size %" PRId64, shape[i]);
    if (__builtin_mul_overflow(*bytes, shape[i], bytes))
      return sennit_fail(context, SENNIT_OUT_OF_MEMORY,
                         "a tensor with a size of %" PRId64 " is too large", shape[i]);
  }
  return SENNIT_OK;
}

sennit_status sennit_scratch_array(sennit_context *context, int64_t element_bytes, int64_t rank,
                                   const int64_t *shape, void **data) {
  int64_t bytes;
  SENNIT_TRY(compute_array_bytes(context, element_bytes, rank, shape, &bytes));
  *data = sennit_scratch_allocate(context, bytes);
  return *data ? SENNIT_OK : SENNIT_OUT_OF_MEMORY;
}

sennit_status sennit_constants_array(sennit_context *context, sennit_constants *constants,
                                     int64_t element_bytes, int64_t rank, const int64_t *shape,
                                     void **data) {
  int64_t bytes;
  SENNIT_TRY(compute_array_bytes(context, element_bytes, rank, shape, &bytes));
  void **allocations = (void **)realloc((void *)constants->allocations,
                                        (constants->allocation_count + 1) * sizeof *allocations);
  if (!allocations)
    return fail_out_of_memory(context);
  constants->allocations = allocations;
  *data = sennit_allocate(context, bytes);
  if (!*data)
    return SENNIT_OUT_OF_MEMORY;
  allocations[constants->allocation_count++] = *data;
  constants->bytes += bytes;
  return SENNIT_OK;
}

/// Of the ranges that contain `address`, returns the one that ends last, or NULL.
static parameter_range *find_range(const load_state *load, const void *address) {
  parameter_range *found = NULL;
  for (int64_t i = 0; i < load->range_count; ++i) {
    parameter_range *range = &load->ranges[i];
    if ((uintptr_t)address - (uintptr_t)range->data < (uintptr_t)range->bytes &&
        (!found || range->data + range->bytes > found->data + found->bytes))
      found = range;
  }
  return found;
}

/// Redirects `*data` to an owned copy if it points into a parameter. Copying here rather than at
/// the lookup avoids copying the parameters that only the load function reads.
static sennit_status detach_from_source(sennit_context *context, sennit_constants *constants,
                                        void **data) {
  parameter_range *range = find_range(constants->load, *data);
  if (!range)
    return SENNIT_OK;
  if (!range->copy) {
    const sennit_status status =
        sennit_constants_array(context, constants, 1, 1, &range->bytes, &range->copy);
    if (!range->copy)
      return status;
    memcpy(range->copy, range->data, range->bytes);
  }
  *data = (char *)range->copy + ((const char *)*data - range->data);
  return SENNIT_OK;
}

sennit_status sennit_constants_keep(sennit_context *context, sennit_constants *constants,
                                    const sennit_tensor *tensor) {
  sennit_tensor *tensors =
      realloc(constants->tensors, (constants->tensor_count + 1) * sizeof *tensors);
  if (!tensors)
    return fail_out_of_memory(context);
  constants->tensors = tensors;
  sennit_tensor *kept = &tensors[constants->tensor_count++];
  *kept = *tensor;
  return detach_from_source(context, constants, &kept->data);
}

const sennit_tensor *sennit_constants_tensors(const sennit_constants *constants) {
  return constants->tensors;
}

sennit_status sennit_constants_parameter(sennit_context *context, const sennit_constants *constants,
                                         const char *name, const sennit_signature *signature,
                                         void **data) {
  load_state *load = constants->load;
  SENNIT_TRY(sennit_find_parameter(context, load->parameters, name, signature, data));
  const sennit_tensor tensor = sennit_signature_tensor(signature);
  parameter_range range = {*data};
  SENNIT_TRY(compute_array_bytes(context, sennit_type_bytes(tensor.type), tensor.rank, tensor.shape,
                                 &range.bytes));
  parameter_range *ranges = realloc(load->ranges, (load->range_count + 1) * sizeof *ranges);
  if (!ranges)
    return fail_out_of_memory(context);
  load->ranges = ranges;
  ranges[load->range_count++] = range;
  return SENNIT_OK;
}

sennit_status sennit_constants_weights(sennit_context *context, const sennit_constants *constants,
                                       const sennit_named_weights *weights, sennit_buffer packed) {
  return sennit_load_weights(context, constants->load->parameters, weights, packed);
}

/// The state to restore after generated code: the scratch mark and the floating-point environment.
typedef struct call_frame {
  int64_t scratch_mark;
  fenv_t environment;
} call_frame;

static call_frame enter_frame(sennit_context *context) {
  call_frame saved = {.scratch_mark = sennit_scratch_mark(context)};
  fegetenv(&saved.environment);
  fesetenv(FE_DFL_ENV);
  return saved;
}

static sennit_status leave_frame(sennit_context *context, const call_frame *saved,
                                 sennit_status status) {
  sennit_enter_op(context, NULL);
  sennit_scratch_release(context, saved->scratch_mark);
  fesetenv(&saved->environment);
  return status;
}

sennit_status sennit_program_load(sennit_context *context, const sennit_program *program,
                                  const sennit_parameters *parameters,
                                  sennit_constants **constants) {
  *constants = NULL;
  SENNIT_TRY(sennit_require_intrinsics(context, program->intrinsics));
  sennit_constants *loaded = calloc(1, sizeof *loaded);
  if (!loaded)
    return fail_out_of_memory(context);
  loaded->program = program;
  if (program->load) {
    load_state load = {parameters};
    loaded->load = &load;
    const call_frame saved = enter_frame(context);
    const sennit_status status = leave_frame(context, &saved, program->load(context, loaded));
    loaded->load = NULL;
    free(load.ranges);
    if (status != SENNIT_OK) {
      sennit_constants_destroy(loaded);
      return status;
    }
  }
  *constants = loaded;
  return SENNIT_OK;
}

void sennit_constants_destroy(sennit_constants *constants) {
  if (!constants)
    return;
  for (int64_t i = 0; i < constants->allocation_count; ++i)
    sennit_free(constants->allocations[i]);
  free((void *)constants->allocations);
  free(constants->tensors);
  free(constants);
}

int64_t sennit_constants_bytes(const sennit_constants *constants) { return constants->bytes; }

static bool is_byte(sennit_type type) { return type == SENNIT_I8 || type == SENNIT_U8; }

/// An 8-bit integer may hold the bits of any one-byte type.
static bool is_compatible_type(sennit_type actual, sennit_type expected) {
  return actual == expected || ((is_byte(actual) || is_byte(expected)) &&
                                sennit_type_bytes(actual) == sennit_type_bytes(expected));
}

/// Checks that `tensor` has the type and the known sizes of `expected`, and has data if it needs
/// any.
static sennit_status check_tensor(sennit_context *context, const char *kind, int64_t index,
                                  const sennit_tensor *tensor, const sennit_tensor *expected) {
  if (!is_compatible_type(tensor->type, expected->type))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s %" PRId64 " must be %s, not %s", kind,
                       index, sennit_type_name(expected->type), sennit_type_name(tensor->type));
  if (tensor->rank != expected->rank)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "%s %" PRId64 " must have rank %" PRId64 ", not %" PRId64, kind, index,
                       expected->rank, tensor->rank);
  for (int64_t i = 0; i < expected->rank; ++i)
    if (expected->shape[i] != SENNIT_DYNAMIC && tensor->shape[i] != expected->shape[i])
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "dimension %" PRId64 " of %s %" PRId64 " must be %" PRId64
                         ", not %" PRId64,
                         i, kind, index, expected->shape[i], tensor->shape[i]);
  int64_t bytes;
  SENNIT_TRY(compute_array_bytes(context, sennit_type_bytes(tensor->type), tensor->rank,
                                 tensor->shape, &bytes));
  if (bytes > 0 && !tensor->data)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s %" PRId64 " has no data", kind, index);
  return SENNIT_OK;
}

sennit_status sennit_program_shapes(sennit_context *context, const sennit_program *program,
                                    const sennit_constants *constants,
                                    const sennit_tensor *arguments, sennit_tensor *results) {
  SENNIT_TRY(sennit_require_intrinsics(context, program->intrinsics));
  if (constants ? constants->program != program : program->load != NULL)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "'%s' needs the constants that sennit_program_load made for it",
                       program->name);
  for (int64_t i = 0; i < program->argument_count; ++i) {
    const sennit_tensor expected = sennit_signature_tensor(&program->arguments[i]);
    SENNIT_TRY(check_tensor(context, "argument", i, &arguments[i], &expected));
  }
  for (int64_t i = 0; i < program->result_count; ++i) {
    void *data = results[i].data;
    results[i] = sennit_signature_tensor(&program->results[i]);
    results[i].data = data;
  }
  if (program->shapes) {
    const call_frame saved = enter_frame(context);
    SENNIT_TRY(
        leave_frame(context, &saved, program->shapes(context, constants, arguments, results)));
  }
  for (int64_t i = 0; i < program->result_count; ++i) {
    int64_t bytes;
    SENNIT_TRY(compute_array_bytes(context, sennit_type_bytes(results[i].type), results[i].rank,
                                   results[i].shape, &bytes));
  }
  return SENNIT_OK;
}

/// The address after the last element of a tensor that has been checked.
static uintptr_t get_end_address(const sennit_tensor *tensor) {
  int64_t bytes = sennit_type_bytes(tensor->type);
  for (int64_t i = 0; i < tensor->rank; ++i)
    bytes *= tensor->shape[i];
  return (uintptr_t)tensor->data + (uintptr_t)bytes;
}

static bool tensors_overlap(const sennit_tensor *lhs, const sennit_tensor *rhs) {
  const uintptr_t max_start =
      (uintptr_t)lhs->data > (uintptr_t)rhs->data ? (uintptr_t)lhs->data : (uintptr_t)rhs->data;
  return max_start < get_end_address(lhs) && max_start < get_end_address(rhs);
}

static sennit_status check_no_overlap(sennit_context *context, const sennit_tensor *results,
                                      int64_t index, const char *kind, const sennit_tensor *others,
                                      int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    if (tensors_overlap(&results[index], &others[i]))
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "result %" PRId64 " overlaps %s %" PRId64, index, kind, i);
  return SENNIT_OK;
}

static sennit_status check_and_call(sennit_context *context, const sennit_program *program,
                                    const sennit_constants *constants,
                                    const sennit_tensor *arguments, const sennit_tensor *results) {
  const int64_t bytes = program->result_count * (int64_t)sizeof(sennit_tensor);
  sennit_tensor *expected = sennit_scratch_allocate(context, bytes);
  if (!expected)
    return SENNIT_OUT_OF_MEMORY;
  memset(expected, 0, bytes);
  SENNIT_TRY(sennit_program_shapes(context, program, constants, arguments, expected));
  for (int64_t i = 0; i < program->result_count; ++i) {
    SENNIT_TRY(check_tensor(context, "result", i, &results[i], &expected[i]));
    SENNIT_TRY(
        check_no_overlap(context, results, i, "argument", arguments, program->argument_count));
    SENNIT_TRY(check_no_overlap(context, results, i, "result", results, i));
  }
  return program->call(context, constants, arguments, results);
}

sennit_status sennit_program_call(sennit_context *context, const sennit_program *program,
                                  const sennit_constants *constants, const sennit_tensor *arguments,
                                  const sennit_tensor *results) {
  const call_frame saved = enter_frame(context);
  return leave_frame(context, &saved,
                     check_and_call(context, program, constants, arguments, results));
}
