// Runs a loaded layer with the same functions that a compiled one calls.
#include "format/overlap.h"
#include "gemm/matmul.h"
#include "moe/layer.h"
#include "moe/loops.h"
#include "sennit/generated.h"
#include "sennit/quantize.h"

#include <inttypes.h>

/// Dense rows of f32 or bf16.
static sennit_operand make_matrix(void *data, sennit_type type, int64_t row_count,
                                  int64_t column_count) {
  return (sennit_operand){{type}, 1, row_count, column_count, {data, column_count, 1}};
}

static sennit_status allocate_matrix(sennit_context *context, sennit_type type, int64_t row_count,
                                     int64_t column_count, sennit_operand *matrix) {
  *matrix = make_matrix(NULL, type, row_count, column_count);
  return sennit_scratch_array(context, sennit_type_bytes(type), 2,
                              (int64_t[]){row_count, column_count}, &matrix->elements.data);
}

static sennit_result make_result(const sennit_operand *matrix) {
  return (sennit_result){matrix->elements.data, SENNIT_F32,    false, matrix->rows,
                         matrix->depth,         matrix->depth, 1};
}

/// One parallel loop over the work items of a projection, or of gate and up together.
typedef struct stage {
  const sennit_moe *layer;
  const sennit_packed_projection *projection;
  sennit_operand output;
  bool accumulate;
  const float *gate; ///< If set, the result of gate, in the shape of `output`; `projection` is up.
  sennit_buffer activations;
  sennit_work_item *items;
} stage;

static char *get_output(const stage *params, int64_t row, int64_t column) {
  return (char *)params->output.elements.data +
         (row * params->output.depth + column) * sennit_type_bytes(params->output.format.element);
}

static sennit_status multiply_with_bias(sennit_context *worker, const stage *params,
                                        const sennit_packed_projection *projection,
                                        const sennit_work_item *item, const sennit_result *tile) {
  sennit_epilogue epilogue = sennit_make_epilogue(tile);
  if (projection->bias)
    epilogue.bias =
        (sennit_matrix){projection->bias + item->expert * projection->column_count + item->column,
                        SENNIT_F32, .column_stride = 1};
  return sennit_multiply_item(worker, params->activations, projection->weights, item, &epilogue);
}

/// Up, and gate unless the stage has it, exist only as this item's blocks, which stay in cache.
static sennit_status compute_gated_item(sennit_context *worker, int64_t index, void *closure) {
  const stage *params = closure;
  const sennit_work_item *item = &params->items[index];
  float *acc[2];
  for (int i = 0; i < 2; ++i) {
    sennit_operand block;
    SENNIT_TRY(allocate_matrix(worker, SENNIT_F32, item->rows, item->columns, &block));
    const sennit_result tile = make_result(&block);
    acc[i] = tile.data;
    if (i == 1 || !params->gate)
      SENNIT_TRY(multiply_with_bias(worker, params, params->projection + (params->gate ? 0 : i),
                                    item, &tile));
  }
  for (int64_t row = 0; row < item->rows; ++row) {
    float *gate = acc[0] + row * item->columns;
    if (params->gate)
      memcpy(gate, params->gate + (item->row + row) * params->output.depth + item->column,
             (size_t)item->columns * sizeof *gate);
    sennit_get_moe_loops(worker)->activate(params->layer->config.gating, gate,
                                           acc[1] + row * item->columns, item->columns);
    worker->settings.isa->rows->encode(params->output.format.element, gate, item->columns,
                                       get_output(params, item->row + row, item->column));
  }
  return SENNIT_OK;
}

static sennit_status compute_linear_item(sennit_context *worker, int64_t index, void *closure) {
  const stage *params = closure;
  const sennit_work_item *item = &params->items[index];
  const sennit_result tile = {.data = get_output(params, item->row, item->column),
                              .type = SENNIT_F32,
                              .accumulate = params->accumulate,
                              .rows = item->rows,
                              .columns = item->columns,
                              .row_stride = params->output.depth,
                              .column_stride = 1};
  return multiply_with_bias(worker, params, params->projection, item, &tile);
}

