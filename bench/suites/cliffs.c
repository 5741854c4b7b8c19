// sennit-compare cliffs: the time of calls on data with tiny or zero values, relative to that of
// the same calls on ordinary data.
#include "backends/sennit_backends.h"
#include "harness/command_line.h"
#include "harness/matmul_checker.h"
#include "harness/moe_problem.h"
#include "harness/operands.h"
#include "suites/suites.h"
#include "support/process.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_usage(FILE *stream) {
  fputs("usage: sennit-compare cliffs [OPTION]...    Lists are separated by commas.\n"
        "  --formats NAME,...      of the matmuls' weights (mxfp4,q8_0,q4_k)\n"
        "  --shape NxK             also the width and hidden size of the MXFP4 layer (2048x2048)\n"
        "  --rows M,...            (1,16,128)\n"
        "  --activations MODE,...  as in the quantized suite (f32,matched)\n"
        "  --threads T             (2)\n"
        "  --isa NAME\n"
        "  --rounds R              how often each call runs (5)\n",
        stream);
}

enum { ORDINARY, MODIFIED, VARIANT_COUNT };
enum { EXPERT_COUNT = 4, MAX_BLOCK_DEPTH = 256, DEAD_ROW_INTERVAL = 16 };

/// One side of a ratio. A matmul uses only `layer.base`.
typedef struct variant {
  moe_problem layer;
  backend_instance instance;
  result_checker checker;
  expected_samples expected;
} variant;

typedef struct cliffs_suite {
  problem base; ///< The context and the sizes.
  int round_count;
  variant variants[VARIANT_COUNT];
  double max_ratio;
} cliffs_suite;

static void set_tiny_activation(const problem *problem) {
  ((float *)problem->activations.elements.data)[problem->k / 2] = 1e-32F;
}

static void scale_activation_block(const problem *problem) {
  const int64_t depth = problem->quantize.element ? problem->quantize.block_depth : 32;
  for (int64_t i = 0; i < depth && i < problem->k; i++)
    ((float *)problem->activations.elements.data)[i] *= 1e-20F;
}

static void set_dead_rows(const problem *problem) {
  for (int64_t row = 0; row < problem->n; row += DEAD_ROW_INTERVAL)
    set_tiny_scales(&problem->weights, row);
}

/// Zeroes the part of every second row of `tensor` that holds the first MAX_BLOCK_DEPTH of `depth`
/// values.
static void zero_first_columns(const sennit_tensor *tensor, int64_t depth) {
  const int64_t row_bytes = tensor->shape[1] * sennit_type_bytes(tensor->type);
  for (int64_t row = 0; row < tensor->shape[0]; row += 2)
    memset((char *)tensor->data + row * row_bytes, 0, row_bytes * MAX_BLOCK_DEPTH / depth);
}

static void set_zero_blocks(const problem *problem) {
  zero_first_columns(&problem->weights.elements, problem->k);
  zero_first_columns(&problem->weights.scales, problem->k);
}

typedef struct matmul_case {
  const char *name;
  void (*modify_operands)(const problem *problem);
  const backend *backend;
} matmul_case;

static const matmul_case matmul_cases[] = {
    {"one activation of 1e-32", set_tiny_activation, &direct_matmul_backend},
    {"one block of 1e-20", scale_activation_block, &direct_matmul_backend},
    {"dead weight rows", set_dead_rows, &direct_matmul_backend},
    {"dead rows, unpacked", set_dead_rows, &direct_unpacked_backend},
    {"zero blocks, unpacked", set_zero_blocks, &direct_unpacked_backend}};

static double time_variant(void *closure, int index, int64_t call_count) {
  (void)call_count;
  variant *variant = &((cliffs_suite *)closure)->variants[index];
  return run_checked(&variant->instance, &variant->layer.base, variant->checker);
}

