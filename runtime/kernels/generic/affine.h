// Reading a micro-panel of affine weights: a byte for each quantized value, and the records'
// fields.
#ifndef SENNIT_GENERIC_AFFINE_H
#define SENNIT_GENERIC_AFFINE_H

#include "kernels/affine_panels.h"
#include "kernels/generic/dispatch.h"
#include "kernels/generic/micropanel.h"
#include "kernels/generic/scales.h"

/// The fields of a micro-panel's first record. An absent field is NULL.
typedef struct affine_fields {
  const char *scales;
  const char *offset_scales;
  const char *sub_scales;
  const char *sub_offsets;
  const char *zero_points;
  int64_t width;
  int sub_block_shift;
} affine_fields;

SENNIT_INLINE affine_fields find_affine_fields(const sennit_weight_panels *weights,
                                               int64_t column) {
  const sennit_record_layout layout =
      sennit_get_record_layout(weights->panels.element, weights->scale);
  const int64_t width = weights->panels.width, lane = column % width;
  const char *record = sennit_get_scales(weights, column - lane);
  return (affine_fields){
      record + lane * sennit_get_unit_bytes(weights->scale),
      layout.offset_scale ? record + layout.offset_scale * width + 2 * lane : NULL,
      layout.sub_scales ? record + layout.sub_scales * width + lane : NULL,
      layout.sub_offsets ? record + layout.sub_offsets * width + lane : NULL,
      layout.zero_point ? record + layout.zero_point * width + lane : NULL,
      width,
      sennit_get_traits(weights->panels.element)->affine.sub_block_k == 16 ? 4 : 5};
}

/// `offset` counts from the field in the first record.
SENNIT_INLINE vec_i32 load_sub_scales(const affine_fields *fields, int64_t offset) {
  int8_t bytes __attribute__((vector_size(LANES)));
  memcpy(&bytes, fields->sub_scales + offset, sizeof bytes);
  return __builtin_convertvector(bytes, vec_i32) &
         (fields->sub_offsets == fields->sub_scales ? 15 : -1);
}

SENNIT_INLINE vec_i32 load_sub_offsets(const affine_fields *fields, int64_t offset) {
  const vec_i32 bytes = load_scale_bytes(fields->sub_offsets + offset);
  return fields->sub_offsets == fields->sub_scales ? bytes >> 4 : bytes;
}

/// The bits that a plane has for `k_iter`, moved to bit `position` of each byte.
SENNIT_INLINE vec_i32 extract_plane(int bits, int position, const char *k_groups, int64_t stride,
                                    int k_iter) {
  const vec_u32 loaded = (vec_u32)load_vec(k_groups + k_iter * bits / 8 * stride);
  const int shift = k_iter * bits % 8 - position;
  return (vec_i32)((shift >= 0 ? loaded >> shift : loaded << -shift) &
                   0x01010101u * ((1u << bits) - 1) << position);
}

/// The four quantized values of each lane for `k_iter` of the block that starts at `k_groups`.
SENNIT_INLINE vec_i32 extract_q_values(int bits, const char *k_groups, int64_t stride, int k_iter) {
  const int low = sennit_get_plane_bits(bits);
  const vec_i32 q_values = extract_plane(low, 0, k_groups, stride, k_iter);
  return bits == low
             ? q_values
             : q_values | extract_plane(bits - low, low, k_groups + low * stride, stride, k_iter);
}

/// Calls function(bits, has_table, ...) for the weights' class.
#define SENNIT_WITH_BIT_PLANES(weights, function, ...)                                             \
  switch (sennit_get_storage_bits((weights)->panels.element) + sennit_has_table(weights) * 8) {    \
    SENNIT_CASE(2, function, false, __VA_ARGS__);                                                  \
    SENNIT_CASE(3, function, false, __VA_ARGS__);                                                  \
    SENNIT_CASE(4, function, false, __VA_ARGS__);                                                  \
    SENNIT_CASE(5, function, false, __VA_ARGS__);                                                  \
    SENNIT_CASE(6, function, false, __VA_ARGS__);                                                  \
    SENNIT_CASE(8, function, false, __VA_ARGS__);                                                  \
  case 4 + 8:                                                                                      \
    function(4, true, __VA_ARGS__);                                                                \
    break;                                                                                         \
    SENNIT_NO_OTHER_CASE;                                                                          \
  }

/// Where a kernel takes whole panels in order, it fetches them as one stream, a fixed distance
/// ahead. Returns false if it has to aim at each slice instead.
SENNIT_INLINE bool stream_panel(const sennit_kernel_params *block, const micropanel *at,
                                int64_t work, prefetcher *out) {
  const sennit_weight_panels *weights = &block->weights;
  if (block->interleaves_reads || block->k_count < weights->panels.k_count ||
      weights->panels.width != NR)
    return false;
  enum { BURST_BYTES = PREFETCH_STREAMS * SENNIT_CACHE_LINE };
  *out = create_strided_prefetcher(
      (uintptr_t)at->k_groups + IN_ORDER_DISTANCE / 2, SENNIT_CACHE_LINE, BURST_BYTES,
      sennit_divide_up(weights->panels.panel_bytes, BURST_BYTES), work);
  return true;
}

#endif
