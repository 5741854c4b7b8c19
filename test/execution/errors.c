// Bad models and bad calls: each gets a status and a message that names the cause.
#include "model.h"

#include <string.h>

static void assert_fails(model *model, const sennit_tensor *arguments, const char *message) {
  assert_int_not_equal(try_call_model(model, arguments), SENNIT_OK);
  assert_error(model, message);
}

static void test_bad_counts(void **state) {
  (void)state;
  for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant) {
    model *experts = open_model("hfusion.mlir", "experts", pipeline_variant);
    sennit_tensor arguments[] = {FLOATS(1, 2, 8, 4), FLOATS(1, 5, 8), INTEGER_LIST(2, -3),
                                 FLOATS(0, 5, 4)};
    assert_fails(experts, arguments, "hfusion.mlir:53:8: counts[1] is -3, which is negative");
    arguments[2] = INTEGER_LIST(2, 4);
    assert_fails(experts, arguments,
                 "hfusion.mlir:53:8: counts[1] is 4, which brings their sum to 6, but there are "
                 "only 5 rows");
    arguments[2] = INTEGER_LIST(1, INT64_MAX);
    assert_fails(experts, arguments, "counts[1] is 9223372036854775807, which brings");
    arguments[2] = INTEGER_LIST(2, 3);
    assert_all(call_model(experts, arguments), 8);

    assert_fails(open_model("sennit.mlir", "gathered", pipeline_variant),
                 (sennit_tensor[]){FLOATS(1, 2, 32), FLOATS(1, 2, 1, 32), INTEGER_LIST(3, 1),
                                   INTEGER_LIST(0, 0, 2, 1)},
                 "gather[2] is 2, but there are 2 rows");
  }
}

static void test_shape_mismatches(void **state) {
  (void)state;
  for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant) {
    model *experts = open_model("hfusion.mlir", "experts", pipeline_variant);
    const sennit_tensor weights = FLOATS(1, 2, 8, 4);
    const sennit_tensor out = FLOATS(0, 5, 4);
    assert_fails(
        experts, (sennit_tensor[]){weights, FLOATS(1, 5, 7), INTEGER_LIST(2, 3), out},
        "hfusion.mlir:53:8: 'sennit.group_matmul' op expected rhs of shape 2x7x4, got 2x8x4");
    assert_fails(experts, (sennit_tensor[]){weights, FLOATS(1, 5, 8), INTEGER_LIST(5), out},
                 "expected counts of shape 2, got 1");
    assert_fails(experts, (sennit_tensor[]){weights, FLOATS(1, 6, 8), INTEGER_LIST(2, 3), out},
                 "expected outs of shape 6x4, got 5x4");
  }
  assert_fails(open_model("hfusion.mlir", "fp8", MACRO_INSTR),
               (sennit_tensor[]){BIT_PATTERNS(SENNIT_E4M3, 0, 2, 33),
                                 BIT_PATTERNS(SENNIT_E4M3, 0, 33, 4),
                                 BIT_PATTERNS(SENNIT_I8, 0, 2, 1), BIT_PATTERNS(SENNIT_I8, 0, 4, 2),
                                 FLOATS(0, 2, 4)},
               "expected lhs scales of shape 2x2, got 2x1");
  assert_fails(open_model("programs.mlir", "add", MACRO_INSTR),
               (sennit_tensor[]){FLOATS(1, 3), FLOATS(1, 4)},
               "expected operand 1 of shape 3, got 4");
}

static void test_trapping_values(void **state) {
  (void)state;
  model *divide = open_model("programs.mlir", "divide", MACRO_INSTR);
  assert_fails(divide, (sennit_tensor[]){INTEGER_LIST(1), INTEGER_LIST(0)}, "divides by zero");
  assert_fails(divide, (sennit_tensor[]){INTEGER_LIST(INT64_MIN), INTEGER_LIST(-1)}, "overflows");

  model *look_up = open_model("programs.mlir", "look_up", MACRO_INSTR);
  assert_fails(look_up, (sennit_tensor[]){FLOATS(1, 3), INTEGER_LIST(0, 1, -1, 2)},
               "'tensor.extract' op index -1 is out of bounds for size 3");
  assert_fails(look_up, (sennit_tensor[]){FLOATS(1, 3), INTEGER_LIST(0, 13, 1, 2)},
               "programs.mlir:84:5: 100%s {} unlucky");

  assert_fails(open_model("programs.mlir", "prefix", MACRO_INSTR),
               (sennit_tensor[]){FLOATS(1, 5), INTEGER_LIST(3)},
               "slice of 6 from 0 by 1 is out of bounds for size 5");
  model *sized = open_model("programs.mlir", "sized", MACRO_INSTR);
  assert_fails(sized, (sennit_tensor[]){INTEGER_LIST(-2)}, "negative size -2");
  assert_fails(sized, (sennit_tensor[]){INTEGER_LIST(INT64_MAX / 8)}, "too large");
}

