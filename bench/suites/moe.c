// sennit-compare moe: times whole layers, from the router to the combine, beside other engines.
#include "backends/sennit_backends.h"
#include "harness/command_line.h"
#include "harness/comparison.h"
#include "harness/moe_problem.h"
#include "harness/operands.h"
#include "suites/suites.h"
#include "support/process.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_usage(FILE *stream) {
  fputs(
      "usage: sennit-compare moe [OPTION]...    Lists are separated by commas.\n"
      "  --models NAME,...  whose shape the MXFP4 layer has (gpt-oss-20b,qwen3-30b-a3b), or\n"
      "                     HIDDENxWIDTHxEXPERTSxTOP_K\n"
      "  --tokens T,...     (1,16,512)\n"
      "  --modes MODE,...   the activations of the compiled layer: int8, bf16 or f32; or c-int8,\n"
      "                     c-bf16 or c-f32 for the layer in C (int8,bf16,f32)\n"
      "  --peers NAME,...   `none`, or some of ik_llama, ggml and onednn-bf16 (all built)\n"
      "  --skewed           give four experts 80% of the rows, without router or baselines\n"
      "  --threads T        (2)\n"
      "  --rounds R         how often each backend runs (5)\n",
      stream);
}

/// Calls cycle through small batches with this many tokens in all, so that their experts vary.
enum { MIN_TOTAL_TOKENS = 128 };
enum { HOT_EXPERT_COUNT = 4 };
static const double hot_share = 0.8;

/// The batches, one after another, and their results from the exact layer.
typedef struct batches {
  int64_t count, next_index;
  matrix inputs;
  int32_t *ids;
  float *weights, *outputs;
  double bytes; ///< Of the weights that a batch needs, on average.
} batches;

typedef struct moe_suite {
  moe_problem layer;
  sennit_moe *exact_layer;
  list tokens, modes, baselines;
  comparison comparison; ///< The modes, then the baselines.
  int round_count;
  const float *expected; ///< For the current batch.
  batches batches;
} moe_suite;

static sennit_type get_activation_type(const char *mode) {
  const char *name = mode + (strncmp(mode, "c-", 2) == 0 ? 2 : 0);
  return find_format(name).element;
}

static void route_skewed(const sennit_routing *routing, int64_t rows, batches *all) {
  if (routing->experts <= HOT_EXPERT_COUNT)
    errx(1, "--skewed needs more than %d experts", HOT_EXPERT_COUNT);
  unsigned short seed[3] = {1, 2, 3};
  for (int64_t row = 0; row < rows; row++) {
    const bool is_hot = erand48(seed) < hot_share;
    const int64_t choices = is_hot ? HOT_EXPERT_COUNT : routing->experts - HOT_EXPERT_COUNT;
    all->ids[row] = (int32_t)((is_hot ? 0 : HOT_EXPERT_COUNT) + nrand48(seed) % choices);
    all->weights[row] = 1 / (float)routing->top_k;
  }
}

/// Routes by reference logits.
static void route_uniformly(const moe_problem *layer, int64_t tokens, batches *all) {
  const sennit_routing *routing = &layer->config.routing;
  const int64_t hidden = layer->config.hidden;
  float *logits = allocate(&layer->base, tokens * routing->experts * (int64_t)sizeof(float));
  for (int64_t i = 0; i < tokens * routing->experts; i++)
    logits[i] = (float)compute_dot(
        all->inputs.values + i / routing->experts * hidden,
        layer->weights[SENNIT_ROUTER].values + i % routing->experts * hidden, hidden);
  const sennit_logits scores = {logits, tokens, layer->biases[SENNIT_ROUTER]};
  check_status(layer->base.context,
               sennit_route(layer->base.context, routing, &scores, all->ids, all->weights));
  sennit_free(logits);
}

static double count_weight_bytes(const moe_problem *layer, const batches *all) {
  const sennit_routing *routing = &layer->config.routing;
  const int64_t rows = layer->base.m * routing->top_k;
  int64_t *last_batch = allocate_array(routing->experts, sizeof *last_batch), used = 0;
  for (int64_t row = 0; row < all->count * rows; row++) {
    used += last_batch[all->ids[row]] != row / rows + 1;
    last_batch[all->ids[row]] = row / rows + 1;
  }
  free(last_batch);
  const int64_t router = layer->takes_routing ? 0 : routing->experts * layer->config.hidden * 4;
  return (double)(used * get_expert_bytes(layer)) / (double)all->count + (double)router;
}