/// Times the two variants, whose operands and checkers are set, and frees their operands other than
/// a layer's weights.
static void report_ratio(cliffs_suite *suite, const backend *backend, const char *name,
                         const char *format, const char *mode) {
  const double tolerance = strcmp(mode, "f32") == 0 ? exact_tolerance : lossy_tolerance;
  for (variant *variant = suite->variants; variant < suite->variants + VARIANT_COUNT; variant++)
    variant->instance =
        (backend_instance){name, backend, backend->create(&variant->layer.base), tolerance};
  timing timings[VARIANT_COUNT];
  run_benchmark(
      &(benchmark){
          VARIANT_COUNT, time_variant, NULL, suite, {suite->round_count, .round_seconds = 0.002}},
      timings);
  const double ratio = timings[MODIFIED].seconds / timings[ORDINARY].seconds;
  suite->max_ratio = fmax(suite->max_ratio, ratio);
  printf("%6.2fx %10.1f %10.1f %5" PRId64 "  %-9s %-11s %s\n", ratio,
         timings[ORDINARY].seconds * 1e6, timings[MODIFIED].seconds * 1e6, suite->base.m, format,
         mode, name);
  for (variant *variant = suite->variants; variant < suite->variants + VARIANT_COUNT; variant++) {
    backend->destroy(variant->instance.state);
    free_matrix(&variant->layer.base.weights);
    free_matrix(&variant->layer.base.activations);
    sennit_free(variant->layer.base.result);
  }
}

static void compare_matmuls(cliffs_suite *suite, const matmul_case *selected,
                            const char *format_name, const char *mode) {
  const sennit_format format = find_format(format_name);
  for (int i = 0; i < VARIANT_COUNT; i++) {
    variant *variant = &suite->variants[i];
    problem *problem = &variant->layer.base;
    *problem = suite->base;
    problem->quantize = find_activation_mode(mode, &format);
    problem->weights = make_matrix(problem, format, problem->n, NULL);
    problem->activations = make_matrix(problem, find_format("f32"), problem->m, NULL);
    problem->result = allocate(problem, problem->m * problem->n * (int64_t)sizeof(float));
    if (i == MODIFIED) {
      selected->modify_operands(problem);
      update_values(problem, &problem->weights);
      update_values(problem, &problem->activations);
    }
    variant->checker = make_matmul_checker(problem, &variant->expected);
  }
  report_ratio(suite, selected->backend, selected->name, format_name, mode);
}

/// The f64 output for the first token, which goes to every expert with weight 1.
static void compute_first_output(const moe_problem *layer, expected_samples *expected) {
  const int64_t hidden = layer->config.hidden, width = layer->config.width;
  const sennit_gating *gating = &layer->config.gating;
  float *gated = allocate(&layer->base, width * (int64_t)sizeof *gated);
  double *output = allocate(&layer->base, hidden * (int64_t)sizeof *output);
  for (int64_t expert = 0; expert < EXPERT_COUNT; expert++) {
    for (int64_t i = 0; i < width; i++) {
      const int64_t offset = (expert + i) * hidden;
      const double gate =
          fmin(gating->limit, layer->biases[SENNIT_GATE][expert * width + i] +
                                  compute_dot(layer->batch.input,
                                              layer->weights[SENNIT_GATE].values + offset, hidden));
      const double up =
          compute_dot(layer->batch.input, layer->weights[SENNIT_UP].values + offset, hidden);
      gated[i] = (float)(gate / (1 + exp(-gating->slope * gate)) *
                         (fmax(-gating->limit, fmin(up, gating->limit)) + gating->offset));
    }
    for (int64_t i = 0; i < hidden; i++)
      output[i] +=
          compute_dot(gated, layer->weights[SENNIT_DOWN].values + (expert + i) * width, width);
  }
  for (int64_t i = 0; i < SAMPLE_COUNT; i++) {
    expected->indices[i] = i * hidden / SAMPLE_COUNT;
    expected->values[i] = output[expected->indices[i]];
  }
  sennit_free(gated);
  sennit_free(output);
}

