// sennit-compare matmul: compiled matmuls with cold weights, for lists of formats and shapes.
#include "backends/sennit_backends.h"
#include "harness/command_line.h"
#include "harness/comparison.h"
#include "harness/matmul_checker.h"
#include "harness/operands.h"
#include "sennit/files.h"
#include "suites/suites.h"
#include "support/process.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static void print_usage(FILE *stream) {
  fputs("usage: sennit-compare [SUITE] [OPTION]...\n"
        "The suites are matmul (the default), quantized, cliffs, moe, blas, linalg and schedules,\n"
        "each with a --help of its own. Lists are separated by commas. The options of matmul:\n"
        "  --formats W:A,...  formats of the weights and the activations (mxfp8:mxfp8)\n"
        "  --shapes NxK,...   (4096x4096)\n"
        "  --rows M,...       (1,512)\n"
        "  --threads T,...    (1,2)\n"
        "  --peers NAME,...   the baselines: `none`, or some of sennit-unpacked, onednn-bf16,\n"
        "                     onednn-f32, pytorch, ik_llama, and ggml or ggml-avx2 (all built)\n"
        "  --weights W.npy    quantize this f32 [N,K] array instead of Gaussian weights\n"
        "  --isa NAME         for Sennit; avx2 also replaces ggml by ggml-avx2\n"
        "  --rounds R         how often each backend runs (5)\n"
        "  --json FILE        also write the results there\n"
        "int8 activations are f32 values that Sennit quantizes in each call. Formats:\n ",
        stream);
  list_formats(stream);
  fputc('\n', stream);
}

typedef struct matmul_suite {
  list rows, threads, baselines;
  int round_count;
  sennit_tensor given_weights;
  comparison comparison; ///< Sennit is the first backend.
  expected_samples expected;
  json_t *results;
} matmul_suite;

/// Prints a table, and returns the same as a JSON object.
static json_t *report_case(const comparison *comparison, const problem *problem,
                           const char *formats) {
  const machine_limits *limits = &comparison->limits;
  const sennit_op_profile *profile = get_matmul_profile(comparison->instances[0].state);
  const double operations = 2.0 * problem->m * problem->n * problem->k;
  const double weight_bytes = (double)get_stored_bytes(&problem->weights);
  const double sennit_time = comparison->instances[0].timing.seconds;
  const double roofline = compute_min_seconds(limits, profile) / sennit_time;
  const double dram_share = weight_bytes / sennit_time / limits->bandwidth;
  print_limits(limits);
  printf("sennit     %.0f%% of the roofline, weights at %.0f%% of DRAM bandwidth\n", 100 * roofline,
         100 * dram_share);
  printf("  %-15s %9s %8s %9s %8s  %s\n", "", "ms", "GOP/s", "/ sennit", "error", "method");
  json_t *times = json_object();
  for (int i = 0; i < comparison->count; i++) {
    const backend_instance *instance = &comparison->instances[i];
    if (!instance->state)
      continue;
    const double seconds = instance->timing.seconds;
    printf("  %-15s %9.3f %8.1f %8.2fx %8.1e  %s\n", instance->name, seconds * 1e3,
           operations / seconds / 1e9, seconds / sennit_time, instance->max_error,
           instance->method);
    json_object_set_new(times, instance->name,
                        json_pack("{s:f, s:I, s:f, s:s}", "seconds", seconds, "calls",
                                  (json_int_t)instance->timing.sample_count, "error",
                                  instance->max_error, "method", instance->method));
  }
  return json_pack("{s:I, s:I, s:I, s:i, s:s, s:s, s:f, s:f, s:f, s:f, s:o, s:s}", "m",
                   (json_int_t)problem->m, "n", (json_int_t)problem->n, "k", (json_int_t)problem->k,
                   "threads", problem->thread_count, "isa", sennit_context_isa(problem->context),
                   "arithmetic", sennit_type_name(profile->arithmetic), "peak",
                   limits->peak[profile->arithmetic], "bandwidth", limits->bandwidth, "roofline",
                   roofline, "dram_share", dram_share, "backends", times, "formats", formats);
}

static void compare_row_count(matmul_suite *suite, problem *problem, const char *formats) {
  problem->activations =
      make_matrix(problem, problem->activations.operand.format, problem->m, NULL);
  problem->result = allocate(problem, problem->m * problem->n * (int64_t)sizeof(float));
  const result_checker checker = make_matmul_checker(problem, &suite->expected);
  for (int i = 0; i < suite->threads.count; i++) {
    set_thread_count(problem, parse_count(suite->threads.items[i]));
    printf("\n%s, M = %" PRId64 ", N = %" PRId64 ", K = %" PRId64 ", %d thread%s, %s\n", formats,
           problem->m, problem->n, problem->k, problem->thread_count,
           problem->thread_count == 1 ? "" : "s", sennit_context_isa(problem->context));
    compare_cold(&suite->comparison, problem, checker, suite->round_count);
    json_array_append_new(suite->results, report_case(&suite->comparison, problem, formats));
  }
  sennit_free(problem->result);
  free_matrix(&problem->activations);
}

