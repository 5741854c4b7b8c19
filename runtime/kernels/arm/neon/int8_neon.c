// The int8 kernels for NEON. SDOT takes signed bytes on both sides, so weights need no offset. The
// tile is 6x8: 12 registers hold integer sums, and 12 their totals as floats.
#include "kernels/arm/neon/vector.h"

#include "kernels/generic/recode.h"

enum { MR = 6, BLOCK_MR = 6, GEMV_MR = 4, GEMV_VECTORS = 4, GEMV_ACC = 8 };
#define COMPUTE_TYPE SENNIT_I8
enum { WEIGHT_OFFSET = 0, DOT_K_ITERS = 1, RESCALES = true };

SENNIT_INLINE vec_i32 extract_k_iter(sennit_type type, const decoder *prepared, int index) {
  return type == SENNIT_I8 ? prepared->q_values
                           : look_up_nibbles(prepared->tables->integers, prepared->q_values, index);
}

SENNIT_INLINE vec_i32 extract_source_k_iter(sennit_type type, const decoder *prepared, int index) {
  return extract_k_iter(type, &(decoder){reorder_nibbles(prepared->q_values), prepared->tables},
                        index);
}

SENNIT_INLINE vec_i32 extract_rescaled_k_iter(const decoder *prepared, int index, vec_i32 shifts) {
  return (vec_i32)vshlq_s8((int8x16_t)extract_k_iter(SENNIT_NIBBLES, prepared, index),
                           (int8x16_t)shifts);
}

SENNIT_INLINE vec_i32 dot(vec_i32 acc, const vec_i32 activations[1], const vec_i32 weights[1]) {
  __asm__("sdot %0.4s, %1.16b, %2.4b[0]"
          : "+w"(acc)
          : "w"(weights[0]), "w"(get_first_lane_value(*activations)));
  return acc;
}

#include "kernels/generic/gemv.h"
#include "kernels/generic/integer_gemm.h"

enum { MICROPANELS = 4, COLUMNS = MICROPANELS * NR };

/// Adds a block of eight columns of nibbles to their totals.
SENNIT_INLINE void add_nibble_block(vec_i32 table, const char *source, int64_t k_iter_bytes,
                                    const char *scale_q_values, int8x16x2_t activations,
                                    float scale, vec_f32 totals[NR_VECTORS]) {
  // An E8M0 byte is the exponent of a bf16, and that is the top of an f32.
  const uint16x8_t scales = vshll_n_u8(vld1_u8((const uint8_t *)scale_q_values), 7);
  SENNIT_UNROLL
  for (int64_t v = 0; v < NR_VECTORS; ++v) {
    vec_i32 acc = {0};
    SENNIT_UNROLL
    for (int64_t half = 0; half < 2; ++half) {
      const char *first = source + 2 * half * k_iter_bytes + v * VECTOR_BYTES;
      const vec_i32 near = load_vec(first), far = load_vec(first + k_iter_bytes);
      acc = vdotq_laneq_s32(acc, (int8x16_t)look_up_nibbles(table, near, 0), activations.val[half],
                            0);
      acc = vdotq_laneq_s32(acc, (int8x16_t)look_up_nibbles(table, near, 1), activations.val[half],
                            1);
      acc =
          vdotq_laneq_s32(acc, (int8x16_t)look_up_nibbles(table, far, 0), activations.val[half], 2);
      acc =
          vdotq_laneq_s32(acc, (int8x16_t)look_up_nibbles(table, far, 1), activations.val[half], 3);
    }
    const uint16x8_t widened =
        v ? vzip2q_u16(vdupq_n_u16(0), scales) : vzip1q_u16(vdupq_n_u16(0), scales);
    totals[v] = (vec_f32)pin_register(
        (vec_i32)multiply_add(totals[v], convert_to_f32(acc), (vec_f32)widened * scale));
  }
}

/// One row times MXFP4, the shape of decoding a token. It keeps a
/// block of activations in two registers, and reads SME2's panels a whole cache line at a time.
static void multiply_one_row(const sennit_kernel_params *block) {
  const sennit_weight_panels weights = block->weights;
  const vec_i32 table = repeat_table(weights.table);
  const int8_t *activations = (const int8_t *)block->activations.data;
  const sennit_integer_scale *scales = sennit_get_integer_scales(&block->activations).blocks;
  const int64_t width = weights.panels.width, end = block->first_k + block->k_count;
  const int64_t last = (block->column_count - 1) / NR * NR;
  for (int64_t column = 0; column < block->column_count; column += COLUMNS) {
    const char *sources[MICROPANELS], *q_values[MICROPANELS];
    SENNIT_UNROLL
    for (int64_t micropanel = 0; micropanel < MICROPANELS; ++micropanel) {
      const int64_t first = sennit_min(column + micropanel * NR, last);
      sources[micropanel] = sennit_get_k_group(&weights.panels, first, 0);
      q_values[micropanel] = sennit_get_scales(&weights, first);
    }
    vec_f32 totals[MICROPANELS][NR_VECTORS] = {0};
    for (int64_t k = block->first_k; k < end; k += SENNIT_INTEGER_BLOCK_K) {
      const int64_t index = (int64_t)((uint64_t)k / SENNIT_INTEGER_BLOCK_K);
      const int8x16x2_t values = vld1q_s8_x2(activations + k);
      const float scale = scales[index].scale * weights.global_scale;
      SENNIT_UNROLL
      for (int64_t micropanel = 0; micropanel < MICROPANELS; ++micropanel)
        add_nibble_block(table, sources[micropanel] + index * 16 * width, width * 4,
                         q_values[micropanel] + index * width, values, scale, totals[micropanel]);
    }
    SENNIT_UNROLL
    for (int64_t v = 0; v < COLUMNS / LANES; ++v) {
      float *out = block->acc + column + v * LANES;
      const vec_f32 total = totals[v / NR_VECTORS][v % NR_VECTORS];
      if (column + v * LANES < block->column_count)
        store_f32(out, block->first_k ? load_f32(out) + total : total);
    }
  }
}

static bool has_mx_nibbles(const sennit_format *activations, const sennit_format *weights) {
  (void)activations;
  return sennit_get_traits(weights->element)->table && weights->scale == SENNIT_E8M0 &&
         weights->block_depth == SENNIT_INTEGER_BLOCK_K;
}

const sennit_kernel sennit_neon_fp4_gemv = {
    .name = "neon_fp4_gemv",
    .features = SENNIT_FEATURE_NEON_DOT,
    .kind = SENNIT_KERNEL_GEMV,
    .compute_type = SENNIT_I8,
    .mr = 1,
    .tile_panels = MICROPANELS,
    .multiply = multiply_one_row,
    .multiply_unpacked = multiply_unpacked,
    .max_unpacked_rows = 1,
    .accepts = has_mx_nibbles,
};

const sennit_kernel sennit_neon_int8_gemv = {
    SENNIT_GEMV_KERNEL("neon_int8_gemv", SENNIT_FEATURE_NEON_DOT)};
const sennit_kernel sennit_neon_int8_gemm = {
    SENNIT_INTEGER_GEMM_KERNEL("neon_int8_gemm", SENNIT_FEATURE_NEON_DOT)};
