// The steps of docs/sme2-guide.md. Each runs a part of the runtime, checks it against plain loops
// and prints what it did.
//
//   sme2-steps [STEP]
#include "gemm/planner.h"
#include "kernels/table.h"
#include "sennit/gemm.h"
#include "sennit/quantize.h"
#include "streaming.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_SIZE = 160, K_SIZE = 64 };

static sennit_context *context;
static int64_t vector_lanes; ///< V, the floats in a streaming vector.
/// Both operands are [row][k]. Their small integers are exact in every format here.
static float a[MAX_SIZE][K_SIZE], b[MAX_SIZE][K_SIZE], c[MAX_SIZE * MAX_SIZE];
static float lhs[K_SIZE * MAX_SIZE], rhs[K_SIZE * MAX_SIZE];

static void assert_condition(bool condition, const char *message) {
  if (!condition) {
    (void)fprintf(stderr, "sme2-steps: %s\n", message);
    exit(1);
  }
}

static void check_status(sennit_status status) {
  assert_condition(status == SENNIT_OK, sennit_context_error(context));
}

/// Checks some rows of `c`, whose columns are the rows of `b` from `first_column` on.
static void check_results(int64_t first_row, int64_t row_count, int64_t first_column,
                          int64_t column_count, int64_t k_size, float alpha) {
  for (int64_t i = first_row; i < first_row + row_count; ++i)
    for (int64_t j = 0; j < column_count; ++j) {
      float sum = 0;
      for (int64_t k = 0; k < k_size; ++k)
        sum += a[i][k] * b[first_column + j][k];
      assert_condition(c[i * column_count + j] == alpha * sum,
                       "a result differs from the reference");
    }
}

static void print_corner(const char *name, const float *values, int64_t stride) {
  for (int64_t i = 0; i < 3; ++i, values += stride)
    printf("%s %" PRId64 ": %3g %3g %3g %3g ...\n", name, i, values[0], values[1], values[2],
           values[3]);
}

static void run_outer_product(void) {
  for (int64_t i = 0; i < vector_lanes; ++i) {
    lhs[i] = (float)(i + 1);
    rhs[i] = (float)(10 * (i + 1));
  }
  compute_outer_product(lhs, rhs, c);
  for (int64_t i = 0; i < vector_lanes * vector_lanes; ++i)
    assert_condition(c[i] == lhs[i / vector_lanes] * rhs[i % vector_lanes],
                     "the outer product differs from the reference");
  printf("V = %" PRId64 ", so one FMOPA does %" PRId64 " multiply-adds\n", vector_lanes,
         vector_lanes * vector_lanes);
  print_corner("row", c, vector_lanes);
}

static void run_za_tile(void) {
  const int64_t nr = 2 * vector_lanes, k_iter_count = 8;
  for (int64_t k = 0; k < k_iter_count; ++k)
    for (int64_t lane = 0; lane < nr; ++lane) {
      lhs[k * nr + lane] = a[lane][k];
      rhs[k * nr + lane] = b[lane][k];
    }
  compute_tile(lhs, rhs, k_iter_count, c);
  check_results(0, nr, 0, nr, k_iter_count, 1);
  printf("a tile of %" PRId64 " x %" PRId64 " sums is right\n", nr, nr);
}

static void pack_panel(float (*matrix)[K_SIZE], int64_t lane_count, float *panel) {
  const char *row_pointers[MAX_SIZE];
  for (int64_t lane = 0; lane < lane_count; ++lane)
    row_pointers[lane] = (const char *)matrix[lane];
  sennit_sme2_transpose(row_pointers, lane_count, K_SIZE, (char *)panel, 2 * vector_lanes);
}

static void run_transpose(void) {
  const int64_t nr = 2 * vector_lanes, lane_count = 3;
  pack_panel(a, lane_count, lhs);
  for (int64_t i = 0; i < K_SIZE * nr; ++i)
    assert_condition(lhs[i] == (i % nr < lane_count ? a[i % nr][i / nr] : 0),
                     "a packed element is at the wrong index");
  print_corner("row ", a[0], K_SIZE);
  print_corner("step", lhs, nr);
}

