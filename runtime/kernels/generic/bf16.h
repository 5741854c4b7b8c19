// The parts of the bf16 kernels that need no bf16 instruction. A k-iteration holds two values of
// K.
#ifndef SENNIT_GENERIC_BF16_H
#define SENNIT_GENERIC_BF16_H

#define SENNIT_HAS_DOT_BF16
#define COMPUTE_TYPE SENNIT_BF16
enum { WEIGHT_OFFSET = 0, DOT_K_ITERS = 1 };

typedef uint16_t vec_bf16 __attribute__((vector_size(LANES * 4)));

/// Decodes any type that is exact in bf16, by way of f32.
SENNIT_INLINE vec_i32 extract_k_iter_through_floats(sennit_type type, const decoder *prepared,
                                                    int index) {
  const vec_u32 even = (vec_u32)extract_floats(type, prepared, 2 * index);
  return (vec_i32)(even >> 16) | (vec_i32)extract_floats(type, prepared, 2 * index + 1);
}

/// The scales are moderate powers of two, so adding to the exponent of all but zeros is exact.
SENNIT_INLINE vec_i32 scale_k_iter(vec_i32 pairs, vec_f32 scales) {
  const vec_u32 exponents = (vec_u32)scales - (127u << 23);
  const vec_bf16 values = (vec_bf16)pairs, addends = (vec_bf16)(exponents | exponents >> 16);
  return (vec_i32)(values + (addends & (vec_bf16)((values & 0x7FFF) != 0)));
}

#endif
