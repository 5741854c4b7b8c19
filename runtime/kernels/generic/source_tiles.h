// Reading unpacked weights as the k-groups of panels, a source tile of 16 vectors at a time:
//
//   [N,K]   a cache line of LANES rows, which is transposed into 16 k-iterations of one vector
//   [K,N]   a vector of 16 rows, which are zipped into 4, 8 or 16 k-iterations of 4, 2 or 1 vectors
//
// Source tiles go along the rows, and then to the next rows. Memory is slower with more rows at a
// time.
#ifndef SENNIT_GENERIC_SOURCE_TILES_H
#define SENNIT_GENERIC_SOURCE_TILES_H

#include "kernels/generic/recode.h"
#include "kernels/generic/transpose.h"

enum { SOURCE_TILE_VECTORS = 16, SOURCE_TILE_BYTES_AHEAD = 8192 };

/// Interleaves the units, of 1 or 2 bytes, in the low or the high half of each quad of two vectors.
SENNIT_INLINE vec_i32 zip_narrow_units(int size, bool high, vec_i32 a, vec_i32 b) {
  vec_u8 zipped = {0};
#pragma GCC unroll 64
  for (int i = 0; i < VECTOR_BYTES; ++i)
    zipped[i] =
        ((vec_u8)(i / size % 2 ? b
                               : a))[i / 16 * 16 + 8 * high + i % 16 / size / 2 * size + i % size];
  return pin_register((vec_i32)zipped);
}

/// Deals a vector's `parts` parts out over its quads, so that zips within quads leave them whole.
SENNIT_INLINE vec_i32 distribute_to_quads(int parts, vec_i32 vector) {
  const int size = 4 / parts;
  vec_i32 dealt = {0};
  SENNIT_UNROLL
  for (int i = 0; i < LANES; ++i)
    dealt[i] = vector[i % 4 / size * (LANES / parts) + i / 4 * size + i % size];
  return pin_register(dealt);
}

/// The low nibbles of `low` under those of `high`, or the same for their high nibbles.
SENNIT_INLINE vec_i32 join_nibbles(bool upper, vec_i32 low, vec_i32 high) {
  return upper ? select_bits(0x0F0F0F0F, low >> 4, high)
               : select_bits(0x0F0F0F0F, low, shift_left(high, 4));
}

/// Transposes the rows of a k-iteration into its k-groups. Nibbles come out in their stored
/// order.
SENNIT_INLINE void zip_rows(int bits, vec_i32 rows[]) {
  const int count = bits < 8 ? 4 : 32 / bits;
  vec_i32 units[4];
  SENNIT_UNROLL
  for (int i = 0; i < count; ++i)
    units[i] = count == 1 ? rows[i] : distribute_to_quads(count, rows[i]);
  if (count == 4) {
    vec_i32 ordered[4];
    SENNIT_UNROLL
    for (int i = 0; i < 4; ++i)
      ordered[i] =
          bits == 4 ? pin_register(join_nibbles(i % 2, units[i / 2], units[i / 2 + 2])) : units[i];
    SENNIT_UNROLL
    for (int i = 0; i < 4; ++i)
      units[i] = zip_narrow_units(1, i % 2, ordered[i / 2 * 2], ordered[i / 2 * 2 + 1]);
  }
  SENNIT_UNROLL
  for (int i = 0; count > 1 && i < count; ++i)
    rows[i] = zip_narrow_units(2, i % 2, units[i / 2], units[i / 2 + count / 2]);
}

/// A size or a place in the source's rows, as if unpaired E2M1 values were in pairs.
typedef struct extent {
  int64_t row_count;
  int64_t bytes;
} extent;

SENNIT_INLINE int get_unit_bytes(int bits) { return bits < 8 ? 1 : bits / 8; }

SENNIT_INLINE extent make_extent(int bits, bool is_k_major, int64_t lane_count, int64_t k_bytes) {
  const int unit = get_unit_bytes(bits);
  return is_k_major ? (extent){k_bytes / unit, lane_count * unit} : (extent){lane_count, k_bytes};
}

SENNIT_INLINE extent get_source_tile_extent(bool is_k_major) {
  return is_k_major ? (extent){SOURCE_TILE_VECTORS, VECTOR_BYTES}
                    : (extent){LANES, 4 * (int64_t)SOURCE_TILE_VECTORS};
}

/// How many vectors of lanes a tile has. Its k-groups are [k_iter][vector].
SENNIT_INLINE int count_source_tile_vectors(int bits, bool is_k_major) {
  return is_k_major ? 4 / get_unit_bytes(bits) : 1;
}

SENNIT_INLINE int64_t get_first_lane(int bits, bool is_k_major, extent at) {
  return is_k_major ? (int64_t)((uint64_t)at.bytes / (unsigned)get_unit_bytes(bits)) : at.row_count;
}

SENNIT_INLINE int64_t get_first_k_iter(int bits, bool is_k_major, extent at) {
  return (is_k_major ? at.row_count * get_unit_bytes(bits) : at.bytes) >> 2;
}

