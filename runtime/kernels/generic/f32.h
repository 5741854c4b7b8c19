// The arithmetic of the f32 kernels: what gemm.h and gemv.h do with one k-iteration of k-groups.
#ifndef SENNIT_GENERIC_F32_H
#define SENNIT_GENERIC_F32_H

#define COMPUTE_TYPE SENNIT_F32
enum { WEIGHT_OFFSET = 0, DOT_K_ITERS = 1 };

/// K-iteration `index` of the kernel's type out of a prepared vector of weight k-groups, divided by
/// get_decoder_scale(type).
SENNIT_INLINE vec_i32 extract_k_iter(sennit_type type, const decoder *prepared, int index) {
  return (vec_i32)extract_floats(type, prepared, index);
}

/// The same for nibbles in the order of unpacked weights, where value i starts at bit 4 i.
SENNIT_INLINE vec_i32 extract_source_k_iter(sennit_type type, const decoder *prepared, int index) {
  return extract_k_iter(type, prepared, index / 2 + index % 2 * 4);
}

SENNIT_INLINE vec_i32 extract_scaled_k_iter(sennit_type type, const decoder *prepared, int index,
                                            vec_f32 scales) {
  return (vec_i32)(extract_floats(type, prepared, index) * scales);
}

/// Adds the products of DOT_K_ITERS k-iterations.
SENNIT_INLINE vec_i32 dot(vec_i32 acc, const vec_i32 activations[1], const vec_i32 weights[1]) {
  return (vec_i32)multiply_add((vec_f32)acc, (vec_f32)*activations, (vec_f32)*weights);
}

#endif
