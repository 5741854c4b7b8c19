// The interface of a program: signatures, constants, parameters, results and objects.
#include "model.h"

#include "sennit/machine.h"
#include "sennit/steps.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void assert_extent(sennit_extent actual, sennit_extent expected) {
  assert_memory_equal(&actual, &expected, sizeof actual);
}

static void test_signatures(void **state) {
  (void)state;
  const sennit_program *fp8 = open_model("hfusion.mlir", "fp8", MACRO_INSTR)->program;
  assert_string_equal(fp8->name, "fp8");
  assert_int_equal(fp8->arguments[0].shape[1].argument, -1);
  assert_extent(fp8->arguments[1].shape[0], (sennit_extent){SENNIT_DYNAMIC, 0, 1, 1, 1});
  assert_extent(fp8->arguments[3].shape[1], (sennit_extent){SENNIT_DYNAMIC, 0, 1, 1, 32});
  assert_extent(fp8->results[0].shape[1], (sennit_extent){SENNIT_DYNAMIC, 1, 1, 1, 1});

  const sennit_program *grid = open_model("hfusion.mlir", "grid", MACRO_INSTR)->program;
  assert_int_equal(grid->arguments[3].type, SENNIT_U8);
  assert_int_equal(grid->arguments[3].role, SENNIT_ROLE_SCALES);
  assert_int_equal(grid->arguments[3].holds, SENNIT_E8M0);

  const sennit_program *group = open_model("hfusion.mlir", "group", MACRO_INSTR)->program;
  assert_int_equal(group->arguments[0].shape[0].value, 1);

  const sennit_program *gated = open_model("sennit.mlir", "gated", MACRO_INSTR)->program;
  assert_int_equal(gated->arguments[1].role, SENNIT_ROLE_ELEMENTS);
  assert_int_equal(gated->arguments[1].holds, SENNIT_E2M1_PAIRS);
  assert_int_equal(gated->arguments[4].role, SENNIT_ROLE_COUNTS);
  assert_extent(gated->arguments[4].limit, (sennit_extent){SENNIT_DYNAMIC, 5, 0, 1, 1});
  assert_int_equal(gated->arguments[5].role, SENNIT_ROLE_INDICES);
  assert_extent(gated->arguments[5].limit, (sennit_extent){SENNIT_DYNAMIC, 0, 0, 1, 1});
}

typedef struct source {
  sennit_tensor weight;
  sennit_tensor bias;
  int lookups;
} source;

static sennit_status find_parameter(sennit_context *context, void *opaque, const char *name,
                                    const sennit_signature *signature, sennit_tensor *tensor) {
  (void)context;
  source *from = opaque;
  ++from->lookups;
  const bool is_bias = strcmp(name, "bias") == 0;
  if (!is_bias)
    assert_string_equal(name, "weight \"%s\"");
  const sennit_tensor found = is_bias ? from->bias : from->weight;
  assert_int_equal(signature->type, found.type);
  assert_int_equal(get_element_count(*tensor), get_element_count(found));
  tensor->data = found.data;
  return SENNIT_OK;
}

static void test_parameters_are_packed_at_load(void **state) {
  (void)state;
  for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant) {
    model *layer = compile_model(
        (sennit_compile_options){.path = INPUTS "programs.mlir", .entry = "parameters"},
        pipeline_variant);
    assert_int_equal(sennit_program_load(layer->context, layer->program, NULL, &layer->constants),
                     SENNIT_INVALID_ARGUMENT);
    assert_error(layer, "needs the parameter '");
    const sennit_tensor input = FLOATS(1, 1, 32);
    assert_int_equal(try_call_model(layer, &input), SENNIT_INVALID_ARGUMENT);
    assert_error(layer, "needs the constants");

    source from = {FLOATS(3.1F, 2, 32), FLOAT_LIST(1, 2)};
    const sennit_parameters parameters = {find_parameter, &from};
    assert_int_equal(
        sennit_program_load(layer->context, layer->program, &parameters, &layer->constants),
        SENNIT_OK);
    assert_true(sennit_constants_bytes(layer->constants) > 0);
    memset(from.weight.data, 0, sizeof(float[2][32]));
    assert_same_bits(call_model(layer, &input), FLOAT_LIST(97, 98));
    assert_int_equal(from.lookups, 2);
  }
}

static void test_constants(void **state) {
  (void)state;
  for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant) {
    const sennit_tensor input = FLOATS(1, 1, 2);
    assert_same_bits(call_model(open_model("programs.mlir", "constants", pipeline_variant), &input),
                     FLOAT_LIST(94, 203));
  }
}

