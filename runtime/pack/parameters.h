// Reads data from a parameter source, for compiled programs and for layers loaded from C.
#ifndef SENNIT_PARAMETERS_H
#define SENNIT_PARAMETERS_H

#include "sennit/generated.h"

// In both, NULL `parameters` are an error that names the required parameter.
sennit_status sennit_find_parameter(sennit_context *context, const sennit_parameters *parameters,
                                    const char *name, const sennit_signature *signature,
                                    void **data);

/// Packs `weights` expert by expert, so that only one expert at a time is converted.
sennit_status sennit_load_weights(sennit_context *context, const sennit_parameters *parameters,
                                  const sennit_named_weights *weights, sennit_buffer packed);

#endif
