// Quantizing to NVFP4: E2M1 elements, an E4M3 scale for each 16, and an f32 scale for each expert.
#include "pack/quantize_nvfp4.h"

#include "pack/row_values.h"
#include "thread/ranges.h"

#include <float.h>

enum { ELEMENTS_PER_TASK = 1 << 15, BLOCK_K = 16, INFINITY_BITS = 0x7F800000, E4M3_NAN = 0x7F };

typedef struct expert_params {
  const sennit_operand *source;
  const sennit_operand *destination;
  int64_t expert;
  int32_t *row_maxima; ///< The bits of each row's largest finite magnitude.
  float global_scale;
} expert_params;

/// Decodes a row to `values->elements`, padded with zeros to whole blocks.
static void load_row(const expert_params *params, int64_t row, const sennit_row_values *values) {
  const sennit_row units = sennit_get_element_row(params->source, params->expert, row);
  values->routines->decode(params->source->format.element, sennit_read_row(units, values->scratch),
                           values->k_count, values->elements);
  for (int64_t k = values->k_count; k % BLOCK_K; ++k)
    values->elements[k] = 0;
}

static int32_t get_magnitude_bits(float value) {
  return (int32_t)(sennit_float_to_bits(value) & 0x7FFFFFFF);
}

static sennit_status find_row_maxima(sennit_context *worker, int64_t first, int64_t end,
                                     const void *closure) {
  const expert_params *params = closure;
  sennit_row_values values;
  SENNIT_TRY(sennit_create_row_values(worker, &params->destination->format, params->source->depth,
                                      &values));
  for (int64_t row = first; row < end; ++row) {
    load_row(params, row, &values);
    int32_t max = 0;
    for (int64_t k = 0; k < values.k_count; ++k) {
      const int32_t bits = get_magnitude_bits(values.elements[k]);
      const int32_t finite = bits < INFINITY_BITS ? bits : 0;
      max = finite > max ? finite : max;
    }
    params->row_maxima[row] = max;
  }
  return SENNIT_OK;
}

/// Returns the block's scale.
static uint8_t quantize_block(const float *restrict values, float global_scale,
                              uint8_t *restrict pairs) {
  int32_t max = 0;
  for (int k = 0; k < BLOCK_K; ++k)
    max = get_magnitude_bits(values[k]) > max ? get_magnitude_bits(values[k]) : max;
  const float ideal_scale =
      sennit_bits_to_float((uint32_t)max) / sennit_get_traits(SENNIT_E2M1)->largest / global_scale;
  const uint32_t scale =
      max >= INFINITY_BITS ? E4M3_NAN : sennit_encode_element(SENNIT_E4M3, ideal_scale);
  const float divisor = sennit_decode_element(SENNIT_E4M3, scale) * global_scale;
  uint32_t q_values[BLOCK_K] = {0};
  if (divisor > 0)
    for (int k = 0; k < BLOCK_K; ++k)
      q_values[k] = sennit_encode_element(SENNIT_E2M1, values[k] / divisor);
  for (int64_t i = 0; i < BLOCK_K / 2; ++i)
    pairs[i] = (uint8_t)(q_values[2 * i] | q_values[2 * i + 1] << 4);
  return (uint8_t)scale;
}

static sennit_status quantize_rows(sennit_context *worker, int64_t first, int64_t end,
                                   const void *closure) {
  const expert_params *params = closure;
  const sennit_operand *destination = params->destination;
  sennit_row_values values;
  SENNIT_TRY(sennit_create_row_values(worker, &destination->format, destination->depth, &values));
  uint8_t *pairs = values.scratch, *scales = (uint8_t *)values.scales;
  for (int64_t row = first; row < end; ++row) {
    load_row(params, row, &values);
    for (int64_t k = 0; k < values.k_count; k += BLOCK_K)
      scales[k / BLOCK_K] =
          quantize_block(values.elements + k, params->global_scale, pairs + k / 2);
    sennit_write_row(sennit_get_element_row(destination, params->expert, row), pairs);
    sennit_write_row(sennit_get_scale_row(destination, params->expert, row), scales);
  }
  return SENNIT_OK;
}

static sennit_status run_on_rows(sennit_context *context, sennit_range_task *task,
                                 const expert_params *params) {
  return sennit_parallel_ranges(context, params->source->rows,
                                sennit_divide_up(ELEMENTS_PER_TASK, params->source->depth), task,
                                params);
}

static sennit_status quantize_expert(sennit_context *context, expert_params params) {
  const sennit_view *scales = &params.destination->expert_scales;
  if (scales->data) {
    SENNIT_TRY(run_on_rows(context, find_row_maxima, &params));
    int64_t max = 0;
    for (int64_t row = 0; row < params.source->rows; ++row)
      max = sennit_max(max, params.row_maxima[row]);
    const float largest =
        sennit_get_traits(SENNIT_E2M1)->largest * sennit_get_traits(SENNIT_E4M3)->largest;
    const float scale = sennit_bits_to_float((uint32_t)max) / largest;
    params.global_scale = max == 0 ? 1 : scale < FLT_MIN ? FLT_MIN : scale;
    memcpy((char *)scales->data + params.expert * scales->expert_stride * (int64_t)sizeof scale,
           &params.global_scale, sizeof scale);
  }
  return run_on_rows(context, quantize_rows, &params);
}

sennit_status sennit_quantize_nvfp4(sennit_context *context, const sennit_operand *source,
                                    const sennit_operand *destination) {
  int32_t *maxima = sennit_scratch_allocate(context, source->rows * (int64_t)sizeof *maxima);
  sennit_status status = maxima ? SENNIT_OK : SENNIT_OUT_OF_MEMORY;
  for (int64_t expert = 0; expert < source->experts && status == SENNIT_OK; ++expert)
    status = quantize_expert(context, (expert_params){source, destination, expert, maxima, 1});
  sennit_scratch_free(context, maxima);
  return status;
}
