// Quantizing and dequantizing whole operands.
#include "sennit/quantize.h"

#include "format/overlap.h"
#include "pack/dequantize_affine.h"
#include "pack/quantize_nvfp4.h"
#include "pack/row_values.h"
#include "thread/ranges.h"

#include <inttypes.h>

enum { ELEMENTS_PER_TASK = 1 << 15, JOINED_ELEMENTS = 12 << 10 };
enum { PREFETCHED_BYTES = 6 << 10, MAX_PREFETCHED_ROW = 1 << 13 };

typedef struct conversion {
  const sennit_operand *source;
  const sennit_operand *destination;
  sennit_scale_rule rule;
  int64_t joined_rows; ///< How many rows are taken for one.
  int64_t source_ahead;
  int64_t destination_ahead;
} conversion;

/// Blocks that share bytes are quantized to a byte for each element, and paired afterwards.
static void quantize_split_pairs(const conversion *params, sennit_conversion run,
                                 const sennit_row_values *row) {
  char *pairs = run.destination, *q_values = run.destination = (char *)row->elements;
  run.to = SENNIT_E2M1;
  row->routines->quantize(&run, params->destination->format.scale, params->rule);
  q_values[run.count] = 0;
  for (int64_t k = 0; k < run.count; k += 2)
    pairs[k / 2] = (char)(q_values[k] | q_values[k + 1] << 4);
}

static void quantize_run(const conversion *params, sennit_conversion *run, sennit_row scales,
                         const sennit_row_values *row) {
  const sennit_format *format = &params->destination->format;
  run->scales = sennit_get_staging_buffer(scales, row->scales);
  run->block_k = sennit_min(format->block_depth, run->count);
  if (sennit_is_paired(run->to) && run->block_k % 2)
    quantize_split_pairs(params, *run, row);
  else
    row->routines->quantize(run, format->scale, params->rule);
  if (scales.stride != 1)
    sennit_write_row(scales, run->scales);
}

static void dequantize_run(const conversion *params, sennit_conversion *run, sennit_row scales,
                           double factor, const sennit_row_values *row) {
  const sennit_format *format = &params->source->format;
  if (format->scale != SENNIT_NONE) {
    row->routines->decode(format->scale, sennit_read_row(scales, row->elements), scales.units,
                          row->scales);
    run->scales = row->scales;
    run->block_k =
        format->block_depth < run->count ? format->block_depth : sennit_round_up(run->count, 16);
  }
  const bool rounds_once = factor == 1 && (run->to == SENNIT_F32 || format->scale != SENNIT_F32);
  if (rounds_once && run->block_k % 16 == 0) {
    row->routines->dequantize(run);
    return;
  }
  row->routines->decode(run->from, run->source, run->count, row->elements);
  row->routines->scale_exactly(row->elements, run->count, row->scales, run->block_k, factor,
                               run->to != SENNIT_F32);
  row->routines->encode(run->to, row->elements, run->count, run->destination);
}

/// Whether neighbouring rows, and their scales, can be taken for one longer row.
static bool can_join_rows(const sennit_operand *operand) {
  const sennit_format *format = &operand->format;
  const sennit_row elements = sennit_get_element_row(operand, 0, 0);
  if (elements.stride != 1 || operand->elements.row_stride != elements.units ||
      (sennit_is_paired(format->element) && operand->depth % 2))
    return false;
  return format->scale == SENNIT_NONE ||
         (format->block_rows == 1 && operand->depth % format->block_depth == 0 &&
          operand->scales.depth_stride == 1 &&
          operand->scales.row_stride == operand->depth / format->block_depth);
}

/// The bytes from an element to the one that comes `elements` later, or to its place in a later row
/// where the rows are short and apart.
static int64_t get_prefetch_bytes(const sennit_operand *operand, int64_t elements) {
  const sennit_row row = sennit_get_element_row(operand, 0, 0);
  if (row.stride != 1)
    return 0;
  if (operand->elements.row_stride == row.units || operand->depth > MAX_PREFETCHED_ROW ||
      operand->rows == 1)
    return sennit_get_array_bytes(operand->format.element, elements);
  return sennit_divide_up(elements, operand->depth) * operand->elements.row_stride * row.unit_bytes;
}

static void plan_conversion(conversion *params) {
  const sennit_operand *source = params->source, *destination = params->destination;
  const bool joins = can_join_rows(source) && can_join_rows(destination);
  params->joined_rows = joins ? sennit_max(JOINED_ELEMENTS / source->depth, 1) : 1;
  const bool quantizes = destination->format.scale != SENNIT_NONE;
  const int64_t float_bytes = sennit_type_bytes((quantizes ? source : destination)->format.element);
  int64_t elements = PREFETCHED_BYTES / float_bytes;
  if (quantizes) {
    const int64_t block = sennit_min(destination->format.block_depth, source->depth);
    elements +=
        sennit_min(sennit_max(block, SENNIT_QUANTIZED_BYTES / float_bytes), MAX_PREFETCHED_ROW);
  }
  params->source_ahead = get_prefetch_bytes(source, elements);
  params->destination_ahead = get_prefetch_bytes(destination, elements);
}

/// The `count` rows from `later` rows after `row`, as one.
static sennit_row get_later_rows(sennit_row row, const sennit_view *view, int64_t later,
                                 int64_t count) {
  if (row.units)
    row.data += later * view->row_stride * row.unit_bytes;
  row.units *= count;
  return row;
}

