// The C API of the MoE layer: edge cases and invalid calls.
#include "harness.h"
#include "moe/loops.h"
#include "reference.h"
#include "sennit/quantize.h"

#include <math.h>

enum { EXPERTS = 3, HIDDEN_SIZE = 32, INTERMEDIATE_SIZE = 40, TOP_K = 2, MAX_TOKENS = 9 };

static const sennit_gating swiglu = {1, INFINITY, 0}, gpt_oss = {1.702F, 7, 1};

static float apply_gating(sennit_gating gating, float gate, float up) {
  sennit_get_moe_loops(context)->activate(gating, &gate, &up, 1);
  return gate;
}

static void test_gating_clamps_only_for_gpt_oss(void **state) {
  (void)state;
  assert_near(apply_gating(gpt_oss, 8, -9), -41.9997, 2e-6);
  assert_near(apply_gating(swiglu, 8, -9), -71.9759, 2e-6);
  assert_true(isnan(apply_gating(gpt_oss, NAN, 1)) && isnan(apply_gating(gpt_oss, 1, NAN)));
  assert_true(apply_gating(swiglu, -1e30F, 1) == 0 && apply_gating(swiglu, 1e30F, 1) == 1e30F);
}

static void test_gating_is_accurate_over_its_range(void **state) {
  (void)state;
  enum { COUNT = 4001 };
  float gate[COUNT], up[COUNT], result[COUNT];
  for (int i = 0; i < COUNT; ++i) {
    result[i] = gate[i] = (float)(i * 0.04 - 80);
    up[i] = (float)get_random_gaussian();
  }
  sennit_get_moe_loops(context)->activate(swiglu, result, up, COUNT);
  for (int i = 0; i < COUNT; ++i)
    assert_near(result[i], gate[i] / (1 + exp(-(double)gate[i])) * up[i], 1e-6);
}

/// Rows that repeat are converted once. That is decided by the number of the source's rows.
static void test_repeated_tokens_give_identical_results(void **state) {
  (void)state;
  enum { ROWS = 20, TOKENS = 4, COLUMNS = 5 };
  const sennit_format mxfp4 = sennit_mx_format(SENNIT_E2M1_PAIRS);
  const sennit_format sources[] = {{SENNIT_F32}, {SENNIT_BF16}, sennit_mx_format(SENNIT_E4M3)};
  const sennit_format quantized[] = {{SENNIT_NONE}, {SENNIT_I8, SENNIT_F32, 1, 32}, mxfp4};
  for (int iteration = 0; iteration < (is_emulated ? 10 : 60); ++iteration) {
    const int64_t k_size = 2 * get_random_int(1, is_emulated ? 40 : 300), kind = iteration % 5;
    int32_t gather[ROWS];
    for (int i = 0; i < ROWS; ++i)
      gather[i] = (int32_t)get_random_int(0, TOKENS - 1);
    sennit_activations activations = {
        make_operand(sources[kind < 3 ? kind : 0], 1, ROWS, k_size, LAYOUT_ROW_MAJOR),
        {(int32_t[]){1, 0, 13, 2, 4}, SENNIT_I32, 5, 1},
        {gather, SENNIT_I32, ROWS, 1},
        quantized[kind < 3 ? 0 : kind - 2]};
    const sennit_operand weights = make_operand(mxfp4, 5, COLUMNS, k_size, LAYOUT_ROW_MAJOR);
    fill_operand(&activations.operand, iteration % 2 ? FILL_ADVERSARIAL : FILL_GAUSSIAN);
    fill_operand(&weights, FILL_GAUSSIAN);
    sennit_result results[2];
    for (int i = 0; i < 2; ++i) {
      results[i] = make_result(SENNIT_F32, ROWS, COLUMNS, LAYOUT_ROW_MAJOR, false);
      activations.operand.rows = i ? TOKENS : ROWS;
      ASSERT_OK(sennit_matmul(context, &activations, &weights, &results[i]));
    }
    assert_same_results(&results[0], &results[1]);
    free_guarded_buffers();
  }
}

