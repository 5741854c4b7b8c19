// Derives an MoE layer's sizes and formats from its tensors, and validates each expert's.
#include "models/layer.h"

#include "io/gguf.h"
#include "models/integers.h"
#include "models/scale_grid.h"
#include "models/tensor_names.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t compute_gcd(int64_t a, int64_t b) { return b ? compute_gcd(b, a % b) : a; }

static bool is_up(sennit_projection projection) {
  return projection == SENNIT_UP || projection == SENNIT_SHARED_UP;
}

/// The map for a part with one row for each output, where a projection has `row_count` outputs.
static row_map map_output_rows(const stored_layer *layer, sennit_projection projection,
                               int64_t row_count) {
  if (!layer->projections[projection].is_fused)
    return (row_map){row_count, 0, 1, 1};
  if (layer->settings.architecture->interleaves_gate_up)
    return (row_map){2 * row_count, is_up(projection), 2, 1};
  return (row_map){2 * row_count, is_up(projection) * row_count, 1, 1};
}

/// Returns the map for the scales, and sets the projection's own block size. Where a stored block
/// covers rows of both gate and up, that size is smaller and the scales repeat.
static row_map map_scale_rows(row_map weights, scale_grid grid, int64_t scale_row_count,
                              int64_t *block_rows) {
  *block_rows = grid.block_rows;
  const int64_t half = weights.stored_row_count / 2;
  if (scale_row_count == 1)
    return (row_map){1, 0, 0, 1};
  if (grid.restarts_at_up)
    return (row_map){scale_row_count, weights.offset ? scale_row_count / 2 : 0, 1, 1};
  if (weights.step == 2)
    *block_rows = grid.block_rows % 2 == 0 ? grid.block_rows / 2 : 1;
  else
    *block_rows = compute_gcd(grid.block_rows, half);
  return (row_map){scale_row_count, weights.offset, weights.step * *block_rows, grid.block_rows};
}

static sennit_status describe_scales(sennit_context *context, stored_layer *layer,
                                     sennit_projection projection, const stored_matrix *weight) {
  stored_projection *stored = &layer->projections[projection];
  stored_matrix scales;
  SENNIT_TRY(
      sennit_open_matrix(context, layer, (part_id){projection, SENNIT_PART_SCALES}, &scales));
  if (sennit_is_unquantized(weight->type))
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, scales.source,
                                 "scales weights of type %s, which are not quantized",
                                 weight->source->type_name);
  scale_grid grid;
  SENNIT_TRY(sennit_infer_scale_grid(context, layer, projection, weight, &scales, &grid));
  sennit_format *format = &layer->config.projections[projection].format;
  *format = (sennit_format){weight->type, sennit_get_scale_type(weight->type, scales.type),
                            grid.block_rows, grid.block_k};
  stored->row_maps[SENNIT_PART_SCALES] =
      stored->is_fused ? map_scale_rows(stored->row_maps[SENNIT_PART_WEIGHT], grid,
                                        scales.row_count, &format->block_rows)
                       : (row_map){scales.row_count, 0, 1, 1};
  stored->stored_scale_rows = scales.row_count;
  if (stored->integers.bits) {
    // The affine types have a scale for each row, so those of taller blocks repeat.
    row_map *map = &stored->row_maps[SENNIT_PART_SCALES];
    const row_map weights = stored->row_maps[SENNIT_PART_WEIGHT];
    const int64_t offset = grid.restarts_at_up ? map->offset * grid.block_rows : weights.offset;
    *map = scales.row_count == 1
               ? (row_map){1, 0, 0, 1}
               : (row_map){scales.row_count, offset, weights.step, grid.block_rows};
    stored->row_maps[SENNIT_PART_ZERO_POINTS] = *map;
    format->block_rows = 1;
  }
  // GGUF's converter omits a global scale of 1.
  if (format->scale == SENNIT_E4M3 && !weight->source->block &&
      !*stored->names[SENNIT_PART_FACTOR].text)
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, scales.source,
                                 "lacks the weight_scale_2 or weight_global_scale of NVFP4");
  return SENNIT_OK;
}

