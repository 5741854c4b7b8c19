// The loops that build the k-groups of packed weights.
#ifndef SENNIT_GENERIC_WEIGHT_PACKING_H
#define SENNIT_GENERIC_WEIGHT_PACKING_H

#include "kernels/generic/source_tiles.h"

SENNIT_INLINE vec_u32 load_units(int64_t unit_bytes, const char *address) {
  quarter_vec_u8 narrow;
  half_vec_u16 middle;
  if (unit_bytes == 2) {
    memcpy(&middle, address, sizeof middle);
    return __builtin_convertvector(middle, vec_u32);
  }
  memcpy(&narrow, address, sizeof narrow);
  return __builtin_convertvector(narrow, vec_u32);
}

SENNIT_INLINE void interleave_units(int64_t unit_bytes, const char *units, int64_t stride,
                                    int64_t k_iter_count, char *panel, int64_t width) {
  const int64_t kr = 4 / unit_bytes;
  for (int64_t k_iter = 0; k_iter < k_iter_count; ++k_iter) {
    const char *first = units + k_iter * kr * stride;
    for (int64_t offset = 0; offset < width * unit_bytes; offset += SENNIT_CACHE_LINE)
      for (int64_t i = 0; i < kr; ++i)
        prefetch_to_l1((uintptr_t)first + (uintptr_t)((PREFETCHED_ROWS + i) * stride + offset));
    int64_t lane = 0;
    for (; lane + LANES <= width; lane += LANES) {
      vec_u32 joined = {0};
      SENNIT_UNROLL
      for (int64_t i = 0; i < kr; ++i)
        joined |= load_units(unit_bytes, first + i * stride + lane * unit_bytes)
                  << (uint32_t)(8 * unit_bytes * i);
      store_vec(panel + (k_iter * width + lane) * 4, (vec_i32)joined);
    }
    for (; lane < width; ++lane)
      for (int64_t i = 0; i < kr; ++i)
        memcpy(panel + (k_iter * width + lane) * 4 + i * unit_bytes,
               first + i * stride + lane * unit_bytes, (size_t)unit_bytes);
  }
}

static void interleave(int64_t unit_bytes, const char *units, int64_t stride, int64_t k_iter_count,
                       char *panel, int64_t width) {
  switch (unit_bytes) {
    SENNIT_CASE(1, interleave_units, units, stride, k_iter_count, panel, width);
  default:
    interleave_units(2, units, stride, k_iter_count, panel, width);
  }
}

static bool recode_panel(sennit_type type, char *data, int64_t count) {
  const int bits = sennit_get_traits(type)->bits;
  vec_i32 marks = {0};
  for (char *end = data + 4 * count; bits <= 16 && data < end; data += VECTOR_BYTES) {
    const vec_i32 q_values = load_vec(data);
    marks = mark_q_values(bits, marks, q_values);
    if (bits < 8)
      store_vec(data, bits == 4 ? reorder_nibbles(q_values) : recode_fp6(type, q_values));
  }
  return has_special_marks(type, marks);
}

/// From the start of `panels` to a k-group. Their width is a power of two.
SENNIT_INLINE int64_t get_k_group_offset(const sennit_panels *panels, int64_t lane,
                                         int64_t k_iter) {
  return (lane >> __builtin_ctzll((uint64_t)panels->width)) * panels->panel_bytes +
         4 * (k_iter * panels->width + (lane & (panels->width - 1)));
}

SENNIT_INLINE void pack_source_tiles(int bits, bool is_k_major,
                                     const sennit_unpacked_weights *source, sennit_panels panels,
                                     vec_i32 *marks) {
  const int64_t lane_count = sennit_round_up(source->column_count, panels.width);
  const int64_t k_iter_count = panels.k_count * bits / 32;
  const int vector_count = count_source_tile_vectors(bits, is_k_major);
  const extent source_tile = get_source_tile_extent(is_k_major);
  source_tile_reader reader = open_source_tiles(bits, is_k_major, source, lane_count, k_iter_count);
  for (extent at = {0}; at.row_count < reader.whole.row_count;
       at.row_count += source_tile.row_count)
    for (at.bytes = 0; at.bytes < reader.whole.bytes; at.bytes += source_tile.bytes) {
      vec_i32 vector[SOURCE_TILE_VECTORS];
      read_source_tile(bits, is_k_major, true, &reader, at, vector);
      const int64_t lane = get_first_lane(bits, is_k_major, at);
      const int64_t k_iter = get_first_k_iter(bits, is_k_major, at);
      SENNIT_UNROLL
      for (int64_t v = 0; v < vector_count; ++v) {
        if (v > 0 && lane + v * LANES >= lane_count)
          break;
        char *out = (char *)panels.data + get_k_group_offset(&panels, lane + v * LANES, k_iter);
        SENNIT_UNROLL
        for (int i = 0; i < SOURCE_TILE_VECTORS / vector_count; ++i, out += 4 * panels.width) {
          // Padding makes the k-iterations a multiple of four.
          if (!is_k_major && i % 4 == 0 && k_iter + i >= k_iter_count)
            break;
          store_vec(out, vector[i * vector_count + v]);
        }
      }
    }
  *marks = reader.marks;
}

SENNIT_INLINE void pack_either_layout(int bits, const sennit_unpacked_weights *source,
                                      const sennit_panels *panels, vec_i32 *marks) {
  if (source->is_k_major)
    pack_source_tiles(bits, true, source, *panels, marks);
  else
    pack_source_tiles(bits, false, source, *panels, marks);
}

static bool pack_k_groups(const sennit_unpacked_weights *source, const sennit_panels *panels) {
  vec_i32 marks;
  switch (sennit_get_storage_bits(panels->element)) {
    SENNIT_CASE(4, pack_either_layout, source, panels, &marks);
    SENNIT_CASE(8, pack_either_layout, source, panels, &marks);
    SENNIT_CASE(16, pack_either_layout, source, panels, &marks);
    SENNIT_CASE(32, pack_either_layout, source, panels, &marks);
    SENNIT_NO_OTHER_CASE;
  }
  return has_special_marks(panels->element, marks);
}

#endif