static sennit_status run_stage(sennit_context *context, const sennit_activations *input,
                               stage params, sennit_task task) {
  const int64_t mark = sennit_scratch_mark(context);
  const sennit_packed_projection *projection = params.projection;
  sennit_buffer *packed = &params.activations;
  SENNIT_TRY(sennit_packed_activations_bytes(context, input, &projection->format, &packed->bytes));
  SENNIT_TRY(sennit_scratch_array(context, 1, 1, &packed->bytes, &packed->data));
  SENNIT_TRY(sennit_pack_activations(context, input, &projection->format, *packed));
  int64_t count;
  SENNIT_TRY(sennit_plan_in_scratch(context, *packed, projection->weights, &params.items, &count));
  SENNIT_TRY(sennit_parallel_for(context, count, task, &params));
  sennit_scratch_release(context, mark);
  return SENNIT_OK;
}

/// Gate, up and down of the routed experts, or of the shared one, which adds to `output`.
static sennit_status run_feed_forward(sennit_context *context, const sennit_moe *layer,
                                      sennit_projection first, sennit_activations input,
                                      const sennit_operand *output) {
  const sennit_packed_projection *gate = &layer->projections[first], *down = gate + 2;
  const int64_t mark = sennit_scratch_mark(context);
  sennit_operand gated;
  SENNIT_TRY(allocate_matrix(context, input.operand.format.element, output->rows,
                             gate->column_count, &gated));
  stage gating = {layer, gate, gated};
  // Packed activations and work items are specific to one format of weights.
  if (!sennit_is_same_format(gate[0].format, gate[1].format)) {
    sennit_operand result;
    SENNIT_TRY(allocate_matrix(context, SENNIT_F32, gated.rows, gated.depth, &result));
    SENNIT_TRY(run_stage(context, &input, (stage){layer, gate, result}, compute_linear_item));
    gating = (stage){layer, gate + 1, gated, .gate = result.elements.data};
  }
  SENNIT_TRY(run_stage(context, &input, gating, compute_gated_item));
  input.operand = gated;
  input.gather.type = SENNIT_NONE;
  SENNIT_TRY(run_stage(context, &input, (stage){layer, down, *output, !sennit_is_routed(first)},
                       compute_linear_item));
  sennit_scratch_release(context, mark);
  return SENNIT_OK;
}

/// Sets the ids and weights of `batch`.
static sennit_status run_router(sennit_context *context, const sennit_moe *layer,
                                const sennit_operand *input, sennit_batch *batch) {
  const sennit_routing *routing = &layer->config.routing;
  const sennit_packed_projection *router = &layer->projections[SENNIT_ROUTER];
  sennit_operand logits, ids, weights;
  SENNIT_TRY(allocate_matrix(context, SENNIT_F32, batch->tokens, routing->experts, &logits));
  SENNIT_TRY(allocate_matrix(context, SENNIT_I32, batch->tokens, routing->top_k, &ids));
  SENNIT_TRY(allocate_matrix(context, SENNIT_F32, batch->tokens, routing->top_k, &weights));
  const sennit_result result = make_result(&logits);
  SENNIT_TRY(
      sennit_matmul_packed(context, &(sennit_activations){*input}, router->weights, &result));
  batch->ids = ids.elements.data;
  batch->weights = weights.elements.data;
  return sennit_route(
      context, routing,
      &(sennit_logits){result.data, batch->tokens, router->bias, layer->selection_bias},
      ids.elements.data, weights.elements.data);
}