/// A layer with gpt-oss's gating, where a bias adds `gate_bias` to one gate column of each expert.
static void make_layer_variant(const problem *base, const char *mode, float gate_bias,
                               variant *variant) {
  char model[64];
  snprintf(model, sizeof model, "%" PRId64 "x%" PRId64 "x%dx%d", base->k, base->n, EXPERT_COUNT,
           EXPERT_COUNT);
  moe_problem *layer = &variant->layer;
  *layer = make_layer(base->context, model);
  layer->base = *base;
  layer->config.gating = gpt_oss_gating;
  layer->config.activations = strcmp(mode, "f32") == 0 ? SENNIT_F32 : SENNIT_I8;
  layer->config.projections[SENNIT_GATE].has_bias = true;
  layer->biases[SENNIT_GATE] = allocate(base, EXPERT_COUNT * base->n * (int64_t)sizeof(float));
  for (int64_t expert = 0; expert < EXPERT_COUNT; expert++)
    layer->biases[SENNIT_GATE][expert * base->n] = gate_bias;

  layer->base.activations = make_matrix(base, find_format("f32"), base->m, NULL);
  layer->base.result = allocate(base, base->m * base->k * (int64_t)sizeof(float));
  float *input = layer->base.activations.values;
  for (int64_t i = 0; i < base->m * base->k; i++)
    input[i] /= sqrtf((float)base->k);
  int32_t *ids = allocate(base, base->m * EXPERT_COUNT * (int64_t)sizeof *ids);
  float *weights = allocate(base, base->m * EXPERT_COUNT * (int64_t)sizeof *weights);
  for (int64_t i = 0; i < base->m * EXPERT_COUNT; i++) {
    ids[i] = (int32_t)(i % EXPERT_COUNT);
    weights[i] = 1;
  }
  layer->batch = (sennit_batch){base->m, input, layer->base.result, ids, weights};
  compute_first_output(layer, &variant->expected);
  variant->checker = make_sample_checker(&variant->expected);
}

static void compare_layers(cliffs_suite *suite, const char *mode) {
  make_layer_variant(&suite->base, mode, 0, &suite->variants[ORDINARY]);
  make_layer_variant(&suite->base, mode, -47, &suite->variants[MODIFIED]);
  report_ratio(suite, &c_moe_backend, "gate of -47 in a gpt-oss layer", "mxfp4", mode);
  for (int i = 0; i < VARIANT_COUNT; i++) {
    moe_problem *layer = &suite->variants[i].layer;
    sennit_free((void *)layer->batch.ids);
    sennit_free((void *)layer->batch.weights);
    free_layer(layer);
  }
}

int run_cliffs_suite(int argc, char **argv) {
  enum { FORMATS, SHAPE, ROWS, MODES, THREADS, ISA, ROUNDS, OPTION_COUNT };
  suite_option options[OPTION_COUNT + 1] = {
      [FORMATS] = {"formats", "mxfp4,q8_0,q4_k"},
      [SHAPE] = {"shape", "2048x2048"},
      [ROWS] = {"rows", "1,16,128"},
      [MODES] = {"activations", "f32,matched"},
      [THREADS] = {"threads", "2"},
      [ISA] = {"isa"},
      [ROUNDS] = {"rounds", "5"},
  };
  parse_suite_options(argc, argv, options, false, print_usage);
  const list formats = split_list(options[FORMATS].value, ",");
  const list sizes = split_pair(options[SHAPE].value, "x");
  const list rows = split_list(options[ROWS].value, ",");
  const list modes = split_list(options[MODES].value, ",");
  static cliffs_suite suite;
  suite.round_count = parse_count(options[ROUNDS].value);
  problem *base = &suite.base;
  *base = (problem){create_context(), .n = parse_count(sizes.items[0]),
                    .k = parse_count(sizes.items[1])};
  if (base->k % MAX_BLOCK_DEPTH)
    errx(1, "K must be a multiple of %d", MAX_BLOCK_DEPTH);
  check_status(base->context, sennit_context_set_isa(base->context, options[ISA].value));
  set_thread_count(base, parse_count(options[THREADS].value));
  // One copy of the weights, so that waiting for DRAM does not hide slow arithmetic.
  set_cold_bytes(1);

  printf("%7s %10s %10s %5s  %-9s %-11s %s\n", "ratio", "ordinary", "modified", "rows", "weights",
         "activations", "modification (times in microseconds)");
  for (int row = 0; row < rows.count; row++) {
    base->m = parse_count(rows.items[row]);
    for (int mode = 0; mode < modes.count; mode++) {
      for (int format = 0; format < formats.count; format++)
        for (size_t i = 0; i < sizeof matmul_cases / sizeof *matmul_cases; i++)
          compare_matmuls(&suite, &matmul_cases[i], formats.items[format], modes.items[mode]);
      compare_layers(&suite, modes.items[mode]);
    }
  }
  printf("the largest ratio is %.2f\n", suite.max_ratio);
  sennit_context_destroy(base->context);
  return EXIT_SUCCESS;
}