static batches make_batches(moe_suite *suite) {
  moe_problem *layer = &suite->layer;
  problem *base = &layer->base;
  batches all = {.count = (MIN_TOTAL_TOKENS + base->m - 1) / base->m};
  const int64_t tokens = all.count * base->m, rows = tokens * layer->config.routing.top_k;
  base->k = layer->config.hidden;
  all.inputs = make_matrix(base, find_format("f32"), tokens, NULL);
  // Gates then have a deviation of 2, where the activation is nonlinear.
  for (int64_t i = 0; i < tokens * base->k; i++)
    all.inputs.values[i] *= 2 / sqrtf((float)base->k);
  all.ids = allocate(base, rows * (int64_t)sizeof *all.ids);
  all.weights = allocate(base, rows * (int64_t)sizeof *all.weights);
  all.outputs = allocate(base, tokens * base->k * (int64_t)sizeof *all.outputs);
  if (layer->takes_routing)
    route_skewed(&layer->config.routing, rows, &all);
  else
    route_uniformly(layer, tokens, &all);
  const sennit_batch whole = {tokens, all.inputs.values, all.outputs, all.ids, all.weights};
  check_status(base->context, sennit_moe_run(base->context, suite->exact_layer, &whole));
  all.bytes = count_weight_bytes(layer, &all);
  return all;
}

static void load_next_batch(void *closure, const problem *problem) {
  moe_suite *suite = closure;
  sennit_batch *batch = &suite->layer.batch;
  const int64_t first = suite->batches.next_index++ % suite->batches.count * batch->tokens;
  const int64_t bytes = batch->tokens * problem->k * (int64_t)sizeof(float);
  memcpy((void *)batch->input, suite->batches.inputs.values + first * problem->k, bytes);
  if (suite->layer.takes_routing) {
    batch->ids = suite->batches.ids + first * suite->layer.config.routing.top_k;
    batch->weights = suite->batches.weights + first * suite->layer.config.routing.top_k;
  }
  memset(batch->output, 0xFF, bytes);
  suite->expected = suite->batches.outputs + first * problem->k;
}

static double compute_error(void *closure, const problem *problem) {
  const moe_suite *suite = closure;
  l2_error error = {0};
  for (int64_t i = 0; i < problem->m * problem->k; i++)
    accumulate_l2_error(&error, problem->result[i], suite->expected[i]);
  return get_relative_l2_error(error);
}

static void report_case(const moe_suite *suite) {
  const sennit_moe_config *config = &suite->layer.config;
  sennit_op_profile work = {.bytes = suite->batches.bytes};
  work.operations = 6 * (double)(suite->layer.base.m * config->routing.top_k) *
                    (double)(config->hidden * config->width);
  print_limits(&suite->comparison.limits);
  printf("  %-12s %9s %8s %5s %9s", "", "ms", "error", "DRAM", "roofline");
  for (int baseline = suite->modes.count; baseline < suite->comparison.count; baseline++)
    printf(" %12s", suite->comparison.instances[baseline].name);
  for (int i = 0; i < suite->comparison.count; i++) {
    const backend_instance *instance = &suite->comparison.instances[i];
    printf("\n  %-12s %9.3f %8.1e", instance->name, instance->timing.seconds * 1e3,
           instance->max_error);
    if (i >= suite->modes.count) {
      printf("  %s", instance->method);
      continue;
    }
    work.arithmetic = get_activation_type(instance->name);
    printf(" %4.0f%% %8.0f%%",
           100 * work.bytes / suite->comparison.limits.bandwidth / instance->timing.seconds,
           100 * compute_min_seconds(&suite->comparison.limits, &work) / instance->timing.seconds);
    for (int baseline = suite->modes.count; baseline < suite->comparison.count; baseline++)
      printf(" %11.2fx",
             suite->comparison.instances[baseline].timing.seconds / instance->timing.seconds);
  }
  putchar('\n');
}

