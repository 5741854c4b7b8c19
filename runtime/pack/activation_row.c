// Converting one row of activations to the type that its kernel multiplies.
#include "pack/activation_row.h"

sennit_status sennit_create_row_converter(sennit_context *worker,
                                          const sennit_packed_activations *packed,
                                          const sennit_group *group, sennit_row_converter *out) {
  const sennit_kernel *kernel = worker->settings.isa->kernels[group->kernel];
  *out = (sennit_row_converter){
      .source = &packed->source,
      .format = &packed->format,
      .kernel = kernel,
      .fallback = sennit_get_fallback_rows(packed, group),
      .block_count = sennit_count_blocks(&packed->format, packed->k_count),
      .rescales = sennit_can_rescale_activations(packed),
      .limits_range = sennit_has_limited_range(kernel, packed),
  };
  SENNIT_TRY(sennit_create_row_values(worker, &packed->format, packed->k_count, &out->values));
  if (packed->source.quantize.element == SENNIT_NONE)
    return SENNIT_OK;
  out->quantized = sennit_scratch_allocate(worker, 2 * out->values.capacity);
  return out->quantized ? SENNIT_OK : SENNIT_OUT_OF_MEMORY;
}

/// A row's elements, without their scales.
typedef struct row_q_values {
  sennit_type type;
  const char *data;
  int64_t ahead; ///< To a later row of the source, if these are the source's own.
} row_q_values;

static row_q_values read_q_values(const sennit_row_converter *params, const sennit_row_move *move) {
  const sennit_operand *source = &params->source->operand;
  const sennit_row_values *values = &params->values;
  const sennit_row scales = sennit_get_scale_row(source, 0, move->source);
  if (scales.units) {
    sennit_prefetch_row(sennit_get_scale_row(source, 0, move->later_source));
    values->routines->decode(source->format.scale, sennit_read_row(scales, values->scratch),
                             scales.units, values->scales);
  }
  if (move->q_values)
    return (row_q_values){source->format.element, move->q_values};
  const sennit_row row = sennit_get_element_row(source, 0, move->source);
  const int64_t rows_ahead = row.stride == 1 ? move->later_source - move->source : 0;
  return (row_q_values){source->format.element, sennit_read_row(row, values->scratch),
                        rows_ahead * source->elements.row_stride * row.unit_bytes};
}

/// The quantized values are only a way to round, which is quicker with a byte for each.
static row_q_values quantize_q_values(const sennit_row_converter *params, row_q_values floats) {
  const sennit_row_values *values = &params->values;
  const sennit_format *format = params->format;
  char *q_values = params->quantized, *scale_q_values = q_values + values->capacity;
  const sennit_conversion run = {
      .from = floats.type,
      .to = format->element == SENNIT_E2M1_PAIRS ? SENNIT_E2M1 : format->element,
      .source = floats.data,
      .destination = q_values,
      .count = values->k_count,
      .scales = format->scale == SENNIT_F32 ? (void *)values->scales : scale_q_values,
      .block_k = sennit_min(format->block_depth, values->k_count),
      .source_ahead = floats.ahead,
  };
  values->routines->quantize(&run, format->scale, params->source->rule);
  if (format->scale != SENNIT_F32)
    values->routines->decode(format->scale, scale_q_values, params->block_count, values->scales);
  return (row_q_values){run.to, q_values};
}

/// Decodes the elements, times `scales` unless that is NULL, and pads them.
static void decode_q_values(const sennit_row_converter *params, row_q_values q_values,
                            float *scales, sennit_type to, void *out) {
  const int64_t k_count = params->values.k_count, bytes = sennit_get_array_bytes(to, 1);
  const int64_t padded = sennit_round_up(k_count, SENNIT_K_PADDING);
  memset((char *)out + k_count * bytes, 0, (size_t)((padded - k_count) * bytes));
  params->values.routines->dequantize(
      &(sennit_conversion){q_values.type, to, q_values.data, out, k_count, scales,
                           params->format->block_depth, q_values.ahead});
}

static bool is_zero_block(const sennit_row_converter *params, int64_t block) {
  const int64_t first = block * params->format->block_depth;
  const int64_t end = sennit_min(first + params->format->block_depth, params->values.k_count);
  bool is_zero = true;
  for (int64_t k = first; k < end; ++k)
    is_zero &= params->values.elements[k] == 0;
  return is_zero;
}

/// Whether the panel holds a block with this scale as exactly as it holds any other. Times an
/// element it is a normal float, and an integer times a subnormal is exact too.
static bool is_exact_scale(const sennit_row_converter *params, float scale, float global_scale) {
  const float magnitude = fabsf(scale * global_scale);
  const bool is_integer = params->format->element == SENNIT_I8 &&
                          params->format->scale == SENNIT_F32 && global_scale == 1;
  return magnitude <= 0x1p56f && (is_integer || magnitude >= 0x1p-110f);
}

