// Provides a checkpoint as parameters: its tensors, and the parts of its MoE layers as "moe.N.*".
#include "io/dense.h"
#include "io/gguf.h"
#include "models/integer_layouts.h"
#include "models/requantize.h"
#include "sennit/generated.h"
#include "sennit/quantize.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/// A part of a layer with all its experts in one dense tensor.
typedef struct assembled_parameter {
  sennit_moe_parameter parameter;
  void *data;
  struct assembled_parameter *next;
} assembled_parameter;

typedef struct layer_cache {
  stored_layer *layer; ///< The one that was used last.
  assembled_parameter *assembled;
  nvfp4_expert requantized;
} layer_cache;

static void destroy_cache(void *opaque) {
  layer_cache *cache = opaque;
  for (assembled_parameter *entry = cache->assembled, *next; entry; entry = next) {
    next = entry->next;
    sennit_free(entry->data);
    free(entry);
  }
  sennit_free(cache->requantized.memory);
  sennit_close_layer(cache->layer);
  free(cache);
}

sennit_status sennit_checkpoint_describe_moe(sennit_context *context, sennit_checkpoint *checkpoint,
                                             int64_t layer, sennit_moe_config *config) {
  if (!checkpoint->cache) {
    checkpoint->cache = calloc(1, sizeof(layer_cache));
    checkpoint->destroy_cache = destroy_cache;
  }
  layer_cache *cache = checkpoint->cache;
  if (!cache)
    return sennit_fail_on_file(context, checkpoint->path);
  if (!cache->layer || cache->layer->config.layer != layer) {
    sennit_close_layer(cache->layer);
    SENNIT_TRY(sennit_open_layer(context, checkpoint, layer, &cache->layer));
  }
  *config = cache->layer->config;
  return SENNIT_OK;
}

/// The N of a name "moe.N.*" that is not a tensor of the checkpoint, or else -1.
static int64_t parse_layer_index(const sennit_checkpoint *checkpoint, const char *name) {
  if (strncmp(name, "moe.", 4) != 0 || sennit_has_tensor(checkpoint, name))
    return -1;
  char *end;
  const int64_t layer = strtoll(name + 4, &end, 10);
  return end > name + 4 && *end == '.' ? layer : -1;
}

static sennit_tensor get_logical_tensor(const sennit_signature *signature) {
  sennit_tensor tensor = sennit_signature_tensor(signature);
  tensor.type = signature->holds ? signature->holds : tensor.type;
  return tensor;
}

typedef struct layer_part {
  const stored_layer *layer;
  part_id id;
  sennit_moe_parameter parameter;
  bool is_requantized; ///< A part from sennit_describe_nvfp4_parameter.
} layer_part;

static sennit_status check_signature(sennit_context *context, const layer_part *part,
                                     const sennit_signature *signature) {
  const sennit_tensor actual = get_logical_tensor(&part->parameter.signature);
  const sennit_tensor expected = get_logical_tensor(signature);
  if ((signature->holds ? actual.type == expected.type
                        : sennit_is_bit_compatible(actual.type, expected.type)) &&
      actual.rank == expected.rank &&
      memcmp(actual.shape, expected.shape, sizeof actual.shape) == 0)
    return SENNIT_OK;
  return sennit_fail(
      context, SENNIT_INVALID_ARGUMENT,
      "%s: '%s' is %s, but the model expects %s; import the layer from this checkpoint",
      part->layer->checkpoint->path, part->parameter.name, sennit_describe_dense(&actual).text,
      sennit_describe_dense(&expected).text);
}

static sennit_status find_part(sennit_context *context, sennit_checkpoint *checkpoint,
                               const char *name, const sennit_signature *signature,
                               layer_part *part) {
  sennit_moe_config config;
  SENNIT_TRY(sennit_checkpoint_describe_moe(context, checkpoint,
                                            parse_layer_index(checkpoint, name), &config));
  part->layer = ((const layer_cache *)checkpoint->cache)->layer;
  part->is_requantized = strstr(name, ".nvfp4_");
  for (int i = 0; i < SENNIT_PROJECTION_COUNT * SENNIT_PART_COUNT; i++) {
    part->id = (part_id){i / SENNIT_PART_COUNT, i % SENNIT_PART_COUNT};
    part->parameter =
        (part->is_requantized ? sennit_describe_nvfp4_parameter : sennit_describe_moe_parameter)(
            &config, part->id.projection, part->id.part);
    if (strcmp(part->parameter.name, name) == 0)
      return check_signature(context, part, signature);
  }
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: the layer has no '%s'",
                     checkpoint->path, name);
}

static sennit_status allocate_matrix(sennit_context *context, const stored_matrix *matrix,
                                     sennit_type type, void **data) {
  return sennit_scratch_array(context, sennit_type_bytes(type), 2,
                              (int64_t[]){matrix->row_count, matrix->column_count}, data);
}

