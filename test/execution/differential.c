// The pipeline against the reference, and the two map modes against each other, across formats.
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct format {
  const char *name;
  const char *element;
  const char *scale;
  bool has_factor;
} format;

static const format formats[] = {
    {"f32", "f32"},
    {"bf16", "bf16"},
    {"f16", "f16"},
    {"e4m3", "f8E4M3FN"},
    {"e4m3, e8m0, 1x32", "f8E4M3FN", "f8E8M0FNU"},
    {"e5m2, e8m0, 1x32", "f8E5M2", "ui8"},
    {"e5m2, e8m0, 8x16", "ui8", "i8"},
    {"e2m3, e8m0, 1x32", "f6E2M3FN", "i8"},
    {"e3m2, e8m0, 1x32", "f6E3M2FN", "i8"},
    {"e2m1, e8m0, 1x32", "f4E2M1FN", "i8"},
    {"e2m1_pairs, e8m0, 1x32", "i8", "i8"},
    {"e2m1_pairs, e4m3, 1x16", "ui8", "f8E4M3FN", true},
    {"int4_pairs, f16, 1x32", "i8", "f16"},
    {"mxint8, e8m0, 1x32", "i8", "i8"},
    {"i8, f32, 1x32", "i8", "f32"},
    {"e4m3, f32, 1x128", "f8E4M3FN", "f32"},
    {"e4m3, f32, 128x128", "f8E4M3FN", "f32", true},
};
enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

static const struct {
  const char *name;
  double tolerance;
} result_types[] = {{"f32", 1e-5}, {"bf16", 4e-3}, {"f32", 1e-5}, {"f16", 5e-4}, {"f64", 1e-5}};

/// The free sizes, in the order of their first use in the arguments: few rows, many rows, K = 0.
static const int64_t size_lists[][5] = {{1, 70, 3, 19, 5}, {45, 166, 4, 131, 37}, {6, 0, 2, 3, 4}};

/// An operand as function arguments, and as an op uses them.
typedef struct operand_text {
  char arguments[256];
  char use[256];
} operand_text;

static operand_text write_operand(const char *name, format format, const char *experts) {
  operand_text text;
  char scales[128] = "";
  char factor[128] = "";
  if (format.scale)
    snprintf(scales, sizeof scales, "%%%s_scales : tensor<%s?x?x%s>", name, experts, format.scale);
  if (format.has_factor)
    snprintf(factor, sizeof factor, "%%%s_factor : tensor<%sf32>", name, experts);
  snprintf(text.arguments, sizeof text.arguments, "%%%s : tensor<%s?x?x%s>%s%s%s%s", name, experts,
           format.element, *scales ? ", " : "", scales, *factor ? ", " : "", factor);
  snprintf(text.use, sizeof text.use, "<%s>(%%%s : tensor<%s?x?x%s>%s%s%s%s)", format.name, name,
           experts, format.element, *scales ? " scales " : "", scales, *factor ? " factor " : "",
           factor);
  return text;
}

static void compare_variants(model *const *models, double tolerance) {
  for (size_t i = 0; i < sizeof size_lists / sizeof *size_lists; ++i) {
    sennit_tensor arguments[MAX_TENSORS];
    generate_arguments(models[0]->program, size_lists[i], arguments);
    const sennit_tensor result = call_model(models[MACRO_INSTR], arguments);
    assert_same_bits(call_model(models[CORE_OP], arguments), result);
    assert_close(result, call_model(models[REFERENCE], arguments), tolerance);
  }
}

