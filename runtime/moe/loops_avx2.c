// The layer's loops, compiled for AVX2.
#include "kernels/x86/avx2/vector.h"

#include "moe/loop_bodies.h"

const sennit_moe_loops sennit_avx2_moe_loops = SENNIT_MOE_LOOPS;
