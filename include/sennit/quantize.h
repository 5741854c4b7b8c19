// Conversions between floats and block-scaled formats. A destination that overlaps itself or the
// source is an error.
#ifndef SENNIT_QUANTIZE_H
#define SENNIT_QUANTIZE_H

#include "sennit/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The names of the microscaled formats, as a message would list them.
#define SENNIT_MX_NAMES "mxfp8, mxfp8_e5m2, mxfp6, mxfp6_e3m2, mxfp4 or mxint8"

/// The element type of the format with one of those names, or SENNIT_NONE.
SENNIT_API sennit_type sennit_mx_element(const char *name);

/// The names of the formats that an MoE layer's weights can be quantized to at load.
#define SENNIT_WEIGHT_FORMAT_NAMES "int8, nvfp4, " SENNIT_MX_NAMES

/// The format with one of those names, or one whose element is SENNIT_NONE.
SENNIT_API sennit_format sennit_parse_weight_format(const char *name);

/// Whether `format` is pairs of E2M1 with an E4M3 scale for each 16 along K.
static inline bool sennit_format_is_nvfp4(const sennit_format *format) {
  return format->element == SENNIT_E2M1_PAIRS && format->scale == SENNIT_E4M3 &&
         format->block_rows == 1 && format->block_depth == 16;
}

/// Writes the elements and scales of `destination` from the unscaled f32, bf16 or f16 `source` of
/// the same shape. Elements round to nearest even and saturate. Blocks are one row high.
///
/// With E8M0 scales the elements are FP8, FP6, FP4 or MXINT8 and `rule` picks the scale. An
/// all-zero block gets byte 0; one with NaN or infinity gets byte 255 and zero elements. With F32
/// scales the elements are I8 or FP8, and the scale is amax / largest.
///
/// An NVFP4 destination may have `expert_scales`, which get each expert's finite amax / (6 * 448);
/// without them that factor is 1. A block's scale is its amax / 6 / factor, or NaN if the block has
/// NaN or infinity.
SENNIT_API sennit_status sennit_quantize(sennit_context *context, const sennit_operand *source,
                                         sennit_scale_rule rule, const sennit_operand *destination);

/// Writes each element of `source` times its scales, rounded to the unscaled f32, bf16 or f16
/// `destination` of the same shape.
SENNIT_API sennit_status sennit_dequantize(sennit_context *context, const sennit_operand *source,
                                           const sennit_operand *destination);

#ifdef __cplusplus
}
#endif

#endif
