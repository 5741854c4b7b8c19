// The SME2 kernels for one or two rows, where an outer product would leave most of a tile idle.
//
// They use ZA as groups of four vectors instead. One instruction multiplies four vectors of
// weights, a k-iteration of two panels, by one k-group of activations and adds the products to a
// group:
//
//                    left panel    right panel
//   group 0, 1     [    ][    ]   [    ][    ]     the totals of rows 0 and 1
//   group 2, 3     [    ][    ]   [    ][    ]     their partial sums, or two blocks' of row 0
//
// Whatever the vector length, group g lies within the 32-bit tile ZAg.
#include "kernels/arm/sme2/streaming.h"
#include "thread/matrix_unit.h"

enum {
  MAX_ROWS = 2,
  PARTIAL = 2,          ///< The group of row 0's partial sums.
  PARTIAL_TILES = 0xCC, ///< ZA2 and ZA3, as a mask of 64-bit tiles.
  BLOCK = 32,
};

/// A block with its addresses worked out, which streaming code cannot call for.
typedef struct gemv {
  const sennit_kernel_params *block;
  const char *activations;
  const char *k_groups;
  const char *scales;
  int64_t first_k;
  int scale_shift; ///< From k to its block.
  uint32_t table[16];
} gemv;

/// Two panels side by side. Past the block's edge the left one repeats, and is not stored.
typedef struct micropanel {
  int64_t column;
  int64_t first_panel; ///< From the block's first panel, in bytes.
  int64_t second_panel;
} micropanel;

SENNIT_INLINE micropanel open_micropanel(const sennit_kernel_params *block,
                                         int64_t column) SENNIT_ON_ZA {
  const int64_t width = 2 * count_vector_lanes(), panel_bytes = block->weights.panels.panel_bytes;
  const int64_t first_panel = column / width * panel_bytes;
  svzero_za();
  for (int64_t row = 0; block->first_k > 0 && row < block->row_count; ++row)
    svwrite_za32_vg1x4((uint32_t)row, svld1_x4(svwhilelt_c32(column, block->column_count, 4),
                                               block->acc + row * block->acc_stride + column));
  return (micropanel){column, first_panel,
                      column + width < block->column_count ? first_panel + panel_bytes
                                                           : first_panel};
}

SENNIT_INLINE void close_micropanel(const sennit_kernel_params *block, micropanel at) SENNIT_ON_ZA {
  for (int64_t row = 0; row < block->row_count; ++row)
    svst1(svwhilelt_c32(at.column, block->column_count, 4),
          block->acc + row * block->acc_stride + at.column, svread_za32_f32_vg1x4((uint32_t)row));
}

SENNIT_INLINE svuint8x4_t load_k_iter(const char *k_groups, micropanel at,
                                      int64_t k_iter) __arm_streaming {
  const uint8_t *first = (const uint8_t *)k_groups + k_iter * 2 * get_vector_bytes();
  const svuint8x2_t first_panel = svld1_x2(svptrue_c8(), first + at.first_panel);
  const svuint8x2_t second_panel = svld1_x2(svptrue_c8(), first + at.second_panel);
  return svcreate4(svget2(first_panel, 0), svget2(first_panel, 1), svget2(second_panel, 0),
                   svget2(second_panel, 1));
}

/// Unscaled weights. Odd k-iterations go to the partial sums, so that no instruction waits for the
/// last.
SENNIT_INLINE void multiply_plain(sennit_type type, int64_t row_count, const gemv *params,
                                  micropanel at) SENNIT_ON_ZA {
  const int64_t k_iter_count = params->block->k_count / (type == SENNIT_BF16 ? 2 : 1);
  const uint32_t *activations = (const uint32_t *)params->activations;
  const char *k_groups = params->k_groups;
  for (int64_t k_iter = 0; k_iter < k_iter_count; k_iter += 2) {
    SENNIT_UNROLL
    for (int64_t odd = 0; odd < 2; ++odd) {
      const svuint8x4_t weights = load_k_iter(k_groups, at, k_iter + odd);
      SENNIT_UNROLL
      for (int64_t row = 0; row < row_count; ++row) {
        const uint32_t group = (uint32_t)(odd * PARTIAL + row);
        const svuint32_t k_group = svdup_u32(*activations++);
        if (type == SENNIT_BF16)
          svdot_za32_vg1x4(group, svreinterpret_bf16(weights), svreinterpret_bf16(k_group));
        else
          svmla_za32_vg1x4(group, svreinterpret_f32(weights), svreinterpret_f32(k_group));
      }
    }
  }
  for (uint32_t row = 0; row < row_count; ++row)
    svadd_za32_vg1x4(row, svread_za32_f32_vg1x4(PARTIAL + row));
}

