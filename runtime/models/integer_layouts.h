// Converts the layouts in which GPTQ, AWQ and compressed-tensors store integers to Sennit's rows.
#ifndef SENNIT_MODELS_INTEGER_LAYOUTS_H
#define SENNIT_MODELS_INTEGER_LAYOUTS_H

#include "models/matrix.h"

/// Changes the shape of `matrix` from that of its tensor to that of the part, as [N][K]. Weights
/// and zero points keep a view of their stored data, for sennit_convert_integers.
void sennit_reshape_integers(const stored_projection *projection, sennit_part part,
                             stored_matrix *matrix);

/// Makes the weights or zero points from sennit_open_matrix dense rows of the layer's types, in
/// scratch memory unless the file has them so. Leaves other parts unchanged.
sennit_status sennit_convert_integers(sennit_context *context, const stored_layer *layer,
                                      part_id id, stored_matrix *matrix);

#endif
