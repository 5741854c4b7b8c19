// Times Sennit beside the system's BLAS on real hardware, and prints a Markdown table.
//
//   sme2-measure THREADS       0 for the default
#include "../problem.h"

#include "harness/timing.h"
#include "sennit/machine.h"
#include "sennit/matmul.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#define ACCELERATE_NEW_LAPACK
#include <Accelerate/Accelerate.h>
static const char baseline_name[] = "Accelerate";
#else
#include <cblas.h>
static const char baseline_name[] = "OpenBLAS";
#endif

enum { MAX_COPY_COUNT = 64, COLD_BYTES = 256 << 20, EXPERT_COUNT = 8 };

typedef struct shape {
  const char *name;
  int64_t columns;
  int64_t depth;
  bool is_cold; ///< Calls cycle through copies of the weights, so that those come from memory.
  int64_t counts[EXPERT_COUNT];
} shape;

typedef struct formats {
  const char *name;
  sennit_format activations;
  sennit_format quantize; ///< A block depth of 0 stands for a whole row.
  sennit_format weights;
  double tolerance; ///< What rounding Gaussian operands to these explains.
} formats;

/// Those of bench/sme2-compare, so that the model can be validated.
static const shape shapes[] = {
    {"256 × 256 × 256", 256, 256, false, {256}},
    {"1024 × 6144 × 4096", 6144, 4096, false, {1024}},
    {"256 × 2880 × 2880", 2880, 2880, true, {256}},
    {"8 experts × 1536 × 2048", 1536, 2048, true, {29, 61, 12, 37, 0, 45, 22, 50}},
    {"1 × 2880 × 2880", 2880, 2880, true, {1}},
};

#define MXFP4 {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 32}
#define MXFP8 {SENNIT_E4M3, SENNIT_E8M0, 1, 32}
static const formats all_formats[] = {
    {"f32", {SENNIT_F32}, {0}, {SENNIT_F32}, 1e-5},
    {"bf16", {SENNIT_BF16}, {0}, {SENNIT_BF16}, 0.01},
    {"MXFP8", {SENNIT_F32}, MXFP8, MXFP8, 0.06},
    {"bf16 × MXFP4", {SENNIT_BF16}, {0}, MXFP4, 0.2},
    {"int8 blocks × MXFP4", {SENNIT_F32}, {SENNIT_I8, SENNIT_F32, 1, 32}, MXFP4, 0.2},
    {"int8 rows × MXFP4", {SENNIT_F32}, {SENNIT_I8, SENNIT_F32, 1, 0}, MXFP4, 0.2},
};

typedef struct backend {
  void (*call)(const struct backend *backend, const problem *problem, void *weights);
  sennit_activations activations;
  void *copies[MAX_COPY_COUNT];
  int64_t copy_bytes;
  int copy_count;
  int next_copy;
} backend;

static void call_sennit(const backend *backend, const problem *problem, void *weights) {
  const sennit_result result = {problem->result,  SENNIT_F32,       false, problem->rows,
                                problem->columns, problem->columns, 1};
  check_status(problem->context,
               sennit_matmul_packed(problem->context, &backend->activations,
                                    (sennit_buffer){weights, backend->copy_bytes}, &result));
}

static void call_blas(const backend *backend, const problem *problem, void *weights) {
  const int columns = (int)problem->columns, depth = (int)problem->depth;
  for (int64_t expert = 0, row = 0; expert < problem->experts; row += problem->counts[expert++]) {
    const float *lhs = (const float *)backend->activations.operand.elements.data + row * depth;
    const float *rhs = (const float *)weights + expert * columns * depth;
    float *out = (float *)problem->result + row * columns;
    const int rows = (int)problem->counts[expert];
    if (rows == 1)
      cblas_sgemv(CblasRowMajor, CblasTrans, depth, columns, 1, rhs, columns, lhs, 1, 0, out, 1);
    else if (rows > 1)
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth, 1, lhs, depth,
                  rhs, columns, 0, out, columns);
  }
}

static void copy_weights(backend *backend, bool is_cold) {
  backend->copy_count = 1;
  for (; is_cold && backend->copy_count < MAX_COPY_COUNT &&
         backend->copy_count * backend->copy_bytes < COLD_BYTES;
       ++backend->copy_count)
    backend->copies[backend->copy_count] =
        memcpy(allocate(backend->copy_bytes), backend->copies[0], backend->copy_bytes);
}