static void test_invalid_tensors(void **state) {
  (void)state;
  model *add = open_model("programs.mlir", "add", MACRO_INSTR);
  const sennit_tensor three = FLOATS(1, 3);
  assert_fails(add, (sennit_tensor[]){three, INTEGER_LIST(1, 2, 3)},
               "argument 1 must be f32, not i64");
  assert_fails(add, (sennit_tensor[]){FLOATS(1, 3, 1), three},
               "argument 0 must have rank 1, not 2");
  assert_fails(open_model("programs.mlir", "look_up", MACRO_INSTR),
               (sennit_tensor[]){three, INTEGER_LIST(0)},
               "dimension 0 of argument 1 must be 4, not 1");

  const sennit_tensor arguments[] = {three, three};
  const sennit_tensor short_result = FLOATS(0, 2);
  assert_int_equal(
      sennit_program_call(add->context, add->program, add->constants, arguments, &short_result),
      SENNIT_INVALID_ARGUMENT);
  assert_error(add, "dimension 0 of result 0 must be 3, not 2");

  float memory[6] = {0};
  for (int start = 0; start <= 3; ++start) {
    const sennit_tensor inputs[] = {three, {memory, SENNIT_F32, 1, {3}}};
    const sennit_tensor result = {memory + start, SENNIT_F32, 1, {3}};
    assert_int_equal(
        sennit_program_call(add->context, add->program, add->constants, inputs, &result),
        start < 3 ? SENNIT_INVALID_ARGUMENT : SENNIT_OK);
  }
  assert_error(add, "result 0 overlaps argument 1");
}

static void assert_rejected(sennit_compile_options options, const char *message) {
  const model *rejected = compile_model(options, MACRO_INSTR);
  assert_null(rejected->program);
  assert_error(rejected, message);
}

static void test_bad_models(void **state) {
  (void)state;
  assert_rejected((sennit_compile_options){.path = INPUTS "missing.mlir"},
                  "missing.mlir: No such file");
  assert_rejected((sennit_compile_options){.path = INPUTS "hfusion.mlir"},
                  "several public functions; choose an entry from @mx, @grid");
  assert_rejected((sennit_compile_options){.path = INPUTS "hfusion.mlir", .entry = "other"},
                  "has no function @other");
  assert_rejected((sennit_compile_options){.path = "m.mlir", .text = ""},
                  "m.mlir has no public function");
  assert_rejected((sennit_compile_options){.path = "m.mlir", .text = "\n  %s"},
                  "m.mlir:2:4: error:");
  assert_rejected((sennit_compile_options){.path = "m.mlir",
                                           .text = "func.func @f() {\n  call @f() : () -> ()\n"
                                                   "  return\n}"},
                  "m.mlir:2:3: error: 'func.call' op cannot be lowered");
}

static void test_bad_targets(void **state) {
  (void)state;
  const model *any = open_model("programs.mlir", "add", MACRO_INSTR);
  const sennit_compile_options options = {.path = INPUTS "programs.mlir", .entry = "add"};
  assert_int_equal(
      sennit_compile_object(any->context, &options, "i686-linux-gnu", NULL, "unused.o"),
      SENNIT_INVALID_ARGUMENT);
  assert_error(any, "cannot compile for 'i686");
  assert_int_equal(sennit_compile_object(any->context, &options, NULL, NULL, "missing/add.o"),
                   SENNIT_IO_ERROR);
  assert_error(any, "missing/add.o");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_bad_counts),      TEST(test_shape_mismatches), TEST(test_trapping_values),
      TEST(test_invalid_tensors), TEST(test_bad_models),       TEST(test_bad_targets),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
