// What the execution tests share: compiled models, tensors and checked calls.
#ifndef SENNIT_TEST_MODEL_H
#define SENNIT_TEST_MODEL_H

#include "sennit/compiler.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

typedef enum variant { MACRO_INSTR, CORE_OP, REFERENCE, VARIANT_COUNT } variant;

enum { MAX_TENSORS = 12 };

typedef struct model {
  sennit_context *context;
  sennit_jit *jit;
  const sennit_program *program;
  sennit_constants *constants;
  sennit_tensor results[MAX_TENSORS]; ///< Of the last call.
} model;

/// Models and tensors live until release_all, which every test has as its teardown.
int release_all(void **state);
#define TEST(function) cmocka_unit_test_teardown(function, release_all)

/// Compiles, but does not load. Returns a model without a program if that fails.
model *compile_model(sennit_compile_options options, variant pipeline_variant);

/// Asserts that the model compiled and loads.
model *load_model(model *compiled);

/// Compiles and loads a function of a file in Inputs/, or a text.
model *open_model(const char *file, const char *entry, variant pipeline_variant);
model *parse_model(const char *text, variant pipeline_variant);

/// Calls the model with results full of NaN. Asserts that the call leaves its arguments as they
/// were, whether or not it fails.
sennit_status try_call_model(model *model, const sennit_tensor *arguments);

/// Asserts that the call succeeds, and returns its first result.
sennit_tensor call_model(model *model, const sennit_tensor *arguments);

/// Asserts that the context's error contains `text`.
void assert_error(const model *model, const char *text);

/// Generates valid arguments from the program's signatures. The dynamic sizes that nothing
/// determines take the values of `sizes` in turn.
void generate_arguments(const sennit_program *program, const int64_t *sizes,
                        sennit_tensor *arguments);

/// Creates a tensor whose elements all have the same bits, or values.
sennit_tensor make_tensor_from_bits(sennit_type type, uint64_t bits, int64_t rank,
                                    const int64_t *shape);
sennit_tensor make_float_tensor(float value, int64_t rank, const int64_t *shape);
sennit_tensor make_tensor_from_list(sennit_type type, int64_t count, const void *values);

#define COUNTED(type, ...)                                                                         \
  sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]) { __VA_ARGS__ }
#define BIT_PATTERNS(type, bits, ...)                                                              \
  make_tensor_from_bits(type, bits, COUNTED(int64_t, __VA_ARGS__))
#define FLOATS(value, ...) make_float_tensor(value, COUNTED(int64_t, __VA_ARGS__))
#define INTEGER_LIST(...) make_tensor_from_list(SENNIT_I64, COUNTED(int64_t, __VA_ARGS__))
#define FLOAT_LIST(...) make_tensor_from_list(SENNIT_F32, COUNTED(float, __VA_ARGS__))

int64_t get_element_count(sennit_tensor tensor);

/// An element of a tensor of f64, f32, bf16 or f16.
double get_element(sennit_tensor tensor, int64_t index);

/// Asserts that `count` elements from `first` on are exactly `value`, which may be NaN.
void assert_elements(sennit_tensor tensor, int64_t first, int64_t count, double value);
void assert_all(sennit_tensor tensor, double value);
void assert_same_bits(sennit_tensor actual, sennit_tensor expected);

/// Asserts that the relative L2 error is at most `tolerance`.
void assert_close(sennit_tensor actual, sennit_tensor expected, double tolerance);

#endif
