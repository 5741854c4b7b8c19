// Models in linalg and TOSA against the same ops as plain loops.
#include "model.h"
#include "sennit/machine.h"

/// The free sizes, in the order of their first use in the arguments.
static const int64_t size_lists[][4] = {{9, 70, 35, 13}, {1, 3, 1, 2}, {3, 0, 4, 5}, {0, 2, 3, 4}};

static double count_kernel_operations(model *compiled, const sennit_tensor *arguments) {
  sennit_context_set_profiling(compiled->context, true);
  call_model(compiled, arguments);
  int64_t count;
  const sennit_op_profile *ops = sennit_context_profile(compiled->context, &count);
  double operations = 0;
  for (int64_t i = 0; i < count; ++i)
    operations += ops[i].operations;
  return operations;
}

static void test_contractions_use_the_kernels(void **state) {
  // With the multiply-adds for the first list of sizes.
  const struct {
    const char *entry;
    int products;
    double tolerance;
  } cases[] = {
      {"matmul", 9 * 70 * 35, 1e-5},
      {"doubles", 9 * 70 * 35, 1e-14},
      {"matvec", 9 * 70, 1e-5},
      {"batches", 9 * 70 * 35 * 13, 1e-5},
      {"linear", 2 * 19 * 40 * 35, 1e-5},
      {"contract", 5 * 9 * 3 * 7 * 70, 1e-5},
      {"attention", 2 * 9 * 70 * 9 * 16, 1e-5},
      {"unsigned_by_signed", 9 * 70 * 35},
      {"zero_points", 9 * 70 * 35},
      {"wrapping", 9 * 70 * 35},
      {"scaling_extf", 9 * 96 * 21, 1e-5},
      {"scaling_by_column", 9 * 40 * 21, 1e-5},
      {"tosa_block_scaled", 2 * 9 * 64 * 20, 1e-5},
      {"tosa_network", (144 * 45 * 18) + (32 * 18 * 7), 1e-5},
      {"tosa_integers", 16 * 54 * 10},
      {"convolutions", 9 * ((110 * 27 * 20) + (88 * 120 * 6)), 1e-5},
      {"grouped_convolution", 2 * 3 * 49 * 36 * 5, 1e-5},
      {"one_window", 7 * 2 * 3 * 10, 1e-5},
      {"padded_windows", 9 * 9 * 26 * 171 * 18, 1e-5},
      {"overlapping_windows", 8 * 26 * ((9 * 45 * 7) + (27 * 4)), 1e-5},
      {"long_rows", 2 * 5 * 30 * 36 * 10, 1e-5},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    print_message("%s\n", cases[i].entry);
    model *pipeline = open_model("linalg.mlir", cases[i].entry, MACRO_INSTR);
    model *reference = open_model("linalg.mlir", cases[i].entry, REFERENCE);
    for (size_t j = 0; j < sizeof size_lists / sizeof *size_lists; ++j) {
      sennit_tensor arguments[MAX_TENSORS];
      generate_arguments(pipeline->program, size_lists[j], arguments);
      if (j == 0) {
        assert_int_equal(count_kernel_operations(pipeline, arguments), 2 * cases[i].products);
        assert_int_equal(count_kernel_operations(reference, arguments), 0);
      }
      if (cases[i].tolerance > 0)
        assert_close(call_model(pipeline, arguments), call_model(reference, arguments),
                     cases[i].tolerance);
      else
        assert_same_bits(call_model(pipeline, arguments), call_model(reference, arguments));
    }
    release_all(state);
  }
}

static void test_shape_mismatches_are_errors(void **state) {
  (void)state;
  model *matmul = open_model("linalg.mlir", "matmul", MACRO_INSTR);
  const sennit_tensor arguments[] = {FLOATS(1, 2, 3), FLOATS(1, 4, 5), FLOATS(0, 2, 5)};
  assert_int_equal(try_call_model(matmul, arguments), SENNIT_INVALID_ARGUMENT);
  assert_error(matmul,
               "linalg.mlir:4:8: 'linalg.matmul' op expected operand 1 of shape 3x5, got 4x5");
}

static sennit_tensor reshape_list(sennit_tensor list, int64_t rows, int64_t columns) {
  return (sennit_tensor){list.data, list.type, 2, {rows, columns}};
}

static void test_gathers_check_their_indices(void **state) {
  (void)state;
  model *gather = open_model("linalg.mlir", "gather", MACRO_INSTR);
  sennit_tensor arguments[] = {reshape_list(FLOAT_LIST(1, 2, 3, 4, 5, 6), 3, 2),
                               reshape_list(INTEGER_LIST(1, 0), 2, 1)};
  assert_same_bits(call_model(gather, arguments), FLOAT_LIST(3, 4, 1, 2));
  assert_same_bits(gather->results[1], FLOAT_LIST(2, 4, 6, 1, 3, 5));
  arguments[1] = reshape_list(INTEGER_LIST(2), 1, 1);
  assert_int_equal(try_call_model(gather, arguments), SENNIT_INVALID_ARGUMENT);
  assert_error(gather, "index 2 is out of bounds for size 2");
}

static void test_returned_slice_is_dense(void **state) {
  (void)state;
  const sennit_tensor arguments[] = {reshape_list(FLOAT_LIST(1, 2, 3, 4, 5, 6), 2, 3),
                                     make_tensor_from_bits(SENNIT_I64, 2, 0, NULL)};
  assert_same_bits(call_model(open_model("linalg.mlir", "first_columns", MACRO_INSTR), arguments),
                   FLOAT_LIST(1, 2, 4, 5));
}

/// Each block's largest weight is 7, which is exact in MXFP8 and saturates to 6 in MXFP4.
static void test_only_constant_weights_are_quantized(void **state) {
  (void)state;
  const char *text = "func.func @f(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {\n"
                     "  %w = arith.constant dense<[[7.0, 1.0], [1.0, 7.0]]> : tensor<2x2xf32>\n"
                     "  %zero = arith.constant dense<0.0> : tensor<2x2xf32>\n"
                     "  %0 = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)\n"
                     "         outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>\n"
                     "  %1 = linalg.matmul ins(%x, %x : tensor<2x2xf32>, tensor<2x2xf32>)\n"
                     "         outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>\n"
                     "  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>\n"
                     "}";
  const sennit_tensor x = FLOATS(7, 2, 2);
  const char *formats[] = {"mxfp4", "mxfp8"};
  for (int i = 0; i < 4; ++i) {
    model *compiled =
        load_model(compile_model((sennit_compile_options){.text = text, .weights = formats[i % 2]},
                                 i < 2 ? MACRO_INSTR : REFERENCE));
    assert_all(call_model(compiled, &x), i % 2 ? 56 : 49);
    assert_all(compiled->results[1], 98);
  }
  const model *unknown =
      compile_model((sennit_compile_options){.text = text, .weights = "int3"}, MACRO_INSTR);
  assert_null(unknown->program);
  assert_error(unknown, "mxfp4 or mxint8, not 'int3'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_contractions_use_the_kernels), TEST(test_shape_mismatches_are_errors),
      TEST(test_gathers_check_their_indices), TEST(test_returned_slice_is_dense),
      TEST(test_only_constant_weights_are_quantized)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
