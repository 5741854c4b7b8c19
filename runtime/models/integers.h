// Integer weights of GPTQ, AWQ and compressed-tensors: their formats, zero points and groups.
#ifndef SENNIT_MODELS_INTEGERS_H
#define SENNIT_MODELS_INTEGERS_H

#include "models/matrix.h"

/// Sets the projection's `integers` if its weights are packed in i32 words or have zero points or
/// group indices. Otherwise it removes the names of those parts, so that they count as unused.
sennit_status sennit_find_integer_scheme(sennit_context *context, stored_layer *layer,
                                         sennit_projection projection);

/// Validates the zero points and group indices of all experts, whose shapes have been checked.
/// Drops those that have no effect, and then prefers a symmetric element type.
sennit_status sennit_select_integer_format(sennit_context *context, stored_layer *layer,
                                           sennit_projection projection);

#endif