/// Copies the rows that `map` selects to dense memory.
static void copy_rows(const stored_matrix *matrix, row_map map, char *destination) {
  const sennit_view *view = &matrix->view;
  const int64_t unit_bytes = sennit_type_bytes(matrix->type);
  const int64_t contiguous = view->depth_stride == 1 ? matrix->column_count : 1;
  for (int64_t row = 0; row < matrix->row_count; row++) {
    const int64_t start = (map.offset + row * map.step) / map.divisor * view->row_stride;
    for (int64_t column = 0; column < matrix->column_count; column += contiguous) {
      const int64_t offset = start + column * view->depth_stride;
      memcpy(destination, (char *)view->data + offset * unit_bytes, contiguous * unit_bytes);
      destination += contiguous * unit_bytes;
    }
  }
}

/// Narrows `matrix` to the rows of the part's projection, by a stride where one can describe them.
static sennit_status select_rows(sennit_context *context, const layer_part *part,
                                 stored_matrix *matrix) {
  const row_map map = part->layer->projections[part->id.projection].row_maps[part->id.part];
  const sennit_signature *signature = &part->parameter.signature;
  const int64_t row_axis = sennit_is_routed(part->id.projection);
  matrix->row_count = signature->rank > row_axis ? signature->shape[row_axis].value : 1;
  sennit_view *view = &matrix->view;
  if (map.step % map.divisor == 0) {
    view->data = (char *)view->data +
                 map.offset / map.divisor * view->row_stride * sennit_type_bytes(matrix->type);
    view->row_stride *= map.step / map.divisor;
    return SENNIT_OK;
  }
  void *data;
  SENNIT_TRY(allocate_matrix(context, matrix, matrix->type, &data));
  copy_rows(matrix, map, data);
  *view = (sennit_view){data, matrix->column_count, 1};
  return SENNIT_OK;
}

static sennit_status convert_to_f32(sennit_context *context, const stored_matrix *matrix,
                                    float *values) {
  sennit_operand source = {
      {matrix->type}, 1, matrix->row_count, matrix->column_count, matrix->view};
  if (matrix->column_count == 1)
    source = (sennit_operand){
        {matrix->type}, 1, 1, matrix->row_count, {matrix->view.data, 0, matrix->view.row_stride}};
  const sennit_operand result = {
      {SENNIT_F32}, 1, source.rows, source.depth, {values, source.depth, 1}};
  return sennit_dequantize(context, &source, &result);
}

/// Checks the blocks of a block type, which stay in the file, or unpacks a part of other blocks.
static sennit_status view_blocks(sennit_context *context, sennit_part part, stored_matrix *matrix) {
  const gguf_block *block = matrix->source->block;
  const bool is_weight = part == SENNIT_PART_WEIGHT;
  const gguf_rows rows = {matrix->source, matrix->view, matrix->row_count,
                          is_weight ? sennit_get_matrix_k(matrix) / block->value_count
                                    : matrix->column_count / block->scale_count};
  if (!block->unpack)
    return sennit_check_gguf_blocks(context, &rows);
  matrix->view = (sennit_view){NULL, matrix->column_count, 1};
  SENNIT_TRY(allocate_matrix(context, matrix, matrix->type, &matrix->view.data));
  return is_weight ? sennit_unpack_gguf_elements(context, &rows, matrix->view.data)
                   : sennit_unpack_gguf_scales(context, &rows, matrix->view.data);
}

/// Opens a part in its parameter's type: in the file if a view can describe it, else in scratch.
static sennit_status view_stored_part(sennit_context *context, const layer_part *part,
                                      stored_matrix *matrix) {
  SENNIT_TRY(sennit_open_matrix(context, part->layer, part->id, matrix));
  SENNIT_TRY(sennit_convert_integers(context, part->layer, part->id, matrix));
  SENNIT_TRY(select_rows(context, part, matrix));
  const sennit_type type = part->parameter.signature.type;
  const gguf_block *block = matrix->source->block;
  if (block && (part->id.part == SENNIT_PART_WEIGHT || block->scale_count > 1))
    return view_blocks(context, part->id.part, matrix);
  const bool is_global_scale = part->id.part == SENNIT_PART_FACTOR;
  if (!is_global_scale && (type != SENNIT_F32 || matrix->type == type))
    return SENNIT_OK;
  void *data;
  SENNIT_TRY(allocate_matrix(context, matrix, type, &data));
  SENNIT_TRY(convert_to_f32(context, matrix, data));
  if (is_global_scale && part->layer->projections[part->id.projection].has_inverse_global_scale)
    *(float *)data = 1 / *(float *)data;
  matrix->type = type;
  matrix->view = (sennit_view){data, matrix->column_count, 1};
  return SENNIT_OK;
}

static sennit_status requantize_expert(sennit_context *context, const stored_layer *layer,
                                       part_id id, nvfp4_expert *result) {
  sennit_operand stored = sennit_projection_shape(&layer->config, id.projection);
  stored.experts = 1;
  sennit_view *views[SENNIT_WEIGHT_PART_COUNT] = {&stored.elements, &stored.scales,
                                                  &stored.expert_scales, &stored.zero_points,
                                                  &stored.group_indices};
  for (id.part = 0; id.part < SENNIT_PART_BIAS; id.part++) {
    const layer_part part = {layer, id,
                             sennit_describe_moe_parameter(&layer->config, id.projection, id.part)};
    stored_matrix matrix = {0};
    if (*part.parameter.name)
      SENNIT_TRY(view_stored_part(context, &part, &matrix));
    *views[id.part] = matrix.view;
  }
  SENNIT_TRY(sennit_requantize_expert(context, &stored, result));
  result->layer = layer->config.layer;
  result->id = id;
  return SENNIT_OK;
}

