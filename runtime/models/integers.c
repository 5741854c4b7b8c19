// Integer weights of GPTQ, AWQ and compressed-tensors: their formats, zero points and groups.
#include "models/integers.h"

#include "models/integer_layouts.h"
#include "models/tensor_names.h"
#include "sennit/generated.h"

#include <string.h>

static sennit_status open_weight_tensor(sennit_context *context, const stored_layer *layer,
                                        const stored_projection *stored, stored_tensor **weight) {
  return sennit_find_tensor(context, layer->checkpoint,
                            sennit_format_expert_name(stored->names, 0).text, weight);
}

static bool fits_tensor(const weight_scheme *scheme, const stored_tensor *weight) {
  if (scheme->unsupported_key || scheme->element != ELEMENT_INTEGER)
    return false;
  const bool is_qweight = sennit_matches_any(weight->name, (const char *[]){"*.qweight", NULL});
  if (is_qweight != sennit_is_k_major(scheme->layout))
    return false;
  if (weight->tensor.type == SENNIT_I32)
    return scheme->layout != LAYOUT_PLAIN && (scheme->bits == 4 || scheme->bits == 8);
  return weight->tensor.type == SENNIT_I8 && !is_qweight &&
         (scheme->is_asymmetric || scheme->is_reordered);
}

/// A part that the scheme requires gets its usual name if it is missing, so its lookup reports it.
static void require_part(stored_projection *stored, sennit_part part, const char *suffix) {
  if (!*stored->names[part].text)
    snprintf(stored->names[part].text, sizeof stored->names[part].text, "%.100s%s",
             stored->module.text, suffix);
}

static void select_parts(stored_projection *stored) {
  const weight_scheme *scheme = &stored->integers;
  const bool is_k_major = sennit_is_k_major(scheme->layout);
  if (is_k_major || scheme->is_asymmetric)
    require_part(stored, SENNIT_PART_ZERO_POINTS, is_k_major ? ".qzeros" : ".weight_zero_point");
  else
    stored->names[SENNIT_PART_ZERO_POINTS] = (name_pattern){0};
  if (scheme->is_reordered)
    require_part(stored, SENNIT_PART_GROUP_INDICES, is_k_major ? ".g_idx" : ".weight_g_idx");
  else if (!scheme->bits)
    stored->names[SENNIT_PART_GROUP_INDICES] = (name_pattern){0};
}

sennit_status sennit_find_integer_scheme(sennit_context *context, stored_layer *layer,
                                         sennit_projection projection) {
  stored_projection *stored = &layer->projections[projection];
  stored_tensor *weight;
  SENNIT_TRY(open_weight_tensor(context, layer, stored, &weight));
  const bool is_packed = weight->tensor.type == SENNIT_I32;
  const scheme_list list =
      sennit_find_schemes(&layer->quantization, sennit_format_expert_name(&stored->module, 0).text);
  const char *unsupported_key = NULL;
  weight_scheme *selected = &stored->integers;
  for (int i = 0; i < list.count; i++) {
    weight_scheme scheme = list.schemes[i];
    unsupported_key = scheme.unsupported_key ? scheme.unsupported_key : unsupported_key;
    if (!fits_tensor(&scheme, weight))
      continue;
    if (!is_packed)
      scheme.bits = 8;
    if (selected->bits &&
        (selected->bits != scheme.bits || selected->is_asymmetric != scheme.is_asymmetric))
      return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, weight,
                                   "fits several quantization schemes with different integers");
    *selected = scheme;
  }
  select_parts(stored);
  if (selected->bits || !is_packed)
    return SENNIT_OK;
  if (unsupported_key)
    return sennit_fail_on_option(context, &layer->quantization, unsupported_key, weight);
  return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, weight,
                               "is I32, but quantization_config declares no packed integers of 4 "
                               "or 8 bits in this layout");
}

/// Checks `operand` as the runtime will, with the file's name of the tensor in the error.
static sennit_status check_as_tensor(sennit_context *context, const stored_tensor *stored,
                                     const sennit_operand *operand) {
  char name[PATH_MAX + sizeof(name_pattern) + 16];
  snprintf(name, sizeof name, "%s: tensor '%s'", stored->path, stored->name);
  return sennit_check_matrix(context, name, operand);
}

