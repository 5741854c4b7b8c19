// Preparing both operands of the affine int8 kernel: a super-block of a micro-panel of weights, and
// the sums of each row of activations.
//
// A chain is the k-iterations of a block whose products are summed before the sub-scale applies.
// With HAS_NARROW_CHAINS they are summed in 16 bits, modulo 2^16. A chain then starts at minus the
// zero point times the activations' sum, so that only its final value has to fit.
#ifndef SENNIT_GENERIC_AFFINE_INT8_WEIGHTS_H
#define SENNIT_GENERIC_AFFINE_INT8_WEIGHTS_H

#include "kernels/generic/affine.h"

enum { MAX_BLOCKS = SENNIT_SUPER_BLOCK_K / SENNIT_INTEGER_BLOCK_K };

/// How the kernel takes a type of weights.
typedef struct chain_plan {
  /// It has neither offsets nor stored zero points, and so is q minus a constant `zero_point`.
  bool is_centered;
  /// Bytes overflow a narrow chain, so their low and their high nibbles each get one.
  bool splits;
  /// -2^(bits - 1) times -128 in every product would overflow by one, and its negative does not.
  bool negates;
  int zero_point;
  int chain_k_iters;
} chain_plan;

static inline chain_plan plan_chains(sennit_type type) {
  const sennit_traits *traits = sennit_get_traits(type);
  const bool has_small_table = traits->table && traits->packed_type == SENNIT_NIBBLES;
  const bool is_byte =
      traits->storage_bits == 8 ? !has_small_table : traits->table && !has_small_table;
  chain_plan plan = {.is_centered = !traits->affine.has_offset && !sennit_has_zero_points(type),
                     .splits = HAS_NARROW_CHAINS && is_byte};
  plan.negates = HAS_NARROW_CHAINS && plan.is_centered && traits->affine.zero_point >= 16;
  if (plan.is_centered)
    plan.zero_point = is_byte           ? 128
                      : has_small_table ? 16
                                        : traits->affine.zero_point - plan.negates;
  const bool overflows = HAS_NARROW_CHAINS && traits->bits == 5 && !plan.is_centered;
  plan.chain_k_iters = traits->affine.sub_block_k == 16 || overflows ? 4 : 8;
  return plan;
}

/// For each block of a row: the start of each chain if the weights are centered, and otherwise the
/// sums of its two halves as a pair of 16 bits.
typedef struct block_sums {
  int32_t values[2];
} block_sums;

static int64_t get_block_sums_bytes(const sennit_panels *row) {
  return row->k_count / SENNIT_INTEGER_BLOCK_K * (int64_t)sizeof(block_sums);
}

static void write_block_sums(const sennit_panels *row, sennit_type weights) {
  typedef int16_t shorts __attribute__((vector_size(16)));
  const chain_plan plan = plan_chains(weights);
  const int16_t factor = (int16_t)-(plan.splits ? plan.zero_point / 16 : plan.zero_point);
  block_sums *out = (block_sums *)(row->data + sennit_get_metadata_offset(row));
  for (int64_t k = 0; k < row->k_count; k += SENNIT_INTEGER_BLOCK_K, ++out) {
    shorts halves[2];
    memcpy(halves, row->data + k, sizeof halves);
    for (int i = 0; i < 2; ++i)
      halves[i] = (halves[i] >> 8) + (((halves[i] & 0xFF) ^ 0x80) - 0x80);
    // The sums of bytes 0 and 1, and of bytes 2 and 3, of the k-groups of each half.
    shorts sums = __builtin_shufflevector(halves[0], halves[1], 0, 1, 8, 9, 2, 3, 10, 11) +
                  __builtin_shufflevector(halves[0], halves[1], 4, 5, 12, 13, 6, 7, 14, 15);
    sums += __builtin_shufflevector(sums, sums, 4, 5, 6, 7, 0, 1, 2, 3);
    if (!plan.is_centered) {
      sums = __builtin_shufflevector(sums, sums, 0, 2, 0, 2, 0, 2, 0, 2) +
             __builtin_shufflevector(sums, sums, 1, 3, 1, 3, 1, 3, 1, 3);
      memcpy(out, &sums, sizeof *out);
      continue;
    }
    if (plan.chain_k_iters == SENNIT_K_ITERS_PER_BLOCK)
      sums += __builtin_shufflevector(sums, sums, 2, 3, 0, 1, 2, 3, 0, 1);
    if (HAS_NARROW_CHAINS) {
      sums *= factor;
      memcpy(out, &sums, sizeof *out);
    } else {
      *out = (block_sums){{factor * (sums[0] + sums[1]), factor * (sums[2] + sums[3])}};
    }
  }
}

