// One unpacker for each block type of GGUF, and the rows and group indices of the affine types.
#include "format/affine.h"

#include <inttypes.h>
#include <stddef.h>

typedef uint8_t bytes16 __attribute__((vector_size(16)));

SENNIT_INLINE bytes16 load_bytes(const uint8_t *address) {
  bytes16 bytes;
  memcpy(&bytes, address, sizeof bytes);
  return bytes;
}

SENNIT_INLINE uint16_t load_u16(const uint8_t *address) {
  return (uint16_t)(address[0] | address[1] << 8);
}

/// Blocks store `count` fields of `bits` in runs of `run` bytes: first the lowest field of each
/// byte of a run, then the next field, and so on. This puts them at bit `position` of `q_values`,
/// and clears those first if `position` is 0.
SENNIT_INLINE void unpack_fields(const uint8_t *source, int bits, int run, int count, int position,
                                 uint8_t *q_values) {
  const int values_per_run = run * 8 / bits;
#pragma GCC unroll 16
  for (int k = 0; k < count; k += 16) {
    const bytes16 bytes = load_bytes(source + (int64_t)(k / values_per_run * run + k % run));
    bytes16 fields =
        (bytes >> (uint8_t)(k % values_per_run / run * bits) & (uint8_t)((1 << bits) - 1))
        << (uint8_t)position;
    if (position)
      fields |= load_bytes(q_values + k);
    memcpy(q_values + k, &fields, sizeof fields);
  }
}

/// Bit k of the four bytes is the fifth bit of value k.
SENNIT_INLINE void add_fifth_bits(const uint8_t *source, uint8_t *q_values) {
  for (int64_t i = 0; i < 4; ++i) {
    const uint64_t selected = source[i] * 0x0101010101010101u & 0x8040201008040201u;
    uint64_t values;
    memcpy(&values, q_values + 8 * i, sizeof values);
    values |= (selected + 0x7F7F7F7F7F7F7F7Fu) >> 3 & 0x1010101010101010u;
    memcpy(q_values + 8 * i, &values, sizeof values);
  }
}

/// An f16 scale, an f16 minimum if the type has an offset, the fifth bits, and then the nibbles.
SENNIT_INLINE void unpack_small_block(sennit_type type, const uint8_t *block, uint8_t *q_values,
                                      sennit_block_scales *out) {
  const sennit_traits *traits = sennit_get_traits(type);
  const uint8_t *nibbles = block + traits->affine.block_bytes - 16;
  out->scale = load_u16(block);
  if (traits->affine.has_offset)
    out->offset_scale = load_u16(block + 2) ^ 0x8000;
  unpack_fields(nibbles, 4, 16, 32, 0, q_values);
  if (traits->bits == 5)
    add_fifth_bits(nibbles - 4, q_values);
}

SENNIT_INLINE void unpack_q2_k(sennit_type type, const uint8_t *block, uint8_t *q_values,
                               sennit_block_scales *out) {
  (void)type;
  unpack_fields(block, 4, 16, 16, 0, (uint8_t *)out->sub_scales);
  for (int i = 0; i < 16; ++i)
    out->sub_offsets[i] = block[i] >> 4;
  unpack_fields(block + 16, 2, 32, 256, 0, q_values);
  out->scale = load_u16(block + 80);
  out->offset_scale = load_u16(block + 82);
}

SENNIT_INLINE void unpack_q3_k(sennit_type type, const uint8_t *block, uint8_t *q_values,
                               sennit_block_scales *out) {
  (void)type;
  unpack_fields(block + 32, 2, 32, 256, 0, q_values);
  unpack_fields(block, 1, 32, 256, 2, q_values);
  const uint8_t *low = block + 96, *high = block + 104;
  SENNIT_UNROLL
  for (int i = 0; i < 16; ++i)
    out->sub_scales[i] =
        (int8_t)(((low[i % 8] >> i / 8 * 4 & 15) | (high[i % 4] >> i / 4 * 2 & 3) << 4) - 32);
  out->scale = load_u16(block + 108);
}

/// Q4_K and Q5_K. Of their 6-bit sub-scales and sub-offsets, the last four of each are split.
SENNIT_INLINE void unpack_q4_k(sennit_type type, const uint8_t *block, uint8_t *q_values,
                               sennit_block_scales *out) {
  out->scale = load_u16(block);
  out->offset_scale = load_u16(block + 2);
  uint32_t stored[3];
  memcpy(stored, block + 4, sizeof stored);
  for (int i = 0; i < 2; ++i) {
    const uint32_t fields[2] = {stored[i] & 0x3F3F3F3F,
                                (stored[2] >> 4 * i & 0x0F0F0F0F) | (stored[i] >> 2 & 0x30303030)};
    memcpy(i ? out->sub_offsets : (uint8_t *)out->sub_scales, fields, sizeof fields);
  }
  unpack_fields(block + (type == SENNIT_Q5_K ? 48 : 16), 4, 32, 256, 0, q_values);
  if (type == SENNIT_Q5_K)
    unpack_fields(block + 16, 1, 32, 256, 4, q_values);
}

SENNIT_INLINE void unpack_q6_k(sennit_type type, const uint8_t *block, uint8_t *q_values,
                               sennit_block_scales *out) {
  (void)type;
  unpack_fields(block, 4, 64, 256, 0, q_values);
  unpack_fields(block + 128, 2, 32, 256, 4, q_values);
  memcpy(out->sub_scales, block + 192, 16);
  out->scale = load_u16(block + 208);
}

