// The entry to the SME2 microkernel for tiles that a schedule has laid out.
#ifndef SENNIT_SME2_OUTER_TILE_H
#define SENNIT_SME2_OUTER_TILE_H

#include "sennit/intrinsics.h"

void sennit_sme2_multiply_outer_tile(sennit_intrinsic intrinsic, const sennit_outer_tile *tile);

#endif
