// Checking the operands that callers describe, and reading and writing their rows.
#include "format/operand.h"

#include <inttypes.h>

bool sennit_format_is_valid(const sennit_format *format) {
  if ((unsigned)format->element >= SENNIT_TYPE_COUNT ||
      !sennit_get_traits(format->element)->packed_type)
    return false;
  if (sennit_has_zero_points(format->element))
    return sennit_is_plain_float(format->scale) && format->block_rows == 1 &&
           format->block_depth > 0;
  if (format->scale == SENNIT_NONE || sennit_is_block_type(format->element))
    return format->scale == SENNIT_NONE;
  return (unsigned)format->scale < SENNIT_TYPE_COUNT &&
         sennit_get_traits(format->scale)->is_scale && !sennit_is_plain_float(format->element) &&
         !sennit_is_dense_only(format->element) && format->block_rows > 0 &&
         format->block_depth > 0;
}

sennit_type sennit_sum_type(const sennit_format *activations, const sennit_format *weights) {
  if (!sennit_format_is_valid(activations) || !sennit_format_is_valid(weights) ||
      sennit_is_affine(activations->element))
    return SENNIT_NONE;
  if (sennit_is_plain_byte(activations) && sennit_is_plain_byte(weights))
    return SENNIT_I32;
  if (activations->element == SENNIT_F64 && weights->element == SENNIT_F64)
    return SENNIT_F64;
  return sennit_is_dense_only(activations->element) || sennit_is_dense_only(weights->element)
             ? SENNIT_NONE
             : SENNIT_F32;
}

static sennit_status check_affine_operand(sennit_context *context, const char *name,
                                          const sennit_operand *operand) {
  const sennit_format *format = &operand->format;
  const sennit_traits *traits = sennit_get_traits(format->element);
  if (operand->expert_scales.data)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: %s elements take no expert scales",
                       name, traits->name);
  if (traits->affine.block_k && operand->depth % traits->affine.block_k)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "%s: K is %" PRId64 ", but %s needs a multiple of %d", name, operand->depth,
                       traits->name, traits->affine.block_k);
  if (!traits->affine.block_k && format->block_depth < operand->depth && format->block_depth % 16)
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "%s: the group size is %" PRId64
                       ", but %s needs a multiple of 16 or all of K",
                       name, format->block_depth, traits->name);
  return SENNIT_OK;
}

sennit_status sennit_check_operand(sennit_context *context, const char *name,
                                   const sennit_operand *operand) {
  const sennit_format *format = &operand->format;
  if (!sennit_format_is_valid(format))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "%s: %s elements with %s scales in blocks of %" PRId64 "x%" PRId64
                       " are no matmul format",
                       name, sennit_type_name(format->element), sennit_type_name(format->scale),
                       format->block_rows, format->block_depth);
  // The bound leaves room for padding and for 8 bytes an element in every size computed later.
  const double padded = ((double)operand->experts + 1) * ((double)operand->rows + 256) *
                        ((double)operand->depth + 256);
  if (operand->experts < 0 || operand->rows < 0 || operand->depth < 0 || padded > 0x1p56)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "%s: %" PRId64 " experts of %" PRId64 " rows of depth %" PRId64
                       " is no valid shape",
                       name, operand->experts, operand->rows, operand->depth);
  if ((operand->zero_points.data || operand->group_indices.data) &&
      !sennit_has_zero_points(format->element))
    return sennit_fail(
        context, SENNIT_INVALID_ARGUMENT,
        "%s: zero points and group indices need u4_affine or u8_affine elements, not %s", name,
        sennit_type_name(format->element));
  if (sennit_is_affine(format->element))
    return check_affine_operand(context, name, operand);
  if (operand->expert_scales.data && (format->scale == SENNIT_NONE || format->scale == SENNIT_E8M0))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "%s: expert scales need e4m3, f16 or f32 block scales", name);
  return SENNIT_OK;
}

sennit_status sennit_check_operand_data(sennit_context *context, const char *name,
                                        const sennit_operand *operand) {
  SENNIT_TRY(sennit_check_operand(context, name, operand));
  if (operand->experts == 0 || operand->rows == 0 || operand->depth == 0)
    return SENNIT_OK;
  if (!operand->elements.data)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: the elements are NULL", name);
  if (operand->format.scale != SENNIT_NONE && !operand->scales.data)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: the scales are NULL", name);
  return SENNIT_OK;
}

sennit_format sennit_canonicalize_format(const sennit_format *format, int64_t k_count) {
  sennit_format canonical = *format;
  if (format->scale == SENNIT_NONE)
    canonical.block_rows = 1;
  if (format->scale == SENNIT_NONE || format->block_depth >= k_count)
    canonical.block_depth = (int64_t)1 << 56;
  return canonical;
}

