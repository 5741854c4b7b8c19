// Packing weights of the affine types, as kernels/affine_panels.h lays them out.
#include "pack/affine_weights.h"

#include "format/affine.h"
#include "kernels/affine_panels.h"

enum { TRANSPOSED_K = 256 };

typedef uint32_t lanes4 __attribute__((vector_size(16)));

/// Joins the bits of a plane for 32 values of four lanes. `bytes` has a byte for each value.
SENNIT_INLINE void pack_plane(int bits, int position, const char *bytes, int64_t stride,
                              char *out) {
  const int k_iters_per_group = 8 / bits;
  SENNIT_UNROLL
  for (int64_t group = 0; group < bits; ++group) {
    lanes4 joined = {0};
    SENNIT_UNROLL
    for (int i = 0; i < k_iters_per_group; ++i) {
      lanes4 values;
      memcpy(&values, bytes + (group * k_iters_per_group + i) * stride, sizeof values);
      joined |= (values >> position & 0x01010101u * ((1u << bits) - 1)) << i * bits;
    }
    memcpy(out + group * stride, &joined, sizeof joined);
  }
}

SENNIT_INLINE void pack_planes(int bits, const char *bytes, int64_t k_count, int64_t width,
                               char *out) {
  const int low = sennit_get_plane_bits(bits);
  const int64_t stride = 4 * width;
  for (; k_count > 0; k_count -= SENNIT_K_PADDING, bytes += SENNIT_K_ITERS_PER_BLOCK * stride,
                      out += bits * stride)
    for (int64_t offset = 0; offset < stride; offset += sizeof(lanes4)) {
      pack_plane(low, 0, bytes + offset, stride, out + offset);
      if (bits > low)
        pack_plane(bits - low, low, bytes + offset, stride, out + low * stride + offset);
    }
}

static void pack_q_values(const sennit_isa *isa, const char *rows, int64_t row_bytes,
                          int64_t lane_count, const sennit_panels *panel, char *transposed) {
  const char *starts[SENNIT_MAX_PANEL_WIDTH];
  const int bits = sennit_get_storage_bits(panel->element);
  for (int64_t k = 0; k < panel->k_count; k += TRANSPOSED_K) {
    const int64_t k_count = sennit_min(TRANSPOSED_K, panel->k_count - k);
    char *out = (char *)sennit_get_k_group(panel, 0, k);
    for (int64_t lane = 0; lane < lane_count; ++lane)
      starts[lane] = rows + lane * row_bytes + k;
    isa->transpose(starts, lane_count, k_count / 4, bits == 8 ? out : transposed, panel->width);
    if (bits == 2)
      pack_planes(2, transposed, k_count, panel->width, out);
    else if (bits == 3)
      pack_planes(3, transposed, k_count, panel->width, out);
    else if (bits == 4)
      pack_planes(4, transposed, k_count, panel->width, out);
    else if (bits == 5)
      pack_planes(5, transposed, k_count, panel->width, out);
    else if (bits == 6)
      pack_planes(6, transposed, k_count, panel->width, out);
  }
}

static float decode_scale(sennit_type type, const char *address) {
  uint32_t bits = 0;
  if (type == SENNIT_F32)
    memcpy(&bits, address, 4);
  else
    memcpy(&bits, address, 2);
  return type == SENNIT_F32    ? sennit_bits_to_float(bits)
         : type == SENNIT_BF16 ? sennit_decode_element(SENNIT_BF16, bits)
                               : sennit_decode_element(SENNIT_F16, bits);
}

static bool is_finite_f16(uint16_t bits) { return (bits & 0x7C00) != 0x7C00; }

/// Writes a lane of each record, and returns whether the kernels can apply its scales.
static bool write_block_records(const sennit_block_scales *blocks,
                                const sennit_weight_panels *panel, int64_t lane, char *record) {
  const sennit_record_layout layout = sennit_get_record_layout(panel->panels.element, panel->scale);
  const int64_t width = panel->panels.width, count = panel->panels.k_count / panel->block_k;
  const int sub_block_k = sennit_get_traits(panel->panels.element)->affine.sub_block_k;
  const int64_t sub_block_count = sub_block_k ? SENNIT_SUPER_BLOCK_K / sub_block_k : 0;
  bool is_usable = true;
  for (const sennit_block_scales *block = blocks; block < blocks + count;
       ++block, record += layout.bytes * width) {
    memcpy(record + 2 * lane, &block->scale, 2);
    is_usable &= is_finite_f16(block->scale);
    if (layout.offset_scale) {
      memcpy(record + layout.offset_scale * width + 2 * lane, &block->offset_scale, 2);
      is_usable &= is_finite_f16(block->offset_scale);
    }
    char *scales = record + layout.sub_scales * width + lane,
         *offsets = record + layout.sub_offsets * width + lane;
    for (int64_t i = 0; i < sub_block_count; ++i)
      scales[i * width] = block->sub_scales[i];
    for (int64_t i = 0; layout.sub_offsets && i < sub_block_count; ++i)
      offsets[i * width] =
          (char)(offsets == scales ? block->sub_scales[i] | block->sub_offsets[i] << 4
                                   : block->sub_offsets[i]);
  }
  return is_usable;
}