static void compare_tokens(moe_suite *suite, const char *model, int64_t tokens) {
  problem *base = &suite->layer.base;
  base->m = tokens;
  suite->batches = make_batches(suite);
  const int64_t bytes = tokens * suite->layer.config.hidden * (int64_t)sizeof(float);
  base->result = allocate(base, bytes);
  suite->layer.batch = (sennit_batch){tokens, allocate(base, bytes), base->result};
  printf("\n%s, %" PRId64 " tokens, %s routing, %d threads, %s\n", model, tokens,
         suite->layer.takes_routing ? "skewed" : "uniform", base->thread_count,
         sennit_context_isa(base->context));
  compare_cold(&suite->comparison, base, (result_checker){load_next_batch, compute_error, suite},
               suite->round_count);
  report_case(suite);
  sennit_free((void *)suite->layer.batch.input);
  sennit_free(base->result);
  free_matrix(&suite->batches.inputs);
  sennit_free(suite->batches.ids);
  sennit_free(suite->batches.weights);
  sennit_free(suite->batches.outputs);
}

static void compare_model(moe_suite *suite, const char *model) {
  moe_problem *layer = &suite->layer;
  const sennit_parameters parameters = get_layer_parameters(layer);
  check_status(layer->base.context, sennit_moe_load(layer->base.context, &layer->config,
                                                    &parameters, &suite->exact_layer));
  for (int i = 0; i < suite->comparison.count; i++) {
    backend_instance *instance = &suite->comparison.instances[i];
    layer->config.activations =
        i < suite->modes.count ? get_activation_type(instance->name) : SENNIT_F32;
    instance->state = instance->backend->create(&layer->base);
  }
  for (int i = 0; i < suite->tokens.count; i++)
    compare_tokens(suite, model, parse_count(suite->tokens.items[i]));
  destroy_backends(&suite->comparison);
  sennit_moe_destroy(suite->exact_layer);
}

static void add_backends(moe_suite *suite, const char *baseline_names, bool is_skewed) {
  for (int i = 0; i < suite->modes.count; i++) {
    const char *mode = suite->modes.items[i];
    add_backend(&suite->comparison, mode,
                strncmp(mode, "c-", 2) == 0 ? &c_moe_backend : &compiled_moe_backend,
                get_activation_type(mode) == SENNIT_F32 ? exact_tolerance : lossy_tolerance);
  }
  suite->baselines = split_list(baseline_names ? baseline_names : "ik_llama,ggml,onednn-bf16", ",");
  for (int i = 0; i < suite->baselines.count && !is_skewed; i++) {
    const char *name = suite->baselines.items[i];
    if (strcmp(name, "none") != 0)
      add_backend(&suite->comparison, name,
                  load_backend(name, "moe_backend", baseline_names != NULL), lossy_tolerance);
  }
}

int run_moe_suite(int argc, char **argv) {
  enum { MODELS, TOKENS, MODES, PEERS, THREADS, ROUNDS, SKEWED, OPTION_COUNT };
  suite_option options[OPTION_COUNT + 1] = {
      [MODELS] = {"models", "gpt-oss-20b,qwen3-30b-a3b"},
      [TOKENS] = {"tokens", "1,16,512"},
      [MODES] = {"modes", "int8,bf16,f32"},
      [PEERS] = {"peers"},
      [THREADS] = {"threads", "2"},
      [ROUNDS] = {"rounds", "5"},
      [SKEWED] = {"skewed", .is_flag = true},
  };
  parse_suite_options(argc, argv, options, false, print_usage);
  static moe_suite suite;
  suite.tokens = split_list(options[TOKENS].value, ",");
  suite.modes = split_list(options[MODES].value, ",");
  suite.round_count = parse_count(options[ROUNDS].value);
  add_backends(&suite, options[PEERS].value, options[SKEWED].value);

  sennit_context *context = create_context();
  const list models = split_list(options[MODELS].value, ",");
  for (int i = 0; i < models.count; i++) {
    suite.layer = make_layer(context, models.items[i]);
    suite.layer.takes_routing = options[SKEWED].value;
    set_thread_count(&suite.layer.base, parse_count(options[THREADS].value));
    compare_model(&suite, models.items[i]);
    free_layer(&suite.layer);
  }
  destroy_limits(&suite.comparison.limits);
  sennit_context_destroy(context);
  return EXIT_SUCCESS;
}