/// At most a vector of bytes, and then zeros.
SENNIT_INLINE vec_i32 load_partial_bytes(const char *address, int64_t offset, int64_t end) {
  return offset + VECTOR_BYTES <= end ? load_vec(address + offset)
         : offset < end               ? load_first_bytes(address + offset, end - offset)
                                      : (vec_i32){0};
}

/// A vector of pairs, made of unpaired values.
SENNIT_INLINE vec_i32 load_unpaired_nibbles(const sennit_unpacked_weights *source, extent at) {
  const bool is_k_major = source->is_k_major;
  const char *row = source->data + (is_k_major ? 2 : 1) * at.row_count * source->stride;
  const int64_t offset = (is_k_major ? 1 : 2) * at.bytes;
  const uintptr_t ahead =
      (uintptr_t)row + (uintptr_t)offset + SOURCE_TILE_BYTES_AHEAD / SOURCE_TILE_VECTORS;
  prefetch_to_l1(ahead);
  prefetch_to_l1(ahead + (uintptr_t)(is_k_major ? source->stride : VECTOR_BYTES));
  if (is_k_major)
    return join_nibbles(false, load_partial_bytes(row, offset, source->column_count),
                        2 * at.row_count + 1 < source->k_count
                            ? load_partial_bytes(row + source->stride, offset, source->column_count)
                            : (vec_i32){0});
  const vec_i32 near = load_partial_bytes(row, offset, source->k_count);
  const vec_i32 far = load_partial_bytes(row, offset + VECTOR_BYTES, source->k_count);
  const vec_u8 first = (vec_u8)join_nibbles(false, near, near >> 8);
  const vec_u8 second = (vec_u8)join_nibbles(false, far, far >> 8);
  vec_u8 pairs = {0};
#pragma GCC unroll 64
  for (int i = 0; i < VECTOR_BYTES; ++i)
    pairs[i] = (i < VECTOR_BYTES / 2 ? first : second)[2 * i % VECTOR_BYTES];
  return (vec_i32)pairs;
}

/// Where vector `index` of a staged source tile comes from.
SENNIT_INLINE extent get_vector_position(bool is_k_major, extent at, int64_t index) {
  enum { ACROSS = SOURCE_TILE_VECTORS / LANES };
  return is_k_major
             ? (extent){at.row_count + index, at.bytes}
             : (extent){at.row_count + index / ACROSS, at.bytes + index % ACROSS * VECTOR_BYTES};
}

SENNIT_INLINE void stage_q_values(sennit_type type, sennit_unpacked_weights source, extent present,
                                  extent at, vec_i32 *restrict staged) {
  for (int64_t i = 0; i < SOURCE_TILE_VECTORS; ++i) {
    const extent position = get_vector_position(source.is_k_major, at, i);
    vec_i32 q_values = {0};
    if (position.row_count < present.row_count)
      q_values = type == SENNIT_E2M1
                     ? load_unpaired_nibbles(&source, position)
                     : load_partial_bytes(source.data + position.row_count * source.stride,
                                          position.bytes, present.bytes);
    staged[i] = sennit_get_traits(type)->bits == 6 ? recode_fp6(type, q_values) : q_values;
  }
}

/// Copies a source tile that cannot be read in place: one that crosses an edge, past which it gets
/// zeros, or one whose quantized values are not yet of the stored type.
static __attribute__((noinline)) void stage_source_tile(const sennit_unpacked_weights *source,
                                                        extent present, extent at,
                                                        vec_i32 *staged) {
  switch (source->type) {
    SENNIT_CASE(SENNIT_E2M1, stage_q_values, *source, present, at, staged);
    SENNIT_CASE(SENNIT_E2M3, stage_q_values, *source, present, at, staged);
    SENNIT_CASE(SENNIT_E3M2, stage_q_values, *source, present, at, staged);
  default: // The other types are packed as they are stored, so bytes are copied undecoded.
    stage_q_values(SENNIT_I8, *source, present, at, staged);
  }
  // The nibble after an odd K is not the operand's.
  for (int64_t i = 0;
       sennit_is_paired(source->type) && source->k_count % 2 && i < SOURCE_TILE_VECTORS; ++i) {
    const extent position = get_vector_position(source->is_k_major, at, i);
    const int64_t last = present.bytes - 1 - position.bytes;
    if (source->is_k_major && position.row_count == present.row_count - 1)
      staged[i] &= 0x0F0F0F0F;
    if (!source->is_k_major && last >= 0 && last < VECTOR_BYTES)
      ((char *)&staged[i])[last] &= 15;
  }
}

typedef struct source_tile_reader {
  const sennit_unpacked_weights *source;
  const char *data;
  int64_t stride;
  extent present;
  extent is_direct; ///< What needs no staging.
  extent whole;     ///< What is read, with its padding.
  extent lead;      ///< From a source tile to the one that is fetched meanwhile.
  uintptr_t prefetch_next;
  uintptr_t prefetch_next_pace; ///< In bytes for each source tile.
  vec_i32 marks;
} source_tile_reader;