/// The same for a type with zero points. A group of 96 values has three records.
static bool write_group_records(const sennit_operand *source, int64_t expert, int64_t row,
                                const sennit_weight_panels *panel, int64_t lane, char *record) {
  const sennit_record_layout layout = sennit_get_record_layout(panel->panels.element, panel->scale);
  const sennit_row scales = sennit_get_scale_row(source, expert, row);
  const int64_t width = panel->panels.width;
  bool is_usable = true;
  for (int64_t k = 0, group = 0; k < panel->panels.k_count;
       k += panel->block_k, record += layout.bytes * width) {
    group += group + 1 < scales.units && k >= (group + 1) * source->format.block_depth;
    const char *stored = scales.data + group * scales.stride * scales.unit_bytes;
    if (scales.unit_bytes == 2)
      memcpy(record + 2 * lane, stored, 2);
    else
      memcpy(record + 4 * lane, stored, 4);
    record[layout.zero_point * width + lane] =
        (char)sennit_get_zero_point(source, expert, row, group);
    const float scale = decode_scale(panel->scale, stored);
    is_usable &= scale == 0 || sennit_scale_is_moderate(scale);
  }
  return is_usable;
}

sennit_status sennit_pack_affine_panels(sennit_context *worker, const sennit_operand *source,
                                        int64_t expert, int64_t first, int64_t count,
                                        const int32_t *order, sennit_weight_panels panel,
                                        uint8_t *hazards) {
  const int64_t width = panel.panels.width, k_count = source->depth,
                mark = sennit_scratch_mark(worker);
  const int64_t row_bytes = sennit_compute_row_stride(panel.panels.k_count);
  sennit_affine_row row;
  SENNIT_TRY(sennit_create_affine_row(worker, k_count, &row));
  char *transposed = sennit_scratch_allocate(worker, width * (TRANSPOSED_K + row_bytes));
  if (!transposed)
    return SENNIT_OUT_OF_MEMORY;
  char *rows = transposed + width * TRANSPOSED_K;
  uint8_t *unsorted = row.q_values;
  for (int64_t done = 0; done < count;
       done += width, panel.panels.data += panel.panels.panel_bytes) {
    const int64_t lane_count = sennit_min(width, count - done);
    char *records = (char *)sennit_get_scales(&panel, 0);
    if (lane_count < width)
      memset(records, 0, (size_t)panel.scales_bytes);
    for (int64_t lane = 0, index = first + done; lane < lane_count; ++lane, ++index) {
      uint8_t *q_values = (uint8_t *)rows + lane * row_bytes;
      row.q_values = order ? unsorted : q_values;
      sennit_prefetch_row(
          sennit_get_element_row(source, expert, sennit_min(index + 2, source->rows - 1)));
      sennit_unpack_affine_row(source, expert, index, &row);
      for (int64_t k = 0; order && k < k_count; ++k)
        q_values[k] = unsorted[order[k]];
      memset(q_values + k_count, 0, (size_t)(panel.panels.k_count - k_count));
      const bool is_usable =
          sennit_is_block_type(panel.panels.element)
              ? write_block_records(row.blocks, &panel, lane, records)
              : write_group_records(source, expert, index, &panel, lane, records);
      hazards[done + lane] = is_usable ? SENNIT_HAZARD_NONE : SENNIT_HAZARD_ALWAYS;
    }
    pack_q_values(worker->settings.isa, rows, row_bytes, lane_count, &panel.panels, transposed);
  }
  sennit_scratch_release(worker, mark);
  return SENNIT_OK;
}

/// The field of a plane for value `index` of the 32 whose k-groups start at `k_groups`.
static int read_plane(int bits, const uint8_t *k_groups, int64_t stride, int index) {
  const int position = index / 4 * bits;
  return k_groups[position / 8 * stride + index % 4] >> position % 8 & ((1 << bits) - 1);
}

void sennit_read_affine_column(const sennit_weight_panels *weights, int64_t column, int64_t k_count,
                               double *values) {
  const sennit_traits *traits = sennit_get_traits(weights->panels.element);
  const sennit_record_layout layout =
      sennit_get_record_layout(weights->panels.element, weights->scale);
  const int64_t width = weights->panels.width, lane = column % width;
  const int low = sennit_get_plane_bits(traits->bits);
  for (int64_t first = 0; first < k_count; first += SENNIT_MIN_BLOCK_K) {
    const char *record =
        sennit_get_scales(weights, column - lane) + sennit_get_scale_offset(weights, first);
    const uint8_t *bytes = (const uint8_t *)record + lane;
    double scale =
        decode_scale(weights->scale, record + lane * sennit_get_unit_bytes(weights->scale));
    double offset = layout.offset_scale
                        ? decode_scale(SENNIT_F16, record + layout.offset_scale * width + 2 * lane)
                        : 0;
    if (layout.sub_scales) {
      const int64_t index = first % SENNIT_SUPER_BLOCK_K / traits->affine.sub_block_k;
      const bool shares_bytes = layout.sub_scales == layout.sub_offsets;
      scale *= (int8_t)(bytes[(layout.sub_scales + index) * width] & (shares_bytes ? 15 : 255));
      offset *= bytes[(layout.sub_offsets + index) * width] >> (shares_bytes ? 4 : 0);
    }
    const int zero_point =
        layout.zero_point ? bytes[layout.zero_point * width] : traits->affine.zero_point;
    const uint8_t *k_groups =
        (const uint8_t *)sennit_get_k_group(&weights->panels, column, first & -SENNIT_K_PADDING);
    for (int64_t k = first; k < sennit_min(first + SENNIT_MIN_BLOCK_K, k_count); ++k) {
      const int index = (int)(k % SENNIT_K_PADDING);
      int q_value = read_plane(low, k_groups, 4 * width, index);
      if (traits->bits > low)
        q_value |= read_plane(traits->bits - low, k_groups + 4 * width * low, 4 * width, index)
                   << low;
      values[k] =
          scale * ((traits->table ? traits->table[q_value] : q_value) - zero_point) - offset;
    }
  }
}
