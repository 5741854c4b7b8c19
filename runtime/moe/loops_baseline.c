// The layer's loops, compiled for the architecture's baseline, which on Arm is NEON.
#include "kernels/portable/vector.h"

#include "moe/loop_bodies.h"

const sennit_moe_loops sennit_baseline_moe_loops = SENNIT_MOE_LOOPS;