/// Fused gate and up have one global scale, or one each.
static sennit_status describe_global_scale(sennit_context *context, stored_layer *layer,
                                           sennit_projection projection) {
  stored_matrix scale;
  SENNIT_TRY(sennit_open_matrix(context, layer, (part_id){projection, SENNIT_PART_FACTOR}, &scale));
  const sennit_type block_scale = layer->config.projections[projection].format.scale;
  if (block_scale == SENNIT_NONE || block_scale == SENNIT_E8M0 ||
      layer->projections[projection].integers.bits)
    return sennit_fail_on_tensor(
        context, SENNIT_UNSUPPORTED, scale.source,
        "is a global scale, which needs e4m3, f16 or f32 block scales on symmetric elements");
  layer->projections[projection].row_maps[SENNIT_PART_FACTOR] =
      scale.row_count == 1 ? (row_map){1, 0, 0, 1} : map_output_rows(layer, projection, 1);
  return SENNIT_OK;
}

/// Takes the format, and the sizes that are still unknown, from the projection's first expert.
static sennit_status describe_projection(sennit_context *context, stored_layer *layer,
                                         sennit_projection projection) {
  sennit_moe_config *config = &layer->config;
  stored_projection *stored = &layer->projections[projection];
  name_pattern *names = stored->names;
  SENNIT_TRY(sennit_find_integer_scheme(context, layer, projection));
  stored_matrix weight;
  SENNIT_TRY(sennit_open_matrix(context, layer, (part_id){projection}, &weight));
  const int64_t output_count = stored->is_fused ? (weight.row_count + 1) / 2 : weight.row_count;
  if (projection == SENNIT_ROUTER) {
    config->routing.experts = output_count;
    config->hidden = sennit_get_matrix_k(&weight);
  } else if (projection == SENNIT_GATE) {
    config->width = output_count;
  } else if (projection == SENNIT_SHARED_GATE) {
    config->shared_width = output_count;
  }
  const int64_t row_count = sennit_projection_shape(config, projection).rows;
  for (sennit_part part = 0; part < SENNIT_PART_COUNT; part++)
    stored->row_maps[part] = map_output_rows(layer, projection, row_count);

  stored->row_maps[SENNIT_PART_GROUP_INDICES] =
      (row_map){sennit_projection_shape(config, projection).depth, 0, 1, 1};

  // GGUF's blocks hold their own scales, which are a part of the weights only in the block types.
  const gguf_block *block = weight.source->block;
  if (block && block->scale != SENNIT_NONE)
    names[SENNIT_PART_SCALES] = names[SENNIT_PART_WEIGHT];
  config->projections[projection] =
      (sennit_projection_config){{weight.type},
                                 *names[SENNIT_PART_FACTOR].text,
                                 *names[SENNIT_PART_BIAS].text,
                                 *names[SENNIT_PART_ZERO_POINTS].text,
                                 *names[SENNIT_PART_GROUP_INDICES].text};
  if (*names[SENNIT_PART_SCALES].text)
    SENNIT_TRY(describe_scales(context, layer, projection, &weight));
  else if (!block && !sennit_is_unquantized(weight.type))
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, weight.source,
                                 "is %s, but the tensor with its scales is missing",
                                 weight.source->type_name);
  return *names[SENNIT_PART_FACTOR].text ? describe_global_scale(context, layer, projection)
                                         : SENNIT_OK;
}

static sennit_status check_part(sennit_context *context, const stored_layer *layer, part_id id) {
  stored_matrix matrix;
  SENNIT_TRY(sennit_open_matrix(context, layer, id, &matrix));
  const sennit_signature signature =
      sennit_describe_moe_parameter(&layer->config, id.projection, id.part).signature;
  const int64_t column_axis = sennit_is_routed(id.projection) + 1;
  const int64_t column_count =
      signature.rank > column_axis ? signature.shape[column_axis].value : 1;
  const int64_t row_count = layer->projections[id.projection].row_maps[id.part].stored_row_count;
  if (matrix.row_count != row_count || matrix.column_count != column_count)
    return sennit_fail_on_tensor(context, SENNIT_INVALID_ARGUMENT, matrix.source,
                                 "has %" PRId64 "x%" PRId64 " %s for an expert, but the layer's "
                                 "other tensors require %" PRId64 "x%" PRId64,
                                 matrix.row_count, matrix.column_count,
                                 sennit_type_name(matrix.type), row_count, column_count);
  const sennit_format *format = &layer->config.projections[id.projection].format;
  if (id.part == SENNIT_PART_WEIGHT && matrix.type == format->element &&
      sennit_get_matrix_k(&matrix) != sennit_projection_shape(&layer->config, id.projection).depth)
    return sennit_fail_on_tensor(
        context, SENNIT_INVALID_ARGUMENT, matrix.source,
        "has a K of %" PRId64 ", but the layer's other tensors require %" PRId64,
        sennit_get_matrix_k(&matrix), sennit_projection_shape(&layer->config, id.projection).depth);
  if ((id.part == SENNIT_PART_WEIGHT && matrix.type != format->element) ||
      (id.part == SENNIT_PART_SCALES &&
       sennit_get_scale_type(format->element, matrix.type) != format->scale))
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, matrix.source,
                                 "is %s, unlike that of the first expert",
                                 matrix.source->type_name);
  return SENNIT_OK;
}

