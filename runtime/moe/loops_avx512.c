// The layer's loops, compiled for AVX-512.
#include "kernels/x86/avx512/vector.h"

#include "moe/loop_bodies.h"

const sennit_moe_loops sennit_avx512_moe_loops = SENNIT_MOE_LOOPS;