/// Each format is paired with another, as lhs and as rhs. The other choices rotate.
static void test_matmuls(void **state) {
  for (int i = 0; i < 2 * FORMAT_COUNT; ++i) {
    const bool grouped = i >= FORMAT_COUNT;
    const bool gathers = grouped && i % 3 != 0;
    const operand_text lhs = write_operand("lhs", formats[i % FORMAT_COUNT], "");
    const operand_text rhs = write_operand(
        "rhs", formats[((i * 5) + (grouped ? 7 : 0)) % FORMAT_COUNT], grouped ? "?x" : "");
    // Sums of products with MX scales can be beyond the range of f16.
    const int type = i % 5 == 3 && i > 3 ? 0 : i % 5;
    const char *result = result_types[type].name;
    const char *counts = grouped ? "%counts : tensor<?xi64>" : "";
    const char *gather = gathers ? "%gather : tensor<?xi32>" : "";
    char routing[128] = "";
    if (grouped)
      snprintf(routing, sizeof routing, gathers ? "counts(%s) gather(%s)" : "counts(%s)%s", counts,
               gather);
    char text[2048];
    snprintf(text, sizeof text,
             "!result = tensor<?x?x%s>\n"
             "func.func @f(%s, %s, %s%s%s%s%%init : !result) -> !result {\n"
             "  %%r = sennit.%s lhs%s rhs%s layout(%s) %s outs(%%init : !result) -> !result\n"
             "  return %%r : !result\n"
             "}",
             result, lhs.arguments, rhs.arguments, counts, grouped ? ", " : "", gather,
             gathers ? ", " : "", grouped ? "group_matmul" : "matmul_mx", lhs.use, rhs.use,
             i % 4 < 2 ? "nk" : "kn", routing);
    print_message("lhs%s rhs%s\n", lhs.use, rhs.use);
    model *const models[] = {parse_model(text, MACRO_INSTR), parse_model(text, CORE_OP),
                             parse_model(text, REFERENCE)};
    compare_variants(models, result_types[type].tolerance);
    release_all(state);
  }
}

static void test_multi_op_models(void **state) {
  (void)state;
  const char *entries[] = {"fake_quantized", "gated", "views", "batched"};
  for (size_t i = 0; i < sizeof entries / sizeof *entries; ++i) {
    print_message("%s\n", entries[i]);
    model *const models[] = {open_model("sennit.mlir", entries[i], MACRO_INSTR),
                             open_model("sennit.mlir", entries[i], CORE_OP),
                             open_model("sennit.mlir", entries[i], REFERENCE)};
    compare_variants(models, 1e-5);
  }
}

/// Puts zeros, ties, subnormals, huge values, infinity and NaN at the start of some rows.
static void add_edge_blocks(sennit_tensor source) {
  const float edges[] = {0, 0x1p-140F, 0x1.fp127F, INFINITY, NAN, 1.75F, 0x1.ep0F, 0x1.fcp0F, 6, 7};
  const int64_t depth = source.shape[source.rank - 1];
  for (size_t row = 0; row < sizeof edges / sizeof *edges; ++row)
    for (int k = 0; k < 32; ++k)
      ((float *)source.data)[(row * depth) + k] =
          edges[row] * (float)(32 - k) / 32 * (k % 2 ? -1 : 1);
}

static void test_conversions(void **state) {
  const char *rules[] = {"floor", "rceil", "even"};
  const char *floats[] = {"f32", "bf16", "f16"};
  for (int i = 0; i < FORMAT_COUNT; ++i) {
    const format format = formats[i];
    const bool has_rules = strstr(format.name, "e8m0, 1x");
    if (!has_rules && !strstr(format.name, "f32, 1x"))
      continue;
    for (int rule = 0; rule < (has_rules ? 3 : 1); ++rule) {
      char text[2048];
      snprintf(text, sizeof text,
               "!codes = tensor<2x?x?x%s>\n!scales = tensor<2x?x?x%s>\n!floats = tensor<2x?x?x%s>\n"
               "func.func @f(%%x : tensor<2x?x?xf32>) -> (!codes, !scales, !floats) {\n"
               "  %%q, %%s = sennit.quantize %%x to<%s> rule(%s)\n"
               "    : tensor<2x?x?xf32> -> !codes, !scales\n"
               "  %%d = sennit.dequantize from<%s>(%%q : !codes scales %%s : !scales) -> !floats\n"
               "  return %%q, %%s, %%d : !codes, !scales, !floats\n"
               "}",
               format.element, format.scale, floats[(i + rule) % 3], format.name, rules[rule],
               format.name);
      print_message("%s %s\n", format.name, rules[rule]);
      model *pipeline = parse_model(text, MACRO_INSTR);
      model *reference = parse_model(text, REFERENCE);
      sennit_tensor source;
      generate_arguments(pipeline->program, (int64_t[]){11, 150}, &source);
      add_edge_blocks(source);
      assert_same_bits(call_model(pipeline, &source), call_model(reference, &source));
      assert_same_bits(pipeline->results[1], reference->results[1]);
      for (int64_t j = 0; j < get_element_count(source); ++j)
        assert_elements(pipeline->results[2], j, 1, get_element(reference->results[2], j));
      release_all(state);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(test_matmuls), TEST(test_multi_op_models),
                                     TEST(test_conversions)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
