// sennit-compare quantized: the C API on GGUF's weight formats, beside ggml and ik_llama.cpp.
#include "backends/sennit_backends.h"
#include "harness/command_line.h"
#include "harness/matmul_checker.h"
#include "harness/operands.h"
#include "suites/suites.h"
#include "support/process.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_usage(FILE *stream) {
  fputs("usage: sennit-compare quantized [OPTION]...    Lists are separated by commas.\n"
        "  --formats NAME,...      of the weights (q4_k,q6_k,iq4_xs,q8_0,mxfp4)\n"
        "  --shapes NxK,...        (4096x4096,768x2048,2048x768,2880x2880); a format skips those\n"
        "                          whose K is not a multiple of its block\n"
        "  --rows M,...            (1,4,8,13,16,512)\n"
        "  --activations MODE,...  Sennit's: f32, which is exact; int8 or int8_256, quantized in\n"
        "                          the call; or matched, for ggml's block size (matched)\n"
        "  --packing               also time sennit_pack_weights\n"
        "  --peers NAME,...        `none`, or some of ik_llama, and ggml or ggml-avx2 (ggml and\n"
        "                          ik_llama, if built). Each runs plain and repacked (-r) weights\n"
        "  --threads T             (2)\n"
        "  --isa NAME              for Sennit\n"
        "  --rounds R              how often each backend runs (5)\n"
        "  --cold MB               the weights that each backend cycles through (512)\n"
        "Formats:\n ",
        stream);
  list_formats(stream);
  fputc('\n', stream);
}

typedef struct quantized_suite {
  list rows, modes, baselines;
  char repacked_names[MAX_LIST_LENGTH][MAX_ITEM_BYTES + 2];
  int round_count;
  bool times_packing;
  comparison comparison; ///< Sennit in each mode, then the baselines.
  expected_samples expected;
  /// For each row count. They are reported together, against the best limits of all of them.
  backend_instance results[MAX_LIST_LENGTH][MAX_BACKEND_COUNT];
} quantized_suite;

static void compare_row_count(quantized_suite *suite, comparison *comparison, problem *problem,
                              int64_t row_count) {
  problem->m = row_count;
  problem->activations = make_matrix(problem, find_format("f32"), problem->m, NULL);
  problem->result = allocate(problem, problem->m * problem->n * (int64_t)sizeof(float));
  compare_cold_briefly(comparison, problem, make_matmul_checker(problem, &suite->expected),
                       suite->round_count);
  sennit_free(problem->result);
  free_matrix(&problem->activations);
}

static void print_measurement(const backend_instance *instance) {
  printf(" %9.1f %7.1e", instance->timing.seconds * 1e6, instance->max_error);
}

static void report_mode(const quantized_suite *suite, const problem *problem, int mode) {
  const comparison *comparison = &suite->comparison;
  const sennit_format quantize =
      find_activation_mode(suite->modes.items[mode], &problem->weights.operand.format);
  if (quantize.element)
    printf("int8 activations in blocks of %" PRId64 "; microseconds and error\n",
           quantize.block_depth);
  else
    puts("exact f32 activations; microseconds and error");
  printf("%5s %7s %8s %5s %17s", "rows", "speedup", "roofline", "DRAM", "sennit");
  for (int i = suite->modes.count; i < comparison->count; i++)
    if (comparison->instances[i].state)
      printf(" %17s", comparison->instances[i].name);
  puts("  kernel");

  for (int row = 0; row < suite->rows.count; row++) {
    const backend_instance *results = suite->results[row];
    const int row_count = parse_count(suite->rows.items[row]);
    const double seconds = results[mode].timing.seconds;
    const double weight_bytes = (double)get_stored_bytes(&problem->weights);
    const sennit_op_profile work = {
        .operations = 2.0 * row_count * (double)(problem->n * problem->k),
        .bytes = weight_bytes + (double)(row_count * problem->k) * sizeof(float),
        .arithmetic = quantize.element ? SENNIT_I8 : SENNIT_F32};
    double baseline_seconds = INFINITY;
    for (int i = suite->modes.count; i < comparison->count; i++)
      if (results[i].state)
        baseline_seconds = fmin(baseline_seconds, results[i].timing.seconds);
    if (isinf(baseline_seconds))
      printf("%5d %7s", row_count, "-");
    else
      printf("%5d %6.2fx", row_count, baseline_seconds / seconds);
    printf(" %7.0f%% %4.0f%%", 100 * compute_min_seconds(&comparison->limits, &work) / seconds,
           100 * weight_bytes / seconds / comparison->limits.bandwidth);
    print_measurement(&results[mode]);
    for (int i = suite->modes.count; i < comparison->count; i++)
      if (results[i].state)
        print_measurement(&results[i]);
    printf("  %s\n", results[mode].method);
  }
}

static void report_packing(quantized_suite *suite, problem *problem) {
  comparison packing = {.limits = suite->comparison.limits};
  add_backend(&packing, "packing", &packing_backend, exact_tolerance);
  problem->quantize = (sennit_format){SENNIT_NONE};
  create_backends(&packing, problem);
  compare_row_count(suite, &packing, problem, 1);
  printf("packing    %.2f GB/s of stored weights\n",
         (double)get_stored_bytes(&problem->weights) / packing.instances[0].timing.seconds / 1e9);
  destroy_backends(&packing);
}