typedef struct integer_summary {
  uint8_t min_zero_point, max_zero_point;
  const stored_tensor *zero_points;
  bool is_reordered;
} integer_summary;

static sennit_status summarize_zero_points(sennit_context *context, const stored_layer *layer,
                                           part_id id, integer_summary *summary) {
  stored_matrix matrix;
  SENNIT_TRY(sennit_open_matrix(context, layer, id, &matrix));
  SENNIT_TRY(sennit_convert_integers(context, layer, id, &matrix));
  uint8_t min = summary->min_zero_point, max = summary->max_zero_point;
  const uint8_t *values = matrix.view.data;
  for (int64_t i = 0; i < matrix.row_count * matrix.column_count; i++) {
    min = values[i] < min ? values[i] : min;
    max = values[i] > max ? values[i] : max;
  }
  *summary = (integer_summary){min, max, matrix.source, summary->is_reordered};
  return SENNIT_OK;
}

static sennit_status summarize_groups(sennit_context *context, const stored_layer *layer,
                                      part_id id, integer_summary *summary) {
  stored_matrix matrix;
  SENNIT_TRY(sennit_open_matrix(context, layer, id, &matrix));
  sennit_operand operand = sennit_projection_shape(&layer->config, id.projection);
  bool is_identity = true;
  for (int64_t k = 0, group = 0, start = 0; k < operand.depth; k++) {
    if (k == start + operand.format.block_depth)
      start = k, group++;
    int32_t index;
    memcpy(&index, (const char *)matrix.view.data + k * sizeof index, sizeof index);
    is_identity &= index == group;
  }
  summary->is_reordered |= !is_identity;
  operand.group_indices = matrix.view;
  return is_identity ? SENNIT_OK : check_as_tensor(context, matrix.source, &operand);
}

static sennit_status summarize_experts(sennit_context *context, const stored_layer *layer,
                                       sennit_projection projection, integer_summary *summary) {
  const sennit_projection_config *config = &layer->config.projections[projection];
  const sennit_operand shape = sennit_projection_shape(&layer->config, projection);
  stored_tensor *weight;
  SENNIT_TRY(open_weight_tensor(context, layer, &layer->projections[projection], &weight));
  sennit_status status = check_as_tensor(context, weight, &shape);
  const int64_t mark = sennit_scratch_mark(context);
  for (int64_t expert = 0; expert < shape.experts && status == SENNIT_OK; expert++) {
    if (config->has_zero_points)
      status = summarize_zero_points(
          context, layer, (part_id){projection, SENNIT_PART_ZERO_POINTS, expert}, summary);
    if (config->has_group_indices && status == SENNIT_OK)
      status = summarize_groups(context, layer,
                                (part_id){projection, SENNIT_PART_GROUP_INDICES, expert}, summary);
    sennit_scratch_release(context, mark);
  }
  return status;
}

sennit_status sennit_select_integer_format(sennit_context *context, stored_layer *layer,
                                           sennit_projection projection) {
  const weight_scheme *scheme = &layer->projections[projection].integers;
  sennit_projection_config *config = &layer->config.projections[projection];
  integer_summary summary = {.min_zero_point = UINT8_MAX};
  SENNIT_TRY(summarize_experts(context, layer, projection, &summary));
  const int midpoint = 1 << (scheme->bits - 1);
  const bool is_uniform = summary.min_zero_point == summary.max_zero_point;
  // Libraries disagree on such a file: some add 1 as its label says, and others do not.
  if (scheme->zero_point_offset && !scheme->is_asymmetric && is_uniform &&
      summary.min_zero_point == midpoint + 1)
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, summary.zero_points,
                                 "has the symmetric zero points of gptq_v2, but checkpoint_format "
                                 "is gptq");
  config->has_zero_points &= !is_uniform || summary.min_zero_point != midpoint;
  config->has_group_indices = summary.is_reordered;

  // The symmetric types need bf16 scales as f32, which adds over 10% to small groups.
  sennit_format *format = &config->format;
  const bool would_grow = format->scale == SENNIT_BF16 && format->block_depth * scheme->bits < 256;
  if (config->has_zero_points || config->has_group_indices || would_grow)
    return SENNIT_OK;
  format->element = scheme->bits == 4 ? SENNIT_INT4_PAIRS : SENNIT_I8;
  format->scale = sennit_get_scale_type(format->element, format->scale);
  return SENNIT_OK;
}
