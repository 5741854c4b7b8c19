// Converting one row of activations to the type that its kernel multiplies.
#ifndef SENNIT_ACTIVATION_ROW_H
#define SENNIT_ACTIVATION_ROW_H

#include "pack/packed.h"
#include "pack/row_values.h"

typedef struct sennit_row_converter {
  const sennit_activations *source;
  const sennit_format *format; ///< After any quantizing.
  const sennit_kernel *kernel;
  sennit_fallback_rows fallback;
  sennit_row_values values;
  char *quantized; ///< Scratch memory for the quantized values of elements, and then of scales.
  int64_t block_count;
  bool rescales;
  bool limits_range;
} sennit_row_converter;

/// A row of the source, and where it goes. Its k-groups are written side by side, and any scales to
/// its lane of the panel.
typedef struct sennit_row_move {
  int64_t source;
  int64_t later_source; ///< A row to prefetch.
  int64_t row;          ///< In its group.
  const sennit_panels *panel;
  int64_t lane;
  char *k_groups;
  const char *q_values; ///< A dense copy of the source row's elements, or NULL.
} sennit_row_move;

static inline bool sennit_has_scaled_partial_sums(const sennit_kernel *kernel,
                                                  const sennit_packed_activations *packed) {
  return kernel->kind == SENNIT_KERNEL_GEMV && !sennit_is_plain_float(packed->weights.element) &&
         !sennit_is_affine(packed->weights.element);
}

/// bf16 instructions flush subnormals, and partial sums without the weights' scales could overflow
/// or underflow where the true sums do not.
static inline bool sennit_has_limited_range(const sennit_kernel *kernel,
                                            const sennit_packed_activations *packed) {
  return kernel->compute_type == SENNIT_BF16 ||
         (kernel->compute_type == SENNIT_F32 && sennit_has_scaled_partial_sums(kernel, packed));
}

/// Takes scratch memory.
sennit_status sennit_create_row_converter(sennit_context *worker,
                                          const sennit_packed_activations *packed,
                                          const sennit_group *group, sennit_row_converter *out);

/// This also notes whether the row needs the f64 fallback.
void sennit_convert_row(const sennit_row_converter *params, const sennit_row_move *move);

#endif