/// Dense f32 rows of whole blocks have a quantizer of their own.
static void test_int8_mode_equals_quantizing_first(void **state) {
  (void)state;
  const sennit_format int8 = {SENNIT_I8, SENNIT_F32, 1, 32};
  for (int iteration = 0; iteration < (is_emulated ? 3 : 30); ++iteration) {
    const int64_t row_count = get_random_int(1, 9), k_size = 32 * get_random_int(2, 19);
    const sennit_activations fused = {
        make_operand((sennit_format){SENNIT_F32}, 1, row_count, k_size, LAYOUT_ROW_MAJOR),
        .quantize = int8};
    const sennit_activations prequantized = {
        make_operand(int8, 1, row_count, k_size, LAYOUT_ROW_MAJOR)};
    const sennit_operand weights =
        make_operand(sennit_mx_format(SENNIT_E2M1_PAIRS), 1, 3, k_size, LAYOUT_ROW_MAJOR);
    fill_operand(&fused.operand, iteration % FILL_COUNT);
    fill_operand(&weights, FILL_GAUSSIAN);
    ASSERT_OK(sennit_quantize(context, &fused.operand, SENNIT_SCALE_FLOOR, &prequantized.operand));
    const sennit_result expected = make_result(SENNIT_F32, row_count, 3, LAYOUT_ROW_MAJOR, false);
    const sennit_result actual = make_result(SENNIT_F32, row_count, 3, LAYOUT_ROW_MAJOR, false);
    ASSERT_OK(sennit_matmul(context, &prequantized, &weights, &expected));
    ASSERT_OK(sennit_matmul(context, &fused, &weights, &actual));
    assert_same_results(&expected, &actual);
    free_guarded_buffers();
  }
}

/// Expert e's weights are all (e + 1) / 32, and the router's prefer the last expert.
static sennit_status find_ramp(sennit_context *unused, void *source, const char *name,
                               const sennit_signature *signature, sennit_tensor *tensor) {
  (void)unused, (void)source, (void)name, (void)signature;
  const int64_t values_per_expert = tensor->shape[1] * (tensor->rank == 3 ? tensor->shape[2] : 1);
  float *values = tensor->data = allocate_guarded(tensor->shape[0] * values_per_expert * 4);
  for (int64_t expert = 0; expert < tensor->shape[0]; ++expert)
    for (int64_t i = 0; i < values_per_expert; ++i)
      values[expert * values_per_expert + i] = (float)(expert + 1) / 32;
  return SENNIT_OK;
}

/// The output of `expert` for an input token of ones.
static double get_ramp_output(int expert) {
  const double gate = expert + 1;
  return gate / (1 + exp(-gate)) * gate * INTERMEDIATE_SIZE * gate / 32;
}

static sennit_moe_config make_ramp_config(void) {
  sennit_moe_config config = {
      .hidden = HIDDEN_SIZE,
      .width = INTERMEDIATE_SIZE,
      .routing = {EXPERTS, TOP_K, SENNIT_SCORE_SOFTMAX, true, 1, 1, 1},
      .gating = swiglu,
  };
  for (int i = 0; i <= SENNIT_DOWN; ++i)
    config.projections[i].format.element = SENNIT_F32;
  return config;
}

static sennit_batch make_ones(int64_t token_count) {
  float *input = allocate_guarded(token_count * HIDDEN_SIZE * 4);
  for (int64_t i = 0; i < token_count * HIDDEN_SIZE; ++i)
    input[i] = 1;
  return (sennit_batch){token_count, input, allocate_guarded(token_count * HIDDEN_SIZE * 4)};
}

static void test_repeated_expert_is_added_twice(void **state) {
  (void)state;
  const sennit_moe_config config = make_ramp_config();
  sennit_moe *layer;
  ASSERT_OK(sennit_moe_load(context, &config, &(sennit_parameters){find_ramp}, &layer));
  sennit_batch batch = make_ones(2);
  batch.ids = (int32_t[]){0, 0, 0, 1};
  ASSERT_FAILS(sennit_moe_run(context, layer, &batch), "ids and weights or neither");
  batch.weights = (float[]){1, 1, 1, 1};
  ASSERT_OK(sennit_moe_run(context, layer, &batch));
  for (int i = 0; i < 2 * HIDDEN_SIZE; ++i)
    assert_near(batch.output[i], get_ramp_output(0) + get_ramp_output(i / HIDDEN_SIZE), 1e-5);
  batch.ids = (int32_t[]){0, 0, -1, 1};
  ASSERT_FAILS(sennit_moe_run(context, layer, &batch), "ids[1][0] is -1");
  sennit_moe_destroy(layer);
}

