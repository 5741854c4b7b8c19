// sennit-compare blas: dense GEMM with warm operands, beside OpenBLAS and oneDNN.
#include "backends/sennit_backends.h"
#include "harness/command_line.h"
#include "harness/gemm_problem.h"
#include "suites/suites.h"
#include "support/process.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_usage(FILE *stream) {
  fputs("usage: sennit-compare blas [OPTION]...\n"
        "  --types LETTERS    of s, d, c, z, and i for u8 x s8 with B packed beforehand (sdcz)\n"
        "  --threads LIST     (1,2)\n"
        "  --shapes LIST      N for a square, or MxNxK; a + after one makes beta 1 (23 shapes)\n"
        "  --transposes LIST  of A and B, in lower case for column-major (NN,NT,TN,TT)\n"
        "  --seconds S        for each library in each case, with at least one call (0.02)\n",
        stream);
}

static const char default_shapes[] = "8,16,32,64,128,256,512,1024,2048,"
                                     "13,31,65,127,255,513,1001,"
                                     "4096x16x1024,4096x64x1024,16x4096x1024,64x4096x1024,"
                                     "2048x2048x16+,2048x2048x128+,64x64x8192";

/// The two that run Sennit come first. Exactly one of them supports each type.
enum { FLOAT_BACKEND, INTEGER_BACKEND, FIRST_BASELINE };

typedef struct blas_suite {
  gemm_problem gemm;
  comparison comparison;
  list shapes, transposes;
  double seconds;
} blas_suite;

/// A speedup is over the fastest baseline of a case.
typedef struct summary {
  int case_count, slow_count;
  double log_speedup_sum, min_speedup, min_peak_share;
} summary;

static double measure_peak(const gemm_problem *gemm) {
  const sennit_type type = gemm->type == 'i'          ? SENNIT_I8
                           : strchr("dz", gemm->type) ? SENNIT_F64
                                                      : SENNIT_F32;
  double peak;
  check_status(gemm->base.context, sennit_measure_peak(gemm->base.context, type, &peak));
  return peak;
}

static void report_case(const blas_suite *suite, summary *summary) {
  const gemm_problem *gemm = &suite->gemm;
  double sennit_rate = 0, baseline_rate = 0;
  for (int i = 0; i < suite->comparison.count; ++i) {
    const backend_instance *instance = &suite->comparison.instances[i];
    if (!instance->state)
      continue;
    const double rate = count_gemm_operations(gemm) / instance->timing.seconds;
    printf("  %s %6.1f", instance->name, rate / 1e9);
    if (i < FIRST_BASELINE)
      sennit_rate = rate;
    else
      baseline_rate = fmax(baseline_rate, rate);
  }
  if (baseline_rate > 0) {
    const double speedup = sennit_rate / baseline_rate;
    printf("  %.2fx", speedup);
    ++summary->case_count;
    summary->slow_count += speedup < 0.9;
    summary->log_speedup_sum += log(speedup);
    summary->min_speedup = fmin(summary->min_speedup, speedup);
  }
  if (count_gemm_operations(gemm) >= 2e9 && gemm->base.m >= 512 && gemm->base.n >= 1024 &&
      gemm->base.k >= 1024) {
    const double share = sennit_rate / measure_peak(gemm);
    summary->min_peak_share = fmin(summary->min_peak_share, share);
    printf("  %.0f%% of peak", 100 * share);
  }
  putchar('\n');
}

static void report_summary(const blas_suite *suite, const summary *summary) {
  printf("== %c on %d", suite->gemm.type, suite->gemm.base.thread_count);
  if (summary->case_count)
    printf(": geometric mean %.2fx, minimum %.2fx, %d of %d under 0.9x",
           exp(summary->log_speedup_sum / summary->case_count), summary->min_speedup,
           summary->slow_count, summary->case_count);
  if (isfinite(summary->min_peak_share))
    printf(", large ones at least %.0f%% of peak", 100 * summary->min_peak_share);
  putchar('\n');
  for (int i = FIRST_BASELINE; i < suite->comparison.count; ++i)
    if (suite->comparison.instances[i].state)
      printf("   %s: %s\n", suite->comparison.instances[i].name,
             suite->comparison.instances[i].method);
}