/// Eight values of K. Unzipping gathers byte j of every column's k-group into vector j. LUTI4
/// converts that into four vectors of bf16 pairs, (k = j, k = j + 4), and lane j of `pairs` has
/// their match.
SENNIT_INLINE void multiply_nibbles(int64_t row_count, uint32_t group, svuint8x4_t k_groups,
                                    const bfloat16_t *pairs) SENNIT_ON_ZA __arm_in("zt0") {
  const svuint8x4_t bytes = svuzp(k_groups);
  const svbfloat16x4_t w0 = svluti4_lane_zt_bf16_x4(0, svget4(bytes, 0), 0);
  const svbfloat16x4_t w1 = svluti4_lane_zt_bf16_x4(0, svget4(bytes, 1), 0);
  const svbfloat16x4_t w2 = svluti4_lane_zt_bf16_x4(0, svget4(bytes, 2), 0);
  const svbfloat16x4_t w3 = svluti4_lane_zt_bf16_x4(0, svget4(bytes, 3), 0);
  SENNIT_UNROLL
  for (uint32_t row = 0; row < row_count; ++row) {
    const svbfloat16_t activations = svld1rq(svptrue_b16(), pairs + 8 * row);
    svdot_lane_za32_vg1x4(group + row, w0, activations, 0);
    svdot_lane_za32_vg1x4(group + row, w1, activations, 1);
    svdot_lane_za32_vg1x4(group + row, w2, activations, 2);
    svdot_lane_za32_vg1x4(group + row, w3, activations, 3);
  }
}

/// One instruction shifts all four vectors of quantized values into exponents.
SENNIT_INLINE svfloat32x4_t load_e8m0(const char *first_panel,
                                      const char *second_panel) __arm_streaming {
  const svbool_t all = svptrue_b32();
  const uint8_t *first = (const uint8_t *)first_panel, *second = (const uint8_t *)second_panel;
  const svuint32x4_t q_values =
      svcreate4(svld1ub_u32(all, first), svld1ub_vnum_u32(all, first, 1), svld1ub_u32(all, second),
                svld1ub_vnum_u32(all, second, 1));
  return svreinterpret_f32(svrshl(q_values, svdup_u32(23)));
}

/// Takes `block_count` blocks of `row_count` rows from `k` on, with a group of partial sums for
/// each. One more instruction for each group then scales it into its row's totals.
SENNIT_INLINE void multiply_blocks(int64_t row_count, int64_t block_count, const gemv *params,
                                   micropanel at, int64_t k) SENNIT_ON_ZA __arm_in("zt0") {
  const bfloat16_t *pairs = (const bfloat16_t *)params->activations;
  SENNIT_UNROLL
  for (int64_t i = 0; i < block_count * BLOCK / 8; ++i) {
    const int64_t block = i % block_count, k_iter = k / 8 + block * BLOCK / 8 + i / block_count;
    multiply_nibbles(row_count, PARTIAL + (uint32_t)block,
                     load_k_iter(params->k_groups, at, k_iter), pairs + 8 * row_count * k_iter);
  }
  SENNIT_UNROLL
  for (uint32_t block = 0; block < block_count; ++block) {
    const int64_t index = (params->first_k + k + (int64_t)block * BLOCK) >> params->scale_shift;
    const char *q_values = params->scales + index * 2 * count_vector_lanes();
    const svfloat32x4_t scales = load_e8m0(q_values + at.first_panel, q_values + at.second_panel);
    SENNIT_UNROLL
    for (uint32_t row = 0; row < row_count; ++row)
      svmla_za32_vg1x4(row, svread_za32_f32_vg1x4(PARTIAL + block + row), scales);
  }
  svzero_mask_za(PARTIAL_TILES);
}

/// A BFDOT waits 8 cycles for the last one into its group. So one row takes two blocks at a time.
SENNIT_INLINE void multiply_fp4(int64_t row_count, const gemv *params, micropanel at) SENNIT_ON_ZA
    __arm_in("zt0") {
  const int64_t block_count = MAX_ROWS / row_count, k_count = params->block->k_count;
  int64_t k = 0;
  for (; k + block_count * BLOCK <= k_count; k += block_count * BLOCK)
    multiply_blocks(row_count, block_count, params, at, k);
  for (; k < k_count; k += BLOCK)
    multiply_blocks(row_count, 1, params, at, k);
}

