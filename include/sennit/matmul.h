// Microscaled and grouped matmuls, with weights packed once or in each call.
#ifndef SENNIT_MATMUL_H
#define SENNIT_MATMUL_H

#include "sennit/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The left side of a matmul. Every field after `operand` may be left zero.
typedef struct sennit_activations {
  sennit_operand operand;
  /// For a grouped matmul: how many consecutive rows each expert takes. Rows past the sum add
  /// nothing to the result.
  sennit_indices counts;
  /// Row i of the matmul is row gather[i] of `operand`.
  sennit_indices gather;
  /// Lossy: quantizes `operand` to this format on the way, as sennit_quantize would.
  sennit_format quantize;
  sennit_scale_rule rule;
} sennit_activations;

/// result[m][n] (+)= sum over k of activations[m][k] * weights[expert of m][n][k].
///
/// This is `matmul_mx` when `activations->counts` is absent and `group_matmul` when it is given.
/// It reads only the weights of experts that have rows: in place for a few rows, and else by
/// packing them in each call. A result that overlaps itself or an operand is an error.
SENNIT_API sennit_status sennit_matmul(sennit_context *context,
                                       const sennit_activations *activations,
                                       const sennit_operand *weights, const sennit_result *result);

/// The size of the packed form of `weights`, whose data this does not read.
SENNIT_API sennit_status sennit_packed_weights_bytes(sennit_context *context,
                                                     const sennit_operand *weights, int64_t *bytes);

/// Packs weights for the context's instruction set. They keep their narrow format, and serve any
/// activations. `packed` must be aligned to 16 bytes and is best taken from sennit_allocate. It
/// holds no pointers, but it is no storage format: pack again in each process.
SENNIT_API sennit_status sennit_pack_weights(sennit_context *context, const sennit_operand *weights,
                                             sennit_buffer packed);

/// Packs `expert` alone out of `weights->experts`, for experts that lie in separate tensors. The
/// views of `weights` point at that expert, and their expert strides are ignored.
SENNIT_API sennit_status sennit_pack_expert(sennit_context *context, const sennit_operand *weights,
                                            int64_t expert, sennit_buffer packed);

/// sennit_matmul on packed weights, with the same result bit for bit.
SENNIT_API sennit_status sennit_matmul_packed(sennit_context *context,
                                              const sennit_activations *activations,
                                              sennit_buffer weights, const sennit_result *result);

#ifdef __cplusplus
}
#endif

#endif