/// For `lane_count` lanes of `k_iter_count` k-iterations, of a stored type with this many bits.
SENNIT_INLINE source_tile_reader open_source_tiles(int bits, bool is_k_major,
                                                   const sennit_unpacked_weights *source,
                                                   int64_t lane_count, int64_t k_iter_count) {
  const bool is_stored = source->type != SENNIT_E2M1 && sennit_get_traits(source->type)->bits != 6;
  const extent source_tile = get_source_tile_extent(is_k_major);
  const int64_t column_count = source->column_count, k_bits = source->k_count * bits;
  extent whole = make_extent(bits, is_k_major, lane_count, 4 * k_iter_count);
  whole.bytes = sennit_round_up(whole.bytes, source_tile.bytes);
  const int64_t lead = SOURCE_TILE_BYTES_AHEAD / source_tile.row_count;
  return (source_tile_reader){
      .source = source,
      .data = source->data,
      .stride = source->stride,
      .present = make_extent(bits, is_k_major, column_count, (k_bits + 7) / 8),
      .is_direct = make_extent(bits, is_k_major, column_count, is_stored ? k_bits / 8 : 0),
      .whole = whole,
      .lead = {lead / whole.bytes * source_tile.row_count, lead % whole.bytes},
      .prefetch_next =
          (uintptr_t)(source->prefetch_next.data ? source->prefetch_next.data : source->data),
      .prefetch_next_pace = (uintptr_t)sennit_divide_up(source->prefetch_next.bytes *
                                                            SOURCE_TILE_VECTORS * VECTOR_BYTES,
                                                        whole.row_count * whole.bytes),
  };
}

/// The source tile that is fetched while the one `at` is read.
SENNIT_INLINE extent get_prefetched_source_tile(bool is_k_major, const source_tile_reader *reader,
                                                extent at) {
  const extent later = {at.row_count + reader->lead.row_count, at.bytes + reader->lead.bytes};
  return later.bytes < reader->whole.bytes
             ? later
             : (extent){later.row_count + get_source_tile_extent(is_k_major).row_count,
                        later.bytes - reader->whole.bytes};
}

SENNIT_INLINE void prefetch_rows(int64_t count, const source_tile_reader *reader, extent at) {
  uintptr_t address =
      (uintptr_t)reader->data + (uintptr_t)(at.row_count * reader->stride + at.bytes);
  SENNIT_UNROLL
  for (int64_t i = 0; i < count; ++i, address += (uintptr_t)reader->stride) {
    // Otherwise the compiler keeps a multiple of the stride for each row, in memory.
    __asm__("" : "+r"(address));
    prefetch_to_l1(address);
  }
}

/// Nibbles of [N,K] weights stay in the source's order unless it `reorders` them.
SENNIT_INLINE void read_source_tile(int bits, bool is_k_major, bool reorders,
                                    source_tile_reader *reader, extent at,
                                    vec_i32 out[SOURCE_TILE_VECTORS]) {
  const extent source_tile = get_source_tile_extent(is_k_major),
               later = get_prefetched_source_tile(is_k_major, reader, at);
  if (source_tile.bytes >= SENNIT_CACHE_LINE || later.bytes % SENNIT_CACHE_LINE == 0)
    prefetch_rows(source_tile.row_count, reader, later);
  // Rows that do not start at a cache line have one line more.
  if (later.bytes + source_tile.bytes == reader->whole.bytes)
    prefetch_rows(source_tile.row_count, reader,
                  (extent){later.row_count, reader->present.bytes - 1});
  if (bits <= 8) {
    prefetch_to_l1(reader->prefetch_next);
    prefetch_to_l1(reader->prefetch_next + reader->prefetch_next_pace / 2);
    reader->prefetch_next += reader->prefetch_next_pace;
  }

  vec_i32 staged[SOURCE_TILE_VECTORS];
  const bool is_staged = at.row_count + source_tile.row_count > reader->is_direct.row_count ||
                         at.bytes + source_tile.bytes > reader->is_direct.bytes;
  if (__builtin_expect(is_staged, 0))
    stage_source_tile(reader->source, reader->present, at, staged);
  const int64_t stride = is_staged ? source_tile.bytes : reader->stride;
  const char *first =
      is_staged ? (const char *)staged : reader->data + at.row_count * stride + at.bytes;
  const int group = is_k_major ? count_source_tile_vectors(bits, true) : LANES;
  SENNIT_UNROLL
  for (int64_t done = 0; done < SOURCE_TILE_VECTORS; done += group) {
    const char *row = first + (is_k_major ? done * stride : 4 * done);
    vec_i32 rows[LANES];
    SENNIT_UNROLL
    for (int i = 0; i < group; ++i, row += stride) {
      __asm__("" : "+r"(row));
      const vec_i32 q_values = load_vec(row);
      reader->marks = mark_q_values(bits, reader->marks, q_values);
      rows[i] =
          bits == 4 && reorders && !is_k_major ? pin_register(reorder_nibbles(q_values)) : q_values;
    }
    if (is_k_major)
      zip_rows(bits, rows);
    else
      transpose_square(1, rows);
    SENNIT_UNROLL
    for (int i = 0; i < group; ++i)
      out[done + i] = rows[i];
  }
}

#endif
