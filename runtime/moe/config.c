// What a layer's configuration implies: its checks, and the names and types of its parameters.
#include "format/operand.h"
#include "moe/layer.h"
#include "sennit/quantize.h"

#include <inttypes.h>
#include <stdio.h>

const char *sennit_projection_name(sennit_projection projection) {
  static const char *const names[SENNIT_PROJECTION_COUNT] = {
      "router", "gate", "up", "down", "shared_gate", "shared_up", "shared_down"};
  return names[projection];
}

static bool is_shared(sennit_projection projection) { return projection >= SENNIT_SHARED_GATE; }

sennit_operand sennit_projection_shape(const sennit_moe_config *config,
                                       sennit_projection projection) {
  const sennit_format format = config->projections[projection].format;
  if (projection == SENNIT_ROUTER)
    return (sennit_operand){format, 1, config->routing.experts, config->hidden};
  const int64_t expert_count = is_shared(projection) ? 1 : config->routing.experts;
  const int64_t width = is_shared(projection) ? config->shared_width : config->width;
  if (projection == SENNIT_DOWN || projection == SENNIT_SHARED_DOWN)
    return (sennit_operand){format, expert_count, config->hidden, width};
  return (sennit_operand){format, expert_count, width, config->hidden};
}

bool sennit_is_same_format(sennit_format a, sennit_format b) {
  return a.element == b.element && a.scale == b.scale &&
         (!a.scale || (a.block_rows == b.block_rows && a.block_depth == b.block_depth));
}

bool sennit_moe_quantizes(const sennit_moe_config *config, sennit_projection projection) {
  return config->quantize.element && projection != SENNIT_ROUTER &&
         !sennit_is_same_format(config->quantize, config->projections[projection].format);
}

sennit_format sennit_moe_input_format(const sennit_moe_config *config) {
  if (config->activations == SENNIT_I8)
    return (sennit_format){SENNIT_I8, SENNIT_F32, 1,
                           config->activation_block_depth ? config->activation_block_depth : 32};
  return (sennit_format){config->activations ? config->activations : SENNIT_F32};
}

static sennit_status check_projection(sennit_context *context, const sennit_moe_config *config,
                                      sennit_projection projection) {
  const char *name = sennit_projection_name(projection);
  const sennit_projection_config *stored = &config->projections[projection];
  const sennit_operand shape = sennit_projection_shape(config, projection);
  SENNIT_TRY(sennit_check_operand(context, name, &shape));
  const bool has_pairs =
      sennit_is_paired(shape.format.element) ||
      (sennit_moe_quantizes(config, projection) && sennit_is_paired(config->quantize.element));
  const char *problem = NULL;
  if ((stored->has_zero_points || stored->has_group_indices) &&
      !sennit_has_zero_points(shape.format.element))
    problem = "zero points and group indices need u4_affine or u8_affine elements";
  if (has_pairs && shape.depth % 2 != 0)
    problem = "4-bit weights need an even K";
  if (stored->has_factor && (!shape.format.scale || sennit_is_affine(shape.format.element) ||
                             shape.format.scale == SENNIT_E8M0))
    problem = "a factor needs e4m3, f16 or f32 scales, and no zero points";
  if (stored->has_bias && is_shared(projection))
    problem = "the shared expert takes no bias";
  if (problem)
    return sennit_fail(context, SENNIT_UNSUPPORTED, "layer %" PRId64 ", %s: %s", config->layer,
                       name, problem);
  return SENNIT_OK;
}

sennit_status sennit_moe_check(sennit_context *context, const sennit_moe_config *config) {
  const sennit_routing *routing = &config->routing;
  const char *problem = sennit_routing_problem(routing);
  if (problem)
    return sennit_fail(
        context, SENNIT_INVALID_ARGUMENT,
        "top-%" PRId64 " of %" PRId64 " experts in %" PRId64 " of %" PRId64 " groups: %s",
        routing->top_k, routing->experts, routing->top_groups, routing->groups, problem);
  if (config->hidden < 1 || config->width < 1 || config->shared_width < 0)
    problem = "its sizes must be positive";
  if (!(config->gating.limit > 0))
    problem = "the limit of its activation must be positive";
  if (config->quantize.element && !sennit_format_is_quantizable(&config->quantize) &&
      !sennit_format_is_nvfp4(&config->quantize))
    problem = "weights cannot be quantized to that format";
  const sennit_type activations = sennit_moe_input_format(config).element;
  if (activations != SENNIT_F32 && activations != SENNIT_BF16 && activations != SENNIT_I8)
    problem = "activations must be f32, bf16 or i8";
  const int64_t block_k = sennit_moe_input_format(config).block_depth;
  if (activations == SENNIT_I8 && block_k != 32 && block_k != 256)
    problem = "activation_block_depth must be 32 or 256";
  if (problem)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "layer %" PRId64 ": %s", config->layer,
                       problem);
  for (sennit_projection i = 0; i < SENNIT_PROJECTION_COUNT; ++i)
    if (config->shared_width || !is_shared(i))
      SENNIT_TRY(check_projection(context, config, i));
  return SENNIT_OK;
}