static void test_all_result_kinds(void **state) {
  (void)state;
  model *several = open_model("programs.mlir", "results", MACRO_INSTR);
  call_model(several, (sennit_tensor[]){FLOAT_LIST(1, 2, 3), make_float_tensor(10, 0, NULL)});
  assert_same_bits(several->results[0], FLOAT_LIST(1, 2, 3));
  assert_same_bits(several->results[1], FLOAT_LIST(1, 4, 9));
  assert_same_bits(several->results[2], FLOAT_LIST(1, 4, 9));
  assert_same_bits(several->results[3], FLOAT_LIST(5, 6));
  assert_all(several->results[4], 140);
  assert_same_bits(several->results[5], FLOAT_LIST(1, 2, 3, 5, 6));
}

static void test_ordinary_ops(void **state) {
  (void)state;
  assert_same_bits(call_model(open_model("programs.mlir", "prefix", MACRO_INSTR),
                              (sennit_tensor[]){FLOAT_LIST(1, 2, 3), INTEGER_LIST(1)}),
                   FLOAT_LIST(1, 2));
  assert_same_bits(call_model(open_model("programs.mlir", "look_up", MACRO_INSTR),
                              (sennit_tensor[]){FLOAT_LIST(7, 8, 9), INTEGER_LIST(2, 0, 0, 1)}),
                   FLOAT_LIST(9, 7, 7, 8));
  model *fibonacci = open_model("programs.mlir", "fibonacci", MACRO_INSTR);
  assert_same_bits(call_model(fibonacci, (sennit_tensor[]){FLOAT_LIST(1, 2)}), FLOAT_LIST(89, 178));
  assert_same_bits(fibonacci->results[1], FLOAT_LIST(231, 462));
  sennit_tensor bits = FLOAT_LIST(0.25F, 1, 4, 64);
  bits.type = SENNIT_I32;
  assert_same_bits(call_model(open_model("programs.mlir", "expanded", MACRO_INSTR), &bits),
                   FLOAT_LIST(0.25F, 1, 0.5F, 0.25F));
  const float first = 1 / (1 + expf(erff(1) - erff(-0.5F)));
  assert_close(call_model(open_model("programs.mlir", "softmax", MACRO_INSTR),
                          (sennit_tensor[]){FLOAT_LIST(-0.5F, 1)}),
               FLOAT_LIST(first, 1 - first), 1e-6);
}

/// A checksum of the addresses of the free scratch buffers.
static uintptr_t sum_free_addresses(sennit_context *context) {
  const int64_t mark = sennit_scratch_mark(context);
  uintptr_t sum = 0;
  for (int i = 0; i < 32; ++i)
    sum += (uintptr_t)sennit_scratch_allocate(context, 0);
  sennit_scratch_release(context, mark);
  return sum;
}

static void test_calls_neither_allocate_nor_leak(void **state) {
  (void)state;
  for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant) {
    model *experts = open_model("hfusion.mlir", "experts", pipeline_variant);
    const sennit_tensor good[] = {FLOATS(1, 2, 8, 4), FLOATS(1, 5, 8), INTEGER_LIST(2, 3),
                                  FLOATS(0, 5, 4)};
    const sennit_tensor bad[] = {good[0], good[1], INTEGER_LIST(2, 4), good[3]};
    uintptr_t settled = 0;
    for (int round = 0; round < 12; ++round) {
      assert_int_equal(try_call_model(experts, good), SENNIT_OK);
      assert_int_equal(try_call_model(experts, bad), SENNIT_INVALID_ARGUMENT);
      if (round == 8)
        settled = sum_free_addresses(experts->context);
    }
    assert_int_equal(sum_free_addresses(experts->context), settled);
  }
}

static void test_rounding_mode_is_ignored_and_kept(void **state) {
  (void)state;
  model *add = open_model("programs.mlir", "add", MACRO_INSTR);
  const sennit_tensor arguments[] = {FLOAT_LIST(1), FLOAT_LIST(0x1p-30F)};
  fesetround(FE_UPWARD);
  const sennit_tensor sum = call_model(add, arguments);
  const int mode = fegetround();
  fesetround(FE_TONEAREST);
  assert_int_equal(mode, FE_UPWARD);
  assert_all(sum, 1);
}