SENNIT_INLINE void unpack_iq4_xs(sennit_type type, const uint8_t *block, uint8_t *q_values,
                                 sennit_block_scales *out) {
  (void)type;
  out->scale = load_u16(block);
  const int high = load_u16(block + 2);
  SENNIT_UNROLL
  for (int i = 0; i < 8; ++i)
    out->sub_scales[i] =
        (int8_t)(((block[4 + i / 2] >> i % 2 * 4 & 15) | (high >> 2 * i & 3) << 4) - 32);
  unpack_fields(block + 8, 4, 16, 256, 0, q_values);
}

static void split_pairs(const uint8_t *restrict pairs, int64_t count, uint8_t *restrict q_values) {
  for (int64_t i = 0; i < count; ++i) {
    q_values[2 * i] = pairs[i] & 15;
    q_values[2 * i + 1] = pairs[i] >> 4;
  }
}

sennit_status sennit_create_affine_row(sennit_context *context, int64_t k_count,
                                       sennit_affine_row *row) {
  const int64_t padded = sennit_round_up(k_count, 32);
  row->q_values = sennit_scratch_allocate(
      context, 2 * padded + padded / 32 * (int64_t)sizeof(sennit_block_scales));
  if (!row->q_values)
    return SENNIT_OUT_OF_MEMORY;
  row->staging = row->q_values + padded;
  row->blocks = (sennit_block_scales *)(row->q_values + 2 * padded);
  return SENNIT_OK;
}

void sennit_unpack_affine_row(const sennit_operand *operand, int64_t expert, int64_t row,
                              const sennit_affine_row *out) {
  const sennit_row units = sennit_get_element_row(operand, expert, row);
  const uint8_t *source = sennit_read_row(units, out->staging), *end = source + units.units;
  uint8_t *q_values = out->q_values;
  sennit_block_scales *scales = out->blocks;
#define UNPACK_BLOCKS(type, unpack)                                                                \
  case type:                                                                                       \
    for (; source < end; source += sennit_get_traits(type)->affine.block_bytes,                    \
                         q_values += sennit_get_traits(type)->affine.block_k)                      \
      unpack(type, source, q_values, scales++);                                                    \
    return
  switch (operand->format.element) {
    UNPACK_BLOCKS(SENNIT_Q4_1, unpack_small_block);
    UNPACK_BLOCKS(SENNIT_Q5_0, unpack_small_block);
    UNPACK_BLOCKS(SENNIT_Q5_1, unpack_small_block);
    UNPACK_BLOCKS(SENNIT_IQ4_NL, unpack_small_block);
    UNPACK_BLOCKS(SENNIT_Q2_K, unpack_q2_k);
    UNPACK_BLOCKS(SENNIT_Q3_K, unpack_q3_k);
    UNPACK_BLOCKS(SENNIT_Q4_K, unpack_q4_k);
    UNPACK_BLOCKS(SENNIT_Q5_K, unpack_q4_k);
    UNPACK_BLOCKS(SENNIT_Q6_K, unpack_q6_k);
    UNPACK_BLOCKS(SENNIT_IQ4_XS, unpack_iq4_xs);
  case SENNIT_U4_AFFINE:
    split_pairs(source, units.units, q_values);
    return;
  case SENNIT_U8_AFFINE:
    memcpy(q_values, source, (size_t)units.units);
    return;
  default:
    __builtin_trap();
  }
#undef UNPACK_BLOCKS
}

sennit_status sennit_sort_by_group(sennit_context *context, const char *name,
                                   const sennit_operand *operand, int64_t expert, int32_t *order) {
  const sennit_indices groups = sennit_get_group_indices(operand, expert);
  const int64_t k_count = operand->depth, size = sennit_min(operand->format.block_depth, k_count);
  if (k_count > INT32_MAX)
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "%s: K is %" PRId64 ", but group indices need K below 2^31", name, k_count);
  const int64_t group_count = sennit_count_blocks(&operand->format, k_count);
  int32_t *counts = sennit_scratch_allocate(context, group_count * (int64_t)sizeof *counts);
  if (!counts)
    return SENNIT_OUT_OF_MEMORY;
  memset(counts, 0, (size_t)group_count * sizeof *counts);
  sennit_status status = SENNIT_OK;
  for (int64_t k = 0; k < k_count && status == SENNIT_OK; ++k) {
    const int64_t group = sennit_get_index(&groups, k);
    if (group < 0 || group >= group_count)
      status = sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                           "%s: group index %" PRId64 " is %" PRId64 ", but there are %" PRId64
                           " groups",
                           name, k, group, group_count);
    else if (counts[group] == sennit_min(size, k_count - group * size))
      status = sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                           "%s: the group indices put more than %d values in group %" PRId64, name,
                           counts[group], group);
    else
      order[group * size + counts[group]++] = (int32_t)k;
  }
  sennit_scratch_free(context, counts);
  return status;
}

sennit_status sennit_check_group_indices(sennit_context *context, const char *name,
                                         const sennit_operand *operand, int64_t expert_count) {
  if (!operand->group_indices.data)
    return SENNIT_OK;
  int32_t *order = sennit_scratch_allocate(context, operand->depth * (int64_t)sizeof *order);
  sennit_status status = order ? SENNIT_OK : SENNIT_OUT_OF_MEMORY;
  for (int64_t expert = 0; expert < expert_count && status == SENNIT_OK; ++expert)
    status = sennit_sort_by_group(context, name, operand, expert, order);
  sennit_scratch_free(context, order);
  return status;
}
