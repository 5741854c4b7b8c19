// Dequantizing the affine types.
#include "pack/dequantize_affine.h"

#include "format/affine.h"
#include "pack/row_values.h"
#include "thread/ranges.h"

enum { ELEMENTS_PER_TASK = 1 << 15 };

typedef struct operand_pair {
  const sennit_operand *source;
  const sennit_operand *destination;
} operand_pair;

/// Every product is exact in f32, so only the subtraction of an offset rounds.
static void decode_blocks(const sennit_traits *traits, const sennit_affine_row *row,
                          int64_t k_count, float *restrict values) {
  const sennit_affine_traits affine = traits->affine;
  const int sub_block_k = affine.sub_block_k ? affine.sub_block_k : affine.block_k;
  uint8_t *restrict q_values = row->q_values;
  const int zero_point = traits->table ? 128 : affine.zero_point;
  for (int64_t k = 0; traits->table && k < k_count; ++k)
    q_values[k] = (uint8_t)(traits->table[q_values[k]] + 128);
  for (const sennit_block_scales *block = row->blocks; k_count > 0;
       k_count -= affine.block_k, ++block) {
    const float block_scale = sennit_decode_element(SENNIT_F16, block->scale);
    const float block_offset =
        affine.has_offset ? sennit_decode_element(SENNIT_F16, block->offset_scale) : 0;
    for (int i = 0; i * sub_block_k < affine.block_k;
         ++i, q_values += sub_block_k, values += sub_block_k) {
      const float scale =
          affine.sub_block_k ? block_scale * (float)block->sub_scales[i] : block_scale;
      const float offset = affine.sub_block_k && affine.has_offset
                               ? block_offset * (float)block->sub_offsets[i]
                               : block_offset;
      for (int first = 0; first < sub_block_k; first += 16)
        for (int k = first; k < first + 16; ++k)
          values[k] = scale * (float)(q_values[k] - zero_point) - offset;
    }
  }
}

static void decode_groups(const operand_pair *operands, int64_t expert, int64_t index,
                          const sennit_affine_row *row, const sennit_row_values *values) {
  const sennit_operand *source = operands->source;
  const sennit_row scales = sennit_get_scale_row(source, expert, index);
  const int64_t k_count = source->depth;
  int64_t block_k = sennit_min(source->format.block_depth, k_count);
  float *row_scales = values->scales;
  values->routines->decode(source->format.scale, sennit_read_row(scales, row->staging),
                           scales.units, row_scales);
  if (source->group_indices.data) {
    const sennit_indices groups = sennit_get_group_indices(source, expert);
    row_scales = values->scratch;
    block_k = 1;
    for (int64_t k = 0; k < k_count; ++k) {
      const int64_t group = sennit_get_index(&groups, k);
      row_scales[k] = values->scales[group];
      values->elements[k] =
          (float)(row->q_values[k] - sennit_get_zero_point(source, expert, index, group));
    }
  } else {
    for (int64_t group = 0, k = 0; group < scales.units; ++group) {
      const int zero_point = sennit_get_zero_point(source, expert, index, group);
      for (const int64_t end = sennit_min(k + block_k, k_count); k < end; ++k)
        values->elements[k] = (float)(row->q_values[k] - zero_point);
    }
  }
  values->routines->scale_exactly(values->elements, k_count, row_scales, block_k, 1,
                                  operands->destination->format.element != SENNIT_F32);
}

static sennit_status dequantize_rows(sennit_context *worker, int64_t first, int64_t end,
                                     const void *closure) {
  const operand_pair *operands = closure;
  const sennit_operand *source = operands->source, *destination = operands->destination;
  sennit_row_values values;
  sennit_affine_row row;
  SENNIT_TRY(sennit_create_row_values(worker, &source->format, source->depth, &values));
  SENNIT_TRY(sennit_create_affine_row(worker, source->depth, &row));
  for (int64_t i = first; i < end; ++i) {
    const int64_t expert = i / source->rows, index = i % source->rows;
    sennit_unpack_affine_row(source, expert, index, &row);
    if (sennit_is_block_type(source->format.element))
      decode_blocks(sennit_get_traits(source->format.element), &row, source->depth,
                    values.elements);
    else
      decode_groups(operands, expert, index, &row, &values);
    const sennit_row out = sennit_get_element_row(destination, expert, index);
    void *staging = sennit_get_staging_buffer(out, values.scratch);
    values.routines->encode(destination->format.element, values.elements, source->depth, staging);
    sennit_write_row(out, staging);
  }
  return SENNIT_OK;
}

sennit_status sennit_dequantize_affine(sennit_context *context, const sennit_operand *source,
                                       const sennit_operand *destination) {
  SENNIT_TRY(sennit_check_group_indices(context, "source", source, source->experts));
  return sennit_parallel_ranges(context, source->experts * source->rows,
                                sennit_divide_up(ELEMENTS_PER_TASK, source->depth), dequantize_rows,
                                &(operand_pair){source, destination});
}
