// Packing the scales of weights.
#include "pack/weight_scales.h"

sennit_buffer sennit_get_contiguous_scales(const sennit_operand *source, int64_t expert,
                                           int64_t first, int64_t count) {
  if (source->format.scale == SENNIT_NONE || count <= 0)
    return (sennit_buffer){0};
  const sennit_row row = sennit_get_scale_row(source, expert, first);
  const bool is_dense = row.stride == 1 && source->scales.row_stride == row.units;
  const int64_t row_count = is_dense ? sennit_divide_up(count, source->format.block_rows) : 0;
  return (sennit_buffer){row.data, row_count * row.units * row.unit_bytes};
}

/// For `block_count` scales of each row that are adjacent along K and fill at least a k-group.
static void transpose_scales(const sennit_isa *isa, int64_t bytes, const char *const *rows,
                             int64_t block_count, int64_t width, char *scales) {
  enum { K_ITERS = 32 };
  _Alignas(SENNIT_CACHE_LINE) char k_groups[K_ITERS * SENNIT_MAX_PANEL_WIDTH * 4];
  const char *starts[SENNIT_MAX_PANEL_WIDTH];
  for (int64_t done = 0, k_iter_count; done < block_count * bytes; done += 4 * k_iter_count) {
    // A last k-group that is not full overlaps the one before.
    done = sennit_min(done, block_count * bytes - 4);
    k_iter_count = sennit_min(K_ITERS, (block_count * bytes - done) / 4);
    for (int64_t lane = 0; lane < width; ++lane)
      starts[lane] = rows[lane] + done;
    isa->transpose(starts, width, k_iter_count, bytes == 4 ? scales + done * width : k_groups,
                   width);
    if (bytes < 4)
      isa->rows->split_k_groups(bytes, k_groups, k_iter_count, width, scales + done * width);
  }
}

SENNIT_INLINE void gather_scales(int64_t bytes, const char *const *rows, int64_t offset,
                                 int64_t width, char *restrict scales) {
  for (int64_t lane = 0; lane < width; ++lane)
    memcpy(scales + lane * bytes, rows[lane] + offset, (size_t)bytes);
}

/// Writes one panel's scales from `block` on.
static void copy_panel_scales(const sennit_isa *isa, const sennit_operand *source, sennit_row row,
                              int64_t first, const sennit_weight_panels *layout, int64_t block,
                              char *scales) {
  const int64_t width = layout->panels.width, block_rows = source->format.block_rows;
  const int64_t block_count = sennit_divide_up(layout->panels.k_count, layout->block_k);
  const int64_t bytes = row.unit_bytes, row_bytes = source->scales.row_stride * bytes;
  const int64_t lane_count = sennit_min(width, source->rows - first);
  const bool keeps_blocks = layout->block_k >= source->format.block_depth;
  const char *rows[SENNIT_MAX_PANEL_WIDTH], *start = row.data;
  for (int64_t lane = 0, remaining = block_rows - first % block_rows; lane < width; ++lane) {
    rows[lane] = start;
    if (--remaining == 0 && lane + 1 < lane_count) {
      start += row_bytes;
      remaining = block_rows;
    }
  }
  if (row.stride == 1 && keeps_blocks && row.units * bytes >= 4) {
    transpose_scales(isa, bytes, rows, row.units, width, scales);
    block = row.units;
  }
  for (scales += block * width * bytes; block < block_count; ++block, scales += width * bytes) {
    const int64_t index =
        keeps_blocks ? block : block * layout->block_k / source->format.block_depth;
    const int64_t offset = sennit_min(index, row.units - 1) * row.stride * bytes;
    if (bytes == 1 && row_bytes == 1 && block_rows == 1) {
      memset(scales, row.data[offset + lane_count - 1], (size_t)width);
      memcpy(scales, row.data + offset, (size_t)lane_count);
    } else if (bytes == 4) {
      gather_scales(4, rows, offset, width, scales);
    } else if (bytes == 2) {
      gather_scales(2, rows, offset, width, scales);
    } else {
      gather_scales(1, rows, offset, width, scales);
    }
  }
}

void sennit_copy_scales(const sennit_isa *isa, const sennit_operand *source, int64_t expert,
                        int64_t first, int64_t count, const sennit_weight_panels *layout,
                        char *scales, int64_t panel_bytes) {
  if (layout->scale == SENNIT_NONE || source->depth == 0)
    return;
  const int64_t width = layout->panels.width;
  const sennit_row row = sennit_get_scale_row(source, expert, first);
  const int64_t bytes = row.unit_bytes;
  const bool are_side_by_side = source->scales.row_stride == 1 && source->format.block_rows == 1 &&
                                layout->block_k >= source->format.block_depth;
  const int64_t spread = are_side_by_side ? count / width * width : 0;
  if (spread)
    isa->rows->spread(row.data, row.stride * bytes, spread * bytes, row.units, scales,
                      width * bytes, panel_bytes);
  for (int64_t done = 0; done < count; done += width, scales += panel_bytes)
    if (done >= spread || row.units * layout->block_k < layout->panels.k_count)
      copy_panel_scales(isa, source, sennit_get_scale_row(source, expert, first + done),
                        first + done, layout, done < spread ? row.units : 0, scales);
}