double sennit_get_row_bytes(const sennit_format *format, int64_t k_count) {
  const int64_t scale_bytes =
      sennit_count_blocks(format, k_count) * sennit_type_bytes(format->scale);
  return (double)(sennit_count_units(format->element, k_count) *
                  sennit_get_unit_bytes(format->element)) +
         (scale_bytes ? (double)scale_bytes / (double)format->block_rows : 0);
}

static sennit_row get_view_row(const sennit_view *view, sennit_type type, int64_t expert,
                               int64_t row, int64_t units) {
  const int64_t unit_bytes = sennit_get_unit_bytes(type);
  const int64_t offset = (expert * view->expert_stride + row * view->row_stride) * unit_bytes;
  return (sennit_row){units ? (char *)view->data + offset : NULL, unit_bytes, view->depth_stride,
                      units};
}

sennit_row sennit_get_element_row(const sennit_operand *operand, int64_t expert, int64_t row) {
  const sennit_type type = operand->format.element;
  return get_view_row(&operand->elements, type, expert, row,
                      sennit_count_units(type, operand->depth));
}

sennit_row sennit_get_scale_row(const sennit_operand *operand, int64_t expert, int64_t row) {
  const sennit_format *format = &operand->format;
  const int64_t block_count = sennit_count_blocks(format, operand->depth);
  return get_view_row(&operand->scales, format->scale, expert,
                      block_count ? row / format->block_rows : 0, block_count);
}

int sennit_get_zero_point(const sennit_operand *operand, int64_t expert, int64_t row,
                          int64_t block) {
  if (!operand->zero_points.data)
    return sennit_get_traits(operand->format.element)->affine.zero_point;
  const sennit_row units = get_view_row(&operand->zero_points, SENNIT_U8, expert, row, 1);
  return (uint8_t)units.data[block * units.stride];
}

sennit_indices sennit_get_group_indices(const sennit_operand *operand, int64_t expert) {
  const sennit_row units = get_view_row(&operand->group_indices, SENNIT_I32, expert, 0, 1);
  return (sennit_indices){units.data, SENNIT_I32, operand->depth, units.stride};
}

float sennit_get_global_scale(const sennit_operand *operand, int64_t expert) {
  float scale = 1;
  if (operand->expert_scales.data)
    memcpy(&scale, get_view_row(&operand->expert_scales, SENNIT_F32, expert, 0, 1).data,
           sizeof scale);
  return scale;
}

SENNIT_INLINE void copy_units_of(int64_t bytes, sennit_row from, sennit_row to) {
  for (int64_t i = 0; i < from.units; ++i)
    memcpy(to.data + i * to.stride * bytes, from.data + i * from.stride * bytes, (size_t)bytes);
}

static void copy_units(sennit_row from, sennit_row to) {
  if (from.unit_bytes == 1)
    copy_units_of(1, from, to);
  else if (from.unit_bytes == 2)
    copy_units_of(2, from, to);
  else if (from.unit_bytes == 4)
    copy_units_of(4, from, to);
  else if (from.unit_bytes == 8)
    copy_units_of(8, from, to);
  else
    copy_units_of(16, from, to);
}

const void *sennit_read_row(sennit_row row, void *scratch) {
  if (row.stride == 1)
    return row.data;
  copy_units(row, (sennit_row){scratch, row.unit_bytes, 1, row.units});
  return scratch;
}

void sennit_write_row(sennit_row row, const void *units) {
  if (units != row.data)
    copy_units((sennit_row){(char *)units, row.unit_bytes, 1, row.units}, row);
}

bool sennit_format_is_quantizable(const sennit_format *format) {
  if (!sennit_format_is_valid(format) || format->block_rows != 1 ||
      sennit_is_affine(format->element))
    return false;
  const sennit_type element = format->element;
  if (format->scale == SENNIT_F32)
    return element == SENNIT_I8 || element == SENNIT_E4M3 || element == SENNIT_E5M2;
  return format->scale == SENNIT_E8M0 && element != SENNIT_I8 &&
         sennit_get_traits(element)->encoding != SENNIT_ENCODING_TABLE;
}

sennit_status sennit_check_quantizing(sennit_context *context, const sennit_format *source,
                                      const sennit_format *format, sennit_scale_rule rule) {
  if (!sennit_is_plain_float(source->element))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "only f32, bf16 and f16 can be quantized, not %s",
                       sennit_type_name(source->element));
  if (!sennit_format_is_quantizable(format))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "cannot quantize to %s elements with %s scales in blocks of %" PRId64
                       "x%" PRId64,
                       sennit_type_name(format->element), sennit_type_name(format->scale),
                       format->block_rows, format->block_depth);
  if ((unsigned)rule > SENNIT_SCALE_EVEN)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%d is no scale rule", (int)rule);
  return SENNIT_OK;
}