static void run_edge_tile(void) {
  const int64_t nr = 2 * vector_lanes, row_count = vector_lanes + 1, column_count = nr - 3;
  pack_panel(a, row_count, lhs);
  pack_panel(b, column_count, rhs);
  for (int64_t i = 0; i <= row_count * column_count; ++i)
    c[i] = NAN;
  sennit_sme2_f32_dense.dense->multiply(&(sennit_dense_params){
      .lhs = sennit_make_panel_view((const char *)lhs, nr, 0, 4),
      .rhs = sennit_make_panel_view((const char *)rhs, nr, 0, 4),
      .row_count = row_count,
      .column_count = column_count,
      .k_iter_count = K_SIZE,
      .out = (char *)c,
      .out_row_bytes = column_count * 4,
      .alpha = {0.5},
  });
  check_results(0, row_count, 0, column_count, K_SIZE, 0.5f);
  // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a vector has at least four floats.
  assert_condition(isnan(c[row_count * column_count]), "the kernel wrote past the edge");
  printf("%" PRId64 " x %" PRId64 " sums are right, and nothing past them was written\n", row_count,
         column_count);
}

static void run_blocked_gemm(void) {
  enum { SIDE = 4096, ROWS = 70, COLUMNS = 75 };
  const sennit_dense_matmul large = {{{NULL, SIDE * 4, 4}, {NULL, 4, SIDE * 4}, SIDE, SIDE, SIDE},
                                     {sennit_row_major(NULL, SENNIT_F32, SIDE, SIDE)}};
  const sennit_gemm_plan plan = sennit_plan_strided_matmul(&context->settings, &large);
  printf("4096^3 runs on %s, in passes of %" PRId64 " steps\n", plan.kernel->name, plan.kc);
  printf("with %" PRId64 " KB of level 2 cache, a block has %" PRId64 " columns\n",
         context->settings.cpu.level2_bytes >> 10, plan.nc);

  const sennit_matrix first = sennit_row_major(a, SENNIT_F32, ROWS, K_SIZE);
  const sennit_matrix second = sennit_transposed(sennit_row_major(b, SENNIT_F32, COLUMNS, K_SIZE));
  const sennit_matrix out = sennit_row_major(c, SENNIT_F32, ROWS, COLUMNS);
  sennit_context_set_blocking(context, (sennit_blocking){1, 1, K_SIZE / 2});
  for (int threads = 1; threads <= 2; ++threads) {
    check_status(sennit_context_set_threads(context, threads));
    check_status(sennit_gemm(context, threads, &first, &second, 0, &out, NULL));
    check_results(0, ROWS, 0, COLUMNS, K_SIZE, (float)threads);
    printf("in the smallest blocks, %d x %d x %d is right on %d thread%s\n", ROWS, COLUMNS, K_SIZE,
           threads, threads > 1 ? "s" : "");
  }
  sennit_context_set_blocking(context, (sennit_blocking){0});
}

static void run_complex_gemm(void) {
  enum { SIDE = 20 };
  static double values[SIDE][SIDE][2], results[SIDE][SIDE][2];
  for (int i = 0; i < SIDE * SIDE * 2; ++i)
    values[i / 2 / SIDE][i / 2 % SIDE][i % 2] = a[i / 2 / SIDE][i % (2 * SIDE)];
  const sennit_matrix z = {values, SENNIT_F64, SIDE, SIDE, SIDE, 1, .is_complex = true};
  sennit_matrix adjoint = sennit_transposed(z), out = z;
  adjoint.conjugate = true;
  out.data = results;
  check_status(sennit_gemm(context, 1, &z, &adjoint, 0, &out, NULL));
  for (int i = 0; i < SIDE; ++i)
    for (int j = 0; j < SIDE; ++j) {
      double real = 0, imaginary = 0;
      for (int k = 0; k < SIDE; ++k) {
        real += values[i][k][0] * values[j][k][0] + values[i][k][1] * values[j][k][1];
        imaginary += values[i][k][1] * values[j][k][0] - values[i][k][0] * values[j][k][1];
      }
      assert_condition(results[i][j][0] == real && results[i][j][1] == imaginary,
                       "a complex result differs from the reference");
    }
  const sennit_settings *settings = &context->settings;
  printf("Z times its adjoint is right on %s\n",
         sennit_find_dense_kernel(settings->isa, &settings->cpu, SENNIT_F64, false)->name);
}

enum { EXPERTS = 3, EXPERT_COLUMNS = 40 };

