// The loops other than kernels that each instruction set supplies: converting, packing and
// checking.
#ifndef SENNIT_ROW_ROUTINES_H
#define SENNIT_ROW_ROUTINES_H

#include "kernels/panels.h"

/// Some columns of an expert's weights as the caller stores them, [N,K] or [K,N].
typedef struct sennit_unpacked_weights {
  sennit_type type;
  bool is_k_major;
  const char *data;
  int64_t stride; ///< In bytes, from row to row.
  int64_t column_count;
  int64_t k_count;
  sennit_buffer prefetch_next; ///< Scales to fetch meanwhile.
} sennit_unpacked_weights;

/// Sets panel[k_iter][lane] to k-group `k_iter` of rows[lane] for `lane_count` lanes, and to zero
/// for the rest of `width`. It reads `k_iter_count` k-groups of each row, which need not be
/// aligned.
typedef void sennit_transposer(const char *const *rows, int64_t lane_count, int64_t k_iter_count,
                               char *panel, int64_t width);

/// A row of activations on its way to int8.
typedef struct sennit_integer_row {
  sennit_type type;
  const char *q_values;
  int64_t q_values_ahead; ///< In bytes, for prefetching.
  /// One for each SENNIT_INTEGER_BLOCK_K. Like `scratch`, it has room for 32 or for `k_count`.
  float *scales;
  int32_t *scratch;
  int64_t k_count;
  bool rescales; ///< Super-blocks get scales too: elements are narrow, or blocks are that long.
  int32_t weight_offset;
  char *integers;
  sennit_integer_scales out; ///< At the row's lane.
  int64_t width;
} sennit_integer_row;

/// `quantize` reads about this much, or one longer block, before it writes any quantized values.
enum { SENNIT_QUANTIZED_BYTES = 6 << 10 };

/// A dense run of elements on its way to another type. Neither side has to be aligned.
typedef struct sennit_conversion {
  sennit_type from;
  sennit_type to;
  const char *source;
  char *destination;
  int64_t count;
  void *scales; ///< One for each `block_k` elements. The last block may be partial.
  int64_t block_k;
  /// How many bytes ahead of its work on each side the routine prefetches.
  int64_t source_ahead;
  int64_t destination_ahead;
} sennit_conversion;

/// Loops over whole rows, written once in generic/rows.h and compiled for each instruction set.
typedef struct sennit_row_routines {
  /// Elements or scales to their values, and values to F64, F32, BF16 or F16. Inputs need not be
  /// aligned.
  void (*decode)(sennit_type type, const void *q_values, int64_t count, float *values);
  void (*encode)(sennit_type type, const float *values, int64_t count, void *q_values);
  /// Multiplies each block of values by its scale.
  void (*scale)(float *values, int64_t count, const float *scales, int64_t block_k);
  /// The same with a further factor and a single rounding, which is to nearest or to odd.
  void (*scale_exactly)(float *values, int64_t count, const float *scales, int64_t block_k,
                        double factor, bool rounds_to_odd);
  /// Decodes, scales and encodes in one pass, to F32, BF16 or F16. The scales are floats, in blocks
  /// of a multiple of 16, or else NULL.
  void (*dequantize)(const sennit_conversion *run);
  /// From F32, BF16 or F16. It writes the scales as `scale`. Blocks of pairs start at whole bytes.
  void (*quantize)(const sennit_conversion *run, sennit_type scale, sennit_scale_rule rule);
  /// Whether a finite value other than zero lies outside 2^-100 to 2^100.
  bool (*has_extreme_values)(const float *values, int64_t count);
  /// Whether a bf16 other than zero lies below 2^-100.
  bool (*has_tiny_bf16)(const char *q_values, int64_t count);
  void (*make_integers)(const sennit_integer_row *row);
  /// Makes `k_iter_count` k-iterations of a panel from an operand whose lanes are adjacent in
  /// memory and whose consecutive units along K, of 1 or 2 bytes, are `stride` bytes apart.
  void (*interleave)(int64_t unit_bytes, const char *units, int64_t stride, int64_t k_iter_count,
                     char *panel, int64_t width);
  /// The same for whole k-groups: cuts `k_iter_count` rows of `row_bytes`, which are `stride` bytes
  /// apart, into the k-iterations of consecutive panels. Zeros fill the last panel.
  void (*spread)(const char *source, int64_t stride, int64_t row_bytes, int64_t k_iter_count,
                 char *panels, int64_t k_iter_bytes, int64_t panel_bytes);
  /// A sennit_transposer for k-groups of 8 or 16 bytes.
  void (*transpose_large_units)(int64_t k_group_bytes, const char *const *rows, int64_t lane_count,
                                int64_t k_iter_count, char *panel, int64_t width);
  /// Flips the top bit of each byte of a panel if asked to, and then sums each lane's bytes.
  void (*sum_lanes)(char *panel, int64_t k_iter_count, int64_t width, bool flips, bool is_signed,
                    int32_t *acc);
  /// Converts packed k-groups of `type` into its stored type in place. Returns whether they hold
  /// NaN or infinity in FP8, or a subnormal in bf16.
  bool (*recode_panel)(sennit_type type, char *k_groups, int64_t count);
  /// Writes finished k-groups, and returns the same.
  bool (*pack_k_groups)(const sennit_unpacked_weights *source, const sennit_panels *panels);
  /// Converts [k_iter][lane] k-groups of scales of 1 or 2 bytes into [block][lane] scales.
  void (*split_k_groups)(int64_t unit_bytes, const char *panel, int64_t k_iter_count, int64_t width,
                         char *units);
  /// Whether `factor` is moderate, and so is its product with each scale that is not zero.
  bool (*are_usable_scales)(sennit_type type, const char *q_values, int64_t count, float factor);
  /// Reads memory, as one stream or as several, and returns something that depends on all of it.
  uint32_t (*stream)(const char *memory, int64_t bytes, bool interleaves);
} sennit_row_routines;

#endif