static sennit_status check_projection(sennit_context *context, const stored_layer *layer,
                                      sennit_projection projection) {
  const int64_t expert_count = sennit_is_routed(projection) ? layer->config.routing.experts : 1;
  for (part_id id = {projection}; id.part < SENNIT_PART_COUNT; id.part++)
    if (*layer->projections[projection].names[id.part].text)
      for (id.expert = 0; id.expert < expert_count; id.expert++)
        SENNIT_TRY(check_part(context, layer, id));
  return SENNIT_OK;
}

static void apply_settings(stored_layer *layer) {
  const double *values = layer->settings.values;
  layer->config.routing = (sennit_routing){
      .top_k = (int64_t)values[SETTING_TOP_K],
      .scoring = (sennit_scoring)values[SETTING_SCORING],
      .normalize = values[SETTING_NORMALIZE] != 0,
      .scale = (float)values[SETTING_ROUTING_SCALE],
      .groups = (int64_t)values[SETTING_GROUP_COUNT],
      .top_groups = (int64_t)values[SETTING_TOP_GROUP_COUNT],
  };
  layer->config.gating =
      (sennit_gating){(float)values[SETTING_GATING_SLOPE], (float)values[SETTING_GATING_LIMIT],
                      (float)values[SETTING_GATING_OFFSET]};
  layer->config.has_selection_bias =
      *layer->projections[SENNIT_ROUTER].names[SENNIT_PART_SELECTION_BIAS].text;
}

static sennit_status check_config(sennit_context *context, const stored_layer *layer) {
  const model_settings *settings = &layer->settings;
  const int64_t declared_count = (int64_t)settings->values[SETTING_EXPERT_COUNT];
  if (declared_count > 0 && declared_count != layer->config.routing.experts &&
      !layer->quantization.has_pruned_experts)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "%s: %s is %" PRId64 ", but the router has %" PRId64 " experts",
                       settings->path, settings->key_names[SETTING_EXPERT_COUNT], declared_count,
                       layer->config.routing.experts);
  const sennit_status status = sennit_moe_check(context, &layer->config);
  if (status == SENNIT_OK)
    return status;
  char problem[512];
  snprintf(problem, sizeof problem, "%s", sennit_context_error(context));
  return sennit_fail(context, status, "%s: %s", layer->checkpoint->path, problem);
}

static sennit_status describe_layer(sennit_context *context, stored_layer *layer) {
  SENNIT_TRY(
      sennit_read_settings(context, layer->checkpoint, layer->config.layer, &layer->settings));
  SENNIT_TRY(
      sennit_read_quantization(context, layer->checkpoint, &layer->settings, &layer->quantization));
  SENNIT_TRY(sennit_resolve_tensor_names(context, layer));
  apply_settings(layer);
  // An unknown tensor explains a missing or misshapen one, so it is reported first.
  SENNIT_TRY(sennit_check_unused_tensors(context, layer, INT64_MAX));
  for (sennit_projection projection = 0; projection < SENNIT_PROJECTION_COUNT; projection++) {
    if (!*layer->projections[projection].module.text)
      continue;
    SENNIT_TRY(describe_projection(context, layer, projection));
    SENNIT_TRY(check_projection(context, layer, projection));
    if (layer->projections[projection].integers.bits)
      SENNIT_TRY(sennit_select_integer_format(context, layer, projection));
  }
  SENNIT_TRY(sennit_check_unused_tensors(context, layer, layer->config.routing.experts));
  return check_config(context, layer);
}

sennit_status sennit_open_layer(sennit_context *context, sennit_checkpoint *checkpoint,
                                int64_t index, stored_layer **layer) {
  *layer = calloc(1, sizeof **layer);
  if (!*layer)
    return sennit_fail_on_file(context, checkpoint->path);
  (*layer)->checkpoint = checkpoint;
  (*layer)->config.layer = index;
  const sennit_status status = describe_layer(context, *layer);
  if (status != SENNIT_OK) {
    sennit_close_layer(*layer);
    *layer = NULL;
  }
  return status;
}

void sennit_close_layer(stored_layer *layer) {
  if (!layer)
    return;
  json_decref(layer->settings.keys);
  json_decref(layer->quantization.keys);
  free(layer);
}
