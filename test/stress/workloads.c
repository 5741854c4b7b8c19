// The workloads: each kind of matmul, quantizing, the native GEMM and an MoE layer.
#include "workloads.h"

#include "core/context.h"
#include "sennit/gemm.h"
#include "sennit/matmul.h"
#include "sennit/quantize.h"

enum { VALUES = EXPERTS * COLUMNS * K_SIZE, BLOCKS = K_SIZE / 32 };

static float values[VALUES];
static uint8_t codes[VALUES], scales[VALUES / 32];
static int32_t gather_indices[ROWS];
static const int32_t counts[EXPERTS] = {2, 0, ROWS - 3};

void make_operands(void) {
  for (uint32_t i = 0; i < VALUES; ++i) {
    const uint32_t bits = i * 2654435761u >> 16;
    values[i] = (float)bits * 0x1p-15f - 1;
    codes[i] = (uint8_t)(bits & 0xB7);
    scales[i / 32] = (uint8_t)(126 + bits % 3);
  }
  // This block takes the f64 fallback.
  scales[VALUES / 32 - 1] = 3;
  for (int32_t row = 0; row < ROWS; ++row)
    gather_indices[row] = row * 7 % 11;
}

void release_resources(workload_resources *resources) {
  sennit_free(resources->packed.data);
  sennit_moe_destroy(resources->layer);
  *resources = (workload_resources){0};
}

static sennit_operand make_f32_operand(float *data) {
  return (sennit_operand){{SENNIT_F32}, 1, ROWS, K_SIZE, {data, K_SIZE, 1}};
}

static sennit_operand make_expert_weights(sennit_type element) {
  return (sennit_operand){sennit_mx_format(element),
                          EXPERTS,
                          COLUMNS,
                          K_SIZE,
                          {codes, K_SIZE, 1, VALUES / EXPERTS},
                          {scales, BLOCKS, 1, VALUES / 32 / EXPERTS}};
}

static sennit_activations make_gathered_activations(void) {
  return (sennit_activations){make_f32_operand(values),
                              {counts, SENNIT_I32, EXPERTS, 1},
                              {gather_indices, SENNIT_I32, ROWS, 1}};
}

static sennit_result make_result(float *data) {
  return (sennit_result){data, SENNIT_F32, false, ROWS, COLUMNS, COLUMNS, 1};
}

static sennit_status prepare_nothing(sennit_context *context, workload_resources *resources) {
  (void)context, (void)resources;
  return SENNIT_OK;
}

static sennit_status run_unpacked(sennit_context *context, const workload_resources *resources,
                                  float *results) {
  (void)resources;
  const sennit_activations activations = make_gathered_activations();
  const sennit_operand weights = make_expert_weights(SENNIT_E4M3);
  const sennit_result result = make_result(results);
  return sennit_matmul(context, &activations, &weights, &result);
}

static sennit_status pack_experts(sennit_context *context, workload_resources *resources) {
  const sennit_operand weights = make_expert_weights(SENNIT_E2M1_PAIRS);
  SENNIT_TRY(sennit_packed_weights_bytes(context, &weights, &resources->packed.bytes));
  resources->packed.data = sennit_allocate(context, resources->packed.bytes);
  return resources->packed.data ? sennit_pack_weights(context, &weights, resources->packed)
                                : SENNIT_OUT_OF_MEMORY;
}

static sennit_status run_packed(sennit_context *context, const workload_resources *resources,
                                float *results) {
  sennit_activations activations = make_gathered_activations();
  activations.quantize = (sennit_format){SENNIT_I8, SENNIT_F32, 1, 32};
  const sennit_result result = make_result(results);
  return sennit_matmul_packed(context, &activations, resources->packed, &result);
}