static void parse_gemm_shape(const char *shape, gemm_problem *gemm) {
  const list parts = split_list(shape, "+"), sizes = split_list(parts.items[0], "x");
  if ((sizes.count != 1 && sizes.count != 3) || parts.count > 2 || *parts.items[1])
    errx(2, "'%s' is not N or MxNxK, with an optional +", shape);
  gemm->accumulates = parts.count == 2;
  gemm->base.m = parse_count(sizes.items[0]);
  gemm->base.n = parse_count(sizes.items[1 % sizes.count]);
  gemm->base.k = parse_count(sizes.items[2 % sizes.count]);
}

static void parse_transposes(const char *letters, gemm_problem *gemm) {
  gemm->is_column_major = strspn(letters, "nt") == 2;
  if (strlen(letters) != 2 || (!gemm->is_column_major && strspn(letters, "NT") != 2))
    errx(2, "'%s' is not a pair of transposes", letters);
  gemm->transposes_a = strchr("Tt", letters[0]);
  gemm->transposes_b = strchr("Tt", letters[1]);
}

static void run_cases(blas_suite *suite) {
  gemm_problem *gemm = &suite->gemm;
  summary summary = {.min_speedup = INFINITY, .min_peak_share = INFINITY};
  for (int i = 0; i < suite->shapes.count; ++i)
    for (int j = 0; j < suite->transposes.count; ++j) {
      parse_gemm_shape(suite->shapes.items[i], gemm);
      parse_transposes(suite->transposes.items[j], gemm);
      fill_gemm(gemm);
      create_backends(&suite->comparison, &gemm->base);
      compare_warm(&suite->comparison, &gemm->base, gemm_checker, suite->seconds);
      printf("%c %d %-15s %s", gemm->type, gemm->base.thread_count, suite->shapes.items[i],
             suite->transposes.items[j]);
      report_case(suite, &summary);
      destroy_backends(&suite->comparison);
    }
  report_summary(suite, &summary);
}

static void add_backends(comparison *comparison) {
  add_backend(comparison, "sennit", load_backend("sennit-blas", "gemm_backend", true),
              gemm_tolerance);
  add_backend(comparison, "sennit", &integer_gemm_backend, gemm_tolerance);
  add_backend(comparison, "openblas", load_backend("openblas", "gemm_backend", false),
              gemm_tolerance);
  add_backend(comparison, "onednn", load_backend("onednn-f32", "gemm_backend", false),
              gemm_tolerance);
  add_backend(comparison, "dnnl_sgemm", load_backend("onednn-f32", "sgemm_backend", false),
              gemm_tolerance);
}

int run_blas_suite(int argc, char **argv) {
  enum { TYPES, THREADS, SHAPES, TRANSPOSES, SECONDS, OPTION_COUNT };
  suite_option options[OPTION_COUNT + 1] = {
      [TYPES] = {"types", "sdcz"},           [THREADS] = {"threads", "1,2"},
      [SHAPES] = {"shapes", default_shapes}, [TRANSPOSES] = {"transposes", "NN,NT,TN,TT"},
      [SECONDS] = {"seconds", "0.02"},
  };
  parse_suite_options(argc, argv, options, false, print_usage);
  const char *types = options[TYPES].value;
  if (types[strspn(types, "sdczi")])
    errx(2, "--types is '%s', but the types are s, d, c, z and i", types);
  static blas_suite suite;
  suite.gemm.base.context = create_context();
  suite.shapes = split_list(options[SHAPES].value, ",");
  suite.transposes = split_list(options[TRANSPOSES].value, ",");
  suite.seconds = strtod(options[SECONDS].value, NULL);
  add_backends(&suite.comparison);

  const list threads = split_list(options[THREADS].value, ",");
  printf("GFLOP/s, and Sennit's speedup over the fastest baseline\n");
  for (; *types; ++types)
    for (int i = 0; i < threads.count; ++i) {
      suite.gemm.type = *types;
      set_thread_count(&suite.gemm.base, parse_count(threads.items[i]));
      run_cases(&suite);
    }
  sennit_context_destroy(suite.gemm.base.context);
  return EXIT_SUCCESS;
}