typedef struct affine_super_block {
  vec_i32 q_values[MAX_BLOCKS][(1 + HAS_NARROW_CHAINS) * SENNIT_K_ITERS_PER_BLOCK][NR_VECTORS];
  vec_i32 sub_scales[MAX_BLOCKS][2][NR_VECTORS]; ///< For each chain, as scale_chain takes them.
  /// Pairs that multiply the sums of a block's halves: sub-offsets, or minus the zero points.
  vec_i32 coefficients[MAX_BLOCKS][NR_VECTORS];
  vec_f32 scales[MAX_BLOCKS][NR_VECTORS]; ///< For each record, as are `offset_scales`.
  vec_f32 offset_scales[MAX_BLOCKS][NR_VECTORS];
} affine_super_block;

/// A super-block on its way to `out`.
typedef struct affine_source {
  const sennit_weight_panels *weights;
  const micropanel *micropanel;
  affine_fields fields;
  chain_plan plan;
  int64_t k;
  int64_t block_count;
  prefetcher *ahead;
  affine_super_block *out;
} affine_source;

/// Expanding a block takes about as long as multiplying it by this many rows.
enum { AFFINE_EXPANSION_WORK = 2 };

SENNIT_INLINE vec_i32 make_pairs(vec_i32 low, vec_i32 high) {
  return (low & 0xFFFF) | shift_left(high, 16);
}

SENNIT_INLINE vec_i32 spread_sub_scale(vec_i32 scales) {
  return HAS_NARROW_CHAINS ? make_pairs(scales, scales) : scales;
}

SENNIT_INLINE void expand_blocks(int bits, bool has_table, bool is_centered, bool splits,
                                 const affine_source *at) {
  const uint8_t zero_point = (uint8_t)at->plan.zero_point;
  const vec_i32 table = (vec_i32)((vec_u8)repeat_table(at->weights->table) +
                                  (uint8_t)(HAS_SIGNED_WEIGHTS ? 0 : zero_point));
  // Centered bytes are stored signed, and the others unsigned.
  const int32_t flipped = bits == 8 ? (is_centered != HAS_SIGNED_WEIGHTS ? (int32_t)0x80808080 : 0)
                          : HAS_NARROW_CHAINS && is_centered && bits > 4
                              ? 0x01010101 * ((1 << bits) - 1)
                              : 0;
  const int64_t stride = at->micropanel->k_iter_bytes;
  const char *source = at->micropanel->k_groups + get_data_offset(at->micropanel, at->k);
  prefetcher *ahead = at->ahead;
  affine_super_block *restrict out = at->out;
  for (int64_t block = 0, count = at->block_count; block < count;
       ++block, source += bits * stride) {
    advance_prefetchers(ahead, 2, (int64_t)AFFINE_EXPANSION_WORK * SENNIT_K_ITERS_PER_BLOCK, false);
    SENNIT_UNROLL
    for (int64_t v = 0; v < NR_VECTORS; ++v) {
      vec_i32 q_values[SENNIT_K_ITERS_PER_BLOCK];
      SENNIT_UNROLL
      for (int i = 0; i < SENNIT_K_ITERS_PER_BLOCK; ++i)
        q_values[i] = extract_q_values(bits, source + v * VECTOR_BYTES, stride, i) ^ flipped;
      SENNIT_UNROLL
      for (int i = 0; i < SENNIT_K_ITERS_PER_BLOCK; ++i) {
        vec_i32 *k_iter = &out->q_values[block][i][v];
        if (splits) {
          const vec_i32 bytes = has_table ? table : q_values[i];
          const vec_i32 low = bytes & 0x0F0F0F0F, high = bytes >> 4 & 0x0F0F0F0F;
          *k_iter = has_table ? look_up_bytes(low, q_values[i]) : low;
          out->q_values[block][i + HAS_NARROW_CHAINS * SENNIT_K_ITERS_PER_BLOCK][v] =
              has_table ? look_up_bytes(high, q_values[i]) : high;
        } else if (has_table) {
          *k_iter = look_up_bytes(table, q_values[i]);
        } else {
          *k_iter = HAS_SIGNED_WEIGHTS && is_centered && bits < 8
                        ? (vec_i32)((vec_u8)q_values[i] - zero_point)
                        : q_values[i];
        }
      }
    }
  }
}

