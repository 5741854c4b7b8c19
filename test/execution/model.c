// Compiles, calls and checks models for the execution tests.
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MODELS = 256, MAX_ALLOCATIONS = 1 << 14 };

static model models[MAX_MODELS];
static int model_count;
static void *allocations[MAX_ALLOCATIONS];
static int allocation_count;

int release_all(void **state) {
  (void)state;
  for (; model_count > 0; --model_count) {
    const model *last = &models[model_count - 1];
    sennit_constants_destroy(last->constants);
    sennit_context_destroy(last->context);
    sennit_jit_destroy(last->jit);
  }
  for (; allocation_count > 0; --allocation_count)
    free(allocations[allocation_count - 1]);
  return 0;
}

model *compile_model(sennit_compile_options options, variant pipeline_variant) {
  if (model_count >= MAX_MODELS)
    abort();
  model *compiled = &models[model_count++];
  *compiled = (model){.context = sennit_context_create()};
  options.core_op = pipeline_variant == CORE_OP;
  options.reference = pipeline_variant == REFERENCE;
  if (sennit_jit_create(compiled->context, &options, &compiled->jit) == SENNIT_OK)
    compiled->program = sennit_jit_program(compiled->jit);
  return compiled;
}

model *load_model(model *compiled) {
  if (!compiled->program ||
      sennit_program_load(compiled->context, compiled->program, NULL, &compiled->constants))
    fail_msg("%s", sennit_context_error(compiled->context));
  return compiled;
}

model *open_model(const char *file, const char *entry, variant pipeline_variant) {
  char path[4096];
  snprintf(path, sizeof path, "%s%s", INPUTS, file);
  return load_model(
      compile_model((sennit_compile_options){.path = path, .entry = entry}, pipeline_variant));
}

model *parse_model(const char *text, variant pipeline_variant) {
  return load_model(compile_model((sennit_compile_options){.path = "model.mlir", .text = text},
                                  pipeline_variant));
}

int64_t get_element_count(sennit_tensor tensor) {
  int64_t count = 1;
  for (int64_t i = 0; i < tensor.rank; ++i)
    count *= tensor.shape[i];
  return count;
}

static size_t get_tensor_bytes(sennit_tensor tensor) {
  return get_element_count(tensor) * sennit_type_bytes(tensor.type);
}

static void set_bits(sennit_tensor tensor, int64_t index, uint64_t bits) {
  const int64_t bytes = sennit_type_bytes(tensor.type);
  memcpy((char *)tensor.data + (index * bytes), &bits, bytes);
}

sennit_tensor make_tensor_from_bits(sennit_type type, uint64_t bits, int64_t rank,
                                    const int64_t *shape) {
  sennit_tensor tensor = {.type = type, .rank = rank};
  for (int64_t i = 0; i < rank; ++i)
    tensor.shape[i] = shape[i];
  if (allocation_count >= MAX_ALLOCATIONS)
    abort();
  tensor.data = allocations[allocation_count++] = malloc(get_tensor_bytes(tensor) + 1);
  for (int64_t i = 0; i < get_element_count(tensor); ++i)
    set_bits(tensor, i, bits);
  return tensor;
}

static uint32_t get_float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

sennit_tensor make_float_tensor(float value, int64_t rank, const int64_t *shape) {
  return make_tensor_from_bits(SENNIT_F32, get_float_bits(value), rank, shape);
}

sennit_tensor make_tensor_from_list(sennit_type type, int64_t count, const void *values) {
  const sennit_tensor tensor = make_tensor_from_bits(type, 0, 1, &count);
  memcpy(tensor.data, values, get_tensor_bytes(tensor));
  return tensor;
}

static sennit_tensor copy_tensor(sennit_tensor tensor) {
  tensor.data = make_tensor_from_list(tensor.type, get_element_count(tensor), tensor.data).data;
  return tensor;
}

sennit_status try_call_model(model *model, const sennit_tensor *arguments) {
  const sennit_program *program = model->program;
  sennit_tensor before[MAX_TENSORS];
  for (int64_t i = 0; i < program->argument_count; ++i)
    before[i] = copy_tensor(arguments[i]);

  sennit_status status =
      sennit_program_shapes(model->context, program, model->constants, arguments, model->results);
  if (status == SENNIT_OK) {
    for (sennit_tensor *result = model->results; result < model->results + program->result_count;
         ++result)
      *result = make_tensor_from_bits(result->type, UINT64_MAX, result->rank, result->shape);
    status =
        sennit_program_call(model->context, program, model->constants, arguments, model->results);
  }

  for (int64_t i = 0; i < program->argument_count; ++i)
    assert_same_bits(arguments[i], before[i]);
  return status;
}

sennit_tensor call_model(model *model, const sennit_tensor *arguments) {
  if (try_call_model(model, arguments) != SENNIT_OK)
    fail_msg("%s", sennit_context_error(model->context));
  return model->results[0];
}

void assert_error(const model *model, const char *text) {
  if (!strstr(sennit_context_error(model->context), text))
    fail_msg("expected \"%s\" in \"%s\"", text, sennit_context_error(model->context));
}