static void test_layer_with_a_shared_expert_runs_in_place(void **state) {
  (void)state;
  sennit_moe_config config = make_ramp_config();
  config.shared_width = INTERMEDIATE_SIZE;
  for (int i = SENNIT_SHARED_GATE; i < SENNIT_PROJECTION_COUNT; ++i)
    config.projections[i].format.element = SENNIT_F32;
  sennit_moe *layer;
  ASSERT_OK(sennit_moe_load(context, &config, &(sennit_parameters){find_ramp}, &layer));
  const sennit_batch separate = make_ones(2);
  sennit_batch in_place = make_ones(2);
  in_place.output = (float *)in_place.input;
  ASSERT_OK(sennit_moe_run(context, layer, &separate));
  ASSERT_OK(sennit_moe_run(context, layer, &in_place));
  assert_memory_equal(in_place.output, separate.output, sizeof(float[2][HIDDEN_SIZE]));
  in_place.ids = (int32_t[]){0, 0, 0, 1};
  in_place.weights = in_place.output;
  ASSERT_FAILS(sennit_moe_run(context, layer, &in_place), "overlaps that of weights");
  sennit_moe_destroy(layer);
}

static int64_t count_scratch_bytes(void) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < context->scratch.count; ++i) {
    assert_true(context->scratch.blocks[i].allocation_mark < 0);
    bytes += context->scratch.blocks[i].bytes;
  }
  return bytes;
}

static void test_every_mode_reuses_its_scratch(void **state) {
  (void)state;
  const sennit_type modes[] = {SENNIT_F32, SENNIT_BF16, SENNIT_I8};
  const double top_weight = 1 / (1 + exp(-1));
  for (int mode = 0; mode < COUNT_OF(modes); ++mode) {
    sennit_moe_config config = make_ramp_config();
    config.activations = modes[mode];
    config.quantize = mode ? sennit_mx_format(SENNIT_E2M1_PAIRS) : config.quantize;
    sennit_moe *layer;
    ASSERT_OK(sennit_moe_load(context, &config, &(sennit_parameters){find_ramp}, &layer));
    const sennit_batch batch = make_ones(MAX_TOKENS);
    int64_t before = 0;
    for (int call = 0; call < 4; ++call) {
      before = count_scratch_bytes();
      ASSERT_OK(sennit_moe_run(context, layer, &batch));
    }
    assert_int_equal(count_scratch_bytes(), before);
    for (int i = 0; i < MAX_TOKENS * HIDDEN_SIZE; ++i)
      assert_near(batch.output[i],
                  top_weight * get_ramp_output(2) + (1 - top_weight) * get_ramp_output(1),
                  modes[mode] == SENNIT_BF16 ? 4e-3 : 1e-5);
    ASSERT_OK(sennit_moe_run(context, layer, &(sennit_batch){0}));
    sennit_moe_destroy(layer);
  }
}

static void test_invalid_layers_are_rejected(void **state) {
  (void)state;
  sennit_moe *layer;
  sennit_moe_config config = make_ramp_config();
  ASSERT_FAILS(sennit_moe_load(context, &config, NULL, &layer), "'moe.0.router.weight'");
  config.projections[SENNIT_UP].format.element = SENNIT_BF16;
  ASSERT_OK(sennit_moe_check(context, &config));
  config.projections[SENNIT_UP].format.element = SENNIT_NONE;
  ASSERT_FAILS(sennit_moe_check(context, &config), "up: none elements");
  config.activations = SENNIT_F16;
  ASSERT_FAILS(sennit_moe_check(context, &config), "activations must be f32, bf16 or i8");
  config.routing.top_k = EXPERTS + 1;
  ASSERT_FAILS(sennit_moe_check(context, &config), "top-4 of 3 experts");
}

int run_moe_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_gating_clamps_only_for_gpt_oss),
      TEST(test_gating_is_accurate_over_its_range),
      TEST(test_repeated_tokens_give_identical_results),
      TEST(test_int8_mode_equals_quantizing_first),
      TEST(test_repeated_expert_is_added_twice),
      TEST(test_layer_with_a_shared_expert_runs_in_place),
      TEST(test_every_mode_reuses_its_scratch),
      TEST(test_invalid_layers_are_rejected),
  };
  return cmocka_run_group_tests_name("moe", tests, NULL, NULL);
}
