// The naming conventions of checkpoints, and the check that no tensor of a layer goes unused.
#ifndef SENNIT_MODELS_TENSOR_NAMES_H
#define SENNIT_MODELS_TENSOR_NAMES_H

#include "models/layer.h"

name_pattern sennit_format_expert_name(const name_pattern *pattern, int64_t expert);

/// Sets the names of `layer` from those that its checkpoint lists.
sennit_status sennit_resolve_tensor_names(sennit_context *context, stored_layer *layer);

/// Refuses each tensor of `layer` that has none of its names and is not known to be harmless.
/// Names with an expert index of `expert_count` or more are refused too.
sennit_status sennit_check_unused_tensors(sennit_context *context, const stored_layer *layer,
                                          int64_t expert_count);

#endif