/// Transposed activations and results, with packed weights and then with unpacked weights.
static sennit_status run_transposed(sennit_context *context, const workload_resources *resources,
                                    float *results) {
  sennit_activations activations = {make_f32_operand(values), {counts, SENNIT_I32, EXPERTS, 1}};
  activations.operand.elements = (sennit_view){values, 1, ROWS};
  sennit_result result = {results, SENNIT_F32, false, ROWS, COLUMNS, 1, ROWS};
  SENNIT_TRY(sennit_matmul_packed(context, &activations, resources->packed, &result));
  activations.quantize = sennit_mx_format(SENNIT_E2M1_PAIRS);
  result.accumulate = true;
  const sennit_operand weights = make_expert_weights(SENNIT_E2M1_PAIRS);
  return sennit_matmul(context, &activations, &weights, &result);
}

static sennit_status run_round_trip(sennit_context *context, const workload_resources *resources,
                                    float *results) {
  (void)resources;
  uint8_t elements[ROWS][K_SIZE], exponents[ROWS][BLOCKS];
  const sennit_operand source = make_f32_operand(values), restored = make_f32_operand(results);
  const sennit_operand quantized = {
      sennit_mx_format(SENNIT_E4M3), 1, ROWS, K_SIZE, {elements, K_SIZE, 1},
      {exponents, BLOCKS, 1}};
  SENNIT_TRY(sennit_quantize(context, &source, SENNIT_SCALE_FLOOR, &quantized));
  return sennit_dequantize(context, &quantized, &restored);
}

static sennit_status run_gemms(sennit_context *context, const workload_resources *resources,
                               float *results) {
  (void)resources;
  const sennit_matrix c = sennit_row_major(results, SENNIT_F32, ROWS, COLUMNS);
  sennit_matrix a = sennit_row_major(values, SENNIT_F32, ROWS, K_SIZE);
  sennit_matrix b = sennit_transposed(sennit_row_major(values, SENNIT_F32, COLUMNS, K_SIZE));
  SENNIT_TRY(sennit_gemm(context, 2, &a, &b, 0, &c, NULL));
  a = sennit_row_major(codes, SENNIT_U8, ROWS, K_SIZE);
  b = sennit_row_major(codes, SENNIT_I8, K_SIZE, COLUMNS);
  return sennit_gemm(context, 0x1p-16, &a, &b, 1, &c, NULL);
}

static sennit_status find_values(sennit_context *context, void *source, const char *name,
                                 const sennit_signature *signature, sennit_tensor *tensor) {
  (void)context, (void)source, (void)name, (void)signature;
  tensor->data = values;
  return SENNIT_OK;
}

static sennit_status load_layer(sennit_context *context, workload_resources *resources) {
  sennit_moe_config config = {
      .hidden = K_SIZE,
      .width = 96,
      .shared_width = 32,
      .routing = {.experts = EXPERTS, .top_k = 2, .scale = 1, .groups = 1, .top_groups = 1},
      .gating = {1.702f, 7, 1},
      .quantize = sennit_mx_format(SENNIT_E2M1_PAIRS),
      .activations = SENNIT_I8,
  };
  for (int i = 0; i < SENNIT_PROJECTION_COUNT; ++i)
    config.projections[i] = (sennit_projection_config){{SENNIT_F32}, .has_bias = i <= SENNIT_DOWN};
  return sennit_moe_load(context, &config, &(sennit_parameters){find_values}, &resources->layer);
}

static sennit_status run_layer(sennit_context *context, const workload_resources *resources,
                               float *results) {
  return sennit_moe_run(context, resources->layer, &(sennit_batch){ROWS, values, results});
}

const workload workloads[] = {
    {"unpacked weights", prepare_nothing, run_unpacked},
    {"packed weights", pack_experts, run_packed},
    {"transposed operands", pack_experts, run_transposed},
    {"quantizing", prepare_nothing, run_round_trip},
    {"GEMM", prepare_nothing, run_gemms},
    {"MoE layer", load_layer, run_layer},
    {0},
};
