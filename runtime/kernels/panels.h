// The one packed layout, which both operands use on every instruction set.
//
// A panel is `width` rows of an operand side by side. Each row is a lane and gives one 32-bit
// k-group to each k-iteration along K:
//
//             lane 0     lane 1          lane width-1
//   iter 0  | k 0..3   | k 0..3   | ... | k 0..3   |      a k-group: 1 f32, 2 bf16 or f16,
//   iter 1  | k 4..7   | k 4..7   | ... | k 4..7   |      4 bytes (shown) or 8 nibbles
//
// That is the order in which dot-product and outer-product instructions take their operands, and
// packing any type is one transposition of k-groups. Among nibbles, byte j holds k = j in its low
// half and k = j + 4 in its high half, so that a mask or a shift yields four consecutive values.
//
// A panel one lane wide is a plain row. Most kernels for many rows take activations so, since they
// load one k-group at a time.
//
// An f64 is one k-group of 64 bits, and its panels of weights have half as many lanes.
//
// Zeros pad K to a multiple of SENNIT_K_PADDING, and fill lanes that have no row.
#ifndef SENNIT_PANELS_H
#define SENNIT_PANELS_H

#include "format/types.h"

enum {
  SENNIT_K_PADDING = 32,
  SENNIT_MIN_BLOCK_K = 16,     ///< Of the weights that kernels see.
  SENNIT_INTEGER_BLOCK_K = 32, ///< Integer activations have a scale for each of these.
  SENNIT_SUPER_BLOCK_K = 256,  ///< The span of K whose block scales can move into the integers.
};

typedef struct sennit_panels {
  const char *data;
  int64_t panel_bytes;
  int64_t width;
  int64_t k_count; ///< K, padded unless these are a caller's own rows.
  sennit_type element;
} sennit_panels;

/// Weights are F32, BF16, F16, E4M3, E5M2, I8, NIBBLES, or affine as kernels/affine_panels.h says.
/// A weight is its element, or its entry in `table`, times its scale times `global_scale`. Scales
/// lie just before a panel's k-groups, as [block][lane], so that a kernel for few rows can fetch
/// both in one stream.
///
/// A kernel's result is not used for a column that has NaN or infinity in FP8, or a scale that is
/// neither moderate nor zero. So decoders need not care for those.
typedef struct sennit_weight_panels {
  sennit_panels panels;
  sennit_type source_type; ///< The element that was packed.
  sennit_type scale;
  int64_t record_bytes; ///< Of the scales of one block of one lane.
  int64_t block_k;      ///< A power of two from 16 up; beyond K when there is no scale.
  float global_scale;   ///< A power of two if the scales are absent or E8M0.
  int64_t scales_bytes; ///< Of a panel.
  int8_t table[16];
  int max_shift; ///< How often the entries of `table` can be doubled within int8.
} sennit_weight_panels;

SENNIT_INLINE int64_t sennit_get_k_group_bytes(sennit_type element) {
  return element == SENNIT_F64 ? 8 : 4;
}

SENNIT_INLINE int sennit_get_kr(sennit_type element) {
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): every type of element has bits.
  return element == SENNIT_F64 ? 1 : 32 / sennit_get_storage_bits(element);
}

static inline bool sennit_has_table(const sennit_weight_panels *weights) {
  return sennit_get_traits(weights->source_type)->table;
}

/// The bytes of a panel's k-groups.
static inline int64_t sennit_get_data_bytes(const sennit_panels *panels) {
  return sennit_get_array_bytes(panels->element, panels->k_count) * panels->width;
}

/// The k-group that starts at `k` in the operand's row `row`.
static inline const char *sennit_get_k_group(const sennit_panels *panels, int64_t row, int64_t k) {
  return panels->data + row / panels->width * panels->panel_bytes +
         sennit_get_array_bytes(panels->element, k) * panels->width +
         row % panels->width * sennit_get_k_group_bytes(panels->element);
}

/// The first scale of result column `column`.
static inline const char *sennit_get_scales(const sennit_weight_panels *weights, int64_t column) {
  const sennit_panels *panels = &weights->panels;
  return panels->data + column / panels->width * panels->panel_bytes - weights->scales_bytes +
         column % panels->width * sennit_get_unit_bytes(weights->scale);
}

/// How far the scale that covers `k` lies from a column's first.
static inline int64_t sennit_get_scale_offset(const sennit_weight_panels *weights, int64_t k) {
  return (k >> __builtin_ctzll((uint64_t)weights->block_k)) * weights->panels.width *
         weights->record_bytes;
}

/// F32 and BF16 activations have their scales multiplied in. I8 activations come with one of these
/// for each block and each super-block of a lane.
typedef struct sennit_integer_scale {
  float scale;
  int32_t bias; ///< The sum of the integers times minus the kernel's `weight_offset`.
} sennit_integer_scale;

/// What follows the k-groups of a panel of I8 activations.
typedef struct sennit_integer_scales {
  sennit_integer_scale *blocks;       ///< [k / SENNIT_INTEGER_BLOCK_K][lane]
  sennit_integer_scale *super_blocks; ///< [k / SENNIT_SUPER_BLOCK_K][lane]; 0 if its blocks differ
} sennit_integer_scales;

static inline int64_t sennit_get_integer_scales_bytes(const sennit_panels *panels) {
  const int64_t super_blocks = sennit_divide_up(panels->k_count, SENNIT_SUPER_BLOCK_K);
  const int64_t entries = (panels->k_count / SENNIT_INTEGER_BLOCK_K + super_blocks) * panels->width;
  return entries * (int64_t)sizeof(sennit_integer_scale);
}

static inline sennit_integer_scales sennit_get_integer_scales(const sennit_panels *panel) {
  sennit_integer_scale *blocks =
      (sennit_integer_scale *)(panel->data + panel->k_count * panel->width);
  return (sennit_integer_scales){blocks,
                                 blocks + panel->k_count / SENNIT_INTEGER_BLOCK_K * panel->width};
}

/// Where a kernel's own data starts in a panel of activations.
static inline int64_t sennit_get_metadata_offset(const sennit_panels *panels) {
  const int64_t scales = panels->element == SENNIT_I8 ? sennit_get_integer_scales_bytes(panels) : 0;
  return sennit_round_up(sennit_get_data_bytes(panels) + scales, SENNIT_CACHE_LINE);
}

#endif