SENNIT_INLINE void multiply_micropanel(int64_t row_count, const gemv *params,
                                       micropanel at) SENNIT_ON_ZA __arm_in("zt0") {
  const sennit_type type = params->block->weights.panels.element;
  if (type == SENNIT_F32)
    multiply_plain(SENNIT_F32, row_count, params, at);
  else if (type == SENNIT_BF16)
    multiply_plain(SENNIT_BF16, row_count, params, at);
  else
    multiply_fp4(row_count, params, at);
}

SENNIT_ENTERS_STREAMING __arm_new("zt0") static void multiply_micropanels(
    const gemv *restrict params) {
  const sennit_kernel_params *block = params->block;
  svldr_zt(0, params->table);
  for (int64_t column = 0; column < block->column_count; column += 4 * count_vector_lanes()) {
    const micropanel at = open_micropanel(block, column);
    if (block->row_count == 1)
      multiply_micropanel(1, params, at);
    else
      multiply_micropanel(2, params, at);
    close_micropanel(block, at);
  }
}

static void multiply(const sennit_kernel_params *block) {
  const sennit_weight_panels *weights = &block->weights;
  const sennit_type type = weights->panels.element;
  gemv params = {block,
                 sennit_get_k_group(&block->activations, 0, block->first_k),
                 sennit_get_k_group(&weights->panels, 0, block->first_k),
                 sennit_get_scales(weights, 0),
                 block->first_k,
                 __builtin_ctzll((uint64_t)weights->block_k)};
  if (sennit_is_paired(type)) {
    params.activations = block->activations.data + sennit_get_metadata_offset(&block->activations) +
                         block->first_k * block->row_count * 2;
    for (uint32_t q_value = 0; q_value < 16; ++q_value)
      params.table[q_value] =
          sennit_float_to_bits((float)weights->table[q_value] * weights->global_scale) >> 16;
  }
  sennit_matrix_unit *unit = sennit_lock_matrix_unit();
  multiply_micropanels(&params);
  sennit_unlock_matrix_unit(unit);
}

/// Copies the activations in the order of the nibbles, as [k / 8][row][k = 0 4 1 5 2 6 3 7].
static void write_pairs(const sennit_panels *panel, sennit_type weights) {
  (void)weights;
  const uint16_t *restrict from = (const uint16_t *)panel->data;
  uint16_t *restrict to = (uint16_t *)(panel->data + sennit_get_metadata_offset(panel));
  const int64_t row_count = panel->width;
  for (int64_t k = 0; k < panel->k_count; k += 8, from += 8 * row_count)
    for (int64_t row = 0; row < row_count; ++row) {
      SENNIT_UNROLL
      for (int64_t i = 0; i < 8; ++i) {
        const int64_t source = i / 2 + i % 2 * 4;
        *to++ = from[(source / 2 * row_count + row) * 2 + source % 2];
      }
    }
}

static int64_t get_pairs_bytes(const sennit_panels *panel) { return sennit_get_data_bytes(panel); }

static bool has_f32_weights(const sennit_format *activations, const sennit_format *weights) {
  (void)activations;
  return weights->element == SENNIT_F32;
}

static bool has_bf16_weights(const sennit_format *activations, const sennit_format *weights) {
  (void)activations;
  return weights->element == SENNIT_BF16;
}

static bool has_mx_nibbles(const sennit_format *activations, const sennit_format *weights) {
  (void)activations;
  return sennit_get_traits(weights->element)->table && weights->scale == SENNIT_E8M0 &&
         weights->block_depth % BLOCK == 0;
}

#define SME2_GEMV(kernel_name, type, condition)                                                    \
  .name = (kernel_name), .features = SENNIT_FEATURE_SME2, .kind = SENNIT_KERNEL_GEMV,              \
  .compute_type = (type), .accepts = (condition), .mr = MAX_ROWS, .tile_panels = 2,                \
  .multiply = multiply

const sennit_kernel sennit_sme2_f32_gemv = {
    SME2_GEMV("sme2_f32_gemv", SENNIT_F32, has_f32_weights)};
const sennit_kernel sennit_sme2_bf16_gemv = {
    SME2_GEMV("sme2_bf16_gemv", SENNIT_BF16, has_bf16_weights)};
const sennit_kernel sennit_sme2_fp4_gemv = {
    SME2_GEMV("sme2_fp4_gemv", SENNIT_BF16, has_mx_nibbles),
    .metadata = &(const sennit_panel_metadata){get_pairs_bytes, write_pairs},
};