/// Multiplies the row's scales by the operand's global scale. If the kernel cannot apply them, it
/// saves them for the f64 fallback and sets them to 1.
static sennit_hazard sanitize_scales(const sennit_row_converter *params, row_q_values q_values,
                                     int64_t row) {
  const float global_scale = sennit_get_global_scale(&params->source->operand, 0);
  float *scales = params->values.scales;
  if (global_scale == 1 && params->values.routines->are_usable_scales(SENNIT_F32, (char *)scales,
                                                                      params->block_count, 1))
    return SENNIT_HAZARD_NONE;

  bool usable = true, is_decoded = false, has_tiny_scale = false;
  for (int64_t block = 0; usable && block < params->block_count; ++block) {
    const float scale = scales[block];
    if (scale == 0 || isnan(scale) || sennit_scale_is_moderate(scale * global_scale))
      continue;
    if (is_exact_scale(params, scale, global_scale)) {
      has_tiny_scale = true;
      continue;
    }
    if (!is_decoded)
      decode_q_values(params, q_values, NULL, SENNIT_F32, params->values.elements);
    is_decoded = true;
    usable = isfinite(scale) && is_zero_block(params, block);
    if (usable)
      scales[block] = 0;
  }
  for (int64_t block = 0; !usable && block < params->block_count; ++block)
    params->fallback.scales[row * params->block_count + block] =
        (double)scales[block] * global_scale;
  for (int64_t block = 0; block < params->block_count; ++block)
    scales[block] = usable ? scales[block] * global_scale : 1;
  if (!usable)
    return SENNIT_HAZARD_ALWAYS;
  // A product of scales that underflows errs by 2^-150 for each unit of an integer sum, which the
  // accuracy promise allows.
  return has_tiny_scale && params->kernel->compute_type != SENNIT_I8 ? SENNIT_HAZARD_RANGE
                                                                     : SENNIT_HAZARD_NONE;
}

static void write_floats(const sennit_row_converter *params, row_q_values q_values,
                         const sennit_row_move *move) {
  const sennit_row_values *values = &params->values;
  const sennit_type type = move->panel->element;
  if (params->block_count ? params->format->block_depth % SENNIT_MIN_BLOCK_K == 0
                          : !params->limits_range) {
    decode_q_values(params, q_values, params->block_count ? values->scales : NULL, type,
                    move->k_groups);
    return;
  }
  float *floats = type == SENNIT_F32 ? (float *)move->k_groups : values->elements;
  decode_q_values(params, q_values, NULL, SENNIT_F32, floats);
  if (params->block_count)
    values->routines->scale(floats, values->k_count, values->scales, params->format->block_depth);
  else if (values->routines->has_extreme_values(floats, values->k_count))
    params->fallback.hazards[move->row] = SENNIT_HAZARD_RANGE;
  if (type != SENNIT_F32)
    values->routines->encode(type, floats, move->panel->k_count, move->k_groups);
}

static void write_integers(const sennit_row_converter *params, row_q_values q_values,
                           const sennit_row_move *move) {
  const sennit_row_values *values = &params->values;
  sennit_integer_row row = {
      .type = q_values.type,
      .q_values = q_values.data,
      .q_values_ahead = q_values.ahead,
      .scales = values->scales,
      .scratch = (int32_t *)values->elements,
      .k_count = values->k_count,
      .rescales = params->rescales,
      .weight_offset = params->kernel->weight_offset,
      .integers = move->k_groups,
      .out = sennit_get_integer_scales(move->panel),
      .width = move->panel->width,
  };
  row.out.blocks += move->lane;
  row.out.super_blocks += move->lane;
  if (params->format->block_depth != SENNIT_INTEGER_BLOCK_K) {
    const int64_t repeats = params->format->block_depth / SENNIT_INTEGER_BLOCK_K;
    for (int64_t block = move->panel->k_count / SENNIT_INTEGER_BLOCK_K - 1; block >= 0; --block)
      row.scales[block] = params->block_count ? row.scales[block / repeats] : 1;
  }
  values->routines->make_integers(&row);
}

void sennit_convert_row(const sennit_row_converter *params, const sennit_row_move *move) {
  row_q_values q_values = read_q_values(params, move);
  if (params->source->quantize.element != SENNIT_NONE)
    q_values = quantize_q_values(params, q_values);
  params->fallback.hazards[move->row] = sanitize_scales(params, q_values, move->row);
  if (move->panel->element == SENNIT_I8)
    write_integers(params, q_values, move);
  else
    write_floats(params, q_values, move);
}