static void convert_expert(const conversion *params, int64_t expert, int64_t first, int64_t end,
                           const sennit_row_values *row, void *staging) {
  const sennit_operand *source = params->source, *destination = params->destination;
  const bool quantizes = destination->format.scale != SENNIT_NONE;
  const sennit_operand *scaled = quantizes ? destination : source;
  const sennit_row sources = sennit_get_element_row(source, expert, 0);
  const sennit_row destinations = sennit_get_element_row(destination, expert, 0);
  const sennit_row scales = sennit_get_scale_row(scaled, expert, 0);
  const int64_t block_rows = scales.units ? scaled->format.block_rows : 1;
  const float factor = sennit_get_global_scale(source, expert);
  sennit_conversion run = {source->format.element, destination->format.element,
                           .source_ahead = params->source_ahead,
                           .destination_ahead = params->destination_ahead};
  for (int64_t i = first; i < end; i += params->joined_rows) {
    const int64_t count = sennit_min(params->joined_rows, end - i);
    const sennit_row written = get_later_rows(destinations, &destination->elements, i, count);
    run.source =
        sennit_read_row(get_later_rows(sources, &source->elements, i, count), row->scratch);
    run.destination = sennit_get_staging_buffer(written, staging);
    run.count = count * source->depth;
    if (quantizes) {
      quantize_run(params, &run, get_later_rows(scales, &scaled->scales, i, count), row);
    } else {
      if (block_rows == 1 && i + 2 * count <= source->rows)
        sennit_prefetch_row(get_later_rows(scales, &scaled->scales, i + count, count));
      dequantize_run(params, &run, get_later_rows(scales, &scaled->scales, i / block_rows, count),
                     factor, row);
    }
    if (written.stride != 1)
      sennit_write_row(written, staging);
  }
}

static sennit_status convert_rows(sennit_context *worker, int64_t first, int64_t end,
                                  const void *closure) {
  const conversion *params = closure;
  const int64_t row_count = params->source->rows;
  sennit_row_values row;
  SENNIT_TRY(sennit_create_row_values(worker, &params->destination->format,
                                      params->joined_rows * params->source->depth, &row));
  void *staging = sennit_scratch_allocate(worker, row.capacity * (int64_t)sizeof(float));
  if (!staging)
    return SENNIT_OUT_OF_MEMORY;
  for (int64_t expert = first / row_count; expert * row_count < end; ++expert)
    convert_expert(params, expert, sennit_max(first - expert * row_count, 0),
                   sennit_min(end - expert * row_count, row_count), &row, staging);
  return SENNIT_OK;
}

static sennit_status convert(sennit_context *context, conversion params) {
  const sennit_operand *source = params.source, *destination = params.destination;
  SENNIT_TRY(sennit_require_isa(context));
  SENNIT_TRY(sennit_check_operand_data(context, "source", source));
  SENNIT_TRY(sennit_check_operand_data(context, "destination", destination));
  if (source->experts != destination->experts || source->rows != destination->rows ||
      source->depth != destination->depth)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the source is %" PRId64 "x%" PRId64 "x%" PRId64
                       " but the destination is %" PRId64 "x%" PRId64 "x%" PRId64,
                       source->experts, source->rows, source->depth, destination->experts,
                       destination->rows, destination->depth);
  const bool is_nvfp4 = sennit_format_is_nvfp4(&destination->format);
  if (destination->expert_scales.data && !is_nvfp4)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "a destination has no expert scales unless it is NVFP4");
  if (source->depth == 0 || source->rows == 0 || source->experts == 0)
    return SENNIT_OK;
  sennit_footprint footprints[2 * SENNIT_OPERAND_VIEWS];
  sennit_get_operand_footprints("the destination", destination, footprints);
  sennit_get_operand_footprints("the source", source, footprints + SENNIT_OPERAND_VIEWS);
  footprints[1].name = "the destination's scales";
  SENNIT_TRY(sennit_check_overlap(context, footprints, is_nvfp4 ? 3 : 2, 2 * SENNIT_OPERAND_VIEWS));
  if (sennit_is_affine(source->format.element))
    return sennit_dequantize_affine(context, source, destination);
  if (is_nvfp4)
    return sennit_quantize_nvfp4(context, source, destination);
  plan_conversion(&params);
  return sennit_parallel_ranges(context, source->experts * source->rows,
                                sennit_divide_up(ELEMENTS_PER_TASK, source->depth), convert_rows,
                                &params);
}

sennit_format sennit_parse_weight_format(const char *name) {
  if (strcmp(name, "int8") == 0)
    return (sennit_format){SENNIT_I8, SENNIT_F32, 1, 32};
  if (strcmp(name, "nvfp4") == 0)
    return (sennit_format){SENNIT_E2M1_PAIRS, SENNIT_E4M3, 1, 16};
  return sennit_mx_format(sennit_mx_element(name));
}

sennit_status sennit_quantize(sennit_context *context, const sennit_operand *source,
                              sennit_scale_rule rule, const sennit_operand *destination) {
  // sennit_check_quantizing also guards activations, which cannot be quantized to NVFP4.
  if (!sennit_format_is_nvfp4(&destination->format) ||
      !sennit_is_plain_float(source->format.element))
    SENNIT_TRY(sennit_check_quantizing(context, &source->format, &destination->format, rule));
  return convert(context, (conversion){source, destination, rule});
}

sennit_status sennit_dequantize(sennit_context *context, const sennit_operand *source,
                                const sennit_operand *destination) {
  if (!sennit_is_plain_float(destination->format.element))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "dequantizing gives f32, bf16 or f16, not %s",
                       sennit_type_name(destination->format.element));
  if (sennit_is_dense_only(source->format.element))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s cannot be dequantized",
                       sennit_type_name(source->format.element));
  return convert(context, (conversion){source, destination});
}