static void add_dimension(sennit_signature *signature, int64_t size) {
  signature->shape[signature->rank++] = (sennit_extent){size, -1, 0, 1, 1};
}

/// As the compiler describes the same parameter, with quantized values of one byte in integers.
static sennit_signature describe_part(const sennit_operand *shape, bool has_experts,
                                      sennit_part part) {
  const sennit_format *format = &shape->format;
  sennit_signature signature = {.type = SENNIT_F32, .limit = {SENNIT_DYNAMIC, -1, 0, 1, 1}};
  if (has_experts)
    add_dimension(&signature, shape->experts);
  if (part == SENNIT_PART_WEIGHT) {
    signature.type = format->element;
    add_dimension(&signature, shape->rows);
    add_dimension(&signature, sennit_count_units(format->element, shape->depth));
  } else if (part == SENNIT_PART_GROUP_INDICES) {
    signature.type = SENNIT_I32;
    signature.role = SENNIT_ROLE_GROUP_INDICES;
    signature.limit.value = format->block_depth;
    add_dimension(&signature, shape->depth);
  } else if (part == SENNIT_PART_SCALES || part == SENNIT_PART_ZERO_POINTS) {
    signature.type = part == SENNIT_PART_SCALES ? format->scale : SENNIT_U8;
    add_dimension(&signature, sennit_divide_up(shape->rows, format->block_rows));
    add_dimension(&signature, sennit_count_blocks(format, shape->depth));
  } else if (part != SENNIT_PART_FACTOR) {
    add_dimension(&signature, shape->rows);
  }
  const bool is_byte = sennit_type_bytes(signature.type) == 1;
  if (is_byte || part == SENNIT_PART_SCALES || part == SENNIT_PART_FACTOR) {
    signature.role = part == SENNIT_PART_WEIGHT || part == SENNIT_PART_ZERO_POINTS
                         ? SENNIT_ROLE_ELEMENTS
                         : SENNIT_ROLE_SCALES;
    signature.holds = signature.type;
  }
  signature.type = is_byte ? SENNIT_I8 : signature.type;
  return signature;
}

static sennit_moe_parameter describe_parameter(const sennit_moe_config *config, const char *prefix,
                                               sennit_projection projection, sennit_part part) {
  static const char *const names[SENNIT_PART_COUNT] = {
      "weight", "scales", "factor", "zero_points", "group_indices", "bias", "selection_bias"};
  // The name of the scales says which optional parts go with them. A program that was built without
  // such a part then fails to load from a checkpoint that has it, rather than ignoring it.
  static const char *const scale_prefixes[2][2] = {{"", "asymmetric_"},
                                                   {"reordered_", "reordered_asymmetric_"}};
  const sennit_projection_config *stored = &config->projections[projection];
  const bool is_present[SENNIT_PART_COUNT] = {true,
                                              stored->format.scale != SENNIT_NONE,
                                              stored->has_factor,
                                              stored->has_zero_points,
                                              stored->has_group_indices,
                                              stored->has_bias,
                                              config->has_selection_bias &&
                                                  projection == SENNIT_ROUTER};
  sennit_moe_parameter parameter = {0};
  if (!is_present[part] || (is_shared(projection) && !config->shared_width))
    return parameter;
  snprintf(parameter.name, sizeof parameter.name, "moe.%" PRId64 ".%s.%s%s%s", config->layer,
           sennit_projection_name(projection), prefix,
           part == SENNIT_PART_SCALES
               ? scale_prefixes[stored->has_group_indices][stored->has_zero_points]
               : "",
           names[part]);
  const sennit_operand shape = sennit_projection_shape(config, projection);
  parameter.signature = describe_part(&shape, sennit_is_routed(projection), part);
  return parameter;
}

sennit_moe_parameter sennit_describe_moe_parameter(const sennit_moe_config *config,
                                                   sennit_projection projection, sennit_part part) {
  return describe_parameter(config, "", projection, part);
}

sennit_moe_parameter sennit_describe_nvfp4_parameter(const sennit_moe_config *config,
                                                     sennit_projection projection,
                                                     sennit_part part) {
  sennit_moe_config converted = *config;
  converted.has_selection_bias = false;
  converted.projections[projection] =
      (sennit_projection_config){sennit_parse_weight_format("nvfp4"), .has_factor = true};
  return describe_parameter(&converted, "nvfp4_", projection, part);
}