SENNIT_INLINE void dispatch_expansion(int bits, bool has_table, const affine_source *at) {
  const bool splits = HAS_NARROW_CHAINS && bits == 8;
  if (HAS_NARROW_CHAINS && has_table && at->plan.splits)
    expand_blocks(bits, true, true, true, at);
  else if (has_table || bits == 3 || bits == 6 || (bits > 4 && at->plan.is_centered))
    expand_blocks(bits, has_table, true, splits, at);
  else
    expand_blocks(bits, false, false, splits, at);
}

/// Fills in what every super-block of these weights shares.
static inline void start_super_blocks(const sennit_weight_panels *weights, chain_plan plan,
                                      affine_super_block *out) {
  if (sennit_get_traits(weights->panels.element)->affine.sub_block_k)
    return;
  const vec_i32 one = (vec_i32){0} + (plan.negates ? -1 : 1);
  for (int i = 0; i < MAX_BLOCKS * NR_VECTORS; ++i) {
    out->sub_scales[i / NR_VECTORS][0][i % NR_VECTORS] = spread_sub_scale(one);
    out->sub_scales[i / NR_VECTORS][1][i % NR_VECTORS] =
        spread_sub_scale(plan.splits ? 16 * one : one);
    out->coefficients[i / NR_VECTORS][i % NR_VECTORS] = make_pairs(one, one);
  }
}

SENNIT_INLINE void load_sub_blocks(int count, bool has_offsets, const affine_source *at,
                                   int64_t record) {
  const affine_fields fields = at->fields;
  const chain_plan plan = at->plan;
  affine_super_block *restrict out = at->out;
  for (int64_t block = 0; block < MAX_BLOCKS; ++block, record += count * fields.width) {
    SENNIT_UNROLL
    for (int64_t v = 0; v < NR_VECTORS; ++v) {
      const int64_t first = record + v * LANES, last = first + (count - 1) * fields.width;
      const vec_i32 scales[2] = {load_sub_scales(&fields, first), load_sub_scales(&fields, last)};
      if (has_offsets)
        out->coefficients[block][v] =
            make_pairs(load_sub_offsets(&fields, first), load_sub_offsets(&fields, last));
      const bool negates = !has_offsets && count == 2 && plan.negates,
                 splits = HAS_NARROW_CHAINS && !has_offsets && count == 1;
      out->sub_scales[block][0][v] = spread_sub_scale(negates ? -scales[0] : scales[0]);
      if (HAS_NARROW_CHAINS ? count == 2 || splits || plan.chain_k_iters == 4 : count == 2)
        out->sub_scales[block][1][v] = spread_sub_scale(negates  ? -scales[1]
                                                        : splits ? 16 * scales[1]
                                                                 : scales[1]);
    }
  }
}

static __attribute__((noinline)) void prepare_affine_super_block(const affine_source *at) {
  SENNIT_WITH_BIT_PLANES(at->weights, dispatch_expansion, at)
  const affine_fields fields = at->fields;
  const sennit_type scale = at->weights->scale;
  const float global_scale = at->weights->global_scale;
  const int64_t first = get_scales_offset(at->micropanel, at->k),
                record_bytes = at->micropanel->scale_row_bytes;
  const int64_t record_count =
      ((at->block_count * SENNIT_INTEGER_BLOCK_K - 1) >> at->micropanel->block_shift) + 1;
  affine_super_block *restrict out = at->out;
  for (int64_t i = 0; i < record_count; ++i)
    load_all_scales(scale, fields.scales + first + i * record_bytes, global_scale, out->scales[i]);
  for (int64_t i = 0; fields.offset_scales && i < record_count; ++i)
    load_all_scales(SENNIT_F16, fields.offset_scales + first + i * record_bytes, 1,
                    out->offset_scales[i]);
  for (int64_t block = 0; fields.zero_points && block < at->block_count; ++block) {
    const char *bytes = fields.zero_points +
                        get_scales_offset(at->micropanel, at->k + block * SENNIT_INTEGER_BLOCK_K);
    const int32_t shift =
        HAS_SIGNED_WEIGHTS && at->weights->panels.element == SENNIT_U8_AFFINE ? 128 : 0;
    SENNIT_UNROLL
    for (int64_t v = 0; v < NR_VECTORS; ++v) {
      const vec_i32 negated = shift - load_scale_bytes(bytes + v * LANES);
      out->coefficients[block][v] = make_pairs(negated, negated);
    }
  }
  if (!fields.sub_scales)
    return;
  if (fields.sub_block_shift == 5 && fields.sub_offsets)
    load_sub_blocks(1, true, at, first);
  else if (fields.sub_block_shift == 5)
    load_sub_blocks(1, false, at, first);
  else if (fields.sub_offsets)
    load_sub_blocks(2, true, at, first);
  else
    load_sub_blocks(2, false, at, first);
}

#endif