static uint64_t generate_random_below(uint64_t limit) {
  static uint64_t state = 1;
  state = (state * 6364136223846793005U) + 1442695040888963407U;
  return (state >> 24) % limit;
}

/// A finite value of moderate size.
static uint64_t generate_random_element(sennit_type type) {
  const uint64_t sign = generate_random_below(2);
  switch (type) {
  case SENNIT_F64:
    return sign << 63 | (0x3FDULL + generate_random_below(4)) << 52 |
           generate_random_below(1 << 20) << 32;
  case SENNIT_F32:
    return sign << 31 | (0x3E800000 + generate_random_below(1 << 25));
  case SENNIT_BF16:
    return sign << 15 | (0x3E80 + generate_random_below(1 << 9));
  case SENNIT_F16:
    return sign << 15 | (0x3400 + generate_random_below(1 << 12));
  case SENNIT_E4M3:
  case SENNIT_E5M2:
    return sign << 7 | generate_random_below(0x48);
  case SENNIT_E2M3:
  case SENNIT_E3M2:
    return generate_random_below(1 << 6);
  case SENNIT_E2M1:
    return generate_random_below(1 << 4);
  case SENNIT_E8M0:
    return 122 + generate_random_below(8);
  default:
    return generate_random_below(1 << 8);
  }
}

static int64_t evaluate_extent(sennit_extent extent, const sennit_tensor *arguments) {
  if (extent.argument < 0)
    return extent.value;
  const int64_t size = arguments[extent.argument].shape[extent.dimension];
  return size < 0 ? size : ((size * extent.multiplier) + extent.divisor - 1) / extent.divisor;
}

static void fill_randomly(const sennit_signature *signature, int64_t limit, sennit_tensor tensor) {
  const sennit_type type = signature->holds ? signature->holds : signature->type;
  for (int64_t i = 0; i < get_element_count(tensor); ++i) {
    uint64_t bits = generate_random_element(type);
    if (signature->role == SENNIT_ROLE_SCALES && type != SENNIT_E8M0)
      bits &= (1ULL << (8 * sennit_type_bytes(type) - 1)) - 1;
    if (signature->role == SENNIT_ROLE_INDICES)
      bits = generate_random_below(limit);
    if (signature->role == SENNIT_ROLE_COUNTS) {
      bits = generate_random_below(limit + 1);
      limit -= (int64_t)bits;
    }
    set_bits(tensor, i, bits);
  }
}

void generate_arguments(const sennit_program *program, const int64_t *sizes,
                        sennit_tensor *arguments) {
  const sennit_signature *signatures = program->arguments;
  for (int64_t i = 0; i < program->argument_count; ++i)
    for (int64_t j = 0; j < signatures[i].rank; ++j) {
      const sennit_extent extent = signatures[i].shape[j];
      arguments[i].shape[j] = extent.value < 0 && extent.argument < 0 ? *sizes++ : extent.value;
    }
  for (int64_t i = 0; i < program->argument_count; ++i) {
    for (int64_t j = 0; j < signatures[i].rank; ++j)
      if (arguments[i].shape[j] < 0)
        arguments[i].shape[j] = evaluate_extent(signatures[i].shape[j], arguments);
    arguments[i] =
        make_tensor_from_bits(signatures[i].type, 0, signatures[i].rank, arguments[i].shape);
  }
  for (int64_t i = 0; i < program->argument_count; ++i)
    fill_randomly(&signatures[i], evaluate_extent(signatures[i].limit, arguments), arguments[i]);
}

double get_element(sennit_tensor tensor, int64_t index) {
  switch (tensor.type) {
  case SENNIT_F64:
    return ((const double *)tensor.data)[index];
  case SENNIT_F16:
    return ((const _Float16 *)tensor.data)[index];
  case SENNIT_BF16: {
    const uint32_t bits = (uint32_t)((const uint16_t *)tensor.data)[index] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  default:
    assert_int_equal(tensor.type, SENNIT_F32);
    return ((const float *)tensor.data)[index];
  }
}

void assert_elements(sennit_tensor tensor, int64_t first, int64_t count, double value) {
  assert_true(first + count <= get_element_count(tensor));
  for (int64_t i = first; i < first + count; ++i) {
    const double actual = get_element(tensor, i);
    if (isnan(value) ? !isnan(actual) : actual != value)
      fail_msg("element %lld is %.9g, not %.9g", (long long)i, actual, value);
  }
}

void assert_all(sennit_tensor tensor, double value) {
  assert_true(get_element_count(tensor) > 0);
  assert_elements(tensor, 0, get_element_count(tensor), value);
}

void assert_same_bits(sennit_tensor actual, sennit_tensor expected) {
  assert_int_equal(get_tensor_bytes(actual), get_tensor_bytes(expected));
  assert_memory_equal(actual.data, expected.data, get_tensor_bytes(actual));
}

void assert_close(sennit_tensor actual, sennit_tensor expected, double tolerance) {
  assert_int_equal(get_element_count(actual), get_element_count(expected));
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < get_element_count(actual); ++i) {
    error = hypot(error, get_element(actual, i) - get_element(expected, i));
    norm = hypot(norm, get_element(expected, i));
  }
  if (!(error <= tolerance * norm))
    fail_msg("the relative error is %g", error / norm);
}
