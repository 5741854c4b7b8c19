// The inside of a loaded layer.
#ifndef SENNIT_MOE_LAYER_H
#define SENNIT_MOE_LAYER_H

#include "sennit/moe.h"

typedef struct sennit_packed_projection {
  sennit_format format;
  int64_t column_count;
  sennit_buffer weights;
  float *bias; ///< [experts][columns], or NULL.
} sennit_packed_projection;

struct sennit_moe {
  sennit_moe_config config;
  sennit_packed_projection projections[SENNIT_PROJECTION_COUNT];
  float *selection_bias;
};

bool sennit_is_same_format(sennit_format a, sennit_format b);

#endif