/// The rows of `b`, as `expert_count` experts in MXFP4.
static sennit_operand make_mx_weights(int64_t expert_count) {
  static uint8_t codes[MAX_SIZE][K_SIZE / 2], scales[MAX_SIZE][K_SIZE / 32];
  const sennit_operand floats = {
      {SENNIT_F32}, expert_count, EXPERT_COLUMNS, K_SIZE, {b, K_SIZE, 1, EXPERT_COLUMNS * K_SIZE}};
  sennit_operand weights = floats;
  weights.format = sennit_mx_format(SENNIT_E2M1_PAIRS);
  weights.elements = (sennit_view){codes, K_SIZE / 2, 1, EXPERT_COLUMNS * K_SIZE / 2};
  weights.scales = (sennit_view){scales, K_SIZE / 32, 1, EXPERT_COLUMNS * K_SIZE / 32};
  check_status(sennit_quantize(context, &floats, SENNIT_SCALE_FLOOR, &weights));
  return weights;
}

/// Quantizes the first rows of `a` during packing, and returns the names of the kernels that ran.
static const char *multiply_mx(sennit_type type, int64_t row_count, sennit_indices counts) {
  const sennit_operand weights = make_mx_weights(counts.data ? counts.count : 1);
  const sennit_activations activations = {{{SENNIT_F32}, 1, row_count, K_SIZE, {a, K_SIZE, 1}},
                                          counts,
                                          .quantize = sennit_mx_format(type)};
  const sennit_result result = {c, SENNIT_F32, false, row_count, EXPERT_COLUMNS, EXPERT_COLUMNS, 1};
  int64_t op_count;
  sennit_context_set_profiling(context, true);
  sennit_enter_op(context, "step");
  check_status(sennit_matmul(context, &activations, &weights, &result));
  sennit_enter_op(context, NULL);
  return sennit_context_profile(context, &op_count)->kernel;
}

static void run_mx_matmul(void) {
  const sennit_type types[] = {SENNIT_E4M3, SENNIT_E2M1_PAIRS};
  for (int i = 0; i < 2; ++i) {
    const char *kernels = multiply_mx(types[i], 20, (sennit_indices){0});
    check_results(0, 20, 0, EXPERT_COLUMNS, K_SIZE, 1);
    printf("%s x MXFP4 is right on %s\n", i ? "MXFP4" : "MXFP8", kernels);
  }
}

static void run_grouped_matmul(void) {
  static const int32_t counts[EXPERTS] = {1, 0, 20};
  const char *kernels =
      multiply_mx(SENNIT_E4M3, 21, (sennit_indices){counts, SENNIT_I32, EXPERTS, 1});
  for (int64_t expert = 0, row = 0; expert < EXPERTS; row += counts[expert++])
    check_results(row, counts[expert], expert * EXPERT_COLUMNS, EXPERT_COLUMNS, K_SIZE, 1);
  printf("experts of 1, 0 and 20 rows are right on %s\n", kernels);
}

int main(int argc, char **argv) {
  static void (*const steps[])(void) = {run_outer_product, run_za_tile,       run_transpose,
                                        run_edge_tile,     run_blocked_gemm,  run_complex_gemm,
                                        run_mx_matmul,     run_grouped_matmul};
  enum { STEP_COUNT = sizeof steps / sizeof *steps };
  const int selected_step = argc > 1 && strlen(argv[1]) == 1 ? argv[1][0] - '0' : 0;
  assert_condition(argc == 1 || (argc == 2 && selected_step >= 1 && selected_step <= STEP_COUNT),
                   "the steps are 1 to 8");
  context = sennit_context_create();
  assert_condition(context, "cannot create a context");
  check_status(sennit_context_set_isa(context, "sme2"));
  vector_lanes = sennit_describe_machine(context).streaming_vector_bits / 32;
  for (int i = 0; i < MAX_SIZE * K_SIZE; ++i) {
    a[i / K_SIZE][i % K_SIZE] = (float)((i / K_SIZE * 4 + i % K_SIZE) % 9 - 4);
    b[i / K_SIZE][i % K_SIZE] = (float)(i * 3 % 7 - 3);
  }
  for (int step = 1; step <= STEP_COUNT; ++step)
    if (!selected_step || step == selected_step)
      steps[step - 1]();
  sennit_context_destroy(context);
}