static sennit_status view_part(sennit_context *context, const layer_part *part,
                               stored_matrix *matrix) {
  if (!part->is_requantized)
    return view_stored_part(context, part, matrix);
  nvfp4_expert *last = &((layer_cache *)part->layer->checkpoint->cache)->requantized;
  if (!last->memory || last->layer != part->layer->config.layer ||
      last->id.projection != part->id.projection || last->id.expert != part->id.expert)
    SENNIT_TRY(requantize_expert(context, part->layer, part->id, last));
  const sennit_view view = last->views[part->id.part];
  const int64_t row_count =
      part->id.part == SENNIT_PART_FACTOR
          ? 1
          : sennit_projection_shape(&part->layer->config, part->id.projection).rows;
  *matrix = (stored_matrix){NULL, part->parameter.signature.type, row_count, view.row_stride, view};
  return SENNIT_OK;
}

static sennit_status view_parameter(sennit_context *context, void *checkpoint, const char *name,
                                    const sennit_signature *signature, int64_t expert,
                                    sennit_view *view) {
  if (parse_layer_index(checkpoint, name) < 0)
    return SENNIT_OK;
  layer_part part;
  SENNIT_TRY(find_part(context, checkpoint, name, signature, &part));
  // A handwritten model may use the part with other dimensions than the layer does.
  if (sennit_is_routed(part.id.projection) != (expert >= 0) || part.id.part >= SENNIT_PART_BIAS)
    return SENNIT_OK;
  part.id.expert = expert < 0 ? 0 : expert;
  stored_matrix matrix;
  SENNIT_TRY(view_part(context, &part, &matrix));
  *view = matrix.view;
  return SENNIT_OK;
}

static sennit_status copy_expert(sennit_context *context, const layer_part *part, char *stack) {
  stored_matrix matrix;
  SENNIT_TRY(view_part(context, part, &matrix));
  const int64_t bytes = matrix.row_count * matrix.column_count * sennit_type_bytes(matrix.type);
  copy_rows(&matrix, (row_map){matrix.row_count, 0, 1, 1}, stack + part->id.expert * bytes);
  return SENNIT_OK;
}

static sennit_status assemble_part(sennit_context *context, layer_part part, void **data) {
  sennit_tensor stack = sennit_signature_tensor(&part.parameter.signature);
  SENNIT_TRY(sennit_allocate_dense(context, &stack));
  *data = stack.data;
  const int64_t expert_count = sennit_is_routed(part.id.projection) ? stack.shape[0] : 1;
  const int64_t mark = sennit_scratch_mark(context);
  sennit_status status = SENNIT_OK;
  for (; status == SENNIT_OK && part.id.expert < expert_count; part.id.expert++) {
    status = copy_expert(context, &part, stack.data);
    sennit_scratch_release(context, mark);
  }
  return status;
}

static sennit_status find_parameter(sennit_context *context, void *source, const char *name,
                                    const sennit_signature *signature, sennit_tensor *tensor) {
  sennit_checkpoint *checkpoint = source;
  if (parse_layer_index(checkpoint, name) < 0)
    return sennit_checkpoint_find(context, checkpoint, name, tensor);
  layer_part part;
  SENNIT_TRY(find_part(context, checkpoint, name, signature, &part));
  layer_cache *cache = checkpoint->cache;
  assembled_parameter *entry = cache->assembled;
  while (entry && strcmp(entry->parameter.name, name) != 0)
    entry = entry->next;
  if (!entry) {
    entry = malloc(sizeof *entry);
    if (!entry)
      return sennit_fail_on_file(context, checkpoint->path);
    *entry = (assembled_parameter){part.parameter, NULL, cache->assembled};
    const sennit_status status = assemble_part(context, part, &entry->data);
    if (status != SENNIT_OK) {
      sennit_free(entry->data);
      free(entry);
      return status;
    }
    cache->assembled = entry;
  }
  tensor->data = entry->data;
  return SENNIT_OK;
}

// The mappings are read-only, so a page that is needed again comes back from the page cache.
// Dropping whole mappings also releases the neighboring pages that each fault mapped.
static void release_pages(void *source, const char *name, int64_t done, int64_t expert_count) {
  const sennit_checkpoint *checkpoint = source;
  for (const shard *file = checkpoint->shards; file; file = file->next)
    (void)madvise(file->contents.data, file->contents.bytes, MADV_DONTNEED);
  if (checkpoint->progress.report)
    checkpoint->progress.report(checkpoint->progress.argument, name, done, expert_count);
}

sennit_parameters sennit_checkpoint_parameters(sennit_checkpoint *checkpoint) {
  return (sennit_parameters){find_parameter, checkpoint, view_parameter, release_pages};
}