static void test_profile_names_each_op(void **state) {
  (void)state;
  model *mx = open_model("hfusion.mlir", "mx", MACRO_INSTR);
  sennit_tensor arguments[MAX_TENSORS];
  generate_arguments(mx->program, NULL, arguments);
  sennit_context_set_profiling(mx->context, true);
  call_model(mx, arguments);
  int64_t count;
  const sennit_op_profile *ops = sennit_context_profile(mx->context, &count);
  assert_int_equal(count, 1);
  assert_string_equal(ops->location, INPUTS "hfusion.mlir:5:8");
  assert_true(ops->operations == 2 * 4 * 64 * 16);
}

static void test_bom_and_crlf(void **state) {
  (void)state;
  model *root = parse_model("\xEF\xBB\xBF// caf\xC3\xA9\r\nfunc.func @sqrtf(%x: f32) -> f32 {\r\n"
                            "  %y = math.sqrt %x : f32\r\n  return %y : f32\r\n}",
                            MACRO_INSTR);
  assert_all(call_model(root, (sennit_tensor[]){make_float_tensor(4, 0, NULL)}), 2);
}

static void test_object_files(void **state) {
  (void)state;
  const struct {
    const char *triple;
    uint8_t machine;
  } targets[] = {{"x86_64-linux-gnu", 62}, {"aarch64-linux-gnu", 183}};
  const model *any = open_model("programs.mlir", "add", MACRO_INSTR);
  const sennit_compile_options options = {.path = INPUTS "sennit.mlir", .entry = "gated"};
  for (int i = 0; i < 2; ++i) {
    assert_int_equal(
        sennit_compile_object(any->context, &options, targets[i].triple, NULL, "gated.o"),
        SENNIT_OK);
    static uint8_t object[1 << 16];
    FILE *file = fopen("gated.o", "rb");
    const size_t bytes = file ? fread(object, 1, sizeof object, file) : 0;
    assert_true(file && fclose(file) == 0 && remove("gated.o") == 0);
    assert_memory_equal(object, "\177ELF", 4);
    assert_int_equal(object[18], targets[i].machine);
    assert_non_null(memmem(object, bytes, "gated_program", sizeof "gated_program"));
    const char *forbidden[] = {"malloc", "abort", "puts", "memrefCopy"};
    for (size_t j = 0; j < sizeof forbidden / sizeof *forbidden; ++j)
      assert_null(memmem(object, bytes, forbidden[j], strlen(forbidden[j]) + 1));
  }
}

/// Both `load` and `call` are split into chunks, which pass on sizes, buffers and a failure.
static void test_long_programs(void **state) {
  (void)state;
  enum { LAYERS = 24, TOTAL = 1 + (LAYERS * (LAYERS + 1) / 2) };
  char *text;
  size_t length;
  FILE *file = open_memstream(&text, &length);
  fputs("!rows = tensor<?x2xf32>\nfunc.func @f(%y0: !rows) -> !rows {\n", file);
  for (int i = 1; i <= LAYERS; ++i)
    fprintf(file,
            "  %%w%d = arith.constant dense<[[%d.0, 0.0], [0.0, %d.0]]> : tensor<2x2xf32>\n"
            "  %%y%d = linalg.matmul ins(%%y0, %%w%d : !rows, tensor<2x2xf32>)\n"
            "      outs(%%y%d : !rows) -> !rows\n",
            i, i, i, i, i, i - 1);
  fprintf(file,
          "  %%c0 = arith.constant 0 : index\n  %%zero = arith.constant 0.0 : f32\n"
          "  %%first = tensor.extract %%y%d[%%c0, %%c0] : !rows\n"
          "  %%positive = arith.cmpf ogt, %%first, %%zero : f32\n"
          "  cf.assert %%positive, \"not positive\"\n  return %%y%d : !rows\n}\n",
          LAYERS, LAYERS);
  fclose(file);
  for (variant pipeline_variant = 0; pipeline_variant < VARIANT_COUNT; ++pipeline_variant) {
    model *layers = parse_model(text, pipeline_variant);
    const sennit_tensor negative = FLOATS(-1, 3, 2), positive = FLOATS(2, 19, 2);
    assert_int_equal(try_call_model(layers, &negative), SENNIT_INVALID_ARGUMENT);
    assert_error(layers, "not positive");
    assert_all(call_model(layers, &positive), 2 * TOTAL);
  }
  free(text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_signatures),
      TEST(test_parameters_are_packed_at_load),
      TEST(test_constants),
      TEST(test_all_result_kinds),
      TEST(test_ordinary_ops),
      TEST(test_calls_neither_allocate_nor_leak),
      TEST(test_rounding_mode_is_ignored_and_kept),
      TEST(test_profile_names_each_op),
      TEST(test_bom_and_crlf),
      TEST(test_object_files),
      TEST(test_long_programs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
