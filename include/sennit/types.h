// Statuses, element types and the descriptions of operands that the whole C API shares.
#ifndef SENNIT_TYPES_H
#define SENNIT_TYPES_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SENNIT_API __attribute__((visibility("default")))

/// What every fallible call returns. The context holds the message.
typedef enum sennit_status {
  SENNIT_OK = 0,
  SENNIT_INVALID_ARGUMENT,
  SENNIT_UNSUPPORTED,
  SENNIT_OUT_OF_MEMORY,
  SENNIT_IO_ERROR,
} sennit_status;

/// How values are stored. Floats under 8 bits sit in the low bits of a byte each, except for
/// SENNIT_E2M1_PAIRS.
typedef enum sennit_type {
  SENNIT_NONE = 0,
  SENNIT_F64,
  SENNIT_F32,
  SENNIT_BF16,
  SENNIT_F16,
  SENNIT_E4M3,
  SENNIT_E5M2,
  SENNIT_E2M3,
  SENNIT_E3M2,
  SENNIT_E2M1,
  SENNIT_E2M1_PAIRS, ///< Two consecutive values along K in a byte, the first in the low nibble.
  SENNIT_INT4_PAIRS, ///< The same, where a nibble is its value plus 8.
  SENNIT_MXINT8,     ///< Two's complement times 2^-6.
  SENNIT_E8M0,       ///< 2^(byte - 127); byte 255 is NaN.
  SENNIT_I8,
  SENNIT_U8,
  SENNIT_I16,
  SENNIT_I32,
  SENNIT_I64,
  SENNIT_BOOL,
  /// The affine types, for weights only. A value is scale * (q - zero point), with F16, BF16 or F32
  /// scales in blocks of one row by a multiple of 16, or by all of K.
  SENNIT_U4_AFFINE, ///< Unsigned nibbles, paired as SENNIT_E2M1_PAIRS are.
  SENNIT_U8_AFFINE,
  /// GGUF's block types, for weights only. A row is the bytes of its blocks as the file stores
  /// them. Those hold the scales, so the format has none. K is a multiple of the block's values.
  SENNIT_Q4_1,
  SENNIT_Q5_0,
  SENNIT_Q5_1,
  SENNIT_Q2_K,
  SENNIT_Q3_K,
  SENNIT_Q4_K,
  SENNIT_Q5_K,
  SENNIT_Q6_K,
  SENNIT_IQ4_NL,
  SENNIT_IQ4_XS,
  SENNIT_TYPE_COUNT
} sennit_type;

/// The type's name in lower case, such as "e4m3".
SENNIT_API const char *sennit_type_name(sennit_type type);

/// The bytes in one storage unit: an element, or a byte for the pair types and the block types.
SENNIT_API int64_t sennit_type_bytes(sennit_type type);

/// `value_count` consecutive values along K take `unit_count` storage units.
typedef struct sennit_storage_block {
  int64_t value_count;
  int64_t unit_count;
} sennit_storage_block;

/// {2, 1} for the pair types, {256, 144} for SENNIT_Q4_K, and {1, 1} for a whole-byte element.
SENNIT_API sennit_storage_block sennit_get_storage_block(sennit_type type);

/// Whether only weights, and the source of sennit_dequantize, may have this element type.
SENNIT_API bool sennit_is_weight_only(sennit_type type);

/// An element type and the scales that multiply it. One scale covers `block_rows` rows and
/// `block_depth` elements along K; blocks at the edges may be partial.
typedef struct sennit_format {
  sennit_type element;
  sennit_type scale; ///< SENNIT_NONE (unscaled), E8M0, E4M3, F16 or F32; BF16 if affine.
  int64_t block_rows;
  int64_t block_depth;
} sennit_format;

/// The OCP microscaled format of an element type: an E8M0 scale for each 32 along K.
static inline sennit_format sennit_mx_format(sennit_type element) {
  const sennit_format format = {element, SENNIT_E8M0, 1, 32};
  return format;
}

/// Where an operand's elements or scales lie. Strides count storage units and may have any sign.
/// The data need not be aligned.
typedef struct sennit_view {
  void *data;
  int64_t row_stride;
  int64_t depth_stride;
  int64_t expert_stride;
} sennit_view;

/// A matmul operand, always indexed [expert][row][k]: the rows of activations are M and the rows
/// of weights are N. So weights stored as [K,N] have row_stride 1 and depth_stride N.
typedef struct sennit_operand {
  sennit_format format;
  int64_t experts; ///< 1 for activations and for the weights of a plain matmul.
  int64_t rows;
  int64_t depth; ///< K, in elements.
  sennit_view elements;
  sennit_view scales;        ///< [expert][row / block_rows][k / block_depth].
  sennit_view expert_scales; ///< Optional: one f32 factor per expert, as NVFP4 has.
  /// Optional, for the affine types: an unsigned byte for each scale. Without it, 8 or 128.
  sennit_view zero_points;
  /// Optional, for the affine types: [expert][k] of i32, the block whose scale and zero point apply
  /// to k, as GPTQ's `g_idx`. Each block keeps its size. `row_stride` is ignored.
  sennit_view group_indices;
} sennit_operand;

/// A list of SENNIT_I32 or SENNIT_I64 values. One of type SENNIT_NONE is absent.
typedef struct sennit_indices {
  const void *data;
  sennit_type type;
  int64_t count;
  int64_t stride;
} sennit_indices;

/// The [M,N] destination of a matmul, of SENNIT_F32, BF16, F16 or F64. F64 operands need F64.
/// Unscaled 8-bit integers may also have SENNIT_I32, which is exact and wraps on overflow.
typedef struct sennit_result {
  void *data;
  sennit_type type;
  bool accumulate; ///< Add to the present values. Otherwise they are never read.
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
} sennit_result;

/// How quantizing picks an E8M0 scale from a block's largest magnitude.
typedef enum sennit_scale_rule {
  SENNIT_SCALE_FLOOR = 0, ///< 2^(floor(log2 amax) - emax), as OCP MX specifies.
  SENNIT_SCALE_RCEIL,     ///< 2^ceil(log2(amax / largest)), which never saturates.
  SENNIT_SCALE_EVEN,      ///< As floor, after amax is rounded to the element's precision.
} sennit_scale_rule;

/// A run of bytes that the caller owns.
typedef struct sennit_buffer {
  void *data;
  int64_t bytes;
} sennit_buffer;

#ifdef __cplusplus
}
#endif

#endif