static void compare_weights(matmul_suite *suite, sennit_context *context, const char *formats,
                            const char *shape) {
  const list names = split_pair(formats, ":"), sizes = split_pair(shape, "x");
  const sennit_tensor *given = &suite->given_weights;
  problem problem = {.context = context,
                     .n = given->data ? given->shape[0] : parse_count(sizes.items[0]),
                     .k = given->data ? given->shape[1] : parse_count(sizes.items[1])};
  const bool quantizes = strncmp(names.items[1], "int8", 4) == 0;
  problem.activations.operand.format = find_format(quantizes ? "f32" : names.items[1]);
  if (quantizes)
    problem.quantize = find_format(names.items[1]);
  check_status(context, sennit_context_set_threads(context, 0));
  problem.weights = make_matrix(&problem, find_format(names.items[0]), problem.n, given->data);

  create_backends(&suite->comparison, &problem);
  for (int i = 0; i < suite->comparison.count; i++) {
    backend_instance *instance = &suite->comparison.instances[i];
    if (i == 0 || instance->backend == &unpacked_matmul_backend)
      instance->tolerance = quantizes ? lossy_tolerance : exact_tolerance;
    if (!instance->state)
      printf("%s does not support %s at this shape\n", instance->name, formats);
  }
  for (int i = 0; i < suite->rows.count; i++) {
    problem.m = parse_count(suite->rows.items[i]);
    compare_row_count(suite, &problem, formats);
  }
  destroy_backends(&suite->comparison);
  free_matrix(&problem.weights);
}

static void add_backends(matmul_suite *suite, const char *names, const char *isa) {
  const char *defaults = strcmp(isa, "avx2") == 0
                             ? "sennit-unpacked,onednn-bf16,onednn-f32,pytorch,ik_llama,ggml-avx2"
                             : "sennit-unpacked,onednn-bf16,onednn-f32,pytorch,ik_llama,ggml";
  suite->baselines = split_list(names ? names : defaults, ",");
  add_backend(&suite->comparison, "sennit", &packed_matmul_backend, exact_tolerance);
  int ggml_count = 0;
  for (int i = 0; i < suite->baselines.count; i++) {
    const char *name = suite->baselines.items[i];
    if (strncmp(name, "ggml", 4) == 0 && ggml_count++)
      errx(1, "one process can load only one build of ggml");
    if (strcmp(name, "sennit-unpacked") == 0)
      add_backend(&suite->comparison, name, &unpacked_matmul_backend, exact_tolerance);
    else if (strcmp(name, "none") != 0)
      add_backend(&suite->comparison, name, load_backend(name, "matmul_backend", names != NULL),
                  lossy_tolerance);
  }
}

static void read_weights(sennit_context *context, const char *path, sennit_tensor *weights) {
  check_status(context, sennit_read_npy(context, path, SENNIT_F32, weights));
  if (weights->type != SENNIT_F32 || weights->rank != 2 || sennit_dense_bytes(weights) == 0)
    errx(1, "%s is %s, not NxKxf32", path, sennit_describe_dense(weights).text);
}

int run_matmul_suite(int argc, char **argv) {
  enum { FORMATS, SHAPES, ROWS, THREADS, PEERS, WEIGHTS, ISA, ROUNDS, JSON, OPTION_COUNT };
  suite_option options[OPTION_COUNT + 1] = {
      [FORMATS] = {"formats", "mxfp8:mxfp8"},
      [SHAPES] = {"shapes", "4096x4096"},
      [ROWS] = {"rows", "1,512"},
      [THREADS] = {"threads", "1,2"},
      [PEERS] = {"peers"},
      [WEIGHTS] = {"weights"},
      [ISA] = {"isa"},
      [ROUNDS] = {"rounds", "5"},
      [JSON] = {"json"},
  };
  parse_suite_options(argc, argv, options, false, print_usage);
  static matmul_suite suite;
  suite.rows = split_list(options[ROWS].value, ",");
  suite.threads = split_list(options[THREADS].value, ",");
  suite.round_count = parse_count(options[ROUNDS].value);
  suite.results = json_array();
  sennit_context *context = create_context();
  check_status(context, sennit_context_set_isa(context, options[ISA].value));
  if (options[WEIGHTS].value)
    read_weights(context, options[WEIGHTS].value, &suite.given_weights);
  add_backends(&suite, options[PEERS].value, sennit_context_isa(context));

  const list formats = split_list(options[FORMATS].value, ",");
  const list shapes = split_list(options[SHAPES].value, ",");
  for (int i = 0; i < formats.count; i++)
    for (int j = 0; j < shapes.count; j++)
      compare_weights(&suite, context, formats.items[i], shapes.items[j]);
  const char *json_path = options[JSON].value;
  if (json_path &&
      json_dump_file(suite.results, json_path, JSON_INDENT(1) | JSON_REAL_PRECISION(6)))
    errx(1, "cannot write %s", json_path);
  destroy_limits(&suite.comparison.limits);
  sennit_context_destroy(context);
  return EXIT_SUCCESS;
}
