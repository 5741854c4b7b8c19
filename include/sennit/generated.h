// What generated code calls besides the steps of a matmul: its arrays, constants and parameters.
#ifndef SENNIT_GENERATED_H
#define SENNIT_GENERATED_H

#include "sennit/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/// sennit_scratch_allocate for a dense array. A negative size or too large a product is an error.
SENNIT_API sennit_status sennit_scratch_array(sennit_context *context, int64_t element_bytes,
                                              int64_t rank, const int64_t *shape, void **data);

/// The same, in memory that `constants` own.
SENNIT_API sennit_status sennit_constants_array(sennit_context *context,
                                                sennit_constants *constants, int64_t element_bytes,
                                                int64_t rank, const int64_t *shape, void **data);

/// Appends a result of the load function. Its data is copied only if it lies in a parameter.
SENNIT_API sennit_status sennit_constants_keep(sennit_context *context, sennit_constants *constants,
                                               const sennit_tensor *tensor);

/// The tensors that were kept, in order.
SENNIT_API const sennit_tensor *sennit_constants_tensors(const sennit_constants *constants);

/// Finds the data of `name` in the parameter source of the current load.
SENNIT_API sennit_status sennit_constants_parameter(sennit_context *context,
                                                    const sennit_constants *constants,
                                                    const char *name,
                                                    const sennit_signature *signature, void **data);

/// Checks the format and the shape of `weights`, and the first expert's group indices if it has
/// them. `name` is what errors call the weights.
SENNIT_API sennit_status sennit_check_matrix(sennit_context *context, const char *name,
                                             const sennit_operand *weights);

/// Weights whose elements, scales, global scale, zero points and group indices are parameters, in
/// that order. An absent part has no name.
typedef struct sennit_named_weights {
  const char *names[5];
  const sennit_signature *signatures[5];
  sennit_format format;
  bool transposed;        ///< The elements are [K,N].
  sennit_format quantize; ///< Unless it is zero, they are converted to this format.
  sennit_scale_rule rule;
} sennit_named_weights;

SENNIT_API sennit_status sennit_named_weights_bytes(sennit_context *context,
                                                    const sennit_named_weights *weights,
                                                    int64_t *bytes);

/// Packs weights one expert at a time from the parameter source of the current load.
SENNIT_API sennit_status sennit_constants_weights(sennit_context *context,
                                                  const sennit_constants *constants,
                                                  const sennit_named_weights *weights,
                                                  sennit_buffer packed);

#ifdef __cplusplus
}
#endif

#endif