static backend prepare_sennit(const problem *problem, const formats *formats) {
  backend created = {
      call_sennit,
      {make_operand(problem, problem->activations, formats->activations, 1, problem->rows),
       {problem->counts, SENNIT_I64, problem->experts, 1},
       .quantize = formats->quantize}};
  if (created.activations.quantize.scale && !created.activations.quantize.block_depth)
    created.activations.quantize.block_depth = problem->depth;
  const sennit_operand weights =
      make_operand(problem, problem->weights, formats->weights, problem->experts, problem->columns);
  check_status(problem->context,
               sennit_packed_weights_bytes(problem->context, &weights, &created.copy_bytes));
  created.copies[0] = allocate(created.copy_bytes);
  check_status(problem->context,
               sennit_pack_weights(problem->context, &weights,
                                   (sennit_buffer){created.copies[0], created.copy_bytes}));
  return created;
}

static backend prepare_blas(const problem *problem) {
  const int64_t bytes = problem->columns * problem->depth * (int64_t)sizeof(float);
  const float *weights = transpose_weights(problem);
  char *experts = allocate(problem->experts * bytes);
  for (int64_t expert = 0; expert < problem->experts; ++expert)
    memcpy(experts + expert * bytes, weights, bytes);
  const sennit_operand activations =
      make_operand(problem, problem->activations, (sennit_format){SENNIT_F32}, 1, problem->rows);
  return (backend){call_blas, {activations}, {experts}, problem->experts * bytes};
}

static void check_result(backend *backend, const problem *problem, double tolerance,
                         const char *name) {
  memset(problem->result, 0, problem->rows * problem->columns * sizeof(float));
  backend->call(backend, problem, backend->copies[0]);
  const double error = compute_result_error(problem);
  if (!(error <= tolerance))
    errx(1, "%s has a relative error of %g", name, error);
}

typedef struct measurement {
  const problem *problem;
  backend *backends[2];
} measurement;

static double time_batch(void *closure, int index, int64_t call_count) {
  const measurement *self = closure;
  backend *backend = self->backends[index];
  const double start = sennit_seconds();
  for (int64_t i = 0; i < call_count; ++i)
    backend->call(backend, self->problem,
                  backend->copies[backend->next_copy++ % backend->copy_count]);
  return sennit_seconds() - start;
}

static void measure_case(sennit_context *context, const shape *shape, const formats *formats) {
  problem problem = {context, shape->counts[1] ? EXPERT_COUNT : 1, .columns = shape->columns,
                     .depth = shape->depth};
  memcpy(problem.counts, shape->counts, sizeof shape->counts);
  make_data(&problem);
  backend sennit = prepare_sennit(&problem, formats), baseline = prepare_blas(&problem);
  copy_weights(&sennit, shape->is_cold);
  copy_weights(&baseline, shape->is_cold);
  check_result(&sennit, &problem, formats->tolerance, formats->name);
  check_result(&baseline, &problem, all_formats[0].tolerance, baseline_name);
  timing timings[2];
  run_benchmark(&(benchmark){2,
                             time_batch,
                             NULL,
                             &(measurement){&problem, {&sennit, &baseline}},
                             {.round_count = 7, .batch_seconds = 0.02}},
                timings);
  const sennit_format *lhs =
      formats->quantize.element ? &sennit.activations.quantize : &formats->activations;
  const double seconds = timings[0].seconds, baseline_seconds = timings[1].seconds;
  printf("| %s | %s | `%s` | %.1f | %.0f | %.1f | %.2f |\n", shape->name, formats->name,
         sennit_kernel_name(context, lhs, &formats->weights, shape->counts[0], shape->depth),
         seconds * 1e6, 2e-9 * (double)(problem.rows * problem.columns * problem.depth) / seconds,
         baseline_seconds * 1e6, baseline_seconds / seconds);
  fflush(stdout);
  free_allocations();
}

int main(int count, char **arguments) {
  const problem setup = {sennit_context_create()};
  if (count != 2 || !setup.context)
    errx(1, "usage: sme2-measure THREADS");
  check_status(setup.context,
               sennit_context_set_threads(setup.context, (int)strtol(arguments[1], NULL, 10)));
  const sennit_machine machine = sennit_describe_machine(setup.context);
  printf("Threads: %d. Features: %s. Streaming vectors: %d bits.\n\n",
         sennit_context_threads(setup.context), machine.features,
         (int)machine.streaming_vector_bits);
  printf("| M × N × K | formats | kernel | Sennit, µs | GOP/s | %s f32, µs | speed-up |\n"
         "|---|---|---|---|---|---|---|\n",
         baseline_name);
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; ++i)
    for (size_t j = 0; j < sizeof all_formats / sizeof *all_formats; ++j)
      measure_case(setup.context, &shapes[i], &all_formats[j]);
  sennit_context_destroy(setup.context);
  return 0;
}