static void compare_weights(quantized_suite *suite, problem *problem, const char *format_name) {
  const sennit_format format = find_format(format_name);
  if (!has_whole_blocks(&format, problem->k))
    return;
  printf("\n%s, N = %" PRId64 ", K = %" PRId64 ", threads = %d, %s\n", format_name, problem->n,
         problem->k, problem->thread_count, sennit_context_isa(problem->context));
  problem->weights = make_matrix(problem, format, problem->n, NULL);
  comparison *comparison = &suite->comparison;
  comparison->limits = (machine_limits){.memory = comparison->limits.memory};
  for (int i = 0; i < comparison->count; i++) {
    backend_instance *instance = &comparison->instances[i];
    if (i < suite->modes.count) {
      problem->quantize = find_activation_mode(suite->modes.items[i], &format);
      instance->tolerance = problem->quantize.element ? lossy_tolerance : exact_tolerance;
    }
    instance->state = instance->backend->create(problem);
  }
  for (int i = 0; i < suite->rows.count; i++) {
    compare_row_count(suite, comparison, problem, parse_count(suite->rows.items[i]));
    memcpy(suite->results[i], comparison->instances, sizeof comparison->instances);
  }
  print_limits(&comparison->limits);
  for (int i = 0; i < suite->modes.count; i++)
    report_mode(suite, problem, i);
  destroy_backends(comparison);
  if (suite->times_packing)
    report_packing(suite, problem);
  free_matrix(&problem->weights);
}

static void add_backends(quantized_suite *suite, const char *names) {
  for (int i = 0; i < suite->modes.count; i++)
    add_backend(&suite->comparison, "sennit", &direct_matmul_backend, exact_tolerance);
  suite->baselines = split_list(names ? names : "ggml,ik_llama", ",");
  block_quantizer *quantizer = NULL;
  for (int i = 0; i < suite->baselines.count; i++) {
    const char *name = suite->baselines.items[i];
    if (strcmp(name, "none") == 0)
      continue;
    char *repacked_name = suite->repacked_names[i];
    snprintf(repacked_name, sizeof *suite->repacked_names, "%s-r", name);
    add_backend(&suite->comparison, name, load_backend(name, "plain_matmul_backend", names != NULL),
                lossy_tolerance);
    add_backend(&suite->comparison, repacked_name,
                load_backend(name, "repacked_matmul_backend", false), lossy_tolerance);
    if (!quantizer)
      *(void **)&quantizer = load_symbol(name, "quantize_blocks", false);
  }
  set_block_quantizer(quantizer);
}

int run_quantized_suite(int argc, char **argv) {
  enum { FORMATS, SHAPES, ROWS, MODES, PACKING, PEERS, THREADS, ISA, ROUNDS, COLD, OPTION_COUNT };
  suite_option options[OPTION_COUNT + 1] = {
      [FORMATS] = {"formats", "q4_k,q6_k,iq4_xs,q8_0,mxfp4"},
      [SHAPES] = {"shapes", "4096x4096,768x2048,2048x768,2880x2880"},
      [ROWS] = {"rows", "1,4,8,13,16,512"},
      [MODES] = {"activations", "matched"},
      [PACKING] = {"packing", .is_flag = true},
      [PEERS] = {"peers"},
      [THREADS] = {"threads", "2"},
      [ISA] = {"isa"},
      [ROUNDS] = {"rounds", "5"},
      [COLD] = {"cold", "512"},
  };
  parse_suite_options(argc, argv, options, false, print_usage);
  static quantized_suite suite;
  suite.rows = split_list(options[ROWS].value, ",");
  suite.modes = split_list(options[MODES].value, ",");
  suite.round_count = parse_count(options[ROUNDS].value);
  suite.times_packing = options[PACKING].value != NULL;
  problem problem = {.context = create_context()};
  check_status(problem.context, sennit_context_set_isa(problem.context, options[ISA].value));
  set_thread_count(&problem, parse_count(options[THREADS].value));
  const int64_t cold_bytes = (int64_t)parse_count(options[COLD].value) << 20;
  set_cold_bytes(cold_bytes);
  suite.comparison.limits.memory =
      (sennit_buffer){memset(allocate(&problem, cold_bytes), 1, cold_bytes), cold_bytes};
  add_backends(&suite, options[PEERS].value);

  const list formats = split_list(options[FORMATS].value, ",");
  const list shapes = split_list(options[SHAPES].value, ",");
  for (int i = 0; i < shapes.count; i++) {
    const list sizes = split_pair(shapes.items[i], "x");
    problem.n = parse_count(sizes.items[0]);
    problem.k = parse_count(sizes.items[1]);
    for (int j = 0; j < formats.count; j++)
      compare_weights(&suite, &problem, formats.items[j]);
  }
  destroy_limits(&suite.comparison.limits);
  sennit_context_destroy(problem.context);
  return EXIT_SUCCESS;
}
