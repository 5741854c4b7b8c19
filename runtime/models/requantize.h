// Quantizes a layer's experts to NVFP4 for compiled programs, which name the result as parameters.
#ifndef SENNIT_MODELS_REQUANTIZE_H
#define SENNIT_MODELS_REQUANTIZE_H

#include "models/matrix.h"

/// The expert that was quantized last, whose three parts are requested one after another.
typedef struct nvfp4_expert {
  int64_t layer;
  part_id id;
  void *memory; ///< For sennit_free; NULL if there is no such expert.
  sennit_view views[SENNIT_PART_FACTOR + 1];
} nvfp4_expert;

/// Replaces `result` with the quantization of `stored`, one expert's weights.
sennit_status sennit_requantize_expert(sennit_context *context, const sennit_operand *stored,
                                       nvfp4_expert *result);

#endif