static sennit_status run_routed_experts(sennit_context *context, const sennit_moe *layer,
                                        sennit_activations input, const sennit_batch *batch) {
  const int64_t expert_count = layer->config.routing.experts, top_k = layer->config.routing.top_k;
  const int64_t row_count = batch->tokens * top_k;
  int32_t *lists =
      sennit_scratch_allocate(context, (3 * row_count + expert_count) * (int64_t)sizeof *lists);
  if (!lists)
    return SENNIT_OUT_OF_MEMORY;
  const sennit_row_order order = {lists + 3 * row_count, lists, lists + row_count,
                                  lists + 2 * row_count};
  SENNIT_TRY(sennit_dispatch(context, &(sennit_indices){batch->ids, SENNIT_I32, row_count, 1},
                             top_k, expert_count, &order));
  input.counts = (sennit_indices){order.counts, SENNIT_I32, expert_count, 1};
  input.gather = (sennit_indices){order.tokens, SENNIT_I32, row_count, 1};
  sennit_operand down;
  SENNIT_TRY(allocate_matrix(context, SENNIT_F32, row_count, layer->config.hidden, &down));
  SENNIT_TRY(run_feed_forward(context, layer, SENNIT_GATE, input, &down));
  const sennit_combination combination = {
      down.elements.data, row_count,     down.depth, order.places,
      batch->weights,     batch->tokens, top_k};
  return sennit_combine(context, &combination, batch->output);
}

static sennit_status run_layer(sennit_context *context, const sennit_moe *layer,
                               sennit_batch batch) {
  const int64_t hidden = layer->config.hidden;
  const int64_t slot_count = batch.tokens * layer->config.routing.top_k;
  const sennit_footprint footprints[] = {
      sennit_get_array_footprint("the output", batch.output, 4 * hidden, batch.tokens),
      sennit_get_array_footprint("ids", batch.ids, 4, slot_count),
      sennit_get_array_footprint("weights", batch.weights, 4, slot_count),
      sennit_get_array_footprint("the input", batch.input, 4 * hidden, batch.tokens)};
  SENNIT_TRY(sennit_check_overlap(context, footprints, 1, 3));
  sennit_operand exact = make_matrix((void *)batch.input, SENNIT_F32, batch.tokens, hidden);
  // Only a shared expert reads the input after the output has been written.
  if (layer->config.shared_width && sennit_has_overlap(footprints, footprints + 3)) {
    SENNIT_TRY(allocate_matrix(context, SENNIT_F32, batch.tokens, hidden, &exact));
    memcpy(exact.elements.data, batch.input, (size_t)(batch.tokens * hidden) * sizeof(float));
  }
  if (!batch.ids)
    SENNIT_TRY(run_router(context, layer, &exact, &batch));

  const sennit_format format = sennit_moe_input_format(&layer->config);
  sennit_activations input = {exact};
  if (format.scale != SENNIT_NONE) {
    input.quantize = format;
  } else if (format.element != SENNIT_F32) {
    SENNIT_TRY(allocate_matrix(context, format.element, batch.tokens, hidden, &input.operand));
    SENNIT_TRY(sennit_dequantize(context, &exact, &input.operand));
  }
  SENNIT_TRY(run_routed_experts(context, layer, input, &batch));
  if (!layer->config.shared_width)
    return SENNIT_OK;
  const sennit_operand output = make_matrix(batch.output, SENNIT_F32, batch.tokens, hidden);
  return run_feed_forward(context, layer, SENNIT_SHARED_GATE, input, &output);
}

sennit_status sennit_moe_run(sennit_context *context, const sennit_moe *layer,
                             const sennit_batch *batch) {
  if (batch->tokens < 0 || batch->tokens > INT32_MAX / layer->config.routing.top_k)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "cannot run a batch of %" PRId64 " tokens",
                       batch->tokens);
  if (batch->tokens == 0)
    return SENNIT_OK;
  if (!batch->input || !batch->output || !batch->ids != !batch->weights)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "a batch needs an input and an output, and ids and weights or neither");
  const int64_t mark = sennit_scratch_mark(context);
  const sennit_status status = run_layer(context, layer, *batch);
  sennit_scratch_release(context, mark);
  return status;
}
